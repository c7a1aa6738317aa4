"""Quick forms: a formula in plain floats, with the tests under which that keeps its digits."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Reals, Space
from symfam.codegen.form.nodes import Function, Node, argument, call, literal, named
from symfam.codegen.form.operations import BOUNDED, GENTLE, LOGARITHMIC, MIXES_ENTRIES, OPERATIONS
from symfam.codegen.form.scalars import NodeBuilder
from symfam.codegen.passes import rounding

# The form in Python's floats is given only arguments within this many decades of 1, or zero.
_DECADES_OF_ARGUMENTS = 20
# A difference of floats may be this many decades smaller than they are.
_DECADES_OF_CANCELLATION = 17
_DECADES_OF_FLOATS = 300


def guarded(function: Function, requires: Sequence[Node] = (), relative: bool = False) -> Function | None:
    """The function with a test of its hazards, or None if no test will do.

    One that needs a small relative error is tested only if that is asked for, as it takes a pass over each result.
    """
    # A value that is an argument must be a copy of it.
    outputs = tuple(call("*", literal(1.0), node) if node.op == "symbol" else node for node in function.outputs)
    hazard = None
    try:
        if function.floor and function.single:
            hazard = rounding.size_of_hazards(function.outputs[0])
        elif relative:
            outputs = tuple(map(_unless_cancelled, outputs))
        elif not all(map(rounding.is_safe, outputs)):
            return None
    except rounding.Unbounded:
        return None
    quick = replace(function, outputs=outputs, requires=tuple(requires), hazard=hazard)
    return quick.rewritten(partial(_within_its_domain, requires)) if requires else quick


def _unless_cancelled(output: Node) -> Node:
    if (hazard := rounding.size_of_all_hazards(output)) is None:
        return output
    is_product = output.shape and any(node.has(MIXES_ENTRIES) for node in output.walk())
    return named("_unless_cancelled", output, hazard, *([literal(len(output.shape))] if is_product else []))


def _within_its_domain(tested: Collection[Node], node: Node) -> Node:
    """Once the domain is tested, counts are whole, and what needs no projecting has been let through alone."""
    if node.op in ("on_simplex", "on_sphere"):
        return node.args[0]
    if node.op in ("is_near", "is_self_adjoint"):
        return call(node.op, *node.args, named("_ROUNDING"))
    if node.op == "log_factorial":
        (k,) = node.args
        is_gap = k.op == "-" and call("every", call("<=", *k.args[::-1])) in tested
        return call("log_factorial_of_count", k) if is_gap or (k.op == "symbol" and k.value.is_nonnegative) else node
    return node


def membership(space: Space, function: Function) -> Iterator[Node]:
    """Tests that every entry is in a space of scalars, less those that the formula makes by taking a logarithm."""
    always, build = {node for output in function.outputs for node in _unconditional(output)}, NodeBuilder()
    for symbol, domain in space.entries:
        value = argument(symbol)
        if isinstance(domain, Finite):
            yield call("every", build(Space(((symbol, domain),)).as_boolean()))
            continue
        for bound, side, is_open in zip(domain.bounds, (1, -1), _open_ends(domain), strict=True):
            gap, relation = side * (symbol - bound), (">" if side > 0 else "<") + ("" if is_open else "=")
            if bound.is_infinite or always & {call("log", build(gap)), call("log1p", build(gap - 1))}:
                continue
            if bound.free_symbols:
                yield call("every", call(relation, value, build(bound)))
            else:
                yield call(relation, call("least" if side > 0 else "most", value), build(bound))
        if domain.discrete:
            yield call("every", call("==", value, call("floor", value)))
        if not any(symbol in output.symbols for output in function.outputs):
            yield call("<", call("peak", value), call("inf"))
    if space.condition is not sp.true:
        yield call("every", build(space.condition))


def array_membership(conditions: Sequence[Node], function: Function) -> Iterator[Node]:
    """The same from conditions on arrays. A factor that does not exist shows in the value, which is then NaN."""
    always = {node for output in function.outputs for node in _unconditional(output)}
    for condition in conditions:
        test = condition.args[0] if condition.op == "throughout" else condition
        if test.op == "all_of":
            yield from array_membership(test.args, replace(function, arguments=()))
        elif test.op in (">", ">=") and not test.args[1].symbols and test.args[0].op == "symbol":
            if not (test.op == ">" and test.args[1].number == 0 and _logarithm_of(test.args[0]) & always):
                yield call(test.op, call("least", test.args[0]), test.args[1])
        elif not (test.op == "is_factored" and test.args[0] in always):
            yield call("every", test)
    used = frozenset().union(*(output.symbols for output in function.outputs))
    for symbol in function.arguments:
        if symbol not in used and not symbol.is_integer:
            yield call("<", call("most", call("abs", argument(symbol))), call("inf"))


def _logarithm_of(value: Node) -> set[Node]:
    """A negative entry of a share that is projected stays negative, since its sum is tested too."""
    return {call("log", value), call("log", call("on_simplex", value))}


def _unconditional(node: Node) -> Iterator[Node]:
    yield node
    for arg in node.args if node.op != "where" else ():
        yield from _unconditional(arg)


def is_regular(function: Function, space: Space) -> bool:
    """Whether it is plain from the space that no divisor is zero, and that each function has a positive argument."""
    ends = ((s, d, k) for s, d in space.entries if not isinstance(d, Finite) for k in (0, 1) if d.bounds[k].is_finite)
    # Each gap to an end is positive, or is so with 1 added if the end belongs to the domain.
    gaps = {(s - d.bounds[k]) * (-1) ** k + int(not _open_ends(d)[k]) for s, d, k in ends}

    def is_positive(node: Node, plus: int = 0) -> bool:
        value = node.expression
        return value is not None and bool((value + plus).is_positive or value + plus in gaps)

    def is_off_poles(node: Node) -> bool:
        if node.op == "/" or (node.op == "**" and not isinstance(node.args[1].number, int)):
            return not node.symbols or is_positive(node.args[node.op == "/"])
        if node.is_call and node.symbols and not node.has(GENTLE | BOUNDED):
            return is_positive(node.args[0], plus=int(node.op in ("log1p", "log_factorial")))
        return True

    return all(map(is_off_poles, function.walk()))


def _open_ends(domain: Domain) -> tuple[bool, bool]:
    return (domain.lower_open, domain.upper_open) if isinstance(domain, Reals) else (False, False)


def for_numbers(quick: Function) -> Function | None:
    """The quick form for Python's floats, if they have its operations and cannot silently leave their range in it."""
    quick = quick.rewritten(_for_python)
    if any(node.symbols and node.op in OPERATIONS and OPERATIONS[node.op].math is None for node in quick.walk()):
        return None
    decades: dict[Node, float] = {}
    for node in (node for output in quick.outputs for node in output.walk()):
        decades[node] = _decades(node, [decades[arg] for arg in node.args])
    return quick if max(decades.values()) < _DECADES_OF_FLOATS else None


def _for_python(node: Node) -> Node:
    if node.op == "**" and not (isinstance(node.args[1].number, int) and node.args[1].number > 0):
        return call("power", *node.args)
    return call("peak", node.args[0]) if node.op == "peak_with_log" else node


def _decades(node: Node, given: Sequence[float]) -> float:
    """How far the size of a value that is not zero may be from 1, in decades."""
    if node.op == "number":
        return abs(math.log10(node.value or 1))
    if node.op in ("*", "/"):
        return sum(given)
    if node.op == "**":
        return given[0] * node.args[1].value
    if not node.symbols or node.op in ("exp", "power") or (node.has(LOGARITHMIC) and node.op != "log1p"):
        return _DECADES_OF_CANCELLATION if node.args else 1
    if node.op == "symbol":
        return _DECADES_OF_ARGUMENTS
    return max(given) + (0 if node.op in ("neg", "abs", "where") else _DECADES_OF_CANCELLATION)
