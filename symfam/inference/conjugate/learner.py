"""The online learner that predicts with the posterior predictive density."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfam.algebra.matrix.rules import conj
from symfam.algebra.steps import say
from symfam.inference.online.learner import Learner
from symfam.inference.summaries import is_tight
from symfam.inference.values import (
    Values,
    as_floats,
    observed,
    require_digits,
)
from symfam.report.document import Block

if TYPE_CHECKING:
    from symfam.inference.conjugate.model import Conjugate


class BayesLearner(Learner):
    """By the chain rule the loss is minus the log-evidence, so learning a sequence takes only its totals."""

    def __init__(self, conjugate: Conjugate, values: Values) -> None:
        super().__init__(conjugate._family, values)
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
        return self.conjugate._predicted(self.conjugate._after(self._values, self._totals), observed(self._family, x))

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

    def _method(self) -> list[Block]:
        text = "This one predicts with the posterior predictive density, so by the chain rule its loss is minus the "
        return [say(text + "log-evidence. Laplace's approximation to that integral gives")]
