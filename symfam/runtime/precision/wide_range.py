"""Floats with an exponent of their own, for arrays in which a formula overflows on its way to a value."""

from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.balls import _Ball, _Constant, _Function
from symfam.runtime.precision.functions import _softplus


class _Scaled:
    """mantissa * 2**exponent. The exponent is a whole float, so nothing overflows."""

    __array_ufunc__ = None

    def __init__(self, mantissa: Any, exponent: Any = 0.0) -> None:
        self.mantissa, shift = np.frexp(np.asarray(mantissa, dtype=np.float64))
        self.exponent = np.where(self.mantissa == 0, -1e300, exponent + shift)

    @staticmethod
    def of(number: Any) -> "_Scaled":
        return number if isinstance(number, _Scaled) else _Scaled(number)

    @staticmethod
    def exp(z: Any) -> "_Scaled":
        """NaN where sums of exponents could no longer be exact."""
        whole = np.where(abs(z) < 1e13, np.rint(z / np.log(2)), np.nan)
        return _Scaled(np.exp(z - whole * np.log(2)), whole)

    @staticmethod
    def where(holds: Any, first: Any, second: Any) -> "_Scaled":
        a, b = _Scaled.of(first), _Scaled.of(second)
        return _Scaled(np.where(holds, a.mantissa, b.mantissa), np.where(holds, a.exponent, b.exponent))

    def log(self) -> Any:
        return np.log(self.mantissa) + self.exponent * np.log(2)

    def rounded(self, unit: Any = 0.0) -> Any:
        """As a float, in multiples of 2**unit."""
        return np.ldexp(self.mantissa, np.clip(self.exponent - unit, -2000, 2000).astype(np.intc))

    def __abs__(self) -> "_Scaled":
        return _Scaled(abs(self.mantissa), self.exponent)

    def __neg__(self) -> "_Scaled":
        return _Scaled(-self.mantissa, self.exponent)

    def __add__(self, other: Any) -> "_Scaled":
        other = _Scaled.of(other)
        unit = np.maximum(self.exponent, other.exponent)
        return _Scaled(self.rounded(unit) + other.rounded(unit), unit)

    def __sub__(self, other: Any) -> "_Scaled":
        return self + -other

    def __mul__(self, other: Any) -> "_Scaled":
        other = _Scaled.of(other)
        return _Scaled(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: Any) -> "_Scaled":
        other = _Scaled.of(other)
        return _Scaled(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __gt__(self, other: Any) -> Any:
        return (self - other).mantissa > 0

    __radd__, __rmul__ = __add__, __mul__


def _unless_small(z: _Scaled) -> _Scaled:
    return abs(z) * np.where(z.exponent > 0, 1, np.nan)


def _scaled_exp1(z: Any) -> Any:
    """exp(z) exp1(z) where exp1 underflows, by its asymptotic series."""
    return np.polyval([-5040, 720, -120, 24, -6, 2, -1, 1, 0], np.where(z > 600, 1 / z, np.nan))


# Past their range in floats: each function's value, and the number of roundings that it may be off by.
_PAST_RANGE: dict[Any, Any] = {
    np.exp: lambda z: (_Scaled.exp(z.rounded()), abs(z)),
    np.expm1: lambda z: (_Scaled.exp(z.rounded()) - 1, _unless_small(z)),
    np.cosh: lambda z: (_Scaled.exp(abs(z.rounded())) / 2, abs(z)),
    np.sinh: lambda z: (_Scaled.exp(abs(z.rounded())) / (2 * np.sign(z.mantissa)), _unless_small(z)),
    np.sqrt: lambda z: (_Scaled.exp(size := z.log() / 2), abs(size)),
    np.log: lambda z: (_Scaled(z.log()), 1),
    np.log1p: lambda z: (_Scaled.where(z.exponent < 0, z, _Scaled(z.log())), 1),
    _softplus: lambda z: (_Scaled.where(z > 0, z, _Scaled.exp(z.rounded())), _unless_small(z) * ~(z > 0)),
    special.exp1: lambda z: (_Scaled.exp(-z.rounded()) * _scaled_exp1(z.rounded()), _unless_small(z)),
    np.power: lambda z, k: (_Scaled.exp(size := k.rounded() * z.log()), abs(size) + abs(k)),
}


class _Ranged(_Ball):
    """An array of `_Scaled` numbers, with its error as another."""

    underflow = 0

    @classmethod
    def lift(cls, number: Any) -> Any:
        number = _Ball.lift(number) if isinstance(number, _Constant) else number
        if type(number) is _Ball:
            return cls(_Scaled(number.value), _Scaled(number.error))
        return number if isinstance(number, cls) else cls(_Scaled(number))

    entered = lift

    @classmethod
    def where(cls, holds: Any, first: Any, second: Any) -> Any:
        return cls(_Scaled.where(holds, first.value, second.value), _Scaled.where(holds, first.error, second.error))

    @classmethod
    def call(cls, function: _Function, *values: Any) -> tuple[Any, Any]:
        floats = [np.where((abs(z.exponent) < 1000) | (z.mantissa == 0), z.rounded(), np.nan) for z in values]
        if len(values) == 1 and (huge := values[0].exponent >= 1000).any():
            # A function with a limit other than zero, as tanh has, reaches it long before.
            end = values[0].mantissa * np.inf
            floats = [np.where(huge & (abs(limit := function.plain(end)) < np.inf) & (limit != 0), end, floats[0])]
        result = cls.lift(_Ball(*_Ball.call(function, *floats)))
        if function.plain in _PAST_RANGE:
            value, roundings = _PAST_RANGE[function.plain](*values)
            past = cls(value, 4 * cls.unit * (roundings + 1) * abs(value))
            result = cls.where(abs(result.value.exponent + result.value.mantissa) < 1000, result, past)
        return result.value, result.error

    def side(self) -> Any:
        return self.value.mantissa

    def rounded(self) -> _Ball:
        """In floats. Where the value surely overflows, the infinity is exact."""
        overflows = (self.value.exponent > 1026) & (abs(self.value) > 2 * _Scaled.of(self.error))
        return _Ball(self.value.rounded(), np.where(overflows, 0, _Scaled.of(self.error).rounded()))
