"""From h, T and eta to A, the natural parameter space and the moments."""

from symfam.partition.derivation import partition
from symfam.partition.moments import Moments
from symfam.partition.records import Derivation

__all__ = ["Derivation", "Moments", "partition"]
