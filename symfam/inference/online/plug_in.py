"""The learner that predicts with the maximum-likelihood member of the data so far."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.regions.sampling import sample_points, simple_points
from symfam.algebra.steps import say
from symfam.codegen.plan import Plan, is_closed
from symfam.constructions.derived import Derived
from symfam.engine.run import guarded
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula, formula_of
from symfam.inference.online.learner import Learner
from symfam.inference.summaries import closed_estimates, fitted, is_flat, totals_of
from symfam.inference.values import (
    TwoParts,
    Values,
    as_floats,
    in_two_parts,
    keywords,
    observed,
    rank,
    require_values,
    too_few_digits,
    values_of,
    with_sizes,
)
from symfam.reading.expressions import exact_number
from symfam.report.document import Block, Label, form, formula

# Imaginary observations with a smaller share of the weight may be lost to the rounding of a mean.
_FAINT_SHARE = 1e-8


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
        self._first = dict(zip(self._symbols, self._member, strict=True))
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
            self._last = self._member
            self._advance(self._summary_with(x), -self.logpdf(*x))

    def run(self, *x: Any) -> np.ndarray:
        columns, summary, self._last = self._sequence(x), self._summary_with(x), self._member
        losses = self._losses(columns, self._smoothed(self.summary))
        self._advance(summary, losses.sum())
        return losses

    def _gains(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        return self._family.numeric().logpdf(*piece, *self._members(rows), **self._constants)

    def _precise_gains(self, piece: Sequence[np.ndarray], totals: Sequence[Any]) -> np.ndarray:
        return self._family.numeric().logpdf(*piece, *self._precise_members(totals), **self._constants)

    def _probed(self, piece: Sequence[np.ndarray], rows: np.ndarray) -> Sequence[np.ndarray]:
        """A search has no cheap probe. The natural parameters that match the means stand in for its result."""
        means = rows[1:] / rows[0]
        return closed_estimates(self.summary, means) or [self._family.numeric().from_mean(means.T, **self._constants)]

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

    def _advance(self, summary: Any, loss: float) -> None:
        if summary.count:
            if self._is_sensitive([], rows := self._smoothed(summary)[:, np.newaxis]):
                totals = map(in_two_parts, totals_of(self._family, summary, self._zeros, precise=True)[:-1])
                self._precise_members([TwoParts(np.array([z.high]), np.array([z.low])) for z in totals])
            else:
                self._members(rows)
            self._member, self.summary, self._loss = self._last, summary, self._loss + float(loss)

    @np.errstate(all="ignore")
    def _members(self, totals: np.ndarray) -> Sequence[np.ndarray]:
        """The estimate at each column of counts and totals, which are overwritten."""
        means = np.divide(totals[1:], totals[0], out=totals[1:])
        if self.weight < _FAINT_SHARE * totals[0, -1] and self._family.derivation.regular:
            self._require_inside(means[:, self.weight < _FAINT_SHARE * totals[0]])
        return self._mended(
            self._matching(means) if is_flat(self.summary) else self._solved(means), lambda i: means[:, i]
        )

    def _require_inside(self, means: np.ndarray) -> None:
        """Beside an edge of the range of T, the last digit of a mean sets the prediction. The outermost are tried."""
        reaches = np.vstack([means, means.sum(axis=0)])
        outermost = means.T[np.union1d(reaches.argmin(axis=1), reaches.argmax(axis=1))]
        beside = np.nextafter(outermost, [[[-np.inf]], [[np.inf]]])
        with suppress(ValueError):
            below, above = self._family.numeric().from_mean(beside, **self._constants)
            if np.allclose(below, above, rtol=_FAINT_SHARE, atol=_FAINT_SHARE):
                return
        raise InputError(
            f"With a weight of {self.weight:g}, the member that predicts is too near a limit of the family for floats. "
            "Give the starting member more weight, or use conjugate().learner(...)."
        )

    @np.errstate(all="ignore")
    def _precise_members(self, totals: Sequence[Any]) -> Sequence[np.ndarray]:
        """The same from the count and the blocks of the data's totals, in two parts."""
        count, *sums = totals
        divisors = (count.high.reshape(-1, *[1] * np.ndim(zero)) for zero in self._zeros)
        parts = zip(sums, self._first_means, divisors, strict=True)
        means = [(total + first * self.weight) / (TwoParts(size) + self.weight) for total, first, size in parts]
        if self._estimate_code:
            values = self._values | dict(zip(self._family.moments.mean_symbols, means, strict=True))
            members = [*map(as_floats, self._estimate_code(values))]
        elif is_flat(self.summary) or not Plan(self._family.moments).squares:
            members = [
                np.full((len(count.high), *np.shape(value)), np.nan, np.result_type(value)) for value in self._member
            ]
        else:
            raise too_few_digits("This family's estimate has no closed form")
        return self._mended(members, lambda i: [TwoParts(mean.high[i], mean.low[i]) for mean in means])

    def _mended(self, members: Sequence[np.ndarray], mean_at: Callable[[int], Any]) -> Sequence[np.ndarray]:
        """With a fit, or else the member before, wherever the means matched none. The last member is kept."""
        allowed = not is_flat(self.summary) or self.summary.model.geometry.allowed(*members, *self.summary.constants)
        if not (np.all(allowed) and all(np.isfinite(row.sum()) for row in members)):
            members = [np.array(row) for row in members]
            finite = np.all([np.isfinite(row).reshape(len(row), -1).all(axis=1) for row in members], axis=0)
            for index in np.flatnonzero(~(allowed & finite)):
                try:
                    member = fitted(self.summary, mean_at(int(index)))
                except ValueError:
                    member = [row[index - 1] for row in members] if index else self._last
                for row, value in zip(members, member, strict=True):
                    row[index] = value
        self._last = [as_floats(row[-1]) for row in members]
        return members

    @cached_property
    def _first_means(self) -> list[TwoParts]:
        """The mean of T under the starting member, in two parts."""
        moments = self._family.moments
        means = guarded(lambda: [*map(moments.in_parameters, moments.mean_T)], self._family.timeout)
        if not all(map(is_closed, means)):
            raise too_few_digits("The mean of T has no closed form")
        start = {symbol: in_two_parts(value) for symbol, value in self._first.items()}
        return [*map(in_two_parts, formula_of(self._family, means)(self._values | start))]

    @cached_property
    def _estimate_code(self) -> CompiledFormula | None:
        found = not self._discrete and guarded(lambda: self._family.moments.parameters_from_mean, self._family.timeout)
        return formula_of(self._family, [found[symbol] for symbol in self._symbols]) if found else None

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
