"""Pseudo-likelihood (Besag): the product, over the sites of an observation, of the probability of each given the rest.

A site is one entry, or one row of counts(k, 1). Its field is the change of the log-kernel under each of its values.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Finite, Integers
from symfam.constructions.derived import Derived
from symfam.inference.estimators.kernel import IndexedKernel, difference_by
from symfam.inference.estimators.losses import Field, Loss, Rule, by_row
from symfam.inference.estimators.tails import Tails
from symfam.inference.indexed.arrays import Variable
from symfam.inference.indexed.nodes import Entry, Index, delta

# The entries of a field that runs over a range of whole numbers, and the probability that the range may leave out.
_MOST_ENTRIES, _NEGLIGIBLE = 2**25, 1e-11
# Beyond a cut, the kernel is tried this far, at eight values for each doubling, and at least so many at once.
_FURTHEST, _TRIED, _AT_ONCE = 2.0**40, 320, 64


class PseudoLikelihood(Rule):
    title = "Pseudo-likelihood"

    def __init__(self, family: Derived) -> None:
        self.kernel = kernel = IndexedKernel(family, self.title)
        if not all(variable.domain.discrete for variable in kernel.variables):
            raise kernel.refusal('it has a continuous variable. If all are, use method="score"')
        self._outcomes: dict[int, tuple[sp.Symbol, sp.Symbol]] = {}
        """For each variable whose entries are sites, symbols for their values and for the number of those."""
        self._tails: dict[int, Tails] = {}
        """For each variable whose entries are whole numbers in a range."""
        self.fields = [self._field(k, variable) for k, variable in enumerate(kernel.variables)]
        self.curved = len(self.fields)

    def _field(self, k: int, variable: Variable) -> Field:
        x, place = variable.symbol, [*map(Index, variable.shape[1:])]
        if variable.is_one_hot:
            *site, value = place
        elif isinstance(variable.entries, Finite | Integers):
            self._outcomes[k] = outcomes, count = sp.Dummy("outcomes", real=True), sp.Dummy("count", integer=True)
            site, value = place, Index(count)
        else:
            raise self.kernel.refusal(f"on {variable.domain}, the other entries determine each one")

        def new(entry: Entry) -> sp.Expr:
            return delta(value.size, value, entry.subscripts[-1]) if variable.is_one_hot else Entry(outcomes, value)

        terms = self.kernel.changed(difference_by(x, site, new))
        if isinstance(variable.entries, Integers):
            self._tails[k] = Tails(self.kernel, terms, Entry(outcomes, value), variable.entries)
        return Field(self.kernel, terms, [*site, value], len(site))

    def _bounds(self, k: int, given: dict[sp.Symbol, Any]) -> list[float]:
        bounds = self.kernel.variables[k].entries.bounds
        return [float(bound.xreplace({s: sp.S(float(given[s])) for s in bound.free_symbols})) for bound in bounds]

    def ranges(self, given: dict[sp.Symbol, Any], attempt: int) -> dict[sp.Symbol, Any]:
        found: dict[sp.Symbol, Any] = {}
        for k, (outcomes, count) in self._outcomes.items():
            values = self._cut(k, given, attempt) if k in self._tails else np.array(self._bounds(k, given))
            found |= {outcomes: values, count: len(values)}
        return found

    def _cut(self, k: int, given: dict[sp.Symbol, Any], attempt: int) -> Any:
        """A range of whole numbers, cut to the data, the landmarks and a margin that grows with each attempt."""
        name, tails = self.kernel.variables[k].symbol, self._tails[k]
        x, (first, last) = given[name], self._bounds(k, given)
        if not tails.may_hide:
            marks = [x.min(), x.max(), *tails.landmarks(given, len(x), first, last)]
            margin = (np.ptp(x) + 16) * 4**attempt
            first, last = max(first, np.floor(min(marks)) - margin), min(last, np.ceil(max(marks)) + margin)
        if (last - first) * x.size <= _MOST_ENTRIES and last - first <= math.sqrt(_MOST_ENTRIES) * 8:
            return np.arange(first, last + 1)
        if tails.may_hide:
            raise self.kernel.refusal(
                f"its kernel may hide mass far from the data, and {name} has too many values to sum them all. "
                "Give it a shorter range, or fit by maximum likelihood"
            )
        raise ValueError(
            f"No estimate was found: the law of {name} given the rest spreads over more values than can be summed for "
            "each observation"
        )

    def is_complete(self, loss: Loss, eta: Any) -> bool:
        """Beyond a cut the kernel must be negligible, and keep falling: a rise may lead to a mode between two tries."""
        fields = loss.fields(eta)
        for k in self._tails:
            (outcomes, count), top = self._outcomes[k], fields[k].max(-1, keepdims=True)
            kept = loss.given[outcomes]
            for side, bound in zip((0, -1), self._bounds(k, loss.given), strict=True):
                if (room := bound - kept[side]) == 0:
                    continue
                grid, before = np.geomspace(1, min(abs(room), _FURTHEST), _TRIED).round(), np.inf
                grid = np.union1d(grid, [abs(room)] if np.isfinite(room) else [])
                for gaps in np.array_split(grid, math.ceil(len(grid) / max(len(kept), _AT_ONCE))):
                    given = loss.given | {outcomes: kept[side] + np.sign(room) * gaps, count: len(gaps)}
                    beyond = Loss(self, loss.chart, given, loss.shares).fields(eta)[k]
                    falls = np.all(beyond[..., 0] <= before) and np.all(beyond[..., 1:] <= beyond[..., :-1])
                    if not (falls and np.all(np.exp(beyond - top) * gaps < _NEGLIGIBLE)):
                        return False
                    before = beyond[..., -1]
        return True

    def each(self, fields: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        terms, probabilities = [], []
        for field in fields:
            weights = np.exp(field - (top := field.max(-1, keepdims=True)))
            terms.append(by_row(top + np.log(mass := weights.sum(-1, keepdims=True))))
            probabilities.append(weights / mass)
        return terms, probabilities

    def bend(self, slope: Any, change: Any) -> Any:
        return slope * (change - np.einsum("...v,...v->...", slope, change)[..., None])

    def shake(self, slope: Any, signs: Any) -> Any:
        return (roots := np.sqrt(slope) * signs) - slope * roots.sum(-1, keepdims=True)

    def size(self, fields: Sequence[Any], changes: Sequence[Any]) -> float:
        """It counts the unlikely values too: where the data can be predicted perfectly, those never settle."""
        return max(np.max(abs(change) / (1 + abs(field))) for field, change in zip(fields, changes, strict=True))
