"""The density and support of a `sympy.stats` random variable."""

import sys
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite
from symfam.errors import InputError
from symfam.reading.declarations import Declaration

_NEAR = sp.Rational(1, 10**6)
_PROBES = (-1 / _NEAR, -sp.S.Half, -_NEAR, _NEAR, sp.S.Half, 1 - _NEAR, 1 + _NEAR, sp.Rational(5, 2), 1 / _NEAR)
_USUAL_DOMAINS = (sp.Interval.open(0, sp.oo), sp.Interval.open(0, 1), sp.Interval.open(1, sp.oo))


def is_random(density: sp.Basic) -> bool:
    # Importing sympy.stats is slow, and whoever has a random variable has imported it.
    module = sys.modules.get("sympy.stats.rv")
    return module is not None and density.has(module.RandomSymbol)


def unpack(random: Any, variables: list[Declaration]) -> tuple[sp.Expr, Declaration, dict[sp.Symbol, sp.Set]]:
    """The density, its variable, and the domains that the distribution asks of its arguments.

    A declared variable lends its name, and its domain if it has one.
    """
    distribution = getattr(getattr(random, "pspace", None), "distribution", None)
    if not hasattr(distribution, "set") or not callable(distribution) or isinstance(distribution.set, sp.ProductSet):
        raise InputError(f"{random} is not a single scalar random variable. Give the formula of its density instead.")
    if any(is_random(argument) for argument in distribution.args) or len(variables) > 1:
        raise InputError(f"{random} involves more than one variable. Give the formula of the joint density instead.")
    variable = variables[0] if variables else Declaration(random.symbol.name, "variable", symbol=random.symbol)
    x = variable.symbol if variable.symbol is not None else sp.Symbol(variable.name)
    density, support = _finite(distribution, x) if random.pspace.is_Finite else (distribution.pdf(x), distribution.set)
    if random.pspace.is_Continuous and isinstance(support, sp.Interval):
        # sympy.stats closes every interval, even where the density is undefined at the end.
        support = sp.Interval.open(support.start, support.end)
    variable = replace(variable, symbol=x, domain=support if variable.domain is None else variable.domain)
    return density, variable, _argument_domains(distribution)


def _finite(distribution: Any, x: sp.Symbol) -> tuple[sp.Expr, sp.Set | Finite]:
    if getattr(distribution, "is_symbolic", False):
        whole = sp.Intersection(sp.S.Integers, sp.Interval(distribution.low, distribution.high), evaluate=False)
        return _formula(distribution, x), whole
    table = {value: mass for value, mass in sorted(distribution.dict.items(), key=sp.default_sort_key) if mass != 0}
    support = sp.FiniteSet(*table)
    if all(value.is_Symbol for value in table):  # A coin's H and T.
        support = Finite(tuple(map(sp.Integer, range(len(table)))), tuple(map(str, table)))
        table = dict(zip(support.values, table.values(), strict=True))
    elif (
        len(table) > 2
        and hasattr(distribution, "is_symbolic")
        and not distribution.has(sp.Dict)
        and set(table) == set(range(len(table)))
    ):
        formula = _formula(distribution, x)
        if all(formula.xreplace({x: value}) == mass for value, mass in table.items()):
            return formula, sp.Range(len(table))
    return sp.Piecewise(*((mass, sp.Eq(x, value)) for value, mass in table.items())), support


def _formula(distribution: Any, x: sp.Symbol) -> sp.Expr:
    """The mass, without the test of the support that guards it."""
    mass = distribution.pmf(x)
    return mass.args[0].expr if isinstance(mass, sp.Piecewise) else mass


def _argument_domains(distribution: Any) -> dict[sp.Symbol, sp.Set]:
    """A distribution states its conditions only by refusing values, so try some on each argument."""

    def accepts(symbol: sp.Symbol, value: sp.Expr) -> bool:
        try:
            distribution.check(*(argument.xreplace({symbol: value}) for argument in distribution.args))
        except (ValueError, TypeError):
            return False
        return True

    found = {}
    for symbol in (argument for argument in distribution.args if argument.is_Symbol):
        accepted = [value for value in _PROBES if accepts(symbol, value)]
        for domain in _USUAL_DOMAINS:
            if accepted == [value for value in _PROBES if domain.start < value < domain.end]:
                found[symbol] = domain
    return found
