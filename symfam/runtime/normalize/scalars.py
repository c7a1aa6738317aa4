"""Laws of arrays that are those of a few numbers, which the quadrature of scalar families takes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _filled
from symfam.runtime.integrate.batches import _expectations
from symfam.runtime.integrate.expectations import _cov_of, _entropy_of, _log_mass, _mean_of, _plus_kernel
from symfam.runtime.integrate.quadrature import _Kernel
from symfam.runtime.linalg.algebra import _diagonal_matrix, _on_sphere, _outer
from symfam.runtime.sample.distributions import _Tabulated


class _ScalarFamily(NamedTuple):
    """The family of the numbers u. Its formulas take u, its natural parameters and its constants.

    `place` gives the numbers that say where x is, and `log_volume` the logarithm of the volume element.
    """

    kernel: _Kernel
    statistics: Callable[..., Any]
    order: int
    place: Callable[..., Any]
    log_volume: Callable[..., Any]
    discrete: bool = False


class _OfScalars:
    """One member. Arguments that are arrays stand for independent copies, as many as they have entries."""

    def __init__(self, family: _ScalarFamily, *args: Any) -> None:
        args = tuple(np.asarray(value, float)[()] for value in args)
        self.family, self.args, self.shape = family, args, np.broadcast_shapes(*map(np.shape, args))
        self.A = float(np.sum(np.add(*_log_mass(family.kernel, args))))

    @cached_property
    def _cumulants(self) -> tuple[Any, Any]:
        family = self.family
        return _expectations(family.kernel, _plus_kernel(family.statistics), family.order, self.args, second=True)[2:]

    @property
    def mean(self) -> list[Any]:
        return [*np.moveaxis(self._cumulants[0], -1, 0)]

    def along(self, *directions: Any) -> list[Any]:
        return [*np.moveaxis((self._cumulants[1] @ np.stack(directions, -1)[..., None])[..., 0], -1, 0)]

    @property
    def entropy(self) -> float:
        kernel = self.family.kernel
        own = _entropy_of(kernel, self.args, self.family.discrete)
        return np.sum(own + _mean_of(kernel, self.family.log_volume, 1, self.args)[..., 0])

    def _placed(self, width: int) -> tuple[Any, Any]:
        given = self.family.kernel, self.family.place, width, self.args
        return _mean_of(*given), _cov_of(*given)

    def _drawn(self, rng: Any, count: int) -> list[Any]:
        shape, u = (count, *self.shape), list[Any]()
        args = [np.broadcast_to(value, shape) if np.ndim(value) else value for value in self.args]
        for known in range(len(self.family.kernel.ranges)):
            u.append(_Tabulated(self.family.kernel, known).draw(rng, shape, (*u, *args)))
        places = [_filled(value, shape, 0) for value in self.family.place(*u, *args)]
        whole = self.family.discrete and all((value % 1 == 0).all() for value in places)
        return [value.astype(np.int64) for value in places] if whole else places


class _OfEntries(_OfScalars):
    """Each entry of x is one copy."""

    @property
    def moments(self) -> tuple[list[Any], list[Any]]:
        mean, covariance = self._placed(1)
        variance = covariance[..., 0, 0]
        return [mean[..., 0]], [_diagonal_matrix(variance) if len(self.shape) == 1 else variance]

    def draw(self, rng: Any, count: int) -> list[Any]:
        return self._drawn(rng, count)


class _OfCoordinates(_OfScalars):
    """`place` gives all the entries of the variables, which have these `shapes`."""

    def __init__(self, family: _ScalarFamily, shapes: Sequence[tuple[int, ...]], *args: Any) -> None:
        super().__init__(family, *args)
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes)])
        self.parts = [(slice(*ends[k : k + 2]), shape) for k, shape in enumerate(shapes)]

    @property
    def moments(self) -> tuple[list[Any], list[Any]]:
        mean, covariance = self._placed(self.parts[-1][0].stop)
        return [mean[part].reshape(shape) for part, shape in self.parts], [
            covariance[part, part] if len(shape) == 1 else covariance.diagonal()[part].reshape(shape)
            for part, shape in self.parts
        ]

    def draw(self, rng: Any, count: int) -> list[Any]:
        entries = np.stack(self._drawn(rng, count), -1)
        return [entries[:, part].reshape(count, *shape) for part, shape in self.parts]


class _AboutAnAxis(_OfScalars):
    """`place` gives the part of x along an axis, and the square of the rest, whose direction is uniform.

    The axis is a unit vector, or else zero where there is none.
    """

    def __init__(self, family: _ScalarFamily, axis: Any, *args: Any) -> None:
        self.axis, self.across = axis, len(axis) - axis.any()
        if not self.across:
            raise ValueError("The normalizer is computed on spheres of at least two entries")
        super().__init__(family, *args)

    @property
    def moments(self) -> tuple[list[Any], list[Any]]:
        (along, square), covariance = self._placed(2)
        own = _outer(self.axis, self.axis)
        with np.errstate(invalid="ignore"):
            return [along * self.axis], [covariance[0, 0] * own + square / self.across * (np.eye(len(own)) - own)]

    def draw(self, rng: Any, count: int) -> list[Any]:
        along, square = self._drawn(rng, count)
        across = rng.standard_normal((count, len(self.axis)))
        across = _on_sphere(across - _outer(across @ self.axis, self.axis))
        return [_outer(along, self.axis) + np.sqrt(square)[:, None] * across]


def _unit_axis(vector: Any) -> Any:
    """If it is zero, nothing depends on its direction, and any will do."""
    return vector / np.hypot.reduce(vector) if vector.any() else np.eye(len(vector))[0]
