"""Narrow, straight ridges of a likelihood, such as covariates far from zero leave."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.newton import _scaled_spectrum, _solve_definite

# A curvature below this share of those along the axes has few digits left when the information is rounded to floats.
_LEAST_CURVATURE = 2e-14
# Below this share a climb may fail for rounding alone.
_NARROW = 1e-11
# Distances along a ridge, in its widths. Any further, and the error of its direction would pass for a curvature.
_RIDGE_LADDER = 2.0 ** np.arange(-4, 36)
# A fall counts if it is so many times its rounding, and is quadratic if it keeps to that law within this share.
_CLEAR_FALL = 1e3
_QUADRATIC_ERROR = 0.1
# Differences along the axes err by up to this share of the curvature there, which may be all that a ridge shows.
_TRUNCATION = 1e-5
# The information is inverted to seven digits if no curvature is below this share of those along the axes.
_WELL_CONDITIONED = 1e-9
# A step for differences, in the standard deviations of one observation.
_SHORT_STEP = 1e-3
# A climb finds back to a ridge from within this distance, in the same units.
_OFF_THE_RIDGE = 1.0


def _has_a_top(surface: Any, theta: Sequence[Any], way: Any) -> bool:
    """Whether the heights along a line fall on both sides as a parabola does. Toward a limit a ridge bends or rises."""
    if not hasattr(surface, "heights"):  # That of a summary has only its curvature to go by.
        return False
    distances = np.concatenate([[0], _RIDGE_LADDER, -_RIDGE_LADDER])
    values, noise = surface.heights(np.array(theta)[:, None] + np.outer(way, distances))
    falls = (values[0] - values[1:]).reshape(2, -1)
    is_clear = (falls > _CLEAR_FALL * (noise[0] + noise[1:].reshape(2, -1))).all(axis=0)
    bends = falls.sum(axis=0) / _RIDGE_LADDER**2
    is_quadratic = abs(bends[1:] / bends[:-1] - 1) < _QUADRATIC_ERROR
    return bool((is_clear[2:] & is_quadratic[1:] & is_quadratic[:-1]).any())


def _is_overstated(surface: Any, theta: Sequence[Any], way: Any, curvature: float) -> bool:
    """Whether the heights along a line bend less than a curvature that came from differences along the axes."""
    distances = np.array([0, 1, -1]) * _SHORT_STEP / math.sqrt(curvature)
    values, noise = surface.heights(np.array(theta)[:, None] + np.outer(way, distances))
    return bool(values @ [2, -1, -1] + noise.sum() < (1 - _QUADRATIC_ERROR) * _SHORT_STEP**2)


def _inverse_information(
    surface: Any, theta: Sequence[Any], box: Sequence[Any], inner: Sequence[int], information: Any
) -> Any:
    """Rounding the matrix costs a ridge its curvature's digits. Slopes taken along its own axes still have them."""
    scale = np.sqrt(np.diagonal(information))
    values, vectors = _scaled_spectrum(information, scale)
    if 0 < values[0] < _WELL_CONDITIONED and surface.derived and not surface.kinked:
        axes, steps = vectors / scale[:, None] / np.sqrt(values), np.zeros((len(inner), len(theta)))
        steps[:, inner] = _SHORT_STEP * axes.T
        pairs = [(surface.at([*(theta - step)], box), surface.at([*(theta + step)], box)) for step in steps]
        if all(map(all, pairs)):
            bends = np.array([(behind.gradient - ahead.gradient)[inner] for behind, ahead in pairs]) @ axes
            if abs((bends := (bends + bends.T) / (4 * _SHORT_STEP)) - np.eye(len(inner))).max() < _QUADRATIC_ERROR:
                return axes @ np.linalg.solve(bends, axes.T)
    return np.linalg.inv(information / scale / scale[:, None]) / scale / scale[:, None]


def _collinear(surface: Any, theta: Sequence[Any], totals: Any, inner: Sequence[int]) -> list[int]:
    """The `inner` parameters that move along a ridge which has a top, but is too narrow to climb in floats."""
    information = totals.information[np.ix_(inner, inner)]
    if len(inner) < 2 or totals.blur or not (np.diagonal(information) > 0).all():
        return []
    scale = np.sqrt(np.diagonal(information))
    values, vectors = _scaled_spectrum(information, scale)
    way = np.zeros(len(theta))
    way[inner] = vectors[:, 0] / scale
    if not (abs(values[0]) < _NARROW and _has_a_top(surface, theta, way)):
        return []
    return [j for j, share in zip(inner, vectors[:, 0], strict=True) if abs(share) > 1e-3]


def _along_the_ridge(surface: Any, box: Sequence[Any], start: Sequence[Any], information: Any) -> list[Any]:
    """Where to begin a climb in a box that holds some parameters away from a `start`, whose `information` is near.

    Moving those alone leaves a narrow ridge for a plain on which no climb finds back. So the others follow as the
    curvature predicts, if that is higher.
    """
    held = np.array([low == high for low, high, *_ in box])
    moved = np.array([ends[0] if is_held else at for at, ends, is_held in zip(start, box, held, strict=True)], float)
    pull = information[~held] @ (moved - start)
    if not (pull.any() and (solved := _solve_definite(information[np.ix_(~held, ~held)].tolist(), pull.tolist()))):
        return [*moved]
    if pull @ solved[0] < _OFF_THE_RIDGE:
        return [*moved]
    followed = moved.copy()
    followed[~held] -= solved[0]
    if not all(is_held or ends[0] < at < ends[1] for at, ends, is_held in zip(followed, box, held, strict=True)):
        return [*moved]
    beside, along = surface.at([*moved], box), surface.at([*followed], box)
    return [*(followed if along and not (beside and beside.value > along.value) else moved)]
