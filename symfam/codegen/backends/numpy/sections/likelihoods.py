"""The sections of a model's module: `fit` to rows, and what a family would have from eta."""

from typing import Any

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfam.algebra.domains import Finite, Integers, Space, loosened
from symfam.algebra.regions.region import Region
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.numpy.model_plan import ModelPlan
from symfam.codegen.backends.numpy.sections import estimators
from symfam.codegen.backends.numpy.sections.pieces import lattice_of, pieces_source, relaxed, relaxed_space
from symfam.codegen.backends.numpy.sections.samplers import is_listed, law_with_tails
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.draws import chain_of, law_of
from symfam.codegen.form.formulas import Formula
from symfam.engine.partition.distribution.model_law import law_of_model

_LARGE_ORDER = 100


def _possible(plan: ModelPlan) -> Space:
    """A space that holds the support of every member."""
    support, estimated = plan.support, set(plan.estimated)
    fixed = (part for part in sp.And.make_args(support.condition) if not part.free_symbols & estimated)
    return Space(tuple((x, loosened(domain, x, estimated)) for x, domain in support.entries), sp.And(*fixed))


def _closure(plan: ModelPlan) -> sp.Basic:
    """The part of the support that moves, with its ends: an estimate may put one on an observation."""
    stated = sp.And.make_args(relaxed_space(plan.factorization.support).as_boolean())
    return (
        sp.And(*(part for part in stated if part.has(*plan.estimated)))
        .replace(sp.Lt, _at_most)
        .replace(sp.Gt, _at_least)
    )


def _at_most(left: sp.Expr, right: sp.Expr) -> sp.Basic:
    return sp.Le(left, right, evaluate=False)


def _at_least(left: sp.Expr, right: sp.Expr) -> sp.Basic:
    return sp.Ge(left, right, evaluate=False)


def _pieces(plan: ModelPlan) -> str:
    """The support must reach the least and the greatest value of each variable."""
    support, margins = plan.factorization.support, []
    low, high = ({x: sp.Dummy(f"{side}_{x.name}", real=True) for x in plan.variables} for side in ("least", "most"))
    for x, domain in support.entries:
        lower, upper = relaxed(domain).bounds
        margins += [low[x] - lower, upper - high[x]]
    for part in sp.ordered(sp.And.make_args(support.condition)) if len(plan.variables) == 1 else ():
        margins += [(part.gts - part.lts).xreplace(end) for end in (low, high) if hasattr(part, "gts")]
    needed = [margin for margin in margins if margin.has(*plan.estimated) and not margin.has(*plan.variables)]
    return pieces_source(plan, "row_", plan.split.ordered, (*low.values(), *high.values(), *plan.known), needed)


def _estimate(plan: ModelPlan) -> str | None:
    """Code for the exponential part in the means of its statistics."""
    if not (plan.order and estimators.has_inverse(plan)) or any(
        d.discrete for _, d in plan.derivation.parameters.entries
    ):
        return None
    if estimators.has_closed_estimate(plan):
        return "_estimate"
    return "_from_natural, _GEOMETRY" if estimators.has_quick_cumulants(plan) else None


def _density(plan: ModelPlan) -> tuple[str, list[str | None]]:
    """Code for the quick term, and the functions that it names."""
    if not (value := plan.value("_row_density", plan.member_log_kernel)):
        return "_numerical(_careful_density)", []
    if plan.member_log_kernel == plan.log_density:
        slopes = plan.slopes("_row_density_slopes", plan.log_density)
        return f"_Term(_row_density{', _row_density_slopes' if slopes else ''})", [value, slopes]
    term = "_with_mass(_row_density, _MEMBER_KERNEL)"
    if plan.split.searched or not (slopes := plan.slopes_in_cumulants("_row_density_slopes")):
        return term, [value]
    given = f"{term}, _row_density_slopes, _NATURAL_KERNEL, _integrand_T, _row_natural, {len(plan.parameters)}"
    return f"_with_cumulants({given})", [value, slopes]


def _survival(plan: ModelPlan) -> tuple[str, str, list[str | None]]:
    """The same, with code for the careful term too."""
    if not plan.incomplete:
        return "None", "None", []
    if (logarithm := plan.log_survival) is None or not (slopes := plan.slopes("_row_survival_slopes", logarithm)):
        quick = f"_numerical(partial(_log_survival, {law_with_tails(plan)}))"
        return quick, "_numerical(partial(_far_log_survival, _MARGINAL))", []
    careful = Evaluation("_careful_survival", Formula((*plan.variables, *plan.theta), logarithm), plan.translator)
    formulas = [plan.value("_row_survival", logarithm), slopes, careful.with_forms()]
    evaluator = careful.evaluator(partly_undefined=True)
    # An incomplete gamma function of a large order overflows, and then takes mpmath seconds.
    orders = (call.args[0] for call in logarithm.atoms(sp.lowergamma, sp.uppergamma))
    if any(not (order.is_number and order < _LARGE_ORDER) for order in orders) and _has_quick_tail(plan):
        evaluator = f"partial(_log_survival_or_else, {law_with_tails(plan)}, {evaluator})"
    return "_Term(_row_survival, _row_survival_slopes)", f"_numerical({evaluator})", formulas


def _kernel(plan: ModelPlan, density: list[str | None], lacks_tails: bool) -> tuple[str | None, list[str | None]]:
    """The same for the kernel, if a rule on the data can integrate it and something needs that."""
    moves_mass = plan.split.bounding and plan.member_log_kernel != plan.log_density
    interval = plan.has_tails and not moves_mass and _row_ends(plan)[2]
    smooth = interval and not plan.breaks and (not plan.discrete or _is_smooth_between_counts(plan))
    if not (smooth and density):
        return None, []
    if plan.member_log_kernel == plan.log_density:
        return "_Term(_row_density, _row_density_slopes)" if lacks_tails and density[1] else None, []
    slopes = plan.slopes("_row_kernel_slopes", plan.member_log_kernel)
    return slopes and "_Term(_row_density, _row_kernel_slopes)", [slopes]


def _is_smooth_between_counts(plan: ModelPlan) -> bool:
    """A rule for long sums reads the kernel between the integers, where a wave or (-1)**x would mislead it."""
    [(x, domain)], kernel = plan.factorization.support.entries, plan.member_log_kernel
    region = Region(plan.parameter_space + plan.factorization.support)
    bases = (power.base for power in kernel.atoms(sp.Pow) if power.exp.has(x))
    return (
        isinstance(domain, Integers)
        and not plan.split.bounding
        and not any(wave.has(x) for wave in kernel.atoms(TrigonometricFunction, sp.sinc))
        and all(-1 not in region.signs(base) for base in bases)
    )


def _has_quick_tail(plan: ModelPlan) -> bool:
    return is_listed(plan) or bool((row := law_of(chain_of(plan)[0].law)) and row.has_tail)


def _likelihood(plan: ModelPlan) -> dict[str, Any]:
    places = [(*plan.estimated, *plan.known).index(symbol) for symbol in plan.theta]
    (density, first), (survival, careful_survival, second) = _density(plan), _survival(plan)
    kernel, third = _kernel(plan, first, plan.incomplete and not second)
    return {
        "formulas": [*filter(None, first + second + third)],
        "kernel": kernel,
        "density": density,
        "survival": survival,
        "careful_survival": careful_survival,
        "tabulated": plan.incomplete and not second and not _has_quick_tail(plan),
        "places": [*map(str, places)],
        "estimate": _estimate(plan),
        "labels": [layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels],
        "lattice": [lattice_of(plan.split.parameters[symbol]) for symbol in plan.estimated],
        "bounding": [str(j) for j, symbol in enumerate(plan.estimated) if symbol in plan.split.bounding],
        "support": plan.where(_possible(plan)),
        "whole": isinstance(plan.support.entries[0][1], Integers),
        "long_string": layout.long_string,
    }


def _row_ends(plan: ModelPlan) -> tuple[sp.Expr, sp.Expr, bool]:
    """The ends of the only variable's support, and whether it fills the interval between them.

    A condition that is linear in x gives one end or the other, by the sign of its slope.
    """
    [(x, domain)], fills = plan.factorization.support.entries, True
    lower, upper = relaxed(domain).bounds
    for part in sp.ordered(sp.And.make_args(plan.factorization.support.condition)):
        line = (part.gts - part.lts).as_poly(x) if hasattr(part, "gts") and plan.split.bounding else None
        if line is None or line.degree() != 1 or domain.discrete:
            fills = fills and part is sp.true
            continue
        slope, root = line.nth(1), -line.nth(0) / line.nth(1)
        lower = sp.Piecewise((sp.Max(lower, root), slope > 0), (lower, True))
        upper = sp.Piecewise((sp.Min(upper, root), slope < 0), (upper, True))
    return lower, upper, fills


def _widest_ends(plan: ModelPlan) -> tuple[sp.Expr, ...]:
    domain = _possible(plan).entries[0][1]
    return (relaxed(domain) if isinstance(domain, Finite) else domain).bounds


def _has_one_support(plan: ModelPlan) -> bool:
    return bool(plan.split.searched) and not plan.split.bounding


def _is_regular(plan: ModelPlan) -> bool:
    return _has_one_support(plan) and not plan.relaxed and not (plan.kinked and law_of_model(plan.split).moves_a_jump)


def _scores(plan: ModelPlan) -> list[sp.Expr]:
    return plan.gradient(plan.member_log_kernel)


def _sized_scores(plan: ModelPlan) -> list[sp.Expr]:
    """The scores, and then for each the sum of the sizes of its terms."""
    scores = _scores(plan)
    terms = (sp.Add.make_args(sp.expand_mul(score, deep=False)) for score in scores)
    return [*scores, *(sp.Add(*(sp.Abs(term, evaluate=False) for term in each)) for each in terms)]


def _careful_scores(plan: ModelPlan) -> str:
    """A score that vanishes would take thousands of bits without a floor."""
    exact = Evaluation("_scores_on_balls", Formula((*plan.variables, *plan.theta), _scores(plan)), plan.translator)
    evaluator = exact.evaluator(floor=1e-40, quick=[], partly_undefined=True)
    return f"{exact.source(exact.name)}\n\n_careful_scores = {evaluator}\n"


def _in_a_model(name: str, applies: Any = None) -> ModuleSection:
    return ModuleSection(name, "model/divergences.py.jinja", applies=applies)


def _known(plan: ModelPlan) -> tuple[sp.Symbol, ...]:
    return plan.known


# The other public functions of a family name eta, or the parameters of the exponential part alone.
WITHOUT_ETA = {
    *("logpdf", "pdf", "logpmf", "pmf", "mean", "variance", "skewness", "kurtosis", "entropy", "sample"),
    *("cdf", "sf", "logcdf", "logsf", "hazard", "ppf", "isf"),
}
PUBLIC = (
    _in_a_model("fisher", _is_regular),
    *(_in_a_model(name, _has_one_support) for name in ("kl", "cross_entropy", "renyi")),
    ModuleSection("fit", "model/fit.py.jinja"),
)
SECTIONS = (
    ModuleSection("_chunk", "model/chunk.py.jinja"),
    ModuleSection("_careful_density", "model/density.py.jinja"),
    _in_a_model("_arranged"),
    formula_section("_scores", lambda plan: (*plan.variables, *plan.theta), _scores),
    formula_section("_sized_scores", lambda plan: (*plan.variables, *plan.theta), _sized_scores),
    ModuleSection("_careful_scores", source=_careful_scores),
    formula_section(
        "_possible", lambda plan: (*plan.variables, *plan.known), lambda plan: _possible(plan).as_boolean()
    ),
    formula_section("_row_ends", lambda plan: plan.theta, lambda plan: _row_ends(plan)[:2]),
    formula_section("_widest_ends", _known, _widest_ends),
    formula_section("_valid_constants", _known, lambda plan: plan.split.density.constants.as_boolean()),
    formula_section(
        "_valid_parameters", lambda plan: plan.theta, lambda plan: relaxed_space(plan.split.parameters).as_boolean()
    ),
    formula_section("_reached", lambda plan: (*plan.variables, *plan.theta), _closure),
    formula_section(
        "_row_statistics", lambda plan: plan.at_x, lambda plan: [*map(plan.in_range, plan.factorization.T)]
    ),
    formula_section("_row_natural", lambda plan: plan.theta, lambda plan: plan.factorization.eta),
    formula_section("_row_phases", lambda plan: (*plan.variables, *plan.theta), lambda plan: plan.phases),
    ModuleSection("_ROW_PIECES", source=_pieces),
    ModuleSection("_LIKELIHOOD", "model/likelihood.py.jinja", _likelihood),
)
