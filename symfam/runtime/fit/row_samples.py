"""The fit of a model to rows, which may be in memory or come in chunks that are read again for each pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from symfam.runtime.fit.barrier import _Barrier
from symfam.runtime.fit.census import _Census
from symfam.runtime.fit.climbing import _Climb, _Top
from symfam.runtime.fit.hills import _Hills
from symfam.runtime.fit.irregular import _listed_words, _no_maximum, _runaways
from symfam.runtime.fit.newton import _solve_definite
from symfam.runtime.fit.profiles import _Profile
from symfam.runtime.fit.results import _RENORMALIZED, Fit, _Sample
from symfam.runtime.fit.ridges import _collinear, _inverse_information
from symfam.runtime.fit.row_likelihood import _Likelihood, _RowSums
from symfam.runtime.fit.row_surface import _FLOAT_NOISE, _Surface
from symfam.runtime.fit.rows import _Records
from symfam.runtime.fit.search import _branch_and_bound
from symfam.runtime.fit.sweeps import _Sweep

# If the mean term of the log-likelihood is smaller than this, most rows are all but certain and tell little.
_DILUTE = 1e-2
# With more rounding than this in the mean term of the log-likelihood, an estimate may have under six digits.
_ENTRY_ROUNDING = 1e-5
# A last step that would gain more is longer than the differences that it rests on.
_LAST_GAIN = 1e-8


@dataclass(repr=False)
class _RowSample(_Sample):
    """Rows. `chunks(method, *arguments)` adds up what each `_Chunk` of them gives.

    After the fit, `held` has the parameters that lie on a bound, and `tier` is that in which the top was reached.
    `near` is the estimate, or a neighbour if the formulas have no value there. Other climbs ended at the `rivals`.
    Tolerances are for each row that tells something. Where events are rare, only this `share` of the rows does.
    """

    model: _Likelihood = field(compare=False)
    survey: _Census
    chunks: Callable[..., Any] | None = None
    held: frozenset[int] = frozenset()
    remark: str = ""
    tier: int = 0
    loglik: float = np.nan
    near: Sequence[Any] = ()
    rivals: Sequence[Sequence[Any]] = ()
    is_on_margin: bool = False
    is_on_kink: bool = False
    share: float = 1.0

    @cached_property
    def count(self) -> float:
        return self.survey.count

    @property
    def informative(self) -> float:
        return self.count * self.share

    @cached_property
    def _sums(self) -> _RowSums:
        return _RowSums(self.model, self.survey.records)

    def surface(self, records: _Records | None, tier: int) -> _Surface:
        """Of some records, or of all the rows."""
        if records is None and not self.survey.is_whole and self.chunks:
            return _Surface(self.model, self.chunks, self.survey.records, self.informative, tier, self.share < 1)
        sums = self._sums if records is None or records is self.survey.records else _RowSums(self.model, records)
        count = sums.records.weights.sum() * self.share
        return _Surface(
            self.model, lambda method, *given: getattr(sums, method)(*given), sums.records, count, tier, self.share < 1
        )

    def _boxes(self) -> list[tuple[Any, list[Any]]]:
        pairs = zip(self.model.pieces, self.survey.boxes, strict=True)
        boxes = [
            (piece, [(*ends, *map(bool, closed)) for ends, closed in zip(box, piece.closed, strict=True)])
            for piece, box in pairs
        ]
        return [(piece, box) for piece, box in boxes if all(low <= high for low, high, *_ in box)]

    def _highest(self, boxes: Sequence[Any]) -> tuple[_Top, Sequence[Any]]:
        searches = {}

        def within(piece: Any, box: Sequence[Any]) -> _Top:
            hills = _Hills(self, piece, box)
            top = _Sweep(hills).highest(hills.highest())._replace(rivals=hills.visited)
            if not top.reached and top.path:  # A discrete parameter that runs off is not to be cut.
                loose = [j for j in _runaways(top, hills.box, self.informative) if self.model.lattice[j] == ()]
                top = top._replace(point=[np.rint(at) if j in loose else at for j, at in enumerate(top.point)])
            searches[id(top)] = top, hills.box
            return top

        return searches.get(id(_branch_and_bound(boxes, self.model.lattice, within)), (_Top([], -np.inf, False), []))

    @np.errstate(all="ignore")
    def fit(self) -> Fit:
        self._require_data()
        top, box = self._highest(self._boxes())
        if self.share == 1 and abs(top.value) < _DILUTE and (share := self._telling_share(top)) < _DILUTE:
            return replace(self, share=share).fit()
        if not top.reached:
            self._refuse_collinear(top)
            raise _no_maximum(top, box, self.informative, self.model.parameters)
        self._refuse_far_entries(top)
        discrete = {j for j, lattice in enumerate(self.model.lattice) if lattice is not None}
        jumps = {j for j, row in enumerate(top.path[-1][1].information) if not row[j]}
        held = top.held | discrete | jumps | self._on_jumps(top)
        if not (top.near or top.is_on_margin):
            top = self._polished(top, held) if self.model.kinked else self._refined(top, box, held)
        return Fit(
            replace(
                self,
                held=held,
                remark=top.remark,
                tier=top.tier,
                loglik=top.value * self.informative,
                near=top.near or top.point,
                rivals=top.rivals,
                is_on_margin=top.is_on_margin,
                is_on_kink=top.is_on_kink,
            ),
            top.point,
        )

    def _polished(self, top: _Top, held: frozenset[int]) -> _Top:
        """Heights place a top to eight digits. A Newton step adds the rest, for the parameters that lie on no kink."""
        surface, inner = self.surface(None, top.tier), {*range(len(top.point))} - held
        for places in map(sorted, (inner, inner - {*self.model.kinked}) if surface.derived else ()):
            gradient, information = surface.derivatives(top.point)
            if places and (step := _solve_definite(information[places][:, places].tolist(), [*gradient[places]])):
                point = [*(top.point + np.eye(len(gradient))[:, places] @ step[0])]
                if abs(surface.derivatives(point)[0][places] @ step[0]) * 1e3 < gradient[places] @ step[0] < 1e-12:
                    return top._replace(point=point)
        return top

    def _refined(self, top: _Top, box: Sequence[Any], held: frozenset[int]) -> _Top:
        """A climb by differences ends where their truncation cancels the slope. A Newton step goes on to the top."""
        surface, inner = self.surface(None, top.tier), [j for j in range(len(top.point)) if j not in held]
        if surface.derived or top.is_on_kink or not (inner and (found := surface.refined(top.point, box, inner))):
            return top
        if not (step := _solve_definite(found[1].tolist(), [*found[0]])) or found[0] @ step[0] > _LAST_GAIN:
            return top
        point = [*(top.point + np.eye(len(box))[:, inner] @ step[0])]
        return top._replace(point=point) if all(box[j][0] < point[j] < box[j][1] for j in inner) else top

    def _refuse_collinear(self, top: _Top) -> None:
        """A climb that fails on too narrow a ridge looks as if it ran off, or as if the ridge were level."""
        if not top.path:
            return
        (theta, totals), inner = top.path[-1], [j for j in range(len(top.point)) if j not in top.held]
        if places := _collinear(self.surface(None, top.tier), theta, totals, inner):
            raise ValueError(
                f"No estimate was found: {_listed_words([self.model.parameters[j] for j in places])} are so nearly "
                "collinear that float64 cannot place the maximum. Center any covariate that lies far from zero"
            )

    def _refuse_far_entries(self, top: _Top) -> None:
        """The term of a value and that of its entry are summed apart, and far in the tail they cancel."""
        if self.survey.records.entry is None:
            return
        rounding = self.surface(self.survey.records, 1).heights(np.array(top.near or top.point)[:, None])[1][0]
        if rounding > _ENTRY_ROUNDING:
            raise ValueError(
                "No estimate was found: the entries lie so far in the tail that float64 cannot place the maximum. "
                "Measure the values and their entries from a nearer origin"
            )

    def _telling_share(self, top: _Top) -> float:
        """The mean size of a term, which is about the share of rows that are not all but certain; 1 if none is."""
        size = self.surface(None, 1).heights(np.array(top.point)[:, None])[1][0] / _FLOAT_NOISE
        return float(size) if size * self.count > 1 else 1.0

    def _on_jumps(self, top: _Top) -> set[int]:
        """The parameters whose least change loses a finite share of the likelihood."""
        if not self.model.kinked:
            return set()
        theta = np.array(top.near or top.point)[:, None]
        steps = np.diag(1e-9 * abs(theta[:, 0]) + 1e-300)
        beside = self.surface(None, top.tier).heights(np.hstack([theta + steps, theta - steps]))[0].reshape(2, -1)
        return {*np.flatnonzero((top.value - beside.min(axis=0)) * self.informative > 1e-3).tolist()}

    def _natural(self, theta: Sequence[Any]) -> Any:
        likelihood, records = self.model, self.survey.records
        if not likelihood.natural:
            return None
        with np.errstate(all="ignore"):
            eta = likelihood.natural(*likelihood.arranged(theta, records.c))
        return None if any(map(np.ndim, eta)) else np.array(eta, float)

    def _loglik(self, theta: Sequence[Any]) -> float:
        return float(self.loglik)

    def _home(self, theta: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The piece and the box that hold the estimate."""
        return next(
            (piece, box)
            for piece, box in self._boxes()
            if all(ends[0] <= at <= ends[1] for at, ends in zip(theta, box, strict=True))
        )

    def _landscape(self, theta: Sequence[Any]) -> tuple[_Surface, list[Any], Sequence[Any]]:
        box, near = self._home(theta)[1], self.near or theta
        for j, (own, at) in enumerate(zip(theta, near, strict=True)):
            low, high, *closed = box[j]
            box[j] = (at, high, True, closed[1]) if at > own else (low, at, closed[0], True) if at < own else box[j]
        return self.surface(None, self.tier), box, near

    def _profile(self, theta: Sequence[Any]) -> _Profile:
        (surface, box, near), piece = self._landscape(theta), self._home(theta)[0]

        def search(box: Sequence[Any]) -> list[Any]:
            top = _Hills(self, piece, box).highest()
            return [top.point] if top.reached else []

        def onward(box: Sequence[Any], top: _Top) -> _Top | None:
            if self.is_on_margin:
                return _Barrier(surface, self.model.pieces.index(piece), box).climb(top.point)
            climb = _Climb(surface, box)
            return climb.past_kinks([*top.path]) if self.is_on_kink and top.path and climb.free else None

        # The tails of a wild member are too slow to take with care.
        is_slow = self.model.tabulated and not self.survey.records.is_complete
        careful = None if self.tier or is_slow else self.surface(None, 1)
        return _Profile(surface, box, near, self.informative, self.rivals, search, onward, self.model.lattice, careful)

    def _degrees(self, j: int, theta: Sequence[Any]) -> float:
        """The gap between an end of the support and the nearest value is exponential, which makes two."""
        likelihood, box = self.model, self._home(theta)[1]
        if theta[j] in box[j][:2]:
            return 2 if j in likelihood.bounding else 1
        return 1 if j not in self.held or likelihood.lattice[j] is not None else np.nan

    @np.errstate(all="ignore")
    def _errors(self, theta: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        surface, box, theta = self._landscape(theta)
        inner, covariance = [j for j in range(len(theta)) if j not in self.held], np.full((len(theta),) * 2, np.nan)
        if inner and (information := surface.observed(theta, box, inner)) is not None:
            inverse = _inverse_information(surface, theta, box, inner, information)
            covariance[np.ix_(inner, inner)] = inverse / self.informative
        return covariance, np.sqrt(np.diagonal(covariance))

    def _notes(self, theta: Sequence[Any]) -> list[str]:
        likelihood = self.model
        notes = [_RENORMALIZED] if likelihood.renormalized else []
        for j, name in enumerate(likelihood.parameters):
            if likelihood.lattice[j] is not None:
                notes.append(f"{name} is discrete, so it has no standard error, and the other errors take it as known.")
            elif j in self.held and j in likelihood.bounding:
                notes.append(
                    f"{name} bounds the support, and is estimated at its bound. It has no normal standard error."
                )
            elif j in self.held:
                notes.append(f"{name} is estimated at a bound or a jump, where it has no normal standard error.")
        if inside := [likelihood.parameters[j] for j in likelihood.bounding if j not in self.held]:
            notes.append(
                f"The support moves with {_listed_words(inside)}. The standard errors hold only if the density falls "
                "to zero fast at that end, and the likelihood may be unbounded as the end nears the data."
            )
        return [*notes, self.remark] if self.remark else notes
