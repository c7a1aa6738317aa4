"""Signs of array expressions, by proof alone: from their form, or from the scalar algebra of one entry."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.conditions import Above, AtLeast, Definite
from symfam.algebra.matrix.domains import Complex
from symfam.algebra.matrix.expansion import simplified, terms
from symfam.algebra.matrix.nodes import SCALAR, Det, Dot, Inv, Prod, Total, Window, is_column, is_definite
from symfam.algebra.matrix.rules import adjoint, head, is_complex, last, split
from symfam.algebra.matrix.single_entry import Shadow

POSITIVE, NONNEGATIVE, NONZERO = frozenset({1}), frozenset({0, 1}), frozenset({-1, 1})


def has_signs(expr: sp.Expr, signs: frozenset[int], space: Space, everywhere: bool = False) -> bool:
    """Whether it is proved that every entry has one of the signs, which include 1: off a null set, or `everywhere`."""
    if everywhere:  # A quadratic form, or a sum of squares, counts as positive though it has a zero.
        doubtful = (node for node in expr.atoms(Dot, Total) if not all(s.is_positive for s in node.free_symbols))
        expr = expr.xreplace({node: sp.Dummy(real=True) for node in doubtful})
    if expr.is_positive or (expr.is_nonnegative and 0 in signs) or (expr.is_negative and -1 in signs):
        return True
    if not everywhere and _by_form(expr, signs, space):
        return True
    expr, space = _with_moduli(expr, space)
    if is_complex(expr):
        return False
    shadow = Shadow(space)
    cast = shadow.cast(expr)
    return (shadow.region.everywhere if everywhere else shadow.region).has_signs(cast, signs)


def _by_form(expr: sp.Expr, signs: frozenset[int], space: Space) -> bool:
    if expr.is_Mul or isinstance(expr, Prod):
        return all(has_signs(factor, signs, space) for factor in expr.args)
    if expr.is_Pow and expr.exp.is_real:
        return has_signs(expr.base, POSITIVE, space)
    if type(expr) is Total:
        return has_signs(expr.args[0], signs - {-1}, space)
    if isinstance(expr, Det):
        return is_positive_definite(expr.args[0], space)
    if isinstance(expr, sp.hyper) and len(expr.ap) == len(expr.bq) == 1:  # Kummer's integral of a positive function.
        return has_signs(expr.ap[0], POSITIVE, space) and has_signs(expr.bq[0] - expr.ap[0], NONNEGATIVE, space)
    if isinstance(expr, sp.besseli):
        return has_signs(expr.args[0] + 1, POSITIVE, space) and has_signs(expr.args[1], POSITIVE, space)
    return False


def _with_moduli(expr: sp.Expr, space: Space) -> tuple[sp.Expr, Space]:
    """A complex number that enters only through its modulus is replaced by that."""
    for z, domain in space.entries:
        if domain == Complex(SCALAR):
            modulus = sp.Symbol(f"_modulus_{z.name}", nonnegative=True)
            rule = {sp.conjugate(z): modulus**2 / z}
            if not expr.xreplace(rule).has(z):
                line = (modulus, Reals(sp.S.Zero, lower_open=False))
                entries = tuple(line if s == z else (s, d.xreplace(rule)) for s, d in space.entries)
                expr, space = expr.xreplace(rule), Space(entries)
    return expr, space


def is_positive_definite(matrix: sp.Expr, space: Space) -> bool:
    """Whether it is a definite matrix plus squares, each with a positive weight."""
    parts = [split(term) for term in terms(matrix)]
    definite = [is_definite(a) or (isinstance(a, Inv) and is_positive_definite(a.args[0], space)) for _, a in parts]
    return any(definite) and all(
        (strict or _is_square_of_something(array)) and has_signs(weight, POSITIVE if strict else NONNEGATIVE, space)
        for (weight, array), strict in zip(parts, definite, strict=True)
    )


def _is_square_of_something(array: sp.Expr) -> bool:
    """B' B, or B' P B with P definite."""
    if not isinstance(array, Dot):
        return False
    half, odd = divmod(len(array.args), 2)
    mirrored = all(adjoint(array.args[k]) == array.args[-1 - k] for k in range(half))
    return mirrored and (not odd or is_definite(array.args[half]))


def always(condition: sp.Basic, space: Space) -> bool:
    """Whether a statement about arrays is proved on the whole space."""
    if condition is sp.true or condition in sp.And.make_args(space.condition):
        return True
    if isinstance(condition, sp.And):
        return all(always(part, space) for part in condition.args)
    if isinstance(condition, sp.Or):
        return any(always(part, space) for part in condition.args)
    if isinstance(condition, Definite):
        return is_positive_definite(condition.args[0], space) or is_positive_definite(
            simplified(condition.args[0]), space
        )
    if isinstance(condition, Above):
        return _exceeds(condition.args[0], condition.args[1], not isinstance(condition, AtLeast), space)
    if isinstance(condition, sp.Gt | sp.Lt | sp.Ge | sp.Le):
        return _exceeds(condition.gts, condition.lts, isinstance(condition, sp.Gt | sp.Lt), space)
    return False


def _exceeds(larger: sp.Expr, smaller: sp.Expr, strictly: bool, space: Space) -> bool:
    margin, signs = larger - smaller, POSITIVE if strictly else NONNEGATIVE
    if is_column(margin) and margin.has(Window):  # It may have been pieced together from its head and last entry.
        pieces = (simplified(piece(margin)) for piece in (head, last))
        if all(has_signs(piece, signs, space) for piece in pieces):
            return True
    return any(has_signs(form, signs, space) for form in dict.fromkeys((margin, simplified(margin))))
