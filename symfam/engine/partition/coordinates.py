"""Changes of variables that let a support be integrated one variable at a time."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.domains import Integers, Reals, Space, symbol_on
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.forms import ONE, linear_form


def along_edges(kernel: sp.Expr, support: Space, constants: Region) -> tuple[sp.Expr, Space] | None:
    """The kernel and the space in coordinates along the two edges of a wedge, if it is linear there."""
    if len(support.entries) != 2 or support.condition is not sp.true:
        return None
    (x, outer), (y, inner) = support.entries
    corners = [end for end in outer.bounds if not end.is_infinite]
    if outer.discrete or inner.discrete or len(corners) != 1 or any(end.is_infinite for end in inner.bounds):
        return None
    slopes = [differentiate(end, x) for end in inner.bounds]
    lower, upper = (end.xreplace({x: corners[0]}) for end in inner.bounds)
    rates = sp.Tuple(*slopes, differentiate(kernel, x), differentiate(kernel, y))
    side = 1 if outer.bounds[1].is_infinite else -1
    area = side * (slopes[1] - slopes[0])
    if rates.has(x, y) or kernel.has(*NOT_SMOOTH) or sp.expand(upper - lower) != 0 or constants.signs(area) != {1}:
        return None
    u, v = sp.Dummy("u", positive=True), sp.Dummy("v", positive=True)
    moved = {x: corners[0] + side * (u + v), y: lower + side * (slopes[0] * u + slopes[1] * v)}
    return kernel.xreplace(moved) + sp.log(area), Space(((u, Reals(sp.S.Zero)), (v, Reals(sp.S.Zero))))


def along_rays(kernel: sp.Expr, support: Space, region: Region) -> tuple[sp.Symbol, sp.Expr, Space] | None:
    """On a cone: a positive variable, and the kernel and the space in that and the ratios of the others to it.

    The terms must be homogeneous, all of one degree, or logarithms of such. Each ray then has a gamma integral.
    """
    (first, own), *others = support.entries
    if own != Reals(sp.S.Zero) or support.condition is not sp.true or any(d.discrete for _, d in others):
        return None
    size = sp.Dummy("s", positive=True)
    scaled = {x: size * x for x in support.symbols}

    def degree(expr: sp.Expr) -> sp.Expr | None:
        base, power = sp.factor_terms(sp.expand_power_base(expr.xreplace(scaled) / expr)).as_base_exp()
        return power if base == size else sp.S.Zero if base == 1 else None

    if any(degree(end) != 1 for _, d in others for end in d.bounds if not (end.is_zero or end.is_infinite)):
        return None
    ratios: dict[sp.Symbol, sp.Expr] = {first: ONE}
    entries = []
    for x, domain in others:
        ratios[x] = sp.Dummy("t", **symbol_on("t", domain.xreplace(ratios)).assumptions0)
        entries.append((ratios[x], domain.xreplace(ratios)))
    terms, degrees = [len(others) * sp.log(size)], set()
    for atom, coefficient in linear_form(kernel, support.symbols, region).items():
        if (power := degree(atom.args[0] if isinstance(atom, sp.log) else atom)) is None:
            return None
        if isinstance(atom, sp.log):
            terms.append(coefficient * (atom.xreplace(ratios) + power * sp.log(size)))
        else:
            terms.append(coefficient * atom.xreplace(ratios) * size**power)
            degrees |= {power} - {0}
    return (size, sp.Add(*terms), Space((*entries, (size, own)))) if len(degrees) == 1 else None


def whole_parts(kernel: sp.Expr, support: Space) -> tuple[dict[sp.Expr, sp.Expr], Space] | None:
    """The substitution that makes a continuous x under a floor the sum of an integer and a fraction, and its space."""
    for x, domain in support.entries if kernel.has(sp.floor, sp.ceiling) else ():
        whole_ends = all(end.is_integer or end.is_infinite for end in domain.bounds)
        if (
            kernel.has(sp.floor(x), sp.ceiling(x))
            and not domain.discrete
            and whole_ends
            and x not in support.free_symbols
        ):
            wholes = Integers(domain.bounds[0], domain.bounds[1] - 1)
            k, fraction = sp.Dummy("k", **symbol_on("k", wholes).assumptions0), sp.Dummy("t", positive=True)
            parts = Space(((k, wholes), (fraction, Reals(sp.S.Zero, ONE))))
            return {sp.floor(x): k, sp.ceiling(x): k + 1, x: k + fraction}, support.only(
                set(support.symbols) - {x}
            ) + parts
    return None
