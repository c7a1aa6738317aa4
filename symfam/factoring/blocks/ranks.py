"""The numerical checks of a factorization: that it is an identity, that it is minimal, and what dimension eta has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp

from symfam.algebra.arrays.charts import Point, place
from symfam.algebra.arrays.numeric import evaluate, log_and_sign, scalar
from symfam.factoring.blocks.trials import Trial

_STEP = 1e-5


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
    """The dimension of a minimal representation, and that of eta(Theta) within it."""
    count, space = 2 * claimed + 30, trial.density.parameters
    x = trial.variables(4 * count)
    statistics = flat(T, x, len(x[trial.density.variables.symbols[0]]))
    coordinates = trial.parameter_coordinates(count)

    def coefficients(at: np.ndarray) -> np.ndarray:
        return flat(eta, place(space, at, trial.constants)[0], len(at))

    values = coefficients(coordinates)
    spanned = _span(statistics[1:] - statistics[0], 1e-10)
    overlap = _span(values[1:] - values[0], 1e-10) @ spanned.T
    order = int((np.linalg.svd(overlap, compute_uv=False) > 1e-6).sum()) if overlap.size else 0
    steps = _STEP * np.eye(coordinates.shape[1])
    slopes = (coefficients(at + steps) - coefficients(at - steps) for at in coordinates[:3])
    return order, max(len(_span(slope @ spanned.T @ spanned, 1e-7)) for slope in slopes)
