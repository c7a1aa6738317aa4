"""Integrals for arrays of arguments: each distinct row once, taken again until it has its digits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.runtime.integrate.quadrature import _WORST_ERROR, _Budget, _Estimate, _Integral, _Kernel
from symfam.runtime.integrate.scanning import _sort_keys

# A variance below this share of the squared mean may rest on mass that a survey of the squares leaves out.
_SLIGHT_VARIANCE = 1e-6


def _rows(args: Sequence[Any]) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The broadcast shape of the arguments, and each as a scalar or as one entry for each row."""
    shape = np.broadcast_shapes(*map(np.shape, args))
    flat = (np.ravel(a)[0] if np.size(a) == 1 else np.broadcast_to(a, shape).ravel() for a in args)
    return shape, tuple(flat)


def _distinct(args: Sequence[Any], count: int) -> tuple[list[Any], int, np.ndarray]:
    """The distinct rows, their number, and the place among them of each row. A covariate may have few values."""
    first, places = np.zeros(min(count, 1), int), np.zeros(count, int)
    for part in filter(np.ndim, args):
        _, first, places = np.unique(_sort_keys(places, part), return_index=True, return_inverse=True, equal_nan=False)
    return [arg[first] if np.ndim(arg) else arg for arg in args], len(first), places


def _not_converged(integral: _Integral, error: np.ndarray) -> ArithmeticError:
    row = np.argmin(error < _WORST_ERROR)
    at = ", ".join(f"{arg[row] if np.ndim(arg) else arg:.6g}" for arg in integral.args)
    return ArithmeticError(
        f"Quadrature did not converge at ({at}): its relative error is about {error[row]:.1g}. "
        "The density may be too narrow for floats, too close to one that is not integrable, or spread over too many "
        "steps of a periodic term"
    )


def _leveled(integral: _Integral) -> tuple[_Integral, _Estimate]:
    """The estimate; where the log-kernel is large enough to lose digits, after shifting it to about zero."""
    estimate = integral.estimate()
    if not np.all((np.abs(estimate.log_mass) < 1e9) & (estimate.error < _WORST_ERROR)):
        integral = integral._replace(careful=True)
        integral = integral._replace(shift=np.nan_to_num(integral.heights()[:, 0], posinf=0, neginf=0))
        estimate = integral.estimate()
    if np.any(np.abs(estimate.log_mass) > 1e4):
        integral = integral._replace(shift=integral.shift + np.nan_to_num(estimate.log_mass))
        estimate = integral.estimate()
    error = np.where(np.isfinite(estimate.log_mass), estimate.error, np.inf)
    if not np.all(error < _WORST_ERROR):
        raise _not_converged(integral, error)
    return integral, estimate


def _expectations(
    kernel: _Kernel,
    statistics: Callable[..., Sequence[Any]],
    width: int,
    args: Sequence[Any],
    second: bool = False,
    limit: float = np.inf,
    shift: Any = 0.0,
    within: tuple[Any, ...] = (),
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A shift, the logarithm of the mass minus that shift, and the mean and covariance of the statistics.

    A `shift` near the logarithm of the mass saves a pass.
    """
    shape, flat = _rows((shift, *within, *args))
    (shift, *rest), count, index = _distinct(flat, int(np.prod(shape)))
    within, args = tuple(rest[: len(within)]), rest[len(within) :]
    if not count:
        return np.zeros(shape), np.zeros(shape), np.zeros((*shape, width)), np.zeros((*shape, width, width))
    with np.errstate(all="ignore"):
        careful = bool(np.any(np.abs(shift) > 1e9))
        budget = _Budget(len(kernel.ranges), count)
        integral = _Integral(kernel, statistics, width, second, tuple(args), budget, shift, careful, (), count, limit)
        integral, found = _leveled(integral._replace(within=within))
        # A search, which sets a limit, needs no such digits of the variance.
        if second and limit == np.inf and (np.diagonal(found.cov, 0, 1, 2) < _SLIGHT_VARIANCE * found.mean**2).any():
            integral, found = _leveled(integral._replace(about=tuple(np.nan_to_num(found.mean.T, posinf=0, neginf=0))))
    parts = (np.broadcast_to(integral.shift, count), found.log_mass, found.mean, found.cov)
    shift, log_mass, mean, cov = (part[index].reshape(shape + part.shape[1:]) for part in parts)
    return shift, log_mass, mean, cov
