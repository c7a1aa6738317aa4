"""From what a caller passes to checked float64 arrays, and the way through large ones."""
