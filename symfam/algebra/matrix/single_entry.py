"""One entry of an array expression as a scalar expression, on which the scalar algebra can work."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symfam.algebra.domains import Domain, Integers, Reals, Space, symbol_on
from symfam.algebra.length import size
from symfam.algebra.matrix.domains import ArrayDomain, Counts, Entrywise, Simplex
from symfam.algebra.matrix.expansion import is_manageable, simplified, vanishes
from symfam.algebra.matrix.nodes import (
    ONE,
    ArrayNode,
    ArraySymbol,
    Det,
    Dot,
    Fixed,
    LogDet,
    Ones,
    Prod,
    Total,
    is_column,
    shape_of,
)
from symfam.algebra.matrix.rules import conj, cumsum, fill, is_complex, logdet, ones, rebuild, substitute, total
from symfam.algebra.matrix.special import DimensionFunction, log_bessel
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.logarithms import exponential, split_log
from symfam.algebra.rewrite.tidy import tidy

KINKS = (
    *(sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.Max, sp.Min, sp.arg),
    *(sp.Piecewise, sp.Heaviside, sp.KroneckerDelta),
)


class Shadow:
    """Each array and each node gets a scalar that stands in for it, on a domain that holds all its values."""

    def __init__(self, space: Space) -> None:
        self._domains = dict(space.entries)
        self._entries: dict[sp.Symbol, Domain] = {}
        self._stand_ins: dict[sp.Expr, sp.Symbol] = {}
        self._has_atoms = False

    def cast(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, Ones):
            return ONE
        if expr.is_Symbol or isinstance(expr, ArrayNode | DimensionFunction | sp.Sum):
            if expr not in self._stand_ins:
                domain = self._domain(expr)
                domain = domain.xreplace({bound: self.cast(bound) for bound in domain.bounds})
                plain = expr.is_Symbol and not isinstance(expr, ArraySymbol)
                self._stand_ins[expr] = expr if plain else symbol_on(f"_entry{len(self._stand_ins)}", domain)
                self._entries[self._stand_ins[expr]] = domain
            return self._stand_ins[expr]
        return expr.func(*map(self.cast, expr.args)) if expr.args else expr

    def _domain(self, expr: sp.Expr) -> Domain:
        domain = self._domains.get(expr)
        if isinstance(expr, Dot) and is_column(expr) and expr == cumsum(ones(shape_of(expr))):
            return Integers(ONE, shape_of(expr)[0])
        if isinstance(domain, Simplex):
            return Reals(sp.S.Zero, ONE)
        if isinstance(domain, Counts):
            return Integers(sp.S.Zero, domain.total)
        domain = domain.entry if isinstance(domain, Entrywise) else domain
        if domain is None or isinstance(domain, ArrayDomain) or any(map(is_complex, domain.bounds)):
            if _is_whole(expr):
                return Integers(ONE if expr.is_positive else sp.S.Zero if expr.is_nonnegative else -sp.oo)
            # A sum of squares is zero only on a null set, unless it holds whole numbers or is flat somewhere.
            lattice = any(self._domains[s].discrete for s in expr.free_symbols if s in self._domains)
            lumpy = not expr.is_Symbol and (lattice or expr.has(*KINKS))
            self._has_atoms |= lumpy
            return Reals(sp.S.Zero, lower_open=bool(expr.is_positive) or not lumpy) if expr.is_nonnegative else Reals()
        return domain

    @property
    def space(self) -> Space:
        return Space(tuple(self._entries.items()))

    @property
    def region(self) -> Region:
        """A claim may fail at single values of a stand-in, unless what it stands for takes some with positive mass."""
        return Region(self.space).everywhere if self._has_atoms else Region(self.space)

    def restore(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace({stand_in: original for original, stand_in in self._stand_ins.items()})


def _is_whole(expr: sp.Expr) -> bool:
    return bool(expr.args[0].is_integer if isinstance(expr, Total) else expr.is_integer)


def entry_by_entry(work: Callable[[sp.Expr, Region], sp.Expr], expr: sp.Expr, space: Space) -> sp.Expr:
    """Apply one of the scalar rewrites to each entry."""
    shadow = Shadow(space)
    cast = shadow.cast(expr)
    return fill(shadow.restore(work(cast, shadow.region)), shape_of(expr))


def polished(expr: sp.Expr, space: Space) -> sp.Expr:
    """`simplified`, and then tidied entry by entry where that is shorter."""

    def tidied(part: sp.Expr) -> sp.Expr:
        if isinstance(part, ArrayNode):
            return part if isinstance(part, Fixed) else rebuild(part, [*map(tidied, part.args)])
        if not part.args or is_complex(part) or part.has(sp.Piecewise, sp.Sum):
            return part
        part = substitute(part, {node: tidied(node) for node in part.atoms(ArrayNode)})
        if not any(inner.args[0].has(sp.Add) for inner in part.atoms(sp.Pow, sp.log, sp.exp)):
            return part
        return min(part, entry_by_entry(tidy, part, space), key=size)

    if not is_manageable(expr):
        return expr
    once = simplified(expr)
    return once if (better := tidied(once)) == once else min(better, simplified(better), key=size)


def split_array_log(expr: sp.Expr, space: Space) -> sp.Expr:
    """log|expr| as a sum, without multiplying anything out."""
    if expr.is_Mul:
        return sp.Add(*(split_array_log(factor, space) for factor in expr.args))
    if isinstance(expr, sp.exp):
        return expr.args[0]
    if expr.is_Pow:
        return expr.exp * split_array_log(expr.base, space)
    if isinstance(expr, Prod):
        return total(fill(split_array_log(expr.args[0], space), shape_of(expr.args[0])))
    if isinstance(expr, Det):
        return logdet(expr.args[0])
    if isinstance(expr, sp.besseli) and expr.args[1].is_nonnegative:
        order, argument = expr.args
        return log_bessel(order, argument**2) + order * split_array_log(argument, space)
    if isinstance(expr, sp.Abs) and not is_complex(expr):
        return split_array_log(expr.args[0], space)
    if is_complex(expr):  # The logarithms of a number and of its conjugate would not add up on the negative axis.
        return sp.log(expr) if vanishes(expr - conj(expr)) else sp.log(expr * conj(expr)) / 2
    if expr.is_Add and any(power.base.is_Add for e in expr.atoms(sp.exp) for power in e.args[0].atoms(sp.Pow)):
        return sp.log(sp.Abs(expr))  # To take a far bump out as a factor would leave terms that overflow.
    shadow = Shadow(space)
    cast = shadow.cast(expr)
    return shadow.restore(split_log(cast, shadow.region))


def array_exponential(logarithm: sp.Expr) -> sp.Expr:
    """exp(logarithm), with determinants, products and powers put back."""

    def undone(node: sp.Expr) -> sp.Expr:
        if isinstance(node, LogDet):
            return sp.log(Det(*node.args))
        inner = exponential(node.args[0])
        return node if inner.has(sp.exp) else sp.log(Prod(inner))

    nodes = [node for node in logarithm.atoms(LogDet, Total) if not isinstance(node, Prod)]
    return exponential(logarithm.xreplace({node: undone(node) for node in nodes}))
