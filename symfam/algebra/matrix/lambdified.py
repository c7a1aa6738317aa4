"""What `sympy.lambdify` makes of an array expression: a call that carries the formula with it."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.matrix.nodes import ArraySymbol, is_scalar
from symfam.algebra.matrix.numeric import evaluate
from symfam.errors import InputError


def call_of(printer: Any, body: sp.Basic, symbols: Sequence[sp.Symbol], values: Sequence[sp.Basic]) -> str:
    if body.has(sp.Sum):
        raise InputError("This array expression holds a sum without a closed form. Use the family's numeric().")
    function = printer._module_format(f"{__name__}.{value_of_array_formula.__name__}")
    return f"{function}({pickle.dumps((body, tuple(symbols))).hex()!r}, {', '.join(map(printer._print, values))})"


@lru_cache(maxsize=256)
def _formula(packed: str) -> tuple[sp.Basic, tuple[sp.Symbol, ...]]:
    return pickle.loads(bytes.fromhex(packed))


def value_of_array_formula(packed: str, *values: Any) -> Any:
    """A vector may come flat or as a column, and goes back as a column, like SymPy's own matrices."""
    body, symbols = _formula(packed)
    given = {symbol: _shaped(symbol, np.asarray(value) * 1.0) for symbol, value in zip(symbols, values, strict=True)}
    result = evaluate(body, given)
    return result[..., 0, 0][()] if not isinstance(body, sp.Expr) or is_scalar(body) else result


def _shaped(symbol: sp.Symbol, value: np.ndarray) -> np.ndarray:
    if not isinstance(symbol, ArraySymbol):
        return value[..., np.newaxis, np.newaxis]
    column = symbol.shape[1] == 1
    if column and value.ndim == 1:
        return value[:, np.newaxis]
    if value.ndim != 2 or (column and value.shape[1] != 1):
        raise InputError(f"{symbol} must be one {'vector' if column else 'matrix'}, but has the shape {value.shape}.")
    return value
