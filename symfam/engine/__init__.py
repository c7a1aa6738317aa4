"""Factoring, and then the log-partition function, each with a scalar and a matrix strategy."""
