"""The dimension of eta(Theta): the largest rank of the Jacobian in the continuous parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import sympy as sp

from symfam.algebra.claims import presume
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.spans import rank
from symfam.algebra.steps import say
from symfam.errors import Undecided
from symfam.records.density import Density

_MOST_MINORS, _LARGEST_MINOR = 100, 5


def image_dimension(eta: Sequence[sp.Expr], density: Density, members: Region) -> int:
    """A point proves a lower bound. An upper one takes the size of the matrix, or minors that vanish."""
    jacobian = _jacobian(eta, density)
    largest = min(len(eta), len(jacobian))
    found = seen_rank(eta, density, members.typical)
    if found == largest or _minors_vanish(jacobian, found + 1, members):
        return found
    found = seen_rank(eta, density, members.points(sp.Tuple(*eta)))
    claim = say("the natural parameter nowhere fills more than {} dimensions", found)
    if found == largest or _minors_vanish(jacobian, found + 1, members) or presume(claim):
        return found
    raise Undecided("The dimension of the set of natural parameters could not be settled.")


def seen_rank(eta: Sequence[sp.Expr], density: Density, points: Iterable[Balls]) -> int:
    jacobian, best = _jacobian(eta, density), 0
    for at in points:
        values = {slope: compiled(slope)(at) for slope in set().union(*jacobian)}
        if all(value.is_finite() and value.rel_one_accuracy_bits() > 200 for value in values.values()):
            best = max(best, rank([[values[slope] for slope in row] for row in jacobian]))
        if best == min(len(eta), len(jacobian)):
            break
    return best


def _jacobian(eta: Sequence[sp.Expr], density: Density) -> list[list[sp.Expr]]:
    """A row for each parameter that moves something."""
    moving = (parameter for parameter, domain in density.parameters.entries if not domain.discrete)
    rows = ([differentiate(entry, parameter) for entry in eta] for parameter in moving)
    return [row for row in rows if any(slope != 0 for slope in row)]


def _minors_vanish(jacobian: list[list[sp.Expr]], size: int, members: Region) -> bool:
    height, width = len(jacobian), len(jacobian[0])
    if size > _LARGEST_MINOR or math.comb(height, size) * math.comb(width, size) > _MOST_MINORS:
        return False
    return all(
        members.vanishes(_determinant([[row[j] for j in columns] for row in rows]))
        for rows in combinations(jacobian, size)
        for columns in combinations(range(width), size)
    )


def _determinant(rows: list[list[sp.Expr]]) -> sp.Expr:
    """By cofactors and with nothing simplified, since the prover does that far faster than SymPy."""
    if not rows:
        return sp.S.One
    terms = (
        (-1) ** j * entry * _determinant([row[:j] + row[j + 1 :] for row in rows[1:]])
        for j, entry in enumerate(rows[0])
        if entry != 0
    )
    return sp.Add(*terms)
