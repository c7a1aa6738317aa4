"""What every section of a generated module may ask about its family."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfam.algebra.cases import resolve
from symfam.algebra.domains import Domain, Finite, Reals, Space
from symfam.algebra.logarithms import split_log
from symfam.algebra.regions import Region
from symfam.algebra.steps import plain
from symfam.codegen.formulas import formula
from symfam.identifiers import Names

if TYPE_CHECKING:
    from symfam.partition import Moments

_LONGEST_TEXT = 400


def is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)


class Plan:
    def __init__(self, moments: "Moments") -> None:
        self.moments, self.derivation = moments, moments.derivation
        self.factorization = self.derivation.factorization
        self.density = self.factorization.density
        self.variables, self.constants = self.density.variables.symbols, self.density.constants.symbols
        self.parameters, self.natural = self.density.parameters.symbols, self.derivation.natural
        self.theta = (*self.parameters, *self.constants)
        self.order, self.closed_form = self.factorization.order, is_closed(self.derivation.A)
        self.discrete = all(domain.discrete for _, domain in self.factorization.support.entries)
        self.names = Names(self.variables, self.parameters, self.constants)
        self.coordinates = [self.names.own(f"eta{index + 1}") for index in range(self.order)]
        self.labels = [getattr(self.density.variables[symbol], "labels", ()) for symbol in self.variables]

    def formula(self, *arguments: Any, **settings: Any) -> str:
        """`formulas.formula`, with the terms that hold none of the family's variables grouped."""
        return formula(*arguments, **{"moving": self.variables, **settings})

    @property
    def parameter_space(self) -> Space:
        return self.density.constants + self.derivation.parameters

    @cached_property
    def float_support(self) -> Space:
        """The support for floats. The one nearest to -pi is above -pi, so it belongs to (-pi, pi]."""
        support = self.factorization.support
        for symbol, domain in support.entries:
            for end, side in (("lower", 1), ("upper", -1)) if isinstance(domain, Reals) else ():
                bound = getattr(domain, end)
                if bound.is_number and bound.is_irrational and side * (sp.Rational(float(bound)) - bound) > 0:
                    closed: dict[str, Any] = {f"{end}_open": False}
                    support = support.with_domain(symbol, replace(support[symbol], **closed))
        return support

    @property
    def natural_rule(self) -> str:
        space = self.derivation.natural_space
        return "eta must be finite" if space is sp.true else f"eta must be in the natural space, {self.text(space)}"

    @property
    def has_closed_density(self) -> bool:
        return is_closed(self.log_density)

    def has_closed(self, *moments: str) -> bool:
        return self.closed_form and all(is_closed(getattr(self.moments, moment)) for moment in moments)

    @cached_property
    def log_density(self) -> sp.Expr:
        """From the density as it was written: a square such as (x - mu)**2 keeps digits that eta . T - A loses."""
        found = self.factorization
        if not is_closed(self.density.expression):
            return found.log_h + sp.Add(*(e * t for e, t in zip(found.eta, found.T, strict=True))) - self.derivation.B
        region = Region(self.parameter_space + found.support)
        total = split_log(resolve(self.density.expression, region), region) - self.derivation.log_mass
        weights: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(total):
            weight, moving = term.as_independent(*self.variables, as_Add=False)
            weights[moving] = weights.get(moving, 0) + weight
        return sp.Add(*(weight * moving for moving, weight in weights.items()))

    def text(self, expr: sp.Basic | Sequence[sp.Basic]) -> str:
        """Mathematics for a docstring."""
        parts = [expr] if isinstance(expr, sp.Basic) and not isinstance(expr, sp.MatrixBase) else list(expr)
        found = ", ".join(map(plain, parts))
        found = found if len(found) <= _LONGEST_TEXT else found[:_LONGEST_TEXT].rpartition(" ")[0] + " ..."
        return found if len(parts) == 1 else f"({found})"

    def where(self, space: Space) -> str:
        """`x in (0, oo), k in 0..n`"""
        parts = [f"{self.names.of[symbol]} in {self.domain_text(domain)}" for symbol, domain in space.entries]
        return ", ".join(parts + [self.text(space.condition)] * (space.condition is not sp.true))

    @staticmethod
    def domain_text(domain: Domain) -> str:
        if isinstance(domain, Finite):
            return "{" + ", ".join(domain.labels or map(str, domain.values)) + "}"
        if isinstance(domain, Reals):
            return f"{'[('[domain.lower_open]}{domain.lower}, {domain.upper}{'])'[domain.upper_open]}"
        return f"{domain.lower}..{domain.upper}"
