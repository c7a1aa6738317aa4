"""The methods that build on a family. Each imports its module when it is called, since most runs need none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from symfam.algebra.precision import precisely

if TYPE_CHECKING:
    from symfam.family import Family
    from symfam.inference.conjugate import Conjugate
    from symfam.inference.glm import GLM
    from symfam.inference.learners import Learner
    from symfam.inference.stating import Origin


class Buildable:
    """The part of `Family` that states new densities."""

    origin: Origin | None = None

    @property
    def _family(self) -> Family:
        return cast("Family", self)

    def _sections(self) -> list[Any]:
        from symfam.inference.overview import overview

        return [*self._history(), overview(self._family)]

    def _history(self) -> list[Any]:
        return [self.origin.section] if self.origin else []

    @precisely
    def given(self, /, **values: Any) -> Family:
        """The family with some parameters or constants set.

        A value is a number, or a formula in the other symbols. A name, such as the parameter's own, is a constant.
        """
        from symfam.inference.fixing import given

        return given(self._family, values)

    @precisely
    def truncate(self, domain: Any, constants: Any = None) -> Family:
        """The family on a part of its support. With several variables, give a mapping from variable to domain."""
        from symfam.inference.truncation import truncate

        return truncate(self._family, domain, constants)

    @precisely
    def tilt(self, *statistics: Any) -> Family:
        """The density times exp(theta . statistics), with theta, or theta1, theta2, ..., as further parameters."""
        from symfam.inference.products import tilt

        return tilt(self._family, statistics)

    @precisely
    def iid(self, n: Any) -> Family:
        """The family of a sample of n independent draws; n is a number, a symbol or a name."""
        from symfam.inference.copies import iid

        return iid(self._family, n)

    @precisely
    def statistic(self) -> Family:
        """The law of T, as a family in t, or t1, t2, ...; `Undecided` where no closed form is found."""
        from symfam.inference.statistic import statistic

        return statistic(self._family)

    @precisely
    def conjugate(self, prior: Any = None) -> Conjugate:
        """The conjugate prior; or, given a family, its name or a formula, that prior with the proof that it is one."""
        from symfam.inference.priors import conjugate

        return conjugate(self._family, prior)

    @precisely
    def learner(self, start: Mapping[str, Any] | None = None, weight: float = 1.0, /, **constants: Any) -> Learner:
        """An online learner that predicts with the maximum-likelihood member of the data so far.

        They are smoothed by `weight` imaginary observations from the member with the parameters `start`.
        """
        from symfam.inference.plug_in import plug_in_learner

        return plug_in_learner(self._family, start, weight, constants)

    @precisely
    def glm(self) -> GLM:
        """The canonical link, variance function and unit deviance, where the observation is the statistic."""
        from symfam.inference.glm import GLM

        return GLM(self._family)

    @precisely
    def to_statsmodels(self, link: Any = None, **constants: Any) -> Any:
        """A `family=` argument for `statsmodels.api.GLM`, by default with the canonical link."""
        return self.glm().to_statsmodels(link, **constants)
