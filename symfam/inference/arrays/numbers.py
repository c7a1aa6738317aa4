"""Generated formulas and summaries for families of arrays. A value's own axes come last."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.arrays.nodes import axes, shape_of
from symfam.codegen import formula_module
from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.numbers import Formula, Values


class ArrayFormula(Formula):
    """`family` has arrays, and knows which matrices are definite."""

    def __init__(self, outputs: Sequence[sp.Expr], family: Family, floor: int = 0) -> None:
        self.__setstate__(formula_module(outputs, floor, moments=family.moments))


def rank(symbol: sp.Expr) -> int:
    return len(axes(shape_of(symbol)))


def with_sizes(values: Mapping[sp.Symbol, Any]) -> Values:
    """With the dimensions that the shapes of the values tell."""
    found = dict(values)
    for symbol, value in values.items():
        wanted, shape = axes(shape_of(symbol)), np.shape(value)
        fits = len(shape) >= len(wanted)
        for size, length in zip(wanted[::-1], shape[::-1], strict=False):
            shift, name = size.as_coeff_Add()
            fits = fits and (
                length == size if size.is_number else found.setdefault(name, length - int(shift)) == length - shift
            )
        if not fits:
            sizes = "".join(f", {name} = {found[name]:g}" for name in sp.Tuple(*wanted).free_symbols if name in found)
            raise InputError(f"{symbol} must have shape (..., {', '.join(map(str, wanted))}){sizes}; got {shape}.")
    return found


def block_totals(summary: Any, zeros: Sequence[Any]) -> list[Any]:
    """The count, the total of each block of T, and the total of log h."""
    if not summary.count:
        return [0.0, *zeros, 0.0]
    squares = summary.model.squares(*summary.means, *summary.constants.values)
    return [
        summary.count,
        *(summary.count * (a + b) for a, b in zip(summary.means, squares, strict=True)),
        summary.log_h,
    ]


def zeros_like(symbols: Sequence[sp.Expr], values: Values) -> list[np.ndarray]:
    return [np.zeros([int(size.xreplace(values)) for size in axes(shape_of(symbol))]) for symbol in symbols]
