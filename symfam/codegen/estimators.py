"""The sections for `fit`, `summarize` and `from_mean`: the family's formulas, in the form that the solvers take."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Integers, Reals
from symfam.algebra.functions import Partial, ZetaPartial
from symfam.algebra.precise import compiled
from symfam.algebra.regions import Region
from symfam.algebra.roots import invert
from symfam.algebra.sampling import is_finite
from symfam.algebra.tidy import tidy
from symfam.codegen import layout
from symfam.codegen.assembly import Section
from symfam.codegen.formulas import inline
from symfam.codegen.integrals import kernel_source, plain_formula
from symfam.codegen.plan import Plan


def _relaxed(domain: Domain) -> Reals:
    """The closed interval that a discrete domain spans."""
    if isinstance(domain, Reals):
        return domain
    lower, upper = (sp.Min(*domain.values), sp.Max(*domain.values)) if isinstance(domain, Finite) else domain.bounds
    return Reals(lower, upper, lower.is_infinite is True, upper.is_infinite is True)


def _parameter_domains(plan: Plan) -> list[Domain]:
    return [plan.derivation.parameters[symbol] for symbol in plan.parameters]


def _allowed(plan: Plan) -> sp.Basic:
    space = plan.derivation.parameters
    return replace(space, entries=tuple((symbol, _relaxed(domain)) for symbol, domain in space.entries)).as_boolean()


def _natural_box(plan: Plan) -> list[sp.Expr]:
    """The bounds that the interior of the natural space puts on single coordinates."""
    box = []
    for eta in plan.natural:
        lower, upper = [-sp.oo], [sp.oo]
        for margin in plan.derivation.interior.positive:
            slope = margin.diff(eta)
            if margin.free_symbols & set(plan.natural) == {eta} and not slope.has(eta):
                lower += [sp.expand(eta - margin / slope)] * bool(slope.is_positive)
                upper += [sp.expand(eta - margin / slope)] * bool(slope.is_negative)
        box += [sp.Max(*lower), sp.Min(*upper)]
    return box


def _has_quick_cumulants(plan: Plan) -> bool:
    """Whether formulas for them exist, and beat quadrature. For one variable, those that need mpmath do not."""
    if not plan.has_closed("mean_T", "cov_T"):
        return False
    calls = plan.moments.cov_T.atoms(Partial, sp.polylog, sp.lerchphi, sp.hyper)
    return len(plan.variables) > 1 or all(isinstance(call, ZetaPartial) for call in calls)


def _profile(plan: Plan) -> list[sp.Expr] | None:
    """eta, with a coordinate that solves its own equation, where that is linear in it or in its reciprocal."""
    if plan.order == 1 or not _has_quick_cumulants(plan) or _has_closed_inverse_mean(plan):
        return None
    for index, (eta, mu) in enumerate(zip(plan.natural, plan.moments.mean_symbols, strict=True)):
        mean = plan.moments.generic_cumulant(index)
        if mean.is_rational_function(eta) and sp.Poly(sp.together(mean - mu).as_numer_denom()[0], eta).degree() == 1:
            return next(
                ([*plan.natural[:index], root, *plan.natural[index + 1 :]] for root in invert(mean, mu, eta)), None
            )
    return None


def _has_closed_estimate(plan: Plan) -> bool:
    return _has_inverse(plan) and _has_closed_inverse_mean(plan)


def _has_closed_inverse_mean(plan: Plan) -> bool:
    return plan.closed_form and plan.moments.natural_from_mean is not None


def _has_inverse(plan: Plan) -> bool:
    return plan.factorization.kind == "full" and plan.derivation.inverse is not None and not _why_unidentified(plan)


def _estimate(plan: Plan) -> list[sp.Expr]:
    """theta in the means of T, tidied for the means that members have."""
    moments, derivation = plan.moments, plan.derivation
    means = dict(zip(moments.mean_symbols, map(moments.in_parameters, moments.mean_T), strict=True))
    members = Region(plan.parameter_space)
    points = [
        {**at, **{mu: compiled(mean)(at) for mu, mean in means.items()}} for at in (*members.typical, *members.spread)
    ]
    region = Region.of_points([{s: at[s] for s in _means(plan)} for at in points])
    rule = dict(zip(plan.natural, moments.natural_from_mean, strict=True))
    return [tidy(inverse.xreplace(rule), region) for inverse in derivation.inverse or ()]


def _sums(plan: Plan) -> str:
    """The totals of T and log h. Each is a combination of totals of parts, and some parts have a quick total."""
    x, found = plan.variables, plan.factorization
    rows = [[term.as_independent(*x, as_Add=False) for term in sp.Add.make_args(t)] for t in (*found.T, found.log_h)]
    parts = list(dict.fromkeys(part for row in rows for _, part in row if part.has(*x)))
    totals, operands = {part: sp.Symbol(f"total {index + 1}") for index, part in enumerate(parts)}, {}
    for part in parts:
        if isinstance(part, sp.log) and part.args[0] in x and sum(other.has(part) for other in parts) == 1:
            operands[part] = ("_log_total", part.args[0])
        else:
            operands[part] = ("_square_total", part.base) if part.is_Pow and part.exp == 2 else ("_plain_total", part)
    count = sp.Symbol("count ")
    sums = [sp.Add(*(weight * totals.get(part, count * part) for weight, part in row)) for row in rows]
    summands = list(dict.fromkeys(operand for _, operand in operands.values() if operand not in x))
    stand_ins = {operand: sp.Symbol(f"part {index + 1}") for index, operand in enumerate(summands)}
    local, texts = inline((*_observation(plan), count, *stand_ins.values(), *totals.values()), sums)
    arguments = [local[symbol] for symbol in _observation(plan)]
    lines = [layout.bracketed("def _sums", arguments, ":"), '    """The totals of T and log h."""']
    if any(total.has(count) for total in sums):
        lines.append(f"    {local[count]} = {arguments[0]}.size")
    if summands:
        targets = [local[symbol] for symbol in stand_ins.values()]
        lines.append(f"    {layout.as_tuple(targets)} = _summands({layout.arguments(arguments)})")
    for part, (helper, operand) in operands.items():
        lines.append(f"    {local[totals[part]]} = {helper}({local[stand_ins.get(operand, operand)]})")
    lines.append(f"    return {layout.as_tuple(texts)}")
    source = "\n".join(lines) + "\n"
    return source + ("\n\n" + plan.formula("_summands", _observation(plan), summands, exact=False) if summands else "")


def _center(plan: Plan) -> dict[sp.Symbol, sp.Symbol]:
    # The space keeps these apart from any name of the user's.
    return {x: sp.Symbol(f"{x.name} center", real=True) for x in plan.variables}


def _in_statistics(plan: Plan, polynomials: Sequence[sp.Expr]) -> sp.Matrix | None:
    """A row for each polynomial: its coefficients of 1 and T. None unless T spans all the monomials in use."""
    x, T = plan.variables, plan.factorization.T
    terms = [sp.Poly(t, *x).as_dict() for t in (sp.S.One, *T, *polynomials)]
    monomials = sorted({monomial for term in terms for monomial in term})
    if len(monomials) != len(T) + 1:
        return None
    table = sp.Matrix([[term.get(monomial, 0) for monomial in monomials] for term in terms])
    return table[len(T) + 1 :, :] * table[: len(T) + 1, :].inv()


def _move(plan: Plan) -> list[sp.Expr] | None:
    """T(x + s) in 1 and T by rows, if T is polynomial, not linear, and closed under shifts; then `_base_move`."""
    x, T = plan.variables, plan.factorization.T
    if is_finite(plan.factorization.support) or not all(t.is_polynomial(*x) for t in T):
        return None
    shift = {variable: variable + s for variable, s in _center(plan).items()}
    solved = _in_statistics(plan, [t.xreplace(shift) for t in T])
    if solved is None or not solved[:, 1:].has(*_center(plan).values()):
        return None
    base = _base_move(plan)
    return [*solved, *(() if base is None else base)]


def _base_move(plan: Plan) -> sp.Matrix | None:
    """log h(x + s) - log h(x) in 1 and T, where it is a combination of them."""
    log_h = plan.factorization.log_h
    if not log_h.is_polynomial(*plan.variables):
        return None
    return _in_statistics(plan, [log_h.xreplace({x: x + s for x, s in _center(plan).items()}) - log_h])


def _placed(plan: Plan) -> list[sp.Expr]:
    """The natural parameters of eta . T((x - mean) / sd), with the mean and sd of x that mu holds."""
    mu, standard, values = sp.Matrix([1, *plan.moments.mean_symbols]), {}, {}
    for x, center in _center(plan).items():
        first, second, scale = _in_statistics(plan, [x]), _in_statistics(plan, [x**2]), sp.Dummy(positive=True)
        values[center] = sp.S.Zero if first is None else first.dot(mu)
        values[scale] = sp.S.One if second is None else 1 / sp.sqrt(second.dot(mu) - values[center] ** 2)
        standard[x] = (x - center) * scale
    solved: Any = _in_statistics(plan, [t.xreplace(standard) for t in plan.factorization.T])
    return list((sp.Matrix([plan.natural]) * solved[:, 1:]).xreplace(values))


def _centered_T(plan: Plan) -> list[sp.Expr]:
    return [t.xreplace({x: x - s for x, s in _center(plan).items()}) for t in plan.factorization.T]


def _centered_arguments(plan: Plan) -> tuple[sp.Symbol, ...]:
    return *plan.natural, *plan.constants, *_center(plan).values()


def _centered_kernel(plan: Plan) -> str:
    shift = {} if _base_move(plan) is None else {x: x - s for x, s in _center(plan).items()}
    log_kernel = plan.factorization.log_h.xreplace(shift) + sp.Add(*map(sp.Mul, plan.natural, _centered_T(plan)))
    return kernel_source(plan, "centered", log_kernel, plan.factorization.support, _centered_arguments(plan))


def _why_unidentified(plan: Plan) -> str:
    continuous = sum(not domain.discrete for domain in _parameter_domains(plan))
    if plan.derivation.identifiable is not False and plan.factorization.rank >= continuous:
        return ""
    return (
        f"The parameters ({', '.join(plan.names.parameters)}) cannot be identified: different values give the same "
        f"eta = {plan.text(plan.factorization.eta)}, which is all that data can tell. Fix some of them or narrow their "
        "domains, or estimate eta by from_mean(summarize(...).mean_T)"
    )


def _geometry(plan: Plan) -> dict[str, Any]:
    domains = _parameter_domains(plan)
    closed = [str((not _relaxed(domain).lower_open, not _relaxed(domain).upper_open)) for domain in domains]
    lattice = [
        "None"
        if isinstance(domain, Reals)
        else layout.as_tuple([] if isinstance(domain, Integers) else [str(float(v)) for v in domain.values])
        for domain in domains
    ]
    return {
        "closed": closed,
        "lattice": lattice,
        "formulas": _has_quick_cumulants(plan),
        "profiled": bool(_profile(plan)),
        "placed": bool(_move(plan)) and not _has_closed_inverse_mean(plan),
    }


def _model(plan: Plan) -> dict[str, Any]:
    found = plan.factorization
    described = plan.text((*found.T, *found.eta, found.log_h)) + plan.where(plan.parameter_space + found.support)
    boxed = all(isinstance(domain, Reals) for _, domain in found.support.entries) and found.support.condition is sp.true
    return {
        "identity": hashlib.sha256(described.encode()).hexdigest()[:16],
        "interval": boxed and not found.support.free_symbols & set(plan.variables),
        "formulas": _has_quick_cumulants(plan),
        "labels": [layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels],
        "moves": _move(plan) is not None,
        "has_estimate": _has_closed_estimate(plan),
        "has_inverse": _has_inverse(plan),
        "unidentified": _why_unidentified(plan),
        "long_string": _long_string,
    }


def _long_string(text: str, indent: int) -> str:
    """A string literal, in pieces on successive lines if it is long."""
    width = layout.WIDTH - 30
    pieces = [layout.string(text[start : start + width]) for start in range(0, len(text), width)]
    return f"\n{' ' * indent}".join(pieces)


def _observation(plan: Plan) -> tuple[sp.Symbol, ...]:
    return *plan.variables, *plan.constants


def _theta(plan: Plan) -> tuple[sp.Symbol, ...]:
    return plan.theta


def _means(plan: Plan) -> tuple[sp.Symbol, ...]:
    return *plan.moments.mean_symbols, *plan.constants


SECTIONS = (
    Section("fit"),
    Section("summarize"),
    Section("from_mean", context=lambda plan: {"closed": _has_closed_inverse_mean(plan)}),
    Section(
        "_from_mean",
        source=lambda plan: plan.formula("_from_mean", _means(plan), plan.moments.natural_from_mean),
    ),
    Section("_solved_from_natural"),
    plain_formula("_estimate", _means, _estimate, "The maximum-likelihood parameters, in the sample means of T."),
    plain_formula(
        "_terms", _observation, lambda plan: (*plan.factorization.T, plan.factorization.log_h), "T and log h."
    ),
    plain_formula("_profile", lambda plan: (*plan.natural, *_means(plan)), _profile),
    plain_formula("_placed", lambda plan: (*plan.natural, *_means(plan)), _placed),
    Section("_sums", source=_sums),
    plain_formula("_in_constant_space", lambda plan: plan.constants, lambda plan: plan.density.constants.as_boolean()),
    Section("_given_constants", "numpy/given.py.jinja", lambda _: {"kind": "constants", "mask": "_in_constant_space"}),
    Section("_cumulants", "numpy/integrated/cumulants.py.jinja", lambda _: {"centered": False}),
    Section("_centered_cumulants", "numpy/integrated/cumulants.py.jinja", lambda _: {"centered": True}),
    plain_formula("_centered_T", lambda plan: (*plan.variables, *_centered_arguments(plan)), _centered_T),
    Section("_CENTERED_KERNEL", source=_centered_kernel),
    plain_formula(
        "_move",
        lambda plan: (*_center(plan).values(), *plan.constants),
        _move,
        "By rows, in terms of 1 and T(x): T(x + center), and any change of log h that is such a combination.",
    ),
    plain_formula("_allowed", _theta, _allowed),
    plain_formula("_natural_box", lambda plan: plan.constants, _natural_box),
    plain_formula(
        "_parameter_box",
        _theta,
        lambda plan: [bound for domain in _parameter_domains(plan) for bound in _relaxed(domain).bounds],
    ),
    Section("_GEOMETRY", "numpy/geometry.py.jinja", _geometry),
    Section("_MODEL", "numpy/model.py.jinja", _model),
)
