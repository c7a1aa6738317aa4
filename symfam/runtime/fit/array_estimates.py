"""A closed estimate whose formula may cancel, as that of least squares does for a design far from the origin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.arguments.shapes import _Bound
from symfam.runtime.linalg.evaluation import _AccurateOnArrays, _by_largest
from symfam.runtime.precision.wide_digits import _Wide

# An inverse and a difference may each magnify the error of the other, so that up to twice as many digits are lost.
_STEADY = 1e-13
# An estimate that the rounding of the means moves by more is not reported.
_BLURRED = 1e-6


def _roundings(means: Sequence[Any], unit: float) -> list[Any]:
    """For each block, on a first axis: no change, and then a few that rounding might have made."""
    rng, changes = np.random.default_rng(0), []
    for mean in means:
        signs = rng.uniform(-1, 1, (4, *np.shape(mean)))
        signs[0] = 0
        changes.append(unit * signs * mean)
    return changes


def _unless_moved(model: Any, found: Sequence[Any], share: float) -> list[Any] | None:
    """The first of several estimates, if the others are within this share of its largest entries."""
    slots = model.geometry.theta.blocks
    found = [
        value if np.ndim(value) > slot.rank else np.array([value]) for value, slot in zip(found, slots, strict=True)
    ]
    is_steady = all(abs(value - value[0]).max() <= share * abs(value[0]).max() for value in found)
    return [value[0] for value in found] if is_steady else None


def _estimate_in_floats(model: Any, means: Sequence[Any], c: _Bound) -> list[Any] | None:
    """None if floats may not have the digits."""
    return _unless_moved(model, model.estimate(*map(np.add, means, _roundings(means, 5e-16)), *c.values), _STEADY)


def _estimate_with_care(model: Any, means: Sequence[Any], lows: Sequence[Any], c: _Bound) -> list[Any]:
    if not lows and (theta := _estimate_in_floats(model, means, c)):
        return theta
    geometry, count = model.geometry, len(means)

    def estimate(*values: Any) -> Any:
        return model.estimate(*(values[k] + values[count + k] for k in range(count)), *values[2 * count :])

    accurate = _AccurateOnArrays(
        estimate,
        tiers=(_Wide,) if model.statistics else (),
        ranks=[slot.rank for slot in (*geometry.mu.blocks, *geometry.mu.blocks, *geometry.constants)],
        axes=[slot.rank for slot in geometry.theta.blocks],
        scale=_by_largest,
        partly_undefined=True,
    )
    changes = map(np.add, lows, _roundings(means, 1e-30)) if lows else _roundings(means, 5e-16)
    if not (theta := _unless_moved(model, accurate(*means, *changes, *c.values), _BLURRED)):
        raise ValueError(
            "No estimate was found: it is lost in the rounding of the sums. The observations may be too few, "
            "too alike or matched exactly; if they are far from the origin, center them and any known matrix"
        )
    return theta
