"""Where a rule of fixed size must cut the range of a variable, so that no kink or bump lies between its nodes."""

from collections.abc import Sequence
from functools import lru_cache

import sympy as sp

from symfam.algebra.analyze.features import crossings, slope_of
from symfam.algebra.analyze.narrow_features import may_hide
from symfam.algebra.analyze.periods import period, phase, waves
from symfam.algebra.analyze.roots import invert, landmarks, switches
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.regions.region import Region

_MOST_MARKS = 12
# So many times the usual nodes resolve about a hundred periods of a wave.
_FINEST = 16


def is_smooth(log_kernel: sp.Expr, x: sp.Symbol) -> bool:
    """Whether, between its marks, a sum over the integers is close to an integral."""
    return not waves(log_kernel, x) and not any(call.has(x) for call in log_kernel.atoms(sp.floor, sp.ceiling, sp.Mod))


def fineness(log_kernel: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> int:
    """How many times the usual nodes an integral needs: more, if the kernel goes through more than one period."""
    most = 1
    for wave in waves(log_kernel, x):
        length = period(wave, x, False)
        count = sp.oo if length is None else (upper - lower) / length
        if not (count - 1).is_extended_nonpositive:
            most = max(most, int(sp.ceiling(2 * count)) if count.is_number and count.is_finite else _FINEST)
    return min(most, _FINEST)


def has_unmarked_kinks(log_kernel: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> bool:
    """Whether a wave decides a switch at places with no formula, or over more than the one period that is marked."""
    return any(
        waves(part, x) and (fineness(part, x, lower, upper) > 1 or not invert(part, sp.S.Zero, x))
        for part in switches(log_kernel)
    )


def is_singular(log_kernel: sp.Expr, x: sp.Symbol, places: Sequence[sp.Expr]) -> bool:
    """Whether a part of it is infinite at one of the places other than zero, near which floats are too coarse."""
    parts = [part for part in log_kernel.atoms(sp.Function, sp.Pow) if not part.has(sp.Piecewise, sp.Min, sp.Max)]
    values = (part.subs(x, place) for place in places if not (place.is_infinite or place.is_zero) for part in parts)
    return any(value.has(sp.zoo, sp.oo, -sp.oo, sp.nan) for value in values)


def _steps(log_kernel: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> list[sp.Expr]:
    """Where each floor or remainder of a linear argument jumps, if it does so only a few times in the range."""
    places = []
    for call in sp.ordered(log_kernel.atoms(sp.floor, sp.ceiling, sp.Mod, sp.frac)):
        line = sp.S(phase(call)).as_poly(x)
        if line is not None and line.degree() == 1:
            ends = [line.nth(1) * end + line.nth(0) for end in (lower, upper)]
            if all(end.is_number and end.is_finite for end in ends) and abs(ends[1] - ends[0]) < _MOST_MARKS - 1:
                levels = range(sp.floor(min(ends)) + 1, sp.ceiling(max(ends)))
                places += [(level - line.nth(0)) / line.nth(1) for level in levels]
    return places


def _cases(part: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """The formulas in x that it has between its switches, each of which is a crossing of its own."""
    folded = sp.piecewise_fold(part)
    values = [value for value, _ in folded.args] if isinstance(folded, sp.Piecewise) else [part]
    return [value for value in values if value.has(x) and not value.has(sp.zoo, sp.nan)]


def _is_uneventful(
    part: sp.Expr, levels: Sequence[sp.Expr], x: sp.Symbol, space: Space, given: Sequence[sp.Symbol]
) -> bool:
    """Whether it is proved neither to turn nor to meet a level, as 1 + exp(x) does not under a logarithm."""
    halves = {s: Reals(sp.S.Zero, sp.oo, bool(not s.is_positive), False) for s in given if s.is_nonnegative}
    region = Region(Space(tuple((s, halves.get(s, Reals(-sp.oo, sp.oo, False, False))) for s in given)) + space)
    return all(region.sign(gap) is not None for gap in (*(part - level for level in levels), slope_of(part, x)))


@lru_cache(maxsize=64)
def marks_of(log_kernel: sp.Expr, space: Space, index: int, given: Sequence[sp.Symbol]) -> list[sp.Expr] | None:
    """Formulas in `given` and the earlier variables; or None if a feature could hide at a place that has none."""
    x, domain = space.entries[index]
    if isinstance(domain, Finite):
        return []
    known, (lower, upper) = {*given, *space.symbols[:index]}, domain.bounds
    marks = [*landmarks(sp.Tuple(log_kernel, space.condition), x)]
    marks += [] if domain.discrete else _steps(log_kernel, x, lower, upper)
    if may_hide(log_kernel, x, domain, space.symbols[index + 1 :]):
        shapes = (term.as_independent(x, as_Add=False)[1] for term in sp.Add.make_args(log_kernel))
        terms = sp.Tuple(*(term for term in shapes if may_hide(term, x, domain)))
        phases = {phase(wave) for wave in waves(terms, x)}
        for part, levels in crossings(terms, x):
            if part.has(*space.symbols[index + 1 :]) and part not in phases and len(levels) > 1:
                return None  # Where it peaks depends on an inner variable.
            if part in phases or part == x or not part.free_symbols <= {x, *known} or waves(part, x):
                continue  # A rule that does not resolve a wave fails its own test.
            for case in _cases(part, x):
                places = [*invert(slope_of(case, x), sp.S.Zero, x), *invert(case, sp.S.Zero, x)]
                located = places or any(invert(case, level, x) for level in (*levels, sp.S.One, -sp.S.One))
                if not located and not _is_uneventful(case, levels, x, space, given):
                    return None
                marks += places
    if domain.discrete:
        marks = [mark + step for mark in marks for step in (0, 1)]
    # A rule is finest near the ends of its stretch, and floats are near zero.
    marks = [mark for mark in dict.fromkeys([*marks, sp.S.Zero]) if mark.is_real and mark.free_symbols <= known]
    beyond = 1 if domain.discrete else 0
    marks = [
        m for m in marks if not ((lower + beyond - m).is_extended_nonnegative or (m - upper).is_extended_nonnegative)
    ]
    return marks if len(marks) <= _MOST_MARKS else None
