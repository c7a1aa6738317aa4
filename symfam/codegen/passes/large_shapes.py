"""A form of a log-density or an entropy whose terms stay small when the gamma functions in it grow.

Stirling's formula turns each gammaln(z) into z log z - z and a small rest. The logarithms that z then multiplies join
into z log(mean / z), and with mean - z that is a deviance: small in the bulk, and computed without cancellation
(Loader, "Fast and accurate computation of binomial probabilities", 2000). No family is named: the means are found by
linear algebra on the coefficients of the logarithms.
"""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy.core.function import AppliedUndef

from symfam.codegen.form.nodes import Node, call, chain, literal, named
from symfam.codegen.passes.rounding import terms_of
from symfam.codegen.passes.stable import form, stabilized

# A rewrite of more terms than this would take long, and is unlikely to be of any use.
_MOST_OPERATIONS = 300


def for_large_shapes(expr: sp.Expr) -> sp.Expr | None:
    """An equal expression, or None if it has no such form."""
    expr = stabilized(expr)
    # The logarithm of a number counts too, since a scale such as 2**a belongs to a mean.
    calls = [part for part in sp.ordered(expr.atoms(sp.Function)) if part.free_symbols or _is_log_of_ratio(part)]
    shapes = {part: z for part in calls if (z := _shape_of(part)) is not None}
    if not shapes:
        return _with_half_angles(expr)
    if expr.has(sp.Piecewise) or sp.count_ops(expr) > _MOST_OPERATIONS:
        return None
    logs: dict[sp.Expr, sp.Symbol] = {}

    def log_of(argument: sp.Expr) -> sp.Symbol:
        return logs.setdefault(argument, sp.Symbol(f"log {len(logs)}", real=True))

    rule = {}
    for part in calls:
        if part in shapes and isinstance(part, sp.polygamma):
            rule[part] = log_of(shapes[part]) - form("digamma_rest")(shapes[part])
        elif (z := shapes.get(part)) is not None:
            rule[part] = (z - sp.S.Half) * log_of(z) - z + sp.log(2 * sp.pi) / 2 + form("gammaln_rest")(z)
        elif isinstance(part, sp.log) or part.func == form("log1p"):
            rule[part] = log_of(part.args[0] if isinstance(part, sp.log) else 1 + part.args[0])
    changed, kept = sp.sift(sp.Add.make_args(expr), lambda term: term.has(*rule), binary=True)
    opened = sp.expand_mul(sp.Add(*changed).xreplace(rule))
    weights = {u: opened.coeff(symbol) for u, symbol in logs.items()}
    rest = opened.xreplace(dict.fromkeys(logs.values(), sp.S.Zero)) + sp.Add(*kept)
    if sp.expand_mul(opened - sp.Add(*(w * logs[u] for u, w in weights.items()))).has(*logs.values()):
        return None
    basis = [z for part, z in shapes.items() if not isinstance(part, sp.polygamma) and expr.coeff(part) == -1]
    means = dict(zip(basis, basis, strict=True))
    for u, weight in weights.items():
        powers, left = _in_terms_of(weight, basis)
        means = {z: mean * u**power for (z, mean), power in zip(means.items(), powers, strict=True)}
        rest += left * sp.log(u)
    for z, mean in means.items():
        if not (mean.is_rational_function() and z.is_rational_function()) or mean.atoms(sp.NumberSymbol, sp.Function):
            return None
        rest -= z + (0 if mean == z else form("deviance")(z, mean))
    rest += sp.expand_mul(sp.cancel(sp.Add(*means.values())))
    return None if rest.has(*logs.values()) else rest


def for_large_shapes_in(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr | None:
    """Likewise, where a variable may be the logarithm of a factor of a mean, as in a x - b exp(x)."""
    for x in variables:
        powers = [power for power in expr.atoms(sp.exp) if power.has(x)]
        if len(powers) == 1 and (rate := powers[0].exp / x).is_Rational:
            y = sp.Symbol(f"exp {x}", positive=True)
            if (found := for_large_shapes(expr.xreplace({powers[0]: y, x: sp.log(y) / rate}))) is not None:
                return found.xreplace({sp.log(y): rate * x, y: powers[0]})
    return for_large_shapes(expr)


def _with_half_angles(expr: sp.Expr) -> sp.Expr | None:
    """k cos(u) - k, at a large concentration k, as -2 k sin(u / 2)**2."""
    for wave in sp.ordered(expr.atoms(sp.cos)):
        if -(k := expr.coeff(wave)) in sp.Add.make_args(expr):
            return expr - k * wave + k - 2 * k * sp.sin(sp.factor_terms(wave.args[0] / 2)) ** 2
    return None


def with_gamma_excesses(expr: sp.Expr) -> sp.Expr | None:
    """For a moment: gamma(z + h) as gamma(z) z**h times a factor near 1, so that the powers cancel by algebra."""
    shapes = [call.args[0] for call in sp.ordered(expr.atoms(sp.gamma)) if call.args[0].is_positive]
    rule = {
        sp.gamma(other): sp.gamma(z) * z**h * sp.exp(form("gamma_excess")(z, h))
        for other in shapes
        for z in shapes
        if (h := other - z).is_Rational and 0 < h < 1 and z.free_symbols
    }
    found = sp.factor_terms(expr.xreplace(rule)) if rule else expr
    return found if rule and not found.has(sp.gamma) else None


def _is_log_of_ratio(part: sp.Expr) -> bool:
    return isinstance(part, sp.log) and bool(part.args[0].is_Rational)


def _shape_of(part: sp.Expr) -> sp.Expr | None:
    if isinstance(part, sp.polygamma):
        return part.args[1] if part.args[0] == 0 else None
    if isinstance(part, AppliedUndef) and part.name in ("gammaln", "log_factorial"):
        return part.args[0] + (1 if part.name == "log_factorial" else 0)
    return None


def _in_terms_of(weight: sp.Expr, basis: Sequence[sp.Expr]) -> tuple[Sequence[sp.Expr], sp.Expr]:
    """Whole multiples of the basis that leave only a number of the weight, and that number; or else none of them."""
    unknowns = sp.symbols(f"k:{len(basis)}", cls=sp.Dummy)
    rows = [sp.expand(expr).as_coefficients_dict() for expr in (weight, *basis)]
    monomials = sp.ordered({monomial for row in rows for monomial in row if monomial.free_symbols})
    equations = [
        rows[0][m] - sp.Add(*(k * row[m] for k, row in zip(unknowns, rows[1:], strict=True))) for m in monomials
    ]
    for solution in sp.linsolve(equations, unknowns) if basis else ():
        powers = [power.xreplace(dict.fromkeys(unknowns, sp.S.Zero)) for power in solution]
        if all(power.is_Integer and abs(power) <= 8 for power in powers):
            return powers, sp.expand(weight - sp.Add(*map(sp.Mul, powers, basis)))
    return [sp.S.Zero] * len(basis), weight


def with_shares(node: Node, totals: Mapping[Node, Node]) -> tuple[Node, Node] | None:
    """For arrays, where a total is shared out by a point of a simplex: an equal node, and the total. Or None.

    `totals` has the sum of each vector whose domain fixes that.
    """
    terms = _terms(node)
    for weighted in (term for term in terms if term.op == "inner"):
        weights, logs = sorted(weighted.args, key=lambda arg: arg.op == "log")
        if logs.op != "log" or logs.args[0].op != "on_simplex":
            continue
        amounts, i = _shifted(weights)
        total = totals.get(amounts, call("entry_sum", amounts))
        sums = (term for term in terms if term.op == "neg" and term.args[0].op == "entry_sum")
        parts = [(term, j) for term in sums if (j := _gamma_shift(term.args[0].args[0], amounts)) is not None]
        wholes = [(term, k) for term in terms if (k := _gamma_shift(term, total)) is not None]
        if parts and wholes:
            (part, j), (whole, k) = parts[0], wholes[0]
            for term in (weighted, part, whole):
                terms.remove(term)
            joined = named("_shared_out", logs.args[0], amounts, total, *map(literal, (i, j, k)))
            return chain("+", [joined, *terms]), total
    return None


def _terms(node: Node) -> list[Node]:
    return [term if side > 0 else call("neg", term) for side, term in terms_of(node)]


def _shifted(node: Node) -> tuple[Node, float]:
    """What is left without the numbers that are added, and their sum."""
    others, numbers = sp.sift(_terms(node), lambda term: term.number is None, binary=True)
    return chain("+", others) if others else literal(0), sum(term.number for term in numbers)


def _gamma_shift(node: Node, base: Node) -> float | None:
    """The number k for which the node is gammaln(base + k), if there is one."""
    if node.op not in ("gammaln", "log_factorial"):
        return None
    rest, shift = _shifted(node.args[0])
    return shift + (node.op == "log_factorial") if rest == base else None


def with_exact_means(node: Node) -> Node:
    """A deviance rests on the gap between its arguments, so those are worked out in double-double."""
    return call("deviance", *map(_doubled, node.args)) if node.op == "deviance" else node


def _doubled(node: Node) -> Node:
    """A double-double number stands first in each operation, and takes a float as the second."""
    if not node.args or node.number is not None:
        return call("doubled", node)
    if node.op == "**":
        base, power = node.args
        return _doubled(
            base if power.value == 1 else call("*", call("**", base, Node("number", (), power.value - 1)), base)
        )
    first, *others = node.args
    return call(node.op, _doubled(first), *(_doubled(other) if other.args else other for other in others))
