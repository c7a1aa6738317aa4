"""One value of a scalar array expression to many digits, for the points at which floats cancel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.arrays.explicit import Matrix, explicit
from symfam.algebra.arrays.nodes import ArraySymbol, shape_of

_DIGITS = 60


def precise_value(expr: sp.Expr, values: Mapping[sp.Symbol, Any]) -> float:
    """Each float is taken as exact. The result is NaN where there is no real value."""

    sizes = {n for symbol in values for n in sp.Tuple(*shape_of(symbol)).free_symbols}

    def number(value: Any) -> sp.Expr:
        return sp.Float(float(value.real), _DIGITS) + sp.I * sp.Float(float(value.imag), _DIGITS)

    def lifted(symbol: sp.Symbol, value: np.ndarray) -> Any:
        if isinstance(symbol, ArraySymbol):
            return Matrix(len(value), value.size // len(value), [*map(number, value.flat)])
        return sp.Integer(int(value)) if symbol in sizes else number(value[()])

    found = explicit(expr, {symbol: lifted(symbol, np.asarray(value)) for symbol, value in values.items()})
    found = sp.re(sp.expand(found).evalf(_DIGITS))
    return float(found) if found.is_number and found.is_extended_real else np.nan
