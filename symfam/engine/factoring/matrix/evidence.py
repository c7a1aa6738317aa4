"""What floats at small sizes say of a claim about arrays that the algebra has not proved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import Application

from symfam.algebra.claims import Answer, Proved, Refuted, Unknown
from symfam.algebra.domains import Space
from symfam.algebra.matrix.charts import Point, place, take
from symfam.algebra.matrix.conditions import Above
from symfam.algebra.matrix.domains import dimensions
from symfam.algebra.matrix.expansion import simplified
from symfam.algebra.matrix.features import feature_coordinates
from symfam.algebra.matrix.nodes import Fixed
from symfam.algebra.matrix.numeric import evaluate, scalar
from symfam.algebra.matrix.signs import always
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.matrix.special import DimensionFunction
from symfam.engine.factoring.matrix.trials import Trial, generic_trials, trials_at
from symfam.records.density import Density

_GAMMAS = (sp.gamma, sp.loggamma, sp.factorial, sp.polygamma, sp.besseli, DimensionFunction)
_FURTHER_SIZES = (1, 2, 4, 7)
_HIGHEST_POWER = 3
_ROUNDING, _SHAKE, _MODERATE = 1e-9, 1e-14, 1e3


def is_plain_in_sizes(expr: sp.Basic, space: Space) -> bool:
    """Whether no feature can hide beyond the trial sizes: they enter by low powers, logarithms and gamma functions."""
    sizes = dimensions(space)
    expr = expr.xreplace({node: sp.Dummy() for node in expr.atoms(Fixed)})

    def hides(part: sp.Basic) -> bool:
        if part.is_Pow:
            return part.base.has(*sizes) and not (part.exp.is_number and abs(part.exp) <= _HIGHEST_POWER)
        if isinstance(part, sp.log):
            inner = part.args[0]
            return inner.has(*sizes) and not (inner.is_polynomial(*sizes) or isinstance(inner, _GAMMAS))
        if isinstance(part, sp.exp):
            return part.has(*sizes) and not isinstance(part.args[0].as_coeff_Mul()[1], DimensionFunction)
        return isinstance(part, Application) and not isinstance(part, _GAMMAS) and part.has(*sizes)

    return not any(map(hides, sp.preorder_traversal(expr)))


def at_features(expr: sp.Basic, trial: Trial) -> Point:
    """Constants, members and observations together, at and between the features of the expression."""
    density = trial.density
    whole = {s for s, domain in density.constants.entries if domain.discrete} & density.space.free_symbols
    held = {s: value for s, value in trial.constants.items() if s in whole or not expr.has(s)}
    held |= {d: trial.constants[d] for d in dimensions(density.space)}
    space = density.space.only(set(density.space.symbols) - set(held))
    start = replace(trial, constants=held).coordinates(space, 12, 0, -0.5)
    if not len(start):
        return trial.members(12) | trial.variables(12)
    return place(space, np.concatenate([start, feature_coordinates(expr, space, held, start[0])]), held)[0]


def _covering(expr: sp.Basic, density: Density) -> Iterator[Point]:
    count = len(dimensions(density.space))
    generic = generic_trials(density)
    further = trials_at(density, [[size] * count for size in (3, *_FURTHER_SIZES)])
    allowed = (t for t in further if all(allows(density.constants, t, d) for d in dimensions(density.space)))
    yield from (at_features(expr, trial) for trial in generic)
    yield from (at_features(sp.Tuple(), trial) for trial in allowed)


def allows(constants: Space, trial: Trial, size: sp.Symbol) -> bool:
    plain = sp.Dummy()
    return bool(scalar(constants[size].contains(plain), trial.constants | {plain: trial.constants[size]}))


def is_zero(expr: sp.Expr, density: Density) -> Answer:
    """Whether a scalar vanishes on the whole space of the density."""
    if (expr := simplified(expr)) == 0:
        return Proved()
    shadow = Shadow(density.space)
    cast = shadow.cast(expr)
    if all(symbol.is_real for symbol in cast.free_symbols) and not cast.has(sp.I):
        answer = shadow.region.zero(cast)
        # Stand-ins range freely, so only where there are none is their witness a member.
        if answer in (Proved(), Unknown(supported=True)) or shadow.restore(cast) == cast:
            return answer
    if not np.isfinite(scalar(expr, at_features(sp.Tuple(), generic_trials(density)[0]))).any():
        return Unknown(supported=False)
    answer = _evidence(expr, density, lambda points: clear_signs(expr, points, floor=1)[..., 0, 0] != 0)
    return Unknown(supported=False) if isinstance(answer, Unknown) and _overflows(expr, density) else answer


def _overflows(expr: sp.Expr, density: Density) -> bool:
    """Whether floats fail where an exponential in it has a feature, so that their agreement elsewhere says nothing."""
    points = at_features(expr, generic_trials(density)[0])
    with np.errstate(all="ignore"):
        sums = (part for part in expr.atoms(sp.Add) if sum(term.has(sp.exp) for term in part.args) > 1)
        return any((np.isinf(evaluate(part, points)).any((-2, -1)) & _is_moderate(points)).any() for part in sums)


def _is_moderate(points: Point) -> Any:
    moderate: Any = True
    for value in (np.abs(value) for value in points.values() if np.ndim(value) == 3):
        moderate = moderate & (value < _MODERATE).all((-2, -1)) & (value.max((-2, -1)) * _MODERATE > 1)
    return moderate


def holds(condition: sp.Basic, density: Density) -> Answer:
    """Whether a statement holds on the whole space of the density."""
    doubts = [part for part in sp.ordered(sp.And.make_args(condition)) if not always(part, density.space)]
    margins = {part: _margin(part) for part in doubts}

    def fails(points: Point) -> np.ndarray:
        # Only the sign of a margin can be told from rounding at any scale.
        moderate = _is_moderate(points)
        each: Any = (
            moderate & ~scalar(part, points) if margin is None else (clear_signs(margin, points) < 0).any((-2, -1))
            for part, margin in margins.items()
        )
        return reduce(np.logical_or, each)

    signs = (sp.sign(margin, evaluate=False) for margin in margins.values() if margin is not None)
    return _evidence(sp.Tuple(*doubts, *signs), density, fails) if doubts else Proved()


def _margin(condition: sp.Basic) -> sp.Expr | None:
    if isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        return condition.gts - condition.lts
    return condition.args[0] - condition.args[1] if isinstance(condition, Above) else None


def _evidence(expr: sp.Basic, density: Density, fails: Callable[[Point], np.ndarray]) -> Answer:
    for points in _covering(expr, density):
        if (failing := np.atleast_1d(fails(points))).any():
            return Refuted(take(points, failing.argmax()))
    return Unknown(supported=is_plain_in_sizes(expr, density.space))


def clear_signs(expr: sp.Expr, points: Point, floor: float = 0) -> np.ndarray:
    """The sign of each entry, and zero where rounding could have made it or it is below `floor` in nine digits.

    Rounding shows in the size of the terms, or in what a change of the last digits of the inputs does.
    """
    rng = np.random.default_rng(0)

    def shaken(symbol: sp.Symbol, value: Any) -> Any:
        return value if symbol.is_integer else value * (1 + _SHAKE * rng.standard_normal(np.shape(value)))

    with np.errstate(all="ignore"):
        terms = [evaluate(term, points).real for term in sp.Add.make_args(expr)]
        value = sum(terms)
        doubt: Any = _ROUNDING * (floor + sum(map(abs, terms)))
        for _ in range(3):
            doubt = doubt + 3 * abs(evaluate(expr, {s: shaken(s, v) for s, v in points.items()}).real - value)
        return np.where(abs(value) > doubt, np.sign(value), 0)


def members_with(rule: dict[sp.Symbol, sp.Expr], trial: Trial) -> Point:
    """Some members, with the values of further symbols at them."""
    members = trial.members(24)
    return members | {symbol: evaluate(value, members) for symbol, value in rule.items()}


def agree(first: sp.Expr, second: sp.Expr, point: Point, tolerance: float = 1e-10) -> bool:
    """At every member where the first has a value in floats. This guards the algebra, and proves nothing."""
    one, other = np.broadcast_arrays(evaluate(first, point), evaluate(second, point))
    scale = 10 + np.abs(one).max((-2, -1), keepdims=True)
    close = np.abs(np.where(np.isfinite(scale), one, 0) - np.where(np.isfinite(scale), other, 0)) <= tolerance * scale
    return bool(np.isfinite(scale).mean() > 0.5 and (close | np.isnan(scale)).all())
