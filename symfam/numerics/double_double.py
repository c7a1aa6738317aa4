"""Arithmetic in about 31 digits on whole arrays, a hundred times as fast as mpmath entry by entry.

Constants come from mpmath, so the caller holds it at a precision above 106 bits.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np


class _Double:
    """The unevaluated sum of two floats, of which `low` is below the last place of `high`."""

    __array_ufunc__ = None

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

    @staticmethod
    def rounded(number: Any) -> "_Double":
        """From an mpmath number, or an array of them."""
        high = np.asarray(number, dtype=object).astype(np.float64)
        return _Double(high[()], np.asarray(number - high.astype(object), dtype=object).astype(np.float64)[()])

    @staticmethod
    def chosen(condition: Any, first: "_Double", second: "_Double") -> "_Double":
        return _Double(np.where(condition, first.high, second.high), np.where(condition, first.low, second.low))

    def scaled(self, exponent: Any) -> "_Double":
        return _Double(np.ldexp(self.high, exponent), np.ldexp(self.low, exponent))

    def __abs__(self) -> Any:
        """The magnitude alone, as a float."""
        return abs(self.high)

    def __neg__(self) -> "_Double":
        return _Double(-self.high, -self.low)

    def __add__(self, other: Any) -> "_Double":
        if not isinstance(other, _Double):
            high, low = _two_sum(self.high, other)
            return _normalized(high, low + self.low)
        (high, low), (middle, last) = _two_sum(self.high, other.high), _two_sum(self.low, other.low)
        partial = _normalized(high, low + middle)
        return _normalized(partial.high, partial.low + last)

    def __sub__(self, other: Any) -> "_Double":
        return self + -other

    def __mul__(self, other: Any) -> "_Double":
        other = other if isinstance(other, _Double) else _Double(other)
        (a, b), (c, d), high = _halves(self.high), _halves(other.high), self.high * other.high
        low = a * c - high + a * d + b * c + b * d
        return _normalized(high, low + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: "_Double") -> "_Double":
        quotient = self.high / other.high
        return _normalized(quotient, (self - other * quotient).high / other.high)


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _normalized(large: Any, small: Any) -> _Double:
    high = large + small
    return _Double(high, small - (high - large))


def _halves(a: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits that add up to `a`, so that their products are exact (Veltkamp)."""
    spread = 134217729.0 * a
    high = spread - (spread - a)
    return high, a - high


def _double_series(z: _Double, coefficients: Sequence[Any], wide: int) -> _Double:
    """A polynomial, lowest power first. After the first `wide` terms, floats are enough."""
    total = _Double(np.polyval([float(entry) for entry in reversed(coefficients[wide:])], z.high))
    for coefficient in reversed(coefficients[:wide]):
        total = total * z + _Double.rounded(coefficient)
    return total


@cache
def _exp_constants() -> tuple[_Double, float, _Double, list[Any]]:
    """log 2 with the float that it leaves out, expm1 at the multiples of 1/256, and the Taylor coefficients."""
    from mpmath import mp

    log2 = _Double.rounded(+mp.ln2)
    table = _Double.rounded(np.array([mp.expm1(step / 256) for step in range(-90, 91)]))
    return log2, float(mp.ln2 - log2.high - log2.low), table, [1 / mp.factorial(k) for k in range(1, 11)]


def _double_exp_parts(z: _Double) -> tuple[Any, _Double]:
    """k and p with exp(z) = 2**k (1 + p)."""
    log2, remainder, table, taylor = _exp_constants()
    z = _Double.chosen(abs(z) > 800, _Double(np.sign(z.high) * 800), z)
    k = np.nan_to_num(np.rint(z.high / log2.high))
    z = z - _Double(k) * log2.high - _Double(k) * log2.low - k * remainder
    step = np.nan_to_num(np.rint(z.high * 256)).astype(np.intp)
    z = z - step / 256
    coarse, fine = _Double(table.high[step + 90], table.low[step + 90]), z * _double_series(z, taylor, 5)
    return k.astype(np.intc), coarse + fine + coarse * fine


def _double_exp(z: _Double) -> _Double:
    k, p = _double_exp_parts(z)
    return (p + 1.0).scaled(k)


def _double_expm1(z: _Double) -> _Double:
    k, p = _double_exp_parts(z)
    return p.scaled(k) + (_Double(np.ldexp(1.0, k)) - 1.0)


def _double_log(z: _Double, less_one: _Double | None = None) -> _Double:
    """One step of Newton's method from the float logarithm, after scaling z to near one."""
    k = np.frexp(z.high * 0.75)[1]
    rest = z.scaled(-k) - 1.0
    if less_one is not None:
        rest = _Double.chosen(k == 0, less_one, rest)
    guess = np.log1p(rest.high)
    reached = _double_expm1(_Double(guess))
    return _exp_constants()[0] * k.astype(np.float64) + _normalized(guess, (rest - reached).high / (1 + reached.high))


def _double_log1p(z: _Double) -> _Double:
    return _double_log(z + 1.0, z)


def _double_sqrt(z: _Double) -> _Double:
    root = np.sqrt(z.high)
    return _normalized(root, (z - _Double(root) * root).high / (2 * root))


def _double_sin(z: _Double, quarter_turns: int = 0) -> _Double:
    from mpmath import mp

    half_turns = np.rint(z.high / np.pi + quarter_turns / 2)
    z = z - _Double.rounded(+mp.pi) * (half_turns - quarter_turns / 2)
    series = _double_series(z * z, [(-1) ** k / mp.factorial(2 * k + 1) for k in range(18)], 11)
    return z * series * np.where(abs(half_turns) < 16, 1 - 2 * (half_turns % 2), np.nan)


def _asymptotic_start(z: _Double) -> tuple[list[_Double], _Double]:
    """z, z + 1, ... up to where Stirling's series has 31 digits, and that point."""
    z = _Double.chosen(z.high > 0, z, _Double(np.nan))
    count = int(np.ceil(25 - np.fmin.reduce(z.high, axis=None, initial=25)))
    return [z + float(step) for step in range(count)], z + float(count)


def _double_gammaln(z: _Double) -> _Double:
    from mpmath import mp

    passed, z = _asymptotic_start(z)
    inverse = _Double(1.0) / z
    series = _double_series(inverse * inverse, [mp.bernoulli(k) / (k * (k - 1)) for k in range(2, 28, 2)], 5)
    total = (z - 0.5) * _double_log(z) - z + _Double.rounded(mp.log(2 * mp.pi) / 2) + inverse * series
    if not passed:
        return total
    # Each factor is divided by z, which keeps the product in range.
    product = _Double(1.0)
    for factor in passed:
        product = product * (factor * inverse)
    return total - _double_log(product) - _double_log(z) * float(len(passed))


def _double_digamma(z: _Double) -> _Double:
    from mpmath import mp

    passed, z = _asymptotic_start(z)
    inverse = _Double(1.0) / z
    square = inverse * inverse
    series = _double_series(square, [mp.bernoulli(k) / k for k in range(2, 28, 2)], 5)
    total = _double_log(z) - inverse * 0.5 - square * series
    for term in passed:
        total = total - _Double(1.0) / term
    return total
