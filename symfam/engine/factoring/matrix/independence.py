"""Proofs that blocks have no affine relation, whatever the sizes are. Blocks in different symbols have none.

Functions of one entry are independent if they are so as scalar functions. Products of arrays are independent if
they differ in their degrees, since a relation must survive when each symbol is scaled.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import sympy as sp
from flint import arb

from symfam.algebra.domains import Finite, Integers, Reals, Space
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.matrix.bilinear import block_size
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Complex,
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
)
from symfam.algebra.matrix.expansion import simplified, terms
from symfam.algebra.matrix.nodes import (
    ArrayNode,
    Dot,
    Inv,
    LogDet,
    Total,
    Trace,
    Transposed,
    is_column,
    is_definite,
    is_matrix,
    is_scalar,
    is_square,
)
from symfam.algebra.matrix.rules import adjoint, conj, dot, head, is_complex, last, outer, split, transposed
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.matrix.stick_breaking import sticks
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.spans import RowReduction
from symfam.errors import Undecided

Degrees = frozenset[tuple[sp.Expr, sp.Expr]]


def are_independent(blocks: Sequence[sp.Expr], space: Space, constrained: Collection[sp.Expr] = ()) -> bool:
    """Whether it is proved that all the coordinates which their symmetries leave are affinely independent.

    A known matrix is taken to have independent columns. Of a `constrained` block, the constant part is left out.
    """
    own = set(space.symbols)
    if space.condition is not sp.true or space.free_symbols & own:
        return False
    bare = [_bare(block, own) for block in blocks]
    groups = sp.utilities.iterables.connected_components(
        (range(len(bare)), [(i, j) for i, a in enumerate(bare) for j, b in enumerate(bare) if a.has(*_in(b, own))])
    )
    for group in ([bare[k] for k in group] for group in groups):
        part = space.only(sp.Tuple(*group).free_symbols)
        rules = (_of_low_degree,) if set(group) & set(constrained) else (_on_a_surface, _by_degrees, _by_entries)
        if not part.entries or not any(rule(group, part) for rule in rules):
            return False
    return True


def _in(expr: sp.Expr, own: set[sp.Symbol]) -> set[sp.Symbol]:
    return expr.free_symbols & own


def _bare(block: sp.Expr, own: set[sp.Symbol]) -> sp.Expr:
    """Without a shift and a numerical factor."""
    moving = [term for term in terms(block) if _in(term, own)]
    return moving[0].as_coeff_Mul()[1] if len(moving) == 1 else block


def _most_columns(matrix: sp.Expr) -> sp.Expr:
    return transposed(head(transposed(matrix)))


def _of_low_degree(blocks: Sequence[sp.Expr], space: Space) -> bool:
    """x and x x* on a sphere, where they are spherical harmonics; or where each entry has two values or each row
    one count, so that products of distinct ones are independent. Or a correlation matrix, which fills an open set."""
    x, domain = space.entries[0]
    if isinstance(domain, Sphere | Correlation):
        known = {x, outer(x, x) if isinstance(domain, Sphere) else LogDet(x)}
    elif isinstance(domain, Counts) and domain.total == 1 and is_matrix(x):
        known = {_most_columns(x), outer(x, x)}
    elif all(isinstance(d, Entrywise) and d.discrete and is_column(s) for s, d in space.entries):
        known = {*space.symbols, *(outer(a, b) for a in space.symbols for b in space.symbols)}
        if len({frozenset((*block.free_symbols, is_column(block))) for block in blocks}) < len(blocks):
            return False
    else:
        return False
    return len(set(blocks)) == len(blocks) and set(blocks) <= known


def _on_a_surface(blocks: Sequence[sp.Expr], space: Space) -> bool:
    """The coordinates of the sphere, of the simplex and of counts, and their logarithms."""
    x, domain = space.entries[0]
    known: list[set[sp.Expr]] = [{x}] if isinstance(domain, Sphere) else []
    if isinstance(domain, Simplex | Counts) and is_column(x):
        known.append({head(x)})
    if isinstance(domain, Simplex | Counts) and is_matrix(x):
        known.append({_most_columns(x)})
    if isinstance(domain, Correlation):
        known.append({LogDet(x)})
    if isinstance(domain, Simplex):
        known.append({sp.log(x)})
    if isinstance(domain, Simplex) and is_column(x):
        known.append({simplified(head(sp.log(x)) - last(sp.log(x)))})
        if broken := sticks(x, sp.Add(*blocks)):
            known.append(set(broken.back.values()))
    return len(set(blocks)) == len(blocks) and any(set(blocks) <= each for each in known)


def _by_entries(blocks: Sequence[sp.Expr], space: Space) -> bool:
    """A minor of the values of the scalar functions is certainly not zero."""
    x, domain = space.entries[0]
    functions = sp.Tuple(*(block.args[0] if type(block) is Total else block for block in blocks))
    entry = domain.entry if isinstance(domain, Entrywise) else domain
    if isinstance(entry, ArrayDomain) or functions.free_symbols != {x} or functions.has(ArrayNode, sp.I):
        return False
    if sp.Tuple(*entry.bounds).free_symbols:
        return False
    shadow = Shadow(space)
    cast = [shadow.cast(function) for function in (sp.S.One, *functions)]
    points = witnesses(shadow.region, cast)
    return certain_rank([compiled(function)(at) for function in cast] for at in points) == len(cast)


def witnesses(region: Region, functions: Sequence[sp.Expr]) -> Iterator[Balls]:
    """Points at which a minor may show that it is not zero: typical ones first, and the features last."""
    yield from (*region.typical, *region.spread)
    yield from region.explorer.points(sp.Add(*functions, evaluate=False), region.typical[:2])


def certain_rank(rows: Iterable[list[arb]]) -> int:
    """The size of a minor that is certainly not zero. Rows are read until it is as large as it can be."""
    elimination, found = RowReduction(), 0
    for index, row in enumerate(rows):
        with suppress(Undecided):  # A row whose digits ran out adds nothing.
            found += all(value.is_finite() for value in row) and elimination.add(index, row) is None
        if found == len(row):
            break
    return found


def _by_degrees(blocks: Sequence[sp.Expr], space: Space) -> bool:
    own, grades = set(space.symbols), list[object]()
    for x, domain in space.entries:
        entry = domain.entry if isinstance(domain, Entrywise) else domain
        # What is linear in x and vanishes on a grid vanishes everywhere.
        linear = (dict(_degrees(block, own) or ()).get(x) == 1 for block in blocks if block.has(x))
        grid = isinstance(entry, Integers | Finite) and len(set(entry.bounds)) > 1 and all(linear)
        if not (grid or isinstance(entry, Reals | Complex | PositiveDefinite | Symmetric)):
            return False
    for block in blocks:
        if isinstance(block, sp.log | LogDet) and len(_in(block, own)) == 1:
            inner = block.args[0]
            if (
                (is_complex(inner) and not is_definite(inner))
                or not _degrees(inner, own)
                or not (inner in own or is_scalar(inner))
            ):
                return False
            grades.append(_in(block, own).pop())
            continue
        degrees, mirrored = _degrees(block, own), _degrees(conj(block), own)
        if not degrees or not _spans(block, own, degrees != mirrored):
            return False
        grades.append(frozenset({degrees, mirrored}))
    return len(set(grades)) == len(grades)


def _degrees(expr: sp.Expr, own: set[sp.Symbol]) -> Degrees | None:
    """Of a product, in each symbol and in its conjugate. A product of positive arrays is positive, and so not zero."""
    found: Counter[sp.Expr] = Counter()

    def count(part: sp.Expr, power: sp.Expr) -> bool:
        if not _in(part, own):
            return part.is_Symbol
        if part.is_Symbol or isinstance(part, sp.conjugate):
            found[next(iter(part.free_symbols)) if is_definite(part) else part] += power
            return part.is_Symbol or part.args[0].is_Symbol
        if isinstance(part, Inv):
            return is_definite(part) and count(part.args[0], -power)
        if part.is_Pow:
            return part.exp.is_Integer and count(part.base, power * part.exp)
        if isinstance(part, Transposed) or part.is_Mul or type(part) in (Dot, Total, Trace):
            return all(count(arg.args[0] if isinstance(arg, Transposed) else arg, power) for arg in part.args)
        return False

    return frozenset(item for item in found.items() if item[1]) if count(expr, sp.S.One) else None


def _spans(block: sp.Expr, own: set[sp.Symbol], turns: bool) -> bool:
    """Whether a product takes values in every direction. It `turns` if the phase of a symbol changes its own."""
    if is_scalar(block):
        return turns or conj(block) == block
    word = split(block)[1]
    factors = list(word.args) if isinstance(word, Dot) else [word]
    if len(factors) > 1:  # A definite factor may be held at the identity.
        factors = [factor for factor in factors if not is_definite(factor)]
    symbols = [_symbol(factor) for factor in factors]
    if not 0 < len(factors) <= 2 or not all(symbol.is_Symbol for symbol in symbols):
        return False
    if sp.expand(block_size(dot(*factors)) - block_size(block)) != 0:
        return False
    first, second = factors[0], factors[-1]
    if not set(symbols) <= own:
        tall = isinstance(first, Transposed) and is_matrix(first) and not is_square(first)
        return tall and symbols[1] in own and not is_complex(block)
    return len(set(symbols)) == len(symbols) or second in (transposed(first), adjoint(first))


def _symbol(factor: sp.Expr) -> sp.Expr:
    return _symbol(factor.args[0]) if isinstance(factor, Transposed | sp.conjugate | Inv) else factor
