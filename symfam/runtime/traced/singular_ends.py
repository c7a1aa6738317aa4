"""Terms of a kernel closer to an end of its range than floats can place a point, as in (1 - x)**-0.9.

Near a singularity of the kind that has a power, a term is a + b log d + c d in the distance d. Three points that floats
do resolve give the coefficients, and a fourth tests them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _frozen, xp
from symfam.runtime.traced.functions import exp, log, softplus, where

# At this power of the spacing of floats, their rounding and the neglected d**2 cost about the same.
_NEAREST = 0.44
# The test allows this many times the rounding of the nearest point.
_SLACK = 20


class _End(NamedTuple):
    """Four points near it, their distances from it, and the error that the test allows."""

    points: Any
    d: Any
    tolerance: Any

    def continued(self, known: Any, log_d: Any) -> tuple[Any, Any]:
        """Where the formula serves, and its values there, for a term that is `known` at the points."""
        finite = abs(_frozen(known)).sum(0) < math.inf
        known, d, logs = where(finite, known, 0), self.d, log(self.d)
        rises, steps = ((part[1:3] - part[:2]) / (d[1:3] - d[:2]) for part in (known, logs))
        b = (rises[1] - rises[0]) / (steps[1] - steps[0])

        def formula(log_d: Any) -> Any:
            return known[0] + b * (log_d - logs[0]) + (rises[0] - b * steps[0]) * (exp(log_d) - d[0])

        serves = finite & (abs(formula(logs[3]) - known[3]) < self.tolerance) & (log_d < logs[0])
        return serves, formula(where(serves, log_d, logs[0]))


def _end_at(end: Any, side: int, length: Any) -> _End:
    """At zero, where floats need no help, nothing passes the test."""
    size = _frozen(abs(end))
    scale = size if length is None else xp.minimum(size, _frozen(length))
    spacing = float(xp.finfo(end.dtype).eps) * size / scale
    usable = spacing < 1e-5
    nearest = where(usable, scale * spacing**_NEAREST, 1)
    wanted = xp.stack([nearest * 3**k for k in range(4)])
    idle = where(size > 0, size, 1) / 2 if length is None else _frozen(length) / 2
    points = end + side * where(usable, wanted, idle)
    tolerance = where(usable, _SLACK * spacing ** (1 - _NEAREST), 0)
    return _End(points, where(usable, _frozen(abs(points - end)), wanted), tolerance)


def _continued(terms: Callable[..., Sequence[Any]], x: Any, u: Any, lower: Any, upper: Any) -> tuple[list[Any], Any]:
    """The terms at the points for u, as they were before rounding to x; and where the first was continued."""
    length = None if lower is None or upper is None else upper - lower
    sides = [(end, side) for end, side in ((lower, 1), (upper, -1)) if end is not None]
    ends = [_end_at(end, side, length) for end, side in sides]
    log_ds = [
        side * u if length is None else log(where(length > 0, length, 1)) - softplus(-side * u) for _, side in sides
    ]
    points = xp.concatenate([x, *(end.points for end in ends)])
    found, served = [], []
    for term in terms(points):
        term = term + xp.zeros_like(points)
        values, anywhere = term[: len(x)], xp.zeros_like(x) > 0
        for k, (end, log_d) in enumerate(zip(ends, log_ds, strict=True)):
            serves, closer = end.continued(term[len(x) + 4 * k :][:4], log_d)
            values, anywhere = where(serves, closer, values), anywhere | serves
        found.append(values)
        served.append(anywhere)
    return found, served[0]
