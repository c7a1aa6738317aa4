"""The learner that predicts with the maximum-likelihood member of the data so far."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.arrays.domains import has_arrays
from symfam.algebra.sampling import sample_points, simple_points
from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.learners import Learner
from symfam.inference.numbers import observed, require_digits, values_of
from symfam.inference.stating import density_of
from symfam.reading.expressions import exact_number


def plug_in_learner(
    family: Family, start: Mapping[str, Any] | None, weight: float, constants: Mapping[str, Any]
) -> Learner:
    if not (isinstance(weight, Real) and 0 < weight < math.inf):
        raise InputError(f"The weight of the starting member must be a positive number, not {weight!r}.")
    if has_arrays(density_of(family).space):
        from symfam.inference.arrays.learners import ArrayPlugInLearner

        return ArrayPlugInLearner(family, start, float(weight), constants)
    return PlugInLearner(family, start, float(weight), constants)


class PlugInLearner(Learner):
    """The data are joined by `weight` imaginary observations, whose T is the mean of T under the member `start`.

    That keeps the average of T inside the means that members have, so every loss is finite. Where the parameters'
    domain still holds no best member, the learner stays with its last one.
    """

    def __init__(
        self, family: Family, start: Mapping[str, Any] | None, weight: float, constants: Mapping[str, Any]
    ) -> None:
        density = density_of(family)
        super().__init__(family, values_of(constants, density.constants.symbols, "constant"))
        self._symbols, self.weight, self._loss = density.parameters.symbols, weight, 0.0
        self._discrete = any(domain.discrete for _, domain in density.parameters.entries)
        self._member, mean = self._start(start)
        self._imagined = self.weight * np.array([1.0, *mean])

    def _start(self, start: Mapping[str, Any] | None) -> tuple[list[float], np.ndarray]:
        """The given member, or else the first simple one that gives T a mean."""
        if start is not None:
            candidates = [values_of(start, self._symbols, "parameter")]
        else:
            space, given = (
                density_of(self.family).parameters,
                {s: exact_number(sp.Float(v)) for s, v in self._values.items()},
            )
            candidates = [*simple_points(space, 8, given), *sample_points(space, 8, given=[given])]
        module = self.family.numeric()
        for candidate in candidates:
            member = [float(candidate[symbol]) for symbol in self._symbols]
            eta = module.to_natural(*member, **self._constants)
            with suppress(ValueError):
                if np.isfinite(mean := module.mean_T(eta, **self._constants)).all():
                    return member, mean
        raise InputError("T has no finite mean under the starting member. Give another, as in learner({...}).")

    @property
    def parameters(self) -> dict[str, float]:
        """The member that predicts the next observation."""
        return dict(zip(self.summary.model.parameters, self._member, strict=True))

    @property
    def loss(self) -> float:
        return self._loss

    def logpdf(self, *x: Any) -> Any:
        return self.family.numeric().logpdf(*observed(self.family, x), *self._member, **self._constants)

    def update(self, *x: Any) -> None:
        if any(map(np.ndim, observed(self.family, x))):
            self.run(*x)
        else:
            self._advance(self._summary_with(x), -self.logpdf(*x), self._member)

    def run(self, *x: Any) -> np.ndarray:
        columns, summary, member = self._sequence(x), self._summary_with(x), self._member
        losses, start = np.empty(len(columns[0])), 0
        for block, totals in self._prefixes(columns, self._imagined):
            members = self._members(totals, member)
            gains = self.family.numeric().logpdf(*block, *members, **self._constants)
            np.negative(gains, out=losses[start : (start := start + len(gains))])
            member = [row[-1] for row in members]
        self._advance(summary, losses.sum(), member)
        return losses

    def _advance(self, summary: Any, loss: float, last: Sequence[float]) -> None:
        if summary.totals:
            totals = np.array(summary.totals[:-1], dtype=np.float64) + self._imagined
            if self._is_tight(summary) and summary.model.estimate and not self._discrete:
                with np.errstate(all="ignore"):
                    require_digits(
                        lambda sums: self._matching(np.divide(sums[1:], sums[0])[:, np.newaxis]), [*totals], 1e-2
                    )
            self._member = [float(row[0]) for row in self._members(totals[:, np.newaxis], last)]
            self.summary, self._loss = summary, self._loss + float(loss)

    @np.errstate(all="ignore")
    def _members(self, totals: np.ndarray, last: Sequence[float]) -> Any:
        """The estimate at each column of counts and totals, which are overwritten."""
        means = np.divide(totals[1:], totals[0], out=totals[1:])
        members = self._matching(means)
        allowed = self.summary.model.geometry.allowed(*members, *self.summary.constants)
        if np.all(allowed) and all(math.isfinite(row.sum()) for row in members):
            return members
        table = np.array(members)
        for index in np.flatnonzero(~(allowed & np.isfinite(table).all(axis=0))):
            one = replace(self.summary, totals=[1.0, *means[:, index], 0.0], lowest=[-math.inf], highest=[math.inf])
            try:
                table[:, index] = one.fit().point
            except ValueError:
                table[:, index] = table[:, index - 1] if index else last
        return table

    def _matching(self, means: np.ndarray) -> Sequence[np.ndarray]:
        """The parameters at which T has these means, all at once; NaN where that does not serve."""
        model, module = self.summary.model, self.family.numeric()
        if not (model.curved or self._discrete):
            if model.estimate:
                return np.broadcast_arrays(*model.estimate(*means, *self.summary.constants))
            with suppress(ValueError):
                eta = module.from_mean(means.T, **self._constants)
                return np.broadcast_arrays(*module.from_natural(eta, **self._constants).values())
        return list(np.full((len(self._symbols), means.shape[1]), np.nan))
