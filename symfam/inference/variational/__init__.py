"""Mean-field variational inference by coordinate ascent."""
