"""Further rows of the table: the Mellin and Laplace transforms of a special function that is a factor of h."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import sympy as sp

from symfam.algebra.rewrite.logarithms import log_gamma
from symfam.engine.partition.table import HALF, Row

Transform = Callable[..., sp.Expr | None]
"""From the function's other arguments and the coefficients of the kernel to the log-integral over (0, oo)."""


def _mellin_erfc(power: sp.Expr) -> sp.Expr:
    return log_gamma(power / 2 + 1) - sp.log(power + 1) - sp.log(sp.pi) / 2


def _laplace_erfc(slope: sp.Expr) -> sp.Expr | None:
    return None if slope == 0 else sp.log((sp.exp(slope**2 / 4) * sp.erfc(-slope / 2) - 1) / slope)


def _mellin_bessel_k(order: sp.Expr, power: sp.Expr) -> sp.Expr:
    return (power - 1) * sp.log(2) + log_gamma((power + 1 - order) / 2) + log_gamma((power + 1 + order) / 2)


def _gaussian_erf(power: sp.Expr, curvature: sp.Expr) -> sp.Expr | None:
    if curvature == 0:
        return None
    shape, z = power / 2 + 1, 1 / curvature
    series = (1 - z) ** -HALF if shape == 1 + HALF else sp.hyper([HALF, shape], [1 + HALF], z)
    return log_gamma(shape) - shape * sp.log(-curvature) - sp.log(sp.pi) / 2 + sp.log(series)


def _gaussian_bessel_i(order: sp.Expr, power: sp.Expr, curvature: sp.Expr) -> sp.Expr:
    shape, z = sp.expand((power + 1 + order) / 2), -1 / (4 * curvature)
    series = z if shape == order + 1 else sp.log(sp.hyper([shape], [order + 1], z))
    return log_gamma(shape) - log_gamma(order + 1) - (order + 1) * sp.log(2) - shape * sp.log(-curvature) + series


_MELLIN, _LAPLACE, _GAUSSIAN = (lambda u: (sp.log(u),)), (lambda u: (u,)), (lambda u: (sp.log(u), u**2))
_TRANSFORMS: tuple[tuple[type, str, Callable[[sp.Expr], tuple[sp.Expr, ...]], Transform], ...] = (
    (sp.erfc, "the Mellin transform of the complementary error function", _MELLIN, _mellin_erfc),
    (sp.erfc, "the Laplace transform of the complementary error function", _LAPLACE, _laplace_erfc),
    (sp.erf, "a Gaussian integral of the error function", _GAUSSIAN, _gaussian_erf),
    (sp.besselk, "the Mellin transform of a modified Bessel function", _MELLIN, _mellin_bessel_k),
    (sp.besseli, "Weber's integral of a modified Bessel function", _GAUSSIAN, _gaussian_bessel_i),
)


def transform_rows(kernel: sp.Expr, x: sp.Symbol) -> Iterator[tuple[Row, sp.Expr]]:
    """Each row for a function in the kernel, with the argument of that function, which is to be the variable."""
    for function, name, statistics, transform in _TRANSFORMS:
        for *others, argument in (call.args for call in sp.ordered(kernel.atoms(function))):
            if argument.has(x) and not sp.Tuple(*others).has(x):
                weighted = partial(_with_factor, partial(function, *others), statistics)
                yield Row(name, "positive", weighted, partial(_value, partial(transform, *others))), argument


def _with_factor(function: Callable, statistics: Callable, u: sp.Expr) -> tuple[sp.Expr, ...]:
    return *statistics(u), sp.log(function(u))


def _value(transform: Transform, _lower: sp.Expr, _upper: sp.Expr, *coefficients: sp.Expr) -> tuple | None:
    value = transform(*coefficients[:-1]) if coefficients[-1] == 1 else None
    return None if value is None else (value, None)
