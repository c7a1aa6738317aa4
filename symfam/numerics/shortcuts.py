"""The short way to an estimate, for one flat array of ordinary floats. At the least doubt the full way is taken."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.numerics.observations import _by_blocks, _column_sums


def _long_sums(
    sums: Callable[..., Any], x: np.ndarray, c: Sequence[Any], ends: Sequence[bool], costly: bool, size: int
) -> Any:
    """A low and a high value of the data, and their sums over blocks of this `size`.

    The least and the greatest are sought only at the `ends` where a bad value would not show in the sums. Otherwise
    those of the first few will do: they show that the data vary.
    """

    def work(start: int) -> Any:
        block = x[start : start + size]
        low, high = (block if needed else block[: 1 if start else 1024] for needed in ends)
        return low[low.argmin()], high[high.argmax()], sums(block, *c)

    lows, highs, rows = zip(*_by_blocks(work, len(x), size, costly or len(x) > 2**22), strict=True)
    return np.min(lows), np.max(highs), _column_sums(rows)
