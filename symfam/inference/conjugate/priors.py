"""The two kinds of conjugate prior: a user's own, and the one that is derived."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from os import PathLike
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.regions.region import Region
from symfam.algebra.steps import say
from symfam.constructions.derived import Derived, Publish, derived
from symfam.constructions.restating import built, read_beside, require_scalars, titled
from symfam.engine.partition.distribution import law_of
from symfam.engine.run import guarded
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.inference.compiled import CompiledFormula
from symfam.inference.conjugate.conjugacy import Conjugacy, Sample, log_jacobian, standard_prior
from symfam.inference.conjugate.matching import over_parameters
from symfam.inference.conjugate.model import Conjugate
from symfam.inference.conjugate.section import conjugate_section
from symfam.inference.values import Values, as_floats
from symfam.reading import read, read_spec
from symfam.report.document import Block, Line, Section, display, form, formula, phrase
from symfam.report.sections.wording import domains, vector

_PROPER = " It is proper at least where nu > 0 and chi/nu is inside the convex hull of the values of T."


def conjugate(family: Derived, prior: Any, publish: Publish) -> Conjugate:
    if isinstance(prior, str) and prior.lower() == "jeffreys":
        require_scalars(family, "The Jeffreys prior")
        prior = guarded(lambda: law_of(family.moments).jeffreys, family.timeout)
    if not isinstance(prior, Derived | None):
        prior = _read_prior(prior, family)
    if isinstance(prior, sp.Expr):
        return FixedConjugate(family, publish, prior)
    return GivenConjugate(family, prior, publish) if prior else StandardConjugate(family, publish)


def _read_prior(prior: Any, family: Derived) -> Derived | sp.Expr:
    """A formula is a density of the family's parameters, in which any other symbol is a hyperparameter.

    With no such symbol it is one distribution and not a family, and is given back as it is.
    """
    if isinstance(prior, PathLike) or (isinstance(prior, str) and re.fullmatch(r"[^*^(]*|.*\.toml", prior)):
        return derived(lambda: read_spec(prior), family.timeout)
    if not isinstance(prior, str | sp.Expr):
        raise InputError(f"The prior must be a Family, a catalog name, a spec file or a formula, not {prior!r:.60}.")
    if hasattr(prior, "pspace"):
        return derived(lambda: read(prior, None, None, None), family.timeout)
    require_scalars(family, "A prior given as a formula")
    density = family.stated
    over = replace(density, variables=density.parameters, parameters=Space(()))
    found = read_beside(over, prior)
    if not found.parameters.entries:
        if not guarded(
            lambda: Region(density.constants + density.parameters).signs(found.expression), family.timeout
        ) & {1}:
            raise InputError(f"The prior {found.expression} is nowhere positive.")
        return found.expression
    if not found.expression.has(*density.parameters.symbols):
        names = ", ".join(symbol.name for symbol in density.parameters.symbols)
        raise InputError(f"Write the prior as a density of the family's parameters: {names}.")
    constants = density.constants.only(found.expression.free_symbols | density.parameters.free_symbols)
    return derived(replace(found, constants=constants), family.timeout)


class GivenConjugate(Conjugate):
    def __init__(self, family: Derived, prior: Derived, publish: Publish) -> None:
        self._family, self._publish = family, publish
        self._prior, self._aliases = over_parameters(prior, family)
        derivation = self._prior.derivation
        self._sample = Sample.of(family.derivation, derivation.factorization.density.space)
        self._conjugacy = guarded(lambda: self._algebra(self._sample, derivation), family.timeout)
        self._unproved = self._conjugacy.unproved
        self._hyper, self._constants, self._update = (
            derivation.parameters,
            self._conjugacy.constants,
            self._conjugacy.update,
        )

    def _values(self, hyper: Mapping[Any, Any], constants: Mapping[str, Any]) -> Values:
        """A user's prior has a domain, which holds for the update too."""
        return self._proper(super()._values(hyper, constants))

    def _outgoing(self, value: Any) -> Any:
        return self._prior.outgoing(super()._outgoing(value))

    def section(self) -> Section:
        found, prior = self._conjugacy, self._prior.stated
        stated = found.prior.factorization
        pairs = zip(stated.T, found.natural, strict=True)
        blocks: list[Block] = [
            phrase("The prior, for {}, is", domains(prior.parameters)),
            formula(prior.expression),
            say(
                "The log-likelihood is an affine function of the prior's statistics. So the log-posterior is one too, "
                "but for the prior's base measure, with"
            ),
            display(*(Line(form(r"\text{coefficient of } #", S), value) for S, value in pairs)),
        ]
        return conjugate_section(self, blocks)


class StandardConjugate(Conjugate):
    """The prior exp(chi . eta - nu B). Its update needs no normalizer, so the prior is derived only when it is used."""

    def __init__(self, family: Derived, publish: Publish, base: sp.Expr | None = None) -> None:
        self._family, self._publish, derivation = family, publish, family.derivation
        self.stated, self.invariant = guarded(lambda: standard_prior(derivation, base), family.timeout)
        self._hyper, self._constants = self.stated.parameters, derivation.factorization.density.constants
        self._sample = Sample.of(derivation, self._hyper)
        self._update = {h: h + step for h, step in zip(self._hyper.symbols, (self.count, *self.totals), strict=True)}

    @property
    def _prior(self) -> Derived:  # type: ignore[override]
        if isinstance(self._derived, str):
            raise Undecided(
                f"The conjugate prior is proportional to {self.stated.expression}, but its normalizer was not found. "
                f"{self._derived} The update and posterior() need none.{_PROPER * self.invariant}"
            )
        return self._derived

    @cached_property
    def _derived(self) -> Derived | str:
        """The prior, or why there is none."""
        blocks = say("This is the conjugate prior for the density"), formula(self._family.stated.expression)
        try:
            return built(self.stated, self._family.timeout, titled(self._family, "conjugate prior of the {}"), *blocks)
        except (Undecided, InvalidDensity) as doubt:
            return str(doubt).partition(" This much was established.")[0]

    @cached_property
    def _by_quadrature(self) -> bool:
        """Whether there is no prior family, but the parameters fill a box in one or two dimensions."""
        space = self.stated.variables
        is_box = space.condition is sp.true and space.free_symbols.isdisjoint(space.symbols)
        small = len(space.entries) <= 2 and all(isinstance(domain, Reals) for _, domain in space.entries)
        return is_box and small and not has_arrays(self._family.stated.space) and isinstance(self._derived, str)

    @property
    def _closed_form(self) -> bool:
        return not self._by_quadrature and super()._closed_form

    def _proper(self, values: Values) -> Values:
        return values if self._by_quadrature else super()._proper(values)

    def _integrated(self, values: Values, totals: Sequence[Any]) -> Any:
        if not self._by_quadrature:
            return super()._integrated(values, totals)
        log_mass = np.vectorize(cache(lambda *point: self._log_mass(dict(zip(values, point, strict=True)))))
        before, after = (log_mass(*map(as_floats, at.values())) for at in (values, self._after(values, totals)))
        return after - before

    def _log_mass(self, values: Values) -> float:
        from symfam.inference.conjugate.normalizer import log_integral

        module, constants, space = self._family.numeric(), self._family_constants(values), self.stated.variables
        nu, *chi = (values[symbol] for symbol in self._hyper.symbols)

        def log_density(theta: Sequence[np.ndarray]) -> np.ndarray:
            eta = module.to_natural(*theta, **constants)
            [jacobian] = self._jacobian_code(values | dict(zip(space.symbols, theta, strict=True)))
            return eta @ chi - nu * module.log_partition(eta, **constants) + jacobian

        box = [[float(end.subs(values)) for end in domain.bounds] for _, domain in space.entries]
        return guarded(lambda: log_integral(log_density, box), self._family.timeout)

    @cached_property
    def _jacobian_code(self) -> CompiledFormula:
        return CompiledFormula([log_jacobian(self._sample.derivation) or sp.S.Zero], floor=1)

    @cached_property
    def _conjugacy(self) -> Conjugacy:  # type: ignore[override]
        derivation = self._prior.derivation
        return guarded(lambda: self._algebra(self._sample, derivation, self._update), self._family.timeout)

    def section(self) -> Section:
        nu, *chi = self._hyper.symbols
        text = "Give the prior the same form, with {} and {} in their places"
        text += (
            r", as a density in $@eta$, which a Jacobian turns into one in the parameters." if self.invariant else "."
        )
        blocks: list[Block] = [
            phrase(text + " It is proportional to", vector(chi), nu),
            formula(self.stated.expression),
        ]
        try:
            prior = self._prior.derivation
        except Undecided:
            text = "It is proper if {} and {} is inside the convex hull of the values of $@T$."
            proper = phrase(text, nu > 0, vector([c / nu for c in chi])) if self.invariant else say("")
            return conjugate_section(
                self, [*blocks, say("Its normalizer was not found, but the update does not need it.") + proper]
            )
        blocks.append(phrase("It is proper for {}.", domains(prior.parameters)))
        if prior.closed_form:
            blocks += [say("The logarithm of its integral is"), formula(prior.log_mass)]
        return conjugate_section(self, blocks)


class FixedConjugate(StandardConjugate):
    """One prior, which may be improper, times exp(chi . eta - nu B). A hyperparameter that is left out is zero."""

    def __init__(self, family: Derived, publish: Publish, base: sp.Expr) -> None:
        super().__init__(family, publish, base)
        self._base = base

    def _completed(self, hyper: Mapping[Any, Any]) -> dict[Any, Any]:
        given = set(map(str, hyper))
        return {**hyper, **{symbol.name: 0.0 for symbol in self._hyper.symbols if symbol.name not in given}}

    def _values(self, hyper: Mapping[Any, Any], constants: Mapping[str, Any]) -> Values:
        return super()._values(self._completed(hyper), constants)

    def posterior(self, hyper: Mapping[Any, Any], /, *x: Any, weights: Any = None, **constants: Any) -> dict[Any, Any]:
        return super().posterior(self._completed(hyper), *x, weights=weights, **constants)

    @cached_property
    def _jacobian_code(self) -> CompiledFormula:
        return CompiledFormula([sp.log(self._base)], floor=1)
