"""What follows from A: moments, entropy, information and divergence. Each is worked out when first asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

import sympy as sp

from symfam.algebra.domains import Space, fresh_symbols
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.forms import merged, total
from symfam.algebra.rewrite.joining import joined_logs
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.rewrite.solving import solve_system
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.expectations import Expectations
from symfam.errors import InputError
from symfam.records.derivation import Derivation

_FEW = 6


class Moments:
    directions = parameter_directions = tuple[sp.Symbol, ...]()
    """Second derivatives between real numbers are numbers, so none is given along a direction."""

    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self._factorization = derivation, derivation.factorization
        self.means = Expectations(derivation)
        self._cumulants, self._members = self.means.cumulants, self.means.members

    def __reduce__(self) -> tuple[type, tuple[Derivation]]:
        return type(self), (self.derivation,)

    # In the natural parameters.

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.cumulant(self._checked(indices))

    def generic_cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.generic(self._checked(indices))

    def _checked(self, indices: tuple[int, ...]) -> tuple[int, ...]:
        order = self._factorization.order
        if not indices or not all(hasattr(i, "__index__") and 0 <= i < order for i in indices):
            raise InputError(f"Give one or more indices of T, each from 0 to {order - 1}; got {indices}.")
        return tuple(sorted(map(int, indices)))

    def moment(self, *indices: int) -> sp.Expr:
        return self._cumulants.moment(self._checked(indices))

    @cached_property
    def mean_T(self) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix([self.cumulant(i) for i in range(self._factorization.order)])

    @cached_property
    def cov_T(self) -> sp.ImmutableMatrix:
        return _symmetric(self._factorization.order, self.cumulant)

    @cached_property
    def mean_symbols(self) -> tuple[sp.Symbol, ...]:
        return fresh_symbols("mu", self._factorization.order, self._factorization.density.space)

    @cached_property
    @precisely
    def natural_from_mean(self) -> tuple[sp.Expr, ...] | None:
        natural = self.derivation.natural
        means = {symbol: self.generic_cumulant(i) for i, symbol in enumerate(self.mean_symbols)}
        if sp.Tuple(*means.values()).has(sp.Integral, sp.Sum, sp.polygamma, sp.Piecewise, sp.zeta, sp.hyper):
            return None
        region = self._cumulants.integrator.region(self.derivation.interior, Space())
        found = solve_system(means, natural, region)
        return tuple(joined_logs(found.values[symbol]) for symbol in natural) if found else None

    # In the user's parameters.

    def in_parameters(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.in_parameters)
        return self._members.rewritten(expr) if isinstance(expr, sp.Expr) else self._members.condition(expr)

    @cached_property
    @precisely
    def parameters_from_mean(self) -> dict[sp.Symbol, sp.Expr] | None:
        """The closed form of the maximum likelihood estimate, in `mean_symbols`."""
        if not self.derivation.identifiable or self._factorization.kind != "full":
            return None
        means = {symbol: self.in_parameters(self.generic_cumulant(i)) for i, symbol in enumerate(self.mean_symbols)}
        parameters = self.derivation.parameters
        found = solve_system(means, parameters.symbols, Region(self._factorization.density.constants + parameters))
        return {name: joined_logs(value) for name, value in found.values.items()} if found else None

    def expectation(self, function: sp.Expr) -> sp.Expr:
        return self.means.of(function)

    @cached_property
    def mean(self) -> sp.Expr | sp.ImmutableMatrix:
        means = [self.expectation(x) for x in self._factorization.support.symbols]
        return means[0] if len(means) == 1 else sp.ImmutableMatrix(means)

    @cached_property
    def variance(self) -> sp.Expr | sp.ImmutableMatrix:
        variables = self._factorization.support.symbols
        matrix = _symmetric(len(variables), lambda i, j: self.means.covariance(variables[i], variables[j]))
        return matrix[0, 0] if len(variables) == 1 else matrix

    @cached_property
    def skewness(self) -> sp.Expr:
        return self.means.standardized_cumulant(self._factorization.support.symbols[0], 3)

    @cached_property
    def kurtosis(self) -> sp.Expr:
        """The excess over the normal's."""
        return self.means.standardized_cumulant(self._factorization.support.symbols[0], 4)

    @cached_property
    def expected_log_h(self) -> sp.Expr:
        return self.expectation(self._factorization.log_h)

    @cached_property
    def relative_entropy(self) -> sp.Expr:
        """The entropy with respect to h."""
        inner = sp.Add(*(eta * self.means.cumulant(i) for i, eta in enumerate(self._factorization.eta)))
        return self.derivation.B - inner

    @cached_property
    def entropy(self) -> sp.Expr:
        left, closed = sp.sift(sp.Add.make_args(self.expected_log_h), lambda t: t.has(sp.Integral, sp.Sum), binary=True)
        generic = self.means.tidied(self.relative_entropy - sp.Add(*closed)) - sp.Add(*left)
        return sp.Piecewise(*self.means.entropy_on_faces(), (generic, True))

    @cached_property
    def fisher(self) -> sp.ImmutableMatrix:
        names, plain = self._members.parameters.symbols, not self.derivation.B.has(sp.Integral, sp.Sum, sp.Piecewise)
        entry = self._curvature if plain and self._factorization.order > _FEW else self._score_covariance
        return _symmetric(len(names), lambda a, b: self.means.tidied(entry(names[a], names[b])))

    def _score_covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """An entry of J' Cov(T) J, with J the Jacobian of eta."""
        slopes = [[(i, differentiate(eta, name)) for i, eta in enumerate(self._split_eta)] for name in (first, second)]
        pairs = ((i, a, j, b) for i, a in slopes[0] if a != 0 for j, b in slopes[1] if b != 0)
        return sp.Add(*(a * b * self.means.cumulant(i, j) for i, a, j, b in pairs))

    def _curvature(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """The same as B'' - eta'' . E[T], which takes far fewer terms where the order is high."""
        B, *eta = (differentiate(differentiate(f, first), second) for f in (self.derivation.B, *self._split_eta))
        weights = merged((term, self.means.cumulant(i)) for i, e in enumerate(eta) for term in sp.Add.make_args(e))
        return B - total(weights)

    @cached_property
    def _split_eta(self) -> list[sp.Expr]:
        region = self._members.region
        return [split_log(eta.args[0], region) if isinstance(eta, sp.log) else eta for eta in self._factorization.eta]

    def kl(self, other: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        """The Bregman divergence of A: B' - B - (eta' - eta) . E[T]."""
        parameters, B = self._members.parameters, self.derivation.B
        copies = {name: sp.Dummy(name.name, **name.assumptions0) for name in other}
        steps = (
            _times(eta.xreplace(copies) - eta, self.means.cumulant(i)) for i, eta in enumerate(self._factorization.eta)
        )
        divergence = B.xreplace(copies) - B - sp.Add(*steps)
        if not divergence.has(sp.Piecewise):
            both = self._members.region.space + parameters.only(other).xreplace(copies)
            divergence = tidy(divergence, Region(both))
        return divergence.xreplace({copies[name]: value for name, value in other.items()})


def _times(step: sp.Expr, mean: sp.Expr) -> sp.Expr:
    """No step along a statistic adds nothing, even where its mean is infinite."""
    return sp.Piecewise((0, sp.Eq(step, 0)), (step * mean, True)) if mean.has(sp.oo, -sp.oo, sp.nan) else step * mean


def _symmetric(size: int, entry: Callable[[int, int], sp.Expr]) -> sp.ImmutableMatrix:
    upper = {(i, j): entry(i, j) for i in range(size) for j in range(i, size)}
    return sp.ImmutableMatrix(size, size, lambda i, j: upper[min(i, j), max(i, j)])
