"""Online learners: each predicts the next observation from the running totals of T, and pays the log-loss."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.numbers import Formula, Values, as_floats, keywords, observed, outcomes, require_digits
from symfam.inference.presented import BuiltOn
from symfam.report.document import Section

if TYPE_CHECKING:
    from symfam.inference.conjugate import Conjugate

_BLOCK = 32768


class Learner(BuiltOn):
    """Its state does not grow with the data. An array of observations is a sequence, which is learned in order."""

    def __init__(self, family: Family, values: Values) -> None:
        self.family, self._values = family, values
        self._factored = family.moments.derivation.factorization
        self._constants = keywords(values, self._factored.density.constants.symbols)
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
        return self.summary.totals or [0.0] * (self._factored.order + 2)

    @staticmethod
    def _is_tight(summary: Any) -> bool:
        """Whether the summary needed more digits than floats have."""
        return (
            any(type(total) is Fraction for total in getattr(summary, "totals", ()))
            and summary.model.geometry.order > 1
        )

    def _empty_summary(self) -> Any:
        if any(map(np.ndim, self._values.values())):
            raise InputError("Each hyperparameter and constant of a learner must be one number.")
        summary = self.family.numeric().summarize(*[np.empty(0)] * len(self.family.variables), **self._constants)
        if summary.model.unidentified:
            raise InputError(summary.model.unidentified)
        return summary

    def _summary_with(self, x: Sequence[Any]) -> Any:
        """`summarize` takes one observation for tightly spread data and adds digits, which is seldom needed here."""
        summary, model = self.summary, self.summary.model.sampled
        if summary.totals and all(isinstance(value, int | float | np.number) for value in x) and not any(model.labels):
            ranges = zip(summary.lowest, summary.highest, strict=True)
            if self._factored.order == 1 or all(high - low > abs(low) * model.tight for low, high in ranges):
                point = [*map(np.float64, x)]
                with np.errstate(all="ignore"):
                    terms = model.terms(*point, *summary.constants)
                    if model.in_support(*point, *summary.constants) and math.isfinite(sum(terms) + sum(point)):
                        return summary + replace(summary, totals=[1.0, *map(float, terms)], lowest=point, highest=point)
        return summary + self.family.numeric().summarize(*x, **self._constants)

    def _sequence(self, x: Sequence[Any]) -> list[np.ndarray]:
        columns = np.broadcast_arrays(*map(np.atleast_1d, observed(self.family, x)))
        if columns[0].ndim > 1:
            raise InputError(f"A sequence of observations has one axis, but the shape is {columns[0].shape}.")
        return list(columns)

    def _prefixes(
        self, columns: Sequence[np.ndarray], imagined: Any = 0.0
    ) -> Iterator[tuple[Sequence[np.ndarray], Any]]:
        """Blocks of checked observations, each with the count and the totals before each observation, as rows.

        The rows are overwritten by those of the next block.
        """
        carried = np.array(self._totals[:-1], dtype=np.float64) + imagined
        places = np.arange(min(len(columns[0]), _BLOCK) + 1.0)
        room = np.empty((len(carried), len(places)))
        for start in range(0, len(columns[0]), _BLOCK):
            block = [column[start : start + _BLOCK] for column in columns]
            rows = room[:, : len(block[0]) + 1]
            rows[:, 0] = carried
            np.add(places[: rows.shape[1]], carried[0], out=rows[0])
            values = self._values | dict(zip(self._factored.support.symbols, outcomes(self.family, block), strict=True))
            for row, statistic in zip(rows[1:], self._statistic_code(values), strict=True):
                row[1:] = statistic
                np.cumsum(row, out=row)
            carried = rows[:, -1].copy()
            yield block, rows[:, :-1]

    @cached_property
    def _statistic_code(self) -> Formula:
        return Formula(self._factored.T, exact=False)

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

    def update(self, *x: Any) -> None:
        self._sequence(x)
        self.summary = self._summary_with(x)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary = self._sequence(x), self._summary_with(x)
        if self._is_tight(summary):
            require_digits(self._predicting(summary.lowest), [*map(float, summary.totals)], 1e-6)
        gains = [
            self.conjugate._predicted(self.conjugate._after(self._values, [*totals]), block)
            for block, totals in self._prefixes(columns)
        ]
        self.summary = summary
        return -np.concatenate([np.empty(0), *gains])
