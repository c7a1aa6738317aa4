"""The domain of a parameter that came without one.

The density can turn negative or undefined only where one of a few expressions in the parameters changes sign.
Each pattern of those signs is tried, and the domain is the union of the patterns that pass.
This only chooses a domain. What is said of the density on it is proved afterwards, as for a declared one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, singularities
from symfam.algebra.domains import Finite
from symfam.algebra.evaluate.balls import compiled, evaluate
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, covering_points, sample_points
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.engine.factoring.integrability import failing_tail
from symfam.engine.factoring.support import positive_part
from symfam.engine.factoring.validity import bad_point
from symfam.errors import InputError, InvalidDensity
from symfam.records.density import Density

_MOST_CRITICAL = 10
_TRIED = 5


def with_domains(density: Density) -> Density:
    """The density, with each undeclared parameter where it is non-negative. Integrability is settled later."""
    if not density.undeclared:
        return density
    critical = list(sp.ordered(set(_critical(density))))
    if len(critical) > _MOST_CRITICAL:
        raise _ask(density)
    space = density.constants + density.parameters
    around = [sp.Abs(expr, evaluate=False) for expr in critical]
    count = 8 * 2 ** min(len(critical), 6)
    cells: dict[tuple[int, ...], list[Exact]] = {}
    for member in (*covering_points(space, count, around), *sample_points(space, count, wide=True)):
        cells.setdefault(tuple(int(evaluate(expr, member) > 0) for expr in critical), []).append(member)
    states = {pattern: _state(density, members) for pattern, members in cells.items()}
    if "mixed" in states.values():
        raise _ask(density)
    # Where no sampled member is integrable, a narrow range may still be: the natural space will tell.
    wanted = "valid" if "valid" in states.values() else "divergent"
    passing = [list(pattern) for pattern, state in states.items() if state == wanted]
    if not passing:
        raise InvalidDensity("The density is negative or undefined somewhere, at every value tried for its parameters.")
    condition = _union(critical, passing, set(cells)) & _without_poles(density, critical)
    return replace(density, parameters=narrowed(density.parameters, condition, density.constants))


def _ask(density: Density) -> InputError:
    names = ", ".join(symbol.name for symbol in density.undeclared)
    return InputError(
        f"Could not work out for which values of {names} this is a density. "
        f"Give each a domain, such as {density.undeclared[0].name} in (0, oo)."
    )


def _critical(density: Density) -> Iterator[sp.Expr]:
    expr, variables = density.expression, density.variables
    bounds = [upper - lower for _, d in variables.entries if not isinstance(d, Finite) for lower, upper in [d.bounds]]
    for part in (*singularities(expr), *_factors(expr), *(width for width in bounds if width.is_finite)):
        for base in (base for free in _without_variables(part, density) for base in irreducible(free)):
            simple = base.is_Symbol or base.is_Add or isinstance(base, sp.log | sp.cos | sp.sin)
            if (
                simple
                and base.has(*density.undeclared)
                and not base.has(sp.exp, sp.gamma, sp.Piecewise, sp.nan, sp.zoo)
            ):
                yield base


def _factors(expr: sp.Expr) -> list[sp.Expr]:
    if isinstance(expr, sp.Piecewise):
        return [factor for value, _ in expr.args for factor in _factors(value)]
    if expr.is_Mul or expr.is_Pow:
        return [factor for arg in (expr.args if expr.is_Mul else [expr.base]) for factor in _factors(arg)]
    return [] if isinstance(expr, sp.exp) else [expr]


def _without_variables(part: sp.Expr, density: Density) -> list[sp.Expr]:
    """What decides the sign of a part on the whole domain: its coefficients, and its values at the ends."""
    found = [part]
    for x, domain in reversed(density.variables.entries):
        ends = [end for end in domain.bounds[:12] if not end.is_infinite]
        spread = []
        for expr in found:
            terms = sp.Add.make_args(sp.expand_mul(expr)) if len(ends) < 2 or not expr.is_Add else ()
            spread += [expr.xreplace({x: end}) for end in ends] if expr.has(x) else [expr]
            spread += [term.as_independent(x, as_Add=False)[0] for term in terms if expr.has(x)]
        found = spread
    return found


def _state(density: Density, members: list[Exact]) -> str:
    tried = members[:_TRIED] + members[-_TRIED:]
    regions = [(member, Region.at(member, density.variables)) for member in tried]
    nonnegative = [
        m for m, region in regions if region.typical and bad_point(density.expression, region.scattered) is None
    ]
    if not nonnegative:
        return "negative"
    support = positive_part(density) if density.expression.has(sp.Piecewise, sp.Heaviside) else density.variables
    integrable = any(failing_tail(density.expression, support, member) is None for member in nonnegative)
    if len(nonnegative) == len(tried):
        return "valid" if integrable else "divergent"
    return "mixed" if integrable else "negative"


def _union(critical: list[sp.Expr], passing: list[list[int]], seen: set[tuple[int, ...]]) -> sp.Basic:
    if len(passing) == len(seen):
        return sp.true
    shared = {i: sides.pop() for i in range(len(critical)) if len(sides := {row[i] for row in passing}) == 1}
    rows = [[shared.get(i) for i in range(len(critical))]]
    if sum(all(pattern[i] == side for i, side in shared.items()) for pattern in seen) > len(passing):
        rows = [[*row] for row in passing]
    return sp.Or(
        *(
            sp.And(*(e > 0 if side else e < 0 for e, side in zip(critical, row, strict=True) if side is not None))
            for row in rows
        )
    )


def _without_poles(density: Density, critical: list[sp.Expr]) -> sp.Basic:
    """Leave out the single values, such as a scale of zero, at which the density has no value."""
    typical, value, holes = Region(density.space).typical, compiled(density.expression), []
    for expr in (expr for expr in critical if len(expr.free_symbols) == 1 and expr.is_polynomial()):
        [symbol] = expr.free_symbols
        for root in invert(expr, sp.S.Zero, symbol):
            if not any(sign(value({**at, symbol: evaluate(root)})) for at in typical):
                holes.append(sp.Ne(symbol, root))
    return sp.And(*holes)
