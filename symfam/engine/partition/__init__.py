"""From h, T and eta to A, the natural parameter space and the moments."""

from symfam.engine.partition.derivation import partition
from symfam.engine.partition.moments import Moments
from symfam.engine.partition.scalar_moments import ScalarMoments
from symfam.records.derivation import Derivation

__all__ = ["Derivation", "Moments", "ScalarMoments", "partition"]
