"""Rewrites into forms that neither overflow nor cancel.

They make the first, plain evaluation succeed more often; digits do not depend on them. SymPy would undo a form such
as erfc(-z), so each becomes a call that it knows nothing about, under its name in the table of operations.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symfam.algebra.contents import parts_of
from symfam.algebra.evaluate.derivatives import BesselIPartial, BesselKPartial
from symfam.codegen.form.nodes import folded

Rule = Callable[[sp.Expr], sp.Expr | None]
_POSITIVE = frozenset({"erfc", "expit", "i0e", "kve", "k0e", "k1e", "softplus"})


@lru_cache(maxsize=64)
def form(name: str) -> sp.FunctionClass:
    return sp.Function(name, **({"positive": True} if name in _POSITIVE else {"real": True}))


def stabilized(expr: sp.Basic, loose: frozenset[sp.Symbol] = frozenset()) -> sp.Basic:
    """An equal expression. Logarithms that name `loose` symbols need only be right to an absolute error."""
    return _on_one_side(_rewritten(expr, loose))


@lru_cache(maxsize=1 << 12)
def _rewritten(node: sp.Basic, loose: frozenset[sp.Symbol]) -> sp.Basic:
    if node.is_Atom or node.is_Relational or isinstance(node, sp.And | sp.Or | sp.Not):
        return node
    args = tuple(_rewritten(arg, loose) for arg in node.args)
    if isinstance(node, sp.log):
        return _logarithm(args[0], bool(node.free_symbols & loose))
    head, node = node.func, node if args == node.args else node.func(*args)
    if head in _RULES and issubclass(head, sp.Function) and node.func is not head:
        return _rewritten(node, loose)  # SymPy has taken a sign out of the call.
    kind = node.func
    for rule in _RULES.get(kind, ()):
        if node.func is kind and (better := rule(node)) is not None:
            node = better
    return node


def _on_one_side(expr: sp.Basic) -> sp.Basic:
    """Beside a division by erfc(-z), erfc(z) and erf(z) are written through it, so that huge terms cancel exactly."""
    divisors = {power.base for power in parts_of(expr, sp.Pow) if _is(power.base, "erfc") and power.exp.is_negative}
    if not divisors:
        return expr
    rule: dict[sp.Expr, sp.Expr] = {}
    for call in sp.ordered(divisors):
        (z,) = call.args
        side = -1 if z.could_extract_minus_sign() else 1
        rule |= {form("erfc")(-z): 2 - call, sp.erf(side * z): side * (1 - call)}
    rule = {call: value for call, value in rule.items() if call not in divisors and expr.has(call)}
    rule |= {
        power: sp.expand_multinomial(rule[power.base] ** power.exp, deep=False)
        for power in expr.atoms(sp.Pow)
        if power.base in rule
    }
    return sp.expand_mul(expr.xreplace(rule)) if rule else expr


def _is(expr: sp.Expr, name: str) -> bool:
    return bool(expr.func == form(name))


def _exponent(expr: sp.Expr) -> sp.Expr | None:
    """u, where the expression is exp(u) or a power of a positive base with a symbol in its exponent."""
    if isinstance(expr, sp.exp):
        return expr.args[0]
    if expr.is_Pow and expr.exp.free_symbols and expr.base.is_positive:
        return expr.exp * (_logarithm(expr.base, False) if expr.base.has(form("erfc")) else sp.log(expr.base))
    return None


def _logarithm(argument: sp.Expr, loose: bool) -> sp.Expr:
    if (whole := _logarithm_of_call(argument, loose)) is not None:
        return whole
    if argument.is_Add:
        return _logarithm_of_sum(argument, loose)
    # Positive factors that could overflow come out. What remains is then positive too.
    taken, rest = [], []
    for factor in sp.Mul.make_args(argument):
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        inner = _logarithm_of_call(base, loose) if base.is_positive or _is_gamma_product(base) else None
        if inner is None:
            rest.append(factor)
        else:
            taken.append(power * inner)
    if not taken:
        return sp.log(argument)
    return sp.Add(*taken) + (_logarithm(sp.Mul(*rest), loose) if rest else 0)


def _logarithm_of_call(argument: sp.Expr, loose: bool) -> sp.Expr | None:
    if isinstance(argument, sp.exp):
        return argument.args[0]
    if isinstance(argument, sp.gamma | sp.factorial):
        return _log_gamma(argument.args[0] + isinstance(argument, sp.factorial) * sp.S.One)
    if _is_gamma_product(argument):
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(argument.rewrite(sp.gamma, piecewise=False)))
        return sp.Add(*(power * _logarithm(base, loose) for base, power in powers))
    if isinstance(argument, sp.cosh):
        z = argument.args[0]  # A form in |z| would have no second derivative at zero.
        return form("logaddexp")(z, -z) - sp.log(2) if loose else None
    if _is(argument, "erfc"):
        return form("log_ndtr")(-sp.sqrt(2) * argument.args[0]) + sp.log(2)
    if _is(argument, "kve") and argument.args[0].free_symbols:
        return form("log_kve")(*argument.args)
    if _is(argument, "expit"):
        return -form("softplus")(-argument.args[0])
    if _is(argument, "expm1"):
        return argument.args[0] + _logarithm(-form("expm1")(-argument.args[0]), loose)
    if _is(-argument, "expm1") and not loose:
        return form("log1mexp")((-argument).args[0])
    return None


def _is_gamma_product(call: sp.Expr) -> bool:
    """Whether it is a ratio of gamma functions, none with a pole above the line."""
    if isinstance(call, sp.binomial):
        return bool((call.args[0] + 1).is_positive)
    return isinstance(call, sp.beta | sp.RisingFactorial) and bool(
        call.args[0].is_positive and call.args[1].is_nonnegative
    )


def _logarithm_of_sum(total: sp.Expr, loose: bool) -> sp.Expr:
    constant, rest = total.as_coeff_Add()
    if constant == 1 and isinstance(rest, sp.exp):
        return form("softplus")(rest.args[0])
    if all(term.is_positive for term in total.args) and any(map(_has_exp_factor, total.args)):
        if constant == 1:
            return form("softplus")(_logarithm(rest, loose))
        return folded(form("logaddexp"), [_logarithm(term, loose) for term in total.as_ordered_terms()])
    return form("log1p")(rest) if constant == 1 and not loose and rest.free_symbols else sp.log(total)


def _has_exp_factor(term: sp.Expr) -> bool:
    return any(isinstance(factor, sp.exp) and factor.free_symbols for factor in sp.Mul.make_args(term))


def _log_gamma(z: sp.Expr) -> sp.Expr:
    return form("log_factorial")(z - 1) if z.is_integer and z.free_symbols else form("gammaln")(z)


def _complement(total: sp.Expr) -> sp.Expr | None:
    """A constant that cancels the limit of another term joins it: exp(u) - 1, 1 + erf(u), 2 - erfc(u)."""
    constant, rest = total.as_coeff_Add()
    for term in sp.Add.make_args(rest) if constant else ():
        weight, call = term.as_coeff_Mul()
        if weight == -constant and (u := _exponent(call)) is not None and u.free_symbols:
            joined = weight * form("expm1")(u)
        elif isinstance(call, sp.erf) and abs(weight) == abs(constant):
            joined = constant * form("erfc")(-weight / constant * call.args[0])
        elif _is(call, "erfc") and 2 * weight == -constant:
            joined = -weight * form("erfc")(-call.args[0])
        else:
            continue
        return rest - term + joined
    return None


def _half_angle(total: sp.Expr) -> sp.Expr | None:
    """A sum with double zeros, such as 1 + cos(u), as a square. It would round to zero well before them."""
    constant, rest = total.as_coeff_Add()
    weight, call = rest.as_coeff_Mul()
    if abs(weight) != abs(constant) or not isinstance(call, sp.cos | sp.sin | sp.cosh) or not call.free_symbols:
        return None
    half, side = sp.factor_terms(call.args[0] / 2), weight / constant
    if isinstance(call, sp.cosh):
        return 2 * weight * sp.sinh(half) ** 2 if side == -1 else None
    if isinstance(call, sp.sin):
        return constant * (sp.cos(half) + side * sp.sin(half)) ** 2
    return 2 * constant * (sp.cos if side == 1 else sp.sin)(half) ** 2


def _erf_difference(total: sp.Expr) -> sp.Expr | None:
    """w erf(a) - w erf(b) through the tails on the side where a and b lie, which do not round to one."""
    groups: dict[frozenset[sp.Expr], list[tuple[sp.Expr, sp.Expr]]] = {}
    for weight, call in (term.as_independent(sp.erf, as_Add=False) for term in total.args):
        if isinstance(call, sp.erf):
            groups.setdefault(frozenset((weight, -weight)), []).append((weight, call))
    pairs = [calls for calls in groups.values() if len(calls) == 2]
    for (weight, first), (other, second) in pairs:
        a, b = first.args[0], -other / weight * second.args[0]
        side = sp.Piecewise((-1, a + b < 0), (1, True))
        tails = form("erfc")(side * b) - form("erfc")(side * a)
        total = total - weight * first - other * second + weight * side * tails
    return total if pairs else None


def _angle_between(total: sp.Expr) -> sp.Expr | None:
    """w atan(a) - w atan(b) as one angle, where a - b loses a symbol: far out in that one, both round to pi/2."""
    terms = (term.as_independent(sp.atan, as_Add=False) for term in total.args)
    for (weight, first), (other, second) in combinations((t for t in terms if isinstance(t[1], sp.atan)), 2):
        a, b = first.args[0], -other / weight * second.args[0]
        gap = sp.expand_mul(a - b)
        if other in (weight, -weight) and (a.free_symbols & b.free_symbols) - gap.free_symbols:
            return total - weight * first - other * second + weight * form("arctan2")(gap, 1 + a * b)
    return None


def _hyperbolic_angle(total: sp.Expr) -> sp.Expr | None:
    """u + sqrt(u**2 + c), which cancels at a negative u, as sqrt(c) exp(asinh(u / sqrt(c))). So too its multiples."""
    roots = (f for term in total.args for f in sp.Mul.make_args(term) if f.is_Pow and abs(f.exp) == sp.S.Half)
    for root in (root for root in roots if root.base.is_Add):
        holding = sp.Add(*(term for term in total.args if root in sp.Mul.make_args(term)))
        larger, smaller = (holding, total - holding) if root.exp > 0 else (total - holding, holding)
        u = smaller / (scale := larger / sp.sqrt(root.base))
        if u**2 in root.base.args and (c := root.base - u**2).is_positive and not u.is_nonnegative:
            return scale * sp.sqrt(c) * sp.exp(sp.asinh(u / sp.sqrt(c)))
    return None


def _common_exponential(total: sp.Expr) -> sp.Expr | None:
    """The exponential that all terms share comes out, where it can cancel against another."""
    shared = set.intersection(*({f for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)} for term in total.args))
    factor = sp.Mul(*shared)
    return factor * sp.Add(*(term / factor for term in total.args)) if shared else None


def _joined_constants(total: sp.Expr) -> sp.Expr | None:
    """log(2)/2 + log(pi)/2 as log(2 pi)/2."""
    groups: dict[sp.Expr, list[sp.Expr]] = {}
    for term in total.args:
        weight, call = term.as_coeff_Mul()
        if isinstance(call, sp.log) and call.is_number:
            groups.setdefault(weight, []).append(call)
    shared = {weight: calls for weight, calls in groups.items() if len(calls) > 1}
    changes = (w * sp.log(sp.Mul(*(c.args[0] for c in calls))) - w * sp.Add(*calls) for w, calls in shared.items())
    return total + sp.Add(*changes) if shared else None


def _completed_square(total: sp.Expr) -> sp.Expr | None:
    """c a**2 - 2 c a b + c b**2 as c (a - b)**2."""
    terms = [term for term in total.args if not term.has(sp.exp)] if 3 <= len(total.args) <= 12 else []
    middles = {term**2: term for term in terms}
    for first, last in combinations(terms, 2):
        if (middle := middles.get(4 * first * last)) is not None and middle not in (first, last):
            b, a = (middle / (2 * first)).as_numer_denom()
            rest = total - first - middle - last
            return first / a**2 * (a + b) ** 2 + (_completed_square(rest) or rest if rest.is_Add else rest)
    return None


def _logistic(power: sp.Expr) -> sp.Expr | None:
    if power.exp.is_Integer and power.exp < 0 and power.base.is_Add and isinstance(power.base - 1, sp.exp):
        return form("expit")(-(power.base - 1).args[0]) ** -power.exp
    return None


def _bounded_ratio(product: sp.Expr) -> sp.Expr | None:
    """exp(u) joins a factor that would overflow with it: 1/(1 + exp u), or 1/expm1(u) for a positive u."""
    exponents = [factor.args[0] for factor in product.args if isinstance(factor, sp.exp)]
    for base, power in (factor.as_base_exp() for factor in product.args):
        if _is(base, "expit") and power.is_Integer and power > 0:
            u, joined = -base.args[0], form("expit")(-base.args[0]) / base
        elif _is(base, "expm1") and power.is_Integer and power < 0 and base.args[0].is_positive:
            u, joined = base.args[0], -base / form("expm1")(-base.args[0])
        else:
            continue
        for k in (exponent / u for exponent in exponents):
            if k.is_Integer and 0 < k <= abs(power):
                return product / sp.exp(k * u) * joined**k
    return None


def _joined_powers(product: sp.Expr) -> sp.Expr | None:
    bases = [factor.as_base_exp()[0] for factor in product.args if not isinstance(factor, sp.exp)]
    repeated = {base for base in bases if bases.count(base) > 1 and base.is_positive}
    powers = [factor.as_base_exp() for factor in product.args]
    joined = (base ** sp.Add(*(power for other, power in powers if other == base)) for base in repeated)
    return sp.Mul(*joined, *(base**power for base, power in powers if base not in repeated)) if repeated else None


def _gamma_ratio(product: sp.Expr) -> sp.Expr | None:
    powers = [factor.as_base_exp() for factor in product.args]
    gammas = {base: k for base, k in powers if isinstance(base, sp.gamma) and base.args[0].is_positive}
    if sum(bool(base.free_symbols) for base in gammas) < 2:
        return None
    rest = sp.Mul(*(base**k for base, k in powers if base not in gammas))
    return rest * sp.exp(sp.Add(*(k * _log_gamma(base.args[0]) for base, k in gammas.items())))


def _scaled_bessel(call: sp.Expr) -> sp.Expr:
    *orders, z = call.args
    letter, growth = ("i", sp.Abs(z)) if isinstance(call, sp.besseli | BesselIPartial) else ("k", -z)
    if len(orders) == 2:
        return form(f"{letter}ve_partial")(*call.args) * sp.exp(growth)
    if orders[0] in (0, 1, -1):
        return form(f"{letter}{abs(orders[0])}e")(z) * sp.exp(growth)
    return form(f"{letter}ve")(*call.args) * sp.exp(growth)


_RULES: dict[type, tuple[Rule, ...]] = {
    sp.Add: (
        _complement,
        _half_angle,
        _erf_difference,
        _angle_between,
        _hyperbolic_angle,
        _common_exponential,
        _completed_square,
        _joined_constants,
    ),
    sp.Mul: (_joined_powers, _bounded_ratio, _gamma_ratio),
    sp.Pow: (_logistic,),
    sp.erfc: (lambda call: form("erfc")(*call.args),),
    sp.loggamma: (lambda call: _log_gamma(*call.args),),
    **dict.fromkeys((sp.besseli, sp.besselk, BesselIPartial, BesselKPartial), (_scaled_bessel,)),
}


def with_gamma_ratios(expr: sp.Expr) -> sp.Expr:
    """gamma(z + h) / gamma(z) as one factor, for a small h: its logarithms cancel at a large z."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(expr)]
    above, below = ([base for base, k in powers if isinstance(base, sp.gamma) and k == side] for side in (1, -1))
    for a, b in ((a, b) for a in above for b in below if a.args[0].is_positive and b.args[0].is_positive):
        if (h := a.args[0] - b.args[0]).is_Rational and abs(h) <= 2:
            ratio = form("gamma_ratio")(b.args[0], h) if h > 0 else 1 / form("gamma_ratio")(a.args[0], -h)
            return with_gamma_ratios(expr * b / a) * ratio
    return expr
