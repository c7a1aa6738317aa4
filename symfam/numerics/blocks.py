"""Working through large arrays: in blocks that stay in the cache, on several threads, or from a table."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# The temporaries of about this many entries stay in the cache.
_BLOCK = 32768


def _block_indices(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Indices that cut an array of this shape into blocks."""
    inner = math.prod(shape[1:])
    step = max(2 * _BLOCK // inner, 1)
    rests = list(_block_indices(shape[1:])) if inner > 2 * _BLOCK else [(slice(None),) * (len(shape) - 1)]
    return ((slice(start, start + step), *rest) for start in range(0, shape[0], step) for rest in rests)


def _part(array: Any, index: tuple[slice, ...]) -> Any:
    """An argument's share of a block. It is not broadcast, so terms in it alone are computed once for each entry."""
    own = index[len(index) - array.ndim :]
    return array[(*(cut if length > 1 else slice(None) for cut, length in zip(own, array.shape, strict=True)), ...)]


def _in_threads(work: Callable[[Any], None], tasks: Sequence[Any]) -> None:
    """NumPy and SciPy release the interpreter's lock while they loop."""
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = max(min(cores, len(tasks) // 2, 4), 1)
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
    table = function(np.arange(first, last + 1, dtype=np.float64), *(value.item() for value in others))
    flat, values = counts.reshape(-1), np.empty(counts.size)
    for start in range(0, flat.size, _BLOCK):
        block = flat[start : start + _BLOCK]
        whole = block.astype(np.intp, copy=False)
        if block.dtype.kind == "f" and not np.array_equal(whole, block):
            return None
        table.take(whole - int(first) if first else whole, out=values[start : start + _BLOCK], mode="clip")
    return values
