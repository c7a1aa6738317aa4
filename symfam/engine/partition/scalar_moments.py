"""The moments of a family of real numbers, with cases for the faces of its natural space."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.contents import cases_of
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Space, fresh_symbols
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.forms import merged, total
from symfam.algebra.rewrite.joining import joined_logs
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.rewrite.solving import solve_system
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.expectations import Expectations, may_be_infinite
from symfam.engine.partition.moments import Blocks, Moments, Rows
from symfam.errors import Undecided
from symfam.records.derivation import Derivation

_FEW = 6
_LONGEST_CURVED_MEAN = 50


class ScalarMoments(Moments):
    def __init__(self, derivation: Derivation) -> None:
        super().__init__(derivation)
        self.means = Expectations(derivation)
        self._cumulants, self._members = self.means.cumulants, self.means.members
        self.mean_symbols = fresh_symbols("mu", len(self._indices), self.factorization.density.space)

    def _checked(self, indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted(super()._checked(indices)))

    # In the natural parameters.

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.cumulant(self._checked(indices))

    def generic_cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.generic(self._checked(indices))

    def moment(self, *indices: int) -> sp.Expr:
        return self._cumulants.moment(self._checked(indices))

    @cached_property
    def cov_T(self) -> Rows:
        return _symmetric(len(self._indices), self.cumulant)

    @cached_property
    @precisely
    def natural_from_mean(self) -> Blocks | None:
        natural = self.derivation.natural
        means = {symbol: self.generic_cumulant(i) for i, symbol in enumerate(self.mean_symbols)}
        if sp.Tuple(*means.values()).has(sp.Integral, sp.Sum, sp.polygamma, sp.Piecewise, sp.zeta, sp.hyper):
            return None
        # The fit of a curved family does not use this, so it is not worth a long search.
        if self.factorization.kind == "curved" and max(map(size, means.values())) > _LONGEST_CURVED_MEAN:
            return None
        region = self._cumulants.integrator.region(self.derivation.interior, Space())
        found = solve_system(means, natural, region)
        return tuple(joined_logs(found.values[symbol]) for symbol in natural) if found else None

    # In the user's parameters.

    def in_parameters(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.in_parameters)
        return self._members.rewritten(expr) if isinstance(expr, sp.Expr) else self._members.condition(expr)

    def tidied(self, expr: sp.Expr, further: Space | None = None) -> sp.Expr:
        if further is None:
            return self.means.tidied(expr)
        return expr if expr.has(sp.Piecewise) else tidy(expr, Region(self._members.region.space + further))

    @cached_property
    @precisely
    def parameters_from_mean(self) -> dict[sp.Symbol, sp.Expr] | None:
        if not self.derivation.identifiable or self.factorization.kind != "full":
            return None
        means = {symbol: self.in_parameters(self.generic_cumulant(i)) for i, symbol in enumerate(self.mean_symbols)}
        parameters = self.derivation.parameters
        found = solve_system(means, parameters.symbols, Region(self.factorization.density.constants + parameters))
        return {name: joined_logs(value) for name, value in found.values.items()} if found else None

    @cached_property
    def mean_T_in_parameters(self) -> Blocks:
        """Without the faces that no member reaches, which may be slow to work out."""
        return tuple(map(self.means.cumulant, self._indices))

    def expectation(self, function: sp.Expr) -> sp.Expr:
        return self.means.of(function)

    @cached_property
    def mean(self) -> sp.Expr | sp.ImmutableMatrix:
        return mean_of(self.factorization.support.symbols, self.expectation)

    @cached_property
    def variance(self) -> sp.Expr | sp.ImmutableMatrix:
        return variance_of(self.factorization.support.symbols, self.means.covariance)

    @cached_property
    def skewness(self) -> sp.Expr:
        return self.means.standardized_cumulant(self.factorization.support.symbols[0], 3)

    @cached_property
    def kurtosis(self) -> sp.Expr:
        """The excess over the normal's."""
        return self.means.standardized_cumulant(self.factorization.support.symbols[0], 4)

    def _entropy_on_faces(self) -> Sequence[tuple[sp.Expr, sp.Basic]]:
        return self.means.entropy_on_faces()

    @cached_property
    def fisher(self) -> Rows:
        names, plain = self._members.parameters.symbols, not self.derivation.B.has(sp.Integral, sp.Sum, sp.Piecewise)
        # Along a face, the covariances in a score may be infinite and cancel, so that their sum has no value.
        curves = self.means.home is not None and any(self._has_heavy_terms(name) for name in names)
        entry = self._curvature if plain and (curves or len(self._indices) > _FEW) else self._score_covariance
        return _symmetric(len(names), lambda a, b: self._with_limits(self.tidied(entry(names[a], names[b]))))

    def _with_limits(self, entry: sp.Expr) -> sp.Expr:
        """On a face, an infinite covariance may meet a slope of eta that vanishes there. The limit stands in."""
        *special, (generic, elsewhere) = cases_of(entry)
        cases = [(self._on_face(value, where, generic), where) for value, where in special]
        return entry if cases == [*map(tuple, special)] else sp.Piecewise(*cases, (generic, elsewhere))

    def _on_face(self, value: sp.Expr, where: sp.Basic, generic: sp.Expr) -> sp.Expr:
        if not value.has(sp.oo, -sp.oo, sp.nan):
            return value
        if isinstance(where, sp.Or):
            found = {self._on_face(value, part, generic) for part in where.args}
            return found.pop() if len(found) == 1 else sp.nan
        gaps = [part.lhs - part.rhs for part in sp.And.make_args(where) if isinstance(part, sp.Eq)]
        for gap, name in product(gaps, reversed(self._members.parameters.symbols)):
            for root in invert(gap.as_numer_denom()[0], sp.S.Zero, name) if gap.has(name) else ():
                if value.xreplace({name: root}).has(sp.nan):
                    return self._limit(generic, name, root)
        return value

    def _limit(self, generic: sp.Expr, name: sp.Symbol, root: sp.Expr) -> sp.Expr:
        """From each side that has members. NaN if they differ, or if it is not known."""
        region = self._members.region
        sides = [below for below in (True, False) if region.truth(name < root if below else name > root) is not False]
        try:
            found = {limit(generic, name, root, below, region) for below in sides}
        except Undecided:
            return sp.nan
        return self.tidied(found.pop()) if len(found) == 1 else sp.nan

    def _has_heavy_terms(self, name: sp.Symbol) -> bool:
        """Whether the score of a parameter has several statistics whose variance may be infinite."""
        moved = [i for i, eta in enumerate(self._split_eta) if eta.has(name)]
        return len(moved) > 1 and sum(may_be_infinite(self.means.cumulant(i, i)) for i in moved) > 1

    def _score_covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """An entry of J' Cov(T) J, with J the Jacobian of eta."""
        slopes = [[(i, differentiate(eta, name)) for i, eta in enumerate(self._split_eta)] for name in (first, second)]
        pairs = ((i, a, j, b) for i, a in slopes[0] if a != 0 for j, b in slopes[1] if b != 0)
        return sp.Add(*(a * b * self.means.cumulant(i, j) for i, a, j, b in pairs))

    def _curvature(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """The same as B'' - eta'' . E[T], which takes far fewer terms where the order is high."""
        B, *eta = (differentiate(differentiate(f, first), second) for f in (self.derivation.B, *self._split_eta))
        terms = ((term, i) for i, e in enumerate(eta) if e != 0 for term in sp.Add.make_args(e))
        return B - total(merged((term, self.means.cumulant(i)) for term, i in terms))

    @cached_property
    def _split_eta(self) -> list[sp.Expr]:
        region = self._members.region
        return [split_log(eta.args[0], region) if isinstance(eta, sp.log) else eta for eta in self.factorization.eta]


def mean_of(variables: tuple[sp.Symbol, ...], expectation: Callable[..., sp.Expr]) -> sp.Expr | sp.ImmutableMatrix:
    means = [expectation(x) for x in variables]
    return means[0] if len(means) == 1 else sp.ImmutableMatrix(means)


def variance_of(variables: tuple[sp.Symbol, ...], covariance: Callable[..., sp.Expr]) -> sp.Expr | sp.ImmutableMatrix:
    rows = _symmetric(len(variables), lambda i, j: covariance(variables[i], variables[j]))
    return rows[0][0] if len(variables) == 1 else sp.ImmutableMatrix(rows)


def _symmetric(size: int, entry: Callable[[int, int], sp.Expr]) -> Rows:
    upper = {(i, j): entry(i, j) for i in range(size) for j in range(i, size)}
    return tuple(tuple(upper[min(i, j), max(i, j)] for j in range(size)) for i in range(size))
