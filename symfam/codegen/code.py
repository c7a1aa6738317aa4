"""Python expressions as small trees, in which the order of evaluation is fixed, and their text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

import sympy as sp

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = {
    **{"and": 0, "|": 2, "&": 3, "+": 4, "-": 4, "*": 5, "/": 5, "neg": 6, "~": 6, "**": 7},
    **dict.fromkeys(_COMPARISONS, 1),
}
_ATOM = 8


@dataclass(frozen=True)
class Code:
    """An operator or a function's name with its `args`. A leaf has a `symbol`, or else its text as `head`."""

    head: str
    args: tuple[Code, ...] = ()
    symbol: sp.Symbol | None = None
    _hash: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.head, self.args, self.symbol)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def is_call(self) -> bool:
        return bool(self.args) and self.head not in _PRECEDENCE

    @property
    def number(self) -> float | None:
        if self.head == "neg":
            return None if (inner := self.args[0].number) is None else -inner
        return float(self.head) if self.head[:1].isdigit() else None

    def walk(self) -> Iterator[Code]:
        """Every node, each after its arguments."""
        for arg in self.args:
            yield from arg.walk()
        yield self

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        own = frozenset(() if self.symbol is None else [self.symbol])
        return own.union(*(arg.symbols for arg in self.args))


def call(head: str, *args: Code) -> Code:
    return Code(head, args)


def chain(operator: str, operands: list[Code]) -> Code:
    return reduce(lambda left, right: call(operator, left, right), operands)


def text(code: Code, names: Mapping[Code, str]) -> str:
    """The expression as ruff would format it. Nodes below the top that have `names` stand by those."""
    if not code.args:
        return names.get(code, code.head)

    def operand(arg: Code, least: int) -> str:
        if arg in names:
            return names[arg]
        return f"({text(arg, names)})" if _PRECEDENCE.get(arg.head, _ATOM) < least else text(arg, names)

    def simple(arg: Code) -> bool:
        return arg in names or not arg.args or (arg.head == "neg" and simple(arg.args[0]))

    if code.is_call:
        return f"{code.head}({', '.join(operand(arg, 0) for arg in code.args)})"
    level = _PRECEDENCE[code.head]
    if code.head in ("neg", "~"):
        (inner,) = code.args
        # -a * b has the value of -(a * b), and ruff puts a power under a sign in parentheses.
        if code.head == "neg" and inner.head in ("*", "/") and inner not in names:
            return text(_negated_first(inner, names), names)
        return {"neg": "-", "~": "~"}[code.head] + operand(inner, _ATOM)
    left, right = code.args
    if code.head == "**":
        if simple(right) and simple(left) and (left in names or not left.args):
            return f"{operand(left, _ATOM)}**{operand(right, level - 1)}"
        return f"{operand(left, _ATOM)} ** {operand(right, _ATOM)}"
    if code.head in _COMPARISONS and operand(left, 0).isupper() and not operand(right, 0).isupper() and right.symbols:
        # Linters take a name in capitals for a constant, and want it on the right.
        return text(call(code.head.translate(str.maketrans("<>", "><")), right, left), names)
    if code.head == "|":
        return f"{operand(left, level if left.head == '|' else _ATOM - 2)} | {operand(right, _ATOM - 2)}"
    return f"{operand(left, level)} {code.head} {operand(right, level + 1)}"


def _negated_first(product: Code, names: Mapping[Code, str]) -> Code:
    if product.head in ("*", "/") and product not in names:
        return call(product.head, _negated_first(product.args[0], names), product.args[1])
    return product.args[0] if product.head == "neg" and product not in names else call("neg", product)
