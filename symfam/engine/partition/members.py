"""Between the natural parameters and the user's: the way back, and expressions rewritten on the way out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.claims import aside
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.prove import NONZERO
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.algebra.rewrite.joining import joined_logs
from symfam.algebra.rewrite.logarithms import log_gamma
from symfam.algebra.rewrite.solving import Solution, graph, solve_system
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.factoring.dimension import seen_rank
from symfam.errors import Undecided
from symfam.records.factorization import Factorization

_MOST_ELIMINATED = 4


class Members:
    """The members of a family, as points theta and as points eta(theta)."""

    def __init__(self, factorization: Factorization, natural: Sequence[sp.Symbol]) -> None:
        density = factorization.density
        self.factorization, self.parameters = factorization, density.parameters
        self.region = Region(density.constants + density.parameters)
        self.closed_ends = [
            (parameter, end)
            for parameter, domain in density.parameters.entries
            if isinstance(domain, Reals)
            for end, is_open in zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True)
            if not is_open
        ]
        self.eta = dict(zip(natural, factorization.eta, strict=True))

    def rewritten(self, expr: sp.Expr, where: sp.Basic = sp.true) -> sp.Expr:
        """An expression in the natural parameters, in the user's, without the cases that no member reaches."""
        return tidy(self._substituted(expr), self.region if where is sp.true else self.region.where(where))

    def _substituted(self, expr: sp.Basic) -> sp.Expr:
        if isinstance(expr, sp.Piecewise):
            cases = []
            for value, stated in expr.args:
                if (condition := self.condition(stated)) is not sp.false:
                    cases.append((self._substituted(value), condition))
            return sp.Piecewise(*cases)
        if not expr.has(sp.Piecewise) or isinstance(expr, sp.Integral | sp.Sum):
            gammas = {call: log_gamma(call.args[0].xreplace(self.eta)) for call in expr.atoms(sp.loggamma)}
            return expr.xreplace(self.eta | gammas)
        return expr.func(*map(self._substituted, expr.args))

    def condition(self, stated: sp.Basic) -> sp.Basic:
        """A condition on the natural parameters as one on the user's. Equations count, though they are null sets."""
        if isinstance(stated, sp.Or):
            return sp.Or(*map(self.condition, stated.args))
        parts = sp.And.make_args(stated)
        gaps = [
            tidy((part.lhs - part.rhs).xreplace(self.eta), self.region) for part in parts if isinstance(part, sp.Eq)
        ]
        if len(gaps) > 1 and tidy(sp.Add(*(gap**2 for gap in gaps)), self.region).is_positive:
            return sp.false
        others = (self._inequality(part.xreplace(self.eta)) for part in parts if not isinstance(part, sp.Eq))
        return sp.And(*map(self._vanishing, gaps), *others)

    def _inequality(self, stated: sp.Basic) -> sp.Basic:
        """A single member counts, such as one on a closed end of a parameter's range."""
        resolved = resolve_condition(sp.S(stated), self.region.everywhere)
        return self._solved(resolved) if resolved.is_Relational else resolved

    def _solved(self, inequality: sp.Rel) -> sp.Basic:
        """log(a) < 0 as a < 1."""
        holds, exact = compiled(inequality), self.region.everywhere
        for parameter in (p for p in reversed(self.parameters.symbols) if inequality.has(p)):
            for root in invert(inequality.lhs - inequality.rhs, sp.S.Zero, parameter):
                for kind in (inequality.func, inequality.reversed.func):
                    candidate = kind(parameter, tidy(root, self.region), evaluate=False)
                    if not all(holds(at) == compiled(candidate)(at) for at in self.region.scattered(inequality)):
                        continue
                    sides = exact.where(candidate), exact.where(candidate.negated)
                    if self.region.is_real(root) and [part.truth(inequality) for part in sides] == [True, False]:
                        return candidate
        return inequality

    def _vanishing(self, gap: sp.Expr) -> sp.Basic:
        exact = self.region.everywhere
        if self.region.vanishes(gap):
            return sp.true
        if exact.has_signs(gap, NONZERO):
            return sp.false
        inside = self.parameters.as_boolean()
        for parameter in self.parameters.symbols if len(gap.free_symbols) == 1 else ():
            roots = [r for r in invert(gap, sp.S.Zero, parameter) if Region.at({parameter: r}).vanishes(gap)]
            elsewhere = exact.where(sp.And(*(sp.Ne(parameter, root) for root in roots)))
            if gap.has(parameter) and elsewhere.has_signs(gap, NONZERO):
                return sp.Or(*(sp.Eq(parameter, r) for r in roots if inside.xreplace({parameter: r}) is not sp.false))
        return sp.Eq(gap, 0)

    def inverse(self) -> Solution | None:
        continuous = sum(not domain.discrete for _, domain in self.parameters.entries)
        if self.factorization.rank < continuous:
            return None
        found = solve_system(self.eta, self.parameters.symbols, self.region)
        return found and Solution({p: joined_logs(value) for p, value in found.values.items()}, found.unused)

    def constraints(self, inverse: Solution | None, natural_region: Region) -> tuple[sp.Expr, ...]:
        """Expressions in the natural parameters that vanish on a curved family."""
        if self.factorization.kind == "full" or (solved := inverse or self._partial_inverse()) is None:
            return ()
        known = graph(self.region, self.eta)
        gaps = (symbol - tidy(self.eta[symbol].xreplace(solved.values), known) for symbol in solved.unused)
        free = (gap for gap in gaps if not gap.has(*self.parameters.symbols))
        return tuple(gap for gap in free if gap != 0 and not natural_region.vanishes(gap))

    def _partial_inverse(self) -> Solution | None:
        """Where some parameters are redundant, as many as the rank in terms of eta and the others; by proof alone."""
        symbols, rank = self.parameters.symbols, self.factorization.rank
        if not 0 < rank < len(symbols) <= _MOST_ELIMINATED or any(d.discrete for _, d in self.parameters.entries):
            return None
        for unknowns in combinations(symbols, rank):
            density = replace(self.factorization.density, parameters=self.parameters.only(set(unknowns)))
            if seen_rank(self.factorization.eta, density, self.region.typical) == rank:
                with suppress(Undecided):
                    found, unproved = aside(partial(solve_system, self.eta, unknowns, self.region))
                    return None if unproved else found
                break
        return None
