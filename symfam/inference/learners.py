"""Online learners: each predicts the next observation from the running totals of T, and pays the log-loss."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from symfam.algebra.arrays.rules import conj
from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.numbers import (
    Formula,
    Values,
    as_floats,
    batch_shape,
    formula_of,
    keywords,
    observed,
    outcomes,
    require_digits,
    zeros_like,
)
from symfam.inference.presented import BuiltOn
from symfam.inference.summaries import is_tight, totals_of, with_one_more
from symfam.report.document import Section

if TYPE_CHECKING:
    from symfam.inference.conjugate import Conjugate

_BLOCK, _MOST_ENTRIES = 2**15, 2**18


class Learner(BuiltOn):
    """Its state does not grow with the data. An array of observations is a sequence, which is learned in order."""

    def __init__(self, family: Family, values: Values) -> None:
        self.family, self._values = family, values
        self._factored = family.moments.derivation.factorization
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

    @property
    def _totals(self) -> Sequence[Any]:
        return totals_of(self.summary, self._zeros)

    def _empty_summary(self) -> Any:
        if any(batch_shape(*item) for item in self._values.items()):
            raise InputError("Each hyperparameter and constant of a learner must have just one value.")
        nothing = (np.empty((0, *np.shape(zero))) for zero in zeros_like(self._variables, self._values))
        summary = self.family.numeric().summarize(*nothing, **self._constants)
        if reason := getattr(summary.model, "unidentified", None):
            raise InputError(reason)
        return summary

    def _summary_with(self, x: Sequence[Any]) -> Any:
        return with_one_more(self.summary, x) or self.summary + self.family.numeric().summarize(*x, **self._constants)

    def _sequence(self, x: Sequence[Any]) -> list[np.ndarray]:
        """Each variable with one axis, the first, before its own."""
        pairs = list(zip(self._variables, map(np.asarray, observed(self.family, x)), strict=True))
        batch = np.broadcast_shapes((1,), *(batch_shape(*pair) for pair in pairs))
        if len(batch) > 1:
            raise InputError(f"A sequence of observations has one axis, but the shape is {batch}.")
        return [np.broadcast_to(v, batch + v.shape[len(batch_shape(symbol, v)) :]) for symbol, v in pairs]

    def _prefixes(self, columns: Sequence[np.ndarray], carried: np.ndarray) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Pieces of a checked sequence, each with the count and the totals before each observation, as rows.

        The rows start from `carried`, grow by `_rows`, and are overwritten by those of the next piece.
        """
        step = min(_BLOCK, max(_MOST_ENTRIES // len(carried), 1))
        places = np.arange(min(len(columns[0]), step) + 1.0)
        room = np.empty((len(carried), len(places)), carried.dtype)
        for start in range(0, len(columns[0]), step):
            piece = [column[start : start + step] for column in columns]
            rows = room[:, : len(piece[0]) + 1]
            rows[:, 0], filled = carried, 1
            np.add(places[: rows.shape[1]], carried[0], out=rows[0])
            for part in self._rows(piece):
                rows[filled : (filled := filled + len(part)), 1:] = part
            np.cumsum(rows[1:], axis=1, out=rows[1:])
            carried = rows[:, -1].copy()
            yield piece, rows[:, :-1]

    def _rows(self, piece: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Each block of T, with a row for each entry and a column for each observation."""
        values = self._values | dict(zip(self._variables, outcomes(self.family, piece), strict=True))
        for block, zero in zip(self._statistic_code(values), self._zeros, strict=True):
            yield np.reshape(block, (-1, np.size(zero))).T

    @cached_property
    def _statistic_code(self) -> Formula:
        return formula_of(self.family, self._factored.T, exact=False)

    def section(self) -> Section:
        from symfam.inference.sections import learner_section

        return learner_section(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(count={self.count}, loss={self.loss:.6g}, regret={self.regret:.6g})"


class BayesLearner(Learner):
    """By the chain rule its loss is minus the log-evidence, so learning a sequence takes only its totals."""

    def __init__(self, conjugate: Conjugate, values: Values) -> None:
        super().__init__(conjugate.family, values)
        self.conjugate = conjugate

    @property
    def hyper(self) -> dict[str, Any]:
        """The hyperparameters of the posterior."""
        after = self.conjugate._after(self._values, self._totals)
        return {symbol.name: as_floats(after[symbol]) for symbol in self.conjugate._hyper.symbols}

    @property
    def loss(self) -> float:
        return -self.conjugate._log_evidence(self._values, self._totals) if self.count else 0.0

    def logpdf(self, *x: Any) -> Any:
        return self.conjugate._predicted(self.conjugate._after(self._values, self._totals), observed(self.family, x))

    def _predicting(self, x: Sequence[Any]) -> Any:
        def density(totals: Sequence[Any]) -> list[Any]:
            try:
                after = self.conjugate._proper(self.conjugate._after(self._values, totals))
                return [np.exp(self.conjugate._predicted(after, x))]
            except ValueError:
                return [np.nan]

        return density

    def _in_blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """The count and the totals, each with the axis of the sequence before its own."""
        parts = np.split(rows[1:], np.cumsum([*map(np.size, self._zeros)])[:-1])
        blocks = (part.T.reshape(-1, *np.shape(zero)) for part, zero in zip(parts, self._zeros, strict=True))
        return [rows[0].real, *(b.real if conj(T) == T else b for b, T in zip(blocks, self._factored.T, strict=True))]

    def update(self, *x: Any) -> None:
        self._sequence(x)
        self.summary = self._summary_with(x)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary = self._sequence(x), self._summary_with(x)
        if is_tight(summary):
            require_digits(self._predicting(summary.lowest), [*map(float, summary.totals)], 1e-6)
        kind = complex if any(conj(T) != T for T in self._factored.T) else float
        carried = np.concatenate([np.array(total, kind).ravel() for total in self._totals[:-1]])
        gains = [
            self.conjugate._predicted(self.conjugate._after(self._values, self._in_blocks(rows)), piece)
            for piece, rows in self._prefixes(columns, carried)
        ]
        self.summary = summary
        return -np.concatenate([np.empty(0), *gains])
