"""Parts of a formula that name no argument and that no float holds, such as log(2).

Where the formula may run in more digits, each gets a name and a precise form. In a quick form it is just its float.
"""

import hashlib
import math
from dataclasses import replace
from typing import Any

from symfam.codegen.backends.python.expressions import text
from symfam.codegen.backends.python.layout import bracketed
from symfam.codegen.form.nodes import ARITHMETIC, Function, Node, call, literal, named
from symfam.codegen.form.operations import OPERATIONS
from symfam.runtime.linalg import special
from symfam.runtime.precision import balls, functions, higher_functions

_WORDS = {"+": "PLUS", "-": "MINUS", "*": "", "/": "OVER", "**": "TO", "neg": "MINUS"}
_LONGEST_NAME = 32


def with_named_constants(function: Function) -> tuple[Function, list[str]]:
    """The function, and the statements that define the names in it."""
    names = {node: _name(node) for node in _constants(function)}
    statements = [
        bracketed(f"{name} = _Constant", [text(_rounded(node), {}, "any"), f"lambda: {text(_exact(node), {}, 'any')}"])
        for node, name in names.items()
    ]
    return _replaced(function, {node: named(name) for node, name in names.items()}), statements


def with_folded_constants(function: Function) -> Function:
    return _replaced(function, {node: _rounded(node) for node in _constants(function)})


def _replaced(function: Function, constants: dict[Node, Node]) -> Function:
    done = dict(constants)

    def visit(node: Node) -> Node:
        if node not in done:
            done[node] = replace(node, args=tuple(map(visit, node.args)))
        return done[node]

    outputs, requires = (tuple(map(visit, roots)) for roots in (function.outputs, function.requires))
    return replace(function, outputs=outputs, requires=requires, hazard=function.hazard and visit(function.hazard))


def _is_constant(node: Node) -> bool:
    if node.symbols or node.type != "real" or (node.op == "neg" or node.number is not None):
        return False
    return all(part.op == "number" or _form(part) is not None for part in node.walk())


def _constants(function: Function) -> list[Node]:
    """The largest constant parts."""
    roots = (*function.requires, *function.outputs, *filter(None, [function.hazard]))
    under = (arg for node in function.walk() if not _is_constant(node) for arg in node.args)
    return list(dict.fromkeys(filter(_is_constant, (*roots, *under))))


def _form(node: Node) -> Any:
    """How the operation is computed on balls of single numbers, if it is."""
    if node.op in ("pi", "euler"):
        return lambda: balls._exactly(node.op)
    if node.op not in OPERATIONS or node.shape:
        return None
    modules = (balls, functions, higher_functions, special)
    found = next((vars(module)[node.op] for module in modules if node.op in vars(module)), None)
    return found if isinstance(found, balls._Function) else ARITHMETIC.get(node.op)


def _rounded(node: Node) -> Node:
    def ball(part: Node) -> Any:
        return balls._exactly(part.value) if part.op == "number" else _form(part)(*map(ball, part.args))

    with balls._precision(512):
        value = float(ball(node).value)
    if math.isfinite(value):
        return literal(value)
    return call("nan") if math.isnan(value) else call("inf") if value > 0 else call("neg", call("inf"))


def _exact(node: Node) -> Node:
    """With a ball in each operation."""
    if not node.args:
        return named("_exactly", node if node.op == "number" else named(f'"{node.op}"'))
    lifted = [arg for arg in node.args if arg.op != "number"] or node.args[:1]
    return replace(node, args=tuple(_exact(arg) if arg in lifted else arg for arg in node.args))


def _words(node: Node) -> list[str]:
    if node.op == "number":
        return [repr(node.value).replace(".", "P")]
    if node.op in _WORDS and len(node.args) == 2:
        return [*_words(node.args[0]), _WORDS[node.op], *_words(node.args[1])]
    return [_WORDS.get(node.op, node.op.upper()), *(word for arg in node.args for word in _words(arg))]


def _name(node: Node) -> str:
    """Words alone may not show the brackets, so all but the plainest names end in a digest."""
    name = "_" + "_".join(filter(None, _words(node)))
    top = node.args[0] if node.op == "/" and not node.args[1].args else node
    plainest = all(len(part.args) < 2 or (part.op == "*" and not any(a.args for a in part.args)) for part in top.walk())
    if plainest and len(name) <= _LONGEST_NAME and name.isidentifier():
        return name
    digest = hashlib.sha256(text(node, {}, "any").encode()).hexdigest()[:4].upper()
    return f"{name if len(name) <= _LONGEST_NAME and name.isidentifier() else '_CONSTANT'}_{digest}"
