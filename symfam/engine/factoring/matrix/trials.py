"""Seeded points of an array density at small sizes, on which its algebra is tested."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.charts import Point, constants_at, place, take, total_width, width
from symfam.algebra.matrix.conditions import Definite
from symfam.algebra.matrix.domains import Correlation, PositiveDefinite, Symmetric, dimensions
from symfam.algebra.matrix.nodes import ArraySymbol, is_square
from symfam.algebra.matrix.numeric import log_and_sign, scalar
from symfam.errors import InvalidDensity, Undecided
from symfam.records.density import Density

_SPREAD, _WIDE = 0.7, 1.7
_PROBES = 12


@dataclass(frozen=True)
class Trial:
    """One choice of the sizes and the other constants."""

    density: Density
    constants: Point

    def __str__(self) -> str:
        sizes = ", ".join(f"{d} = {self.constants[d]:.0f}" for d in dimensions(self.density.space))
        return sizes or "the given sizes"

    def coordinates(
        self, space: Space, count: int, seed: int, centre: float = 0, spread: float = _SPREAD
    ) -> np.ndarray:
        """Chart coordinates of up to `count` points of the space."""
        # A wide spread would leave a definite matrix too ill-conditioned for checks in floats.
        spreads = [
            min(spread, _SPREAD) if isinstance(domain, PositiveDefinite | Correlation | Symmetric) else spread
            for _, domain in space.entries
            for _ in range(width(domain, self.constants))
        ]
        drawn = np.random.default_rng(seed).normal(centre, spreads, (4 * count, len(spreads)))
        return drawn[np.isfinite(place(space, drawn, self.constants)[1])][:count]

    def variables(self, count: int, spread: float = _SPREAD) -> Point:
        space = self.density.variables
        # Counts must leave room for the last one, and other whole numbers must get past their first few values.
        centre, wider = (-1.0, 1.0) if any(domain.discrete for _, domain in space.entries) else (0, 0)
        drawn = np.concatenate([self.coordinates(space, 2 * count, 0, centre * k, spread + wider) for k in (0, 1, 2)])
        return place(space, drawn[:count], self.constants)[0]

    def parameter_coordinates(
        self, count: int, centres: Sequence[float] = (0, -1.5, 1.5, -3), spread: float = _SPREAD
    ) -> np.ndarray:
        """Of members at which the formula has positive values: a declared domain may hold others too."""
        space, x = self.density.parameters, take(self.variables(_PROBES), np.s_[:, None])
        kept = []
        for seed, centre in enumerate([*centres, 3] * 5):
            drawn = self.coordinates(space, count + 8, seed, centre, spread)
            values = log_and_sign(self.density.expression, place(space, drawn, x)[0])[1] * np.ones((1, len(drawn)))
            positive, wrong = (values > 0).any(0), ~(values >= 0).all(0)
            if (positive & wrong).any() and not self.density.undeclared:
                what = "negative" if (values[:, positive] < 0).any() else "not a real number"
                raise InvalidDensity(f"The density is {what} on part of the domain of its variables, at {self}.")
            kept += list(drawn[positive & ~wrong])
            if len(kept) >= count:
                return np.array(kept[:count])
        if not kept and wrong.any():
            raise InvalidDensity(
                f"The density is negative, zero or not a real number wherever it was tried, at {self}."
            )
        raise Undecided("The density is a positive number on too small a part of the domain of its parameters.")

    def members(self, count: int) -> Point:
        """Spread widely, so that a formula which holds on one branch only is found out."""
        return place(self.density.parameters, self.parameter_coordinates(count, spread=_WIDE), self.constants)[0]

    def pairs(self, count: int) -> Point:
        """Variables along a first axis, and parameters along a second."""
        return self.members(count) | take(self.variables(count), np.s_[:, None])


def trials_at(
    density: Density, choices: Iterator[Sequence[int]] | Sequence[Sequence[int]], whole: int = 7
) -> list[Trial]:
    """The trials at those of the sizes that are allowed. If none is, the bounds on the sizes are set aside."""
    symbols = dimensions(density.space)
    lengths = {n for symbol in density.space.symbols if isinstance(symbol, ArraySymbol) for n in symbol.shape}
    sizes = [dict(zip(symbols, map(float, choice), strict=True)) for choice in dict.fromkeys(map(tuple, choices))]
    sizes = [each for each in sizes if all(scalar(length, each) >= 1 for length in lengths)]
    for constants in (density.constants, density.constants.only(set(density.constants.symbols) - set(symbols))):
        points = (constants_at(constants, each, np.random.default_rng(1), whole) for each in sizes)
        if found := [Trial(density, _with_members(density, point)) for point in points if point is not None]:
            return found
    raise Undecided("The arrays have no entries at the small sizes where results are checked.")


def _with_members(density: Density, constants: Point) -> Point:
    """A known square matrix is moved along the identity if the members need it definite, as it seldom is by chance."""
    for needed in sp.ordered(density.parameters.condition.atoms(Definite)):
        if needed.free_symbols <= constants.keys() and not scalar(needed, constants).all():
            domains = {c: density.constants[c] for c in needed.atoms(ArraySymbol) if is_square(c)}
            free = [c for c, d in domains.items() if isinstance(d, Symmetric) or getattr(d, "entry", None) == Reals()]
            shifts = {c: (1 + np.linalg.norm(constants[c])) * np.eye(len(constants[c])) for c in free}
            moved = (constants | {c: constants[c] + sign * shifts[c] for c in free} for sign in (1, -1))
            constants = next((point for point in moved if scalar(needed, point).all()), constants)
    return constants


def generic_trials(density: Density, least: int = 2) -> list[Trial]:
    """Sizes that are large enough not to be special cases, with each in turn the largest."""
    count = len(dimensions(density.space))
    lopsided = [[5 if i == k else least + (i > k and count > 2) for i in range(count)] for k in range(count)]
    return trials_at(density, [[3] * count, *lopsided])


def smallest_trials(density: Density, whole: int) -> list[Trial]:
    """Small sizes, by the number of coordinates that an integral over the variables has."""
    found = trials_at(density, list(product((1, 2, 3, 4), repeat=len(dimensions(density.space)))), whole)
    return sorted(found, key=lambda trial: total_width(density.variables, trial.constants))
