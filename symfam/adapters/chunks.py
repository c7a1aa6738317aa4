"""`summarize` and `fit` for data in memory or in Dask collections, whose chunks are summarized where they lie."""

from typing import Any, NamedTuple

from symfam.codegen import load_module
from symfam.errors import InputError

_FAN_IN = 16


def summarize(family: Any, /, *x: Any, **keywords: Any) -> Any:
    """The arguments are those of the generated module's `summarize`."""
    module = family.numeric()
    if not any(map(_is_lazy, (*x, *keywords.values()))):
        return module.summarize(*x, **keywords)
    import dask

    count = len(family.variables)
    spread = dict(enumerate(x[:count])) | {key: value for key, value in keywords.items() if key.startswith("weights")}
    spread = {key: value for key, value in spread.items() if _is_lazy(value) or hasattr(value, "__len__")}
    fixed = {key: value for key, value in (*enumerate(x), *keywords.items()) if key not in spread}
    source = dask.delayed(module.__source__, traverse=False)
    parts = [
        dask.delayed(_summarize_chunk)(source, fixed, list(spread), *chunks)
        for chunks in zip(*_aligned_chunks(list(spread.values())), strict=True)
    ]
    while len(parts) > 1:
        parts = [dask.delayed(_combine)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    total = parts[0].compute()
    if total.error:
        raise total.error
    return total.summary


def fit(family: Any, /, *x: Any, **keywords: Any) -> Any:
    return summarize(family, *x, **keywords).fit()


def _is_lazy(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def _aligned_chunks(columns: list[Any]) -> list[list[Any]]:
    """Each column's chunks, cut at the same observations."""
    import dask.array as da

    if all(hasattr(column, "divisions") for column in columns) and len({c.npartitions for c in columns}) == 1:
        return [column.to_delayed() for column in columns]
    arrays = [c.to_dask_array(lengths=True) if hasattr(c, "divisions") else da.asarray(c) for c in columns]
    if len(arrays) > 1:
        arrays = [array if array.shape[0] >= 0 else array[...].copy().compute_chunk_sizes() for array in arrays]
        if len(lengths := {len(array) for array in arrays}) > 1:
            raise InputError(f"There must be one entry for each observation, but the lengths are {sorted(lengths)}.")
        cuts = next(array.chunks[0] for array, column in zip(arrays, columns, strict=True) if _is_lazy(column))
        arrays = [array.rechunk({0: cuts}) for array in arrays]
    whole = (array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.ndim > 1 else array for array in arrays)
    return [list(array.to_delayed().ravel()) for array in whole]


class _Part(NamedTuple):
    """Some successive observations. An error waits here until the position of its observation is known."""

    length: int
    summary: Any = None
    error: Any = None


def _summarize_chunk(source: str, fixed: dict[Any, Any], keys: list[Any], *chunks: Any) -> _Part:
    given = fixed | dict(zip(keys, chunks, strict=True))
    positional = [given.pop(index) for index in range(sum(isinstance(key, int) for key in given))]
    try:
        return _Part(len(chunks[0]), load_module(source).summarize(*positional, **given))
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
