"""Factoring for vectors, matrices and complex numbers, where T and eta are tuples of blocks."""

from symfam.engine.factoring.matrix.classification import classify_blocks

__all__ = ["classify_blocks"]
