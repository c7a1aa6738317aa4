"""Sums over a block of observations, in as few passes as floats allow."""

from typing import Any

import numpy as np

from symfam.runtime.precision.evaluation import _STRICT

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
    odd = len(values) % _LONGEST_DOT
    rest, rows = values[:odd], values[odd:].reshape(-1, _LONGEST_DOT)
    return np.add.reduce(np.vecdot(rows, rows)) + rest.dot(rest)


def _log_total(values: np.ndarray) -> Any:
    """A logarithm costs more than many products, so values are multiplied together first, as far as that is safe."""
    total = 0.0
    while len(values) > 1024:
        odd = len(values) % 16
        try:
            products = _STRICT.copy().run(np.multiply.reduce, values[odd:].reshape(16, -1))
        except FloatingPointError:
            break
        total, values = total + (_plain_total(np.log(values[:odd])) if odd else 0.0), products
    return total + _plain_total(np.log(values))


def _log1p_total(values: np.ndarray) -> Any:
    """Rounding 1 + value costs no digit that counts, unless the logarithms are small."""
    if len(values) > 1024 and abs(total := _log_total(1 + values)) > 0.01 * len(values):
        return total
    return _plain_total(np.log1p(values))
