"""The summary of a sample of scalar variables."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.fit.components import _for_each, _has_components, _weight_columns
from symfam.runtime.fit.estimation import _is_cramped, _Model, _most_likely, _NoEstimate, _precise_model
from symfam.runtime.fit.inverses import _guarded
from symfam.runtime.fit.likelihood import _by_rows, _hessian, _is_remote, _Joined, _sandwich
from symfam.runtime.fit.newton import _dot, _is_finite, _solve_definite
from symfam.runtime.fit.observations import _add_up, _sums_overflow, _true_terms
from symfam.runtime.fit.profiles import _Profile
from symfam.runtime.fit.recentering import _as_fraction, _middle, _working_bits
from symfam.runtime.fit.results import _RENORMALIZED, Fit, _Sample
from symfam.runtime.fit.search import _likelihoods, _Search
from symfam.runtime.fit.summary_surface import _SummarySurface
from symfam.runtime.precision.balls import _precision

# Terms so many times the size of their sum leave it about ten digits, as where one outcome is all but certain.
_CANCELLING = 1e6
# Means of T that are so near to its values at one outcome leave the other outcomes under twelve digits in floats.
_RARE = 1e-4


@dataclass(repr=False)
class Summary(_Sample):
    """The sufficient statistics of a sample. Summaries of its parts add up, with `+` or `sum`, to that of the whole."""

    model: _Model = field(compare=False)
    constants: Sequence[Any]
    totals: Sequence[Any]
    lowest: Sequence[Any]
    highest: Sequence[Any]

    @property
    def count(self) -> float:
        """The number of observations, or the sum of their weights."""
        return float(self.totals[0]) if self.totals else 0.0

    @property
    def mean_T(self) -> np.ndarray:
        """The sample means of the sufficient statistics."""
        return np.array([total / self.totals[0] for total in self.totals[1:-1]], dtype=np.float64)

    def __add__(self, other: Any) -> "Summary":
        if isinstance(other, int) and other == 0:
            return self
        if type(other).__name__ != "Summary":
            return NotImplemented
        if other.model.identity != self.model.identity or list(other.constants) != list(self.constants):
            raise ValueError("Only summaries of one family, with the same constants, can be added")
        totals = [a + b for a, b in zip(self.totals, other.totals, strict=False)] or self.totals or other.totals
        lowest, highest = list(map(min, self.lowest, other.lowest)), list(map(max, self.highest, other.highest))
        return Summary(self.model, self.constants, totals, lowest, highest)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"Summary(count={self.count:g}, mean_T={self.mean_T.tolist()})"

    @property
    def _varies(self) -> bool:
        return list(self.lowest) != list(self.highest)

    @property
    def _remote(self) -> bool:
        return any(_is_remote(total / self.totals[0]) for total in self.totals[1:-1])

    @property
    def _usual(self) -> list[Any] | None:
        """The outcome that nearly all the observations have, where sums stand in for the family's formulas."""
        if self.model.about_outcome and type(self.totals[0]) is Fraction and self._varies:
            for point in np.rint([self.lowest, self.highest]):
                if self.model.sampled.in_support(*point, *self.constants):
                    terms = _true_terms(self.model.sampled, point, self.constants)
                    if all(abs(term - mean) < _RARE for term, mean in zip(terms, self.mean_T, strict=False)):
                        return [*point]
        return None

    @property
    def _exact(self) -> bool:
        """Whether floats lack the digits or the range, and the family's formulas can run on mpmath numbers."""
        needed = (type(self.totals[0]) is Fraction and self._varies) or self._remote
        return bool(needed and (self.model.closed_form or self.model.recenter or self._usual))

    @contextmanager
    def _arithmetic(self, precise: bool = False) -> Iterator[tuple[_Model, Any]]:
        """The model, and the maker of its numbers: mpmath's where floats will not do, or if `precise`."""
        with np.errstate(all="ignore"):
            if not (precise or self._exact):
                yield self.model._replace(geometry=_guarded(self.model.geometry)), np.float64
                return
            with _precision(_working_bits(self.model.geometry.order)) as mp:
                model = self.model._replace(recenter=self.model.about_outcome) if (usual := self._usual) else self.model
                model = _precise_model(model, usual or _middle(self.lowest, self.highest), self.constants)
                yield model, lambda value: mp.fdiv(*value.as_integer_ratio())

    @contextmanager
    def _at_estimate(self, theta: Sequence[Any], precise: bool = False) -> Iterator[tuple[_Model, Any, list[Any]]]:
        """The same, and eta with its Jacobian. Beside a bound, the estimate gets back the digits that floats drop."""
        geometry, c, point = self.model.geometry, self.constants, self._inside(theta)
        with np.errstate(all="ignore"):
            at = [*map(np.float64, point)]
            boxes = (at, geometry.parameter_box(*at, *c)), (geometry.curve(*at, *c), geometry.natural_box(*c))
        cramped = self.model.closed_form and any(_is_cramped(*pair) for pair in boxes)
        with self._arithmetic(precise or cramped) as (model, number):
            at = [*map(number, point)]
            if cramped and point is not theta:
                at = [own + (near - own) / 2**140 for own, near in zip(map(number, theta), at, strict=True)]
            elif cramped and model.estimate:
                found = model.estimate(*(number(total) / number(self.totals[0]) for total in self.totals[1:-1]), *c)
                at = [f if abs(f - a) <= 1e-10 * abs(a) else a for f, a in zip(found, at, strict=True)]
            yield model, number, model.geometry.curve(*at, *c)

    @np.errstate(all="ignore")
    def fit(self) -> Fit:
        """The maximum-likelihood estimate."""
        return self._fit()

    def _fit(self) -> Fit:
        model, c = self.model, self.constants
        if model.unidentified:
            raise ValueError(model.unidentified)
        self._require_data()
        if remote := self._remote or 0 in self.totals[1:-1]:
            self._require_range()
        count, totals, extent = self.totals[0], self.totals[1:-1], (self.lowest, self.highest)
        wide = type(count) is Fraction
        try:
            if not (exact := (wide or remote) and self._exact) or self._usual:
                # Means can be extreme if some outcome never occurs, or if the data are tight.
                doubtful = wide or (model.discrete and model.estimate and len(totals) > 1)
                mu = [np.float64(total / count) for total in totals]
                theta = _most_likely(model, mu, c, extent, 1e-15 if doubtful else 0)
                if not exact:
                    return Fit(self, theta)
            with self._arithmetic() as (model, number):
                rounding = 0 if not model.closed_form else 1e-45 if model.sampled.moved_totals else 1e-30
                mu = [number(total) / number(count) for total in totals]
                theta = _most_likely(model, mu, c, extent, rounding if wide else 1e-15 * model.closed_form)
                return Fit(self, [*map(_as_fraction, theta)])
        except (_NoEstimate, ValueError) as error:
            repeated = len(totals) > 1 and not self._varies
            if self._remote and not repeated and not (model.estimate and isinstance(error, ValueError)):
                raise ValueError(self._why_not_found()) from None
            if repeated or isinstance(error, _NoEstimate):
                raise ValueError(self._why_extreme()) from None
            raise

    def _require_range(self) -> None:
        """A total must not have overflowed, nor consist of terms that have lost their digits to underflow."""
        if not all(map(_is_finite, self.totals)):
            raise _sums_overflow()
        lost = [i for i, total in enumerate(self.totals[1:-1]) if abs(total / self.totals[0]) < 1e-307]
        for point in (self.lowest, self.highest) if lost else ():
            terms = _true_terms(self.model.sampled, point, self.constants)
            if any(0 < abs(terms[i]) < 1e-300 for i in lost):
                raise ValueError("The sufficient statistics of these data underflow float64; rescale the data")

    def _natural(self, theta: Sequence[Any]) -> Any:
        with self._arithmetic() as (model, number):
            return np.array(model.geometry.curve(*map(number, theta), *self.constants)[: model.geometry.order], float)

    def _inside(self, theta: Sequence[Any]) -> Sequence[Any]:
        """An estimate at a limit of the family, such as a rate of 0, has no formulas of its own. A neighbour has."""
        geometry, point = self.model.geometry, np.array(theta, float)
        if geometry.allowed(*point, *self.constants):
            return theta
        box, gap = geometry.parameter_box(*point, *self.constants), abs(np.spacing(point)) + 1e-100
        return [*np.clip(point, box[::2] + gap, box[1::2] - gap)]

    def _loglik(self, theta: Sequence[Any], precise: bool = False) -> float:
        with self._at_estimate(theta, precise) as (model, number, curve):
            count, *totals, log_h = map(number, self.totals)
            eta = curve[: len(totals)]
            mass = count * model.geometry.cumulants(*eta, *self.constants)[0]
            terms = [*(e * total for e, total in zip(eta, totals, strict=True)), log_h, -mass]
            value = float(sum(terms))
            cancels = max(map(abs, terms)) + count > _CANCELLING * (1 + abs(value))
        return self._loglik(theta, True) if cancels and model.closed_form and not (precise or self._exact) else value

    def _errors(self, theta: Sequence[Any], precise: bool = False) -> tuple[Any, list[float]]:
        with self._at_estimate(theta, precise) as (model, number, curve):
            order = model.geometry.order
            cov = _hessian(model.geometry.cumulants(*curve[:order], *self.constants), order)
            slopes, count = _by_rows(curve[order:], len(theta)), number(self.totals[0])
            fisher = _sandwich(slopes, cov)
            # Where eta stands still in a parameter, the others' errors take that one as known.
            still = [j for j, row in enumerate(fisher) if not row[j]]
            fisher = [[v + (i == j in still) for i, v in enumerate(row)] for j, row in enumerate(fisher)]
            columns = (_solve_definite(fisher, list(unit)) for unit in np.eye(len(theta)))
            inverse = [column[0] if column else [math.inf] * len(theta) for column in columns]
            if model.closed_form and not (precise or self._exact) and _loses_digits(slopes, cov, inverse):
                return self._errors(theta, True)
            for j in still:
                inverse[j][j] = math.inf
            # A variance overflows sooner than its root.
            errors = [float(row[j] ** 0.5 / count**0.5) for j, row in enumerate(inverse)]
            return np.array([[v / count for v in row] for row in inverse], float), errors

    def _profile(self, theta: Sequence[Any]) -> _Profile:
        """Only a curved family has more than one hill, but holding a parameter may curve a full one."""
        surface = _SummarySurface(self, inside := [*map(np.float64, self._inside(theta))])
        box, geometry, c = surface.box(theta, inside), self.model.geometry, self.constants
        if not isinstance(geometry.cumulants, _Joined):
            return _Profile(surface, box, inside, self.count, lattices=geometry.lattice)
        natural = _likelihoods(geometry, [*self.mean_T], c)
        search = _Search(geometry, natural, natural, c, [(at, abs(at) or 1) for at in inside])
        rivals = [top for piece, part in search.boxes() if self.model.curved for top in search.hills(piece, part)]
        hills = partial(search.hills, None)
        return _Profile(surface, box, inside, self.count, rivals, hills, lattices=geometry.lattice)

    def _notes(self, theta: Sequence[Any]) -> list[str]:
        point = np.array(theta, float)
        ends = _by_rows(self.model.geometry.parameter_box(*point, *self.constants), 2)
        held = [name for name, at, own in zip(self.model.parameters, point, ends, strict=True) if at in own]
        notes = [f"{name} lies on an end of its range, where normal standard errors do not hold." for name in held]
        return [_RENORMALIZED, *notes] if self.model.renormalized else notes

    def _why_not_found(self) -> str:
        return (
            f"No estimate was found: the means of the sufficient statistics, {self.mean_T.tolist()}, are so far from 1 "
            "in size that the search may have run out of the range or the digits of float64; rescale the data"
        )

    def _why_extreme(self) -> str:
        sampled = self.model.sampled
        if not self._varies:
            named = zip(sampled.names, sampled.labels, self.lowest, strict=True)
            values = ", ".join(f"{n} = {labels[int(v)]!r}" if labels else f"{n} = {v:.15g}" for n, labels, v in named)
            kind = "are zero" if not any(self.lowest) and not any(sampled.labels) else "have one repeated value"
            # Only a formula for the one member that could be most likely shows that there is none.
            proved = self.model.estimate and not (self.model.geometry.pieces or self._remote)
            return f"No estimate {'exists' if proved else 'was found'}: all the observations {kind} ({values}), " + (
                "which only a point mass would match" if proved else "and no member seems most likely"
            )
        if not self.model.estimate and any(mean and not 1e-12 < abs(mean) < 1e12 for mean in self.mean_T):
            return self._why_not_found()
        if type(self.totals[0]) is Fraction and not (self.model.closed_form or self.model.recenter):
            return "No estimate was found: the data vary too little beside their size for this family's quadrature"
        return (
            f"No estimate was found: the means of the sufficient statistics, {self.mean_T.tolist()}, seem to lie "
            "on the boundary of those that are possible. Some outcome may never occur, or too few values do"
        )


def _loses_digits(slopes: Sequence[Any], cov: Sequence[Any], inverse: Sequence[Any]) -> bool:
    """Whether the rounding of Cov[T] shows in the inverse information, as where statistics are nearly dependent."""
    sizes = [
        _dot([abs(row[i]) ** 0.5 for i, row in enumerate(cov)], [*map(abs, part)]) for part in zip(*slopes, strict=True)
    ]
    return any(_dot(sizes, [*map(abs, row)]) ** 2 > _CANCELLING * row[j] for j, row in enumerate(inverse))


@np.errstate(all="ignore")
def _summarize(model: _Model, x: Sequence[Any], weights: Any, c: Sequence[Any]) -> Any:
    for constant in c:
        if constant.ndim:
            raise ValueError("Each constant must be one number, the same for all the observations")
    if weights is not None and _has_components(weights, lambda: max(map(np.shape, x), key=len)):
        return _for_each(lambda column: _summarize(model, x, column, c), _weight_columns(weights))
    return Summary(model, c, *_add_up(model.sampled, x, weights, c))
