"""Mean field: independent factors for the latent variables, each improved in turn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.rewrite.forms import indicator
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.steps import plain, say
from symfam.constructions.derived import Derived, Publish
from symfam.constructions.restating import built, redeclared
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula
from symfam.inference.reported import Standalone
from symfam.inference.values import (
    ByName,
    Values,
    as_floats,
    is_long,
    is_moved,
    keywords,
    nudges,
    observed,
    per_observation,
    too_few_digits,
    values_of,
)
from symfam.inference.variational.factors import Expectation, Factor
from symfam.inference.variational.section import mean_field_section
from symfam.records.density import Density
from symfam.report.document import Section, formula

_KICK = 1e-6


class Member(NamedTuple):
    """A family, and the values of its parameters and constants as keywords for its generated functions."""

    family: Any
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Approximation:
    """`factors` has the distribution of each latent variable, and `elbo` the bound after each sweep."""

    factors: Mapping[str, Member]
    elbo: np.ndarray
    converged: bool

    @property
    def mean(self) -> dict[str, Any]:
        return ByName({name: family.numeric().mean(**values) for name, (family, values) in self.factors.items()})

    @property
    def variance(self) -> dict[str, Any]:
        return ByName({name: family.numeric().variance(**values) for name, (family, values) in self.factors.items()})

    def __repr__(self) -> str:
        ending = f"sweeps={len(self.elbo)}, converged={self.converged}"
        return f"Approximation(mean={self.mean}, elbo={self.elbo[-1]}, {ending})"


class _Trial(NamedTuple):
    """A copy of the state that was moved off, and the natural parameters at that time."""

    start: list[Any]
    values: Values


def _change(before: Sequence[Any], after: Sequence[Any]) -> float:
    """The largest relative change among some natural parameters."""
    pairs = zip(before, after, strict=True)
    return float(np.max([np.max(abs(b - a) / (abs(b) + _KICK)) for a, b in pairs]))


class _Step(NamedTuple):
    """The generated code of one factor."""

    factor: Factor
    update: CompiledFormula
    proper: CompiledFormula
    means: CompiledFormula
    entropy: CompiledFormula


class MeanField(Standalone):
    """The formulas name the size of the sample, `count`, the sums in `totals`, and the means in `expectations`."""

    title = "Mean-field inference"

    def __init__(self, expectation: Expectation, publish: Publish) -> None:
        self._publish = publish
        self._expectation, self._likelihood = expectation, expectation.joint.likelihood
        self._notation = self._density = expectation.joint.density
        self._factored = self._likelihood.factorization
        self._data = dict(zip(expectation.data, self._factored.T, strict=True))
        self._atoms = {m: T for factor in expectation.factors for m, T in zip(factor.means, factor.T, strict=True)}
        self.count = expectation.count
        self._by_row = bool(expectation.joint.local or expectation.joint.covariates)

    @property
    def expectations(self) -> dict[sp.Symbol, sp.Expr]:
        """What each symbol E[...] is the mean of."""
        return {mean: self._outgoing(atom) for mean, atom in self._atoms.items()}

    @property
    def totals(self) -> dict[sp.Symbol, sp.Expr]:
        """What each total sums over the observations. In `updates` and `elbo` it stands for its mean."""
        return {t: self._outgoing(summand.xreplace(self._atoms)) for t, summand in self._expectation.totals.items()}

    @cached_property
    def factors(self) -> dict[str, Any]:
        """The family of each factor, in its natural parameters."""
        return ByName({f.variable.name: self._publish(f.family) for f in self._expectation.factors})

    @cached_property
    def updates(self) -> dict[str, tuple[sp.Expr, ...]]:
        """The best natural parameter of each factor, in the means of the others."""
        found = self._expectation
        return ByName({f.variable.name: tuple(map(self._outgoing, found.update(f))) for f in found.factors})

    @cached_property
    def conditionals(self) -> dict[str, Any]:
        """The law of each latent variable, with all else that it depends on for its parameters."""
        return ByName({f.variable.name: self._publish(self._conditional(f)) for f in self._expectation.factors})

    @property
    def elbo(self) -> sp.Expr:
        """The bound, less the sum of log h over the data and the `entropies` of the local factors."""
        found = self._expectation
        return self._outgoing(found.whole + sp.Add(*(factor.entropy for factor in found.factors if not factor.local)))

    @property
    def entropies(self) -> dict[str, sp.Expr]:
        """The entropy of each factor, relative to its base measure."""
        return ByName({factor.variable.name: self._outgoing(factor.entropy) for factor in self._expectation.factors})

    def _outgoing(self, expr: sp.Expr) -> sp.Expr:
        return self._likelihood.outgoing(expr.xreplace(self._data))

    def _conditional(self, factor: Factor) -> Derived:
        found, density, z = self._expectation, self._density, factor.variable
        exponent = sp.Add(*map(sp.Mul, found.update(factor), factor.T)).xreplace(self._atoms | self._data)
        expression = factor.h * exponential(exponent)
        sums = Space(((self.count, Reals(sp.S.Zero)), *((symbol, Reals()) for symbol in found.totals)))
        constants = factor.family.stated.constants
        free = expression.free_symbols | density.constants.only(expression.free_symbols).free_symbols
        given = (density.space + sums).only(free - {z, *constants.symbols})
        if not given.entries:
            return factor.family
        stated = redeclared(Density(expression, density.parameters.only([z]), given, constants, public=density.public))
        blocks = (
            say("Keep the factors that name {} in the product, over the observations, of", z),
            formula(density.expression),
        )
        return built(stated, self._likelihood.timeout, f"complete conditional of {z}", *blocks)

    def fit(
        self,
        /,
        *x: Any,
        start: Mapping[str, Any] | None = None,
        sweeps: int = 1000,
        tolerance: float = 1e-10,
        **constants: Any,
    ) -> Approximation:
        """Sweep over the factors, the local ones first, until each natural parameter is settled to `tolerance`.

        The factors start as point masses, at the values in `start` or else at simple ones.
        """
        if not (isinstance(sweeps, Integral) and sweeps > 0 and isinstance(tolerance, Real) and tolerance >= 0):
            raise InputError(
                f"sweeps must be a positive integer and tolerance not negative; got {sweeps!r} and {tolerance!r}."
            )
        values = values_of(constants, self._density.constants.symbols, "constant")
        log_h = self._observe(observed(self._likelihood, x), values)
        self._begin(values, start or {})
        if self._by_row:
            self._add_up(values)
        bounds, settled, trial = [], False, None
        while len(bounds) < sweeps and not settled:
            before = self._naturals(values)
            self._sweep(values)
            if trial:
                self._sweep(trial.values)
                if _change(self._naturals(values), self._naturals(trial.values)) < _KICK / 100:
                    settled, trial = _change(trial.start, self._naturals(values)) <= 100 * tolerance, None
            elif _change(before, now := self._naturals(values)) <= tolerance:
                trial = _Trial(now, self._kicked(values))
            entropies = (step.entropy(values)[0] for step in self._steps)
            entropy = sum(
                self._total(e, values) if s.factor.local else e for s, e in zip(self._steps, entropies, strict=True)
            )
            bounds.append(float(self._whole_code(values)[0] + entropy + log_h))
        if self._by_row:
            self._require_digits(values)
        members = {factor.variable.name: self._member(factor, values) for factor in self._expectation.factors}
        return Approximation(ByName(members), np.array(bounds), settled)

    def _naturals(self, values: Values) -> list[Any]:
        return [values.get(symbol, np.nan) for factor in self._expectation.factors for symbol in factor.natural]

    def _sweep(self, values: Values) -> None:
        for step in self._steps:
            self._set(step, step.update(values), values)

    def _kicked(self, values: Values) -> Values:
        """A copy with each factor moved a little. Small steps may only be slow, but to an optimum it comes back."""
        moved, rng = dict(values), np.random.default_rng(0)
        for step in self._steps:
            kicks = 1 + _KICK * rng.uniform(0.5, 1.5, len(step.factor.natural))
            self._set(
                step,
                [
                    values[eta] * Fraction(k) if is_long(values[eta]) else values[eta] * k
                    for eta, k in zip(step.factor.natural, kicks, strict=True)
                ],
                moved,
            )
        return moved

    def _require_digits(self, values: Values) -> None:
        """With local variables the means and totals are plain floats, whose rounding must not decide the updates."""
        symbols = [*self._atoms, *self._expectation.totals, *self._data]
        nudged = values | {symbol: values[symbol] * k for symbol, k in zip(symbols, nudges(len(symbols)), strict=True)}
        for step in self._steps:
            for before, after in zip(step.update(values), step.update(nudged), strict=True):
                if is_moved([before], np.array([after]), 1e-4) and np.abs(after - before).max() > 1e-11:
                    raise too_few_digits("The model has local variables")

    def _observe(self, x: Sequence[Any], values: Values) -> Any:
        """Put the data's statistics among the values, and return the total of log h."""
        found, constants = self._expectation, keywords(values, self._density.constants.symbols)
        varying = per_observation(values, self._density.constants.symbols, x)
        if undeclared := [c for c in varying if c not in found.joint.covariates]:
            raise InputError(
                f"{undeclared[0]} must be one number. To give each observation its own, name it in `local`."
            )
        if self._by_row:
            module = self._likelihood.numeric()
            statistics = module.sufficient_statistics(*x, **constants).reshape(-1, len(found.data))
            values |= zip(found.data, statistics.T, strict=True)
            count, log_h = float(len(statistics)), module.log_base_measure(*x, **constants).sum()
            values |= {c: values[c].ravel() for c in varying}
        else:
            count, *totals, log_h = self._publish(self._likelihood).summarize(*x, **constants).totals or (0, 0)
            sums = dict(zip(found.data, totals, strict=False))
            values |= {symbol: sums[summand] for symbol, summand in found.totals.items() if summand in sums}
        if not count:
            raise InputError("There are no data to fit.")
        values[self.count] = count
        return log_h

    def _add_up(self, values: Values) -> None:
        values |= zip(
            self._expectation.totals, [self._total(v, values) for v in self._summand_code(values)], strict=True
        )

    def _begin(self, values: Values, start: Mapping[str, Any]) -> None:
        space = self._density.parameters
        given = values_of(start, space.symbols, "latent variable", complete=False)
        for index, factor in enumerate(self._expectation.factors):
            # Points that differ keep interchangeable variables apart.
            simple = (
                space[factor.variable]
                .simple_point(0 if factor.local else index)
                .subs({c: np.ravel(values[c])[0] for c in self._density.constants.symbols})
            )
            point = given.get(factor.variable, float(simple))
            try:
                T = factor.family.numeric().sufficient_statistics(point, **self._member_constants(factor, values))
            except ValueError as error:
                raise InputError(f"{factor.variable} cannot start there: {error}") from None
            values |= zip(factor.means, np.moveaxis(T, -1, 0), strict=True)

    def _set(self, step: _Step, natural: Sequence[Any], values: Values) -> None:
        """Give a factor this natural parameter."""
        factor = step.factor
        values |= zip(factor.natural, natural, strict=True)
        if not np.all(step.proper(values)[0]):
            raise InputError(
                f"The factor of {factor.variable} is improper: its natural parameter left "
                f"{plain(factor.natural_space)}. The posterior may be improper too; give a proper prior or "
                "more data."
            )
        values |= zip(factor.means, step.means(values), strict=True)
        if factor.local and step is [s for s in self._steps if s.factor.local][-1]:
            self._add_up(values)

    def _total(self, value: Any, values: Values) -> float:
        return np.broadcast_to(value, int(values[self.count])).sum()

    def _member_constants(self, factor: Factor, values: Values) -> dict[str, Any]:
        return keywords(values, factor.family.stated.constants.symbols)

    def _member(self, factor: Factor, values: Values) -> Member:
        shape = (int(values[self.count]),) * factor.local
        natural = [np.full(shape, as_floats(values[symbol]))[()] for symbol in factor.natural]
        names = (symbol.name for symbol in factor.family.stated.parameters.symbols)
        return Member(
            self.factors[factor.variable.name],
            dict(zip(names, natural, strict=True)) | self._member_constants(factor, values),
        )

    @cached_property
    def _steps(self) -> list[_Step]:
        return [
            _Step(
                factor,
                CompiledFormula(self._expectation.update(factor)),
                CompiledFormula([indicator(factor.at_natural(factor.natural_space))]),
                CompiledFormula(list(factor.at_natural(factor.mean_T))),
                CompiledFormula([factor.entropy], floor=1),
            )
            for factor in sorted(self._expectation.factors, key=lambda factor: not factor.local)
        ]

    @cached_property
    def _whole_code(self) -> CompiledFormula:
        return CompiledFormula([self._expectation.whole], floor=1)

    @cached_property
    def _summand_code(self) -> CompiledFormula:
        return CompiledFormula([*self._expectation.totals.values()])

    def section(self) -> Section:
        return mean_field_section(self._expectation, self._atoms, self._data)

    def __repr__(self) -> str:
        rows = (f"  {name}: T = {self.factors[name].T}, eta = {update}" for name, update in self.updates.items())
        return "\n".join(["Mean field", *rows, *(f"  {t} = sum of {summand}" for t, summand in self.totals.items())])
