"""From a density to a verdict, and for an exponential family to h, T and eta."""

from symfam.engine.factoring.classification import classify
from symfam.records.factorization import Classification, Factorization

__all__ = ["Classification", "Factorization", "classify"]
