"""Balls for the ends of a domain, where a logarithm is infinite and yet exact."""

from typing import Any

import numpy as np

from symfam.runtime.precision.balls import _Ball, _Function


class _Extended(_Ball):
    """Zeros and infinities stay exact where they arise from exact ones. As in 0 log 0, such a zero cancels all."""

    fewest = 0

    @classmethod
    def entered(cls, value: Any) -> Any:
        return cls.lift(value)

    def rounded(self) -> _Ball:
        return self

    def is_exactly(self, size: float) -> Any:
        return (abs(self.value) == size) & (self.error == 0)

    def is_clear(self) -> Any:
        """Whether its sign is known."""
        return abs(self.value) > 2 * self.error

    def scales_exactly(self, other: Any) -> Any:
        """Whether it is a power of two, and the other an exact number of moderate size."""
        moderate = (abs(np.frexp(self.value)[1]) < 500) & (abs(np.frexp(other.value)[1]) < 500)
        return (abs(np.frexp(self.value)[0]) == 0.5) & moderate & (self.error + other.error == 0)

    def exact_where(self, holds: Any) -> Any:
        return type(self)(self.value, np.where(holds, 0, self.error)[()])

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        found, z = super().apply(function, *arguments), cls.lift(arguments[0])
        if function.plain in (np.log, np.log1p):
            return found.exact_where((z.error == 0) & ((found.value == 0) | (found.value == -np.inf)))
        if function.plain is np.power:
            return found.exact_where(z.is_exactly(0) & cls.lift(arguments[1]).is_clear())
        return found.exact_where(z.is_exactly(np.inf) & np.isin(abs(found.value), (0, np.inf)))

    def __add__(self, other: Any) -> Any:
        a, b = self.pair(other)
        infinite = a.is_exactly(np.inf) & (b.error < np.inf) | b.is_exactly(np.inf) & (a.error < np.inf)
        return _Ball.__add__(a, b).exact_where(infinite & (a.value != -b.value))

    def __mul__(self, other: Any) -> Any:
        a, b = self.pair(other)
        infinite = a.is_exactly(np.inf) & b.is_clear() | b.is_exactly(np.inf) & a.is_clear()
        product = _Ball.__mul__(a, b).exact_where(infinite | a.scales_exactly(b) | b.scales_exactly(a))
        return self.where(a.is_exactly(0) | b.is_exactly(0), self.lift(0.0), product)

    def __truediv__(self, other: Any) -> Any:
        a, b = self.pair(other)
        extreme = (a.is_exactly(0) | a.is_exactly(np.inf)) & b.is_clear() & (abs(b.value) < np.inf)
        return _Ball.__truediv__(a, b).exact_where(extreme | b.scales_exactly(a))

    __radd__, __rmul__ = __add__, __mul__
