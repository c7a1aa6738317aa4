"""A and its derivatives for a family of arrays, where they have no closed form but reduce to what can be computed."""
