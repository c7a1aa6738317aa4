"""What a fit by mean field returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfam.constructions.derived import Publish
from symfam.inference.indexed.values import Values
from symfam.inference.values import ByName, keywords, rank
from symfam.inference.variational.steps import FactorUpdate


class Member(NamedTuple):
    """A family, and the values of its parameters and constants as keywords for its generated functions."""

    family: Any
    parameters: dict[str, Any]


class OnDemand(Mapping):
    """For each latent variable, by its symbol or its name, something that is worked out when it is asked for."""

    def __init__(self, symbols: tuple[sp.Symbol, ...], work: Callable[[sp.Symbol], Any]) -> None:
        self._symbols, self._work, self._done = {z.name: z for z in symbols}, work, dict[str, Any]()

    def __getitem__(self, key: object) -> Any:
        if (name := str(key)) not in self._done:
            self._done[name] = self._work(self._symbols[name])
        return self._done[name]

    def __contains__(self, key: object) -> bool:
        return str(key) in self._symbols

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __len__(self) -> int:
        return len(self._symbols)

    def __repr__(self) -> str:
        return repr(dict(self))


class Approximation:
    """`factors` has the distribution of each latent variable, and `elbo` the bound after each sweep."""

    def __init__(
        self, steps: Mapping[sp.Symbol, FactorUpdate], values: Values, elbo: Any, converged: bool, publish: Publish
    ):
        self.elbo, self.converged = np.array(elbo), converged
        self._steps, self._values, self._publish = steps, values, publish
        self.factors: Mapping[str, Member] = OnDemand(tuple(steps), self._member)
        self.variance: Mapping[str, Any] = OnDemand(tuple(steps), self._variance)
        """For each copy of a factor, the covariance matrix of a vector, and otherwise the variance of each entry."""

    @cached_property
    def mean(self) -> dict[str, Any]:
        return ByName({z.name: self._mean(z) for z in self._steps})

    def _moment(self, name: str, z: sp.Symbol) -> Any:
        step = self._steps[z]
        return step.law.moment(name, step.factor.elements[z], step.given(self._values, {}))

    def _whole(self, array: Any, z: sp.Symbol) -> Any:
        step, values = self._steps[z], self._values
        shape = next(variable.shape for variable in step.factor.variables if variable.symbol == z)
        return np.broadcast_to(step.of_element(array, z, values), [*map(values.length, shape)]).copy()[()]

    def _for_each_copy(self, array: Any, step: FactorUpdate, own: int) -> Any:
        copies = map(self._values.length, step.factor.copies)
        return np.broadcast_to(array, (*copies, *np.shape(array)[np.ndim(array) - own :])).copy()[()]

    def _mean(self, z: sp.Symbol) -> Any:
        centre = self._values.get(self._steps[z].centres.get(z))
        return self._whole(self._moment("mean", z), z) + (0 if centre is None else centre)

    def _variance(self, z: sp.Symbol) -> Any:
        step, found = self._steps[z], self._moment("variance", z)
        return self._for_each_copy(found, step, 2) if rank(step.factor.elements[z]) == 1 else self._whole(found, z)

    @np.errstate(all="ignore")
    def _member(self, z: sp.Symbol) -> Member:
        step, values = self._steps[z], self._values
        family, given = step.law.family, step.given(values, {})
        ranks = {symbol.name: rank(symbol) for symbol in family.stated.parameters.symbols}
        found = step.law.parameters(given, step.offsets(values))
        parameters = {name: self._for_each_copy(value, step, ranks[name]) for name, value in found.items()}
        return Member(self._publish(family), parameters | keywords(given, step.law.constants.symbols))

    def __repr__(self) -> str:
        ending = f"sweeps={len(self.elbo)}, converged={self.converged}"
        return f"Approximation(mean={self.mean}, elbo={self.elbo[-1]}, {ending})"
