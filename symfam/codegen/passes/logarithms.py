"""When a logarithm of a total keeps its digits in floats, for the back ends that have no wider numbers to turn to.

The total of a truncated law is often a difference, such as exp(t) - 1 - t - t**2/2. It cancels at a small t and
overflows at a large one, though its logarithm is moderate at both.
"""

from symfam.codegen.form.nodes import Node, call, chain, literal
from symfam.codegen.form.operations import EXPONENTIAL
from symfam.codegen.passes.rounding import sign_of, terms_of

# A sum that is this share of its terms has lost five digits.
_LEAST_SHARE = 1e-5
# Beyond this logarithm, a float is about to overflow or to lose digits by underflow.
_LOG_OF_RANGE = 660
_OUT_OF_RANGE = ("gamma", "lower_gamma", "erfc", "ive", "power")
_ALWAYS = call("true")


def keeps_digits(node: Node, in_logarithm: bool = False) -> Node:
    """A condition on the arguments. It is the node "true" if no logarithm is in doubt."""
    if not node.symbols or node.type == "boolean":
        return _ALWAYS
    if node.op == "where":
        a, b = (keeps_digits(branch, in_logarithm) for branch in node.args[1:])
        return a if a == b else call("where", node.args[0], a, b)
    is_logarithm = node.op in ("log", "log1p")
    parts = [term for _, term in terms_of(node)] if node.op in ("+", "-") else node.args
    tests = [keeps_digits(part, in_logarithm or is_logarithm) for part in parts]
    total = call("+", literal(1), *node.args) if node.op == "log1p" else node
    if (in_logarithm or is_logarithm) and _may_cancel(total):
        size = chain("+", [call("abs", term) for _, term in terms_of(total)])
        tests.append(call(">", call("abs", total), call("*", literal(_LEAST_SHARE), size)))
    if is_logarithm and any(map(_may_leave_range, node.args[0].walk())):
        tests.append(call("<", call("abs", node), literal(_LOG_OF_RANGE)))
    return chain("&", [test for test in dict.fromkeys(tests) if test != _ALWAYS] or [_ALWAYS])


def _may_cancel(node: Node) -> bool:
    """A polynomial of low degree cancels only near an end of the parameters' domain, where the law is as sensitive."""
    if node.op not in ("+", "-") or {side * sign_of(term) for side, term in terms_of(node)} in ({1}, {-1}):
        return False
    return any(part.symbols and _is_steep(part) for part in node.walk())


def _is_steep(node: Node) -> bool:
    """The root of a sum counts, since 1 - sqrt(1 - t) cancels at a small t, to which the law is not sensitive."""
    if node.op == "sqrt":
        return any(part.op in ("+", "-") for part in node.walk())
    if node.op == "**":
        return node.args[1].number not in (1, 2)
    return node.is_call and node.op not in ("abs", "where")


def _may_leave_range(node: Node) -> bool:
    if node.op == "expm1" and sign_of(node.args[0]) == -1:
        return False
    return bool(node.symbols) and (node.has(EXPONENTIAL) or node.op in _OUT_OF_RANGE)
