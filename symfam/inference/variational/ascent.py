"""Coordinate ascent: sweeps over the factors from the best of a few starts, until they are settled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from symfam.errors import InputError
from symfam.inference.indexed.contraction import Program, added_up
from symfam.inference.indexed.values import Values
from symfam.inference.variational.expectation import Expectation
from symfam.inference.variational.starts import Points, seeds, simple_points
from symfam.inference.variational.steps import FactorUpdate, combined

_KICK = 1e-6
# Each start gets so many sweeps before the best is chosen.
_TRIAL_SWEEPS = 5
_MOST_WARMING = 100
# What rounding may do, relatively, to the bound and to a state. The terms of even a small bound run to hundreds.
_ROUNDING, _NOISE = 1e-14, 1e-12
# A bound is given only if rounding leaves it so near, relatively.
_MOST_BLUR = 1e-6


@dataclass
class Climb:
    """The state of the factors, with the bound after each sweep."""

    values: Values
    bounds: list[float] = field(default_factory=list)
    settled: bool = False
    origin: Any = None
    """The state from which the last sweep set out."""
    path: list[Mapping[sp.Symbol, Any]] = field(default_factory=list)
    """The states since the last leap, whose length may be up to `reach` steps."""
    reach: float = 4
    copy: Climb | None = None
    """A copy of the state that was moved off, and is swept alongside."""
    at_the_kick: Mapping[sp.Symbol, Any] = field(default_factory=dict)


class Ascent:
    """The compiled updates of a model, the local ones first."""

    def __init__(self, expectation: Expectation) -> None:
        moving = [*expectation.centres.values(), *(mean for factor in expectation.factors for mean in factor.means)]
        self.joint, self._program = expectation.joint, Program(expectation.joint.count, moving)
        factors = sorted(expectation.factors, key=lambda factor: not self.joint.is_local(factor.symbols[0]))
        self.steps = [FactorUpdate(factor, expectation, self._program) for factor in factors]
        # After a sweep, the terms of the last factor add up with its entropy to its A.
        terms = (term for term in expectation.centred if not term.atoms.has(*factors[-1].means))
        products = [product for term in terms for product in self._program.terms(term.value, ())]
        self._mean = products or self._program.terms(sp.S.Zero, ())

    @np.errstate(all="ignore")
    def run(self, values: Values, start: Points, sweeps: int, tolerance: float, rng: np.random.Generator) -> Climb:
        values.fit_pieces(max(int(np.prod([*map(values.length, sizes)])) for sizes in self._program.widths))
        simple, best, refusal = simple_points(self.joint, values, rng), None, None
        for points in [start] if start else seeds(self.joint, values, rng):
            try:
                climb = Climb(self._begun(values.copy(), simple, points, given=bool(start)))
                self._climb(climb, min(sweeps, _TRIAL_SWEEPS), tolerance)
            except InputError as error:
                refusal = refusal or error
            else:
                best = climb if best is None or climb.bounds[-1] > best.bounds[-1] else best
        if best is None:
            raise refusal or InputError("There is nowhere to start.")
        self._climb(best, sweeps, tolerance)
        if not self._bound_has_digits(best):
            best.bounds = [np.nan] * len(best.bounds)
        self._require_digits(best)
        return best

    def _begun(self, values: Values, simple: Points, points: Points, given: bool) -> Values:
        """Point masses. Unless the user has placed a shared variable, the others are fitted to the local `points`."""
        for step in self.steps:
            step.place(simple | points, points if given else (), values)
        free = [step for step in self.steps if points.keys().isdisjoint(step.factor.symbols)]
        chooses = any(step.factor.local and step.law.discrete for step in free)
        if chooses or not all(map(self.joint.is_local, points)):
            return values
        # Scales wait until the locations have found the data, or they would take the distance for noise.
        for _ in range(_MOST_WARMING):
            if not sum(step.update(values) for step in free if step.centres):
                break
        for _ in range(_MOST_WARMING if points else 0):
            before = dict(values)
            self._sweep(values, free)
            if self._within(1e-2, before, values, free):
                break
        return values

    def _sweep(self, values: Values, steps: Iterable[FactorUpdate] | None = None) -> None:
        for step in self.steps if steps is None else steps:
            step.update(values)

    def _within(self, distance: float, first: Mapping, second: Values, steps: list[FactorUpdate] | None = None) -> bool:
        return all(
            step.distance(first, second) <= distance for step in reversed(self.steps if steps is None else steps)
        )

    def _climb(self, climb: Climb, sweeps: int, tolerance: float) -> None:
        kick = min(max(_KICK, 100 * tolerance), 0.1)
        while len(climb.bounds) < sweeps and not climb.settled:
            before = dict(climb.values)
            self._advance(climb)
            if (copy := climb.copy) is not None:
                self._advance(copy)
                if self._within(kick / 100, copy.values, climb.values):
                    climb.settled, climb.copy = self._within(100 * tolerance, climb.at_the_kick, climb.values), None
                elif not all(step.has_centres_of(copy.values, climb.values) for step in self.steps):
                    climb.copy = None
            elif self._within(tolerance, before, climb.values):
                climb.copy, climb.at_the_kick = Climb(self._kicked(climb.values, kick)), dict(climb.values)

    def _advance(self, climb: Climb) -> None:
        """One sweep, from a leap ahead if that does not lower the bound."""
        if len(climb.path) == 3:
            leap, climb.path = self._leap(climb), []
            with suppress(InputError):
                if leap is not None:
                    origin = leap.copy()
                    self._sweep(leap)
                    if rose := (bound := self._bound(leap)) >= climb.bounds[-1] - _ROUNDING * (abs(bound) + 500):
                        climb.values, climb.origin, climb.path = leap, origin, [dict(leap)]
                        climb.bounds.append(bound)
                    climb.reach = climb.reach * 2 if rose else max(climb.reach / 8, 2)
                    if rose:
                        return
        climb.origin = climb.values.copy()
        self._sweep(climb.values)
        climb.bounds.append(self._bound(climb.values))
        if len(climb.bounds) >= _TRIAL_SWEEPS:
            climb.path.append(dict(climb.values))

    def _bound(self, values: Values) -> float:
        entropies = sum(step.entropy(values) for step in self.steps[:-1])
        bound = float(added_up(self._mean, values)) + entropies + self.steps[-1].log_partition(values)
        if not np.isfinite(bound):
            raise InputError("The bound is not finite: the density of these data is zero, infinite or out of range.")
        return bound

    def _leap(self, climb: Climb) -> Values | None:
        """Where three states are heading, if they go slowly: the squared extrapolation of Varadhan and Roland."""
        path, steps = climb.path, self.steps[1:]
        if not all(step.has_centres_of(path[0], state) for step in steps for state in path):
            return None
        first, second = (sum(np.sum(s.squared_size(path, w)) for s in steps) for w in ((-1, 1, 0), (1, -2, 1)))
        if not first > 4 * second or self._within(_NOISE, path[1], climb.values):
            return None
        a, leap = min(np.sqrt(first / second), climb.reach), climb.values.copy()
        weights = (a**2 - 2 * a, 2 * a - 2 * a**2, a**2)
        ahead = ([path[0][eta] + combined(path, weights, eta) for eta in step.law.natural] for step in steps)
        if all(step.take(natural, leap) for step, natural in zip(steps, ahead, strict=True)):
            return leap
        climb.reach = max(a / 4, 2)
        return None

    def _kicked(self, values: Values, size: float) -> Values:
        """A copy with each factor moved a little. Small steps may only be slow, but to an optimum it comes back."""
        moved, rng = values.copy(), np.random.default_rng(0)
        for step in self.steps[1:]:
            step.kick(size, rng, moved)
        return moved

    def _bound_has_digits(self, climb: Climb) -> bool:
        """Its terms cancel at huge shapes or counts, though the factors keep their digits."""
        bulk = sum(abs(float(added_up([product], climb.values))) for product in self._mean)
        bulk += sum(step.bulk(climb.values) for step in self.steps)
        return bool(np.finfo(float).eps * bulk < _MOST_BLUR * (1 + abs(climb.bounds[-1])))

    def _require_digits(self, climb: Climb) -> None:
        """Rounding must not decide an update, as it would where its terms cancel. The last sweep is done again."""
        values = climb.origin
        for step in self.steps:
            values.update({centre: climb.values[centre] for centre in step.centres.values()})
            if not (step.take(step.best(values, nudged=True), values) and step.is_steady(climb.values, values, 1e-4)):
                raise InputError(
                    f"The terms in the update of {step.factor.name} cancel, and floats would lose the result: "
                    "the data vary by little beside their size, columns are nearly collinear, "
                    "or a shape is too near zero."
                )
            values.update({mean: climb.values[mean] for mean in step.factor.means})
            values.kept.update(climb.values.kept)
