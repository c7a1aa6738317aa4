"""Profile likelihoods, for intervals and tests."""

import copy
import math
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.fit.climbing import _Climb, _from_line, _open_ends, _to_line, _Top
from symfam.runtime.fit.irregular import _STRIDES, _is_unbounded, _runaways
from symfam.runtime.fit.newton import _Maximum
from symfam.runtime.fit.ridges import _along_the_ridge
from symfam.runtime.fit.search import _NOWHERE, _branch_and_bound, _neighbours

# Maxima whose mean log-likelihoods differ by less are equally high.
_SAME_HEIGHT = 1e-9
# So many standard errors beside a removable singularity or an end, the formulas still have their digits.
_BESIDE = 0.01
# A search that gains less log-likelihood than this over a profile has found the same ridge.
_SAME_RIDGE = 1e-6
_MOST_RIDGES = 6
# A limit is approached until a stride gains less log-likelihood than this.
_NO_GAIN = 1e-10
# A log-likelihood that is rounded by more than this would cost an interval its digits.
_COARSE_HEIGHT = 1e-7
# A profile is levelling off if, at its last slope, as far again would bring less than this share of the missing fall.
_FADING = 0.1
# A profile that is this far from its level at a root, in the square root of its fall, has jumped there.
_JUMP = 1e-3
# Ends whose mean log-likelihoods differ by less may join. It allows for a range such as [0, 6.283].
_SEAM = 1e-2
# So many times as far from the estimate as an interval's end, a profile stands for its limit.
_FAR_SIDE = 1e6


class LikelihoodRatio(NamedTuple):
    """Twice the fall of the log-likelihood, and its tail under the chi-squared law with `df` degrees of freedom."""

    statistic: float
    df: int
    pvalue: float


def _has_left_the_floats(start: float, at: float) -> bool:
    """Whether a parameter has come from afar to where its square, which the curvature holds, is out of range."""
    return bool(start and at and abs(math.log10(abs(at))) > max(150, abs(math.log10(abs(start))) + 50))


def _before_rounding(top: _Top) -> _Top:
    """Far out, heights may be all rounding. This is the highest point of a climb, and its height, that is certain."""
    if not top.path:
        return top
    steps = [*top.path, (top.point, top.path[-1][1]._replace(value=top.value))]
    best = int(np.argmax(heights := [here.value - here.noise for _, here in steps]))
    return top._replace(point=steps[best][0], value=heights[best], reached=False, path=top.path[: best + 1])


class _Profile:
    """Of a surface around its top `theta`, for data that weigh `count`. The `rivals` may lie on other hills.

    `search(box)` gives starts on the highest hills of a box, since holding a parameter may raise new ones.
    `onward(box, top)` goes on from where Newton's method ended, if the estimate needed more than that.
    A parameter with one of the `lattices` is discrete. Climbs take it as continuous, and its range is then cut.
    The `careful` surface keeps its digits and its range far out.
    """

    def __init__(
        self,
        surface: Any,
        box: Sequence[Any],
        theta: Sequence[Any],
        count: float,
        rivals: Sequence[Sequence[Any]] = (),
        search: Callable[..., Sequence[Any]] = lambda box: (),
        onward: Any = None,
        lattices: Sequence[Any] = (),
        careful: Any = None,
    ) -> None:
        self.surface, self.theta, self.count = surface, [*map(np.float64, theta)], count
        self.rivals, self.search, self.onward, self.careful = rivals, search, onward, careful
        self.lattices = [*lattices] or [None] * len(theta)
        # An end at which the likelihood has no value can only be approached.
        self.box = [(*ends[:2], *(self.is_finite_at(box, j, side) for side in (0, 1))) for j, ends in enumerate(box)]
        self.totals = surface.at(self.theta, self.box)

    def is_finite_at(self, box: Sequence[Any], j: int, side: int) -> bool:
        there = [*self.theta[:j], np.float64(box[j][side]), *self.theta[j + 1 :]]
        return bool(box[j][2 + side] and (there == self.theta or self.surface.at(there, box)))

    @cached_property
    def lower_tops(self) -> list[tuple[float, Sequence[Any]]]:
        """The other maxima, each after its fall. One of equal height is taken for the estimate under other labels."""
        found: list[Any] = [(0.0, self.theta)]
        for start in (start for start in self.rivals if [*start] != self.theta):
            top = _Climb(self.surface, self.box).run(start)
            fall = (self.totals.value - top.value) * self.count
            if top.reached and all(abs(fall - other) > _SAME_HEIGHT * self.count for other, _ in found):
                found.append((fall, top.point))
        return found[1:]

    def tops(self) -> list[tuple[float, Sequence[Any]]]:
        """The highest point of each known hill within the box, after its fall."""
        found = []
        for fall, top in [(0.0, self.theta), *self.lower_tops]:
            moved = [np.float64(min(max(at, low), high)) for at, (low, high, *_) in zip(top, self.box, strict=True)]
            found.append((fall, top) if moved == [*top] else self.highest({}, moved, 0))
        return [pair for pair in found if pair[0] < math.inf]

    def on_lattices(self, places: Container[int], relaxed: Callable[..., tuple[float, Sequence[Any]]]) -> float:
        """The greatest value that `relaxed(profile)` gives with its point, once that is on the lattices.

        The parameters at the `places` are left as they are.
        """

        def within(_: None, box: Sequence[Any]) -> _Maximum:
            part = copy.copy(self)
            part.box, part.lower_tops = [*box], self.lower_tops
            value, point = relaxed(part)
            return _Maximum(point, value, True, {}) if value > -math.inf else _NOWHERE

        lattices = [None if j in places else lattice for j, lattice in enumerate(self.lattices)]
        return _branch_and_bound([(None, self.box)], lattices, within).value

    def fall(self, values: dict[int, Any]) -> float:
        """With these parameters set, and the others at their best."""

        def relaxed(part: _Profile) -> tuple[float, Sequence[Any]]:
            fall, there = part.relaxed_fall(values)
            # Along a ridge that levels off, cuts would go on without end for ever smaller gains.
            return -fall - _SAME_RIDGE * any(map(_neighbours, there, self.lattices)), there

        return -self.on_lattices(values, relaxed)

    def relaxed_fall(self, values: dict[int, Any]) -> tuple[float, Sequence[Any]]:
        """The least from any hill. Where the formulas have no value, it is their limit, if the profile is smooth."""
        starts = [top for _, top in self.tops()]

        def lowest(values: dict[int, Any]) -> tuple[float, Sequence[Any]]:
            return min((self.highest(values, at) for at in starts), key=lambda pair: pair[0], default=(math.inf, []))

        if (least := lowest(values))[0] < math.inf:
            return self.other_ridge(values, least[0]) or least
        lengths = {j: _BESIDE / abs(self.totals.information[j, j] * self.count) ** 0.5 for j in values}
        sides = {j: int(value == self.box[j][0]) - int(value == self.box[j][1]) for j, value in values.items()}
        steps = np.array([1, 2, 3, 4, 5, 6] if any(sides.values()) else [-1, 1, -2, 2, -3, 3])
        beside = [lowest({j: values[j] + k * (sides[j] or 1) * lengths[j] for j in values}) for k in steps]
        falls = [fall for fall, _ in beside]
        (cubic, *_, rough), (*_, limit) = (np.linalg.solve(np.vander(steps[:k]), falls[:k]) for k in (4, 6))
        limit = limit if math.isfinite(limit) else rough
        return limit if abs(cubic) < _BESIDE**2 / 10 else math.inf, beside[0][1]

    def holding(self, values: dict[int, Any]) -> list[Any]:
        return [(values[j], values[j], True, True) if j in values else ends for j, ends in enumerate(self.box)]

    def other_ridge(self, values: dict[int, Any], fall: float) -> tuple[float, Sequence[Any]] | None:
        """A smaller fall with these parameters set, and where, if a fresh search of the others finds one."""
        starts = self.search(self.holding(values)) if len(values) < len(self.theta) else ()
        for there in sorted((self.highest(values, start, 0) for start in starts), key=lambda pair: pair[0]):
            if there[0] < fall - _SAME_RIDGE and not self.was_set_aside(values, there[1]):
                return there
        return None

    def was_set_aside(self, places: Iterable[int], start: Sequence[Any]) -> bool:
        """Whether the way up leads to an unbounded rise, or to the estimate under other labels at these places."""
        pairs = zip(start, self.lattices, strict=True)
        # Between the points of a lattice, the likelihood may well exceed that of the estimate.
        nearest = {
            j: np.float64(min(_neighbours(at, lattice) or [at], key=lambda point: abs(point - at)))
            for j, (at, lattice) in enumerate(pairs)
            if lattice is not None
        }
        top = _Climb(self.surface, self.holding(nearest)).run([nearest.get(j, at) for j, at in enumerate(start)])
        gaps = np.subtract(top.point, self.theta) ** 2 * abs(np.diagonal(self.totals.information)) * self.count
        gain = top.value - self.totals.value
        return gain > _SAME_HEIGHT or (gain > -_SAME_HEIGHT and max(gaps[j] for j in places) > 1)

    def highest(self, values: dict[int, Any], start: Sequence[Any], depth: int = 6) -> tuple[float, Sequence[Any]]:
        """The fall of the log-likelihood with these parameters set, and where."""
        top = self.climbed(values, start, depth)
        return self.fall_beyond(values, top), top.point

    def fall_beyond(self, values: dict[int, Any], top: _Top) -> float:
        return self.fall_to(self.toward_limit(values, top) if top.path and not top.reached else top)

    def has_stalled(self, values: dict[int, Any], top: _Top) -> bool:
        """Whether a climb ended neither on a maximum nor on its way to a limit, and so only bounds the fall."""
        return not (top.reached or (top.path and _runaways(top, self.holding(values), self.count)))

    def climbed(self, values: dict[int, Any], start: Sequence[Any], depth: int = 6) -> _Top:
        """A way that fails is taken in halves."""
        box = self.holding(values)
        top = _Climb(self.surface, box).run(_along_the_ridge(self.surface, box, start, self.totals.information))
        if self.onward and (further_up := self.onward(box, top)):
            return further_up._replace(path=())
        if top.reached:
            return top
        top = _before_rounding(top)
        halfway = {j: value / 2 + start[j] / 2 for j, value in values.items()}
        if depth and (middle := self.climbed(halfway, start, 0 if top.path else depth - 1)).value > -math.inf:
            further = self.climbed(values, middle.point, 0 if top.path else depth // 2)
            top = further if further.value > top.value else top
        return top

    def toward_limit(self, values: dict[int, Any], top: _Top) -> _Top:
        """Along a bent ridge a climb fades below its limit. So a parameter that ran off is held ever further out."""
        box = self.holding(values)
        whole = top._replace(path=[(self.theta, self.totals), *top.path])
        for j, end in _runaways(whole, box, self.count).items():
            origin = min(end, *_open_ends(box[j]), key=lambda at: (math.isinf(at), at != end))
            origin, way = (origin if math.isfinite(origin) else 0), (-1 if math.isfinite(end) else 1)
            for stride in _STRIDES:
                at = origin + (top.point[j] - origin) * np.exp(way * stride)
                start = [*top.point[:j], at, *top.point[j + 1 :]]
                there = _Climb(self.surface, self.holding(values | {j: at})).run(start)
                if not there.path:
                    break
                there = _before_rounding(there)
                if self.careful and there.path[-1][1].noise * self.count > _NO_GAIN:
                    there = there._replace(value=self.careful.heights(np.array(there.point)[:, None])[0][0])
                gain, top = there.value - top.value, there if there.value > top.value else top
                if not gain * self.count > _NO_GAIN:
                    break
        return top

    def fall_to(self, top: _Top) -> float:
        """Under great weights, or far from zero, the two heights nearly cancel. The slope is then integrated."""
        here, fall = self.totals, self.totals.value - top.value
        is_coarse = here.noise * self.count > _COARSE_HEIGHT and top.reached and not self.surface.kinked
        if is_coarse and (there := self.surface.at(top.point, self.box)):
            integral = self.integrated((np.array(self.theta), here), (np.array(top.point), there))
            if abs(integral - fall) < 4 * (here.noise + there.noise):
                fall = integral
        return fall * self.count

    def integrated(self, first: Any, last: Any, depth: int = 3) -> float:
        """The fall between two points, each with its totals, by Hermite's rule on ever shorter halves."""

        def rule(start: Any, end: Any) -> float:
            step, here, there = end[0] - start[0], start[1], end[1]
            bend = step @ (there.information - here.information) @ step
            return -(here.gradient + there.gradient) @ step / 2 - bend / 12

        point, whole = first[0] / 2 + last[0] / 2, rule(first, last)
        if not (totals := self.surface.at([*point], self.box)):
            return whole
        halves = (first, (point, totals)), ((point, totals), last)
        change = sum(rule(*half) for half in halves) - whole
        if depth and abs(change) * self.count > _COARSE_HEIGHT:
            return sum(self.integrated(start, end, depth - 1) for start, end in halves)
        return whole + change * 16 / 15

    def interval(self, j: int, allowed: float, error: float) -> list[float]:
        """One that leaves by one end of the range and comes in again at the other spans it."""
        ends, limits = [self.outer_end(j, side, allowed, error) for side in (0, 1)], self.box[j][:2]
        closed = [end for end, limit in zip(ends, limits, strict=True) if end != limit]
        return [*limits] if len(closed) == 1 and (self.has_seam(j) or self.returns(j, closed[0], allowed)) else ends

    def returns(self, j: int, end: float, allowed: float) -> bool:
        """Whether values far past an `end` are accepted again, as for a ratio whose denominator may change sign."""
        values = {j: self.theta[j] + _FAR_SIDE * (end - self.theta[j])}
        if not (np.isinf(self.box[j][:2]).all() and math.isfinite(values[j]) and end != self.theta[j]):
            return False
        fall, there = self.highest(values, self.theta, 0)
        return (fall < allowed and not self.was_set_aside(values, there)) or bool(self.other_ridge(values, allowed))

    def has_seam(self, j: int) -> bool:
        """Whether the ends of a range join, in height and in slope. A mixture weight's are at most mirrored."""
        low, high = self.box[j][:2]
        if not math.isfinite(high - low):
            return False
        first, last = (
            self.surface.at([*self.theta[:j], at, *self.theta[j + 1 :]], self.box)
            for at in np.nextafter([low, high], [high, low])
        )
        if not (first and last):
            return False
        curvature = abs(self.totals.information[j, j])
        gaps = first.value - last.value, (first.gradient[j] - last.gradient[j]) * min(high - low, curvature**-0.5)
        return max(map(abs, gaps)) < _SEAM * min(1, curvature * (high - low) ** 2)

    def outer_end(self, j: int, side: int, allowed: float, error: float) -> float:
        """The outermost over all the hills that are high enough, and all the values of other discrete parameters."""
        sign = 2 * side - 1

        def relaxed(part: _Profile) -> tuple[float, Sequence[Any]]:
            ends = [part.end(j, side, allowed, error, *top) for top in part.tops() if top[0] < allowed]
            end, there = max(ends, key=lambda pair: sign * pair[0], default=(-sign * math.inf, []))
            for _ in range(_MOST_RIDGES if ends else 0):
                if end == self.box[j][side] or not (ridge := part.other_ridge({j: end}, allowed)):
                    break
                end, there = part.end(j, side, allowed, error, *ridge)
            if ends and end == self.box[j][side] != there[j]:  # A whole number may run off with it, and is not cut.
                there = [np.rint(at) if on == () else at for at, on in zip(there, self.lattices, strict=True)]
            return sign * end, there

        return sign * self.on_lattices([j], relaxed)

    def end(
        self, j: int, side: int, allowed: float, error: float, below: float, top: Sequence[Any]
    ) -> tuple[float, Sequence[Any]]:
        """Where the profile of a parameter has fallen by `allowed`; or the end of its range, if it never does.

        It is followed from a `top` that is so far `below` the estimate. The member at which it stopped comes second.
        """
        from scipy.optimize import brentq

        allowed -= below
        ends, limit, sign = _open_ends(self.box[j]), self.box[j][side], 2 * side - 1
        if top[j] == limit:
            return limit, top
        center = _to_line(top[j], *ends)
        known: dict[float, Any] = {0.0: (-math.sqrt(allowed), top)}
        spikes, stalls, is_fading = set[float](), dict[float, float](), False
        stretched, room = ends != (-math.inf, math.inf), abs(_to_line(limit, *ends) - center)

        def point(distance: float) -> float:
            return limit if distance >= room else _from_line(center + sign * distance, *ends)[0]

        def excess(distance: float) -> float:
            """Nearly linear in the distance."""
            if not sign * (point(distance) - top[j]) > 0:  # So short a way is lost to rounding.
                return known[0.0][0]
            if distance not in known:
                nearest = max(each for each, (gap, _) in known.items() if each < distance and gap < 0)
                found = self.climbed(values := {j: point(distance)}, known[nearest][1])
                # An unbounded rise is set aside, as in the fit. The profile may have fallen far enough before it.
                if not found.reached and _is_unbounded(found, self.holding(values), self.count):
                    spikes.add(distance)
                    known[distance] = 1.0, found.point
                    return 1.0
                fall, there = self.fall_beyond(values, found), found.point
                # That the quick forms overflow does not end an interval.
                if self.careful and (fall == math.inf or (fall - below > allowed and self.has_stalled(values, found))):
                    found = _before_rounding(_Climb(self.careful, self.holding(values)).run(there))
                    fall, there = min((self.fall_to(found), found.point), (fall, there), key=lambda pair: pair[0])
                if fall - below > allowed and self.has_stalled(values, found):
                    stalls[distance] = fall
                if fall == math.inf:  # A bound that names another parameter may bar the way from there.
                    fall, there = self.other_ridge(values, fall) or (fall, there)
                known[distance] = math.sqrt(min(max(fall - below, 0), 1e3)) - math.sqrt(allowed), there
            return known[distance][0]

        slope = _from_line(center, *ends)[1]
        guess = (
            error * math.sqrt(2 * allowed)
            if 0 < error < math.inf and top[j] not in self.box[j][:2]
            else allowed / self.count / abs(self.totals.gradient[j])
        )
        near, far = 0.0, min(guess / slope if guess < math.inf else 1.0, 2 if stretched else math.inf, room)
        for _ in range(80):
            if excess(far) > 0:
                # An end near zero has fewer digits than its distance. Heights may not tell so many.
                tolerance = min(max(self.totals.noise * self.count, 1e-12), 1e-9)
                root = brentq(excess, near, far, xtol=1e-300, rtol=tolerance)
                there = known[max(each for each, (gap, _) in known.items() if gap <= 0)][1]
                far = min(each for each, (gap, _) in known.items() if gap >= 0)
                # A stalled climb does not show that a level profile has turned down. Past a true bound none begins.
                if far in spikes or (is_fading and far in stalls and min(stalls.values()) < math.inf):
                    return limit, there
                if known[far][0] > _JUMP:  # A long stride may have lost the ridge, so it is taken again from nearby.
                    for each in [each for each in known if each >= far]:
                        del known[each]
                        stalls.pop(each, None)
                if excess(far) >= 0:
                    # If another parameter has run out of floats, they and not the data made the profile fall.
                    return limit if any(map(_has_left_the_floats, top, there)) else point(root), there
            rise, before = (excess(distance) + math.sqrt(allowed) for distance in (far, near))
            level = (
                abs(rise - before) <= 1e-4 * rise if stretched and far > 2 else 1e-3 < before <= rise < 1.0001 * before
            )
            if far >= room or level or (stretched and far > 30 and rise < 1e-3):
                break
            is_fading = near > 0 and abs(rise - before) * far < _FADING * (far - near) * -excess(far)
            longer = far * min(max(1.1 * math.sqrt(allowed) / (rise + 1e-300), 1.5), 1e3 if rise < 1e-3 else 4)
            near, far = far, min(longer, far + 2 if stretched else math.inf, room)
        return limit, known[max(known)][1]


def _likelihood_ratio(fall: float, df: int) -> LikelihoodRatio:
    statistic = max(2 * float(fall), 0.0)
    return LikelihoodRatio(statistic, df, float(special.chdtrc(df, statistic)))
