"""Standard laws on the integers, with the methods of those in `laws`. A `quantile` here is only a fair guess."""

import math
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.evaluation import _every, _least, _most
from symfam.runtime.sample.laws import _beta_tail, _ExponentialLaw, _GammaLaw, _narrowed, _NormalLaw, _or_nan

# NumPy's generators of counts are exact, and fit in int64, below this mean.
_LARGEST_MEAN = 1e12


def _cornish_fisher(z: Any, mean: Any, variance: Any, third: Any) -> Any:
    """The count at a normal score, from three cumulants. The error is about 1 / variance."""
    return np.rint(mean + np.sqrt(variance) * z + third / (variance + 1e-300) * (z * z - 1) / 6)


def _count_guess(q: Any, upper: bool, *cumulants: Any) -> Any:
    return _cornish_fisher(_NormalLaw.quantile(q, upper, 0, 1), *cumulants)


def _binomial_entropy(mean: float, p: float, rest: float) -> float:
    """With p = 0 it is Poisson's. Masses are taken relative to the mode's, from the ratios of neighbours."""
    variance = mean * rest
    if not variance:
        return 0.0
    if variance > 2e5:  # Edgeworth's series; the next term is below 1e-12 of it
        return (math.log(2 * math.pi * math.e) + math.log(variance) - (rest - p) ** 2 / variance / 6) / 2
    mode, reach = math.floor(mean + p), int(9 * variance**0.5) + 12
    trials = round(min(mean / p, 1e18)) if p else math.inf
    first, last = max(mode - reach, 0), min(mode + reach, trials)
    # The first ratio, to a count below the window, is a factor of all the masses: any number will do.
    k = np.arange(first, last + 1, dtype=np.float64)
    k[0] = first or 0.5
    log_w = np.add.accumulate(np.log((mean + p) / rest / k - p / rest))
    log_w -= log_w[mode - first]
    w = np.exp(log_w)
    w[mode - first] = 0
    others = np.add.reduce(w)
    return math.log1p(others) - w.dot(log_w if mean > 1e-300 else np.fmax(log_w, -800)) / (1 + others)


def _count_entropy(mean: Any, p: Any, rest: Any) -> Any:
    if type(mean) is not np.ndarray:
        return np.float64(_binomial_entropy(float(mean), float(p), float(rest)))
    return np.vectorize(_binomial_entropy, otypes=[float])(mean, p, rest)


class _PoissonLaw:
    @staticmethod
    def scales(u: Any, mean: Any) -> Any:
        """A map of a count is exact as long as floats hold every count."""
        of_count, of_mean = _narrowed(u, u, mean)
        return np.where(u < 2**53, np.inf, of_count), of_mean

    @staticmethod
    def draw(rng: Any, shape: Any, mean: Any) -> Any:
        if _most(mean) <= _LARGEST_MEAN:
            return rng.poisson(mean, shape)
        huge = np.greater(mean, _LARGEST_MEAN)
        return np.where(
            huge, _cornish_fisher(rng.standard_normal(shape), mean, mean, mean), rng.poisson(mean * ~huge, shape)
        )

    @staticmethod
    def tail(u: Any, upper: bool, mean: Any) -> Any:
        return _GammaLaw.tail(mean, not upper, u, 1, step=1.0)

    @staticmethod
    def quantile(q: Any, upper: bool, mean: Any) -> Any:
        return _count_guess(q, upper, mean, mean, mean)

    @staticmethod
    def entropy(mean: Any) -> Any:
        return _count_entropy(mean, 0.0, 1.0)


class _BinomialLaw:
    """`rest` is 1 - p."""

    @staticmethod
    def scales(u: Any, n: Any, p: Any, rest: Any) -> Any:
        return np.inf, np.inf, *_narrowed(np.minimum(u, n - u), p, rest)

    @staticmethod
    def draw(rng: Any, shape: Any, n: Any, p: Any, rest: Any) -> Any:
        if _most(n) > 2**53:  # Where the variance is not huge too, the rarer outcome is nearly Poisson.
            variance, huge = n * p * rest, np.greater(n, 2**53)
            rare = _PoissonLaw.draw(rng, shape, n * np.minimum(p, rest))
            wide = _cornish_fisher(rng.standard_normal(shape), n * p, variance, variance * (rest - p))
            found = np.where(variance > 1e8, wide, np.where(p <= rest, rare, n - rare))
            return np.where(huge, found, _BinomialLaw.draw(rng, shape, n * ~huge, p, rest))
        n = n.astype(np.int64) if type(n) is np.ndarray else int(n)
        if _most(p) <= 0.999:
            return rng.binomial(n, p, shape)
        rare = rng.binomial(n, np.minimum(p, rest), shape)
        return np.where(p <= rest, rare, n - rare)

    @staticmethod
    def tail(u: Any, upper: bool, n: Any, p: Any, rest: Any) -> Any:
        # SciPy's betainc is several times as fast as its complement.
        return _beta_tail(u + 1, n - u, p, rest, False) if upper else _beta_tail(n - u, u + 1, rest, p, False)

    @staticmethod
    def quantile(q: Any, upper: bool, n: Any, p: Any, rest: Any) -> Any:
        return _count_guess(q, upper, n * p, n * p * rest, n * p * rest * (rest - p))

    @staticmethod
    def entropy(n: Any, p: Any, rest: Any) -> Any:
        """Successes and failures have the same, so the rarer is counted."""
        p, rest = (np.minimum(p, rest), np.maximum(p, rest)) if type(p) is np.ndarray else sorted((p, rest))
        return _count_entropy(n * p, p, rest)


class _NegativeBinomialLaw:
    """Mass gamma(u + r) p**u / u!, with `rest` = 1 - p."""

    @staticmethod
    def scales(u: Any, r: Any, p: Any, rest: Any) -> Any:
        return np.inf, *_narrowed(np.minimum(u, r), r, p, rest)

    @staticmethod
    def draw(rng: Any, shape: Any, r: Any, p: Any, rest: Any) -> Any:
        if _every((p > 1e-3) & (r < 1e-3 * _LARGEST_MEAN * rest) & (rest > 1e-9)):
            return rng.negative_binomial(r, rest, shape)
        return _PoissonLaw.draw(rng, shape, np.asarray(rng.standard_gamma(r, shape) * (p / rest)))

    @staticmethod
    def tail(u: Any, upper: bool, r: Any, p: Any, rest: Any) -> Any:
        return _beta_tail(u + 1, r, p, rest, False) if upper else _beta_tail(r, u + 1, rest, p, False)

    @staticmethod
    def quantile(q: Any, upper: bool, r: Any, p: Any, rest: Any) -> Any:
        return _count_guess(q, upper, r * p / rest, r * p / rest**2, r * p * (1 + p) / rest**3)


class _GeometricLaw:
    """The whole part of an exponential variable."""

    @staticmethod
    def scales(u: Any, rate: Any) -> Any:
        return np.inf, rate

    @staticmethod
    def draw(rng: Any, shape: Any, rate: Any) -> Any:
        return np.floor(_ExponentialLaw.draw(rng, shape, rate))

    @staticmethod
    def tail(u: Any, upper: bool, rate: Any) -> Any:
        return _ExponentialLaw.tail(u + 1, upper, rate)

    @staticmethod
    def quantile(q: Any, upper: bool, rate: Any) -> Any:
        return np.floor(_ExponentialLaw.quantile(q, upper, rate))


class _LogSeriesLaw:
    """A mixture of geometric laws (Kemp). `log_rest` is log(1 - p)."""

    @staticmethod
    def draw(rng: Any, shape: Any, p: Any, log_rest: Any) -> Any:
        if _most(p) < 0.999:
            return rng.logseries(p, shape)
        return 1 + _GeometricLaw.draw(rng, shape, -np.log1p(-np.exp(log_rest * rng.random(shape))))


class _ZetaLaw:
    @staticmethod
    def scales(u: Any, s: Any) -> Any:
        return np.inf, s - 1

    @staticmethod
    def draw(rng: Any, shape: Any, s: Any) -> Any:
        if _least(s) > 1.7:
            return rng.zipf(s, shape)
        # NumPy's method (Devroye's rejection from a Pareto law), without its cut at the largest int64.
        a, u = np.broadcast_to(s - 1, shape), np.zeros(shape)
        while (missing := u == 0).any():
            b = a[missing]
            trial = np.floor(np.exp(rng.standard_exponential(b.shape) / b))  # infinite beyond the range of floats
            ratio = np.where(trial < 1e20, trial * np.expm1(-b * np.log1p(1 / trial)), -b)
            u[missing] = np.where(rng.random(b.shape) * ratio >= np.expm1(-b * np.log(2)), trial, 0)
        return u

    @staticmethod
    def tail(u: Any, upper: bool, s: Any) -> Any:
        beyond = special.zeta(s, u + 1) / special.zeta(s)
        return beyond if upper else _or_nan(beyond < 0.999, 1 - beyond)

    @staticmethod
    def quantile(q: Any, upper: bool, s: Any) -> Any:
        return ((q if upper else 1 - q) * (s - 1) * special.zeta(s)) ** (1 / (1 - s))
