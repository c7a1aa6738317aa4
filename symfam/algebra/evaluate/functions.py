"""The value of each of SymPy's functions at balls."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
from flint import acb, arb, ctx

from symfam.algebra.evaluate.numbers import (
    NAN,
    sign,
    snapped,
    whole_number,
)
from symfam.algebra.evaluate.precision import BITS, with_bits

_TINY = arb(2) ** -(2**599)
_UNDERFLOWING = -arb(2.0**600)
_MOST_DEGREE, _HIGH_ORDER = 500, 2000


def power(base: arb, exponent: arb) -> arb:
    return base**exponent if base > 0 else snapped(base) ** snapped(exponent)


def _exp(value: arb) -> arb:
    return arb(0, _TINY) if value < _UNDERFLOWING else value.exp()


def _log(value: arb) -> arb:
    return arb.neg_inf() if value.is_zero() else value.log()


def _binomial(n: arb, k: arb) -> arb:
    n, k = snapped(n), snapped(k)
    if n < 0 and k.is_integer() and k >= 0:
        return (n - k + 1).rising(k) * (k + 1).rgamma()
    return (n + 1).gamma() * (k + 1).rgamma() * snapped(n - k + 1).rgamma()


def _double_factorial(n: arb) -> arb:
    if (whole := whole_number(n)) is None:
        return NAN
    return arb(2) ** (n / 2) * (n / 2 + 1).gamma() * ((2 / arb.pi()).sqrt() if whole % 2 else 1)


def _harmonic(n: arb, order: arb | int = 1) -> arb:
    if n.is_zero():
        return n
    return (n + 1).digamma() + arb.const_euler() if order == 1 else arb(order).zeta() - arb(order).zeta(n + 1)


def _real(value: acb) -> arb:
    return value.real if value.imag.contains(0) else NAN


def _lambert(z: arb, branch: arb | int = 0) -> arb:
    return arb(-1) if sign(z + arb(-1).exp()) == 0 else z.lambertw(int(float(branch)))


def _kept(function: Callable[..., arb]) -> Callable[..., arb]:
    """Values are kept, since the same seeded points come up again and again."""
    known: dict[tuple[object, ...], arb] = {}

    def value(*values: arb) -> arb:
        if not all(v.is_finite() for v in values):
            return function(*values)
        key = ctx.prec, *((v.mid().man_exp(), v.rad().man_exp()) for v in values)
        if (found := known.get(key)) is None:
            if len(known) > 10_000:
                known.clear()
            found = known[key] = function(*values)
        return found

    return value


def costly(function: Callable[..., arb]) -> Callable[..., arb]:
    """With two large arguments FLINT can take minutes, in which no time limit could stop it, so those have no value."""
    kept = _kept(function)

    def value(*values: arb) -> arb:
        if not all(v.is_finite() for v in values) or sum(not abs(v) < _REACH for v in values) > 1:
            return NAN
        return kept(*values)

    return value


def _bessel_k(order: arb, z: arb) -> arb:
    """At a whole order FLINT takes a slow limit, unless its series for large z has enough digits for the precision."""
    order = snapped(order)
    if abs(order) > _HIGH_ORDER and z > 0 and z * z < 80 * abs(order):
        return _bessel_k_of_high_order(abs(order), z)
    if not (order.is_integer() and z > 10):
        value = z.bessel_k(order)
        # Short of that series, the difference of two I functions cancels three bits for each unit of z.
        lost = z > _BESSEL_BITS / 2 and z < BITS and value.rel_accuracy_bits() < _BESSEL_BITS
        return max(value, with_bits(_BESSEL_BITS, z.bessel_k, order), key=arb.rel_accuracy_bits) if lost else value
    # It takes that series once z is half the number of bits. Just short of that, the limit would cancel them all.
    return with_bits(int(1.9 * float(z)) if z > 45 and z < _BESSEL_BITS / 2 + 5 else _BESSEL_BITS, z.bessel_k, order)


def _bessel_k_of_high_order(order: arb, z: arb) -> arb:
    """K is a gamma mean of exp(-z^2/4t), so each term of that Taylor series bounds the rest. FLINT is slow here."""
    total, term, k = arb(0), arb(1), 0
    while abs(term) > 2.0**-ctx.prec and k < _HIGH_ORDER / 2:
        total, k = total + term, k + 1
        term *= -z * z / (4 * k * (order - k))
    return (order.lgamma() + order * (2 / z).log()).exp() / 2 * (total + arb(0, abs(term).upper()))


class LogScaledK(sp.Function):
    """log K(z) + z. With z taken out, it can cancel against another term exactly, however far out it is."""


def _log_scaled_k(order: arb, z: arb) -> arb:
    if z > _FAR and abs(order) < _REACH:
        return z.bessel_k(order, scaled=True).log()
    return _log(FUNCTIONS[sp.besselk](order, z)) + z


def _polylog(s: arb, z: arb) -> arb:
    if z == 1:
        return s.zeta() if s > 1 else arb.pos_inf()
    if not abs(s) < 100:
        return NAN
    if not abs(z) < 0.8:
        return _real(acb(z).polylog(snapped(s)))
    # FLINT goes through the Hurwitz zeta function, which is slow and all but singular near whole orders.
    total, k, term = arb(0), 1, z
    while k < 10 * abs(float(s)) + 2 or abs(term) > abs(total) * 2.0**-BITS:
        total, k = total + term, k + 1
        term = z**k / arb(k) ** s
    return total + arb(0, 20 * abs(term).upper())


def hypergeometric(upper: list[arb], lower: list[arb], z: arb) -> arb:
    if not all(abs(value) < _REACH for value in (*upper, *lower)):
        return NAN
    upper, lower = [*map(snapped, upper)], [*map(snapped, lower)]
    if (len(upper), len(lower)) != (2, 1):
        return z.hypgeom(upper, lower)
    # At a whole difference the formulas far from zero are limits. FLINT cannot see one between balls, and
    # would spend seconds on a value without digits.
    (a, b), (c,) = upper, lower
    gaps = {"ab": a - b, "ac": a - c, "bc": b - c, "abc": a + b - c}
    return z.hypgeom_2f1(a, b, c, **{name: snapped(gap).is_integer() for name, gap in gaps.items()})


def _bell(n: arb) -> arb:
    """Dobinski's sum of k^n / (e k!). A wide peak is summed in strides, which errs by less than the precision."""
    if (whole := whole_number(n)) is not None and 0 <= whole < 20_000:
        return arb.bell_number(whole)
    if not (n > 0 and n < 2.0**200):
        return NAN
    peak = (n / n.lambertw()).mid().ceil()
    stride = ((peak / (1 + peak.log())).sqrt() / 5).mid().floor().max(arb(1))
    places = (peak + j * stride for j in range(-350, 350))
    total = sum(((n * k.log() - (k + 1).lgamma() - 1).exp() for k in places if k > 0), arb(0))
    return total * stride * (1 + arb(0, 2.0**-400))


def _of_degree(polynomial: Callable[..., arb]) -> Callable[..., arb]:
    """A very high degree has no value, as for `costly`."""
    return lambda n, *rest: polynomial(rest[-1], snapped(n), *rest[:-1]) if abs(n) < _MOST_DEGREE else NAN


def _step(value: arb, below: float, at: Any, above: float) -> arb:
    side = sign(value)
    return NAN if side is None else arb((at, above, below)[side])


_AIRY = (sp.airyai, sp.airyaiprime, sp.airybi, sp.airybiprime)
_METHODS = "sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan asinh acosh atanh sinc"
_METHODS += " erf erfc erfi erfinv erfcinv gamma"
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(arb, name) for name in _METHODS.split()},
    sp.Pow: power,
    sp.exp: _exp,
    sp.log: _log,
    sp.Abs: abs,
    sp.re: lambda z: z,
    sp.sign: lambda z: _step(z, -1, 0, 1),
    sp.Heaviside: lambda z, middle=0.5: _step(z, 0, middle, 1),
    sp.KroneckerDelta: lambda i, j: _step(i - j, 0, 1, 0),
    sp.floor: lambda z: snapped(z).floor(),
    sp.ceiling: lambda z: snapped(z).ceil(),
    sp.frac: lambda z: z - snapped(z).floor(),
    sp.Mod: lambda a, b: a - b * snapped(a / b).floor(),
    sp.Max: lambda *values: reduce(arb.max, values),
    sp.Min: lambda *values: reduce(arb.min, values),
    sp.atan2: arb.atan2,
    sp.acot: lambda z: arb.pi() / 2 if z.is_zero() else (1 / z).atan(),
    sp.acoth: lambda z: (1 / z).atanh(),
    sp.loggamma: arb.lgamma,
    sp.factorial: lambda n: (n + 1).gamma(),
    sp.factorial2: _double_factorial,
    sp.harmonic: _harmonic,
    sp.binomial: _binomial,
    sp.RisingFactorial: lambda a, n: a.rising(n),
    sp.FallingFactorial: lambda a, n: (a - n + 1).rising(n),
    sp.beta: lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    sp.polygamma: lambda n, z: z.digamma() if n.is_zero() else _real(acb(z).polygamma(n)),
    sp.lowergamma: lambda a, z: z.gamma_lower(a),
    sp.uppergamma: lambda a, z: z.gamma_upper(snapped(a)),
    sp.expint: lambda s, z: z.expint(s),
    sp.Ei: arb.ei,
    sp.Si: arb.si,
    sp.Ci: arb.ci,
    sp.elliptic_k: lambda m: _real(acb(m).elliptic_k()),
    sp.besseli: lambda order, z: z.bessel_i(snapped(order)),
    sp.besselk: _bessel_k,
    LogScaledK: _log_scaled_k,
    sp.besselj: lambda order, z: z.bessel_j(snapped(order)),
    sp.bessely: lambda order, z: z.bessel_y(snapped(order)),
    **{head: (lambda z, i=i: z.airy()[i]) for i, head in enumerate(_AIRY)},
    sp.legendre: _of_degree(arb.legendre_p),
    sp.hermite: _of_degree(arb.hermite_h),
    sp.laguerre: _of_degree(arb.laguerre_l),
    sp.assoc_laguerre: _of_degree(arb.laguerre_l),
    sp.chebyshevt: _of_degree(arb.chebyshev_t),
    sp.chebyshevu: _of_degree(arb.chebyshev_u),
    sp.bell: _bell,
    sp.betainc: lambda a, b, y, z: z.beta_lower(a, b) - y.beta_lower(a, b),
    sp.betainc_regularized: lambda a, b, y, z: z.beta_lower(a, b, 1) - y.beta_lower(a, b, 1),
    sp.zeta: lambda s, a=None: s.zeta() if a is None else s.zeta(a),
    sp.polylog: _polylog,
    sp.lerchphi: lambda z, s, a: _real(acb(z).lerch_phi(s, a)) if abs(s) < 100 else NAN,
    sp.LambertW: _lambert,
    sp.Not: operator.not_,
    sp.ITE: lambda test, yes, no: yes if test else no,
}
_COSTLY = (
    sp.besseli,
    sp.besselk,
    sp.besselj,
    sp.bessely,
    sp.harmonic,
    sp.uppergamma,
    sp.lowergamma,
    sp.expint,
    sp.zeta,
    sp.polylog,
    sp.lerchphi,
    sp.bell,
    sp.betainc,
    sp.betainc_regularized,
)
FUNCTIONS |= {head: costly(FUNCTIONS[head]) for head in _COSTLY}
FUNCTIONS |= {head: _kept(FUNCTIONS[head]) for head in (sp.erf, sp.erfc, sp.erfi, sp.gamma, sp.loggamma)}
_REACH, _FAR, _BESSEL_BITS = 500, 10**6, 192
