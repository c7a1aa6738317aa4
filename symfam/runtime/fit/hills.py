"""The highest maximum of the likelihood of rows. A few of them guide the search, and all of them finish it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _Climb, _definite, _from_line, _Top
from symfam.runtime.fit.irregular import _is_unbounded, _runaways, _toward
from symfam.runtime.fit.likelihood import _Geometry
from symfam.runtime.fit.newton import _solve_definite
from symfam.runtime.fit.search import _Search
from symfam.runtime.fit.starts import _Scatter

_CLIMBED_ROWS = 1500
_NO_TOP = _Top([], -math.inf, False)


class _Hills:
    """The search within one box of one piece of the domain, for a `sample` of rows."""

    def __init__(self, sample: Any, piece: Any, box: Sequence[Any]) -> None:
        self.sample, self.likelihood, self.piece, self.given = sample, sample.likelihood, piece, box
        self.box = [(low, high, low == high, low == high) for low, high, *_ in box]
        records, part = sample.survey.records, self.likelihood.part
        self.some = records.thinned(_CLIMBED_ROWS)
        self.few = self.some.thinned(24 + 8 * len(box) * (1 + records.varies))
        self.is_thinned = self.some is not records or not sample.survey.is_whole
        pinned = any(box[j][0] == box[j][1] for j in part.places) if part else True
        self.part = None if pinned or records.varies else part

    def completed(self, records: Any, theta: Sequence[Any]) -> list[Any]:
        """With the exponential part solved, as if the rows were exact. The others may be columns of members."""
        theta, part = [*theta], self.part
        assert part is not None
        given, count = self.likelihood.arranged(theta, records.c), len(part.places)
        start, held = [value.flat[0] for value in given[:count]], given[count:]
        statistics = part.statistics(*records.imputed(), *(value[:, None] if value.ndim else value for value in held))
        shares = records.weights / records.weights.sum()
        for j, value in zip(part.places, part.solved([t @ shares for t in statistics], held, start), strict=True):
            theta[j] = value
        return theta

    def starts(self, surface: Any) -> tuple[Any, Any]:
        """The likeliest of many members, by columns, and their heights. Each round varies the best so far."""
        scatter, width = _Scatter(self.few, self.box), len(self.box)
        searched = width - (len(self.part.places) if self.part else 0)
        exact = bool(self.part) and self.few.is_complete
        count = (5 if self.likelihood.integrated else 20) * min(searched if exact else width, 6) or 1
        members, heights, rounds = np.empty((width, 0)), np.empty(0), min(2 * searched - 1, 8) or 1
        for turn in range(rounds + 12):
            if turn >= rounds and len(heights):
                break
            new = (
                scatter.varied(members[:, :4], count, turn)
                if turn % 3 and len(heights)
                else scatter.members(max(count, 40 * (turn >= rounds)), turn)
            )
            if self.part and turn < max(rounds, 1):
                solved = np.array(
                    np.broadcast_arrays(*self.completed(self.few, new if searched else new[:, 0]))
                ).reshape(width, -1)
                new = solved if exact else np.hstack([solved, new])
            new = new[
                :,
                np.all(
                    [
                        (ends[0] < row) & (row < ends[1]) | (ends[0] == ends[1])
                        for row, ends in zip(new, self.box, strict=True)
                    ],
                    axis=0,
                ),
            ]
            values, noise = surface.heights(new)
            # A member far out, where terms cancel, may owe its height to rounding.
            members, heights = np.hstack([members, new]), np.concatenate([heights, values - 1e6 * noise])
            usable = np.flatnonzero(np.isfinite(heights))
            order = usable[np.unique(-heights[usable], return_index=True)[1][: 6 + 6 * width]]
            members, heights = members[:, order], heights[order]
        return members, heights

    def close_ends(self, surface: Any, start: Sequence[Any]) -> None:
        """An end can hold the estimate only if the likelihood is finite there. Any other is put at infinity."""
        box = [[*ends] for ends in self.box]
        for j, ends in enumerate(self.given):
            for side in (side for side in (0, 1) if ends[2 + side] and ends[0] < ends[1]):
                there = [*start[:j], np.float64(ends[side]), *start[j + 1 :]]
                box[j][2 + side] = surface.at(there, self.given) is not None
        self.box = [(*ends,) for ends in box]

    def apart(self, surface: Any, members: Any, heights: Any, top: _Top) -> Any:
        """Whether a valley lies between each member and the top."""
        chart = _Climb(surface, self.box)
        shares, ends = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 1])[:, None], np.array(top.point)[:, None, None]
        points = members[:, None, :] + shares * (ends - members[:, None, :])
        for j, limits, a, b in zip(chart.free, chart.ends, chart.line(members), chart.line(top.point), strict=True):
            points[j] = _from_line(a + shares * (b - a), *limits)[0]
        points = points.reshape(len(members), -1)
        if self.part and self.few.is_complete:
            points = np.array(np.broadcast_arrays(*self.completed(self.few, points)))
        along = np.vstack([heights, np.nan_to_num(surface.heights(points)[0], nan=-np.inf).reshape(len(shares), -1)])
        rims = np.minimum(np.maximum.accumulate(along), np.maximum.accumulate(along[::-1])[::-1])
        return ~np.all(rims - along < 1e-3, axis=0)

    def tops(self, tier: int) -> list[_Top]:
        """Climb from the best member that is not on a known hill, until there is none."""
        scanned, surface = (self.sample.surface(records, tier) for records in (self.few, self.some))
        members, heights = self.starts(scanned)
        if not len(heights):
            return []
        self.close_ends(surface, members[:, 0])
        joint, tops = _Climb(surface, self.box), list[_Top]()
        profiled = (
            self.part
            and self.some.is_complete
            and _Climb(surface, self.box, lambda theta: self.completed(self.some, theta), self.part.places)
        )

        def is_idle(theta: Sequence[Any], value: float, gain: float) -> bool:
            for top in (top for top in tops if top.reached):
                gap = np.subtract(theta, top.point)
                if abs(gap @ top.path[-1][1].information @ gap) < 0.01 and value < top.value and not top.held:
                    return True
            return gain < 1e-3 and any(value + 30 * gain < top.value - 1e-9 for top in tops if top.reached)

        for turn in range(2 + 2 * len(self.box)):
            start, members, heights = [*members[:, 0]], members[:, 1:], heights[1:]
            top = profiled.run(start, is_idle) if profiled else _NO_TOP
            if not (top.reached or (top.point and top.value == -math.inf and tops)):
                further = joint.run(top.point if top.path else start, is_idle)
                top = further._replace(path=[*top.path, *further.path]) if further.path else top
            if top.path:
                tops.append(top)
            if (
                len(heights)
                and top.point
                and (top.reached or turn > 1 or not top.path)
                and math.isfinite(sum(top.point))
            ):
                kept = self.apart(scanned, members, heights, top)
                members, heights = members[:, kept], heights[kept]
            if not len(heights):
                break
        return tops

    def finished(self, top: _Top, tier: int) -> _Top:
        """On all the rows, and in careful arithmetic if the quick forms may have misled the climb."""
        if self.is_thinned:
            top = _Climb(self.sample.surface(None, tier), self.box).run(top.point if top.reached else top.path[0][0])
        if tier or not top.path:
            return top
        careful, noise = self.sample.surface(None, 1), top.path[-1][1].noise
        if top.reached:
            if (
                abs(careful.heights(np.array(top.point)[:, None])[0][0] - top.value)
                < 1e-9 * (1 + abs(top.value)) + 30 * noise
            ):
                return top
        elif (noise < 1e-10 or self.is_unbounded(top)) and _runaways(top, self.box, self.sample.count):
            return top
        again = _Climb(careful, self.box).run(top.point)
        return (
            again._replace(path=[*top.path, *again.path])
            if again.reached or (top.reached and again.path)
            else top._replace(reached=False)
        )

    def is_unbounded(self, top: _Top) -> bool:
        return not top.reached and _is_unbounded(top, self.box, self.sample.count)

    def on_margins(self, start: Sequence[Any]) -> _Top:
        """By the barrier method, with the parameters as their own natural ones."""
        surface, width, c = self.sample.surface(None, 0), len(start), self.sample.survey.extent

        def natural(theta: Sequence[Any]) -> Any:
            if not (totals := surface.at([*map(np.float64, theta)], self.box)):
                return None
            rows = (
                totals.information
                if _solve_definite(totals.information.tolist(), totals.gradient)
                else _definite(totals.information)
            )
            return totals.value, totals.noise, [*totals.gradient], rows.tolist()

        def curve(*values: Any) -> list[Any]:
            return [*values[:width], *np.eye(width).flat]

        geometry = _Geometry(None, curve, curve, curve, lambda *_: True, curve, self.likelihood.lattice, width)
        found = _Search(geometry, natural, None, c).along_margins(self.piece, [*self.box], start)
        if not (found and found.reached and (totals := surface.at(point := [*map(np.float64, found.point)], self.box))):
            return _NO_TOP
        count, before, after = len(self.piece.strict), self.piece.margins(*start, *c), self.piece.margins(*point, *c)
        binding = [k for k in range(count) if after[k] < 1e-7 * before[k]]
        held = frozenset(j for k in binding for j in range(width) if after[count + k * width + j])
        return _Top(point, found.value, True, [(point, totals)], held) if held else _NO_TOP

    def highest(self) -> _Top:
        """A local maximum counts before an unbounded rise, and after a higher limit."""
        tier = 0 if (tops := self.tops(0)) else 1
        tops, count = tops or self.tops(1), self.sample.count
        unbounded = [top for top in tops if self.is_unbounded(top)]
        tops = [top for top in tops if not self.is_unbounded(top)] or unbounded

        def rank(top: _Top) -> float:
            margin = 1e-9 + 30 * top.path[-1][1].noise if top.path else 0
            return top.value + (
                1e-9 if top.reached else -margin + 1e-10 * bool(top.path and _runaways(top, self.box, count))
            )

        tops.sort(key=rank, reverse=True)
        rivals = [
            top
            for k, top in enumerate(tops[:3])
            if not k or (self.is_thinned and tops[k - 1].value - top.value > 1e-9 and tops[0].value - top.value < 0.02)
        ]
        ended = [self.finished(top, tier) for top in rivals]
        if ended and not any(top.reached for top in ended):
            ended += [self.finished(top, tier) for top in tops[len(rivals) :] if top.reached][:1]
            if self.piece.margins and not self.some.varies:
                ended.append(self.on_margins(tops[0].path[0][0]))
        unbounded += [top for top in ended if self.is_unbounded(top)]
        best = max([top for top in ended if top.path and not self.is_unbounded(top)] or ended or [_NO_TOP], key=rank)
        if best.reached and unbounded:
            toward = _toward(unbounded[0], self.box, count, self.likelihood.parameters)
            return best._replace(
                remark=f"The likelihood seems unbounded{toward}. This is the highest local maximum that was found."
            )
        return best
