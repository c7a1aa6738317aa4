"""Any density as an exponential family in some of its parameters, for each value of the others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import sympy as sp

from symfam.algebra.claims import recording
from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.constructions.derived import derived
from symfam.constructions.given import as_constant
from symfam.constructions.restating import find
from symfam.engine.factoring.classification import order_zero
from symfam.engine.factoring.parameters import with_domains
from symfam.engine.partition.split import Split
from symfam.engine.run import chosen, guarded
from symfam.errors import InputError, NotExponential, Undecided
from symfam.records.density import Density
from symfam.records.factorization import Classification


def estimating(density: Density, names: Iterable[object]) -> Density:
    """The density with these constants as further parameters. So that bounds keep their order, they come first."""
    symbols = (*density.parameters.symbols, *density.constants.symbols)
    freed = {find(name, symbols, "constant") for name in names} - set(density.parameters.symbols)
    known = density.constants.only(set(density.constants.symbols) - freed)
    if tied := sorted(map(str, known.free_symbols & freed)):
        raise InputError(f"The domain of another constant names {tied[0]}, so that one must be estimated too.")
    conditions = set(sp.And.make_args(density.constants.condition)) - set(sp.And.make_args(known.condition))
    moved = Space(density.constants.only(freed).entries, sp.And(*conditions))
    named = density.parameters.free_symbols & freed
    return replace(
        density, constants=known, parameters=moved + density.parameters if named else density.parameters + moved
    )


def modelled(density: Density, timeout: float | None) -> Split:
    """With as few parameters held as leaves a family that can be derived; if need be, with all of them."""
    return guarded(lambda: _modelled(density, timeout), timeout)


def _modelled(density: Density, timeout: float | None) -> Split:
    try:
        family = derived(density, timeout)
        return Split(family.factorization.density, family.moments)
    except (NotExponential, Undecided) as refusal:
        if has_arrays(density.space):
            raise Undecided(f"A model with arrays must be an exponential family. {refusal}") from None
        if refusal.verdict is None:
            raise
        verdict: Classification = refusal.verdict.classification
    with recording():
        density = with_domains(verdict.density)
    for held in verdict.fix:
        with suppress(NotExponential, Undecided):
            return Split(density, derived(_holding(density, held), timeout).moments, held, verdict)
    held = density.parameters.symbols
    return Split(density, chosen(lambda: order_zero(_holding(density, held))), held, verdict)


def _holding(density: Density, held: Sequence[sp.Symbol]) -> Density:
    return reduce(as_constant, held, density)
