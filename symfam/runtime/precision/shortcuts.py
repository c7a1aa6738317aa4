"""The short ways to a log-density or an entropy, where the checks of the arguments would cost more than the formula."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _numbers
from symfam.runtime.arguments.chunks import _CHUNK, _filled, _in_chunks, _looked_up
from symfam.runtime.precision.evaluation import _STRICT, _every

_NUMBER_TYPES = frozenset((float, int, np.float64, np.int64))
_FLOAT = np.dtype(np.float64)


def _by_numbers(of_numbers: Callable[..., float], arguments: Sequence[Any]) -> Any:
    """In Python's floats, or None. They overflow silently, so only sizes are taken at which the formula cannot."""
    for value in arguments:
        if not 1e-20 < abs(value) < 1e20 and value:
            return None
    try:
        return np.float64(found) if math.isfinite(found := of_numbers(*map(float, arguments))) else None
    except (ArithmeticError, ValueError):
        return None


def _quickly(of_numbers: Any, of_arrays: Any, careful: Any, *arguments: Any, table: Any = None) -> Any:
    """The first of three forms of a function that gives a value. The first two give NaN at the least doubt.

    If the first argument holds counts, `table` is `_from_table`.
    """
    if of_numbers and _NUMBER_TYPES.issuperset(map(type, arguments)):
        return careful(*arguments) if (found := _by_numbers(of_numbers, arguments)) is None else found
    floats: list[Any] = []
    array: Any = None
    try:
        for value in arguments:
            if type(value) is np.ndarray and value.dtype.kind in "fiub":
                array = value if array is None or array.shape == value.shape else np.broadcast(array, value)
                floats.append(value if value.dtype is _FLOAT or value.size > _CHUNK else value.astype(float))
            else:
                floats.append(np.float64(value) if type(value) in _NUMBER_TYPES else _numbers(value, "").astype(float))
                array = array if floats[-1].ndim == 0 else np.broadcast(floats[-1], 0 if array is None else array)
    except (ValueError, OverflowError):
        return careful(*arguments)
    size, shape = (1, ()) if array is None else (array.size, array.shape)
    if size == 1 and of_numbers and (found := _by_numbers(of_numbers, [v.item() for v in floats])) is not None:
        return np.array(found, ndmin=len(shape))[()]
    if table and size > 1024 and (found := table(of_arrays, careful, arguments[0], *floats[1:])) is not None:
        return found.reshape(shape)
    if size > _CHUNK:
        return _in_chunks(partial(_quickly, None, of_arrays, careful), floats)
    try:
        found = _STRICT.copy().run(of_arrays, *floats) if size and of_arrays else np.nan
    except ArithmeticError:
        found = np.nan
    if not _every(np.isfinite(found)):
        return careful(*floats)
    return found if shape and type(found) is np.ndarray and found.shape == shape else _filled(found, shape)[()]


def _from_table(of_arrays: Any, careful: Any, counts: Any, *others: Any) -> Any:
    """Many counts under one member are looked up in a table over their range. None if that does not serve."""
    alike = all(value.size == 1 for value in others)
    return _looked_up(partial(_quickly, None, of_arrays, careful), np.asarray(counts), *others) if alike else None
