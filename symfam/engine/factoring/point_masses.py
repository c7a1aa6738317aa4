"""A case that holds at only one point of a continuous variable is meant as an atom, which an integral would drop.

It can be spelled with an equation, an inequality at a closed end, a gap between two inequalities or a step, so it is
found by its effect: the formula has a value at that point which belongs to neither side.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, product

import sympy as sp
from flint import arb

from symfam.algebra.analyze.roots import switches
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.steps import say_point
from symfam.engine.factoring.switch_points import BESIDE, joint_zeros, steps, zero_powers, zeros
from symfam.errors import Undecided
from symfam.records.density import Density

_JUMPS = tuple(kind for kind in NOT_SMOOTH if kind not in (sp.Abs, sp.Max, sp.Min))
_MOST_JOINT_POINTS = 200
_SAME = 1e-12
"""How nearly two values must agree to be one."""


def refuse_point_masses(density: Density) -> None:
    # A step as a factor only ends the support, whatever its value on the edge.
    factors = sp.Mul.make_args(density.expression)
    expr = sp.Mul(*(_switch(f) if isinstance(f, sp.Heaviside) else f for f in factors))
    if density.variables.condition is not sp.true:
        expr *= sp.Piecewise((1, density.variables.condition), (0, True))
    region = Region(density.space)
    continuous = [(x, domain) for x, domain in density.variables.entries if isinstance(domain, Reals)]
    alone = ({x: place} for x, domain in continuous for place in _special_points(expr, x, domain, region))
    if point := next(chain(alone, _joint_points(expr, continuous, region)), None):
        names, verb = " and ".join(map(str, point)), "are" if len(point) > 1 else "is"
        raise Undecided(
            f"The density has a value of its own at {say_point(point)}, where {names} {verb} "
            "continuous. A point mass beside a continuous part needs a mixed measure; state the point with a 0-1 "
            "variable. If the point holds values that were censored there, state the continuous density alone, and "
            "pass event= or upper= to fit."
        )


def _joint_points(
    expr: sp.Expr, entries: list[tuple[sp.Symbol, Reals]], region: Region
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Points in several variables at once: corners, and where switches cross or have their least values."""
    parts = list(sp.ordered(set(switches(expr))))
    entries = [(x, domain) for x, domain in entries if sp.Tuple(*parts).has(x)]
    symbols = [x for x, _ in entries]
    if not 2 <= len(entries) <= 4 or not expr.has(*_JUMPS):
        return
    parts += [differentiate(part, x) for part in parts for x in symbols]
    inside = compiled(region.space.as_boolean())
    for values in islice(joint_zeros(parts, entries), _MOST_JOINT_POINTS):
        for start in region.typical[:3]:
            at = start | {x: compiled(value)(start) for x, value in values.items()}
            # Off the axes and the diagonals, along which the search in one variable has looked.
            near = [
                at
                | {
                    x: at[x] + side * (1 + 0.37 * i) ** turn * BESIDE
                    for i, (x, side) in enumerate(zip(symbols, signs, strict=True))
                }
                for signs in product((-1, 1), repeat=len(symbols))
                for turn in (-3, 3)
            ]
            if inside(at) and _is_atom(expr, at, [*filter(inside, near)]):
                yield dict(zip(symbols, map(values.get, symbols), strict=True))


def _switch(step: sp.Heaviside) -> sp.Expr:
    return sp.Piecewise((1, step.args[0] > 0), (0, True))


def _special_points(expr: sp.Expr, x: sp.Symbol, domain: Reals, region: Region) -> Iterator[sp.Expr]:
    """The values of x at which the expression follows a rule of its own."""
    if not expr.has(*_JUMPS) and not zero_powers(expr):
        return
    closed = [
        end for end, is_open in zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True) if not is_open
    ]
    tests = [test.args[0] - test.args[1] for test in expr.atoms(sp.Eq, sp.Ne, sp.KroneckerDelta)]
    named = zeros(tests, x, domain)
    for place in dict.fromkeys((*named, *closed, *zeros(steps(expr), x, domain))):
        for at in (*region.typical, *region.spread):
            here = compiled(place)(at)
            lower, upper = (sign(here - compiled(end)(at)) or 0 for end in domain.bounds)
            sides = [side for side, room in ((-1, lower > 0), (1, upper < 0)) if room]
            reached = lower >= 0 >= upper and (len(sides) == 2 or place in closed or place in named)
            near = [{**at, x: here + side * (abs(here) + 1) * BESIDE} for side in sides]
            if here.is_finite() and reached and _is_atom(expr, {**at, x: here}, near):
                yield place
                break


def _is_atom(expr: sp.Expr, at: Balls, near: list[Balls]) -> bool:
    """The whole must differ from its limits, and through a part that is more than a jump with a value between."""

    def apart(node: sp.Expr) -> list[arb] | None:
        value, limits = compiled(node)(at), [*map(compiled(node), near)]
        return limits if value.is_finite() and not any(_same(value, limit) for limit in limits) else None

    def switches_here(node: sp.Basic) -> bool:
        if isinstance(node, sp.Piecewise):
            return any(holds(at) != holds(side) for holds in (compiled(c) for _, c in node.args) for side in near)
        jumps = isinstance(node, _JUMPS) or (node.is_Pow and node.base == 0)
        return jumps and not all(_same(compiled(node)(at), compiled(node)(side)) for side in near)

    if not near or not compiled(expr)(at) > 0 or apart(expr) is None:
        return False
    return any(
        isinstance(node, sp.Piecewise) or all(_same(limits[0], limit) for limit in limits[1:])
        for node in sp.preorder_traversal(expr)
        if isinstance(node, sp.Expr) and any(map(switches_here, sp.preorder_traversal(node)))
        if (limits := apart(node)) is not None
    )


def _same(first: arb, second: arb) -> bool:
    return bool(abs(first - second) <= (abs(first) + abs(second)) * _SAME + BESIDE**0.5)
