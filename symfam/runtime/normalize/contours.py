"""Integrals over a sphere or a simplex, as one inverse Laplace transform.

Over all of space, exp(-s |y|**2) times the kernel has an integral that is a product, and that is the Laplace transform
of the integral over the sphere of each radius (Kume and Wood, 2005); likewise for exp(-s sum(x)) and the simplex. So
the law is a mixture over complex s, with complex weights, of laws under which the coordinates are independent.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.normalize.rounding import _Inexact

# The path is a hyperbola that leans left by this angle. Up to twice that, the integrand falls along every ray.
_LEAN = math.pi / 8
# The trapezoid rule is then off by exp(-2 pi _LEAN / step), which is below a rounding.
_CONTOUR_STEP = 1 / 18
# The weights may cancel by this factor and leave ten digits.
_MOST_CANCELLED = 1e4
# A sampler gives up at this many trials for each draw.
_MOST_TRIALS = 1e5


class _Contour(NamedTuple):
    """The nodes of the rule for the integral of exp(s + sum(squares / (s - values))) / prod((s - values)**powers).

    `gaps` is s - values at the saddle point, and `offsets` what each node adds to s. The real parts of the `weights`
    sum to one. `log_total` is the logarithm of the integral over 2 pi i, less that of the integrand at the saddle.
    """

    gaps: Any
    offsets: Any
    weights: Any
    log_total: float

    def mean(self, values: Any) -> Any:
        """Over the nodes, which lie along the first axis."""
        return np.tensordot(self.weights, values, 1).real


def _saddle_gaps(values: Any, powers: Any, squares: Any) -> Any:
    from scipy.optimize import brentq

    below = values.max() - values

    def slope(log_gap: float) -> float:
        gaps = below + math.exp(log_gap)
        return math.log((powers / gaps + squares / gaps / gaps).sum())

    least, most = powers[below == 0].sum() / 2, 2 * (powers.sum() + math.sqrt(squares.sum()))
    return below + math.exp(brentq(slope, math.log(least), math.log(most), xtol=1e-15))


@np.errstate(all="ignore")
def _contour(values: Any, powers: Any, squares: Any) -> _Contour:
    if not np.ptp(values) + squares.max() + powers.max() + 1 / powers.min() < 1e100:
        raise _Inexact("The normalizer is not computed for natural parameters of this size")
    gaps = _saddle_gaps(values, powers, squares)
    width = min(((powers + 2 * squares / gaps) / gaps**2).sum() ** -0.5, gaps.min())
    t = np.arange(0, 7 + max(0, -math.log(width * powers.min())), _CONTOUR_STEP)
    offsets = width * (math.sin(_LEAN) * (1 - np.cosh(t)) + 1j * math.cos(_LEAN) * np.sinh(t))
    slopes = width * (math.cos(_LEAN) * np.cosh(t) + 1j * math.sin(_LEAN) * np.sinh(t))
    z = offsets[:, None] / gaps
    # The terms of first order cancel at the saddle, so each is taken out.
    logs = (z - special.log1p(z)) @ powers + (z * z / (1 + z)) @ (squares / gaps)
    weights = np.exp(logs + offsets * (1 - (powers / gaps + squares / gaps**2).sum())) * slopes
    weights[0] /= 2
    total, kept = weights.real.sum(), abs(weights) > 1e-25 * width
    if kept[-1] or not abs(weights).sum() < _MOST_CANCELLED * total:
        raise _Inexact("The normalizer cannot be computed to ten digits at these parameters")
    return _Contour(gaps, offsets[kept], weights[kept] / total, math.log(total * _CONTOUR_STEP / math.pi))


def _accepted(propose: Any, count: int, width: int) -> Any:
    """So many rows, by rejection. `propose(n)` gives those that are accepted out of n trials."""
    found, have, tried = [np.empty((0, width))], 0, 0
    while have < count:
        if tried > _MOST_TRIALS * (have + 10):
            raise ValueError("This member cannot be sampled: too few of the trial draws are accepted")
        trials = int(min(1.1 * (count - have) * (tried + 1) / (have + 1) + 16, 2**20 // width + 1))
        found.append(propose(trials))
        have, tried = have + len(found[-1]), tried + trials
    return np.concatenate(found)[:count]


def _log_acceptance(shares: Any, gaps: Any, power: float) -> Any:
    """For shares drawn as gamma variables with the rates `gaps`, over their sum, when the aim has exp(-gaps . shares).

    The ratio of the densities is u**power exp(-u) for u = gaps . shares (Kent, Ganeiber and Mardia, 2018).
    """
    ratio = shares @ gaps / power
    return power * (np.log(ratio) + 1 - ratio)
