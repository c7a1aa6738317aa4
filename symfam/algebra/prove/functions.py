"""Where the values of each function lie."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from symfam.algebra.evaluate.kinds import POSITIVE_WITH_LAST
from symfam.algebra.evaluate.special import GammaModulus, StirlingCycles, StirlingSubsets, hyperu, jtheta, pcfd

Z = sp.Dummy("z", real=True)

ODD = (sp.erf, sp.erfi, sp.erfinv, sp.asin, sp.atan)
"""These also increase."""


class ValueBounds(NamedTuple):
    """Open bounds on the values, which hold where each expression of `given` is positive."""

    lower: sp.Expr | None = None
    upper: sp.Expr | None = None
    given: tuple[sp.Expr, ...] = ()


_ZERO, _ONE, _TWO = map(sp.Integer, range(3))
RANGES: dict[Any, Callable[..., list[ValueBounds]]] = {
    sp.erf: lambda z: [ValueBounds(-_ONE, _ONE)],
    sp.atan: lambda z: [ValueBounds(-sp.pi / 2, sp.pi / 2), ValueBounds(None, z, (z,)), ValueBounds(z, None, (-z,))],
    sp.asin: lambda z: [ValueBounds(-sp.pi / 2, sp.pi / 2, (1 - z**2,))],
    **dict.fromkeys(POSITIVE_WITH_LAST, lambda *args: [ValueBounds(_ZERO, None, args[-1:])]),
    sp.besseli: lambda order, z: [
        ValueBounds(_ONE, None, (z**2,)) if order == 0 else ValueBounds(_ZERO, None, (order + 1, z)),
        *([ValueBounds(_ZERO)] if order == 0 else []),
    ],
    sp.uppergamma: lambda a, z: [ValueBounds(_ZERO, None, (z,))],
    sp.lowergamma: lambda a, z: [ValueBounds(_ZERO, None, (a, z))],
    sp.expint: lambda s, z: [ValueBounds(_ZERO, None, (z,))],
    sp.zeta: lambda s, a=None: [
        ValueBounds(_ONE, None, (s - 1,)) if a is None else ValueBounds(_ZERO, None, (s - 1, a))
    ],
    sp.polylog: lambda s, z: [ValueBounds(z, None, (z, 1 - z)), ValueBounds(None, _ZERO, (-z, s))],
    sp.lerchphi: lambda z, s, a: [ValueBounds(_ZERO, None, (z, 1 - z, a)), ValueBounds(_ZERO, None, (1 - z, s, a))],
    sp.polygamma: lambda n, z: (
        [ValueBounds(_ZERO, None, (z,)) if n % 2 else ValueBounds(None, _ZERO, (z,))] if n.is_Integer and n > 0 else []
    ),
    sp.LambertW: lambda z, branch=0: (
        [ValueBounds(_ZERO, z, (z,)), ValueBounds(-_ONE, _ZERO, (-z, z + 1 / sp.E))]
        if branch == 0
        else [ValueBounds(None, -_ONE, (z + 1 / sp.E,))]
    ),
    sp.airyai: lambda z: [ValueBounds(_ZERO, None, (z + 2,))],
    sp.airybi: lambda z: [ValueBounds(_ZERO, None, (z + 1,))],
    sp.Ei: lambda z: [ValueBounds(None, _ZERO, (-z,)), ValueBounds(_ZERO, None, (8 * z - 3,))],
    sp.Si: lambda z: [ValueBounds(_ZERO, _TWO, (z,)), ValueBounds(-_TWO, _ZERO, (-z,))],
    sp.elliptic_k: lambda m: [ValueBounds(_ZERO, None, (1 - m,))],
    sp.harmonic: lambda n, m=_ONE: [ValueBounds(_ZERO, None, (n, m))],
    sp.factorial2: lambda n: [ValueBounds(_ZERO, None, (n + 2,))],
    sp.bell: lambda n: [ValueBounds(_ZERO, None, (n + 1,))],
    **dict.fromkeys((StirlingCycles, StirlingSubsets), lambda n, k: [ValueBounds(_ZERO, None, (k, n - k + 1))]),
    GammaModulus: lambda a, b: [ValueBounds(_ZERO, None, (a,))],
    hyperu: lambda a, b, z: [ValueBounds(_ZERO, None, (a, z))],
    pcfd: lambda order, z: [ValueBounds(_ZERO, None, (-order,))],
    jtheta: lambda _, z, q, n=0: [] if n else [ValueBounds(_ZERO, None, (q, 1 - q))],
}


def hypergeometric_ranges(upper: list[sp.Expr], lower: list[sp.Expr], z: sp.Expr) -> list[ValueBounds]:
    """Positive by its terms, or by Euler's integral."""
    found = [ValueBounds(_ONE, None, (*upper, *lower, z, *([1 - z] if len(upper) > len(lower) else [])))]
    if len(lower) == 1:
        found += [ValueBounds(_ZERO, None, (a, lower[0] - a, *([1 - z] if len(upper) > 1 else []))) for a in upper]
    return found
