"""The inverses of the mean map and of eta(theta), for arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.numerics.likelihood import _Geometry, _Joined, _match_mean, _member_at, _natural_objective
from symfam.numerics.newton import _Summit


def _guarded(geometry: _Geometry) -> _Geometry:
    """The geometry with formulas that keep their digits where plain floats cancel. Quadrature does so anyway."""
    geometry = geometry._replace(curve=geometry.curve.using(lambda part: part))
    if isinstance(geometry.cumulants, _Joined):
        return geometry._replace(cumulants=geometry.cumulants.using(lambda part: part), unit=1e-11)
    return geometry


def _natural_at_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], start: Any = None) -> _Summit:
    """Newton's method, in plain floats and if that fails with care. The answer may lie on the boundary."""
    summit = _match_mean(geometry, mu, c, start)
    if not summit.reached and 1e-20 < geometry.unit < 1e-14:
        summit = _match_mean(geometry := _guarded(geometry), mu, c)
    if summit.held:
        edge = [np.float64(summit.held.get(i, value)) for i, value in enumerate(summit.point)]
        found = _natural_objective(geometry, mu, c)(edge)
        if found and all(abs(gap) < 1e-9 * found[3][i][i] ** 0.5 for i, gap in enumerate(found[2])):
            return _Summit(edge, found[0], True, {})
    return summit


def _entrywise(solve: Callable[[list[Any], list[Any]], Any], point: Sequence[Any], c: Sequence[Any], width: int) -> Any:
    """Solve for each entry of the broadcast arguments, once for each distinct one."""
    table = np.stack(np.broadcast_arrays(*point, *c), axis=-1)
    distinct, index = np.unique(table.reshape(-1, table.shape[-1]), axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        found = [solve(list(row[: len(point)]), list(row[len(point) :])) for row in distinct]
    return np.reshape(found, (-1, width))[index.ravel()].reshape(*table.shape[:-1], width)


def _not_a_mean(mu: Sequence[Any]) -> ValueError:
    return ValueError(f"No member of the family has the mean mu = {np.array(mu).tolist()} of its sufficient statistics")


def _invert_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any]) -> Any:
    last: dict[tuple[Any, ...], Any] = {}

    def solve(mu: list[Any], c: list[Any]) -> Any:
        summit = _match_mean(geometry, mu, c, last[tuple(c)]) if tuple(c) in last else None
        if not (summit and summit.reached) and not (summit := _natural_at_mean(geometry, mu, c)).reached:
            raise _not_a_mean(mu)
        last[tuple(c)] = summit.point
        return summit.point

    return _entrywise(solve, mu, c, geometry.order)


def _checked_inverse(inverse: Any, forward: Any, inside: Any, mu: Sequence[Any], c: Sequence[Any]) -> Any:
    """A closed-form inverse of the mean map. It has values at points that are no mean, so it is checked."""
    with np.errstate(all="ignore"):
        try:
            eta = inverse(*mu, *c)
            valid = np.isfinite(eta).all(axis=0) & inside(*eta, *c)
            for found, given in zip(forward(*eta, *c), mu, strict=True) if np.all(valid) else ():
                valid = valid & (abs(found - given) <= 1e-3 * abs(given) + 1e-9)
        except ValueError:
            raise ValueError("No member of the family has this mean mu of its sufficient statistics") from None
    if not np.all(valid):
        raise _not_a_mean([np.broadcast_to(part, np.shape(valid)).flat[np.argmin(valid)] for part in mu])
    return eta


def _invert_curve(geometry: _Geometry, eta: Sequence[Any], c: Sequence[Any]) -> tuple[Any, ...]:
    def solve(eta: list[Any], c: list[Any]) -> Any:
        scale = np.where(np.equal(eta, 0), 1, np.maximum(np.abs(eta), 1e-6 * np.abs(eta).max()))
        nearest, there = _member_at(geometry, eta, c, np.diag(scale**-2).tolist())
        if not there:
            raise ValueError(f"No values of the parameters in their domains give eta = {np.array(eta).tolist()}")
        return nearest.point

    return tuple(np.moveaxis(_entrywise(solve, eta, c, len(geometry.closed)), -1, 0))
