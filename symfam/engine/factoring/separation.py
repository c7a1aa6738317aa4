"""Separate the logarithm of a density into products of a function of x and a function of the parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.domains import Space
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, enumerate_points, generic_points, is_finite
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import Form, indicator, linear_form, merged, total
from symfam.algebra.rewrite.logarithms import HYPERBOLIC, split_log
from symfam.algebra.steps import Step, say
from symfam.engine.factoring.switch_points import steps_with_middles
from symfam.records.density import Density

LARGEST_TABLE, _MOST_LABELS, _MOST_STEPS = 300, 16, 3
_COLLECT = "Multiply out, and collect the terms by their function of the observation."
_LARGEST_REWRITTEN = 2000
"""Multiplying out can take exponential time, so it is tried only where it makes at most this many terms."""


@dataclass(frozen=True)
class Setting:
    """A density on its fixed support."""

    density: Density
    support: Space

    @cached_property
    def region(self) -> Region:
        return Region(self.density.constants + self.density.parameters + self.support)

    @cached_property
    def generic(self) -> list[Exact]:
        return generic_points(self.density.constants, 5)

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return self.support.symbols

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        return self.density.parameters.symbols

    def form(self, expr: sp.Expr) -> Form:
        form = linear_form(expr, self.variables, self.region, against=self.parameters)
        return {atom: c for atom, c in form.items() if atom == 1 or not (c.is_Add and self.region.vanishes(c))}

    def log(self, expr: sp.Expr) -> sp.Expr:
        return split_log(expr, self.region, frozenset((*self.variables, *self.density.constants.symbols)))


@dataclass(frozen=True)
class Separation:
    """log f is the total of `separated`, whose atoms are free of the parameters, and of `mixed`, whose are not."""

    separated: Form
    mixed: Form
    steps: tuple[Step, ...]

    @property
    def expr(self) -> sp.Expr:
        return total(self.separated) + total(self.mixed)

    def then(self, rule: str, remainder: sp.Expr, setting: Setting) -> Separation:
        """With the mixed part rewritten by the rule, and separated as far as it now goes."""
        form = merged([*self.separated.items(), *setting.form(remainder).items()])
        mixed = {atom: c for atom, c in form.items() if atom.has(*setting.parameters)}
        result = Separation({atom: c for atom, c in form.items() if atom not in mixed}, mixed, self.steps)
        return replace(result, steps=chained(self.steps, rule, result.expr))


def chained(steps: tuple[Step, ...], rule: str, after: sp.Expr) -> tuple[Step, ...]:
    """The chain with one more equality, unless it changes nothing."""
    return steps if steps[-1].after == after else (*steps, Step(say(rule), steps[-1].after, after))


def separate(setting: Setting) -> Separation:
    """A step with a value between its sides stays whole if it can, since two cases would lose that value."""
    spared = steps_with_middles(setting.density, setting.region)
    if spared and not (whole := _separate(setting, spared)).mixed:
        return whole
    return _separate(setting, [])


def _separate(setting: Setting, spared: list[sp.Expr]) -> Separation:
    given = setting.density.expression
    smooth = resolve(given, setting.region, spared)
    start, steps = sp.log(given, evaluate=False), tuple[Step, ...]()
    if smooth != given.replace(sp.KroneckerDelta, lambda *sides: indicator(sp.Eq(*sides))):
        rule = say("Write each step as a choice of cases, and keep those that can occur on the support.")
        steps, start = (Step(rule, start, sp.log(smooth, evaluate=False)),), sp.log(smooth, evaluate=False)
    if (by_labels := _by_labels(smooth, setting)) is not None:
        rule = say("Take the logarithm for each value of the finite variables, and weight it by their indicator.")
        return Separation({}, {}, (*steps, Step(rule, start, by_labels))).then(_COLLECT, by_labels, setting)
    logarithm = setting.log(smooth)
    rule = say("Take the logarithm.")
    separation = Separation({}, {}, (*steps, Step(rule, start, logarithm)))
    return separation.then(_COLLECT, logarithm, setting)


def _by_labels(density: sp.Expr, setting: Setting) -> sp.Expr | None:
    """The logarithm, where finite variables pick one term of a sum, as a label picks a component of a mixture."""
    labels = setting.support.only(x for x in setting.variables if is_finite(setting.support.needed_for([x])))
    others = set(setting.variables) - set(labels.symbols)
    bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(density))
    sums = [base for base in bases if base.is_Add and base.has(*others) and base.has(*setting.parameters)]
    labels = labels.needed_for(sp.Tuple(*sums).free_symbols)
    if not labels.entries or not (points := enumerate_points(labels, _MOST_LABELS)):
        return None
    cells = [resolve(density.xreplace(point), setting.region) for point in points]
    if any(cell.has(sp.nan, sp.zoo) or cell == 0 for cell in cells):
        return None
    return sp.Add(*map(sp.Mul, _indicators(points, labels), map(setting.log, cells)))


def tabulated(separation: Separation, setting: Setting) -> Separation | None:
    """On a finite set of points or of parameter values, any function is a combination of indicators."""
    remainder = total(separation.mixed)
    parameters = setting.density.parameters

    def over(part: Space, limit: int, why: str) -> Separation | None:
        if not (points := enumerate_points(part, limit)) or not part.entries:
            return None
        cells = [resolve(remainder.xreplace(point), setting.region) for point in points]
        rule = f"{why}, so the remaining term is the sum of its values times indicators."
        return separation.then(rule, sp.Add(*map(sp.Mul, _indicators(points, part), cells)), setting)

    for space, word in ((setting.support, "support"), (parameters, "parameter space")):
        if found := over(space.needed_for(remainder.free_symbols), LARGEST_TABLE, f"The {word} is finite"):
            return found
    few = [p for p in setting.parameters if remainder.has(p) and is_finite(parameters.needed_for([p]))]
    found = over(parameters.needed_for(few), _MOST_LABELS, "Some parameters take finitely many values")
    return None if found is None or found.mixed else found


def _indicators(points: list[Exact], space: Space) -> list[sp.Expr]:
    if len(points) == 2 and len(space.entries) == 1:
        [x] = space.symbols
        first, second = (point[x] for point in points)
        return [(x - second) / (first - second), (x - first) / (second - first)]
    return [indicator(sp.And(*(sp.Eq(x, point[x]) for x in space.symbols))) for point in points]


def _exponentials(expr: sp.Expr) -> sp.Expr:
    return expr.rewrite([*HYPERBOLIC], sp.exp)


def _inverse_functions(expr: sp.Expr) -> sp.Expr:
    return expr.rewrite([sp.asinh, sp.acosh, sp.atanh], sp.log)


def _within_logs(rewrite: Callable[[sp.Expr], sp.Expr]) -> Callable[[sp.Expr], sp.Expr]:
    return lambda expr: expr.replace(sp.log, lambda argument: sp.log(rewrite(argument)))


def _gamma_ratios(expr: sp.Expr) -> sp.Expr:
    return sp.expand_func(expr.replace(sp.loggamma, lambda z: sp.log(sp.gamma(z))))


def _case_by_case(expr: sp.Expr) -> sp.Expr:
    terms = sp.Add.make_args(expr)
    return sp.Add(*(with_cases_outermost(t) if 0 < len(t.atoms(sp.Piecewise)) <= _MOST_STEPS else t for t in terms))


_IDENTITIES: tuple[tuple[str, Callable[[sp.Expr], sp.Expr]], ...] = (
    ("Take the cases one at a time.", _case_by_case),
    ("Write the hyperbolic functions as exponentials.", _exponentials),
    ("Write the inverse hyperbolic functions as logarithms.", _inverse_functions),
    ("Apply the recurrence of the gamma function.", _gamma_ratios),
    ("Apply the addition formulas.", lambda expr: sp.expand_trig(sp.expand_mul(expr))),
    ("Multiply out inside the logarithm.", _within_logs(sp.expand)),
    ("Bring the terms over one denominator.", factored),
)


def rewritten(separation: Separation, setting: Setting, patient: bool) -> Iterator[Separation]:
    """The separation after each identity that leaves less mixed. Only the `patient` try those that multiply out."""
    for rule, identity in _IDENTITIES if patient else _IDENTITIES[:4]:
        remainder = total(separation.mixed)
        if patient and expanded_size(remainder) > _LARGEST_REWRITTEN:
            return
        changed = identity(remainder)
        if changed == remainder or changed.has(sp.I) or not setting.region.agree(remainder, changed):
            continue
        candidate = separation.then(rule, changed, setting)
        if sp.count_ops([*candidate.mixed]) < sp.count_ops([*separation.mixed]):
            yield (separation := candidate)
            if not separation.mixed:
                return
