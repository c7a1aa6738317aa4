"""Integrals and sums to many digits."""
