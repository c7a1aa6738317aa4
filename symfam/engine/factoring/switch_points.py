"""Where a formula may follow a rule of its own: the zeros of what its cases and steps depend on."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, switches
from symfam.algebra.analyze.zeros import simple_zeros
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, resolve
from symfam.records.density import Density

BESIDE = 2.0**-160
"""How far beside such a point a limit is taken."""


def zero_powers(expr: sp.Basic) -> list[sp.Expr]:
    return [power.exp for power in expr.atoms(sp.Pow) if power.base == 0]


def steps(expr: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros this one switches. A staircase is represented by its first two steps."""
    stairs = [u.args[0] - k for u in expr.atoms(sp.floor, sp.ceiling, sp.frac) for k in (0, 1)]
    stairs += [u.args[0] - k * u.args[1] for u in expr.atoms(sp.Mod) for k in (0, 1)]
    return [*switches(expr), *zero_powers(expr), *stairs]


def steps_with_middles(density: Density, region: Region) -> list[sp.Expr]:
    """The steps that no parameter moves, and at which the density has a value that two cases would lose.

    One that joins two formulas of x in a sum is left out: only case by case does the logarithm stay in range.
    """
    expr = density.expression
    fixed = {u for u in expr.atoms(sp.sign, sp.Heaviside) if not u.has(*density.parameters.symbols, *density.held)}
    blanks = {step: sp.Dummy() for step in fixed}
    bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(expr))
    joined = sp.Tuple(*(base for base in bases if fixed and base.xreplace(blanks).has(*density.variables.symbols)))

    def has_middle(step: sp.Expr, x: sp.Symbol, domain: Reals) -> bool:
        as_cases = compiled(expr.xreplace({step: resolve(step, region)}))
        for place in zeros([step.args[0]], x, domain):
            for start in region.typical[:3]:
                at = start | {x: compiled(place)(start)}
                if (value := compiled(expr)(at)) > 0 and not value.overlaps(as_cases(at)):
                    return True
        return False

    return [
        step
        for step in sp.ordered(fixed)
        if not joined.has(step) and resolve(step, region).free_symbols
        if any(has_middle(step, x, domain) for x, domain in density.variables.entries if isinstance(domain, Reals))
    ]


def zeros(parts: list[sp.Expr], x: sp.Symbol, domain: Reals) -> list[sp.Expr]:
    found: list[sp.Expr] = []
    for part in (part for part in sp.ordered(set(parts)) if part.has(x)):
        found += invert(part, sp.S.Zero, x)
        for factor in irreducible(part) if all(end.is_number for end in domain.bounds) else ():
            if factor.free_symbols == {x} and factor.count(x) > 1 and not factor.has(*NOT_SMOOTH):
                found += simple_zeros(factor, x, *(compiled(end)({}) for end in domain.bounds))
    return found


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
