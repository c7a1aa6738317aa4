"""A GLM as a family for statsmodels. This is the only module that imports it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from scipy import optimize
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from symfam.algebra.analyze.roots import invert
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula
from symfam.inference.glm.formulas import GLM
from symfam.inference.glm.links import Canonical, Stretched
from symfam.inference.glm.response import ROUNDING, Free, Response
from symfam.inference.values import Values, values_of

_SAME_AVERAGE = 1e-12


def statsmodels_family(glm: GLM, link: Any, constants: Mapping[str, Any]) -> families.Family:
    """A dispersion constant that is left out is estimated, as statsmodels' `scale`. Otherwise the scale is one."""
    if not isinstance(link, links.Link | None):
        raise InputError(f"The link must be one of statsmodels' link objects, such as links.Log(), not {link!r:.60}.")
    space = glm._constants
    values = values_of(constants, space.symbols, "constant", complete=False)
    missing = [symbol for symbol in space.symbols if symbol not in values]
    if _is_fitted_as_shares(glm, values):
        one_trial, trials = dict.fromkeys(glm.ends[1].free_symbols, 1.0), values.get(glm.ends[1], 1)
        return Proportions(Response(glm, values | one_trial), link, trials if np.ndim(trials) else None)
    free = _dispersion_constant(glm, values)
    if unknown := [symbol for symbol in missing if not free or symbol != free[0]]:
        raise InputError(f"Give a value for the constant {unknown[-1]}.")
    response = Response(glm, values, free)
    return (EstimatedScale if missing else KnownScale)(response, link or _canonical_link(glm, values, response))


def _dispersion_constant(glm: GLM, values: Values) -> Free | None:
    """A constant that sets the dispersion, the dispersion's symbol, and the one in the other."""
    space, scale = glm._constants, sp.Dummy("scale", positive=True)
    for constant in sorted(space.symbols, key=values.__contains__):
        if glm._dispersion.has(constant) and not space[constant].discrete:
            for root in invert(glm._dispersion, scale, constant):
                if glm._region.agree(constant, root.xreplace({scale: glm._dispersion})):
                    return constant, scale, CompiledFormula([root])
    return None


def _is_fitted_as_shares(glm: GLM, values: Values) -> bool:
    """Whether y counts successes, in one trial or in a number of trials that goes with its row."""
    lower, upper = glm.ends
    others = [symbol for symbol in glm._constants.symbols if symbol != upper]
    trials = values.get(upper, 1)
    return bool(
        glm.discrete
        and lower == 0
        and (upper == 1 or upper.is_Symbol)
        and (np.ndim(trials) or trials == 1)
        and all(symbol in values and not np.ndim(values[symbol]) for symbol in others)
        and glm.closed_form
        and glm._region.agree(glm._variance, glm.mu * (1 - glm.mu / upper))
    )


def _canonical_link(glm: GLM, values: Values, response: Response) -> links.Link:
    if not glm.closed_form:
        return Canonical(response)
    if glm._link == sp.log(glm.mu):
        return links.Log()  # Only this class is allowed an exposure.
    by_row = [symbol for symbol, value in values.items() if np.ndim(value)]
    if by_row and not sp.Tuple(glm._link, *glm.ends).has(*by_row):
        # Any row's constants give the same link, which then serves for new rows too.
        return Canonical(Response(glm, values | {c: np.ravel(values[c])[0] for c in by_row}, response.free))
    return Canonical(response)


class EstimatedScale(families.Family):
    safe_links = links = (
        links.Link,
    )  # A mean that leaves its range is an error here, which needs no warning before it.

    def __init__(self, response: Response, link: Any) -> None:
        self.response, self.valid = response, [response.lower, response.upper]
        self._saturated = (np.empty(0), np.empty(0))
        bounded = np.isfinite(response.lower).all() and np.isfinite(response.upper).all()
        if (
            isinstance(link, families.links.Logit)
            and bounded
            and not (np.all(response.lower == 0) and np.all(response.upper == 1))
        ):
            link = Stretched(link, response.lower, response.upper)
        families.Family.__init__(self, link, response)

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
        return self.response.deviance(np.asarray(endog, dtype=np.float64), self._best(endog), mu)

    def deviance(self, endog: Any, mu: Any, var_weights: Any = 1.0, freq_weights: Any = 1.0, scale: float = 1.0) -> Any:
        mu = self._null_corrected(endog, mu, var_weights * freq_weights)
        return families.Family.deviance(self, endog, mu, var_weights, freq_weights, scale)

    def loglike(self, endog: Any, mu: Any, var_weights: Any = 1.0, freq_weights: Any = 1.0, scale: float = 1.0) -> Any:
        mu = self._null_corrected(endog, mu, var_weights * freq_weights)
        return families.Family.loglike(self, endog, mu, var_weights, freq_weights, scale)

    def _null_corrected(self, y: np.ndarray, mu: np.ndarray, weights: Any) -> np.ndarray:
        """statsmodels takes the average of y for the fit of an intercept. With constants by row, that is not so."""
        if not self.response.rows or np.ptp(mu):
            return mu
        if abs(np.average(y - mu, weights=weights * np.ones(len(y)))) > _SAME_AVERAGE * np.abs(y).mean():
            return mu

        def means(intercept: float) -> np.ndarray:
            return self.fitted(np.full(len(y), intercept))

        def score(intercept: float) -> float:
            fitted = means(intercept)
            return np.sum(weights * (y - fitted) / (self.variance(fitted) * self.link.deriv(fitted)))

        def information(intercept: float) -> float:
            return np.sum(weights * self.weights(means(intercept)))

        try:
            start = np.median(self.link(self.starting_mu(y)))
            return means(optimize.newton(score, start, lambda at: -information(at), tol=1e-10, maxiter=200))
        except (ValueError, RuntimeError):
            raise ValueError("No fit of an intercept alone was found, for the null deviance.") from None

    def loglike_obs(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> np.ndarray:
        return self.response.log_density(endog, mu, scale / var_weights)

    def resid_anscombe(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> Any:
        raise NotImplementedError("There are no Anscombe residuals for a derived family; use resid_deviance.")

    def get_distribution(self, mu: np.ndarray, scale: float = 1.0, var_weights: Any = 1.0) -> Any:
        raise NotImplementedError("Use the family's to_scipy(), with the parameters from from_mean and from_natural.")


class KnownScale(EstimatedScale, families.Poisson):
    """statsmodels holds the scale at one only for three of its classes. So this derives from one, and overrides it."""

    def loglike_obs(self, endog: np.ndarray, mu: np.ndarray, var_weights: Any = 1.0, scale: float = 1.0) -> np.ndarray:
        if self.response.free:
            return self.response.log_density(endog, mu, self.response.dispersion * scale / var_weights)
        return var_weights / scale * self.response.log_density(endog, mu)


class Proportions(families.Binomial):
    """Successes in trials. statsmodels keeps the trials with their rows only for this class, whose mean is a share."""

    safe_links = links = (links.Link,)

    n: Any

    def __init__(self, one_trial: Response, link: Any, trials: np.ndarray | None) -> None:
        # A base measure can shift the natural parameter away from the log-odds.
        shifted = link is None and abs(one_trial.natural(0.5)[0]) > ROUNDING
        super().__init__(Canonical(one_trial) if shifted else link)
        self._trials, self._shares = trials, np.empty(0)

    def initialize(self, endog: np.ndarray, freq_weights: Any) -> tuple[np.ndarray, np.ndarray]:
        if np.may_share_memory(endog, self._shares):  # The null model is given the shares of the full one.
            return endog, self.n * np.ones(len(endog))
        if self._trials is not None:
            endog = self._paired(endog, self._trials)
        if not np.all((endog >= 0) & (endog.ndim > 1 or endog <= 1)):
            raise ValueError("y is outside the support. Give the number of trials, or successes and failures.")
        if endog.ndim > 1 and not endog.any(axis=1).all():
            raise ValueError(f"Row {endog.any(axis=1).argmin()} has no trials. Leave it out.")
        self.n = 1
        shares, trials = super().initialize(endog, freq_weights)
        self._shares = shares if endog.ndim > 1 else np.empty(0)
        return shares, trials

    @staticmethod
    def _paired(endog: np.ndarray, trials: np.ndarray) -> np.ndarray:
        if len(endog) != len(trials):
            raise ValueError(
                f"There are {len(trials)} numbers of trials for {len(endog)} rows. "
                "Leave them out, and give y as two columns: successes and failures."
            )
        paired = endog if endog.ndim > 1 else np.c_[endog, trials - endog]
        if np.any(paired % 1) or np.any(paired.sum(axis=1) != trials):
            raise ValueError("y must count the successes in the trials that were given.")
        return paired
