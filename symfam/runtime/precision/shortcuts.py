"""The short ways to a log-density or an entropy, where the checks of the arguments would cost more than the formula."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _numbers
from symfam.runtime.arguments.chunks import _CHUNK, _filled, _in_chunks, _looked_up
from symfam.runtime.precision.evaluation import _STRICT, _every

_PYTHON_NUMBERS = frozenset((float, int))
_NUMBER_TYPES = _PYTHON_NUMBERS | {np.float64, np.int64}
_NUMPY_TYPES = frozenset((np.ndarray, np.float64, np.int64))
_NUMBER = np.float64
_FLOAT = np.dtype(np.float64)


def _quickly(of_numbers: Any, of_arrays: Any, careful: Any, *arguments: Any) -> Any:
    """The first of three forms of a function that gives a value. The first two give NaN at the least doubt.

    Python's floats overflow silently, so the first is given only sizes at which it cannot.
    """
    for value in arguments:
        if type(value) not in _PYTHON_NUMBERS or not (1e-20 < abs(value) < 1e20 or not value):
            break
    else:
        try:
            if of_numbers and (found := of_numbers(*arguments)) - found == 0:
                return _NUMBER(found)
        except (ArithmeticError, ValueError):
            pass
    if type(value) in _NUMPY_TYPES and value.size == 1:
        numbers, axes = [], 0
        for value in arguments:
            if type(value) in _NUMPY_TYPES and value.size == 1:
                value, axes = value.item(), value.ndim if value.ndim > axes else axes
            elif type(value) not in _PYTHON_NUMBERS:
                break
            numbers.append(value)
        else:
            found = _quickly(of_numbers, of_arrays, careful, *numbers)
            return np.array(found, ndmin=axes) if axes else found
    floats: list[Any] = []
    array: Any = None
    try:
        for value in arguments:
            if type(value) in _NUMBER_TYPES:
                floats.append(_NUMBER(value))
                continue
            if type(value) is not np.ndarray or value.dtype is not _FLOAT:
                value = value if type(value) is np.ndarray and value.dtype.kind == "i" else _numbers(value, "")
                value = value if value.size > _CHUNK else value.astype(float)  # A long one is converted by chunks.
            array = value if array is None or array.shape == value.shape else np.broadcast(array, value)
            floats.append(value)
    except (ValueError, OverflowError):
        return careful(*arguments)
    size, shape = (1, ()) if array is None else (array.size, array.shape)
    if size > _CHUNK:
        return _in_chunks(partial(_quickly, None, of_arrays, careful), floats)
    try:
        found = _STRICT.copy().run(_if_finite, of_arrays, floats) if size and of_arrays else None
    except ArithmeticError:
        found = None
    if found is None:
        return careful(*floats)
    return found if found.shape == shape else _filled(found, shape)


def _if_finite(formula: Any, values: Sequence[Any]) -> Any:
    """The value or None. A short array's dot product with itself is the quickest test of all its entries."""
    found = formula(*values)
    if type(found) is not np.ndarray or not found.ndim:
        return np.float64(found) if math.isfinite(found) else None
    is_short = found.ndim == 1 and found.size <= 512
    return found if (math.isfinite(found.dot(found)) if is_short else _every(np.isfinite(found))) else None


def _quickly_on_counts(of_numbers: Any, of_arrays: Any, careful: Any, counts: Any, *others: Any) -> Any:
    """Many counts under one member are looked up in a table over their range."""
    if type(counts) is np.ndarray and counts.size > 1024 and counts.dtype.kind in "fiub":
        alike = _NUMBER_TYPES.issuperset(map(type, others))
        if alike and (found := _looked_up(partial(_quickly, None, of_arrays, careful), counts, *others)) is not None:
            return found.reshape(counts.shape)
    return _quickly(of_numbers, of_arrays, careful, counts, *others)
