"""A loss that is a convex function of some fields, each of which is affine in eta."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfam.inference.estimators.charts import Chart
from symfam.inference.estimators.kernel import IndexedKernel
from symfam.inference.indexed.contraction import Product, add_over_the_sample, added_up
from symfam.inference.indexed.nodes import Entry, Index
from symfam.inference.indexed.terms import Term, derivative
from symfam.inference.indexed.values import Values


class Field:
    """An array with an axis for the observations and then those of the `place`, with the adjoint of its linear part.

    The loss is a sum over the `sites`, which are the first so many axes of the place.
    """

    def __init__(self, kernel: IndexedKernel, terms: Sequence[Term], place: Sequence[Index], sites: int) -> None:
        self.terms, self.place, self.sites = [term for term in terms if term.atoms != 1], place, sites
        program, self._dual = kernel.program, sp.Dummy("dual", real=True)
        free, self.sizes = (program.row, *place), tuple(index.size for index in place)

        def products(parts: Any, free: Sequence[Index]) -> list[Product]:
            return [Product(program, term.value, free) for term in parts] or [Product(program, sp.S.Zero, free)]

        self._base = products((term for term in terms if term.atoms == 1), free)
        self._linear = products((term for term in terms if term.atoms != 1), free)
        paired = [t._replace(coefficient=t.coefficient * Entry(self._dual, *free)).summed_over(*free) for t in terms]
        self._adjoint = []
        for entry, _ in kernel.parts[1:]:
            own = [Index(index.size) for index in entry.subscripts]
            self._adjoint.append(products(filter(None, (derivative(t, entry.array, own) for t in paired)), own))

    def base(self, values: Values) -> Any:
        return added_up(self._base, values)

    def linear(self, values: Values) -> Any:
        return np.broadcast_to(added_up(self._linear, values), (values.count, *values.lengths(self.sizes)))

    def adjoint(self, dual: Any, values: Values) -> list[Any]:
        values[self._dual] = dual
        add_over_the_sample([product for block in self._adjoint for product in block], values)
        return [added_up(block, values) for block in self._adjoint]


class Local(NamedTuple):
    """The loss at one eta: its mean, the rounding of that, the `fields`, and each row's gradient in them."""

    value: float
    noise: float
    fields: list[Any]
    slopes: list[Any]


class Rule:
    """An estimator for one family. Its loss is curved in the first `curved` of its fields, and linear in the others."""

    title: str
    kernel: IndexedKernel
    fields: list[Field]
    curved: int
    is_quadratic = False

    def each(self, fields: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """Terms of the loss of each observation, and their gradients in the fields."""
        raise NotImplementedError

    def bend(self, slope: Any, change: Any) -> Any:
        """The Hessian in one field, applied to a change of it."""
        raise NotImplementedError

    def shake(self, slope: Any, signs: Any) -> Any:
        """A square root of that Hessian, applied to these signs."""
        raise NotImplementedError

    def size(self, fields: Sequence[Any], changes: Sequence[Any]) -> float:
        """How large a change of the fields is."""
        raise NotImplementedError

    def ranges(self, given: dict[sp.Symbol, Any], attempt: int) -> dict[sp.Symbol, Any]:
        """Further values that the fields need."""
        return {}

    def is_complete(self, loss: Loss, eta: Any) -> bool:
        """Whether those values have left nothing out."""
        return True


def by_row(array: Any) -> Any:
    return array.sum(tuple(range(1, array.ndim)))


class Loss:
    """A rule on a sample, with eta on one flat axis. The `shares` of the observations add up to one."""

    def __init__(self, rule: Rule, chart: Chart, given: dict[sp.Symbol, Any], shares: Any) -> None:
        self.rule, self.chart, self.given, self.shares = rule, chart, given, shares
        self.values = values = Values(given | {rule.kernel.count: len(shares)}, len(shares))
        widths = (*rule.kernel.program.widths, *(field.sizes for field in rule.fields))
        values.fit_pieces(max(math.prod(values.lengths(sizes)) for sizes in widths))
        self._bases = [field.base(values) for field in rule.fields]

    def linear(self, eta: Any, count: int | None = None) -> list[Any]:
        """The linear part of the first so many fields."""
        self.values.update(zip(self.rule.kernel.natural, self.chart.blocks(eta), strict=True))
        return [field.linear(self.values) for field in self.rule.fields[:count]]

    def fields(self, eta: Any) -> list[Any]:
        return [*map(np.add, self.linear(eta), self._bases)]

    def at(self, eta: Any) -> Local:
        terms, slopes = self.rule.each(fields := self.fields(eta))
        value, size = (sum(self.shares @ f(term) for term in terms) for f in (np.asarray, np.abs))
        return Local(value, 1e-13 * size, fields, slopes)

    def adjoint(self, duals: Sequence[Any], weights: Any) -> Any:
        """The gradient in eta of the weighted sum of <dual, field>."""
        parts = [
            field.adjoint(dual * weights.reshape(-1, *[1] * (dual.ndim - 1)), self.values)
            for field, dual in zip(self.rule.fields, duals, strict=False)
        ]
        return self.chart.joined([sum(blocks) for blocks in zip(*parts, strict=True)])

    def gradient(self, here: Local) -> Any:
        return self.adjoint(here.slopes, self.shares)

    def bent(self, here: Local, changes: Sequence[Any]) -> Any:
        """The Hessian applied to the direction that changes the fields so."""
        return self.adjoint([*map(self.rule.bend, here.slopes[: self.rule.curved], changes)], self.shares)

    def shaken(self, here: Local, rng: np.random.Generator) -> Any:
        """A random vector whose covariance is the Hessian."""
        slopes = here.slopes[: self.rule.curved]
        signs = (rng.integers(2, size=slope.shape[::-1]).T * 2.0 - 1 for slope in slopes)
        return self.adjoint([*map(self.rule.shake, slopes, signs)], np.sqrt(self.shares))
