"""Moments of a family of arrays, from derivatives of A by blocks. Each is computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from inspect import ismethod
from typing import Any, cast

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.length import size
from symfam.algebra.matrix.calculus import gradient, matrix_of
from symfam.algebra.matrix.expansion import is_manageable, simplified
from symfam.algebra.matrix.nodes import LogIntegral, is_column, is_matrix, is_scalar, shape_of
from symfam.algebra.matrix.resizing import resized
from symfam.algebra.matrix.rules import eye, fill, inner, like, substitute
from symfam.algebra.matrix.single_entry import polished
from symfam.algebra.matrix.solving import Solution
from symfam.engine.factoring.matrix.conventions import Conventions, conventional_inverse, conventions
from symfam.engine.factoring.matrix.evidence import agree, members_with
from symfam.engine.factoring.matrix.inverses import checked_solution
from symfam.engine.factoring.matrix.trials import Trial, generic_trials
from symfam.engine.partition.matrix.expectations import (
    divergent_mean,
    divergent_variance,
    expectation,
    finite_if,
    has_independent_entries,
    heavy_mean,
    mean_exists,
    mean_square_of_scale,
    variance,
    where_finite,
)
from symfam.engine.partition.moments import Blocks, Moments, Rows
from symfam.errors import Undecided
from symfam.records.derivation import Conditional, Derivation


def _shorter(expr: sp.Expr) -> sp.Expr:
    return fill(min(simplified(expr), expr, key=size), shape_of(expr)) if is_manageable(expr) else expr


class MatrixMoments(Moments):
    def __init__(self, derivation: Derivation) -> None:
        super().__init__(derivation)
        self.natural, self.parameters = derivation.natural, derivation.parameters.symbols
        self._eta = dict(zip(self.natural, self.factorization.eta, strict=True))
        self._taken = {symbol.name for symbol in self.factorization.density.space.symbols}
        self.directions, self.mean_symbols = (self.symbols_like(stem, self.natural) for stem in "Vm")
        self.parameter_directions = self.symbols_like("D", self.parameters)

    def symbols_like(self, stem: str, models: Sequence[sp.Expr]) -> tuple[sp.Symbol, ...]:
        numbers = [str(k + 1) * (len(models) > 1) for k in range(len(models))]
        while not self._taken.isdisjoint(stem + number for number in ("", *numbers)):
            stem = {"V": "U", "U": "E", "W": "Y", "m": "t", "D": "Delta"}.get(stem, stem + "_")
        return tuple(like(stem + number, model) for number, model in zip(numbers, models, strict=True))

    @cached_property
    def _trials(self) -> list[Trial]:
        return generic_trials(replace(self.factorization.density, parameters=self.derivation.parameters))[:2]

    @cached_property
    def covariance_along(self) -> Rows:
        """[i][j] is Cov(T_i, <V_j, T_j>)."""
        pairs = list(zip(self.mean_T, self.directions, strict=True))
        return tuple(tuple(_shorter(gradient(mean, eta, V)) for mean, V in pairs) for eta in self.natural)

    @cached_property
    def cov_T(self) -> Rows:
        return _as_matrices(self.covariance_along, self.directions)

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._derivative(self.derivation.A, indices)

    def generic_cumulant(self, *indices: int) -> sp.Expr:
        return self.cov_T[indices[0]][indices[1]] if indices[1:] else self.mean_T[indices[0]]

    def moment(self, *indices: int) -> sp.Expr:
        A = self.derivation.A
        scale = sp.exp(A, evaluate=False)
        return _shorter(substitute(self._derivative(scale, indices, tidy=False), {scale: 1, sp.exp(A): 1}))

    def _derivative(self, expr: sp.Expr, indices: Sequence[int], tidy: bool = True) -> sp.Expr:
        blocks = [self.natural[i] for i in self._checked(indices)]
        for eta, W in list(zip(blocks, self.symbols_like("W", blocks), strict=True))[1:]:
            expr = inner(sp.S.One if is_scalar(eta) and eta.is_real else W, gradient(expr, eta))
        result = gradient(expr, blocks[0])
        return _shorter(result) if tidy else result

    def in_parameters(self, expr: sp.Expr) -> sp.Expr:
        """The tidy form is used only if it has the values of the plain one."""
        plain = substitute(expr, self._eta)
        tidied = fill(min(polished(plain, self.factorization.density.space), plain, key=size), shape_of(expr))
        if plain.has(sp.Sum, sp.Piecewise) or not plain.free_symbols <= set(self.factorization.density.space.symbols):
            return tidied
        if plain.has(*self.factorization.support.symbols):  # So has an A without a closed form.
            return tidied
        return tidied if all(agree(plain, tidied, members_with({}, trial)) for trial in self._trials) else plain

    def tidied(self, expr: sp.Expr, further: Space | None = None) -> sp.Expr:
        return self.in_parameters(expr) if further is None else simplified(expr)

    def expectation(self, g: sp.Expr) -> sp.Expr:
        if g in self.factorization.T:
            return self.mean_T_in_parameters[self.factorization.T.index(g)]
        chain = self._chain if g.has(*self.factorization.support.symbols) else ()
        return self.in_parameters(fill(expectation(g, chain), shape_of(g)))

    @property
    def _chain(self) -> tuple[Conditional, ...]:
        if not self.derivation.closed_form:
            raise Undecided(LogIntegral.refusal)
        return self.derivation.chain

    def _for_each_variable(self, moment: Any) -> Any:
        values = tuple(map(moment, self.factorization.support.symbols))
        return values[0] if len(values) == 1 else values

    @cached_property
    def mean(self) -> Any:
        def mean(x: sp.Symbol) -> sp.Expr:
            exists = substitute(mean_exists(x, self._chain), self._eta)
            found = where_finite(moment := self.expectation(x), divergent_mean(x), exists)
            if (heavy := heavy_mean(x, moment, self._chain)) is None:
                return found
            return sp.Piecewise(found.args[0], (heavy, exists), *found.args[1:])

        return self._for_each_variable(mean)

    @cached_property
    def variance(self) -> Any:
        def spread(x: sp.Symbol) -> sp.Expr:
            moment = self.in_parameters(variance(x, self._chain))
            found = where_finite(moment, divergent_variance(x))
            if found == moment or not is_column(x):
                return found
            return sp.Piecewise(found.args[0], *self._heavy_covariances(x, found.args[0].cond), *found.args[1:])

        return self._for_each_variable(spread)

    def _heavy_covariances(self, x: sp.Symbol, finite: sp.Basic) -> list[tuple[sp.Expr, sp.Basic]]:
        """The cases in which a vector has covariances, though its variances are not `finite`. It needs a mean.

        Independent entries have none. Those that are never negative have infinite ones if a common scale has.
        """
        has_mean = finite_if(self.expectation(x))
        if has_independent_entries(x, self._chain):
            return [(sp.Piecewise((sp.oo, eye(shape_of(x)[0]) > 0), (0, True)), has_mean)]
        if not x.is_nonnegative:
            return []
        light = finite_if(self.in_parameters(mean_square_of_scale(x, self._chain)))
        return [(sp.oo, has_mean if light == finite else has_mean & ~light)]

    @cached_property
    def eta_along(self) -> Rows:
        """[i][j] is the derivative of eta_i in parameter j, along its direction: the transpose of the gradient."""
        pairs = list(zip(self.parameters, self.parameter_directions, strict=True))
        return tuple(
            tuple(gradient(gradient(eta, theta, V), V, D) for theta, D in pairs)
            for eta, V in zip(self.factorization.eta, self.directions, strict=True)
        )

    @cached_property
    def fisher_along(self) -> Rows:
        """[i][j] is the information applied to a change of parameter j: the change of E[T], paired with eta's."""

        def block(theta: sp.Symbol, j: int) -> sp.Expr:
            parts = (
                gradient(mean, theta, row[j])
                for mean, row in zip(self.mean_T_in_parameters, self.eta_along, strict=True)
            )
            return _shorter(fill(sp.Add(*parts), shape_of(theta)))

        return tuple(tuple(block(theta, j) for j in range(len(self.parameters))) for theta in self.parameters)

    @cached_property
    def fisher(self) -> Rows:
        return _as_matrices(self.fisher_along, self.parameter_directions)

    @cached_property
    def parameters_from_mean(self) -> Solution | None:
        if self.factorization.kind != "full" or self.factorization.masked or not self.derivation.closed_form:
            return None
        rule = dict(zip(self.mean_symbols, self.mean_T_in_parameters, strict=True))
        if found := checked_solution([item[::-1] for item in rule.items()], self.parameters, rule, self._trials):
            return found
        if self._natural_from_mean is None or self.derivation.inverse is None:
            return None
        pairs = zip(self.parameters, self.derivation.inverse, strict=True)
        return {theta: _shorter(substitute(value, self._natural_from_mean)) for theta, value in pairs}

    @cached_property
    def conventions(self) -> Conventions:
        return conventions(self.factorization.eta, self.derivation.parameters)

    @cached_property
    def representative(self) -> Blocks | None:
        """Of the parameters that give one eta, those that follow the `conventions`, in eta."""
        if self.derivation.identifiable is not False or self.factorization.kind != "full" or self.factorization.masked:
            return None
        found = conventional_inverse(self.factorization.eta, self.natural, self.conventions, self._trials)
        return tuple(found.values()) if found else None

    @cached_property
    def _natural_from_mean(self) -> Solution | None:
        if not self.derivation.closed_form:
            return None
        rule = self._eta | dict(zip(self.mean_symbols, self.mean_T_in_parameters, strict=True))
        return checked_solution([*zip(self.mean_T, self.mean_symbols, strict=True)], self.natural, rule, self._trials)

    @cached_property
    def natural_from_mean(self) -> Blocks | None:
        if found := self.parameters_from_mean:
            return tuple(substitute(eta, found) for eta in self.factorization.eta)
        return self._natural_from_mean and tuple(self._natural_from_mean.values())  # type: ignore[return-value]

    @cached_property
    def parameters_from_natural(self) -> Blocks | None:
        if self.derivation.inverse is not None or self.parameters_from_mean is None:
            return self.derivation.inverse
        means = dict(zip(self.mean_symbols, self.mean_T, strict=True))
        return tuple(substitute(value, means) for value in self.parameters_from_mean.values())


class _AtFixedSizes:
    """The moments at large fixed sizes are those at symbolic sizes, with the numbers put in."""

    def __init__(self, derivation: Derivation) -> None:
        assert derivation.general is not None and derivation.factorization.general is not None
        self.derivation, self.factorization = derivation, derivation.factorization
        self._general, self._values = MatrixMoments(derivation.general), derivation.factorization.general[1]
        slices = {n - 1: symbol - 1 for symbol, n in self._values.items() if n > 2}
        self._symbols = slices | {n: symbol for symbol, n in self._values.items()}

    def __reduce__(self) -> tuple[type, tuple[Derivation]]:
        return type(self), (self.derivation,)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._general, name)
        if not ismethod(found):
            return resized(found, self._values)
        return lambda *args: resized(found(*resized(args, self._symbols)), self._values)


def block_moments(derivation: Derivation) -> Moments:
    return cast("Moments", _AtFixedSizes(derivation)) if derivation.general else MatrixMoments(derivation)


def _as_matrices(along: Rows, directions: Sequence[sp.Symbol]) -> Rows:
    def block(i: int, j: int) -> sp.Expr:
        value, V = along[i][j], directions[j]
        if value == 0 or not (V.is_real and directions[i].is_real):
            return value
        if is_matrix(V):
            return gradient(value, V) if is_scalar(value) else value
        matrix = matrix_of(value, V)
        return value if matrix is None else _shorter(matrix)

    return tuple(tuple(block(i, j) for j in range(len(directions))) for i in range(len(directions)))
