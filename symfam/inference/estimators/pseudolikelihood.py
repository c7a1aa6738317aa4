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
from symfam.algebra.matrix.nodes import ONE
from symfam.constructions.derived import Derived
from symfam.inference.estimators.kernel import Kernel, difference_by
from symfam.inference.estimators.losses import Field, Loss, Rule, by_row
from symfam.inference.indexed.arrays import Variable
from symfam.inference.indexed.nodes import Entry, Index, delta

# The entries of a field that runs over a range of whole numbers, and the probability that the range may leave out.
_MOST_ENTRIES, _NEGLIGIBLE = 2**25, 1e-11
_FURTHEST = 2.0**40


class PseudoLikelihood(Rule):
    title = "Pseudo-likelihood"

    def __init__(self, family: Derived) -> None:
        self.kernel = kernel = Kernel(family, self.title)
        if not all(variable.domain.discrete for variable in kernel.variables):
            raise kernel.refusal('it has a continuous variable. If all are, use method="score"')
        self._outcomes: dict[int, tuple[sp.Symbol, sp.Symbol]] = {}
        """For each variable whose entries are sites, symbols for their values and for the number of those."""
        self.fields = [self._field(k, variable) for k, variable in enumerate(kernel.variables)]
        self.curved = len(self.fields)

    def _field(self, k: int, variable: Variable) -> Field:
        x, row, place = variable.symbol, self.kernel.program.row, [*map(Index, variable.shape[1:])]
        if variable.is_one_hot:
            *site, value = place
        elif isinstance(variable.entries, Finite | Integers):
            self._outcomes[k] = outcomes, count = sp.Dummy("outcomes", real=True), sp.Dummy("count", integer=True)
            site, value = place, Index(count)
        else:
            raise self.kernel.refusal(f"on {variable.domain}, the other entries determine each one")

        def step(entry: Entry) -> Sequence[sp.Expr]:
            here = sp.Mul(ONE, *(delta(i.size, i, j) for i, j in zip(site, entry.subscripts[1:], strict=False)))
            if variable.is_one_hot:
                return here, Entry(x, row, *site, entry.subscripts[-1]), delta(value.size, value, entry.subscripts[-1])
            return here, Entry(x, row, *site), Entry(outcomes, value)

        return Field(self.kernel, self.kernel.changed(difference_by(x, step)), [*site, value], len(site))

    def _bounds(self, k: int, given: dict[sp.Symbol, Any]) -> list[float]:
        bounds = self.kernel.variables[k].entries.bounds
        return [float(bound.xreplace({s: sp.S(float(given[s])) for s in bound.free_symbols})) for bound in bounds]

    def ranges(self, given: dict[sp.Symbol, Any], attempt: int) -> dict[sp.Symbol, Any]:
        """A range of whole numbers is cut to the data and a margin, which grows with each attempt."""
        found: dict[sp.Symbol, Any] = {}
        for k, (outcomes, count) in self._outcomes.items():
            variable, values = self.kernel.variables[k], np.array(self._bounds(k, given))
            if isinstance(variable.entries, Integers):
                x = given[variable.symbol]
                margin = (np.ptp(x) + 16) * 4**attempt
                first, last = max(values[0], x.min() - margin), min(values[1], x.max() + margin)
                if (last - first) * x.size > _MOST_ENTRIES or last - first > math.sqrt(_MOST_ENTRIES) * 8:
                    raise ValueError(
                        f"No estimate was found: the law of {variable.symbol} given the rest spreads over more values "
                        "than can be summed for each observation"
                    )
                values = np.arange(first, last + 1)
            found |= {outcomes: values, count: len(values)}
        return found

    def is_complete(self, loss: Loss, eta: Any) -> bool:
        """What lies beyond a cut is tried on a geometric grid, so that a heavy tail or a far mode shows."""
        fields = loss.fields(eta)
        for k, (outcomes, count) in self._outcomes.items():
            if not isinstance(self.kernel.variables[k].entries, Integers):
                continue
            (lower, upper), kept = self._bounds(k, loss.given), loss.given[outcomes]
            for end, bound in ((kept[0], lower), (kept[-1], upper)):
                if end != bound:
                    gaps = np.unique(np.geomspace(1, min(abs(bound - end), _FURTHEST), 100).round())
                    given = loss.given | {outcomes: end + np.sign(bound - end) * gaps, count: len(gaps)}
                    beyond = Loss(self, loss.chart, given, loss.shares).fields(eta)[k]
                    if not np.all(np.exp(beyond - fields[k].max(-1, keepdims=True)) * gaps < _NEGLIGIBLE):
                        return False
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
