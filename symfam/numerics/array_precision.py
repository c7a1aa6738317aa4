"""Ten digits where large terms cancel: an array formula is run again, on arrays of mpmath numbers."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from symfam.numerics.arithmetic import _Function, _precise_value, _precision, _reinterpreted
from symfam.numerics.array_arguments import _Bound, _Slot
from symfam.numerics.array_functions import _TooManyTerms

# Terms may be this many times their sum before float64 loses the tenth digit.
_CANCELLATION = 1e5
# Factoring a larger matrix in mpmath would take many seconds.
_LARGEST_REFINED = 32


def _magnitude(*terms: Any) -> Any:
    return sum(map(abs, terms[1:]), abs(terms[0]))


class _InMpmath:
    """The arithmetic of arrays whose entries are mpmath numbers."""

    where = staticmethod(np.where)

    @staticmethod
    def lift(values: Any) -> Any:
        from mpmath import mpf

        return np.frompyfunc(mpf, 1, 1)(values)

    @classmethod
    def ratio(cls, numerator: int, denominator: int) -> Any:
        return cls.lift(numerator) / denominator

    @staticmethod
    def constant(function: _Function) -> Any:
        from mpmath import mp

        return +getattr(mp, function.precise)

    @classmethod
    def apply(cls, function: _Function, *arguments: Any) -> Any:
        from mpmath import mp

        return np.frompyfunc(partial(_precise_value, function, mp.prec), len(arguments), 1)(*map(cls.lift, arguments))


def _to_ten_digits(
    formula: Callable[..., Any], slots: Sequence[_Slot], given: Sequence[Any], value: Any, size: Any, floor: Any = 1
) -> Any:
    """`value`, from `formula` in floats, to ten digits of max(|value|, floor). Its terms add up to `size` unsigned.

    Without a floor, even the rounding of a sum or a length that should be one would show, so it is taken out.
    """
    doubtful = np.isfinite(value) & (size > _CANCELLATION * np.maximum(abs(value), floor))
    sides = (min(part.shape[-2:]) for slot, part in zip(slots, given, strict=True) if slot.rank == 2)
    if not doubtful.any() or max(sides, default=0) > _LARGEST_REFINED:
        return value

    def lifted(slot: _Slot, part: Any) -> Any:
        if slot.kind == "size":
            return part
        if np.ndim(part) > slot.rank:
            part = np.broadcast_to(part, doubtful.shape + part.shape[part.ndim - slot.rank :])[doubtful]
        part = _InMpmath.lift(part)
        power = 0 if np.all(floor) else {"simplex": 1, "sphere": 2}.get(slot.kind)
        return part / (part**power).sum(-1, keepdims=True) ** (1 / power) if power else part

    value, largest = np.array(value), np.broadcast_to(size, doubtful.shape)[doubtful].max()
    with _precision((64 if np.all(floor) else 192) + max(math.frexp(largest)[1], 0)), suppress(_TooManyTerms):
        value[doubtful] = _reinterpreted(formula, _InMpmath)(*map(lifted, slots, given))[0]
    return value[()]


def _divergence_to_ten_digits(formula: Callable[..., Any], slots: Sequence[_Slot], bound: _Bound, count: int) -> Any:
    """The first `count` arguments are one member, and the next as many the other."""
    value, size = formula(*bound.values)
    same = np.True_
    for slot, p, q in zip(slots, bound.values[:count], bound.values[count:], strict=False):
        same = same & np.all(p == q, tuple(range(-slot.rank, 0)))
    value, size = bound.shaped(np.where(same, 0, value)), np.where(same, 0, size)
    return _to_ten_digits(formula, slots, bound.values, value, size, floor=0).clip(0)
