"""Questions about a whole region, and the points at which they can be refuted."""
