"""Every domain as the image of a whole real coordinate space, with the volume element.

One map serves to draw points, to differentiate along a domain and to integrate over it. Integers are reached by
rounding down, so that a sum is the integral of a step function.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals, Space
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Complex,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    size_of,
)
from symfam.algebra.matrix.nodes import SCALAR
from symfam.algebra.matrix.numeric import Values, evaluate, scalar, size

Point = dict[sp.Symbol, Any]
Mapped = tuple[np.ndarray, Any]
_AXES = (-2, -1)
_RADIAL_SPREAD = 0.3


def width(domain: Any, values: Values) -> int:
    """How many coordinates the chart takes. The sphere has one to spare, its radius."""
    return size(size_of(domain), values) + isinstance(domain, Sphere)


def place(space: Space, coordinates: np.ndarray, given: Values) -> tuple[Point, np.ndarray]:
    """The points with these coordinates (one row each), and the logarithm of the volume element there."""
    point, log_volume, used = dict(given), np.zeros(len(coordinates)), 0
    with np.errstate(all="ignore"):
        for symbol, domain in space.entries:
            count = width(domain, point)
            point[symbol], part = _chart(domain, coordinates[:, used : used + count], point)
            log_volume, used = log_volume + part, used + count
    return point, np.where(scalar(space.condition, point), log_volume, -np.inf)


def total_width(space: Space, values: Values) -> int:
    return sum(width(domain, values) for _, domain in space.entries)


def take(point: Values, rows: Any) -> Point:
    """Some of a batch of points."""
    return {symbol: value[rows] if np.ndim(value) == 3 else value for symbol, value in point.items()}


def _chart(domain: Any, u: np.ndarray, values: Values) -> Mapped:
    rows, columns = (size(n, values) for n in (domain.shape if isinstance(domain, ArrayDomain) else SCALAR))
    match domain:
        case Entrywise() | Reals() | Integers() | Finite():
            entry = domain.entry if isinstance(domain, Entrywise) else domain
            value, log_slope = _scalar_chart(entry, u.reshape(-1, rows, columns), values)
            return value, np.broadcast_to(log_slope, value.shape).sum(_AXES)
        case Complex():
            return (u[:, ::2] + 1j * u[:, 1::2]).reshape(-1, rows, columns), 0
        case Simplex():
            vectors, length = (1, rows) if domain.shape[1] == 1 else (rows, columns)
            logits = np.pad(u.reshape(len(u), vectors, length - 1), [(0, 0), (0, 0), (0, 1)])
            logs = logits - np.logaddexp.reduce(logits, -1, keepdims=True)
            return np.exp(logs).reshape(-1, rows, columns), logs.sum(_AXES)
        case Counts():
            head, log_slope = _scalar_chart(Integers(sp.S.Zero, domain.total), u[..., None], values)
            last = evaluate(domain.total, values) - head.sum(_AXES, keepdims=True)
            inside = np.where(last[:, 0, 0] >= 0, log_slope.sum(_AXES), -np.inf)
            return np.concatenate([head, last], 1), inside
        case Sphere():
            # The radius gets a log-normal law of total mass one, so it drops out of an integral.
            radius = np.linalg.norm(u, axis=1)
            log_law = -0.5 * (np.log(radius) / _RADIAL_SPREAD) ** 2 - np.log(_RADIAL_SPREAD * np.sqrt(2 * np.pi))
            entries = u[:, ::2] + 1j * u[:, 1::2] if domain.complex else u
            return (entries / radius[:, None])[..., None], log_law - u.shape[1] * np.log(radius)
        case PositiveDefinite():
            below, factor = u[:, rows:], np.zeros((len(u), rows, rows), complex if domain.complex else float)
            factor[:, np.tri(rows, k=-1, dtype=bool)] = below[:, ::2] + 1j * below[:, 1::2] if domain.complex else below
            factor[:, np.eye(rows, dtype=bool)] = np.exp(u[:, :rows] / 2)
            remaining = np.arange(rows)[::-1] * (1 if domain.complex else 0.5)
            # Past this, rounding would leave the product indefinite.
            sound = np.exp(u[:, :rows].min(1)) > 1e-9 * (abs(factor) ** 2).sum(_AXES)
            return factor @ factor.conj().mT, np.where(sound, u[:, :rows] @ (1 + remaining), -np.inf)
    raise TypeError(domain)


def _scalar_chart(domain: Reals | Integers | Finite, u: np.ndarray, values: Values) -> Mapped:
    if isinstance(domain, Finite):
        index, log_slope = _scalar_chart(Integers(sp.S.One, sp.S(len(domain.values))), u, values)
        members = [evaluate(member, values) for member in domain.values]
        return np.select([index == k for k in range(1, len(members) + 1)], members, np.nan), log_slope
    if isinstance(domain, Integers):
        value, log_slope = _scalar_chart(Reals(domain.lower, domain.upper + 1), u, values)
        return np.floor(value), log_slope
    lower, upper = (evaluate(bound, values).real for bound in domain.bounds)
    if domain.lower == -sp.oo:
        return (u, 0 * u) if domain.upper == sp.oo else (upper - np.exp(u), u)
    if domain.upper == sp.oo:
        return lower + np.exp(u), u
    log_share = -np.logaddexp(0, -u)
    return lower + (upper - lower) * np.exp(log_share), np.log(upper - lower) + 2 * log_share - u


def constants_at(space: Space, sizes: Values, rng: np.random.Generator, whole: int = 7) -> Point | None:
    """Generic values for the constants, at these sizes; None if the sizes are not allowed."""
    point = dict(sizes)
    for symbol, domain in space.entries:
        if symbol not in point and isinstance(domain, Integers) and domain.lower.is_finite:
            point[symbol] = float(min(scalar(domain.lower, point) + whole - 1, scalar(domain.upper, point)))
        elif symbol not in point:
            for _ in range(50):
                drawn, log_volume = place(
                    Space(((symbol, domain),)), rng.normal(0.5, 0.5, (1, width(domain, point))), point
                )
                if np.isfinite(log_volume[0]):
                    break
            point[symbol] = drawn[symbol][0]
        elif not scalar(domain.contains(plain := sp.Dummy()), point | {plain: point[symbol]}):
            return None
    return point
