"""The modified Bessel functions of any order, which both frameworks lack. I is smooth in s, the squared argument.

Debye's expansion holds at every s once the order is high, and the recurrence leads down from there.
"""

import math
from typing import Any

from symfam.runtime.frameworks.on_jax import _frozen, xp
from symfam.runtime.traced.functions import arcsinh, exp, log, log1p, sinh, sqrt
from symfam.runtime.traced.quadrature import _column

_HIGH_ORDER = 32


def _debye_correction(order: Any, radius: Any) -> Any:
    p = (order / radius) ** 2
    fourth = (4465125 + p * (-94121676 + p * (349922430 + p * (-446185740 + 185910725 * p)))) / 39813120
    third = (30375 + p * (-369603 + p * (765765 - 425425 * p))) / 414720
    second = (81 + p * (-462 + 385 * p)) / 1152
    return log1p(((3 - 5 * p) / 24 + (second + (third + fourth / radius) / radius) / radius) / radius)


def _steps_up(order: Any) -> int:
    return max(math.ceil(_HIGH_ORDER - order), 0) if isinstance(order, int | float) else _HIGH_ORDER


def _descended(order: Any, s: Any) -> tuple[Any, Any, Any]:
    """Debye's radius at the high order; log(I_v(r) / r**v) less that radius; and I_(v+1)(r) / (r I_v(r))."""
    high = order + (steps := _steps_up(order))
    radius, above = sqrt(high**2 + s), sqrt((high + 1) ** 2 + s)
    gap, correction = (2 * high + 1) / (radius + above), _debye_correction(high, radius)
    change = gap - high * log1p((1 + gap) / (high + radius)) - log1p(gap / radius) / 2
    ratio = exp(change + _debye_correction(high + 1, above) - correction) / (high + 1 + above)
    # Each ratio is taken times the same scale, so that their logarithms stay small.
    rest = correction - order * log(high + radius) - log(2 * math.pi * radius) / 2
    for step in range(steps, 0, -1):
        ratio = 1 / (2 * (order + step) + s * ratio)
        rest = rest - log(ratio * (high + radius))
    return radius, rest, ratio


def log_bessel(order: Any, s: Any) -> Any:
    radius, rest, _ = _descended(order, s)
    return radius + rest


def bessel_ratio(order: Any, s: Any) -> Any:
    return _descended(order, s)[2]


def ive(order: Any, z: Any) -> Any:
    """For a positive z, and an order above -1."""
    radius, rest, _ = _descended(order, z * z)
    return exp((order + _steps_up(order)) ** 2 / (radius + z) + rest + order * log(z))


def _peaked_kve(order: Any, z: Any) -> tuple[Any, Any]:
    """K_v(z) exp(z) is half the integral of exp(v t - z (cosh t - 1)). Its highest exponent, and the rest."""
    v, fixed = abs(_frozen(order + 0 * z)), _frozen(z)
    peak, radius = arcsinh(v / fixed), sqrt(v * v + fixed * fixed)
    high = peak + 2 * arcsinh(sqrt(20 / radius))
    low = xp.maximum(-high, peak - sqrt(160 / radius) - 40 / (v + 1e-3))
    t = xp.where(order < 0, -1, 1) * (low + (high - low) * _column(v, 129) / 128)
    top = v * (peak - v / (radius + fixed))
    return top, exp(order * t - 2 * z * sinh(t / 2) ** 2 - top).sum(0) * (high - low) / 256


def kve(order: Any, z: Any) -> Any:
    top, rest = _peaked_kve(order, z)
    return exp(top) * rest


def log_kve(order: Any, z: Any) -> Any:
    top, rest = _peaked_kve(order, z)
    return top + log(rest)


def k0e(z: Any) -> Any:
    return kve(0 * z, z)


def k1e(z: Any) -> Any:
    return kve(0 * z + 1, z)
