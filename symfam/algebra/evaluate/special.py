"""Special functions that SymPy lacks, each with its value in ball arithmetic and its derivatives.

Where mpmath has the function, the class takes its name and its arguments, so that `lambdify` finds it there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

import mpmath
import sympy as sp
from flint import acb, arb, fmpz

from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import Partial
from symfam.algebra.evaluate.functions import costly
from symfam.algebra.evaluate.numbers import NAN, as_float, snapped, whole_number
from symfam.algebra.evaluate.precision import BITS, precisely

_LARGEST_STIRLING, _LARGEST_EXACT = 4000, 200


class Special(sp.Function):
    """A function that is real at real arguments. `value` takes their balls."""

    value: ClassVar[Callable[..., arb]]

    def _eval_is_extended_real(self) -> bool | None:
        return all(argument.is_extended_real for argument in self.args) or None

    def ball(self, at: Balls) -> arb:
        return type(self).value(*(compiled(argument)(at) for argument in self.args))

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        value = self.ball({})
        return as_float(value, prec) if value.rel_accuracy_bits() >= prec else super()._eval_evalf(prec)


class hyperu(Special):
    """Tricomi's confluent hypergeometric function U(a, b, z)."""

    value = staticmethod(costly(lambda a, b, z: z.hypgeom_u(snapped(a), snapped(b))))

    def fdiff(self, argindex: int = 3) -> sp.Expr:
        a, b, z = self.args
        if argindex == 3:
            return -a * hyperu(a + 1, b + 1, z)
        return TricomiPartial(int(argindex == 1), int(argindex == 2), a, b, z)


class TricomiPartial(Partial):
    """`TricomiPartial(m, n, a, b, z)`: a mixed derivative of U in a and b."""

    base = hyperu
    numeric = staticmethod(mpmath.hyperu)
    slots = 2


def _cylinder(order: arb, z: arb) -> arb:
    """Through Tricomi's function where it decays, and elsewhere through its even and odd solutions (DLMF 12.7)."""
    half, w = arb(0.5), z * z / 2
    scale = arb(2) ** (order / 2) * (-w / 2).exp()
    if z > 2:
        return scale * w.hypgeom_u(-order / 2, half)
    even = ((1 - order) / 2).rgamma() * w.hypgeom_1f1(-order / 2, half)
    odd = (-order / 2).rgamma() * w.hypgeom_1f1((1 - order) / 2, 3 * half)
    return scale * arb.pi().sqrt() * (even - arb(2).sqrt() * z * odd)


class pcfd(Special):
    """The parabolic cylinder function D of an order and an argument."""

    value = staticmethod(costly(_cylinder))

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        order, z = self.args
        return CylinderPartial(1, order, z) if argindex == 1 else order * pcfd(order - 1, z) - z * self / 2


class CylinderPartial(Partial):
    """`CylinderPartial(n, nu, z)`: the n-th derivative of D in its order."""

    base = pcfd
    numeric = staticmethod(mpmath.pcfd)


def _theta(_kind: arb, z: arb, q: arb, derivative: arb | int = 0) -> arb:
    """By its Fourier series for a small q, and otherwise as a sum of Gaussians, whichever falls off faster."""
    if not (q >= 0 and q < 1 and abs(z) < 2.0**100):
        return NAN
    n, terms, pi = int(float(derivative)), range(-18, 19), arb.pi()
    if q < 0.04:
        total = sum((q ** (k * k) * (2 * k) ** n * (2 * k * z + n * pi / 2).cos() for k in terms if k), arb(n == 0))
        return total + arb(0, (q * 2.0**-BITS).upper())
    root = (-q.log()).sqrt()
    places = [(z - pi * ((z / pi).mid().floor() + k)) / root for k in terms]
    total = sum((w.hermite_h(n) * (-w * w).exp() for w in places), arb(0))
    return total * pi.sqrt() / root * (-1 / root) ** n * (1 + arb(0, 2.0**-BITS))


class jtheta(Special):
    """`jtheta(3, z, q, n=0)`: Jacobi's theta function, the sum of q^(k^2) cos(2 k z), differentiated n times in z."""

    value = staticmethod(_theta)

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        kind, z, q, n = (*self.args, 0)[:4]
        return jtheta(kind, z, q, n + 1) if argindex == 2 else -jtheta(kind, z, q, n + 2) / (4 * q)


class GammaModulus(Special):
    """`GammaModulus(a, b)`: the absolute value of gamma(a + i b), for a positive a."""

    value = staticmethod(lambda a, b: acb(a, b).lgamma().real.exp())
    _imp_ = staticmethod(lambda a, b: abs(mpmath.gamma(mpmath.mpc(a, b))))

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        if b == 0:
            return sp.gamma(a)
        return cls(a, -b) if b.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * PolygammaPart(0, argindex - 1, *self.args)


def _polygamma_part(order: arb, turns: arb, a: arb, b: arb) -> arb:
    z = acb(a, b)
    return ((z.digamma() if order.is_zero() else z.polygamma(order)) * acb(0, 1) ** int(float(turns))).real


class PolygammaPart(Special):
    """`PolygammaPart(n, k, a, b)`: the real part of i^k polygamma(n, a + i b)."""

    value = staticmethod(_polygamma_part)
    _imp_ = staticmethod(lambda n, k, a, b: mpmath.re(1j ** int(k) * mpmath.psi(int(n), mpmath.mpc(a, b))))

    @classmethod
    def eval(cls, n: sp.Expr, k: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        if k > 1:
            return -cls(n, k - 2, a, b)
        if b == 0:
            return (1 - k) * sp.polygamma(n, a)
        return (-1) ** k * cls(n, k, a, -b) if b.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 3) -> sp.Expr:
        n, k, a, b = self.args
        return PolygammaPart(n + 1, k + int(argindex == 4), a, b)


class Stirling(Special):
    """A Stirling number of two whole numbers. `exact` takes them as integers."""

    exact: ClassVar[Callable[..., fmpz]]
    is_nonnegative = True

    @classmethod
    def eval(cls, n: sp.Expr, k: sp.Expr) -> sp.Expr | None:
        small = n.is_Integer and k.is_Integer and 0 <= n <= _LARGEST_EXACT
        return sp.Integer(int(cls.exact(int(n), int(k))) if 0 <= k <= n else 0) if small else None

    @classmethod
    def value(cls, *arguments: arb) -> arb:
        n, k = map(whole_number, arguments)
        if n is None or k is None or not 0 <= n <= _LARGEST_STIRLING:
            return NAN
        return arb(cls.exact(n, k) if 0 <= k <= n else 0)


class StirlingCycles(Stirling):
    """The permutations of n things with k cycles: the unsigned Stirling number of the first kind."""

    exact = staticmethod(lambda n, k: abs(fmpz.stirling_s1(n, k)))
    _imp_ = staticmethod(lambda n, k: abs(mpmath.stirling1(n, k)))


class StirlingSubsets(Stirling):
    """The partitions of n things into k subsets: the Stirling number of the second kind."""

    exact = staticmethod(fmpz.stirling_s2)
    _imp_ = staticmethod(mpmath.stirling2)
