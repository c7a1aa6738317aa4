"""Mean field: independent factors for the latent variables, each improved in turn."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.bilinear import paired
from symfam.algebra.matrix.rules import like
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.steps import say
from symfam.constructions.derived import Publish
from symfam.constructions.restating import built, redeclared
from symfam.errors import InputError
from symfam.inference.reported import Standalone
from symfam.inference.values import ByName
from symfam.inference.variational.ascent import Ascent
from symfam.inference.variational.expectation import Expectation
from symfam.inference.variational.factors import Factor
from symfam.inference.variational.formulas import UpdateFormulas
from symfam.inference.variational.laws import ScalarFactorLaw
from symfam.inference.variational.results import Approximation, OnDemand
from symfam.inference.variational.sample import observe, starting_points
from symfam.inference.variational.section import mean_field_section, stated_density
from symfam.reading.public_symbols import in_public_symbols
from symfam.records.density import Density
from symfam.report.document import Section, formula


class MeanField(Standalone):
    """The formulas name the size of the sample, `count`, the sums in `totals`, and the means in `expectations`."""

    title = "Mean-field inference"

    def __init__(self, expectation: Expectation, publish: Publish) -> None:
        self._publish, self._expectation, self._joint = publish, expectation, expectation.joint
        self._notation = self._density = expectation.joint.density
        self._latent = self._density.parameters.symbols
        self._factors = {z: factor for z in self._latent for factor in expectation.factors if z in factor.symbols}
        self._statistics = {m: T for f in expectation.factors for m, T in zip(f.means, f.law.T, strict=True)}
        self.count = self._joint.count
        self.factors: Mapping[str, Any] = OnDemand(self._latent, self._family)
        """The family of one copy of each factor."""
        self.conditionals: Mapping[str, Any] = OnDemand(self._latent, self._conditional)
        """The law of each latent variable, with all else that it depends on for its parameters."""

    @cached_property
    def _formulas(self) -> UpdateFormulas:
        return UpdateFormulas(self._expectation)

    @cached_property
    def _ascent(self) -> Ascent:
        return Ascent(self._expectation)

    def _outgoing(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(
            {own: given for own, given in self._density.public if given.is_Symbol and not given.is_Indexed}
        )

    @property
    def expectations(self) -> dict[sp.Symbol, sp.Expr]:
        """What each symbol E[...] is the mean of, for one copy of its factor."""
        return {mean: in_public_symbols(T, self._density, {}) for mean, T in self._statistics.items()}

    @property
    def totals(self) -> dict[sp.Expr, sp.Expr]:
        """What each total sums over the observations. In `updates` and `elbo` it stands for its mean."""
        return {t: self._outgoing(summand.xreplace(self._statistics)) for t, summand in self._formulas.totals().items()}

    @cached_property
    def updates(self) -> dict[str, tuple[sp.Expr, ...]]:
        """The best natural parameter of each factor, in the means of the others."""
        return ByName({z.name: tuple(map(self._outgoing, self._update(f))) for z, f in self._factors.items()})

    def _update(self, factor: Factor) -> list[sp.Expr]:
        return [value for _, value in self._formulas.update(factor)]

    @property
    def elbo(self) -> sp.Expr:
        """The bound, less the sum of log h over the data and the `entropies` of factors of more than one number."""
        single = (f for f in self._expectation.factors if isinstance(f.law, ScalarFactorLaw) and not f.copies)
        return self._outgoing(self._formulas.mean() + sp.Add(*map(self._entropy, single)))

    @property
    def entropies(self) -> dict[str, sp.Expr]:
        """The entropy of one copy of each factor, relative to its base measure."""
        return ByName(
            {f.name: in_public_symbols(self._entropy(f), self._density, {}) for f in self._expectation.factors}
        )

    @staticmethod
    def _entropy(factor: Factor) -> sp.Expr:
        means = (like(mean.name, T) for mean, T in zip(factor.means, factor.law.T, strict=True))
        return factor.law.A - paired(dict(zip(means, factor.law.natural, strict=True)))

    def _family(self, z: sp.Symbol) -> Any:
        return self._publish(self._factors[z].law.family)

    def _conditional(self, z: sp.Symbol) -> Any:
        """Where the update has subscripts, the conditional is left in its natural parameters."""
        factor, law, formulas = self._factors[z], self._factors[z].law, self._formulas
        if not isinstance(law, ScalarFactorLaw) or (update := sp.Tuple(*self._update(factor))).has(sp.Indexed, sp.Sum):
            return self.factors[z]
        expression = exponential(law.log_h) * exponential(
            sp.Add(*map(sp.Mul, update, law.T)).xreplace(self._statistics)
        )
        sums = Space(((self.count, Reals(sp.S.Zero)), *((symbol, Reals()) for symbol in formulas.totals())))
        constants = law.constants
        free = expression.free_symbols | self._density.constants.only(expression.free_symbols).free_symbols
        given = (formulas.scalars + sums).only(free - {*law.variables.symbols, *constants.symbols})
        if not given.entries or not expression.free_symbols <= {
            *given.symbols,
            *law.variables.symbols,
            *constants.symbols,
        }:
            return self.factors[z]
        public = tuple(pair for pair in self._density.public if pair[0] in formulas.scalars.symbols)
        stated = redeclared(Density(expression, law.variables, given, constants, public=public))
        blocks = (
            say("Keep the factors that name {} in the product, over the observations, of", z),
            formula(stated_density(self._joint)),
        )
        return self._publish(built(stated, law.timeout, f"complete conditional of {z}", *blocks))

    def fit(
        self,
        /,
        *x: Any,
        start: Mapping[str, Any] | None = None,
        sweeps: int = 1000,
        tolerance: float = 1e-10,
        rng: Any = 0,
        **constants: Any,
    ) -> Approximation:
        """Sweep over the factors, the local ones first, until each is settled to `tolerance`.

        The factors start as point masses: at the values in `start`, or else where the data and `rng` suggest.
        """
        if not (isinstance(sweeps, Integral) and sweeps > 0 and isinstance(tolerance, Real) and tolerance >= 0):
            raise InputError(
                f"sweeps must be a positive integer and tolerance not negative; got {sweeps!r} and {tolerance!r}."
            )
        values = observe(self._joint, x, constants)
        points = starting_points(self._joint, start or {}, values)
        climb = self._ascent.run(values, points, sweeps, tolerance, np.random.default_rng(rng))
        climb.values.kept.clear()
        steps = {z: step for z in self._latent for step in self._ascent.steps if z in step.factor.symbols}
        return Approximation(steps, climb.values, climb.bounds, climb.settled, self._publish)

    def section(self) -> Section:
        return mean_field_section(self._expectation, self._formulas)

    def __repr__(self) -> str:
        rows = (f"  {f.name}: T = {f.law.T}, eta = {self.updates[f.symbols[0]]}" for f in self._expectation.factors)
        return "\n".join(["Mean field", *rows, *(f"  {t} = sum of {summand}" for t, summand in self.totals.items())])
