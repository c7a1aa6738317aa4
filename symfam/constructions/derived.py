"""The record of a derived family, which constructions and inference build on, and which `Family` shows to users."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfam.engine.factoring.statistics import with_statistics
from symfam.engine.partition import Moments
from symfam.engine.run import Run, chosen, guarded, limited
from symfam.errors import NotExponential, Undecided
from symfam.reading.public_symbols import in_public_symbols
from symfam.records.density import Density
from symfam.records.derivation import Derivation
from symfam.records.factorization import Classification, Factorization
from symfam.verdict import Verdict

if TYPE_CHECKING:
    from symfam.report.document import Section


@dataclass(frozen=True)
class Origin:
    """How a family was built, for its report. A sample of independent copies also knows `copies` and their `count`."""

    section: Section
    copies: Derived | None = None
    count: sp.Expr = sp.S.One


class Derived:
    """What the engine found, in private symbols, with the time limit for further work and the family's history."""

    origin: Origin | None = None
    count = sp.S.One
    """The number of draws from `single` that make up an observation."""

    def __init__(self, moments: Moments, timeout: float | None) -> None:
        self.moments, self.timeout = moments, timeout
        self.factorization: Factorization = moments.derivation.factorization

    @property
    def derivation(self) -> Derivation:
        return self.moments.derivation

    @property
    def single(self) -> Derived:
        """The family itself, unless it is a sample whose formulas follow from those of one draw."""
        return self

    @property
    def name(self) -> str | None:
        return self.factorization.density.name

    @cached_property
    def stated(self) -> Density:
        """The density on its support, over the parameters that give a member."""
        return replace(
            self.factorization.density,
            variables=self.factorization.support,
            parameters=self.single.derivation.parameters,
            undeclared=(),
            unproved=self.single.derivation.unproved,
        )

    @property
    def reported(self) -> Moments:
        """What the family's report is about."""
        return self.moments

    @property
    def history(self) -> list[Section]:
        return [self.origin.section] if self.origin else []

    def worked_out(self, work: Callable[[], Any]) -> Any:
        """The result of symbolic work, within the time limit and in the caller's symbols."""
        return self.outgoing(guarded(work, self.timeout))

    def outgoing(self, value: Any, bound: Mapping[sp.Symbol, sp.Basic] | None = None) -> Any:
        """A value in the caller's symbols, and with the values of any `bound` symbols put in."""
        return in_public_symbols(value, self.factorization.density, bound or {})

    def source(self, renderer: str, *options: Any) -> str:
        """What the function of `symfam.codegen` with this name makes of the family and the options."""
        from symfam import codegen

        return limited(lambda: getattr(codegen, renderer)(self.moments, *options), self.timeout)

    def numeric(self, backend: str = "numpy") -> ModuleType:
        from symfam.codegen import load_module

        if backend not in self._modules:
            text = self.source("render_module") if backend == "numpy" else self.source("render_traced", backend)
            self._modules[backend] = load_module(text)
        return self._modules[backend]

    @cached_property
    def _modules(self) -> dict[str, ModuleType]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_modules"}


Publish = Callable[[Derived], Any]
"""Makes the user's `Family` of a record. Results that hand out families are given it by the layer above."""


def derived(density: Density | Callable[[], Density], timeout: float | None) -> Derived:
    """The family of a density. A function that reads one is called within the time limit."""
    run = Run(density if callable(density) else lambda: density)
    try:
        found = guarded(run.moments, timeout)
    except Undecided as doubt:
        verdict = Verdict(run.undecided(doubt))
        raise Undecided(verdict.reason, verdict) from doubt.__cause__
    if not isinstance(found, Classification):
        return Derived(found, timeout)
    verdict = Verdict(found)
    if found.kind in ("support-varies", "not-exponential"):
        raise NotExponential(verdict.explanation, verdict)
    advice = "" if found.order is None else " To derive it, give the constant a value."
    raise Undecided(verdict.reason + advice, verdict)


def of_statistics(
    T: Sequence[Any], variables: Any, h: Any, constants: Any, name: str | None, timeout: float | None
) -> Derived:
    """The family h exp(theta . T - A), with the statistics as they were written."""
    return Derived(guarded(lambda: chosen(lambda: with_statistics(T, variables, h, constants, name)), timeout), timeout)
