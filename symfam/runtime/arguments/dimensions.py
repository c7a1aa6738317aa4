"""The shapes of arguments, and the dimensions that they tell. This needs no library of arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def _known(sizes: Mapping[str, int]) -> str:
    known = ", ".join(f"{name} = {size}" for name, size in sizes.items() if name)
    return f" with {known}" if known else ""


class _Axes:
    """One named value. An axis is a number, or a dimension with a shift; a value's own axes come last.

    `kind` is "size" for a dimension, and otherwise any of the words complex, symmetric, simplex, sphere and data.
    A symmetric matrix may be indefinite, or a correlation matrix. The diagonal of a hollow matrix is no coordinate, and
    nor is the last entry of a pinned one.
    """

    def __init__(self, name: str, kind: str = "", *axes: int | str | tuple[str, int]) -> None:
        self.name, self.kind, self.rank = name, kind, len(axes)
        self.axes = [
            ("", axis) if isinstance(axis, int) else (axis, 0) if isinstance(axis, str) else axis for axis in axes
        ]
        self.complex, self.symmetric = "complex" in kind, "symmetric" in kind
        self.hollow, self.pinned = int("hollow" in kind), int("pinned" in kind)

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(sizes[name] + shift for name, shift in self.axes)

    def count(self, sizes: Mapping[str, int]) -> int:
        """How many real coordinates it has."""
        shape = self.shape(sizes)
        if self.symmetric:
            whole = shape[0] ** 2 if self.complex else shape[0] * (shape[0] + 1) // 2
            return whole - self.hollow * shape[0] - self.pinned
        if "simplex" in self.kind:
            return math.prod(shape[:-1]) * (shape[-1] - 1)
        return math.prod(shape) * (1 + self.complex) - self.pinned

    def measure(self, shape: tuple[int, ...], sizes: dict[str, int]) -> None:
        """Put the dimensions that a value's shape tells into `sizes`."""
        fits = len(shape) >= self.rank
        for (name, shift), length in zip(self.axes, shape[len(shape) - self.rank :], strict=False):
            fits = fits and sizes.setdefault(name, length - shift) == length - shift
        if not fits:
            axes = (f"{name} {shift:+d}" if name and shift else name or str(shift) for name, shift in self.axes)
            raise ValueError(f"{self.name} must have shape (..., {', '.join(axes)}){_known(sizes)}, not {shape}")


class _Blocks:
    """Several values on one flat axis. On one side of an inner product, entries that stand for two are `doubled`."""

    kind, rank, complex = "flat", 1, False

    def __init__(self, name: str, blocks: tuple[Any, ...], doubled: bool = False) -> None:
        self.name, self.blocks, self.doubled = name, blocks, doubled

    def count(self, sizes: Mapping[str, int]) -> int:
        return sum(block.count(sizes) for block in self.blocks)

    def measure(self, shape: tuple[int, ...], sizes: dict[str, int]) -> None:
        """One dimension that is not yet known follows from the length."""
        unknown = sorted({name for block in self.blocks for name, _ in block.axes} - sizes.keys())
        if len(unknown) > 1:
            raise ValueError(f"The length of {self.name} does not tell {' and '.join(unknown)}: give them by keyword")
        for name in unknown:
            sizes[name] = 0
            for power in range((shape[-1] + 8).bit_length(), -1, -1):  # The largest that gives too few, bit by bit.
                sizes[name] += 2**power * (self.count(sizes | {name: sizes[name] + 2**power}) < shape[-1])
            sizes[name] += 1
        if self.count(sizes) != shape[-1]:
            wanted = f"{self.count(sizes)} coordinates on its last axis{_known(sizes)}"
            raise ValueError(f"{self.name} must have {wanted}, not shape {shape}")


def _told(slots: Sequence[Any], shapes: Sequence[Any]) -> tuple[dict[str, int], list[tuple[str, tuple[int, ...]]]]:
    """The dimensions and the leading axes of each argument, from its shape, or for a dimension its value or None."""
    sizes, batches = {"": 0}, []
    for slot, shape in (
        pair for flat in (False, True) for pair in zip(slots, shapes, strict=True) if (pair[0].kind == "flat") == flat
    ):
        if slot.kind != "size":
            slot.measure(shape, sizes)
            batches.append((slot.name, shape[: len(shape) - slot.rank]))
        elif shape is not None and shape != sizes.setdefault(slot.name, shape):
            raise ValueError(f"{slot.name} cannot be {shape}, since the shapes give {slot.name} = {sizes[slot.name]}")
    for slot in slots:
        if slot.kind == "size" and slot.name not in sizes:
            raise ValueError(f"{slot.name} must be given, since no shape tells it")
    return sizes, batches


def _own_shape(batch: tuple[int, ...], *sizes: int) -> tuple[int, ...]:
    return (*batch, *sizes)
