"""The algebra of mean field.

In a conditionally conjugate model the log-density is linear in the statistics of each latent variable. Under
independent factors its mean is therefore the same polynomial in their means. The gradient of that polynomial in one
factor's means is the natural parameter of the best such factor.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symfam.constructions.restating import find
from symfam.errors import InputError
from symfam.inference.indexed.terms import Term, gathered
from symfam.inference.variational.factors import Factor
from symfam.inference.variational.joint import Joint
from symfam.inference.variational.separation import LatentExpansion


class Expectation:
    """The mean of the log-density without the base measures, as terms in the means of the `factors`.

    `terms` are those to show. In `centred`, which are those to compute with, each variable in `centres` is measured
    from a point that follows its mean.
    """

    def __init__(self, joint: Joint, together: Iterable[Any] | str, timeout: float | None) -> None:
        self.joint, stated = joint, self._expanded(joint, {})
        self.factors = [Factor(joint, group, stated, timeout) for group in _groups(joint, together)]
        self.centres = {
            z: sp.Symbol(f"centre[{z}]", real=True)
            for factor in self.factors
            for z, element in factor.elements.items()
            if element in factor.law.offsets
        }
        self.terms = self._averaged(stated)
        self.centred = self._averaged(self._expanded(joint, self.centres)) if self.centres else self.terms

    @staticmethod
    def _expanded(joint: Joint, centres: Mapping[sp.Symbol, sp.Symbol]) -> list[Term]:
        expansion = LatentExpansion(joint.density.parameters, joint.density.space, centres)
        return gathered(expansion.terms(joint.log_density))

    def _averaged(self, terms: list[Term]) -> list[Term]:
        for factor in self.factors:
            terms = [mean for term in terms for mean in factor.averaged(term)]
        return gathered(terms)


def _groups(joint: Joint, together: Iterable[Any] | str) -> list[tuple[sp.Symbol, ...]]:
    """The variables of each factor, in the order in which they were declared."""
    latent, groups = joint.density.parameters.symbols, list[tuple[sp.Symbol, ...]]()
    for group in [together] if isinstance(together, str) else together:
        names = (
            map(str.strip, group.split(","))
            if isinstance(group, str)
            else group
            if isinstance(group, Iterable)
            else [group]
        )
        members = {find(name, latent, "latent variable") for name in names}
        if len(members) < 2 or any(z in other for z in members for other in groups):
            raise InputError(
                'Each item of `together` names two or more variables that no other does: together=["mu, L"].'
            )
        if len({joint.is_local(z) for z in members}) > 1:
            raise InputError("A factor cannot hold both a local variable and one that all observations share.")
        groups.append(tuple(z for z in latent if z in members))
    return list(dict.fromkeys(next((group for group in groups if z in group), (z,)) for z in latent))
