"""How large an expression is as positive coordinates go to zero or infinity together, up to a bounded factor.

Along the ray log t = s w, a sum of positive monomials is as large as its largest term, exp(s max m . w). So the order
of anything that is built without a subtraction is a piecewise linear function of the direction w.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product

import sympy as sp
from flint import fmpz_mat

from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.domains import Reals
from symfam.algebra.prove import NEGATIVE, POSITIVE
from symfam.algebra.regions.region import Region
from symfam.errors import Undecided

Vector = tuple[Fraction, ...]

_MOST_SLOPES, _MOST_RAYS = 400, 6000
_BOUNDED = (sp.sin, sp.cos, sp.atan, sp.tanh, sp.erf, sp.erfc, sp.sech, sp.sign, sp.asin, sp.acos)
_SLIGHT = sp.Rational(1, 64)
"""A logarithm is smaller than this power."""


@dataclass(frozen=True)
class Magnitude:
    """`order` is linear between the `walls`, with one of the `slopes`. With no `sign` it is only an upper bound."""

    order: Callable[[Vector], Fraction]
    slopes: frozenset[Vector]
    walls: frozenset[Vector]
    sign: int | None


class Magnitudes:
    """In the `coordinates`. Other symbols stay within `region`."""

    def __init__(self, coordinates: Sequence[sp.Symbol], region: Region) -> None:
        self.coordinates, self.region = tuple(coordinates), region
        self.origin: Vector = (Fraction(),) * len(coordinates)

    def __call__(self, expr: sp.Expr) -> Magnitude:
        size = self._of(factored(expr))
        if size.sign is None and expr.has(sp.Pow) and expanded_size(expr) < _MOST_SLOPES:
            # Multiplied out, the square of a root meets its radicand.
            top, bottom = sp.together(expr).as_numer_denom()
            return self._of(factored(sp.expand(top) / bottom))
        return size

    def _of(self, expr: sp.Expr) -> Magnitude:
        if not expr.has(*self.coordinates):
            return self._monomial(self.origin, {POSITIVE: 1, NEGATIVE: -1}.get(self.region.signs(expr)))
        if expr.is_Symbol:
            return self._monomial(tuple(Fraction(t == expr) for t in self.coordinates), 1)
        if expr.is_Mul:
            return self._product([*map(self._of, expr.args)])
        if expr.is_Add:
            size = largest([*map(self._of, expr.args)])
            return size if size.sign else self._despite_subtraction(expr, size)
        if expr.is_Pow and expr.exp.is_Rational:
            return self._power(self._of(expr.base) if expr.exp.is_Integer else self(expr.base), expr.exp)
        if isinstance(expr, sp.Abs):
            inner = self(expr.args[0])
            return Magnitude(inner.order, inner.slopes, inner.walls, inner.sign and 1)
        if isinstance(expr, sp.log):
            inner = self(expr.args[0])
            bound = largest([self._power(inner, _SLIGHT), self._power(inner, -_SLIGHT)])
            return Magnitude(bound.order, bound.slopes, bound.walls, None)
        if isinstance(expr, _BOUNDED) or (isinstance(expr, sp.exp) and self(expr.args[0]).sign == -1):
            return self._monomial(self.origin, None)
        raise Undecided(f"How {expr.func.__name__} grows in several variables at once is not known.")

    def _despite_subtraction(self, total: sp.Expr, size: Magnitude) -> Magnitude:
        """Terms of one sign rule the sum if those of the other are at most a fixed share of them."""
        region = self.region
        for t in self.coordinates:
            region = region.with_symbol(t, Reals(sp.S.Zero))
        for side in (1, -1):
            leading = [term for term in total.args if self._of(term).sign == side]
            rest = [term for term in total.args if term not in leading]
            if leading and all(self._of(term).sign for term in rest):
                margin = side * (sp.Add(*leading) * (1 - _SLIGHT) + sp.Add(*rest))
                if region.signs(margin) == POSITIVE:
                    return largest([*map(self._of, leading)])
        return size

    @staticmethod
    def _monomial(slope: Vector, sign: int | None) -> Magnitude:
        return Magnitude(lambda ray: _dot(slope, ray), frozenset({slope}), frozenset(), sign)

    @staticmethod
    def _product(parts: list[Magnitude]) -> Magnitude:
        if math.prod(len(part.slopes) for part in parts) > _MOST_SLOPES:
            raise Undecided("The density has too many terms to follow their growth.")
        slopes = frozenset(
            tuple(sum(column, Fraction()) for column in zip(*choice, strict=True))
            for choice in product(*(p.slopes for p in parts))
        )
        sign = math.prod(part.sign or 0 for part in parts) or None
        walls = frozenset().union(*(part.walls for part in parts))
        return Magnitude(lambda ray: sum((part.order(ray) for part in parts), Fraction()), slopes, walls, sign)

    @staticmethod
    def _power(base: Magnitude, exponent: sp.Rational) -> Magnitude:
        if base.sign is None and exponent < 0:
            raise Undecided("The density may be singular on a curve that could not be cut out.")
        power = Fraction(exponent.p, exponent.q)
        slopes = frozenset(tuple(power * entry for entry in slope) for slope in base.slopes)
        sign = base.sign and (base.sign if exponent.is_odd else 1)
        return Magnitude(lambda ray: power * base.order(ray), slopes, base.walls, sign)


def largest(parts: list[Magnitude]) -> Magnitude:
    """Of a sum. Terms of both signs may cancel."""
    signs = {part.sign for part in parts}
    crossings = {
        tuple(a - b for a, b in zip(first, second, strict=True))
        for one, other in combinations(parts, 2)
        for first in one.slopes
        for second in other.slopes
    }
    return Magnitude(
        lambda ray: max(part.order(ray) for part in parts),
        frozenset().union(*(part.slopes for part in parts)),
        frozenset(crossings).union(*(part.walls for part in parts)),
        signs.pop() if len(signs) == 1 else None,
    )


def rays(walls: frozenset[Vector], dimension: int) -> list[Vector]:
    """The edges of the cones into which the walls and the coordinate planes cut the space of directions."""
    axes = [tuple(int(i == j) for j in range(dimension)) for i in range(dimension)]
    normals = sorted({*axes, *(_primitive(wall) for wall in walls if any(wall))})
    if math.comb(len(normals), dimension - 1) > _MOST_RAYS:
        raise Undecided("The density has too many terms to follow their growth.")
    found: set[tuple[int, ...]] = {(1,)} if dimension == 1 else set()
    for chosen in combinations(normals, dimension - 1) if dimension > 1 else ():
        basis, nullity = fmpz_mat([*map(list, chosen)]).nullspace()
        if nullity == 1:
            found.add(_primitive(tuple(Fraction(int(basis[i, 0])) for i in range(dimension))))
    return [tuple(Fraction(side * entry) for entry in ray) for ray in sorted(found) for side in (1, -1)]


def _primitive(vector: Vector) -> tuple[int, ...]:
    whole = [int(entry * math.lcm(*(entry.denominator for entry in vector))) for entry in vector]
    unit = math.gcd(*whole) * (1 if next(filter(None, whole)) > 0 else -1)
    return tuple(entry // unit for entry in whole)


def _dot(first: Vector, second: Vector) -> Fraction:
    return sum((a * b for a, b in zip(first, second, strict=True)), Fraction())
