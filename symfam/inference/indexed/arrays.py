"""The arrays of a model, and the way between matrix notation and index notation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Integers, Reals, Space, symbol_on
from symfam.algebra.matrix import nodes
from symfam.algebra.matrix.domains import ArrayDomain, Counts, Entrywise, Simplex
from symfam.algebra.matrix.nodes import ONE, ArrayNode, axes, shape_of
from symfam.algebra.matrix.rules import outer
from symfam.errors import InputError, Undecided
from symfam.inference.indexed.nodes import Entry, Held, Index, Over, delta, indices, opened, over, rewritten
from symfam.reading.matrices import Labelled, Lowering


@dataclass(frozen=True)
class Variable:
    """A symbol with its domain, and the numbers of its `copies`: for the observations, and for the components."""

    symbol: sp.Symbol
    domain: Any
    copies: tuple[sp.Expr, ...] = ()

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        return *self.copies, *axes(shape_of(self.symbol))

    @property
    def separable(self) -> int:
        """Along so many leading axes the domain is a product."""
        if isinstance(self.domain, Entrywise):
            return len(self.shape)
        return len(self.shape) - 1 if isinstance(self.domain, Simplex | Counts) else len(self.copies)

    @property
    def is_one_hot(self) -> bool:
        return isinstance(self.domain, Counts) and self.domain.total == 1

    @property
    def entries(self) -> Any:
        """The domain of each entry, if they vary freely, and otherwise the whole domain."""
        return self.domain.entry if isinstance(self.domain, Entrywise) else self.domain

    def slice_domain(self, fixed: Sequence[int]) -> Any:
        """The domain of what is left when some separable axes are held."""
        left = [size for axis, size in enumerate(self.shape) if axis not in fixed]
        if left:
            return replace(self.domain, shape=(*left, ONE)[:2])
        if isinstance(self.domain, Simplex | Counts):
            return Integers(sp.S.Zero, self.domain.total) if isinstance(self.domain, Counts) else Reals(sp.S.Zero, ONE)
        return Reals() if isinstance(self.entries, ArrayDomain) else self.entries


class Chosen(ArrayNode):
    """As a subscript: the place of the 1 in a one-hot vector, which is given by the symbol or by an `Entry`."""

    text = "{}"


@dataclass
class Arrays:
    """The `variables`, and the symbols such as L[k] that stand for a part of one in matrix notation."""

    variables: dict[sp.Symbol, Variable] = field(default_factory=dict)
    parts: dict[sp.Symbol, tuple[sp.Symbol, tuple[sp.Expr, ...]]] = field(default_factory=dict)

    def part(self, symbol: sp.Symbol, *subscripts: sp.Expr) -> sp.Symbol:
        """The symbol for symbol[subscripts]."""
        whole, earlier = self.parts.get(symbol, (symbol, ()))
        if not (subscripts := (*earlier, *subscripts)):
            return symbol
        domain = self.variables[whole].slice_domain(range(len(subscripts)))
        part = symbol_on(f"{whole}[{', '.join(map(str, subscripts))}]", domain)
        self.parts[part] = whole, subscripts
        return part

    @property
    def whole_space(self) -> Space:
        def domain(symbol: sp.Symbol) -> Any:
            whole, subscripts = self.parts.get(symbol, (symbol, ()))
            variable = self.variables[whole]
            return variable.slice_domain(range(len(subscripts))) if subscripts else variable.domain

        return Space(tuple((s, domain(s)) for s in (*self.variables, *self.parts)))

    def in_entries(self, expr: sp.Expr, moving: Any, i: Any = None, j: Any = None) -> sp.Expr:
        """Entry (i, j) of an expression in matrix notation. A scalar stays a symbol unless it is `moving`."""
        rows, columns = shape_of(expr)
        i, j = (None if rows == 1 else i), (None if columns == 1 else j)
        own = [index for index in (i, j) if index is not None]

        def at(part: sp.Expr, row: Any = None, column: Any = None) -> sp.Expr:
            return self.in_entries(part, moving, row, column)

        match expr:
            case sp.Symbol():
                whole, subscripts = self._located(expr)
                return Entry(whole, *subscripts, *own) if subscripts or own or expr in moving else expr
            case Over():
                return over(at(expr.args[0], i, j), expr.args[1])
            case nodes.Ones():
                return ONE
            case nodes.Eye():
                return delta(rows, i, j)
            case nodes.Window():
                return delta(columns, (i or 0) + expr.args[2], j)
            case nodes.Transposed():
                return at(expr.args[0], j, i)
            case nodes.Dot():
                inner = [Index(shape_of(factor)[1]) for factor in expr.args[:-1]]
                product = sp.Mul(*map(at, expr.args, [i, *inner], [*inner, j]))
                return over(product, *(index for index in inner if index.size != 1))
            case nodes.Total() if type(expr) is nodes.Total:
                both = [*map(Index, shape_of(expr.args[0]))]
                return over(at(expr.args[0], *both), *(index for index in both if index.size != 1))
            case nodes.Trace():
                return over(at(expr.args[0], k := Index(shape_of(expr.args[0])[0]), k), k)
            case nodes.Diag():
                return delta(rows, i, j) * at(expr.args[0], i)
            case nodes.Diagonal():
                return at(expr.args[0], i, i)
            case ArrayNode():
                return self._of_whole(expr, own)
        return expr.func(*(at(arg, i, j) for arg in expr.args)) if expr.args else expr

    def _located(self, symbol: sp.Symbol) -> tuple[sp.Symbol, list[sp.Expr]]:
        def lowered(subscript: sp.Expr) -> sp.Expr:
            if not isinstance(subscript, Chosen):
                return subscript
            whole, inner = self._located(subscript.args[0])
            return Chosen(Entry(whole, *inner))

        whole, subscripts = self.parts.get(symbol, (symbol, ()))
        return whole, [*map(lowered, subscripts)]

    def _of_whole(self, node: ArrayNode, own: Sequence[sp.Expr]) -> sp.Expr:
        """An inverse or a determinant is an array of its own."""
        if not (parts := node.free_symbols & self.parts.keys()):
            return Entry(node, *own)
        whole, subscripts = self._located(part := min(parts, key=str))
        if node.args != (part,) or shape_of(whole) != shape_of(part):
            raise InputError(
                f"{node} is not supported: with a subscript, a matrix must stand alone in such a function."
            )
        return Entry(node.func(whole), *subscripts, *own)

    def in_matrices(self, expr: sp.Expr, *free: Index) -> sp.Expr:
        """The array with the axes `free`, in matrix notation. Any other index picks a `part`."""
        try:
            raising = _Raising(self, free)
            return raising.spread(raising.lowered(expr), free)
        except InputError:
            raise Undecided("One of its terms has no form in matrices.") from None


class _Raising(Lowering):
    def __init__(self, arrays: Arrays, free: Sequence[Index]) -> None:
        super().__init__({}, ONE)
        self.arrays, self.ranges = arrays, {index: (sp.S.Zero, index.size) for index in free}

    def lowered(self, expr: sp.Basic) -> Labelled:
        if isinstance(expr, Held):
            return self.lowered(expr.args[0])
        if isinstance(expr, Over):
            body, index = opened(expr)
            self.ranges[index] = sp.S.Zero, index.size
            return self.summed(body, [index])
        if not expr.has(Entry):
            return Labelled(expr)
        if not isinstance(expr, Entry):
            return (expr.is_Mul and self._outer(expr.args)) or super().lowered(expr)
        array, subscripts = expr.array, list(expr.subscripts)
        moving = [bool(indices(subscript) & self.ranges.keys()) for subscript in subscripts] + [True]
        symbol = next((s for s in (array, *array.args) if s in self.arrays.variables), None)
        if symbol is not None:
            copies, variable = len(subscripts) - len(axes(shape_of(array))), self.arrays.variables[symbol]
            held = min(moving.index(True), variable.separable if array == symbol else copies)
            if array == symbol and moving.index(True) == len(subscripts):
                held = len(subscripts)
            if held < copies:
                raise InputError(f"The sum over the copies of {symbol} has no form in matrices.")
            array, subscripts = (
                array.xreplace({symbol: self.arrays.part(symbol, *subscripts[:held])}),
                subscripts[held:],
            )
        return self.entry(expr, array, subscripts, 0) if subscripts else Labelled(array)

    def _outer(self, factors: Sequence[sp.Expr]) -> Labelled | None:
        parts = [*map(self.lowered, factors)]
        both = tuple(dict.fromkeys(index for part in parts for index in part.indices))
        if len(both) != 2 or any(part.indices[1:] for part in parts):
            return None
        left, right = sp.sift(parts, lambda part: part.indices != both[1:], binary=True)
        return Labelled(outer(*(sp.Mul(*(part.array for part in side)) for side in (left, right))), both)


def at_outcome(expr: sp.Expr, z: Variable, k: sp.Expr) -> sp.Expr:
    """The expression where a one-hot vector has its 1 at k."""

    def rule(entry: Entry) -> sp.Expr:
        if entry.array == z.symbol:
            return delta(z.shape[-1], entry.subscripts[-1], k)
        return entry.xreplace({place: k for place in entry.atoms(Chosen) if place.args[0].array == z.symbol})

    return rewritten(expr, rule)


def selected(expr: sp.Expr, z: Variable) -> sp.Expr:
    """Any function f of a one-hot vector is linear in it: f(z) is the sum of z[k] f(e_k)."""
    if not expr.has(z.symbol):
        return expr
    if expr.is_Add:
        return sp.Add(*(selected(term, z) for term in expr.args))
    depth = len(z.shape) - 1
    first, *others = {entry.subscripts[:depth] for entry in expr.atoms(Entry) if entry.array == z.symbol} or [None]
    if first is not None and not others and indices(sp.Tuple(*first)) <= indices(expr) - _bound(expr):
        k = Index(z.shape[-1])
        return over(Entry(z.symbol, *first, k) * at_outcome(expr, z, k), k)
    if isinstance(expr, Over):
        body, index = opened(expr)
        return over(selected(body, z), index)
    return sp.Mul(*(selected(factor, z) for factor in expr.args)) if expr.is_Mul else expr


def _bound(expr: sp.Expr) -> set[Index]:
    return {total.args[1] for total in expr.atoms(Over)}
