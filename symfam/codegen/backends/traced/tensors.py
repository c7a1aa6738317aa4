"""What a formula needs before a framework can trace and differentiate it."""

from collections.abc import Callable, Collection
from dataclasses import replace

import sympy as sp

from symfam.codegen.array_draws import BATCH, RNG
from symfam.codegen.backends.python.constants import with_folded_constants
from symfam.codegen.form.nodes import Function, Node, argument, call, literal, named
from symfam.codegen.form.operations import COMPARISONS, MIXES_ENTRIES, MOVES_ENTRIES, OPERATIONS, WHOLE
from symfam.codegen.passes.rounding import sign_of

LIKE = sp.Dummy("like", real=True)
"""An argument that gives its precision and its device to a formula that may have no other array."""

_FROM_SIZES = ("ones", "eye", "triangle")
_HARMLESS = ("+", "-", "*", "neg", "symbol", "number", "inf", "nan", "where", "per_vector", "per_matrix")
_ENTRYWISE_HELPERS = ("_only_where", "_log_to_the_end", "_log1p_to_the_end")
_NEGATIONS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "==", "&": "|", "|": "&"}


def on_tensors(function: Function, sizes: Collection[sp.Symbol], numbers: bool = False) -> Function:
    """Constants and sizes become arrays where a framework wants one; as outputs too, unless they may be `numbers`."""
    function = with_folded_constants(function)
    anchor = next((argument(s) for s in function.arguments if s not in (*sizes, RNG, BATCH)), None)

    has_slope = any(node.type != "boolean" for node in function.outputs)

    def is_plain(node: Node) -> bool:
        return node.symbols <= set(sizes)

    def lifted(node: Node) -> Node:
        return named("_number", anchor, node) if anchor and is_plain(node) and node.type != "boolean" else node

    def rule(node: Node) -> Node:
        if node.op == "number" and node.value >= 2**31:  # JAX may have no integer so large.
            return literal(float(node.value))
        if node.op in _FROM_SIZES and anchor:
            return named(node.op, anchor, *node.args)
        if node.op == "where":
            when, a, b = node.args
            return call("where", when, lifted(a) if is_plain(b) else a, b)
        if node.op in COMPARISONS and is_plain(node):
            return call(node.op, lifted(node.args[0]), node.args[1])
        if node.op == "abs" and has_slope and not is_plain(node) and node.args[0].type != "complex":
            return named("_absolute", *node.args)
        if node.op in ("i0e", "i1e") and not is_plain(node):
            return named(node.op, *node.args, _magnitude(node.args[0]))
        if not node.is_call or node.op in ("named", "abs"):
            return node
        return call(node.op, *(a if k in OPERATIONS[node.op].static else lifted(a) for k, a in enumerate(node.args)))

    function = function.rewritten(lambda node: _with_safe_branches(node, is_plain)).rewritten(rule)
    inner = tuple(on_tensors(each, sizes) for each in function.inner)
    return replace(function, outputs=function.outputs if numbers else tuple(map(lifted, function.outputs)), inner=inner)


def _magnitude(node: Node) -> Node:
    """|z| as SymPy writes it in a formula. A factor of known sign stands outside, and so has a slope at zero."""
    if sign := sign_of(node):
        return node if sign == 1 else call("neg", node)
    if node.op in ("*", "/"):
        return call(node.op, *map(_magnitude, node.args))
    return _magnitude(*node.args) if node.op == "neg" else named("_absolute", node)


def _with_safe_branches(node: Node, is_plain: Callable[[Node], bool]) -> Node:
    """The derivative of a branch that is not taken is multiplied by zero, which does not remove a NaN."""
    if node.op != "where" or not node.args[0].symbols:
        return node

    def shielded(part: Node, when: Node) -> Node:
        if is_plain(part) or part.type == "boolean":
            return part
        if (part.op in OPERATIONS or part.value in _ENTRYWISE_HELPERS) and part.args and _is_entrywise(part):
            return replace(part, args=tuple(shielded(arg, when) for arg in part.args))
        return named("_only_where", when, part)

    when, *branches = node.args
    sides = zip(branches, (when, call("~", when)), strict=True)
    harmless = [all(part.op in _HARMLESS or not part.symbols for part in branch.walk()) for branch in branches]
    return call("where", when, *(b if fine else shielded(b, w) for (b, w), fine in zip(sides, harmless, strict=True)))


def _is_entrywise(node: Node) -> bool:
    whole = node.has(MOVES_ENTRIES | MIXES_ENTRIES | WHOLE)
    return not whole and all(len(arg.shape) in (0, len(node.shape)) for arg in node.args)


def with_reciprocals(function: Function, moving: Collection[sp.Symbol]) -> Function:
    """The derivative of a quotient takes three passes over the points, and that of a product one."""

    def rule(node: Node) -> Node:
        if node.op == "/" and node.args[0].symbols & set(moving) and (below := node.args[1]).symbols:
            return node if below.symbols & set(moving) else call("*", call("/", literal(1), below), node.args[0])
        return node

    return function.rewritten(rule)


def with_silent_zeros(function: Function, moving: Collection[sp.Symbol]) -> Function:
    """A zero of the density inside its support has no slope, so that it puts no NaN into a gradient."""

    def rule(node: Node) -> Node:
        if node.op == "log" and (size := node.args[0]).op == "abs" and not size.symbols.isdisjoint(moving):
            return call("log", named("_only_where", call("!=", size, literal(0)), size))
        return node

    return function.rewritten(rule)


def violated(condition: Node) -> Node:
    """Its negation, except that a NaN violates nothing."""
    if condition.op in _NEGATIONS:
        args = map(violated, condition.args) if condition.op in "&|" else condition.args
        return call(_NEGATIONS[condition.op], *args)
    if condition.op == "==":
        return call(">" if condition.args[1].op == "floor" else "!=", *condition.args)
    return condition.args[0] if condition.op == "~" else call("~", condition)
