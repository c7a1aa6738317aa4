"""A family's log-kernel in index notation, and how it changes when one observation moves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import sympy as sp

from symfam.algebra.analyze.roots import singularities
from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.nodes import ONE, ArrayNode, axes, facts_of, shape_of
from symfam.algebra.matrix.rules import is_complex
from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.inference.indexed.arrays import Arrays, Variable
from symfam.inference.indexed.contraction import Program
from symfam.inference.indexed.nodes import Entry, Held, Index, Over, delta, leaves_of, opened, over, rewritten
from symfam.inference.indexed.terms import Term, merged

Change = Callable[[sp.Expr], list[sp.Expr]]
"""A linear operator on functions of an observation. It gives products, so that their Kronecker deltas can act."""

# A function of more entries than this is changed in all at once, since its cases triple with each.
_MOST_IN_TURN = 4


class IndexedKernel:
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
        symbols, conditions = set(self.support.symbols), sp.And.make_args(self.support.condition)
        has_joint_condition = any(len(part.free_symbols & symbols) > 1 for part in conditions)
        if has_joint_condition or Space(self.support.entries).free_symbols & symbols:
            raise self.refusal("its support ties the variables together")
        may_have_holes = not has_arrays(self.support) and all(variable.domain.discrete for variable in self.variables)
        if self.support.condition is not sp.true and not may_have_holes:
            raise self.refusal("its support has a hole")
        holes = sp.Piecewise((0, self.support.condition), (-sp.oo, True))
        self.parts = [(ONE, self._in_entries(found.log_h + holes, ()))]
        for eta, T in zip(self.natural, found.T, strict=True):
            place = [*map(Index, axes(shape_of(T)))]
            self.parts.append((Entry(eta, *place), self._in_entries(T, place)))

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.title} does not serve this family: {reason}.")

    def _in_entries(self, expr: sp.Expr, place: Sequence[Index]) -> sp.Expr:
        def of_the_row(entry: Entry) -> sp.Expr:
            if isinstance(entry.array, ArrayNode) and self.moves(entry):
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


def difference_by(x: sp.Symbol, site: Sequence[Index], new: Callable[[Entry], sp.Expr]) -> Change:
    """The change when one site of x takes another value, at which each of its entries is `new`.

    Only what changes is computed, so the cost for each site is that of its neighbours, and nothing large cancels.
    """

    def is_at(entry: Entry, place: Sequence[sp.Expr] = site) -> sp.Expr:
        return sp.Mul(*(delta(i.size, a, b) for i, a, b in zip(site, place, entry.subscripts[1:], strict=False)))

    def in_turn(expr: sp.Expr, entries: Sequence[Entry]) -> Iterator[sp.Expr]:
        """One entry changes after another. An earlier one has changed only if it is at the same site."""
        for k, entry in enumerate(entries):
            change = expr.xreplace({entry: new(entry)}) - expr
            shared = [(other, is_at(other, entry.subscripts[1:])) for other in entries[:k]]
            cases = ([(ONE, {}), (same, {other: new(other)}), (-same, {})] for other, same in shared if same != 0)
            for case in product(*cases):
                changed = change.xreplace({old: value for _, rule in case for old, value in rule.items()})
                yield sp.Mul(is_at(entry), *(weight for weight, _ in case), Held(changed))

    def moved(leaf: sp.Expr) -> sp.Expr:
        if isinstance(leaf, Entry):  # A sum of plain products is spared the checks of a compiled formula.
            return Held(leaf + is_at(leaf) * new(leaf) - is_at(leaf) * leaf)
        return Held(leaf + sp.Add(*difference(leaf)))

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
        if all(isinstance(leaf, Entry) for leaf in leaves):
            if not leaves[1:]:
                leaf, (row, *rest) = leaves[0], leaves[0].subscripts
                old = Entry(x, row, *site, *rest[len(site) :])
                return [is_at(leaf) * Held(expr.xreplace({leaf: new(leaf)}) - expr.xreplace({leaf: old}))]
            # A change that may be infinite cannot be switched off by a factor of zero.
            if len(leaves) <= _MOST_IN_TURN and not [*singularities(expr)]:
                return [*in_turn(expr, leaves)]
        return [Held(expr.xreplace({leaf: moved(leaf) for leaf in leaves}) - expr)]

    return difference
