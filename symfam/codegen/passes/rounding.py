"""Where plain floats are enough: a bound on a formula's rounding error, worked out once, when its code is made.

The error of each node is at most a few roundings of its own value, plus one rounding of each of its *hazards*:
the terms of a sum that may cancel, carried up through the operations above them. A formula without hazards always
keeps its digits, short of overflow. One that needs only a small absolute error keeps them while its hazards are
moderate, which the generated code can test for a whole batch at once.
"""

from collections.abc import Iterable
from functools import lru_cache

from symfam.algebra.matrix.nodes import facts_of
from symfam.codegen.form.nodes import Node, call, chain, literal
from symfam.codegen.form.operations import (
    BOUNDED,
    CONDITIONED,
    GENTLE,
    LOGARITHMIC,
    MIXES_ENTRIES,
    MOVES_ENTRIES,
    POSITIVE,
    WITH_ZEROS,
)
from symfam.codegen.form.scalars import NodeBuilder

Hazard = tuple[Node, ...]
"""A product, as its factors."""

_MOST_HAZARDS = 12
_BATCHLESS = ("most", "peak", "peak_with_log", "condition", "length")
_ONE = literal(1)


class Unbounded(Exception):
    """No short bound is known."""


def is_safe(node: Node) -> bool:
    """Whether the value always keeps its relative accuracy."""
    try:
        return not _hazards(node)
    except Unbounded:
        return False


def size_of_hazards(node: Node) -> Node | None:
    """The size that must be moderate for a small absolute error, or None if it always is."""
    sizes = []
    for hazard in _hazards(node):
        factors = [part for factor in hazard for part in _factors(factor) if not _is_small(part)]
        if not _is_harmless(factors):
            product = factors[0] if len(factors) == 1 else _product([part for part in hazard if not _is_small(part)])
            sizes.append(_largest(product))
    # A condition number is at least 1, so a size times it covers the size itself.
    covered = {arg for size in sizes if size.op == "*" and size.args[1].op == "condition" for arg in size.args[:1]}
    sizes = [size for size in dict.fromkeys(sizes) if size not in covered]
    return chain("+", sizes) if sizes else None


def size_of_all_hazards(node: Node) -> Node | None:
    """The size beside which the value must not be small, for a small relative error; or None if it always has one."""
    sizes = dict.fromkeys(_largest(_product(list(hazard))) for hazard in _hazards(node))
    return chain("+", [*sizes]) if sizes else None


def _is_harmless(factors: list[Node]) -> bool:
    """No logarithm of a float exceeds 745."""
    return len(factors) <= 1 and all(factor.has(LOGARITHMIC) for factor in factors)


def _product(factors: list[Node]) -> Node:
    below = [factor.args[1] for factor in factors if factor.op == "/" and factor.args[0] == _ONE]
    above = [factor for factor in factors if not (factor.op == "/" and factor.args[0] == _ONE)]
    return chain("/", [chain("*", above or [_ONE]), *below])


def _factors(node: Node) -> list[Node]:
    if node.op in ("*", "neg") or (node.op == "/" and (node.args[1].number or 0) >= 1):
        return [part for arg in node.args[: 1 if node.op == "/" else 2] for part in _factors(arg)]
    return [node]


def _is_small(node: Node) -> bool:
    if node.has(BOUNDED):
        return True
    if node.op == "where":
        return all(map(_is_small, node.args[1:]))
    return not node.symbols and all(
        (part.number or 0) <= 8 and part.op not in ("exp", "**", "power", "inf") for part in node.walk()
    )


def _leaning(node: Node) -> int:
    """The sign, where a value above -0.13 passes for positive."""
    return 1 if node.op == "gammaln" and sign_of(node.args[0]) == 1 else sign_of(node)


@lru_cache(maxsize=1 << 12)
def sign_of(node: Node) -> int:
    """1 if never negative, -1 if never positive, and otherwise 0."""
    if node.op == "symbol":
        return 1 if node.value.is_nonnegative else -1 if node.value.is_nonpositive else 0
    if node.has(POSITIVE) or node.op == "number":
        return 1
    if node.type == "complex":
        return 0
    if node.op == "diagonal_of" and node.args[0].op == "symbol" and facts_of(node.args[0].value).definite:
        return 1
    signs = [*map(sign_of, node.args)]
    if (node.has(MOVES_ENTRIES) and node.op != "appended") or node.op in ("entry_sum", "on_simplex"):
        return signs[0]
    match node.op:
        case "neg":
            return -signs[0]
        case "log1p" | "expm1":
            return signs[0]
        case "log1mexp":
            return -1
        case "*" | "/" | "inner":
            return 1 if node.args[0] == node.args[1] else signs[0] * signs[1]
        case "outer" | "matvec":
            return signs[0] * signs[1]
        case "+" | "-":
            return signs[0] if signs[0] == signs[1] * (1 if node.op == "+" else -1) else 0
        case "**":
            return int(signs[0] == 1 or node.args[1].number in (2, 4, 6, 8))
        case "where":
            return signs[1] if signs[1] == signs[2] else 0
    return 0


@lru_cache(maxsize=1 << 12)
def _is_exact(node: Node) -> bool:
    """Whether nothing has been rounded, for integers that floats can hold."""
    if not node.args:
        return node.op in ("symbol", "imaginary_unit") or (node.op == "number" and node.value < 2**53)
    if node.op in ("neg", "abs", "floor", "ceil", "sign", "real", "ones", "eye") or node.has(MOVES_ENTRIES):
        return all(map(_is_exact, node.args))
    if node.op in ("*", "/") and node.args[node.op == "/"].number in (2, 4, 8):
        return all(map(_is_exact, node.args))
    return node.type == "integer"


def terms_of(node: Node, side: int = 1) -> list[tuple[int, Node]]:
    if node.op == "neg":
        return terms_of(node.args[0], -side)
    if node.op in ("+", "-"):
        return terms_of(node.args[0], side) + terms_of(node.args[1], side if node.op == "+" else -side)
    return [(side, node)]


def _cancelling(total: Node) -> list[Hazard]:
    """All terms but one, which is at most the sum and the others; so are those that share its sign."""
    terms = terms_of(total)
    if _is_exact(total) or (len(terms) == 2 and all(_is_exact(term) for _, term in terms)):
        return []
    signs = [side * _leaning(term) for side, term in terms]
    choices = [
        [term for j, (_, term) in enumerate(terms) if j != i and not (sign and signs[j] == sign)]
        for i, sign in enumerate(signs)
    ]
    return [(term,) for term in min(choices, key=lambda kept: sum(map(_cost, kept)))]


@lru_cache(maxsize=1 << 12)
def _cost(term: Node) -> float:
    """Terms that need no test are free, and one that grows quickly is likely to fail it."""
    factors = [factor for factor in _factors(term) if not _is_small(factor)]
    if _is_harmless(factors):
        return 0.1 * len(factors)
    return 1 + sum(node.op in ("**", "/", "exp") for node in term.walk()) + (not any(f.is_call for f in factors)) / 2


def _times(hazards: list[Hazard] | tuple[Hazard, ...], *factors: Node) -> list[Hazard]:
    return [(*hazard, *factors) for hazard in hazards]


@lru_cache(maxsize=1 << 12)
def _hazards(node: Node) -> tuple[Hazard, ...]:
    found = tuple(dict.fromkeys(_own_hazards(node)))
    if len(found) > _MOST_HAZARDS:
        raise Unbounded
    return found


def _own_hazards(node: Node) -> list[Hazard]:
    if not node.args or node.type == "boolean" or node.op == "deviance":
        return []
    if (found := _array_hazards(node)) is not None:
        return found
    if node.type == "complex" and node.is_call and node.op != "where":
        raise Unbounded
    if node.op in ("+", "-"):
        return [*_cancelling(node), *(hazard for _, term in terms_of(node) for hazard in _hazards(term))]
    if node.op in ("where", "neg") or node.has(GENTLE):
        return [hazard for arg in node.args for hazard in _hazards(arg)]
    first, last = node.args[0], node.args[-1]
    carried, exact = _hazards(first), all(map(_is_exact, node.args))
    match node.op:
        case "*":
            return _times(carried, last) + _times(_hazards(last), first)
        case "/":
            return _times(carried, call("/", _ONE, last)) + _times(_hazards(last), node, call("/", _ONE, last))
        case "**" if last.number == 2:
            return [(call("**", _product(list(hazard)), last),) for hazard in carried]  # since 2 u m <= u^2 + m^2
        case "**" | "power" | "sqrt" if not carried and not _hazards(last):
            return [] if _is_exact(first) or node.op == "sqrt" or not last.symbols else [(node, last)]
        case "exp":
            return _times(carried, node)
        case "expm1":
            return [*carried, *_times(carried, node)]
        case "log":
            return [] if exact or not node.symbols else [(), *_times(carried, call("/", _ONE, first))]
        case "log1p":
            whole = call("-", _ONE, first.args[0]) if first.op == "neg" else call("+", _ONE, first)
            slope = [] if sign_of(first) == 1 else [call("/", _ONE, whole)]
            return _times([*carried, *([(first,)] if slope and not exact else [])], *slope)
        case "arctanh" if not exact:
            return _times([(first,), *carried], call("/", _ONE, call("-", _ONE, call("*", first, first))))
        case "gammaln" if carried:  # since |digamma z| <= 1/z + |log z|, and the logarithm refuses z <= 0
            return [(), *_times(carried, call("/", _ONE, first)), *_times(carried, call("log", first))]
        case "digamma" if carried:
            return [(), *_times([(first,), *carried], call("trigamma", first))]
        case "logaddexp":
            return [(), *carried, *_hazards(last)]
        case "sin" | "cos":
            return [] if exact else [(first,), *carried]
    if not any(map(_hazards, node.args)):
        if node.has(WITH_ZEROS):
            return [()]
        if exact or node.has(CONDITIONED):
            return []
    raise Unbounded


def _largest(node: Node) -> Node:
    """One number that bounds the size of every entry in a batch."""
    node = node.args[0] if node.op == "neg" else node
    if node.has(BOUNDED):
        return _ONE
    if all(factor.op in _BATCHLESS or not (factor.symbols or factor.shape) for factor in _factors(node)):
        return node if sign_of(node) == 1 else call("abs", node)
    if node.op == "*" and any(arg.op in _BATCHLESS for arg in node.args):
        return call("*", *map(_largest, node.args))
    if node.op == "*" and node.args[1].has(LOGARITHMIC) and not node.shape:
        return call("peak_with_log", node, node.args[0])
    if node.type == "complex":
        return call("most", call("abs", node))
    return call("most" if _leaning(node) == 1 else "peak", node)


def _bounded(hazards: Iterable[Hazard]) -> list[Hazard]:
    """The hazards of an array, as bounds over all its entries. They can then pass to a result of another shape."""
    return [(_largest(_product(list(h))),) if h else h for h in hazards]


def _length(array: Node) -> Node:
    return call("length", NodeBuilder()(array.shape[-1]))


def _unmoved(node: Node) -> Node:
    return _unmoved(node.args[0]) if node.op in ("unrolled", "transposed", "conj") else node


def _condition(factor: Node) -> Node:
    if factor.op != "cholesky" or _hazards(factor.args[0]):
        raise Unbounded
    return call("condition", factor, *factor.args)


def _inner_hazards(node: Node) -> list[Hazard]:
    """Of sums of products over the last axis of the first argument."""
    a, b = node.args
    for inverse, other in (map(_unmoved, (a, b)), map(_unmoved, (b, a))) if node.op == "inner" else ():
        if inverse.op == other.op == "on_sphere":
            return [()]
        if inverse.op == "cholesky_inverse" and other.op == "symbol" and facts_of(other.value).definite:
            return [(node, _condition(inverse.args[0]))]
    carried = _times(_bounded(_hazards(a)), _largest(b)) + _times(_bounded(_hazards(b)), _largest(a))
    one_sign = sign_of(a) * sign_of(b) or (node.op == "inner" and _is_squared_norm(a, b))
    return _times(carried + ([] if one_sign else [(_largest(a), _largest(b))]), _length(a))


def _is_squared_norm(a: Node, b: Node) -> bool:
    return call("conj", a) == b or a == call("conj", b) if a.type == "complex" else a == b


def _array_hazards(node: Node) -> list[Hazard] | None:
    """The hazards of an operation on whole arrays; None for one that acts entry by entry."""
    first, last = node.args[0], node.args[-1]
    if node.has(MOVES_ENTRIES):
        return _bounded(hazard for arg in node.args for hazard in _hazards(arg))
    match node.op:
        case "on_simplex" | "on_sphere":
            return []
        case "real":
            return [*_hazards(first), *([] if first.op == "inner" or _is_exact(first) else [(first,)])]
        case "entry_sum" | "sums_to" | "sums_from":
            own = [] if _leaning(first) or first.type == "integer" else [(_largest(first),)]
            return _times(own + _bounded(_hazards(first)), _length(first))
        case "inner" | "matvec" | "matmul":
            return _inner_hazards(node)
        case "cholesky_logdet":
            return [(_condition(first),)]
        case "cholesky_inverse":
            return [(_largest(node), _condition(first))]
        case "cholesky_solve":
            inverse = _largest(call("cholesky_inverse", first))
            return _times([(_largest(last), _condition(first)), *_bounded(_hazards(last))], inverse, _length(last))
        case "outer":
            return _times(_bounded(_hazards(first)), _largest(last)) + _times(_bounded(_hazards(last)), _largest(first))
        case "mahalanobis" if not _hazards(last):
            return [(node, _condition(first))]
        case "logsumexp":
            return [(), (_largest(first),), *_bounded(_hazards(first))]
        case "xlogy":
            return (
                [(first,), *_hazards(call("*", first, call("log", last)))]
                if not _hazards(first) + _hazards(last)
                else None
            )
        case "multigammaln" | "multipolygamma":
            *order, a, _ = node.args
            slope = call("multipolygamma", literal(order[0].value + 1 if order else 0), a, last)
            return [(last,), *_times([(a,), *carried] if (carried := _hazards(a)) else [], slope)]
        case "log_bessel" if not _hazards(last):
            return [(), (node,), (call("sqrt", last),), (call("*", literal(16), first),)]
    if len(node.shape) < max(len(arg.shape) for arg in node.args) or node.has(MIXES_ENTRIES):
        raise Unbounded
    return None
