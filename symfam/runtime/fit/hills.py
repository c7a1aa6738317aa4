"""The highest maximum of the likelihood of rows. A few of them guide the search, and all of them finish it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.fit.barrier import _Barrier
from symfam.runtime.fit.climbing import _TROUBLING_NOISE, _Climb, _from_line, _open_ends, _to_line, _Top
from symfam.runtime.fit.irregular import _STRIDES, _is_unbounded, _runaways, _toward
from symfam.runtime.fit.search import _neighbours
from symfam.runtime.fit.starts import _Starts

_CLIMBED_ROWS = 1500
# So much, for each observation, may a top on thinned rows lie below another and yet be the higher on all of them.
_THINNING_ERROR = 0.02
# The shares of its gap to a closed end at which a parameter is held in turn, while that gains more than rounding.
_APPROACH = (1, 1e-3, 1e-6, 1e-9, 1e-12)
# The likelihood has a limit at that end if the last step changes it by this, and this share of the one before, at most.
_LEVEL = 1e-3
_SETTLING = 0.1
_NO_TOP = _Top([], -math.inf, False)
# One row bends the log-likelihood at its kink by about 1 for each standard deviation. Far less is no kink.
_LEAST_KINK = 1e-2
# Over this share of a parameter's scale, the curvature departs from a line by about its square, unless by rounding.
_NUDGE = 1e-5
# A climb has stopped at an overflow if floats fail at this multiple of a parameter that ran off.
_BEYOND = 1.05


def _is_short(top: _Top, value: float, gain: float) -> bool:
    return gain < 1e-3 and value + 30 * gain < top.value - 1e-9


def _is_idle(tops: Sequence[_Top], theta: Sequence[Any], value: float, gain: float) -> bool:
    """Whether a climb has come close to a known top, or is coming to rest below one."""
    for top in tops:
        gap = np.subtract(theta, top.point)
        near = top.reached and not top.held and abs(gap @ top.path[-1][1].information @ gap) < 0.01
        if (near and value < top.value) or _is_short(top, value, gain):
            return True
    return False


def _rounding(first: _Top, second: _Top) -> float:
    return 30 * (first.path[-1][1].noise + second.path[-1][1].noise)


def _moved(point: Sequence[Any], j: int, values: Any) -> Any:
    """Members by columns, with each of the values for one parameter."""
    members = np.repeat(np.array(point, float)[:, None], len(values), axis=1)
    members[j] = values
    return members


def _continued(top: _Top, further: _Top) -> _Top:
    return further._replace(path=[*top.path, *further.path]) if further.path else top._replace(reached=False)


class _Hills:
    """The search within one box of one piece of the domain, for a `sample` of rows."""

    def __init__(self, sample: Any, piece: Any, box: Sequence[Any]) -> None:
        self.sample, self.likelihood, self.piece, self.given = sample, sample.model, piece, box
        self.box = [(low, high, low == high, low == high) for low, high, *_ in box]
        records, part = sample.survey.records, self.likelihood.part
        self.has_more_hills, self.visited = False, list[Sequence[Any]]()
        self.some = records.thinned(_CLIMBED_ROWS)
        self.is_thinned = self.some is not records or not sample.survey.is_whole
        self.part = None if not part or records.varies or any(box[j][0] == box[j][1] for j in part.places) else part

    def highest(self) -> _Top:
        """A local maximum counts before an unbounded rise, and after a higher limit.

        That there is none is said only after a second and wider search, and so is the highest of several.
        """
        # A rule's tails have absolute errors, which swamp the chance of a rare event.
        tier = int(self.sample.share < 1 and not self.some.is_complete and self.likelihood.is_ruled(self.some))
        tops = self.tops(tier, 1)
        is_plain = tops and all(top.reached and abs(top.value - tops[0].value) < 1e-9 for top in tops)
        if self.has_more_hills or not is_plain:
            tops = self.tops(tier, 4, tops)
        if not (tops or tier):
            tier, tops = 1, self.tops(1, 1)
        if tops and (first := max(tops, key=self.rank)).reached:
            tops += self.beside_ends(first, tier)
        if maxima := [top.value for top in tops if top.reached]:
            tops = [top for top in tops if top.reached or (top.value > max(maxima) and self.is_real(top))]
        unbounded = [*filter(self.is_unbounded, tops)]
        tops = sorted([top for top in tops if not self.is_unbounded(top)] or unbounded, key=self.rank, reverse=True)
        ended = [self.finished(top, tier) for top in self.contenders(tops)]
        if ended and not any(top.reached for top in ended) and self.piece.margins:
            ended.append(self.on_margins(tops[0].path[0][0], tier))
        unbounded += filter(self.is_unbounded, ended)
        best = max(
            [top for top in ended if top.path and not self.is_unbounded(top)] or ended or [_NO_TOP], key=self.rank
        )
        if not (best.reached or best.is_on_margin or self.some.is_complete) and best.path and self.likelihood.bounding:
            best = self.on_kinks(best)
        if not (best.reached or best.is_on_margin) and best.path and not self.shows_its_way(best):
            best = self.on_level_ends(best)
        if not best.reached and best.path and self.shows_its_way(best) and not self.is_unbounded(best):
            best = self.confirmed(best)
            return best if best.reached else self.on_closed_ends(best)
        if best.reached and unbounded:
            toward = _toward(unbounded[0], self.box, self.sample.informative, self.likelihood.parameters)
            return best._replace(
                remark=f"The likelihood seems unbounded{toward}. This is the highest local maximum found."
            )
        return best

    def rank(self, top: _Top) -> float:
        """Of equally high ones, a maximum comes first."""
        if top.reached or top.is_on_margin or not top.path:
            return top.value
        return top.value - 30 * top.path[-1][1].noise - 2e-9

    def best(self, tops: Sequence[_Top]) -> _Top:
        """One that began far out does not show where it was going. A climb that is nearly as high may."""
        first = max(tops, key=self.rank)
        if first.reached or not first.path or self.shows_its_way(first):
            return first
        close = (
            top
            for top in tops
            if top.path and not top.reached and (first.value - top.value) * self.sample.informative < 0.1
        )
        return max(filter(self.shows_its_way, close), key=self.rank, default=first)

    def contenders(self, tops: Sequence[_Top]) -> list[_Top]:
        """The first, others that thinning may have put behind it, and the best maximum."""
        chosen = [self.best(tops)] if tops else []
        for top in (top for top in tops if top is not chosen[0]):
            close = self.is_thinned and len(chosen) < 3 and 1e-7 < chosen[-1].value - top.value < _THINNING_ERROR
            if close or (top.reached and not any(each.reached for each in chosen)):
                chosen.append(top)
        return chosen

    def shows_its_way(self, top: _Top) -> bool:
        return bool(_runaways(top, self.box, self.sample.informative))

    def is_real(self, top: _Top) -> bool:
        """Whether careful arithmetic bears out a climb that ran off, and so may overrule a maximum."""
        value = self.sample.surface(self.some, 1).heights(np.array(top.point)[:, None])[0][0]
        return bool(value > top.value - 1e-6 * (1 + abs(top.value)) - 30 * top.path[-1][1].noise)

    def is_unbounded(self, top: _Top) -> bool:
        return not top.reached and _is_unbounded(top, self.box, self.sample.informative)

    def tops(self, tier: int, effort: int, known: Sequence[_Top] = ()) -> list[_Top]:
        """Climb from the best member that is not on a known hill, until there is none."""
        few = self.some.thinned(effort * (24 + 8 * len(self.box) * (1 + self.some.varies)))
        surface, tops = self.sample.surface(self.some, tier), [*known]
        # Where tails are costly, the rows are scanned as if they were exact.
        is_ruled = self.likelihood.is_ruled(few)
        guide = few.as_exact() if (effort == 1 if is_ruled and not tier else self.likelihood.tabulated) else few
        starts = _Starts(self.sample.surface(guide, tier), guide, self.box, self.part, effort)
        if len(starts.heights) and not tops:
            self.close_ends(surface, [*starts.members[:, 0]])
            starts.box = self.box
        for top in (top for top in tops if top.reached):
            starts.drop_those_on(top.point)
        for turn in range(2 if effort == 1 else 4 + 2 * len(self.box)):
            if not len(starts.heights):
                break
            # The best members may all lie on one plain, so every other climb begins further down.
            top = self.climb(surface, starts.take(turn % 2 * (effort > 1) * (len(starts.heights) // 2)), tops)
            tops += [top] if top.path else []
            if top.reached or top.is_abandoned:
                starts.drop_those_on(top.point)
                self.visited.append(top.point)
        self.has_more_hills = bool(len(starts.heights))
        return tops

    def beside_ends(self, top: _Top, tier: int) -> list[_Top]:
        """Higher hills against an end of a range, as where a variance is 0. They may be too narrow for the scan."""
        surface, found = self.sample.surface(self.some, tier), []
        ways = [
            (j, end + np.multiply(_APPROACH, top.point[j] - end), end if is_closed else None)
            for j, bounds in enumerate(self.box)
            for end, is_closed in zip(bounds[:2], bounds[2:], strict=True)
            if math.isfinite(end) and end != top.point[j] and j not in self.likelihood.bounding
        ]
        last = [_moved(top.point, j, way[-3:] if end is None else [end] * 3) for j, way, end in ways]
        heights = surface.heights(np.hstack(last))[0].reshape(-1, 3) if ways else ()
        for (j, way, _), members, (far, near, nearer) in zip(ways, last, heights, strict=True):
            if not abs(near - nearer) < _LEVEL + _SETTLING * abs(far - near) < math.inf:
                continue
            box = [*self.box[:j], (members[j, -1], members[j, -1], True, True), *self.box[j + 1 :]]
            there = _Climb(surface, box).run([*members[:, -1]], lambda _, value, gain: _is_short(top, value, gain))
            if there.reached and there.value > (least := top.value + 1e-9 + _rounding(top, there)):
                # A climb shows its way only from inside, and one that begins above the top cannot lead back to it.
                inside = _moved(there.point, j, way)
                found += [self.climb(surface, [*at], ()) for at in inside.T[surface.heights(inside)[0] > least][:1]]
        return [top for top in found if top.path]

    def climb(self, surface: Any, start: Sequence[Any], known: Sequence[_Top]) -> _Top:
        """Over the searched parameters alone where the rest can be solved; and if that fails, over all of them."""
        settled = [top for top in known if top.reached or (self.shows_its_way(top) and not self.is_unbounded(top))]
        is_idle, top = partial(_is_idle, settled), _NO_TOP
        if self.part and self.some.is_complete:
            top = _Climb(surface, self.box, self.completed, self.part.places).run(start, is_idle)
            if top.reached or top.is_abandoned:
                return top
        further = _Climb(surface, self.box).run(top.point if top.path else start, is_idle)
        return further if further.is_abandoned else _continued(top, further)

    def completed(self, theta: list[Any]) -> list[Any]:
        for j, value in zip(self.likelihood.part.places, self.likelihood.solved(self.some, theta), strict=True):
            theta[j] = np.float64(value)
        return theta

    def close_ends(self, surface: Any, start: Sequence[Any]) -> None:
        """An end can hold the estimate only if the likelihood is finite there. Any other is put at infinity."""
        box = [[*ends] for ends in self.box]
        for j, ends in enumerate(self.given):
            for side in (side for side in (0, 1) if ends[2 + side] and ends[0] < ends[1]):
                there = [*start[:j], np.float64(ends[side]), *start[j + 1 :]]
                box[j][2 + side] = surface.at(there, self.given) is not None
        self.box = [(*ends,) for ends in box]

    def finished(self, top: _Top, tier: int) -> _Top:
        """On all the rows, and in careful arithmetic if the quick forms may have misled the climb."""
        if self.is_thinned:
            start = top.point if top.reached else top.path[0][0]
            if self.piece.margins and self.some.varies:  # A row that was left out may lie outside the support.
                start = self.barrier(tier).entered(start)
            top = _Climb(self.sample.surface(None, tier), self.box).run(start)
        if tier or not top.path or any(map(_neighbours, top.point, self.likelihood.lattice)):
            return top
        careful, last = self.sample.surface(None, 1), top.path[-1][1]
        noise = last.noise + last.jitter(top.point)
        if top.reached:
            error = careful.heights(np.array(top.point)[:, None])[0][0] - top.value
            if abs(error) < 1e-9 * (1 + abs(top.value)) + 30 * noise and not self.has_noisy_slopes(top):
                return top._replace(value=top.value + error)
        elif not self.is_worth_care(top):
            return top
        again = _Climb(careful, self.box).run(top.point)
        return _continued(top, again) if again.reached or top.reached else top

    def has_noisy_slopes(self, top: _Top) -> bool:
        """Beside a removable singularity the terms of a derivative cancel, though the value may keep its digits."""
        surface, (theta, here) = self.sample.surface(self.some, 0), top.path[-1]
        if surface.kinked or not surface.derived:
            return False
        scale, theta = np.sqrt(abs(np.diagonal(here.information))), np.array(theta)
        low, high = np.array([ends[:2] for ends in self.box], float).T
        step = (theta + _NUDGE * np.min([1 / scale, 1 + abs(theta), theta - low, high - theta], axis=0)) - theta
        around = [surface.at([*(theta + k * step)], self.box) if k or self.is_thinned else here for k in (-1, 0, 1)]
        if not all(around):
            return False
        bend = around[0].information - 2 * around[1].information + around[2].information
        return bool((abs(bend) > _NUDGE * np.outer(scale, scale))[np.outer(step, step) != 0].any())

    def is_worth_care(self, top: _Top) -> bool:
        """Whether rounding may be all that kept a climb from a maximum. The tails of a wild member are too slow."""
        if not self.shows_its_way(top):
            return self.some.is_complete or not self.likelihood.tabulated
        noise = top.path[-1][1].noise
        is_misled = self.some.is_complete and (noise > 1e-10 or self.is_at_overflow(top))
        # A long rise that rounding cut short of its top looks unbounded.
        return is_misled and (noise > _TROUBLING_NOISE or not self.is_unbounded(top))

    def is_at_overflow(self, top: _Top) -> bool:
        """Whether a climb was still rising where floats give out, a little further along its way."""
        ways = _runaways(top, self.box, self.sample.informative)
        far = [_moved(top.point, j, [top.point[j] * _BEYOND]) for j, end in ways.items() if abs(end) == math.inf]
        here, surface = top.path[-1][1], self.sample.surface(self.some, 0)
        is_steep = (abs(here.gradient * top.point) * self.sample.informative > 0.1).any()
        return bool(far and is_steep and not all(surface.at([*member[:, 0]], self.box) for member in far))

    def held(self, top: _Top, j: int, value: Any) -> _Top:
        """The climb from there with one parameter held at a value."""
        box = [*self.box[:j], (value, value, True, True), *self.box[j + 1 :]]
        return _Climb(self.sample.surface(None, top.tier), box).run([*top.point[:j], value, *top.point[j + 1 :]])

    def confirmed(self, top: _Top) -> _Top:
        """A climb that ran off shows its way only if it was rising. It may have wandered along a flat ridge."""
        start, (j, end) = top.path[0][0], min(_runaways(top, self.box, self.sample.informative).items())
        held = self.held(top._replace(point=start), j, start[j])
        if held.path and held.value > top.value - 1e-11 - min(_rounding(top, held), 1e-6):
            return _Top(held.path[-1][0], held.value, False, held.path[-1:])
        ends = _open_ends(self.box[j])
        step = 2 * (top.point[j] - start[j]) if ends == (-math.inf, math.inf) else np.sign(end - top.point[j])
        return self.pursued(top, j, step)

    def on_kinks(self, top: _Top) -> _Top:
        """A survival function has a kink where the support ends, so Newton's method may have stalled on one."""
        if self.is_unbounded(top):
            return top
        further = _Climb(surface := self.sample.surface(None, top.tier), self.box).past_kinks([*top.path])
        theta = np.array(further.point)[:, None]
        steps = np.diag(1e-9 * abs(theta[:, 0]))
        is_inside = np.isfinite(surface.heights(np.hstack([theta + steps, theta - steps]))[0]).all()
        if not (further.reached and is_inside):
            return top
        # On the way to a limit the search only stalls in a narrow valley, where there is no slope on either side.
        totals = further.path[-1][1]
        slopes = abs(totals.gradient) * self.sample.informative
        is_level = (slopes < _LEAST_KINK * np.sqrt(abs(np.diagonal(totals.information)))).all()
        return top if is_level and self.shows_its_way(top) else further._replace(is_on_kink=True)

    def on_level_ends(self, top: _Top) -> _Top:
        """A climb only creeps toward a maximum with no curvature. On a closed end, that can be tried directly."""
        for j, ends in enumerate(self.box):
            for end in (ends[side] for side in (0, 1) if ends[2 + side] and ends[0] < ends[1]):
                there = self.held(top, j, np.float64(end))
                if there.reached and there.value > top.value - _rounding(top, there):
                    # Along a flat ridge, the end would be one estimate among many.
                    away = self.held(top, j, top.path[0][0][j])
                    if away.path and away.value < there.value - 1e-9 - _rounding(away, there):
                        return there
        return top

    def on_closed_ends(self, top: _Top) -> _Top:
        """The formulas may have no value on an end that belongs to the domain, as at a rate of 0. A neighbour has."""
        ends = {
            j: end
            for j, end in _runaways(top, self.box, self.sample.informative).items()
            for side in (0, 1)
            if end == self.given[j][side] and (self.given[j][2 + side] or self.piece.closed[j][side] is None)
            if j not in self.likelihood.bounding
        }
        best, point, surface = top, [*top.point], self.sample.surface(None, top.tier)
        for share in _APPROACH if ends else ():
            box = [*self.box]
            for j, end in ends.items():
                gap = top.point[j] - end
                point[j] = end + np.sign(gap) * max(share * abs(gap), abs(np.spacing(end)))
                box[j] = (point[j], point[j], True, True)
            there = _Climb(surface, box).run(point)
            if not there.reached or there.value < best.value - _rounding(best, there):
                break
            if best.reached and there.value < best.value + _rounding(best, there):
                break
            best, point = there, [*there.point]
        if not best.reached:
            return top
        return best._replace(point=[np.float64(ends.get(j, at)) for j, at in enumerate(best.point)], near=best.point)

    def pursued(self, top: _Top, j: int, step: float) -> _Top:
        """Along a bent ridge a climb fades before its top. So the profile is followed on, to see whether it falls."""
        from scipy.optimize import minimize_scalar

        ends, best = _open_ends(self.box[j]), top
        behind, here = (_to_line(point[j], *ends) for point in (top.path[0][0], top.point))

        def profile(at: float) -> _Top:
            return self.held(best, j, np.float64(_from_line(at, *ends)[0]))

        for ahead in here + step * np.cumsum(_STRIDES):
            if not (there := profile(ahead)).reached:
                break
            if (fall := best.value - there.value - _rounding(best, there)) > 1e-9:
                peak = minimize_scalar(lambda at: -profile(at).value, bounds=sorted((behind, ahead))).x
                again = _Climb(self.sample.surface(None, top.tier), self.box).run(profile(peak).point)
                again = self.finished(again, top.tier) if again.path else again
                if again.reached and again.value >= top.value - _rounding(top, again):
                    return again
                return top._replace(path=top.path[-1:], point=top.path[-1][0]) if fall > 1e-6 and best is top else top
            if there.value < best.value + 1e-12:
                break
            behind, here, best = here, ahead, there
        return top

    def barrier(self, tier: int) -> _Barrier:
        return _Barrier(self.sample.surface(None, tier), self.likelihood.pieces.index(self.piece), self.box)

    def on_margins(self, start: Sequence[Any], tier: int) -> _Top:
        if not (top := self.barrier(tier).climb(start)):
            return _NO_TOP
        # The barrier stops just short of a bound, which for a discrete parameter may be a value of its own.
        pairs = zip(top.point, self.likelihood.lattice, strict=True)
        return top._replace(
            point=[np.rint(at) if on == () and abs(at - np.rint(at)) < 1e-7 else at for at, on in pairs]
        )
