"""The two kinds of conjugate prior: a user's own, and the one that is derived."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from symfam.algebra.arrays.domains import has_arrays
from symfam.algebra.steps import say
from symfam.api import load
from symfam.engine import guarded
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.family import Family
from symfam.inference.conjugacy import standard_prior
from symfam.inference.conjugate import Conjugate
from symfam.inference.matching import over_parameters
from symfam.inference.numbers import (
    Values,
)
from symfam.inference.stating import built, density_of, titled
from symfam.report.document import formula

_PROPER = " It is proper at least where nu > 0 and chi/nu is inside the convex hull of the values of T."


def conjugate(family: Family, prior: Family | str | None) -> Conjugate:
    if isinstance(prior, str):
        prior = load(prior, timeout=family.timeout)
    if not isinstance(prior, Family | None):
        raise InputError(f"The prior must be a Family, a catalog name or a spec file, not {prior!r:.60}.")
    if has_arrays(density_of(family).space):
        from symfam.inference.arrays.conjugate import GivenArrayConjugate, StandardArrayConjugate

        return GivenArrayConjugate(family, prior) if prior else StandardArrayConjugate(family)
    return GivenConjugate(family, prior) if prior else StandardConjugate(family)


class GivenConjugate(Conjugate):
    def __init__(self, family: Family, prior: Family) -> None:
        self.family = family
        self.prior, self._aliases = over_parameters(prior, family)
        derivation = self.prior.moments.derivation
        self._sample = self._sample_of(family.moments.derivation, derivation.factorization.density.space)
        self._conjugacy = guarded(lambda: self._proof(self._sample, derivation), family.timeout)
        self._hyper, self._constants, self._update = (
            derivation.parameters,
            self._conjugacy.constants,
            self._conjugacy.update,
        )

    def _values(self, hyper: Mapping[Any, Any], constants: Mapping[str, Any]) -> Values:
        return super()._proper(super()._values(hyper, constants))

    def _proper(self, values: Values) -> Values:
        return values

    def _outgoing(self, value: Any) -> Any:
        return self.prior._outgoing(super()._outgoing(value))


class StandardConjugate(Conjugate):
    """The prior exp(chi . eta - nu B). Its update needs no normalizer, so the prior is derived only when it is used."""

    _state = staticmethod(standard_prior)

    def __init__(self, family: Family) -> None:
        self.family, derivation = family, family.moments.derivation
        self.stated, self.invariant = guarded(lambda: self._state(derivation), family.timeout)
        self._hyper, self._constants = self.stated.parameters, derivation.factorization.density.constants
        self._sample = self._sample_of(derivation, self._hyper)
        self._update = {h: h + step for h, step in zip(self._hyper.symbols, (*self.totals, self.count), strict=True)}

    @cached_property
    def prior(self) -> Family:  # type: ignore[override]
        """Its `parameter_space` is where it is proper, and its `log_mass` is the logarithm of its normalizer."""
        blocks = say("This is the conjugate prior for the density"), formula(density_of(self.family).expression)
        try:
            return built(self.stated, self.family.timeout, titled(self.family, "conjugate prior of the {}"), *blocks)
        except (Undecided, InvalidDensity) as doubt:
            raise Undecided(
                f"The conjugate prior is proportional to {self.stated.expression}, but its normalizer was not found. "
                f"{doubt} The update and posterior() need none.{_PROPER * self.invariant}"
            ) from doubt

    @cached_property
    def _conjugacy(self) -> Any:
        derivation = self.prior.moments.derivation
        return guarded(lambda: self._proof(self._sample, derivation, self._update), self.family.timeout)
