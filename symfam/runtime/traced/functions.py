"""The functions of single numbers that formulas call, each under its name in the table of operations.

Where one has two branches, each gets an argument at which it is finite. Neither `abs` nor `maximum` joins them, since
the frameworks give those a slope of their own choosing where the branches meet.
"""

import math
from typing import Any

from symfam.runtime.frameworks.on_jax import _extremes, _frozen, gammaln, special, xp

_INFINITY = math.inf

where = xp.where
exp = xp.exp
expm1 = xp.expm1
log = xp.log
log1p = xp.log1p
sqrt = xp.sqrt
sin = xp.sin
cos = xp.cos
tan = xp.tan
sinh = xp.sinh
cosh = xp.cosh
tanh = xp.tanh
arcsin = xp.arcsin
arccos = xp.arccos
arctan = xp.arctan
arctan2 = xp.arctan2
arcsinh = xp.arcsinh
arccosh = xp.arccosh
arctanh = xp.arctanh
floor = xp.floor
ceil = xp.ceil
sign = xp.sign
mod = xp.remainder
digamma = special.digamma
erf = special.erf
erfc = special.erfc


def _only_where(holds: Any, value: Any) -> Any:
    """The value, through which no derivative flows elsewhere. A NaN from a branch that is not taken stops here."""
    return where(holds, value, _frozen(value))


def _if_sound(sound: Any, value: Any) -> Any:
    """NaN elsewhere, in the derivatives too. A choice would give those as zero."""
    return value * where(sound, xp.ones_like(_frozen(value)), math.nan)


def _without_slope(holds: Any, value: Any) -> Any:
    """The same value, whose derivative is NaN where the condition holds, as that of a length is at zero."""
    zero, offset = where(holds, value - _frozen(value), 0), where(holds, 0, xp.ones_like(_frozen(value)))
    return value + (sqrt(zero * zero + offset) - offset)


def softplus(z: Any) -> Any:
    """log(1 + exp z)"""
    above = z > 0
    return where(above, z, 0) + log1p(exp(where(above, -z, z)))


def expit(z: Any) -> Any:
    above = z > 0
    small = exp(where(above, -z, z))
    return where(above, 1, small) / (1 + small)


def logaddexp(a: Any, b: Any) -> Any:
    above = a > b
    return where(above, a, b) + log1p(exp(where(above, b - a, a - b)))


def log1mexp(z: Any) -> Any:
    """log(1 - exp z), for z < 0."""
    near = z > -1
    return where(near, log(-expm1(where(near, z, -1))), log1p(-exp(where(near, -1, z))))


def _is_single(like: Any) -> bool:
    return float(xp.finfo(like.dtype).eps) > 1e-10


def log_ndtr(z: Any) -> Any:
    """Far in the tail, the asymptotic series. The frameworks' slope there is a ratio of two rounded exponentials."""
    edge = -10 if _is_single(z) else -20
    if _extremes(z)[0] >= edge:
        return special.log_ndtr(z)
    far = z < edge
    t, series = where(far, -z, -edge), xp.ones_like(z)
    for k in range(15, 0, -2):
        series = 1 - k * series / (t * t)
    tail = log(series) - log(t) - t * t / 2 - math.log(2 * math.pi) / 2
    return where(far, tail, special.log_ndtr(where(far, 0, z)))


def _scaled_bessel(order: int, far: Any, z: Any, size: Any) -> Any:
    """Near zero, a power series times exp(-size). `size` is |z| as the formula has it, so that their kinks cancel."""
    near = abs(z) < 0.1
    half = where(near, z, 0) / 2
    series: Any = 1
    for k in range(6, 0, -1):
        series = 1 + series * half * half / (k * (k + order))
    return where(near, (half * series if order else series) * exp(-size), far(where(near, 1, z)))


def i0e(z: Any, size: Any) -> Any:
    return _scaled_bessel(0, special.i0e, z, size)


def i1e(z: Any, size: Any) -> Any:
    return _scaled_bessel(1, special.i1e, z, size)


def xlogy(x: Any, y: Any) -> Any:
    return x * log(where((x == 0) & (y == 0), 1, y))


def _abyss(like: Any) -> float:
    """What stands for log 0, so that a weight of zero can cancel it."""
    return -float(xp.finfo(like.dtype).max) / 1e10


def _log_to_the_end(u: Any) -> Any:
    if _extremes(u)[0] > 0:
        return log(u)
    return where(u == 0, _abyss(u), log(_only_where(u != 0, u)))


def _log1p_to_the_end(u: Any) -> Any:
    if _extremes(u)[0] > -1:
        return log1p(u)
    return where(u == -1, _abyss(u), log1p(_only_where(u != -1, u)))


def _unbounded(value: Any) -> Any:
    """The infinity that a multiple of `_abyss` stands for."""
    huge = -_abyss(value) / 1e10
    if all(abs(end) < huge for end in _extremes(value)):
        return value
    # As a sum, its gradient does not wait for the value.
    return value + _frozen(where(abs(value) > huge, value * math.inf, 0))


def log_factorial(k: Any) -> Any:
    return gammaln(k + 1)


def gamma(z: Any) -> Any:
    return exp(gammaln(z)) * where((z < 0) & (mod(floor(z), 2) == 1), -1, 1)


def trigamma(z: Any) -> Any:
    """By the recurrence and the asymptotic series, which is quicker than JAX's and has more digits than PyTorch's."""
    w = 1 / (z + 9)
    series: Any = 7 / 6
    for bernoulli in (-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6):
        series = bernoulli + w * w * series
    return sum(1 / (z + k) ** 2 for k in range(9)) + w * (1 + w * (0.5 + w * series))


def polygamma(order: int, z: Any) -> Any:
    return (digamma, trigamma)[order](z) if order < 2 else special.polygamma(order, z)


def lambertw(z: Any, branch: Any = 0) -> Any:
    """By Halley's method, from the series at the branch point or from a logarithm. `branch` is 0 or -1."""
    root = sqrt(2 * math.e * _frozen(z) + 2) * (1 + 2 * branch)
    far = where(branch + 0 * z == 0, log1p(_frozen(z)), log(-_frozen(z)) - log(-log(-_frozen(z))))
    w = where(z < -0.25, root * (1 - root / 3) - 1, where(far > 2, far - log(far), far))
    for _ in range(6):
        excess = w - z * exp(-w)
        w = w - excess / (w + 1 - (w + 2) * excess / (2 * w + 2))
    return w
