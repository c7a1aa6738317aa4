"""The functions that formulas call, each in float64 and in mpmath, with the error of its float64 form.

A function has the name of its row in the generator's table of operations.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.balls import _Function, _precise_exp

exp = _Function(np.exp, _precise_exp)
expm1 = _Function(np.expm1, lambda mp, z: mp.expm1(z) if abs(z) < 1 else _precise_exp(mp, z) - 1)
log = _Function(np.log, "ln")
log1p = _Function(np.log1p, "log1p")
sqrt = _Function(np.sqrt, "sqrt", ulps=1)
sin = _Function(np.sin, "sin", floor=2**-4)
cos = _Function(np.cos, "cos", floor=2**-4)
tan = _Function(np.tan, "tan", ulps=4)
sinh = _Function(np.sinh, "sinh", ulps=4)
cosh = _Function(np.cosh, "cosh", ulps=4)
tanh = _Function(np.tanh, "tanh", ulps=4)
arcsin = _Function(np.arcsin, "asin", ulps=4)
arccos = _Function(np.arccos, "acos", ulps=4)
arctan = _Function(np.arctan, "atan", ulps=4)
arctan2 = _Function(np.arctan2, "atan2", ulps=4)
arcsinh = _Function(np.arcsinh, "asinh", ulps=4)
arccosh = _Function(np.arccosh, "acosh", ulps=4)
arctanh = _Function(np.arctanh, "atanh", ulps=4)
floor = _Function(np.floor, "floor", ulps=0)
ceil = _Function(np.ceil, "ceil", ulps=0)
sign = _Function(np.sign, "sign", ulps=0)
mod = _Function(np.mod, "fmod", ulps=1)


def _precise_logaddexp(mp: Any, a: Any, b: Any) -> Any:
    with mp.extraprec(mp.prec):
        return max(a, b) + mp.log1p(_precise_exp(mp, -abs(a - b)))


def _softplus(z: Any) -> Any:
    """log(1 + exp z)"""
    return np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))


def _log1mexp(z: Any) -> Any:
    """log(1 - exp z), for z < 0, in a form that cancels at neither end."""
    return -np.log1p(np.exp(z) / (0.0 - np.expm1(z)))


def _precise_log1mexp(mp: Any, z: Any) -> Any:
    return mp.ln(-mp.expm1(z)) if z > -1 else mp.log1p(-_precise_exp(mp, z))


logaddexp = _Function(np.logaddexp, _precise_logaddexp, floor=2**-2)
softplus = _Function(_softplus, lambda mp, z: _precise_logaddexp(mp, z, mp.zero), ulps=4)
log1mexp = _Function(_log1mexp, _precise_log1mexp, ulps=6)
expit = _Function(special.expit, lambda mp, z: 1 / (1 + _precise_exp(mp, -z)), ulps=4)


def _precise_gammaln(mp: Any, z: Any) -> Any:
    return mp.inf if z <= 0 and mp.isint(z) else mp.loggamma(z).real


def _trigamma(z: Any) -> Any:
    return special.zeta(2.0, np.where(z > -1e4, z, np.nan))  # SciPy adds a term for each unit below zero.


def _trigamma_by_series(z: Any) -> Any:
    """For Newton's method. SciPy's zeta takes ten powers for each entry, and wins only on short arrays."""
    if type(z) is not np.ndarray:
        least = z = float(z)
    else:
        least = z.min() if z.size > 128 and z.max() < 1e100 else 0.0
    if not 1e-100 < least < 1e100:
        return _trigamma(z)
    total = 0.0
    while least < 9.0:
        total, z, least = total + 1.0 / (z * z), z + 1.0, least + 1.0
    w = 1.0 / (z * z)
    rest = 1 / 42 - w * (1 / 30 - w * (5 / 66 - w * (691 / 2730 - w * (7 / 6 - w * (3617 / 510)))))
    return np.float64(total + (1.0 + 0.5 / z + w * (1 / 6 - w * (1 / 30 - w * rest))) / z)


@lru_cache(maxsize=1)
def _log_factorials() -> Any:
    return special.gammaln(np.arange(1.0, 16385.0))


def _log_factorial_of_count(k: Any) -> Any:
    """log k! for whole numbers that are not negative; from a table, where it reaches."""
    try:
        return _log_factorials().take(k.astype(np.intp)) if type(k) is np.ndarray else special.gammaln(k + 1)
    except IndexError:
        return special.gammaln(k + 1)


def _log_factorial(k: Any) -> Any:
    are_counts = type(k) is np.ndarray and k.size > 64 and 0 <= k.min() <= k.max() < 16384 and (k == np.floor(k)).all()
    return _log_factorial_of_count(k) if are_counts else special.gammaln(k + 1)


def _lower_gamma(a: Any, z: Any) -> Any:
    share = special.gammainc(a, z)
    return np.where(share > 1e-300, share * special.gamma(a), np.nan)[()]


def _upper_gamma(a: Any, z: Any) -> Any:
    share = special.gammaincc(a, z)
    return np.where(share > 1e-300, share * special.gamma(a), np.nan)[()]


def _log_lower_gamma(a: Any, z: Any) -> Any:
    return _log_incomplete_gamma(special.gammainc(a, z), a, z, lambda k: (a + k - z, (k + 1) * z))


def _log_upper_gamma(a: Any, z: Any) -> Any:
    return _log_incomplete_gamma(special.gammaincc(a, z), a, z, lambda k: (z - a + 2 * k + 1, (k + 1) * (a - k - 1)))


def _log_incomplete_gamma(share: Any, a: Any, z: Any, fraction: Any) -> Any:
    """Where its `share` of the whole underflows, a few levels of a continued `fraction` have all the digits."""
    found, rest = np.log(share) + special.gammaln(a), np.inf
    if not np.any(is_far := (share < 1e-300) & (a > 0)):
        return found
    for whole, above in map(fraction, range(10, -1, -1)):
        rest = whole + above / rest
    return np.where(is_far, a * np.log(z) - z - np.log(rest), found)[()]


gamma = _Function(special.gamma, "gamma", ulps=32)
gammaln = _Function(special.gammaln, _precise_gammaln, ulps=4, floor=1)
digamma = _Function(special.digamma, "digamma", ulps=4, floor=1)
trigamma = _Function(_trigamma_by_series, lambda mp, z: mp.psi(1, z), ulps=16)
polygamma = _Function(special.polygamma, "psi", ulps=32)
log_factorial = _Function(_log_factorial, lambda mp, k: _precise_gammaln(mp, k + 1), ulps=4, floor=1)
lower_gamma = _Function(_lower_gamma, lambda mp, a, z: mp.gammainc(a, 0, z), ulps=2000)
upper_gamma = _Function(_upper_gamma, "gammainc", ulps=2000)


def _precise_erfc(mp: Any, z: Any) -> Any:
    """mpmath's own overflows far out, where the incomplete gamma function does not."""
    return mp.erfc(z) if z < 1e100 else mp.gammainc(0.5, z * z) / mp.sqrt(mp.pi)


def _precise_log_ndtr(mp: Any, z: Any) -> Any:
    with mp.extraprec(40):
        tail = _precise_erfc(mp, abs(z) / mp.sqrt(2)) / 2
        return mp.log(tail) if z < 0 else mp.log1p(-tail)


erf = _Function(special.erf, "erf", ulps=4)
erfc = _Function(special.erfc, _precise_erfc, ulps=512)
erfi = _Function(special.erfi, "erfi", ulps=512)
log_ndtr = _Function(special.log_ndtr, _precise_log_ndtr, ulps=8, floor=2**-4)
exp1 = _Function(special.exp1, "e1", ulps=32)
expi = _Function(special.expi, "ei", ulps=256, floor=2**-4)


def _log_factorial_of_float(k: float) -> float:
    return math.lgamma(k + 1)


def _unless_extreme(value: float) -> float:
    """Python's floats leave their range silently, so a power of one must stay within 17 decades of 1."""
    if not 1e-17 < value < 1e17:
        raise FloatingPointError
    return value


def _exp_of_float(z: float) -> float:
    return _unless_extreme(math.exp(z))


def _power_of_float(base: float, exponent: float) -> float:
    return _unless_extreme(math.pow(base, exponent))


def _softplus_of_float(z: float) -> float:
    return math.log1p(_exp_of_float(z))


def _log1mexp_of_float(z: float) -> float:
    return -math.log1p(_exp_of_float(z) / -math.expm1(z))
