"""Formulas in totals that have more digits than a float: fractions, or arrays in two parts, `high` and `low`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _each
from symfam.runtime.fit.recentering import _as_fraction
from symfam.runtime.linalg.entries import _as_floats
from symfam.runtime.precision.balls import _Precise, _precision


def _in_more_digits(formula: Any, kind: Any, floor: float, values: Sequence[Any]) -> list[Any]:
    """Each output as a fraction if it is one real number, and otherwise as a pair. Arrays are taken in `kind`."""

    def entered(value: Any) -> Any:
        if type(value) is Fraction:
            return _Precise(mp.fdiv(value.numerator, value.denominator))
        if hasattr(value, "high"):
            return kind.entered(value.high) + kind.entered(value.low)
        return value if type(value) is int else kind.entered(value)

    def left(ball: Any) -> Any:
        if isinstance(ball.value, mp.mpf):
            return _as_fraction(ball.value) if mp.isfinite(ball.value) else float(ball.value)
        high = _as_floats(ball)
        if np.any(_as_floats(ball.error) > 1e-7 * np.fmax.reduce(abs(high), None, initial=floor)):
            raise ValueError("The data vary by too little beside their size: 31 digits do not settle the result")
        return high, np.nan_to_num(_as_floats(ball - high))

    with _precision(256) as mp:
        return [left(z if hasattr(z, "error") else _Precise.lift(z)) for z in _each(formula(*map(entered, values)))]
