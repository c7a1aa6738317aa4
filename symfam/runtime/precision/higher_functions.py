"""Bessel functions, polylogarithms, and what SciPy lacks. They are declared as in `functions`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.balls import _entrywise, _Function, _precise_value, _precision


def _by_mpmath(precise: Any) -> _Function:
    """A function that SciPy lacks. Its float64 form runs in mpmath too, entry by entry."""

    def plain(*values: Any) -> Any:
        with _precision(64) as mp:
            return np.float64(
                _entrywise(partial(_precise_value, precise, 64), *map(partial(_entrywise, mp.convert), values))
            )

    return _Function(plain, precise)


def _trapezoid(mp: Any, height: Callable[[Any], Any], peak: Any, curvature: Any, n: int = 0) -> Any:
    """The integral of t**n exp(height(t)) over the line. For an analytic peak, the rule converges geometrically."""
    depth = mp.prec * mp.ln2
    strip = min(0.7, mp.sqrt(depth / curvature))
    step, top, total = 2 * mp.pi * strip / (depth + curvature * strip**2), height(peak), mp.zero
    for t, stride in ((peak, step), (peak - step, -step)):
        while (value := height(t)) > top - depth:
            total, t = total + t**n * mp.exp(value), t + stride
    return total * step


def _precise_ive(mp: Any, order: Any, z: Any) -> Any:
    """mpmath's series do not converge where both are large. Poisson's integral, with t = tanh u, does."""
    if order < 100 or z < 1000:
        return mp.besseli(order, z) * mp.exp(-abs(z))
    with mp.extraprec(20 + mp.mag(order)):
        weight = 2 * order + 1
        peak = mp.asinh(2 * z / weight) / 2
        curvature = (weight + 2 * z * mp.tanh(peak)) / mp.cosh(peak) ** 2
        total = _trapezoid(mp, lambda u: -weight * mp.ln(mp.cosh(u)) - 2 * z / (1 + mp.exp(2 * u)), peak, curvature)
        return total * (z / 2) ** order / (mp.sqrt(mp.pi) * mp.gamma(order + 0.5))


def _precise_kve(mp: Any, order: Any, z: Any, n: Any = 0) -> Any:
    """exp(z) times the n-th derivative of K in its order. mpmath's own K can take minutes."""
    if not z > 0 or (n % 2 and not order):
        return mp.zero if z > 0 else mp.inf if z == 0 else mp.nan
    with mp.extraprec(20 + abs(mp.mag(order or 1))):
        peak, curvature = mp.asinh(order / z), mp.hypot(order, z)
        return _trapezoid(mp, lambda t: order * t - 2 * z * mp.sinh(t / 2) ** 2, peak, curvature, int(n)) / 2


def _debye_correction(v: Any, radius: Any) -> Any:
    """The logarithm of Debye's series for I, at radius = hypot(v, z). That for K has the radius negated."""
    p = (v / radius) ** 2
    terms = (
        (3 - 5 * p) / 24,
        (81 + p * (-462 + 385 * p)) / 1152,
        (30375 + p * (-369603 + p * (765765 - 425425 * p))) / 414720,
        (4465125 + p * (-94121676 + p * (349922430 + p * (-446185740 + 185910725 * p)))) / 39813120,
    )
    return np.log1p(sum(u / radius**k for k, u in enumerate(terms, 1)))


def _log_kve(order: Any, z: Any) -> Any:
    """At a high order SciPy's K overflows, and loses digits before that. At a low one, only a tiny z overflows it."""
    v, radius = np.abs(order), np.hypot(order, z)
    if (plain := np.isfinite(value := np.log(special.kve(order, z))) & (radius < 500)).all():
        return value
    debye = v * np.arcsinh(v / z) - v * (v / (radius + z)) - np.log(2 / np.pi * radius) / 2
    near_zero = special.gammaln(v) + v * (np.log(2) - np.log(z)) - np.log(2) + z
    beyond = np.where(radius > 40, debye + _debye_correction(v, -radius), np.where(v > 1, near_zero, value))
    return np.where(plain, value, beyond)[()]


i0e = _Function(special.i0e, lambda mp, z: _precise_ive(mp, 0, z), ulps=8)
i1e = _Function(special.i1e, lambda mp, z: _precise_ive(mp, 1, z), ulps=16)
ive = _Function(special.ive, _precise_ive, ulps=1024)
k0e = _Function(special.k0e, lambda mp, z: _precise_kve(mp, 0, z), ulps=16)
k1e = _Function(special.k1e, lambda mp, z: _precise_kve(mp, 1, z), ulps=16)
kve = _Function(special.kve, _precise_kve, ulps=1024)
log_kve = _Function(_log_kve, lambda mp, order, z: mp.ln(_precise_kve(mp, order, z)), ulps=32, floor=16)
jv = _Function(special.jv, "besselj", ulps=1024, floor=2**-4)


def _differentiated(function: Callable[..., Any], slots: int = 1) -> Callable[..., Any]:
    """The mpmath form of a derivative. Its arguments are the orders, then those of the function."""

    def derivative(mp: Any, *arguments: Any) -> Any:
        orders, leading, rest = arguments[:slots], arguments[slots : 2 * slots], arguments[2 * slots :]
        return mp.diff(lambda *moved: function(mp, *moved, *rest), leading, tuple(map(int, orders)))

    return derivative


def _kve_partial(n: int, order: Any, z: Any) -> Any:
    """exp(z) times the n-th derivative of K in its order, or NaN where this rule is too coarse.

    K is the integral of exp(-z cosh t) cosh(order t) over t > 0, on which the trapezoid rule converges geometrically.
    """
    size, z, end = np.abs(order)[..., None], np.asarray(z)[..., None], 1.0
    for _ in range(8):
        end = 2 * np.arcsinh(np.sqrt((60 + size * end) / (2 * z)))
    step, total = end / 192, 0.0
    for nodes in np.arange(0.5, 192).reshape(6, -1):
        t = step * nodes
        with np.errstate(under="ignore"):
            mirror = -np.expm1(-2 * size * t) if n % 2 else 1 + np.exp(-2 * size * t)
            total += (t**n * np.exp(size * t - 2 * z * np.sinh(t / 2) ** 2) * mirror).sum(axis=-1, keepdims=True)
    fine = (step < 0.2) & (step**2 * np.hypot(size, z) < 0.3)
    return np.where(fine, total * step / 2, np.nan)[..., 0] * (np.sign(order) if n % 2 else 1)


def _precise_polylog(mp: Any, s: Any, z: Any) -> Any:
    """mpmath sums the power series however slowly it converges. Near 1, the series in log z is quick."""
    if z == 1:
        return mp.zeta(s) if s > 1 else mp.inf
    if not 0.75 < z < 1 or mp.isint(s):
        return mp.polylog(s, z)
    bits = mp.prec
    with mp.extraprec(20 + 2 * max(-mp.mag(s - mp.nint(s)), 0)):
        u = mp.log(z)
        total, weight, k, term = mp.gamma(1 - s) * (-u) ** (s - 1), mp.one, 0, mp.inf
        while k < 4 or abs(weight) * (abs(term) + 1) > mp.ldexp(abs(total), -bits - 10):
            term, k = mp.zeta(s - k), k + 1
            total, weight = total + weight * term, weight * u / k
        return total


def _precise_lerch(mp: Any, z: Any, s: Any, a: Any) -> Any:
    """The sum of z**k / (k + a)**s. mpmath's error is absolute, so a small sum takes more bits or an integral."""
    lost = int(s * mp.log(a, 2)) if 0 < s < mp.inf and 1 < a < mp.inf else 0
    if lost < 256 or s < 8 or not 0 < abs(z) <= 1:
        with mp.extraprec(lost):
            return mp.lerchphi(z, s, a)
    with mp.extraprec(20 + mp.mag(lost)):

        def height(u: Any) -> Any:
            return s * u - a * (t := mp.exp(u)) - mp.ln(1 - z - z * mp.expm1(-t))

        return _trapezoid(mp, height, mp.ln(s / a), s) / mp.gamma(s)


def _precise_zeta(mp: Any, s: Any, a: Any = 1, n: Any = 0) -> Any:
    """The n-th derivative in s."""
    if s > 1 and a > 1:
        if (lost := s * mp.log(a, 2)) >= 256:
            return mp.diff(lambda s: _precise_lerch(mp, 1, s, a), s, int(n))
        with mp.extraprec(int(lost)):
            return mp.zeta(s, a, int(n))
    return mp.zeta(s, a, int(n))


zeta = _Function(special.zeta, _precise_zeta, ulps=32)
kve_partial = _Function(_kve_partial, lambda mp, n, order, z: _precise_kve(mp, order, z, n), ulps=1024)

ive_partial = _by_mpmath(_differentiated(_precise_ive))
zeta_partial = _by_mpmath(lambda mp, n, s, a: _precise_zeta(mp, s, a, n))
_any_polylog = _by_mpmath(
    lambda mp, n, s, z: _differentiated(_precise_polylog)(mp, n, s, z) if n else _precise_polylog(mp, s, z)
)


def _polylog_partial(n: int, s: Any, z: Any) -> Any:
    """The n-th derivative in s: by the power series in floats, where a million terms are enough."""

    def summed(s: float, z: float) -> Any:
        count = (60 + 8 * max(-s, 0) + max(s, 0) * bool(n)) / -np.log(z) if 0 < z < 1 and abs(s) < 50 else np.inf
        if count > 1e6:
            return _any_polylog(n, s, z)
        k = np.arange(1.0, count + 3)
        with np.errstate(under="ignore"):
            return np.sum(z**k * k**-s * (-np.log(k)) ** n)

    return np.vectorize(summed, otypes=[float])(s, z)[()]


def _polylog(s: Any, z: Any) -> Any:
    return _polylog_partial(0, s, z)


polylog = _Function(_polylog, _precise_polylog, ulps=16)
polylog_partial = _Function(_polylog_partial, _any_polylog.precise, ulps=16)
lerchphi = _by_mpmath(_precise_lerch)
lerchphi_partial = _by_mpmath(_differentiated(lambda mp, s, z, a: _precise_lerch(mp, z, s, a)))
lower_gamma_partial = _by_mpmath(_differentiated(lambda mp, a, z: mp.gammainc(a, 0, z)))
upper_gamma_partial = _by_mpmath(_differentiated(lambda mp, a, z: mp.gammainc(a, z)))
hyp1f1_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.hyp1f1(*rest), 2))
hyp2f1_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.hyp2f1(*rest), 3))
hyper = _by_mpmath(lambda mp, p, *rest: mp.hyper(rest[: int(p)], rest[int(p) : -1], rest[-1]))
binomial = _by_mpmath("binomial")
rising = _by_mpmath("rf")
factorial2 = _by_mpmath("fac2")
expint = _by_mpmath("expint")
erfinv = _by_mpmath("erfinv")
bessely = _by_mpmath("bessely")
airyai = _by_mpmath(lambda mp, z, derivative=0: mp.airyai(z, int(derivative)))
airybi = _by_mpmath(lambda mp, z, derivative=0: mp.airybi(z, int(derivative)))
sine_integral = _by_mpmath("si")
cosine_integral = _by_mpmath("ci")
ellipk = _by_mpmath("ellipk")
ellipe = _by_mpmath("ellipe")
legendre = _by_mpmath("legendre")
hermite = _by_mpmath("hermite")
laguerre = _by_mpmath(lambda mp, n, z: mp.laguerre(n, 0, z))
chebyshevt = _by_mpmath("chebyt")
chebyshevu = _by_mpmath("chebyu")


_any_lambertw = _by_mpmath(lambda mp, z, branch=0: mp.lambertw(z, int(branch)))


def _lambertw(z: Any, branch: int = 0) -> Any:
    """SciPy's, but for the entries beside the branch point, where it loses digits."""
    found = special.lambertw(z, int(branch), tol=1e-12)
    values, close = np.where(found.imag == 0, found.real, np.nan), ~(abs(found + 1) > 0.002)
    if close.any():
        values[close] = _any_lambertw(np.asarray(z)[close], branch)
    return values[()]


lambertw = _Function(_lambertw, _any_lambertw.precise, ulps=2048)
