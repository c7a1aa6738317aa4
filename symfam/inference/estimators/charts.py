"""A family's eta and parameters in flat coordinates, as its generated module lays them out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.domains import dimensions, has_arrays
from symfam.algebra.matrix.nodes import shape_of
from symfam.algebra.matrix.rules import fill, like
from symfam.constructions.derived import Derived
from symfam.identifiers import identifier
from symfam.inference.indexed.array_code import ArrayCode
from symfam.inference.values import outcomes
from symfam.runtime.arguments.shapes import _measured
from symfam.runtime.fit.likelihood import _members
from symfam.runtime.linalg.derivatives import _tangents


class Coordinates:
    """What Newton's method moves in. Here a point is eta itself."""

    def natural(self, point: Any) -> Any:
        return point

    def moved(self, point: Any, step: Any) -> Any:
        """None outside the domain."""
        return point + step

    def along(self, point: Any, step: Any) -> Any:
        """The change of eta for a step."""
        return step

    def back(self, point: Any, slope: Any) -> Any:
        """The adjoint of `along`."""
        return slope

    def ends(self, point: Any) -> Any:
        """For each coordinate, -1 or 1 if it lies on its lower or upper bound, and else 0."""
        return 0


class Chart(Coordinates):
    """A point is a list of parameters. The `summary` of the data has checked them, and knows the constants."""

    order: int
    constants: dict[sp.Symbol, Any]

    def __init__(self, family: Derived, summary: Any) -> None:
        self.family, self.summary, self.geometry = family, summary, summary.model.geometry

    def rows(self, x: Sequence[Any]) -> list[Any]:
        """The data as floats, with one first axis for the observations."""
        raise NotImplementedError

    def blocks(self, eta: Any) -> Sequence[Any]:
        raise NotImplementedError

    def joined(self, slopes: Sequence[Any]) -> Any:
        """The adjoint of `blocks`."""
        raise NotImplementedError

    def inverse(self, eta: Any) -> Any:
        """The parameters of this eta, allowed or not, by the closed form if `has_inverse`."""
        raise NotImplementedError

    @property
    def has_inverse(self) -> bool:
        return self.family.derivation.inverse is not None

    def allowed(self, theta: Any) -> bool:
        raise NotImplementedError

    @property
    def has_closed_ends(self) -> bool:
        return False

    def starts(self, rows: Sequence[Any]) -> Iterator[Any]:
        raise NotImplementedError

    def reported(self, theta: Any, steps: Any) -> Sequence[Any]:
        """For rows of steps, the changes of each parameter as it is reported."""
        raise NotImplementedError

    def flat(self, changes: Sequence[Any]) -> Any:
        """The steps for some changes of the parameters."""
        return np.stack(changes, -1)

    def chosen(self, theta: Any) -> Any:
        """Among the parameters that give the same member."""
        return theta


def chart_of(family: Derived, summary: Any) -> Chart:
    return (_OfArrays if has_arrays(family.stated.space) else _OfScalars)(family, summary)


@lru_cache(maxsize=32)
def _code(outputs: tuple[sp.Expr, ...], sizes: tuple[sp.Symbol, ...]) -> ArrayCode:
    return ArrayCode(outputs, sizes)


class _OfScalars(Chart):
    def __init__(self, family: Derived, summary: Any) -> None:
        super().__init__(family, summary)
        self._c, self.order = summary.constants, self.geometry.order
        self.constants = dict(zip(family.stated.constants.symbols, self._c, strict=True))
        if any(lattice is not None for lattice in self.geometry.lattice):
            raise ValueError("A parameter that takes whole values can be estimated only by maximum likelihood")

    def rows(self, x: Sequence[Any]) -> list[Any]:
        return [column.ravel() for column in np.broadcast_arrays(*outcomes(self.family, x))]

    def blocks(self, eta: Any) -> Sequence[Any]:
        return [*eta]

    def joined(self, slopes: Sequence[Any]) -> Any:
        return np.array(slopes)

    def inverse(self, eta: Any) -> Any:
        given = dict(zip(self.family.derivation.natural, eta, strict=True)) | self.constants
        return [*map(np.float64, _code(self.family.derivation.inverse, ())(given))]

    def allowed(self, theta: Any) -> bool:
        return math.isfinite(sum(theta)) and bool(self.geometry.allowed(*theta, *self._c))

    def natural(self, point: Any) -> Any:
        return np.array(self.geometry.curve(*point, *self._c)[: self.order], float)

    def moved(self, point: Any, step: Any) -> Any:
        """A step beyond a closed end stops on it."""
        if self.allowed(theta := [*np.add(point, step)]):
            return theta
        return theta if self.allowed(theta := [*np.clip(theta, *self._box(theta))]) else None

    def _box(self, point: Any) -> Any:
        return np.reshape(self.geometry.parameter_box(*point, *self._c), (-1, 2)).T

    def ends(self, point: Any) -> Any:
        lower, upper = self._box(point)
        return 1 * (upper == point) - (lower == point)

    @property
    def has_closed_ends(self) -> bool:
        return self.family.stated.parameters.as_boolean().has(sp.Le, sp.Ge)

    def _jacobian(self, point: Any) -> Any:
        return np.reshape(self.geometry.curve(*point, *self._c)[self.order :], (self.order, -1))

    def along(self, point: Any, step: Any) -> Any:
        return self._jacobian(point) @ step

    def back(self, point: Any, slope: Any) -> Any:
        return slope @ self._jacobian(point)

    def starts(self, rows: Sequence[Any]) -> Iterator[Any]:
        hints = [(column.mean(), column.std() or 1) for column in rows]
        return filter(self.allowed, map(list, _members(self.geometry, self._c, 64, hints).T))

    def reported(self, theta: Any, steps: Any) -> Sequence[Any]:
        return [*steps.T]


class _OfArrays(Chart):
    def __init__(self, family: Derived, summary: Any) -> None:
        super().__init__(family, summary)
        self._c, self._model, self._layout = summary.constants, summary.model, self.geometry.theta
        self.order, self._sizes = self.geometry.eta.count(self._c.sizes), dimensions(family.stated.space)
        named = {slot.name: value for slot, value in zip(self.geometry.constants, self._c.values, strict=True)}
        self.constants = {c: named.get(c.name, named.get(identifier(c.name))) for c in family.stated.constants.symbols}

    def rows(self, x: Sequence[Any]) -> list[Any]:
        slots = self._model.variables
        found = _measured((*slots, *self.geometry.constants), *x, *self._c.values)
        shapes = (slot.shape(found.sizes) for slot in slots)
        return [
            slot.floats(np.broadcast_to(value, found.batch + shape).reshape(-1, *shape))
            for slot, value, shape in zip(slots, found.values, shapes, strict=False)
        ]

    def blocks(self, eta: Any) -> Sequence[Any]:
        return self.geometry.eta.split(eta, self._c.sizes)

    def joined(self, slopes: Sequence[Any]) -> Any:
        slots = self.geometry.mu.blocks
        whole = (np.broadcast_to(slope, slot.shape(self._c.sizes)) for slot, slope in zip(slots, slopes, strict=True))
        return self.geometry.mu.joined([(v + v.T) / 2 if s.symmetric else v for s, v in zip(slots, whole, strict=True)])

    @property
    def has_inverse(self) -> bool:
        return (super().has_inverse or bool(self._model.inverse)) and not self.family.factorization.masked

    def inverse(self, eta: Any) -> Any:
        if self._model.inverse:
            theta = self._model.inverse(*self.blocks(eta), *self._c.values)
        else:
            given = dict(zip(self.family.derivation.natural, self.blocks(eta), strict=True)) | self.constants
            theta = _code(self.family.derivation.inverse, self._sizes)(given)
        return [*map(self._c.shaped, theta, self._layout.blocks)]

    def allowed(self, theta: Any) -> bool:
        finite = all(np.isfinite(value).all() for value in theta)
        return finite and bool(np.all(self.geometry.allowed(*theta, *self._c.values)))

    def natural(self, point: Any) -> Any:
        return self.summary._natural(point)

    def _changes(self, point: Any, steps: Any) -> list[Any]:
        return _tangents(self._layout, steps, self.summary._member(point))

    def moved(self, point: Any, step: Any) -> Any:
        pairs = zip(self._layout.blocks, map(np.add, point, self._changes(point, step)), strict=True)
        theta = [value / np.linalg.norm(value) if "sphere" in slot.kind else value for slot, value in pairs]
        return theta if self.allowed(theta) else None

    def along(self, point: Any, step: Any) -> Any:
        return self.geometry.eta.joined(self.geometry.eta_along(*self._changes(point, step), *point, *self._c.values))

    def back(self, point: Any, slope: Any) -> Any:
        duals, code = _pulled_back(self.family)
        given = (*self.geometry.mu.split(slope, self._c.sizes), *point)
        found = code(dict(zip((*duals, *self.family.stated.parameters.symbols), given, strict=True)) | self.constants)
        parts = []
        for slot, value, part in zip(self._layout.blocks, point, found, strict=True):
            part = np.broadcast_to(part, np.shape(value))
            if "simplex" in slot.kind:
                part = part[..., :-1] - part[..., -1:]
            elif "sphere" in slot.kind:
                part = part - (part @ value) * value
            parts.append(slot.coordinates(part, 0 * part, doubled=True))
        return np.concatenate(parts)

    def starts(self, rows: Sequence[Any]) -> Iterator[Any]:
        first, rng = self.geometry.some_member(self._c).values[: len(self._layout.blocks)], np.random.default_rng(0)
        yield first
        for attempt in range(32):
            reaches = np.geomspace(10 / 3 ** (attempt % 3), 1e-3, 30)
            steps = (reach * rng.normal(size=self._layout.count(self._c.sizes)) for reach in reaches)
            yield next(filter(None, (self.moved(first, step) for step in steps)), first)

    def reported(self, theta: Any, steps: Any) -> Sequence[Any]:
        changes = self._changes(theta, steps)
        return self._model.conventional(*changes, *self._c.values) if self._model.conventional else changes

    def flat(self, changes: Sequence[Any]) -> Any:
        pairs = zip(self._layout.blocks, changes, strict=True)
        return self._layout.joined([change[..., :-1] if "simplex" in slot.kind else change for slot, change in pairs])

    def chosen(self, theta: Any) -> Any:
        return theta if self._model.identifiable else self.summary._chosen(theta)


@lru_cache(maxsize=32)
def _pulled_back(family: Derived) -> tuple[list[sp.Symbol], ArrayCode]:
    """The gradient of <dual, eta> in each parameter."""
    duals = [like(f"dual {k}", eta) for k, eta in enumerate(family.derivation.natural)]
    pairs = list(zip(family.factorization.eta, duals, strict=True))
    slopes = (
        fill(sp.Add(*(gradient(eta, theta, dual) for eta, dual in pairs)), shape_of(theta))
        for theta in family.stated.parameters.symbols
    )
    return duals, ArrayCode([*slopes], dimensions(family.stated.space))
