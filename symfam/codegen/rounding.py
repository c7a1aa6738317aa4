"""Where plain floats are enough: a bound on a formula's rounding error, worked out once, when its code is made.

The error of each node is at most a few roundings of its own value, plus one rounding of each of its *hazards*:
the terms of a sum that may cancel, carried up through the operations above them. A formula without hazards always
keeps its digits, short of overflow. One that needs only a small absolute error keeps them while its hazards are
moderate, which the generated code can test for a whole block at once.
"""

from functools import cache, lru_cache

from symfam.codegen.code import Code, call, chain

Hazard = tuple[Code, ...]
"""A product, as its factors."""

_MOST_HAZARDS = 12
# Their slope is at most one, and they do not magnify a relative error much.
_GENTLE = frozenset({"abs", "tanh", "arctan", "arcsinh", "erf", "expit", "_softplus", "i0e", "i1e"})
# They do not magnify a relative error much, within the range of floats.
_CONDITIONED = frozenset(
    {"_trigamma", "k0e", "k1e", "kve", "ive", "sinh", "cosh", "gamma", "erfc", "exp1", "_log1mexp"}
)
# The same, but for an absolute error near their zeros.
_WITH_ZEROS = frozenset({"gammaln", "_log_factorial", "digamma", "log_ndtr"})
_BOUNDED = frozenset({"sin", "cos", "tanh", "arctan", "erf", "erfc", "expit", "sign", "i0e", "i1e"})
_POSITIVE = frozenset({"exp", "sqrt", "abs", "cosh", "expit", "_softplus", "erfc", "_log_factorial", "_trigamma", "pi"})
_CONDITIONS = frozenset({"<", "<=", ">", ">=", "==", "!=", "&", "|", "~"})
_ONE = Code("1")


class Unbounded(Exception):
    """No short bound is known."""


def is_safe(code: Code) -> bool:
    """Whether the value always keeps its relative accuracy."""
    try:
        return not _hazards(code)
    except Unbounded:
        return False


def size_of_hazards(code: Code) -> Code | None:
    """Code for the size that must be moderate for a small absolute error, or None if it always is."""
    sizes = []
    for hazard in _hazards(code):
        factors = [part for factor in hazard for part in _factors(factor) if not _is_small(part)]
        if not _is_harmless(factors):
            product = factors[0] if len(factors) == 1 else _product([part for part in hazard if not _is_small(part)])
            product = product.args[0] if product.head == "neg" else product
            sizes.append(call("_most" if _leaning(product) == 1 else "_peak", product))
    return chain("+", list(dict.fromkeys(sizes))) if sizes else None


def _is_harmless(factors: list[Code]) -> bool:
    """No logarithm of a float exceeds 745."""
    return len(factors) <= 1 and all(factor.head in ("log", "log1p") for factor in factors)


def _product(factors: list[Code]) -> Code:
    below = [factor.args[1] for factor in factors if factor.head == "/" and factor.args[0] == _ONE]
    above = [factor for factor in factors if not (factor.head == "/" and factor.args[0] == _ONE)]
    return chain("/", [chain("*", above or [_ONE]), *below])


def _factors(code: Code) -> list[Code]:
    if code.head in ("*", "neg") or (code.head == "/" and (code.args[1].number or 0) >= 1):
        return [part for arg in code.args[: 1 if code.head == "/" else 2] for part in _factors(arg)]
    return [code]


def _is_small(code: Code) -> bool:
    if code.head in _BOUNDED or code.head == "pi":
        return True
    if code.head == "where":
        return all(map(_is_small, code.args[1:]))
    return not code.symbols and all(
        (node.number or 0) <= 8 and node.head not in ("exp", "**", "power", "inf") for node in code.walk()
    )


def _leaning(code: Code) -> int:
    """The sign, where a value above -0.13 passes for positive."""
    return 1 if code.head == "gammaln" and _sign(code.args[0]) == 1 else _sign(code)


@cache
def _sign(code: Code) -> int:
    """1 if never negative, -1 if never positive, and otherwise 0."""
    if code.symbol is not None:
        return 1 if code.symbol.is_nonnegative else -1 if code.symbol.is_nonpositive else 0
    if code.head in _POSITIVE or code.head == "_ratio" or code.head[0].isdigit():
        return 1
    signs = [*map(_sign, code.args)]
    match code.head:
        case "neg":
            return -signs[0]
        case "log1p" | "expm1":
            return signs[0]
        case "*" | "/":
            return 1 if code.args[0] == code.args[1] else signs[0] * signs[1]
        case "+" | "-":
            return signs[0] if signs[0] == signs[1] * (1 if code.head == "+" else -1) else 0
        case "**":
            return int(signs[0] == 1 or code.args[1].number in (2, 4, 6, 8))
        case "where":
            return signs[1] if signs[1] == signs[2] else 0
    return 0


@cache
def _is_whole(code: Code) -> bool:
    if code.symbol is not None:
        return bool(code.symbol.is_integer)
    if code.head in ("+", "-", "neg"):
        return all(map(_is_whole, code.args))
    return code.head.isdigit() or (code.head == "where" and all(map(_is_whole, code.args[1:])))


@cache
def _is_exact(code: Code) -> bool:
    """Whether nothing has been rounded, for integers that floats can hold."""
    if not code.args:
        return code.symbol is not None or code.number is not None
    if code.head in ("neg", "abs", "floor", "ceil", "sign"):
        return _is_exact(code.args[0])
    if code.head in ("*", "/") and code.args[code.head == "/"].number in (2, 4, 8):
        return all(map(_is_exact, code.args))
    return _is_whole(code)


def _terms(code: Code, side: int = 1) -> list[tuple[int, Code]]:
    if code.head == "neg":
        return _terms(code.args[0], -side)
    if code.head in ("+", "-"):
        return _terms(code.args[0], side) + _terms(code.args[1], side if code.head == "+" else -side)
    return [(side, code)]


def _cancelling(total: Code) -> list[Hazard]:
    """All terms but one, which is at most the sum and the others; so are those that share its sign."""
    terms = _terms(total)
    if _is_exact(total) or (len(terms) == 2 and all(_is_exact(term) for _, term in terms)):
        return []
    signs = [side * _leaning(term) for side, term in terms]
    choices = [
        [term for j, (_, term) in enumerate(terms) if j != i and not (sign and signs[j] == sign)]
        for i, sign in enumerate(signs)
    ]
    return [(term,) for term in min(choices, key=lambda kept: sum(map(_cost, kept)))]


@lru_cache(maxsize=1 << 12)
def _cost(term: Code) -> float:
    """Terms that need no test are free, and one that grows quickly is likely to fail it."""
    factors = [factor for factor in _factors(term) if not _is_small(factor)]
    if _is_harmless(factors):
        return 0.1 * len(factors)
    return 1 + sum(node.head in ("**", "/", "exp") for node in term.walk()) + (not any(f.is_call for f in factors)) / 2


def _times(hazards: list[Hazard] | tuple[Hazard, ...], *factors: Code) -> list[Hazard]:
    return [(*hazard, *factors) for hazard in hazards]


@cache
def _hazards(code: Code) -> tuple[Hazard, ...]:
    found = tuple(dict.fromkeys(_own_hazards(code)))
    if len(found) > _MOST_HAZARDS:
        raise Unbounded
    return found


def _own_hazards(code: Code) -> list[Hazard]:
    if not code.args or code.head in _CONDITIONS or code.head == "_ratio":
        return []
    if code.head in ("+", "-"):
        return [*_cancelling(code), *(hazard for _, term in _terms(code) for hazard in _hazards(term))]
    if code.head in ("where", "neg") or code.head in _GENTLE:
        return [hazard for arg in code.args for hazard in _hazards(arg)]
    first, last = code.args[0], code.args[-1]
    carried, exact = _hazards(first), all(map(_is_exact, code.args))
    match code.head:
        case "*":
            return _times(carried, last) + _times(_hazards(last), first)
        case "/":
            return _times(carried, call("/", _ONE, last)) + _times(_hazards(last), code, call("/", _ONE, last))
        case "**" if last.number == 2:
            return [(call("**", _product(list(hazard)), last),) for hazard in carried]  # since 2 u m <= u^2 + m^2
        case "**" | "power" | "sqrt" if not carried and not _hazards(last):
            return [] if _is_exact(first) or code.head == "sqrt" or not last.symbols else [(code, last)]
        case "exp":
            return _times(carried, code)
        case "expm1":
            return [*carried, *_times(carried, code)]
        case "log":
            return [] if exact or not code.symbols else [(), *_times(carried, call("/", _ONE, first))]
        case "log1p":
            whole = call("-", _ONE, first.args[0]) if first.head == "neg" else call("+", _ONE, first)
            slope = [] if _sign(first) == 1 else [call("/", _ONE, whole)]
            return _times([*carried, *([(first,)] if slope and not exact else [])], *slope)
        case "arctanh" if not exact:
            return _times([(first,), *carried], call("/", _ONE, call("-", _ONE, call("*", first, first))))
        case "gammaln" if carried:  # since |digamma z| <= 1/z + |log z|, and the logarithm refuses z <= 0
            return [(), *_times(carried, call("/", _ONE, first)), *_times(carried, call("log", first))]
        case "logaddexp":
            return [(), *carried, *_hazards(last)]
        case "sin" | "cos":
            return [] if exact else [(first,), *carried]
    if not any(map(_hazards, code.args)):
        if code.head in _WITH_ZEROS:
            return [()]
        if exact or code.head in _CONDITIONED:
            return []
    raise Unbounded
