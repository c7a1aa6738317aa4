"""Formulas that weigh their value against its terms, for the back ends whose only wider numbers are float64."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from itertools import permutations

import sympy as sp

from symfam.codegen.form.nodes import Function, Node, argument, call, chain, literal, named
from symfam.codegen.form.operations import LOGARITHMIC, MOVES_ENTRIES, OPERATIONS
from symfam.codegen.passes.ends import AT_THE_END, UNBOUNDED
from symfam.codegen.passes.rounding import is_safe, sign_of, terms_of

_LOG_GAMMAS = ("gammaln", "log_factorial", "multigammaln")
_SUMS = ("entry_sum", "sums_to", "sums_from")
_PRODUCTS = ("*", "outer", "inner", "matvec", "matmul")
_LINEAR = ("symbol", "neg", "+", "-", "*", "/", "per_vector", "per_matrix")
_ONE = literal(1)
# Between the losses at which `_unless_cancelled` turns to float64 and to NaN.
_MOST_LOSS = 10_000

Weight = tuple[Node, Node]
"""The size of a value's terms, and the size beside which their rounding counts."""


def weight_of_logarithm(value: Node, large: Collection[sp.Symbol]) -> Weight | None:
    """The logarithms of gamma functions may be far larger than their sum, as may those that a `large` symbol weighs."""
    nodes = (node for node in value.walk() if node.symbols and not node.shape)
    terms = [node for node in nodes if (node.args[0] if node.op == "entry_sum" else node).op in _LOG_GAMMAS]
    sizes = [*map(_size, terms)] or _weighted_logarithms(value, large)
    return (chain("+", sizes), call("+", _ONE, call("abs", value))) if sizes else None


def _weighted_logarithms(node: Node, large: Collection[sp.Symbol]) -> list[Node]:
    """The sizes of the terms that have one."""

    def has_logarithm(node: Node) -> bool:
        return any(part.symbols and (part.has(LOGARITHMIC) or part.value in AT_THE_END) for part in node.walk())

    def is_weighted(node: Node) -> bool:
        sides = permutations(node.args) if node.op in ("*", "inner") else ()
        return any(has_logarithm(a) and not has_logarithm(b) and not b.symbols.isdisjoint(large) for a, b in sides)

    if node.op in ("+", "-", "neg") or node.value == UNBOUNDED:
        return [size for arg in node.args for size in _weighted_logarithms(arg, large)]
    return [_bound(node)] if any(map(is_weighted, node.walk())) else []


def weight_of_moment(value: Node, may_vanish: bool) -> Weight | None:
    """For one that is positive. An array is judged as a whole, since some of its entries may be zero."""
    if value.type == "complex" or (terms := _terms(value)) is None:
        return None
    terms, scale = _overall(terms), _overall(call("abs", value))
    return terms, call("+", _ONE, scale) if may_vanish else scale


def weight_of_signed(value: Node) -> Weight | None:
    """For one that may be zero. Its loss is capped, so that it may turn to float64 but is never given up."""
    if (weight := weight_of_moment(value, may_vanish=False)) is None:
        return None
    terms, scale = weight
    return terms, call("+", scale, call("/", terms, literal(_MOST_LOSS)))


def weighed(function: Function, weights: list[Weight | None]) -> Function:
    """Each output that has a weight passes through `_unless_cancelled`."""
    outputs, inner = [*function.outputs], [*function.inner]
    for index, weight in enumerate(weights):
        if weight:
            name = f"{function.name}{'' if function.single else f'_{index + 1}'}_and_size"
            inner.append(Function(name, function.arguments, (outputs[index], *weight), single=False))
            outputs[index] = named("_unless_cancelled", named(name), *map(argument, function.arguments))
    return replace(function, outputs=tuple(outputs), inner=tuple(inner))


def _overall(sizes: Node) -> Node:
    if len(sizes.shape) == 2:
        return call("per_matrix", call("entry_sum", call("unrolled", sizes)))
    return call("per_vector", call("entry_sum", sizes)) if sizes.shape else sizes


def _size(node: Node) -> Node:
    node = node.args[0] if node.op == "neg" else node
    return node if sign_of(node) == 1 else call("abs", node)


def _bound(node: Node) -> Node:
    return _terms(node) or _size(node)


@lru_cache(maxsize=1 << 12)
def _terms(node: Node) -> Node | None:
    """The size of which the error is a few roundings, entry by entry; or None if that is the size of the value.

    A special function is taken to be no more sensitive than its argument.
    """
    if not node.symbols or not node.args or node.type != "real":
        return None
    first, last = node.args[0], node.args[-1]
    if node.op in ("+", "-"):
        terms = [term for _, term in terms_of(node)]
        if not any(map(_terms, terms)) and (sign_of(node) or is_safe(node) or _is_linear(node)):
            return None
        return chain("+", [*map(_bound, terms)])
    if node.op == "exp" and any(part.op in _LOG_GAMMAS for part in first.walk()):
        return call("*", node, call("+", _ONE, _bound(first)))
    if not any(map(_terms, node.args)):
        return None
    if node.op == "where":
        return call("where", first, *map(_bound, node.args[1:]))
    if node.op in _SUMS or node.has(MOVES_ENTRIES):
        kept = () if node.op == "appended" else OPERATIONS[node.op].static
        return call(node.op, *(arg if k in kept else _bound(arg) for k, arg in enumerate(node.args)))
    if node.op in _PRODUCTS:
        left = _terms(first) and call(node.op, _bound(first), _size(last))
        return _sum(left, _terms(last) and call(node.op, _size(first), _bound(last)))
    if node.op == "/":
        above = _terms(first) and call("/", _bound(first), _size(last))
        return _sum(above, _terms(last) and call("*", _size(node), call("/", _bound(last), _size(last))))
    if node.op in ("**", "sqrt") and _terms(first):
        return call("*", _size(node), call("/", _bound(first), _size(first)))
    return _terms(first) if node.op in ("neg", "abs") else None


def _is_linear(node: Node) -> bool:
    """Such a sum cancels only where the value is as sensitive to the arguments themselves."""
    if node.op in ("*", "/") and all(arg.symbols for arg in node.args[node.op == "/" :]):
        return False
    return not node.symbols or (node.op in _LINEAR and all(map(_is_linear, node.args)))


def _sum(*parts: Node | None) -> Node:
    return chain("+", [*filter(None, parts)])
