"""Any density as an exponential family in some of its parameters, for each value of the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from types import ModuleType

import sympy as sp

from symfam.algebra.matrix.domains import has_arrays
from symfam.constructions.derived import Derived, derived
from symfam.constructions.given import as_constant
from symfam.engine.factoring.classification import as_long_table, order_zero
from symfam.engine.factoring.parameters import with_domains
from symfam.engine.partition.split import Split
from symfam.engine.run import chosen, guarded, limited
from symfam.errors import InputError, NotExponential, Undecided
from symfam.records.density import Density
from symfam.records.factorization import Classification
from symfam.templating import Folder


class Modelled:
    """The record of a model. `part` is its exponential part, which is all of it if no parameter is searched."""

    def __init__(self, split: Split, part: Derived) -> None:
        self.split, self.part = split, part
        self._modules: dict[tuple[Sequence[str] | None, bool], ModuleType] = {}

    @classmethod
    def of_family(cls, family: Derived) -> Modelled:
        return cls(Split(family.factorization.density, family.moments), family)

    def source(self, only: Sequence[str] | str | None = None, templates: Folder = None, incomplete: bool = True) -> str:
        from symfam.codegen import render_model

        if has_arrays(self.split.density.space):
            raise InputError("Censoring, and a constant for each observation, need variables that are single numbers.")
        return limited(lambda: render_model(self.split, only, templates, incomplete), self.part.timeout)

    def numeric(self, only: tuple[str, ...] | None = None, incomplete: bool = True) -> ModuleType:
        from symfam.codegen import load_module

        if (only, incomplete) not in self._modules:
            self._modules[only, incomplete] = load_module(self.source(only, None, incomplete))
        return self._modules[only, incomplete]


def modelled(reading: Callable[[], Density], timeout: float | None) -> Modelled:
    """With as few parameters held as leaves a family that can be derived; if need be, with all of them."""

    def work() -> Modelled:
        density = reading()
        verdict = None if has_arrays(density.space) else as_long_table(density)
        try:
            if verdict is None:
                return Modelled.of_family(derived(density, timeout))
        except (NotExponential, Undecided) as refusal:
            if has_arrays(density.space):
                raise Undecided(f"A model with arrays must be an exponential family. {refusal}") from None
            verdict = refusal.verdict.classification
        split = _split(verdict, timeout)
        return Modelled(split, Derived(split.moments, timeout))

    return guarded(work, timeout)


def _split(verdict: Classification, timeout: float | None) -> Split:
    density = with_domains(verdict.density) if verdict.kind == "undecided" else verdict.density
    for held in verdict.fix:
        with suppress(NotExponential, Undecided):
            return Split(density, derived(_holding(density, held), timeout).moments, held, verdict)
    held = density.parameters.symbols
    return Split(density, chosen(lambda: order_zero(_holding(density, held))), held, verdict)


def _holding(density: Density, held: Sequence[sp.Symbol]) -> Density:
    return replace(reduce(as_constant, held, density), held=tuple(held))
