"""The functions that formulas may call.

A formula that names `log` also gets `_LOG`, which ties NumPy's function to its forms in more digits.
A helper without such a companion is made of the others, and runs in every arithmetic as it stands.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import (  # noqa: F401
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    ceil,
    cos,
    cosh,
    exp,
    expm1,
    floor,
    inf,
    log,
    log1p,
    logaddexp,
    mod,
    nan,
    pi,
    power,
    sign,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    where,
)
from scipy.special import (
    digamma,
    erf,
    erfc,
    erfi,
    expi,
    expit,
    gamma,
    gammainc,
    gammaincc,
    gammaln,
    i0e,
    i1e,
    ive,
    jv,
    k0e,
    k1e,
    kve,
    lambertw,
    log_ndtr,
    polygamma,
    zeta,
)

from symfam.numerics.arithmetic import _Function, _precise_exp
from symfam.numerics.double_double import (
    _Double,
    _double_digamma,
    _double_exp,
    _double_expm1,
    _double_gammaln,
    _double_log,
    _double_log1p,
    _double_sin,
    _double_sqrt,
)
from symfam.numerics.exact import _every, _least, _most

_PI = _Function(pi, "pi")
_euler_gamma = np.euler_gamma
_EULER_GAMMA = _Function(_euler_gamma, "euler")

_EXP = _Function(exp, _precise_exp, _double_exp)
_EXPM1 = _Function(expm1, lambda mp, z: mp.expm1(z) if abs(z) < 1 else _precise_exp(mp, z) - 1, _double_expm1)
_LOG = _Function(log, "ln", _double_log)
_LOG1P = _Function(log1p, "log1p", _double_log1p)
_SQRT = _Function(sqrt, "sqrt", _double_sqrt, ulps=1)
_SIN = _Function(sin, "sin", _double_sin, floor=2**-4)
_COS = _Function(cos, "cos", lambda z: _double_sin(z, 1), floor=2**-4)
_TAN = _Function(tan, "tan", ulps=4)
_SINH = _Function(sinh, "sinh", ulps=4)
_COSH = _Function(cosh, "cosh", ulps=4)
_TANH = _Function(tanh, "tanh", ulps=4)
_ARCSIN = _Function(arcsin, "asin", ulps=4)
_ARCCOS = _Function(arccos, "acos", ulps=4)
_ARCTAN = _Function(arctan, "atan", ulps=4)
_ARCTAN2 = _Function(arctan2, "atan2", ulps=4)
_ARCSINH = _Function(arcsinh, "asinh", ulps=4)
_ARCCOSH = _Function(arccosh, "acosh", ulps=4)
_ARCTANH = _Function(arctanh, "atanh", ulps=4)
_FLOOR = _Function(floor, "floor", ulps=0)
_CEIL = _Function(ceil, "ceil", ulps=0)
_SIGN = _Function(sign, "sign", lambda z: _Double(sign(z.high)), ulps=0)
_MOD = _Function(mod, "fmod", ulps=1)


def _precise_logaddexp(mp: Any, a: Any, b: Any) -> Any:
    with mp.extraprec(mp.prec):
        return max(a, b) + mp.log1p(_precise_exp(mp, -abs(a - b)))


def _double_logaddexp(a: _Double, b: _Double) -> _Double:
    larger = a.high > b.high
    return _Double.chosen(larger, a, b) + _double_log1p(_double_exp(_Double.chosen(larger, b - a, a - b)))


_LOGADDEXP = _Function(logaddexp, _precise_logaddexp, _double_logaddexp, floor=2**-2)


def _softplus(z: Any) -> Any:
    """log(1 + exp z)"""
    return where(z > 0, z, 0) + log1p(exp(-abs(z)))


def _log1mexp(z: Any) -> Any:
    """log(1 - exp z), for z < 0. Each branch is kept away from where it has no value."""
    near = z > -1
    return where(near, log(-expm1(z)), log1p(-exp(where(near, -1, z))))


_EXPIT = _Function(
    expit, lambda mp, z: 1 / (1 + _precise_exp(mp, -z)), lambda z: _Double(1.0) / (_double_exp(-z) + 1.0), ulps=4
)


def _precise_gammaln(mp: Any, z: Any) -> Any:
    return mp.inf if z <= 0 and mp.isint(z) else mp.loggamma(z).real


_GAMMA = _Function(gamma, "gamma", ulps=32)
_GAMMALN = _Function(gammaln, _precise_gammaln, _double_gammaln, ulps=4, floor=1)
_DIGAMMA = _Function(digamma, "digamma", _double_digamma, ulps=4, floor=1)
_POLYGAMMA = _Function(polygamma, "psi", ulps=32)
_ZETA = _Function(zeta, "zeta", ulps=32)


def _trigamma(z: Any) -> Any:
    return zeta(2, z)


_TRIGAMMA = _Function(_trigamma, lambda mp, z: mp.psi(1, z), ulps=8)


@cache
def _log_factorials() -> Any:
    return gammaln(np.arange(1.0, 16385.0))


def _log_factorial(k: Any) -> Any:
    """log k! for integers; from a table, where it reaches."""
    if type(k) is np.ndarray and k.size > 64 and _least(k) >= 0 and _most(k) < 16384:
        whole = k.astype(np.intp)
        if _every(whole == k):
            return _log_factorials().take(whole)
    return gammaln(k + 1)


_LOG_FACTORIAL = _Function(
    _log_factorial, lambda mp, k: _precise_gammaln(mp, k + 1), lambda k: _double_gammaln(k + 1.0), ulps=4, floor=1
)


def _lower_gamma(a: Any, z: Any) -> Any:
    share = gammainc(a, z)
    return where(share > 1e-300, share * gamma(a), nan)[()]


def _upper_gamma(a: Any, z: Any) -> Any:
    share = gammaincc(a, z)
    return where(share > 1e-300, share * gamma(a), nan)[()]


_LOWER_GAMMA = _Function(_lower_gamma, lambda mp, a, z: mp.gammainc(a, 0, z), ulps=2000)
_UPPER_GAMMA = _Function(_upper_gamma, "gammainc", ulps=2000)


def _precise_erfc(mp: Any, z: Any) -> Any:
    """mpmath's own overflows far out, where the incomplete gamma function does not."""
    return mp.erfc(z) if z < 1e100 else mp.gammainc(0.5, z * z) / mp.sqrt(mp.pi)


def _precise_log_ndtr(mp: Any, z: Any) -> Any:
    with mp.extraprec(40):
        tail = _precise_erfc(mp, abs(z) / mp.sqrt(2)) / 2
        return mp.log(tail) if z < 0 else mp.log1p(-tail)


_ERF = _Function(erf, "erf", ulps=4)
_ERFC = _Function(erfc, _precise_erfc, ulps=512)
_ERFI = _Function(erfi, "erfi", ulps=512)
_LOG_NDTR = _Function(log_ndtr, _precise_log_ndtr, ulps=8, floor=2**-4)
_EXPI = _Function(expi, "ei", ulps=256, floor=2**-4)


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


_I0E = _Function(i0e, lambda mp, z: _precise_ive(mp, 0, z), ulps=8)
_I1E = _Function(i1e, lambda mp, z: _precise_ive(mp, 1, z), ulps=16)
_IVE = _Function(ive, _precise_ive, ulps=1024)
_K0E = _Function(k0e, lambda mp, z: _precise_kve(mp, 0, z), ulps=16)
_K1E = _Function(k1e, lambda mp, z: _precise_kve(mp, 1, z), ulps=16)
_KVE = _Function(kve, _precise_kve, ulps=1024)
_JV = _Function(jv, "besselj", ulps=1024, floor=2**-4)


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
        end = 2 * arcsinh(sqrt((60 + size * end) / (2 * z)))
    step, total = end / 192, 0.0
    for nodes in np.arange(0.5, 192).reshape(6, -1):
        t = step * nodes
        with np.errstate(under="ignore"):
            mirror = -expm1(-2 * size * t) if n % 2 else 1 + exp(-2 * size * t)
            total += (t**n * exp(size * t - 2 * z * sinh(t / 2) ** 2) * mirror).sum(axis=-1, keepdims=True)
    fine = (step < 0.2) & (step**2 * np.hypot(size, z) < 0.3)
    return where(fine, total * step / 2, nan)[..., 0] * (sign(order) if n % 2 else 1)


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


_KVE_PARTIAL = _Function(_kve_partial, lambda mp, n, order, z: _precise_kve(mp, order, z, n), ulps=1024)

_ive_partial = _Function(None, _differentiated(_precise_ive))
_zeta_partial = _Function(None, lambda mp, n, s, a: mp.zeta(s, a, int(n)))
_any_polylog = _Function(
    None, lambda mp, n, s, z: _differentiated(_precise_polylog)(mp, n, s, z) if n else _precise_polylog(mp, s, z)
)


def _polylog_partial(n: int, s: Any, z: Any) -> Any:
    """The n-th derivative in s: by the power series in floats, where a million terms are enough."""

    def summed(s: float, z: float) -> Any:
        count = (60 + 8 * max(-s, 0) + max(s, 0) * bool(n)) / -np.log(z) if 0 < z < 1 and abs(s) < 50 else inf
        if count > 1e6:
            return _any_polylog(n, s, z)
        k = np.arange(1.0, count + 3)
        with np.errstate(under="ignore"):
            return np.sum(z**k * k**-s * (-np.log(k)) ** n)

    return np.vectorize(summed, otypes=[float])(s, z)[()]


def _polylog(s: Any, z: Any) -> Any:
    return _polylog_partial(0, s, z)


_POLYLOG = _Function(_polylog, _precise_polylog, ulps=16)
_POLYLOG_PARTIAL = _Function(_polylog_partial, _any_polylog.precise, ulps=16)
_lerchphi = _Function(None, "lerchphi")
_lerchphi_partial = _Function(None, _differentiated(lambda mp, s, z, a: mp.lerchphi(z, s, a)))
_lower_gamma_partial = _Function(None, _differentiated(lambda mp, a, z: mp.gammainc(a, 0, z)))
_upper_gamma_partial = _Function(None, _differentiated(lambda mp, a, z: mp.gammainc(a, z)))
_hyp1f1_partial = _Function(None, _differentiated(lambda mp, *rest: mp.hyp1f1(*rest), 2))
_hyp2f1_partial = _Function(None, _differentiated(lambda mp, *rest: mp.hyp2f1(*rest), 3))
_hyper = _Function(None, lambda mp, p, *rest: mp.hyper(rest[: int(p)], rest[int(p) : -1], rest[-1]))
_binomial = _Function(None, "binomial")
_rising = _Function(None, "rf")
_factorial2 = _Function(None, "fac2")
_expint = _Function(None, "expint")
_erfinv = _Function(None, "erfinv")
_bessely = _Function(None, "bessely")
_airyai = _Function(None, lambda mp, z, derivative=0: mp.airyai(z, int(derivative)))
_airybi = _Function(None, lambda mp, z, derivative=0: mp.airybi(z, int(derivative)))
_sine_integral = _Function(None, "si")
_cosine_integral = _Function(None, "ci")
_ellipk = _Function(None, "ellipk")
_ellipe = _Function(None, "ellipe")
_legendre = _Function(None, "legendre")
_hermite = _Function(None, "hermite")
_laguerre = _Function(None, lambda mp, n, z: mp.laguerre(n, 0, z))
_chebyshevt = _Function(None, "chebyt")
_chebyshevu = _Function(None, "chebyu")


_any_lambertw = _Function(None, lambda mp, z, branch=0: mp.lambertw(z, int(branch)))


def _lambertw(z: Any, branch: int = 0) -> Any:
    """SciPy's, but for the entries beside the branch point, where it loses digits."""
    found = lambertw(z, int(branch), tol=1e-12)
    values, close = np.where(found.imag == 0, found.real, nan), ~(abs(found + 1) > 0.002)
    if close.any():
        values[close] = _any_lambertw(np.asarray(z)[close], branch)
    return values[()]


_LAMBERTW = _Function(_lambertw, _any_lambertw.precise, ulps=2048)


def _solved(size: int, *entries: Any) -> tuple[Any, ...]:
    """The solution of a positive definite system, given as its upper triangle by rows and then the right side."""
    remaining = iter(entries)
    rows: list[list[Any]] = [[None] * row + [next(remaining) for _ in range(row, size)] for row in range(size)]
    side = list(remaining)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = rows[pivot][row] / rows[pivot][pivot]
            side[row] = side[row] - factor * side[pivot]
            for column in range(row, size):
                rows[row][column] = rows[row][column] - factor * rows[pivot][column]
    for row in reversed(range(size)):
        side[row] = (side[row] - sum(rows[row][k] * side[k] for k in range(row + 1, size))) / rows[row][row]
    return tuple(side)
