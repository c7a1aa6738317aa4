"""Check observations and add up their statistics, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symfam.numerics.arguments import _codes, _numbers
from symfam.numerics.arithmetic import _Precise, _precision, _reinterpreted, _Wide
from symfam.numerics.exact import _BLOCK, _every
from symfam.numerics.newton import _dot
from symfam.numerics.recentering import _affine_map, _as_fraction, _middle, _working_bits


class _Sampled(NamedTuple):
    """What is observed. `terms(*x, *c)` gives T and then log h; `support` describes `in_support` in words.

    With `interval`, the data are in the support if the least and the greatest are. `move(*s, *c)` gives b and
    the rows of M if T(x + s) = b + M T(x). Data are tight if their range is below `tight` times their size.
    """

    names: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    terms: Callable[..., Sequence[Any]]
    in_support: Callable[..., Any]
    support: str
    interval: bool
    move: Callable[..., Sequence[Any]] | None = None
    tight: float = 1 / 128


def _bad_observation(index: int, reason: str) -> ValueError:
    """An error that also carries the `index` and the `reason`, for callers that know more of the data's origin."""
    error = ValueError(f"Observation {index}: {reason}")
    vars(error).update(index=int(index), reason=reason)
    return error


def _columns(sampled: _Sampled, x: Sequence[Any], weights: Any) -> list[np.ndarray]:
    """Each variable, and then the weights if there are any, as flat arrays of one length."""
    named = zip(x, sampled.names, sampled.labels, strict=True)
    arrays = [np.asarray(value) if labels else _numbers(value, name) for value, name, labels in named]
    if weights is not None:
        arrays.append(_numbers(weights, "weights"))
    if len(arrays) > 1:
        shapes = {array.shape for array in arrays} - {()}
        if len(shapes) > 1:
            found = ", ".join(f"{name} {a.shape}" for name, a in zip((*sampled.names, "weights"), arrays, strict=False))
            raise ValueError(f"There must be one entry for each observation, but the shapes are {found}")
        arrays = [np.broadcast_to(array, next(iter(shapes), ())) for array in arrays]
    return [array if array.ndim == 1 else array.reshape(-1) for array in arrays]


def _data_blocks(sampled: _Sampled, columns: list[np.ndarray]) -> Iterator[tuple[Any, list[np.ndarray], Any]]:
    """Positions, variables and weights, as floats. An observation of weight zero is not there."""
    for start in range(0, len(columns[0]), _BLOCK):
        block = [column[start : start + _BLOCK] for column in columns]
        x = [
            _codes(part, labels, name) if labels else part.astype(np.float64, copy=False)
            for part, name, labels in zip(block, sampled.names, sampled.labels, strict=False)
        ]
        positions, weights = range(start, start + _BLOCK), None
        if len(block) > len(x):
            weights = block[-1].astype(np.float64, copy=False)
            if not (weights.min() >= 0 and weights.max() < np.inf):
                i = np.argmin((weights >= 0) & (weights < np.inf))
                raise _bad_observation(start + int(i), f"its weight must be finite and not negative, not {weights[i]}")
            if not (kept := weights > 0).all():
                positions, x, weights = start + np.flatnonzero(kept), [part[kept] for part in x], weights[kept]  # type: ignore[assignment]
        if len(x[0]):
            yield positions, x, weights


def _first_fault(sampled: _Sampled, columns: list[Any], positions: Any, x: list[Any], c: Sequence[Any]) -> ValueError:
    finite, inside = np.isfinite(x).all(axis=0), np.broadcast_to(sampled.in_support(*x, *c), len(x[0]))
    usable = np.isfinite(np.broadcast_arrays(x[0], *sampled.terms(*x, *c))).all(axis=0)
    i = int(np.argmin(finite & inside & usable))
    shown = ", ".join(f"{name} = {a.item(positions[i])!r}" for name, a in zip(sampled.names, columns, strict=False))
    if np.isnan([part[i] for part in x]).any():
        reason = f"{shown} is missing (NaN); drop or fill in such values first"
    elif not (finite[i] and inside[i]):
        reason = f"{shown} is outside the support, {sampled.support}"
    elif not usable[i]:
        reason = f"at {shown} a sufficient statistic is not finite, or the density is zero for every member"
    else:
        return ValueError("The sums of the sufficient statistics overflow; rescale the data or the weights")
    return _bad_observation(positions[i], reason)


@np.errstate(all="ignore")
def _add_up(
    sampled: _Sampled, x: Sequence[Any], weights: Any, c: Sequence[Any]
) -> tuple[list[Any], list[Any], list[Any]]:
    """The totals of 1, T and log h; and each variable's least and greatest value.

    An estimate rests on how the statistics vary. Where that is little beside their size, as for data with mean 1e9
    and spread 1, float totals have lost it. They are then taken again with more digits, and kept as fractions.
    """
    columns = _columns(sampled, x, weights)
    rows, low, high = [], [math.inf] * len(x), [-math.inf] * len(x)
    for positions, block, w in _data_blocks(sampled, columns):
        least, most = [part[part.argmin()] for part in block], [part[part.argmax()] for part in block]
        if sampled.interval:
            inside = sampled.in_support(*least, *c) and sampled.in_support(*most, *c)
        else:
            inside = _every(sampled.in_support(*block, *c))
        terms, count = sampled.terms(*block, *c), len(block[0]) if w is None else np.add.reduce(w)
        row = [count]
        for term in terms:
            row.append(
                np.add.reduce(term if w is None else term * w)
                if type(term) is np.ndarray and term.ndim
                else term * count
            )
        if not (inside and math.isfinite(sum(row) + sum(least) + sum(most))):
            raise _first_fault(sampled, columns, positions, block, c)
        rows.append(row)
        low, high = list(map(min, low, least)), list(map(max, high, most))
    if not rows:
        return [], low, high
    totals = rows[0] if len(rows) == 1 else [np.float64(math.fsum(column)) for column in zip(*rows, strict=True)]
    tight = any(b - a < abs(a) * sampled.tight for a, b in zip(low, high, strict=True))
    for term, total in zip(terms[:-1], totals[1:], strict=False):
        mean = total / totals[0]
        tight = tight or (np.ndim(term) and abs(term[0] - mean) + abs(term[-1] - mean) < 1e-5 * abs(mean))
    if tight and sampled.move and not np.ndim(terms[-1]):
        return _moved_totals(sampled, columns, c, _middle(low, high), totals), low, high
    return (tight and _wide_totals(sampled, columns, c)) or totals, low, high


def _moved_totals(
    sampled: _Sampled, columns: list[Any], c: Sequence[Any], s: list[Any], totals: list[Any]
) -> list[Any]:
    """Polynomial statistics are added up about the point s, and moved back exactly."""
    rows = []
    for _, block, weights in _data_blocks(sampled, columns):
        terms = sampled.terms(*(part - middle for part, middle in zip(block, s, strict=True)), *c)
        rows.append([np.add.reduce(term if weights is None else term * weights) for term in terms[:-1]])
    count, sums = float(totals[0]), [math.fsum(column) for column in zip(*rows, strict=True)]
    with _precision(_working_bits(len(sums))):
        offset, matrix = _affine_map(sampled.move, s, c, len(sums))
        moved = [b * count + _dot(row, sums) for b, row in zip(offset, matrix, strict=True)]
        return [*map(_as_fraction, (count, *moved, totals[-1]))]


def _exact_sum(high: np.ndarray, low: Any = 0.0) -> Fraction:
    """The sum of a block to 32 digits. Parts that are rounded to a common grid add up with no error (Rump)."""
    total = Fraction(0)
    for _ in range(2):
        grid = math.ldexp(4 * _BLOCK, math.frexp(np.abs(high).max())[1])
        part = (high + grid) - grid
        total, high = total + Fraction(part.sum()), high - part
    return total + Fraction((high + low).sum())


def _wide_totals(sampled: _Sampled, columns: list[np.ndarray], c: Sequence[Any]) -> list[Fraction] | None:
    """The totals in double-double; None where that overflows, which it does a little sooner than floats."""
    rows = []
    for _, block, weights in _data_blocks(sampled, columns):
        with _precision(256):
            terms = _reinterpreted(sampled.terms, _Wide)(*map(_Wide.lift, block), *map(_Precise.lift, c))
            values = [_Wide.lift(term).value for term in (1.0, *terms)]
        values = values if weights is None else [value * weights for value in values]
        try:
            rows.append(
                [
                    _exact_sum(v.high, v.low)
                    if np.ndim(v.high)
                    else (Fraction(v.high) + Fraction(v.low)) * len(block[0])
                    for v in values
                ]
            )
        except (OverflowError, ValueError):
            return None
    return [sum(column, Fraction(0)) for column in zip(*rows, strict=True)]
