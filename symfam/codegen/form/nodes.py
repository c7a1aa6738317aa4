"""Formulas as trees of operations, in which the order of evaluation is fixed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import sympy as sp

from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.codegen.form.operations import OPERATIONS, Shape, Trait, Type

_WIDENING: tuple[Type, ...] = ("boolean", "integer", "real", "complex")
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "neg": operator.neg,
    "abs": abs,
}
_LONGEST_CHAIN = 32


@dataclass(frozen=True)
class Node:
    """A row of the table of operations with its `args`, or else one of these, which hold a `value`:

    | op | value |
    |---|---|
    | symbol | the SymPy symbol of an argument |
    | number | an int or a float, exact and not negative |
    | named | the name of something else in the module, which is called if there are `args` |
    """

    op: str
    args: tuple[Node, ...] = ()
    value: Any = None
    _hash: int = field(init=False, compare=False, repr=False)
    _is_float: bool = field(init=False, repr=False)  # 1.0 is no length of an axis, so it must differ from 1.

    def __post_init__(self) -> None:
        if self.value is None and self.op not in OPERATIONS:
            raise ValueError(f"The table has no operation {self.op}.")
        object.__setattr__(self, "_is_float", isinstance(self.value, float))
        object.__setattr__(self, "_hash", hash((self.op, self.args, self.value)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        """Nodes that are found equal share their arguments from then on, so no part is compared twice."""
        if not isinstance(other, Node) or self._hash != other._hash:
            return False
        if (self.op, self.value, self._is_float, self.args) != (other.op, other.value, other._is_float, other.args):
            return False
        object.__setattr__(other, "args", self.args)
        return True

    def has(self, traits: Trait) -> bool:
        """Whether its operation has one of these."""
        return self.op in OPERATIONS and bool(OPERATIONS[self.op].traits & traits)

    @cached_property
    def type(self) -> Type:
        if self.op == "symbol":
            return "integer" if self.value.is_integer else "complex" if _is_complex(self.value) else "real"
        if self.op == "number":
            return "integer" if isinstance(self.value, int) else "real"
        gives = OPERATIONS[self.op].gives if self.op in OPERATIONS else None
        if gives is not None and gives != "the same":
            return gives
        types = [arg.type for arg in self.args]
        return max(types if gives else [*types, _WIDENING[2]], key=_WIDENING.index)

    @cached_property
    def shape(self) -> Shape:
        """The lengths of its own axes, which follow those of a batch. A length of 1 broadcasts."""
        if self.op == "symbol":
            return axes(shape_of(self.value))
        return OPERATIONS[self.op].shape(*self.args) if self.op in OPERATIONS else ()

    @property
    def expression(self) -> sp.Expr | None:
        """In SymPy, if it is only arithmetic on symbols and numbers, as the length of an axis is."""
        if self.op in ("symbol", "number"):
            return self.value if self.op == "symbol" else sp.Rational(self.value)
        args = [arg.expression for arg in self.args]
        return ARITHMETIC[self.op](*args) if self.op in ARITHMETIC and None not in args else None

    @property
    def number(self) -> float | None:
        if self.op == "neg":
            return None if (inner := self.args[0].number) is None else -inner
        return self.value if self.op == "number" else None

    @property
    def is_call(self) -> bool:
        return bool(self.args) and self.op.isidentifier() and self.op != "neg"

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset([self.value] if self.op == "symbol" else ()).union(*(arg.symbols for arg in self.args))

    def walk(self, seen: set[Node] | None = None) -> Iterator[Node]:
        """Each distinct node, after its arguments."""
        seen = set() if seen is None else seen
        waiting = [(self, False)]
        while waiting:
            node, opened = waiting.pop()
            if opened:
                yield node
            elif node not in seen:
                seen.add(node)
                waiting.append((node, True))
                waiting += [(arg, False) for arg in reversed(node.args)]

    def rewritten(self, rule: Callable[[Node], Node]) -> Node:
        """With the rule applied to each node, after its arguments."""
        return _rewritten(self.walk(), rule)[self]


def _rewritten(nodes: Iterator[Node], rule: Callable[[Node], Node]) -> dict[Node, Node]:
    done: dict[Node, Node] = {}
    for node in nodes:
        args = tuple(done[arg] for arg in node.args)
        done[node] = rule(node if all(map(operator.is_, args, node.args)) else Node(node.op, args, node.value))
    return done


def _is_complex(symbol: sp.Symbol) -> bool:
    """A symbol with no assumptions stands for a real number."""
    return bool(symbol.is_complex and not symbol.is_real)


def call(op: str, *args: Node) -> Node:
    return Node(op, args)


def chain(op: str, operands: list[Node]) -> Node:
    return (reduce if op in ("-", "/") else folded)(partial(call, op), operands)


def folded(combine: Callable[[Any, Any], Any], items: Sequence[Any]) -> Any:
    """From the left; but many items in halves, since a pass recurses as deep as the tree is."""
    if len(items) <= _LONGEST_CHAIN:
        return reduce(combine, items)
    return combine(folded(combine, items[: len(items) // 2]), folded(combine, items[len(items) // 2 :]))


def literal(value: float) -> Node:
    return call("neg", literal(-value)) if value < 0 else Node("number", value=value)


def argument(symbol: sp.Symbol) -> Node:
    return Node("symbol", value=symbol)


def named(name: str, *args: Node) -> Node:
    return Node("named", args, name)


@dataclass(frozen=True)
class Function:
    """Outputs of some arguments: a `single` value, or a tuple. It keeps ten digits of max(|value|, floor).

    A quick form has a value only if all that it `requires` holds, and its `hazard` is moderate. `inner` functions are
    those that its nodes name.
    """

    name: str
    arguments: tuple[sp.Symbol, ...]
    outputs: tuple[Node, ...]
    single: bool = True
    doc: str | None = None
    floor: int = 0
    requires: tuple[Node, ...] = ()
    hazard: Node | None = None
    inner: tuple[Function, ...] = ()

    def walk(self) -> Iterator[Node]:
        seen: set[Node] = set()
        for root in (*self.requires, *self.outputs, *filter(None, [self.hazard])):
            yield from root.walk(seen)

    def rewritten(self, rule: Callable[[Node], Node]) -> Function:
        done = _rewritten(self.walk(), rule)
        outputs, requires = (tuple(done[node] for node in roots) for roots in (self.outputs, self.requires))
        return replace(self, outputs=outputs, requires=requires, hazard=self.hazard and done[self.hazard])
