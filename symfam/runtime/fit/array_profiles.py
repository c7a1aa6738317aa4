"""Profile likelihoods for a family of arrays whose parameters are single numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _Terrain
from symfam.runtime.fit.profiles import _Profile
from symfam.runtime.linalg.derivatives import _information

# Of the log-likelihood. With more rounding than this, an interval would not have three digits.
_MOST_ROUNDING = 0.02


class _ArraySurface:
    """The mean log-likelihood of a summary, with Fisher's information for its curvature."""

    kinked, tier = False, 0

    def __init__(self, summary: Any) -> None:
        self.geometry, self.mean, self.constants = summary.model.geometry, summary.mean_T, summary.constants

    def at(self, theta: Sequence[Any], box: Sequence[Any]) -> _Terrain | None:
        geometry, c = self.geometry, self.constants
        member = c._replace(values=[*map(np.float64, theta), *c.values])
        if not (np.isfinite(theta).all() and (found := geometry.scored(self.mean, member))):
            return None
        value, noise, score = found
        return _Terrain(value, noise, score, _information(geometry.fisher_along, geometry.theta, member))


def _array_profile(ends: Callable[..., Any], summary: Any, theta: Sequence[Any]) -> _Profile:
    """`ends(*c)` gives the least and the greatest value of each parameter, whether or not they are allowed."""
    box = [(*pair, *np.isfinite(pair)) for pair in np.reshape(ends(*summary.constants.values), (-1, 2)).astype(float)]
    profile = _Profile(_ArraySurface(summary), box, theta, summary.count)
    if not (profile.totals and profile.totals.noise * summary.count < _MOST_ROUNDING):
        raise ValueError("The profile likelihood is lost in rounding: the data vary too little beside their size")
    return profile
