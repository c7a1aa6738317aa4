"""Balls of double-double numbers, and functions to 31 digits.

Constants come from mpmath, so the caller holds it at a precision above 106 bits.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.balls import _Ball, _Constant, _entrywise, _Function, _mpmath, _Precise
from symfam.runtime.precision.double_double import _Double, _normalized
from symfam.runtime.precision.functions import _log1mexp, _log_factorial, _softplus


def _rounded_to_double(number: Any) -> _Double:
    """From an mpmath number, or an array of them."""
    high = np.asarray(_entrywise(float, number), float)[()]
    low = _entrywise(lambda whole, part: float(whole - float(part)), number, high)
    return _Double(high, np.asarray(low, float)[()])


def _chosen(condition: Any, first: _Double, second: _Double) -> _Double:
    return _Double(np.where(condition, first.high, second.high), np.where(condition, first.low, second.low))


def _times_power_of_two(z: _Double, exponent: Any) -> _Double:
    return _Double(np.ldexp(z.high, exponent), np.ldexp(z.low, exponent))


class _Wide(_Ball):
    """An array in double-double. What is the same for all entries stays in mpmath until it meets one."""

    unit = 2.0**-103

    @classmethod
    def lift(cls, number: Any) -> Any:
        if isinstance(number, _Precise | _Constant):
            value = _rounded_to_double((ball := _Precise.lift(number)).value)
            return cls(value, np.asarray(ball.error, float) + cls.unit * abs(value) + cls.underflow)
        return number if isinstance(number, cls) else cls(_Double(np.asarray(number, dtype=np.float64)[()]))

    @classmethod
    def entered(cls, value: Any) -> Any:
        return cls.lift(value) if np.ndim(value) else _Precise.lift(value)

    @classmethod
    def where(cls, holds: Any, a: Any, b: Any) -> Any:
        return cls(_chosen(holds, a.value, b.value), np.where(holds, a.error, b.error))

    @classmethod
    def call(cls, function: _Function, *values: Any) -> tuple[Any, Any]:
        value = _DOUBLE_FORMS[function.plain](*values)
        return value, 4 * function.ulps * cls.unit * (abs(value) + 8 * function.floor) + cls.underflow

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        if function.plain in _DOUBLE_FORMS:
            return super().apply(function, *arguments)
        # Its own rounding is often not the one that matters.
        result = _Ball.apply(function, *(cls.lift(z).rounded() if isinstance(z, _Ball) else z for z in arguments))
        return cls(_Double(result.value), result.error)

    def rounded(self) -> _Ball:
        return _Ball(self.value.high, self.error + abs(self.value.low))

    def side(self) -> Any:
        return self.value.high


def _double_series(z: _Double, coefficients: Sequence[Any], wide: int) -> _Double:
    """A polynomial, lowest power first. After the first `wide` terms, floats are enough."""
    total = _Double(np.polyval([float(entry) for entry in reversed(coefficients[wide:])], z.high))
    for coefficient in reversed(coefficients[:wide]):
        total = total * z + _rounded_to_double(coefficient)
    return total


@lru_cache(maxsize=1)
def _exp_constants() -> tuple[_Double, float, _Double, list[Any]]:
    """log 2 with the float that it leaves out, expm1 at the multiples of 1/256, and the Taylor coefficients."""
    mp = _mpmath()
    log2 = _rounded_to_double(+mp.ln2)
    table = _rounded_to_double(np.array([mp.expm1(step / 256) for step in range(-90, 91)]))
    return log2, float(mp.ln2 - log2.high - log2.low), table, [1 / mp.factorial(k) for k in range(1, 11)]


def _double_exp_parts(z: _Double) -> tuple[Any, _Double]:
    """k and p with exp(z) = 2**k (1 + p)."""
    log2, remainder, table, taylor = _exp_constants()
    z = _chosen(abs(z) > 800, _Double(np.sign(z.high) * 800), z)
    k = np.nan_to_num(np.rint(z.high / log2.high))
    z = z - _Double(k) * log2.high - _Double(k) * log2.low - k * remainder
    step = np.nan_to_num(np.rint(z.high * 256)).astype(np.intp)
    z = z - step / 256
    coarse, fine = _Double(table.high[step + 90], table.low[step + 90]), z * _double_series(z, taylor, 5)
    return k.astype(np.intc), coarse + fine + coarse * fine


def _double_exp(z: _Double) -> _Double:
    k, p = _double_exp_parts(z)
    return _times_power_of_two(p + 1.0, k)


def _double_expm1(z: _Double) -> _Double:
    k, p = _double_exp_parts(z)
    return _times_power_of_two(p, k) + (_Double(np.ldexp(1.0, k)) - 1.0)


def _double_log(z: _Double, less_one: _Double | None = None) -> _Double:
    """One step of Newton's method from the float logarithm, after scaling z to near one."""
    k = np.frexp(z.high * 0.75)[1]
    rest = _times_power_of_two(z, -k) - 1.0
    if less_one is not None:
        rest = _chosen(k == 0, less_one, rest)
    guess = np.log1p(rest.high)
    reached = _double_expm1(_Double(guess))
    return _exp_constants()[0] * k.astype(np.float64) + _normalized(guess, (rest - reached).high / (1 + reached.high))


def _double_log1p(z: _Double) -> _Double:
    return _double_log(z + 1.0, z)


def _double_sqrt(z: _Double) -> _Double:
    root = np.sqrt(z.high)
    return _normalized(root, (z - _Double(root) * root).high / (2 * root))


def _double_sin(z: _Double, quarter_turns: int = 0) -> _Double:
    mp = _mpmath()
    half_turns = np.rint(z.high / np.pi + quarter_turns / 2)
    z = z - _rounded_to_double(+mp.pi) * (half_turns - quarter_turns / 2)
    series = _double_series(z * z, [(-1) ** k / mp.factorial(2 * k + 1) for k in range(18)], 11)
    return z * series * np.where(abs(half_turns) < 16, 1 - 2 * (half_turns % 2), np.nan)


def _asymptotic_start(z: _Double) -> tuple[list[_Double], _Double]:
    """z, z + 1, ... up to where Stirling's series has 31 digits, and that point."""
    z = _chosen(z.high > 0, z, _Double(np.nan))
    count = int(np.ceil(25 - np.fmin.reduce(z.high, axis=None, initial=25)))
    return [z + float(step) for step in range(count)], z + float(count)


def _double_gammaln(z: _Double) -> _Double:
    mp = _mpmath()
    passed, z = _asymptotic_start(z)
    inverse = _Double(1.0) / z
    series = _double_series(inverse * inverse, [mp.bernoulli(k) / (k * (k - 1)) for k in range(2, 28, 2)], 5)
    total = (z - 0.5) * _double_log(z) - z + _rounded_to_double(mp.log(2 * mp.pi) / 2) + inverse * series
    if not passed:
        return total
    # Each factor is divided by z, which keeps the product in range.
    product = _Double(1.0)
    for factor in passed:
        product = product * (factor * inverse)
    return total - _double_log(product) - _double_log(z) * float(len(passed))


def _double_digamma(z: _Double) -> _Double:
    mp = _mpmath()
    passed, z = _asymptotic_start(z)
    inverse = _Double(1.0) / z
    square = inverse * inverse
    series = _double_series(square, [mp.bernoulli(k) / k for k in range(2, 28, 2)], 5)
    total = _double_log(z) - inverse * 0.5 - square * series
    for term in passed:
        total = total - _Double(1.0) / term
    return total


def _double_ive(order: int, z: _Double) -> _Double:
    """exp(-z) I(z) of order 0 or 1, for z >= 0: by its power series, and from 40 on by its asymptotic one."""
    mp, far = _mpmath(), z.high >= 40
    near_z, far_z = _chosen(far | (z.high < 0), _Double(np.nan), z), _chosen(far, z, _Double(np.nan))
    powers = [1 / (mp.factorial(k) * mp.factorial(k + order)) for k in range(1 if np.all(far) else 76)]
    series = _double_series(near_z * near_z / 4.0, powers, len(powers)) * _double_exp(-near_z)
    count = 8 if np.all(~far | (z.high > 1e5)) else 64
    falling = [mp.rf(0.5 - order, k) * mp.rf(0.5 + order, k) / (mp.factorial(k) * 2**k) for k in range(count)]
    asymptotic = _double_series(_Double(1.0) / far_z, falling, count) / _double_sqrt(
        far_z * _rounded_to_double(2 * mp.pi)
    )
    return _chosen(far, asymptotic, series * (near_z / 2.0) if order else series)


def _double_logaddexp(a: _Double, b: _Double) -> _Double:
    larger = a.high > b.high
    return _chosen(larger, a, b) + _double_log1p(_double_exp(_chosen(larger, b - a, a - b)))


# By the float64 form of each function. The generator keeps the rows of those that a module has.
_DOUBLE_FORMS: dict[Any, Any] = {
    np.exp: _double_exp,
    np.expm1: _double_expm1,
    np.log: _double_log,
    np.log1p: _double_log1p,
    np.sqrt: _double_sqrt,
    np.power: lambda base, exponent: _double_exp(exponent * _double_log(base)),
    np.sin: _double_sin,
    np.cos: lambda z: _double_sin(z, 1),
    np.sign: lambda z: _Double(np.sign(z.high)),
    np.logaddexp: _double_logaddexp,
    special.expit: lambda z: _Double(1.0) / (_double_exp(-z) + 1.0),
    special.gammaln: _double_gammaln,
    special.digamma: _double_digamma,
    special.i0e: lambda z: _double_ive(0, z),
    special.i1e: lambda z: _double_ive(1, z),
    _log_factorial: lambda k: _double_gammaln(k + 1.0),
    _softplus: lambda z: _double_logaddexp(z, _Double(0.0)),
    _log1mexp: lambda z: _chosen(z.high > -1, _double_log(-_double_expm1(z)), _double_log1p(-_double_exp(z))),
}
