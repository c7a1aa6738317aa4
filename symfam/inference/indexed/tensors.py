"""Arrays with a label for each axis, and their products, summed over some labels in the cheapest order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

ROW = "row"
# From so many columns on, a symmetric product is quicker than a general one.
_WIDE = 16


class Tensor(NamedTuple):
    """An array with a label for each axis. It is constant along any index that it lacks; `None` stands for zero."""

    array: Any
    labels: tuple[str, ...]


def aligned(tensor: Tensor, labels: tuple[str, ...]) -> Any:
    """The array with one axis for each of these labels."""
    array, own = tensor
    if own == labels or not (own or labels):
        return array
    order, spread = _alignment(own, labels)
    return np.asarray(array).transpose(order)[spread]


@lru_cache(maxsize=4096)
def _alignment(own: tuple[str, ...], labels: tuple[str, ...]) -> tuple[list[int], tuple[Any, ...]]:
    order = [own.index(label) for label in labels if label in own]
    return order, tuple(slice(None) if label in own else None for label in labels)


@lru_cache(maxsize=4096)
def rows_last(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(labels), key=lambda label: label == ROW))


@lru_cache(maxsize=4096)
def relabelled(labels: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(label if label == ROW else names[int(label)] for label in labels)


def combined(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    labels = rows_last((*a.labels, *b.labels) if len(a.labels) >= len(b.labels) else (*b.labels, *a.labels))
    return Tensor(operation(aligned(a, labels), aligned(b, labels), order="C"), labels)


def _summed(tensor: Tensor, kept: Any) -> Tensor:
    gone = tuple(axis for axis, label in enumerate(tensor.labels) if label not in kept)
    return Tensor(tensor.array.sum(gone), tuple(x for x in tensor.labels if x in kept)) if gone else tensor


@lru_cache(maxsize=4096)
def _roles(a: tuple[str, ...], b: tuple[str, ...], kept: frozenset[str]) -> tuple[tuple[str, ...], ...]:
    """The labels that both have and keep, those of the first alone, those of the second, and those to sum over."""
    groups = (
        (x for x in a if x in b and x in kept),
        (x for x in a if x not in b and x in kept),
        (x for x in b if x not in a and x in kept),
        (x for x in a if x in b and x not in kept),
    )
    return tuple(rows_last(tuple(group)) for group in groups)


def _paired(a: Tensor, b: Tensor, kept: frozenset[str]) -> Tensor:
    """The product, summed over the labels that are not kept."""
    if ROW in a.labels and ROW not in b.labels:
        a, b = b, a
    batch, left, right, inner = _roles(a.labels, b.labels, kept)
    if len(a.labels) + len(b.labels) > len(left + right) + 2 * len(batch + inner):
        a, b = _summed(a, batch + left + inner), _summed(b, batch + right + inner)
    if not (a.labels and b.labels):
        return Tensor(a.array * b.array, a.labels + b.labels)
    if not inner:
        return combined(np.multiply, a, b)
    if ROW in batch or not (batch or left or right):
        labels = rows_last(batch + left + right)
        number = (labels + inner).index
        product = np.einsum(a.array, [*map(number, a.labels)], b.array, [*map(number, b.labels)], range(len(labels)))
        return Tensor(product, labels)
    first, second = aligned(a, batch + left + inner), aligned(b, batch + inner + right)
    lead, rows = first.shape[: len(batch)], first.shape[len(batch) : -len(inner)]
    columns = second.shape[len(batch) + len(inner) :]
    product = first.reshape(*lead, math.prod(rows), -1) @ second.reshape(*lead, -1, math.prod(columns))
    return Tensor(product.reshape(lead + rows + columns), batch + left + right)


@lru_cache(maxsize=1024)
def _order_of_products(
    shapes: tuple[tuple[tuple[str, ...], tuple[int, ...]], ...], wanted: tuple[str, ...]
) -> list[Any]:
    """Pairs to multiply in turn, the smallest result first, each with the labels that are still needed."""
    sets, steps = [frozenset(zip(*shape, strict=True)) for shape in shapes], []
    while sets[1:]:
        options = []
        for i, j in combinations(range(len(sets)), 2):
            needed = {*wanted, *(label for k, other in enumerate(sets) if k not in (i, j) for label, _ in other)}
            result = frozenset(axis for axis in sets[i] | sets[j] if axis[0] in needed)
            cost = [math.prod(length for _, length in group) for group in (result, sets[i] | sets[j])]
            options.append((cost, i, j, needed, result))
        _, i, j, needed, result = min(options, key=lambda option: option[:3])
        sets = [*(other for k, other in enumerate(sets) if k not in (i, j)), result]
        steps.append((i, j, frozenset(needed)))
    return steps


def as_a_square(tensors: list[Tensor]) -> list[Tensor]:
    """Weighted second moments as one matrix times its own transpose, which BLAS finds in half the time."""
    for k, weights in enumerate(tensors):
        a, b = tensors[:k] + tensors[k + 1 :]
        is_wide = a.array is b.array and a.array.size >= _WIDE * weights.array.size
        shared = {x for x, y in zip(a.labels, b.labels, strict=True) if x == y} if is_wide else set()
        if is_wide and shared.issuperset(weights.labels) and weights.array.min() >= 0:
            root = a.array * aligned(Tensor(np.sqrt(weights.array), weights.labels), a.labels)
            return [Tensor(root, a.labels), Tensor(root, b.labels)]
    return tensors


def contracted(tensors: list[Tensor], wanted: tuple[str, ...]) -> Tensor:
    if len(tensors) == 2:
        return _paired(tensors[0], tensors[1], frozenset(wanted))
    shapes = tuple((labels, array.shape) for array, labels in tensors)
    for i, j, needed in _order_of_products(shapes, wanted):
        second, first = tensors.pop(j), tensors.pop(i)
        tensors.append(_paired(first, second, needed))
    return _summed(tensors[0], wanted) if tensors else Tensor(np.float64(1), ())


def added(terms: Sequence[tuple[float, Tensor | None]]) -> Tensor | None:
    total = None
    for sign, term in terms:
        if term is not None and total is not None:
            total = combined(np.add if sign > 0 else np.subtract, total, term)
        elif term is not None:
            total = term if sign > 0 else Tensor(-term.array, term.labels)
    return total
