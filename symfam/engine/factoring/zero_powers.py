"""On a discrete support 0^0 is 1, and so 0 log 0 is 0. Both are written out as cases before any logarithm is taken."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.prove import NONZERO
from symfam.algebra.regions.region import Region
from symfam.records.density import Density


def with_zero_powers(density: Density) -> Density:
    counts = {x for x, domain in density.variables.entries if domain.discrete}
    discrete = counts | {symbol for symbol, domain in density.constants.entries if domain.discrete}
    region = Region(density.space)

    def counted(expr: sp.Expr) -> list[sp.Expr]:
        return [f for f in irreducible(expr) if f.free_symbols <= discrete and f.free_symbols & counts]

    def with_case(node: sp.Expr, base: sp.Expr, exponent: sp.Expr, value: sp.Expr) -> sp.Expr:
        for part in counted(exponent) if base.free_symbols & counts else ():
            there = region.where(zero := sp.Eq(part, 0))
            if not all(there.has_signs(factor, NONZERO) for factor in counted(base)) and not there.is_empty:
                return sp.Piecewise((value, zero), (node, True))
        return node

    def rewritten(node: sp.Basic) -> sp.Basic:
        if not node.free_symbols & counts or node.is_Atom:
            return node
        args = tuple(map(rewritten, node.args))
        node = node if args == node.args else node.func(*args)
        if node.is_Pow:
            return with_case(node, node.base, node.exp, sp.S.One)
        for log in (factor for factor in node.args if node.is_Mul and isinstance(factor, sp.log)):
            if (guarded := with_case(node, log.args[0], node / log, sp.S.Zero)) is not node:
                return guarded
        return node

    return replace(density, expression=rewritten(density.expression))
