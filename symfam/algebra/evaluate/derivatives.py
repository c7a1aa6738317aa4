"""Differentiation that never leaves a `Derivative` behind, and the functions that this takes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any, ClassVar

import mpmath
import sympy as sp
from flint import arb
from sympy.core.function import ArgumentIndexError

from symfam.algebra.contents import symbols_of
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.numbers import as_float
from symfam.algebra.evaluate.precision import BITS, precisely
from symfam.errors import Undecided

_ENOUGH_BITS, _MOST_STEPS = 170, 12
_SLOTS = sp.symbols("slot:4", cls=sp.Dummy)


class Partial(sp.Function):
    """A derivative of a special function in its leading arguments, for which SymPy has no name.

    The arguments are the `slots` orders of differentiation, then the arguments of `base`.
    """

    base: ClassVar[Callable[..., sp.Expr]]
    numeric: ClassVar[Callable[..., Any]]
    slots: ClassVar[int] = 1
    is_extended_real = True

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return None if any(args[: cls.slots]) else cls.base(*args[cls.slots :])

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(map(int, self.args[: self.slots]))

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[self.slots :])

    @classmethod
    def partial(cls, orders: tuple[int, ...], arguments: tuple[sp.Expr, ...], index: int) -> sp.Expr:
        if index < cls.slots:
            return cls(*(order + (i == index) for i, order in enumerate(orders)), *arguments)
        # Partial derivatives commute, and SymPy knows those in the other arguments.
        dummies = [sp.Dummy() for _ in arguments]
        result = cls.base(*dummies).diff(dummies[index])
        for dummy, order in zip(dummies, orders, strict=False):
            for _ in range(order):
                result = differentiate(result, dummy)
        return result.xreplace(dict(zip(dummies, arguments, strict=True)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.partial(self.orders, self.arguments, argindex - 1 - self.slots)

    def ball(self, at: Balls) -> arb:
        """By central differences, with a step so small that most of the working precision is left."""
        slots = _SLOTS[: len(self.arguments)]
        function = compiled(type(self).base(*slots))
        centre, total = [compiled(argument)(at) for argument in self.arguments], arb(0)
        step = arb(2) ** -(BITS // (sum(self.orders) + 4))
        for offsets in product(*(range(order + 1) for order in self.orders)):
            moved, weight = list(centre), arb(1)
            for slot, (k, order) in enumerate(zip(offsets, self.orders, strict=True)):
                moved[slot] += step * (order / 2 - k)
                weight *= (-1) ** k * math.comb(order, k) / step**order
            total += weight * function(dict(zip(slots, moved, strict=True)))
        return total * (1 + arb(0, 1000 * step**2))

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        if (quick := self.ball({})).is_finite() and quick.rel_accuracy_bits() >= min(prec, _ENOUGH_BITS):
            return as_float(quick, prec)
        with mpmath.workprec(prec + 20):
            values = [argument._to_mpmath(4 * prec) for argument in self.arguments]
            leading, rest = values[: self.slots], values[self.slots :]
            value = mpmath.diff(lambda *moved: type(self).numeric(*moved, *rest), leading, self.orders)
            return sp.Expr._from_mpmath(mpmath.re(value), prec)


class ZetaPartial(Partial):
    """`ZetaPartial(n, s, a)`: the n-th derivative of the Hurwitz zeta function in s."""

    base = staticmethod(lambda s, a: sp.zeta(s) if a == 1 else sp.zeta(s, a))
    numeric = staticmethod(mpmath.zeta)


class PolylogPartial(Partial):
    """`PolylogPartial(n, s, z)`: the n-th derivative of the polylogarithm in s."""

    base = staticmethod(lambda s, z: sp.polylog(s, z, evaluate=False))
    numeric = staticmethod(mpmath.polylog)


class LerchPartial(Partial):
    """`LerchPartial(n, s, z, a)`: the n-th derivative of lerchphi(z, s, a) in s."""

    base = staticmethod(lambda s, z, a: sp.lerchphi(z, s, a))
    numeric = staticmethod(lambda s, z, a: mpmath.lerchphi(z, s, a))


class BesselIPartial(Partial):
    """`BesselIPartial(n, nu, z)`: the n-th derivative of I in its order."""

    base = sp.besseli
    numeric = staticmethod(mpmath.besseli)


class BesselKPartial(Partial):
    """`BesselKPartial(n, nu, z)`: the n-th derivative of K in its order."""

    base = sp.besselk
    numeric = staticmethod(mpmath.besselk)

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        count, order, z = args
        if count == 1 and abs(order) == sp.S.Half:
            return 2 * order * sp.sqrt(sp.pi / (2 * z)) * sp.exp(z) * sp.expint(1, 2 * z)
        return super().eval(*args)


def bessel_k(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """K, in elementary functions at a small order that is half an odd number."""
    if not (order.is_Rational and order.q == 2 and abs(order) < 6):
        return sp.besselk(abs(order) if order.is_number else order, z)
    n = int(abs(order))
    terms = (sp.rf(n - k + 1, 2 * k) / (sp.factorial(k) * (2 * z) ** k) for k in range(n + 1))
    return sp.sqrt(sp.pi / 2) / sp.sqrt(z) * sp.exp(-z) * sp.Add(*terms)


class LowerGammaPartial(Partial):
    """`LowerGammaPartial(n, a, z)`: the n-th derivative of the lower incomplete gamma function in a."""

    base = sp.lowergamma
    numeric = staticmethod(lambda a, z: mpmath.gammainc(a, 0, z))


class UpperGammaPartial(Partial):
    """`UpperGammaPartial(n, a, z)`: the n-th derivative of the upper incomplete gamma function in a."""

    base = sp.uppergamma
    numeric = staticmethod(mpmath.gammainc)

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        """At a whole shape, integrating by parts leads down to the exponential integral."""
        count, a, z = args
        if count == 1 and a.is_Integer and 0 < a < _MOST_STEPS:
            lower = (a - 1) * cls(1, a - 1, z) if a > 1 else 0
            return z ** (a - 1) * sp.exp(-z) * sp.log(z) + sp.uppergamma(a - 1, z) + lower
        return super().eval(*args)


class KummerPartial(Partial):
    """`KummerPartial(m, n, a, b, z)`: a mixed derivative of 1F1 in a and b."""

    base = staticmethod(lambda a, b, z: sp.hyper([a], [b], z))
    numeric = staticmethod(mpmath.hyp1f1)
    slots = 2


class GaussPartial(Partial):
    """`GaussPartial(l, m, n, a, b, c, z)`: a mixed derivative of 2F1 in a, b and c."""

    base = staticmethod(lambda a, b, c, z: sp.hyper([a, b], [c], z))
    numeric = staticmethod(mpmath.hyp2f1)
    slots = 3


_PARTIALS: dict[type, type[Partial]] = {
    sp.polylog: PolylogPartial,
    sp.besseli: BesselIPartial,
    sp.besselk: BesselKPartial,
    sp.lowergamma: LowerGammaPartial,
    sp.uppergamma: UpperGammaPartial,
}


def _as_partial(call: sp.Expr) -> tuple[type[Partial], tuple[sp.Expr, ...]] | None:
    if isinstance(call, sp.zeta):
        return ZetaPartial, (*call.args, sp.S.One)[:2]
    if isinstance(call, sp.lerchphi):
        return LerchPartial, (call.args[1], call.args[0], call.args[2])
    if isinstance(call, sp.hyper):
        kind = {(1, 1): KummerPartial, (2, 1): GaussPartial}.get((len(call.ap), len(call.bq)))
        return kind and (kind, (*call.ap, *call.bq, call.argument))
    return (_PARTIALS[call.func], call.args) if call.func in _PARTIALS else None


@lru_cache(maxsize=1 << 14)
def differentiate(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative in a real symbol, away from kinks and jumps, and under any integral sign."""
    if symbol not in symbols_of(expr):
        return sp.S.Zero
    if expr.is_Symbol:
        return sp.S.One
    args = expr.args
    if expr.is_Add:
        return sp.Add(*(differentiate(arg, symbol) for arg in args))
    if expr.is_Mul:
        slopes = enumerate(differentiate(arg, symbol) for arg in args)
        # Given a zero, SymPy would ask of every other factor whether it is finite.
        return sp.Add(*(sp.Mul(*args[:i], slope, *args[i + 1 :]) for i, slope in slopes if slope != 0))
    if expr.is_Pow:
        base, power = args
        result = power * base ** (power - 1) * differentiate(base, symbol)
        return result + expr * sp.log(base) * differentiate(power, symbol) if power.has(symbol) else result
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((differentiate(value, symbol), condition) for value, condition in args))
    if isinstance(expr, sp.Integral | sp.Sum) and not sp.Tuple(*expr.limits).has(symbol):
        return expr.func(differentiate(expr.function, symbol), *expr.limits)
    if isinstance(expr, sp.floor | sp.ceiling | sp.sign | sp.Heaviside | sp.KroneckerDelta):
        return sp.S.Zero
    if isinstance(expr, sp.Abs):
        return sp.sign(args[0]) * differentiate(args[0], symbol)
    if isinstance(expr, sp.Max | sp.Min):
        wins = sp.Ge if isinstance(expr, sp.Max) else sp.Le
        cases = ((differentiate(a, symbol), sp.And(*(wins(a, b) for b in args[i + 1 :]))) for i, a in enumerate(args))
        return sp.Piecewise(*cases)
    if isinstance(expr, sp.Mod):
        return differentiate(args[0] - args[1] * sp.floor(args[0] / args[1], evaluate=False), symbol)
    if special := _as_partial(expr):
        kind, arguments = special
        moving = [(i, arg) for i, arg in enumerate(arguments) if arg.has(symbol)]
        return sp.Add(*(kind.partial((0,) * kind.slots, arguments, i) * differentiate(a, symbol) for i, a in moving))
    if isinstance(expr, sp.Function) and all(isinstance(arg, sp.Expr) for arg in args):
        return sp.Add(*(_slope(expr, i) * differentiate(a, symbol) for i, a in enumerate(args, 1) if a.has(symbol)))
    return expr.diff(symbol)


class NoDerivative(Undecided):
    """A search that only tries a derivative goes on without it."""


def _slope(call: sp.Function, position: int) -> sp.Expr:
    try:
        return call.fdiff(position)
    except ArgumentIndexError:
        raise NoDerivative(f"No formula is known for the derivative of {call} in {call.args[position - 1]}.") from None
