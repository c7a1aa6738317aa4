"""The law of an exponential family, in which A gives every tilt along T, the divergences and the Jeffreys prior."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import cast

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.contents import cases_of, with_cases_outermost
from symfam.algebra.domains import Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.forms import linear_form
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.presentation import presented
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition import Moments, ScalarMoments
from symfam.engine.partition.distribution.law import Law
from symfam.engine.partition.members import Members
from symfam.errors import InputError, Undecided

_LARGEST_DETERMINANT = 6


class FamilyLaw(Law):
    ORDER = sp.Dummy("alpha", positive=True)

    def __init__(self, moments: ScalarMoments) -> None:
        self.moments, self.derivation = moments, moments.derivation
        self.factorization, density = self.derivation.factorization, self.derivation.factorization.density
        members = density.constants + self.derivation.parameters
        super().__init__(self._expression(), self.factorization.support, members, self.derivation.log_mass)

    @cached_property
    def pdf(self) -> sp.Expr:
        steps = self.factorization.whole_steps
        return self.kernel.pdf_sparing(steps) if steps else self.kernel.pdf

    def _expression(self) -> sp.Expr:
        """The density as it was written, with its limit at each member where its own normalizer is 0/0."""
        written, B = self.factorization.density.expression, self.derivation.B
        if not (self.derivation.normalized and isinstance(B, sp.Piecewise)) or written.has(sp.Eq):
            return written
        kernel = self.factorization.kernel(self.factorization.eta)
        points = ((value, where) for value, where in B.args if isinstance(where, sp.Eq) and where.lhs.is_Symbol)
        limits = [(exponential((kernel - value).xreplace({at.lhs: at.rhs})), at) for value, at in points]
        return sp.Piecewise(*limits, (written, True))

    def _expectation(self, function: sp.Expr, further: tuple[sp.Symbol, ...] = ()) -> sp.Expr:
        found = None if further else self._by_moments(function)
        return super()._expectation(function, further) if found is None else found

    def _mean_of_product(self, function: sp.Expr, further: Sequence[sp.Symbol]) -> sp.Expr:
        found = None if further else self._by_moments(function)
        return super()._mean_of_product(function, further) if found is None else found

    def _by_moments(self, function: sp.Expr) -> sp.Expr | None:
        """The mean as an integral in the natural parameters, unless it takes cases in the other symbols."""
        if self._mixes_in_parameters(function):
            return None
        found = self.moments.expectation(function)
        return None if found.has(sp.Integral) and self.kernel.moving_cut(function) is not None else found

    def _mixes_in_parameters(self, function: sp.Expr) -> bool:
        """Whether a parameter is more than a coefficient, so that the mean is no integral in the natural ones."""
        parameters, support = self.derivation.parameters.symbols, self.kernel.support
        if not function.has(*parameters) or self.moments.means.is_table:
            return False
        return any(atom.has(*parameters) for atom in linear_form(function, support.symbols, self.kernel.region))

    def _covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        return self.moments.means.covariance(first, second)

    def _standardized(self, order: int) -> sp.Expr:
        return self.moments.means.standardized_cumulant(self.kernel.only[0], order, self._tidied)

    def _tilted(self, statistic: sp.Expr) -> sp.Expr:
        if (line := self.moments.means.through_T(statistic)) is None:
            return super()._tilted(statistic)
        t = self.RATE
        eta = [own + t * line.get(i, 0) for i, own in enumerate(self.factorization.eta)]
        cases, finite, region = self._A_at(eta, Space(((t, Reals()),)))
        rest = t * line.get(-1, 0) - self.derivation.B
        value = with_cases_outermost(cases + rest) if (cases + rest).has(sp.Piecewise) else cases + rest
        parts = cases_of(value)
        return sp.Piecewise(
            (sp.Piecewise(*((presented(exponential(v), region), where) for v, where in parts)), finite), (sp.oo, True)
        )

    def _A_at(self, eta: Sequence[sp.Expr], further: Space) -> tuple[sp.Expr, sp.Basic, Region]:
        """A at natural parameters that name further symbols, the condition for it to be finite, and that region."""
        density = replace(self.factorization.density, parameters=self.derivation.parameters + further)
        members = Members(replace(self.factorization, density=density, eta=tuple(eta)), self.derivation.natural)
        finite = members.condition(self.derivation.natural_space)
        return members.rewritten(self.derivation.A, finite), finite, members.region.where(finite)

    def renyi(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        """The divergence of the positive `ORDER`, other than one, to the member whose parameters are these symbols."""
        alpha, B = self.ORDER, self.derivation.B
        further = self.derivation.parameters.only(other).xreplace(other) + Space(((alpha, Reals(sp.S.Zero)),))
        A, finite, region = self._A_at(
            [alpha * eta + (1 - alpha) * eta.xreplace(other) for eta in self.factorization.eta], further
        )
        gap = tidy(A - alpha * B - (1 - alpha) * B.xreplace(other), region)
        return sp.Piecewise((gap / (alpha - 1), finite), (sp.oo, True))

    def cross_entropy(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        both = self.kernel.members + self.derivation.parameters.only(other).xreplace(other)
        total = self.moments.entropy + self.moments.kl(other)
        left, closed = sp.sift(sp.Add.make_args(total), lambda t: t.has(sp.Integral, sp.Sum, sp.Piecewise), binary=True)
        return tidy(sp.Add(*closed), Region(both)) + sp.Add(*left)

    @cached_property
    def jeffreys(self) -> sp.Expr:
        parameters = self.derivation.parameters
        if discrete := [symbol for symbol, domain in parameters.entries if domain.discrete]:
            raise InputError(f"The Jeffreys prior needs continuous parameters, and {discrete[0]} is discrete.")
        if self.factorization.rank < len(parameters.entries):
            return sp.S.Zero
        return self._root_of_determinant(sp.ImmutableMatrix(self.moments.fisher))

    def _root_of_determinant(self, fisher: sp.ImmutableMatrix) -> sp.Expr:
        if fisher.rows > _LARGEST_DETERMINANT:
            raise Undecided(f"The determinant is not written out for more than {_LARGEST_DETERMINANT} parameters.")
        names = {entry: sp.Dummy() for entry in fisher if entry != 0}
        determinant = (
            fisher.applyfunc(lambda e: names.get(e, e))
            .det(method="berkowitz")
            .xreplace({d: e for e, d in names.items()})
        )
        if determinant.has(sp.Integral, sp.Sum, sp.Piecewise):
            return sp.sqrt(determinant)
        # Each factor keeps its own root, so that a square comes out from under it.
        factors = [factor.as_base_exp() for factor in sp.Mul.make_args(factored(determinant))]
        signed = [(side * base) ** (power / 2) for base, power in factors if (side := self.kernel.outer.sign(base))]
        rest = sp.Mul(
            *(
                sp.Integer(side) ** power if (side := self.kernel.outer.sign(base)) else base**power
                for base, power in factors
            )
        )
        return self._tidied(sp.Mul(*signed) * sp.sqrt(self._tidied(rest)))


@lru_cache(maxsize=16)
def law_of(moments: Moments) -> FamilyLaw:
    """The one law of a family of numbers, which its report shares with it."""
    return FamilyLaw(cast("ScalarMoments", moments))
