"""Standard laws: a variable that is a monotone map of one of these needs no table.

Each has `draw(rng, shape, *arguments)`. Some have `tail(u, upper, *arguments)`, which is P(U <= u) or with `upper`
P(U > u), and its inverse `quantile(q, upper, *arguments)`. A tail is NaN where it would lose digits. `scales` gives,
for u and for each argument, a change that moves the logarithm of no tail by more than about 700. A law with a
`log_tail` is explicit throughout, and its quantiles need no check. One with a `log_draw` gives the
logarithms of draws where its arguments let them leave the range of floats, and otherwise None. Where they let draws
crowd onto a few floats, a `fine_draw` gives numbers that do not, and `from_fine` maps those back in any arithmetic.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.precision.double_double import _Double
from symfam.runtime.precision.evaluation import _every, _least, _most
from symfam.runtime.precision.functions import _log1mexp, exp, expit, log
from symfam.runtime.precision.stirling import _deviance
from symfam.runtime.precision.wide_digits import _Wide

# Where both shapes of a beta pass this, SciPy's tail has lost its tenth digit and an expansion has gained it.
_LARGE_BETA = 3e7

# On an interval this many standard deviations out, or this few wide, a normal is exponential, and its tails cancel.
_FAR_OUT = 1e4
_SLIVER = 1e-5

# Above this shape, less than 1e-15 of a gamma law underflows.
_SMALL_SHAPE = 0.05
# Above this shape, a gamma law spans too few floats, and its logarithm is normal to ten digits.
_HUGE_SHAPE = 1e20
# A beta's draws crowd where more than about this share of them round to one.
_CROWDED = 1e-4


def _or_nan(holds: Any, value: Any) -> Any:
    return np.where(holds, value, np.nan)


class _NormalLaw:
    @staticmethod
    def scales(u: Any, mean: Any, sd: Any) -> Any:
        return 18 * sd + abs(u - mean) / 2, 18 * sd, sd / 2

    @staticmethod
    def draw(rng: Any, shape: Any, mean: Any, sd: Any) -> Any:
        return rng.normal(mean, sd, shape)

    @staticmethod
    def tail(u: Any, upper: bool, mean: Any, sd: Any) -> Any:
        return special.ndtr((mean - u if upper else u - mean) / sd)

    @staticmethod
    def log_tail(u: Any, upper: bool, mean: Any, sd: Any) -> Any:
        return special.log_ndtr((mean - u if upper else u - mean) / sd)

    @staticmethod
    def quantile(q: Any, upper: bool, mean: Any, sd: Any) -> Any:
        return mean + (-sd if upper else sd) * special.ndtri(q)


class _ExponentialLaw:
    @staticmethod
    def scales(u: Any, rate: Any) -> Any:
        return (abs(u) + 1e-290 / rate) * (1 + 100 / (1 + rate * abs(u))), rate

    @staticmethod
    def draw(rng: Any, shape: Any, rate: Any) -> Any:
        return rng.standard_exponential(shape) * (1 / rate)

    @staticmethod
    def tail(u: Any, upper: bool, rate: Any) -> Any:
        return np.exp(-rate * u) if upper else -np.expm1(-rate * u)

    @staticmethod
    def log_tail(u: Any, upper: bool, rate: Any) -> Any:
        return -rate * u if upper else _log1mexp(-_or_nan(rate * u > 1e-280, rate * u))

    @staticmethod
    def quantile(q: Any, upper: bool, rate: Any) -> Any:
        return (np.log(q) if upper else np.log1p(-q)) / -rate


def _narrowed(shape: Any, *values: Any) -> list[Any]:
    """The scales of a law whose relative width goes as one over the root of a shape."""
    share = 18 / (18 + np.sqrt(shape))
    return [share * value for value in values]


def _large_gamma_tail(upper: bool, u: Any, a: Any, rate: Any, step: float) -> Any:
    """Temme's uniform expansion (DLMF 8.12), to two terms. Beyond an eta of 0.13 the smaller tail underflows."""
    z, shape = _Double(u) * rate, _Double(a) + step
    a, fall, side = shape.high, _deviance(shape, z), np.where((z - shape).high < 0, -1, 1)
    eta = np.clip(side * np.sqrt(2 * fall / a), -0.2, 0.2)
    first = np.polyval([1 / 25515, -139 / 777600, 1 / 2835, 1 / 864, -2 / 135, 1 / 12, -1 / 3], eta)
    series = first + np.polyval([-77 / 77760, 1 / 378, -1 / 288, -1 / 540], eta) / a
    small = np.exp(-fall) * (special.erfcx(np.sqrt(fall)) / 2 + side * series / np.sqrt(2 * np.pi * a))
    return np.where((side > 0) == upper, small, 1 - small)


def _log_gamma_draw(rng: Any, shape: Any, a: Any) -> Any:
    """A gamma variable is one of the next shape times a power of a uniform variable."""
    return np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a


def _log_relative_draw(rng: Any, shape: Any, a: Any) -> Any:
    """The logarithm of a gamma variable over its mean."""
    return np.where(
        a > _HUGE_SHAPE, rng.standard_normal(shape) / np.sqrt(a), _log_gamma_draw(rng, shape, a) - np.log(a)
    )


def _log_odds_draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
    """The logarithm of a ratio of gamma variables, if either could underflow."""
    if min(_least(a), _least(b)) > _SMALL_SHAPE:
        return None
    return _log_gamma_draw(rng, shape, a) - _log_gamma_draw(rng, shape, b)


class _GammaLaw:
    @staticmethod
    def scales(u: Any, a: Any, rate: Any) -> Any:
        return _narrowed(a, u, a, rate)

    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, rate: Any) -> Any:
        """A small shape gives draws that underflow. They stay positive, since a later variable may divide by them."""
        logs = _GammaLaw.log_draw(rng, shape, a, rate)
        return rng.gamma(a, 1 / rate, shape) if logs is None else np.maximum(np.exp(logs), 5e-324)

    @staticmethod
    def log_draw(rng: Any, shape: Any, a: Any, rate: Any) -> Any:
        return None if _least(a) > _SMALL_SHAPE else _log_gamma_draw(rng, shape, a) - np.log(rate)

    @staticmethod
    def fine_draw(rng: Any, shape: Any, a: Any, rate: Any) -> Any:
        return _log_relative_draw(rng, shape, a) if _most(a) > _HUGE_SHAPE else None

    @staticmethod
    def from_fine(w: Any, a: Any, rate: Any) -> Any:
        return exp(w) * a / rate

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, rate: Any, step: float = 0.0) -> Any:
        """At the shape a + step, which may be no float. SciPy's function loses digits from shapes of 3e5 on."""
        z = rate * u
        found = (special.gammaincc if upper else special.gammainc)(
            a + step, z if _least(z) > 1e-300 else _or_nan((z > 1e-300) | (u == 0), z)
        )
        return _patched(found, a > 1e5, partial(_large_gamma_tail, upper, step=step), u, a, rate)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, rate: Any) -> Any:
        return (special.gammainccinv if upper else special.gammaincinv)(a, q) / rate


def _large_beta_tail(upper: bool, gap: Any, a: Any, b: Any) -> Any:
    """Temme's uniform expansion (DLMF 8.18), to one term, at the u with (a + b) u - a = `gap`.

    The fall of the kernel from its peak is w**2 (1 + w bend) / 2, with w the gap in standard deviations.
    """
    spread = 1 / np.sqrt(1 / a + 1 / b)
    w, series = np.clip(gap / spread, -40, 40), 2 / np.arange(9, 2, -1)
    bend = sum(slope * abs(slope) * spread * np.polyval(series, w * slope) for slope in (-spread / a, spread / b))
    root = np.sqrt(1 + w * bend)
    z, skew = abs(w) * root, np.where(w < 0, -bend, bend) / (root * (1 + root))
    small = np.exp(-z * z / 2) * (special.erfcx(z / np.sqrt(2)) / 2 + skew / np.sqrt(2 * np.pi))
    return np.where((w < 0) != upper, small, 1 - small)


class _BetaLaw:
    @staticmethod
    def scales(u: Any, a: Any, b: Any) -> Any:
        return _narrowed(np.minimum(a, b), np.minimum(u, 1 - u), a, b)

    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        return rng.beta(a, b, shape)

    @staticmethod
    def log_draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        return None if _least(a) > _SMALL_SHAPE else special.log_expit(_log_odds_draw(rng, shape, a, b))

    @staticmethod
    def fine_draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        if _most(np.minimum(a, b)) > _HUGE_SHAPE or _most((1e-16 * (1 + a / b)) ** np.minimum(b, 1)) > _CROWDED:
            return _log_relative_draw(rng, shape, a) - _log_relative_draw(rng, shape, b)
        return None

    @staticmethod
    def from_fine(w: Any, a: Any, b: Any) -> Any:
        return expit(w + log(a) - log(b))

    @staticmethod
    def fine_tiers() -> Any:
        """Ordinary shapes crowd too, and mpmath alone would be slow."""
        return (_Wide,)

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        """SciPy's function loses digits at large shapes, and at a subnormal u."""

        def expanded(u: Any, a: Any, b: Any) -> Any:
            return _large_beta_tail(upper, (_Double(u) * b + (_Double(u) - 1.0) * a).high, a, b)

        large = np.minimum(a, b) > _LARGE_BETA
        usable = ((u > 1e-307) | (u == 0)) & np.logical_not(large)
        found = (special.betaincc if upper else special.betainc)(a, b, u if _every(usable) else _or_nan(usable, u))
        return _patched(found, large, expanded, u, a, b)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, b: Any) -> Any:
        """At large shapes SciPy's is slow, and the normal's is as good a guess."""

        def normal(q: Any, a: Any, b: Any) -> Any:
            return (a + (-1 if upper else 1) * special.ndtri(q) / np.sqrt(1 / a + 1 / b)) / (a + b)

        large = np.minimum(a, b) > _LARGE_BETA
        found = (special.betainccinv if upper else special.betaincinv)(a, b, np.where(large, np.nan, q))
        return _patched(found, large, normal, q, a, b)


class _LaplaceLaw:
    @staticmethod
    def scales(u: Any, rate: Any) -> Any:
        return 700 / rate + abs(u), rate

    @staticmethod
    def draw(rng: Any, shape: Any, rate: Any) -> Any:
        return np.copysign(_ExponentialLaw.draw(rng, shape, rate), rng.random(shape) - 0.5)

    @staticmethod
    def tail(u: Any, upper: bool, rate: Any) -> Any:
        beyond = np.exp(-rate * abs(u)) / 2
        return np.where(u > 0 if upper else u < 0, beyond, 1 - beyond)

    @staticmethod
    def quantile(q: Any, upper: bool, rate: Any) -> Any:
        return np.copysign(np.log(2 * np.minimum(q, 1 - q)) / rate, 0.5 - q if upper else q - 0.5)


class _TruncatedNormalLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, mean: Any, sd: Any, low: Any, high: Any) -> Any:
        """By inversion in logarithms, reflected so that the interval is not in the upper tail."""
        sd = np.where(high - mean > mean - low, -sd, sd)
        near, far = np.where(sd < 0, low, high), np.where(sd < 0, high, low)
        z, q = (near - mean) / sd, rng.random(shape)
        top, bottom = special.log_ndtr(z), special.log_ndtr((far - mean) / sd)
        fall = np.log1p(q * np.expm1(bottom - top))
        u = mean + sd * special.ndtri_exp(top + fall)
        if np.any(straight := (z < -_FAR_OUT) | (high - low < _SLIVER * abs(sd))):
            depth = _TruncatedExponentialLaw.quantile(q, False, z / abs(sd), 0.0, high - low)
            u = np.where(straight, near - np.sign(sd) * depth, u)
        return u


def _beta_tail(a: Any, b: Any, u: Any, rest: Any, upper: bool) -> Any:
    """The beta's tail at u, from whichever of u and `rest` = 1 - u is the smaller, and so has all its digits."""
    if _most(a + b) > 2**53:  # A count plus one is rounded, which a narrow law shows.
        a = _or_nan((a + b <= 2**53) | (np.minimum(a, b) <= _LARGE_BETA), a)
    direct = u <= np.where(np.minimum(a, b) < 300, 0.999, 0.5)
    if _every(direct):
        return _BetaLaw.tail(u, upper, a, b)
    found = _BetaLaw.tail(_or_nan(direct, u), upper, a, b)
    return _patched(found, ~direct, lambda rest, a, b: _BetaLaw.tail(rest, not upper, b, a), rest, a, b)


class _BetaPrimeLaw:
    @staticmethod
    def scales(u: Any, a: Any, b: Any) -> Any:
        return _narrowed(np.minimum(a, b), u, a, b)

    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        logs = _log_odds_draw(rng, shape, a, b)
        return rng.standard_gamma(a, shape) / rng.standard_gamma(b, shape) if logs is None else np.exp(logs)

    @staticmethod
    def log_draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        return _log_odds_draw(rng, shape, a, b)

    @staticmethod
    def fine_draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        return _BetaLaw.fine_draw(rng, shape, a, b) if _most(np.minimum(a, b)) > _HUGE_SHAPE else None

    @staticmethod
    def from_fine(w: Any, a: Any, b: Any) -> Any:
        return exp(w) * a / b

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        def expanded(u: Any, a: Any, b: Any) -> Any:
            """The rounding of u / (1 + u) would show."""
            return _large_beta_tail(upper, (_Double(u) * b - a).high / (1 + u), a, b)

        found = _beta_tail(a, b, u / (1 + u), 1 / (1 + u), upper)
        return _patched(found, np.minimum(a, b) > _LARGE_BETA, expanded, u, a, b)

    @staticmethod
    def quantile(q: Any, upper: bool, a: Any, b: Any) -> Any:
        return _BetaLaw.quantile(q, upper, a, b) / _BetaLaw.quantile(q, not upper, b, a)


class _TruncatedExponentialLaw:
    """Density exp(slope u) on an interval. Formulas start from the heavy end, since the other may be infinite."""

    @staticmethod
    def scales(u: Any, slope: Any, low: Any, high: Any) -> Any:
        nearest = np.minimum(u - low, high - u)
        return nearest, np.maximum(700 / (high - low), abs(slope)), nearest, nearest

    @classmethod
    def draw(cls, rng: Any, shape: Any, slope: Any, low: Any, high: Any) -> Any:
        return cls.quantile(rng.random(shape), False, slope, low, high)

    @staticmethod
    def tail(u: Any, upper: bool, slope: Any, low: Any, high: Any) -> Any:
        part, rest, slope = (high - u, u - low, -slope) if upper else (u - low, high - u, slope)
        rate, length = np.maximum(abs(slope), 1e-150), high - low
        return np.expm1(-rate * part) / np.expm1(-rate * length) * np.exp(np.fmin(-slope * rest, 0))

    @staticmethod
    def quantile(q: Any, upper: bool, slope: Any, low: Any, high: Any) -> Any:
        start, end, sign = (high, low, -1) if upper else (low, high, 1)
        slope, length = np.where(abs(slope) < 1e-150, 1e-150, sign * slope), high - low
        u = start + sign * np.log1p(q * np.expm1(slope * length)) / slope
        if np.any(steep := slope * length > 700):
            u = np.where(steep, end + sign * np.logaddexp(np.log(q), -slope * length) / slope, u)
        return u


class _InverseGaussianLaw:
    """Density u**-1.5 exp(-(a u + b / u) / 2). At a = 0 it is Levy's."""

    @staticmethod
    def scales(u: Any, a: Any, b: Any) -> Any:
        return _narrowed(np.sqrt(a) * np.sqrt(b), u, a, b)

    @staticmethod
    def draw(rng: Any, shape: Any, a: Any, b: Any) -> Any:
        if _least(a * b) > 1e-8:
            return rng.wald((b / a) ** 0.5, b, shape)
        y, root = rng.standard_normal(shape) ** 2, np.sqrt(a * b)  # the same method, with no cancellation
        u = 2 * b / (2 * root + y + np.sqrt(y * (y + 4 * root)))
        return np.where(rng.random(shape) * (b + root * u) <= b, u, b / (a * u))

    @staticmethod
    def tail(u: Any, upper: bool, a: Any, b: Any) -> Any:
        rising, falling = np.sqrt(a / 2 * u), np.sqrt(b / 2 / u)
        z = rising - falling
        if np.any(narrow := np.minimum(rising, falling) > 100):  # Then that difference cancels.
            z = np.where(narrow, (_Double(a) * u - _Double(b) / u).high / (2 * (rising + falling)), z)
        scale, far = np.exp(-z * z) / 2, special.erfcx(rising + falling)
        near = special.erfcx(abs(z))
        below, above = scale * (near + far), scale * (near - far)
        if not upper:
            return np.where(z < 0, below, 1 - above)
        above = np.where(z < 0, 1 - below, above)
        if _least(falling) < 1e-3:  # the difference cancels, so erfcx's slope is integrated, by Gauss's rule
            nodes = (rising - falling / np.sqrt(3), rising + falling / np.sqrt(3))
            slopes = sum(2 / np.sqrt(np.pi) - 2 * node * special.erfcx(node) for node in nodes)
            above = np.where(falling < 1e-3, scale * falling * np.fmax(slopes, 0), above)
        return above

    @classmethod
    def quantile(cls, q: Any, upper: bool, a: Any, b: Any) -> Any:
        """The tails are log-concave in log u, so Newton's method converges from a bound that lies beyond the root."""
        p, high, a, b = np.broadcast_arrays(np.minimum(q, 1 - q), (q <= 0.5) == upper, a, b)
        y = special.ndtri(np.where(high, p, p / 2))
        root = np.sqrt(y * y + 4 * np.sqrt(a) * np.sqrt(b)) - y
        u = np.where(high, np.fmin(root**2 / (4 * a), 2 * b / np.pi / p / p), 4 * b / root**2)
        for side in (False, True):
            v, wanted, *given = (part[high == side] for part in (u, p, a, b))
            for _ in range(60 if v.size else 0):
                tail, z = cls.tail(v, side, *given), np.sqrt(given[0] / 2 * v) - np.sqrt(given[1] / 2 / v)
                step = np.log(tail / wanted) * np.exp(np.log(tail) + z * z) * np.sqrt(2 * np.pi * v / given[1])
                step = np.where(np.isfinite(step), step, 0)
                v = v * np.exp(step if side else -step)
                if _most(abs(step)) < 1e-11:
                    break
            u[high == side] = v
        return u


class _VonMisesLaw:
    @staticmethod
    def draw(rng: Any, shape: Any, location: Any, concentration: Any, low: Any) -> Any:
        u = rng.vonmises(location - (low + np.pi), concentration, shape)
        return u if type(low) is float and low == -np.pi else u + (low + np.pi)
