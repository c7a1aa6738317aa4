"""Equal forms of an expression or a condition, each proved on a region."""
