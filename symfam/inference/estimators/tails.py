"""What the log-kernel may do, as a function of one site's value, where a scan of its tails would not see it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.analyze.features import is_line
from symfam.algebra.analyze.narrow_features import GAMMAS, may_hide
from symfam.algebra.analyze.roots import singularities, switches
from symfam.algebra.domains import Integers
from symfam.inference.estimators.kernel import IndexedKernel
from symfam.inference.indexed.contraction import Product, added_up
from symfam.inference.indexed.nodes import Entry, Held, Over, in_order, opened
from symfam.inference.indexed.terms import Term
from symfam.inference.indexed.values import Values

# Arrays have these where a scalar kernel has cases.
_IN_CASES = (sp.KroneckerDelta, sp.Heaviside, sp.sign, sp.Max, sp.Min)


class Tails:
    """The `terms` of a site's field hold its new value as `outcome`. If they `may_hide` a feature, no cut is safe."""

    def __init__(self, kernel: IndexedKernel, terms: Sequence[Term], outcome: Entry, domain: Integers) -> None:
        self._kernel, self._outcome, self._u = kernel, outcome, sp.Dummy(integer=True)
        self._stand_ins: dict[sp.Basic, sp.Basic] = {outcome: self._u}
        parts = [term.coefficient for term in terms]
        self.may_hide = any(may_hide(sp.expand_mul(self._plain(part)), self._u, domain) for part in parts)
        critical = () if self.may_hide else {line for part in parts for line in self._critical(part)}
        lines = (line for line in critical if (plain := self._plain(line)).has(self._u) and is_line(plain, self._u))
        self._lines = [
            [Product(kernel.program, Held(line.xreplace({outcome: sp.S(at)})), in_order([line])) for at in (0, 1)]
            for line in lines
        ]

    def _plain(self, expr: sp.Basic) -> sp.Basic:
        """In scalars: a sum that holds the outcome is like one of its terms, and any other leaf is a symbol."""
        if isinstance(expr, Held):
            return self._plain(expr.args[0])
        if isinstance(expr, Over) and expr.has(self._outcome):
            return self._plain(expr.args[0])
        if isinstance(expr, Entry | Over):
            return self._stand_ins.setdefault(expr, sp.Dummy(real=True, positive=expr.is_positive or None))
        plain = expr.func(*map(self._plain, expr.args)) if expr.has(Entry) else expr
        return plain.rewrite(sp.Piecewise, deep=False) if isinstance(plain, _IN_CASES) else plain

    def _critical(self, expr: sp.Basic) -> Iterator[sp.Expr]:
        """The expressions at whose zeros there may be a kink, a jump or a pole."""
        if not expr.has(self._outcome):
            return
        if isinstance(expr, Over):
            yield from self._critical(opened(expr)[0])
            return
        if isinstance(expr, GAMMAS):
            yield from (*expr.args, sp.Add(*expr.args), *(a - b for a, b in combinations(expr.args, 2)))
        # What lies under a sum is found once that is opened, and its index is free.
        sums = {total: sp.Dummy(real=True) for total in expr.atoms(Over)}
        shallow, back = expr.xreplace(sums), {dummy: total for total, dummy in sums.items()}
        yield from (line.xreplace(back) for line in (*switches(shallow), *singularities(shallow)))
        for arg in expr.args:
            yield from self._critical(arg)

    @np.errstate(all="ignore")
    def landmarks(self, given: dict[sp.Symbol, Any], count: int, lower: float, upper: float) -> Iterator[float]:
        """The least and the greatest place between the bounds of each kink, jump and pole, over all sites."""
        values = Values(given | {self._kernel.count: count}, count)
        for line in self._lines:
            at_zero, at_one = (added_up([product], values) for product in line)
            places = np.ravel(at_zero / (at_zero - at_one))
            if len(inside := places[(lower < places) & (places < upper)]):
                yield from (inside.min(), inside.max())
