"""From what a caller passes to arrays of one type, and from a formula's value to the result that is promised."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from symfam.runtime.arguments.dimensions import _Axes, _Blocks, _told
from symfam.runtime.frameworks.on_jax import _arange, _arrays, _extremes, _indices, _is_complex, _number, xp
from symfam.runtime.traced.arrays import _side_by_side, all_of, eye, is_near, per_vector, real, throughout, unrolled
from symfam.runtime.traced.functions import exp, where


def _upper_places(like: Any, size: int, skipped: int) -> Any:
    """For each entry of a symmetric matrix, its place by rows in the upper triangle less `skipped` diagonals."""
    rows, columns = _arange(like, size)[:, None], _arange(like, size)
    low, high = xp.minimum(rows, columns), xp.maximum(rows, columns)
    return _indices(low * (2 * size - low - 1) / 2 + high - skipped * (low + 1))


def _upper(matrix: Any, skipped: int = 0) -> Any:
    return xp.concatenate([matrix[..., row, row + skipped :] for row in range(matrix.shape[-1])], -1)


class _Slot(_Axes):
    """One named value. Its flat coordinates are those of the NumPy module."""

    def coordinates(self, value: Any, doubled: bool = False) -> Any:
        parts = [real(value), real(-1j * value)] if self.complex else [value]
        if self.symmetric:
            weights = 2 - eye(value, value.shape[-1]) if doubled else 1
            parts = [_upper(part * weights, skipped) for skipped, part in enumerate(parts, self.hollow)]
        else:
            parts = [(per_vector, real, unrolled)[self.rank](part) for part in parts]
        return _side_by_side(parts[0][..., :-1] if self.pinned else parts[0], *parts[1:])

    def assembled(self, flat: Any, sizes: Mapping[str, int], doubled: bool) -> Any:
        """The inverse of `coordinates`. On a simplex they are changes, which the last entry makes up for."""
        shape, batch = self.shape(sizes), flat.shape[:-1]
        if self.pinned:
            cut = (shape[0] * (shape[0] + 1) // 2 if self.symmetric else math.prod(shape)) - 1
            flat = _side_by_side(flat[..., :cut], 0 * _arange(flat, 1), flat[..., cut:])
        if self.symmetric:
            size = shape[0]
            matrix = flat[..., _upper_places(flat, size, self.hollow)]
            matrix = matrix * (1 - eye(flat, size)) if self.hollow else matrix
            if self.complex:
                sides = xp.sign(_arange(flat, size) - _arange(flat, size)[:, None])
                matrix = matrix + 1j * sides * flat[..., size * (size + 1) // 2 + _upper_places(flat, size, 1)]
            return matrix / (2 - eye(flat, size)) if doubled else matrix
        if "simplex" in self.kind:
            most = flat.reshape(*batch, *shape[:-1], shape[-1] - 1)
            return xp.concatenate([most, -per_vector(most.sum(-1))], -1)
        if self.complex:
            flat = flat[..., : math.prod(shape)] + 1j * flat[..., math.prod(shape) :]
        return flat.reshape((*batch, *shape))


class _Layout(_Blocks):
    def joined(self, values: Sequence[Any]) -> Any:
        return _side_by_side(*(slot.coordinates(v, self.doubled) for slot, v in zip(self.blocks, values, strict=True)))

    def split(self, flat: Any, sizes: Mapping[str, int]) -> list[Any]:
        blocks, start = [], 0
        for slot in self.blocks:
            blocks.append(slot.assembled(flat[..., start : start + slot.count(sizes)], sizes, self.doubled))
            start += slot.count(sizes)
        return blocks


def _is_seen(holds: Any) -> bool:
    """Whether it is known to be true throughout."""
    return holds is True or (holds is not False and _extremes(holds)[0] == 1)


class _Given(NamedTuple):
    """Arguments as arrays, a flat one as its blocks; their ranks; the dimensions; the batch's shape; and one array."""

    values: list[Any]
    ranks: list[int]
    sizes: dict[str, int]
    batch: tuple[int, ...]
    like: Any

    def result(self, valid: Any, value: Any, rank: int = 0, otherwise: Any = math.nan) -> Any:
        """A value with so many axes of its own, over the whole batch, and `otherwise` where it is not valid."""
        if not _is_seen(valid):
            value = where(valid[(..., *[None] * rank)], value, otherwise)
        shape = (*self.batch, *value.shape[value.ndim - rank :])
        return value if value.shape == shape else xp.broadcast_to(value, shape)

    def are(self, test: Callable[[Any], Any], count: int | None = None) -> Any:
        """Where every entry of so many of the values passes a test."""
        pairs = zip(self.values[:count], self.ranks, strict=False)
        return all_of(*(throughout(test(value), rank) for value, rank in pairs if not isinstance(value, int)))

    def results(self, valid: Any, values: Sequence[Any], *ranks: int) -> tuple[Any, ...]:
        return tuple(self.result(valid, value, rank) for value, rank in zip(values, ranks, strict=True))


def _common(shapes: Sequence[Any]) -> tuple[int, ...]:
    shapes = [tuple(shape) for shape in shapes if shape] or [()]
    return shapes[0] if all(shape == shapes[0] for shape in shapes) else tuple(xp.broadcast_shapes(*shapes))


def _taken(slots: Sequence[Any], *given: Any) -> _Given:
    """A ValueError names an argument that is missing or has the wrong shape."""
    for slot, value in zip(slots, given, strict=True):
        if value is None and slot.kind != "size":
            raise ValueError(f"{slot.name} must be given")
    if not any(slot.rank or slot.kind not in ("", "data") for slot in slots):  # Real numbers, the usual case.
        arrays = _arrays(*given)
        if not any(map(_is_complex, arrays)):
            return _Given(arrays, [0] * len(arrays), {"": 0}, _common([a.shape for a in arrays]), arrays[0])
    arrays = _arrays(*(0 if slot.kind == "size" else value for slot, value in zip(slots, given, strict=True)))
    arrays = [a[None] if slot.kind == "flat" and not a.ndim else a for slot, a in zip(slots, arrays, strict=True)]
    shapes = [
        v and int(v) if s.kind == "size" else tuple(a.shape) for s, v, a in zip(slots, given, arrays, strict=True)
    ]
    (sizes, batches), values = _told(slots, shapes), []
    for slot, array in zip(slots, arrays, strict=True):
        if slot.kind == "flat":
            values += slot.split(array, sizes)
        elif slot.kind == "size":
            values.append(sizes[slot.name])
        elif _is_complex(array) and not slot.complex:
            raise ValueError(f"{slot.name} must be real")
        else:
            values.append(array + 0j if slot.complex else array)
    ranks = [block.rank for slot in slots for block in (slot.blocks if slot.kind == "flat" else [slot])]
    return _Given(values, ranks, sizes, _common([batch for _, batch in batches]), real(arrays[0]))


def _pair(p: Any, q: Any, slots: Sequence[Any]) -> list[Any]:
    """The values of two dicts of parameters, in order. `lambda` may stand for `lambda_`."""
    values = []
    for name, given in (("p", p), ("q", q)):
        keys = (
            [s.name if s.name in given else s.name.removesuffix("_") for s in slots]
            if isinstance(given, Mapping)
            else None
        )
        if not keys or set(keys) != set(given):
            raise ValueError(f"{name} must be a dict with the keys {', '.join(slot.name for slot in slots)}")
        values += [given[key] for key in keys]
    return values


def _both(values: Sequence[Any], count: int) -> tuple[list[Any], list[Any]]:
    """Each of two members that come first, with the constants."""
    return [*values[:count], *values[2 * count :]], [*values[count:]]


def _is_number(value: Any) -> Any:
    return ~xp.isnan(value)


def _is_finite(value: Any) -> Any:
    return abs(value) < math.inf


def _agree(a: Any, b: Any) -> Any:
    return is_near((a - b) / (abs(b) + per_vector(abs(b).sum(-1)) * 1e-3), 0, 1) | throughout(a == b, 1)


class _Support(NamedTuple):
    """`test(*x, *c)` is true outside it, or inside if `inverted`. `some_outcome(like, *c)` is a point of it.

    It is an `interval` if it is one between two numbers, so that the extremes of the outcomes tell about them all.
    `widened` has the index of a variable, what one of its listed values becomes in float32, and that value.
    """

    variables: tuple[_Slot, ...]
    constants: tuple[_Slot, ...]
    test: Callable[..., Any]
    some_outcome: Callable[..., Sequence[Any]]
    inverted: bool = False
    interval: bool = False
    widened: tuple[tuple[int, float, float], ...] = ()

    def outside(self, at: _Given) -> Any:
        """Where the outcomes are impossible; None if that is known to be nowhere. A NaN is not, and gives NaN."""
        count, c = len(self.variables), at.values[len(at.values) - len(self.constants) :]
        if self.interval and all(abs(x) < math.inf and not self.test(x, *c) for x in _extremes(at.values[0])):
            return None
        outside = self.test(*at.values[:count], *c)
        if self.inverted:
            outside = ~(at.are(_is_finite, count) & outside) & at.are(_is_number, count)
        return None if _extremes(outside)[1] == 0 else outside

    def apart(self, at: _Given) -> list[Any]:
        """Where the outcomes are possible; and the values, with a possible one elsewhere, which has a finite slope."""
        for index, rounded, value in self.widened:
            x = at.values[index]
            at = at._replace(values=[*at.values[:index], where(x == rounded, value, x), *at.values[index + 1 :]])
        if (outside := self.outside(at)) is None:
            return [True, *at.values]
        c = at.values[len(at.values) - len(self.constants) :]
        parts = zip(self.some_outcome(at.like, *c), at.values, at.ranks, strict=False)
        x = [where(outside[(..., *[None] * rank)], a, b) for a, b, rank in parts]
        return [~outside, *x, *at.values[len(x) :]]

    def on(self, formula: Callable[..., Any], at: _Given, valid: Any, logarithm: bool = True) -> Any:
        """A formula for a logarithm, which is -inf outside."""
        possible, *values = self.apart(at)
        value = at.result(possible, formula(*values), otherwise=-math.inf)
        return _or_nan(valid, value if logarithm else exp(value))


def _or_nan(valid: Any, value: Any) -> Any:
    """For a value that is far larger than the parameters, a sum is cheaper than a choice."""
    if _is_seen(valid):
        return value
    return value + where(valid, _number(value, 0), math.nan)


def _stack(parts: Sequence[Any]) -> Any:
    return _side_by_side(*map(per_vector, parts))


def _symmetric(upper: Sequence[Any]) -> Any:
    """Symmetric matrices on the last two axes, from their upper triangle by rows."""
    return _stack(upper)[..., _upper_places(upper[0], math.isqrt(2 * len(upper)), 0)]
