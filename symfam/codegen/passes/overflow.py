"""Logarithms of what overflows, such as log(sinh x) at x = 800, for the back ends that have no wider numbers.

An infinity there would give a possible point no density, and would cut a tail off a rule without its noticing.
"""

from collections.abc import Collection

import sympy as sp

from symfam.codegen.form.nodes import Function, Node, call, chain, literal
from symfam.codegen.passes.rounding import sign_of

# Up to this exponent the formula stays as it is: its fifth power is still within float32.
_MODERATE = 16
# A higher power leaves float32 at a base of some thousands.
MODERATE_POWER = 8
_ONE = literal(1.0)

Scaled = tuple[Node, Node | None]
"""A moderate factor, and the exponent u of the exp(u) that multiplies it, if there is one."""


def with_scaled_logarithms(function: Function, moving: Collection[sp.Symbol], totals: bool = False) -> Function:
    """Where an exponential of a `moving` symbol is large, it is taken out of any logarithm around it.

    In `totals` such as b^t - a^t, any power is an exponential, and all the terms may be tiny too.
    """

    def rule(node: Node) -> Node:
        if node.op not in ("log", "log1p") or node.type == "complex":
            return node
        exponents: list[Node] = []
        whole = node.args[0] if node.op == "log" else call("+", _ONE, node.args[0])
        factor, exponent = _scaled(whole, moving, exponents, totals)
        if exponent is None:
            return node
        far = chain("|", [call(">", each, literal(_MODERATE)) for each in dict.fromkeys(exponents)])
        far = call("|", far, call("<", exponent, literal(-_MODERATE))) if totals else far
        return call("where", far, exponent if factor == _ONE else call("+", exponent, call("log", factor)), node)

    return function.rewritten(rule)


def _scaled(node: Node, moving: Collection[sp.Symbol], exponents: list[Node], totals: bool) -> Scaled:
    """Those of the single calls are added to `exponents`."""
    if node.symbols.isdisjoint(moving) or node.type == "complex":
        return node, None
    if found := _growing(node) or (totals and _power(node)):
        exponents.append(found[1])
        return found
    if node.op not in ("+", "-", "*", "/", "**", "sqrt", "abs", "neg"):
        return node, None
    parts = [_scaled(arg, moving, exponents, totals) for arg in node.args[: 1 if node.op == "**" else 2]]
    if all(exponent is None for _, exponent in parts):
        return node, None
    factors, powers = [factor for factor, _ in parts], [exponent or literal(0) for _, exponent in parts]
    match node.op:
        case "+" | "-":
            top = call("where", call(">", *powers), *powers)
            terms = (call("*", f, call("exp", call("-", u, top))) for f, u in zip(factors, powers, strict=True))
            return call(node.op, *terms), top
        case "*" | "/":
            return call(node.op, *factors), call("+" if node.op == "*" else "-", *powers)
        case "**" | "sqrt":
            power = node.args[1] if node.op == "**" else literal(0.5)
            return call(node.op, *factors, *node.args[1:]), call("*", power, *powers)
    return call(node.op, *factors), powers[0]


def _power(node: Node) -> tuple[Node, Node] | None:
    if node.op == "exp":
        return _ONE, node.args[0]
    if node.op not in ("**", "power") or sign_of(node.args[0]) != 1:
        return None
    base, power = node.args
    is_moderate = power.number is not None and abs(power.number) <= MODERATE_POWER
    return None if is_moderate else (_ONE, call("*", call("log", base), power))


def _growing(node: Node) -> tuple[Node, Node] | None:
    """A call that grows as an exponential does. Neither part has a kink, since another call may be the large one."""
    z = node.args[0] if node.args else node
    match node.op:
        case "exp" if sign_of(z) != -1:
            return _ONE, z
        case "expm1" if sign_of(z) != -1:
            return call("tanh", call("/", z, literal(2))), call("softplus", z)
        case "cosh" | "sinh":
            factor = call("tanh", z) if node.op == "sinh" else _ONE
            return call("/", factor, literal(2)), call("logaddexp", z, call("neg", z))
        case "gamma" if sign_of(z) == 1:
            return _ONE, call("gammaln", z)
        case "**" if z.number is not None and z.number > 1 and sign_of(node.args[1]) != -1:
            return _ONE, call("*", call("log", z), node.args[1])
    return None
