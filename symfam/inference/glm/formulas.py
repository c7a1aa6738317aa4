"""A family whose statistic is the observation, as the random part of a generalized linear model."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.domains import Finite, Reals, Space, fresh_symbols, symbol_on
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import generic_points
from symfam.algebra.rewrite.joining import joined_logs
from symfam.algebra.rewrite.spans import Span
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import say
from symfam.constructions.derived import Derived, derived
from symfam.constructions.restating import names_in, require_scalars, unused
from symfam.engine.run import guarded
from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.inference.reported import BuiltOn
from symfam.report.document import Line, Section, display, form, phrase


def _field(doc: str, private: str) -> Any:
    return property(lambda glm: glm._family.worked_out(lambda: getattr(glm, private)), doc=doc)


class GLM(BuiltOn):
    """Formulas in the mean `mu` and the observation `y`, whose variance is `dispersion * variance_function`.

    A constant that only scales the variance makes up the dispersion, and is then in none of the other formulas.
    """

    def __init__(self, family: Derived) -> None:
        self._family, self.canonical = family, _in_the_observation(family)
        self._moments = self.canonical.moments
        self._derivation = derivation = self._moments.derivation
        self._constants = derivation.factorization.density.constants
        [(self._x, domain)] = derivation.factorization.support.entries
        self.discrete = domain.discrete
        self.ends = (sp.Min(*domain.values), sp.Max(*domain.values)) if isinstance(domain, Finite) else domain.bounds
        means, taken = Reals(*self.ends), names_in(self._constants)
        # A parameter that is called mu keeps that name to itself, unless it is the mean.
        for parameter in derivation.parameters.symbols:
            is_mean = parameter.name == "mu" and self._moments.in_parameters(self._moments.cumulant(0)) == parameter
            taken |= set() if is_mean else {parameter.name}
        self.mu = symbol_on(unused("mu", taken, "_y"), means)
        self.y = symbol_on(
            unused("y", taken), replace(means, lower_open=not self.discrete, upper_open=not self.discrete)
        )
        self._region = Region(self._constants + Space(((self.mu, means), (self.y, means))))

    link = _field("The canonical link: the natural parameter at the mean, times the dispersion.", "_link")
    variance_function = _field("The variance at the mean, over the dispersion.", "_variance_function")
    dispersion = _field("The factor of the variance that a constant gives, or 1.", "_dispersion")
    deviance = _field("The unit deviance: twice the dispersion times the log-likelihood lost at the mean.", "_deviance")

    @property
    def closed_form(self) -> bool:
        """If not, the formulas hold a function `natural`, which solves for the natural parameter when evaluated."""
        return guarded(lambda: self._moments.natural_from_mean, self._family.timeout) is not None

    @cached_property
    def _link(self) -> sp.Expr:
        return joined_logs(self._tidied(self._dispersion * self._natural))

    @cached_property
    def _variance_function(self) -> sp.Expr:
        return self._tidied(self._variance / self._dispersion)

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        return tidy(expr, self._region) if self.closed_form else expr

    def _at_mean(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self._derivation.natural[0]: self._natural})

    @cached_property
    def _natural(self) -> sp.Expr:
        if inverse := self._moments.natural_from_mean:
            return inverse[0].xreplace({self._moments.mean_symbols[0]: self.mu})
        return type("natural", (_Natural,), {"glm": self})(self.mu, *self._constants.symbols)

    @cached_property
    def _variance(self) -> sp.Expr:
        variance = self._at_mean(self._moments.cumulant(0, 0))
        # The variance is also the inverse of the slope of the link.
        return (
            min(map(self._tidied, (variance, 1 / self._natural.diff(self.mu))), key=size)
            if self.closed_form
            else variance
        )

    @cached_property
    def _dispersion(self) -> sp.Expr:
        if not self.closed_form or self.discrete:
            return sp.S.One
        scale, shape = factored(self._variance).as_independent(self.mu, as_Add=False)
        alone = scale.free_symbols and scale.free_symbols.isdisjoint(sp.Tuple(shape, *self.ends).free_symbols)
        return scale * (self._region.sign(scale) or 1) if alone else sp.S.One

    @cached_property
    def _deviance(self) -> sp.Expr:
        """At an end of a discrete support the best member is the limit that gives y probability one."""
        mu, y, factor = self.mu, self.y, 2 * self._dispersion
        gain = y * self._natural - self._at_mean(self._derivation.A)
        log_h = self._derivation.factorization.log_h
        extremes = [
            (self._tidied(-factor * (gain.xreplace({y: end}) + log_h.xreplace({self._x: end}))), sp.Eq(y, end))
            for end in self.ends
            if self.discrete and not end.is_infinite
        ]
        return sp.Piecewise(*extremes, (self._tidied(factor * (gain.xreplace({mu: y}) - gain)), True))

    def section(self) -> Section:
        return _section(self)

    def __repr__(self) -> str:
        fields = ("link", "variance_function", "dispersion", "deviance")
        return "\n".join(["GLM", *(f"  {name} = {getattr(self, name)}" for name in fields)])


class _Natural(sp.Function):
    """The natural parameter at a mean and some constants, where it has no closed form. It has a float's digits."""

    glm: ClassVar[GLM]
    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        moments = self.glm._moments
        constants = self.glm._constants.symbols
        rule = {moments.derivation.natural[0]: self, **dict(zip(constants, self.args[1:], strict=True))}
        slope = sp.S.One if argindex == 1 else -moments.cumulant(0).diff(constants[argindex - 2])
        return (slope / moments.cumulant(0, 0)).xreplace(rule)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        mean, *constants = map(float, self.args)
        try:
            return sp.Float(self.glm.canonical.numeric().from_mean([mean], *constants)[0], precision=prec)
        except ValueError:
            return sp.nan


def _in_the_observation(family: Derived) -> Derived:
    """The same distributions, with T = x."""
    require_scalars(family, "A GLM")
    density, T = family.stated, family.factorization.T
    x = density.variables.symbols
    if len(x) == 1 and x == T:
        return family
    span = Span(density.variables, generic_points(density.constants, 2), Region(density.space))
    if len(x) > 1 or len(T) > 1 or not span.express(x, T):
        raise InputError(
            f"A GLM needs one variable that is its own sufficient statistic, but T = {T}. {_way_out(family)}"
        )
    [theta] = fresh_symbols("theta", 1, density.space)
    expression = family.factorization.h * sp.exp(theta * x[0])
    return derived(replace(density, expression=expression, parameters=Space(((theta, Reals()),))), family.timeout)


def _way_out(family: Derived) -> str:
    factored = family.factorization
    if factored.order == 1:
        return "Model T instead, through statistic().glm()."
    others = sp.Tuple(
        *(eta for T, eta in zip(factored.T, factored.eta, strict=True) if T not in factored.support.symbols)
    )
    held = [symbol.name for symbol in factored.density.parameters.symbols if others.has(symbol)]
    if len(factored.support.entries) > 1 or len(held) == len(factored.density.parameters.symbols):
        return "Hold some of its parameters fixed, with given()."
    arguments = ", ".join(f'{identifier(name)}="{name}"' for name in held)
    return f"Make the dispersion a constant: given({arguments}).glm()."


def _section(glm: GLM) -> Section:
    mu, y, natural = glm.mu, glm.y, glm._derivation.natural[0]
    opening = phrase(
        r"Write {} for the observation, which is its own statistic. Its mean {} is $@A'(@eta)$, which increases, "
        r"and its variance is $@A''(@eta)$. The canonical link $g$ gives the natural parameter at a mean. "
        r"The unit deviance $d$ is twice the log-likelihood that is lost by taking that mean in place of the "
        r"observation.",
        y,
        mu,
    )
    g, V, d = form("g(#)", mu), form("V(#)", mu), form("d(#, #)", y, mu)
    if not glm.closed_form:
        moments = glm._moments
        lines = (Line(mu, moments.generic_cumulant(0)), Line(V, moments.generic_cumulant(0, 0)))
        rule = form(r"2 \bigl\{#\,(g(#) - g(#)) - @A(g(#)) + @A(g(#))\bigr\}", y, y, mu, y, mu)
        text = phrase(
            "No closed form was found for the link. At {} it solves the first of", form("# = g(#)", natural, mu)
        )
        return Section("Generalized linear model", (opening + text, display(*lines, Line(d, rule))))
    dispersion = glm._dispersion
    scaled = phrase(
        "The dispersion {} is taken out: it multiplies $g$ and $d$, and divides the variance to give $V$.", dispersion
    )
    results = display(Line(g, glm._link), Line(V, glm._variance_function), Line(d, glm._deviance))
    return Section("Generalized linear model", (opening + (scaled if dispersion != 1 else say("")), results))
