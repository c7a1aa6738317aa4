"""The arguments of a family of arrays: their shapes, the dimensions that those tell, and flat coordinates."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.numerics.arguments import _numbers

# Entries in one piece of a long batch: it should stay in the cache.
_PIECE = 2**17


class _Slot:
    """One named value. An axis is a number, or a dimension with a shift; a value's own axes come last.

    `kind` is "size" for a dimension, and otherwise any of the words complex, symmetric, simplex, sphere and data.
    """

    def __init__(self, name: str, kind: str = "", *axes: int | str | tuple[str, int]) -> None:
        self.name, self.kind, self.rank = name, kind, len(axes)
        self.axes = [
            ("", axis) if isinstance(axis, int) else (axis, 0) if isinstance(axis, str) else axis for axis in axes
        ]
        self.complex, self.symmetric = "complex" in kind, "symmetric" in kind

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(sizes[name] + shift for name, shift in self.axes)

    def count(self, sizes: Mapping[str, int]) -> int:
        """How many real coordinates it has."""
        shape = self.shape(sizes)
        if self.symmetric:
            return shape[0] ** 2 if self.complex else shape[0] * (shape[0] + 1) // 2
        if "simplex" in self.kind:
            return math.prod(shape[:-1]) * (shape[-1] - 1)
        return math.prod(shape) * (1 + self.complex)

    def numbers(self, value: Any) -> Any:
        if value is None:
            raise ValueError(f"{self.name} must be given")
        value = np.asarray(value) if self.complex and np.iscomplexobj(value) else _numbers(value, self.name)
        return value.astype(complex if self.complex else np.float64, copy=False)[()]

    def converted(self, value: Any, sizes: dict[str, int]) -> Any:
        """The value as floats. The dimensions that its shape tells go into `sizes`."""
        value = self.numbers(value)
        fits = value.ndim >= self.rank
        for (name, shift), length in zip(self.axes, value.shape[value.ndim - self.rank :], strict=False):
            fits = fits and sizes.setdefault(name, length - shift) == length - shift
        if not fits:
            axes = ", ".join(
                f"{name}{f' {shift:+d}' * bool(shift)}" if name else str(shift) for name, shift in self.axes
            )
            known = ", ".join(f"{name} = {size}" for name, size in sizes.items() if name)
            raise ValueError(
                f"{self.name} must have shape (..., {axes}){f' with {known}' * bool(known)}, not {value.shape}"
            )
        if "data" not in self.kind and not np.isfinite(value).all():
            raise ValueError(f"{self.name} must be finite")
        return value

    def coordinates(self, value: Any, doubled: bool) -> Any:
        """On one last axis: the upper triangle of a symmetric matrix, and real parts before imaginary ones.

        Each entry above the diagonal stands for two, so on one side of an inner product it is `doubled`.
        """
        value = value if self.complex else value.real
        if self.symmetric:
            rows, columns = np.triu_indices(value.shape[-1])
            flat = value[..., rows, columns] * (np.where(rows == columns, 1, 2) if doubled else 1)
            return np.concatenate([flat.real, flat.imag[..., rows != columns]], -1) if self.complex else flat
        flat = value.reshape(*value.shape[: value.ndim - self.rank], math.prod(value.shape[value.ndim - self.rank :]))
        return np.concatenate([flat.real, flat.imag], -1) if self.complex else flat

    def assembled(self, flat: Any, sizes: Mapping[str, int], doubled: bool) -> Any:
        """The inverse of `coordinates`. On a simplex they are changes, which the last entry makes up for."""
        shape, batch = self.shape(sizes), flat.shape[:-1]
        if self.symmetric:
            rows, columns = np.triu_indices(shape[0])
            upper = flat[..., : len(rows)].astype(complex if self.complex else float)
            if self.complex:
                upper.imag[..., rows != columns] = flat[..., len(rows) :]
            upper /= np.where(rows == columns, 1, 2) if doubled else 1
            matrix = np.empty(batch + shape, upper.dtype)
            matrix[..., columns, rows], matrix[..., rows, columns] = upper.conj(), upper
            return matrix
        if "simplex" in self.kind:
            most = flat.reshape(*batch, *shape[:-1], shape[-1] - 1)
            return np.concatenate([most, -most.sum(-1, keepdims=True)], -1)
        if self.complex:
            flat = flat[..., : math.prod(shape)] + 1j * flat[..., math.prod(shape) :]
        return flat.reshape(batch + shape)[()]


class _Layout(NamedTuple):
    """Several blocks on one flat axis."""

    name: str
    blocks: tuple[_Slot, ...]
    doubled: bool = False

    def count(self, sizes: Mapping[str, int]) -> int:
        return sum(block.count(sizes) for block in self.blocks)

    def joined(self, values: Sequence[Any], sizes: Mapping[str, int], batch: tuple[int, ...] = ()) -> Any:
        whole = (
            np.broadcast_to(value, batch + block.shape(sizes)) for block, value in zip(self.blocks, values, strict=True)
        )
        return np.concatenate(
            [block.coordinates(v, self.doubled) for block, v in zip(self.blocks, whole, strict=True)], -1
        )

    def split(self, flat: Any, sizes: Mapping[str, int]) -> list[Any]:
        parts = np.split(flat, np.cumsum([block.count(sizes) for block in self.blocks[:-1]], dtype=int), -1)
        return [block.assembled(part, sizes, self.doubled) for block, part in zip(self.blocks, parts, strict=True)]

    def converted(self, value: Any, sizes: dict[str, int]) -> Any:
        """One dimension that is not yet known follows from the length."""
        flat = _Slot(self.name).converted(np.atleast_1d(value), sizes)
        length, unknown = (
            flat.shape[-1],
            sorted({name for block in self.blocks for name, _ in block.axes} - sizes.keys()),
        )
        if len(unknown) > 1:
            raise ValueError(f"The length of {self.name} does not tell {' and '.join(unknown)}: give them by keyword")
        for name in unknown:
            low, high = 1, length + 8
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if self.count(sizes | {name: middle}) < length else (low, middle)
            sizes[name] = low
        if self.count(sizes) != length:
            known = ", ".join(f"{name} = {size}" for name, size in sizes.items() if name)
            wanted = f"{self.count(sizes)} coordinates on its last axis{f' for {known}' * bool(known)}"
            raise ValueError(f"{self.name} must have {wanted}, not shape {flat.shape}")
        return flat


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

    def flat(self, layout: _Layout, values: Sequence[Any]) -> Any:
        return layout.joined(values, self.sizes, self.batch).astype(float, copy=False)


def _bound(slots: Sequence[Any], *given: Any) -> _Bound:
    sizes, values, batches, layouts, dimensions = {"": 0}, list(given), {}, [], []
    for index, slot in enumerate(slots):
        if type(slot) is _Layout:
            layouts.append(index)
        elif slot.kind == "size":
            dimensions.append(index)
            if (size := given[index]) is not None and (np.ndim(size) or size != sizes.setdefault(slot.name, int(size))):
                told = f", since the shapes give {slot.name} = {sizes[slot.name]}" * (
                    sizes.get(slot.name) != int(np.max(size))
                )
                raise ValueError(f"{slot.name} must be one whole number, and cannot be {size!r}{told}")
        else:
            value = values[index] = slot.converted(given[index], sizes)
            if value.ndim > slot.rank:
                batches[index] = value.shape[: value.ndim - slot.rank]
    for index in layouts:
        values[index] = slots[index].converted(given[index], sizes)
        batches[index] = values[index].shape[:-1]
    for index in dimensions:
        if slots[index].name not in sizes:
            raise ValueError(f"{slots[index].name} must be given, since no shape tells it")
        values[index] = sizes[slots[index].name]
    for index in reversed(layouts):
        values[index : index + 1] = slots[index].split(values[index], sizes)
    try:
        batch = np.broadcast_shapes(*batches.values()) if len(batches) > 1 else next(iter(batches.values()), ())
    except ValueError:
        found = ", ".join(f"{slots[index].name} {shape}" for index, shape in batches.items())
        raise ValueError(f"These leading axes do not broadcast together: {found}") from None
    return _Bound(values, sizes, batch)


def _insist(rules: Sequence[str], truths: Sequence[Any], opening: str = "") -> None:
    """Raise a ValueError with the first rule that does not hold."""
    for rule, holds in zip(rules, truths, strict=False):
        if holds is not True and not np.all(holds):
            where = f", and is not at index {np.argwhere(~holds)[0].tolist()}" if np.ndim(holds) else ""
            raise ValueError(f"{opening}{rule}{where}")


def _each_shaped(bound: _Bound, values: Sequence[Any], *slots: _Slot) -> Any:
    shaped = tuple(map(bound.shaped, values, slots))
    return shaped if len(shaped) > 1 else shaped[0]


def _infinite_unless(holds: Any, value: Any) -> Any:
    return np.where(holds, value, np.inf)


def _member_giving(
    at: _Bound,
    theta: Sequence[Any],
    slots: Sequence[_Slot],
    eta: _Layout,
    truths: Callable[..., Any],
    to_natural: Callable[..., Any],
) -> dict[str, Any]:
    """The parameters by name, if they are allowed and give back the eta that `at` holds."""
    theta, count = [*map(at.shaped, theta, slots)], len(eta.blocks)
    wanted, found = at.flat(eta, at.values[:count]), at.flat(eta, to_natural(*theta, *at.values[count:]))
    close = abs(found - wanted) <= 1e-6 * abs(wanted).max(-1, keepdims=True) + 1e-12
    if not (close.all() and all(map(np.all, truths(*theta, *at.values[count:])))):
        raise ValueError("No allowed values of the parameters give this eta")
    return {slot.name: value for slot, value in zip(slots, theta, strict=True)}


def _natural_of_mean(at: _Bound, values: Sequence[Any], eta: _Layout, truths: Callable[..., Any]) -> Any:
    flat = at.flat(eta, values)
    if not (
        np.isfinite(flat).all() and all(map(np.all, truths(*eta.split(flat, at.sizes), *at.values[len(values) :])))
    ):
        raise ValueError("mu is not the mean of T under any member: it must lie inside the convex hull of T")
    return flat


def _bregman(p: _Bound, q: _Bound, eta: _Layout, mu: _Layout, A: Callable[..., Any], mean: Callable[..., Any]) -> Any:
    if p.sizes != q.sizes:
        raise ValueError("eta_p and eta_q must have the same length")
    step = q.flat(eta, q.values[: len(eta.blocks)]) - p.flat(eta, p.values[: len(eta.blocks)])
    return np.maximum(A(*q.values) - A(*p.values) - (step * p.flat(mu, mean(*p.values))).sum(-1), 0)
