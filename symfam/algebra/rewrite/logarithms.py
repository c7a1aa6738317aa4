"""The logarithm of a product as a sum, and back.

log|ab| = log|a| + log|b| and log|a^p| = p log|a| hold for all real values, so splitting needs no sign.
A sign that is known on the region then only removes the bars.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.regions.region import Region

HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
_GAMMA_PRODUCTS: dict[type, Callable[..., tuple[list[sp.Expr], list[sp.Expr]]]] = {
    sp.factorial: lambda n: ([n + 1], []),
    sp.gamma: lambda z: ([z], []),
    sp.binomial: lambda n, k: ([n + 1], [k + 1, n - k + 1]),
    sp.beta: lambda a, b: ([a, b], [a + b]),
    sp.RisingFactorial: lambda a, n: ([a + n], [a]),
    sp.FallingFactorial: lambda a, n: ([a + 1], [a - n + 1]),
}


def split_log(expr: sp.Expr, region: Region, whole: frozenset[sp.Symbol] = frozenset()) -> sp.Expr:
    """log|expr| as a sum. A sum or special function that names only the symbols `whole` is left in one piece."""
    if expr.is_Rational:
        primes = sp.factorrat(abs(expr), limit=100).items() if expr else [(0, 1)]
        return sp.Add(*(power * sp.log(prime) for prime, power in primes))
    if expr.is_Mul:
        return sp.Add(*(split_log(factor, region, whole) for factor in expr.args))
    if isinstance(expr, sp.exp):
        return expr.args[0]
    if expr.is_Pow:
        return expr.exp * split_log(expr.base, region, whole)
    if isinstance(expr, sp.Abs):
        return split_log(expr.args[0], region, whole)
    if not expr.free_symbols <= whole or not expr.free_symbols:
        if expr.has(sp.Piecewise) and (folded := _branchwise(expr, region, whole)) is not None:
            return folded
        if (gammas := split_gammas(expr, region)) is not None:
            return gammas
        for product in _factorings(expr, deep=not whole):
            parts = [part for part in sp.Mul.make_args(product) if part != -1]
            if len(parts) > 1 or not parts[0].is_Add:
                return split_log(product, region, whole)
    return sp.log(magnitude(expr, region))


def _factorings(expr: sp.Expr, deep: bool) -> Iterator[sp.Expr]:
    """Hyperbolic functions become exponentials where that makes a product of a sum, as of 1 + tanh(a)."""
    if expr.has(*HYPERBOLIC) and (expr.is_Add or (deep and isinstance(expr, HYPERBOLIC))):
        product = factored(expr.rewrite([*HYPERBOLIC], sp.exp))
        if not expr.is_Add or not any(factor.is_Add for factor in sp.Mul.make_args(product)):
            yield product
    if expr.is_Add:
        yield factored(expr)


def split_gammas(expr: sp.Expr, region: Region) -> sp.Expr | None:
    """The logarithm of a factorial, a binomial coefficient or the like, through gamma functions of positive numbers."""
    if expr.func in _GAMMA_PRODUCTS:
        above, below = _GAMMA_PRODUCTS[expr.func](*expr.args)
        if all(region.signs(argument) == {1} for argument in (*above, *below)):
            return sp.Add(*map(log_gamma, above)) - sp.Add(*map(log_gamma, below))
    return None


def gamma_argument(expr: sp.Expr) -> sp.Expr | None:
    """The z of loggamma(z), which SymPy writes as log(gamma(z)) where z is an integer."""
    if isinstance(expr, sp.log) and isinstance(expr.args[0], sp.gamma):
        return expr.args[0].args[0]
    return expr.args[0] if isinstance(expr, sp.loggamma) else None


def log_gamma(argument: sp.Expr) -> sp.Expr:
    """SymPy would multiply out the factorial of a large integer, and apply the duplication formula to n/2."""
    if argument.free_symbols and argument.is_rational:
        return sp.log(sp.gamma(argument))
    return sp.loggamma(argument, evaluate=not (argument.is_Rational and argument > 30))


def magnitude(expr: sp.Expr, region: Region) -> sp.Expr:
    side = region.sign(expr)
    return sp.Abs(expr) if side is None else -expr if side < 0 else expr


def _branchwise(expr: sp.Expr, region: Region, whole: frozenset[sp.Symbol]) -> sp.Expr | None:
    folded = expr if isinstance(expr, sp.Piecewise) else with_cases_outermost(expr)
    if not isinstance(folded, sp.Piecewise):
        return None
    # The logarithm matters only on the support, so a branch that is zero may take any value.
    kept = [(value, reached, stated) for value, reached, stated in branches(folded) if value != 0]
    logs = [(split_log(value, region.where(reached), whole), stated) for value, reached, stated in kept]
    return sp.Piecewise(*logs[:-1], (logs[-1][0], True))


def branches(piecewise: sp.Piecewise) -> list[tuple[sp.Expr, sp.Basic, sp.Basic]]:
    """For each branch its value, the condition under which it is reached, and the condition as stated."""
    found, earlier = [], list[sp.Basic]()
    for value, stated in piecewise.args:
        clashing = [c for c in earlier if not _exclusive(c, stated)]
        reached = sp.And(stated, *(sp.Not(c).to_nnf(simplify=False) for c in clashing))
        if isinstance(reached, sp.Eq) and reached.lhs.is_Symbol and not reached.rhs.has(reached.lhs):
            value = value.xreplace({reached.lhs: reached.rhs})
        found.append((value, reached, stated))
        earlier.append(stated)
    return found


def _exclusive(first: sp.Basic, second: sp.Basic) -> bool:
    both = isinstance(first, sp.Eq) and isinstance(second, sp.Eq)
    return bool(both and first.lhs == second.lhs and _differ(first.rhs, second.rhs))


def _differ(first: sp.Expr, second: sp.Expr) -> bool:
    return first != second if first.is_Rational and second.is_Rational else bool((first - second).is_nonzero)


def exponential(total: sp.Expr) -> sp.Expr:
    """exp(total), with each multiple of a logarithm turned back into a power."""
    powers: dict[sp.Expr, sp.Expr] = {}
    rest = []
    for term in _terms(total):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log | sp.loggamma)]
        folded = with_cases_outermost(term) if not logs and term.has(sp.Piecewise) and term.has(sp.log) else None
        if isinstance(folded, sp.Piecewise):
            powers[sp.Piecewise(*((exponential(value), where) for value, where in folded.args))] = sp.S.One
            continue
        if len(logs) != 1:
            rest.append(term)
            continue
        argument = logs[0].args[0]
        if (z := gamma_argument(logs[0])) is not None:
            argument = sp.factorial(z - 1) if z.is_integer and z.is_Add else sp.gamma(z)
        powers[argument] = powers.get(argument, 0) + term / logs[0]
    return sp.Mul(*(base**power for base, power in powers.items())) * sp.exp(sp.Add(*rest))


def _terms(total: sp.Expr) -> list[sp.Expr]:
    """The terms, with a multiple of a sum of logarithms multiplied out."""
    found = []
    for term in sp.Add.make_args(total):
        sums = [f for f in sp.Mul.make_args(term) if f.is_Add and f.has(sp.log, sp.loggamma)]
        if len(sums) == 1:
            rest = sp.Mul(*(factor for factor in sp.Mul.make_args(term) if factor != sums[0]))
            found += [rest * inner for inner in _terms(sums[0])]
        else:
            found.append(term)
    return found
