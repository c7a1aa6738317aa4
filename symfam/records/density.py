"""The record that reading hands to factoring."""

from dataclasses import dataclass, replace

import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.steps import Statement


@dataclass(frozen=True)
class Density:
    """A density, exact (it holds no floats) and in private symbols, which `symbol_on` makes from their domains.

    A parameter in `undeclared` came without a domain, and ranges over the real line until factoring finds its own.
    `public` pairs a private symbol with the caller's, where the caller gave symbols. A density that was built
    from a family carries what is `unproved` about that. The `implied` constants are sizes that nobody declared.
    Generated code takes the `limits` too. Each is the name of a symbol, an open end of its domain as text, and whether
    that end was declared to belong to the domain. The `held` constants are parameters of a model.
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
    limits: tuple[tuple[str, str, bool], ...] = ()
    held: tuple[sp.Symbol, ...] = ()

    @property
    def space(self) -> Space:
        """All the symbols, in an order in which each domain names only earlier ones."""
        return self.constants + self.parameters + self.variables

    def with_limits(self, space: Space, declared_only: bool = False) -> Space:
        """The space, closed at those of its ends that are limits."""
        ends = {(name, end) for name, end, declared in self.limits if declared or not declared_only}
        for symbol, domain in space.entries:
            if isinstance(domain, Reals):
                lower, upper = ((symbol.name, str(end)) not in ends for end in domain.bounds)
                closed = replace(domain, lower_open=domain.lower_open and lower, upper_open=domain.upper_open and upper)
                space = space.with_domain(symbol, closed)
        return space
