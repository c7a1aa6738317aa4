"""Numbers that carry a bound on their rounding error, in float64, double-double and mpmath.

A formula is written once, for NumPy. `_reinterpreted` runs the same code on these numbers.
"""

import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from symfam.numerics.double_double import _Double, _double_exp, _double_log

# mpmath keeps its precision and its caches in globals.
_MPMATH_LOCK = threading.RLock()


@contextmanager
def _precision(bits: int) -> Iterator[Any]:
    from mpmath import mp

    with _MPMATH_LOCK, mp.workprec(bits):
        yield mp


# The other forms of each function or constant that formulas use, by its NumPy form.
_FORMS: dict[Any, "_Function"] = {}


class _Function:
    """One function in every arithmetic: NumPy's or SciPy's, mpmath's (by name, or given mp first), double-double.

    The float64 form is right to `ulps` roundings of |value| + `floor`. Where there is none, mpmath stands in.
    """

    def __init__(self, plain: Any, precise: Any, double: Any = None, ulps: float = 2, floor: float = 0) -> None:
        self.plain: Any = plain or self
        self.precise, self.double = precise, double
        self.ulps, self.floor = ulps, floor
        _FORMS[self.plain] = self

    def __call__(self, *values: Any) -> Any:
        with _precision(64) as mp:
            entrywise = np.vectorize(lambda *row: _precise_value(self, 64, *map(mp.mpf, row)), otypes=[object])
            with np.errstate(all="ignore"):
                return entrywise(*values).astype(np.float64)[()]


@lru_cache(maxsize=1024)
def _precise_value(function: _Function, bits: int, *numbers: Any) -> Any:
    """The real value in mpmath, which is at a precision of `bits`, or NaN."""
    from mpmath import libmp, mp

    if any(map(mp.isnan, numbers)):
        return mp.nan
    form = getattr(mp, function.precise) if isinstance(function.precise, str) else partial(function.precise, mp)
    try:
        value = mp.mpc(form(*numbers))
    except (ArithmeticError, ValueError, libmp.NoConvergence):
        return mp.nan
    return value.real if abs(value.imag) <= mp.ldexp(abs(value.real), -bits // 2) else mp.nan


def _precise_exp(mp: Any, z: Any) -> Any:
    """Beyond any float's reach, the exponent of the result would fill the memory."""
    return mp.exp(z if mp.mag(z) < 1200 else z * mp.inf)


def _precise_power(mp: Any, base: Any, exponent: Any) -> Any:
    return base**exponent if mp.mag(exponent) < 1200 else _precise_exp(mp, exponent * mp.log(base))


_POWER = _Function(np.power, _precise_power, lambda base, exponent: _double_exp(exponent * _double_log(base)), ulps=32)


class _Tracked:
    """A float64 value with a running bound on its error. The bound is the integer 0 for an input."""

    __array_ufunc__ = None
    unit: Any = 2.0**-53
    underflow = 2.0**-1022
    divide: Any = operator.truediv

    def __init__(self, value: Any, error: Any = 0) -> None:
        self.value, self.error = value, error

    @classmethod
    def lift(cls, number: Any) -> Any:
        return number if isinstance(number, cls) else cls(np.float64(number) if type(number) is int else number)

    @classmethod
    def ratio(cls, numerator: int, denominator: int) -> Any:
        value = np.float64(numerator / denominator)
        return cls(value, cls.unit * abs(value) + cls.underflow)

    @classmethod
    def constant(cls, function: _Function) -> Any:
        return cls(np.float64(function.plain), function.plain * cls.unit)

    @classmethod
    def where(cls, condition: Any, first: Any, second: Any) -> Any:
        a, b = cls.lift(first), cls.lift(second)
        return cls(np.where(condition, a.value, b.value)[()], np.where(condition, a.error, b.error)[()])

    @classmethod
    def call(cls, function: _Function, values: Sequence[Any]) -> tuple[Any, Any]:
        """The value, and the error that the function itself makes."""
        value = function.plain(*values)
        return value, function.ulps * cls.unit * (abs(value) + function.floor) + cls.underflow

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        """The slope in each inexact argument is measured over a few times its error."""
        operands = [cls.lift(argument) for argument in arguments]
        values = [operand.value for operand in operands]
        value, error = cls.call(function, values)
        for index, operand in enumerate(operands):
            if type(operand.error) is not int:
                moved, _ = cls.call(
                    function, [*values[:index], values[index] + 8 * operand.error, *values[index + 1 :]]
                )
                lost = 1000 * operand.error > abs(operand.value)  # then a flat stretch proves nothing
                error = error + abs(moved - value) / 8 + operand.error * lost
        return cls(value, error).settled(operands, any_operand=True)

    def settled(self, operands: Sequence[Any], any_operand: bool = False) -> Any:
        return self

    def pair(self, other: Any) -> tuple[Any, Any]:
        return self, self.lift(other)

    def side(self) -> Any:
        """Something with the sign of the value."""
        return self.value

    def __add__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value = a.value + b.value
        return type(a)(value, a.error + b.error + a.unit * abs(value)).settled((a, b))

    def __mul__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value = a.value * b.value
        error = a.unit * abs(value) + a.underflow
        if type(a.error) is not int:
            error = error + a.error * (abs(b.value) + b.error)
        if type(b.error) is not int:
            error = error + b.error * abs(a.value)
        return type(a)(value, error).settled((a, b))

    def __truediv__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value, least = type(a).divide(a.value, b.value), abs(b.value) - b.error
        error = type(a).divide(2 * (a.error + abs(value) * b.error), least + abs(least))
        return type(a)(value, error + a.unit * abs(value) + a.underflow).settled((a, b))

    def __pow__(self, other: Any) -> Any:
        if type(other) is not int or not 0 < other <= 64:
            a, b = self.pair(other)
            return a.apply(_POWER, a, b)
        if other == 1:
            return self
        root = self ** (other // 2)
        return root * root * self if other % 2 else root * root

    def __neg__(self) -> Any:
        return type(self)(-self.value, self.error)

    def __abs__(self) -> Any:
        return type(self)(self.where(self < 0, -self, self).value, self.error)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __rtruediv__(self, other: Any) -> Any:
        return self.lift(other) / self

    def __rpow__(self, other: Any) -> Any:
        return self.lift(other) ** self

    def __eq__(self, other: object) -> Any:
        return (self - other).side() == 0

    def __ne__(self, other: object) -> Any:
        return (self - other).side() != 0

    def __lt__(self, other: Any) -> Any:
        return (self - other).side() < 0

    def __le__(self, other: Any) -> Any:
        return (self - other).side() <= 0

    def __gt__(self, other: Any) -> Any:
        return (self - other).side() > 0

    def __ge__(self, other: Any) -> Any:
        return (self - other).side() >= 0

    __radd__, __rmul__ = __add__, __mul__


class _Wide(_Tracked):
    """An array in double-double. What is the same for all entries stays in mpmath until it meets one."""

    unit = 2.0**-103

    @classmethod
    def lift(cls, number: Any) -> Any:
        if isinstance(number, _Precise):
            value = _Double.rounded(number.value)
            return cls(value, float(number.error) + cls.unit * abs(value) + cls.underflow)
        return number if isinstance(number, cls) else cls(_Double(np.asarray(number, dtype=np.float64)[()]))

    @classmethod
    def ratio(cls, numerator: int, denominator: int) -> Any:
        return _Precise.ratio(numerator, denominator)

    @classmethod
    def constant(cls, function: _Function) -> Any:
        return _Precise.constant(function)

    @classmethod
    def where(cls, condition: Any, first: Any, second: Any) -> Any:
        if np.ndim(condition) == 0:
            return first if condition else second
        a, b = cls.lift(first), cls.lift(second)
        return cls(_Double.chosen(condition, a.value, b.value), np.where(condition, a.error, b.error))

    @classmethod
    def call(cls, function: _Function, values: Sequence[Any]) -> tuple[Any, Any]:
        value = function.double(*values)
        return value, 4 * function.ulps * cls.unit * (abs(value) + 8 * function.floor) + cls.underflow

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        if not any(isinstance(argument, cls) for argument in arguments):
            return _Precise.apply(function, *arguments)
        if function.double:
            return super().apply(function, *arguments)
        # Its own rounding is often not the one that matters.
        result = _Tracked.apply(
            function, *(cls.lift(entry).rounded() if isinstance(entry, _Tracked) else entry for entry in arguments)
        )
        return cls(_Double(result.value), result.error)

    def rounded(self) -> _Tracked:
        return _Tracked(self.value.high, self.error + abs(self.value.low))

    def side(self) -> Any:
        return self.value.high


class _Precise(_Tracked):
    """One number in mpmath, at its current precision. Nothing overflows here, so an infinity can be exact."""

    underflow = 0

    @property
    def unit(self) -> Any:
        return +self.value.context.eps

    @staticmethod
    def divide(a: Any, b: Any) -> Any:
        return a / b if b else b.context.nan

    @classmethod
    def lift(cls, number: Any) -> Any:
        from mpmath import mp

        return number if isinstance(number, cls) else cls(mp.mpf(number))

    @classmethod
    def ratio(cls, numerator: int, denominator: int) -> Any:
        return cls.lift(numerator) / denominator

    @classmethod
    def constant(cls, function: _Function) -> Any:
        from mpmath import mp

        return cls(+getattr(mp, function.precise), 4 * mp.eps)

    @classmethod
    def where(cls, condition: Any, first: Any, second: Any) -> Any:
        return cls.lift(first if condition else second)

    @classmethod
    def call(cls, function: _Function, values: Sequence[Any]) -> tuple[Any, Any]:
        from mpmath import mp

        value = _precise_value(function, mp.prec, *values)
        return value, 16 * mp.eps * abs(value)

    def settled(self, operands: Sequence[Any], any_operand: bool = False) -> Any:
        """A value that is not finite is certain if the operands that caused it are."""
        mp = self.value.context
        if not mp.isfinite(self.value):
            causes = (entry for entry in operands if any_operand or not mp.isnormal(entry.value))
            self.error = mp.inf if any(entry.error for entry in causes) else 0
        elif not self.error:
            self.error = 0
        return self

    def pair(self, other: Any) -> tuple[Any, Any]:
        return (other.lift(self), other) if isinstance(other, _Wide) else (self, self.lift(other))

    def side(self) -> Any:
        return np.float64(self.value.context.sign(self.value))

    def __mul__(self, other: Any) -> Any:
        """An exact zero cancels an infinity, as in 0 log 0."""
        a, b = self.pair(other)
        if isinstance(a, _Precise) and not a.value.context.isnan(a.value + b.value):
            for entry in (a, b):
                if not entry.value and not entry.error:
                    return entry
        return super().__mul__(other)

    __rmul__ = __mul__


def _ratio(numerator: int, denominator: int) -> float:
    """A rational number that a float does not hold exactly."""
    return numerator / denominator


@cache
def _reinterpreted(formula: Any, kind: Any) -> Callable[..., Any]:
    """The same code, with each function and constant that it names replaced by its form for this kind of number."""
    special = {np.where: kind.where, _ratio: kind.ratio}
    names, constants = dict(formula.__globals__, _PLAIN=False), {}
    for name in formula.__code__.co_names:
        found = names.get(name)
        if found in special:
            names[name] = special[found]
        elif found in _FORMS and callable(found):
            names[name] = partial(kind.apply, _FORMS[found])
        elif found in _FORMS:
            constants[name] = _FORMS[found]
        elif isinstance(found, FunctionType):
            names[name] = _reinterpreted(found, kind)
    function = FunctionType(formula.__code__, names)

    def run(*arguments: Any) -> Any:
        names.update((name, kind.constant(form)) for name, form in constants.items())
        return function(*arguments)

    return run
