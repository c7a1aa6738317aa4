"""A case that holds at only one point of a continuous variable is meant as an atom, which an integral would drop.

It can be spelled with an equation, an inequality at a closed end, a gap between two inequalities or a step, so it is
found by its effect: the formula has a value at that point which belongs to neither side.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, product

import sympy as sp
from flint import arb

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, switches
from symfam.algebra.analyze.zeros import simple_zeros
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.steps import say_point
from symfam.errors import Undecided
from symfam.records.density import Density

_JUMPS = tuple(kind for kind in NOT_SMOOTH if kind not in (sp.Abs, sp.Max, sp.Min))
_MOST_JOINT_POINTS = 200
_STEP, _SAME = 2.0**-160, 1e-12
"""How far beside a point its limits are taken, and how nearly two values must agree to be one."""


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
                    x: at[x] + side * (1 + 0.37 * i) ** turn * _STEP
                    for i, (x, side) in enumerate(zip(symbols, signs, strict=True))
                }
                for signs in product((-1, 1), repeat=len(symbols))
                for turn in (-3, 3)
            ]
            if inside(at) and _is_atom(expr, at, [*filter(inside, near)]):
                yield dict(zip(symbols, map(values.get, symbols), strict=True))


def joint_zeros(parts: list[sp.Expr], entries: list[tuple[sp.Symbol, Reals]]) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Values for all the variables, each at an end of its range or at a zero of one of the parts."""
    if not entries:
        yield {}
        return
    *outer, (x, domain) = entries
    roots = [root for part in parts if part.has(x) for root in invert(part, sp.S.Zero, x)]
    for value in dict.fromkeys((*(end for end in domain.bounds if not end.is_infinite), *roots)):
        rest = [moved for part in parts if (moved := part.xreplace({x: value})).free_symbols]
        for values in joint_zeros(rest, outer):
            yield values | {x: value.xreplace(values)}


def _switch(step: sp.Heaviside) -> sp.Expr:
    return sp.Piecewise((1, step.args[0] > 0), (0, True))


def _special_points(expr: sp.Expr, x: sp.Symbol, domain: Reals, region: Region) -> Iterator[sp.Expr]:
    """The values of x at which the expression follows a rule of its own."""
    zero_powers = [power.exp for power in expr.atoms(sp.Pow) if power.base == 0]
    if not expr.has(*_JUMPS) and not zero_powers:
        return
    closed = [
        end for end, is_open in zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True) if not is_open
    ]
    tests = [test.args[0] - test.args[1] for test in expr.atoms(sp.Eq, sp.Ne, sp.KroneckerDelta)]
    named = zeros(tests, x, domain)
    steps = [u.args[0] - k for u in expr.atoms(sp.floor, sp.ceiling, sp.frac) for k in (0, 1)]
    steps += [u.args[0] - k * u.args[1] for u in expr.atoms(sp.Mod) for k in (0, 1)]
    for place in dict.fromkeys((*named, *closed, *zeros([*switches(expr), *zero_powers, *steps], x, domain))):
        for at in (*region.typical, *region.spread):
            here = compiled(place)(at)
            lower, upper = (sign(here - compiled(end)(at)) or 0 for end in domain.bounds)
            sides = [side for side, room in ((-1, lower > 0), (1, upper < 0)) if room]
            reached = lower >= 0 >= upper and (len(sides) == 2 or place in closed or place in named)
            near = [{**at, x: here + side * (abs(here) + 1) * _STEP} for side in sides]
            if here.is_finite() and reached and _is_atom(expr, {**at, x: here}, near):
                yield place
                break


def zeros(parts: list[sp.Expr], x: sp.Symbol, domain: Reals) -> list[sp.Expr]:
    found: list[sp.Expr] = []
    for part in (part for part in sp.ordered(set(parts)) if part.has(x)):
        found += invert(part, sp.S.Zero, x)
        for factor in irreducible(part) if all(end.is_number for end in domain.bounds) else ():
            if factor.free_symbols == {x} and factor.count(x) > 1 and not factor.has(*NOT_SMOOTH):
                found += simple_zeros(factor, x, *(compiled(end)({}) for end in domain.bounds))
    return found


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
    return bool(abs(first - second) <= (abs(first) + abs(second)) * _SAME + _STEP**0.5)
