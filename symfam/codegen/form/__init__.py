"""The intermediate form: typed nodes, their table of operations, and the way to them from SymPy."""
