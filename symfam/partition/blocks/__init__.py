"""A and the moments for vectors, matrices and complex numbers."""

from symfam.partition.blocks.derivation import partition_blocks, require_integrable
from symfam.partition.blocks.moments import BlockMoments

__all__ = ["BlockMoments", "partition_blocks", "require_integrable"]
