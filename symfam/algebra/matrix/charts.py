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
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
    is_mask,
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
            vectors, length = (1, rows) if domain.shape[1] == 1 else (rows, columns)
            counts, log_slope = _counts_chart(u.reshape(len(u), vectors, length - 1), evaluate(domain.total, values))
            return counts.reshape(-1, rows, columns), log_slope
        case Symmetric():
            matrix, (above, beside) = np.zeros((len(u), rows, rows)), np.triu_indices(rows)
            matrix[:, above, beside] = matrix[:, beside, above] = u
            # Equal coordinates give a multiple of the identity, so that definite matrices are among the typical ones.
            level = np.trace(matrix, 0, *_AXES)[:, None, None] / rows
            return np.where(np.eye(rows), matrix, (matrix - level) / 2), -rows * (rows - 1) / 2 * np.log(2)
        case Correlation():
            factor = np.tile(np.eye(rows), (len(u), 1, 1))
            factor[:, np.tri(rows, k=-1, dtype=bool)] = u
            lengths = np.linalg.norm(factor, axis=-1, keepdims=True)
            factor, sound = factor / lengths, lengths.max(_AXES) < 1e4
            return factor @ factor.mT, np.where(sound, -(rows + 1) * np.log(lengths).sum(_AXES), -np.inf)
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


def _counts_chart(u: np.ndarray, total: np.ndarray) -> Mapped:
    """Each count takes a share of what the earlier ones have left, which at the origin is about a fair one."""
    left, counts, log_slope = total * np.ones((*u.shape[:-1], 1)), [], 0
    for k in range(u.shape[-1]):
        logit = u[..., k : k + 1] - np.log(u.shape[-1] - k)
        log_share = -np.logaddexp(0, -logit)
        counts.append(np.minimum(np.floor((left + 1) * np.exp(log_share)), left))
        left, log_slope = left - counts[-1], log_slope + (np.log(left + 1) + 2 * log_share - logit).sum(_AXES)
    return np.concatenate([*counts, left], -1), log_slope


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
            point[symbol] = _as_mask(drawn[symbol][0]) if is_mask(domain) else drawn[symbol][0]
        elif not scalar(domain.contains(plain := sp.Dummy()), point | {plain: point[symbol]}):
            return None
    return point


def _as_mask(entries: np.ndarray) -> np.ndarray:
    """With a zero, as a mask has; and without one on a diagonal, where it would leave a precision singular."""
    rows, columns = entries.shape
    entries = np.maximum(entries, np.eye(rows) if rows == columns else 0)
    entries[-1, 0] = entries[0, -1] = 0
    entries[0, 0] = 1
    return entries
