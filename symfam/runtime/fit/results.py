"""What `fit` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.fit.pickling import _Portable
from symfam.runtime.fit.printing import _html_table, _shown_digits, _text_table
from symfam.runtime.fit.profiles import LikelihoodRatio, _likelihood_ratio, _Profile
from symfam.runtime.fit.search import _neighbours

_RENORMALIZED = "The formula as given does not integrate to one, so it was renormalized."
# The standard errors of more entries take long, and their table would not be read.
_MOST_SHOWN = 60


class _Sample(_Portable):
    """What a `Fit` asks of its data. Each kind adds `_natural`, `_loglik` and `_errors` at an estimate."""

    def _require_data(self: Any) -> None:
        if not self.count:
            raise ValueError("There are no data to fit: the sample is empty, or all its weights are zero")

    @property
    def _freedom(self: Any) -> int:
        return len(self.model.parameters)

    def _named(self: Any, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.model.parameters, map(float, values), strict=True))

    def _notes(self, theta: Sequence[Any]) -> list[str]:
        return []

    def _profile(self, theta: Sequence[Any]) -> _Profile:
        raise ValueError("Profile likelihoods need parameters that are single numbers")

    def _degrees(self, j: int, theta: Sequence[Any]) -> float:
        """Of the chi-squared law of a parameter's likelihood ratio; NaN if it has none."""
        return 1


@dataclass(repr=False)
class Fit(_Portable):
    """A maximum-likelihood estimate. Standard errors come from the information, and take weights as counts.

    Everything is computed when it is first asked for. It prints as a table.
    """

    summary: Any
    point: Sequence[Any]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.summary._named(self.point)

    @cached_property
    def natural(self) -> np.ndarray:
        return self.summary._natural(self.point)

    @cached_property
    def loglik(self) -> float:
        return self.summary._loglik(self.point)

    @property
    def covariance(self) -> np.ndarray:
        """The inverse of the sample's information; infinite where that is singular."""
        return self._errors[0].copy()

    @property
    def standard_errors(self) -> dict[str, Any]:
        """Entry by entry, in the shape of each parameter."""
        return self.summary._named(self._errors[1])

    @property
    def count(self) -> float:
        return self.summary.count

    @property
    def aic(self) -> float:
        return 2 * self.summary._freedom - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.summary._freedom * math.log(self.count) - 2 * self.loglik

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimate should know."""
        return self.summary._notes(self.point)

    @np.errstate(all="ignore")
    def confint(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Profile-likelihood intervals. One that the data do not close runs to the end of the parameter's range."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level!r}")
        found, profile = {}, self._profile
        for j, (name, error) in enumerate(self.standard_errors.items()):
            allowed = special.chdtri(self.summary._degrees(j, self.point), 1 - level) / 2
            low, high = map(float, profile.interval(j, allowed, error) if allowed > 0 else [math.nan] * 2)
            own = self.parameters[name]  # At a limit of the family, the profile is taken about a point beside it.
            found[name] = (own if low == profile.theta[j] else low), (own if high == profile.theta[j] else high)
        return found

    @np.errstate(all="ignore")
    def test(self, /, **values: float) -> LikelihoodRatio:
        """The likelihood-ratio test that some parameters have these values."""
        names, profile, given = [*self.parameters], self._profile, {}
        for name, value in values.items():
            if not {name, f"{name}_"} & {*names}:
                raise ValueError(f"{name} is not among the parameters, {', '.join(names)}")
            j = names.index(name if name in names else f"{name}_")
            if self.summary._degrees(j, self.point) != 1:
                raise ValueError(f"{name} is estimated at a bound or a jump, where the chi-squared law does not hold")
            low, high, *_ = profile.box[j]
            value = profile.theta[j] if value == self.point[j] else value
            if not (low <= value <= high and math.isfinite(value)):
                raise ValueError(f"{name} = {value!r} is not inside the range that it can have, {low:g} to {high:g}")
            if _neighbours(value, profile.lattices[j]):
                raise ValueError(f"{name} is discrete, and {value!r} is not one of its values")
            given[j] = np.float64(value)
        if not given:
            raise ValueError(f"Give a value to test to one or more of {', '.join(names)}")
        fall = profile.fall(given)
        if not fall < math.inf:
            raise ValueError("No member with these values was found under which the data are possible")
        return _likelihood_ratio(fall, len(given))

    @cached_property
    def _profile(self) -> _Profile:
        return self.summary._profile(self.point)

    @cached_property
    def _errors(self) -> tuple[np.ndarray, Sequence[Any]]:
        return self.summary._errors(self.point)

    def _estimates(self, names: Sequence[str] = ()) -> list[tuple[str, ...]]:
        """The rows of the table, with the parameters under these `names`."""
        rows = [("parameter", "estimate", "standard error")]
        pairs = zip(names or self.parameters, self.parameters.values(), self.standard_errors.values(), strict=True)
        for name, value, errors in pairs:
            for (index, estimate), error in zip(np.ndenumerate(value), np.ravel(errors), strict=True):
                shown = _shown_digits(estimate, error) if np.isrealobj(estimate) else f"{estimate:.6g}"
                rows.append((f"{name}{list(index) or ''}", shown, "-" if np.isnan(error) else f"{error:.4g}"))
        return [*rows]

    def _criteria(self) -> list[tuple[str, str]]:
        named = {"log-likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic}
        return [(name, f"{value:.10g}") for name, value in named.items()]

    def _text(self, names: Sequence[str] = (), intervals: bool = False) -> str:
        rows, criteria = self._estimates(names), "\n".join(f"  {name:<14}  {value}" for name, value in self._criteria())
        if intervals:
            pairs = zip(self.confint().values(), self.standard_errors.values(), strict=True)
            ends = [("from 2.5%", "to 97.5%"), *([_shown_digits(end, error) for end in pair] for pair, error in pairs)]
            rows = [(*row, *more) for row, more in zip(rows, ends, strict=True)]
        return "\n\n".join([_text_table(rows), criteria, *self.notes])

    @property
    def _is_long(self) -> bool:
        return sum(map(np.size, self.point)) > _MOST_SHOWN

    def __repr__(self) -> str:
        return (
            f"Fit(parameters={self.parameters})"
            if self._is_long
            else f"Fit to {self.count:,.10g} observations\n\n{self._text()}"
        )

    def _repr_html_(self) -> str | None:
        criteria = [] if self._is_long else [(name, value, "") for name, value in self._criteria()]
        return _html_table([*self._estimates(), *criteria], self.notes) if criteria else None
