"""The algebra of mean field.

In a conditionally conjugate model the log-density is linear in the statistics of each latent variable. Under
independent factors its mean is therefore the same polynomial in their means. The gradient of that polynomial in one
factor's means is the natural parameter of the best such factor.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symfam.algebra.domains import Integers, fresh_symbols, symbol_on
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points, generic_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import ONE, Form, indicator, linear_form, merged
from symfam.algebra.rewrite.spans import Span
from symfam.algebra.steps import plain
from symfam.constructions.derived import Derived
from symfam.constructions.restating import names_in, unused
from symfam.errors import InputError
from symfam.inference.variational.joint import MOST_VALUES, Joint, closed_family, not_conjugate

Terms = dict[tuple[sp.Expr, ...], sp.Expr]
"""From one atom for each latent variable to the coefficient of their product."""


@dataclass(frozen=True)
class Factor:
    """q(z), a member of `family`. `means` are symbols for the means of its T, and `natural` those for its parameter."""

    variable: sp.Symbol
    family: Derived
    means: tuple[sp.Symbol, ...]
    natural: tuple[sp.Symbol, ...]
    local: bool

    # The family was stated in the joint's symbols, so those are its public ones.
    T = property(lambda factor: factor.family.outgoing(factor.family.factorization.T))
    h = property(lambda factor: factor.family.outgoing(factor.family.factorization.h))
    mean_T = property(lambda factor: factor.family.worked_out(lambda: sp.Tuple(*factor.family.moments.mean_T)))
    natural_space = property(lambda factor: factor.family.outgoing(factor.family.derivation.natural_space))

    def at_natural(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace(dict(zip(self.family.derivation.natural, self.natural, strict=True)))

    @property
    def entropy(self) -> sp.Expr:
        """The entropy less the mean of -log h, which cancels against the joint's."""
        return self.at_natural(self.family.outgoing(self.family.derivation.A)) - sp.Add(
            *map(sp.Mul, self.natural, self.means)
        )


class Expectation:
    """The mean of the log-density, without the base measures: `shared` + the sum of `each` over the observations.

    `each` names the statistics of one observation by the symbols `data`. `whole` is the entire mean, in `count` and
    `totals`, which maps a symbol to what it is the sum of.
    """

    def __init__(self, joint: Joint, timeout: float | None) -> None:
        self.joint, density = joint, joint.density
        self.latent, self._space = density.parameters.symbols, density.parameters
        self._region = Region(density.constants + density.parameters)
        factored = joint.likelihood.factorization
        self.data = tuple(sp.Dummy(f"T{k}", real=True) for k in range(factored.order))
        self.count = symbol_on(unused("N", names_in(density.space), "_1"), Integers(sp.S.One))
        parts = [self._terms(part) for part in (joint.shared, -factored.offset - joint.shared, *factored.eta)]
        self.factors: list[Factor] = []
        self._means = {ONE: ONE}
        for index, z in enumerate(self.latent):
            parts = self._reduced(parts, index)
            self.factors.append(self._factor(parts, index, z in joint.local, timeout))
        shared, rest, *slopes = map(self._in_means, parts)
        # A normalizer that was left out of the likelihood may differ between the observations.
        self.shared, left_out = (
            sp.expand(shared).as_independent(*joint.covariates, as_Add=True)
            if joint.covariates
            else (shared, sp.S.Zero)
        )
        self.each = rest + left_out + sp.Add(*map(sp.Mul, self.data, slopes))
        for factor in self.factors:
            tied = set(factor.family.outgoing(factor.family.stated.constants.symbols)) | (
                left_out.free_symbols if left_out.has(*factor.means) else set()
            )
            if not factor.local and (names := [c.name for c in joint.covariates if c in tied]):
                raise InputError(
                    f"{names[0]} cannot be local: the prior or the statistics of {factor.variable}, which all "
                    "observations share, depend on it."
                )

    def _terms(self, expr: sp.Expr) -> Terms:
        """Finite variables go first, since any function of one is a table."""
        order = sorted(range(len(self.latent)), key=lambda index: not self._space[self.latent[index]].discrete)
        if expr.has(sp.Integral, sp.Sum):
            raise not_conjugate(
                sp.Tuple(*expr.atoms(sp.Integral, sp.Sum)),
                self.latent,
                "The likelihood's normalizer has no known closed form.",
            )
        terms: Terms = {(ONE,) * len(order): resolve(expr, self._region)}
        for index in order:
            terms = merged(
                ((*atoms[:index], atom, *atoms[index + 1 :]), inner)
                for atoms, coefficient in terms.items()
                for atom, inner in self._form(coefficient, self.latent[index]).items()
            )
        return {atoms: coefficient for atoms, coefficient in terms.items() if not self._region.vanishes(coefficient)}

    def _form(self, expr: sp.Expr, z: sp.Symbol) -> Form:
        form = linear_form(expr, [z], self._region)
        mixed = [atom for atom in form if atom.has(*set(self.latent) - {z}) and not self._region.vanishes(form[atom])]
        if not mixed:
            return {atom: c for atom, c in form.items() if not atom.has(*set(self.latent) - {z})}
        if not (points := enumerate_points(self._space.only([z]), MOST_VALUES)):
            raise not_conjugate(
                mixed[0],
                self.latent,
                f"The log-density has a term in {mixed[0]}, which is no product of functions of one variable each.",
            )
        first, *others = (resolve(expr.xreplace(at), self._region) for at in points)
        return {ONE: first} | {
            indicator(sp.Eq(z, at[z])): value - first for at, value in zip(points[1:], others, strict=True)
        }

    def _atoms(self, parts: Sequence[Terms], index: int) -> list[sp.Expr]:
        atoms = {atoms[index] for terms in parts for atoms in terms} - {ONE}
        return list(sp.ordered(atoms, lambda atom: size(atom) - 2 * isinstance(atom, sp.log)))

    def _reduced(self, parts: Sequence[Terms], index: int) -> list[Terms]:
        """Without the atoms that are affine in others, as z**2 is in z on {0, 1}."""
        atoms, constants = self._atoms(parts, index), self.joint.density.constants
        relations = Span(self._space.only([self.latent[index]]), generic_points(constants, 2), self._region).relations(
            atoms
        )
        basis = [*atoms, ONE]
        rule = {atoms[k]: {basis[i]: weight for i, weight in found.items()} for k, found in relations.items()}
        return [
            merged(
                ((*key[:index], atom, *key[index + 1 :]), weight * coefficient)
                for key, coefficient in terms.items()
                for atom, weight in rule.get(key[index], {key[index]: ONE}).items()
            )
            for terms in parts
        ]

    def _factor(self, parts: Sequence[Terms], index: int, local: bool, timeout: float | None) -> Factor:
        """An atom whose coefficient is known in advance goes to the base measure, and leaves the terms."""
        z, atoms, own = self.latent[index], self._atoms(parts, index), parts[local]
        alone = {atom: tuple(atom if k == index else ONE for k in range(len(self.latent))) for atom in atoms}
        T = (
            [
                atom
                for atom in atoms
                if any(
                    key[index] == atom and (terms is not own or key != alone[atom]) for terms in parts for key in terms
                )
            ]
            or atoms
            or [z]
        )
        log_h = sp.Add(*(atom * own.pop(alone[atom]) for atom in atoms if atom not in T))
        family = closed_family(z, T, log_h, self.joint.density, timeout)
        means = tuple(sp.Symbol(f"E[{_named(atom)}]", real=True) for atom in T)
        natural = tuple(sp.Symbol(f"eta{k}[{z}]", real=True) for k in range(1, len(T) + 1))
        self._means |= dict(zip(T, means, strict=True))
        return Factor(z, family, means, natural, local)

    def _in_means(self, terms: Terms) -> sp.Expr:
        return sp.Add(
            *(coefficient * sp.Mul(*map(self._means.__getitem__, atoms)) for atoms, coefficient in terms.items())
        )

    @cached_property
    def _summands(self) -> Form:
        means = (mean for factor in self.factors if factor.local for mean in factor.means)
        varying = [*self.data, *self.joint.covariates, *means]
        return merged(
            reversed(term.as_independent(*varying, as_Add=False)) for term in sp.Add.make_args(sp.expand_mul(self.each))
        )

    @cached_property
    def totals(self) -> dict[sp.Symbol, sp.Expr]:
        others = sp.ordered(self._summands.keys() - {ONE, *self.data})
        summands = [*(datum for datum in self.data if datum in self._summands), *others]
        return dict(zip(fresh_symbols("t", len(summands), self.joint.density.space), summands, strict=True))

    @cached_property
    def whole(self) -> sp.Expr:
        sums = {ONE: self.count} | {summand: symbol for symbol, summand in self.totals.items()}
        return self.shared + sp.Add(*(sums[summand] * weight for summand, weight in self._summands.items()))

    def update(self, factor: Factor) -> tuple[sp.Expr, ...]:
        return tuple((self.each if factor.local else self.whole).diff(mean) for mean in factor.means)


def _named(atom: sp.Expr) -> str:
    if isinstance(atom, sp.Piecewise) and atom == indicator(condition := atom.args[0].cond):
        return plain(condition)
    return str(atom)
