"""The mode of a density that may have several peaks, as a point that is found once the parameters have values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from flint import arb

from symfam.algebra.analyze.crossing import Sought
from symfam.algebra.contents import cases_of, with_cases_outermost
from symfam.algebra.convergence.tails import limit
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, pieces
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.errors import Undecided

_DIGITS, _MOST_COUNTS, _HIGHEST_DEGREE = 40, 100_000, 24
_TIE = 10.0**-_DIGITS
_HALF_TANGENT = sp.Dummy("w", real=True)


class Highest(Sought):
    """The greatest x of a range at which a function is highest: a mass function, or the logarithm of a density.

    For a density, the ends that the range leaves out follow its bounds.
    """

    @classmethod
    def of(cls, kernel: Kernel) -> Highest | None:
        """None unless a finite search is sure to meet every peak."""
        x, domain = kernel.only
        inside = kernel.support.condition
        if domain.discrete:
            return cls.over(sp.Piecewise((kernel.pdf, inside), (0, True)), x, domain)
        branches = (log for log, _ in cases_of(with_cases_outermost(kernel.log.replace(sp.Abs, lambda inner: inner))))
        if any(log.has(*NOT_SMOOTH) or _stationary(log, x, *domain.bounds) is None for log in branches):
            return None
        closed = cls.over(sp.Piecewise((kernel.log, inside), (-sp.oo, True)), x, domain)
        return cls(*closed.args, *(end for end in domain.bounds if end.is_finite and domain.contains(end) is sp.false))

    def _sympystr(self, printer: Any) -> str:
        return f"argmax({printer._print(self.args[1])}, {printer._print(self.args[0])})"

    def _latex(self, printer: Any) -> str:
        function, x = (printer._print(part) for part in self.args[:2])
        return rf"\operatorname*{{arg\,max}}_{{{x}}} \left\{{{function}\right\}}"

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        exact = self.xreplace({number: sp.Rational(str(number)) for number in self.atoms(sp.Float)})
        with suppress(Undecided):
            found = (_likeliest if self.args[1].is_integer else _tallest)(*exact.args)
            return found._evalf(prec) or found
        return None


def _likeliest(mass: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """Once the probability that is left is below the greatest so far, no later count can have more."""
    fixed, moving = mass.as_independent(x, as_Add=False)
    scale, weight, left = compiled(fixed)({}), compiled(moving), arb(1)
    best, top = -math.inf, arb(0)
    for count in itertools.islice(_counts(lower, upper), _MOST_COUNTS):
        checkpoint()
        if not (value := scale * weight({x: arb(count)})).is_finite():
            break
        if value > top or (count > best and not value < top):
            best, top = count, value
        if (left := left - value) < top or (lower.is_finite and count == upper):
            return sp.Integer(best)
    raise Undecided("The counts could not all be compared.")


def _counts(lower: sp.Expr, upper: sp.Expr) -> Iterator[int]:
    """From an end, or else outwards from zero."""
    if lower.is_finite or upper.is_finite:
        return itertools.count(int(lower)) if lower.is_finite else itertools.count(int(upper), -1)
    return (count for size in itertools.count() for count in (-size, size + 1))


def _tallest(log: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr, *left_out: sp.Expr) -> sp.Expr:
    """Among the ends of the smooth pieces and the zeros of the slope. It is NaN if flat, or with two poles.

    A point at which the density has that height comes before one where it only tends to it.
    """
    candidates, flat, nowhere = [], True, Region(Space())
    for piece in pieces(log, x, Reals(lower, upper), sp.true, nowhere):
        start, end = piece.domain.bounds
        smooth = piece.is_explicit and not piece.expr.has(*NOT_SMOOTH) and piece.region.everywhere.is_real(piece.expr)
        if not smooth or (polynomial := _stationary(piece.expr, x, start, end)) is None:
            raise Undecided("The zeros of the slope could not be listed.")
        candidates += [(at, limit(piece.expr, x, at, below, nowhere)) for at, below in ((start, False), (end, True))]
        if not polynomial.is_zero:
            inner = (at for at in _zeros(polynomial, start, end) if start < at < end)
            candidates += [(at, piece.expr.xreplace({x: at})) for at in inner]
            flat = False
    if poles := {at for at, height in candidates if height == sp.oo}:
        return poles.pop() if len(poles) == 1 else sp.nan
    heights = [(at, compiled(height)({})) for at, height in candidates if height != -sp.oo]
    if not heights or not all(height.is_finite() for _, height in heights):
        raise Undecided("The peaks could not be compared.")
    tops = [(at, own) for at, own in heights if not any(own < other - _TIE for _, other in heights)]
    if flat and len(tops) == len(heights):
        return sp.nan

    def attained(at: sp.Expr, height: arb) -> bool:
        place = compiled(at)({})
        # A root is known to its digits only, so one at an end may seem to lie inside.
        outside = any(abs(place - compiled(end)({})) < 10 * _TIE for end in left_out)
        return not outside and compiled(log)({x: place}) > height - _TIE

    return max([at for at, height in tops if attained(at, height)] or [at for at, _ in tops])


def _stationary(log: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> sp.Poly | None:
    """A polynomial that vanishes wherever the slope does: in x, or for an angle in tan(x/2)."""
    slope, unknown, w = differentiate(log, x), x, _HALF_TANGENT
    if waves := [wave for wave in slope.atoms(sp.sin, sp.cos) if wave.has(x)]:
        multiples = [differentiate(wave.args[0], x) for wave in waves]
        if (upper - lower).is_infinite or not all(k.is_Integer and 2 * abs(k) <= _HIGHEST_DEGREE for k in multiples):
            return None
        rational = {sp.sin(x): 2 * w / (1 + w**2), sp.cos(x): (1 - w**2) / (1 + w**2)}
        slope, unknown = sp.expand_trig(slope).xreplace(rational), w
    powers = (power.exp for power in slope.atoms(sp.Pow) if power.base.has(unknown))
    if (waves and slope.has(x)) or not all(k.is_Integer and abs(k) <= _HIGHEST_DEGREE for k in powers):
        return None
    return sp.together(slope).as_numer_denom()[0].as_poly(unknown) if slope.is_rational_function(unknown) else None


def _zeros(polynomial: sp.Poly, lower: sp.Expr, upper: sp.Expr) -> Iterator[sp.Expr]:
    """The real roots, isolated exactly once the coefficients are rational."""
    coefficients = [c if c.is_Rational else sp.Rational(c.evalf(2 * _DIGITS)) for c in polynomial.all_coeffs()]
    brackets = sp.Poly(coefficients, polynomial.gen).intervals(eps=sp.Rational(1, 10**_DIGITS))
    roots = [(left + right) / 2 for (left, right), _ in brackets]
    if polynomial.gen != _HALF_TANGENT:
        yield from roots
        return
    for turn in range(math.floor(lower / (2 * sp.pi)) - 1, math.ceil(upper / (2 * sp.pi)) + 1):
        yield from (angle + 2 * sp.pi * turn for angle in (sp.pi, *(2 * sp.atan(root) for root in roots)))
