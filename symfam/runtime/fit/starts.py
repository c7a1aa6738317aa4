"""Members to climb from, for data of any place and scale."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symfam.runtime.fit.rows import _Records


@lru_cache(maxsize=64)
def _dice(width: int, count: int, seed: int) -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(seed)
    return rng.integers(0, 2**30, (width, count)), rng.normal(size=(width, count)), rng.random((width, count))


class _Scatter:
    """A parameter may be a pure number, or have the unit of the data or a power of it. Each is tried as each."""

    def __init__(self, records: _Records, box: Sequence[Any]) -> None:
        self.box, x = box, np.sort(np.concatenate(records.imputed()))
        self.x = x = x[np.isfinite(x)] if np.isfinite(x).any() else np.zeros(1)
        center = abs(x[len(x) // 2])
        spread = (x[-1 - len(x) // 6] - x[len(x) // 6]) / 2 or x[-1] - x[0] or center or 1.0
        center = center or spread
        ratio = max(center / spread, 1)
        self.sizes = np.array(
            [1, 1, 1, ratio, spread, spread, center, 1 / spread, 1 / center, spread**2, spread**-2, ratio**2]
        )
        self.logs, self.spread, self.varies = np.log(center) * np.array([1, -1]), spread, records.varies

    def members(self, count: int, seed: int) -> Any:
        """By columns. The first has plain values."""
        picks, normal, uniform = _dice(len(self.box), count, seed)
        theta = np.empty((len(self.box), count))
        for row, (low, high, *_), pick, z, u in zip(theta, self.box, picks, normal, uniform, strict=True):
            if low == -np.inf and high == np.inf:
                # A coefficient of a covariate does no harm at zero, whatever the covariate's scale.
                kinds = [
                    0 * z,
                    z,
                    self.x[(u * len(self.x)).astype(int)],
                    z / self.spread,
                    z * self.spread,
                    self.logs[pick // 16 % 2] + z / 2,
                ]
                row[:] = np.choose(pick % 9, [*kinds, kinds[0], *[kinds[0 if self.varies else 2]] * 2])
                row[0] = 0
            elif high - low < np.inf:
                row[:] = low + (high - low) / (1 + np.exp(2 * z))
                row[0] = low / 2 + high / 2
            else:
                gap = self.sizes[pick % len(self.sizes)] * np.exp(z)
                gap[0] = 1
                row[:] = low + gap if high == np.inf else high - gap
        return theta

    def varied(self, parents: Any, count: int, seed: int) -> Any:
        """Copies of the parents in turn, each with one or two parameters drawn afresh."""
        picks = _dice(len(self.box), count, seed)[0]
        fresh = np.arange(len(self.box))[:, None, None] == picks[:2] // 1024 % len(self.box)
        chosen = fresh[:, 0] | (fresh[:, -1] & (picks[0] // 64 % 2 == 0))
        return np.where(chosen, self.members(count, seed), parents[:, np.arange(count) % parents.shape[1]])
