"""The formulas behind `fit`: means of T over a piece of the data, the estimate from them, and a place to start."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.domains import Reals
from symfam.algebra.matrix.expansion import simplified, terms
from symfam.algebra.matrix.nodes import Dot, Inv, chain_of, facts_of, is_row, shape_of
from symfam.algebra.matrix.rules import fill, like, split, substitute, transposed
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.form.arrays import ArrayLowering, applied, rank
from symfam.codegen.passes.removable import has_single_points
from symfam.codegen.points import inside


def _averages(plan: NumPyPlan) -> str:
    T, squares, weights = plan.factorization.T, plan.squares, sp.Dummy("weights", real=True)

    def outputs(lower: ArrayLowering) -> list[sp.Expr]:
        def mean_of(expr: sp.Expr) -> sp.Expr:
            return sp.Add(*map(mean_of_term, terms(expr))) if rank(expr) == 2 else mean_of_term(expr)

        def mean_of_term(term: sp.Expr) -> sp.Expr:
            scalar, array = split(term)
            if isinstance(array, Dot) and (cut := next((k for k, f in enumerate(array.args) if is_row(f)), None)):
                left, right = chain_of(array.args[:cut]), transposed(chain_of(array.args[cut:]))
                return applied("_weighted_outer", weights * lower(scalar), lower(left), lower(right))
            return applied("_weighted_mean", weights, lower.output(term), rank(term))

        found = []
        for k, statistic in enumerate(T):
            if k not in squares:
                found.append(mean_of(statistic))
                continue
            j, form = squares[k]
            centred = like("_centred", T[j])
            code = mean_of(substitute(form, {plan.moments.mean_symbols[j]: centred}))
            found.append(code.xreplace({centred: lower(T[j]) - mean_of(T[j])}))
        return [*found, applied("_weighted_mean", weights, lower.output(plan.factorization.log_h, real=True), 0)]

    doc = "The means of T and of log h over some rows. A square is taken about the mean of what it squares."
    return plan.formula("_averages", [weights, *plan.variables, *plan.constants], outputs, doc)


def _square_terms(plan: NumPyPlan) -> str:
    found, means = plan.squares, plan.moments.mean_symbols
    outputs = [found[k][1] if k in found else 0 for k in range(len(means))]
    return plan.formula("_squares", [*means, *plan.constants], outputs, precise=_has_scatter(plan))


def _is_real(plan: NumPyPlan) -> bool:
    return all(symbol.is_real for symbol in (*plan.variables, *plan.natural))


def _has_scatter(plan: NumPyPlan) -> bool:
    """Whether a closed estimate takes a real matrix that may be nearly singular, and subtracts nothing from it."""
    if not (_is_real(plan) and plan.moments.parameters_from_mean):
        return False
    if plan.squares:
        return any(rank(plan.factorization.T[k]) == 2 for k in plan.squares)
    return _has_symmetric_parameter(plan) and not _may_cancel(plan)


def _has_symmetric_parameter(plan: NumPyPlan) -> bool:
    return any(rank(theta) == 2 and facts_of(theta).self_adjoint for theta in plan.parameters)


def _may_cancel(plan: NumPyPlan) -> bool:
    """Whether a closed estimate subtracts means that were not taken about a center, or inverts some."""
    if plan.squares:
        return _has_scatter(plan) and any(value.has(Inv) for value in _estimated(plan))
    found = plan.moments.parameters_from_mean
    return bool(found and any(value.has(sp.Add, Inv) for value in found.values()))


def _inverse_may_cancel(plan: NumPyPlan) -> bool:
    """Whether a parameter of a full family is a difference of blocks of eta, and all that scoring needs is closed."""
    sums = (part for value in plan.inverse or () for part in value.atoms(sp.Add))
    mixes = any(len(part.free_symbols & {*plan.natural}) > 1 for part in sums)
    return mixes and plan.factorization.kind == "full" and all(map(plan.closed, ("log_partition", "mean_T")))


def _estimated(plan: NumPyPlan) -> list[sp.Expr]:
    means = plan.moments.mean_symbols
    raw = {means[k]: means[k] + form for k, (_, form) in plan.squares.items()}
    values = plan.moments.parameters_from_mean.values()
    return [fill(simplified(substitute(value, raw)), shape_of(value)) if raw else value for value in values]


def _estimate(plan: NumPyPlan) -> str:
    doc = "The estimate, from the means of `_averages`."
    return plan.formula("_estimate", plan.at_mu, _estimated(plan), doc, precise=_may_cancel(plan) or _has_scatter(plan))


def _start(plan: NumPyPlan) -> str:
    scale, values = sp.Dummy("scale", positive=True), dict[sp.Symbol, sp.Expr]()
    for theta, domain in plan.density.parameters.entries:
        values[theta] = substitute(inside(domain, scale), values)
    return plan.formula("_some_parameters", [scale, *plan.constants], [*values.values()])


def _closed_ends(plan: NumPyPlan) -> list[sp.Expr]:
    """Those that name no other parameter; and an infinity in the place of any other end."""
    ends = []
    for _, domain in plan.derivation.parameters.entries:
        entry = getattr(domain, "entry", domain)
        entry = entry if isinstance(entry, Reals) else Reals()
        for end, is_open, far in ((entry.lower, entry.lower_open, -sp.oo), (entry.upper, entry.upper_open, sp.oo)):
            ends.append(far if is_open or end.has(*plan.parameters) else end)
    return ends


def _has_profiles(plan: NumPyPlan) -> bool:
    domains = (domain for _, domain in plan.derivation.parameters.entries)
    return plan.derivation.identifiable is not False and all(isinstance(domain, Reals) for domain in domains)


def _parameter_ends(plan: NumPyPlan) -> list[sp.Expr]:
    """Of parameters that are single numbers. An end that names another is left to the test of the domain."""
    domains = (domain for _, domain in plan.derivation.parameters.entries)
    pairs = (pair for domain in domains for pair in zip(domain.bounds, (-sp.oo, sp.oo), strict=True))
    return [far if end.has(*plan.parameters) else end for end, far in pairs]


def geometry(plan: NumPyPlan) -> dict[str, bool]:
    return {"closed": not all(end.is_infinite for end in _closed_ends(plan))}


def _model(plan: NumPyPlan) -> dict[str, bool]:
    """Sums in double-double serve a scatter, and real means without squares unless the estimate cannot cancel."""
    real, scatter = _is_real(plan), _has_scatter(plan)
    cancels, solved = _may_cancel(plan), not plan.moments.parameters_from_mean and not plan.squares
    return {
        "wide": real and (cancels or solved or scatter),
        "scatter": scatter,
        "inverts": _has_symmetric_parameter(plan) and bool(plan.closed("log_partition")),
        "cancels": cancels,
        "refines": real and solved and not geometry(plan)["closed"] and _inverse_may_cancel(plan),
        "profiles": _has_profiles(plan),
    }


def _closed_geometry(plan: NumPyPlan) -> dict[str, bool]:
    return {**geometry(plan), "removable": has_single_points(plan.derivation.A, ())}


def _is_shaped(plan: NumPyPlan) -> bool:
    return plan.shaped


SECTIONS = (
    ModuleSection("_averages", source=_averages),
    ModuleSection("_squares", source=_square_terms),
    ModuleSection("_estimate", source=_estimate, applies=_is_shaped),
    ModuleSection("_some_parameters", source=_start),
    ModuleSection("_GEOMETRY", "numpy/array_geometry.py.jinja", _closed_geometry, _is_shaped),
    formula_section("_closed_ends", lambda plan: plan.constants, _closed_ends),
    formula_section("_parameter_ends", lambda plan: plan.constants, _parameter_ends),
    ModuleSection("_MODEL", "numpy/array_model.py.jinja", _model, _is_shaped),
)
