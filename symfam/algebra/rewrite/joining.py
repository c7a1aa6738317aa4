"""Last touches that join what normal form keeps apart. They assume positive arguments, so callers check them."""

from __future__ import annotations

import math

import sympy as sp

_HIGHEST_POWER, _SMALL = 4, 10
# Up to this power, a comparison of exact numbers stays cheap.
_HIGHEST_COMPARED_POWER = 100


def finished(expr: sp.Expr) -> sp.Expr:
    """exp(a) exp(b) as exp(a + b), sqrt(-a) sqrt(-b) as sqrt(a b), and log 2 + log pi as log(2 pi)."""
    if expr.is_Atom or not isinstance(expr, sp.Expr) or isinstance(expr, sp.Piecewise | sp.hyper):
        return expr
    args = [*map(finished, expr.args)]
    if expr.is_Mul:
        return _joined_factors(sp.Mul(*args))
    rebuilt = expr if args == list(expr.args) else expr.func(*args)
    return _with_joined_numbers(_with_whole_logs(rebuilt)) if rebuilt.is_Add else rebuilt


def _joined_factors(product: sp.Expr) -> sp.Expr:
    if not product.is_Mul:
        return product
    powers: dict[sp.Expr, sp.Expr] = {}
    for base, power in (f.as_base_exp() if isinstance(f, sp.Pow | sp.exp) else (f, sp.S.One) for f in product.args):
        powers[base] = powers.get(base, 0) + power
    for sine in [base for base, power in powers.items() if isinstance(base, sp.sin) and power.is_positive]:
        if powers.get(cosine := sp.cos(sine.args[0])) == -powers[sine]:
            powers[sp.tan(sine.args[0])] = powers.pop(sine)
            del powers[cosine]
    roots = [base for base, power in powers.items() if power in (sp.S.Half, -sp.S.Half) and base.free_symbols]
    radical = sp.sqrt(sp.Mul(*(base ** (2 * powers.pop(base)) for base in roots))) if len(roots) > 1 else 1
    return sp.Mul(radical, *(base**power for base, power in powers.items()))


def _with_whole_logs(total: sp.Expr) -> sp.Expr:
    """log 2 + log 5 as log 10, and 2 b log 2 + b log 3 as b log 12."""
    shared: dict[sp.Expr, list[sp.Expr]] = {}
    for term in total.args:
        calls = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.log) and f.args[0].is_Integer]
        if len(calls) == 1:
            shared.setdefault((term / calls[0]).as_content_primitive()[1], []).append(term)
    for weight, terms in (item for item in shared.items() if len(item[1]) > 1):
        content, logs = sp.Add(*(term / weight for term in terms)).primitive()
        powers = [term.as_coeff_Mul() for term in sp.Add.make_args(logs)]
        if all(isinstance(call, sp.log) and 0 < k <= _HIGHEST_POWER for k, call in powers):
            total += content * weight * sp.log(sp.Mul(*(call.args[0] ** k for k, call in powers))) - sp.Add(*terms)
    return total


def _with_joined_numbers(total: sp.Expr) -> sp.Expr:
    """Logarithms of numbers become one, or go into another logarithm: -log(-a)/2 - log(2)/2 is -log(-2 a)/2."""
    logs = [(w, call) for w, call in (term.as_coeff_Mul() for term in total.args) if isinstance(call, sp.log)]
    numbers = [(weight, call) for weight, call in logs if call.args[0].is_Rational and call.args[0] > 0]
    for weight, call in logs if numbers else ():
        argument = call.args[0]
        if not (argument == sp.pi or (argument.is_Mul and argument.could_extract_minus_sign())):
            continue
        # An exact root of a long number takes its factors, so the size is looked at first.
        if not -1 < sum(float(share / weight) * float(number) for share, number in numbers) < math.log(_SMALL):
            continue
        scale = sp.Mul(*(number.args[0] ** (share / weight) for share, number in numbers))
        if scale.is_Integer and scale < _SMALL:
            return total - sp.Add(*map(sp.prod, numbers)) - weight * call + weight * sp.log(scale * argument)
    return total


def joined_logs(expr: sp.Expr) -> sp.Expr:
    """log p - log(1 - p) as log(p/(1 - p)), for an expression that is nothing but such a sum."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    if len(terms) < 2 or not all(weight.is_Integer and isinstance(call, sp.log) for weight, call in terms):
        return expr
    return sp.log(sp.Mul(*(call.args[0] ** weight for weight, call in terms)))


def without_compared_logs(expr: sp.Expr) -> sp.Expr:
    """2 log p - log q < 0 as p^2 < q. SymPy cannot tell when a sum of logarithms of fractions is exactly zero."""
    rule = {}
    for relation in expr.atoms(sp.Rel):
        _, gap = (relation.lhs - relation.rhs).primitive()
        terms = [term.as_coeff_Mul() for term in sp.Add.make_args(gap)]
        if len(terms) > 1 and all(
            isinstance(call, sp.log) and k.is_Integer and abs(k) <= _HIGHEST_COMPARED_POWER for k, call in terms
        ):
            sides = (sp.Mul(*(call.args[0] ** abs(k) for k, call in terms if side * k > 0)) for side in (1, -1))
            rule[relation] = relation.func(*sides)
    return expr.xreplace(rule)
