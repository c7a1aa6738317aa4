"""The online learner that predicts with the posterior predictive density."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfam.algebra.matrix.rules import conj
from symfam.algebra.steps import say
from symfam.inference.online.learner import Learner
from symfam.inference.values import Values, as_floats, observed, too_few_digits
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
        after = self.conjugate._after(self._values, self._totals())
        return {symbol.name: as_floats(after[symbol]) for symbol in self.conjugate._hyper.symbols}

    @property
    def loss(self) -> float:
        return -self.conjugate._log_evidence(self._values, self._totals()) if self.count else 0.0

    def logpdf(self, *x: Any) -> Any:
        return self._predicted(observed(self._family, x), self._totals())

    def update(self, *x: Any) -> None:
        self._sequence(x)
        self.summary = self._summary_with(x)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary = self._sequence(x), self._summary_with(x)
        kind = complex if any(conj(T) != T for T in self._factored.T) else float
        carried = np.concatenate([np.array(as_floats(total), kind).ravel() for total in self._totals()[:-1]])
        losses, self.summary = self._losses(columns, carried), summary
        return losses

    def _predicted(self, x: Sequence[Any], totals: Sequence[Any]) -> Any:
        return self.conjugate._predicted(self.conjugate._after(self._values, totals), x)

    def _gains(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows[1:], np.cumsum([*map(np.size, self._zeros)])[:-1])
        blocks = (part.T.reshape(-1, *np.shape(zero)) for part, zero in zip(parts, self._zeros, strict=True))
        totals = (b.real if conj(T) == T else b for b, T in zip(blocks, self._factored.T, strict=True))
        return self._predicted(piece, [rows[0].real, *totals])

    def _precise_gains(self, piece: Sequence[np.ndarray], totals: Sequence[Any]) -> np.ndarray:
        if not self.conjugate._in_formulas:
            raise too_few_digits("This prior's normalizer or update has no closed form")
        return self._predicted(piece, totals)

    def _probed(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> Sequence[np.ndarray]:
        return [np.exp(np.arcsinh(self._gains(piece, rows)))]

    def _method(self) -> list[Block]:
        text = "This one predicts with the posterior predictive density, so by the chain rule its loss is minus the "
        return [say(text + "log-evidence. Laplace's approximation to that integral gives")]
