"""The mean of the log-density and the updates as formulas to read: in totals over the sample, and SymPy's own sums."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import sympy as sp

from symfam.algebra.domains import Space, fresh_symbols, symbol_on
from symfam.algebra.matrix.domains import ArrayDomain
from symfam.algebra.matrix.nodes import ONE, Eye
from symfam.constructions.restating import names_in
from symfam.inference.indexed.nodes import Entry, Index, Over, in_order, indices, opened, over, released
from symfam.inference.indexed.terms import Expander, Term, derivative, gathered
from symfam.inference.variational.expectation import Expectation
from symfam.inference.variational.factors import Factor

Shown = Callable[[sp.Expr, Sequence[sp.Expr]], sp.Expr]
"""How an array is written with these subscripts."""


def subscripted(array: sp.Expr, subscripts: Sequence[sp.Expr]) -> sp.Expr:
    if subscripts:
        return sp.IndexedBase(sp.Symbol(str(array)), real=True)[tuple(subscripts)]
    return array if array.is_Symbol else sp.Symbol(str(array), real=True)


class UpdateFormulas:
    """The subscript of the observation is left out. The other indices are named i, j, k, ... and count from 0."""

    def __init__(self, expectation: Expectation) -> None:
        self.joint = joint = expectation.joint
        self._row, self._taken = Index(joint.count, "row"), names_in(joint.known, joint.density.space)
        means = [mean for factor in expectation.factors for mean in factor.means]
        self._local = {symbol for symbol in joint.variables if joint.is_local(symbol)}
        self._local |= {mean for factor in expectation.factors if factor.local for mean in factor.means}
        whole = sp.Add(*(released(term.value) for term in expectation.terms)) - self._log_h()
        terms = gathered(Expander([*means, *self._local]).terms(whole))
        data = joint.density.variables.symbols
        self._terms = [
            term for term in terms if joint.likelihood or term.atoms.has(*means) or not term.atoms.has(*data)
        ]
        parts = [self._split(term) for term in self._terms]
        statistics = [self._each(T) for T in joint.likelihood.factorization.T] if joint.likelihood else []
        summands = sorted(
            sp.ordered({summand for _, summand, _ in parts} - {ONE}),
            key=lambda summand: statistics.index(summand) if summand in statistics else len(statistics),
        )
        self._totals = dict(zip(summands, fresh_symbols("t", len(summands), joint.density.space), strict=True))
        self._in_totals = [
            rest if summand == 1 else rest._replace(atoms=rest.atoms * Entry(self._totals[summand], *place))
            for rest, summand, place in parts
        ]

    def _each(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({symbol: Entry(symbol, self._row) for symbol in self._local})

    def _log_h(self) -> sp.Expr:
        likelihood = self.joint.likelihood
        return over(self._each(likelihood.factorization.log_h), self._row) if likelihood else sp.S.Zero

    def _split(self, term: Term) -> tuple[Term, sp.Expr, list[Index]]:
        """The term without what names its observation; that part, in standard indices; and their common indices."""
        rows = [index for index in term.summed if index.size == self.joint.count]
        if len(rows) != 1 or rows[0] in indices(term.coefficient):
            return term, ONE, []
        each, rest = sp.sift(sp.Mul.make_args(term.atoms), lambda atom: rows[0] in indices(atom), binary=True)
        if not all(atom.has(*self._local) for atom in each) or any(
            entry.array not in self._local and rows[0] in indices(entry) for atom in each for entry in atom.atoms(Entry)
        ):
            return term, ONE, []
        outside = indices(sp.Tuple(*rest, term.coefficient))
        shared, inner = sp.sift([i for i in in_order(each) if i != rows[0]], outside.__contains__, binary=True)
        standard = {rows[0]: self._row} | {index: Index(index.size, f"_total{k}") for k, index in enumerate(shared)}
        summed = tuple(index for index in term.summed if index in outside)
        return Term(sp.Mul(*rest), summed, term.coefficient), over(sp.Mul(*each), *inner).xreplace(standard), shared

    def totals(self, shown: Shown = subscripted) -> dict[sp.Expr, sp.Expr]:
        """What each total sums."""
        found = {}
        for summand, total in self._totals.items():
            place = sorted(indices(summand) - {self._row}, key=str)
            found[self._written(Entry(total, *place), place, shown)] = self._written(summand, place, shown)
        return found

    def mean(self, shown: Shown = subscripted, constant: bool = True) -> sp.Expr:
        terms = (term for term in self._in_totals if constant or term.atoms != 1)
        return sp.Add(*(self._written(term.value, (), shown) for term in terms))

    def update(self, factor: Factor, shown: Shown = subscripted) -> list[tuple[list[sp.Symbol], sp.Expr]]:
        """Each block of the best natural parameter at some subscripts, with those."""
        found = []
        for mean, T in zip(factor.means, factor.law.T, strict=True):
            place = [*map(Index, (*factor.copies, *factor.event(T)))]
            place[: factor.local] = [self._row] * factor.local
            terms = filter(
                None, (derivative(t, mean, place) for t in (self._terms if factor.local else self._in_totals))
            )
            own = place[factor.local :]
            value = sp.Add(*(self._written(term.value, own, shown) for term in terms))
            found.append(
                (
                    [name for name, _ in zip(self._names(), own, strict=False)],
                    sp.expand_mul(value, deep=False) if own or value.has(sp.Sum) else sp.expand_mul(value),
                )
            )
        return found

    def _names(self) -> Iterator[sp.Symbol]:
        names = (letter + (str(turn) if turn else "") for turn in count() for letter in "ijklrs")
        return (sp.Symbol(name, integer=True) for name in names if name not in self._taken)

    def _written(self, expr: sp.Expr, free: Sequence[Index], shown: Shown) -> sp.Expr:
        names = self._names()

        def written(part: sp.Expr) -> sp.Expr:
            if isinstance(part, Over):
                (body, index), name = opened(part), next(names)
                return sp.Sum(written(body.xreplace({index: name})), (name, 0, index.size - 1))
            if isinstance(part, Entry) and isinstance(part.array, Eye):
                return sp.KroneckerDelta(*part.subscripts)
            if isinstance(part, Entry):
                subscripts = [subscript for subscript in part.subscripts if subscript != self._row]
                return shown(part.array if subscripts else self.scalar(part.array), subscripts)
            return part.func(*map(written, part.args)) if part.has(Entry) else part

        return written(released(expr).xreplace(dict(zip(free, names, strict=False))))

    def scalar(self, symbol: sp.Expr) -> sp.Expr:
        """The symbol for one observation's entry of a vector."""
        variable = self.joint.variables.get(symbol)
        return (
            symbol_on(symbol.name, variable.entries) if variable and variable.shape == (self.joint.count,) else symbol
        )

    @property
    def scalars(self) -> Space:
        """The symbols that stand without subscripts."""
        plain = (v for v in self.joint.variables.values() if v.shape in ((), (self.joint.count,)))
        entries = ((self.scalar(v.symbol), v.entries) for v in plain if v.symbol != self.joint.count)
        kept = tuple(entry for entry in entries if not isinstance(entry[1], ArrayDomain))
        return Space(kept, self.joint.density.space.only(symbol for symbol, _ in kept).condition)
