"""The sections for `fit`, `summarize` and `from_mean`: the family's formulas, in the form that the solvers take."""

from typing import Any

import sympy as sp

from symfam.algebra.contents import parts_of
from symfam.algebra.domains import Domain, Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import Partial, ZetaPartial
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.tidy import tidy
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.pieces import lattice_of, relaxed, relaxed_space
from symfam.codegen.backends.numpy.sections.shifts import move
from symfam.codegen.backends.numpy.sections.sums import long_sums
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.points import natural_box, profile


def _parameter_domains(plan: NumPyPlan) -> list[Domain]:
    return [plan.derivation.parameters[symbol] for symbol in plan.parameters]


def _allowed(plan: NumPyPlan) -> sp.Basic:
    return relaxed_space(plan.derivation.parameters).as_boolean()


def has_quick_cumulants(plan: NumPyPlan) -> bool:
    """Whether formulas for them exist, and beat quadrature. For one variable, those that need mpmath do not."""
    if not (plan.closed("mean_T") and plan.closed("cov_T")):
        return False
    calls = parts_of(sp.S(plan.moments.cov_T), (Partial, sp.polylog, sp.lerchphi, sp.hyper))
    return len(plan.variables) > 1 or all(isinstance(call, ZetaPartial) for call in calls)


def _profile(plan: NumPyPlan) -> list[sp.Expr] | None:
    if plan.order == 1 or not has_quick_cumulants(plan) or _has_closed_inverse_mean(plan):
        return None
    return profile(plan)


def has_closed_estimate(plan: NumPyPlan) -> bool:
    return has_inverse(plan) and _has_closed_inverse_mean(plan)


def _has_closed_inverse_mean(plan: NumPyPlan) -> bool:
    return plan.closed_form and plan.moments.natural_from_mean is not None


def has_inverse(plan: NumPyPlan) -> bool:
    return plan.factorization.kind == "full" and plan.derivation.inverse is not None and not _why_unidentified(plan)


def _estimate(plan: NumPyPlan) -> list[sp.Expr]:
    """theta in the means of T, tidied for the means that members have."""
    moments, derivation = plan.moments, plan.derivation
    means = dict(zip(moments.mean_symbols, moments.mean_T_in_parameters, strict=True))
    members = Region(plan.parameter_space)
    points = [
        {**at, **{mu: compiled(mean)(at) for mu, mean in means.items()}} for at in (*members.typical, *members.spread)
    ]
    region = Region.of_points([{s: at[s] for s in plan.at_mu} for at in points])
    rule = dict(zip(plan.natural, moments.natural_from_mean or (), strict=True))
    return [tidy(inverse.xreplace(rule), region) for inverse in derivation.inverse or ()]


def _why_unidentified(plan: NumPyPlan) -> str:
    continuous = sum(not domain.discrete for domain in _parameter_domains(plan))
    if plan.derivation.identifiable is not False and plan.factorization.rank >= continuous:
        return ""
    return (
        f"The parameters ({', '.join(plan.names.parameters)}) cannot be identified: different values give the same "
        f"eta = {plan.text(plan.factorization.eta)}, which is all that data can tell. Fix some of them or narrow their "
        "domains, or estimate eta by from_mean(summarize(...).mean_T)"
    )


def is_centered(plan: NumPyPlan) -> bool:
    """Whether a mean that Newton's method misses is sought again from the mean of x."""
    return not plan.shaped and not has_quick_cumulants(plan) and bool(move(plan))


def _solver(plan: NumPyPlan) -> str:
    """Matching moments is all that it takes if the parameters range over an open set and follow from eta."""
    space = plan.density.with_limits(plan.derivation.parameters, declared_only=True)
    is_open = (isinstance(d, Reals) and d.lower_open and d.upper_open for _, d in space.entries)
    if not (has_inverse(plan) and all(is_open) and not space.condition.has(sp.Le, sp.Ge, sp.Eq)):
        return "_by_search"
    return "_by_formula" if has_closed_estimate(plan) else "_by_newton"


def _geometry(plan: NumPyPlan) -> dict[str, Any]:
    return {
        "searched": _solver(plan) == "_by_search",
        "lattice": [*map(lattice_of, _parameter_domains(plan))],
        "formulas": has_quick_cumulants(plan),
        "profiled": bool(_profile(plan)),
        "placed": bool(move(plan)) and not _has_closed_inverse_mean(plan),
    }


def _is_box(plan: NumPyPlan) -> bool:
    support = plan.factorization.support
    boxed = all(isinstance(domain, Reals) for _, domain in support.entries) and support.condition is sp.true
    return boxed and not support.free_symbols & set(plan.variables)


def has_short_way(plan: NumPyPlan) -> bool:
    """It pays only where solving takes microseconds."""
    return (
        not plan.shaped
        and len(plan.variables) == 1
        and _is_box(plan)
        and has_inverse(plan)
        and has_quick_cumulants(plan)
    )


def _may_be_steady(plan: NumPyPlan) -> bool:
    """Whether a statistic can hardly vary on data that do, and cost digits. Polynomials cannot, nor can a lone power or
    logarithm. Nor does it matter where eta is a power of the mean, which magnifies no rounding."""
    if move(plan) is not None:
        return False
    first, *others = plan.factorization.T
    if others:
        return True
    base, exponent = (first.args[0], sp.S.One) if isinstance(first, sp.log) else first.as_base_exp()
    if base in plan.variables and exponent.is_number:
        return False
    (mean,), (eta,) = plan.moments.mean_symbols, (plan.closed_form and plan.moments.natural_from_mean) or (sp.S.One,)
    return eta.as_independent(mean, as_Add=False)[1].as_base_exp()[0] != mean


def _may_be_cramped(plan: NumPyPlan) -> bool:
    """Whether the estimate may pass through an eta beside a bound. In a rational inverse the bound cancels exactly."""
    rational = all(theta.is_rational_function(*plan.natural) for theta in plan.derivation.inverse or ())
    return not rational and any(end not in (0, sp.oo, -sp.oo) for end in natural_box(plan))


def _fit_column(plan: NumPyPlan) -> dict[str, Any]:
    return {
        "means": [f"mu{index + 1}" for index in range(plan.order)],
        "constants": [f"c{index + 1}" for index in range(len(plan.constants))],
        "estimates": [f"theta[{index}]" for index in range(len(plan.parameters))],
        "closed": has_closed_estimate(plan) and not any(domain.discrete for domain in _parameter_domains(plan)),
        "steady": _may_be_steady(plan),
        "may_be_cramped": _may_be_cramped(plan),
        **long_sums(plan),
    }


def _model(plan: NumPyPlan) -> dict[str, Any]:
    return {
        "interval": _is_box(plan),
        "formulas": has_quick_cumulants(plan),
        "labels": [layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels],
        "moves": move(plan) is not None,
        "steady": _may_be_steady(plan),
        "solver": _solver(plan),
        "has_estimate": has_closed_estimate(plan),
        "has_inverse": has_inverse(plan),
        "unidentified": _why_unidentified(plan),
        "long_string": layout.long_string,
    }


def _theta(plan: NumPyPlan) -> tuple[sp.Symbol, ...]:
    return plan.theta


SECTIONS = (
    ModuleSection("_fit_column", context=_fit_column),
    formula_section(
        "_estimate",
        lambda plan: plan.at_mu,
        _estimate,
        "The maximum-likelihood parameters, in the sample means of T.",
        precise=True,
    ),
    formula_section("_profile", lambda plan: (*plan.natural, *plan.at_mu), _profile),
    ModuleSection(
        "_given_constants", "numpy/given.py.jinja", lambda _: {"kind": "constants", "mask": "_in_constant_space"}
    ),
    ModuleSection("_cumulants", "numpy/integrated.py.jinja", lambda _: {"what": "cumulants"}),
    formula_section("_allowed", _theta, _allowed),
    formula_section("_natural_box", lambda plan: plan.constants, natural_box),
    formula_section(
        "_parameter_box",
        _theta,
        lambda plan: [bound for domain in _parameter_domains(plan) for bound in relaxed(domain).bounds],
    ),
    ModuleSection("_GEOMETRY", "numpy/geometry.py.jinja", _geometry),
    ModuleSection("_MODEL", "numpy/model.py.jinja", _model),
)
