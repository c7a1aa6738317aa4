"""The coordinates of a block that do not count: those that the support holds constant, or a mask switches off."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.bilinear import Sides, symmetries
from symfam.algebra.matrix.domains import Counts, is_mask
from symfam.algebra.matrix.expansion import expand, simplified, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    Diag,
    Diagonal,
    Dot,
    Eye,
    Total,
    Trace,
    Transposed,
    Window,
    is_column,
    is_matrix,
    is_scalar,
    is_square,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    adjoint,
    diag,
    diagonal,
    dot,
    entrywise,
    eye,
    fill,
    head,
    inner,
    is_leaf,
    last,
    ones,
    split,
    total,
    trace,
    transposed,
)
from symfam.records.factorization import Relation


class ConstrainedBlock(NamedTuple):
    """A block's term is <coefficient, statistic> + still. The `idle` coordinates have the coefficient zero."""

    statistic: sp.Expr
    coefficient: sp.Expr
    still: sp.Expr
    relation: Relation
    idle: sp.Expr = sp.S.Zero


def constant_part(statistic: sp.Expr, coefficient: sp.Expr, variables: Space, sides: Sides) -> ConstrainedBlock | None:
    """The block without what is constant in it: its diagonal, its trace, its sums along an axis, or its sum."""
    rows, columns = shape = shape_of(statistic)
    coefficient = fill(coefficient, shape)

    def known(part: sp.Expr) -> sp.Expr | None:
        return None if sides.within(value := simplified(part)) else value

    if is_matrix(statistic) and is_square(statistic) and adjoint in symmetries(statistic):
        own = diagonal(coefficient)
        if (value := known(_diagonal_on(statistic, variables))) is not None:
            relation = Relation("statistics", Diagonal(statistic), value)
            return ConstrainedBlock(statistic, simplified(coefficient - diag(own)), inner(own, value), relation, rows)
        if (value := known(trace(statistic))) is not None:
            relation = Relation("statistics", Trace(statistic), value)
            return ConstrainedBlock(
                statistic, simplified(coefficient - last(own) * eye(rows)), last(own) * value, relation, ONE
            )
    if is_matrix(statistic) and transposed not in symmetries(statistic):
        for turn in (lambda matrix: matrix, transposed):
            across = shape_of(turn(statistic))[1]
            if (value := known(dot(turn(statistic), sums := ones((across, ONE))))) is not None:
                most, final = transposed(Window(across - 1, across, sp.S.Zero)), transposed(last(eye(across)))
                own = dot(turn(coefficient), final)
                rest = dot(turn(coefficient), most) - dot(own, ones((ONE, across - 1)))
                relation = Relation("statistics", Dot(turn(statistic), sums), value)
                return ConstrainedBlock(dot(turn(statistic), most), simplified(rest), inner(own, value), relation)
    if (value := known(total(statistic))) is None:
        return None
    if is_column(statistic):
        rest, relation = head(coefficient) - last(coefficient), value - Total(head(statistic))
        still = inner(last(coefficient), value)
        return ConstrainedBlock(
            head(statistic), simplified(rest), still, Relation("statistics", last(statistic), relation)
        )
    corner = dot(last(eye(rows)), coefficient, transposed(last(eye(columns))))
    relation = Relation("statistics", Total(statistic), value)
    return ConstrainedBlock(statistic, simplified(coefficient - corner), inner(corner, value), relation, ONE)


def is_one_hot(array: sp.Expr, variables: Space) -> bool:
    """Whether it is a single count, or some rows of single counts."""
    if isinstance(array, Dot) and len(array.args) == 2 and isinstance(array.args[0], Window) and is_matrix(array):
        array = array.args[1]
    return array in variables.symbols and isinstance(domain := variables[array], Counts) and bool(domain.total == 1)


def _diagonal_on(matrix: sp.Expr, variables: Space) -> sp.Expr:
    if isinstance(matrix, Dot) and matrix.args[1:] == (Transposed(matrix.args[0]),) and is_matrix(matrix.args[0]):
        return ONE if is_one_hot(matrix.args[0], variables) else diagonal(matrix)
    return diagonal(matrix) if is_leaf(matrix) else entrywise(diagonal, matrix)


def unmasked(statistic: sp.Expr, coefficient: sp.Expr, hollow: bool, constants: Space) -> sp.Expr | None:
    """How many coordinates of the coefficient are left by the masks that multiply it, if any does."""
    masks = [symbol for symbol, domain in constants.entries if is_mask(domain)]
    forms, pattern = {*masks, *map(transposed, masks)}, set()
    if is_scalar(statistic) or not coefficient.has(*masks):
        return None
    for array in (split(term)[1] for term in terms(expand(coefficient))):
        if isinstance(array, Diag | Eye) or any(isinstance(factor, Eye) for factor in array.args):
            pattern |= set() if hollow else {eye(shape_of(array)[0])}
        elif factors := [f.as_base_exp()[0] for f in sp.Mul.make_args(array) if f.as_base_exp()[0] in forms]:
            pattern.add(sp.Mul(*factors))
        else:
            return None
    if not sp.Tuple(*pattern).has(*masks):
        return None
    live = sp.Heaviside(sp.Add(*pattern), 0, evaluate=False)
    if transposed not in symmetries(statistic):
        return Total(live)
    return (Total(live) + (-1 if hollow else 1) * Trace(live)) / 2
