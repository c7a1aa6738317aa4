"""A factorization in floats: a guard on the identity, and evidence for its order and rank where no proof is found."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.charts import Point, place
from symfam.algebra.matrix.domains import free_coordinates
from symfam.algebra.matrix.features import feature_coordinates
from symfam.algebra.matrix.numeric import evaluate, log_and_sign, scalar, size
from symfam.engine.factoring.matrix.trials import Trial

_STEP, _LARGEST, _TIE = 1e-5, 1e12, 1e-12


def flat(blocks: Sequence[sp.Expr], point: Point, count: int) -> np.ndarray:
    """All entries of all blocks, real and imaginary parts apart, in one row for each point."""
    values = [evaluate(block, point) for block in blocks]
    rows = np.hstack(
        [np.empty((count, 0)), *(np.broadcast_to(v, (count, *v.shape[-2:])).reshape(count, -1) for v in values)]
    )
    return np.hstack([rows.real, rows.imag])


def is_identity(logarithm: sp.Expr, trial: Trial) -> bool:
    """Whether this is the logarithm of the density as it was written."""
    point = trial.pairs(6)
    written, claimed = np.broadcast_arrays(log_and_sign(trial.density.expression, point)[0], scalar(logarithm, point))
    usable = np.isfinite(written)
    return bool(usable.any() and np.allclose(claimed[usable], written[usable], rtol=1e-8, atol=1e-8))


def _span(rows: np.ndarray, tolerance: float) -> np.ndarray:
    """An orthonormal basis of the row space. Columns are scaled first, so that large entries hide no small ones."""
    rows = rows[np.isfinite(rows).all(1)]
    scale = np.linalg.norm(rows, axis=0)
    scale = np.where(scale > 1e-9 * scale.max(initial=0), scale, np.inf)
    if not rows.size or np.isinf(scale).all():
        return np.empty((0, rows.shape[1]))
    rows = rows / scale
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3
    _, singular, basis = np.linalg.svd(rows, full_matrices=False)
    return np.linalg.qr((basis[singular > tolerance * singular[0]] * np.where(np.isinf(scale), 0, scale)).T)[0].T


def order_and_rank(T: Sequence[sp.Expr], eta: Sequence[sp.Expr], trial: Trial, claimed: int) -> tuple[int, int]:
    """The dimension of a minimal representation, and that of eta(Theta) within it, as far as floats show them.

    Either can only grow with more points, so the features of the blocks are sought when typical points fall short.
    """
    count, density = 2 * claimed + 30, trial.density
    x, coordinates = trial.variables(4 * count), trial.parameter_coordinates(count)
    statistics = flat(T, x, len(x[density.variables.symbols[0]]))

    def coefficients(at: np.ndarray) -> np.ndarray:
        return flat(eta, place(density.parameters, at, trial.constants)[0], len(at))

    values = coefficients(coordinates)
    spanned, moved = _span(statistics[1:] - statistics[0], 1e-10), _span(values[1:] - values[0], 1e-10)
    order, rank = _overlap(moved, spanned), _rank(coefficients, coordinates[:3], spanned)
    if rank == claimed or (order == claimed and rank == size(free_coordinates(density.parameters), trial.constants)):
        return order, rank
    far = _around_features(eta, density.parameters, trial, coordinates[0])
    if order < claimed:
        start = trial.coordinates(density.variables, 30, 0, -1)[0]
        places = _around_features(T, density.variables, trial, start)
        places = places[
            ~_is_tied(T, density.variables, place(density.variables, places, trial.constants)[0], len(places))
        ]
        further = flat(T, place(density.variables, places, trial.constants)[0], len(places))
        spanned, moved = _widened(spanned, further - statistics[0]), _widened(moved, coefficients(far) - values[0])
    return _overlap(moved, spanned), _rank(coefficients, np.concatenate([coordinates[:3], far]), spanned)


def _around_features(blocks: Sequence[sp.Expr], space: Space, trial: Trial, start: np.ndarray) -> np.ndarray:
    """Features are found along lines, so each comes with a point beside it that lies in general position."""
    found = feature_coordinates(sp.Tuple(*blocks), space, trial.constants, start)
    beside = found + np.random.default_rng(0).normal(0, 0.2, found.shape)
    return np.concatenate([found, beside[np.isfinite(place(space, beside, trial.constants)[1])]])


def _is_tied(blocks: Sequence[sp.Expr], space: Space, point: Point, count: int) -> np.ndarray:
    """The points that lie on a step in continuous variables. They have no mass, so they show nothing."""
    continuous = [symbol for symbol, domain in space.entries if not domain.discrete]
    steps = sp.Tuple(*blocks).atoms(sp.Heaviside, sp.KroneckerDelta, sp.sign)
    gaps = [step.args[0] - step.args[1] if isinstance(step, sp.KroneckerDelta) else step.args[0] for step in steps]
    values = flat([gap for gap in gaps if gap.has(*continuous)], point, count)
    values = np.abs(values[:, : values.shape[1] // 2])
    return (values[:, values.any(0)] < _TIE).any(1)


def _overlap(first: np.ndarray, second: np.ndarray) -> int:
    products = first @ second.T
    return int((np.linalg.svd(products, compute_uv=False) > 1e-6).sum()) if products.size else 0


def _widened(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """With each direction in which a row leaves the span by much more than its rounding."""
    for row in rows[(np.abs(rows) < _LARGEST).all(1)]:
        rest = row - basis.T @ (basis @ row)
        if np.linalg.norm(rest) > 1e-5 * (1 + np.linalg.norm(row)):
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return basis


def _rank(function: Callable[[np.ndarray], np.ndarray], places: np.ndarray, spanned: np.ndarray) -> int:
    """The largest rank of the derivative, at places where neither a kink nor rounding spoils the differences."""
    steps, best = _STEP * np.eye(places.shape[1]), 0
    for index, at in enumerate(places):
        with np.errstate(all="ignore"):
            values = function(np.concatenate([at[np.newaxis], at + steps, at - steps]))
            middle, (above, below) = values[0], np.split(values[1:], 2)
            change = np.abs(above - below).max(0)
            bent, noise = np.abs(above + below - 2 * middle).max(0), np.finfo(float).eps * np.abs(middle)
            smooth = ((bent <= 2e-4 * change) & (noise <= 1e-9 * change) | (change == 0)).all()
        if index < 3 or smooth:
            best = max(best, len(_span((above - below) @ spanned.T @ spanned, 1e-7)))
    return best
