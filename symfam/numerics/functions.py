"""The functions that formulas may call.

A formula that names `log` also gets `_LOG`, which ties NumPy's function to its forms in more digits.
A helper without such a companion is made of the others, and runs in every arithmetic as it stands.
"""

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
    exp1,
    expi,
    expit,
    gamma,
    gammainc,
    gammaincc,
    gammaln,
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
    return zeta(2.0, z)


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
_EXP1 = _Function(exp1, "e1", ulps=32)
_EXPI = _Function(expi, "ei", ulps=256, floor=2**-4)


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
