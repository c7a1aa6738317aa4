"""Conjugate priors: the proof of conjugacy, the update, the evidence and the predictive density."""
