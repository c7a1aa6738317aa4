"""The mean, variance and deviance of a GLM's response, in numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symfam.inference.compiled import CompiledFormula
from symfam.inference.glm.formulas import GLM
from symfam.inference.values import Values, as_floats, keywords

ROUNDING = 1e-15
_TINY = 1e-100
_ADVICE = "Take a link that keeps the mean in its range, or give start_params."

Free = tuple[sp.Symbol, sp.Symbol, CompiledFormula]


class Response:
    """The generated functions, at these constants and in the mean. `free` gives a dispersion constant at a scale."""

    def __init__(self, glm: GLM, values: Values, free: Free | None = None) -> None:
        self.family, self._given, self.free, self._symbols = glm.canonical, values, free, glm._constants.symbols
        self.discrete, self._x = glm.discrete, glm._x
        self._unit = unit = self._values(1.0) | values if free else values
        self.rows = np.broadcast_shapes(*map(np.shape, values.values()))
        self.constants = keywords(unit, self._symbols)
        self.family.numeric().in_natural_space([0.0], **self.constants)
        self.lower, self.upper, self.dispersion = (
            float(value) if value.is_number else as_floats(CompiledFormula([value])(unit)[0])
            for value in (*glm.ends, glm._dispersion)
        )
        self._third = self.family.moments.cumulant(0, 0, 0)
        self._known: list[tuple[np.ndarray, np.ndarray]] = []

    def _values(self, scale: Any) -> Values:
        assert self.free
        constant, symbol, solved = self.free
        return self._given | {constant: solved(self._given | {symbol: scale})[0]}

    def check_rows(self, column: Any) -> None:
        if np.prod(self.rows) > 1 and np.shape(column) != self.rows:
            raise ValueError(
                f"The family has constants for each of {self.rows[0]} rows, but is asked about {np.size(column)}. "
                "For other rows, make a family with their constants."
            )

    def mean(self, natural: Any) -> np.ndarray:
        self.check_rows(natural)
        natural = np.asarray(natural, dtype=np.float64)[..., np.newaxis]
        try:
            mean = self.family.numeric().mean_T(natural, **self.constants)[..., 0]
        except ValueError as error:
            raise ValueError(f"The linear predictor left the canonical link's range. {_ADVICE} ({error})") from None
        return self._remember(mean, natural)

    def natural(self, mean: Any) -> np.ndarray:
        """With its coordinate on a last axis. One step of a fit asks several times for the same means."""
        mean = np.asarray(mean if np.ndim(mean) else np.full(self.rows, mean), dtype=np.float64)
        self.check_rows(mean)
        for known, natural in self._known:
            if np.array_equal(known, mean):
                return natural
        natural = self.family.numeric().from_mean(self.inside(mean)[..., np.newaxis], **self.constants)
        self._remember(mean, natural)
        return natural

    def _remember(self, mean: np.ndarray, natural: np.ndarray) -> np.ndarray:
        self._known = [(mean.copy(), natural), *self._known[:1]]
        return mean

    def inside(self, mean: np.ndarray) -> np.ndarray:
        """A mean that has been rounded to an end of its range is moved off it."""
        if not np.all((mean >= self.lower) & (mean <= self.upper)):
            raise ValueError(
                f"A fitted mean left the range of the means, ({np.min(self.lower)}, {np.max(self.upper)}). {_ADVICE}"
            )
        lower, upper = (np.where(np.isinf(end), 0, np.abs(end) * ROUNDING + _TINY) for end in (self.lower, self.upper))
        return np.clip(mean, self.lower + lower, self.upper - upper)

    def __call__(self, mean: Any) -> np.ndarray:
        """The variance, as statsmodels asks for it."""
        return self.family.numeric().cov_T(self.natural(mean), **self.constants)[..., 0, 0]

    def deriv(self, mean: Any) -> np.ndarray:
        """The slope of the variance in the mean: the third cumulant over the second."""
        natural, derivation = self.natural(mean), self.family.moments.derivation
        if derivation.closed_form:
            return CompiledFormula([self._third])(self._unit | {derivation.natural[0]: natural[..., 0]})[0] / self(mean)
        step = 1e-4 / np.sqrt(self(mean))[..., np.newaxis]
        above, below = (self.family.numeric().cov_T(natural + s, **self.constants)[..., 0] for s in (step, -step))
        return ((above - below) / (2 * step))[..., 0] / self(mean)

    def log_density(self, y: Any, mean: Any, scale: Any = None) -> np.ndarray:
        module = self.family.numeric()
        if scale is not None:
            constants = keywords(self._values(scale), self._symbols)
            natural = module.from_mean(self.inside(mean)[..., np.newaxis], **constants)
            return module.logpdf_natural(y, natural, **constants)
        natural = self.natural(mean)
        logs = module.logpdf_natural(y, natural, **self.constants)
        if not self.discrete or np.isfinite(logs).all():
            return logs
        # A rate lies between the counts. Like statsmodels, continue the formula of the probabilities there.
        with np.errstate(all="ignore"):
            log_h = CompiledFormula([self.family.moments.derivation.factorization.log_h])(self._unit | {self._x: y})[0]
        continued = log_h + y * natural[..., 0] - module.log_partition(natural, **self.constants)
        return np.where(np.isfinite(logs), logs, continued)

    def saturated(self, y: np.ndarray) -> np.ndarray:
        """The member whose mean is each observation. At an end of a discrete support there is none: any will do."""
        if y.ndim > 1:
            raise ValueError("y must be one column. For successes and failures, leave the number of trials out.")
        self.check_rows(y)
        module, extreme = self.family.numeric(), self._is_extreme(y)
        if not self.discrete or np.isfinite(self.upper).all():
            module.sufficient_statistics(y, **self.constants)
        elif not (within := y >= self.lower).all():  # Counts with no upper end may be given as rates.
            raise ValueError(f"Observation {within.argmin()} is outside the support: {y[within.argmin()]}.")
        if extreme.any():
            if not self.discrete:
                raise ValueError("An observation is at an end of the support, where its likelihood has no maximum.")
            inward = np.minimum(1, (self.upper - self.lower) / 2)
            y = np.where(extreme, y + np.where(y <= self.lower, inward, -inward), y)
        return module.from_mean(y[..., np.newaxis], **self.constants)

    def _is_extreme(self, y: np.ndarray) -> np.ndarray:
        return (y <= self.lower) | (y >= self.upper)

    def deviance(self, y: np.ndarray, saturated: np.ndarray, mean: Any) -> np.ndarray:
        """Twice the divergence from the saturated member, which at an end of the support is a point mass."""
        module, natural = self.family.numeric(), self.natural(np.broadcast_to(mean, y.shape))
        lost = module.kl_natural(saturated, natural, **self.constants)
        if (extreme := self._is_extreme(y)).any():
            lost = np.where(extreme, -module.logpdf_natural(y, natural, **self.constants), lost)
        return 2 * lost
