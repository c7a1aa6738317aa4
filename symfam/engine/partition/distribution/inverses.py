"""Where a monotone function takes a value: in closed form if one is proved, and otherwise as a `Crossing`."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

import sympy as sp

from symfam.algebra.analyze.crossing import Crossing
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import pieces
from symfam.algebra.rewrite.solving import solve_system
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.engine.partition.distribution.tails import Stretch, stretches, tail
from symfam.errors import Undecided

LEVEL = sp.Dummy("q", positive=True)


def quantile(kernel: Kernel) -> sp.Expr:
    """The least x with P(X <= x) >= `LEVEL`, for a level strictly between 0 and 1."""
    x, domain = kernel.only
    cases = []
    with suppress(Undecided):
        cases = [(_solved(part, x, kernel), part.reached >= LEVEL) for part in stretches(kernel)]
    if cases and all(value is not None for value, _ in cases):
        return sp.Piecewise(*cases[:-1], (cases[-1][0], True))
    if isinstance(domain, Finite):
        steps = [(value, tail(kernel, False).xreplace({x: value}) >= LEVEL) for value in sorted(domain.values)]
        return sp.Piecewise(*steps[:-1], (steps[-1][0], True))
    # The search also looks in the holes of the support, where the formula of the tail may be wrong or equal the level.
    # There it sees a value that is never zero, and is positive if the level was reached before the hole.
    below = tail(kernel, upper=False)
    holes = [(2 * sp.sign(below.subs(x, end) - LEVEL) + 1, (x > end) & (x < start)) for end, start in _holes(kernel)]
    return Crossing.over(sp.Piecewise(*holes, (below - LEVEL, True)), x, domain)


def _holes(kernel: Kernel) -> list[tuple[sp.Expr, sp.Expr]]:
    """The ends of each gap in the support. Those of a lattice are too many to list."""
    x, domain = kernel.only
    spans = [part.domain for part in stretches(kernel)]
    if not spans and not domain.discrete and kernel.support.condition is not sp.true:
        with suppress(Undecided):
            spans = [part.domain for part in pieces(sp.S.One, x, domain, kernel.support.condition, kernel.outer)]
    ends = ((left.bounds[-1], right.bounds[0]) for left, right in pairwise(spans))
    return [(end, start) for end, start in ends if start != end + int(domain.discrete)]


def _solved(part: Stretch, x: sp.Symbol, kernel: Kernel) -> sp.Expr | None:
    if isinstance(part.domain, Finite):
        return part.domain.values[0]
    lower, upper = part.domain.bounds
    if not part.domain.discrete:
        return inverse(part.below, x, Reals(lower, upper), kernel.members)
    # A formula that rises between the counts too reaches the level first at the count after its crossing.
    y, domain = sp.Dummy("y", real=True), Reals(lower - 1, upper)
    smooth, region = part.below.xreplace({x: y}), kernel.outer.with_symbol(y, domain)
    if lower != kernel.support[x].bounds[0] or smooth.has(sp.hyper, sp.betainc, sp.uppergamma, sp.lowergamma):
        return None
    if not region.is_real(smooth) or not kernel.outer.vanishes(smooth.xreplace({y: lower - 1})):
        return None
    root = inverse(smooth, y, domain, kernel.members) if region.sign(differentiate(smooth, y)) == 1 else None
    return None if root is None else sp.ceiling(root)


def inverse(function: sp.Expr, x: sp.Symbol, domain: Reals, members: Space) -> sp.Expr | None:
    """x in terms of `LEVEL`, the value of the function."""
    if function.has(sp.hyper, sp.betainc, sp.Piecewise):
        return None
    region = Region(members + Space(((x, domain),)))
    if found := solve_system({LEVEL: function}, [x], region):
        return found.values[x].replace(sp.erfcinv, lambda z: sp.erfinv(1 - z))  # SymPy cannot evaluate erfcinv.
    # Lambert's function shows once the one exponent is the unknown.
    exponents = {call.args[0].as_independent(x, as_Add=True)[1] for call in function.atoms(sp.exp) if call.has(x)}
    if len(exponents) != 1 or (exponent := exponents.pop()) == x or not exponent.is_rational_function(x):
        return None
    v, outer = sp.Dummy("v", real=True), Region(members)
    if (side := region.sign(differentiate(exponent, x))) is None or not (
        back := solve_system({v: exponent}, [x], region)
    ):
        return None
    ends = [limit(exponent, x, end, below, outer) for end, below in zip(domain.bounds, (False, True), strict=True)]
    span = Reals(*ends[::side])
    moved = function.xreplace({exponent: v}).xreplace(back.values)
    root = inverse(tidy(moved, outer.with_symbol(v, span)), v, span, members)
    levels = outer.with_symbol(LEVEL, Reals(sp.S.Zero, sp.S.One))
    return None if root is None else tidy(back.values[x].xreplace({v: root}), levels)
