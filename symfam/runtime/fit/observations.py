"""Check observations and add up their statistics, block by block."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _codes, _numbers
from symfam.runtime.arguments.chunks import _in_threads
from symfam.runtime.fit.newton import _dot, _is_finite
from symfam.runtime.fit.recentering import _affine_rows, _as_fraction, _middle, _working_bits
from symfam.runtime.fit.totals import _plain_total
from symfam.runtime.precision.balls import _in_mpmath, _precision
from symfam.runtime.precision.evaluation import _Accurate, _every, _least, _most
from symfam.runtime.precision.shortcuts import _FLOAT
from symfam.runtime.precision.wide_digits import _Wide

_DATA_BLOCK = 65536
# Up to this mean size of log h, its rounding leaves the likelihood about ten digits.
_LARGE_BASE = 1e7


class _Sampled(NamedTuple):
    """What is observed. `terms(*x, *c)` gives T and then log h, and `sums(*x, *c)` their totals over a block.
    `support` describes `in_support` in words.

    With `interval`, the data are in the support if the least and the greatest are. `moved_totals` is there
    if T(x + s) is affine in T(x). Data are tight if their range is below `tight` times their size.
    With `steady`, a statistic may hardly vary although the data do, as cos(x) near zero.
    """

    names: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    terms: Callable[..., Sequence[Any]]
    sums: Callable[..., Sequence[Any]]
    in_support: Callable[..., Any]
    support: str
    interval: bool
    moved_totals: Callable[..., Any] | None = None
    tight: float = 1 / 128
    steady: bool = False


def _bad_observation(index: int, reason: str) -> ValueError:
    """An error that also carries the `index` and the `reason`, for callers that know more of the data's origin."""
    error = ValueError(f"Observation {index}: {reason}")
    vars(error).update(index=int(index), reason=reason)
    return error


def _is_plain_column(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype is _FLOAT and x.ndim == 1 and x.size > 0


def _columns(sampled: _Sampled, x: Sequence[Any], weights: Any) -> list[np.ndarray]:
    """Each variable, and then the weights if there are any, as flat arrays of one length."""
    for value, name in zip(x, sampled.names, strict=True):
        if (width := len(getattr(value, "columns", ()))) > 1:
            raise ValueError(f"{name} is one number, but the frame has {width} columns. Pass one of them")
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


def _data_block(sampled: _Sampled, columns: list[np.ndarray], start: int) -> tuple[Any, list[np.ndarray], Any]:
    """Positions, variables and weights, as floats. An observation of weight zero is not there."""
    block = [column[start : start + _DATA_BLOCK] for column in columns]
    x = [
        _codes(part, labels, name) if labels else part.astype(np.float64, copy=False)
        for part, name, labels in zip(block, sampled.names, sampled.labels, strict=False)
    ]
    if len(block) == len(x):
        return range(start, start + _DATA_BLOCK), x, None
    weights = block[-1].astype(np.float64, copy=False)
    if not (_least(weights) >= 0 and _most(weights) < np.inf):
        i = np.argmin((weights >= 0) & (weights < np.inf))
        raise _bad_observation(start + int(i), f"its weight must be finite and not negative, not {weights[i]}")
    if _least(weights) > 0:
        return range(start, start + _DATA_BLOCK), x, weights
    kept = np.flatnonzero(weights)
    return start + kept, [part[kept] for part in x], weights[kept]


def _data_blocks(sampled: _Sampled, columns: list[np.ndarray]) -> Iterator[tuple[list[np.ndarray], Any]]:
    for start in range(0, len(columns[0]), _DATA_BLOCK):
        _, x, weights = _data_block(sampled, columns, start)
        if len(x[0]):
            yield x, weights


def _true_terms(sampled: _Sampled, point: Sequence[Any], c: Sequence[Any]) -> Sequence[Any]:
    """T and log h at one point, in numbers that neither overflow nor underflow."""
    with _precision(64):
        return _in_mpmath(sampled.terms)(*point, *c)


def _sums_overflow() -> ValueError:
    return ValueError("The sums of the sufficient statistics overflow float64; rescale the data or the weights")


def _first_fault(sampled: _Sampled, columns: list[Any], positions: Any, x: list[Any], c: Sequence[Any]) -> ValueError:
    finite: Any = np.isfinite(x).all(axis=0)
    inside = np.broadcast_to(sampled.in_support(*x, *c), len(x[0]))
    usable: Any = np.isfinite(np.broadcast_arrays(x[0], *sampled.terms(*x, *c))).all(axis=0)
    i = int(np.argmin(finite & inside & usable))
    shown = ", ".join(f"{name} = {a.item(positions[i])!r}" for name, a in zip(sampled.names, columns, strict=False))
    if np.isnan([part[i] for part in x]).any():
        reason = f"{shown} is missing (NaN); drop or fill in such values first"
    elif not (finite[i] and inside[i]):
        reason = f"{shown} is outside the support, {sampled.support}"
    elif usable[i]:
        return _sums_overflow()
    elif all(map(_is_finite, _true_terms(sampled, [part[i] for part in x], c))):
        reason = f"at {shown} a sufficient statistic or log h overflows float64; rescale the data"
    else:
        reason = f"at {shown} a sufficient statistic is not finite, or the density is zero for every member"
    return _bad_observation(positions[i], reason)


def _block_totals(sampled: _Sampled, x: list[np.ndarray], weights: Any, c: Sequence[Any]) -> list[Any]:
    if weights is None:
        return [float(len(x[0])), *sampled.sums(*x, *c)]
    count = _plain_total(weights)
    return [count, *(_plain_total(term * weights) if np.ndim(term) else term * count for term in sampled.terms(*x, *c))]


def _careful_log_h(sampled: _Sampled, x: list[np.ndarray], weights: Any, c: Sequence[Any]) -> Any:
    """The total where h itself overflows, as a Stirling number may. One point shows whether that is worth the time."""
    log_h = _Accurate(lambda *at: sampled.terms(*at)[-1], floor=1, partly_undefined=True)
    i = np.argmin(np.isfinite(sampled.terms(*x, *c)[-1]))
    if not math.isfinite(log_h(*(part[i] for part in x), *c)):
        return math.nan
    return _plain_total(log_h(*x, *c) * (1.0 if weights is None else weights))


def _checked_block(sampled: _Sampled, x: list[np.ndarray], weights: Any, c: Sequence[Any]) -> Any:
    """The totals, and each variable's least and greatest value; or None if an observation is bad."""
    low, high = [], []
    for part in x:
        low.append(part[part.argmin()])
        high.append(part[part.argmax()])
    if sampled.interval:
        inside = sampled.in_support(*low, *c) and sampled.in_support(*high, *c)
    else:
        inside = _every(sampled.in_support(*x, *c))
    totals = _block_totals(sampled, x, weights, c)
    if not (inside and all(map(math.isfinite, totals[:-1] + low + high))):
        return None
    if not math.isfinite(totals[-1]):
        totals[-1] = _careful_log_h(sampled, x, weights, c)
    return (totals, low, high) if math.isfinite(totals[-1]) else None


def _is_narrow(sampled: _Sampled, low: Any, high: Any) -> Any:
    return high - low < abs(low) * sampled.tight or sampled.tight == math.inf


def _has_steady_term(sampled: _Sampled, totals: list[Any], low: list[Any], c: Sequence[Any]) -> bool:
    """Whether some statistic is about the same at the least observation as on average."""
    for term, total in zip(sampled.terms(*low, *c), totals[1:-1], strict=False):
        if abs(term * totals[0] - total) < 1e-5 * abs(total):
            return True
    return False


def _has_large_base(totals: Sequence[Any]) -> bool:
    """Whether log h is so large that its rounding may show in the likelihood, once eta . T has cancelled it."""
    return bool(abs(totals[-1]) > _LARGE_BASE * totals[0])


def _is_tight(sampled: _Sampled, totals: list[Any], low: list[Any], high: list[Any], c: Sequence[Any]) -> bool:
    """Whether the data, or a statistic, vary by little beside their size."""
    if any(map(_is_narrow, itertools.repeat(sampled), low, high)):
        return True
    return sampled.steady and _has_steady_term(sampled, totals, low, c)


def _bulk(count: Any, powers: list[Any], low: list[Any], high: list[Any]) -> tuple[list[Any], list[Any]]:
    """Where the weight lies, from each variable's weighted sum and sum of squares; the whole range if not far within.

    A component of a mixture gives some weight to every observation, so the range says nothing of its spread.
    """
    low, high = [*low], [*high]
    for j in range(len(powers) // 2):
        mean = powers[2 * j] / count
        reach = 2 * abs(powers[2 * j + 1] / count - mean * mean) ** 0.5 + 1e-12 * abs(mean)
        if 8 * reach < high[j] - low[j] and powers[2 * j + 1] > 0:
            low[j], high[j] = mean - reach, mean + reach
    return low, high


def _add_up(sampled: _Sampled, x: Sequence[Any], weights: Any, c: Sequence[Any]) -> Any:
    """The totals of 1, T and log h; and each variable's least and greatest value, or the ends of its `_bulk`.

    An estimate rests on how the statistics vary. Where that is little beside their size, as for data with mean 1e9
    and spread 1, float totals have lost it. They are then taken again with more digits, and kept as fractions.
    So they are where log h is large.
    """
    if len(x) == 1 and weights is None and _is_plain_column(x[0]) and len(x[0]) <= _DATA_BLOCK:
        found = _checked_block(sampled, [x[0]], None, c)
        if found and not (_is_tight(sampled, *found, c) or _has_large_base(found[0])):  # type: ignore[call-arg]
            return found
    columns = _columns(sampled, x, weights)
    totals, low, high, powers = _float_totals(sampled, columns, c)
    bulk = _bulk(totals[0], powers, low, high) if powers else (low, high)
    low, high = [*map(max, low, bulk[0])], [*map(min, high, bulk[1])]
    if not (totals and _is_tight(sampled, totals, low, high, c)):
        return (totals and _has_large_base(totals) and _wide_totals(sampled, columns, c)) or totals, low, high
    exact = sampled.moved_totals and sampled.moved_totals(sampled, columns, c, _middle(*bulk), len(totals) - 2)
    return exact or _wide_totals(sampled, columns, c) or totals, low, high


def _by_blocks(work: Callable[[int], Any], count: int, size: int = _DATA_BLOCK, threaded: bool = True) -> list[Any]:
    """`work(start)` for each block of the data, in order."""
    found = dict.fromkeys(range(0, count, size))
    if not threaded or len(found) < 8:
        return [*map(work, found)]
    _in_threads(np.errstate(all="ignore")(lambda start: found.update({start: work(start)})), [*found])
    return [*found.values()]


def _column_sums(rows: Iterable[Sequence[Any]]) -> list[Any]:
    """Rounded once; NaN where floats overflow."""
    columns = [*zip(*rows, strict=True)]
    try:
        return [np.float64(math.fsum(column)) for column in columns]
    except (OverflowError, ValueError):
        return [np.float64(math.nan)] * len(columns)


def _float_totals(sampled: _Sampled, columns: list[np.ndarray], c: Sequence[Any]) -> Any:
    """As `_add_up`; and if there are weights, each variable's weighted sum and sum of squares."""

    def work(start: int) -> Any:
        """A fault is returned, so that the first is the one reported."""
        try:
            positions, x, weights = _data_block(sampled, columns, start)
        except ValueError as error:
            return error
        if not (found := len(x[0]) and _checked_block(sampled, x, weights, c)):
            return len(x[0]) and _first_fault(sampled, columns, positions, x, c)
        powers = []
        for part in () if weights is None else x:
            powers += [_plain_total(weighted := part * weights), _plain_total(np.multiply(weighted, part, weighted))]
        return *found, powers

    blocks = [*filter(None, _by_blocks(work, len(columns[0])))]
    for block in blocks:
        if isinstance(block, ValueError):
            raise block
    if len(blocks) <= 1:
        return blocks[0] if blocks else ([], [math.inf] * len(sampled.names), [-math.inf] * len(sampled.names), [])
    rows, lows, highs, powers = zip(*blocks, strict=True)
    if not all(map(math.isfinite, totals := _column_sums(rows))):
        raise _sums_overflow()
    return totals, [*map(min, *lows)], [*map(max, *highs)], _column_sums(powers)


def _moved_totals(move: Any, sampled: _Sampled, columns: list[Any], c: Sequence[Any], s: list[Any], order: int) -> Any:
    """Polynomial statistics are added up about the point s, and moved back exactly. None if log h cannot be,
    or is large even there.
    """
    with _precision(_working_bits(order)):
        rows = _affine_rows(move, s, c, order)
        if len(rows) == order:
            return None
        blocks = [
            _block_totals(sampled, [part - middle for part, middle in zip(x, s, strict=True)], weights, c)
            for x, weights in _data_blocks(sampled, columns)
        ]
        *sums, log_h = totals = _column_sums(blocks)
        if _has_large_base(totals):
            return None
        moved = [_dot(row, sums) for row in rows]
        return [*map(_as_fraction, (sums[0], *moved[:-1], moved[-1] + log_h))]


def _exact_sum(high: np.ndarray, low: Any = 0.0) -> Fraction:
    """The sum of a block to 32 digits. Parts that are rounded to a common grid add up with no error (Rump)."""
    total = Fraction(0)
    for _ in range(2):
        grid = math.ldexp(4 * _DATA_BLOCK, math.frexp(np.abs(high).max())[1])
        part = (high + grid) - grid
        total, high = total + Fraction(part.sum()), high - part
    return total + Fraction((high + low).sum())


def _wide_totals(sampled: _Sampled, columns: list[np.ndarray], c: Sequence[Any]) -> list[Fraction] | None:
    """The totals in double-double; None where that overflows, which it does a little sooner than floats."""
    rows = []
    for block, weights in _data_blocks(sampled, columns):
        with _precision(256):
            terms = sampled.terms(*map(_Wide.entered, (*block, *c)))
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


def _long_sums(
    sums: Callable[..., Any], x: np.ndarray, c: Sequence[Any], ends: Sequence[bool], costly: bool, size: int
) -> Any:
    """A low and a high value of the data, and their sums over blocks of this `size`.

    The least and the greatest are sought only at the `ends` where a bad value would not show in the sums. Otherwise
    those of the first few will do: they show that the data vary.
    """

    def work(start: int) -> Any:
        block = x[start : start + size]
        low, high = (block if needed else block[: 1 if start else 1024] for needed in ends)
        return low[low.argmin()], high[high.argmax()], sums(block, *c)

    lows, highs, rows = zip(*_by_blocks(work, len(x), size, costly or len(x) > 2**22), strict=True)
    return np.min(lows), np.max(highs), _column_sums(rows)
