"""Expectations, by averaging over one variable after another, each given those before it in the chain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp

from symfam.algebra.domains import Integers, Space
from symfam.algebra.matrix.bilinear import Sides, paired
from symfam.algebra.matrix.calculus import gradient, sandwiches
from symfam.algebra.matrix.expansion import add, expand, simplified, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    Diag,
    Diagonal,
    Dot,
    Inv,
    Total,
    Trace,
    Transposed,
    is_column,
    is_definite,
    is_scalar,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    conj,
    diag,
    dot,
    eye,
    fill,
    inner,
    inverse,
    like,
    outer,
    rebuild,
    split,
    substitute,
    trace,
)
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.matrix.special import weighted
from symfam.engine.partition import ScalarMoments
from symfam.engine.partition.matrix.entries import is_entrywise, restored
from symfam.engine.partition.matrix.table import positive
from symfam.errors import Undecided
from symfam.records.derivation import ArrayLaw, ChangeOfVariable, Conditional, EntryLaw

_UNKNOWN = "No closed form is known for the expectation in symbolic dimension. Average over `sample` to estimate it."


def expectation(expr: sp.Expr, chain: Sequence[Conditional]) -> sp.Expr:
    for link in reversed(chain):
        x, means = link.variable, _known_means(link)
        if isinstance(link.law, ChangeOfVariable):
            expr = substitute(expr, {x: link.law.value})
        elif expr.has(x):
            expr = means[expr] if expr in means else add([_averaged(t, link) for t in terms(expand(expr))], expr)
    return expr


def _known_means(link: Conditional) -> Mapping[sp.Expr, sp.Expr]:
    return link.law.means if isinstance(link.law, ArrayLaw) else {}


def _cut_at(x: sp.Symbol, chain: Sequence[Conditional]) -> tuple[Sequence[Conditional], Conditional]:
    """The links before that of x, and its own."""
    return next((chain[:k], link) for k, link in enumerate(chain) if link.variable == x)


def mean_exists(x: sp.Symbol, chain: Sequence[Conditional]) -> sp.Basic:
    """A normal whose precision is random has a mean only if its standard deviation has one."""
    earlier, link = _cut_at(x, chain)
    match link.law:
        case ChangeOfVariable(value):  # The direction may average to zero while the length has no mean.
            return sp.And(*(cases.args[0].cond for cases in _divergent(expectation(split(value)[0], earlier))))
        case ArrayLaw("normal", (_, *precisions)):
            return sp.And(*(_has_finite_spread(precisions, other) for other in earlier))
    return sp.true


def _has_finite_spread(precisions: Sequence[sp.Expr], link: Conditional) -> sp.Basic:
    scalar, array = (sp.Mul(*part) for part in zip(*map(split, precisions), strict=True))
    scalar *= array.args[0] if isinstance(array, Diag) else 1
    match link.law:
        case ArrayLaw("wishart" | "inverse_wishart" as name, (a, _)):
            if array.has(link.variable) and array.has(Inv) == (name == "inverse_wishart"):
                return 2 * a > link.variable.shape[0]
        case EntryLaw() if scalar.has(link.variable):
            spread = expectation(scalar.as_independent(link.variable, as_Add=False)[1] ** -sp.S.Half, [link])
            return sp.And(*(cases.args[0].cond for cases in spread.atoms(sp.Piecewise)))
    return sp.true


def _divergent(expr: sp.Expr) -> list[sp.Piecewise]:
    """The scalar moments in it that are finite under one condition only."""
    scalars = filter(is_scalar, sp.ordered(expr.atoms(sp.Piecewise)))
    return [cases for cases in scalars if all(value in (sp.oo, -sp.oo, sp.nan) for value, _ in cases.args[1:])]


def divergent_mean(x: sp.Symbol) -> sp.Expr:
    """What stands for the mean where it is not finite."""
    return sp.oo * eye(shape_of(x)[0]) if is_definite(x) else sp.oo if x.is_nonnegative else sp.nan


def heavy_mean(x: sp.Symbol, mean: sp.Expr, chain: Sequence[Conditional]) -> sp.Expr | None:
    """Where it is not finite, the mean of a normal whose center is linear in one heavy number: entry by entry."""
    (earlier, link), parts = _cut_at(x, chain), _divergent(mean)
    is_normal = isinstance(link.law, ArrayLaw) and link.law.name == "normal" and x.is_real
    if not (is_normal and len(earlier) == len(parts) == 1 and is_scalar(earlier[0].variable)):
        return None
    if len(parts[0].args) != 2 or (end := parts[0].args[1].expr) is sp.nan:
        return None
    rest, once = (fill(simplified(substitute(mean, {parts[0]: sp.Integer(k)})), shape_of(x)) for k in (0, 1))
    slope = simplified(once - rest)
    return sp.Piecewise((end, slope > 0), (-end, slope < 0), (rest, True))


def divergent_variance(x: sp.Symbol) -> sp.Expr:
    """Off the diagonal, oo times zero is the NaN of a covariance that does not exist."""
    return sp.oo * eye(shape_of(x)[0]) if is_column(x) else sp.oo


def has_independent_entries(x: sp.Symbol, chain: Sequence[Conditional]) -> bool:
    earlier, link = _cut_at(x, chain)
    if not isinstance(link.law, EntryLaw):
        return False
    return not sp.Tuple(_averaged(x, link), _conditional_variance(link)).has(*(other.variable for other in earlier))


def mean_square_of_scale(x: sp.Symbol, chain: Sequence[Conditional]) -> sp.Expr:
    """Of the random number that multiplies every entry of x, or of its mean given the earlier variables."""
    earlier, link = _cut_at(x, chain)
    center = link.law.value if isinstance(link.law, ChangeOfVariable) else _averaged(x, link)
    return expectation(split(center)[0] ** 2, earlier)


def finite_if(moment: sp.Expr) -> sp.Basic:
    return where_finite(moment, sp.nan).args[0].cond if _divergent(moment) else sp.true


def where_finite(moment: sp.Expr, otherwise: sp.Expr, exists: sp.Basic = sp.true) -> sp.Expr:
    """One condition around the whole formula, since infinite parts would be multiplied by zero or subtracted."""
    parts = _divergent(moment)
    stated = sp.And.make_args(sp.And(exists, *(cases.args[0].cond for cases in parts)))
    margins = [simplified(c.gts - c.lts) if isinstance(c, sp.Gt | sp.Lt) else None for c in stated]
    known = [margin for margin in margins if margin is not None]
    condition = sp.And(
        *(
            c if margin is None else positive(margin) | any((margin - other).is_positive for other in known)
            for c, margin in zip(stated, margins, strict=True)
        )
    )
    if condition is sp.true and not parts:
        return moment
    finite = simplified(substitute(moment, {cases: cases.args[0].expr for cases in parts}))
    return sp.Piecewise((fill(finite, shape_of(moment)), condition), (otherwise, True))


def variance(x: sp.Symbol, chain: Sequence[Conditional]) -> sp.Expr:
    """The covariance matrix of a vector, and otherwise the variance of each entry."""
    earlier, link = _cut_at(x, chain)
    if not isinstance(link.law, ChangeOfVariable) and not _averaged(x, link).has(*(k.variable for k in earlier)):
        return expectation(_conditional_variance(link), earlier)
    square = (lambda v: outer(v, v)) if is_column(x) else (lambda v: v * conj(v))
    if isinstance(link.law, ChangeOfVariable):
        unit, rest = link.law.value.as_independent(*(k.variable for k in earlier), as_Add=False)
        if is_column(unit):
            return square(unit) * (expectation(square(rest), earlier) - square(expectation(rest, earlier)))
    return expectation(square(x), chain) - square(expectation(x, chain))


def _conditional_variance(link: Conditional) -> sp.Expr:
    if isinstance(link.law, ArrayLaw):
        return link.law.variance
    if not isinstance(link.law, EntryLaw):
        raise Undecided(_UNKNOWN)
    closed = _closed(ScalarMoments(link.law.derivation).variance)
    each = fill(restored(closed, link.law), shape_of(link.variable))
    return diag(each) if is_column(each) else each


def _averaged(term: sp.Expr, link: Conditional) -> sp.Expr:
    x = link.variable
    if not term.has(x):
        return term
    if term in (means := _known_means(link)):
        return means[term]
    holding = [k for k, arg in enumerate(term.args) if arg.has(x)]
    if len(holding) == 1 and (
        term.is_Mul or type(term) in (Dot, Inv, Total, Trace, Transposed, Diag, Diagonal, sp.conjugate)
    ):
        args = [fill(_averaged(arg, link), shape_of(arg)) if arg.has(x) else arg for arg in term.args]
        return rebuild(term, args)
    if (found := _of_each_entry(term, link)) is not None:
        return found
    if not is_scalar(term):
        weight = like("_against", term)
        return gradient(_averaged_scalar(inner(weight, term), link), weight)
    return _averaged_scalar(term, link)


def _averaged_scalar(term: sp.Expr, link: Conditional) -> sp.Expr:
    """A quadratic, or a combination of the statistics whose means are known."""
    x, known = link.variable, dict(_known_means(link))
    if is_column(x):
        known[x] = _averaged(x, link)
        known[outer(x, x)] = _conditional_variance(link) + outer(known[x], known[x])
    if found := Sides(frozenset({x}), frozenset()).fold(term, known):
        return paired({known.get(statistic, ONE): weight for statistic, weight in found.items() if weight != 0})
    if isinstance(link.law, ArrayLaw) and link.law.name == "normal" and (pairs := sandwiches(gradient(term, x), x)):
        mean, *precisions = link.law.arguments
        spreads = (
            sp.Mul(*(trace(dot(side, inverse(p))) for side, p in zip(pair, precisions, strict=True))) for pair in pairs
        )
        return substitute(term, {x: mean}) + sp.Add(*spreads) / (2 if x.is_real else 1)
    raise Undecided(_UNKNOWN)


def _of_each_entry(term: sp.Expr, link: Conditional) -> sp.Expr | None:
    """A function of one entry needs only the law of that entry."""
    x, law = link.variable, link.law
    k = sp.Dummy("k" if isinstance(law, EntryLaw) else "j", integer=True, nonnegative=True)
    if isinstance(law, ArrayLaw) and law.name == "multinomial" and is_entrywise(term, x):
        n, p = law.arguments
        log_mass = (
            sp.loggamma(n + 1) - sp.loggamma(k + 1) - sp.loggamma(n - k + 1) + k * sp.log(p) + (n - k) * sp.log(1 - p)
        )
        return sp.Sum(weighted(term.xreplace({x: k}), log_mass), (k, 0, n))
    if not isinstance(law, EntryLaw) or not (is_scalar(x) or is_entrywise(term, x)):
        return None
    derivation = law.derivation
    factorization = derivation.factorization
    ((entry, domain),) = factorization.support.entries
    if is_entrywise(term, x):
        shadow = Shadow(Space())
        cast = shadow.cast(term.xreplace({x: entry}))
        if isinstance(domain, Integers) and cast.has(sp.loggamma, sp.gamma):
            closed = None
        else:
            closed = shadow.restore(ScalarMoments(derivation).expectation(cast))
        if closed is not None and not (isinstance(domain, Integers) and closed.has(sp.Sum)):
            return fill(restored(_closed(closed), law), shape_of(term))
    if not isinstance(domain, Integers) or not domain.lower.is_finite:
        return None
    log_mass = factorization.log_h + sum(map(sp.Mul, derivation.natural, factorization.T)) - derivation.generic_A
    log_mass, *ends = (simplified(restored(part.xreplace({entry: k}), law)) for part in (log_mass, *domain.bounds))
    return sp.Sum(weighted(term.xreplace({x: k}), log_mass), (k, *ends))


def _closed(value: sp.Expr) -> sp.Expr:
    if value.has(sp.Integral, sp.Sum, sp.hyper):
        raise Undecided(_UNKNOWN)
    return value
