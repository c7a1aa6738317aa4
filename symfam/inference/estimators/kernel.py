"""A family's log-kernel in index notation, and how it changes when one observation moves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

import sympy as sp

from symfam.algebra.matrix.nodes import ONE, Node, axes, facts_of, shape_of
from symfam.algebra.matrix.rules import is_complex
from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.inference.indexed.arrays import Arrays, Variable
from symfam.inference.indexed.contraction import Program
from symfam.inference.indexed.nodes import Entry, Held, Index, Over, leaves_of, opened, over, rewritten
from symfam.inference.indexed.terms import Term, merged

Change = Callable[[sp.Expr], list[sp.Expr]]
"""A linear operator on functions of an observation. It gives products, so that their Kronecker deltas can act."""


class Kernel:
    """log h + <eta, T> at the observation `row`. `parts` has each entry of eta, or 1, with what it multiplies."""

    def __init__(self, family: Derived, title: str) -> None:
        found, self.title = family.factorization, title
        self.natural, self.support = family.derivation.natural, found.support
        self.space = found.density.constants + found.support
        self.count = sp.Dummy("count", integer=True, positive=True)
        self.program = Program(self.count, None)
        self.variables = [Variable(x, domain, (self.count,)) for x, domain in found.support.entries]
        if any(map(is_complex, self.support.symbols)):
            raise self.refusal("its variables are complex")
        if self.support.condition is not sp.true or self.support.free_symbols & set(self.support.symbols):
            raise self.refusal("its support has a hole, or bounds that tie the variables together")
        self.parts = [(ONE, self._in_entries(found.log_h, ()))]
        for eta, T in zip(self.natural, found.T, strict=True):
            place = [*map(Index, axes(shape_of(T)))]
            self.parts.append((Entry(eta, *place), self._in_entries(T, place)))

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.title} does not serve this family: {reason}.")

    def _in_entries(self, expr: sp.Expr, place: Sequence[Index]) -> sp.Expr:
        def of_the_row(entry: Entry) -> sp.Expr:
            if isinstance(entry.array, Node) and self.moves(entry):
                raise self.refusal(f"{entry.array} is no function of single entries")
            return Entry(entry.array, self.program.row, *entry.subscripts) if self.moves(entry) else entry

        both = (*place, *place)[:2] if len(place) < 2 else place
        return rewritten(Arrays().in_entries(expr, self.support.symbols, *both), of_the_row)

    def moves(self, expr: sp.Basic) -> bool:
        return expr.has(*self.support.symbols)

    def changed(self, change: Change, with_base: bool = True) -> list[Term]:
        """The operator applied to the kernel, in terms that are linear in eta."""
        terms = (
            _standard(Term(entry, (), term).summed_over(*(entry.subscripts if entry != 1 else ())))
            for entry, part in self.parts[not with_base :]
            for term in change(part)
        )
        return [
            term._replace(coefficient=part) for term in merged(terms) for part in sp.Add.make_args(term.coefficient)
        ]


def _standard(term: Term) -> Term:
    """With names for its sums, and an order for the subscripts of a symmetric block, that make equal terms alike."""
    if term.atoms == 1:
        return term
    eta, subscripts = term.atoms.array, term.atoms.subscripts
    if facts_of(eta).self_adjoint:
        subscripts = sorted(subscripts, key=term.summed.__contains__)
    order = sorted(term.summed, key=lambda index: [subscript.has(index) for subscript in subscripts])
    named = {index: Index(index.size, f"_sum{k}") for k, index in enumerate(order)}
    return Term(Entry(eta, *subscripts), tuple(order), term.coefficient).renamed(named)


def derivative_along(x: sp.Symbol, velocity: Change) -> Change:
    """The derivative along a vector field, which `velocity` gives for each entry of x."""

    def derivative(expr: sp.Expr) -> list[sp.Expr]:
        if not expr.has(x):
            return []
        if isinstance(expr, Entry):
            return velocity(expr)
        if isinstance(expr, Over):
            body, index = opened(expr)
            return [over(term, index) for term in derivative(body)]
        leaves = {leaf: sp.Dummy(real=True) for leaf in leaves_of(expr) if leaf.has(x)}
        plain, back = expr.xreplace(leaves), {dummy: leaf for leaf, dummy in leaves.items()}
        return [
            slope.xreplace(back) * term
            for leaf, dummy in leaves.items()
            for slope in sp.Add.make_args(plain.diff(dummy))
            for term in derivative(leaf)
        ]

    return derivative


def difference_by(x: sp.Symbol, step: Callable[[Entry], Sequence[sp.Expr]]) -> Change:
    """The change when one site of x takes a new value. For an entry, `step` gives a delta for its being at that
    site, and its old and new value if it is.

    Only what changes is computed, so the cost for each site is that of its neighbours, and nothing large cancels.
    """

    def difference(expr: sp.Expr) -> list[sp.Expr]:
        leaves = [leaf for leaf in leaves_of(expr) if leaf.has(x)]
        if not leaves:
            return []
        if isinstance(expr, Over):
            body, index = opened(expr)
            return [over(term, index) for term in difference(body)]
        if expr.is_Add:
            return [term for part in expr.args for term in difference(part)]
        if expr.is_Mul:
            choices = product(*([factor, *difference(factor)] for factor in expr.args))
            return [sp.Mul(*choice) for choice in choices][1:]
        if not leaves[1:] and isinstance(leaves[0], Entry):
            here, old, new = step(leaves[0])
            return [here * Held(expr.xreplace({leaves[0]: new}) - expr.xreplace({leaves[0]: old}))]
        return [Held(expr.xreplace({leaf: Held(leaf + sp.Add(*difference(leaf))) for leaf in leaves}) - expr)]

    return difference
