"""The sections for `fit`, `summarize` and `from_mean`: the family's formulas, in the form that the solvers take."""

import hashlib
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Integers, Reals
from symfam.algebra.functions import Partial, ZetaPartial
from symfam.algebra.regions import Region
from symfam.algebra.sampling import is_finite
from symfam.algebra.tidy import tidy
from symfam.codegen import layout
from symfam.codegen.assembly import Section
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


def _has_closed_estimate(plan: Plan) -> bool:
    return _has_inverse(plan) and _has_closed_inverse_mean(plan)


def _has_closed_inverse_mean(plan: Plan) -> bool:
    return plan.closed_form and plan.moments.natural_from_mean is not None


def _has_inverse(plan: Plan) -> bool:
    return plan.factorization.kind == "full" and plan.derivation.inverse is not None and not _why_unidentified(plan)


def _estimate(plan: Plan) -> list[sp.Expr]:
    """theta in the means of T. It is simplified at the means that members have, and only if that shortens it."""
    moments = plan.moments
    means = {mu: moments.in_parameters(mean) for mu, mean in zip(moments.mean_symbols, moments.mean_T, strict=True)}
    rule = dict(zip(plan.natural, moments.natural_from_mean, strict=True))
    region, estimates = Region(plan.parameter_space), []
    for parameter, inverse in zip(plan.parameters, plan.derivation.inverse or (), strict=True):
        direct = next((mu for mu, mean in means.items() if tidy(mean - parameter, region) == 0), None)
        estimates.append(direct or inverse.xreplace(rule))
    return estimates


def _center(plan: Plan) -> dict[sp.Symbol, sp.Symbol]:
    # The space keeps these apart from any name of the user's.
    return {x: sp.Symbol(f"{x.name} center", real=True) for x in plan.variables}


def _move(plan: Plan) -> list[sp.Expr] | None:
    """b and the rows of M with T(x + s) = b + M T(x), if T is polynomial, not linear, and closed under shifts."""
    x, T = plan.variables, plan.factorization.T
    if is_finite(plan.factorization.support) or not all(t.is_polynomial(*x) for t in T):
        return None
    shift = {variable: variable + s for variable, s in _center(plan).items()}
    terms = [sp.Poly(t, *x).as_dict() for t in (sp.S.One, *T, *(t.xreplace(shift) for t in T))]
    monomials = sorted({monomial for term in terms for monomial in term})
    if len(monomials) != len(T) + 1 or max(map(sum, monomials)) < 2:
        return None
    table = sp.Matrix([[term.get(monomial, 0) for monomial in monomials] for term in terms])
    solved = (table[len(T) + 1 :, :] * table[: len(T) + 1, :].inv()).expand()
    return [*solved[:, 0], *solved[:, 1:]]


def _centered_T(plan: Plan) -> list[sp.Expr]:
    return [t.xreplace({x: x - s for x, s in _center(plan).items()}) for t in plan.factorization.T]


def _centered_arguments(plan: Plan) -> tuple[sp.Symbol, ...]:
    return *plan.natural, *plan.constants, *_center(plan).values()


def _centered_kernel(plan: Plan) -> str:
    log_kernel = plan.factorization.log_h + sp.Add(*map(sp.Mul, plan.natural, _centered_T(plan)))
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
    return {"closed": closed, "lattice": lattice, "formulas": _has_quick_cumulants(plan)}


def _model(plan: Plan) -> dict[str, Any]:
    found = plan.factorization
    described = plan.text((*found.T, *found.eta, found.log_h)) + plan.where(plan.parameter_space + found.support)
    boxed = all(isinstance(domain, Reals) for _, domain in found.support.entries) and found.support.condition is sp.true
    return {
        "identity": hashlib.sha256(described.encode()).hexdigest()[:16],
        "interval": boxed and not found.support.free_symbols & set(plan.variables),
        "formulas": _has_quick_cumulants(plan),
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
    Section("_cumulants", "numpy/integrated/cumulants.py.jinja", lambda _: {"centered": False}),
    Section("_centered_cumulants", "numpy/integrated/cumulants.py.jinja", lambda _: {"centered": True}),
    plain_formula("_centered_T", lambda plan: (*plan.variables, *_centered_arguments(plan)), _centered_T),
    Section("_CENTERED_KERNEL", source=_centered_kernel),
    plain_formula(
        "_move",
        lambda plan: (*_center(plan).values(), *plan.constants),
        _move,
        "b, and M by rows, such that T(x + center) = b + M T(x).",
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
