"""Online learners: each predicts the next observation from the running totals of T, and pays the log-loss."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from symfam.algebra.steps import say
from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula, formula_of
from symfam.inference.reported import BuiltOn
from symfam.inference.summaries import totals_of, with_one_more
from symfam.inference.values import (
    TwoParts,
    Values,
    batch_shape,
    in_two_parts,
    is_moved,
    keywords,
    nudges,
    observed,
    outcomes,
    zeros_like,
)
from symfam.report.document import Block, Line, Section, display, form
from symfam.runtime.arguments.chunks import _CHUNK

# A piece is one chunk of a generated function. Its running sums are taken in groups.
_BLOCK, _MOST_ENTRIES, _GROUP = _CHUNK - 1, 2**18, 8
_PROBES = (0, 1, 2, 4, 16, 256)


class Learner(BuiltOn):
    """A learner's state does not grow with the data. It learns an array of observations as a sequence, in order."""

    def __init__(self, family: Derived, values: Values) -> None:
        self._family, self._values = family, values
        self._factored = family.factorization
        self._constants = keywords(values, self._factored.density.constants.symbols)
        self._variables, self._zeros = self._factored.support.symbols, zeros_like(self._factored.T, values)
        self.summary = self._empty_summary()

    def logpdf(self, *x: Any) -> Any:
        """The log-density that is predicted for the next observation."""
        raise NotImplementedError

    def update(self, *x: Any) -> None:
        """Learn one observation, or a sequence of them. A bad one leaves the learner as it was."""
        raise NotImplementedError

    def run(self, *x: Any) -> np.ndarray:
        """As `update`, and return the log-loss of each observation, which is predicted from those before it."""
        raise NotImplementedError

    @property
    def loss(self) -> float:
        """The log-loss so far, in nats."""
        raise NotImplementedError

    @property
    def count(self) -> int:
        return int(self.summary.count)

    @property
    def best(self) -> Any:
        """The fit of the best member in hindsight. A ValueError says why there is none yet."""
        return self.summary.fit()

    @property
    def regret(self) -> float:
        """The loss, less that of the best member in hindsight; NaN while there is no such member."""
        try:
            return self.loss + self.best.loglik
        except ValueError:
            return math.nan

    def _totals(self, precise: bool = False) -> Sequence[Any]:
        return totals_of(self._family, self.summary, self._zeros, precise)

    def _empty_summary(self) -> Any:
        if any(batch_shape(*item) for item in self._values.items()):
            raise InputError("Each hyperparameter and constant of a learner must have just one value.")
        nothing = (np.empty((0, *np.shape(zero))) for zero in zeros_like(self._variables, self._values))
        summary = self._family.numeric().summarize(*nothing, **self._constants)
        if reason := getattr(summary.model, "unidentified", None):
            raise InputError(reason)
        return summary

    def _summary_with(self, x: Sequence[Any]) -> Any:
        return with_one_more(self.summary, x) or self.summary + self._family.numeric().summarize(*x, **self._constants)

    def _sequence(self, x: Sequence[Any]) -> list[np.ndarray]:
        """Each variable with one axis, the first, before its own."""
        pairs = list(zip(self._variables, map(np.asarray, observed(self._family, x)), strict=True))
        batch = np.broadcast_shapes((1,), *(batch_shape(*pair) for pair in pairs))
        if len(batch) > 1:
            raise InputError(f"A sequence of observations has one axis, but the shape is {batch}.")
        return [np.broadcast_to(v, batch + v.shape[len(batch_shape(symbol, v)) :]) for symbol, v in pairs]

    def _losses(self, columns: Sequence[np.ndarray], carried: np.ndarray) -> np.ndarray:
        """Of a checked sequence: in floats, from the rows that `carried` begins, unless their rounding would show."""
        losses, start = np.empty(len(columns[0])), 0
        for piece, rows in self._prefixes(columns, carried):
            if self._is_sensitive(piece, rows):
                return -np.concatenate([self._precise_gains(*part) for part in self._precise_prefixes(columns)])
            np.negative(self._gains(piece, rows), out=losses[start : (start := start + len(piece[0]))])
        return losses

    def _gains(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """The log-density of each observation, from the count and the totals before it."""
        raise NotImplementedError

    def _precise_gains(self, piece: Sequence[np.ndarray], totals: Sequence[Any]) -> np.ndarray:
        """The same from blocks in two parts."""
        raise NotImplementedError

    def _probed(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> Sequence[np.ndarray]:
        """Values whose relative change shows how the predictions change."""
        raise NotImplementedError

    def _is_sensitive(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> bool:
        """One statistic cancels against another, so it takes two. That changes slowly, so a few places tell."""
        if len(self._zeros) == 1:
            return False
        at = np.array([place for place in _PROBES if place < rows.shape[1] - 1] + [-1])
        twice = np.concatenate([at, at])
        both = rows[:, twice]
        both[:, len(at) :] *= nudges(len(rows))[:, np.newaxis]
        try:
            with np.errstate(all="ignore"):
                found = self._probed([column[twice] for column in piece], both)
                return any(is_moved(values[: len(at)], values[len(at) :]) for values in found)
        except ValueError:
            return True

    def _precise_prefixes(self, columns: Sequence[np.ndarray]) -> Iterator[tuple[list[Any], list[Any]]]:
        """As `_prefixes`, but with the count and each block of totals in two parts."""
        carried = [*map(in_two_parts, self._totals(precise=True)[:-1])]
        step = min(_BLOCK // 4, max(_MOST_ENTRIES // sum(map(np.size, self._zeros)), 1))
        for start in range(0, len(columns[0]), step):
            piece = [column[start : start + step] for column in columns]
            observations = zip(self._variables, map(in_two_parts, outcomes(self._family, piece)), strict=True)
            steps = (np.ones(len(piece[0])), *self._statistic_code(self._values | dict(observations)))
            sums = [*map(_running_sums, carried, map(in_two_parts, steps))]
            carried = [TwoParts(z.high[-1], z.low[-1]) for z in sums]
            yield piece, [TwoParts(z.high[:-1], z.low[:-1]) for z in sums]

    def _prefixes(self, columns: Sequence[np.ndarray], carried: np.ndarray) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Pieces of a checked sequence, each with the count and the totals before each observation, as rows.

        The rows start from `carried`, grow by `_rows`, and are overwritten by those of the next piece.
        """
        step = min(_BLOCK, max(_MOST_ENTRIES // len(carried), 1))
        places = np.arange(min(len(columns[0]), step) + 1.0)
        steps = np.zeros((len(carried) - 1, -(-len(places) // _GROUP) * _GROUP), carried.dtype)
        room = np.empty((len(carried), steps.shape[1]), carried.dtype)
        for start in range(0, len(columns[0]), step):
            piece = [column[start : start + step] for column in columns]
            rows = room[:, : len(piece[0]) + 1]
            steps[:, 0], filled = carried[1:], 0
            np.add(places[: rows.shape[1]], carried[0], out=rows[0])
            for part in self._rows(piece):
                steps[filled : (filled := filled + len(part)), 1 : rows.shape[1]] = part
            steps[:, rows.shape[1] :] = 0
            _accumulate(steps, room[1:])
            carried = rows[:, -1].copy()
            yield piece, rows[:, :-1]

    def _rows(self, piece: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Each block of T, with a row for each entry and a column for each observation."""
        values = self._values | dict(zip(self._variables, outcomes(self._family, piece), strict=True))
        for block, zero in zip(self._statistic_code(values), self._zeros, strict=True):
            yield np.reshape(block, (-1, np.size(zero))).T

    @cached_property
    def _statistic_code(self) -> CompiledFormula:
        return formula_of(self._family, self._factored.T, exact=False)

    def section(self) -> Section:
        opening = say(
            r"A learner predicts each observation by a density, and pays minus the logarithm of that density. Its "
            r"regret is what it has paid beyond the best member in hindsight. It keeps only the count $@n$ and the "
            r"total of $@T$."
        )
        factored = self._factored
        rank = factored.rank if factored.kind == "curved" else factored.order
        growth = Line(r"\operatorname{E}\,\mathrm{regret}", form(r"\frac{#}{2} \log @n + O(1)", rank))
        return Section("Online learning", (opening, *self._method(), display(growth)))

    def _method(self) -> list[Block]:
        """For the report: how this learner predicts, and why its regret grows as it does."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(count={self.count}, loss={self.loss:.6g}, regret={self.regret:.6g})"


def _accumulate(steps: np.ndarray, out: np.ndarray) -> None:
    """Running sums along the rows, which are overwritten. In `np.cumsum` each sum waits for the last, so most are left
    to a product with a triangle of ones."""
    groups, triangle = steps.reshape(len(steps), steps.shape[1] // _GROUP, _GROUP), np.tri(_GROUP).T.copy()
    groups[:, 1:, 0] += np.cumsum(groups[:, :-1] @ np.ones(_GROUP), axis=1)
    np.matmul(groups, triangle, out=out.reshape(groups.shape))


def _running_sums(first: TwoParts, steps: TwoParts) -> TwoParts:
    """The first, and then the sum after each step, by passes that each reach twice as far back."""
    high, low = (np.concatenate([[a], b]) for a, b in ((first.high, steps.high), (first.low, steps.low)))
    for reach in 2 ** np.arange((len(high) - 1).bit_length()):
        later = TwoParts(high[reach:], low[reach:]) + TwoParts(high[:-reach], low[:-reach])
        high[reach:], low[reach:] = later.high, later.low
    return TwoParts(high, low)
