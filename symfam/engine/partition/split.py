"""The record of a model: a density that need not be an exponential family."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symfam.algebra.domains import Space
from symfam.engine.partition.moments import Moments
from symfam.records.density import Density
from symfam.records.factorization import Classification


@dataclass(frozen=True, eq=False)
class Split:
    """A `density` that is an exponential family for each value of its `searched` parameters.

    `moments` is that family, in which they are constants. Its order is zero if they are all the parameters.
    `verdict` says why any must be searched.
    """

    density: Density
    moments: Moments
    searched: tuple[sp.Symbol, ...] = ()
    verdict: Classification | None = None

    @cached_property
    def parameters(self) -> Space:
        """Those that give a member: first the searched ones, which the bounds of the others may name."""
        derivation = self.moments.derivation
        held = derivation.factorization.density.constants
        ties = (part for part in sp.And.make_args(held.condition) if part.has(*self.searched))
        return Space(held.only(self.searched).entries, sp.And(*ties)) + derivation.parameters

    @cached_property
    def ordered(self) -> Space:
        """The same in the user's order."""
        return Space(
            tuple((symbol, self.parameters[symbol]) for symbol in self.density.parameters.symbols),
            self.parameters.condition,
        )

    @property
    def support(self) -> Space:
        return self.moments.derivation.factorization.support

    @property
    def bounding(self) -> set[sp.Symbol]:
        """The parameters that the support depends on."""
        return self.support.free_symbols & set(self.searched)
