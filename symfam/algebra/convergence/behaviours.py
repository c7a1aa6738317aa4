"""How each special function behaves where it has no Taylor series.

A row takes the other arguments, and gives the function of its last one in terms of Z, or None where that is not known.
A leading coefficient that can vanish is added to its remainder, so that the bound holds there too.
"""

from collections.abc import Callable
from typing import TypeAlias

import sympy as sp

from symfam.algebra.evaluate.special import StirlingCycles, StirlingSubsets, hyperu, pcfd

Z = sp.Dummy("z", positive=True)
SMALL = sp.Function("O")
"""`SMALL(e)` stands for a remainder no larger than a multiple of e."""
BY_SIGN = sp.Function("by_sign")
"""`BY_SIGN(e, positive, zero, negative)` stands for one of three behaviours, where constants decide the sign of e."""

Behaviour: TypeAlias = sp.Expr | None

_LOG = sp.log(Z)
_VANISHING = SMALL(1 / _LOG)
"""Any positive power of a small Z is below this, so it serves where the next power depends on the other arguments."""
_STIRLING = (Z - sp.S.Half) * _LOG - Z + sp.log(2 * sp.pi) / 2 + 1 / (12 * Z)
_ERFC = sp.exp(-(Z**2)) / (Z * sp.sqrt(sp.pi)) * (1 - 1 / (2 * Z**2) + SMALL(Z**-4))
_AIRY_RATE, _AIRY_SIZE = 2 * Z * sp.sqrt(Z) / 3, 1 / sp.sqrt(sp.pi * sp.sqrt(Z))


def _odd(behaviour: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return behaviour, -behaviour


def _far_hypergeometric(upper: sp.Tuple, lower: sp.Tuple) -> tuple[Behaviour, Behaviour]:
    if len(upper) > 2 or len(lower) != 1:
        return None, None
    (b,) = lower
    if len(upper) == 2:
        return None, _far_gauss(upper[0], upper[1], b)
    if not upper:
        size = sp.gamma(b) * Z ** (sp.S.One / 4 - b / 2) / (2 * sp.sqrt(sp.pi))
        return size * sp.exp(2 * sp.sqrt(Z)) * (1 + SMALL(1 / sp.sqrt(Z))), size * SMALL(1)
    (a,) = upper
    return (
        sp.gamma(b) * sp.exp(Z) * Z ** (a - b) * (1 / sp.gamma(a) + SMALL(1 / Z)),
        sp.gamma(b) * Z**-a * (1 / sp.gamma(b - a) + SMALL(1 / Z)),
    )


def _far_gauss(a: sp.Expr, b: sp.Expr, c: sp.Expr) -> sp.Expr:
    def power(low: sp.Expr, high: sp.Expr) -> sp.Expr:
        return Z**-low * (sp.gamma(c) * sp.gamma(high - low) / (sp.gamma(high) * sp.gamma(c - low)) + _VANISHING)

    tie = Z**-a * (_LOG * sp.gamma(c) / (sp.gamma(a) * sp.gamma(c - a)) + SMALL(1))
    return _by_sign(b - a, power(a, b), tie, power(b, a))


def _gauss_at_one(upper: sp.Tuple, lower: sp.Tuple) -> Behaviour:
    """A series that may break off is left to its Taylor series."""
    if (len(upper), len(lower)) != (2, 1) or any(a.is_integer and not a.is_positive for a in upper):
        return None
    (a, b), (c,) = upper, lower
    excess, size = c - a - b, sp.gamma(c) / (sp.gamma(a) * sp.gamma(b))
    return _by_sign(
        excess,
        sp.gamma(c) * sp.gamma(excess) / (sp.gamma(c - a) * sp.gamma(c - b)) + _VANISHING,
        -size * _LOG + SMALL(1),
        Z**excess * (size * sp.gamma(-excess) + _VANISHING),
    )


def _by_sign(value: sp.Expr, positive: sp.Expr, zero: sp.Expr, negative: sp.Expr) -> sp.Expr:
    unknown = BY_SIGN(value, positive, zero, negative)
    return positive if value.is_positive else zero if value.is_zero else negative if value.is_negative else unknown


def _near_bessel(nu: sp.Expr, sign: int) -> sp.Expr:
    return (Z / 2) ** nu / sp.gamma(nu + 1) * (1 + sign * Z**2 / (4 * nu + 4) + SMALL(Z**4))


def _near_bessel_k(nu: sp.Expr) -> sp.Expr:
    power = sp.gamma(abs(nu)) / 2 * (Z / 2) ** -abs(nu) * (1 + _VANISHING)
    return _by_sign(abs(nu), power, -_LOG + SMALL(1), power) if nu.is_integer else power


def _near_upper_gamma(a: sp.Expr) -> sp.Expr:
    return _by_sign(a, sp.gamma(a) + SMALL(Z**a), -_LOG + SMALL(1), -(Z**a) / a * (1 + _VANISHING))


AT_INFINITY: dict[type, Callable[..., tuple[Behaviour, Behaviour]]] = {
    sp.loggamma: lambda: (_STIRLING + SMALL(Z**-3), None),
    sp.polygamma: lambda n: (sp.diff(_STIRLING, Z, n + 1) + SMALL(Z ** -(n + 4)) if n.is_Integer else None, None),
    sp.erfc: lambda: (_ERFC, 2 - _ERFC),
    sp.erf: lambda: _odd(1 - _ERFC),
    sp.erfi: lambda: _odd(sp.exp(Z**2) / (Z * sp.sqrt(sp.pi)) * (1 + 1 / (2 * Z**2) + SMALL(Z**-4))),
    sp.atan: lambda: _odd(sp.pi / 2 - 1 / Z + 1 / (3 * Z**3) + SMALL(Z**-5)),
    sp.besseli: lambda _: (sp.exp(Z) / sp.sqrt(2 * sp.pi * Z) * (1 + SMALL(1 / Z)), None),
    sp.besselk: lambda _: (sp.exp(-Z) * sp.sqrt(sp.pi / (2 * Z)) * (1 + SMALL(1 / Z)), None),
    **dict.fromkeys((sp.besselj, sp.bessely), lambda _: (SMALL(1 / sp.sqrt(Z)), None)),
    sp.uppergamma: lambda a: (Z ** (a - 1) * sp.exp(-Z) * (1 + SMALL(1 / Z)), None),
    sp.lowergamma: lambda a: (sp.gamma(a) + SMALL(Z ** (a - 1) * sp.exp(-Z)), None),
    sp.expint: lambda _: (sp.exp(-Z) / Z * (1 + SMALL(1 / Z)), None),
    sp.Ei: lambda: (sp.exp(Z) / Z * (1 + SMALL(1 / Z)), -sp.exp(-Z) / Z * (1 + SMALL(1 / Z))),
    sp.Si: lambda: _odd(sp.pi / 2 + SMALL(1 / Z)),
    sp.Ci: lambda: (SMALL(1 / Z), None),
    sp.airyai: lambda: (sp.exp(-_AIRY_RATE) * _AIRY_SIZE / 2 * (1 + SMALL(1 / Z)), SMALL(_AIRY_SIZE)),
    sp.airybi: lambda: (sp.exp(_AIRY_RATE) * _AIRY_SIZE * (1 + SMALL(1 / Z)), SMALL(_AIRY_SIZE)),
    sp.zeta: lambda s=None: (
        1 + 2**-Z + SMALL(3**-Z) if s is None else Z ** (1 - s) * (1 / (s - 1) + 1 / (2 * Z) + SMALL(Z**-2)),
        None,
    ),
    sp.polylog: lambda s: (None, -(_LOG**s) / sp.gamma(s + 1) * (1 + SMALL(_LOG**-2)) if s.is_positive else None),
    sp.LambertW: lambda: (_LOG - sp.log(_LOG) + SMALL(sp.log(_LOG) / _LOG), None),
    sp.elliptic_k: lambda: (None, sp.log(16 * Z) / (2 * sp.sqrt(Z)) * (1 + SMALL(1 / Z))),
    sp.hyper: _far_hypergeometric,
    hyperu: lambda a, _: (Z**-a * (1 + SMALL(1 / Z)), None),
    pcfd: lambda nu: (
        Z**nu * sp.exp(-(Z**2) / 4) * (1 + SMALL(Z**-2)),
        Z ** (-nu - 1) * sp.exp(Z**2 / 4) * (sp.sqrt(2 * sp.pi) / sp.gamma(-nu) + SMALL(Z**-2)),
    ),
    **dict.fromkeys((sp.floor, sp.ceiling), lambda: _odd(Z + SMALL(1))),
    **dict.fromkeys((sp.sin, sp.cos), lambda: _odd(SMALL(1))),
}
"""At Z and at -Z, for a large Z."""

AMPLITUDES: dict[type, sp.Expr] = {sp.besselj: -sp.S.Half, sp.sinc: -sp.S.One}
"""Far out, each is a cosine times this power of the size of its argument.

Y and Airy's functions are too, but generated code has them only in mpmath, which takes minutes over such a tail.
"""

AT_ZERO: dict[type, Callable[..., Behaviour]] = {
    sp.loggamma: lambda: -_LOG + SMALL(Z),
    sp.polygamma: lambda n: sp.diff(-_LOG, Z, n + 1) + SMALL(1) if n.is_Integer and n >= 0 else None,
    sp.besseli: lambda nu: _near_bessel(abs(nu) if nu.is_integer else nu, 1),
    sp.besselj: lambda nu: None if nu.is_integer else _near_bessel(nu, -1),
    sp.besselk: _near_bessel_k,
    sp.bessely: lambda nu: -2 / sp.pi * _near_bessel_k(nu) if nu.is_nonnegative else None,
    sp.lowergamma: lambda a: Z**a / a * (1 + SMALL(Z)),
    sp.uppergamma: _near_upper_gamma,
    sp.expint: lambda n: Z ** (n - 1) * _near_upper_gamma(1 - n),
    **dict.fromkeys((sp.Ei, sp.Ci), lambda: _LOG + sp.EulerGamma + SMALL(Z)),
    sp.zeta: lambda s=None: None if s is None else Z**-s + SMALL(1),
    sp.polylog: lambda s: Z + Z**2 / 2**s + SMALL(Z**3),
    sp.LambertW: lambda: Z - Z**2 + 3 * Z**3 / 2 + SMALL(Z**4),
    sp.elliptic_k: lambda: sp.pi / 2 * (1 + Z / 4 + SMALL(Z**2)),
    sp.Si: lambda: Z - Z**3 / 18 + SMALL(Z**5),
    hyperu: lambda a, b: _by_sign(
        b - 1,
        Z ** (1 - b) * (sp.gamma(b - 1) / sp.gamma(a) + _VANISHING),
        -_LOG / sp.gamma(a) + SMALL(1),
        sp.gamma(1 - b) / sp.gamma(a - b + 1) + _VANISHING,
    ),
}
"""At a small Z."""

AT_ONE: dict[type, Callable[..., Behaviour]] = {
    sp.zeta: lambda s=None: -1 / Z + sp.EulerGamma + SMALL(Z) if s is None else None,
    sp.polylog: lambda s: _by_sign(
        s - 1, sp.zeta(s) + _VANISHING, -_LOG, sp.gamma(1 - s) * Z ** (s - 1) * (1 + _VANISHING)
    ),
    sp.hyper: _gauss_at_one,
    sp.elliptic_k: lambda: sp.log(4) - _LOG / 2 + SMALL(Z * _LOG),
    sp.erfinv: lambda: sp.sqrt(-_LOG - sp.log(-sp.pi * _LOG) / 2 + SMALL(sp.log(-_LOG) / _LOG)),
}
"""At 1 - Z, for a small Z."""

IN_THE_ORDER: dict[type, Callable[[sp.Expr], sp.Expr]] = {
    sp.besseli: lambda z: (z / 2) ** Z / sp.gamma(Z + 1) * (1 + SMALL(1 / Z)),
    sp.besselk: lambda z: (2 / z) ** Z * sp.gamma(Z) / 2 * (1 + SMALL(1 / Z)),
    sp.lowergamma: lambda z: z**Z * sp.exp(-z) / Z * (1 + SMALL(1 / Z)),
    sp.uppergamma: lambda z: sp.gamma(Z) * (1 + SMALL(Z**-4)),
    sp.expint: lambda z: sp.exp(-z) / Z * (1 + SMALL(1 / Z)),
}
"""At a large order Z, and a fixed argument."""

LOG_COUNTS: dict[type, Callable[..., sp.Expr]] = {
    sp.bell: lambda: Z * _LOG - Z * sp.log(_LOG) + SMALL(Z),
    sp.factorial2: lambda: sp.loggamma(Z / 2 + 1) + Z * sp.log(2) / 2 + SMALL(1),
    StirlingSubsets: lambda k: Z * sp.log(k) + SMALL(1),
    StirlingCycles: lambda k: sp.loggamma(Z) + (k - 1) * sp.log(_LOG) + SMALL(1),
}
"""The logarithms of counting numbers, as their first argument Z grows. A second one is at least one."""


def vanishing_leads(expr: sp.Expr) -> set[sp.Expr]:
    """Each e such that a special function in the expression may lose its leading term where e is 0, -1, -2, ..."""
    rows = [
        table[call.func](*call.args[:-1])
        for call in expr.atoms(sp.Function)
        for table in (AT_ZERO, AT_ONE, AT_INFINITY)
        if call.func in table and sp.Tuple(*call.args[:-1]).free_symbols
    ]
    sides = (side for row in rows for side in (row if isinstance(row, tuple) else (row,)))
    known = sp.Tuple(*(side for side in sides if side is not None))
    return {power.base.args[0] for power in known.atoms(sp.Pow) if power.base.func is sp.gamma and power.exp == -1}
