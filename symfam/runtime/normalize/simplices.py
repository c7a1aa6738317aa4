"""The law on a simplex whose log-density is b . x + c . log(x), in any dimension."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.normalize.contours import _accepted, _contour, _log_acceptance
from symfam.runtime.normalize.rounding import _MOST_BLUR, _Inexact, _require_sharp
from symfam.runtime.sample.array_laws import _log_gammas, _shares_from_logs


class _OnSimplex:
    """Its statistics are x and log(x). At each node the entries are independent gamma variables."""

    def __init__(self, b: Any, c: Any) -> None:
        self.shapes, self.top = c + 1, b.argmax()
        self.rule = rule = _contour(b, self.shapes, 0 * b)
        _require_sharp(np.delete((abs(b) + abs(b[self.top])) * self.shapes / rule.gaps, self.top).sum())
        _require_sharp(abs(special.gammaln(self.shapes)).sum())
        if not 1e-16 / self.shapes.min() < _MOST_BLUR:
            raise _Inexact("A power is so near -1 that rounding it would cost the tenth digit")
        self.scales = 1 / (rule.gaps + rule.offsets[:, None])
        self.log_scales = -special.log1p(rule.offsets[:, None] / rule.gaps)
        self.log_mass = (special.gammaln(self.shapes) - self.shapes * np.log(rule.gaps)).sum() + rule.log_total
        self.A = b[self.top] + rule.gaps[self.top] + self.log_mass

    def logpdf(self, x: Any) -> Any:
        return special.xlogy(self.shapes - 1, x).sum(-1) - x @ self.rule.gaps - self.log_mass

    @cached_property
    def mean(self) -> list[Any]:
        logs = special.digamma(self.shapes) - np.log(self.rule.gaps) + self.rule.mean(self.log_scales)
        return [self.shapes * self.rule.mean(self.scales), logs]

    @property
    def entropy(self) -> float:
        return self.log_mass + self.mean[0] @ self.rule.gaps - self.mean[1] @ (self.shapes - 1)

    @property
    def moments(self) -> tuple[list[Any], list[Any]]:
        units = np.eye(len(self.shapes))
        covariance = self.along(units, 0 * units)[0]
        return [self.mean[0]], [covariance / 2 + covariance.T / 2]

    def along(self, b: Any, c: Any) -> list[Any]:
        """The covariances of x and log(x) with b . x + c . log(x), for each of some such functions.

        The largest entry is 1 less the others, which is used on both sides: its own terms would cancel.
        """
        rule, largest = self.rule, self.mean[0].argmax()
        b = b - b[:, largest, None]
        shifts = -self.shapes * self.scales * rule.offsets[:, None] / rule.gaps
        means = b @ shifts.T + c @ self.log_scales.T
        between, scale = (means - rule.mean(means.T)[:, None]) * rule.weights, rule.mean(self.scales)
        first = b * self.shapes * rule.mean(self.scales**2) + c * scale + (between @ shifts).real
        first[:, largest] = -np.delete(first, largest, 1).sum(1)
        return [first, b * scale + c * special.polygamma(1, self.shapes) + (between @ self.log_scales).real]

    def draw(self, rng: Any, count: int) -> list[Any]:
        gaps = self.rule.gaps

        def propose(trials: int) -> Any:
            x = _shares_from_logs(_log_gammas(rng, (trials, len(gaps)), self.shapes) - np.log(gaps))
            return x[_log_acceptance(x, gaps, self.shapes.sum()) > -rng.standard_exponential(trials)]

        return [_accepted(propose, count, len(gaps))]
