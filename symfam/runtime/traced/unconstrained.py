"""A smooth bijection between the parameters and real vectors, for an optimizer or a sampler."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _number, xp
from symfam.runtime.traced.arguments import _Given, _Layout, _Slot, _taken
from symfam.runtime.traced.arrays import (
    appended,
    cholesky,
    conj,
    diagonal_matrix,
    diagonal_of,
    eye,
    inner,
    on_sphere,
    per_vector,
    real,
    softmax,
    triangle,
)
from symfam.runtime.traced.functions import exp, log
from symfam.runtime.traced.quadrature import _if_finite, _placed


class _Freed(_Slot):
    """The real coordinates of a parameter. A unit vector has one fewer than entries."""

    def count(self, sizes: Any) -> int:
        return super().count(sizes) - ("sphere" in self.kind)

    def freed(self, value: Any, lower: Any, upper: Any) -> Any:
        if self.symmetric and "indefinite" not in self.kind:
            root = cholesky(value)
            diagonal = real(diagonal_of(root))
            if self.hollow:
                return self.coordinates((root / per_vector(diagonal)).mT)
            return self.coordinates(conj(root + diagonal_matrix(log(diagonal) - diagonal)).mT)
        if "simplex" in self.kind:
            logs = log(value[..., :-1]) - log(value[..., -1:])
            return self.coordinates(logs)
        if "sphere" in self.kind:  # Stereographically, from the pole at which the last coordinate is -1.
            flat = self.coordinates(value)
            return flat[..., :-1] / (1 + flat[..., -1:])
        above, below = 0 if lower is None else log(value - lower), 0 if upper is None else log(upper - value)
        return self.coordinates(value if lower is None and upper is None else above - below)

    def bound(self, u: Any, sizes: Any, lower: Any, upper: Any) -> Any:
        if "simplex" in self.kind:
            *rows, length = self.shape(sizes)
            return softmax(appended(u.reshape(*u.shape[:-1], *rows, length - 1), 0), -math.inf)
        if "sphere" in self.kind:
            squared = inner(u, u)
            return self.assembled(appended(2 * u, 1 - squared) / per_vector(1 + squared), sizes, False)
        value = self.assembled(u, sizes, False)
        if self.symmetric and "indefinite" not in self.kind:
            size = value.shape[-1]
            root = value * (triangle(u, size) - eye(u, size)) + diagonal_matrix(exp(real(diagonal_of(value))))
            root = on_sphere(root) if self.hollow else root
            return root @ conj(root).mT
        return value if lower is None and upper is None else _placed(value, lower, upper)[0]


class _Chart(NamedTuple):
    """`ends[j](like, *c, *theta[:j])` gives the bounds of the entries of parameter j, which may be infinite."""

    parameters: tuple[_Slot, ...]
    constants: tuple[_Slot, ...]
    ends: tuple[Callable[..., Sequence[Any]], ...]

    @property
    def slots(self) -> tuple[_Freed, ...]:
        return tuple(_Freed(slot.name, slot.kind, *slot.axes) for slot in self.parameters)

    def bounds(self, at: _Given, earlier: Sequence[Any]) -> list[Any]:
        c, rank = at.values[len(at.values) - len(self.constants) :], self.slots[len(earlier)].rank
        ends = self.ends[len(earlier)](at.like, *c, *earlier)
        return [None if _if_finite(end) is None else _number(at.like, end)[(..., *[None] * rank)] for end in ends]

    def forward(self, *theta: Any) -> Any:
        at = _taken((*self.slots, *self.constants), *theta)
        parts = (slot.freed(at.values[j], *self.bounds(at, at.values[:j])) for j, slot in enumerate(self.slots))
        return xp.concatenate([at.result(True, part, 1) for part in parts], -1)

    def back(self, u: Any, *c: Any) -> dict[str, Any]:
        at = _taken((_Unsplit("u", self.slots), *self.constants), u, *c)
        theta, start = list[Any](), 0
        for slot in self.slots:
            part = at.values[0][..., start : start + slot.count(at.sizes)]
            theta.append(slot.bound(part, at.sizes, *self.bounds(at, theta)))
            start += slot.count(at.sizes)
        return {slot.name: value for slot, value in zip(self.slots, theta, strict=True)}


class _Unsplit(_Layout):
    def split(self, flat: Any, sizes: Any) -> list[Any]:
        return [flat]
