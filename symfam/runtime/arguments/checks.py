"""Turning what a caller passes into float64 arrays, and results into the shapes that are promised."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np


def _floats(value: Any, name: str, dtype: Any = float) -> Any:
    """A float64 array or scalar; integers would overflow in powers. With no `dtype`, real numbers stay as they are."""
    if type(value) is np.ndarray and value.dtype == np.float64 and value.ndim:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if (array := np.asarray(value)).dtype.kind == "O" and not any(isinstance(v, str | None) for v in array.flat):
            array = array.astype(float)
        if array.dtype.kind in "fiub" and not (isinstance(value, np.ma.MaskedArray) and value.mask.any()):
            return array.astype(dtype, copy=False)[()] if dtype else array
    raise ValueError(f"{name} must be a real number or an array of them, with no masked entries, not {value!r:.60}")


def _numbers(value: Any, name: str) -> Any:
    return _floats(value, name, None)


def _finite(**values: Any) -> tuple[Any, ...]:
    """Each value as floats, in shapes that broadcast together."""
    floats = {name: _floats(value, name) for name, value in values.items()}
    for name, value in floats.items():
        _require(abs(value) < np.inf, f"{name} must be finite", **{name: value})
    return _broadcasting(**floats)


def _broadcasting(**arrays: Any) -> tuple[Any, ...]:
    with suppress(ValueError):
        if len(shapes := {a.shape for a in arrays.values()} - {()}) < 2 or np.broadcast_shapes(*shapes):
            return tuple(arrays.values())
    raise ValueError("The shapes do not broadcast together: " + ", ".join(f"{k} {a.shape}" for k, a in arrays.items()))


@np.errstate(all="ignore")
def _holds(condition: Any, *values: Any) -> Any:
    """Where the values are finite and meet the condition."""
    return reduce(np.logical_and, map(np.isfinite, values), condition(*values))


def _require(holds: Any, rule: str, /, **values: Any) -> None:
    """Raise a ValueError that states the rule, and the first values that break it."""
    if holds is not np.True_ and not np.all(holds):
        holds, *arrays = np.broadcast_arrays(holds, *values.values())
        found = (f"{name} = {array.item(holds.argmin())!r}" for name, array in zip(values, arrays, strict=True))
        raise ValueError(f"{rule}, but {', '.join(found)}")


@np.errstate(all="ignore")
def _exponential(logarithm: Any) -> Any:
    return np.exp(logarithm, out=logarithm if type(logarithm) is np.ndarray else None)


def _codes(value: Any, labels: Sequence[str], name: str) -> Any:
    """Outcomes given by label or by number, as numbers. An unknown label gets one outside the support."""
    array = np.asarray(value)
    if array.dtype.kind not in "OUT":
        return _floats(value, name)
    codes = {label: code for code, label in enumerate(labels)}
    found = [codes.get(entry, -1) if isinstance(entry, str) else entry for entry in array.ravel().tolist()]
    return _floats(found, name).reshape(array.shape)[()]


def _member(given: Any, names: Sequence[str], name: str) -> list[Any]:
    """The values of a dict of parameters, in order. `lambda` may stand for `lambda_`."""
    if isinstance(given, Mapping):
        keys = [key if key in given else key.removesuffix("_") for key in names]
        if set(keys) == set(given):
            return [given[key] for key in keys]
    raise ValueError(f"{name} must be a dict with the keys {', '.join(names)}, not {given!r:.80}")


def _unstack(value: Any, count: int, name: str) -> tuple[Any, ...]:
    """The coordinates on the last axis. A lone number will do for a single coordinate."""
    if (array := np.atleast_1d(_floats(value, name))).shape[-1] != count:
        raise ValueError(f"{name} must have shape (..., {count}), with its coordinates last, not {np.shape(value)}")
    return tuple(array[..., index][()] for index in range(count))


def _stack(parts: Sequence[Any]) -> Any:
    return np.stack(np.broadcast_arrays(*parts), axis=-1, dtype=float)


def _symmetric(upper: Sequence[Any]) -> Any:
    """Symmetric matrices on the last two axes, from their upper triangle by rows."""
    size = math.isqrt(2 * len(upper))
    places = [[min(i, j) * (2 * size - min(i, j) - 1) // 2 + max(i, j) for j in range(size)] for i in range(size)]
    return _stack(upper).take(places, axis=-1)


def _upper(matrix: Any) -> tuple[Any, ...]:
    size = matrix.shape[-1]
    return tuple(matrix[..., row, column][()] for row in range(size) for column in range(row, size))


def _not_nan(value: Any, name: str) -> Any:
    array = _floats(value, name)
    _require(~np.isnan(array), f"{name} must be a number", **{name: array})
    return array


def _require_member(holds: Any, eta: Any, found: Any = None) -> None:
    """Raise a ValueError unless the parameters are allowed, and the eta `found` from them is the one given."""
    eta = np.atleast_1d(_floats(eta, "eta"))
    if found is not None:
        holds = holds & (abs(found - eta) <= 1e-7 * abs(eta) + 1e-9 * abs(eta).max(-1, keepdims=True) + 1e-12).all(-1)
    if not np.all(holds):
        first = np.broadcast_to(eta, (*np.shape(holds), eta.shape[-1]))[~holds][0]
        raise ValueError(f"No allowed values of the parameters give eta = {first.tolist()!s:.200}")
