"""What the sections of an array family's module may ask about it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.arrays.conditions import Definite, Whole
from symfam.algebra.arrays.display import with_appends
from symfam.algebra.arrays.domains import ArrayDomain, Complex, Simplex, Sphere, dimensions
from symfam.algebra.arrays.expansion import simplified, vanishes
from symfam.algebra.arrays.nodes import axes, facts_of, shape_of
from symfam.algebra.arrays.rules import conj, renamed, substitute
from symfam.algebra.domains import Reals, Space
from symfam.codegen import layout
from symfam.codegen.arrays.lowering import Lowering, rank
from symfam.codegen.formulas import formula
from symfam.codegen.plan import Plan
from symfam.errors import Undecided
from symfam.identifiers import Names
from symfam.partition.blocks import BlockMoments


class ArrayPlan:
    def __init__(self, moments: BlockMoments) -> None:
        self.moments, self.derivation, self.factorization = moments, moments.derivation, moments.factorization
        self.density = self.factorization.density
        self.variables, self.constants = self.density.variables.symbols, self.density.constants.symbols
        self.parameters, self.natural = moments.parameters, moments.natural
        self.theta, self.sizes = (*self.parameters, *self.constants), dimensions(self.density.space)
        self.discrete = all(domain.discrete for _, domain in self.density.variables.entries)
        self.names = Names(self.variables, self.parameters, self.constants)
        # A dimension may be left out, and Python then needs a default for every later argument too.
        first = next((k for k, c in enumerate(self.constants) if c in self.sizes), len(self.constants))
        self.c = [name + "=None" * (k >= first) for k, name in enumerate(self.names.constants)]

    def text(self, expr: Any) -> str:
        return Plan.text(self, with_appends(expr) if isinstance(expr, sp.Basic) else [*map(with_appends, expr)])  # type: ignore[arg-type]

    where = Plan.where

    @staticmethod
    def domain_text(domain: Any) -> str:
        return str(domain) if isinstance(domain, ArrayDomain) else Plan.domain_text(domain)

    def formula(
        self,
        name: str,
        symbols: Sequence[sp.Symbol],
        outputs: Any,
        doc: str | None = None,
        moving: Iterable[sp.Symbol] | None = None,
    ) -> str:
        """`outputs` is an expression, a list of them, or a function that makes either from a `Lowering`."""
        sources: list[str] = []

        def auxiliary(index: sp.Symbol, parts: Sequence[sp.Expr]) -> tuple[str, Sequence[sp.Symbol]]:
            given = list(sp.ordered(sp.Tuple(*parts).free_symbols - {index} | set(self.sizes)))
            count = max(map(rank, parts))
            inner = f"{name}_terms{len(sources) + 1}"
            sources.append(
                self.formula(
                    inner, [index, *given], lambda lower: [lower.widened(with_appends(part), count) for part in parts]
                )
            )
            return inner, given

        moving = self.variables if moving is None else tuple(moving)
        lower = Lowering(self._definite, self.sizes, moving, auxiliary)
        if callable(outputs) and not isinstance(outputs, sp.Basic):
            codes = outputs(lower)
        else:
            codes = (
                [*map(lower.output, outputs)] if isinstance(outputs, list | tuple) else lower.output(outputs, real=True)
            )
        return "\n\n".join([formula(name, symbols, codes, doc, exact=False, moving=moving), *sources])

    @cached_property
    def _definite(self) -> list[sp.Expr]:
        stated = sp.And(self.derivation.natural_space, self.derivation.parameters.condition)
        return [condition.args[0] for condition in sp.ordered(stated.atoms(Definite))]

    def slot(self, name: str, model: sp.Expr, data: bool = False) -> str:
        """The source of the `_Slot` for values like this one."""
        domain = dict(self.density.space.entries).get(model)
        kinds = {
            "size": model in self.sizes,
            "complex": conj(model) != model,
            "symmetric": facts_of(model).self_adjoint,
            "simplex": isinstance(domain, Simplex) and not data,
            "sphere": isinstance(domain, Sphere),
            "data": data,
        }
        kind, own = " ".join(word for word, holds in kinds.items() if holds), axes(shape_of(model))
        words = map(layout.string, [name, kind] if kind or own else [name])
        return f"_Slot({layout.arguments(words, map(self._axis, own))})"

    def _axis(self, length: sp.Expr) -> str:
        shift, size = length.as_coeff_Add()
        if size != 0 and size not in self.sizes:
            raise Undecided(f"Code is generated for sizes such as d, d - 1 and 3, and not for {length}.")
        name = size and layout.string(self.names.of[size])
        return f"({name}, {shift})" if name and shift else name or str(shift)

    def slots(self, symbols: Sequence[sp.Symbol], data: bool = False) -> str:
        return layout.as_tuple([self.slot(self.names.of.get(symbol, symbol.name), symbol, data) for symbol in symbols])

    def rules(self, space: Space) -> list[tuple[str, sp.Basic]]:
        """Membership, one rule at a time, each with the words that state it."""
        found = []
        for symbol, domain in space.entries:
            holds = (
                domain.contains(symbol) if isinstance(domain, ArrayDomain) else Space(((symbol, domain),)).as_boolean()
            )
            # SymPy would take a whole symbol's remainder for zero; and a size is whole by its type.
            whole = (part for part in sp.And.make_args(holds) if part.is_Relational and isinstance(part.lhs, sp.Mod))
            if next(whole, None) is not None:
                others = (part for part in sp.And.make_args(holds) if not part.has(sp.Mod))
                holds = sp.And(*others, symbol in self.sizes or Whole(symbol))
            wanted = (
                "symmetric and positive definite" if isinstance(holds, Definite) else f"in {self.domain_text(domain)}"
            )
            found += [(f"{self.names.of[symbol]} must be {wanted}", holds)] * (holds is not sp.true)
        return found + self.stated(space.condition, "The parameters")

    def stated(self, condition: sp.Basic, subject: str) -> list[tuple[str, sp.Basic]]:
        parts = sp.ordered(sp.And.make_args(condition))
        return [(f"{subject} must be such that {self.text(part)}", part) for part in parts if part is not sp.true]

    @cached_property
    def log_density(self) -> sp.Expr:
        """From the density as it was written: a form in x - mu keeps digits that eta . T - A loses."""
        return self.factorization.log_density - self.derivation.log_mass

    @cached_property
    def divergence(self) -> tuple[tuple[sp.Symbol, ...], sp.Expr]:
        """The parameters of a second member, and the divergence to it. Of a location only the difference enters."""
        other = {theta: renamed(theta, f"{theta.name}_q") for theta in self.parameters}
        divergence = self.moments.kl(other)
        for theta in filter(self._is_location, self.parameters):
            divergence = substitute(
                simplified(substitute(divergence, {theta: 0})), {other[theta]: other[theta] - theta}
            )
        return tuple(other.values()), divergence

    def _is_location(self, theta: sp.Symbol) -> bool:
        space = self.density.space
        whole = [
            s
            for s, domain in space.entries
            if isinstance(domain, Complex) or getattr(domain, "entry", domain) == Reals()
        ]
        moved = (x for x in self.variables if x in whole and theta in whole and shape_of(x) == shape_of(theta))
        centred = substitute(self.log_density, {theta: 0})
        return any(vanishes(substitute(self.log_density, {x: x + theta}) - centred) for x in moved)
