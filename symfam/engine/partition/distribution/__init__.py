"""The formulas of X itself. A `Law` needs only a density, so it serves inside and outside exponential families."""

from symfam.engine.partition.distribution.exponential import ExponentialLaw, law_of
from symfam.engine.partition.distribution.law import Law

__all__ = ["ExponentialLaw", "Law", "law_of"]
