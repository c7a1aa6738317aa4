"""Statistics, seen from the middle of the data.

Far from zero, powers of x are nearly proportional and floats cannot tell them apart. But where T(y + s) = b + M T(y),
sums and integrals can be taken in y with floats, and carried over to x exactly.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symfam.runtime.fit.likelihood import _by_rows, _Geometry, _hessian, _sandwich
from symfam.runtime.fit.newton import _dot
from symfam.runtime.integrate.expectations import _cumulants_of
from symfam.runtime.precision.balls import _in_mpmath, _mpmath


def _working_bits(order: int) -> int:
    return 192 + 96 * min(order, 9)


def _as_fraction(value: Any) -> Fraction:
    """A float or an mpmath number, exactly."""
    negative, mantissa, exponent, _ = _mpmath().convert(value)._mpf_
    return Fraction(int(-mantissa if negative else mantissa)) * Fraction(2) ** int(exponent)


def _middle(low: Sequence[Any], high: Sequence[Any]) -> list[Any]:
    return [a / 2 + b / 2 for a, b in zip(low, high, strict=True)]


def _affine_rows(move: Any, s: Sequence[Any], c: Sequence[Any], order: int) -> list[Sequence[Any]]:
    """In mpmath, a row (b, M) for each statistic; and one for log h(y + s) - log h(y), if that has one."""
    return _by_rows(_in_mpmath(move)(*s, *c), order + 1)


def _recentered(
    move: Any, centered: Callable[..., Any], geometry: _Geometry, s: list[Any], c: Sequence[Any]
) -> _Geometry:
    """A geometry on mpmath numbers, from the cumulants of T(x - s) in floats: `centered(*phi, *c, *s)`."""
    order = geometry.order
    rows = _affine_rows(move, s, c, order)
    columns = list(zip(*rows, strict=True))

    def cumulants(*values: Any) -> list[Any]:
        # Any row for log h counts with the coefficient 1.
        offset, *phi = (_dot(column, (*values[:order], 1)) for column in columns)
        found = [*map(float, centered(*map(np.float64, phi), *c, *s))]
        mean = [_dot(row, (1, *found[1 : order + 1])) for row in rows[:order]]
        cov = _sandwich([column[:order] for column in columns[1:]], _hessian(found, order))
        return [offset + found[0], *mean, *(entry for i, row in enumerate(cov) for entry in row[i:])]

    return geometry._replace(cumulants=cumulants, floor=1e-11)


def _about_outcome(
    kernel: Any, statistics: Any, terms: Any, geometry: _Geometry, s: list[Any], c: Sequence[Any]
) -> _Geometry:
    """A geometry on mpmath numbers where the outcome s has nearly all the mass. Floats sum only what the others add."""
    order = geometry.order
    *at_s, log_h = _in_mpmath(terms)(*s, *c)

    def departures(*given: Any) -> list[Any]:
        is_other = sum(x != at for x, at in zip(given, s, strict=False)) > 0
        return [is_other, *(is_other * (t - float(at)) for t, at in zip(statistics(*given), at_s, strict=True))]

    def cumulants(*values: Any) -> list[Any]:
        found = _cumulants_of(kernel, departures, order + 1, [*map(np.float64, values)])
        log_mass, others, *rest = map(_mpmath().mpf, found)
        if others < 0.5:
            log_mass = _dot(values, at_s) + log_h - math.log1p(-others)
        return [log_mass, *(at + mean for at, mean in zip(at_s, rest, strict=False)), *rest[2 * order + 1 :]]

    return geometry._replace(cumulants=cumulants, floor=1e-11)
