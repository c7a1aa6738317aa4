"""Members to climb from, for data of any place and scale."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _from_line, _open_ends, _to_line
from symfam.runtime.fit.row_surface import _Surface
from symfam.runtime.fit.rows import _Records

# The places on the way from a member to a top at which a valley is looked for, and the least depth of one.
_WAY = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 1])[:, None]
_VALLEY = 1e-3
_SPARE_ROUNDS = 12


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
        units = [spread, spread, center, 1 / spread, 1 / center, spread**2, spread**-2]
        self.sizes, self.spread = np.array([1, 1, 1, ratio, ratio**2, *units]), spread
        self.logs, self.varies = np.log(center) * np.array([1, -1]), records.varies

    def members(self, count: int, seed: int) -> Any:
        """By columns. The first has plain values."""
        theta = np.empty((len(self.box), count))
        for row, (low, high, *_), pick, z, u in zip(theta, self.box, *_dice(len(self.box), count, seed), strict=True):
            if low == -np.inf and high == np.inf:
                row[:], row[0] = self.reals(pick, z, u), 0
            elif high - low < np.inf:
                row[:], row[0] = low + (high - low) / (1 + np.exp(2 * z)), low / 2 + high / 2
            else:
                gap = self.sizes[pick % len(self.sizes)] * np.exp(z)
                gap[0] = 1
                row[:] = low + gap if high == np.inf else high - gap
        return theta

    def reals(self, pick: Any, z: Any, u: Any) -> Any:
        """The coefficient of a covariate does no harm at zero, whatever the covariate's scale."""
        zero, datum, logarithm = 0 * z, self.x[(u * len(self.x)).astype(int)], self.logs[pick // 16 % 2] + z / 2
        usual = zero if self.varies else datum
        return np.choose(pick % 9, [zero, z, z, datum, z / self.spread, z * self.spread, logarithm, usual, usual])

    def varied(self, parents: Any, count: int, seed: int) -> Any:
        """Copies of the parents in turn, each with one or two parameters drawn afresh."""
        picks, places = _dice(len(self.box), count, seed)[0], np.arange(len(self.box))[:, None]
        first, second = (places == pick // 1024 % len(self.box) for pick in picks[[0, -1]])
        fresh = first | (second & (picks[0] // 64 % 2 == 0))
        return np.where(fresh, self.members(count, seed), parents[:, np.arange(count) % parents.shape[1]])


class _Starts:
    """The likeliest `members` of many, by columns, with their `heights` on a surface of a few rows.

    `part` is the exponential part, if it can be solved. Each round of the scan varies the best so far, or begins anew.
    With more `effort` there are more members, and the best are kept even if they are far down.
    """

    def __init__(self, surface: _Surface, records: _Records, box: Sequence[Any], part: Any, effort: int) -> None:
        self.surface, self.records, self.box, self.part = surface, records, box, part
        self.is_exact = bool(part) and records.is_complete
        searched, scatter = len(box) - (len(part.places) if part else 0), _Scatter(records, box)
        costly = surface.likelihood.integrated and not surface.likelihood.is_ruled(records)
        count = effort * (6 if costly else 20) * min(searched if self.is_exact else len(box), 6)
        rounds = min(2 * searched - 1, 8) if searched else 1
        self.members, self.heights = np.empty((len(box), 0)), np.empty(0)
        for turn in range(rounds + _SPARE_ROUNDS):
            if turn >= rounds and len(self.heights):
                break
            if turn % 3 and len(self.heights):
                new = scatter.varied(self.members[:, : 4 * effort], count, turn + 100 * effort)
            else:
                new = scatter.members(max(count, 40 if turn >= rounds else 1), turn + 100 * effort)
            if part and turn < rounds:
                solved = self.completed(new if searched else new[:, 0])
                new = solved if self.is_exact else np.hstack([solved, new])
            self.keep(new, effort * (2 if costly else 6) * (1 + len(box)))

    def completed(self, members: Any) -> Any:
        found = np.array(members, float).reshape(len(members), -1)
        for j, row in zip(self.part.places, self.surface.likelihood.solved(self.records, members), strict=True):
            found[j] = row
        return found

    def keep(self, new: Any, most: int) -> None:
        low, high = np.array([ends[:2] for ends in self.box]).T[..., None]
        new = new[:, ((low < new) & (new < high) | (low == high)).all(axis=0)]
        values, noise = self.surface.heights(new)
        # A member far out, where terms cancel, may owe its height to rounding.
        members, heights = np.hstack([self.members, new]), np.concatenate([self.heights, values - 1e6 * noise])
        order = np.argsort(-heights)
        order = order[np.isfinite(heights[order])]
        order = order[heights[order] != np.append(np.inf, heights[order[:-1]])[: len(order)]][:most]
        self.members, self.heights = members[:, order], heights[order]

    def take(self, place: int = 0) -> list[Any]:
        member, kept = [*self.members[:, place]], np.arange(len(self.heights)) != place
        self.members, self.heights = self.members[:, kept], self.heights[kept]
        return member

    def drop_those_on(self, top: Sequence[Any]) -> None:
        """Keep the members that a valley parts from the top."""
        if not len(self.heights):
            return
        points = np.empty((len(top), len(_WAY), len(self.heights)))
        for way, row, end, bounds in zip(points, self.members, top, self.box, strict=True):
            a, b = (_to_line(value, *_open_ends(bounds)) for value in (row, end))
            way[:] = (
                _from_line(a + _WAY * (b - a), *_open_ends(bounds))[0] if np.isfinite(b) else row + _WAY * (end - row)
            )
        flat = points.reshape(len(top), -1)
        values = self.surface.heights(self.completed(flat) if self.is_exact else flat)[0]
        along = np.vstack([self.heights, np.fmax(values, -np.inf).reshape(len(_WAY), -1)])
        rims = np.minimum(np.maximum.accumulate(along), np.maximum.accumulate(along[::-1])[::-1])
        kept = ~(rims - along < _VALLEY).all(axis=0)
        self.members, self.heights = self.members[:, kept], self.heights[kept]
