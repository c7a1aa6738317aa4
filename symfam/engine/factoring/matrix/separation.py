"""From the logarithm of an array density to blocks of statistics and coefficients, with their relations used up."""

from __future__ import annotations

from dataclasses import dataclass, field

import sympy as sp

from symfam.algebra.domains import Finite, Integers, Space
from symfam.algebra.matrix.bilinear import Blocks, Sides, block_size, fold_block, paired, symmetries
from symfam.algebra.matrix.domains import Counts, Entrywise
from symfam.algebra.matrix.expansion import expand, simplified, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    ArrayNode,
    Dot,
    Ones,
    Total,
    Vec,
    is_column,
    is_matrix,
    is_scalar,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    conj,
    diag,
    diagonal,
    dot,
    fill,
    head,
    inner,
    is_complex,
    last,
    outer,
    substitute,
    total,
)
from symfam.algebra.matrix.signs import NONNEGATIVE, has_signs
from symfam.algebra.matrix.single_entry import Shadow, split_array_log
from symfam.algebra.matrix.stick_breaking import sticks
from symfam.algebra.rewrite.forms import linear_form
from symfam.algebra.rewrite.forms import total as form_total
from symfam.engine.factoring.matrix.constraints import constant_part, is_one_hot, unmasked
from symfam.engine.factoring.matrix.validity import radicands, signed_factors
from symfam.records.density import Density
from symfam.records.factorization import Relation


def logarithm(density: Density) -> sp.Expr:
    """The logarithm as a sum. The bars of log|u| go where u is positive, as it may have to be in a density."""
    split, signed = split_array_log(density.expression, density.space), signed_factors(density)
    needed = {*radicands(density.expression), *(signed if len(signed) == 1 and is_scalar(signed[0]) else ())}
    barred = [log.args[0] for log in split.atoms(sp.log) if isinstance(log.args[0], sp.Abs) and not is_complex(log)]
    sides = ((bars, side * bars.args[0]) for bars in barred for side in (1, -1))
    return split.xreplace({bars: u for bars, u in sides if u in needed or has_signs(u, NONNEGATIVE, density.space)})


def two_values(domain: object) -> tuple[sp.Expr, ...] | None:
    """The values of an entry, if it has only two."""
    if isinstance(domain, Counts):
        return (sp.S.Zero, ONE) if domain.total == 1 else None
    entry = domain.entry if isinstance(domain, Entrywise) else None
    paired_up = isinstance(entry, Finite) or (isinstance(entry, Integers) and entry.upper - entry.lower == 1)
    return entry.bounds if entry is not None and paired_up and len(entry.bounds) == 2 else None


def _log_of_picked(expr: sp.Expr, variables: Space, barred: bool = False) -> sp.Expr:
    """A single count picks one entry, so log(x . w) is x . log(w); and likewise for each row of counts."""
    if isinstance(expr, sp.Abs):
        return _log_of_picked(expr.args[0], variables, barred=True)
    if isinstance(expr, Dot) and not is_scalar(expr):
        for cut in range(1, len(expr.args)):
            if is_one_hot(picker := dot(*expr.args[:cut]), variables) and is_matrix(picker):
                return dot(picker, _log_of_picked(dot(*expr.args[cut:]), variables, barred))
    by_rows = isinstance(expr, Dot) and len(expr.args) == 2 and isinstance(expr.args[1], Ones) and is_column(expr)
    if by_rows or (type(expr) is Total and is_column(expr.args[0])):
        for picker in expr.args[0].args if expr.args[0].is_Mul else ():
            if is_one_hot(picker, variables):
                picked = picker * _log_of_picked(expr.args[0] / picker, variables, barred)
                return dot(picked, expr.args[1]) if by_rows else total(picked)
    return sp.log(sp.Abs(expr) if barred else expr)


def on_support(expr: sp.Expr, variables: Space) -> sp.Expr:
    """Any function of an entry with two values is affine in it."""
    for x, domain in variables.entries:
        if isinstance(domain, Counts) and domain.total == 1:
            expr = substitute(expr, {log: _log_of_picked(log.args[0], variables) for log in expr.atoms(sp.log)})
        if values := two_values(domain):
            a, b = values
            rule = {}
            for node in expr.atoms(Total):
                hidden = {part: sp.Dummy() for part in node.args[0].atoms(ArrayNode)}
                entry = node.args[0].xreplace(hidden)
                if type(node) is Total and entry.has(x) and not any(part.has(x) for part in hidden):
                    low, high = (entry.xreplace({x: value}) for value in values)
                    line = (low + (high - low) * (x - a) / (b - a)).xreplace({v: k for k, v in hidden.items()})
                    rule[node] = total(fill(line, x.shape))
            expr = substitute(expr, rule)
    return expr


@dataclass
class BlockSeparation:
    """log f = log_h + sum <coefficient, statistic> - offset + stuck"""

    blocks: Blocks
    log_h: sp.Expr
    offset: sp.Expr
    stuck: sp.Expr
    relations: list[Relation] = field(default_factory=list)
    idle: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    """How many coordinates of a statistic the support holds constant."""
    masked: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    """How many others a known mask switches off."""


def separate(log_density: sp.Expr, density: Density, parameters: frozenset[sp.Symbol]) -> BlockSeparation:
    variables = frozenset(density.variables.symbols)
    expr, back = expand(on_support(log_density, density.variables)), dict[sp.Expr, sp.Expr]()
    for broken in filter(None, [sticks(x, expr) for x in density.variables.symbols]):
        expr, back = substitute(expr, broken.into), back | broken.back
    sides = Sides(variables | frozenset(back), parameters)
    blocks, stuck = sides.separate(expr)
    if stuck != 0 and not is_complex(stuck):
        opened = sp.Add(*(_opened(term, sides, density.space) for term in terms(stuck)))
        blocks, stuck = sides.separate(expand(expr) - stuck + opened)
    still = blocks.pop(ONE, sp.S.Zero)
    fixed = {statistic: blocks.pop(statistic) for statistic in list(blocks) if not sides.without(blocks[statistic])}
    found = BlockSeparation(blocks, sp.S.Zero, sp.S.Zero, stuck)
    _add_still(found, still, sides)
    if stuck == 0:
        _fold_statistics(found, fixed, sides)
        _use_constraints(found, density, sides)
        _use_known_sums(found, sides)
        _fold_coefficients(found, sides)
        _match_symmetries(found, sides)
        _use_masks(found, density)
    found.log_h = simplified(substitute(found.log_h + paired(fixed), back))
    found.blocks = {substitute(statistic, back): coefficient for statistic, coefficient in found.blocks.items()}
    return found


def _add_still(found: BlockSeparation, expr: sp.Expr, sides: Sides) -> None:
    """Terms without a variable."""
    moving, fixed = sp.sift(terms(expand(expr)), sides.without, binary=True)
    found.log_h += sp.Add(*fixed)
    found.offset -= sp.Add(*moving)


def _opened(term: sp.Expr, sides: Sides, space: Space) -> sp.Expr:
    """What the scalar algebra makes of a term, or of the entries under its sum: cos(x - m), (x/s)**3, exp(x - m)."""
    sums = [factor for factor in sp.Mul.make_args(term) if type(factor) is Total and sides.mixes(factor)]
    target = sums[0].args[0] if len(sums) == 1 else term
    shadow = Shadow(space)
    cast = shadow.cast(target)
    inside, outside = ([s for s in cast.free_symbols if on(shadow.restore(s))] for on in (sides.within, sides.without))
    if set(inside) & set(outside):
        return term
    opened = shadow.restore(form_total(linear_form(cast, inside, shadow.region, outside)))
    return substitute(term, {target: opened})


def _fold_statistics(found: BlockSeparation, fixed: Blocks, sides: Sides) -> None:
    """A statistic that is a linear function of another, as x'x is of xx', joins it."""
    for source in (found.blocks, fixed):
        for statistic in sorted(source, key=lambda s: len([n for n in shape_of(s) if n != 1])):
            others = [other for other in found.blocks if other != statistic and not other.has(Vec)]
            folded = (
                others and not statistic.has(Vec) and fold_block(statistic, source[statistic], sides.inside, others)
            )
            if folded:
                del source[statistic]
                for other in others:
                    found.blocks[other] = simplified(found.blocks[other] + folded[other])
    found.blocks = {statistic: coefficient for statistic, coefficient in found.blocks.items() if coefficient != 0}


def _use_constraints(found: BlockSeparation, density: Density, sides: Sides) -> None:
    """What the support holds constant in a statistic is dropped, or else its coefficient is moved to zero."""
    blocks = found.blocks
    for x, domain in density.variables.entries:
        square = outer(x, x) if is_column(x) else None
        if square in blocks and isinstance(domain, Entrywise) and (values := two_values(domain)):
            a, b = values
            on_diagonal = diagonal(blocks[square])
            blocks[square] -= diag(on_diagonal)
            if (linear := simplified(blocks.get(x, 0) + (a + b) * on_diagonal)) != 0:
                blocks[x] = linear
            _add_still(found, -a * b * total(on_diagonal), sides)
            found.idle[square] = x.shape[0]
            found.relations.append(Relation("statistics", x**2, (a + b) * x - a * b))
        if square in blocks and isinstance(domain, Counts) and domain.total == 1:
            blocks[x] = simplified(blocks.get(x, 0) + diagonal(blocks.pop(square)))
            found.relations.append(Relation("statistics", square, diag(x)))
    for statistic in [each for each in blocks if not (is_scalar(each) or each in found.idle or each.has(Vec))]:
        if held := constant_part(statistic, blocks[statistic], density.variables, sides):
            del blocks[statistic]
            if held.coefficient != 0:
                blocks[held.statistic] = held.coefficient
                found.idle |= {held.statistic: held.idle} if held.idle != 0 else {}
            _add_still(found, held.still, sides)
            found.relations.append(held.relation)


def _use_known_sums(found: BlockSeparation, sides: Sides) -> None:
    """If the entries of a coefficient have a fixed sum, the last follows from the others."""
    for statistic, coefficient in list(found.blocks.items()):
        if is_column(statistic) and not sides.without(
            known := simplified(total(fill(coefficient, shape_of(statistic))))
        ):
            del found.blocks[statistic]
            found.blocks[simplified(head(statistic) - last(statistic))] = simplified(head(coefficient))
            found.log_h += known * last(statistic)
            found.relations.append(Relation("coefficients", last(coefficient), known - Total(head(coefficient))))


def _fold_coefficients(found: BlockSeparation, sides: Sides) -> None:
    """A coefficient that is an affine function of others, as -a - b is of a and b, is shared out among their blocks."""
    for statistic in sorted(found.blocks, key=lambda s: -sp.count_ops(found.blocks[s])):
        sole = {}
        for other, coefficient in found.blocks.items():
            if other != statistic and not other.has(Vec) and (part := _sole_part(coefficient, sides)):
                sole[part[0]] = (other, *part[1:])
        coefficient = found.blocks[statistic]
        shares = sole and not statistic.has(Vec) and fold_block(coefficient, statistic, sides.outside, sole)
        if not shares:
            continue
        del found.blocks[statistic]
        found.log_h += shares[ONE]
        for part, (other, scale, shift) in sole.items():
            found.log_h -= inner(shift, shares[part] / scale) if shares[part] != 0 else 0
            found.blocks[simplified(other + shares[part] / scale)] = found.blocks.pop(other)
        _fold_coefficients(found, sides)
        return


def _sole_part(coefficient: sp.Expr, sides: Sides) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """The coefficient as scale * part + shift, with the parameters in `part` alone."""
    moving, fixed = sp.sift(terms(expand(coefficient)), sides.without, binary=True)
    scaled = [
        sp.sift(sp.Mul.make_args(t), lambda f: is_scalar(f) and not sides.without(f), binary=True) for t in moving
    ]
    if len({sp.Mul(*part) for _, part in scaled}) != 1:
        return None
    return sp.Mul(*scaled[0][1]), sp.Add(*(sp.Mul(*scale) for scale, _ in scaled)), sp.Add(*fixed)


def _match_symmetries(found: BlockSeparation, sides: Sides) -> None:
    """Of x y' only the symmetric part counts if its coefficient is symmetric; of z only the real part if it is real."""
    for statistic in [each for each in found.blocks if not each.has(Vec)]:
        kept, coefficient = statistic, found.blocks.pop(statistic)
        if is_complex(coefficient) and (sole := _sole_part(coefficient, sides)) and sole[2] == 0:
            # A known complex factor would hide that the rest is real, so it goes to the statistic.
            factor = sp.factor_terms(sole[1]).as_independent(*sides.outside, as_Add=False)[0]
            if len(symmetries(bare := simplified(coefficient / factor))) > len(symmetries(coefficient)):
                kept, coefficient = conj(factor) * statistic, bare
        for symmetry in symmetries(coefficient):
            kept = kept if symmetry in symmetries(kept) else (kept + symmetry(kept)) / 2
        found.blocks[kept] = coefficient
        if statistic in found.idle:
            found.idle[kept] = found.idle.pop(statistic)


def _use_masks(found: BlockSeparation, density: Density) -> None:
    """A coordinate whose coefficient a known mask holds at zero does not count."""
    for statistic, coefficient in found.blocks.items():
        hollow = found.idle.get(statistic) == shape_of(statistic)[0]
        if (live := unmasked(statistic, coefficient, hollow, density.constants)) is not None:
            found.masked[statistic] = block_size(statistic) - found.idle.get(statistic, 0) - live
