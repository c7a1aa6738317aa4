"""The arguments of a family of arrays: their shapes, the dimensions that those tell, and flat coordinates."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _numbers
from symfam.runtime.arguments.dimensions import _Axes, _Blocks, _told
from symfam.runtime.linalg.algebra import (
    _ROUNDING,
    _SLACK,
    _diagonal_of,
    _entry_sum,
    _inner,
    _on_simplex,
    _on_sphere,
    _outer,
    _per_vector,
    _unrolled,
)

# Entries in one chunk of a batch of arrays: it should stay in the cache.
_PIECE = 2**17
# However coarse its floats, a value is not projected from further off.
_WIDEST_SLACK = 0.05


@lru_cache(maxsize=8)
def _upper_places(size: int, offset: int) -> Any:
    return np.triu_indices(size, offset)


def _side_by_side(*parts: Any) -> Any:
    if len({part.shape[:-1] for part in parts}) == 1:
        return np.concatenate(parts, -1)
    batch = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*batch, part.shape[-1])) for part in parts], -1)


class _Slot(_Axes):
    """One named value, as NumPy holds it."""

    def numbers(self, value: Any) -> Any:
        """An array, of the type that it came in."""
        if value is None:
            raise ValueError(f"{self.name} must be given")
        return np.asarray(value) if self.complex and np.iscomplexobj(value) else _numbers(value, self.name)

    @np.errstate(all="ignore")
    def floats(self, given: Any) -> Any:
        """The value in float64. What misses a sum, a length or a symmetry by no more than rounding is projected."""
        given = self.numbers(given)
        value = given.astype(complex if self.complex else float, copy=False)[()]
        if "data" not in self.kind and not np.isfinite(value).all():
            raise ValueError(f"{self.name} must be finite")
        if self.symmetric:
            roots = np.sqrt(abs(_diagonal_of(value)))
            scale = (
                abs(value).sum((-2, -1), keepdims=True) / len(value.T)
                if "indefinite" in self.kind
                else _outer(roots, roots)
            )
            gap = (abs(value - value.conj().mT) / scale).max((-2, -1), keepdims=True, initial=0)
            if "correlation" in self.kind:
                gap = np.maximum(gap, abs(roots**2 - 1).max(-1)[..., None, None])
        elif "simplex" in self.kind:
            gap = abs(_per_vector(_entry_sum(value)) - 1)
        elif "sphere" in self.kind:
            gap = abs(_per_vector(_inner(value.conj(), value).real) - 1)
        else:
            return value
        unit = float(np.finfo(given.dtype).eps) if given.dtype.kind in "fc" else 0.0
        slack = min(max(_SLACK, unit * (2 + math.sqrt(value.shape[-1]))), _WIDEST_SLACK)
        if not (near := (gap > _ROUNDING / 2) & (gap <= slack)).any():
            return value
        if self.symmetric:
            return np.where(
                near, (value / 2 + value.conj().mT / 2) / (scale if "correlation" in self.kind else 1), value
            )
        return np.where(near, _on_simplex(value) if "simplex" in self.kind else _on_sphere(value), value)

    def coordinates(self, real: Any, imaginary: Any, doubled: bool = False) -> Any:
        """On one last axis: the upper triangle of a symmetric matrix, and real parts before imaginary ones.

        Each entry above the diagonal stands for two, so on one side of an inner product it is `doubled`.
        """
        if self.symmetric:
            rows, columns = _upper_places(real.shape[-1], self.hollow)
            weights = np.where(rows == columns, 1, 2) if doubled else 1
            real, imaginary = (part[..., rows, columns] * weights for part in (real, imaginary))
            imaginary = imaginary[..., rows != columns]
        elif self.rank != 1:
            real, imaginary = map(_unrolled if self.rank else _per_vector, (real, imaginary))
        real = real[..., :-1] if self.pinned else real
        return np.concatenate([real, imaginary], -1) if self.complex else real

    def assembled(self, flat: Any, sizes: Mapping[str, int], doubled: bool) -> Any:
        """The inverse of `coordinates`. On a simplex they are changes, which the last entry makes up for."""
        shape, batch = self.shape(sizes), flat.shape[:-1]
        if self.pinned:
            flat = np.insert(
                flat, shape[0] * (shape[0] + 1) // 2 - 1 if self.symmetric else math.prod(shape) - 1, 0, -1
            )
        if self.symmetric:
            rows, columns = _upper_places(shape[0], self.hollow)
            upper = flat[..., : len(rows)].astype(complex if self.complex else float)
            if self.complex:
                upper.imag[..., rows != columns] = flat[..., len(rows) :]
            upper /= np.where(rows == columns, 1, 2) if doubled else 1
            matrix = np.zeros(batch + shape, upper.dtype)
            matrix[..., columns, rows], matrix[..., rows, columns] = upper.conj(), upper
            return matrix
        if "simplex" in self.kind:
            most = flat.reshape(*batch, *shape[:-1], shape[-1] - 1)
            return np.concatenate([most, -most.sum(-1, keepdims=True)], -1)
        if self.complex:
            flat = flat[..., : math.prod(shape)] + 1j * flat[..., math.prod(shape) :]
        return flat.reshape(batch + shape)[()]


class _Layout(_Blocks):
    def joined(self, values: Sequence[Any]) -> Any:
        pairs = zip(self.blocks, map(np.asarray, values), strict=True)
        return _side_by_side(*(block.coordinates(v.real, v.imag, self.doubled) for block, v in pairs))

    def split(self, flat: Any, sizes: Mapping[str, int]) -> list[Any]:
        parts = np.split(flat, np.cumsum([block.count(sizes) for block in self.blocks[:-1]], dtype=int), -1)
        return [block.assembled(part, sizes, self.doubled) for block, part in zip(self.blocks, parts, strict=True)]

    def numbers(self, value: Any) -> Any:
        return np.atleast_1d(_numbers(value, self.name))


class _Bound(NamedTuple):
    """Checked arguments, with a flat one as its blocks; the dimensions; and the shape of the batch."""

    values: list[Any]
    sizes: dict[str, int]
    batch: tuple[int, ...]

    def shaped(self, value: Any, slot: _Slot | None = None) -> Any:
        """A result as an array of its own, with the whole batch."""
        shape = self.batch + (slot.shape(self.sizes) if slot else ())
        if slot and slot.complex:
            return np.array(np.broadcast_to(value, shape), complex)[()]
        return np.array(np.broadcast_to(np.real(value), shape), float)[()]


@lru_cache(maxsize=64)
def _dimensions(slots: Sequence[Any], *shapes: Any) -> tuple[dict[str, int], tuple[int, ...]]:
    sizes, batches = _told(slots, shapes)
    try:
        return sizes, np.broadcast_shapes(*(batch for _, batch in batches))
    except ValueError:
        found = ", ".join(f"{name} {batch}" for name, batch in batches if batch)
        raise ValueError(f"These leading axes do not broadcast together: {found}") from None


def _measured(slots: Sequence[Any], *given: Any) -> _Bound:
    """Each argument as an array of the type that it came in, and each dimension as an integer."""
    values, shapes, untold = list(given), list(given), []
    for k, slot in enumerate(slots):
        value = given[k]
        if slot.kind == "size":
            untold.append(k)
            if value is not None and type(value) is not int:
                if np.ndim(value) or not float(_numbers(value, slot.name)).is_integer():
                    raise ValueError(f"{slot.name} must be one whole number, and cannot be {value!r}")
                shapes[k] = int(value)
        elif type(value) is np.ndarray and value.dtype.kind in "fi" and value.ndim:
            shapes[k] = value.shape
        else:
            values[k] = np.float64(value) if type(value) is float and not slot.rank else slot.numbers(value)
            shapes[k] = values[k].shape
    sizes, batch = _dimensions(slots, *shapes)
    for k in untold:
        values[k] = sizes[slots[k].name]
    return _Bound(values, sizes, batch)


def _bound(slots: Sequence[Any], *given: Any) -> _Bound:
    """The same in float64, with a flat argument as its blocks."""
    measured, values = _measured(slots, *given), []
    for slot, value in zip(slots, measured.values, strict=True):
        if slot.kind == "flat":
            values += slot.split(_Slot(slot.name).floats(value), measured.sizes)
        else:
            values.append(value if slot.kind == "size" else slot.floats(value))
    return measured._replace(values=values)


def _insist(holds: Any, rule: str) -> None:
    """Raise a ValueError that states the rule, and where in a batch it is first broken."""
    if holds is not True and not np.all(holds):
        raise ValueError(f"{rule}, and is not at index {np.argwhere(~holds)[0].tolist()}" if np.ndim(holds) else rule)


@np.errstate(all="ignore")
def _holds_on_arrays(ranks: Sequence[int], condition: Any, *values: Any) -> Any:
    """For each member of the batch, whether its entries are finite and meet the condition."""
    holds = np.bool_(condition(*values))
    for value, rank in zip(values, ranks, strict=True):
        holds = holds & np.isfinite(value).all(tuple(range(-rank, 0)))
    return holds


def _chunk_length(values: Sequence[Any], ranks: Sequence[int]) -> int:
    """Each chunk factors the matrices that all members share anew, which costs as much as some d vectors do."""
    pairs = [(np.shape(value), rank) for value, rank in zip(values, ranks, strict=True)]
    own = max((math.prod(shape[len(shape) - rank :]) for shape, rank in pairs if len(shape) > rank), default=1)
    shared = max((shape[0] * shape[1] for shape, rank in pairs if len(shape) == rank == 2), default=0)
    return max(max(_PIECE, 8 * shared) // max(own, 1), 8)


def _as_argument(value: Any) -> Any:
    """A dimension stays an integer, and anything else becomes float64 or complex128."""
    return value if type(value) is int else np.asarray(value, complex if np.iscomplexobj(value) else float)[()]
