"""Why a climb reached no maximum, told from its path."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _open_ends, _Top
from symfam.runtime.fit.newton import _scaled_spectrum

# A climb is in its last stretch once it is within so much of its final log-likelihood.
_LAST_STRETCH = 0.01
# A parameter has run off if its gap to an end changed by this factor, and it is at the end of the floats by the second.
_RAN_OFF = 5
_RAN_FAR = 1e7
# Newton's method reaches a maximum in fewer steps than this.
_LONG_CLIMB = 8
# A longer stride along a profile would land too far from its ridge.
_STRIDES = (1, 2, 4, 8, *[16] * 10)


def _listed_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _runaways(top: _Top, box: Sequence[Any], count: float) -> dict[int, float]:
    """The parameters that ran toward an end over the last of the climb, each with that end."""
    late = next((k for k, (_, here) in enumerate(top.path) if (top.value - here.value) * count < _LAST_STRETCH), 0)
    for start, here in (top.path[late], top.path[min(late, len(top.path) // 2)], top.path[0]):
        found = {}
        for j, (before, after) in enumerate(zip(start, top.point, strict=True)):
            behind, ahead = _open_ends(box[j])[:: 1 if after > before else -1]
            if abs(ahead) < math.inf:
                ran = _RAN_OFF * abs(after - ahead) < abs(before - ahead)
            elif abs(behind) < math.inf:
                ran = abs(after - behind) > _RAN_OFF * abs(before - behind)
            else:  # On the whole line it must have grown, and by about a standard error.
                moved = (after - before) ** 2 * abs(here.information[j, j]) * count
                ran = abs(after) > 1.5 * abs(before) and moved > 0.5
            if ran and j not in top.held:
                found[j] = ahead
        if found:
            return found
    return {}


def _is_at_a_wall(top: _Top, count: float) -> bool:
    """Whether a pole of the density is so near an observation that the ninth digit of a parameter is worth a nat."""
    theta, here = top.path[-1]
    return len(top.path) > _LONG_CLIMB and here.noise < 1e-11 and abs(here.gradient * theta).max() * count > 1e9


def _late_slope(top: _Top, j: int, end: float) -> float:
    """Along the path, in the logarithm of the gap to an end. Beside a bent ridge the gradient is far steeper."""
    theta, here = top.path[-1]
    for before, there in reversed(top.path):
        if (moved := abs(np.log((before[j] - end) / (theta[j] - end)))) > 2:
            return (here.value - there.value) / moved
    return math.inf


def _is_unbounded(top: _Top, box: Sequence[Any], count: float) -> bool:
    """Toward a limit the slope in the logarithm of the gap dies away. Here it lasts to the end of the floats."""
    if not top.path:
        return False
    (start, _), (theta, here) = top.path[0], top.path[-1]
    for j, slope in enumerate(here.gradient):
        for end in (end for end in _open_ends(box[j]) if abs(end) < math.inf):
            gap, before = abs(theta[j] - end), abs(start[j] - end)
            far = not before / _RAN_FAR <= gap <= before * _RAN_FAR or gap < 1e-11 * abs(end)
            steep = slope * (theta[j] - start[j]) > 0 and abs(slope) * gap * count > 2 * _LAST_STRETCH
            if far and steep and _late_slope(top, j, end) * count > _LAST_STRETCH:
                return True
    still_gains = len(top.path) > _LONG_CLIMB and (top.value - top.path[-4][1].value) * count > 1
    return _is_at_a_wall(top, count) or (still_gains and bool(_runaways(top, box, count)))


def _toward(top: _Top, box: Sequence[Any], count: float, names: Sequence[str]) -> str:
    ends = _runaways(top, box, count).items()
    endless = {math.inf: "grows to infinity", -math.inf: "falls to minus infinity"}
    said = [f"{names[j]} {endless.get(end, f'approaches {end:.6g}')}" for j, end in ends]
    if (not said or any(end in endless for _, end in ends)) and _is_at_a_wall(top, count):
        return " as an end of the support nears an observation"
    return f" as {_listed_words(said)}" if said else ""


def _flat(top: _Top) -> list[int]:
    """The parameters that move along a direction with no curvature, at a point with no slope."""
    totals = top.path[-1][1]
    scale = np.sqrt(np.fmax(abs(np.diagonal(totals.information)), 1e-300))
    if (slope := abs(totals.gradient / scale).max()) > 1e-4:
        return []
    values, vectors = _scaled_spectrum(totals.information, scale)
    null = vectors[:, abs(values) < max(1e-6, 100 * totals.blur, 30 * slope)]
    return [j for j, row in enumerate(null) if row @ row > 1e-6]


def _no_maximum(top: _Top, box: Sequence[Any], count: float, names: Sequence[str]) -> ValueError:
    """The error for a limit also has the `limit`, a member near it, and the `loglik` that is approached."""
    if not top.path:
        return ValueError("No estimate was found: no member was found under which the data are possible")
    toward, point = _toward(top, box, count, names), dict(zip(names, map(float, top.point), strict=True))
    near = ", ".join(f"{name} = {value:.6g}" for name, value in point.items())
    if top.is_on_margin:
        return ValueError(
            f"No estimate was found: the likelihood keeps rising toward an open edge of the parameters' domain, near "
            f"{near}, to a log-likelihood of at least {top.value * count:.8g}"
        )
    if _is_unbounded(top, box, count):
        return ValueError(f"No estimate was found: the likelihood seems unbounded. It rises without limit{toward}")
    if toward:
        # Far out, the last heights may owe much to rounding.
        certain = float(max(here.value - here.noise for _, here in top.path) * count)
        error = ValueError(
            f"No estimate was found: the likelihood keeps rising{toward}, to a log-likelihood of at least "
            f"{certain:.8g}. The data are best fitted by a limit of the model, on its boundary"
        )
        vars(error).update(limit=point, loglik=certain)
        return error
    if abs(top.value * count) < 1e-9:
        return ValueError(
            f"No estimate was found: the likelihood keeps rising toward one, at a limit of the model near {near}. "
            "The data bound the values on one side only"
        )
    if flat := [names[j] for j in _flat(top)]:
        return ValueError(
            f"The parameter{'s' if flat[1:] else ''} {_listed_words(flat)} cannot be identified from these data: the "
            f"likelihood is flat along a curve through {near}. Give {'one of them' if flat[1:] else 'it'} a value"
        )
    return ValueError(f"No estimate was found: the search stalled near {near}")
