"""Formulas in the totals of a summary, which are fractions where floats would lose how the data vary."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _each
from symfam.runtime.fit.recentering import _as_fraction
from symfam.runtime.precision.balls import _in_mpmath, _precision


def _at_totals(formula: Any, in_floats: Any, values: Sequence[Any]) -> tuple[Any, ...]:
    """The formula's outputs: fractions if a value is one and none is an array, and otherwise floats."""
    if Fraction not in map(type, values) or any(map(np.ndim, values)):
        return _each(in_floats(*(np.asarray(value, float)[()] for value in values)))
    with _precision(256) as mp:
        numbers = (mp.mpf(v.numerator) / v.denominator if type(v) is Fraction else mp.mpf(float(v)) for v in values)
        results = _each(_in_mpmath(formula)(*numbers))
        return tuple(_as_fraction(value) if mp.isfinite(value) else float(value) for value in results)
