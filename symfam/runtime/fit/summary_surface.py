"""The likelihood of a summary, as a surface over the user's parameters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _Terrain
from symfam.runtime.fit.likelihood import _by_rows, _natural_objective
from symfam.runtime.fit.search import _in_parameters


class _SummarySurface:
    """The mean log-likelihood less that at `theta`, a difference which is taken in the summary's own arithmetic."""

    kinked, tier = False, 0

    def __init__(self, summary: Any, theta: Sequence[Any]) -> None:
        self.summary, self.top = summary, 0
        if not (found := self.objective(theta)):
            raise ValueError("The information is not finite at the estimate, so there are no intervals or tests")
        self.top = found[0]

    def objective(self, theta: Sequence[Any]) -> Any:
        with self.summary._arithmetic() as (model, number):
            count, *totals, _ = map(number, self.summary.totals)
            natural = _natural_objective(
                model.geometry, [total / count for total in totals], c := self.summary.constants
            )
            found = _in_parameters(model.geometry, natural, c)([*map(number, theta)])
            return found and (found[0] - self.top, *found[1:])

    def at(self, theta: Sequence[Any], box: Sequence[Any]) -> _Terrain | None:
        found = math.isfinite(sum(theta)) and self.objective(theta)
        if not found:
            return None
        return _Terrain(float(found[0]), float(found[1]), np.array(found[2], float), np.array(found[3], float))

    def box(self, theta: Sequence[Any], inside: Sequence[Any]) -> list[Any]:
        """It ends at the point `inside` that stands for an estimate at a limit of the family.

        A bound that names another parameter is left to the test of the domain.
        """
        bounds = self.summary.model.geometry.parameter_box(*np.full(len(theta), np.nan), *self.summary.constants)
        box = []
        for (low, high), own, near in zip(_by_rows(bounds, 2), map(float, theta), inside, strict=True):
            low, high = near if near > own else np.fmax(low, -np.inf), near if near < own else np.fmin(high, np.inf)
            box.append((low, high, low > -np.inf, high < np.inf))
        return box
