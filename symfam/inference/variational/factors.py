"""The factors of q, each read off the terms of the log-density in which its variables stand.

An axis along which no term ties two entries together holds independent copies of a factor. The other axes belong to
one copy, so that every dependence within a variable is kept.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symfam.algebra.domains import Integers, Space, symbol_on
from symfam.algebra.length import size
from symfam.algebra.matrix.domains import ArrayDomain
from symfam.algebra.matrix.nodes import ONE, axes, facts_of, shape_of
from symfam.algebra.matrix.rules import total
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import generic_points
from symfam.algebra.rewrite.forms import indicator
from symfam.algebra.rewrite.spans import Span
from symfam.algebra.steps import plain
from symfam.constructions.restating import names_in, unused
from symfam.errors import InputError, Undecided
from symfam.inference.indexed.arrays import Arrays, Variable
from symfam.inference.indexed.nodes import Entry, Index, indices, over
from symfam.inference.indexed.terms import Term
from symfam.inference.variational.joint import Joint, cannot_be_local
from symfam.inference.variational.laws import ArrayFactorLaw, FactorLaw, ScalarFactorLaw
from symfam.inference.variational.separation import described, not_conjugate


class Factor:
    """q of some `variables`: one member of `law` for each place along the `plates`, which are axes of each variable.

    `means` are symbols for the means of T. Their subscripts are those of the plates, and then of the statistic.
    """

    def __init__(
        self, joint: Joint, symbols: Sequence[sp.Symbol], terms: Sequence[Term], timeout: float | None
    ) -> None:
        self.variables = [joint.variables[symbol] for symbol in symbols]
        self.symbols, self.name = tuple(symbols), ", ".join(map(str, symbols))
        self._joint, own = joint, [term for term in terms if term.atoms.has(*symbols)]
        for symbol in symbols:
            if joint.variables[symbol].shape[joint.is_local(symbol) :] and not any(t.atoms.has(symbol) for t in own):
                raise InputError(f"The density does not depend on {symbol}.")
        self.plates = self._independent_axes(own)
        self.copies = tuple(self.variables[0].shape[axis] for axis in self.plates)
        self.local = 0 in self.plates and joint.is_local(symbols[0])
        self.merged: dict[sp.Symbol, tuple[sp.Expr, ...]] = {}
        """The sizes of the two axes that each of these sizes runs through, where a matrix is taken as one vector."""
        self._statistics: dict[sp.Expr, dict[sp.Expr, sp.Expr]] = {}
        self._elements = {variable.symbol: self._element(variable, own) for variable in self.variables}
        self.elements = {symbol: element.symbol for symbol, element in self._elements.items()}
        self.law = self._law(own, timeout)
        self.means = tuple(sp.Symbol(f"E[{_named(statistic)}]", real=True) for statistic in self.law.T)

    def event(self, block: sp.Expr) -> tuple[sp.Expr, ...]:
        """The axes of a statistic of one copy."""
        return tuple(part for whole in axes(shape_of(block)) for part in self.merged.get(whole, (whole,)))

    def _atoms(self, term: Term) -> list[tuple[sp.Expr, Entry]]:
        """The term's functions of this factor's variables, each with its entry. A square counts twice."""
        found = []
        for atom in sp.Mul.make_args(term.atoms):
            if atom.has(*self.symbols):
                entry = next(entry for entry in atom.atoms(Entry) if entry.has(*self.symbols))
                base, power = atom.as_base_exp()
                found += [(entry, entry)] * int(power) if base == entry and power in range(2, 9) else [(atom, entry)]
        return sorted(found, key=lambda pair: (sp.default_sort_key(pair[1].array), pair[0] != pair[1]))

    def _others(self, term: Term) -> sp.Expr:
        return sp.Mul(*(atom for atom in sp.Mul.make_args(term.atoms) if not atom.has(*self.symbols)))

    def _independent_axes(self, terms: Sequence[Term]) -> tuple[int, ...]:
        def is_plate(axis: int) -> bool:
            places = ({entry.subscripts[axis : axis + 1] for _, entry in self._atoms(term)} for term in terms)
            sizes = {variable.shape[axis] for variable in self.variables}
            return len(sizes) == 1 and all(len(found) == 1 and () not in found for found in places)

        return tuple(filter(is_plate, range(min(variable.separable for variable in self.variables))))

    def _element(self, variable: Variable, terms: Sequence[Term]) -> Variable:
        """One copy of the variable."""
        left = [length for axis, length in enumerate(variable.shape) if axis not in self.plates]
        if not set(range(len(variable.copies))) <= set(self.plates):
            raise not_conjugate(
                variable.symbol, [variable.symbol], "Its complete conditional ties its copies together."
            )
        domain = variable.slice_domain(self.plates)
        if len(left) == 2 and variable.separable == len(variable.shape) and len(self.variables) == 1:
            # Any two entries of the matrix may be correlated, so that it is one long vector.
            length = symbol_on(unused(f"size_{variable.symbol}", names_in(self._joint.known)), Integers(ONE))
            self.merged[length], domain = tuple(left), replace(domain, shape=(length, ONE))
        return Variable(symbol_on(variable.symbol.name, domain), domain)

    def _statistic(self, term: Term) -> tuple[sp.Expr, tuple[sp.Expr, ...], set[Index]]:
        """The statistic of one copy in a term, the subscripts of its mean there, and the indices that it sums over."""
        atoms = self._atoms(term)
        place = tuple(atoms[0][1].subscripts[axis] for axis in self.plates)
        own = [[s for axis, s in enumerate(entry.subscripts) if axis not in self.plates] for _, entry in atoms]
        width = 2 if self.merged else 1
        inner: set[Index] = set()
        # The squares of a unit vector add up to one, and are no statistic.
        is_length = len(atoms) == 2 and atoms[0] == atoms[1] and facts_of(self._element_in(atoms[0][1])).unit
        if sum(map(len, own)) > 2 * width or is_length:
            shifted = (subscript for given in own for subscript in given if not subscript.is_Symbol)
            inner = set(term.summed) - indices(sp.Tuple(self._others(term), term.coefficient, *place, *shifted))
        factors, free, subscripts = [], list[Index](), list(place)
        for (atom, entry), given in zip(atoms, own, strict=True):
            array, running = self._element_in(entry), []
            for axis, length in enumerate(axes(shape_of(array))):
                if width == 1 and given[axis] in inner:
                    running.append(given[axis])
                else:
                    running.append(Index(length))
                    free, subscripts = [*free, running[-1]], [*subscripts, *given[width * axis : width * (axis + 1)]]
            factors.append(self._with_plain_constants(atom.xreplace({entry: Entry(array, *running)}), place))
        inner &= indices(sp.Tuple(*factors))
        try:
            arrays = Arrays({element.symbol: element for element in self._elements.values()})
            statistic = (
                arrays.in_matrices(over(sp.Mul(*factors), *sorted(inner, key=str)), *free) if not free[2:] else None
            )
        except Undecided:
            statistic = None
        if statistic is None:
            reason = f"Its complete conditional has the statistic {described(sp.Mul(*(atom for atom, _ in atoms)))}."
            raise not_conjugate(term.atoms, self.symbols, reason)
        return statistic, tuple(subscripts), inner

    def _element_in(self, entry: Entry) -> sp.Expr:
        return entry.array.xreplace(self.elements)

    def _with_plain_constants(self, atom: sp.Expr, place: Sequence[sp.Expr]) -> sp.Expr:
        """A statistic may hold what is known of its own observation, if that is a number."""
        known = [entry for entry in atom.atoms(Entry) if not entry.has(*self.elements.values())]
        for entry in known:
            if entry.array not in self._joint.known.symbols or shape_of(entry.array) != (1, 1):
                reason = f"The log-density has a term in {described(atom)}, which is not linear in a statistic of it."
                raise not_conjugate(ONE, self.symbols, reason)
            if not self.local or entry.subscripts != tuple(place[:1]):
                raise cannot_be_local(entry.array, self.name)
        return atom.xreplace({entry: entry.array for entry in known})

    def _law(self, terms: Sequence[Term], timeout: float | None) -> FactorLaw:
        space = Space(tuple((element.symbol, element.domain) for element in self._elements.values()))
        known = self._joint.known + Space(tuple((length, Integers(ONE)) for length in self.merged))
        for constant in sorted(space.free_symbols & self._joint.variables.keys(), key=str):
            if self._joint.is_local(constant) and not self.local:
                raise cannot_be_local(constant, self.name)
        is_scalar = len(space.entries) == 1 and not isinstance(space.entries[0][1], ArrayDomain)
        read = [(term, *self._statistic(term)) for term in terms]
        found = list(
            sp.ordered(
                {statistic for _, statistic, _, _ in read} - {ONE}, lambda s: size(s) - 2 * isinstance(s, sp.log)
            )
        )
        self._statistics = {statistic: {statistic: ONE} for statistic in found}
        if is_scalar and found:
            # Some are affine in others, as z**2 is in z on {0, 1}.
            constants = known.needed_for(sp.Tuple(*found).free_symbols | space.free_symbols)
            span, basis = Span(space, generic_points(constants, 2), Region(constants + space)), [*found, ONE]
            for k, combination in span.relations(found).items():
                self._statistics[found[k]] = {basis[i]: weight for i, weight in combination.items()}
        kept = [statistic for statistic in found if statistic in self._statistics[statistic]]
        fixed = {statistic: self._known_coefficient(statistic, read, is_scalar) for statistic in kept}
        T = [statistic for statistic in kept if fixed[statistic] is None] or kept or [*space.symbols]
        log_h = sp.Add(*(fixed[statistic] * total(statistic) for statistic in kept if statistic not in T))
        return (ScalarFactorLaw if is_scalar else ArrayFactorLaw)(space, T, log_h, known, timeout)

    def _known_coefficient(self, statistic: sp.Expr, read: Iterable[tuple], is_scalar: bool) -> sp.Expr | None:
        """A statistic whose coefficient is known in advance goes to the base measure, and leaves the terms."""
        domain = next(iter(self._elements.values())).domain
        if statistic.is_polynomial(*self.elements.values()) or not (is_scalar or domain.discrete):
            return None
        parts = []
        for term, stated, subscripts, _ in read:
            if weight := self._statistics.get(stated, {}).get(statistic):
                alone = self._others(term) == 1
                each_once = len(subscripts) == len(term.summed) and set(subscripts) == set(term.summed)
                if not (alone and each_once) or term.coefficient.has(Entry, self._joint.count):
                    return None
                parts.append(weight * term.coefficient)
        return sp.Add(*parts)

    def averaged(self, term: Term) -> list[Term]:
        """The term with the means in the place of this factor's statistics, and without its base measure."""
        if not term.atoms.has(*self.symbols):
            return [term]
        statistic, subscripts, inner = self._statistic(term)
        rest, summed = self._others(term), [index for index in term.summed if index not in inner]
        means = {ONE: ONE} | {T: Entry(mean, *subscripts) for T, mean in zip(self.law.T, self.means, strict=True)}
        return [
            Term(rest * means[part], (), weight * term.coefficient).summed_over(*summed)
            for part, weight in self._statistics.get(statistic, {statistic: ONE}).items()
            if part in means or part not in self._statistics
        ]


def _named(statistic: sp.Expr) -> str:
    if isinstance(statistic, sp.Piecewise) and statistic == indicator(condition := statistic.args[0].cond):
        return plain(condition)
    return str(statistic)
