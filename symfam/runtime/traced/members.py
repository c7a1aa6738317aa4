"""What the distribution classes of PyTorch and NumPyro have in common."""

import copy
import math
from collections.abc import Sequence
from typing import Any

from symfam.runtime.frameworks.on_jax import _extremes, xp
from symfam.runtime.traced.arguments import _is_number, _or_nan, _taken
from symfam.runtime.traced.arrays import _side_by_side, diagonal_of, per_vector, real, throughout, unrolled


class _Member:
    """A subclass has the slots `_observed` and `_known`, and keeps each known value under a name in `_names`.

    An outcome of several variables is one vector, with the entries of each in turn.
    """

    _observed: Sequence[Any]
    _known: Sequence[Any]
    _names: Sequence[str]

    def _keep(self, *theta: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Set the values, and return the shapes of the batch and of an outcome."""
        at = _taken(self._known, *theta)
        for name, value in zip(self._names, at.values, strict=True):
            setattr(self, name, value)
        shapes = [slot.shape(at.sizes) for slot in self._observed]
        return at.batch, shapes[0] if len(shapes) == 1 else (sum(map(math.prod, shapes)),)

    @property
    def _theta(self) -> dict[str, Any]:
        return {slot.name: getattr(self, name) for slot, name in zip(self._known, self._names, strict=True)}

    def _contains(self, support: Any, value: Any) -> Any:
        at = _taken((*self._observed, *self._known), *self._apart(value), *self._theta.values())
        return at.are(_is_number, len(self._observed)) & support.apart(at)[0]

    def _divergence(self, kl: Any, other: Any, count: int) -> Any:
        """The constants, which follow so many parameters, must agree. Where that cannot be seen, NaN says so."""
        (p, c), (q, d) = (
            (dict(items[:count]), dict(items[count:])) for items in ([*m._theta.items()] for m in (self, other))
        )
        value = kl(p, q, **c)
        for slot in self._known[count:]:
            same = throughout(c[slot.name] == d[slot.name], slot.rank)
            if (same if slot.kind == "size" else _extremes(same)[0]) == 0:
                raise ValueError(f"KL is known only between members with the same {slot.name}, which is a constant")
            value = _or_nan(same, value)
        return value

    def _apart(self, value: Any) -> list[Any]:
        if len(self._observed) == 1:
            return [value]
        sizes = {"": 0} | self._theta
        parts, start = [], 0
        for shape in (slot.shape(sizes) for slot in self._observed):
            parts.append(value[..., start : start + math.prod(shape)].reshape((*value.shape[:-1], *shape)))
            start += math.prod(shape)
        return parts

    def _together(self, parts: Any) -> Any:
        """One outcome from its variables. Several scalars may be one vector already."""
        if not isinstance(parts, tuple):
            return parts
        pairs = zip(self._observed, parts, strict=True)
        return _side_by_side(*((per_vector, xp.positive, unrolled)[slot.rank](part) for slot, part in pairs))

    def _by_entries(self, variance: Any) -> Any:
        """The variance of each entry, where the module gives a covariance matrix."""
        if isinstance(variance, tuple):
            pairs = zip(self._observed, variance, strict=True)
            return self._together(tuple(diagonal_of(part) if slot.rank == 1 else part for slot, part in pairs))
        return real(diagonal_of(variance) if len(self._observed) > 1 or self._observed[0].rank == 1 else variance)

    def _expanded(self, batch: Sequence[int]) -> Any:
        other = copy.copy(self)
        for slot, name, value in zip(self._known, self._names, self._theta.values(), strict=True):
            if slot.kind != "size":
                setattr(other, name, xp.broadcast_to(value, (*batch, *value.shape[value.ndim - slot.rank :])))
        return other
