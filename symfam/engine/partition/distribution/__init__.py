"""The formulas of X itself. A `Law` needs only a density, so it serves inside and outside exponential families."""

from symfam.engine.partition.distribution.exponential import FamilyLaw, law_of
from symfam.engine.partition.distribution.law import Law, keeping_digits

__all__ = ["FamilyLaw", "Law", "keeping_digits", "law_of"]
