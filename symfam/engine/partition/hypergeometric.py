"""Hypergeometric functions under the names of simpler ones, where their parameters allow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.evaluate.derivatives import bessel_k
from symfam.algebra.evaluate.special import hyperu
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.logarithms import exponential, log_gamma

HALF = sp.S.Half
_MOST_TERMS, _MOST_SHIFTS = 24, 8


def is_long(count: sp.Expr) -> bool:
    """SymPy writes an incomplete gamma function of a whole or half order out term by term, with no way to stop it."""
    return bool(count.is_Rational and count.q <= 2 and abs(count) > _MOST_TERMS)


def log_hypergeometric(above: Sequence[sp.Expr], below: Sequence[sp.Expr], z: sp.Expr) -> sp.Expr:
    """The logarithm of pFq, where that is positive and z lies below the radius of convergence."""
    top, bottom = (Counter(map(sp.expand, side)) for side in (above, below))
    if z == 0 or 0 in top:
        return sp.S.Zero
    above, below = [*sp.ordered((top - bottom).elements())], [*sp.ordered((bottom - top).elements())]
    match above, below:
        case [], []:
            return z
        case [a], []:
            return -a * sp.log(1 - z)
        case [a], [b] if a == b / 2 == HALF:
            return z / 2 + sp.log(sp.besseli(0, z / 2))
        case [a, b], [c] if z == 1:
            return log_gamma(c) + log_gamma(c - a - b) - log_gamma(c - a) - log_gamma(c - b)
        case [a, b], [c] if abs(a - b) == HALF and sp.expand(c - a - b) in (HALF, -HALF):
            root = sp.sqrt(1 - z)  # DLMF 15.4.17 and 15.4.18
            return (1 - c) * sp.log((1 + root) / 2) + sp.expand(c - a - b - HALF) * sp.log(root)
    return sp.log(sp.hyper(above, below, z))


def log_tricomi(a: sp.Expr, b: sp.Expr, z: sp.Expr) -> sp.Expr:
    """The logarithm of U(a, b, z), for positive a and z (DLMF 13.6)."""
    a, b = sp.expand(a), sp.expand(b)
    if b == a + 1:
        return -a * sp.log(z)
    if (a in (1, b)) and not is_long(b):
        if a == 1:
            return z + (1 - b) * sp.log(z) + sp.log(_upper_gamma(b - 1, z))
        return z + sp.log(_upper_gamma(1 - a, z))
    if a in range(2, _MOST_SHIFTS) and not is_long(b):  # In its integral, t is (1 + t) - 1.
        terms = ((-1) ** j * sp.binomial(a - 1, j) * exponential(log_tricomi(sp.S.One, b - j, z)) for j in range(a))
        return sp.log(sp.Add(*terms)) - log_gamma(a)
    if b == 2 * a:
        return z / 2 + (HALF - a) * sp.log(z) - sp.log(sp.pi) / 2 + sp.log(bessel_k(a - HALF, z / 2))
    return sp.log(hyperu(a, b, z))


def _upper_gamma(a: sp.Expr, z: sp.Expr) -> sp.Expr:
    """At a negative whole shape, through the one exponential integral E_1."""
    if a in range(1 - _MOST_SHIFTS, 0):
        return (_upper_gamma(a + 1, z) - z**a * sp.exp(-z)) / a
    return sp.uppergamma(a, z)


def as_incomplete(expr: sp.Expr, region: Region) -> sp.Expr:
    """With each series that is an incomplete gamma or beta function on the region written as one (DLMF 8.5, 8.17)."""

    def is_positive(*values: sp.Expr) -> bool:
        return all(region.signs(value) == {1} for value in values)

    def named(above: sp.Tuple, below: sp.Tuple, z: sp.Expr) -> sp.Expr:
        p = below[0] - 1 if len(below) == 1 and len(above) in (1, 2) else sp.S.Zero
        for i, a in enumerate(above) if is_positive(p) and not is_long(p) else ():
            own, b = sp.expand(a - p) == 0, above[i - 1]
            if len(above) == 1 and (own or a == 1) and is_positive(w := -z if own else z):
                return p * w**-p * sp.lowergamma(p, w) * (1 if own else sp.exp(z))
            if len(above) == 2 and (own or a == 1) and is_positive(1 - z) and region.sign(z):
                front, w = sp.S.One, z
                if region.sign(z) == -1:  # Pfaff's transformation keeps a, and brings the argument into (0, 1).
                    front, b, w = (1 - z) ** -a, p + 1 - b, factored(z / (z - 1))
                q = sp.expand(1 - b if own else b - p)
                return front * p * w**-p * sp.betainc(p, q, 0, w) * (1 if own else factored(1 - w) ** -q)
        return sp.hyper(above, below, z)

    return expr.replace(sp.hyper, named)


def against_gamma(
    above: Sequence[sp.Expr], below: Sequence[sp.Expr], z: sp.Expr, shape: sp.Expr, step: int
) -> tuple[list[sp.Expr], list[sp.Expr], sp.Expr]:
    """The mean of pFq(z V^step), for V of the standard gamma law, as the arguments of another series.

    Its k-th term gains the rising factorial (shape)_(step k), which Gauss's multiplication formula splits.
    """
    return [*above, *((shape + i) / step for i in range(step))], [*below], z * step**step
