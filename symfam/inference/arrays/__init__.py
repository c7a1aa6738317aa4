"""Conjugate priors and learners for families of vectors, matrices and complex numbers."""
