"""Working through a large batch: in chunks that stay in the cache, on several threads, or from a table.

The `ranks` of some arrays count each one's own axes, which come last. The axes before those are its batch.
"""

import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# The temporaries of about this many entries stay in the cache. From 32,768 on, NumPy inspects the stack before each
# operator to see whether it may reuse one, which costs more than it saves.
_CHUNK = 32000
_SCALARS: Any = itertools.repeat(0)


def _each(values: Any) -> tuple[Any, ...]:
    return values if type(values) is tuple else (values,)


def _batch_shape(values: Sequence[Any], ranks: Sequence[int] = _SCALARS) -> tuple[int, ...]:
    batch: tuple[int, ...] = ()
    for value, rank in zip(values, ranks, strict=False):
        if type(value) is np.ndarray and (shape := value.shape[: value.ndim - rank]) != batch:
            batch = np.broadcast_shapes(batch, shape) if batch and shape else batch or shape
    return batch


def _filled(value: Any, batch: tuple[int, ...], rank: int = 0) -> Any:
    """A new array with the whole batch."""
    value = np.asarray(value)
    return np.full(batch + value.shape[value.ndim - rank :], value, complex if value.dtype.kind == "c" else float)


def _selected(values: Sequence[Any], mask: Any, ranks: Sequence[int] = _SCALARS) -> list[Any]:
    """The members under the mask, along one axis. A value without a batch stays as it is."""
    return [
        np.broadcast_to(value, mask.shape + value.shape[value.ndim - rank :])[mask] if np.ndim(value) > rank else value
        for value, rank in zip(values, ranks, strict=False)
    ]


def _patched(found: Any, mask: Any, function: Any, *values: Any) -> Any:
    """`found`, with `function(*values)` in its place under the mask. The function is given only those entries."""
    if not (mask.any() if type(mask) is np.ndarray else mask):
        return found
    found = np.array(found, float)
    mask = np.broadcast_to(mask, found.shape)
    found[mask] = function(*_selected(values, mask))
    return found


def _cuts(shape: tuple[int, ...], length: int) -> Iterator[tuple[slice, ...]]:
    """Indices that cut a batch into chunks of at most this many members."""
    rest = math.prod(shape[1:])
    step, later = max(length // rest, 1), [*_cuts(shape[1:], length)] if rest > length else [(slice(None),) * 31]
    return ((slice(i, i + step), *cut)[: len(shape)] for i in range(0, shape[0], step) for cut in later)


def _part(value: Any, rank: int, index: tuple[slice, ...]) -> Any:
    """An argument's share of a chunk. It is not broadcast, so terms in it alone are computed once."""
    if type(value) is not np.ndarray or value.ndim == rank:
        return value
    own = zip(index[len(index) + rank - value.ndim :], value.shape, strict=False)
    return value[tuple([cut if length > 1 else slice(None) for cut, length in own])]


def _in_chunks(function: Any, values: Sequence[Any], ranks: Sequence[int] = _SCALARS, length: int = _CHUNK) -> Any:
    """`function(*values)`, for one that returns arrays with the whole batch, or a tuple of such."""
    if math.prod(shape := _batch_shape(values, ranks)) <= length:
        return function(*values)
    results, lock = list[Any](), threading.Lock()

    def fill(index: tuple[slice, ...]) -> None:
        found = function(*(_part(value, rank, index) for value, rank in zip(values, ranks, strict=False)))
        with lock:
            if not results:
                wholes = tuple(np.empty(shape + part.shape[len(shape) :], part.dtype) for part in _each(found))
                results.append(wholes if type(found) is tuple else wholes[0])
        for whole, part in zip(_each(results[0]), _each(found), strict=True):
            whole[index] = part

    np.empty(32 * _CHUNK)  # Once it has freed something this large, glibc keeps the temporaries' pages.
    _in_threads(fill, [*_cuts(shape, length)], 3 if ranks is _SCALARS else 8)
    return results[0]


def _in_threads(work: Callable[[Any], None], tasks: Sequence[Any], share: int = 2) -> None:
    """NumPy and SciPy release the interpreter's lock while they loop. A thread is worth a `share` of tasks."""
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = max(min(cores, len(tasks) // share, 4), 1)
    waiting = iter(tasks)

    def drain() -> None:
        for task in waiting:
            work(task)

    with ThreadPoolExecutor(count) as pool:
        helpers = [pool.submit(drain) for _ in range(count - 1)]
        try:
            drain()
        finally:
            list(waiting)  # after an error or an interrupt, leave the helpers nothing to do
    for helper in helpers:
        helper.result()


def _looked_up(function: Any, counts: Any, *others: Any) -> Any:
    """The function at many integers, from a table over their range. None if they are too spread, or not integers."""
    first, last = counts.min().item(), counts.max().item()
    if not (last - first < counts.size / 8 and first % 1 == 0 and abs(first) < 2**52):
        return None
    table = function(np.arange(first, last + 1, dtype=np.float64), *others)
    flat, values = counts.reshape(-1), np.empty(counts.size)
    for start in range(0, flat.size, _CHUNK):
        block = flat[start : start + _CHUNK]
        whole = block.astype(np.intp, copy=False)
        if block.dtype.kind == "f" and not np.array_equal(whole, block):
            return None
        table.take(whole - int(first) if first else whole, out=values[start : start + _CHUNK], mode="clip")
    return values
