"""From a density to a verdict, and for an exponential family to h, T and eta."""

from symfam.factoring.classification import classify
from symfam.factoring.records import Classification, Factorization

__all__ = ["Classification", "Factorization", "classify"]
