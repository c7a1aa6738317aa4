"""Vectors, matrices and complex numbers of symbolic size.

An array is an ordinary commutative SymPy expression that reads as NumPy would: sums, products and functions act
entry by entry, so the scalar algebra applies unchanged. Everything else is one of a few nodes.
"""
