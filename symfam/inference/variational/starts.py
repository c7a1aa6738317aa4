"""Where coordinate ascent starts. Factors that the model treats alike stay alike forever, unless they start apart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.domains import ArrayDomain, Correlation, Counts, PositiveDefinite, Simplex, Sphere
from symfam.algebra.regions.sampling import enumerate_points
from symfam.inference.indexed.arrays import Variable
from symfam.inference.indexed.values import Values
from symfam.inference.variational.joint import Joint
from symfam.inference.variational.sample import bounds_of
from symfam.inference.variational.separation import MOST_VALUES

Points = dict[sp.Symbol, Any]
# Clusters are sought among so many observations, and among at least 50 for each.
_SUBSAMPLE = 1000


def simple_points(joint: Joint, values: Values, rng: np.random.Generator) -> Points:
    """Scalars start at distinct simple numbers, and the entries of an array scattered."""
    return {
        z: _simple_point(joint.variables[z], joint.is_local(z), 0 if joint.is_local(z) else k, values, rng)
        for k, z in enumerate(joint.density.parameters.symbols)
    }


def _simple_point(variable: Variable, local: bool, k: int, values: Values, rng: np.random.Generator) -> Any:
    shape = (1,) * local + tuple(map(values.length, variable.shape[local:]))
    match domain := variable.entries:
        case PositiveDefinite() | Correlation():
            return np.broadcast_to(np.eye(shape[-1]), shape)
        case Simplex():
            return rng.dirichlet(np.full(shape[-1], 10.0), shape[:-1])
        case Sphere():
            return (point := rng.normal(size=shape)) / np.linalg.norm(point, axis=-1, keepdims=True)
        case Counts():
            return np.ones(shape) * bounds_of(variable, [domain.total], values)[0] / shape[-1]
        case ArrayDomain():
            return np.zeros(shape)
    if not shape[local:] or domain.discrete:
        return bounds_of(variable, [domain.simple_point(k)], values)[0] + np.zeros(shape)
    if domain == Reals():
        return rng.normal(size=shape)
    first, second = bounds_of(variable, [domain.simple_point(0), domain.simple_point(1)], values)
    return first + (second - first) * rng.uniform(0, 0.5, shape)


def seeds(joint: Joint, values: Values, rng: np.random.Generator) -> Iterator[Points]:
    """Values of local variables that the data suggest: clusters for a choice, and principal components for a vector.

    Each view of the data that suggests something new gives a set. The empty set leaves all to the simple points.
    """
    local = [joint.variables[z] for z in joint.density.parameters.symbols if joint.is_local(z)]
    choices = {z: outcomes for z in local if (outcomes := _outcomes(z, values)) is not None}
    vectors = [z for z in local if z.entries == Reals() and len(z.shape) == 2]
    if not (vectors or any(z.is_one_hot for z in choices)):
        yield {}
    known = [*joint.density.variables.symbols, *(joint.density.constants.symbols if choices else ())]
    tried: list[list[np.ndarray]] = []
    for view in _views([values[s] for s in known if joint.is_local(s)]) if choices or vectors else ():
        labels = [_clusters(view, len(outcomes), rng) for outcomes in choices.values()]
        if vectors or not any(all(map(_agree, labels, earlier)) for earlier in tried):
            tried.append(labels)
            found = {z.symbol: _components(view, values.length(z.shape[1]), rng) for z in vectors}
            # The values of a number may play different parts, where those of a one-hot vector are alike.
            for order in (1,) if all(z.is_one_hot for z in choices) else (1, -1):
                pairs = zip(choices.items(), labels, strict=True)
                yield found | {z.symbol: outcomes[::order].T[..., label].T for (z, outcomes), label in pairs}


def _outcomes(variable: Variable, values: Values) -> np.ndarray | None:
    if variable.is_one_hot and len(variable.shape) == 2:
        return np.eye(values.length(variable.shape[1]))
    if variable.shape[1:] or not variable.entries.discrete:
        return None
    points = enumerate_points(Space(((entry := sp.Dummy(), variable.entries),)), MOST_VALUES)
    return (
        np.array([float(point[entry]) for point in points])
        if points and not variable.entries.bounds[0].free_symbols
        else None
    )


def _views(arrays: list[np.ndarray]) -> Iterator[np.ndarray]:
    """The data with one column for each observation: centred; on one scale; and as directions, if they are amounts."""
    table = np.concatenate([array.reshape(len(array), -1).T for array in arrays])
    yield (centred := table - table.mean(1, keepdims=True))
    spreads = np.sqrt(np.einsum("in,in->i", centred, centred) / centred.shape[1])
    if spreads.max() > 3 * spreads[spreads > 0].min(initial=np.inf):
        yield centred / np.where(spreads > 0, spreads, 1)[:, None]
    if len(table) > 2 and table.min() == 0:
        yield np.sqrt(table / np.maximum(table.sum(0), 1e-300))


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two partitions are nearly the same."""
    count = max(first.max(), second.max()) + 1
    table = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    return bool(min(table.max(0).sum(), table.max(1).sum()) >= 0.98 * len(first))


def _distances(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The squared distances, less the squared length of each point."""
    return (centres**2).sum(0)[:, None] - 2 * centres.T @ points


def _clusters(view: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The labels of k-means: the best of a few runs on a subsample, each from a greedy k-means++ start."""
    size = max(_SUBSAMPLE, 50 * count)
    points = view if view.shape[1] <= size else view[:, rng.choice(view.shape[1], size, replace=False)]
    _, centres = min((_k_means(points, count, rng) for _ in range(min(max(count, 3), 10))), key=lambda run: run[0])
    return _distances(centres, view).argmin(0)


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    squares, nearest, chosen = (points**2).sum(0), np.full(points.shape[1], np.inf), list[int]()
    for _ in range(count):
        shares = np.cumsum(nearest if chosen else np.ones_like(nearest))
        options = np.searchsorted(shares, shares[-1] * rng.random(2 + count.bit_length() if chosen else 1))
        after = np.clip(_distances(points[:, options], points) + squares, 0, nearest)
        nearest = after[best := after.sum(1).argmin()]
        chosen.append(options[best])
    centres, cost = points[:, chosen], np.inf
    for _ in range(20):
        distances = _distances(centres, points)
        least, before = distances.min(0), cost
        members, cost = (distances == least).astype(float), (least + squares).sum()
        sizes = members.sum(1)
        centres = np.where(sizes > 0, points @ members.T / np.maximum(sizes, 1), centres)
        if cost > 0.999 * before:
            break
    return cost, centres


def _components(view: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The leading principal components at unit variance, by subspace iteration; noise where there are too few."""
    centred, size = view - view.mean(1, keepdims=True), view.shape[1]
    basis = rng.normal(size=(size, min(count + 8, *view.shape)))
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ np.linalg.qr(centred @ basis)[0])[0]
    scores = (basis @ np.linalg.svd(centred @ basis, full_matrices=False)[2].T)[:, :count] * size**0.5
    return np.hstack([scores, rng.normal(size=(size, count - scores.shape[1]))])
