"""Score matching (Hyvärinen), along vector fields that keep to the support.

For fields D with D p -> 0 across the boundary, integration by parts turns the mean squared error of the scores
D log p into the mean of (D f)**2/2 + D D f + div(D) D f, for the log-kernel f. That is quadratic in eta.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Domain, Reals
from symfam.algebra.matrix.domains import Simplex, Sphere
from symfam.algebra.matrix.nodes import ONE
from symfam.algebra.prove import NEGATIVE, POSITIVE, Signs
from symfam.constructions.derived import Derived
from symfam.inference.estimators.kernel import Change, IndexedKernel, derivative_along
from symfam.inference.estimators.losses import Field, Rule, by_row
from symfam.inference.indexed.arrays import Variable
from symfam.inference.indexed.nodes import Entry, EntryShadow, Index, Over, delta, over

_ARITHMETIC = (sp.Symbol, Entry, Over, sp.Add, sp.Mul)
_SMOOTH = (*_ARITHMETIC, sp.exp, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.erfc)
_SMOOTH_IF_POSITIVE = (sp.log, sp.loggamma, sp.gamma, sp.digamma)
_STRICT = (POSITIVE, NEGATIVE)


class _Interior(EntryShadow):
    """An entry of a variable keeps off the ends of its interval."""

    def __init__(self, kernel: IndexedKernel) -> None:
        super().__init__(kernel.space)
        self._moves = kernel.moves

    def _domain(self, expr: sp.Expr) -> Domain:
        domain = super()._domain(expr)
        is_free = isinstance(expr, Entry) and isinstance(domain, Reals) and self._moves(expr)
        return Reals(*domain.bounds) if is_free else domain


class ScoreMatching(Rule):
    title = "Score matching"
    is_quadratic = True

    def __init__(self, family: Derived) -> None:
        self.kernel = kernel = IndexedKernel(family, self.title)
        if any(variable.domain.discrete for variable in kernel.variables):
            raise kernel.refusal('it has a discrete variable. If all are, use method="pseudolikelihood"')
        self._require_smoothness()
        self.fields, linear = [], []
        for variable in kernel.variables:
            place = [*map(Index, variable.shape[1:])]
            D, divergence = self._vector_field(variable, place)
            self.fields.append(Field(kernel, kernel.changed(D), place, len(place)))

            def rest(part: sp.Expr, D: Change = D, divergence: Any = divergence, place: Any = place) -> list[sp.Expr]:
                terms = (term for first in D(part) for term in (*D(first), *(first * k for k in divergence)))
                return [over(term, *place) for term in terms]

            linear += kernel.changed(rest, with_base=False)
        self.curved = len(self.fields)
        self.fields.append(Field(kernel, linear, (), 0))

    def _vector_field(self, variable: Variable, place: Sequence[Index]) -> tuple[Change, Sequence[sp.Expr]]:
        """The derivative along the field of this entry, and the terms of its divergence."""
        x, domain = Entry(variable.symbol, self.kernel.program.row, *place), variable.entries

        def same(entry: Entry, count: int | None = None) -> sp.Expr:
            return sp.Mul(*(delta(i.size, i, j) for i, j in zip(place[:count], entry.subscripts[1:], strict=False)))

        match domain:
            case Sphere():  # A coordinate direction, projected onto the sphere.
                velocity: Change = lambda entry: [same(entry), -x * entry]  # noqa: E731
                divergence = [-(place[0].size - 1) * x]
            case Simplex():  # The direction in which the logarithm of one share rises against the others.
                velocity = lambda entry: [same(entry) * entry, -same(entry, -1) * x * entry]  # noqa: E731
                divergence = [ONE, -place[-1].size * x]
            case Reals():
                speed = self._speed(variable, u := sp.Dummy(real=True))
                velocity = lambda entry: [same(entry) * speed.xreplace({u: entry})]  # noqa: E731
                divergence = [speed.diff(u).xreplace({u: x})]
            case _:
                raise self.kernel.refusal(f"no weights are known for {domain}")
        return derivative_along(variable.symbol, velocity), divergence

    def _speed(self, variable: Variable, u: sp.Symbol) -> sp.Expr:
        """The distance from each finite end, unless the ends meet as on a circle."""
        lower, upper = variable.entries.bounds
        if lower.is_finite and upper.is_finite and self._is_periodic(variable.symbol, upper - lower):
            return ONE
        return (u - lower if lower != -sp.oo else ONE) * (upper - u if upper != sp.oo else ONE)

    def _is_periodic(self, x: sp.Symbol, period: sp.Expr) -> bool:
        """Whether x stands only in sines and cosines, each of which a turn of any one entry leaves as it is."""
        parts = sp.Tuple(*(part for _, part in self.kernel.parts))
        waves = {wave for wave in parts.atoms(sp.sin, sp.cos) if wave.has(x)}
        for wave in waves:
            entries = {entry: sp.Dummy() for entry in wave.atoms(Entry) if entry.array == x}
            angle = wave.args[0].xreplace(entries)
            turns = (angle.diff(u) * period / (2 * sp.pi) for u in entries.values())
            if wave.has(Over) or not all(turn.is_Integer for turn in turns):
                return False
        return not parts.xreplace(dict.fromkeys(waves, sp.Dummy())).has(x) and self._is_smooth(closed=True)

    def _require_smoothness(self) -> None:
        """A kink, a jump or a pole inside the support would add terms that no sample shows."""
        if not self._is_smooth():
            raise self.kernel.refusal("its statistics or its base measure are not proved smooth inside the support")

    def _is_smooth(self, closed: bool = False) -> bool:
        """Inside the support, or if `closed` at its ends too. A base that only touches zero is as bad as any pole."""
        inside, with_ends = _Interior(self.kernel), EntryShadow(self.kernel.space, closed=True)

        def signs(expr: sp.Expr, shadow: EntryShadow = with_ends if closed else inside) -> Signs:
            cast = shadow.cast(expr)
            return shadow.region.everywhere.signs(cast)

        for node in sp.Tuple(*(part for _, part in self.kernel.parts)).atoms(sp.Expr):
            if not self.kernel.moves(node) or isinstance(node, _SMOOTH):
                continue
            if isinstance(node, sp.sin | sp.cos):  # No weight damps a wave that quickens as sin(1/x) does at an end.
                poles = (power.base for power in node.atoms(sp.Pow) if not power.exp.is_nonnegative)
                smooth = all(signs(pole, with_ends) in _STRICT for pole in poles if self.kernel.moves(pole))
            elif node.is_Pow:
                smooth = (node.exp.is_integer and node.exp.is_positive) or signs(node.base) in _STRICT
            else:
                smooth = isinstance(node, _SMOOTH_IF_POSITIVE) and signs(node.args[-1]) == POSITIVE
            if not smooth:
                return False
        return True

    def each(self, fields: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        *scores, rest = fields
        return [*(by_row(score**2) / 2 for score in scores), rest], [*scores, np.ones_like(rest)]

    def bend(self, slope: Any, change: Any) -> Any:
        return change

    def shake(self, slope: Any, signs: Any) -> Any:
        return signs

    def size(self, fields: Sequence[Any], changes: Sequence[Any]) -> float:
        pairs = zip(fields[: self.curved], changes, strict=False)
        return max(np.linalg.norm(change) / (np.linalg.norm(field) + 1e-300) for field, change in pairs)
