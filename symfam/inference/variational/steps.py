"""The update of one factor, in numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.matrix.nodes import facts_of, is_column
from symfam.algebra.steps import plain
from symfam.errors import InputError
from symfam.inference.indexed.contraction import Product, Program, add_over_the_sample, added_up
from symfam.inference.indexed.nodes import Index
from symfam.inference.indexed.terms import Term, derivative
from symfam.inference.indexed.values import Values
from symfam.inference.values import rank
from symfam.inference.variational.expectation import Expectation
from symfam.inference.variational.factors import Factor

# A centre moves once the mean is 100 standard deviations from it. Second moments then lose four digits at most.
_FAR = 100.0**2
_MOST_MOVES = 4


def _nudges(count: int) -> np.ndarray:
    """Factors a few hundred roundings from one, none of which is near another or one itself."""
    return 1 + 1e-13 * (count * np.linspace(-0.25, 0.25, count) - 0.1)


def _with_nudged_diagonal(block: Any, eta: sp.Expr) -> Any:
    """A nearly singular matrix magnifies the rounding of its entries, which no change of its scale would show."""
    return block * (1 + 1e-14 * np.eye(block.shape[-1])) if rank(eta) == 2 and facts_of(eta).self_adjoint else block


def combined(states: Sequence[Mapping[sp.Symbol, Any]], weights: Sequence[float], symbol: sp.Symbol) -> Any:
    """A combination of values whose weights add up to zero."""
    first, *others = (state[symbol] for state in states)
    return reduce(
        np.add, (other - first if k == 1 else k * (other - first) for other, k in zip(others, weights[1:], strict=True))
    )


class FactorUpdate:
    """A factor's state is its natural parameter, its means, its A and the centres of its variables, among the values.

    The first three have one axis for each plate, of length one where all the copies agree, and then their own.
    """

    def __init__(self, factor: Factor, expectation: Expectation, program: Program) -> None:
        self.factor, self.law, self._joint = factor, factor.law, expectation.joint
        self.centres = {z: expectation.centres[z] for z in factor.symbols if z in expectation.centres}
        blocks = (*self.law.T, *self.law.natural, *factor.elements.values())
        self._events, self._ranks = (
            {block: factor.event(block) for block in blocks},
            {block: rank(block) for block in blocks},
        )
        self._own: list[Any] = [[..., *range(rank(T))] for T in self.law.T]
        self._each = [c for c in self.law.constants.symbols if c in self._joint.variables and self._joint.is_local(c)]
        self._A = sp.Symbol(f"A[{factor.name}]")
        plates = [program.row if factor.local and not k else Index(size) for k, size in enumerate(factor.copies)]
        self._products = [
            self._derivatives(expectation.centred, mean, [*plates, *map(Index, factor.event(T))], program)
            for mean, T in zip(factor.means, self.law.T, strict=True)
        ]

    @staticmethod
    def _derivatives(terms: Sequence[Term], mean: sp.Symbol, place: Sequence[Index], program: Program) -> list[Product]:
        found = filter(None, (derivative(term, mean, place) for term in terms))
        return [product for term in found for product in program.terms(term.value, place)] or [
            Product(program, sp.S.Zero, place)
        ]

    def given(self, values: Values, more: Mapping[sp.Symbol, Any]) -> Mapping[sp.Symbol, Any]:
        """The values as the law's code takes them."""
        sizes = {size: math.prod(map(values.length, parts)) for size, parts in self.factor.merged.items()}
        spread = {c: np.reshape(values[c], (-1,) + (1,) * (len(self.factor.copies) - 1)) for c in self._each}
        return {**values, **more, **sizes, **spread}

    def _as_element(self, array: Any, block: sp.Expr, values: Values) -> Any:
        """An array with all the entries of each copy, and with any merged axes as one."""
        plates, event = np.shape(array)[: len(self.factor.copies)], values.lengths(self._events[block])
        array = array if np.shape(array)[len(plates) :] == event else np.broadcast_to(array, (*plates, *event))
        if self.factor.merged:
            array = array.reshape(*plates, *[event[0] * event[1]] * self._ranks[block])
        return (array + array.mT) / 2 if facts_of(block).self_adjoint else array

    def _as_event(self, array: Any, block: sp.Expr, values: Values) -> Any:
        """The inverse of `_as_element`, for a value that may lack some plates."""
        plates = np.shape(array)[: np.ndim(array) - self._ranks[block]]
        plates = (1,) * (len(self.factor.copies) - len(plates)) + plates
        return np.reshape(array, (*plates, *values.lengths(self._events[block])))

    def of_element(self, array: Any, z: sp.Symbol, values: Values) -> Any:
        """A value of the copies of one variable, with the axes of the variable."""
        array = self._as_event(array, self.factor.elements[z], values)
        return np.moveaxis(array, range(len(self.factor.plates)), self.factor.plates)

    def by_copies(self, array: Any, z: sp.Symbol, values: Values) -> Any:
        moved = np.moveaxis(array, self.factor.plates, range(len(self.factor.plates)))
        return self._as_element(moved, self.factor.elements[z], values)

    def best(self, values: Values, nudged: bool = False) -> list[Any]:
        """The best natural parameter. If it is `nudged`, each of its terms is moved by a few hundred roundings."""
        add_over_the_sample([product for products in self._products for product in products], values)
        natural = [
            self._as_element(added_up(products, values, _nudges(len(products)) if nudged else ()), eta, values)
            for products, eta in zip(self._products, self.law.natural, strict=True)
        ]
        return [*map(_with_nudged_diagonal, natural, self.law.natural)] if nudged else natural

    def update(self, values: Values) -> bool:
        """Give the factor its best natural parameter, and tell whether a centre had to move for that."""
        for moves in range(_MOST_MOVES + 1):
            proper = self.take(natural := self.best(values), values)
            near = proper and self._is_near(values)
            if not self.centres or near or moves == _MOST_MOVES or not self._recentre(natural, values):
                break
        if not proper:
            raise InputError(
                f"The factor of {self.factor.name} is improper: its natural parameter left "
                f"{plain(self.law.natural_space)}. The posterior may be improper too; give a proper prior or more data."
            )
        return moves > 0

    def _is_near(self, values: Values) -> bool:
        """Whether the centres may stay. A nearly singular precision magnifies the rounding of the gap to the mean."""
        gap = max((abs(self._pairing(k, values)).max() for k in self.law.linear), default=0)
        if gap and not self.factor.local:
            blocks = enumerate(zip(self.law.natural, self.factor.means, strict=True))
            squares = [(k, values[eta], values[mean]) for k, (eta, mean) in blocks if self._ranks[eta] == 2]
            ratios = (self._inner(k, abs(a), abs(b)) / (1 + abs(self._inner(k, a, b))) for k, a, b in squares)
            gap *= max([1, *map(np.max, ratios)])
        return bool(gap < _FAR)

    def take(self, natural: Sequence[Any], values: Values) -> bool:
        """Give the factor this natural parameter, if it is proper."""
        blocks = dict(zip(self.law.natural, natural, strict=True))
        found = self.law.evaluate(self.given(values, blocks))
        if found is None or not np.isfinite(found[0]).all():
            return False
        values.update(blocks)
        values[self._A] = found[0]
        self._set_means(found[1:], values)
        return True

    def _set_means(self, means: Sequence[Any], values: Values) -> None:
        for symbol, mean, T in zip(self.factor.means, means, self.law.T, strict=True):
            values[symbol] = self._as_event(mean, T, values)

    def _recentre(self, natural: Sequence[Any], values: Values) -> bool:
        gaps = self.law.location_code(self.given(values, dict(zip(self.law.natural, natural, strict=True))))
        before = [0 if values[centre] is None else values[centre] for centre in self.centres.values()]
        after = [old + self.of_element(gap, z, values) for z, old, gap in zip(self.centres, before, gaps, strict=True)]
        if not all(np.isfinite(new).all() for new in after) or all(
            np.all(a == b) for a, b in zip(before, after, strict=True)
        ):
            return False
        values.update(zip(self.centres.values(), after, strict=True))
        return True

    def place(self, points: Mapping[sp.Symbol, Any], centred: Any, values: Values) -> None:
        """Make the factor a point mass. Those of its variables that are in `centred` get their centre there."""
        given = {}
        for z, element in self.factor.elements.items():
            moved = z in self.centres and z in centred
            given[element] = self.by_copies(np.zeros_like(points[z]) if moved else points[z], z, values)
            if z in self.centres:
                values[self.centres[z]] = points[z] if moved else None
        self._set_means(self.law.statistic_code(self.given(values, given)), values)

    def _inner(self, k: int, natural: Any, mean: Any) -> Any:
        """The inner product of two values of one block, for each copy."""
        if self.factor.merged:
            mean = np.reshape(
                mean, np.shape(mean)[: len(self.factor.copies)] + np.shape(natural)[len(self.factor.copies) :]
            )
        return np.einsum(natural, self._own[k], mean, self._own[k], self._own[k][:1])

    def _pairing(self, k: int, values: Values) -> Any:
        return self._inner(k, values[self.law.natural[k]], values[self.factor.means[k]])

    def entropy(self, values: Values) -> float:
        """That of all the copies, less the mean of -log h, which cancels against the joint's."""
        return self._total(values[self._A] - sum(self._pairing(k, values) for k in range(len(self.law.T))), values)

    def log_partition(self, values: Values) -> float:
        return self._total(values[self._A], values)

    def _total(self, each: Any, values: Values) -> float:
        return float(np.sum(each)) * (math.prod(values.lengths(self.factor.copies)) // np.size(each))

    def has_centres_of(self, first: Mapping[sp.Symbol, Any], second: Mapping[sp.Symbol, Any]) -> bool:
        return all(first[centre] is second[centre] for centre in self.centres.values())

    def squared_size(self, states: Sequence[Mapping[sp.Symbol, Any]], weights: Sequence[float]) -> Any:
        """Of a difference of states, for each copy. That of a natural parameter times that of its mean has no units."""
        blocks = enumerate(zip(self.law.natural, self.factor.means, strict=True))
        return sum(abs(self._inner(k, *(combined(states, weights, symbol) for symbol in pair))) for k, pair in blocks)

    def distance(self, first: Mapping[sp.Symbol, Any], second: Values) -> float:
        """How far apart two states of the factor are: for a mean, in standard deviations, and otherwise relatively."""
        if self._A not in first or not self.has_centres_of(first, second):
            return math.inf
        apart = self.squared_size((first, second), (-1, 1))
        return math.sqrt((apart / self._scale(second)).max())

    def is_steady(self, first: Mapping[sp.Symbol, Any], second: Values, tolerance: float) -> bool:
        """Whether two states agree, also where a mean magnifies the last digits of eta, as at a shape near zero."""
        blocks = enumerate(zip(self.law.natural, self.factor.means, strict=True))
        moved = sum(abs(self._inner(k, second[eta], second[mean] - first[mean])) for k, (eta, mean) in blocks)
        steady = self.law.discrete or np.all(moved < tolerance * self._scale(second))
        return bool(steady) and self.distance(first, second) < tolerance

    def bulk(self, values: Values) -> float:
        """The size of the terms of the entropy."""
        pairings = (abs(self._pairing(k, values)) for k in range(len(self.law.T)))
        return self._total(abs(values[self._A]) + sum(pairings), values)

    def _scale(self, values: Values) -> Any:
        """The squared size of the state itself."""
        return 1 if self.law.discrete else 1 + sum(abs(self._pairing(k, values)) for k in range(len(self.law.T)))

    def kick(self, size: float, rng: np.random.Generator, values: Values) -> None:
        """Move the factor a little. A mean moves along itself, which no rotation that leaves the bound alone does."""
        factors = 1 + size * rng.uniform(0.5, 1.5, len(self.law.natural))
        natural = [
            values[eta] * (factors[0] if self.centres else k) for eta, k in zip(self.law.natural, factors, strict=True)
        ]
        if self.centres:
            size *= np.sqrt(np.max(self._scale(values)))
            shifts, spreads = [], self.law.spread_code(self.given(values, {}))
            for mean, spread, z in zip(self.locations(values), spreads, self.law.offsets, strict=True):
                deviations = np.sqrt(np.diagonal(spread, 0, -2, -1) if is_column(z) else spread)
                reach = np.max(abs(mean) / deviations)
                shifts.append(
                    size * rng.uniform(0.5, 1.5) * (mean / reach if reach > 0 else np.nan_to_num(deviations, posinf=0))
                )
            natural = [*self.law.shifted(self.given(values, dict(zip(self.law.natural, natural, strict=True))), shifts)]
        self.take(natural, values)

    def offsets(self, values: Values) -> list[Any]:
        """The centre of each copy of the variables that have one."""
        zeros = {z: np.zeros([1] * len(self._joint.variables[z].shape)) for z in self.centres}
        return [
            self.by_copies(zeros[z] if values[centre] is None else values[centre], z, values)
            for z, centre in self.centres.items()
        ]

    def locations(self, values: Values) -> list[Any]:
        return [*map(np.add, self.offsets(values), self.law.location_code(self.given(values, {})))]
