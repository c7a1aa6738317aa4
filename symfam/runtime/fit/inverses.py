"""The inverses of the mean map and of eta(theta), for arrays."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import add, mul, sub
from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _stack, _symmetric
from symfam.runtime.fit.likelihood import (
    _PLAIN_UNIT,
    _first_member,
    _Geometry,
    _hessian,
    _Joined,
    _match_mean,
    _natural_objective,
)
from symfam.runtime.fit.newton import _is_finite, _Maximum, _solve_definite
from symfam.runtime.fit.search import _member_at
from symfam.runtime.precision.evaluation import _every, _least, _most

_MOST_FACES = 128


def _guarded(geometry: _Geometry) -> _Geometry:
    """The geometry with formulas that keep their digits where plain floats cancel. Quadrature does so anyway."""
    geometry = geometry._replace(curve=geometry.curve.using(lambda part: part))
    if isinstance(geometry.cumulants, _Joined):
        return geometry._replace(cumulants=geometry.cumulants.using(lambda part: part), unit=1e-11)
    return geometry


def _quick_steps(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], eta: Sequence[Any]) -> tuple[Any, Any]:
    """Newton's method without safeguards, on numbers or arrays: the last eta, and where it is the answer.

    The root is unique, so it does not matter how it is found. Near a bound A is mostly a logarithm of the distance,
    for which a step in the reciprocal of that distance is exact; it also cannot cross the bound.
    """
    _, mean_T, cov_T = geometry.cumulants.calls
    box, profile, det = geometry.natural_box(*c), geometry.profile, math.nan
    places, given, at = range(len(mu)), (*mu, *c), [*eta, *c]
    bounds = [box[2 * i + (_most(box[2 * i + 1]) < math.inf)] for i in places]
    for _ in range(24):
        if profile:
            at[: len(mu)] = profile(*at[: len(mu)], *given)
        means, cov, last = mean_T(*at), cov_T(*at), det
        if len(mu) == 1:
            det, gap = cov[0], mu[0] - means[0]
            step = [gap / det]
            gain = gap * step[0]
        elif len(mu) == 2:
            (a, b, d), u, v = cov, mu[0] - means[0], mu[1] - means[1]
            det = a * d - b * b
            step = [(d * u - b * v) / det, (a * v - b * u) / det]
            gain = u * step[0] + v * step[1]
        else:
            det, gap = np.linalg.det(matrix := _symmetric(cov)), _stack([*map(sub, mu, means)])
            matrix = np.where((det > 0)[..., None, None], matrix, np.eye(len(mu)))
            solved = np.linalg.solve(matrix, gap[..., None])[..., 0]
            step, gain = list(np.moveaxis(solved, -1, 0)), np.vecdot(gap, solved)
        for i in places:
            shrink = 1.0 - step[i] / (at[i] - bounds[i])
            at[i] = at[i] + step[i] / (shrink if _least(shrink) > 0.05 else np.maximum(shrink, 0.05))
        if _most(gain) < 1e-12 and _every(abs(det - last) < 3e-3 * det):
            break
    done = (abs(gain) < 1e-12) & (abs(det - last) < 3e-3 * det) & geometry.in_natural_space(*at)
    for i in places:  # Where A stays finite at the bound, a step that is long beside the distance falls short.
        done = done & (abs(step[i]) < 1e-3 * abs(at[i] - bounds[i]))
    return at[: len(mu)], done


def _is_sound(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], eta: Sequence[Any]) -> Any:
    """Whether a root that plain floats have found is one.

    A small mean may be all that is left of a cancellation, and terms in the reciprocal of a small eta may cancel.
    """
    sound, exact = np.True_, None
    for i, mean in enumerate(mu):
        if _least(abs(mean)) < 1e-4 or _least(abs(eta[i])) < 1e-6:
            exact = exact or geometry.cumulants.parts[1](*eta, *c)
            is_safe = (abs(mean) >= 1e-4) & (abs(eta[i]) >= 1e-6)
            sound = sound & (is_safe | (abs(exact[i] - mean) <= 1e-10 * abs(mean)))
    return sound


def _natural_at_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], near: Any = None) -> _Maximum:
    """The member with this mean of T, which may lie on the boundary. `near` is a good start, if one is known."""
    maximum = near and _match_mean(geometry, mu, c, near)
    if not (maximum and maximum.reached):
        maximum = _climb_to_mean(geometry, mu, c)
    has_run_off = maximum.reached and _has_run_off(geometry, mu, c, maximum.point)
    return maximum._replace(reached=False) if has_run_off else maximum


def _climb_to_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any]) -> _Maximum:
    """Newton's method, in plain floats and if that fails with care."""
    plain = geometry.unit == _PLAIN_UNIT
    if plain and (first := _first_member(geometry, *c)):
        eta, done = _quick_steps(geometry, mu, c, first)
        if done and _is_sound(geometry, mu, c, eta):
            return _Maximum(eta, math.nan, True, {})
        if done and (maximum := _match_mean(_guarded(geometry), mu, c, eta)).reached:
            return maximum
    maximum = _match_mean(geometry, mu, c)
    if plain and not (maximum.reached and _is_sound(geometry, mu, c, maximum.point)):
        maximum = _match_mean(geometry := _guarded(geometry), mu, c)
    if maximum.held and (edge := _on_the_face(geometry, mu, c, maximum)) and _has_mean(geometry, mu, c, edge):
        return _Maximum(edge, maximum.value, True, {})
    return maximum


def _on_the_face(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], short: _Maximum) -> list[Any]:
    """The member on the bounds that a climb stopped short of, after a Newton step in the other coordinates.

    The face may need more of them to vanish, as the cubic term of an exponent must with the quartic one.
    """
    free = [i for i in range(len(mu)) if i not in short.held]
    subsets = (zeros for size in range(len(free) + 1) for zeros in itertools.combinations(free, size))
    for zeros in itertools.islice(subsets, _MOST_FACES):
        edge = [np.float64(0 if i in zeros else short.held.get(i, at)) for i, at in enumerate(short.point)]
        if geometry.in_natural_space(*edge, *c):
            break
    else:
        return []
    free = [i for i in free if i not in zeros]
    with suppress(ArithmeticError, ValueError):
        cov = _hessian(found := geometry.cumulants(*edge, *c), len(mu))
        step = _solve_definite([[cov[i][j] for j in free] for i in free], [mu[i] - found[i + 1] for i in free])
        for i, change in zip(free, step[0] if step else (), strict=False):
            edge[i] += np.float64(change)
    return edge


def _has_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], eta: Sequence[Any]) -> bool:
    """On the boundary of the natural space a variance may be infinite. The mean then gives the scale."""
    try:
        found = geometry.in_natural_space(*eta, *c) and geometry.cumulants(*eta, *c)
    except (ArithmeticError, ValueError):
        return False
    return bool(found) and all(
        abs(mu[i] - found[i + 1]) <= (1e-9 * row[i] ** 0.5 if _is_finite(row[i]) else 1e-12 * abs(mu[i]))
        for i, row in enumerate(_hessian(found, len(mu)))
    )


def _has_run_off(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], eta: Sequence[Any]) -> bool:
    """Whether a climb toward a face of the means has stopped only because rounding hides the mass off that face.

    T is then constant along a part of eta, and the likelihood falls without that part but not with twice as much.
    """
    if len(mu) < 2:
        return False
    if (plain := geometry.unit == _PLAIN_UNIT) and len(mu) == 2:
        a, b, d = geometry.cumulants.calls[2](*eta, *c)
        if abs(a * d - b * b) > 1e-6 * a * d > 0:
            return False
    careful = _natural_objective(_guarded(geometry) if plain else geometry, mu, c)
    if not (top := _natural_objective(geometry, mu, c)(eta) or careful(eta)):
        return False
    ridge = [1e-12 * row[i] for i, row in enumerate(top[3])]
    ridged = [[entry + ridge[i] * (i == j) for j, entry in enumerate(row)] for i, row in enumerate(top[3])]
    part = solved[0] if (solved := _solve_definite(ridged, [*map(mul, ridge, eta)])) else ()
    if not any(abs(p) > 1e-3 * abs(e) > 0 for p, e in zip(part, eta, strict=False)):
        return False
    top, ahead, behind = careful(eta), careful([*map(add, eta, part)]), careful([*map(sub, eta, part)])
    return bool(top and ahead and ahead[0] >= top[0] - top[1] and not (behind and behind[0] > top[0] - 100 * top[1]))


def _each_distinct(
    solve: Callable[[list[Any], list[Any]], Any], point: Sequence[Any], c: Sequence[Any], width: int
) -> Any:
    """Solve for each entry of the broadcast arguments, once for each distinct one."""
    table = np.stack(np.broadcast_arrays(*point, *c), axis=-1)
    distinct, index = np.unique(table.reshape(-1, table.shape[-1]), axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        found = [solve(list(row[: len(point)]), list(row[len(point) :])) for row in distinct]
    return np.reshape(found, (-1, width))[index.ravel()].reshape(*table.shape[:-1], width)


def _not_a_mean(mu: Sequence[Any] = ()) -> ValueError:
    given = f"mu = {np.array(mu).tolist()}" if len(mu) else "mu"
    return ValueError(f"No member of the family has the mean {given}: it is not the mean of T under any of them")


def _invert_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], last_resort: Any = None) -> Any:
    last: dict[tuple[Any, ...], Any] = {}

    def solve(mu: list[Any], c: list[Any]) -> Any:
        maximum = _natural_at_mean(geometry, mu, c, None if geometry.unit == _PLAIN_UNIT else last.get(tuple(c)))
        if not maximum.reached and not (last_resort and (maximum := last_resort(mu, c)).reached):
            raise ValueError(
                f"No member of the family was found with the mean mu = {np.array(mu).tolist()}: either it is not the "
                "mean of T under any of them, or floats cannot reach the one that has it"
            )
        last[tuple(c)] = maximum.point
        return maximum.point

    table = _stack([*mu, *c])
    if geometry.unit != _PLAIN_UNIT or table[..., 0].size < 8:
        return _each_distinct(solve, mu, c, geometry.order)
    # Many means take their steps together, from the answer at a typical one, and the stragglers go on alone.
    rows = table.reshape(-1, table.shape[-1])
    typical = rows[np.argpartition(rows[:, 0], len(rows) // 2)[len(rows) // 2]]
    found = np.empty((len(rows), len(mu)))
    with np.errstate(all="ignore"):
        first = solve(list(typical[: len(mu)]), list(typical[len(mu) :]))
        for start in range(0, len(rows), 8192):
            block, part = rows[start : start + 8192].T, found[start : start + 8192]
            eta, done = _quick_steps(geometry, block[: len(mu)], block[len(mu) :], first)
            part[:] = _stack(eta)
            if done.any():
                done[done] = _is_sound(geometry, block[: len(mu), done], block[len(mu) :, done], part[done].T)
            if not done.all():
                part[~done] = _each_distinct(solve, block[: len(mu), ~done], block[len(mu) :, ~done], len(mu))
    return found.reshape(*table.shape[:-1], len(mu))


@np.errstate(all="ignore")
def _checked_inverse(inverse: Any, inside: Any, mu: Sequence[Any], count: int, forward: Any = None) -> Any:
    """A closed-form inverse of the mean map, at `count` blocks and the constants. It has values at points that are no
    mean, so it is checked."""
    try:
        eta = inverse(*mu)
        valid = inside(*eta, *mu[count:])
        for found, given in zip(forward(*eta, *mu[count:]), mu, strict=False) if forward and np.all(valid) else ():
            valid = valid & (abs(found - given) <= 1e-3 * abs(given) + 1e-9)
    except ValueError:
        raise _not_a_mean() from None
    if not np.all(valid):
        raise _not_a_mean([np.broadcast_to(m, np.shape(valid)).flat[np.argmin(valid)] for m in mu[:count] if forward])
    return eta


def _invert_curve(geometry: _Geometry, eta: Sequence[Any], c: Sequence[Any]) -> tuple[Any, ...]:
    def solve(eta: list[Any], c: list[Any]) -> Any:
        scale = np.where(np.equal(eta, 0), 1, np.maximum(np.abs(eta), 1e-6 * np.abs(eta).max()))
        if not (theta := _member_at(geometry, eta, c, np.diag(scale**-2).tolist())):
            raise ValueError(
                f"No values of the parameters were found in their domains that give eta = {np.array(eta).tolist()}"
            )
        return theta

    return tuple(np.moveaxis(_each_distinct(solve, eta, c, len(geometry.lattice)), -1, 0))
