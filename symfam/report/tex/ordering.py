"""The order in which terms and factors are read."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from symfam.report.document import Average, Quantity, SampleSum
from symfam.report.tex.special_functions import OPERATORS

OPEN_ENDED = (sp.Integral, sp.Sum, sp.Product, SampleSum)


def ordered_terms(expr: sp.Add, variables: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """The terms in reading order: those of the variables first, and never a leading minus if it can be helped."""
    terms = list(expr.args)
    if sum(term.is_Number for term in terms) > 1 or any(term.is_Add for term in terms):
        return terms
    symbols = symbols_of(expr)
    if len(terms) > 2 and len(symbols) == 1 and all(map(is_monomial, terms)):
        # A polynomial rises in a variable and falls in a parameter, unless it would then open with a minus sign.
        terms.sort(key=lambda term: sp.degree(term, *symbols), reverse=not symbols & variables)
        return terms[::-1] if is_negative(terms[0]) and not is_negative(terms[-1]) else terms
    if len(terms) > 3 and not symbols & variables and all(map(is_monomial, terms)):
        terms.sort(key=lambda term: (-_degree(term), [-sp.degree(term, s) for s in sorted(symbols, key=spelled)]))
        if is_negative(terms[0]) and not is_negative(terms[-1]):
            return sorted(terms, key=_degree) if terms[-1].is_Number else terms[::-1]
        return terms
    if all(factor.is_Number or isinstance(factor, Quantity) for term in terms for factor in _bases(term)):
        return sorted(
            terms, key=lambda term: (term.is_Number and is_negative(term), sum(_bases(term).values()), spelled(term))
        )
    for x in sorted(symbols & variables or symbols, key=spelled) if len(terms) > 2 else ():
        if len(symbols & variables) < 2 and _is_by_powers(terms, x):
            terms.sort(key=lambda term: _term_key(term, variables))
            # SymPy's degree would multiply out each coefficient.
            return sorted(terms, key=lambda term: -_degree(term.as_independent(x, as_Add=False)[1]))
    terms = sorted(_numeric_logs_joined(terms, variables), key=lambda term: _term_key(term, variables))
    plus_number = len(terms) == 2 and terms[1].is_Number and terms[1] > 0
    if plus_number and not is_monomial(terms[0]) and not terms[0].has(sp.log, sp.polygamma):
        terms.reverse()
    if is_negative(terms[0]):
        leader = next((term for term in terms if not is_negative(term)), terms[0])
        if len(terms) <= 3 or not (leader.has(*OPEN_ENDED, Quantity) or terms[0].has(sp.log)) or leader.is_Number:
            terms.remove(leader)
            terms.insert(0, leader)
    return terms


def _term_key(term: sp.Expr, variables: frozenset[sp.Symbol]) -> tuple[Any, ...]:
    symbols = symbols_of(term)
    if term.has(Quantity):
        return (4.7, spelled(term.atoms(Quantity).pop()))
    if term.has(SampleSum):
        return (4.5, isinstance(term.as_coeff_Mul()[1], SampleSum), spelled(term))
    if any(isinstance(factor, sp.Sum | sp.Piecewise) and not is_indicator(factor) for factor in sp.Mul.make_args(term)):
        return (5, spelled(term))
    if not symbols:
        return (3 + term.is_Number, is_negative(term), spelled(term))
    moving = symbols & variables
    if not moving and any(is_root(factor) and factor.base.is_Add for factor in sp.Mul.make_args(term)):
        return (4.2, spelled(term))
    if not moving:
        return (2, is_negative(term), -_degree(term), spelled(term.as_coeff_Mul()[1]))
    statistic = [factor for factor in sp.Mul.make_args(term) if symbols_of(factor) & moving]
    degree = sum(f.exp if f.is_Pow and f.exp.is_Integer else int(f.is_Symbol) for f in statistic)
    coefficients = sorted(spelled(symbol) for symbol in symbols - moving if symbol.name.startswith("eta"))
    return (int(moving != symbols), coefficients, abs(degree), [*map(spelled, statistic)], spelled(term))


def _bases(term: sp.Expr) -> dict[sp.Expr, int]:
    """The factors of a term other than its number, each with its whole power."""
    factors = (factor for factor in sp.Mul.make_args(term) if not factor.is_Number)
    return dict((f.base, int(f.exp)) if f.is_Pow and f.exp.is_Integer else (f, 1) for f in factors)


def _is_by_powers(terms: list[sp.Expr], x: sp.Symbol) -> bool:
    """Whether they make a polynomial in x with sums among its coefficients, or with its three lowest powers."""
    if any(term.has(sp.Function) for term in terms):
        return False
    parts = [term.as_independent(x, as_Add=False) for term in terms]
    return all(is_monomial(power) for _, power in parts) and (
        any(c.has(sp.Add) and power != 1 for c, power in parts)
        or (all(map(is_monomial, terms)) and {1, x, x**2} <= {power for _, power in parts})
    )


def _degree(term: sp.Expr) -> int:
    """That of a monomial or of a power of a sum, and one for any other term."""
    if (power := term.as_coeff_Mul()[1]).is_Pow and power.base.is_Add and power.exp.is_Integer and power.exp > 0:
        return int(power.exp)
    factors = (factor for factor in sp.Mul.make_args(term) if not factor.is_number)
    return sum(int(factor.as_base_exp()[1]) for factor in factors) if is_monomial(term) else 1


def _numeric_logs_joined(terms: list[sp.Expr], variables: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """log(2)/2 + log(pi)/2 as log(2 pi)/2, and log 2 + log b as log(2 b)."""
    others, logs = [], defaultdict(list)
    for term in terms:
        calls, weight = sp.sift(sp.Mul.make_args(term), _is_numeric_log, binary=True)
        if len(calls) == 1:
            logs[tuple(weight)].append((calls[0].args[0], term))
        else:
            others.append(term)
    for term in list(others):
        calls, weight = sp.sift(sp.Mul.make_args(term), lambda f: isinstance(f, sp.log), binary=True)
        inner, numbers = calls[0].args[0] if len(calls) == 1 else sp.S.One, logs.get(tuple(weight))
        if numbers and inner.is_Symbol and inner not in variables and numbers[-1][0].is_number:
            numbers.append((inner, term))
            others.remove(term)
    joined = [
        sp.Mul(*weight, sp.log(sp.Mul(*(n for n, _ in pairs)), evaluate=False)) if pairs[1:] else pairs[0][1]
        for weight, pairs in logs.items()
    ]
    return [*others, *joined] if others or sp.Add(*terms).free_symbols else terms


def _is_numeric_log(factor: sp.Expr) -> bool:
    return isinstance(factor, sp.log) and factor.args[0].is_Atom and factor.args[0].is_number


def factor_rank(factor: sp.Expr) -> int:
    """Where a factor stands in its product. Those above 4 would swallow what follows them."""
    base = factor.base if factor.is_Pow else factor
    if isinstance(base, (*OPEN_ENDED, sp.Piecewise)) and not is_indicator(base):
        return 7
    if type(base) in OPERATORS or isinstance(base, sp.loggamma | Quantity):
        return 6
    if isinstance(base, sp.exp):
        return 5
    if is_root(factor):
        return 3
    if isinstance(base, sp.binomial) or (base.is_Atom and base.is_number):
        return 0
    return 1 if base.is_Atom else 4 if base.is_Function else 2


def is_indicator(expr: sp.Expr) -> bool:
    return (
        isinstance(expr, sp.Piecewise) and [value for value, _ in expr.args] == [1, 0] and expr.args[1].cond == sp.true
    )


def is_root(factor: sp.Expr) -> bool:
    return factor.is_Pow and factor.exp == sp.S.Half


def is_negative(term: sp.Expr) -> bool:
    leading = term.args[0] if term.is_Mul else term
    return bool(leading.is_Number and leading.is_extended_negative)


def is_monomial(term: sp.Expr) -> bool:
    return all(
        f.is_Atom or (f.is_Pow and f.base.is_Atom and f.exp.is_Integer and f.exp > 0) for f in sp.Mul.make_args(term)
    )


@lru_cache(maxsize=8192)
def symbols_of(expr: sp.Basic) -> frozenset[sp.Symbol]:
    return (
        frozenset([expr])
        if expr.is_Symbol or isinstance(expr, Average)
        else frozenset().union(*map(symbols_of, expr.args))
    )


@lru_cache(maxsize=8192)
def spelled(expr: sp.Basic) -> str:
    """A cheap key that is the same in every run, and puts `a2` before `a10` and a symbol beside its powers."""
    if expr.is_Symbol:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(6), expr.name)
    if isinstance(expr, Str):
        return expr.name
    if expr.is_Rational:
        return f"{abs(expr.p):06}/{expr.q}"
    inner = ",".join(map(spelled, expr.args))
    return inner if expr.is_Pow or expr.is_Mul or expr.is_Add else f"~{type(expr).__name__}({inner})"
