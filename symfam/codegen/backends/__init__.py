"""A back end is a column of the table of operations, a printer, and templates."""
