"""The family of one copy of a factor, h exp(<eta, T> - A), with the code that coordinate ascent runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space, fresh_symbols, symbol_on
from symfam.algebra.matrix.bilinear import Sides, paired
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.conditions import Definite
from symfam.algebra.matrix.domains import Entrywise, PositiveDefinite, dimensions
from symfam.algebra.matrix.expansion import expand
from symfam.algebra.matrix.nodes import ONE, facts_of, is_scalar, shape_of
from symfam.algebra.matrix.rules import fill, inner, like, renamed, substitute
from symfam.algebra.matrix.single_entry import array_exponential
from symfam.algebra.rewrite.forms import indicator
from symfam.algebra.rewrite.logarithms import exponential
from symfam.constructions.derived import Derived, derived, of_statistics
from symfam.constructions.restating import names_in, unused
from symfam.engine.partition.matrix.derivation import _eliminations
from symfam.engine.partition.matrix.expectations import (
    divergent_mean,
    divergent_variance,
    expectation,
    mean_exists,
    variance,
    where_finite,
)
from symfam.engine.run import guarded
from symfam.errors import Undecided
from symfam.inference.compiled import CompiledFormula
from symfam.inference.indexed.array_code import ArrayCode
from symfam.inference.values import keywords
from symfam.inference.variational.separation import not_conjugate
from symfam.records.density import Density


def eliminated(kernel: sp.Expr, variables: Space, constants: Space) -> Any:
    """The integrals that take the variables out of exp(kernel) one by one, or None."""
    with suppress(Undecided):
        return next(_eliminations(kernel, variables, constants), None)
    return None


class FactorLaw:
    """`A`, `mean_T` and `natural_space` are formulas in the symbols `natural`."""

    A: sp.Expr
    mean_T: Sequence[sp.Expr]
    natural_space: sp.Basic

    def __init__(self, variables: Space, T: Sequence[sp.Expr], log_h: sp.Expr, known: Space, timeout: float | None):
        self.variables, self.T, self.log_h, self.timeout = variables, tuple(T), log_h, timeout
        self.name = ", ".join(symbol.name for symbol in variables.symbols)
        self.discrete = all(domain.discrete for _, domain in variables.entries)
        self.constants = known.needed_for(sp.Tuple(*T, log_h).free_symbols | variables.free_symbols)
        self.natural = tuple(like(f"eta{k}[{self.name}]", statistic) for k, statistic in enumerate(T, 1))

    @property
    def family(self) -> Derived:
        raise NotImplementedError

    def mean(self, symbol: sp.Symbol) -> sp.Expr:
        raise NotImplementedError

    def variance(self, symbol: sp.Symbol) -> sp.Expr:
        raise NotImplementedError

    def moment(self, name: str, symbol: sp.Symbol, values: Mapping[sp.Symbol, Any]) -> Any:
        """The value of the mean or of the variance."""
        raise NotImplementedError

    def compiled(self, outputs: Sequence[sp.Expr], floor: int = 0) -> CompiledFormula:
        return CompiledFormula(outputs, floor)

    def parameters(self, values: Mapping[sp.Symbol, Any], centres: Sequence[Any]) -> dict[str, Any]:
        """The parameters of `family` for the natural ones among the values, which are those about the `centres`."""
        raise NotImplementedError

    def _no_closed_form(self) -> Exception:
        kernel = exponential(self.log_h + paired(dict(zip(self.T, self.natural, strict=True))))
        reason = f"Its complete conditional has the form {kernel}, whose normalizer has no known closed form."
        return not_conjugate(ONE, self.variables.symbols, reason)

    @cached_property
    def offsets(self) -> dict[sp.Symbol, sp.Symbol]:
        """A symbol for the shift of each variable that ranges over a real space, if shifts keep the family."""
        real = (z for z, domain in self.variables.entries if getattr(domain, "entry", domain) == Reals())
        offsets = {z: like(f"shift[{z}]", z) for z in real if not self.log_h.has(z)}
        return offsets if self._shifted(offsets) else {}

    @cached_property
    def linear(self) -> list[int]:
        """The blocks of T that are linear in the variables with `offsets`."""
        doubled = {z: 2 * z for z in self.offsets}
        return [k for k, T in enumerate(self.T) if doubled and substitute(T, doubled) == 2 * T]

    def shifted(self, values: Mapping[sp.Symbol, Any], shifts: Sequence[Any]) -> Sequence[Any]:
        """The natural parameter of the variables plus these shifts."""
        if not any(map(np.any, shifts)):
            return [values[eta] for eta in self.natural]
        return self._shift_code({**values, **dict(zip(self.offsets.values(), shifts, strict=True))})

    def _shifted(self, offsets: Mapping[sp.Symbol, sp.Symbol]) -> list[sp.Expr] | None:
        kernel = substitute(
            paired(dict(zip(self.T, self.natural, strict=True))), {z: z - s for z, s in offsets.items()}
        )
        found = Sides(frozenset(self.variables.symbols), frozenset({*self.natural, *offsets.values()})).fold(
            kernel, self.T
        )
        return [fill(found[statistic], shape_of(statistic)) for statistic in self.T] if found else None

    @cached_property
    def _shift_code(self) -> CompiledFormula:
        return self.compiled(self._shifted(self.offsets) or [])

    @cached_property
    def location_code(self) -> CompiledFormula:
        """The means of the variables in `offsets`."""
        return self.compiled([*map(self.mean, self.offsets)])

    @cached_property
    def spread_code(self) -> CompiledFormula:
        return self.compiled([*map(self.variance, self.offsets)])

    @cached_property
    def statistic_code(self) -> CompiledFormula:
        return self.compiled(self.T)

    def evaluate(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...] | None:
        """A and the means of T, or None outside the natural space."""
        raise NotImplementedError


class ScalarFactorLaw(FactorLaw):
    """Of one number: the scalar engine's family, with formulas that keep ten digits."""

    def __init__(self, variables: Space, T: Sequence[sp.Expr], log_h: sp.Expr, known: Space, timeout: float | None):
        super().__init__(variables, T, log_h, known, timeout)
        stated = list(T), dict(variables.entries), exponential(log_h), dict(self.constants.entries)
        self._family = family = of_statistics(*stated, f"factor of {self.name}", timeout)
        if not family.derivation.closed_form:
            raise self._no_closed_form()
        self.A, self.natural_space = self._own(family.derivation.A), self._own(family.derivation.natural_space)
        self.mean_T = [*map(self._own, family.moments.mean_T)]

    family = property(lambda law: law._family)

    def _own(self, expr: sp.Basic) -> sp.Basic:
        """The family was stated in this law's symbols, so those are its public ones."""
        found = self.family.derivation
        rule = (dict(zip(symbols, self.natural, strict=True)) for symbols in (found.natural, found.parameters.symbols))
        return self.family.outgoing(expr.xreplace(next(rule) | next(rule)))

    def mean(self, symbol: sp.Symbol) -> sp.Expr:
        return guarded(lambda: self._own(self.family.moments.mean), self.timeout)

    def variance(self, symbol: sp.Symbol) -> sp.Expr:
        return guarded(lambda: self._own(self.family.moments.variance), self.timeout)

    def moment(self, name: str, symbol: sp.Symbol, values: Mapping[sp.Symbol, Any]) -> Any:
        given = self.parameters(values, ()) | keywords(values, self.constants.symbols)
        return getattr(self.family.numeric(), name)(**given)

    def parameters(self, values: Mapping[sp.Symbol, Any], centres: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(map(str, self.family.stated.parameters.symbols), self.shifted(values, centres), strict=True))

    @cached_property
    def _codes(self) -> list[CompiledFormula]:
        return [self.compiled([indicator(self.natural_space)]), self.compiled([self.A], 1), self.compiled(self.mean_T)]

    def evaluate(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...] | None:
        proper, A, means = self._codes
        return (*A(values), *means(values)) if proper(values)[0].all() else None


class ArrayFactorLaw(FactorLaw):
    """Of an array, or of several variables together: from the table of integrals, with formulas in plain floats."""

    def __init__(self, variables: Space, T: Sequence[sp.Expr], log_h: sp.Expr, known: Space, timeout: float | None):
        super().__init__(variables, T, log_h, known, timeout)
        kernel = log_h + paired(dict(zip(self.T, self.natural, strict=True)))
        if not (links := eliminated(expand(kernel), variables, self.constants)) or links[-1].log_integral.has(
            sp.Integral, sp.Sum
        ):
            raise self._no_closed_form()
        self._moment_codes: dict[tuple[str, sp.Symbol], CompiledFormula] = {}
        self._chain, self.A = links[::-1], links[-1].log_integral
        self.natural_space = sp.And(*(condition for link in links for condition in link.conditions))
        self.mean_T = [gradient(self.A, eta) for eta in self.natural] if self.natural_space is not sp.false else []

    @cached_property
    def family(self) -> Derived:
        """In the means of the variables with `offsets`, and the natural parameters of the rest about those means.

        The linear blocks are then zero. A block that must be negative definite has its sign turned.
        """
        means, blocks = self._stated
        parameters = Space((*((mean, self.variables[z]) for z, mean in means.items()), *blocks.values()))
        about = {z: z - mean for z, mean in means.items()}
        terms = (self._sign(k) * inner(theta, substitute(self.T[k], about)) for k, (theta, _) in blocks.items())
        kernel = array_exponential(self.log_h + sp.Add(*terms))
        return derived(
            Density(kernel, self.variables, parameters, self.constants, name=f"factor of {self.name}"), self.timeout
        )

    def _sign(self, k: int) -> int:
        T, eta = self.T[k], self.natural[k]
        return -1 if facts_of(eta).self_adjoint or (is_scalar(T) and T.is_nonnegative) else 1

    @cached_property
    def _stated(self) -> tuple[dict[sp.Symbol, sp.Symbol], dict[int, tuple[sp.Symbol, Any]]]:
        """The symbol for each mean, and for each other block its parameter with the domain."""
        space, blocks = self.constants + self.variables, {}
        means = {z: renamed(z, unused(f"mean_{z}", names_in(space))) for z in self.offsets}
        kept = [k for k in range(len(self.T)) if k not in self.linear]
        for k, name in zip(kept, fresh_symbols("theta", len(kept), space), strict=True):
            shape, definite = shape_of(self.natural[k]), self._sign(k) < 0
            if is_scalar(self.natural[k]):
                domain: Any = Reals(sp.S.Zero) if definite else Reals()
            else:
                domain = PositiveDefinite(shape) if definite else Entrywise(shape, Reals())
            blocks[k] = symbol_on(name.name, domain), domain
        return means, blocks

    def parameters(self, values: Mapping[sp.Symbol, Any], centres: Sequence[Any]) -> dict[str, Any]:
        (means, blocks), gaps = self._stated, self.location_code(values) if self.offsets else ()
        natural = self.shifted(values, [-gap for gap in gaps])
        located = {mean.name: centre + gap for mean, centre, gap in zip(means.values(), centres, gaps, strict=True)}
        return located | {theta.name: self._sign(k) * natural[k] for k, (theta, _) in blocks.items()}

    def moment(self, name: str, symbol: sp.Symbol, values: Mapping[sp.Symbol, Any]) -> Any:
        if (name, symbol) not in self._moment_codes:
            formula = (
                guarded(lambda: self._mean_if_any(symbol), self.timeout) if name == "mean" else self.variance(symbol)
            )
            self._moment_codes[name, symbol] = self.compiled([formula])
        with np.errstate(all="ignore"):
            return self._moment_codes[name, symbol](values)[0]

    def _mean_if_any(self, symbol: sp.Symbol) -> sp.Expr:
        return where_finite(self.mean(symbol), divergent_mean(symbol), mean_exists(symbol, self._chain))

    def mean(self, symbol: sp.Symbol) -> sp.Expr:
        return guarded(lambda: expectation(symbol, self._chain), self.timeout)

    def variance(self, symbol: sp.Symbol) -> sp.Expr:
        return guarded(lambda: where_finite(variance(symbol, self._chain), divergent_variance(symbol)), self.timeout)

    def compiled(self, outputs: Sequence[sp.Expr], floor: int = 0) -> CompiledFormula:
        definite = [condition.args[0] for condition in sp.ordered(self.natural_space.atoms(Definite))]
        sizes = dimensions(self.constants + self.variables)
        return ArrayCode(outputs, sizes, definite)

    @cached_property
    def _code(self) -> CompiledFormula:
        return self.compiled([self.natural_space, self.A, *self.mean_T])

    def evaluate(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...] | None:
        proper, *found = self._code(values)
        return tuple(found) if np.all(proper) else None
