"""The learner that predicts with the maximum-likelihood member of the data so far."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.regions.sampling import sample_points, simple_points
from symfam.algebra.steps import say
from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.inference.online.learner import Learner
from symfam.inference.summaries import closed_estimates, fitted, is_flat, is_tight
from symfam.inference.values import (
    Values,
    as_floats,
    keywords,
    observed,
    rank,
    require_digits,
    require_values,
    values_of,
    with_sizes,
)
from symfam.reading.expressions import exact_number
from symfam.report.document import Block, Label, form, formula


def plug_in_learner(
    family: Derived, start: Mapping[str, Any] | None, weight: float, constants: Mapping[str, Any]
) -> Learner:
    if not (isinstance(weight, Real) and 0 < weight < math.inf):
        raise InputError(f"The weight of the starting member must be a positive number, not {weight!r}.")
    return PlugInLearner(family, start, float(weight), constants)


class PlugInLearner(Learner):
    """A learner that adds to the data `weight` imaginary observations, each with the mean of T under `start`.

    That keeps the average of T inside the means that members have, so every loss is finite. Where the parameters'
    domain still holds no best member, the learner stays with its last one.
    """

    def __init__(
        self, family: Derived, start: Mapping[str, Any] | None, weight: float, constants: Mapping[str, Any]
    ) -> None:
        density = family.stated
        given = {} if start is None else values_of(start, density.parameters.symbols, "parameter")
        values = with_sizes(values_of(constants, density.constants.symbols, "constant", complete=False) | given)
        require_values(values, density.constants.symbols, "constant")
        super().__init__(family, {symbol: values[symbol] for symbol in density.constants.symbols})
        if family.factorization.kind != "full" and not is_flat(self.summary):
            raise InputError("This learner needs a family of arrays to be of full rank. Use conjugate().learner(...).")
        self._symbols, self.weight, self._loss = density.parameters.symbols, weight, 0.0
        self._discrete = any(domain.discrete for _, domain in density.parameters.entries)
        self._ranks = [*map(rank, self._variables)]
        self._member, mean = self._start(given)
        self._imagined = self.weight * np.array([1.0, *mean])

    def _start(self, given: Values) -> tuple[list[Any], np.ndarray]:
        """The given member, or else the first simple one that gives T a mean."""
        candidates: list[Values] = [given]
        if not given and is_flat(self.summary):
            space = self._family.stated.parameters
            fixed = {symbol: exact_number(sp.Float(value)) for symbol, value in self._values.items()}
            candidates = [*simple_points(space, 8, fixed), *sample_points(space, 8, given=[fixed])]
        elif not given:
            member = self.summary.model.geometry.some_member(self.summary.constants)
            candidates = [dict(zip(self._symbols, member.values, strict=False))]
        module = self._family.numeric()
        for candidate in candidates:
            member = [as_floats(candidate[symbol]) for symbol in self._symbols]
            eta = module.to_natural(*member, **self._constants)
            with suppress(ValueError):
                if np.isfinite(mean := module.mean_T(eta, **self._constants)).all():
                    return member, mean
        raise InputError("T has no finite mean under the starting member. Give another, as in learner({...}).")

    @property
    def parameters(self) -> dict[str, Any]:
        """The member that predicts the next observation."""
        return keywords(dict(zip(self._symbols, self._member, strict=True)), self._symbols)

    @property
    def loss(self) -> float:
        return self._loss

    def logpdf(self, *x: Any) -> Any:
        return self._family.numeric().logpdf(*observed(self._family, x), *self._member, **self._constants)

    def update(self, *x: Any) -> None:
        if [*map(np.ndim, observed(self._family, x))] != self._ranks:
            self.run(*x)
        else:
            self._advance(self._summary_with(x), -self.logpdf(*x), self._member)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary, member = self._sequence(x), self._summary_with(x), self._member
        losses, start = np.empty(len(columns[0])), 0
        for block, totals in self._prefixes(columns, self._smoothed(self.summary)):
            members = self._members(totals, member)
            gains = self._family.numeric().logpdf(*block, *members, **self._constants)
            np.negative(gains, out=losses[start : (start := start + len(gains))])
            member = [row[-1] for row in members]
        self._advance(summary, losses.sum(), member)
        return losses

    def _rows(self, piece: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """The free coordinates of T, as `from_mean` takes them. Real scalars are those already."""
        if is_flat(self.summary):
            return super()._rows(piece)
        return iter([self._family.numeric().sufficient_statistics(*piece, **self._constants).T])

    def _smoothed(self, summary: Any) -> np.ndarray:
        """The count and the flat totals, with the imaginary observations."""
        if is_flat(summary) and summary.totals:
            return self._imagined + np.array(summary.totals[:-1], dtype=np.float64)
        return self._imagined + (summary.count and summary.count * np.array([1.0, *summary.mean_T]))

    def _advance(self, summary: Any, loss: float, last: Sequence[Any]) -> None:
        if summary.count:
            totals = self._smoothed(summary)
            if is_tight(summary) and summary.model.estimate and not self._discrete:
                with np.errstate(all="ignore"):
                    require_digits(
                        lambda sums: self._matching(np.divide(sums[1:], sums[0])[:, np.newaxis]), [*totals], 1e-2
                    )
            self._member = [as_floats(row[0]) for row in self._members(totals[:, np.newaxis], last)]
            self.summary, self._loss = summary, self._loss + float(loss)

    @np.errstate(all="ignore")
    def _members(self, totals: np.ndarray, last: Sequence[Any]) -> Any:
        """The estimate at each column of counts and totals, which are overwritten."""
        means = np.divide(totals[1:], totals[0], out=totals[1:])
        if not is_flat(self.summary):
            return self._solved(means)
        members = self._matching(means)
        allowed = self.summary.model.geometry.allowed(*members, *self.summary.constants)
        if np.all(allowed) and all(math.isfinite(row.sum()) for row in members):
            return members
        table = np.array(members)
        for index in np.flatnonzero(~(allowed & np.isfinite(table).all(axis=0))):
            try:
                table[:, index] = fitted(self.summary, means[:, index])
            except ValueError:
                table[:, index] = table[:, index - 1] if index else last
        return table

    def _matching(self, means: np.ndarray) -> Sequence[np.ndarray]:
        """The parameters at which T has these means, all at once; NaN where that does not serve."""
        if not (self.summary.model.curved or self._discrete):
            with suppress(ValueError):
                return closed_estimates(self.summary, means) or np.broadcast_arrays(*self._solved(means))
        return list(np.full((len(self._symbols), means.shape[1]), np.nan))

    def _solved(self, means: np.ndarray) -> list[np.ndarray]:
        """A ValueError says that some column is the mean of no member."""
        module = self._family.numeric()
        return [*module.from_natural(module.from_mean(means.T, **self._constants), **self._constants).values()]

    def _method(self) -> list[Block]:
        weight = exact_number(sp.Float(self.weight))
        return [
            say(r"This one predicts with the member that is most likely if the mean of $@T$ is"),
            formula(form(r"\frac{# + \sum_{@i} @T(@xi)}{# + @n}", weight * Label(r"\bar{@T}_0"), weight), ","),
            say(
                r"where $\bar{@T}_0$ is the mean under a starting member. For data from an interior member, that "
                r"estimate's error has a covariance of about the inverse Fisher information over $@n$. So each "
                r"prediction loses on average a divergence of half the number of parameters over $@n$, which adds up to"
            ),
        ]
