"""The table of integrals. A row says what the integral of exp(c . statistics(u)) over its interval is.

Where it converges is not in the table: that comes from the tails, in the same way for every kernel.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symfam.algebra.evaluate.derivatives import bessel_k
from symfam.algebra.rewrite.logarithms import log_gamma

Law = tuple[str, tuple[sp.Expr, ...]]
Interval = Literal["any", "bounded", "positive", "beyond", "unit", "circle"]
"""Any interval; a bounded one; (0, oo); (a, oo) with a > 0; (0, 1); whole turns of a circle."""
HALF = sp.S.Half
_MOST_TERMS = 24


@dataclass(frozen=True)
class Row:
    """`value` takes the two ends and the coefficients, and gives the log-integral with the law of u, or None."""

    name: str
    interval: Interval
    statistics: Callable[[sp.Expr], tuple[sp.Expr, ...]]
    value: Callable[..., tuple[sp.Expr, Law | None] | None]


def is_long(count: sp.Expr) -> bool:
    """SymPy writes an incomplete gamma function of a whole or half order out term by term, with no way to stop it."""
    return bool(count.is_Rational and count.q <= 2 and abs(count) > _MOST_TERMS)


def _exponential(lower: sp.Expr, upper: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, Law]:
    area = upper - lower if slope == 0 else (sp.exp(slope * upper) - sp.exp(slope * lower)) / slope
    return sp.log(area), ("truncated_exponential", (slope, lower, upper))


def _gamma(_lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, Law] | None:
    if slope == 0:
        return None
    return log_gamma(power + 1) - (power + 1) * sp.log(-slope), ("gamma", (power + 1, -slope))


def _gaussian(lower: sp.Expr, upper: sp.Expr, slope: sp.Expr, curvature: sp.Expr) -> tuple[sp.Expr, Law] | None:
    if curvature == 0:
        return None
    mean, peak = -slope / (2 * curvature), -(slope**2) / (4 * curvature)

    def scaled(end: sp.Expr, side: int) -> sp.Expr:
        return sp.sqrt(side * curvature) * end + side * slope / (2 * sp.sqrt(side * curvature))

    def with_share(share: sp.Expr, side: int) -> sp.Expr:
        return peak + (sp.log(sp.pi) - sp.log(side * curvature)) / 2 + sp.log(share)

    spread = (mean, 1 / sp.sqrt(-2 * curvature))
    if lower.is_infinite and upper.is_infinite:
        return with_share(sp.S.One, -1), ("normal", spread)
    law = "truncated_normal", (*spread, lower, upper)
    if lower.is_infinite or upper.is_infinite:
        edge = scaled(lower, -1) if upper.is_infinite else -scaled(upper, -1)
        return with_share(sp.erfc(edge) / 2, -1), law
    concave, convex = (
        with_share((error(scaled(upper, side)) - error(scaled(lower, side))) / 2, side)
        for error, side in ((sp.erf, -1), (sp.erfi, 1))
    )
    return sp.Piecewise((concave, curvature < 0), (convex, True)), law


def _log_beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    if sp.expand(a + b) == 1 and a.free_symbols:
        return sp.log(sp.pi) - sp.log(sp.sin(sp.expand(sp.pi * a)))
    if 1 in (a, b):
        return -sp.log(a * b)
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def _beta(_lower: sp.Expr, _upper: sp.Expr, left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, Law]:
    return _log_beta(left + 1, right + 1), ("beta", (left + 1, right + 1))


def _beta_prime(_lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, decay: sp.Expr) -> tuple[sp.Expr, Law]:
    shapes = power + 1, -decay - power - 1
    return _log_beta(*shapes), ("beta_prime", shapes)


def _bessel_k(
    _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr, inverse: sp.Expr
) -> tuple[sp.Expr, Law] | None:
    if 0 in (slope, inverse):
        return None
    order, argument = power + 1, 2 * sp.sqrt(-slope) * sp.sqrt(-inverse)
    value = sp.log(2) + order / 2 * (sp.log(-inverse) - sp.log(-slope)) + sp.log(bessel_k(order, argument))
    return value, ("generalized_inverse_gaussian", (order, -2 * slope, -2 * inverse))


def _bessel_i(lower: sp.Expr, upper: sp.Expr, cosine: sp.Expr, sine: sp.Expr) -> tuple[sp.Expr, Law | None]:
    # I_0 is even, so one coefficient alone needs no absolute value.
    radius = sp.sqrt(cosine**2 + sine**2)
    value = sp.log(upper - lower) + sp.log(sp.besseli(0, cosine + sine if 0 in (cosine, sine) else radius))
    return value, ("von_mises", (sp.atan2(sine, cosine), radius, lower)) if upper - lower == 2 * sp.pi else None


def _kummer(_lower: sp.Expr, _upper: sp.Expr, left: sp.Expr, right: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None]:
    a, b = left + 1, right + 1
    if a == b == HALF:
        return sp.log(sp.pi) + slope / 2 + sp.log(sp.besseli(0, slope / 2)), None
    return _log_beta(a, b) + sp.log(sp.hyper([a], [a + b], slope)), None


def _incomplete_gamma(lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None] | None:
    if is_long(power):
        return None
    return sp.log(sp.uppergamma(power + 1, -slope * lower)) - (power + 1) * sp.log(-slope), None


def _hyperboloid(lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None] | None:
    if lower != 1 or slope == 0:
        return None
    order = power + HALF
    return log_gamma(power + 1) - sp.log(sp.pi) / 2 + order * sp.log(-2 / slope) + sp.log(bessel_k(order, -slope)), None


def _hurwitz(
    _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr, pole: sp.Expr
) -> tuple[sp.Expr, None] | None:
    zeta = sp.zeta(power + 1) if slope == -1 else sp.zeta(power + 1, -slope)
    return (log_gamma(power + 1) + sp.log(zeta), None) if pole == -1 else None


def _gaussian_moment(
    lower: sp.Expr, upper: sp.Expr, power: sp.Expr, slope: sp.Expr, curvature: sp.Expr
) -> tuple[sp.Expr, None] | None:
    """Integrating by parts lowers the power, down to the Gaussian integral."""
    if not (power.is_Integer and 0 < power < 7) or (start := _gaussian(lower, upper, slope, curvature)) is None:
        return None
    moments = [sp.exp(start[0])]
    for k in range(power):
        moments.append((slope * moments[k] + (k * moments[k - 1] if k else 1)) / (-2 * curvature))
    return sp.log(moments[-1]), None


def _stieltjes(
    _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, decay: sp.Expr, slope: sp.Expr
) -> tuple[sp.Expr, None] | None:
    if decay != -1 or slope == 0 or is_long(power):
        return None
    return log_gamma(power + 1) - slope + sp.log(sp.uppergamma(-power, -slope)), None


def _gauss(
    _lower: sp.Expr, _upper: sp.Expr, left: sp.Expr, right: sp.Expr, decay: sp.Expr
) -> tuple[sp.Expr, None] | None:
    a, b = left + 1, right + 1
    polynomial = decay.is_integer and decay.is_nonnegative
    return None if polynomial else (_log_beta(a, b) + sp.log(sp.hyper([-decay, a], [a + b], -1)), None)


TABLE = (
    Row("the integral of an exponential", "bounded", lambda u: (u,), _exponential),
    Row("Euler's gamma integral", "positive", lambda u: (sp.log(u), u), _gamma),
    Row("the Gaussian integral", "any", lambda u: (u, u**2), _gaussian),
    Row("Euler's beta integral", "unit", lambda u: (sp.log(u), sp.log(1 - u)), _beta),
    Row("Euler's beta integral on the half-line", "positive", lambda u: (sp.log(u), sp.log(1 + u)), _beta_prime),
    Row(
        "the integral for a modified Bessel function of the first kind",
        "circle",
        lambda u: (sp.cos(u), sp.sin(u)),
        _bessel_i,
    ),
    Row(
        "the integral for a modified Bessel function of the second kind",
        "positive",
        lambda u: (sp.log(u), u, 1 / u),
        _bessel_k,
    ),
    Row("the incomplete gamma integral", "beyond", lambda u: (sp.log(u), u), _incomplete_gamma),
    Row("an integral for a modified Bessel function", "beyond", lambda u: (sp.log(u**2 - 1), u), _hyperboloid),
    Row("Kummer's integral", "unit", lambda u: (sp.log(u), sp.log(1 - u), u), _kummer),
    Row("the integral for the zeta function", "positive", lambda u: (sp.log(u), u, sp.log(1 - sp.exp(-u))), _hurwitz),
    Row("a moment of the Gaussian integral", "positive", lambda u: (sp.log(u), u, u**2), _gaussian_moment),
    Row(
        "an integral for the incomplete gamma function", "positive", lambda u: (sp.log(u), sp.log(1 + u), u), _stieltjes
    ),
    Row("Euler's hypergeometric integral", "unit", lambda u: (sp.log(u), sp.log(1 - u), sp.log(1 + u)), _gauss),
)
ELEMENTARY = 6
"""The rows after this many contain earlier ones as special cases, so they are tried last."""
