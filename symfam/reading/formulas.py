"""From a syntax tree to SymPy: one small method for each kind of node."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

import sympy as sp
from lark import Tree
from sympy.logic.boolalg import Boolean

from symfam.algebra.rewrite.cases import compared
from symfam.algebra.rewrite.forms import indicator
from symfam.reading import limits
from symfam.reading.ambiguity import check_product
from symfam.reading.expressions import is_condition, unreal, written_out
from symfam.reading.functions import ARRAY_FUNCTIONS, CONSTANTS, FORMS, FUNCTIONS, power
from symfam.reading.names import Vocabulary, canonical
from symfam.reading.source import Source
from symfam.reading.syntax import items, parse, text_of
from symfam.suggestions import did_you_mean

_RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_NAMED_RELATIONS = {"Eq": "==", "Ne": "!=", "Lt": "<", "Le": "<=", "Gt": ">", "Ge": ">="}
_PAIRS = ("()", "[]", "{}")


@dataclass(frozen=True)
class Scope:
    """What each name stands for so far, and the labels of the symbols whose outcomes are words."""

    vocabulary: Vocabulary
    values: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def with_value(self, name: str, value: Any, labels: tuple[str, ...] = ()) -> Scope:
        return replace(self, values={**self.values, name: value}, labels={**self.labels, name: labels})


class TreeReader:
    """Evaluates the nodes of one text. `visit` calls the method `on_<kind of node>`."""

    def __init__(self, source: Source, scope: Scope) -> None:
        self.source, self.scope = source, scope
        self.first_unreal: Tree | None = None

    def real(self, node: Tree) -> sp.Expr:
        """The value of a whole formula. A part that is not real is a fault only if it survives into the result."""
        value = self.number(node)
        if unreal(value):
            raise self.source.error(self.first_unreal or node, "This has no real value on the declared domains.")
        return value

    def visit(self, node: Tree) -> Any:
        with limits.located(lambda message: self.source.error(node, message)):
            value = getattr(self, f"on_{node.data}", self.unsupported)(node)
            if isinstance(value, sp.Basic):
                limits.check_numbers(value)
                if self.first_unreal is None and unreal(value):
                    self.first_unreal = node
        return value

    def number(self, node: Tree) -> sp.Expr:
        value = self.visit(node)
        return indicator(value) if is_condition(value) else value

    def condition(self, node: Tree) -> Boolean:
        value = self.visit(node)
        if not is_condition(value):
            raise self.source.error(node, "A condition, such as x > 0, must stand here.")
        return value

    def unsupported(self, node: Tree) -> Any:
        reasons = {
            "label": "A label can only be compared with a variable, as in x == 'heads'.",
            "listing": "A comma stands outside any function. A decimal number takes a point: 0.5.",
            "range": "A range can only stand in a domain, or after `in`.",
            "ellipsis": "Every term must be written out.",
        }
        raise self.source.error(node, reasons.get(node.data, "This needs a vector or matrix, and none is declared."))

    def on_number(self, node: Tree) -> sp.Expr:
        text = text_of(node).replace("−", "-")
        if not text.isascii():
            return sp.Rational(Fraction(unicodedata.numeric(text)).limit_denominator(10))
        digits, _, exponent = text.lower().partition("e")
        if len(exponent) > 6 or len(digits) + abs(int(exponent or 0)) > limits.DIGITS:
            raise limits.too_large()
        return sp.Rational(*Decimal(text).as_integer_ratio())

    def on_constant(self, node: Tree) -> sp.Basic:
        return CONSTANTS[text_of(node)]

    def on_name(self, node: Tree) -> Any:
        name, declared = text_of(node), self.scope.vocabulary.declared
        if name in self.scope.values:
            return self.scope.values[name]
        if name in declared:
            message = "A domain may name only what is declared before it: constants, then parameters, then variables."
            raise self.source.error(node, f"{name} is not known yet. {message}")
        hint = did_you_mean(name, {*declared, "pi", "oo"})
        raise self.source.error(node, f"{name} is not declared.{hint or ' Declare it as a parameter or a constant.'}")

    def on_bracket(self, node: Tree) -> Any:
        self._check_pair(node)
        if len(inside := items(node)) != 1:
            raise self.source.error(node, "One expression must stand in these brackets. A decimal takes a point: 0.5.")
        return self.visit(inside[0])

    def _check_pair(self, node: Tree) -> None:
        opening, closing = node.children[node.data == "call"], node.children[-1]
        if f"{opening}{closing}" not in _PAIRS:
            raise self.source.error(closing, f"This {closing} does not match the {opening} that it closes.")

    def on_signed(self, node: Tree) -> sp.Expr:
        value = self.number(items(node)[0])
        return -value if text_of(node) == "-" else value

    def on_sum(self, node: Tree) -> sp.Expr:
        signs = ["+", *node.children[1::2]]
        terms = zip(signs, map(self.number, items(node)), strict=True)
        return sp.Add(*(-term if sign == "-" else term for sign, term in terms))

    def on_product(self, node: Tree) -> sp.Expr:
        check_product(node, self.source, self.scope.vocabulary.variables)
        first, *rest = map(self.number, items(node))
        factors = [first]
        for operator, value in zip(node.children[1::2], rest, strict=True):
            if operator == "@":
                return self.unsupported(node)
            if operator == "%":
                factors = [sp.Mod(sp.Mul(*factors), value)]
            elif operator == "//":
                factors = [sp.floor(sp.Mul(*factors) / value)]
            else:
                factors.append(1 / value if operator == "/" else value)
        return sp.Mul(*factors)

    def on_power(self, node: Tree) -> sp.Expr:
        base, exponent = items(node)
        if base.data == "root" and text_of(base) != "sqrt":
            raise self.source.error(node, "It is ambiguous what is raised to the power. Add parentheses.")
        if exponent.data == "signed" and text_of(exponent) == "+":
            raise self.source.error(exponent, "This + is ambiguous. Drop it, or write max(x, 0) for a positive part.")
        return power(self.number(base), self.number(exponent))

    def on_superscript(self, node: Tree) -> sp.Expr:
        return power(self.number(items(node)[0]), self.raised(node))

    def raised(self, node: Tree) -> sp.Expr:
        """The exponent of x² or xⁿ⁻¹."""
        source = Source(canonical(str(node.children[-1])), f"the exponent of {self.source[node]}")
        return type(self)(source, self.scope).number(parse(source, self.scope.vocabulary).tree)

    def on_factorial(self, node: Tree) -> sp.Expr:
        [operand] = items(node)
        if operand.data == "factorial":
            raise self.source.error(node, "!! is ambiguous. Write factorial2(x) or (x!)!.")
        if operand.data == "call" and text_of(operand).lower().startswith(("log", "ln")):
            raise self.source.error(node, "It is ambiguous what the factorial is of. Write log((n - x)!).")
        return self.apply("factorial", node)

    def on_absolute(self, node: Tree) -> sp.Expr:
        return self.apply("Abs", node)

    def on_root(self, node: Tree) -> sp.Expr:
        return self.apply(text_of(node), node)

    def on_call(self, node: Tree) -> Any:
        self._check_pair(node)
        name = text_of(node)
        if name in ARRAY_FUNCTIONS:
            return self.unsupported(node)
        return self._form(name, node) if name in FORMS else self.apply(name, node)

    def apply(self, name: str, node: Tree) -> sp.Expr:
        function = FUNCTIONS[name]
        arguments = [self.number(item) for item in self.arguments(name, node, function.least, function.most)]
        for argument, limit in zip(arguments, function.largest, strict=False):
            limits.check_argument(argument, limit)
        return function.build(*arguments)

    def arguments(self, name: str, node: Tree, least: int, most: int) -> list[Tree]:
        if least <= len(found := items(node)) <= most:
            return found
        count = f"{least} argument{'s' * (least > 1)}" if least == most else f"from {least} to {most} arguments"
        hint = f" For a product with the symbol {name}, write {name}*(...)." * (name in self.scope.values)
        raise self.source.error(node, f"The function {name} takes {count}, not {len(found)}.{hint}")

    def on_comparison(self, node: Tree) -> Boolean:
        sides = items(node)
        return sp.And(*map(self.compare, sides, map(str, node.children[1::2]), sides[1:]))

    def compare(self, left: Tree, relation: str, right: Tree) -> Boolean:
        if relation not in _RELATIONS:
            return self._member(left, right)
        for symbol, other in ((left, right), (right, left)):
            labels = self.scope.labels.get(text_of(symbol), ()) if symbol.data == "name" else ()
            if other.data == "label" and labels and relation in ("==", "!="):
                if (label := text_of(other)[1:-1]) not in labels:
                    hint = did_you_mean(label, labels)
                    raise self.source.error(other, f"This is not an outcome of {text_of(symbol)}.{hint}")
                return _RELATIONS[relation](self.number(symbol), labels.index(label))
        return self.relation(_RELATIONS[relation], self.number(left), self.number(right))

    def relation(self, relation: Any, left: sp.Expr, right: sp.Expr) -> Boolean:
        return compared(relation, left, right)

    def _member(self, value: Tree, collection: Tree) -> Boolean:
        ends = items(collection)
        if collection.data == "bracket" and any(end.data == "ellipsis" for end in ends):
            return self._in_run(self.number(value), collection)
        if collection.data == "bracket" and text_of(collection) == "{":
            return sp.Or(*(self.compare(value, "==", member) for member in ends))
        if collection.data == "range":
            whole = sp.Eq(sp.Mod(self.number(value), 1), 0)
            return sp.And(self.compare(ends[0], "<=", value), self.compare(value, "<=", ends[1]), whole)
        if collection.data != "bracket" or len(ends) != 2:
            raise self.source.error(collection, "An interval, a range or a set must follow `in`.")
        above, below = ("<" if end in ("(", ")") else "<=" for end in (text_of(collection), collection.children[-1]))
        return sp.And(self.compare(ends[0], above, value), self.compare(value, below, ends[1]))

    def _in_run(self, value: sp.Expr, collection: Tree) -> Boolean:
        """x in {0, 1, ...} or {1, ..., n}"""
        members = [None if part.data == "ellipsis" else self.number(part) for part in items(collection)]
        if any(b - a != 1 for a, b in pairwise(members) if a is not None and b is not None) or members[0] is None:
            raise self.source.error(collection, "The members must rise by one from the first, as in {0, 1, 2, ...}.")
        below = sp.true if members[-1] is None else value <= members[-1]
        return sp.And(value >= members[0], below, sp.Eq(sp.Mod(value - members[0], 1), 0))

    def on_both(self, node: Tree) -> Boolean:
        return sp.And(*map(self.condition, items(node)))

    def on_either(self, node: Tree) -> Boolean:
        return sp.Or(*map(self.condition, items(node)))

    def on_negation(self, node: Tree) -> Boolean:
        return sp.Not(self.condition(items(node)[0]))

    def on_choice(self, node: Tree) -> sp.Expr:
        value, condition, otherwise = items(node)
        return sp.Piecewise((self.number(value), self.condition(condition)), (self.number(otherwise), True))

    def _form(self, name: str, node: Tree) -> Any:
        if name in _NAMED_RELATIONS or name == "KroneckerDelta":
            left, right = self.arguments(name, node, 2, 2)
            if name == "KroneckerDelta" and "label" not in (left.data, right.data):
                return sp.KroneckerDelta(self.number(left), self.number(right))
            return self.compare(left, _NAMED_RELATIONS.get(name, "=="), right)
        match name:
            case "And" | "Or":
                return getattr(sp, name)(*map(self.condition, self.arguments(name, node, 1, limits.TERMS)))
            case "Not":
                return sp.Not(self.condition(*self.arguments(name, node, 1, 1)))
            case "indicator" | "I":
                return indicator(self.condition(*self.arguments(name, node, 1, 1)))
            case "where":
                condition, value, otherwise = self.arguments(name, node, 3, 3)
                return sp.Piecewise((self.number(value), self.condition(condition)), (self.number(otherwise), True))
            case "Piecewise":
                pairs = [
                    self._tuple(item, "(value, condition)") for item in self.arguments(name, node, 1, limits.TERMS)
                ]
                return sp.Piecewise(*((self.number(value), self.condition(when)) for value, when in pairs), (0, True))
            case "hyper":
                upper, lower, z = self.arguments(name, node, 3, 3)
                lists = (items(side) if side.data == "bracket" else [side] for side in (upper, lower))
                return sp.hyper(*([self.number(item) for item in side] for side in lists), self.number(z))
        return self._over_index(name, node)

    def _tuple(self, node: Tree, shape: str) -> list[Tree]:
        if node.data != "bracket" or len(items(node)) != shape.count(",") + 1:
            raise self.source.error(node, f"{shape} must stand here.")
        return items(node)

    def _over_index(self, name: str, node: Tree) -> sp.Expr:
        """Sum, Product or Integral."""
        term, extent = self.arguments(name, node, 2, 2)
        index, lower, upper = self._tuple(extent, "(index, from, to)")
        if index.data != "name" or text_of(index) in self.scope.values:
            raise self.source.error(index, "The index needs a name of its own.")
        symbol = sp.Symbol(text_of(index), **{"real" if name == "Integral" else "integer": True})
        inner = type(self)(self.source, self.scope.with_value(symbol.name, symbol))
        return written_out(getattr(sp, name)(inner.number(term), (symbol, self.number(lower), self.number(upper))))
