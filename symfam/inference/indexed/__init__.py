"""Index notation: its nodes, the way to and from matrix notation, terms, and their values on a sample."""
