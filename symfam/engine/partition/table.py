"""The table of integrals. A row says what the integral of exp(c . statistics(u)) over its interval is.

Where it converges is not in the table: that comes from the tails, in the same way for every kernel.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import sympy as sp

from symfam.algebra.evaluate.derivatives import bessel_k
from symfam.algebra.evaluate.special import GammaModulus, pcfd
from symfam.algebra.rewrite.logarithms import log_gamma
from symfam.engine.partition.hypergeometric import HALF, against_gamma, is_long, log_hypergeometric, log_tricomi

Law = tuple[str, tuple[sp.Expr, ...]]
Interval = Literal["any", "line", "bounded", "positive", "beyond", "unit", "circle"]
"""Any interval; the whole line; a bounded one; (0, oo); (a, oo) with a > 0; (0, 1); whole turns of a circle."""
_MOST_TERMS = 12


@dataclass(frozen=True)
class Row:
    """`value` takes the two ends and the coefficients, and gives the log-integral with the law of u, or None.

    With a `pole` w(u), there is a further statistic log(1 - z w), for any z, and `value` takes z first.
    """

    name: str
    interval: Interval
    statistics: Callable[[sp.Expr], tuple[sp.Expr, ...]]
    value: Callable[..., tuple[sp.Expr, Law | None] | None]
    pole: Callable[[sp.Expr], sp.Expr] | None = None
    needs: tuple[type, ...] = (sp.Basic,)
    """It is tried only on a kernel that has one of these."""

    def at(self, z: sp.Expr) -> Row:
        """The row with its pole in one place."""
        pole = self.pole
        assert pole is not None
        return Row(
            self.name, self.interval, lambda u: (*self.statistics(u), sp.log(1 - z * pole(u))), partial(self.value, z)
        )


def _exponential(lower: sp.Expr, upper: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, Law]:
    area = upper - lower if slope == 0 else (sp.exp(slope * upper) - sp.exp(slope * lower)) / slope
    return sp.log(area), ("truncated_exponential", (slope, lower, upper))


def _gamma(_lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, Law] | None:
    if slope == 0:
        return None
    return log_gamma(power + 1) - (power + 1) * sp.log(-slope), ("gamma", (power + 1, -slope))


def gaussian(lower: sp.Expr, upper: sp.Expr, slope: sp.Expr, curvature: sp.Expr) -> tuple[sp.Expr, Law] | None:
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
    return sp.Piecewise((concave, curvature.is_nonpositive or curvature < 0), (convex, True)), law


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
    return _log_beta(a, b) + log_hypergeometric([a], [a + b], slope), None


def _incomplete_gamma(lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None] | None:
    if is_long(power):
        return None
    return sp.log(sp.uppergamma(power + 1, -slope * lower)) - (power + 1) * sp.log(-slope), None


def _hyperboloid(lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None] | None:
    if lower != 1 or slope == 0:
        return None
    order = power + HALF
    return log_gamma(power + 1) - sp.log(sp.pi) / 2 + order * sp.log(-2 / slope) + sp.log(bessel_k(order, -slope)), None


def _gaussian_moment(
    lower: sp.Expr, upper: sp.Expr, power: sp.Expr, slope: sp.Expr, curvature: sp.Expr
) -> tuple[sp.Expr, None] | None:
    """Integrating by parts lowers the power, down to the Gaussian integral."""
    if not (power.is_Integer and 0 < power < 7) or (start := gaussian(lower, upper, slope, curvature)) is None:
        return None
    moments = [sp.exp(start[0])]
    for k in range(power):
        moments.append((slope * moments[k] + (k * moments[k - 1] if k else 1)) / (-2 * curvature))
    return sp.log(moments[-1]), None


def _is_polynomial(power: sp.Expr) -> bool:
    """A factor to such a power is multiplied out instead, which needs no special function."""
    return bool(power.is_Integer and 0 <= power < _MOST_TERMS)


def _cylinder(
    _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr, curvature: sp.Expr
) -> tuple[sp.Expr, None] | None:
    if curvature == 0:
        return None
    a, z = power + 1, -slope / sp.sqrt(-2 * curvature)
    return log_gamma(a) - a * sp.log(-2 * curvature) / 2 + z**2 / 4 + sp.log(pcfd(-a, z)), None


def _tricomi(
    _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, decay: sp.Expr, slope: sp.Expr
) -> tuple[sp.Expr, None] | None:
    if slope == 0 or _is_polynomial(decay):
        return None
    return log_gamma(power + 1) + log_tricomi(power + 1, power + decay + 2, -slope), None


def _gauss(
    z: sp.Expr, _lower: sp.Expr, _upper: sp.Expr, left: sp.Expr, right: sp.Expr, decay: sp.Expr
) -> tuple[sp.Expr, None] | None:
    if _is_polynomial(decay) or z == 1:
        return None
    a, b = left + 1, right + 1
    return _log_beta(a, b) + log_hypergeometric([-decay, a], [a + b], z), None


def _gauss_on_half_line(
    z: sp.Expr, lower: sp.Expr, upper: sp.Expr, power: sp.Expr, first: sp.Expr, second: sp.Expr
) -> tuple[sp.Expr, None] | None:
    """u/(1 + u) takes it to the unit interval."""
    if _is_polynomial(first) or z == -1:
        return None
    return _gauss(1 + z, lower, upper, power, -power - first - second - 2, second)


def _lerch(
    z: sp.Expr, _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr, pole: sp.Expr
) -> tuple[sp.Expr, None] | None:
    """Expand the pole in a binomial series, and integrate term by term."""

    def series(s: sp.Expr) -> sp.Expr:
        if z == 1:
            return sp.zeta(s) if slope == -1 else sp.zeta(s, -slope)
        return sp.polylog(s, z, evaluate=False) / z if slope == -1 and z != -1 else sp.lerchphi(z, s, -slope)

    if pole not in (-1, -2):
        return None
    total = series(power + 1) if pole == -1 else series(power) + (1 + slope) * series(power + 1)
    return log_gamma(power + 1) + sp.log(total), None


def _cauchy(_lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr) -> tuple[sp.Expr, None] | None:
    if _is_polynomial(power):
        return None
    modulus = sp.log(GammaModulus(power / 2 + 1, slope / (2 * sp.pi)))
    return slope / 2 + log_gamma(power + 1) - power * sp.log(2) - 2 * modulus, None


def _faxen(
    low: int, high: int, _lower: sp.Expr, _upper: sp.Expr, power: sp.Expr, slope: sp.Expr, decay: sp.Expr
) -> tuple[sp.Expr, None] | None:
    """Expand exp(slope u^low). The terms of each remainder modulo `high` make a hypergeometric series."""
    if 0 in (slope, decay) or not power.is_number:
        return None
    scale = -(power + 1) * sp.log(-decay) / high
    w = slope * (-decay) ** sp.Rational(-low, high)
    if (low, high, power) == (1, 3, -HALF):  # DLMF 9.11.4
        z = w / sp.cbrt(12)
        return scale + sp.log(sp.pi**3 / sp.cbrt(12)) / 2 + sp.log(sp.airyai(z) ** 2 + sp.airybi(z) ** 2), None
    if (low, high, power) == (1, 3, 0):  # Scorer's function
        z, rest = w / sp.cbrt(3), sp.hyper([1], [sp.Rational(4, 3), sp.Rational(5, 3)], w**3 / 27)
        return scale - sp.log(3) / 3 + sp.log(2 * sp.pi * sp.airybi(z) / 3 + z**2 * rest / 2), None
    parts = []
    for j in range(high):
        shape, below = (power + 1 + low * j) / high, [sp.Rational(j + i, high) for i in range(1, high + 1)]
        series = sp.hyper(*against_gamma([sp.S.One], below, (w / high) ** high, shape, low))
        parts.append(sp.gamma(shape) * w**j / sp.factorial(j) * series)
    return scale - sp.log(high) + sp.log(sp.Add(*parts)), None


def _faxen_row(low: int, high: int) -> Row:
    return Row("Faxén's integral", "positive", lambda u: (sp.log(u), u**low, u**high), partial(_faxen, low, high))


TABLE = (
    Row("the integral of an exponential", "bounded", lambda u: (u,), _exponential),
    Row("Euler's gamma integral", "positive", lambda u: (sp.log(u), u), _gamma),
    Row("the Gaussian integral", "any", lambda u: (u, u**2), gaussian),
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
    Row("a moment of the Gaussian integral", "positive", lambda u: (sp.log(u), u, u**2), _gaussian_moment),
    Row("the integral for a parabolic cylinder function", "positive", lambda u: (sp.log(u), u, u**2), _cylinder),
    Row("Tricomi's integral", "positive", lambda u: (sp.log(u), sp.log(1 + u), u), _tricomi),
    Row(
        "Cauchy's beta integral",
        "unit",
        lambda u: (sp.log(sp.sin(sp.expand(sp.pi * u))), u),
        _cauchy,
        needs=(sp.sin, sp.cos, sp.tan, sp.atan, sp.asin, sp.acos),
    ),
    Row("Lerch's integral", "positive", lambda u: (sp.log(u), u), _lerch, lambda u: sp.exp(-u)),
    Row("Euler's hypergeometric integral", "unit", lambda u: (sp.log(u), sp.log(1 - u)), _gauss, lambda u: u),
    Row(
        "Euler's hypergeometric integral on the half-line",
        "positive",
        lambda u: (sp.log(u), sp.log(1 + u)),
        _gauss_on_half_line,
        lambda u: u,
    ),
    *(_faxen_row(*powers) for powers in ((1, 3), (2, 3), (1, 4))),
)
ELEMENTARY = 6
"""The rows after this many contain earlier ones as special cases, so they are tried last."""
