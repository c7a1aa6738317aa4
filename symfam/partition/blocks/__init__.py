"""A and the moments for vectors, matrices and complex numbers."""

from symfam.partition.blocks.derivation import partition_blocks, require_integrable
from symfam.partition.blocks.moments import BlockMoments, block_moments

__all__ = ["BlockMoments", "block_moments", "partition_blocks", "require_integrable"]
