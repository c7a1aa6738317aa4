"""From a request to a `Density`: each domain in turn gives a private symbol, and then the formula is read in those."""

from dataclasses import replace

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Reals, Space, symbol_on
from symfam.errors import InputError
from symfam.reading.declarations import Declaration
from symfam.reading.domain_sets import region_from_assumptions, region_from_sympy
from symfam.reading.domain_text import DomainText
from symfam.reading.expressions import private_expression
from symfam.reading.formulas import Scope, TreeReader
from symfam.reading.limits import Refused, located
from symfam.reading.request import Request
from symfam.reading.stated_domains import SUBJECT, StatedDomain
from symfam.reading.syntax import Parsed, items, text_of
from symfam.reading.values import held_value
from symfam.records.density import Density


class ScalarReader:
    """Holds what has been declared so far."""

    formula = TreeReader

    def __init__(self, request: Request) -> None:
        self.request = request
        self.scope = Scope(request.vocabulary)
        self.spaces = {role: Space() for role in ("constant", "parameter", "variable")}
        self.private: dict[sp.Basic, sp.Expr] = {}
        self.undeclared: list[sp.Symbol] = []

    def read(self) -> Density:
        for declaration in self.request.declarations:
            self.declare(declaration)
        density = self.request.density
        if isinstance(density, Parsed):
            expression = self.formula(density.source, self.scope).real(density.tree)
        else:
            expression = self.from_sympy(density)
        if _is_infinite(expression):
            raise InputError(f"The formula is infinite: it reads as {expression}.")
        public = tuple((private, symbol) for symbol, private in self.private.items() if private.is_Symbol)
        variables, parameters, constants = (self.spaces[role] for role in ("variable", "parameter", "constant"))
        return Density(expression, variables, parameters, constants, tuple(self.undeclared), public)

    def from_sympy(self, density: sp.Basic) -> sp.Expr:
        if isinstance(density, sp.MatrixBase):
            raise InputError("The density is a matrix, and must be a single expression.")
        return private_expression(density, self.private)

    def declare(self, declaration: Declaration) -> None:
        value = held_value(declaration)
        labels: tuple[str, ...] = ()
        if value is None:
            region = self.region(declaration)
            known = region or StatedDomain(Reals())
            value = symbol_on(declaration.name, known.domain)
            condition = sp.S(known.condition.xreplace({SUBJECT: value}))
            self.spaces[declaration.role] += Space(((value, known.domain),), condition)
            labels = known.domain.labels if isinstance(known.domain, Finite) else ()
            if region is None and declaration.role == "parameter":
                self.undeclared.append(value)
        self.scope = self.scope.with_value(declaration.name, value, labels)
        if declaration.symbol is not None:
            self.private[declaration.symbol] = value

    def region(self, declaration: Declaration) -> StatedDomain | None:
        """None for a parameter or constant of which nothing is known."""
        name, given, symbol = declaration.name, declaration.domain, declaration.symbol
        assumed = region_from_assumptions(symbol)
        if given is None:
            return self._without_domain(declaration, assumed)
        if isinstance(given, Domain):
            return StatedDomain(given.xreplace(self.private))
        with located(lambda message: InputError(f"In the domain of {name}: {message}")):
            if isinstance(given, Parsed):
                region = DomainText(name, self.formula(given.source, self.scope)).read(given.tree)
            else:
                region = self._from_sympy(declaration)
            if assumed:
                _check_sign(symbol, region.domain)
            return region.whole_numbers().checked() if assumed and assumed.domain.discrete else region

    def _from_sympy(self, declaration: Declaration) -> StatedDomain:
        rule = {**self.private, declaration.symbol: SUBJECT}
        if later := sorted(map(str, declaration.domain.free_symbols - rule.keys())):
            raise Refused(f"It names {later[0]}, which must then be declared before {declaration.name}.")
        if declaration.domain is sp.true:
            raise Refused("The condition was decided by the symbol's assumptions. Leave the domain out, or give a set.")
        return region_from_sympy(declaration.domain, rule).checked()

    def _without_domain(self, declaration: Declaration, assumed: StatedDomain | None) -> StatedDomain | None:
        name = declaration.name
        if declaration.role == "variable":
            if assumed is None:
                ways = f'"{name} in (0, oo)" if it is continuous, "{name} in 0..oo" if it counts'
                symbolic = ", or a symbol with assumptions such as positive=True" * (declaration.symbol is not None)
                raise InputError(f"The variable {name} has no domain. Give one: {ways}{symbolic}.")
            return assumed
        informative = assumed if assumed != StatedDomain(Reals()) else None
        if name in self._range_tops():
            return (informative or StatedDomain(replace(Reals(), lower=sp.S.Zero))).whole_numbers()
        return informative

    def _range_tops(self) -> set[str]:
        """The n of 0..n counts something, even where it has no domain."""
        texts = (d.domain for d in self.request.declarations if isinstance(d.domain, Parsed))
        tops = (items(node)[1] for text in texts for node in text.tree.find_data("range"))
        return {text_of(top) for top in tops if top.data == "name"}


def _check_sign(symbol: sp.Basic, domain: Domain) -> None:
    """SymPy has already simplified the density by the symbol's assumptions, so the domain cannot overrule them."""
    for fact, breach in (("nonnegative", "negative"), ("nonpositive", "positive")):
        if getattr(symbol, f"is_{fact}") and any(getattr(bound, f"is_extended_{breach}") for bound in domain.bounds):
            raise Refused(f"It holds {breach} values, which {sp.srepr(symbol)} excludes. Make the symbol real=True.")


def _is_infinite(expression: sp.Expr) -> bool:
    parts = sp.preorder_traversal(expression)
    for part in parts:
        if isinstance(part, sp.Tuple) and not isinstance(part, sp.functions.elementary.piecewise.ExprCondPair):
            parts.skip()
        elif part in (sp.oo, -sp.oo):
            return True
    return False
