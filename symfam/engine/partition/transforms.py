"""Further rows of the table: a special function that is a factor of h, against a gamma or a Gaussian kernel.

Each function is written as an elementary factor times a hypergeometric series or Tricomi's function. One rule for each
of those two then gives its Mellin, Laplace and Gaussian transforms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symfam.algebra.rewrite.logarithms import log_gamma
from symfam.engine.partition.hypergeometric import HALF, against_gamma, log_hypergeometric, log_tricomi
from symfam.engine.partition.table import Row, gaussian

_ZERO, _ONE, _THIRD, _LOG_ROOT_PI = sp.S.Zero, sp.S.One, sp.Rational(1, 3), sp.log(sp.pi) / 2


@dataclass(frozen=True)
class _Confluent:
    """f(u) = exp(constant + rate v) u^power F(scale v), with v = u^degree.

    F is the series with the parameters `above` and `below`, or Tricomi's U(*above) if `below` is None.
    """

    name: str
    above: tuple[sp.Expr, ...]
    below: tuple[sp.Expr, ...] | None
    scale: sp.Expr = _ONE
    degree: sp.Expr = _ONE
    constant: sp.Expr = _ZERO
    power: sp.Expr = _ZERO
    rate: sp.Expr = _ZERO


def _bessel_k(order: sp.Expr) -> _Confluent:
    constant, name = _LOG_ROOT_PI + order * sp.log(2), "a modified Bessel function"
    return _Confluent(name, (order + HALF, 2 * order + 1), None, 2 * _ONE, _ONE, constant, order, -_ONE)


def _bessel_i(order: sp.Expr) -> _Confluent:
    constant = -order * sp.log(2) - log_gamma(order + 1)
    return _Confluent("a modified Bessel function", (), (order + 1,), _ONE / 4, 2 * _ONE, constant, order)


def _airy() -> _Confluent:
    constant = 2 * sp.log(2) / 3 - 5 * sp.log(3) / 6 - _LOG_ROOT_PI
    above = 5 * _THIRD / 2, 5 * _THIRD
    return _Confluent("the Airy function", above, None, 4 * _THIRD, 3 * HALF, constant, _ONE, -2 * _THIRD)


_FUNCTIONS: dict[type, Callable[..., _Confluent]] = {
    sp.besselk: _bessel_k,
    sp.besseli: _bessel_i,
    sp.airyai: _airy,
    sp.erf: lambda: _Confluent(
        "the error function", (HALF,), (3 * HALF,), -_ONE, 2 * _ONE, sp.log(2) - _LOG_ROOT_PI, _ONE
    ),
    sp.erfc: lambda: _Confluent(
        "the complementary error function", (HALF, HALF), None, degree=2 * _ONE, constant=-_LOG_ROOT_PI, rate=-_ONE
    ),
    sp.uppergamma: lambda a: _Confluent("the incomplete gamma function", (1 - a, 1 - a), None, rate=-_ONE),
    sp.lowergamma: lambda a: _Confluent(
        "the incomplete gamma function", (a,), (a + 1,), -_ONE, constant=-sp.log(a), power=a
    ),
    sp.expint: lambda n: _Confluent("the exponential integral", (n, n), None, power=n - 1, rate=-_ONE),
    sp.hyper: lambda above, below: _Confluent("a hypergeometric function", tuple(above), tuple(below)),
}


def _transform(f: _Confluent, step: int, power: sp.Expr, slope: sp.Expr) -> sp.Expr | None:
    """The log-integral over (0, oo) of f(u) u^power exp(slope w), where w^step = u^degree."""
    degree = f.degree / step
    shape, rate = sp.expand((power + f.power + 1) / degree), -slope - f.rate
    front = f.constant - sp.log(degree) + log_gamma(shape)
    if rate == 0 and f.below is not None:  # Ramanujan's master theorem
        if step > 1 or not f.scale.is_negative:
            return None
        up, down = (sp.Add(*(log_gamma(a - shape) - log_gamma(a) for a in side)) for side in (f.above, f.below))
        return front + up - down - shape * sp.log(-f.scale)
    if f.below is not None:
        above, below, z = against_gamma(f.above, f.below, f.scale / rate**step, shape, step)
        if len(above) > len(below) + 1 or (len(above) > 2 and sp.Tuple(*above).free_symbols):
            return None
        return front - shape * sp.log(rate) + log_hypergeometric(above, below, z)
    (a, b), z = f.above, 1 - rate / f.scale  # DLMF 13.10.7, after Pfaff's transformation
    c = a + shape - b + 1
    front += log_gamma(shape - b + 1) - log_gamma(c) - shape * sp.log(f.scale)
    return front + log_hypergeometric([shape, shape - b + 1], [c], z)


def _mellin_bessel_k(order: sp.Expr, power: sp.Expr) -> sp.Expr:
    return (power - 1) * sp.log(2) + log_gamma((power + 1 - order) / 2) + log_gamma((power + 1 + order) / 2)


def _mellin_erfc(power: sp.Expr) -> sp.Expr:
    return log_gamma(power / 2 + 1) - sp.log(power + 1) - _LOG_ROOT_PI


def _mellin_airy(power: sp.Expr) -> sp.Expr:
    return log_gamma(power + 1) - (power / 3 + 1) * sp.log(3) - log_gamma(power / 3 + 1)


def _laplace_erfc(slope: sp.Expr) -> sp.Expr | None:
    return None if slope == 0 else sp.log((sp.exp(slope**2 / 4) * sp.erfc(-slope / 2) - 1) / slope)


def _gaussian_bessel_k(order: sp.Expr, power: sp.Expr, curvature: sp.Expr) -> sp.Expr | None:
    if curvature == 0:
        return None
    a = (power + 1 + order) / 2
    front = log_gamma(a) + log_gamma(a - order) - (order + 2) * sp.log(2) - a * sp.log(-curvature)
    return front + log_tricomi(a, order + 1, -1 / (4 * curvature))


def _skew_normal(slope: sp.Expr, curvature: sp.Expr) -> sp.Expr | None:
    """The mean of erfc under a normal law is erfc again, at its mean over a wider scale."""
    if (whole := gaussian(-sp.oo, sp.oo, slope, curvature)) is None:
        return sp.log(2) + slope**2 / 4 - sp.log(slope)
    return whole[0] + sp.log(sp.erfc(slope / (2 * sp.sqrt(-curvature) * sp.sqrt(1 - curvature))))


_MELLIN, _LAPLACE = (lambda u: (sp.log(u),)), (lambda u: (u,))
_SHORTER: tuple[tuple[type, str, Callable[[sp.Expr], tuple[sp.Expr, ...]], Callable[..., sp.Expr | None]], ...] = (
    (sp.erfc, "the Mellin transform of the complementary error function", _MELLIN, _mellin_erfc),
    (sp.erfc, "the Laplace transform of the complementary error function", _LAPLACE, _laplace_erfc),
    (sp.besselk, "the Mellin transform of a modified Bessel function", _MELLIN, _mellin_bessel_k),
    (sp.besselk, "a Gaussian integral of a modified Bessel function", lambda u: (sp.log(u), u**2), _gaussian_bessel_k),
    (sp.airyai, "the Mellin transform of the Airy function", _MELLIN, _mellin_airy),
)
"""Transforms that the two rules miss, or give in a longer form."""


def transform_rows(kernel: sp.Expr, x: sp.Symbol) -> Iterator[tuple[Row, sp.Expr]]:
    """Each row for a function in the kernel, with the argument of that function, which is to be the variable."""
    for call in sp.ordered(kernel.atoms(*_FUNCTIONS)):
        *others, argument = call.args
        if not argument.has(x) or sp.Tuple(*others).has(x):
            continue
        for head in (sp.erfc, sp.erf) if isinstance(call, sp.erf) else (call.func,):
            yield from ((row, argument) for row in _rows(head, others))
        if isinstance(call, sp.erf | sp.erfc):
            row = _row("a normal mean of the error function", sp.erfc, lambda u: (u, u**2), _skew_normal, "line")
            yield from ((row, argument), (row, -argument))


def _rows(head: type, others: list[sp.Expr]) -> Iterator[Row]:
    function, f = partial(head, *others), _FUNCTIONS[head](*others)
    for own, name, statistics, transform in _SHORTER:
        if own is head:
            yield _row(name, function, statistics, partial(transform, *others))
    for step in (1, 2) if f.below is not None else (1,):
        statistics = partial(lambda degree, u: (sp.log(u), u**degree), f.degree / step)
        yield _row(f"a Laplace transform of {f.name}", function, statistics, partial(_transform, f, step))


def _row(name: str, function: Callable, statistics: Callable, transform: Callable, interval: str = "positive") -> Row:
    def value(lower: sp.Expr, _upper: sp.Expr, *coefficients: sp.Expr) -> tuple[sp.Expr, None] | None:
        found = transform(*coefficients[:-1]) if coefficients[-1] == 1 else None
        return None if found is None else (found, None)

    return Row(name, interval, lambda u: (*statistics(u), sp.log(function(u))), value)  # type: ignore[arg-type]
