"""The learners for a family of arrays. A sequence has one axis more than an observation, the first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.arrays.numbers import block_totals, rank, with_sizes, zeros_like
from symfam.inference.learners import BayesLearner, Learner
from symfam.inference.numbers import Values, as_floats, keywords, observed, require_values, values_of
from symfam.inference.stating import density_of

_ENTRIES = 2**17


class _OfArrays(Learner):
    def _empty_summary(self) -> Any:
        nothing = (zero[np.newaxis][:0] for zero in zeros_like(self._factored.support.symbols, self._values))
        return self.family.numeric().summarize(*nothing, **self._constants)

    def _summary_with(self, x: Sequence[Any]) -> Any:
        return self.summary + self.family.numeric().summarize(*x, **self._constants)

    def _sequence(self, x: Sequence[Any]) -> list[np.ndarray]:
        pairs = zip(observed(self.family, x), self._factored.support.symbols, strict=True)
        columns = [np.array(as_floats(values), ndmin=rank(symbol) + 1) for values, symbol in pairs]
        shapes = {c.shape[: c.ndim - rank(s)] for c, s in zip(columns, self._factored.support.symbols, strict=True)}
        if len(shapes) > 1 or len(next(iter(shapes))) > 1:
            raise InputError(
                f"A sequence has one axis before those of an observation, not {' and '.join(map(str, shapes))}."
            )
        return columns

    def _blocks(self, columns: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        step = max(_ENTRIES // sum(zero.size for zero in zeros_like(self._factored.T, self._values)), 1)
        return ([column[start : start + step] for column in columns] for start in range(0, len(columns[0]), step))


def _running(carried: Any, terms: np.ndarray) -> np.ndarray:
    """The total before each term, and then after the last."""
    return np.cumsum(np.concatenate([np.asarray(carried)[np.newaxis], terms]), axis=0)


class ArrayBayesLearner(_OfArrays, BayesLearner):
    @property
    def _totals(self) -> Sequence[Any]:
        return block_totals(self.summary, zeros_like(self._factored.T, self._values))

    def _prefixes(self, columns: Sequence[np.ndarray], imagined: Any = 0.0) -> Iterator[tuple[list[np.ndarray], Any]]:
        carried = self._totals[:-1]
        for block in self._blocks(columns):
            statistics = self.conjugate._statistic_code(
                self._values | dict(zip(self._factored.support.symbols, block, strict=True))
            )
            totals = [*map(_running, carried, (np.ones(len(block[0])), *statistics))]
            carried = [total[-1] for total in totals]
            yield block, [total[:-1] for total in totals]


class ArrayPlugInLearner(_OfArrays):
    """As `PlugInLearner`, for a family of full rank whose parameters reach the smoothed means."""

    def __init__(
        self, family: Family, start: Mapping[str, Any] | None, weight: float, constants: Mapping[str, Any]
    ) -> None:
        if family.kind != "full":
            raise InputError("This learner needs a family of arrays to be of full rank. Use conjugate().learner(...).")
        density, module = density_of(family), family.numeric()
        values: Values = values_of(constants, density.constants.symbols, "constant", complete=False)
        values = with_sizes(
            values | ({} if start is None else values_of(start, density.parameters.symbols, "parameter"))
        )
        require_values(values, density.constants.symbols, "constant")
        super().__init__(family, values)
        if start is None:
            values |= zip(
                density.parameters.symbols,
                self.summary.model.geometry.some_member(self.summary.constants).values,
                strict=False,
            )
        self.natural = module.to_natural(**keywords(values, density.parameters.symbols), **self._constants)
        self.weight, self._loss = weight, 0.0
        self._imagined = weight * module.mean_T(self.natural, **self._constants)

    @property
    def parameters(self) -> dict[str, Any]:
        """The member that predicts the next observation."""
        return self.family.numeric().from_natural(self.natural, **self._constants)

    @property
    def loss(self) -> float:
        return self._loss

    def logpdf(self, *x: Any) -> Any:
        return self.family.numeric().logpdf_natural(*observed(self.family, x), self.natural, **self._constants)

    def update(self, *x: Any) -> None:
        self.run(*x)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary, module = self._sequence(x), self._summary_with(x), self.family.numeric()
        count, total = self.weight + self.count, self._imagined + (self.count and self.count * self.summary.mean_T)
        gains, natural = [np.empty(0)], self.natural[np.newaxis]
        for block in self._blocks(columns):
            counts, totals = (
                _running(count, np.ones(len(block[0]))),
                _running(total, module.sufficient_statistics(*block, **self._constants)),
            )
            natural = module.from_mean(totals / counts[:, np.newaxis], **self._constants)
            module.from_natural(natural, **self._constants)  # It refuses what is not a member.
            gains.append(module.logpdf_natural(*block, natural[:-1], **self._constants))
            count, total = counts[-1], totals[-1]
        losses = -np.concatenate(gains)
        self.summary, self.natural, self._loss = summary, natural[-1], self._loss + float(losses.sum())
        return losses
