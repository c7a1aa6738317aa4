"""Standard laws: a variable that is a monotone map of one of these needs no table.

Each has `draw(rng, shape, *arguments)`. Some have `tail(u, upper, *arguments)`, which is P(U <= u) or with `upper`
P(U > u), and its inverse `quantile(q, upper, *arguments)`; on the integers, that need only be a fair guess.
"""

from typing import Any

import numpy as np
from scipy import special

from symfam.numerics.exact import _every, _least, _most

# NumPy's generators of counts are exact, and fit in int64, below this mean.
_LARGEST_MEAN = 1e12


class _NormalLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, mean: Any, sd: Any) -> Any:
        return rng.normal(mean, sd, shape)

    @staticmethod
    def tail(u: Any, upper: bool, mean: Any, sd: Any) -> Any:
        return special.ndtr((mean - u if upper else u - mean) / sd)

    @staticmethod
    def quantile(q: Any, upper: bool, mean: Any, sd: Any) -> Any:
        return mean + (-sd if upper else sd) * special.ndtri(q)


class _ExponentialLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, rate: Any) -> Any:
        return rng.standard_exponential(shape) * (1 / rate)

    @staticmethod
    def tail(u: Any, upper: bool, rate: Any) -> Any:
        return np.exp(-rate * u) if upper else -np.expm1(-rate * u)

    @staticmethod
    def quantile(q: Any, upper: bool, rate: Any) -> Any:
        return (np.log(q) if upper else np.log1p(-q)) / -rate


class _GammaLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, rate: Any) -> Any:
        return rng.gamma(a, 1 / rate, shape)

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, rate: Any) -> Any:
        return (special.gammaincc if upper else special.gammainc)(a, rate * u)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, rate: Any) -> Any:
        return (special.gammainccinv if upper else special.gammaincinv)(a, q) / rate


class _BetaLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        return rng.beta(a, b, shape)

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        return (special.betaincc if upper else special.betainc)(a, b, u)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, b: Any) -> Any:
        return (special.betainccinv if upper else special.betaincinv)(a, b, q)


def _beta_tail(a: Any, b: Any, u: Any, rest: Any, upper: bool) -> Any:
    """The beta's tail at u, from whichever of u and `rest` = 1 - u is the smaller, and so has all its digits."""
    if _most(u) <= 0.999:
        return _BetaLaw.tail(u, upper, a, b)
    return np.where(u <= 0.999, _BetaLaw.tail(u, upper, a, b), _BetaLaw.tail(rest, not upper, b, a))


class _BetaPrimeLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        if min(_least(a), _least(b)) > 0.05:
            return rng.standard_gamma(a, shape) / rng.standard_gamma(b, shape)
        # A gamma of small shape underflows. It is one of the next shape times a power of a uniform variable.
        logs = [np.log(rng.standard_gamma(s + 1, shape)) - rng.standard_exponential(shape) / s for s in (a, b)]
        return np.exp(logs[0] - logs[1])

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        return _beta_tail(a, b, 1 / (1 + 1 / u), 1 / (1 + u), upper)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, b: Any) -> Any:
        return _BetaLaw.quantile(q, upper, a, b) / _BetaLaw.quantile(q, not upper, b, a)


class _TruncatedExponentialLaw:
    """Density exp(slope u) on a finite interval. Formulas start from the heavy end, so that nothing overflows."""

    @classmethod
    def draw(cls, rng: Any, shape: Any, slope: Any, low: Any, high: Any) -> Any:
        return cls.quantile(rng.random(shape), False, slope, low, high)

    @staticmethod
    def tail(u: Any, upper: bool, slope: Any, low: Any, high: Any) -> Any:
        part, rest, slope = (high - u, u - low, -slope) if upper else (u - low, high - u, slope)
        rate, length = np.maximum(abs(slope), 1e-150), high - low
        return np.expm1(-rate * part) / np.expm1(-rate * length) * np.exp(-np.maximum(slope, 0) * rest)

    @staticmethod
    def quantile(q: Any, upper: bool, slope: Any, low: Any, high: Any) -> Any:
        start, sign = (high, -1) if upper else (low, 1)
        slope, length = np.where(abs(slope) < 1e-150, 1e-150, sign * slope), high - low
        gentle = np.log1p(q * np.expm1(slope * length)) / slope
        if np.any(steep := slope * length > 700):
            gentle = np.where(steep, length + np.logaddexp(np.log(q), -slope * length) / slope, gentle)
        return start + sign * gentle


class _InverseGaussianLaw:
    """Density u**-1.5 exp(-(a u + b / u) / 2). At a = 0 it is Levy's."""

    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        if _least(a * b) > 1e-8:
            return rng.wald(np.sqrt(b / a), b, shape)
        y, root = rng.standard_normal(shape) ** 2, np.sqrt(a * b)  # the same method, with no cancellation
        u = 2 * b / (2 * root + y + np.sqrt(y * (y + 4 * root)))
        return np.where(rng.random(shape) * (b + root * u) <= b, u, b / (a * u))

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        rising, falling = np.sqrt(a / 2 * u), np.sqrt(b / 2 / u)
        z = rising - falling
        scale, far = np.exp(-z * z) / 2, special.erfcx(rising + falling)
        near = special.erfcx(abs(z))
        below, above = scale * (near + far), scale * (near - far)
        return np.where(z < 0, 1 - below, above) if upper else np.where(z < 0, below, 1 - above)


class _VonMisesLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, location: Any, concentration: Any, low: Any) -> Any:
        u = rng.vonmises(location - (low + np.pi), concentration, shape)
        u += low + np.pi
        return u


def _count_guess(q: Any, upper: bool, mean: Any, variance: Any) -> Any:
    return _NormalLaw.quantile(q, upper, mean, np.sqrt(variance))


def _rounded_normal(rng: Any, shape: Any, mean: Any, variance: Any, third: Any) -> Any:
    """A count with a huge variance, from three cumulants (Cornish-Fisher); the error is about 1 / variance."""
    z = rng.standard_normal(shape)
    return np.rint(mean + np.sqrt(variance) * z + third / variance * (z * z - 1) / 6)


class _PoissonLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, mean: Any) -> Any:
        if _most(mean) <= _LARGEST_MEAN:
            return rng.poisson(mean, shape)
        huge = np.greater(mean, _LARGEST_MEAN)
        return np.where(huge, _rounded_normal(rng, shape, mean, mean, mean), rng.poisson(mean * ~huge, shape))

    @staticmethod
    def tail(u: Any, upper: bool, mean: Any) -> Any:
        return _GammaLaw.tail(mean, not upper, u + 1, 1)

    @staticmethod
    def quantile(q: Any, upper: bool, mean: Any) -> Any:
        return _count_guess(q, upper, mean, mean)


class _BinomialLaw:
    """`rest` is 1 - p."""

    @staticmethod
    def draw(rng: Any, shape: Any, n: Any, p: Any, rest: Any) -> Any:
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
        return _count_guess(q, upper, n * p, n * p * rest)


class _NegativeBinomialLaw:
    """Mass gamma(u + r) p**u / u!, with `rest` = 1 - p."""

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
        return _count_guess(q, upper, r * p / rest, r * p / rest**2)


class _GeometricLaw:
    """The whole part of an exponential variable."""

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
