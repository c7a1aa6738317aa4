"""The reader for densities with vectors, matrices or complex numbers among their symbols."""

from dataclasses import replace
from typing import Any

import sympy as sp
from lark import Tree
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.domains import ArrayDomain, Complex
from symfam.algebra.matrix.nodes import SCALAR, ArraySymbol, axes, is_scalar
from symfam.algebra.matrix.resizing import resized
from symfam.algebra.matrix.rules import is_complex, modulus
from symfam.algebra.rewrite.forms import indicator
from symfam.errors import InputError
from symfam.reading import arrays
from symfam.reading.ambiguity import check_product
from symfam.reading.array_names import is_array
from symfam.reading.declarations import Declaration
from symfam.reading.domain_text import DomainText
from symfam.reading.expressions import is_condition
from symfam.reading.formulas import TreeReader
from symfam.reading.matrices import Lowering, declared_shape
from symfam.reading.scalars import ScalarReader
from symfam.reading.syntax import Parsed, items, text_of
from symfam.records.density import Density


class ArrayFormula(TreeReader):
    def real(self, node: Tree) -> sp.Expr:
        value = self.number(node)
        return value if value.has(sp.I) and not value.has(sp.nan, sp.zoo) and value.free_symbols else super().real(node)

    def number(self, node: Tree) -> sp.Expr:
        value = self.visit(node)
        if not is_condition(value):
            return value
        return indicator(value) if is_scalar(value) else self.located(node, arrays.compared, value)

    def relation(self, relation: Any, left: sp.Expr, right: sp.Expr) -> Boolean:
        """A comparison that holds in every entry must keep its shape, so SymPy may not decide it."""
        return relation(left, right, evaluate=is_scalar(left) and is_scalar(right))

    def located(self, node: Tree, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except InputError as fault:
            raise self.source.error(node, str(fault)) from None

    def on_product(self, node: Tree) -> sp.Expr:
        operators = node.children[1::2]
        if "@" not in operators:
            return super().on_product(node)
        check_product(node, self.source, self.scope.vocabulary.variables)
        value, *rest = map(self.number, items(node))
        for operator, operand in zip(operators, rest, strict=True):
            if operator in ("%", "//"):
                raise self.source.error(node, f"Put parentheses around {operator} beside @.")
            if operator == "@":
                value = self.located(node, arrays.matmul, value, operand)
            else:
                value = value / operand if operator == "/" else value * operand
        return value

    def on_choice(self, node: Tree) -> sp.Expr:
        value, condition, otherwise = items(node)
        chosen = self._by_entry(node, condition, value, otherwise)
        return super().on_choice(node) if chosen is None else chosen

    def _form(self, name: str, node: Tree) -> Any:
        chosen = self._by_entry(node, *self.arguments(name, node, 3, 3)) if name == "where" else None
        return super()._form(name, node) if chosen is None else chosen

    def _by_entry(self, node: Tree, condition: Tree, value: Tree, otherwise: Tree) -> sp.Expr | None:
        """A choice by the entries of a variable is a sum of two products, if both sides are defined everywhere."""
        holds, sides = self.condition(condition), sp.Tuple(self.number(value), self.number(otherwise))
        plain = not sides.has(sp.Function, sp.oo, -sp.oo) and all(
            p.exp.is_Integer and p.exp > 0 for p in sides.atoms(sp.Pow)
        )
        if (
            is_scalar(holds)
            or not plain
            or {s.name for s in holds.free_symbols}.isdisjoint(self.scope.vocabulary.variables)
        ):
            return None
        truth = self.located(node, arrays.compared, holds)
        return truth * sides[0] + (1 - truth) * sides[1]

    def on_transpose(self, node: Tree) -> sp.Expr:
        return self.located(node, arrays.transpose, self.number(items(node)[0]))

    def on_index(self, node: Tree) -> sp.Expr:
        array, *subscripts = items(node)
        if len(subscripts) != 1:
            raise self.source.error(node, "Only the first axis takes a subscript. For a column, write X.T[0].")
        index: Any = subscripts[0]
        if index.data == "slice":
            ends = (index.children[0], index.children[-1])
            index = slice(*(self.number(end) if isinstance(end, Tree) else None for end in ends))
        else:
            index = self.number(index)
        return self.located(node, arrays.subscript, self.number(array), index)

    def on_call(self, node: Tree) -> Any:
        if (name := text_of(node)) not in arrays.FUNCTIONS:
            return super().on_call(node)
        self._check_pair(node)
        function, least, most = arrays.FUNCTIONS[name]
        given = self.arguments(name, node, least, most)
        if given[-1].data == "comparison" and text_of(items(given[-1])[0]) == "axis":
            given[-1] = items(given[-1])[1]
        return self.located(node, function, *map(self.number, given))

    def apply(self, name: str, node: Tree) -> sp.Expr:
        if name.lower() in ("abs", "absolute") and is_complex(argument := self.number(items(node)[0])):
            return modulus(argument)
        return super().apply(name, node)


class ArrayReader(ScalarReader):
    formula = ArrayFormula

    def read(self) -> Density:
        for name in self.request.vocabulary.declared - {d.name for d in self.request.declarations}:
            self.scope = self.scope.with_value(name, sp.I)
        density = super().read()
        names = {declaration.name for declaration in self.request.declarations if declaration.implied}
        implied = tuple(symbol for symbol in density.constants.symbols if symbol.name in names)
        density = replace(density, expression=arrays.require_scalar(density.expression), implied=implied)
        single = any(isinstance(symbol, ArraySymbol) and symbol.shape == SCALAR for symbol in density.space.symbols)
        return resized(density, {}) if single else density

    def from_sympy(self, density: sp.Basic) -> sp.Expr:
        return Lowering(self.private, density).scalar(density)

    def declare(self, declaration: Declaration) -> None:
        if not is_array(declaration):
            super().declare(declaration)
            return
        domain, symbol = self.array_domain(declaration), declaration.symbol
        if not all(
            size.is_integer and size.free_symbols <= set(self.spaces["constant"].symbols) for size in domain.shape
        ):
            message = 'must be whole numbers, or constants with a domain such as "1..oo"'
            raise InputError(f"The sizes of {declaration.name}, {axes(domain.shape)}, {message}.")
        if isinstance(symbol, sp.MatrixSymbol | sp.IndexedBase) and domain.shape == SCALAR:
            raise InputError(f"{symbol} has one entry. Make it a Symbol, or give its size a name.")
        if isinstance(symbol, sp.MatrixSymbol) and axes(stated := self.private_shape(symbol.shape)) != axes(
            domain.shape
        ):
            raise InputError(f"{symbol} has shape {stated}, but its domain {domain} has shape {axes(domain.shape)}.")
        value = domain.symbol(declaration.name)
        self.spaces[declaration.role] += Space(((value, domain),))  # type: ignore[arg-type]
        self.scope = self.scope.with_value(declaration.name, value)
        if symbol is not None:
            self.private[symbol] = value

    def private_shape(self, shape: tuple[sp.Expr, ...]) -> Any:
        return tuple(sp.S(size).xreplace(self.private) for size in shape)

    def array_domain(self, declaration: Declaration) -> ArrayDomain:
        name, given, symbol = declaration.name, declaration.domain, declaration.symbol
        if isinstance(given, ArrayDomain):
            return given.xreplace(self.private)
        if isinstance(given, Parsed) and (
            found := self.from_text(name, given.tree, ArrayFormula(given.source, self.scope))
        ):
            return found
        if not isinstance(symbol, sp.MatrixSymbol | sp.IndexedBase):
            return Complex(SCALAR)
        sizes = axes(self.private_shape(declared_shape(symbol, self.request.density)))
        if given is sp.S.Complexes or (given is None and symbol.assumptions0.get("complex") and not symbol.is_real):
            return arrays.domain_power(Complex(SCALAR), *sizes)
        # The domain, or else the assumptions, are those of each entry.
        entry = sp.Symbol(name, **symbol.assumptions0) if isinstance(symbol, sp.IndexedBase) else None
        if given is None and not (entry is not None and entry.is_real):
            if declaration.role == "variable" or (len(sizes) == 2 and sizes[0] == sizes[1]):
                ways = '"(-oo, oo)^d", "simplex(d)" or "positive_definite(d)"'
                raise InputError(f"The {declaration.role} {name} has no domain. Give one, such as {ways}.")
            return arrays.domain_power(Reals(), *sizes)
        region = self.region(replace(declaration, symbol=entry, role="variable"))
        return arrays.domain_power(_entry(region, name), *sizes)

    def from_text(self, name: str, node: Tree, formula: ArrayFormula) -> Any:
        """The array domain, or None for a scalar one."""
        parts = items(node)
        if node.data in ("call", "name") and text_of(node) in arrays.DOMAINS:
            build, count = arrays.DOMAINS[text_of(node)]
            return formula.located(
                node, build, *map(formula.real, formula.arguments(text_of(node), node, count, count))
            )
        if node.data == "range" and parts[1].data == "power" and items(parts[1])[0].data == "constant":
            top, exponent = items(parts[1])
            node, parts = parts[1], [Tree("range", [parts[0], top], node.meta), exponent]
        if node.data not in ("power", "superscript"):
            return None
        if node.data == "superscript":
            sizes = [formula.raised(node)]
        else:
            sizes = [formula.real(size) for size in (items(parts[1]) if parts[1].data == "bracket" else parts[1:])]
        if parts[0].data == "name" and text_of(parts[0]) == "R":
            return formula.located(node, arrays.domain_power, Reals(), *sizes)
        base = self.from_text(name, parts[0], formula) or _entry(DomainText(name, formula).read(parts[0]), name)
        return formula.located(node, arrays.domain_power, base, *sizes)


def _entry(region: Any, name: str) -> Any:
    if region.condition is not sp.true or getattr(region.domain, "labels", None):
        raise InputError(f"The entries of {name} must range over one interval, one range or one set of numbers.")
    return region.domain
