"""Data in memory or in Dask collections, whose chunks are worked on where they lie."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from symfam.algebra.matrix.domains import has_arrays
from symfam.codegen import load_module
from symfam.constructions.model import Modelled
from symfam.errors import InputError
from symfam.identifiers import Names
from symfam.inference.fitting import unchanged
from symfam.records.density import Density

OPTIONS = ("weights", "event", "upper", "entry")
_FAN_IN = 16
_REORDERING_TASK = re.compile(r"(disk|task|simple|p2p)shuffle|shuffle.p2p|hash.?join|broadcast.?join")


def summarize(family: Any, /, *x: Any, **keywords: Any) -> Any:
    """The arguments are those of the generated module's `summarize`."""
    return _summary(family, "summarize", x, keywords)


def fit(family: Any, /, *x: Any, **keywords: Any) -> Any:
    return _summary(family, "fit", x, keywords).fit()


def _summary(family: Any, call: str, x: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    module = family.numeric()
    given = _arguments(module.summarize, call, x, keywords)
    by_row = [key for i, key in enumerate(given) if i < len(family.variables) or key.startswith("weights")]
    return _total(module, "summarize", given, by_row, unchanged)


def names_of(density: Density) -> Names:
    return Names(density.variables.symbols, density.parameters.symbols, density.constants.symbols)


class Columns:
    """The arguments of `fit`, as the `Data` of `inference.fitting`."""

    def __init__(self, record: Modelled, names: Names, x: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.x, self.keywords = x, {key: value for key, value in keywords.items() if value is not None}
        constants: list[Any] = [*x[len(names.x) :], *(keywords.get(name) for name in names.constants)]
        self.incomplete = any(names.own(name) in self.keywords for name in OPTIONS[1:])
        varies = any(map(np.ndim, constants)) and not has_arrays(record.split.density.space)
        self.by_row, self.count = self.incomplete or varies, len(names.x)

    def total(self, module: ModuleType, function: str, work: Callable[[Any], Any]) -> Any:
        if not any(map(_is_lazy, (*self.x, *self.keywords.values()))):
            with suppress(TypeError):  # Binding them says more plainly what is wrong with the arguments.
                return work(getattr(module, function)(*self.x, **self.keywords))
        given = _arguments(getattr(module, function), "fit", self.x, self.keywords)
        by_row = [
            key for i, key in enumerate(given) if i < self.count or key.startswith("weights") or function != "summarize"
        ]
        return _total(module, function, given, by_row, work)


def _arguments(function: Any, call: str, x: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """By name, with the variables first."""
    signature = inspect.signature(function)
    try:
        return signature.bind(*x, **keywords).arguments
    except TypeError as fault:
        raise TypeError(f"{call}{signature}: {fault}") from None


def _total(
    module: ModuleType, function: str, given: dict[str, Any], by_row: list[str], work: Callable[[Any], Any]
) -> Any:
    """The sum of the work on what the function makes of each chunk. The arguments `by_row` may be cut into chunks."""
    if not any(map(_is_lazy, given.values())):
        return work(_called(getattr(module, function), given))
    import dask

    spread = {key: given[key] for key in by_row if _is_lazy(given[key]) or np.ndim(given[key])}
    fixed = {key: value for key, value in given.items() if key not in spread}
    source = dask.delayed(module.__source__, traverse=False)
    parts = [
        dask.delayed(_on_chunk)(source, function, work, fixed, list(spread), *chunks)
        for chunks in zip(*_aligned_chunks(list(spread.values())), strict=True)
    ]
    while len(parts) > 1:
        parts = [dask.delayed(_combine)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    total = parts[0].compute()
    if total.error:
        raise total.error
    return total.summary


def _called(function: Any, given: dict[str, Any]) -> Any:
    bound = inspect.signature(function).bind_partial()
    bound.arguments.update(given)
    return function(*bound.args, **bound.kwargs)


def _is_lazy(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def _reorderings(column: Any) -> frozenset[str]:
    """The shuffles and joins that it comes from. Each run of one may put the rows in another order."""
    keys = column.__dask_graph__() if _is_lazy(column) else ()
    return frozenset(filter(_REORDERING_TASK.search, {key[0] for key in keys if isinstance(key, tuple)}))


def _aligned_chunks(columns: list[Any]) -> list[list[Any]]:
    """Each column's chunks, cut at the same observations."""
    import dask.array as da

    origins = set(map(_reorderings, columns)) if len(columns) > 1 else set()
    is_frame = [hasattr(column, "divisions") for column in columns]
    partitioned_alike = all(is_frame) and len({column.npartitions for column in columns}) == 1
    if len(origins) > 1 or (any(origins) and any(is_frame) and not partitioned_alike):
        raise InputError(
            "The rows have no fixed order after a shuffle or a merge, so they cannot be paired by position. "
            "Pass columns of one Dask frame, as in fit(frame.x, weights=frame.w)."
        )
    # Optimized one by one, the columns would each get a shuffle of their own.
    optimize = not any(origins)
    if partitioned_alike:
        return [column.to_delayed(optimize_graph=optimize) for column in columns]
    arrays = [c.to_dask_array(lengths=True) if hasattr(c, "divisions") else da.asarray(c) for c in columns]
    if len(arrays) > 1:
        arrays = [array if array.shape[0] >= 0 else array[...].copy().compute_chunk_sizes() for array in arrays]
        if len(lengths := {len(array) for array in arrays}) > 1:
            raise InputError(f"There must be one entry for each observation, but the lengths are {sorted(lengths)}.")
        cuts = next(array.chunks[0] for array, column in zip(arrays, columns, strict=True) if _is_lazy(column))
        arrays = [array.rechunk({0: cuts}) for array in arrays]
    whole = (array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.ndim > 1 else array for array in arrays)
    return [list(array.to_delayed(optimize_graph=optimize).ravel()) for array in whole]


class _Part(NamedTuple):
    """Some successive observations. An error waits here until the position of its observation is known."""

    length: int
    summary: Any = None
    error: Any = None


def _on_chunk(source: str, function: str, work: Any, fixed: dict[str, Any], keys: list[str], *chunks: Any) -> _Part:
    given = fixed | dict(zip(keys, chunks, strict=True))
    try:
        return _Part(len(chunks[0]), work(_called(getattr(load_module(source), function), given)))
    except ValueError as error:
        return _Part(len(chunks[0]), error=error)


def _combine(*parts: _Part) -> _Part:
    before = 0
    for part in parts:
        if part.error:
            return part._replace(error=_moved(part.error, before))
        before += part.length
    return _Part(before, sum((part.summary for part in parts[1:]), parts[0].summary))


def _moved(error: Any, offset: int) -> ValueError:
    if not hasattr(error, "index"):
        return error
    moved = ValueError(str(error).replace(str(error.index), str(error.index + offset), 1))
    vars(moved).update(vars(error), index=error.index + offset)
    return moved
