"""Maximum likelihood for a family of arrays, from means of T that are accumulated piece by piece."""

import dataclasses
import itertools
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.shapes import _Bound, _Slot
from symfam.runtime.fit.array_likelihood import _ArrayGeometry, _estimate_covariance, _pseudo_inverse
from symfam.runtime.fit.conventions import _oriented, _partial_errors
from symfam.runtime.fit.pickling import _Call, _Portable, _ThisModule
from symfam.runtime.fit.results import Fit, _Sample
from symfam.runtime.linalg.algebra import _cholesky, _diagonal_of
from symfam.runtime.linalg.derivatives import _information, _tangents
from symfam.runtime.linalg.entries import entry_sum
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.wide_digits import _Wide

_MOST_FOR_ERRORS = 6000
# With a larger bound on the rounding of one observation's log-likelihood, a search finds fewer than five digits.
_MOST_SEARCH_NOISE = 1e-3


class _ArrayModel(NamedTuple):
    """`averages(w, *x, *c)` gives the means of T's blocks and of log h, for weights that sum to 1.

    A block that is a square of another is taken about that one's mean; `squares(*means)` is what it then lacks.
    `estimate` gives the parameters from such means, and `inverse` from eta, where there is a closed form. `check`
    says why parameters are not allowed. `statistics` gives T, if its means may be needed to more digits.
    Where many parameters give one member, `conventional` is linear and picks one, and `freedom(*c)` of them count.
    `with_care(model, means, lows, c)` stands in for an `estimate` that may cancel, and
    `refined(summary, theta)` mends what an `inverse` that cancels has left of one.
    `profile(summary, theta)` is there if the parameters are single numbers.
    `ill_conditioned(summary, rows)` and `loglik_with_care(summary, theta, value)` are there if one is a symmetric
    matrix. Where the estimate is made of a `scatter` matrix, only its condition calls for more digits.
    """

    identity: str
    geometry: _ArrayGeometry
    variables: tuple[_Slot, ...]
    support: str
    in_support: Callable[..., Any]
    averages: Callable[..., Any]
    squares: Callable[..., Any]
    check: Callable[..., Any]
    to_natural: Callable[..., Any]
    fisher_along: Callable[..., Any]
    identifiable: bool = True
    estimate: Callable[..., Any] | None = None
    inverse: Callable[..., Any] | None = None
    relative_entropy: Callable[..., Any] | None = None
    statistics: Callable[..., Any] | None = None
    conventional: Callable[..., Any] | None = None
    freedom: Callable[..., Any] | None = None
    with_care: Callable[..., Any] | None = None
    profile: Callable[..., Any] | None = None
    refined: Callable[..., Any] | None = None
    scatter: bool = False
    ill_conditioned: Callable[..., Any] | None = None
    loglik_with_care: Callable[..., Any] | None = None

    def __reduce__(self) -> Any:
        return getattr, (_ThisModule(), "_MODEL")


@dataclass(frozen=True, eq=False, repr=False)
class ArraySummary(_Sample):
    """All that an estimate needs of some data. Summaries add with `+`, and `fit` gives the estimate.

    For data that vary little, `lows` holds what rounding has taken from the `means`.
    """

    model: _ArrayModel
    count: float
    means: Sequence[Any]
    log_h: float
    constants: _Bound
    lows: Sequence[Any] = ()

    def __add__(self, other: Any) -> "ArraySummary":
        if isinstance(other, int) and other == 0:
            return self
        if type(other).__name__ != "ArraySummary":
            return NotImplemented
        # A summary that 0.1.0 stored tells its family only by the support.
        identity = getattr(other.model, "identity", self.model.identity)
        if (identity, other.model.support) != (self.model.identity, self.model.support):
            raise ValueError("Only summaries of one family can be added")
        if not all(map(np.array_equal, self.constants.values, other.constants.values)):
            raise ValueError("Summaries add only if they have the same dimensions and constants")
        if not (self.count and other.count):
            return self if self.count else other
        count, log_h = self.count + other.count, self.log_h + other.log_h
        share, gaps = other.count / count, [b - a for a, b in zip(self.means, other.means, strict=True)]
        light, heavy = sorted((self, other), key=lambda part: part.count)
        # The rounding of a part with hardly any weight does no harm, and one row has no scatter to round.
        if getattr(heavy, "lows", ()) and (getattr(light, "lows", ()) or light.count < 1e-3 * count or light._is_row):
            with _precision(256):
                share, first = _Wide.lift(light.count) / count, heavy._wide()
                gaps = [b - a for a, b in zip(first, light._wide(), strict=True)]
                squares = self.model.squares(*gaps, *map(_Wide.entered, self.constants.values))
                parts = zip(first, gaps, squares, strict=True)
                wide = [(mean + share * (gap + (1 - share) * square)).value for mean, gap, square in parts]
            return ArraySummary(self.model, count, [z.high for z in wide], log_h, self.constants, [z.low for z in wide])
        parts = zip(self.means, gaps, self.model.squares(*gaps, *self.constants.values), strict=True)
        means = [mean + share * (gap + (1 - share) * square) for mean, gap, square in parts]
        return ArraySummary(self.model, count, means, log_h, self.constants)

    __radd__ = __add__

    @property
    def _is_row(self) -> bool:
        return self.model.scatter and any(np.ndim(mean) == 2 and not mean.any() for mean in self.means)

    def _wide(self) -> list[Any]:
        lows = getattr(self, "lows", ()) or [0 * mean for mean in self.means]
        return [_Wide.lift(high) + low for high, low in zip(self.means, lows, strict=True)]

    def _paired(self, a: Sequence[Any], b: Sequence[Any]) -> Any:
        """The inner product of blocks, in double-double."""
        terms = zip(a, b, self.model.geometry.mu.blocks, strict=True)
        return reduce(operator.add, (reduce(lambda z, _: entry_sum(z), s.axes, _Wide.lift(u) * v) for u, v, s in terms))

    def __reduce__(self) -> Any:
        """The constants too must find their class through the module, which may have no importable name."""
        constants = _Call(operator.methodcaller("_Bound", *self.constants), _ThisModule())
        return _Portable.__reduce__(dataclasses.replace(self, constants=constants))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"ArraySummary(count={self.count})"

    @property
    def mean_T(self) -> Any:
        squares = self.model.squares(*self.means, *self.constants.values)
        return self.model.geometry.mu.joined([*map(np.add, self.means, squares)])

    @np.errstate(all="ignore")
    def fit(self) -> Fit:
        """The maximum-likelihood estimate."""
        self._require_data()
        if any(slot.rank == 2 for slot in self.model.geometry.constants):
            self._require_identified()  # Least squares would give some answer for a collinear design.
        try:
            theta = self._maximum()
        except ValueError:
            self._require_identified()
            raise
        return Fit(self, theta if self.model.identifiable else self._chosen(theta))

    def _maximum(self) -> Sequence[Any]:
        model, geometry, c = self.model, self.model.geometry, self.constants
        theta, low = None, geometry.mu.joined(self.lows) if self.lows else None
        curved = not model.relative_entropy
        if model.with_care and (self.lows or not model.scatter):
            theta = model.with_care(model, self.means, self.lows, c)
        elif model.estimate:
            theta = model.estimate(*self.means, *c.values)
        elif model.inverse and (eta := geometry.matching(self.mean_T, c, low, curved)) is not None:
            theta = model.inverse(*geometry.eta.split(eta, c.sizes), *c.values)
        theta = theta and [*map(c.shaped, theta, geometry.theta.blocks)]
        if model.refined and self.lows:
            theta = model.refined(self, theta)
        usable = theta and np.all(geometry.allowed(*theta, *c.values))
        matched = model.relative_entropy and (model.estimate or model.inverse)
        if not matched or (geometry.closed_ends and not usable):
            mean = self.mean_T
            theta = (
                geometry.closest(mean, self._member(theta), curved) if usable else geometry.searched(mean, c, curved)
            )
            self._require_digits(theta)
            if theta:  # A search stops anywhere on a ridge.
                self._require_identified(self._member(theta))
        if not (theta and all(map(_is_interior, geometry.theta.blocks, theta))):
            raise ValueError(
                "No estimate was found: no maximum was reached inside the parameter space. The likelihood may keep "
                "rising toward its edge, as it does if the observations are too few or too alike."
            )
        try:
            model.check(*theta, *c.values)
        except ValueError as error:
            raise ValueError(f"No estimate was found: at the maximum of the likelihood, {error}") from None
        return theta

    def _require_digits(self, theta: Sequence[Any] | None) -> None:
        found = theta and self.model.geometry.likelihood(self.mean_T, self.constants, self._natural(theta))
        if found and found[1] > _MOST_SEARCH_NOISE:
            raise ValueError(
                "No estimate was found: the likelihood is lost in rounding, since the observations vary too little "
                "beside their size. If they are far from the origin, center them"
            )

    def _chosen(self, theta: Sequence[Any]) -> list[Any]:
        """Among the parameters that give the same member."""
        model, c = self.model, self.constants.values
        return _oriented(model.geometry, model.conventional(*theta, *c) if model.conventional else theta, c)

    def _require_identified(self, *first: _Bound) -> None:
        """A family is identifiable at large sizes and generic constants, but perhaps not at these.

        Several members are tried, since one may be so concentrated that rounding hides some of its information.
        """
        geometry, c, told = self.model.geometry, self.constants, list[int]()
        if not self.model.identifiable or geometry.theta.count(c.sizes) > _MOST_FOR_ERRORS:
            return
        for member in itertools.chain(first, geometry.members(c)):
            with suppress(ArithmeticError, ValueError):
                told.append(geometry.information_rank(member, self.model.fisher_along))
            if told and told[-1] >= self._freedom:
                return
        if not told:
            return
        known = [*zip(geometry.constants, c.values, strict=True)]
        ranks = [
            f"{slot.name} is {len(v)} by {v.shape[1]} and has rank {rank}"
            for slot, v in known
            if slot.rank == 2 and (rank := np.linalg.matrix_rank(v)) < v.shape[1]
        ]
        given = ", ".join(f"this {slot.name}" if slot.rank else f"{slot.name} = {v:g}" for slot, v in known)
        raise ValueError(
            f"The parameters cannot be identified{given and ' with '}{given}: of their {self._freedom} coordinates, "
            f"data can tell only {max(told)}, to within rounding. "
            + "".join(f"{rank}. " for rank in ranks)
            + "Drop the parameters or the columns that others determine, or nearly so"
        ) from None

    def _member(self, theta: Any) -> _Bound:
        return self.constants._replace(values=[*theta, *self.constants.values])

    @property
    def _freedom(self) -> int:
        if self.model.freedom:
            return round(self.model.freedom(*self.constants.values))
        layout = self.model.geometry.theta
        return layout.count(self.constants.sizes) - sum("sphere" in slot.kind for slot in layout.blocks)

    def _named(self, values: Sequence[Any]) -> dict[str, Any]:
        pairs = zip(self.model.geometry.theta.blocks, values, strict=True)
        return {slot.name: value if slot.rank else np.asarray(value).item() for slot, value in pairs}

    def _profile(self, theta: Sequence[Any]) -> Any:
        if not self.model.profile:
            raise ValueError("Profile likelihoods need identifiable parameters, each a single number in an interval")
        return self.model.profile(self, theta)

    def _natural(self, theta: Sequence[Any]) -> Any:
        return self.model.geometry.eta.joined(self.model.to_natural(*self._member(theta).values))

    @np.errstate(all="ignore")
    def _loglik(self, theta: Sequence[Any]) -> float:
        """Inside an open domain, a member of a full family has the sample's means, so that its own formula serves."""
        if self.model.relative_entropy and not self.model.geometry.closed_ends:
            each = -self.model.relative_entropy(*self._member(theta).values)
        else:
            each = self.model.geometry.likelihood(self.mean_T, self.constants, self._natural(theta))[0]
        total = float(self.count * each + self.log_h)
        total = self.model.loglik_with_care(self, theta, total) if self.model.loglik_with_care else total
        # The total of log h is a float, and may cancel the rest to under six digits.
        return np.nan if 2e-16 * abs(self.log_h) > 1e-6 * (self.count + abs(total)) else total

    @np.errstate(all="ignore")
    def _errors(self, theta: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The error of a complex entry is the root of its mean square error."""
        layout, member = self.model.geometry.theta, self._member(theta)
        if (count := layout.count(member.sizes)) > _MOST_FOR_ERRORS:
            raise ValueError(f"Standard errors would take a matrix of {count} by {count} coordinates")
        if not self.model.identifiable:
            information = _information(self.model.fisher_along, layout, member)
            inverse = _pseudo_inverse(information)[0] / self.count
            return _partial_errors(layout, member, self.count * information, inverse, self.model.conventional)
        covariance = _estimate_covariance(self.model.fisher_along, layout, member, self._freedom) / self.count
        if not np.isfinite(covariance).all():
            return covariance, [np.full(np.shape(value), covariance.max()) for value in theta]
        units, moved = (_tangents(layout, rows, member) for rows in (np.eye(count), covariance))
        return covariance, [np.sqrt(abs((a.conj() * b).real.sum(0))) for a, b in zip(units, moved, strict=True)]


def _is_interior(slot: _Slot, value: Any) -> bool:
    """An estimate within rounding of the edge of its domain is on it."""
    if slot.symmetric and "indefinite" not in slot.kind:
        return bool((_diagonal_of(_cholesky(value)).real ** 2 > 1e-13 * _diagonal_of(value).real).all())
    return bool(np.isfinite(value).all() and ("simplex" not in slot.kind or (value[..., -1] > 1e-14).all()))
