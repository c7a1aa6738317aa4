"""Evaluating a formula to ten digits: in plain floats where that is enough, and with more care entry by entry."""

import contextvars
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.numerics.arguments import _common_shape, _numbers, _undefined
from symfam.numerics.arithmetic import _Precise, _precision, _reinterpreted, _Tracked, _Wide
from symfam.numerics.blocks import _BLOCK, _block_indices, _in_threads, _looked_up, _part
from symfam.numerics.kernels import _NUMBER_TYPES, _filled, _Kernels
from symfam.numerics.wide_range import _Ranged

# Formulas test this name, which is false when they run on numbers that track their error.
_PLAIN = True
# Terms below this size cannot cancel to an error above the tolerance.
_MODERATE = 5e4
_TOLERANCE = 4e-11
_FLOAT_TYPES = dict.fromkeys(_NUMBER_TYPES, np.float64)
# A floating-point exception, or an integer beyond a table, also makes a kernel give up.
_REFUSALS = (ArithmeticError, IndexError)


def _error_context(treatment: Any) -> contextvars.Context:
    """A context in which NumPy treats overflow, underflow and NaN so. It is quicker to enter than `np.errstate`."""
    context = contextvars.Context()
    context.run(np.seterr, all=treatment)
    return context


_STRICT = _error_context("raise")
_QUIET = _error_context("ignore")


def _least(value: Any) -> Any:
    return value.item(value.argmin()) if type(value) is np.ndarray else value


def _most(value: Any) -> Any:
    return value.item(value.argmax()) if type(value) is np.ndarray else value


def _peak(value: Any) -> Any:
    return max(value.item(value.argmax()), -value.item(value.argmin())) if type(value) is np.ndarray else abs(value)


def _every(holds: Any) -> Any:
    return holds.item(holds.argmin()) if type(holds) is np.ndarray else holds


class _Exact:
    """A formula that broadcasts, works in blocks, and keeps ten digits of the larger of |value| and `floor`.

    Plain floats are tried first, unless `plain` is false; the formula returns None where they are not enough.
    `check` raises for bad values of the last arguments. The value is `outside` where `support` is false, for the
    first `variables` arguments and the last ones. A `guarded` formula returns None in both cases too.
    With `table`, the first argument is an integer, so that repeated values can be looked up.
    """

    def __init__(
        self,
        formula: Any,
        floor: float = 1e-290,
        plain: bool = True,
        guarded: bool = False,
        check: Any = None,
        support: Any = None,
        variables: int = 0,
        outside: float = -np.inf,
        table: bool = False,
    ) -> None:
        self.formula, self.floor, self.plain, self.guarded, self.check = formula, floor, plain, guarded, check
        self.support, self.variables, self.outside, self.table = support, variables, outside, table
        self.names = formula.__code__.co_varnames[: formula.__code__.co_argcount]
        self.kernels = _Kernels(formula)

    def quickly(self, *arguments: Any) -> Any:
        """The same as a call. Numbers, and arrays of one shape, go first to a kernel if the formula is `guarded`."""
        try:
            if self.guarded and (found := _STRICT.copy().run(self.kernels.latest, *arguments)) is not None:
                return found
        except _REFUSALS:
            pass
        return self(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        arrays = [_numbers(value, name) for value, name in zip(arguments, self.names, strict=True)]
        shape = _common_shape(arrays, self.names)
        size = math.prod(shape)
        repeats = self.table and size > 1024 and all(array.size == 1 for array in arrays[1:])
        if repeats and (found := _looked_up(self, *arrays)) is not None:
            return found.reshape(shape)
        if size <= _BLOCK:
            out: Any = np.empty(shape) if self.guarded else None
            values = self.block(arrays, out)
            results = [(value if value is out else _filled(shape, value))[()] for value in _each(values)]
        else:
            values = None if self.guarded else self.block([array[(slice(1),) * array.ndim] for array in arrays])
            # Once it has freed something this large, glibc keeps the temporaries' pages from block to block.
            np.empty(32 * _BLOCK)
            results = [np.empty(shape) for _ in _each(values)]

            def fill(index: tuple[slice, ...]) -> None:
                out = results[0][index] if self.guarded else None
                values = self.block([_part(array, index) for array in arrays], out)
                for result, value in zip(results, _each(values), strict=True):
                    if value is not out:
                        result[index] = value

            _in_threads(fill, list(_block_indices(shape)))
        return tuple(results) if type(values) is tuple else results[0]

    def by_kernel(self, arguments: Sequence[Any], out: Any) -> Any:
        try:
            return _STRICT.copy().run(self.kernels.chosen, *arguments, out=out)
        except _REFUSALS:
            return None

    def with_stand_in(self, floats: Sequence[Any], inside: Any, out: Any) -> Any:
        """By the kernel, with one point of the support in the place of all that are not `inside` it."""
        points = floats[: self.variables]
        if any(x.shape != inside.shape for x in points) or not inside.item(at := inside.argmax()):
            return None
        values = self.by_kernel([*(np.where(inside, x, x.item(at)) for x in points), *floats[self.variables :]], out)
        if values is not out:
            return None
        np.copyto(out, self.outside, where=~inside)
        np.copyto(out, np.nan, where=_undefined(points))
        return out

    def block(self, arrays: Sequence[Any], out: Any = None) -> Any:
        """The values. A `guarded` formula has just one, for which it may use `out`."""
        if self.guarded and (values := self.by_kernel(arrays, out)) is not None:
            return values
        floats = [array.astype(np.float64, copy=False)[()] for array in arrays]
        inside: Any = np.True_
        if self.support:
            constants = floats[len(floats) - self.support.count + self.variables :]
            inside = self.support(*floats[: self.variables], *constants)
        everywhere = not inside.size or _every(inside)
        if self.guarded:
            values = self.plainly(floats) if everywhere else self.with_stand_in(floats, inside, out)
            if values is not None:
                return values
        with np.errstate(all="ignore"):
            if self.check:
                self.check(*floats[len(floats) - inspect.unwrap(self.check).__code__.co_argcount :])
            if everywhere:
                values = None if self.guarded else self.plainly(floats)
                return self.carefully(floats) if values is None else values
            shape = np.broadcast(*floats).shape
            inside = np.broadcast_to(inside, shape)
            values = np.full(shape, self.outside)
            np.copyto(values, np.nan, where=_undefined(floats))
            if inside.any():
                kept = _selected(floats, inside)
                values[inside] = self.carefully(kept) if (found := self.plainly(kept)) is None else found
            return values

    def plainly(self, floats: Sequence[Any]) -> Any:
        if not (self.plain and all(value.size for value in floats)):
            return None
        try:
            values = _STRICT.copy().run(self.formula, *floats)
        except ArithmeticError:
            return None
        return values if values is not None and all(_every(np.isfinite(value)) for value in _each(values)) else None

    def carefully(self, floats: Sequence[Any]) -> Any:
        """In float64 with a bound on the error; then again, with more digits, where that bound is too large."""
        try:
            tracked = _reinterpreted(self.formula, _Tracked)(*map(_Tracked, floats))
        except OverflowError:
            raise ValueError("The formula holds a number too large for float64") from None
        entries = [_Tracked.lift(entry) for entry in _each(tracked)]
        values, sure = [entry.value for entry in entries], self.sure(entries)
        if not sure.all():
            shape = np.broadcast_shapes(*(value.shape for value in floats))
            doubtful = np.broadcast_to(~sure & ~_undefined(floats), shape)
            values = [np.full(shape, value) for value in values]
            if count := int(np.count_nonzero(doubtful)):
                better = self.widely(_selected(floats, doubtful), count, len(values))
                for value, row in zip(values, better, strict=True):
                    value[doubtful] = row
        return tuple(values) if type(tracked) is tuple else values[0]

    def sure(self, entries: Sequence[Any]) -> Any:
        sure = np.True_
        for entry in entries:
            sure = sure & (entry.error < _TOLERANCE * np.fmax(abs(entry.value), self.floor))
        return sure

    def widely(self, floats: Sequence[Any], count: int, outputs: int) -> Any:
        """One row for each output: on whole arrays while there are many entries, and what remains in mpmath."""
        values, doubtful = np.empty((outputs, count)), np.ones(count, dtype=bool)
        if count > _BLOCK // 4:  # double-double has many more temporaries
            for part in np.array_split(np.arange(count), count // (_BLOCK // 8)):
                values[:, part] = self.widely(
                    [value[part] if value.ndim else value for value in floats], len(part), outputs
                )
            return values
        for arithmetic in (self.in_double_double, self.in_wide_range):
            if np.count_nonzero(doubtful) > 8 and any(value.ndim for value in floats):
                entries = arithmetic([value[doubtful] if value.ndim else value for value in floats])
                for row, entry in zip(values, entries, strict=True):
                    row[doubtful] = entry.value
                doubtful[doubtful] = ~self.sure(entries)
        points = np.array([np.broadcast_to(value, count)[doubtful] for value in floats]).T.tolist()
        found = {point: self.precisely(point) for point in dict.fromkeys(map(tuple, points))}
        values[:, doubtful] = np.reshape([found[tuple(point)] for point in points], (-1, outputs)).T
        return values

    def in_double_double(self, floats: Sequence[Any]) -> list[_Tracked]:
        with _precision(256):
            numbers = ((_Wide if value.ndim else _Precise).lift(value) for value in floats)
            return [_Wide.lift(entry).rounded() for entry in _each(_reinterpreted(self.formula, _Wide)(*numbers))]

    def in_wide_range(self, floats: Sequence[Any]) -> list[_Tracked]:
        results = _reinterpreted(self.formula, _Ranged)(*map(_Ranged.lift, floats))
        return [_Ranged.lift(entry).rounded() for entry in _each(results)]

    def precisely(self, point: Sequence[float]) -> list[float]:
        """In mpmath. Where the formula has no value, such as 0/0 or inf - inf at an end, its limit is taken."""
        values = self.converged(point)
        for index, side in ((index, side) for index in range(len(point)) for side in (1, -1)):
            if not any(map(math.isnan, values)):
                break
            near, nearer = (self.converged(point, index, side, depth) for depth in (1100, 1500))
            limits = (b if math.isclose(a, b) else (b - a) * math.inf for a, b in zip(near, nearer, strict=True))
            values = [limit if math.isnan(value) else value for value, limit in zip(values, limits, strict=True)]
        if any(map(math.isnan, values)):
            where = ", ".join(f"{name} = {value!r}" for name, value in zip(self.names, point, strict=True))
            raise ValueError(f"{self.formula.__name__.lstrip('_')} cannot be evaluated at {where}")
        return values

    def converged(self, point: Sequence[float], index: int = 0, side: int = 0, depth: int = 0) -> list[float]:
        """At rising precision, until the bound is met. One argument may be moved to a `side` by 2**-depth."""
        for bits in (128, 256, 512, 1280, 4096):
            with _precision(bits + depth) as mp:
                numbers = [mp.mpf(value) for value in point]
                numbers[index] += side * mp.ldexp(abs(numbers[index]) or 1, -depth) if side else 0
                results = _reinterpreted(self.formula, _Precise)(*map(_Precise, numbers))
                entries = [_Precise.lift(entry) for entry in _each(results)]
                sure = [not entry.error or entry.error < 1e-17 * max(abs(entry.value), self.floor) for entry in entries]
            if all(sure):
                break
        values = [0.0 if abs(entry.value) < entry.error else float(entry.value) for entry in entries]
        return [value if met else math.nan for value, met in zip(values, sure, strict=True)]


def _in_mpmath(function: Any) -> Callable[..., Any]:
    """A formula on mpmath numbers, at the caller's precision."""
    precise = _reinterpreted(getattr(function, "formula", function), _Precise)

    def run(*numbers: Any) -> Any:
        results = precise(*map(_Precise.lift, numbers))
        values = tuple(_Precise.lift(entry).value for entry in _each(results))
        return values if type(results) is tuple else values[0]

    return run


def _each(values: Any) -> tuple[Any, ...]:
    return values if type(values) is tuple else (values,)


def _selected(floats: Sequence[Any], mask: Any) -> list[Any]:
    """The entries under the mask. What is the same for all of them stays a scalar."""
    return [value.flat[0] if value.size == 1 else np.broadcast_to(value, mask.shape)[mask] for value in floats]
