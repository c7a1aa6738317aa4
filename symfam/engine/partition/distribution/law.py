"""The formulas of X, from its density alone. Each is an integral of that density, tilted or truncated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import sympy as sp

from symfam.algebra.contents import cases_of, with_cases_outermost
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.precise import Precise
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.algebra.rewrite.forms import indicator, linear_form
from symfam.algebra.rewrite.logarithms import exponential, split_log
from symfam.algebra.rewrite.presentation import presented
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.distribution.continuation import continues, is_analytic, vanishing_divisors
from symfam.engine.partition.distribution.inverses import LEVEL, quantile
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.engine.partition.distribution.mode import mode
from symfam.engine.partition.distribution.singular_counts import singular_counts
from symfam.engine.partition.distribution.tails import hazard, tail
from symfam.engine.partition.expectations import (
    added_means,
    finite_where,
    given_means,
    may_be_infinite,
    standardized,
    where_finite,
    with_value,
)
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.scalar_moments import mean_of, variance_of
from symfam.engine.partition.weighted_integrals import integral
from symfam.errors import Undecided

_Formula = Callable[["Law", sp.Expr], sp.Expr]
_TAILS = sp.erf, sp.erfc, sp.erfi, sp.lowergamma, sp.uppergamma, sp.expint, sp.hyper


class Law:
    """The law with the density `expression` / exp(`log_mass`) on the `support`, for all the symbols of `members`.

    `mgf`, `cf` and `power_mean` are formulas in `RATE`, and `quantile` is one in `LEVEL`.
    """

    RATE, LEVEL = sp.Dummy("t", real=True), LEVEL

    def __init__(self, expression: sp.Expr, support: Space, members: Space, log_mass: sp.Expr = sp.S.Zero) -> None:
        self.kernel = Kernel(expression, log_mass, support, members)
        self.expectation = cache(self._mean)

    @property
    def pdf(self) -> sp.Expr:
        return self.kernel.pdf

    # Truncated.

    @cached_property
    def cdf(self) -> sp.Expr:
        return self.kernel.everywhere(partial(tail, upper=False))

    @cached_property
    def sf(self) -> sp.Expr:
        return self.kernel.everywhere(partial(tail, upper=True))

    @cached_property
    def hazard(self) -> sp.Expr:
        return self.kernel.everywhere(hazard)

    @cached_property
    def quantile(self) -> sp.Expr:
        return self.kernel.everywhere(quantile)

    @cached_property
    def mode(self) -> sp.Expr:
        return mode(self.kernel)

    # Tilted.

    @cached_property
    def mgf(self) -> sp.Expr:
        return self._tilted(self.kernel.only[0])

    @cached_property
    def cf(self) -> sp.Expr:
        t, (x, _) = self.RATE, self.kernel.only
        if self._continued_mgf is not None:
            return self._continued_mgf
        return self.expectation(sp.cos(t * x), (t,)) + sp.I * self.expectation(sp.sin(t * x), (t,))

    @cached_property
    def _continued_mgf(self) -> sp.Expr | None:
        """The characteristic function, if the formula of the mgf holds at imaginary arguments."""
        t, (x, _) = self.RATE, self.kernel.only
        formula = where_finite(self.mgf).replace(
            lambda part: isinstance(part, sp.Eq) and part.has(t), lambda _: sp.false
        )
        cases = cases_of(formula)
        if self._has_open_mgf and all(continues(v, t, self.kernel.outer) and not where.has(t) for v, where in cases):
            found = formula.xreplace({t: sp.I * t})
            singular = any(case.has(t) for case in self.mgf.atoms(sp.Eq, sp.Le, sp.Ge)) or formula.xreplace(
                {t: sp.S.Zero}
            ).has(sp.nan, sp.zoo)
            special = [(sp.S.One, sp.Eq(t, 0))] if singular else []
            # A characteristic function is continuous, so its formula is 0/0 wherever a divisor vanishes.
            if zeros := [
                sp.Eq(d.xreplace({t: sp.I * t}), 0) for d in vanishing_divisors(formula, t, self.kernel.outer)
            ]:
                parts = (unevaluated(wave(t * x) * self.pdf, self.kernel.support) for wave in (sp.cos, sp.sin))
                special.append((next(parts) + sp.I * next(parts), sp.Or(*zeros)))
            return sp.Piecewise(*special, (found, True))
        return None

    @property
    def _has_open_mgf(self) -> bool:
        """Whether it is finite on an interval, and not just at zero."""
        return any(value != sp.oo and not isinstance(where, sp.Eq) for value, where in cases_of(self.mgf))

    @cached_property
    def power_mean(self) -> sp.Expr:
        """E[X^r]. Where X can be negative, r is a whole number."""
        r, (x, domain), region = self.RATE, self.kernel.only, self.kernel.region
        if region.signs(x) == {1}:
            return self._tilted(sp.log(x))
        if domain.discrete:
            rest = self.expectation(indicator(sp.Ne(x, 0), x**r), (r,))
            zero = region.everywhere.truth(sp.Ne(x, 0)) is not True
            return sp.Piecewise((1, sp.Eq(r, 0)), (sp.oo, r < 0), (rest, True)) if zero else rest
        above, below = (self.expectation(indicator(side * x > 0, (side * x) ** r), (r,)) for side in (1, -1))
        total = where_finite(above) + (-1) ** r * where_finite(below)
        finite = sp.And(*(finite_where(half) for half in (above, below)))
        infinite = sp.Piecewise(
            (sp.oo, finite_where(below) | sp.Eq(sp.Mod(r, 2), 0)), (-sp.oo, finite_where(above)), (sp.nan, True)
        )
        return sp.Piecewise((total, finite), (infinite, True))

    def _tilted(self, statistic: sp.Expr) -> sp.Expr:
        return self.expectation(exponential(self.RATE * statistic), (self.RATE,))

    def _generating(self, s: sp.Symbol, x: sp.Expr) -> sp.Expr | None:
        """E[s^X] of a count is the mgf at log s. As a power series, it keeps an analytic formula at a negative s."""
        kernel, t = self.kernel, self.RATE
        if kernel.support.symbols != (x,) or not x.is_integer or kernel.region.sign(x) != 1:
            return None
        (value, finite), *others = cases_of(self.mgf)
        if any(end != sp.oo for end, _ in others) or value.has(sp.Integral, sp.Sum):
            return None
        value = value.xreplace({t: sp.log(s)})
        finite = finite.xreplace({bound: _for_size(bound, t, s) for bound in finite.atoms(sp.Rel)})
        below = Region(kernel.members + Space(((s, Reals(upper=sp.S.Zero, upper_open=False)),)))
        if finite.has(t) or not is_analytic(value, s, below):
            return None
        return sp.Piecewise((value, finite), (sp.oo, s > 0), (unevaluated(s**x * self.pdf, kernel.support), True))

    def _mean(self, function: sp.Expr, further: tuple[sp.Symbol, ...] = ()) -> sp.Expr:
        """The mean of a function, which may name `further` real symbols."""
        if function.is_Pow and function.base in further and (series := self._generating(*function.args)) is not None:
            return series
        free = Space(tuple((symbol, Reals()) for symbol in further))
        apart, rest = singular_counts(function, self.kernel, free, lambda part: self.expectation(part, further))
        generic = self._expectation(rest, further)
        with suppress(Undecided):
            if generic.has(sp.Integral, sp.Sum) and (closed := self._mean_by_cf(rest, further)) is not None:
                return added_means([*apart, closed])
        mean = self._with_special(generic, rest, lambda law, own: law.expectation(own, further), further)
        return added_means([*apart, mean])

    def _mean_by_cf(self, function: sp.Expr, further: tuple[sp.Symbol, ...]) -> sp.Expr | None:
        """The terms in the sine or cosine of a line are parts of the characteristic function, if that is closed."""
        x, *others = self.kernel.support.symbols
        if others or not function.has(sp.sin, sp.cos):
            return None
        terms = [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(sp.expand_mul(function, deep=False))]
        waves, rest = sp.sift(terms, lambda term: _is_wave(term[1], x), binary=True)
        if not waves or (cf := self._continued_mgf) is None or cases_of(cf)[-1][0].has(sp.Integral, sp.Sum):
            return None
        means = [self.expectation(sp.Add(*(weight * atom for weight, atom in rest)), further)] if rest else []
        for weight, wave in waves:
            part, angle = sp.re if wave.func is sp.cos else sp.im, wave.args[0]
            turn, at_rate = sp.exp(sp.I * angle.xreplace({x: sp.S.Zero})), cf.subs(self.RATE, angle.diff(x))
            means.append(sp.Piecewise(*((weight * part(turn * value), where) for value, where in cases_of(at_rate))))
        return added_means(means)

    def _with_special(
        self, generic: sp.Expr, function: sp.Expr, formula: _Formula, further: Sequence[sp.Symbol] = ()
    ) -> sp.Expr:
        """What holds for almost all members, with the cases of the others. `formula` finds it anew under a law."""
        return self._with_thinner(self._with_removable(generic, function, formula, further), function, formula)

    def _with_removable(
        self, generic: sp.Expr, function: sp.Expr, formula: _Formula, further: Sequence[sp.Symbol]
    ) -> sp.Expr:
        """The integrator sees where a closed form is 0/0 in the symbols that tilt the kernel, but not in the others."""
        wide = replace(self.kernel, members=self.kernel.members + Space(tuple((s, Reals()) for s in further)))
        cases = []
        for symbol, value in dict.fromkeys(wide.special(generic)):
            own = function.xreplace({symbol: value})
            if own.has(sp.nan, sp.zoo) or not _fails_at(generic, {symbol: value}):
                continue
            law = self if symbol in further else None if value.has(*further) else self._at(symbol, value)
            if law and (law is not self or own != function):
                cases += [(mean, sp.Eq(symbol, value) & where) for mean, where in cases_of(formula(law, own))]
        return sp.Piecewise(*cases, *cases_of(generic)) if cases else generic

    def _at(self, symbol: sp.Symbol, value: sp.Expr) -> Law | None:
        kernel = self.kernel.at(symbol, value)
        return Law(kernel.expression, kernel.support, kernel.members, kernel.log_mass) if kernel else None

    def _with_thinner(self, generic: sp.Expr, function: sp.Expr, formula: _Formula) -> sp.Expr:
        """What diverges for almost all members may be finite for one with a thinner tail, which gets its own case."""
        if not any(value.is_infinite or value is sp.nan for value, _ in cases_of(generic)):
            return generic
        cases = []
        for symbol, value in self.kernel.thinner(function):
            law, rule = self._at(symbol, value), {symbol: value}
            if law and (found := formula(law, function.xreplace(rule))) != generic.xreplace(rule):
                cases += [(own, sp.Eq(symbol, value) & where) for own, where in cases_of(found)]
        return sp.Piecewise(*cases, *cases_of(generic)) if cases else generic

    def _expectation(self, function: sp.Expr, further: tuple[sp.Symbol, ...] = ()) -> sp.Expr:
        """For almost all members."""
        free = Space(tuple((symbol, Reals()) for symbol in further))
        region = Region(self.kernel.members + free + self.kernel.support)
        form = linear_form(function, self.kernel.support.symbols, region, against=further)
        means = [
            (weight, self._mean_of_product(atom, [s for s in further if atom.has(s)])) for atom, weight in form.items()
        ]
        if len(means) == 1 and means[0][0] == 1:
            return means[0][1]
        if sum(may_be_infinite(mean) for _, mean in means) > 1:
            return self._mean_of_product(function, further)  # Terms that diverge apart may converge together.
        return with_cases_outermost(sp.Add(*(_scaled(weight, mean) for weight, mean in means)))

    def _mean_of_product(self, function: sp.Expr, further: Sequence[sp.Symbol]) -> sp.Expr:
        if not function.has(*self.kernel.support.symbols):
            return function
        return self.kernel.everywhere(partial(_integrated, function, further))

    # From the moments.

    @cached_property
    def mean(self) -> sp.Expr | sp.ImmutableMatrix:
        return mean_of(self.kernel.support.symbols, self.expectation)

    @cached_property
    def variance(self) -> sp.Expr | sp.ImmutableMatrix:
        return variance_of(self.kernel.support.symbols, self.covariance)

    @cached_property
    def skewness(self) -> sp.Expr:
        return self._shape(3)

    @cached_property
    def kurtosis(self) -> sp.Expr:
        return self._shape(4)

    def _shape(self, order: int) -> sp.Expr:
        x, _ = self.kernel.only
        return self._with_special(self._standardized(order), x, lambda law, _: law._shape(order))

    def _standardized(self, order: int) -> sp.Expr:
        x, _ = self.kernel.only
        return standardized(self._expectation, x, order, self._covariance(x, x), self._tidied)

    def covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        generic = self._covariance(first, second)
        return self._with_special(generic, first * second, lambda law, _: law.covariance(first, second))

    def _covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        product, means = self._expectation(first * second), [self._expectation(x) for x in (first, second)]
        found = with_value(product, tidy(where_finite(product) - sp.Mul(*map(where_finite, means)), self.kernel.outer))
        return found if first == second else given_means(found, *means)

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        return presented(expr, self.kernel.outer)


def _is_wave(atom: sp.Expr, x: sp.Symbol) -> bool:
    line = atom.args[0].as_poly(x) if isinstance(atom, sp.sin | sp.cos) else None
    return line is not None and line.degree() == 1 and all(c.is_real for c in line.all_coeffs())


def _for_size(bound: sp.Rel, t: sp.Symbol, s: sp.Symbol) -> sp.Basic:
    """A bound on t = log|s| as one on |s|, which has a value at zero too. Any other relation stays."""
    gap = bound.lhs - bound.rhs
    if not (slope := gap.diff(t)).is_Rational or slope == 0:
        return bound
    sides = abs(s), exponential(-gap.xreplace({t: sp.S.Zero}) / slope)
    return bound.func(*(sides if slope > 0 else sides[::-1]))


def _fails_at(formula: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> bool:
    """Whether a closed form has no value there, though no earlier case takes its place."""
    if not isinstance(formula, sp.Piecewise):
        return not formula.has(sp.nan, sp.zoo, sp.Piecewise) and formula.xreplace(values).has(sp.nan, sp.zoo)
    for value, stated in formula.args:
        if any(side.xreplace(values).has(sp.nan, sp.zoo) for side in stated.atoms(sp.Pow, sp.log)):
            return False
        where = sp.S(stated.xreplace(values))
        if where is not sp.false and _fails_at(value, values):
            return True
        if where is sp.true or (where is not sp.false and where.count(sp.Eq) < stated.count(sp.Eq)):
            break
    return False


def _scaled(weight: sp.Expr, mean: sp.Expr) -> sp.Expr:
    """A term whose weight is zero adds nothing, even where its mean is infinite."""
    if not may_be_infinite(mean) or weight.is_zero is not None:
        return weight * mean
    return sp.Piecewise((0, sp.Eq(weight, 0)), (weight * mean, True))


def _integrated(function: sp.Expr, further: Sequence[sp.Symbol], kernel: Kernel, splits: int = 2) -> sp.Expr:
    """The conditions are solved for those of the further symbols in which the log of the function is affine."""
    for symbol, fixed in kernel.fixed:
        function = function.xreplace({symbol: fixed})
    if function.has(sp.zoo):
        return sp.nan
    if not function.has(*kernel.support.symbols):
        return function
    everything = Space(tuple((symbol, Reals()) for symbol in further))
    if splits and (gap := replace(kernel, members=kernel.members + everything).moving_cut(function)) is not None:
        wide = replace(kernel, members=kernel.members + everything.only(gap.free_symbols))
        if sides := wide.sides(gap):
            mean = _on_sides(function, [symbol for symbol in further if not gap.has(symbol)], sides, splits - 1)
            return keeping_digits(mean) if gap.has(*further) else mean
    logarithm = split_log(function, Region(kernel.members + everything + kernel.support))
    free = [symbol for symbol in further if not differentiate(logarithm, symbol).has(*further)]
    integrator = Integrator(free, kernel.members + everything.only(set(further) - set(free)))
    found = integral(function, kernel.log, kernel.support, Stratum(), integrator)
    if splits and found.hinge is not None and (sides := kernel.sides(found.hinge)):
        return _on_sides(function, further, sides, splits - 1)
    region = Region(kernel.members + everything)
    finite = resolve_condition(found.finite, region.everywhere)
    if found.value is None:
        value = tidy(kernel.scale, kernel.outer) * unevaluated(function * exponential(kernel.log), kernel.support)
    else:
        inside = region.where(finite)
        value = presented(with_cases_outermost(kernel.scale * found.value), inside if inside.typical else region)
    return sp.Piecewise((value, finite), *cases_of(found.otherwise))


def _on_sides(
    function: sp.Expr, further: Sequence[sp.Symbol], sides: list[tuple[Kernel, sp.Basic]], splits: int
) -> sp.Expr:
    means = [(_integrated(function, further, part, splits), where) for part, where in sides]
    cases = [(value, where & inner) for mean, where in means for value, inner in cases_of(mean)]
    # Only the last case of a side can be left to the end, since those after any other count on it.
    last = {(sp.oo, where) for _, where in sides}
    if last.isdisjoint(cases):
        return sp.Piecewise(*cases[:-1], (cases[-1][0], True))
    return sp.Piecewise(*(case for case in cases if case not in last), (sp.oo, True))


def keeping_digits(mean: sp.Expr) -> sp.Expr:
    """A mean beyond a threshold is a difference of tails, which cancel where the threshold is far out."""

    def cancels(value: sp.Expr) -> bool:
        plain = all(isinstance(call, (sp.exp, sp.log, sp.gamma, *_TAILS)) for call in value.atoms(sp.Function))
        return plain and not value.has(sp.Integral, sp.Sum) and any(total.has(*_TAILS) for total in value.atoms(sp.Add))

    return sp.Piecewise(*((Precise(value) if cancels(value) else value, where) for value, where in cases_of(mean)))
