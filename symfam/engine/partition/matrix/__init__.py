"""A and the moments for vectors, matrices and complex numbers."""

from symfam.engine.partition.matrix.derivation import partition_blocks, require_integrable
from symfam.engine.partition.matrix.moments import block_moments

__all__ = ["block_moments", "partition_blocks", "require_integrable"]
