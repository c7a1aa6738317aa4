"""What is left of the gamma function's logarithm beside its growth, so that large shapes need no more digits."""

from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.precision.double_double import _Double
from symfam.runtime.precision.evaluation import _least, _peak


def _gammaln_rest(z: Any) -> Any:
    """gammaln(z) - (z - 1/2) log z + z - log(2 pi) / 2, by Stirling's series where that has converged."""
    w = 1 / np.minimum(z, 1e20) ** 2
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / z
    if _least(z) > 15:
        return series
    return np.where(z > 15, series, special.gammaln(z) - (z - 0.5) * np.log(z) + z - np.log(2 * np.pi) / 2)


def _digamma_rest(z: Any) -> Any:
    """log z - digamma(z), likewise."""
    w = 1 / np.minimum(z, 1e20) ** 2
    series = (0.5 + (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132)))) / z) / z
    return series if _least(z) > 15 else np.where(z > 15, series, np.log(z) - special.digamma(z))


def _deviance(z: _Double, mean: _Double) -> Any:
    """z log(z / mean) + mean - z, as in Loader's saddle-point form. Where that cancels, it is a series in the gap."""
    gap = (mean.high - z.high) + (mean.low - z.low)
    d = np.clip(gap / z.high, -0.01, 0.01)
    series = gap * d * (1 / 2 - d * (1 / 3 - d * (1 / 4 - d * (1 / 5 - d * (1 / 6 - d * (1 / 7 - d / 8))))))
    if _peak(d) < 0.01:
        return series
    ratio = np.where(gap > -z.high / 2, np.log1p(np.maximum(gap / z.high, -0.5)), np.log(mean.high / z.high))
    return np.where(abs(d) < 0.01, series, gap - z.high * ratio)


def _gamma_excess(z: Any, h: float) -> Any:
    """gammaln(z + h) - gammaln(z) - h log z, for a fixed h that is not whole."""
    rests = _gammaln_rest(z + h) - _gammaln_rest(z)
    return (h - 0.5) * np.log1p(h / z) - _deviance(_Double(z), _Double(z) + h) + rests


def _gamma_ratio(z: Any, h: float) -> Any:
    """gamma(z + h) / gamma(z) for a small h. SciPy's loses digits as z grows, so Stirling's series takes over."""
    far = z**h * np.exp((z + h - 0.5) * np.log1p(h / z) - h - h / (12 * z) / (z + h))
    return np.where(z < 500, special.poch(z, h), far)
