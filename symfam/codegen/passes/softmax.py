"""Sums of exponentials in a form that does not overflow."""

import sympy as sp

from symfam.algebra.matrix import nodes, rules
from symfam.algebra.matrix.nodes import Total


class LogSumExp(nodes.ArrayNode):
    """log(sum(exp(vector)) + exp(other))"""


class Softmax(nodes.SameShape):
    """exp(vector - LogSumExp(vector, other))"""


def with_softmax(expr: sp.Basic) -> sp.Basic:
    """Sums of exponentials, and the exponentials in them, through `LogSumExp`, so that what is huge cancels."""
    for total in sp.ordered(expr.atoms(Total)):
        if type(total) is Total and isinstance(grown := total.args[0], sp.exp) and nodes.is_column(grown):
            whole, other = (total + 1, sp.S.Zero) if expr.has(total + 1) else (total, -sp.oo)
            size = sp.exp(LogSumExp(grown.args[0], other))
            expr = rules.substitute(expr, {whole: size, grown: Softmax(grown.args[0], other) * size})
    return expr
