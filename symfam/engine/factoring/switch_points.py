"""Where a formula may follow a rule of its own: the zeros of what its cases and steps depend on."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, switches
from symfam.algebra.analyze.zeros import simple_zeros
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.rewrite.cases import NOT_SMOOTH

BESIDE = 2.0**-160
"""How far beside such a point a limit is taken."""


def zero_powers(expr: sp.Basic) -> list[sp.Expr]:
    return [power.exp for power in expr.atoms(sp.Pow) if power.base == 0]


def steps(expr: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros this one switches. A staircase is represented by its first two steps."""
    stairs = [u.args[0] - k for u in expr.atoms(sp.floor, sp.ceiling, sp.frac) for k in (0, 1)]
    stairs += [u.args[0] - k * u.args[1] for u in expr.atoms(sp.Mod) for k in (0, 1)]
    return [*switches(expr), *zero_powers(expr), *stairs]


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
