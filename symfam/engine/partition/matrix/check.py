"""The numerical check of A and its gradient: the integral itself, at small sizes.

Nothing of the table is used. Importance sampling has a Student's t in the coordinates of the charts, fitted to the
kernel. Where one or two coordinates suffice, the trapezoid rule then checks many more digits of A.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.charts import Point, place, take, total_width
from symfam.algebra.matrix.domains import dimensions
from symfam.algebra.matrix.numeric import evaluate, scalar
from symfam.engine.factoring.matrix.evidence import allows
from symfam.engine.factoring.matrix.ranks import flat
from symfam.engine.factoring.matrix.trials import Trial, smallest_trials
from symfam.errors import Undecided
from symfam.records.density import Density
from symfam.records.factorization import Factorization

_FREEDOM = 5
_ROUNDS, _FITTING, _FINAL = 25, 1500, 12_000
_LARGEST_ERROR = 0.03
_COUNT = 4
_FEW, _SHARPER = 5, 6
_NODES, _REACH = 81, 5.0


def check_integral(
    factorization: Factorization,
    family: Density,
    natural: Sequence[sp.Symbol],
    kernel: sp.Expr,
    A: sp.Expr,
    inside: sp.Basic,
) -> None:
    """Raise `Undecided` unless exp(A) is the integral of exp(kernel), and its gradient the mean of T.

    The constants are those at which the `family` has members.
    """
    density, slopes = factorization.density, [gradient(A, eta) for eta in natural]
    sizes = dimensions(density.space)
    trials = [Trial(density, trial.constants) for trial in smallest_trials(family, _COUNT)]
    trials.sort(key=lambda trial: any(trial.constants[d] < 2 for d in sizes))
    for trial in trials[: 2 + (len(sizes) > 1)]:
        points = _natural_points(factorization, natural, inside, trial)
        if not any(_agrees(factorization, kernel, A, slopes, point, seed) for seed, point in enumerate(points)):
            raise Undecided(f"The formula for A could not be confirmed by numerical integration at {trial}.")
    narrow = [trial for trial in trials if total_width(density.variables, trial.constants) <= 2]
    for trial in narrow[:1] if not any(domain.discrete for _, domain in density.variables.entries) else ():
        points = _natural_points(factorization, natural, inside, trial)
        if points and not any(_agrees_closely(kernel, factorization.support, A, point) for point in points):
            raise Undecided(f"The formula for A is off in numerical integration by the trapezoid rule at {trial}.")


def has_other_mass(log_density: sp.Expr, family: Density) -> bool:
    """Whether the integral of the density is far from one at some member, by ten errors of importance sampling."""
    sizes = dimensions(family.space)
    trials = [trial for trial in smallest_trials(family, _COUNT) if all(trial.constants[d] >= 2 for d in sizes)]
    allowed = (t for t in trials if all(allows(family.constants, t, d) for d in sizes))
    for trial in islice(allowed, 1):
        members = place(family.parameters, trial.parameter_coordinates(2), trial.constants)[0]
        for row in range(2):
            logs = weighted_sample(log_density, family.variables, take(members, row))[1]
            if not np.isfinite(top := logs.max()):
                continue
            weights = np.exp(logs - top)
            error = weights.std() / weights.mean() / math.sqrt(len(weights))
            if error < _LARGEST_ERROR and abs(top + math.log(weights.mean())) > 10 * error + _LARGEST_ERROR:
                return True
    return False


def _agrees_closely(kernel: sp.Expr, space: Space, A: sp.Expr, point: Point) -> bool:
    """To seven digits, less what a kink or a heavy tail costs: shifted grids then differ, or have mass at an edge."""
    centre, factor, _ = _proposal(kernel, space, point, 0)
    width, step, ratios, edges = len(centre), 2 * _REACH / (_NODES - 1), [], []
    for shift in (0, 0.3, 0.55, 0.8):
        t = (np.indices([_NODES] * width).reshape(width, -1).T + shift) * step - _REACH
        x, log_volume = place(space, centre + np.sinh(t) @ factor.T, point)
        with np.errstate(all="ignore"):
            logs = (
                scalar(kernel, x) + log_volume + np.log(step * np.cosh(t) * np.diag(factor)).sum(1) - scalar(A, point)
            )
            masses = np.pad(np.exp(logs).reshape([_NODES] * width), 1, constant_values=np.nan)
        missing = ~(masses > 0) | np.isinf(masses)
        beside = np.any([np.roll(missing, side, axis) for axis in range(width) for side in (1, -1)], 0)
        ratios.append(masses[~missing].sum())
        edges.append(masses[beside & ~missing].sum())
    return bool(abs(np.mean(ratios) - 1) <= 1e-7 + 10 * np.ptp(ratios) + 100 * max(edges))


def _natural_points(
    factorization: Factorization, natural: Sequence[sp.Symbol], inside: sp.Basic, trial: Trial
) -> list[Point]:
    """Midpoints between members, which for a curved family lie off the curve."""
    found: list[Point] = []
    for centres in ((0.8, -1.5, 2, -3), (-1.5, 2, -3), (2.5, -3)):
        members = place(factorization.density.parameters, trial.parameter_coordinates(8, centres), trial.constants)[0]
        values = {
            eta: evaluate(value, members) * np.ones((8, 1, 1))
            for eta, value in zip(natural, factorization.eta, strict=True)
        }
        if total_width(factorization.support, trial.constants) > _FEW:
            # A sharper kernel is nearer to a normal one, which in many dimensions the proposal needs.
            sharper = {eta: _SHARPER * value for eta, value in values.items()}
            values = sharper if scalar(inside, trial.constants | sharper).any() else values
        rows = np.flatnonzero(scalar(inside, trial.constants | values) * np.ones(8))
        found += [
            trial.constants | {eta: v[pair].mean(0) for eta, v in values.items()}
            for pair in rows[: len(rows) // 2 * 2].reshape(-1, 2)
        ]
        if len(found) >= 3:
            break
    return found[:3]


def _agrees(
    factorization: Factorization, kernel: sp.Expr, A: sp.Expr, slopes: Sequence[sp.Expr], point: Point, seed: int
) -> bool:
    x, log_weights = weighted_sample(kernel, factorization.support, point, seed)
    kept = log_weights > log_weights.max() - 40
    if not kept.any():
        return False
    weights = np.exp(log_weights[kept] - log_weights.max())
    log_integral = log_weights.max() + math.log(weights.sum() / len(log_weights))
    weights /= weights.sum()
    error = math.sqrt(max(weights @ weights - 1 / len(log_weights), 0))
    statistics = flat(factorization.T, take(x, kept), len(weights))
    mean = weights @ statistics
    spread = np.sqrt(weights**2 @ (statistics - mean) ** 2)
    close = np.abs(flat(slopes, point, 1)[0] - mean) <= 6 * spread + 1e-3 * (1 + np.abs(mean))
    return bool(error < _LARGEST_ERROR and abs(scalar(A, point) - log_integral) <= 5 * error + 1e-3 and close.all())


def weighted_sample(log_kernel: sp.Expr, space: Space, given: Point, seed: int = 0) -> tuple[Point, np.ndarray]:
    """Points of the space, and log-weights whose exponentials average to the integral."""
    centre, _, draw = _proposal(log_kernel, space, given, seed)
    return draw(_FINAL * (1 + len(centre) // 4))[1:]


def _proposal(
    log_kernel: sp.Expr, space: Space, given: Point, seed: int
) -> tuple[np.ndarray, np.ndarray, Callable[[int], tuple[np.ndarray, Point, np.ndarray]]]:
    """The centre and the Cholesky factor of the fitted t, and the function that draws from it."""
    rng, width = np.random.default_rng(seed), total_width(space, given)
    centre, factor = np.zeros(width), 1.5 * np.eye(width)
    constant = (
        math.lgamma((_FREEDOM + width) / 2) - math.lgamma(_FREEDOM / 2) - width / 2 * math.log(_FREEDOM * math.pi)
    )

    def draw(count: int) -> tuple[np.ndarray, Point, np.ndarray]:
        standard = rng.standard_normal((count, width)) / np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        log_proposal = (
            constant
            - np.log(np.diag(factor)).sum()
            - (_FREEDOM + width) / 2 * np.log1p((standard**2).sum(1) / _FREEDOM)
        )
        u = centre + standard @ factor.T
        x, log_volume = place(space, u, given)
        with np.errstate(all="ignore"):
            log_weights = scalar(log_kernel, x) + log_volume - log_proposal
        return u, x, np.where(np.isfinite(log_weights), log_weights, -np.inf)

    settled = 0
    for _ in range(_ROUNDS):
        u, _, log_weights = draw(_FITTING + 100 * width)
        if np.isfinite(log_weights).sum() < 20 * width:
            factor = factor * 0.7
            continue
        # The weights are tempered until enough points count to estimate a covariance.
        for power in 0.5 ** np.arange(40):
            weights = np.exp(power * (log_weights - log_weights.max()))
            weights /= weights.sum()
            if 1 / (weights @ weights) > 30 + 8 * width:
                break
        centre = weights @ u
        factor = np.linalg.cholesky((u - centre).T * weights @ (u - centre) + 1e-12 * np.eye(width))
        settled += power == 1
        if settled == 2:
            break
    return centre, factor, draw
