"""The record that reading hands to factoring."""

from dataclasses import dataclass

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.steps import Statement


@dataclass(frozen=True)
class Density:
    """A density, exact (it holds no floats) and in private symbols, which `symbol_on` makes from their domains.

    A parameter in `undeclared` came without a domain, and ranges over the real line until factoring finds its own.
    `public` pairs a private symbol with the caller's, where the caller gave symbols. A density that was built
    from a family carries what is `unproved` about that. The `implied` constants are sizes that nobody declared.
    """

    expression: sp.Expr
    variables: Space
    parameters: Space
    constants: Space
    undeclared: tuple[sp.Symbol, ...] = ()
    public: tuple[tuple[sp.Symbol, sp.Symbol], ...] = ()
    name: str | None = None
    description: str | None = None
    unproved: tuple[Statement, ...] = ()
    implied: tuple[sp.Symbol, ...] = ()

    @property
    def space(self) -> Space:
        """All the symbols, in an order in which each domain names only earlier ones."""
        return self.constants + self.parameters + self.variables
