"""Vectors and matrices on the last axes of batched arrays."""
