"""Formulas in arrays, whose members may be large: how a batch is cut, and the short way to a log-density."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _SCALARS, _batch_shape, _each, _filled, _in_chunks
from symfam.runtime.arguments.shapes import _chunk_length, _measured, _Slot
from symfam.runtime.precision.evaluation import _MODERATE, _STRICT, _Accurate, _least
from symfam.runtime.precision.shortcuts import _FLOAT

_MOST_ROWS_BY_ENTRY = 16


class _AccurateOnArrays(_Accurate):
    def __call__(self, *values: Any) -> Any:
        return _in_chunks(self.chunk, values, self.ranks, _chunk_length(values, self.ranks))


def _quickly_on_arrays(slots: Sequence[_Slot], in_floats: Any, careful: Any, *arguments: Any) -> Any:
    """`in_floats`, which gives NaN at the least doubt, and otherwise `careful`."""
    values, _, batch = _measured(slots, *arguments)
    if not batch:
        return _quick_chunk(in_floats, careful, (), *values)
    ranks = [slot.rank for slot in slots]
    return _in_chunks(partial(_quick_chunk, in_floats, careful, ranks), values, ranks, _chunk_length(values, ranks))


def _quick_chunk(in_floats: Any, careful: Any, ranks: Sequence[int], *values: Any) -> Any:
    floats, batch = list(values), _batch_shape(values, ranks) if ranks else ()
    for k, value in enumerate(values):
        if type(value) is np.ndarray and (batch or value.dtype is not _FLOAT or not value.ndim):
            # Short rows are turned into long columns, over which NumPy's loops are several times as fast.
            order: Any = "F" if batch and value.ndim == 2 and value.shape[1] < 8 < len(value) else "K"
            floats[k] = value.astype(complex if value.dtype.kind == "c" else float, order, copy=False)[()]
    try:
        found = _STRICT.copy().run(in_floats, *floats) if 0 not in batch else np.nan
    except ArithmeticError:
        found = np.nan
    if not math.isfinite(np.add.reduce(found, None) if batch else found):
        return careful(*values)
    return (
        found
        if type(found) is (np.ndarray if batch else np.float64) and found.shape == batch
        else _filled(found, batch)[()]
    )


def _if_moderate(value: Any, hazard: float) -> Any:
    """The value, if rounding terms of this size leaves it ten digits."""
    return value if hazard < _MODERATE or hazard < _MODERATE * _least(abs(value)) else np.nan


def _unless_cancelled(value: Any, hazard: float, own: int = 0) -> Any:
    """The value, if rounding terms of this size leaves each entry ten digits. A product has so many `own` axes."""
    sizes = _of_products(abs(value), tuple(range(-own, 0))) if own else abs(value)
    return value if hazard < _MODERATE * _least(sizes) else np.nan


def _in_floats_on_arrays(
    formula: Callable[..., Any], ranks: Any = _SCALARS, axes: Any = _SCALARS
) -> Callable[..., Any]:
    """The formula in float64 alone, with the whole batch in each result."""

    @np.errstate(all="ignore")
    def run(*values: Any) -> Any:
        batch, found = _batch_shape(values, ranks), formula(*values)
        results = tuple(_filled(value, batch, rank)[()] for value, rank in zip(_each(found), axes, strict=False))
        return results if type(found) is tuple else results[0]

    return run


def _by_largest(sizes: Any, own: tuple[int, ...]) -> Any:
    return sizes.max(own, keepdims=True, initial=0)


def _of_products(sizes: Any, own: tuple[int, ...]) -> Any:
    """Some entries of a product of matrices are bound to cancel. A zero, and each entry of a large result, is judged
    against the largest; any other against itself, down to a rounding of the largest."""
    largest, large = _by_largest(sizes, own), any(sizes.shape[axis] > _MOST_ROWS_BY_ENTRY for axis in own)
    return largest if large else np.where(sizes == 0, largest, np.maximum(sizes, 1e-15 * largest))
