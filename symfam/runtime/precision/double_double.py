"""Arithmetic in about 31 digits on whole arrays, a hundred times as fast as mpmath entry by entry."""

from typing import Any


class _Double:
    """The unevaluated sum of two floats, of which `low` is below the last place of `high`."""

    __array_ufunc__ = None

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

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
        total = _normalized(high, low + middle)
        return _normalized(total.high, total.low + last)

    def __sub__(self, other: Any) -> "_Double":
        return self + -other

    def __mul__(self, other: Any) -> "_Double":
        other = other if isinstance(other, _Double) else _Double(other)
        (a, b), (c, d), high = _halves(self.high), _halves(other.high), self.high * other.high
        low = a * c - high + a * d + b * c + b * d
        return _normalized(high, low + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: Any) -> "_Double":
        other = other if isinstance(other, _Double) else _Double(other)
        quotient = self.high / other.high
        return _normalized(quotient, (self - other * quotient).high / other.high)


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact error (Knuth)."""
    part = (total := a + b) - a
    return total, (a - (total - part)) + (b - part)


def _normalized(large: Any, small: Any) -> _Double:
    return _Double(high := large + small, small - (high - large))


def _halves(a: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits that add up to `a`, so that their products are exact (Veltkamp)."""
    high = (spread := 134217729.0 * a) - (spread - a)
    return high, a - high
