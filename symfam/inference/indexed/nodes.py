"""Index notation: a scalar expression in entries of arrays, under sums over their indices.

It lets the scalar algebra work on any number of axes. A scalar is an entry without subscripts.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Reals, Space
from symfam.algebra.matrix.nodes import ArrayNode, Eye, SameShape
from symfam.algebra.matrix.single_entry import Shadow

# It starts at the clock so that a model from a pickle meets no index of its own again.
_SERIAL = itertools.count(time.time_ns())


class Index(sp.Symbol):
    """It runs from 0 to `size` - 1."""

    __slots__ = ("size",)

    def __new__(cls, size: sp.Expr, name: str | None = None) -> Index:
        index = sp.Symbol.__xnew__(cls, name or f"_{next(_SERIAL)}", integer=True)
        index.size = sp.S(size)
        return index

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, bool]]:
        return (self.size, self.name), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.size)


class Entry(ArrayNode):
    """Entry(array, *subscripts). The array is a symbol, or a function of whole matrices such as logdet(L).

    Where there are copies of a symbol, one for each observation or component, their subscripts come first.
    """

    def __new__(cls, array: sp.Expr, *subscripts: sp.Expr) -> sp.Expr:
        if isinstance(array, Eye) and (gap := subscripts[0] - subscripts[1]).is_number:
            return sp.S(int(gap == 0))
        return super().__new__(cls, array, *subscripts)

    array = property(lambda entry: entry.args[0])
    subscripts = property(lambda entry: entry.args[1:])

    def _eval_is_real(self) -> bool:
        return True

    def _eval_is_positive(self) -> bool | None:
        return self.array.is_positive

    def _eval_is_nonnegative(self) -> bool | None:
        return self.array.is_nonnegative

    def _eval_is_integer(self) -> bool | None:
        return self.array.is_integer

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self if isinstance(self.array, Eye) and exponent.is_positive else None

    def _sympystr(self, printer: Any) -> str:
        subscripts = f"[{', '.join(map(printer._print, self.subscripts))}]" if self.subscripts else ""
        return printer._print(self.array) + subscripts


class Over(SameShape):
    """Over(body, index): the sum over an index. `over` builds it, and `opened` takes it apart."""

    text, tex = "Sum({}, {})", r"\sum_{{{1}}} \left({0}\right)"

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return self.args[0].free_symbols - {self.args[1]}

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive or None


class Held(ArrayNode):
    """A sum that is added up before it is multiplied, as a residual must be."""

    text = "({})"


def delta(size: sp.Expr, first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return Entry(Eye(size), first, second)


def indices(expr: sp.Basic) -> set[Index]:
    """The free ones."""
    return {symbol for symbol in expr.free_symbols if isinstance(symbol, Index)}


def in_order(parts: Iterable[sp.Expr]) -> list[Index]:
    """The free indices as they first occur, in an order that does not depend on their names."""

    def masked(part: sp.Expr) -> Any:
        return sp.default_sort_key(part.xreplace({index: Index(index.size, "_") for index in indices(part)}))

    found = (
        (node, part) for part in sorted(parts, key=masked) for node in sp.preorder_traversal(part) if node.is_Symbol
    )
    return list(dict.fromkeys(node for node, part in found if node in indices(part)))


def forced(product: sp.Expr, index: Index) -> sp.Expr | None:
    """The one value of the index at which a Kronecker delta among the factors is not zero."""
    for factor in sp.Mul.make_args(product):
        if isinstance(factor, Entry) and factor.array == Eye(index.size) and index in factor.subscripts:
            other = sp.Add(*factor.subscripts) - index
            if not other.has(index):
                return other
    return None


def over(body: sp.Expr, *summed: Index) -> sp.Expr:
    """The sum over some indices. Each is named by the depth of its body, so that equal sums are equal expressions."""
    for index in reversed(summed):
        inside, outside = sp.sift(sp.Mul.make_args(body), lambda f, i=index: i in f.free_symbols, binary=True)
        inner = sp.Mul(*inside)
        if not inside:
            inner = index.size
        elif (value := forced(inner, index)) is not None:
            inner = inner.xreplace({index: value})
        elif inner.is_Add and any(forced(term, index) is not None for term in inner.args):
            inner = sp.Add(*(over(term, index) for term in inner.args))
        else:
            bound = Index(index.size, f"_depth{_depth(inner)}")
            inner = Over(inner.xreplace({index: bound}), bound)
        body = sp.Mul(*outside) * inner
    return body


def _depth(expr: sp.Basic) -> int:
    named = (node.args[1].name.removeprefix("_depth") for node in expr.atoms(Over))
    return 1 + max((int(name) for name in named if name.isdigit()), default=0)


def opened(total: Over) -> tuple[sp.Expr, Index]:
    """The body, with an index that occurs nowhere else."""
    index = Index(total.args[1].size)
    return total.args[0].xreplace({total.args[1]: index}), index


def flattened(expr: sp.Expr) -> tuple[list[sp.Expr], list[Index]]:
    """The factors under all the sums of a product, and the indices of those."""
    factors, summed = list[sp.Expr](), list[Index]()
    for factor in sp.Mul.make_args(expr):
        base, power = factor.as_base_exp()
        if isinstance(factor, Over):
            body, index = opened(factor)
            inner, more = flattened(body)
            factors, summed = [*factors, *inner], [*summed, index, *more]
        else:
            factors += [base, base] if power == 2 and indices(base) else [factor]
    return factors, summed


def leaves_of(expr: sp.Basic) -> list[sp.Expr]:
    """The entries and the sums of which an expression is a scalar function."""
    if isinstance(expr, Entry | Over | Held):
        return [expr]
    return list(dict.fromkeys(leaf for arg in expr.args for leaf in leaves_of(arg)))


def rewritten(expr: sp.Expr, rule: Callable[[Entry], sp.Expr]) -> sp.Expr:
    """The expression with each entry replaced."""
    if isinstance(expr, Entry):
        return rule(expr)
    if isinstance(expr, Over):
        body, index = opened(expr)
        return over(rewritten(body, rule), index)
    return expr.func(*(rewritten(arg, rule) for arg in expr.args)) if expr.has(Entry) else expr


def released(expr: sp.Expr) -> sp.Expr:
    return expr.replace(Held, lambda inner: inner)


class EntryShadow(Shadow):
    """An entry has the domain of its array's entries; if `closed`, with its ends."""

    def __init__(self, space: Space, closed: bool = False) -> None:
        super().__init__(space)
        self._closed = closed

    def _domain(self, expr: sp.Expr) -> Domain:
        if isinstance(expr, Over) and expr.is_positive:
            return Reals(sp.S.Zero)
        domain = super()._domain(expr.array if isinstance(expr, Entry) else expr)
        if self._closed and isinstance(expr, Entry) and isinstance(domain, Reals):
            return Reals(domain.lower, domain.upper, domain.lower == -sp.oo, domain.upper == sp.oo)
        return domain
