"""Read a scalar as a sum of inner products <coefficient, statistic>, with chosen symbols in the statistics alone.

One term can often be read in several ways: c x'x is <c, x'x>, <c 1, x*x> and <c I, xx'>. The first reading is the
tightest; the others let a statistic be folded into a larger one of which it is a linear function.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

import sympy as sp

from symfam.algebra.matrix.expansion import add, expand, simplified, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    ArraySymbol,
    Diag,
    Diagonal,
    Dot,
    Kron,
    Total,
    Trace,
    Transposed,
    Vec,
    Window,
    is_column,
    is_matrix,
    is_row,
    is_scalar,
    is_square,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    adjoint,
    conj,
    diag,
    dot,
    eye,
    fill,
    inner,
    is_complex,
    like,
    split,
    substitute,
    transposed,
)

Reading = tuple[sp.Expr, sp.Expr]
"""A statistic and a weight whose entrywise product sums to the term."""
Blocks = dict[sp.Expr, sp.Expr]
"""From each statistic to its coefficient. The statistic 1 holds the part that is free of the symbols."""


@dataclass(frozen=True)
class Sides:
    """`inside` may stand only in statistics and `outside` only in coefficients. Other symbols may go either way."""

    inside: frozenset[sp.Symbol]
    outside: frozenset[sp.Symbol]

    def within(self, expr: sp.Basic) -> bool:
        return not self.inside.isdisjoint(expr.free_symbols)

    def without(self, expr: sp.Basic) -> bool:
        return not self.outside.isdisjoint(expr.free_symbols)

    def mixes(self, expr: sp.Basic) -> bool:
        return self.within(expr) and self.without(expr)

    def separate(self, expr: sp.Expr) -> tuple[Blocks, sp.Expr]:
        """The blocks of a real scalar, and the terms that do not come apart."""
        found: dict[sp.Expr, list[sp.Expr]] = {}
        stuck = []
        for term in terms(expand(expr)):
            if reading := next(self.readings(term), None):
                statistic, coefficient = canonical(*reading)
                found.setdefault(statistic, []).append(coefficient)
            else:
                stuck.append(term)
        blocks = {statistic: _projected(add(parts, statistic), statistic) for statistic, parts in found.items()}
        return {statistic: weight for statistic, weight in blocks.items() if weight != 0}, sp.Add(*stuck)

    def fold(self, expr: sp.Expr, wanted: Collection[sp.Expr]) -> Blocks | None:
        """The coefficients of the wanted statistics, if the scalar is an affine function of those."""
        found: dict[sp.Expr, list[sp.Expr]] = {statistic: [] for statistic in (ONE, *wanted)}
        for term in terms(expand(expr)):
            options = (canonical(*reading) for reading in self.readings(term))
            if not (match := next((option for option in options if option[0] in found), None)):
                return None
            found[match[0]].append(match[1])
        return {statistic: _projected(add(parts, statistic), statistic) for statistic, parts in found.items()}

    def readings(self, term: sp.Expr) -> Iterator[Reading]:
        moving, still = sp.sift(sp.Mul.make_args(term), self.within, binary=True)
        factors = [part for factor in moving for part in _repeated(factor)]
        for choice in product(*(list(self._of_factor(factor)) for factor in factors)):
            arrays, scalars = sp.sift(choice, lambda reading: not is_scalar(reading[0]), binary=True)
            if len(arrays) == 2 and all(is_column(statistic) for statistic, _ in arrays):
                arrays = [tuple(dot(a, transposed(b)) for a, b in zip(*arrays, strict=True))]
            if len(arrays) <= 1:
                statistic, weight = (sp.Mul(*(reading[k] for reading in (*arrays, *scalars))) for k in (0, 1))
                yield statistic, weight * sp.Mul(*still)

    def _of_factor(self, factor: sp.Expr) -> Iterator[Reading]:
        if not self.without(factor):
            yield factor, ONE
            yield from _unsliced(factor, ONE)
        if type(factor) is Total:
            yield from self._of_entries(factor.args[0])
        elif isinstance(factor, Dot | Trace):
            word = factor.args[0] if isinstance(factor, Trace) else factor
            yield from self._of_word([link for f in self._chain(word) for link in self._links(f)])

    def _chain(self, word: sp.Expr) -> tuple[sp.Expr, ...]:
        """The factors of a cyclic product, where u' (F*G) v, if it mixes the sides, is trace(F' diag(u) G diag(v))."""
        if isinstance(word, Dot) and len(word.args) == 3 and is_scalar(word):
            row, matrix, column = word.args
            moving, still = (sp.Mul(*part) for part in sp.sift(sp.Mul.make_args(matrix), self.within, binary=True))
            if self.without(still) and moving != 1:
                word = dot(transposed(moving), diag(transposed(row)), still, diag(column))
        return word.args if isinstance(word, Dot) else (word,)

    def _of_entries(self, array: sp.Expr) -> Iterator[Reading]:
        moving, still = sp.sift(sp.Mul.make_args(array), self.within, binary=True)
        statistic, weight = sp.Mul(*moving), fill(sp.Mul(*still), shape_of(array))
        if self.without(statistic):
            return
        yield statistic, weight
        yield from _unsliced(statistic, weight)
        if isinstance(statistic, Diagonal):
            yield statistic.args[0], diag(weight)
        pair = [part for factor in moving for part in _repeated(factor)]
        if len(pair) == 2 and is_column(array):
            yield dot(pair[0], transposed(pair[1])), diag(weight)
        elif len(pair) == 2 and not still:
            yield dot(pair[0], transposed(pair[1])), eye(shape_of(array)[0])
            yield dot(transposed(pair[0]), pair[1]), eye(shape_of(array)[1])

    def _links(self, factor: sp.Expr) -> list[sp.Expr]:
        """A factor of a matrix product as several, with a slice or an entrywise weight as a matrix of its own."""
        if is_row(factor) and isinstance(factor, Transposed):
            return [transposed(link) for link in reversed(self._links(factor.args[0]))]
        vector = factor.args[0] if isinstance(factor, Diag) else factor
        if is_column(vector) and vector.is_Mul and self.mixes(vector):
            moving, still = (sp.Mul(*part) for part in sp.sift(vector.args, self.within, binary=True))
            if still != 1:
                return [Diag(still), Diag(moving) if isinstance(factor, Diag) else moving]
        return [factor]

    def _of_word(self, word: list[sp.Expr]) -> Iterator[Reading]:
        """Cut a cyclic product in two, with all the inside factors in one part."""
        if any(map(self.mixes, word)):
            return
        known = (symbol for symbol in sp.Tuple(*word).free_symbols - self.inside - self.outside if is_matrix(symbol))
        tall, cuts = {symbol.shape[0] for symbol in known if not is_square(symbol)}, []
        for start, length in product(range(len(word)), range(1, len(word) + 1)):
            turned = word[start:] + word[:start]
            kept, left = turned[:length], turned[length:]
            if not any(map(self.without, kept)) and not any(map(self.within, left)):
                # A known square matrix goes with the coefficient. Any other goes where it shortens the block.
                loose = sum(not is_square(f) and not self.without(f) for f in left)
                padded = any(isinstance(f, Window) for f in (transposed(kept[0]), kept[-1]))
                longer = sum(size in tall for size in (shape_of(kept[0])[0], shape_of(kept[-1])[1]))
                # An outer product with a known vector spans no more than its other factor does.
                spread = any(is_column(f) and not self.within(f) for f in (kept[0], transposed(kept[-1])))
                cuts.append(((spread, padded, longer, loose, length), kept, left))
        for _, kept, left in sorted(cuts, key=lambda cut: cut[0]):
            statistic = dot(*kept)
            if not is_scalar(statistic):
                yield statistic, transposed(dot(*left)) if left else eye(shape_of(statistic)[0])
        if not cuts:
            yield from self._of_sandwich(word)

    def _of_sandwich(self, word: list[sp.Expr]) -> Iterator[Reading]:
        """trace(X' B X A) = <kron(B, A'), vec(X) vec(X)'>"""
        for turned in (word[i:] + word[:i] for i in range(len(word))):
            places = [i for i, factor in enumerate(turned) if self.within(factor)]
            matrix = turned[places[-1]]
            paired_up = len(places) == 2 and places[0] == 0 and turned[0] == transposed(matrix)
            if paired_up and isinstance(matrix, ArraySymbol) and is_matrix(matrix):
                between, after = dot(*turned[1 : places[1]]), dot(*turned[places[1] + 1 :])
                yield Dot(Vec(matrix), Transposed(Vec(matrix))), Kron(between, transposed(after))
                return


def _repeated(factor: sp.Expr) -> list[sp.Expr]:
    return [factor.base] * 2 if factor.is_Pow and factor.exp == 2 else [factor]


def canonical(statistic: sp.Expr, weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The statistic, or its transpose or conjugate, with the coefficient whose inner product with it is the term."""
    if is_row(statistic):
        statistic, weight = transposed(statistic), transposed(weight)
    options = [(statistic, conj(weight)), (conj(statistic), weight)]
    if is_matrix(statistic):
        options += [(transposed(s), transposed(w)) for s, w in options]
    return min(options, key=lambda option: _plainness(option[0]))


def _plainness(statistic: sp.Expr) -> tuple[object, ...]:
    array = split(statistic)[1]
    first = array.args[0] if isinstance(array, Dot) else array
    flipped = sum(is_matrix(part) for part in statistic.atoms(Transposed))
    return statistic.count(sp.conjugate), flipped, first.has(sp.conjugate), sp.default_sort_key(statistic)


def _projected(coefficient: sp.Expr, statistic: sp.Expr) -> sp.Expr:
    """The coefficient, less the part that the symmetries of the statistic make idle."""
    if statistic.has(Vec):
        return coefficient
    for symmetry in symmetries(statistic):
        coefficient = (coefficient + symmetry(coefficient)) / 2
    return simplified(coefficient)


def symmetries(array: sp.Expr) -> list:
    """Those of conjugation, transposition and both together that leave the array as it is."""
    candidates = (conj, transposed, adjoint) if is_matrix(array) and is_square(array) else (conj,)
    return [each for each in candidates if each(array) == array or expand(each(array)) == expand(array)]


def paired(blocks: Blocks) -> sp.Expr:
    return sp.Add(*(inner(coefficient, statistic) for statistic, coefficient in blocks.items()))


def fold_block(
    statistic: sp.Expr, coefficient: sp.Expr, inside: frozenset, wanted: Collection[sp.Expr]
) -> Blocks | None:
    """One block in terms of the wanted statistics, whatever its coefficient is."""
    weight = like("_weight", statistic)
    folded = Sides(inside, frozenset({weight})).fold(inner(weight, statistic), wanted)
    return folded and {key: simplified(substitute(part, {weight: coefficient})) for key, part in folded.items()}


def _unsliced(statistic: sp.Expr, weight: sp.Expr) -> Iterator[Reading]:
    """f(x[:-1]) is a slice of f(x)."""
    leaves = statistic.atoms(Dot)
    for leaf in leaves if len(leaves) == 1 else ():
        window, *rest = leaf.args
        alone = not statistic.xreplace({leaf: sp.Dummy()}).has(ArraySymbol)
        if alone and isinstance(window, Window) and len(rest) == 1 and is_column(rest[0]):
            yield statistic.xreplace({leaf: rest[0]}), dot(transposed(window), weight)


def block_size(statistic: sp.Expr) -> sp.Expr:
    """The number of free real coordinates that the symmetries of a block leave."""
    if is_scalar(statistic) and not is_complex(statistic):
        return ONE
    if vectorized := statistic.atoms(Vec):
        # The coefficients, kron(B, A) with both symmetric, span the products of two symmetric matrices.
        return sp.Mul(*(n * (n + 1) / 2 for n in shape_of(vectorized.pop().args[0])))
    (rows, columns), kept = shape_of(statistic), symmetries(statistic)
    parts = 1 if conj in kept else 2
    if transposed in kept:
        return parts * rows * (rows + 1) / 2
    return rows**2 if adjoint in kept else parts * rows * columns
