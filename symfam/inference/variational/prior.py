"""The mass that is left when one observation and its own latent variables are integrated out of a model with arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfam.algebra.domains import Space, symbol_on
from symfam.algebra.matrix.domains import ArrayDomain, Simplex
from symfam.algebra.matrix.expansion import expand
from symfam.algebra.matrix.single_entry import polished
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.one_variable import log_sum
from symfam.errors import InvalidDensity, Undecided
from symfam.inference.indexed.arrays import Arrays, Chosen, Variable, at_outcome
from symfam.inference.indexed.nodes import Entry, EntryShadow, Index, flattened, over, rewritten
from symfam.inference.variational.laws import eliminated
from symfam.inference.variational.separation import MOST_VALUES


class Integration:
    """`moving` are the scalars that stand as entries."""

    def __init__(self, arrays: Arrays, moving: Sequence[sp.Symbol]) -> None:
        self.arrays, self.moving = arrays, moving

    def log_mass(self, kernel: sp.Expr, data: Sequence[Variable], local: Sequence[Variable]) -> sp.Expr:
        """The logarithm of the integral of exp(kernel). Finite sums go outside, to leave one component inside."""
        for z in local:
            rest = [variable for variable in local if variable != z]
            if z.is_one_hot and len(z.shape) == 2:
                return self._row_by_row(kernel, z.shape[0], data, local)
            if z.is_one_hot and len(z.shape) == 1:
                return self._over_outcomes(kernel, z, data, rest)
            if not z.shape and (points := enumerate_points(Space(((z.symbol, z.domain),)), MOST_VALUES)):
                cases = (self._scalar(resolve, kernel.xreplace({Entry(z.symbol): at[z.symbol]})) for at in points)
                return self._log_sum([self.log_mass(case, data, rest) for case in cases])
        for place in sp.ordered(kernel.atoms(Chosen)):
            known = self.arrays.variables[place.args[0].array]
            if len(known.shape) == 1:
                each = self.log_mass(at_outcome(kernel, known, k := Index(known.shape[0])), data, local)
                return over(Entry(known.symbol, k) * each, k) if k in each.free_symbols else each
        left = self.arrays.in_matrices(kernel)
        for variable in (*data, *reversed(local)):
            left = self._integrated(left, variable)
        return self._tidied(left)

    def _row_by_row(
        self, kernel: sp.Expr, size: sp.Expr, data: Sequence[Variable], local: Sequence[Variable]
    ) -> sp.Expr:
        """An observation may have parts with a choice each, as a document has words. Each is integrated alone."""
        rows, j = {}, Index(size)
        for variable in (*data, *local):
            if variable.separable and variable.shape[0] == size:
                domain = variable.slice_domain([0])
                rows[variable.symbol] = Variable(symbol_on(f"{variable.symbol} row", domain), domain)
        tied, others = sp.sift(sp.Add.make_args(kernel), lambda term: term.has(*rows), binary=True)
        one = sp.S.Zero
        for factors, summed in map(flattened, tied):
            entries = [entry for entry in sp.Tuple(*factors).atoms(Entry) if entry.array.has(*rows)]
            index, *more = {entry.subscripts[0] for entry in entries}
            if more or index not in summed or not all(x.symbol in rows for x in data):
                raise Undecided("The parts of an observation are not independent.")
            symbols = {symbol: row.symbol for symbol, row in rows.items()}
            body = sp.Mul(*factors).replace(
                lambda e: isinstance(e, Entry) and e.array.has(*rows),
                lambda e, symbols=symbols: Entry(e.array.xreplace(symbols), *e.subscripts[1:]),
            )
            one += over(body.xreplace({index: j}), *(other for other in summed if other != index))
        arrays = replace(self.arrays, variables=self.arrays.variables | {row.symbol: row for row in rows.values()})
        inner = Integration(arrays, [*self.moving, *(row.symbol for row in rows.values())])
        each = inner.log_mass(one, *([rows[v.symbol] for v in group if v.symbol in rows] for group in (data, local)))
        return self.log_mass(sp.Add(*others, over(each, j)), [], [z for z in local if z.symbol not in rows])

    def _integrated(self, kernel: sp.Expr, variable: Variable) -> sp.Expr:
        symbol, domain = variable.symbol, variable.domain
        # A weight that is a bare number would leave the scalar engine no parameter.
        zero = sp.Dummy(real=True)
        for tilt in (0, zero * symbol) if not isinstance(domain, ArrayDomain) else (0,):
            whole = not variable.copies and not any(
                self.arrays.parts.get(s, [0])[0] == symbol for s in kernel.free_symbols
            )
            if whole and (
                links := eliminated(expand(kernel + tilt), Space(((symbol, domain),)), self._sizes(variable))
            ):
                if sp.false in links[-1].conditions:
                    raise InvalidDensity(f"The density has no finite integral over {symbol}.")
                return links[-1].log_integral.xreplace({zero: 0})
        raise Undecided(f"No closed form was found for the integral over {symbol}.")

    def _sizes(self, variable: Variable) -> Space:
        everything = self.arrays.whole_space
        return everything.needed_for(sp.Tuple(*variable.domain.bounds).free_symbols)

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        space = self.arrays.whole_space
        return self.arrays.in_entries(polished(expr, space), self.moving)

    def _over_outcomes(
        self, kernel: sp.Expr, z: Variable, data: Sequence[Variable], rest: Sequence[Variable]
    ) -> sp.Expr:
        size = z.shape[0]
        if size.is_Integer and size <= MOST_VALUES:
            return self._log_sum([self.log_mass(at_outcome(kernel, z, sp.S(k)), data, rest) for k in range(size)])
        each = sp.expand_mul(self.log_mass(at_outcome(kernel, z, k := Index(size)), data, rest))
        own, common = sp.sift(sp.Add.make_args(each), lambda term: k in term.free_symbols, binary=True)
        mass = self.arrays.in_matrices(over(exponential(sp.Add(*own)), k))
        return sp.Add(*common) + self._tidied(sp.log(mass))

    def _log_sum(self, cases: Sequence[sp.Expr]) -> sp.Expr:
        cases = sp.Tuple(*(rewritten(case, self._from_the_others) for case in cases))
        return self._scalar(lambda cast, region: tidy(log_sum(list(cast), region), region), cases)

    def _from_the_others(self, entry: Entry) -> sp.Expr:
        """The last share of a simplex is what the others leave."""
        variable = self.arrays.variables.get(entry.array)
        if not (variable and isinstance(variable.domain, Simplex) and variable.shape[-1].is_Integer):
            return entry
        *row, place = entry.subscripts
        return (
            1 - sp.Add(*(Entry(entry.array, *row, sp.S(k)) for k in range(place)))
            if place == variable.shape[-1] - 1
            else entry
        )

    def _scalar(self, work: sp.Function, expr: sp.Basic) -> sp.Expr:
        shadow = EntryShadow(self.arrays.whole_space)
        return shadow.restore(work(shadow.cast(expr), shadow.region))
