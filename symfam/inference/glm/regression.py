"""A GLM as a family for statsmodels. This is the only module that imports it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from symfam.algebra.roots import invert
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula as Formula
from symfam.inference.glm.formulas import GLM
from symfam.inference.values import Values, as_floats, keywords, values_of

_ROUNDING = 1e-15
_TINY = 1e-100


def statsmodels_family(glm: GLM, link: Any, constants: Mapping[str, Any]) -> families.Family:
    """A dispersion constant that is left out is estimated, as statsmodels' `scale`. Otherwise the scale is one."""
    if not isinstance(link, links.Link | None):
        raise InputError(f"The link must be one of statsmodels' link objects, such as links.Log(), not {link!r:.60}.")
    space = glm._constants
    values = values_of(constants, space.symbols, "constant", complete=False)
    missing = [symbol for symbol in space.symbols if symbol not in values]
    if not missing:
        return KnownScale(_Response(glm, values), link)
    scale = sp.Dummy("scale", positive=True)
    free = len(missing) == 1 and glm._dispersion.has(*missing) and not space[missing[0]].discrete
    roots = invert(glm._dispersion, scale, missing[0]) if free else ()
    if not (
        right := [root for root in roots if glm._region.agree(missing[0], root.xreplace({scale: glm._dispersion}))]
    ):
        raise InputError(f"Give a value for the constant {missing[-1]}.")
    return EstimatedScale(_Response(glm, values, (missing[0], scale, Formula(right[:1]))), link)


class _Response:
    """The generated functions, at these constants and in the mean. `free` gives a dispersion constant at a scale."""

    def __init__(self, glm: GLM, values: Values, free: tuple[sp.Symbol, sp.Symbol, Formula] | None = None) -> None:
        self.family, self._given, self._free, self._symbols = glm.canonical, values, free, glm._constants.symbols
        self.discrete, unit = glm.discrete, self._values(1.0)
        self.constants = keywords(unit, self._symbols)
        self.family.numeric().in_natural_space([0.0], **self.constants)
        self.lower, self.upper, self.dispersion = (
            float(value) if value.is_number else as_floats(Formula([value])(unit)[0])
            for value in (*glm.ends, glm._dispersion)
        )
        self._third = self.family.moments.cumulant(0, 0, 0)
        self._known: list[tuple[np.ndarray, np.ndarray]] = []

    def _values(self, scale: Any) -> Values:
        if not self._free:
            return self._given
        constant, symbol, solved = self._free
        return self._given | {constant: solved(self._given | {symbol: scale})[0]}

    def mean(self, natural: Any) -> np.ndarray:
        natural = np.asarray(natural, dtype=np.float64)[..., np.newaxis]
        try:
            mean = self.family.numeric().mean_T(natural, **self.constants)[..., 0]
        except ValueError as error:
            raise ValueError(f"The linear predictor left the canonical link's range. {_ADVICE} ({error})") from None
        return self._remember(mean, natural)

    def natural(self, mean: Any) -> np.ndarray:
        """With its coordinate on a last axis. One step of a fit asks several times for the same means."""
        mean = np.asarray(mean, dtype=np.float64)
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
        lower, upper = (np.where(np.isinf(end), 0, np.abs(end) * _ROUNDING + _TINY) for end in (self.lower, self.upper))
        return np.clip(mean, self.lower + lower, self.upper - upper)

    def __call__(self, mean: Any) -> np.ndarray:
        """The variance, as statsmodels asks for it."""
        return self.family.numeric().cov_T(self.natural(mean), **self.constants)[..., 0, 0]

    def deriv(self, mean: Any) -> np.ndarray:
        """The slope of the variance in the mean: the third cumulant over the second."""
        natural, derivation = self.natural(mean), self.family.moments.derivation
        if derivation.closed_form:
            return Formula([self._third])(self._values(1.0) | {derivation.natural[0]: natural[..., 0]})[0] / self(mean)
        step = 1e-4 / np.sqrt(self(mean))[..., np.newaxis]
        above, below = (self.family.numeric().cov_T(natural + s, **self.constants)[..., 0] for s in (step, -step))
        return ((above - below) / (2 * step))[..., 0] / self(mean)

    def log_density(self, y: Any, mean: Any, scale: Any = None) -> np.ndarray:
        module = self.family.numeric()
        if scale is None:
            return module.logpdf_natural(y, self.natural(mean), **self.constants)
        constants = keywords(self._values(scale), self._symbols)
        return module.logpdf_natural(y, module.from_mean(self.inside(mean)[..., np.newaxis], **constants), **constants)

    def saturated(self, y: np.ndarray) -> np.ndarray:
        """The greatest log-density of each observation: zero at an end of a discrete support."""
        module = self.family.numeric()
        module.sufficient_statistics(y, **self.constants)
        extreme = (y <= self.lower) | (y >= self.upper)
        if np.any(extreme) and not self.discrete:
            raise ValueError("An observation is at an end of the support, where its likelihood has no maximum.")
        middle = (
            np.where(
                np.isinf(self.upper),
                self.lower + 1,
                np.where(np.isinf(self.lower), self.upper - 1, self.lower / 2 + self.upper / 2),
            )
            if self.discrete and np.any(extreme)
            else 0
        )
        natural = module.from_mean(np.where(extreme, middle, y)[..., np.newaxis], **self.constants)
        return np.where(extreme, 0.0, module.logpdf_natural(y, natural, **self.constants))


_ADVICE = "Take a link that keeps the mean in its range, or give start_params."


class Canonical(links.Link):
    def __init__(self, response: _Response) -> None:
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


class EstimatedScale(families.Family):
    safe_links = links = (
        links.Link,
    )  # A mean that leaves its range is an error here, which needs no warning before it.

    def __init__(self, response: _Response, link: Any) -> None:
        self.response, self.valid = response, [response.lower, response.upper]
        self._saturated = (np.empty(0), np.empty(0))
        bounded = np.isfinite(response.lower).all() and np.isfinite(response.upper).all()
        if (
            isinstance(link, families.links.Logit)
            and bounded
            and not (np.all(response.lower == 0) and np.all(response.upper == 1))
        ):
            link = Stretched(link, response.lower, response.upper)
        families.Family.__init__(self, link or Canonical(response), response)

    def starting_mu(self, y: np.ndarray) -> np.ndarray:
        lower, upper = self.response.lower, self.response.upper
        bounded = np.isfinite(lower).all() and np.isfinite(upper).all()
        self._best(y)
        return (y + ((lower + upper) / 2 if bounded and self.response.discrete else y.mean())) / 2

    def _best(self, y: np.ndarray) -> np.ndarray:
        if not np.array_equal(self._saturated[0], y):
            self._saturated = np.array(y), self.response.saturated(np.asarray(y, dtype=np.float64))
        return self._saturated[1]

    def _resid_dev(self, endog: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * (self._best(endog) - self.response.log_density(endog, mu))

    def loglike_obs(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> np.ndarray:
        return self.response.log_density(endog, mu, scale / var_weights)

    def resid_anscombe(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> Any:
        raise NotImplementedError("There are no Anscombe residuals for a derived family; use resid_deviance.")

    def get_distribution(self, mu: np.ndarray, scale: float = 1.0, var_weights: Any = 1.0) -> Any:
        raise NotImplementedError("Use the family's to_scipy(), with the parameters from from_mean and from_natural.")


class KnownScale(EstimatedScale, families.Poisson):
    """statsmodels holds the scale at one only for three of its classes. So this derives from one, and overrides it."""

    def loglike_obs(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> np.ndarray:
        return var_weights / scale * self.response.log_density(endog, mu)
