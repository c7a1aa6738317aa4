"""Special functions whose order is a dimension."""

import math
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.linalg.algebra import _entry_sum, _per_vector
from symfam.runtime.linalg.entries import _Operation, _whole, entry_sum, per_vector
from symfam.runtime.precision.balls import _Constant, _exactly, _Function, _kind_of, where
from symfam.runtime.precision.functions import digamma, gammaln, log, polygamma
from symfam.runtime.precision.higher_functions import _debye_correction, _precise_ive


def _multigammaln(a: Any, d: int) -> Any:
    shifted = _per_vector(a) - np.arange(0, d / 2, 0.5)
    return _entry_sum(special.gammaln(shifted)) + d * (d - 1) / 4 * math.log(math.pi)


def _multipolygamma(k: int, a: Any, d: int) -> Any:
    shifted = np.asarray(a)[..., None] - np.arange(0, d / 2, 0.5)
    return np.add.reduce(special.polygamma(k, shifted) if k else special.digamma(shifted), -1)


def _log_bessel(v: float, s: Any) -> Any:
    """log(I_v(r) / r**v) at r = sqrt(s), from the scaled Bessel function wherever that is a float."""
    r = np.sqrt(s)
    scaled = special.ive(v, r)
    usable = (scaled > 1e-280) & (s > 1e-6)
    value = np.log(scaled) + r - v * np.log(r)
    if usable is np.True_ or usable.all():
        return value
    # The power series where its terms fall from the start. Otherwise v or r is large, and Debye's expansion holds.
    term = series = np.ones_like(r)
    for k in range(1, 24):
        term = term * s / (4 * k * (v + k))
        series = series + term
    radius = np.hypot(v, r)
    debye = radius - v * np.log(v + radius) - np.log(2 * math.pi * radius) / 2 + _debye_correction(v, radius)
    near_zero = np.log(series) - v * math.log(2) - special.gammaln(v + 1)
    return np.where(usable, value, np.where(s < 4 * (v + 1), near_zero, debye))[()]


def _bessel_ratio(v: float, s: Any) -> Any:
    """I_(v+1)(r) / (r I_v(r)) at r = sqrt(s), by Perron's continued fraction, which converges fast everywhere."""
    r, tail = np.sqrt(s), 0.0
    above, below, twice = (2 * v + 1) * r, 2 * v + 2 + 2 * r, 2 * r
    for k in range(64, 0, -1):
        tail = (above + k * twice) / (below + k - tail)
    return 1 / (2 * v + 2 + r - tail)


def _precise_log_bessel(mp: Any, v: Any, s: Any) -> Any:
    r = mp.sqrt(s)
    return mp.ln(_precise_ive(mp, v, r)) + r - v * mp.ln(r) if s else -v * mp.ln2 - mp.loggamma(v + 1)


def _precise_bessel_ratio(mp: Any, v: Any, s: Any) -> Any:
    r = mp.sqrt(s)
    return _precise_ive(mp, v + 1, r) / (r * _precise_ive(mp, v, r)) if s else 1 / (2 * v + 2)


def _gammaln_of_balls(a: Any, d: Any) -> Any:
    halves = _kind_of((a, d)).lift(np.arange(_whole(d)) / 2)
    return entry_sum(gammaln(per_vector(a) - halves)) + d * (d - 1) / 4 * _LOG_OF_PI


def _polygamma_of_balls(k: int, a: Any, d: Any) -> Any:
    shifted = per_vector(a) - _kind_of((a, d)).lift(np.arange(_whole(d)) / 2)
    return entry_sum(polygamma(k, shifted) if k else digamma(shifted))


def _xlogy_of_balls(x: Any, y: Any) -> Any:
    return x * log(where(x == 0, 1, y))


_LOG_OF_PI = _Constant(math.log(math.pi), lambda: log(_exactly("pi")))
multigammaln = _Operation(_multigammaln, _gammaln_of_balls)
multipolygamma = _Operation(_multipolygamma, _polygamma_of_balls)
xlogy = _Operation(special.xlogy, _xlogy_of_balls)
log_bessel = _Function(_log_bessel, _precise_log_bessel, ulps=128, floor=128)
bessel_ratio = _Function(_bessel_ratio, _precise_bessel_ratio, ulps=16)
