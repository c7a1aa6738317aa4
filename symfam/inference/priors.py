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

from symfam.algebra.arrays.domains import has_arrays
from symfam.algebra.domains import Reals, Space
from symfam.algebra.steps import say
from symfam.api import derive, derive_density, load
from symfam.engine import guarded
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.family import Family
from symfam.inference.conjugacy import Conjugacy, Sample, log_jacobian, standard_prior
from symfam.inference.conjugate import Conjugate
from symfam.inference.matching import over_parameters
from symfam.inference.numbers import (
    Formula,
    Values,
    as_floats,
)
from symfam.inference.stating import built, density_of, read_beside, require_scalars, titled
from symfam.report.document import formula

_PROPER = " It is proper at least where nu > 0 and chi/nu is inside the convex hull of the values of T."


def conjugate(family: Family, prior: Any) -> Conjugate:
    if not isinstance(prior, Family | None):
        prior = _read_prior(prior, family)
    return GivenConjugate(family, prior) if prior else StandardConjugate(family)


def _read_prior(prior: Any, family: Family) -> Family:
    """A formula is a density of the family's parameters, in which any other symbol is a hyperparameter."""
    if isinstance(prior, PathLike) or (isinstance(prior, str) and re.fullmatch(r"[^*^(]*|.*\.toml", prior)):
        return load(prior, timeout=family.timeout)
    if not isinstance(prior, str | sp.Expr):
        raise InputError(f"The prior must be a Family, a catalog name, a spec file or a formula, not {prior!r:.60}.")
    if hasattr(prior, "pspace"):
        return derive(prior, timeout=family.timeout)
    require_scalars(family, "A prior given as a formula")
    density = density_of(family)
    over = replace(density, variables=density.parameters, parameters=Space(()))
    found = read_beside(over, prior)
    if not found.expression.has(*density.parameters.symbols):
        names = ", ".join(symbol.name for symbol in density.parameters.symbols)
        raise InputError(f"Write the prior as a density of the family's parameters: {names}.")
    constants = density.constants.only(found.expression.free_symbols | density.parameters.free_symbols)
    return derive_density(replace(found, constants=constants), family.timeout)


class GivenConjugate(Conjugate):
    def __init__(self, family: Family, prior: Family) -> None:
        self.family = family
        self.prior, self._aliases = over_parameters(prior, family)
        derivation = self.prior.moments.derivation
        self._sample = Sample.of(family.moments.derivation, derivation.factorization.density.space)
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
        return self.prior._outgoing(super()._outgoing(value))


class StandardConjugate(Conjugate):
    """The prior exp(chi . eta - nu B). Its update needs no normalizer, so the prior is derived only when it is used."""

    def __init__(self, family: Family) -> None:
        self.family, derivation = family, family.moments.derivation
        self.stated, self.invariant = guarded(lambda: standard_prior(derivation), family.timeout)
        self._hyper, self._constants = self.stated.parameters, derivation.factorization.density.constants
        self._sample = Sample.of(derivation, self._hyper)
        self._update = {h: h + step for h, step in zip(self._hyper.symbols, (self.count, *self.totals), strict=True)}

    @property
    def prior(self) -> Family:  # type: ignore[override]
        """Its `parameter_space` is where it is proper, and its `log_mass` is the logarithm of its normalizer."""
        if isinstance(self._derived, str):
            raise Undecided(
                f"The conjugate prior is proportional to {self.stated.expression}, but its normalizer was not found. "
                f"{self._derived} The update and posterior() need none.{_PROPER * self.invariant}"
            )
        return self._derived

    @cached_property
    def _derived(self) -> Family | str:
        """The prior, or why there is none."""
        blocks = say("This is the conjugate prior for the density"), formula(density_of(self.family).expression)
        try:
            return built(self.stated, self.family.timeout, titled(self.family, "conjugate prior of the {}"), *blocks)
        except (Undecided, InvalidDensity) as doubt:
            return str(doubt).partition(" This much was established.")[0]

    @cached_property
    def _by_quadrature(self) -> bool:
        """Whether there is no prior family, but the parameters fill a box in one or two dimensions."""
        space = self.stated.variables
        is_box = space.condition is sp.true and space.free_symbols.isdisjoint(space.symbols)
        small = len(space.entries) <= 2 and all(isinstance(domain, Reals) for _, domain in space.entries)
        return is_box and small and not has_arrays(density_of(self.family).space) and isinstance(self._derived, str)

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
        from symfam.inference.normalizer import log_integral

        module, constants, space = self.family.numeric(), self._family_constants(values), self.stated.variables
        nu, *chi = (values[symbol] for symbol in self._hyper.symbols)

        def log_density(theta: Sequence[np.ndarray]) -> np.ndarray:
            eta = module.to_natural(*theta, **constants)
            [jacobian] = self._jacobian_code(values | dict(zip(space.symbols, theta, strict=True)))
            return eta @ chi - nu * module.log_partition(eta, **constants) + jacobian

        box = [[float(end.subs(values)) for end in domain.bounds] for _, domain in space.entries]
        return guarded(lambda: log_integral(log_density, box), self.family.timeout)

    @cached_property
    def _jacobian_code(self) -> Formula:
        return Formula([log_jacobian(self._sample.derivation) or sp.S.Zero], floor=1)

    @cached_property
    def _conjugacy(self) -> Conjugacy:  # type: ignore[override]
        derivation = self.prior.moments.derivation
        return guarded(lambda: self._algebra(self._sample, derivation, self._update), self.family.timeout)
