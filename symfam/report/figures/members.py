"""Members of a family at values that are pleasant to read."""

from collections.abc import Mapping

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Space
from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.regions.sampling import Exact, sample_points
from symfam.algebra.steps import Statement
from symfam.records.density import Density
from symfam.report.document import Label, form

_HALF_LINE = [sp.Rational(value) for value in ["2", "1", "4", "1.5", "0.8", "2.5"]]
_LINE = [sp.Rational(value) for value in ["0.5", "-1", "1.5", "-0.3", "1", "0.2"]]
_SHARES = [sp.Rational(value) for value in ["0.3", "0.5", "0.8", "0.4", "0.2", "0.6"]]
_STEPS = (4, 2, 7, 3, 5, 9)


def can_be_shown(density: Density) -> bool:
    """Whether every symbol is one real number, as the axis of a plot or of a grid needs."""
    return not has_arrays(density.space)


def members(density: Density, parameters: Space, wanted: int) -> list[Exact]:
    """Up to `wanted` distinct points among the parameters, which share the values of the constants."""
    fixed = _points(density.constants, {}, 1) if can_be_shown(density) else []
    return _points(parameters, fixed[0], wanted) if fixed else []


def _points(space: Space, given: Exact, wanted: int) -> list[Exact]:
    found: list[Exact] = []
    for turn in range(24):
        point = _point(space, given, turn)
        if point is not None and point not in found and evaluate(space.condition, point):
            found.append(point)
            if len(found) == wanted:
                return found
    return found or sample_points(space, wanted, given=[given])


def _point(space: Space, given: Exact, turn: int) -> Exact | None:
    point = dict(given)
    naming = [sp.Tuple(*domain.bounds).free_symbols for _, domain in space.entries]
    for place, (symbol, domain) in enumerate(space.entries):
        index = (turn + place * (3 + turn // 6) + place // 2) % 6
        value = _value(domain.xreplace(point), index, sum(symbol in named for named in naming))
        if value is None:
            return None
        point[symbol] = value
    return point


def _value(domain: Domain, index: int, dependants: int) -> sp.Expr | None:
    """A bounded value leaves room for the later symbols whose bounds name it."""
    if isinstance(domain, Finite):
        return domain.values[index % len(domain.values)]
    lower, upper = domain.bounds
    if not (lower.is_number and upper.is_number and lower <= upper):
        return None
    if domain.discrete:
        if lower == -sp.oo:
            return sp.Integer(_STEPS[index]) if upper == sp.oo else sp.floor(upper) - _STEPS[index]
        return sp.Min(sp.ceiling(lower) + _STEPS[index], sp.floor(upper))
    if lower == -sp.oo:
        return _LINE[index] if upper == sp.oo else upper - _HALF_LINE[index]
    if upper == sp.oo:
        return lower + _HALF_LINE[index]
    exact = lower + (upper - lower) * _SHARES[index] * 2 / (dependants + 2)
    rounded = sp.Rational(f"{float(exact):.2g}")
    return rounded if abs(rounded - exact) < (upper - lower) / 20 else exact


def number(value: sp.Expr | float, digits: int = 4) -> Label:
    mantissa, _, exponent = f"{float(value) + 0.0:.{digits}g}".partition("e")
    return Label(rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa.replace("inf", r"\infty"))


def assignments(point: Mapping[sp.Symbol, sp.Expr], symbols: tuple[sp.Symbol, ...]) -> Statement:
    """The values of these symbols at a point, as in `a = 2, b = 0.5`."""
    equations = [form("# = #", symbol, number(point[symbol], 6)) for symbol in symbols]
    return Statement(", ".join(["{}"] * len(equations)), tuple(equations))
