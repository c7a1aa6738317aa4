"""Polynomial statistics, seen from the middle of the data.

Far from zero, powers of x are nearly proportional and floats cannot tell them apart. But where T(y + s) = b + M T(y),
sums and integrals can be taken in y with floats, and carried over to x exactly.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symfam.numerics.exact import _in_mpmath
from symfam.numerics.likelihood import _by_rows, _Geometry, _hessian, _sandwich
from symfam.numerics.newton import _dot


def _working_bits(order: int) -> int:
    return 192 + 96 * min(order, 9)


def _as_fraction(value: Any) -> Fraction:
    """A float or an mpmath number, exactly."""
    from mpmath import libmp, mp

    return Fraction(*map(int, libmp.to_rational(mp.mpf(value)._mpf_)))


def _middle(low: Sequence[Any], high: Sequence[Any]) -> list[Any]:
    return [a / 2 + b / 2 for a, b in zip(low, high, strict=True)]


def _affine_map(move: Any, s: Sequence[Any], c: Sequence[Any], order: int) -> tuple[Sequence[Any], list[Sequence[Any]]]:
    """b and the rows of M, in mpmath."""
    flat = _in_mpmath(move)(*s, *c)
    return flat[:order], _by_rows(flat[order:], order)


def _recentered(
    geometry: _Geometry, move: Any, centered: Callable[..., Any], s: list[Any], c: Sequence[Any]
) -> _Geometry:
    """A geometry on mpmath numbers, from the cumulants of T(x - s) in floats: `centered(*phi, *c, *s)`."""
    order = geometry.order
    offset, matrix = _affine_map(move, s, c, order)
    transposed = list(zip(*matrix, strict=True))
    back = list(zip(*_affine_map(move, [-part for part in s], c, order)[1], strict=True))

    def cumulants(*values: Any) -> list[Any]:
        eta = values[:order]
        found = [*map(float, centered(*(np.float64(_dot(row, eta)) for row in transposed), *c, *s))]
        mean = [b + _dot(row, found[1 : order + 1]) for b, row in zip(offset, matrix, strict=True)]
        cov = _sandwich(transposed, _hessian(found, order))
        return [_dot(eta, offset) + found[0], *mean, *(entry for i, row in enumerate(cov) for entry in row[i:])]

    return geometry._replace(cumulants=cumulants, floor=1e-11, place=lambda eta: [_dot(row, eta) for row in back])
