"""Maximum likelihood for a family of arrays, from means of T that are accumulated piece by piece."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfam.numerics.arguments import _floats
from symfam.numerics.array_algebra import _all_of, _cholesky, _diagonal_of
from symfam.numerics.array_arguments import _PIECE, _Bound, _bound, _insist, _Slot
from symfam.numerics.array_geometry import _ParameterSide, _pseudo_inverse
from symfam.numerics.observations import _bad_observation
from symfam.numerics.portable import _Portable

_MOST_FOR_ERRORS = 6000


class _ArrayModel(NamedTuple):
    """`averages(w, *x, *c)` gives the means of T's blocks and of log h, for weights that sum to 1.

    A block that is a square of another is taken about that one's mean; `squares(*means)` is what it then lacks.
    `estimate` gives the parameters from such means, and `inverse` from eta, where there is a closed form.
    """

    side: _ParameterSide
    variables: tuple[_Slot, ...]
    constants: tuple[_Slot, ...]
    support: str
    in_support: Callable[..., Any]
    averages: Callable[..., Any]
    squares: Callable[..., Any]
    rules: tuple[str, ...]
    full: bool
    estimate: Callable[..., Any] | None = None
    inverse: Callable[..., Any] | None = None
    relative_entropy: Callable[..., Any] | None = None

    def __reduce__(self) -> Any:
        return getattr, (_ModelHolder(), "model")


@dataclass
class _ModelHolder(_Portable):
    """The model travels to another process by name."""

    @property
    def model(self) -> _ArrayModel:
        return globals()["_ARRAY_MODEL"]


def _weighted_mean(weights: Any, values: Any, axes: int) -> Any:
    return np.tensordot(weights, values, 1)[()] if np.ndim(values) > axes else values * weights.sum()


def _weighted_outer(weights: Any, a: Any, b: Any) -> Any:
    """The weighted sum of the outer products of rows, as one product of matrices."""
    a, b = (np.broadcast_to(rows, (len(weights), rows.shape[-1])) for rows in (a, b))
    return (a.T * weights) @ b


@dataclass(frozen=True, eq=False, repr=False)
class ArraySummary(_Portable):
    """All that an estimate needs of some data. Summaries add with `+`, and `fit` gives the estimate."""

    model: _ArrayModel
    count: float
    means: Sequence[Any]
    log_h: float
    constants: _Bound

    def __add__(self, other: Any) -> "ArraySummary":
        if isinstance(other, int) and other == 0:
            return self
        if type(other).__name__ != "ArraySummary" or other.model.support != self.model.support:
            return NotImplemented
        if not all(map(np.array_equal, self.constants.values, other.constants.values)):
            raise ValueError("Summaries add only if they have the same dimensions and constants")
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        share, gaps = other.count / count, [b - a for a, b in zip(self.means, other.means, strict=True)]
        parts = zip(self.means, gaps, self.model.squares(*gaps, *self.constants.values), strict=True)
        means = [mean + share * (gap + (1 - share) * square) for mean, gap, square in parts]
        return ArraySummary(self.model, count, means, self.log_h + other.log_h, self.constants)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"ArraySummary(count={self.count})"

    @property
    def mean_T(self) -> Any:
        squares = self.model.squares(*self.means, *self.constants.values)
        return self.model.side.natural.T.joined([*map(np.add, self.means, squares)], self.constants.sizes)

    @np.errstate(all="ignore")
    def fit(self) -> "ArrayFit":
        model, side, c = self.model, self.model.side, self.constants
        if not self.count:
            raise ValueError("There are no observations to fit")
        theta = None
        if model.estimate:
            theta = model.estimate(*self.means, *c.values)
        elif model.inverse and (eta := side.natural_matching(self.mean_T, c)) is not None:
            theta = model.inverse(*side.natural.eta.split(eta, c.sizes), *c.values)
        if theta is not None:
            theta = [c.shaped(value, slot) for value, slot in zip(theta, side.theta.blocks, strict=True)]
        if not (model.full and (model.estimate or model.inverse)):
            usable = theta is not None and np.all(_all_of(*side.rules(*theta, *c.values)))
            start = c._replace(values=[*theta, *c.values]) if theta and usable else side.some_member(c)
            member = side.closest(self.mean_T, start)
            theta = member and member.values[: len(side.theta.blocks)]
        if theta is None or not all(map(_is_interior, side.theta.blocks, theta)):
            raise ValueError(
                "No estimate exists: the likelihood keeps rising towards the edge of the parameter space. "
                "The observations are too few or too alike."
            )
        _insist(model.rules, side.rules(*theta, *c.values), "No estimate exists: at the maximum of the likelihood, ")
        return ArrayFit(self, theta)


def _is_interior(slot: _Slot, value: Any) -> bool:
    """An estimate within rounding of the edge of its domain is on it."""
    if slot.symmetric:
        return bool((_diagonal_of(_cholesky(value)).real ** 2 > 1e-13 * _diagonal_of(value).real).all())
    return bool(np.isfinite(value).all() and ("simplex" not in slot.kind or (value[..., -1] > 1e-14).all()))


@dataclass(frozen=True, eq=False, repr=False)
class ArrayFit(_Portable):
    """A maximum-likelihood estimate. Everything but `parameters` is computed when it is first asked for."""

    summary: ArraySummary
    point: Sequence[Any]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self._named(self.point)

    @property
    def count(self) -> float:
        return self.summary.count

    @cached_property
    @np.errstate(all="ignore")
    def natural(self) -> Any:
        side = self.summary.model.side
        return self._member.flat(side.natural.eta, side.to_natural(*self._member.values))

    @cached_property
    @np.errstate(all="ignore")
    def loglik(self) -> float:
        model, side = self.summary.model, self.summary.model.side
        if model.relative_entropy:
            each = -model.relative_entropy(*self._member.values)
        else:
            each = self.natural @ self.summary.mean_T - side.natural.A(*side.natural_at(self._member).values)
        return float(self.count * each + self.summary.log_h)

    @property
    def aic(self) -> float:
        return 2 * self._freedom - 2 * self.loglik

    @cached_property
    @np.errstate(all="ignore")
    def covariance(self) -> Any:
        """Of the parameters' coordinates: the inverse of the sample's Fisher information; infinite if singular."""
        side = self.summary.model.side
        if (count := side.theta.count(self._member.sizes)) > _MOST_FOR_ERRORS:
            raise ValueError(f"Standard errors would take a matrix of {count} by {count} coordinates")
        inverse, rank = _pseudo_inverse(side.information(self._member))
        return inverse / self.count if rank >= self._freedom else np.full_like(inverse, np.inf)

    @cached_property
    @np.errstate(all="ignore")
    def standard_errors(self) -> dict[str, Any]:
        """Entry by entry, in the shape of each parameter. Of a complex entry, the root of its mean square error."""
        if not np.isfinite(self.covariance).all():
            return self._named([np.full(np.shape(value), np.inf) for value in self.point])
        side = self.summary.model.side
        units, moved = (side.tangents(rows, self._member) for rows in (np.eye(len(self.covariance)), self.covariance))
        return self._named([np.sqrt(abs((a.conj() * b).real.sum(0))) for a, b in zip(units, moved, strict=True)])

    def __repr__(self) -> str:
        return f"ArrayFit(parameters={self.parameters})"

    @property
    def _member(self) -> _Bound:
        return self.summary.constants._replace(values=[*self.point, *self.summary.constants.values])

    @property
    def _freedom(self) -> int:
        layout = self.summary.model.side.theta
        return layout.count(self._member.sizes) - sum("sphere" in slot.kind for slot in layout.blocks)

    def _named(self, values: Sequence[Any]) -> dict[str, Any]:
        pairs = zip(self.summary.model.side.theta.blocks, values, strict=True)
        return {slot.name: value if slot.rank else np.asarray(value).item() for slot, value in pairs}


@np.errstate(all="ignore")
def _summarize_arrays(
    model: _ArrayModel, check: Callable[..., _Bound], x: Sequence[Any], weights: Any, c: Sequence[Any]
) -> ArraySummary:
    bound = _bound((*model.variables, *model.constants), *x, *c)
    constants, count = check(*bound.values[len(x) :]), math.prod(bound.batch)
    if constants.batch:
        raise ValueError("The constants must be the same for all observations")
    shapes = [slot.shape(bound.sizes) for slot in model.variables]
    x = [
        np.broadcast_to(v, bound.batch + shape).reshape(count, *shape)
        for v, shape in zip(bound.values, shapes, strict=False)
    ]
    weights = np.float64(1) if weights is None else _floats(weights, "weights")
    if weights.shape not in ((), bound.batch):
        raise ValueError(f"There must be one weight for each observation: shape {bound.batch}, not {weights.shape}")
    weights = np.broadcast_to(weights, bound.batch).reshape(count)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        raise _bad_observation(bad[0], f"its weight must be finite and not negative, not {weights[bad[0]]}")
    summary = ArraySummary(model, 0.0, (), 0.0, constants)
    # Joining two summaries costs as much as a few rows for each dimension.
    step = max(_PIECE // sum(map(math.prod, shapes)), max(bound.sizes.values()) * all(len(s) < 2 for s in shapes), 1)
    for start in range(0, count, step):
        rows, w = np.arange(start, min(start + step, count)), weights[start : start + step]
        piece = [values[start : start + step] for values in x]
        if not w.all():
            rows, piece, w = rows[w > 0], [values[w > 0] for values in piece], w[w > 0]
        if len(w):
            *means, log_h = model.averages(w / w.sum(), *piece, *constants.values)
            inside = model.in_support(*piece, *constants.values)
            if not (np.all(inside) and np.isfinite(log_h) and all(np.isfinite(mean).all() for mean in means)):
                raise _unusable_observation(model, rows, piece, inside)
            summary += ArraySummary(model, float(w.sum()), means, float(w.sum() * log_h), constants)
    return summary


def _unusable_observation(model: _ArrayModel, rows: Any, piece: Sequence[Any], inside: Any) -> ValueError:
    entries = np.concatenate([values.reshape(len(rows), -1) for values in piece], 1)
    if not len(bad := np.flatnonzero(~(np.isfinite(entries).all(1) & inside))):
        return ValueError("The sums of the sufficient statistics are not finite; rescale the data or the weights")
    if np.isnan(entries[bad[0]]).any():
        return _bad_observation(rows[bad[0]], "an entry is missing (NaN); drop or fill in such values first")
    return _bad_observation(rows[bad[0]], f"it is outside the support, {model.support}")
