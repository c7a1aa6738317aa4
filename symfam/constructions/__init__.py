"""New families from old: each construction takes `Derived` records, states a density, and gives its record."""
