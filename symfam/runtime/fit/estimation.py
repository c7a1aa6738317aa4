"""The maximum-likelihood parameters for given means of the sufficient statistics, or the reason why there are none."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.fit.inverses import _has_run_off, _natural_at_mean
from symfam.runtime.fit.likelihood import _Geometry, _hessian, _Joined, _natural_objective
from symfam.runtime.fit.newton import _is_finite, _Maximum
from symfam.runtime.fit.observations import _Sampled
from symfam.runtime.fit.pickling import _ThisModule
from symfam.runtime.fit.recentering import _working_bits
from symfam.runtime.fit.search import _likelihoods, _member_at, _Search
from symfam.runtime.precision.balls import _in_mpmath, _precision
from symfam.runtime.precision.evaluation import _Accurate

# A float whose distance from a bound is less than this share of the bound has under eleven digits of that distance.
_CRAMPED = 1e-5


class _Model(NamedTuple):
    """All that fitting needs to know of a family.

    `solve` is the simplest of the `_by_` functions that will do. The closed forms that are known are
    `estimate(*mu, *c)` for theta, and `inverse(*eta, *c)` for theta.
    `unidentified` says why no data can tell the parameters, if that is so. Where A has no `closed_form`,
    `recenter` may give a geometry whose integrals are taken about a point, and `about_outcome` one for a sample that
    is nearly all one outcome.
    """

    identity: str
    sampled: _Sampled
    geometry: _Geometry
    parameters: tuple[str, ...]
    domain: str
    solve: Callable[..., Sequence[Any]]
    curved: bool = False
    discrete: bool = False
    estimate: Callable[..., Sequence[Any]] | None = None
    inverse: Callable[..., Sequence[Any]] | None = None
    unidentified: str = ""
    closed_form: bool = True
    recenter: Callable[..., _Geometry] | None = None
    about_outcome: Callable[..., _Geometry] | None = None
    renormalized: bool = False

    def __reduce__(self) -> Any:
        return getattr, (_ThisModule(), "_MODEL")


class _NoEstimate(Exception):
    """The means of the statistics are extreme, or too nearly so for the solver."""


def _precise_model(model: _Model, middle: list[Any], c: Sequence[Any]) -> _Model:
    """The model on mpmath numbers. Domains are still decided in floats."""

    def in_floats(formula: Any) -> Any:
        return lambda *values: formula(*map(np.float64, values))

    geometry = model.geometry
    geometry = geometry._replace(
        curve=geometry.curve.using(lambda part: _in_mpmath(part.formula)),
        in_natural_space=in_floats(geometry.in_natural_space),
        allowed=in_floats(geometry.allowed),
        parameter_box=in_floats(geometry.parameter_box),
        placed=geometry.placed and _in_mpmath(geometry.placed),
        unit=2.0 ** (20 - _working_bits(geometry.order)),
    )
    if model.recenter:
        geometry = model.recenter(geometry, middle, c)
    else:
        geometry = geometry._replace(cumulants=geometry.cumulants.using(lambda part: _in_mpmath(part.formula)))
    estimate, inverse = (formula and _in_mpmath(formula) for formula in (model.estimate, model.inverse))
    return model._replace(geometry=geometry, estimate=estimate, inverse=inverse)


def _is_cramped(point: Sequence[Any], box: Sequence[Any]) -> bool:
    """Whether a point is beside a bound other than zero, or is NaN, as it may be once rounded past one."""
    return any(0 < abs(end) < math.inf and not abs(point[i // 2] / end - 1) > _CRAMPED for i, end in enumerate(box))


def _estimated(model: Any, mu: Sequence[Any], c: Sequence[Any]) -> Sequence[Any]:
    """The closed form of the estimate. It may pass through eta, of which floats hold too little beside a bound."""
    theta, geometry = model.estimate(*mu, *c), model.geometry
    if isinstance(mu[0], float) and _is_cramped(geometry.curve(*theta, *c), geometry.natural_box(*c)):
        return _Accurate(model.estimate, partly_undefined=True)(*mu, *c)
    return theta


def _matched(model: _Model, theta: Sequence[Any], c: Sequence[Any]) -> Sequence[Any]:
    """The member that matches the moments. The likelihood has no other local maximum, so an open domain has none."""
    geometry = model.geometry
    if math.isfinite(sum(theta)) and geometry.allowed(*theta, *c):
        return theta
    if not (math.isfinite(sum(theta)) and _is_finite(sum(geometry.curve(*theta, *c)))):
        raise _NoEstimate
    found = ", ".join(f"{name} = {float(value):.6g}" for name, value in zip(model.parameters, theta, strict=True))
    raise ValueError(
        f"No estimate exists in the parameters' domain, {model.domain}: the likelihood keeps rising toward {found}, "
        "which is outside it"
    )


def _by_formula(model: Any, mu: Sequence[Any], c: Sequence[Any], extent: Any = None) -> Sequence[Any]:
    return _matched(model, _estimated(model, mu, c), c)


def _by_newton(model: Any, mu: Sequence[Any], c: Sequence[Any], extent: Any = None) -> Sequence[Any]:
    maximum = _natural_at_mean(model.geometry, mu, c)
    if not maximum.reached:
        raise _no_match(maximum)
    return _matched(model, model.inverse(*maximum.point, *c), c)


def _usable(geometry: _Geometry, theta: Sequence[Any], c: Sequence[Any]) -> bool:
    continuous = geometry.lattice.count(None) == len(theta)
    allowed = continuous and math.isfinite(sum(theta)) and geometry.allowed(*theta, *c)
    return bool(allowed and _is_finite(sum(geometry.curve(*theta, *c)[: geometry.order])))


def _is_free(geometry: _Geometry, theta: Sequence[Any], c: Sequence[Any]) -> bool:
    """Whether no parameter is on a bound, which may be what stops it."""
    return all(theta[i // 2] != end for i, end in enumerate(geometry.parameter_box(*theta, *c)))


def _by_search(model: _Model, mu: Sequence[Any], c: Sequence[Any], extent: Any = ((), ())) -> Sequence[Any]:
    """Match moments if that gives an allowed member. If not, or if the family is curved, search the parameters.

    `extent` holds the least and the greatest observations, which hint at where to search.
    """
    geometry = model.geometry
    if model.estimate and _usable(geometry, theta := _estimated(model, mu, c), c):
        return theta
    if not model.curved:
        maximum = _natural_at_mean(geometry, mu, c)
        if maximum.reached and model.inverse and _usable(geometry, theta := model.inverse(*maximum.point, *c), c):
            return theta
        if maximum.reached:
            cov = _hessian(geometry.cumulants(*maximum.point, *c), geometry.order)
            if not model.inverse and (member := _member_at(geometry, maximum.point, c, cov)):
                return member
    data = [(a / 2 + b / 2, (b - a) / 4 or abs(a) or 1) for a, b in zip(*extent, strict=True) if abs(b - a) < math.inf]
    scanned = _likelihoods(geometry, mu, c) if isinstance(geometry.cumulants, _Joined) else None
    best = _Search(geometry, _natural_objective(geometry, mu, c), scanned, c, data).highest()
    if best.reached and not model.curved and not maximum.reached and _is_free(geometry, best.point, c):
        best = best._replace(reached=not _has_run_off(geometry, mu, c, geometry.curve(*best.point, *c)[: len(mu)]))
    if best.reached:
        return best.point
    if not model.curved and not maximum.reached:
        raise _no_match(maximum)
    toward = " and ".join(f"{model.parameters[j]} approaches {float(bound):.6g}" for j, bound in best.held.items())
    raise ValueError(
        f"No estimate was found in the parameters' domain, {model.domain}: the likelihood keeps rising "
        + (f"as {toward}, which is on its boundary" if toward else "toward its boundary")
    )


def _no_match(maximum: _Maximum) -> Exception:
    if not maximum.held:
        return _NoEstimate()
    where = " and ".join(f"eta[{i}] = {float(bound):.6g}" for i, bound in maximum.held.items())
    return ValueError(
        f"No estimate was found: the likelihood is greatest on the boundary of the natural parameter space, at "
        f"{where}. No member matches the sample's means; the data may be more dispersed than this family allows"
    )


def _most_likely(model: _Model, mu: Sequence[Any], c: Sequence[Any], extent: Any, rounding: float) -> Sequence[Any]:
    """The estimate, unless only the `rounding` of extreme means has made it: then it moves as soon as they do.

    If it moves onto a closed end at which eta is infinite, that end is the estimate.
    """
    geometry, theta = model.geometry, model.solve(model, mu, c, extent)
    if not (rounding and geometry.allowed(*theta, *c)):
        return theta
    eta, steady = geometry.curve(*theta, *c)[: geometry.order], True
    for sign in (1, -1):
        try:
            other = model.solve(model, [m + m * (sign * rounding) for m in mu], c, extent)
        except (_NoEstimate, ValueError):
            steady = False
            continue
        if not geometry.allowed(*other, *c):
            return other
        moved = geometry.curve(*other, *c)[: geometry.order]
        steady &= all(abs(a - b) <= 1e-5 * (1 + abs(a)) for a, b in zip(eta, moved, strict=True))
    if not steady:
        raise _NoEstimate
    return theta


def _about_the_mean(model: _Model, mean: Callable[..., Any], mu: Sequence[Any], c: Sequence[Any]) -> _Maximum:
    """The eta with this mean of T, sought from the mean of x, where powers of x can be told apart."""
    with _precision(_working_bits(len(mu))) as mp:
        geometry = _precise_model(model, [*map(np.float64, mean(*mu, *c))], c).geometry
        maximum = _natural_at_mean(geometry, [*map(mp.mpf, mu)], c)
        return maximum._replace(point=[*map(np.float64, maximum.point)])
