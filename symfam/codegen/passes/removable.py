"""Formulas that can be differentiated near a removable singularity, as at t = 0 in (exp(t) - 1)/t.

A case at one point has no slope, and the general formula cancels around it. A Taylor polynomial replaces both there.
"""

from collections.abc import Collection
from functools import lru_cache

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.nodes import ArrayNode
from symfam.algebra.regions.region import Region
from symfam.codegen.passes.overflow import MODERATE_POWER
from symfam.codegen.passes.stable import form
from symfam.codegen.passes.taylor import coefficients

_TERMS = 13
_LONGEST = 120
# The polynomial serves while its last term is this small beside its first.
_SMALL = sp.Rational(1, 10**12)


def with_series(expr: sp.Basic, moving: Collection[sp.Symbol]) -> sp.Basic:
    """An equal expression. A case that names a `moving` symbol, or in which no series is found, stays as it is."""
    return expr.xreplace(_fillings(expr, moving))


def leaves_range(expr: sp.Basic, moving: Collection[sp.Symbol]) -> bool:
    """Whether, away from its series, a formula of `with_series` still has a power that may overflow or underflow."""
    for filled in _fillings(expr, moving).values():
        general = sp.Tuple(*(value for value, _ in filled.args[1:]))
        if len(general) == 1 and general.has(sp.exp):
            return True
        if any(power.exp.free_symbols or abs(power.exp) > MODERATE_POWER for power in general.atoms(sp.Pow)):
            return True
    return False


def _fillings(expr: sp.Basic, moving: Collection[sp.Symbol]) -> dict[sp.Piecewise, sp.Piecewise]:
    cases = (part for part in expr.atoms(sp.Piecewise) if len(part.args) == 2 and not part.has(*moving))
    return {part: filled for part in cases if (filled := _filled(part)) != part}


def with_shared_zeros(total: sp.Expr, variables: Collection[sp.Symbol]) -> sp.Expr:
    """An equal sum. Logarithms that are infinite at one point, as those of x / sinh(x) are, share one log|x - point|.

    What is left of each is smooth there. The points tried are zero and the roots of linear arguments.
    """
    for x in (x for x in variables if not x.is_integer):
        logs = {call: u for call in total.atoms(sp.log) if (u := _without_abs(call.args[0])).free_symbols == {x}}
        if len(logs) < 2:
            continue
        lines = (u.as_poly(x) for u in logs.values())
        roots = {-line.nth(0) / line.LC() for line in lines if line is not None and line.degree() == 1}
        for point in sp.ordered(p for p in {sp.S.Zero, *roots} if (x - p).is_zero is None):
            zeros = {call: u for call, u in logs.items() if u.xreplace({x: point}) == 0}
            parts = {
                call: part for call, u in zeros.items() if len(zeros) > 1 and (part := _deflated(call, u, x, point))
            }
            if not parts or len(parts) < len(zeros):
                continue
            shared = sp.Dummy(real=True)
            weight = sp.expand_mul(total.xreplace({call: k * shared for call, (k, _) in parts.items()}).diff(shared))
            if not weight.has(shared, x):
                rests = {call: rest for call, (_, rest) in parts.items()}
                total = total.xreplace(rests) + weight * sp.log(sp.Abs(x - point))
    return total


def _without_abs(expr: sp.Expr) -> sp.Expr:
    return expr.args[0] if isinstance(expr, sp.Abs) else expr


@lru_cache(maxsize=256)
def _deflated(call: sp.log, u: sp.Expr, x: sp.Symbol, point: sp.Expr) -> tuple[int, sp.Expr] | None:
    """The order k of the zero of u, and log|u| - k log|x - point|; or None, if no series is found."""
    gap, step = x - point, sp.Dummy("step", real=True)
    weights = coefficients(u.xreplace({x: point + step}), step, _TERMS) if sp.count_ops(u) <= _LONGEST else []
    if (order := next((k for k, weight in enumerate(weights) if weight != 0), None)) is None:
        return None
    if u.is_rational_function(x):
        return order, sp.log(sp.Abs(sp.cancel(u / gap**order)))
    if (series := _near_zero(weights[order:], gap)) is None:
        return None
    polynomial, near = series
    inside = form("log")(sp.sign(weights[order]) * polynomial)  # SymPy's own would search long for the sign.
    cases = (inside, near), (call - order * sp.log(sp.Abs(gap)), sp.true)
    return order, sp.Piecewise(*cases, evaluate=False)


def has_single_points(expr: sp.Basic, moving: Collection[sp.Symbol]) -> bool:
    """Whether a case holds only where a continuous symbol has one value."""
    return any(_names_a_point(when, moving) for part in expr.atoms(sp.Piecewise) for _, when in part.args)


def _names_a_point(condition: sp.Basic, moving: Collection[sp.Symbol]) -> bool:
    points = (point for point in condition.atoms(sp.Eq, sp.Ne) if not point.has(*moving))
    return any(not symbol.is_integer for point in points for symbol in point.free_symbols)


def apexes(expr: sp.Basic, space: Space) -> list[sp.Expr]:
    """The sums under a root that may vanish within the space, as a length does. The root has no derivative there."""
    roots = (power for power in expr.atoms(sp.Pow) if power.exp.is_Rational and not power.exp.is_Integer)
    sums = {root.base for root in roots if root.base.is_Add and root.base.free_symbols <= {*space.symbols}}
    region = Region(space)
    return [total for total in sp.ordered(sums) if region.sign(total) is None or _touches_zero(total, space)]


def _touches_zero(total: sp.Expr, space: Space) -> bool:
    """Whether it is a sum of squares that can all vanish. A region's sign overlooks so small a set."""
    symbols = [*sp.ordered(total.free_symbols)]
    quadratic = total.as_poly(*symbols) if symbols else None
    if quadratic is not None and quadratic.total_degree() < 2:
        return False
    if quadratic is None or quadratic.total_degree() > 2:
        return bool(total.is_nonnegative and not total.is_positive)
    points = (dict(zip(symbols, at, strict=True)) for at in sp.linsolve([total.diff(s) for s in symbols], symbols))
    return any(sp.expand(total.xreplace(at)) == 0 and space.condition.xreplace(at) is not sp.false for at in points)


def near_single_points(expr: sp.Basic, space: Space, reach: sp.Expr) -> sp.Basic:
    """Where, to within `reach`, it has an apex or a case that holds at one value of a continuous symbol.

    Its derivative is wrong at such a place. An end of the space needs none, and does not count.
    """
    region = Region(space)

    def near(gap: sp.Expr) -> sp.Basic:
        return sp.Le(sp.Abs(gap, evaluate=False), reach, evaluate=False)

    def widened(point: sp.Eq) -> sp.Basic:
        gap = point.lhs - point.rhs
        if all(symbol.is_integer for symbol in gap.free_symbols):
            return point
        return near(gap) if region.sign(gap) is None or _touches_zero(gap, space) else sp.false

    conditions = {when for part in expr.atoms(sp.Piecewise) for _, when in part.args if _names_a_point(when, ())}
    points = (when if when.has(sp.Eq) else sp.Not(when).to_nnf() for when in sp.ordered(conditions))
    cases = (when.xreplace({point: widened(point) for point in when.atoms(sp.Eq)}) for when in points)
    return sp.Or(*cases, *(near(sp.sqrt(sp.Abs(total))) for total in apexes(expr, space)))


@lru_cache(maxsize=256)
def _filled(cases: sp.Piecewise) -> sp.Expr:
    (first, when), (second, otherwise) = cases.args
    general = second if isinstance(when, sp.Eq) else first
    if not isinstance(when, sp.Eq | sp.Ne) or otherwise is not sp.true or general.has(ArrayNode, sp.Piecewise):
        return cases
    gap, step = when.lhs - when.rhs, sp.Dummy("step", real=True)
    plain = {symbol: sp.Dummy(real=True) for symbol in sp.ordered(gap.free_symbols) if not symbol.is_integer}
    symbol = next((s for s, other in plain.items() if gap.xreplace(plain).diff(other).is_number), None)
    if symbol is None or sp.count_ops(general) > _LONGEST:
        return cases
    slope = gap.xreplace(plain).diff(plain[symbol])
    weights = coefficients(general.xreplace({symbol: sp.expand(symbol - gap / slope) + step / slope}), step, _TERMS)
    series = _near_zero(weights, gap)
    return cases if series is None else sp.Piecewise(series, *_without_overflow(general), evaluate=False)


def _near_zero(weights: list[sp.Expr], gap: sp.Expr) -> tuple[sp.Expr, sp.Basic] | None:
    """The polynomial in `gap` with these weights, and where it serves; or None, if they are too few to tell."""
    powers = [k for k, weight in enumerate(weights) if k and weight != 0]
    if len(powers) < 2:
        return None
    low, high = powers[:2][len(powers) > 6], powers[-1]
    reach = sp.Abs(sp.factor(weights[high] / weights[low]) / _SMALL) ** sp.Rational(1, high - low)
    number, rest = reach.as_independent(*reach.free_symbols, as_Add=False)
    polynomial = sp.S.Zero
    for weight in reversed(weights):
        polynomial = weight + gap * polynomial
    near = sp.Lt(rest * sp.Abs(gap, evaluate=False), sp.Rational(f"{float(1 / number):.2g}"), evaluate=False)
    return polynomial, near


def _without_overflow(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    """Cases in exp(-u) where u is positive, and in exp(u) elsewhere, if all its exponentials are powers of one."""
    exponents = sorted({call.args[0] for call in expr.atoms(sp.exp)}, key=lambda u: abs(u.as_coeff_Mul()[0]))
    if not exponents or not all((other / exponents[0]).is_Integer for other in exponents):
        return [(expr, sp.true)]
    u, small = exponents[0], sp.Dummy(positive=True)

    def side(sign: int) -> sp.Expr:
        def opened(argument: sp.Expr) -> sp.Expr:
            power = sp.factor(argument).as_powers_dict().get(small, 0)
            return sp.log(sp.factor(argument / small**power)) + power * sign * u

        found = expr.xreplace({sp.exp(other): small ** (sign * other / u) for other in exponents})
        found = found.replace(sp.log, opened)
        logs, others = sp.sift(sp.Add.make_args(found), lambda term: term.has(sp.log), binary=True)
        return (sp.Add(*logs) + sp.factor(sp.Add(*others))).xreplace({small: sp.exp(sign * u)})

    return [(side(-1), sp.Gt(u, 0, evaluate=False)), (side(1), sp.true)]
