"""Values of sums of products in index notation, as a few products of matrices each.

The observations run along the last axis of every array and are taken in pieces that fit the cache. A sum over them is
kept until one of its inputs changes, so that a model without local variables passes over its data only a few times.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfam.algebra.matrix.nodes import ArrayNode, Eye, Triangle, shape_of
from symfam.algebra.matrix.special import DimensionFunction, multigammaln
from symfam.inference.compiled import CompiledFormula
from symfam.inference.indexed.array_code import ArrayCode
from symfam.inference.indexed.nodes import Entry, Held, Index, Over, flattened, in_order, indices, leaves_of

ROW = "row"
# The entries in a piece of the widest array, and in all the pieces that are kept from one sweep to the next.
_PIECE, _KEPT = 2**17, 2**22
# From so many columns on, a symmetric product is quicker than a general one.
_WIDE = 16


class Tensor(NamedTuple):
    """An array with a label for each axis. It is constant along any index that it lacks; `None` stands for zero."""

    array: Any
    labels: tuple[str, ...]


class Values(dict):
    """The value of each symbol, or `None` for zeros, with what was computed from them. No array is ever changed."""

    def __init__(self, given: Mapping[sp.Symbol, Any], count: int) -> None:
        super().__init__(given)
        self.count, self.step, self.kept, self._lengths = count, count, dict[Any, Any](), dict[Any, Any]()
        self.keeps_pieces = True

    def copy(self) -> Values:
        other = Values(self, self.count)
        vars(other).update(vars(self), kept=dict(self.kept))
        return other

    def lengths(self, sizes: tuple[sp.Expr, ...]) -> tuple[int, ...]:
        if sizes not in self._lengths:
            self._lengths[sizes] = tuple(map(self.length, sizes))
        return self._lengths[sizes]

    def length(self, size: sp.Expr) -> int:
        if size not in self._lengths:
            self._lengths[size] = int(size.xreplace({s: sp.Integer(int(self[s])) for s in size.free_symbols}))
        return self._lengths[size]

    def fit_pieces(self, width: int) -> None:
        """Choose the pieces for arrays with so many entries for each observation."""
        self.step, self.keeps_pieces = max(_PIECE // width, 256), width * self.count <= _KEPT

    def pieces(self) -> Iterator[range]:
        return (range(start, min(start + self.step, self.count)) for start in range(0, self.count, self.step))

    def knows(self, key: Any, inputs: Sequence[sp.Symbol], rows: range | None = None) -> bool:
        piece, before, _ = self.kept.get(key, (False, (), None))
        return piece == rows and all(map(operator.is_, before, map(self.__getitem__, inputs)))

    def keep(self, key: Any, inputs: Sequence[sp.Symbol], result: Any, rows: range | None = None) -> None:
        self.kept[key] = rows, [self[symbol] for symbol in inputs], result

    def remembered(
        self, key: Any, inputs: Sequence[sp.Symbol], work: Callable[[], Any], rows: range | None = None
    ) -> Any:
        """Of a result that depends on the `rows`, only the latest is kept."""
        if not self.knows(key, inputs, rows):
            self.keep(key, inputs, work(), rows)
        return self.kept[key][2]


def aligned(tensor: Tensor, labels: tuple[str, ...]) -> Any:
    """The array with one axis for each of these labels."""
    array, own = tensor
    if own == labels or not (own or labels):
        return array
    order, spread = _alignment(own, labels)
    return np.asarray(array).transpose(order)[spread]


@lru_cache(maxsize=4096)
def _alignment(own: tuple[str, ...], labels: tuple[str, ...]) -> tuple[list[int], tuple[Any, ...]]:
    order = [own.index(label) for label in labels if label in own]
    return order, tuple(slice(None) if label in own else None for label in labels)


@lru_cache(maxsize=4096)
def _ordered(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(labels), key=lambda label: label == ROW))


@lru_cache(maxsize=4096)
def _relabelled(labels: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(label if label == ROW else names[int(label)] for label in labels)


def _combined(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    labels = _ordered((*a.labels, *b.labels) if len(a.labels) >= len(b.labels) else (*b.labels, *a.labels))
    return Tensor(operation(aligned(a, labels), aligned(b, labels), order="C"), labels)


def _summed(tensor: Tensor, kept: Any) -> Tensor:
    gone = tuple(axis for axis, label in enumerate(tensor.labels) if label not in kept)
    return Tensor(tensor.array.sum(gone), tuple(x for x in tensor.labels if x in kept)) if gone else tensor


@lru_cache(maxsize=4096)
def _roles(a: tuple[str, ...], b: tuple[str, ...], kept: frozenset[str]) -> tuple[tuple[str, ...], ...]:
    """The labels that both have and keep, those of the first alone, those of the second, and those to sum over."""
    groups = (
        (x for x in a if x in b and x in kept),
        (x for x in a if x not in b and x in kept),
        (x for x in b if x not in a and x in kept),
        (x for x in a if x in b and x not in kept),
    )
    return tuple(_ordered(tuple(group)) for group in groups)


def _paired(a: Tensor, b: Tensor, kept: frozenset[str]) -> Tensor:
    """The product, summed over the labels that are not kept."""
    if ROW in a.labels and ROW not in b.labels:
        a, b = b, a
    batch, left, right, inner = _roles(a.labels, b.labels, kept)
    if len(a.labels) + len(b.labels) > len(left + right) + 2 * len(batch + inner):
        a, b = _summed(a, batch + left + inner), _summed(b, batch + right + inner)
    if not (a.labels and b.labels):
        return Tensor(a.array * b.array, a.labels + b.labels)
    if not inner:
        return _combined(np.multiply, a, b)
    if ROW in batch or not (batch or left or right):
        labels = _ordered(batch + left + right)
        number = (labels + inner).index
        product = np.einsum(a.array, [*map(number, a.labels)], b.array, [*map(number, b.labels)], range(len(labels)))
        return Tensor(product, labels)
    first, second = aligned(a, batch + left + inner), aligned(b, batch + inner + right)
    lead, rows = first.shape[: len(batch)], first.shape[len(batch) : -len(inner)]
    columns = second.shape[len(batch) + len(inner) :]
    product = first.reshape(*lead, math.prod(rows), -1) @ second.reshape(*lead, -1, math.prod(columns))
    return Tensor(product.reshape(lead + rows + columns), batch + left + right)


@lru_cache(maxsize=1024)
def _order_of_products(
    shapes: tuple[tuple[tuple[str, ...], tuple[int, ...]], ...], wanted: tuple[str, ...]
) -> list[Any]:
    """Pairs to multiply in turn, the smallest result first, each with the labels that are still needed."""
    sets, steps = [frozenset(zip(*shape, strict=True)) for shape in shapes], []
    while sets[1:]:
        options = []
        for i, j in combinations(range(len(sets)), 2):
            needed = {*wanted, *(label for k, other in enumerate(sets) if k not in (i, j) for label, _ in other)}
            result = frozenset(axis for axis in sets[i] | sets[j] if axis[0] in needed)
            cost = [math.prod(length for _, length in group) for group in (result, sets[i] | sets[j])]
            options.append((cost, i, j, needed, result))
        _, i, j, needed, result = min(options, key=lambda option: option[:3])
        sets = [*(other for k, other in enumerate(sets) if k not in (i, j)), result]
        steps.append((i, j, frozenset(needed)))
    return steps


def _as_a_square(tensors: list[Tensor]) -> list[Tensor]:
    """Weighted second moments as one matrix times its own transpose, which BLAS finds in half the time."""
    for k, weights in enumerate(tensors):
        a, b = tensors[:k] + tensors[k + 1 :]
        is_wide = a.array is b.array and a.array.size >= _WIDE * weights.array.size
        shared = {x for x, y in zip(a.labels, b.labels, strict=True) if x == y} if is_wide else set()
        if is_wide and shared.issuperset(weights.labels) and weights.array.min() >= 0:
            root = a.array * aligned(Tensor(np.sqrt(weights.array), weights.labels), a.labels)
            return [Tensor(root, a.labels), Tensor(root, b.labels)]
    return tensors


def _contracted(tensors: list[Tensor], wanted: tuple[str, ...]) -> Tensor:
    if len(tensors) == 2:
        return _paired(tensors[0], tensors[1], frozenset(wanted))
    shapes = tuple((labels, array.shape) for array, labels in tensors)
    for i, j, needed in _order_of_products(shapes, wanted):
        second, first = tensors.pop(j), tensors.pop(i)
        tensors.append(_paired(first, second, needed))
    return _summed(tensors[0], wanted) if tensors else Tensor(np.float64(1), ())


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
        return found and Tensor(found.array, _relabelled(found.labels, names))

    def _value(self, values: Values, rows: range) -> Tensor | None:
        if self._entry is not None:
            return self._entries(values, rows)
        if self._terms is not None:
            return _added([(term.sign, term.unsigned(values, rows)) for term in self._terms])
        found = {
            s: part.value(values, rows, names) or Tensor(np.float64(0), ()) for s, (part, names) in self._leaves.items()
        }
        labels = _ordered(tuple(label for tensor in found.values() for label in tensor.labels))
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
        if len(distinct := _ordered(tuple(labels))) < len(labels):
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


def _added(terms: Sequence[tuple[float, Tensor | None]]) -> Tensor | None:
    total = None
    for sign, term in terms:
        if term is not None and total is not None:
            total = _combined(np.add if sign > 0 else np.subtract, total, term)
        elif term is not None:
            total = term if sign > 0 else Tensor(-term.array, term.labels)
    return total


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
            tensors.append(Tensor(total.array, _relabelled(total.labels, self._names)))
            present.update(_relabelled(seen, self._names))
        number *= math.prod(values.length(size) for label, size in self._summed.items() if label not in present)
        if number != 1:
            tensors.append(Tensor(np.float64(number), ()))
        return _contracted(tensors, self.free)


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
                        _contracted(_as_a_square(tensors) if len(tensors) == 3 else tensors, needed),
                    )
                    sums[each, needed] = _combined(np.add, earlier, found) if earlier else found, seen
    for total, inputs in stale.items():
        values.keep(total, inputs, sums[total])


def added_up(products: Sequence[Product], values: Values, weights: Any = ()) -> Any:
    """The sum of products with the same free indices. An axis along which it is constant has length one."""
    labels, everything = products[0].free, range(values.count)

    def each(rows: range, varying: bool) -> Iterator[Any]:
        for k, product in enumerate(products):
            if product.has_rows == varying and (found := product.value(values, rows)) is not None:
                array = aligned(found, _ordered(product.free))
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
    return aligned(Tensor(total, _ordered(labels)), labels)
