"""Nodes as Python expressions, laid out as ruff would."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from symfam.codegen.form.nodes import Node, call
from symfam.codegen.form.operations import COMPARISONS, OPERATIONS

Dialect: TypeAlias = Literal["any", "numpy", "math", "mpmath", "traced"]
"""A column of the table of operations. In "any", the same code runs on floats and on balls of any precision.
There and in "traced", for JAX and PyTorch, an operation is called by its name."""

_PRECEDENCE = {
    **{"if": 0, "|": 2, "&": 3, "+": 4, "-": 4, "*": 5, "/": 5, "neg": 6, "~": 6, "**": 7},
    **dict.fromkeys(COMPARISONS, 1),
}
_ATOM = 8


def spelling(node: Node, dialect: Dialect) -> str:
    if node.op not in OPERATIONS:
        return repr(node.value) if node.op == "number" else str(node.value)
    if dialect == "any":
        return node.op if node.args else OPERATIONS[node.op].numpy
    if dialect == "traced":
        return node.op if node.args else OPERATIONS[node.op].math or OPERATIONS[node.op].numpy
    return getattr(OPERATIONS[node.op], dialect)


def text(node: Node, names: Mapping[Node, str], dialect: Dialect, known: dict[Node, str] | None = None) -> str:
    """Nodes below the top that have `names` stand by those. `known` keeps the texts for as long as the names last."""
    known = {} if known is None else known
    if (found := known.get(node)) is None:
        found = known[node] = _text(node, names, dialect, known)
    return found


def _text(node: Node, names: Mapping[Node, str], dialect: Dialect, known: dict[Node, str]) -> str:
    if not node.args:
        return names.get(node) or spelling(node, dialect)

    def operand(arg: Node, least: int) -> str:
        if arg in names:
            return names[arg]
        found = text(arg, names, dialect, known)
        return f"({found})" if _PRECEDENCE.get(spelling(arg, dialect), _ATOM) < least else found

    def simple(arg: Node) -> bool:
        return arg in names or not arg.args or (arg.op == "neg" and simple(arg.args[0]))

    sign = spelling(node, dialect)
    if sign == "if":
        return f"{operand(node.args[1], 1)} if {operand(node.args[0], 1)} else {operand(node.args[2], 0)}"
    if sign not in _PRECEDENCE:
        # NumPy takes ten times as long over a function of one integer as over that of one float.
        whole = sign in ("np.log", "np.sqrt") and node.args[0].op == "number"
        return f"{sign}({float(node.args[0].value) if whole else ', '.join(operand(arg, 0) for arg in node.args)})"
    level = _PRECEDENCE[sign]
    if sign in ("neg", "~"):
        (inner,) = node.args
        # -a * b has the value of -(a * b), and ruff puts a power under a sign in parentheses.
        if sign == "neg" and inner.op in ("*", "/") and inner not in names:
            return text(_negated_first(inner, names), names, dialect)
        return ("-" if sign == "neg" else "~") + operand(inner, _ATOM)
    left, right = node.args
    if sign == "**":
        if simple(right) and (left in names or not left.args):
            return f"{operand(left, _ATOM)}**{operand(right, level - 1)}"
        return f"{operand(left, _ATOM)} ** {operand(right, _ATOM)}"
    if sign in COMPARISONS and operand(left, 0).isupper() and not operand(right, 0).isupper() and right.symbols:
        # Linters take a name in capitals for a constant, and want it on the right.
        return text(call(sign.translate(str.maketrans("<>", "><")), right, left), names, dialect)
    if sign == "|":
        return f"{operand(left, level if left.op == '|' else _ATOM - 2)} | {operand(right, _ATOM - 2)}"
    return f"{operand(left, level)} {sign} {operand(right, level + 1)}"


def _negated_first(product: Node, names: Mapping[Node, str]) -> Node:
    if product.op in ("*", "/") and product not in names:
        return call(product.op, _negated_first(product.args[0], names), product.args[1])
    return product.args[0] if product.op == "neg" and product not in names else call("neg", product)
