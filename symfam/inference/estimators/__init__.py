"""Estimators that need no A: score matching and pseudo-likelihood."""
