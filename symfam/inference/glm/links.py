"""Link functions that statsmodels lacks."""

from __future__ import annotations

from typing import Any

import numpy as np
from statsmodels.genmod.families import links

from symfam.inference.glm.response import Response


class Canonical(links.Link):
    def __init__(self, response: Response) -> None:
        self.response = response

    def __call__(self, mean: Any) -> np.ndarray:
        return self.response.dispersion * self.response.natural(mean)[..., 0]

    def inverse(self, z: Any) -> np.ndarray:
        return self.response.mean(np.asarray(z) / self.response.dispersion)

    def deriv(self, mean: Any) -> np.ndarray:
        return self.response.dispersion / self.response(mean)

    def deriv2(self, mean: Any) -> np.ndarray:
        return -self.deriv(mean) * self.response.deriv(mean) / self.response(mean)


class Stretched(links.Link):
    """A link for probabilities, applied to the mean's place between the two ends of its range."""

    def __init__(self, link: links.Link, lower: Any, upper: Any) -> None:
        self.link, self.lower, self.width = link, lower, upper - lower

    def __call__(self, mean: Any) -> np.ndarray:
        return self.link((mean - self.lower) / self.width)

    def inverse(self, z: Any) -> np.ndarray:
        return self.lower + self.width * self.link.inverse(z)

    def deriv(self, mean: Any) -> np.ndarray:
        return self.link.deriv((mean - self.lower) / self.width) / self.width

    def deriv2(self, mean: Any) -> np.ndarray:
        return self.link.deriv2((mean - self.lower) / self.width) / self.width**2
