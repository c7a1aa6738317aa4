"""An estimate that floats cannot hold as eta, such as a location far from zero beside a scale, climbed to in theta."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from symfam.runtime.arguments.shapes import _Bound
from symfam.runtime.fit.array_estimates import _BLURRED, _roundings, _unless_moved
from symfam.runtime.fit.array_likelihood import _LONGEST_WITH_CARE, _pseudo_inverse, _spectrum
from symfam.runtime.linalg.derivatives import _information, _tangents, _unit_vectors
from symfam.runtime.linalg.entries import _as_floats
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.wide_digits import _Wide

# A parameter that the rounding of eta moves by a larger share is found again.
_SHARP = 1e-12
# With larger terms in the likelihood, 31 digits leave it fewer than ten decimals.
_LARGEST_TERM = 1e20
# Of the likelihood in double-double. A climb that takes more is on its way to an edge.
_MOST_CALLS = 300


def _refined_estimate(summary: Any, theta: Sequence[Any] | None) -> Sequence[Any] | None:
    """`theta` is what floats have found, if anything."""
    model, geometry, c = summary.model, summary.model.geometry, summary.constants
    if theta and np.all(geometry.allowed(*theta, *c.values)):
        eta = geometry.to_natural(*theta, *c.values)
        nudged = model.inverse(*map(np.add, eta, _roundings(eta, 5e-16)), *c.values)
        if _unless_moved(model, nudged, _SHARP):
            return theta
        start, theta = summary._member(theta), theta if _unless_moved(model, nudged, _BLURRED) else None
    else:
        start = _one_by_one(geometry, summary.mean_T, geometry.some_member(c))
    # The information may cancel too. Its digits are dear, so only a few parameters of small arrays get them.
    if summary._freedom <= 4 and max(c.sizes.values(), default=0) <= _LONGEST_WITH_CARE:
        geometry = geometry._replace(fisher_along=model.fisher_along)
    if found := geometry.closest(summary.mean_T, start, scored=partial(_scored_widely, summary, count())):
        # On the way to an edge, scoring stops once it has lost the information along that way.
        information = _information(geometry.fisher_along, geometry.theta, summary._member(found))
        if len(_spectrum(information)[1]) >= summary._freedom:
            return found
    if not theta and _size_of_terms(geometry, summary.mean_T, start) > 1e-3 * _LARGEST_TERM:
        raise ValueError(
            "No estimate was found: the observations vary too little beside their size. "
            "If they are far from the origin, center them"
        )
    return theta


def _one_by_one(geometry: Any, mean: Any, member: _Bound) -> _Bound:
    """After scoring steps in each parameter alone, each to where the secant puts the top along it.

    A location arrives in a few of those, whereas steps in all at once would flatten a precision on the way there.
    """
    layout, here = geometry.theta, geometry.scored(mean, member)
    places = np.repeat(np.arange(len(layout.blocks)), [slot.count(member.sizes) for slot in layout.blocks])

    def moved(step: Any) -> _Bound:
        changes = _tangents(layout, step, member)
        return member._replace(values=[*map(np.add, member.values, changes), *member.values[len(changes) :]])

    for k in np.unique(places) if here else ():
        for _ in range(30):
            step, own, information = 0 * here[2], places == k, _information(geometry.fisher_along, layout, member)
            step[own] = _pseudo_inverse(information[np.ix_(own, own)])[0] @ here[2][own]
            if not (here[2] @ step > 1e-2 and (there := geometry.scored(mean, moved(step)))):
                break
            other = moved(step * (here[2] @ step) / ((here[2] - there[2]) @ step))
            if not ((there := geometry.scored(mean, other)) and there[0] > here[0] - here[1]):
                break
            member, here = other, there
    return member


def _size_of_terms(geometry: Any, mean: Any, member: _Bound) -> Any:
    return abs(geometry.eta.joined(geometry.to_natural(*member.values))) @ abs(mean)


def _scored_widely(summary: Any, calls: Iterator[int], mean: Any, member: _Bound) -> Any:
    """As `_ArrayGeometry.scored`, in double-double."""
    geometry, layout = summary.model.geometry, summary.model.geometry.theta
    size = _size_of_terms(geometry, mean, member)
    if not (np.all(geometry.allowed(*member.values)) and size < _LARGEST_TERM and next(calls) < _MOST_CALLS):
        return None
    with _precision(256):
        values = [*map(_Wide.entered, member.values)]
        eta, c = geometry.to_natural(*values), values[len(layout.blocks) :]
        means, paired = summary._wide(), summary._paired
        gaps = [a - _Wide.lift(b) for a, b in zip(means, geometry.mean.formula(*eta, *c), strict=True)]
        height = float(_as_floats(paired(eta, means) - _Wide.lift(geometry.A(*eta, *c))))
        changes = (_tangents(layout, units, member) for units in _unit_vectors(layout.count(member.sizes), ()))
        slopes = [_as_floats(paired(geometry.eta_along(*map(_Wide.lift, D), *values), gaps)) for D in changes]
    return (height, 1e-14 * abs(height) + 1e-29 * size, np.concatenate(slopes)) if np.isfinite(height) else None
