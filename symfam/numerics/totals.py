"""Sums over a block of observations, in as few passes as floats allow."""

from typing import Any

import numpy as np

# A BLAS dot product is the fastest sum, but past this length it may start threads of its own.
_LONGEST_DOT = 8192


_ONES = np.ones(_LONGEST_DOT)


def _plain_total(values: np.ndarray) -> Any:
    if len(values) <= _LONGEST_DOT:
        return values.dot(_ONES[: len(values)])
    return np.add.reduce(values)


def _square_total(values: np.ndarray) -> Any:
    if len(values) <= _LONGEST_DOT:
        return values.dot(values)
    if len(values) % _LONGEST_DOT:
        return np.add.reduce(values * values)
    rows = values.reshape(-1, _LONGEST_DOT)
    return np.add.reduce(np.vecdot(rows, rows))


def _log_total(values: np.ndarray) -> Any:
    """A logarithm costs more than many products, so one is taken of sixteen values at once where that is safe."""
    if len(values) > _LONGEST_DOT and len(values) % 16 == 0:
        try:
            with np.errstate(all="raise"):
                return _plain_total(np.log(np.multiply.reduce(values.reshape(16, -1))))
        except FloatingPointError:
            pass
    return _plain_total(np.log(values))
