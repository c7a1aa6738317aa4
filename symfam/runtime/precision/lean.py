"""Evaluation without balls: for a plain module, and for the formulas of a small one in which nothing cancels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _batch_shape, _filled
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.evaluation import _STRICT, _every

_INFINITY = np.inf


def _in_floats(formula: Any) -> Any:
    """The formula in float64 alone, with the shape of all its arguments in each result."""

    def run(*values: Any) -> Any:
        zeros, found = np.zeros(np.broadcast(*values).shape)[()], formula(*values)
        return tuple(value + zeros for value in found) if type(found) is tuple else found + zeros

    return np.errstate(all="ignore")(run)


def _masked(inside: Any, function: Any, *values: Any, outside: float = -np.inf) -> Any:
    """`function(*values)` where `inside` holds; NaN where an argument is; and elsewhere `outside`."""
    return np.where(inside, function(*values), np.where(sum(map(np.isnan, values)), np.nan, outside))[()]


def _without_overflow(formula: Any, in_mpmath: Any, *values: Any) -> Any:
    """A formula in which nothing cancels. If floats overflow or underflow on the way, mpmath takes over."""
    with suppress(FloatingPointError), np.errstate(all="raise"):
        return formula(*values) + np.zeros(np.broadcast(*values).shape)[()]
    from mpmath import MPContext

    with (mp := MPContext()).workprec(1100), np.errstate(all="ignore"):  # Enough to add 1 to any float.
        return np.vectorize(lambda *row: float(in_mpmath(mp, *map(mp.mpf, row))), [float])(*values)[()]


def _without_cancellation(forms: Sequence[Any], in_mpmath: Any) -> Any:
    """A formula of which one of the `forms` keeps ten digits, short of overflow or underflow. The entries that meet
    those are found by halving, and go to mpmath with as many more bits as the size of the terms calls for."""

    def run(*values: Any) -> Any:
        shape = _batch_shape(values)
        for form in forms if 0 not in shape else ():
            with suppress(ArithmeticError):
                if _every(np.isfinite(found := _STRICT.copy().run(form, *values))):
                    return _filled(found, shape)[()]
        rows = np.reshape(np.broadcast_arrays(*values), (len(values), -1))
        if rows.shape[1] > 8:
            return np.concatenate([run(*half) for half in np.array_split(rows, 2, axis=1)]).reshape(shape)
        return np.reshape([precisely(row) for row in rows.T], shape)[()]

    def precisely(row: Any) -> float:
        with _precision(64) as mp:
            size = in_mpmath(mp, *map(mp.mpf, row))[1]
            with mp.extraprec(max(mp.mag(size), 0) if mp.isfinite(size) else 1100):
                return float(in_mpmath(mp, *map(mp.mpf, row))[0])

    return run
