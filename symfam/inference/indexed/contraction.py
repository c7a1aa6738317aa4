"""Values of sums of products in index notation, as a few products of matrices each.

The observations run along the last axis of every array and are taken in pieces that fit the cache. A sum over them is
kept until one of its inputs changes, so that a model without local variables passes over its data only a few times.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.matrix.nodes import ArrayNode, Eye, Triangle, shape_of
from symfam.algebra.matrix.special import DimensionFunction, multigammaln
from symfam.inference.compiled import CompiledFormula
from symfam.inference.indexed.array_code import ArrayCode
from symfam.inference.indexed.nodes import Entry, Held, Index, Over, flattened, in_order, indices, leaves_of
from symfam.inference.indexed.tensors import (
    ROW,
    Tensor,
    added,
    aligned,
    as_a_square,
    combined,
    contracted,
    relabelled,
    rows_last,
)
from symfam.inference.indexed.values import Values


class Program:
    """Compiles expressions. Equal parts of them share their code and their values. `count` is the sample's size.

    Only the `moving` symbols change during a fit, if those are given.
    """

    def __init__(self, count: sp.Symbol, moving: Sequence[sp.Symbol] | None) -> None:
        self.moving = moving
        self.row, self._parts = Index(count, ROW), dict[sp.Expr, "_Part"]()
        self.widths: set[tuple[sp.Expr, ...]] = {()}

    def terms(self, expr: sp.Expr, free: Sequence[Index]) -> list[Product]:
        """Products that add up to the expression. A sum stays whole if that takes no larger array than its parts."""
        parts = sp.Add.make_args(expr)
        widest = max((len(indices(factor)) for part in parts for factor in sp.Mul.make_args(part)), default=0)
        together = not expr.has(Over) and len(indices(expr)) <= widest
        return [Product(self, part, free) for part in ([expr] if together else parts)]

    def part(self, expr: sp.Expr) -> tuple[_Part, tuple[str, ...]]:
        """The code of a factor, and the labels here of its own labels 0, 1, ... and `ROW`."""
        entries = sorted(expr.atoms(Entry), key=lambda entry: -len(indices(entry) - {self.row}))
        first = [index for index in in_order(entries[:1]) if index in indices(expr)]
        free = [index for index in dict.fromkeys([*first, *in_order([expr])]) if index != self.row]
        canonical = expr.xreplace({index: Index(index.size, str(k)) for k, index in enumerate(free)})
        if canonical not in self._parts:
            self._parts[canonical] = part = _Part(self, canonical)
            part.serial = len(self._parts)
            if self.row in indices(expr):
                self.widths.add(tuple(index.size for index in free))
        return self._parts[canonical], tuple(index.name for index in free)


class _Part:
    """An entry, a sum, or a function of those."""

    def __init__(self, program: Program, expr: sp.Expr) -> None:
        self.has_rows, self.serial = program.row in indices(expr), 0
        self.inputs = tuple(sp.ordered(expr.free_symbols - indices(expr)))
        expr = expr.args[0] if isinstance(expr, Held) else expr
        self._entry: Any = None
        self._terms: Any = None
        self._code: Any = None
        free = sorted(indices(expr), key=lambda index: index.name)
        if isinstance(expr, Entry):
            self._entry, self._subscripts = expr.array, [*map(_subscript, expr.subscripts)]
            if isinstance(expr.array, ArrayNode) and not isinstance(expr.array, Eye | Triangle):
                self._code = _compiled(expr.array)
        elif isinstance(expr, Over) or (expr.is_Add and all(map(_is_multilinear, expr.args))):
            # The largest go first, as the data do in a residual.
            terms = sorted(sp.Add.make_args(expr), key=lambda term: (term.has(Over), term.could_extract_minus_sign()))
            self._terms = [Product(program, term, free) for term in terms]
        else:
            leaves = leaves_of(expr)
            self._leaves = {sp.Dummy(real=True): program.part(leaf) for leaf in leaves}
            self._code = _compiled(expr.xreplace(dict(zip(leaves, self._leaves, strict=True))))

    def value(self, values: Values, rows: range, names: tuple[str, ...]) -> Tensor | None:
        piece = rows if self.has_rows else None
        key = self, piece if values.keeps_pieces else None
        found = values.remembered(key, self.inputs, lambda: self._value(values, rows), piece)
        return found and Tensor(found.array, relabelled(found.labels, names))

    def _value(self, values: Values, rows: range) -> Tensor | None:
        if self._entry is not None:
            return self._entries(values, rows)
        if self._terms is not None:
            return added([(term.sign, term.unsigned(values, rows)) for term in self._terms])
        found = {
            s: part.value(values, rows, names) or Tensor(np.float64(0), ()) for s, (part, names) in self._leaves.items()
        }
        labels = rows_last(tuple(label for tensor in found.values() for label in tensor.labels))
        given = {s: aligned(found[s], labels) if s in found else values[s] for s in self._code.symbols}
        shape = np.broadcast_shapes(*map(np.shape, given.values()))
        return Tensor(np.broadcast_to(self._code(given)[0], shape), labels)

    def _entries(self, values: Values, rows: range) -> Tensor | None:
        if isinstance(self._entry, Eye | Triangle):
            array = (np.eye if isinstance(self._entry, Eye) else np.tri)(values.length(self._entry.shape[0]))
        elif self._code is not None:
            array = values.remembered(self, self._code.symbols, lambda: self._code(values)[0])
        elif (array := values[self._entry]) is None:
            return None
        picks, labels = list[Any](), []
        for length, (label, size, shift) in zip(np.shape(array), self._subscripts, strict=True):
            start = values.length(shift)
            if label is None or length == 1:
                picks.append(start if length > 1 else 0)
            else:
                span = rows if label == ROW else range(values.length(size))
                picks.append(slice(start + span.start, start + span.stop))
                labels.append(label)
        array = np.asarray(array)[tuple(picks)]
        if len(distinct := rows_last(tuple(labels))) < len(labels):
            return Tensor(np.einsum(array, [*map(distinct.index, labels)], [*range(len(distinct))]), distinct)
        return Tensor(aligned(Tensor(array, tuple(labels)), distinct), distinct)


def _compiled(expr: sp.Expr) -> CompiledFormula:
    """A function of numbers keeps ten digits. One of matrices, or of their size, runs in plain floats."""
    if not expr.has(ArrayNode, DimensionFunction):
        return CompiledFormula([expr])
    sizes = sp.Tuple(*map(shape_of, expr.atoms(sp.Symbol, ArrayNode)), *(f.args[-1] for f in expr.atoms(multigammaln)))
    return ArrayCode([expr], sizes.free_symbols)


def _subscript(subscript: sp.Expr) -> tuple[str | None, sp.Expr, sp.Expr]:
    """The label and the size of its index, and what is added to that."""
    index = next(iter(indices(subscript)), None)
    return (None, sp.S.One, subscript) if index is None else (index.name, index.size, subscript - index)


def _is_multilinear(term: sp.Expr) -> bool:
    return all(isinstance(f, Entry | Over) or f.is_Atom for f in sp.Mul.make_args(term))


class Product:
    """A number times some factors, summed over every index that is not `free`."""

    def __init__(self, program: Program, expr: sp.Expr, free: Sequence[Index]) -> None:
        factors, summed = flattened(expr)
        counting = [index for index in (*free, *summed) if index.size == program.row.size]
        # Where observations meet each other, a sum over the sample is like any other.
        rule = {counting[0]: program.row} if len(counting) == 1 and counting[0] in summed else {}
        self.free = tuple(index.name for index in free)
        self._summed = {rule.get(index, index).name: index.size for index in summed}
        number = sp.Mul(*(factor for factor in factors if factor.is_number))
        self.sign, self._number = (-1 if number.is_negative else 1), abs(float(number))
        parts = [program.part(factor.xreplace(rule)) for factor in factors if not factor.is_number]
        each, self._once = sp.sift(parts, lambda part: part[0].has_rows and ROW in self._summed, binary=True)
        # The labels of a sum over the sample are numbered, so that every product that needs it finds it.
        each.sort(key=lambda part: part[0].serial)
        self._names = tuple(dict.fromkeys(label for _, names in each for label in names))
        self._each = tuple((part, tuple(str(self._names.index(x)) for x in names)) for part, names in each)
        needed = {*self.free, *(label for _, names in self._once for label in names)}
        self._needed = tuple(str(k) for k, label in enumerate(self._names) if label in needed)
        self.total = self._each, self._needed
        self.inputs = tuple(dict.fromkeys(symbol for part, _ in each for symbol in part.inputs))
        self.has_rows = ROW in self.free and any(part.has_rows for part, _ in parts)
        self._is_fixed = not self.has_rows and program.moving is not None and not expr.has(*program.moving)

    def value(self, values: Values, rows: range) -> Tensor | None:
        if self._is_fixed:
            return values.remembered(self, (), lambda: self._product(values, rows, self.sign * self._number))
        return self._product(values, rows, self.sign * self._number)

    def unsigned(self, values: Values, rows: range) -> Tensor | None:
        return self._product(values, rows, self._number)

    def _product(self, values: Values, rows: range, number: float) -> Tensor | None:
        tensors = [part.value(values, rows, names) for part, names in self._once]
        present = {label for tensor in tensors if tensor for label in tensor.labels}
        if None in tensors:
            return None
        if self._each:
            add_over_the_sample([self], values)
            total, seen = values.kept[self.total][2]
            if total is None:
                return None
            tensors.append(Tensor(total.array, relabelled(total.labels, self._names)))
            present.update(relabelled(seen, self._names))
        number *= math.prod(values.length(size) for label, size in self._summed.items() if label not in present)
        if number != 1:
            tensors.append(Tensor(np.float64(number), ()))
        return contracted(tensors, self.free)


def add_over_the_sample(products: Sequence[Product], values: Values) -> None:
    """Bring the sums over the sample in these products up to date, in one pass, each with the labels of its factors."""
    stale = {p.total: p.inputs for p in products if p.total[0] and not values.knows(p.total, p.inputs)}
    if not stale:
        return
    sums: dict[Any, tuple[Tensor | None, tuple[str, ...]]] = dict.fromkeys(stale, (None, ()))
    for rows in values.pieces():
        for (each, needed), (earlier, seen) in sums.items():
            if not rows.start or ROW in seen:
                tensors: list[Any] = [part.value(values, rows, names) for part, names in each]
                if None not in tensors:
                    seen, found = (
                        tuple(x for tensor in tensors for x in tensor.labels),
                        contracted(as_a_square(tensors) if len(tensors) == 3 else tensors, needed),
                    )
                    sums[each, needed] = combined(np.add, earlier, found) if earlier else found, seen
    for total, inputs in stale.items():
        values.keep(total, inputs, sums[total])


def added_up(products: Sequence[Product], values: Values, weights: Any = ()) -> Any:
    """The sum of products with the same free indices. An axis along which it is constant has length one."""
    labels, everything = products[0].free, range(values.count)

    def each(rows: range, varying: bool) -> Iterator[Any]:
        for k, product in enumerate(products):
            if product.has_rows == varying and (found := product.value(values, rows)) is not None:
                array = aligned(found, rows_last(product.free))
                yield array * weights[k] if len(weights) else array

    total = reduce(np.add, each(everything, False), np.zeros((1,) * len(labels)))
    if any(product.has_rows for product in products):
        constant = total
        for rows in values.pieces():
            piece = reduce(np.add, each(rows, True), constant)
            if len(rows) == values.count or (piece.shape[-1] == 1 and not rows.start):
                total = piece
                break
            total = total if rows.start else np.empty((*piece.shape[:-1], values.count))
            total[..., rows.start : rows.stop] = piece
    return aligned(Tensor(total, rows_last(labels)), labels)
