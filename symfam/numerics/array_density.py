"""The log-density of a family of arrays: quickly where all is well, and with every check where it is not."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.numerics.array_arguments import _PIECE, _Bound, _bound, _Slot
from symfam.numerics.array_precision import _CANCELLATION, _to_ten_digits
from symfam.numerics.exact import _most


def _on_array_support(value: Any, inside: Any, slots: Sequence[_Slot], bound: _Bound) -> Any:
    """The value where `inside` holds; NaN for a NaN observation; and otherwise -inf."""
    missing = np.False_
    for slot, x in zip(slots, bound.values, strict=False):
        own = tuple(range(-slot.rank, 0))
        missing, inside = missing | np.isnan(x).any(own), inside & np.isfinite(x).all(own)
    return bound.shaped(np.where(missing, np.nan, np.where(inside, value, -np.inf)))


class _ArrayDensity:
    """`formula` gives the value, the size of the terms that may cancel in it, whether the first `count` arguments are
    in the support, and whether the rest are allowed. `check` says why they are not.

    What follows from the shapes of the arguments is remembered, since for one point it costs more than the formula.
    """

    def __init__(
        self, formula: Callable[..., Any], check: Callable[..., Any], slots: Sequence[_Slot], count: int
    ) -> None:
        self.formula, self.check, self.slots, self.count = formula, check, slots, count
        self.sizes = [index for index, slot in enumerate(slots) if slot.kind == "size"]
        self.others = [(index, slot.complex) for index, slot in enumerate(slots) if slot.kind != "size"]
        self.known: dict[tuple[Any, ...], tuple[list[int], tuple[int, ...], int]] = {}

    @np.errstate(all="ignore")
    def __call__(self, *given: Any) -> Any:
        values, key = list(given), list(given)
        for index, is_complex in self.others:
            value = given[index]
            if type(value) in (float, int) and not is_complex:
                value = np.float64(value)
            elif is_complex or type(value) is not np.ndarray or value.dtype.kind not in "fiu":
                value = self.slots[index].numbers(value)
            elif value.dtype.char != "d":
                value = value.astype(np.float64)
            values[index], key[index] = value, value.shape
        try:
            sizes, batch, step = self.known[tuple(key)]
        except (KeyError, TypeError):
            sizes, batch, step = self.planned(values, key)
        for index, size in zip(self.sizes, sizes, strict=True):
            values[index] = size
        if not step:
            return self.computed(values, batch)
        found = np.empty(batch)
        for start in range(0, batch[0], step):
            # Short rows are turned into long columns, over which NumPy's loops are several times as fast.
            x = [part[start : start + step] for part in values[: self.count]]
            x = [np.asfortranarray(part) if part.ndim == 2 and part.shape[1] < 8 else part for part in x]
            found[start : start + step] = self.computed(x + values[self.count :], (len(x[0]), *batch[1:]))
        return found

    def planned(self, values: list[Any], key: list[Any]) -> tuple[list[int], tuple[int, ...], int]:
        """The dimensions, the batch, and how many rows of many observations of one member to take at a time."""
        bound, step = _bound(self.slots, *values), 0
        batches = [
            np.shape(value)[: np.ndim(value) - slot.rank] for slot, value in zip(self.slots, bound.values, strict=True)
        ]
        if (
            math.prod(bound.batch) > 200
            and not any(batches[self.count :])
            and set(batches[: self.count]) == {bound.batch}
        ):
            # Each piece factors the parameters anew, which for d by d matrices costs as much as some d vectors.
            least = 16 if any(slot.rank == 2 for slot in self.slots[: self.count]) else 8 * max(bound.sizes.values())
            step = max(_PIECE * bound.batch[0] // sum(x.size for x in values[: self.count]), least, 1)
        if len(self.known) > 64:
            self.known.clear()
        sizes = [bound.values[index] for index in self.sizes]
        for index in self.sizes:
            key[index] = None if key[index] is None else int(key[index])
        self.known[tuple(key)] = sizes, bound.batch, step
        return sizes, bound.batch, step

    def computed(self, values: list[Any], batch: tuple[int, ...]) -> Any:
        value, size, inside, valid = self.formula(*values)
        if (
            valid is inside is True
            and 0 not in batch
            and _most(size) < _CANCELLATION
            and np.shape(value) == batch
            and math.isfinite(np.add.reduce(value, None) if batch else value)
        ):
            return value
        self.check(*values[self.count :])
        value = _on_array_support(value, inside, self.slots[: self.count], _Bound(values, {}, batch))
        return _to_ten_digits(self.formula, self.slots, values, value, size)
