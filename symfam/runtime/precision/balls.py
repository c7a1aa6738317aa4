"""Numbers that carry a bound on their rounding error, in float64 and in mpmath.

A formula is written once, with operators and the functions of `functions`. Given balls, it returns balls.
"""

import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _each

_LEAST_DOUBT = 1e-300
# These span the range of floats, so two sides that they cannot tell apart are taken as equal.
_BITS_OF_A_TIE = 1280

_MPMATH_LOCK = threading.RLock()
_REALS = frozenset((int, float, np.float64))


@lru_cache(maxsize=1)
def _mpmath() -> Any:
    """A context of this module's own, so that the program's precision is neither read nor set."""
    from mpmath import MPContext

    return MPContext()


@contextmanager
def _precision(bits: int) -> Iterator[Any]:
    with _MPMATH_LOCK, _mpmath().workprec(bits), np.errstate(all="ignore"):
        yield _mpmath()


def _entrywise(function: Callable[..., Any], *values: Any) -> Any:
    """A function of mpmath numbers, on single ones or on arrays of them."""
    return np.frompyfunc(function, len(values), 1)(*values) if np.ndarray in map(type, values) else function(*values)


class _Constant(float):
    """A number that no float holds. `precise()` gives it as a ball in mpmath."""

    precise: Callable[[], Any]

    def __new__(cls, value: float, precise: Callable[[], Any]) -> "_Constant":
        constant = super().__new__(cls, value)
        constant.precise = precise
        return constant

    def __neg__(self) -> "_Constant":
        return _Constant(-float(self), lambda: -self.precise())


class _Function:
    """One function in every arithmetic: NumPy's or SciPy's, and mpmath's (by name, or given the context first).

    The float64 form is right to `ulps` roundings of |value| + `floor`.
    """

    def __init__(self, plain: Any, precise: Any, ulps: float = 2, floor: float = 0) -> None:
        self.plain, self.precise, self.ulps, self.floor = plain, precise, ulps, floor

    def __call__(self, first: Any, *others: Any) -> Any:
        if not others and (type(first) is np.float64 or not isinstance(first, _Ball)):
            return self.plain(first)
        kind = _kind_of((first, *others))
        return kind.apply(self, first, *others) if kind else self.plain(first, *others)


@lru_cache(maxsize=1024)
def _precise_value(precise: Any, bits: int, *numbers: Any) -> Any:
    """The value in mpmath, which is at a precision of `bits`. Where real numbers have no real value, it is NaN."""
    mp = _mpmath()
    form = getattr(mp, precise) if isinstance(precise, str) else partial(precise, mp)
    try:
        value = mp.nan if any(map(mp.isnan, numbers)) else mp.mpc(form(*numbers))
    except (ArithmeticError, ValueError, mp.NoConvergence):
        return mp.nan
    if mp.mpc in map(type, numbers):
        return value
    return value.real if abs(value.imag) <= mp.ldexp(abs(value.real), -bits // 2) else mp.nan


def _precise_exp(mp: Any, z: Any) -> Any:
    """Beyond any float's reach, the exponent of the result would fill the memory."""
    return mp.exp(z if mp.mag(z) < 1200 else z * mp.inf)


def _precise_power(mp: Any, base: Any, exponent: Any) -> Any:
    return base**exponent if mp.mag(exponent) < 1200 else _precise_exp(mp, exponent * mp.log(base))


power = _Function(np.power, _precise_power, ulps=32)


def _kind_of(values: Any) -> Any:
    """The arithmetic in which these meet. What is the same for all entries may be in mpmath beside an array."""
    kind = None
    for value in values:
        if isinstance(value, _Ball) and kind in (None, _Precise):
            kind = type(value)
    return kind


def where(condition: Any, first: Any, second: Any) -> Any:
    if type(condition) is np.bool_ and np.float64 in (kinds := {type(first), type(second)}) and kinds <= _REALS:
        return np.float64(first if condition else second)  # NumPy's own takes twenty times as long.
    kind, holds = _kind_of((condition, first, second)), getattr(condition, "value", condition)
    if not kind:
        return np.where(holds, first, second)
    a, b = kind.lift(first), kind.lift(second)
    found = kind.where(holds, a, b)
    if (unsure := getattr(condition, "unsure", False)) is False:
        return found
    gap = a - b  # The other case may be the true one.
    return kind.where(unsure, kind(found.value, found.error + gap.error + abs(gap.value)), found)


def _comparison(holds: Callable[[Any, Any], Any]) -> Any:
    """The result is a ball of truth values, so that `where` knows the arithmetic."""

    def compare(a: Any, b: Any) -> Any:
        gap = a - b
        return type(gap).truth(holds(gap.side(), 0), gap.may_change_side())

    return compare


def _connective(join: Callable[[Any, Any], Any]) -> Any:
    def connect(a: Any, b: Any) -> Any:
        other, unsure = getattr(b, "value", b), getattr(b, "unsure", False)
        found = join(a.value, other)
        if a.unsure is unsure is False:
            return _kind_of((a, b))(found)
        least, most = join(a.value > a.unsure, other > unsure), join(a.value | a.unsure, other | unsure)
        return _kind_of((a, b)).truth(found, least != most)

    return connect


class _Ball:
    """Floats with a running bound on their error. The bound is the integer 0 for an input."""

    __array_ufunc__ = None
    unit: Any = 2.0**-53
    underflow = 2.0**-1022
    divide: Any = operator.truediv
    fewest = 8  # So few entries are quicker in mpmath than in one more pass over arrays.
    unsure: Any = False  # Of truth values: where rounding may have decided them.

    def __init__(self, value: Any, error: Any = 0) -> None:
        self.value, self.error = value, error

    @classmethod
    def truth(cls, holds: Any, unsure: Any) -> Any:
        found = cls(holds)
        if unsure.any() if type(unsure) is np.ndarray else unsure:
            found.unsure = unsure
        return found

    @classmethod
    def lift(cls, number: Any) -> Any:
        if isinstance(number, _Constant):
            return cls(np.float64(number), cls.unit * abs(number) + cls.underflow)
        return (
            number if isinstance(number, cls) else cls(np.float64(number) if type(number) in (int, float) else number)
        )

    @classmethod
    def where(cls, holds: Any, a: Any, b: Any) -> Any:
        return cls(np.where(holds, a.value, b.value)[()], np.where(holds, a.error, b.error)[()])

    @classmethod
    def call(cls, function: _Function, *values: Any) -> tuple[Any, Any]:
        """The value, and the error that the function itself makes."""
        value = function.plain(*values)
        return value, function.ulps * cls.unit * (abs(value) + function.floor) + cls.underflow

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        """The slope in each inexact argument is measured over a few times its error."""
        balls = [*map(cls.lift, arguments)]
        value, error = cls.call(function, *(ball.value for ball in balls))
        for k, ball in enumerate(balls):
            if type(ball.error) is not int:
                moved = (other.value + 8 * ball.error if j == k else other.value for j, other in enumerate(balls))
                lost = 1000 * ball.error > abs(ball.value)  # then a flat stretch proves nothing
                error = error + abs(cls.call(function, *moved)[0] - value) / 8 + ball.error * lost
        return cls(value, error).settled(*balls, by_function=True)

    def settled(self, *operands: Any, by_function: bool = False) -> Any:
        return self

    def pair(self, other: Any) -> tuple[Any, Any]:
        kind = type(other) if type(self) is _Precise and isinstance(other, _Ball) else type(self)
        return kind.lift(self), kind.lift(other)

    def side(self) -> Any:
        """Floats with the sign of the value."""
        return self.value

    def may_change_side(self) -> Any:
        """A product with an exact zero is zero, though its bound allows for underflow."""
        return self.error > abs(self.value) + _LEAST_DOUBT

    def __add__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value = a.value + b.value
        return type(a)(value, a.error + b.error + abs(value) * a.unit).settled(a, b)

    def __mul__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value = a.value * b.value
        error = abs(value) * a.unit + a.underflow
        error = error if type(a.error) is int else error + a.error * (abs(b.value) + b.error)
        return type(a)(value, error if type(b.error) is int else error + b.error * abs(a.value)).settled(a, b)

    def __truediv__(self, other: Any) -> Any:
        a, b = self.pair(other)
        value, least = type(a).divide(a.value, b.value), abs(b.value) - b.error
        error = type(a).divide(2 * (a.error + abs(value) * b.error), least + abs(least))
        return type(a)(value, error + abs(value) * a.unit + a.underflow).settled(a, b)

    def __pow__(self, other: Any) -> Any:
        if type(other) is not int or not 0 < other <= 64:
            return power(self, other)
        root = self ** (other // 2) if other > 1 else None
        return self if root is None else root * root * self if other % 2 else root * root

    def __neg__(self) -> Any:
        return type(self)(-self.value, self.error)

    def __abs__(self) -> Any:
        return type(self)(self.where(self.side() < 0, -self, self).value, self.error)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __rtruediv__(self, other: Any) -> Any:
        return self.lift(other) / self

    def __rpow__(self, other: Any) -> Any:
        return power(other, self)

    def __invert__(self) -> Any:
        return self.truth(~self.value, self.unsure)

    __radd__, __rmul__ = __add__, __mul__
    __eq__, __ne__, __lt__ = map(_comparison, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_comparison, (operator.le, operator.gt, operator.ge))
    __and__, __rand__, __or__, __ror__ = map(_connective, (operator.and_, operator.and_, operator.or_, operator.or_))


class _Precise(_Ball):
    """Numbers of mpmath, at its current precision. Nothing overflows here, so an infinity can be exact."""

    underflow = 0
    unit = property(lambda _: +_mpmath().eps)
    divide = partial(_entrywise, lambda a, b: a / b if b else _mpmath().nan)

    @classmethod
    def lift(cls, number: Any) -> Any:
        if isinstance(number, _Constant):
            return number.precise()
        return number if isinstance(number, cls) else cls(_entrywise(_mpmath().convert, number))

    @classmethod
    def where(cls, holds: Any, a: Any, b: Any) -> Any:
        return super().where(holds, a, b) if np.ndarray in map(type, (holds, a.value, b.value)) else a if holds else b

    @classmethod
    def call(cls, function: _Function, *values: Any) -> tuple[Any, Any]:
        value = _entrywise(partial(_precise_value, function.precise, _mpmath().prec), *values)
        return value, abs(value) * (16 * _mpmath().eps)

    def settled(self, *operands: Any, by_function: bool = False) -> Any:
        """A value that is not finite is certain if the operands that caused it are."""
        mp = _mpmath()

        def bound(value: Any, error: Any, *others: Any) -> Any:
            if mp.isfinite(value):
                return error or 0
            causes = (e for v, e in zip(others[::2], others[1::2], strict=True) if by_function or not mp.isnormal(v))
            return mp.inf if any(causes) else 0

        self.error = _entrywise(bound, self.value, self.error, *(x for a in operands for x in (a.value, a.error)))
        return self

    def side(self) -> Any:
        return np.float64(_entrywise(lambda z: _mpmath().sign(z.real or z.imag), self.value))

    def may_change_side(self) -> Any:
        return _mpmath().prec < _BITS_OF_A_TIE and np.bool_(self.error > abs(self.value))

    def __truediv__(self, other: Any) -> Any:
        """Over an exact zero, more digits of the numerator would change nothing."""
        a, b = self.pair(other)
        quotient = _Ball.__truediv__(a, b)
        if type(a) is _Precise:
            quotient.error = _entrywise(lambda error, z, e: error if z or e else 0, quotient.error, b.value, b.error)
        return quotient

    def __mul__(self, other: Any) -> Any:
        """An exact zero cancels an infinity, as in 0 log 0."""
        a, b = self.pair(other)
        product = _Ball.__mul__(a, b)
        for zero, far in ((a, b), (b, a)) if type(a) is _Precise else ():
            cancels = _entrywise(lambda z, e, w: not (z or e) and _mpmath().isinf(w), zero.value, zero.error, far.value)
            product = self.where(cancels, zero, product) if np.any(cancels) else product
        return product

    __rmul__ = __mul__


def _exactly(number: int | str) -> _Precise:
    """A whole number, or one of mpmath's constants by name, for the precise form of a `_Constant`."""
    mp = _mpmath()
    return _Precise(+getattr(mp, number), 4 * mp.eps) if isinstance(number, str) else _Precise.lift(number)


def _in_mpmath(formula: Callable[..., Any]) -> Callable[..., Any]:
    """The formula on mpmath numbers, at the caller's precision."""

    def run(*numbers: Any) -> Any:
        results = formula(*map(_Precise.lift, numbers))
        values = tuple(_Precise.lift(entry).value for entry in _each(results))
        return values if type(results) is tuple else values[0]

    return run
