"""What `fit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from symfam.runtime.fit.pickling import _Portable


@dataclass(repr=False)
class Fit(_Portable):
    """A maximum-likelihood estimate. Standard errors come from the Fisher information, and take weights as counts.

    Everything is computed when it is first asked for.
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
        """The inverse of the sample's Fisher information; infinite where that is singular."""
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

    @cached_property
    def _errors(self) -> tuple[np.ndarray, Sequence[Any]]:
        return self.summary._errors(self.point)

    def __repr__(self) -> str:
        if any(map(np.ndim, self.point)):  # The errors of many entries take long.
            return f"Fit(parameters={self.parameters})"
        return f"Fit(parameters={self.parameters}, standard_errors={self.standard_errors}, loglik={self.loglik})"
