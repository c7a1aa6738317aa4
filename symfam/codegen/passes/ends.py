"""0 log 0 is 0: a formula on the closed ends of its domain, in an arithmetic that knows nothing of exact zeros."""

from collections.abc import Collection
from dataclasses import replace

import sympy as sp

from symfam.codegen.form.nodes import Function, Node, call, literal, named

_LOGARITHMS = ("log", "log1p", "log1mexp")
# The helpers that give the finite stand-in for log 0, and the one that makes it infinite again.
AT_THE_END = ("_log_to_the_end", "_log1p_to_the_end")
UNBOUNDED = "_unbounded"


def with_zero_weights(function: Function, reaching: Collection[sp.Symbol], finite: bool = False) -> Function:
    """A weight of zero cancels a logarithm of the symbols that are `reaching` an end, wherever that is infinite.

    JAX and PyTorch multiply an infinity by zero on their way back, even in a branch that is not taken. So they are
    given a `finite` stand-in for log 0, and a result that is a multiple of it becomes infinite at the end.
    """

    def is_singular(node: Node) -> bool:
        return node.op in _LOGARITHMS and not node.symbols.isdisjoint(reaching)

    def rule(node: Node) -> Node:
        if finite:
            return named(f"_{node.op}_to_the_end", *node.args) if is_singular(node) and node.op != "log1mexp" else node
        if node.op != "*" or not node.args[0].symbols or not any(map(is_singular, node.args[1].walk())):
            return node
        weight, rest = node.args
        counts = call("|", call("!=", weight, literal(0)), call("<", call("abs", rest), call("inf")))
        return call("where", counts, node, literal(0))

    found = function.rewritten(rule)
    if not finite or found == function:
        return found
    return replace(found, outputs=tuple(named(UNBOUNDED, value) for value in found.outputs))
