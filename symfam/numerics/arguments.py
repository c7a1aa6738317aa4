"""Turning what a caller passes into float64 arrays, and results into the shapes that are promised."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np


def _numbers(value: Any, name: str) -> Any:
    """An array of real numbers, not copied if it already is one."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and not any(entry is None or isinstance(entry, str) for entry in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a real number or an array of them: {error}") from None
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must be a real number or an array of them, not {value!r:.60}")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked entries; drop them first, with .compressed()")
    return array


def _floats(value: Any, name: str) -> Any:
    """A float64 array or scalar. Integer arrays would overflow in powers and products."""
    if isinstance(value, float):
        return np.float64(value)
    return _numbers(value, name).astype(np.float64, copy=False)[()]


def _finite(**values: Any) -> tuple[Any, ...]:
    """Each value as floats, in shapes that broadcast together."""
    floats = tuple(_floats(value, name) for name, value in values.items())
    for name, value in zip(values, floats, strict=True):
        _require(abs(value) < np.inf, f"{name} must be finite", **{name: value})
    _common_shape(floats, list(values))
    return floats


def _require(holds: Any, rule: str, /, **values: Any) -> None:
    """Raise a ValueError that states the rule, and the first values that break it."""
    if holds is np.True_ or np.all(holds):
        return
    holds, *arrays = np.broadcast_arrays(holds, *values.values())
    found = (f"{name} = {array.item(holds.argmin())!r}" for name, array in zip(values, arrays, strict=True))
    raise ValueError(f"{rule}, but {', '.join(found)}")


def _common_shape(arrays: Sequence[Any], names: Sequence[str]) -> tuple[int, ...]:
    shapes = {array.shape: array for array in arrays if array.shape}
    try:
        return np.broadcast(*shapes.values()).shape if len(shapes) > 1 else next(iter(shapes), ())
    except ValueError:
        found = ", ".join(f"{name} {array.shape}" for name, array in zip(names, arrays, strict=True))
        raise ValueError(f"These shapes do not broadcast together: {found}") from None


class _Mask:
    """A condition that broadcasts, never warns, and is false where an argument is not finite."""

    def __init__(self, formula: Any) -> None:
        self.formula, self.count = formula, formula.__code__.co_argcount

    @np.errstate(all="ignore")
    def __call__(self, *arguments: Any) -> Any:
        return reduce(np.logical_and, map(np.isfinite, arguments), self.formula(*arguments))


def _on_support(inside: Any, function: Any, variables: Sequence[Any], *others: Any, outside: float = -np.inf) -> Any:
    """function(*variables, *others) where `inside` holds. Elsewhere it is given NaN, and its value is replaced."""
    if np.all(inside):
        return function(*variables, *others)
    values = function(*(np.where(inside, value, np.nan) for value in variables), *others)
    return np.where(inside | _undefined(variables), values, outside)[()]


def _undefined(floats: Sequence[Any]) -> Any:
    return reduce(np.logical_or, map(np.isnan, floats))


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
    array = _floats(value, name)
    if array.ndim == 0 and count == 1:
        return (array,)
    if array.shape[-1:] != (count,):
        raise ValueError(f"{name} must have shape (..., {count}), with its coordinates last, not {array.shape}")
    return tuple(array[..., index][()] for index in range(count))


def _stack(parts: Sequence[Any]) -> Any:
    stacked = np.empty((*np.broadcast_shapes(*{np.shape(part) for part in parts}), len(parts)))
    for index, part in enumerate(parts):
        stacked[..., index] = part
    return stacked


def _symmetric(upper: Sequence[Any]) -> Any:
    """Symmetric matrices on the last two axes, from their upper triangle by rows."""
    size = math.isqrt(2 * len(upper))
    entries = iter(upper)
    matrix = np.empty((*np.broadcast_shapes(*{np.shape(entry) for entry in upper}), size, size))
    for row in range(size):
        for column in range(row, size):
            matrix[..., row, column] = matrix[..., column, row] = next(entries)
    return matrix


def _upper(matrix: Any) -> tuple[Any, ...]:
    size = matrix.shape[-1]
    return tuple(matrix[..., row, column][()] for row in range(size) for column in range(row, size))


def _coordinates(value: Any, count: int, name: str) -> tuple[Any, ...]:
    """The same as `_unstack`, for natural parameters: a NaN is an error."""
    array = _floats(value, name)
    _require(~np.isnan(array), f"{name} must be a number", **{name: array})
    return _unstack(array, count, name)


def _require_natural(in_space: _Mask, values: Sequence[Any], rule: str) -> None:
    names = in_space.formula.__code__.co_varnames[: in_space.count]
    _common_shape(values, names)
    _require(in_space(*values), rule, **dict(zip(names, values, strict=True)))


def _require_member(in_space: Any, to_natural: Any, eta: Any, theta: Sequence[Any], curved: bool) -> None:
    """Raise a ValueError unless `theta` are allowed parameters that give `eta` back."""
    holds, eta = in_space(*theta), _floats(eta, "eta")
    if curved and np.all(holds):
        holds = np.isclose(_stack(to_natural(*theta)), eta, rtol=1e-7, atol=1e-12).all(axis=-1)
    if not np.all(holds):
        rows = np.broadcast_to(eta, (*holds.shape, eta.shape[-1] if eta.ndim else 1))
        raise ValueError(f"No allowed values of the parameters give eta = {rows[~holds][0].tolist()}")


def _in_parameter_axes(jacobian: Sequence[Any], covariance: Sequence[Any]) -> tuple[Any, ...]:
    """J' C J as an upper triangle, from J by rows and the upper triangle of C."""
    matrix, slopes = _symmetric(covariance), _stack(jacobian)
    slopes = slopes.reshape(*slopes.shape[:-1], matrix.shape[-1], -1)
    return _upper(slopes.mT @ matrix @ slopes)


def _inside_or_infinite(inside: Any, function: Any, eta: Sequence[Any], *constants: Any) -> Any:
    """function(eta, *constants) on the rows of eta that are `inside`, and infinity on the others."""
    if np.all(inside):
        return function(_stack(eta), *constants)
    values = np.full(inside.shape, np.inf)
    if inside.any():
        kept = [np.broadcast_to(value, inside.shape)[inside] for value in (*eta, *constants)]
        values[inside] = function(_stack(kept[: len(eta)]), *kept[len(eta) :])
    return values[()]
