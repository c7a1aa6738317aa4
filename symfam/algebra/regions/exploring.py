"""Points at the features of a formula, where a claim about it is most likely to fail."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import pairwise

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import features
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Finite, Space
from symfam.algebra.evaluate.balls import Balls, balls, compiled
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.prove import Hypotheses
from symfam.algebra.regions.sampling import sample_points

_WALKS, _SEARCHES, _LARGEST_INTEGER = 200, 16, 1e15
_SHARES = (1e-9, 0.19, 0.47, 0.78, 1 - 1e-9)
_UNSEARCHED = sp.Dummy(positive=True)
_MAGNITUDES = (1e-12, 1e-8, 1e-5, 0.01, 30, 1e3, 1e5, 1e8, 1e12)


class Explorer:
    """Moves points of a space about, within what the hypotheses allow."""

    def __init__(self, given: Hypotheses) -> None:
        self.given = given
        self._free = Space(tuple(entry for entry in given.space.entries if entry[0] not in given.values))
        self._inside = compiled(given.space.as_boolean())

    def points(self, expr: sp.Basic, starts: Sequence[Balls]) -> Iterator[Balls]:
        """Each symbol is moved alone to each of its features, and then all of them together to some."""
        # Numbers stay in the points, since SymPy would work out exact powers of them.
        formulas = {symbol: value for symbol, value in self.given.values.items() if not value.is_number}
        while expr.free_symbols & formulas.keys():
            expr = expr.xreplace(formulas)
        subject = sp.Tuple(expr, self.given.space.condition)
        symbols = [symbol for symbol in self._free.symbols if symbol in self.given.reached(expr.free_symbols)]
        found: dict[tuple[object, ...], list[arb]] = {}

        def places(symbol: sp.Symbol, at: Balls) -> list[arb]:
            others = self.given.reached({symbol, *subject.free_symbols}) - {symbol}
            key = symbol, *(at[other].mid().man_exp() for other in at if other in others and at[other].is_finite())
            if key not in found:
                found[key] = self.places(subject, symbol, at)
            return found[key]

        for start in starts[: max(_SEARCHES // max(len(symbols), 1) // 2, 1)]:
            for symbol in symbols:
                yield from filter(None, (self.moved(start, symbol, place) for place in places(symbol, start)))
        rng = random.Random(0)
        for walk in range(_WALKS if starts and len(symbols) > 1 else 0):
            at = starts[0]
            for symbol in symbols:
                # A search costs far more than a step, so most walks reuse the features of the first start.
                options = places(symbol, at if walk < _SEARCHES // len(symbols) // 2 else starts[0])
                at = self.moved(at, symbol, rng.choice(options or [at[symbol]])) or at
            yield at

    def places(self, expr: sp.Basic, symbol: sp.Symbol, at: Balls) -> list[arb]:
        """Values beside and between the features. A continuous symbol is never right on one, which is a null set."""
        checkpoint()
        domain = self._free[symbol]
        ends = [compiled(end)(at) for end in domain.bounds]
        if isinstance(domain, Finite):
            return ends
        # Searching along an integral would take a quadrature at every step.
        marks = features(
            expr.xreplace(dict.fromkeys(expr.atoms(sp.Integral, sp.Sum), _UNSEARCHED)), symbol, ends[0], ends[1], at
        )
        far = [
            end + side * size for end in (arb(0), *ends) if end.is_finite() for side in (-1, 1) for size in _MAGNITUDES
        ]
        if domain.discrete:
            centres = [place.mid().floor() for place in (*marks, *ends, *far) if abs(place) < _LARGEST_INTEGER]
            wholes = sorted({int(centre.unique_fmpz()) + step for centre in centres for step in (-1, 0, 1, 2)})
            return [arb(k) for k in wholes if not (k < ends[0] or k > ends[1])]
        reach = max((abs(mark).mid() for mark in marks), default=arb(0)) * 3 + 1
        edges = [ends[0] if ends[0].is_finite() else -reach, *marks, ends[1] if ends[1].is_finite() else reach]
        between = [a + (b - a) * share for a, b in pairwise(edges) for share in _SHARES]
        return [place.mid() for place in (*between, *far) if ends[0] < place < ends[1]]

    def moved(self, at: Balls, symbol: sp.Symbol, place: arb) -> Balls | None:
        """The point with one value changed. The symbols that this pushes out of their ranges are drawn again."""
        moved = self._completed({**at, symbol: place})
        later = [s for s in self._free.symbols if s != symbol and symbol in self.given.reached([s])]
        if later and not self._holds(moved):
            kept = {s: value for s, value in moved.items() if s not in later}
            redrawn = sample_points(Space(self._free.only(later).entries), 1, given=[kept])
            moved = self._completed(balls(redrawn[0])) if redrawn else moved
        return moved if self._holds(moved) else None

    def _completed(self, at: Balls) -> Balls:
        for symbol, value in self.given.definitions:
            at[symbol] = compiled(value)(at)
        return at

    def _holds(self, at: Balls) -> bool:
        return self._inside(at) and all(sign(compiled(expr)(at)) in signs for expr, signs in self.given.facts)
