"""The sections for the tails, the hazard and the quantiles of one variable."""

from collections.abc import Mapping

import sympy as sp

from symfam.algebra.analyze.features import is_line
from symfam.algebra.domains import Integers
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.samplers import is_listed, is_tabulated, law_with_tails
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.form.formulas import Formula, Translator
from symfam.codegen.passes.stable import form
from symfam.codegen.points import ends_of

_LOG_S, _STEP, _BASE = (sp.Dummy(name, real=True) for name in ("log_s", "step", "base"))
_WIDTH = sp.Dummy("width", positive=True)


def _ends(plan: NumPyPlan) -> tuple[sp.Expr, ...]:
    return ends_of(plan.factorization.support, plan.variables[0])


def _change(plan: NumPyPlan, point: sp.Expr, logs: Mapping[sp.Expr, sp.Expr] | None = None) -> sp.Expr:
    """log f(point) - log f(x), where some `logs` have their values at the point given."""
    (x,) = plan.variables
    moving = plan.member_log_kernel.as_independent(x, as_Add=True)[1]
    return moving.xreplace({x: point, **(logs or {})}) - moving


def _toward(plan: NumPyPlan, upper: bool) -> Formula:
    """The formula that `_Falls` describes."""
    (x,), end, s = plan.variables, _ends(plan)[upper], sp.exp(_LOG_S)
    if end.is_infinite:
        fall = _change(plan, x + sp.sign(end) * _WIDTH * form("expm1")(s)) + s
    else:
        # A logarithm that is infinite at the end falls by s itself, however near the point comes.
        lines = (call for call in plan.member_log_kernel.atoms(sp.log) if not call.args[0].diff(x).has(x))
        logs = {call: call - s for call in lines if call.has(x) and sp.expand(call.args[0].xreplace({x: end})) == 0}
        fall = _change(plan, x + (x - end) * form("expm1")(-s) if end != 0 else x * sp.exp(-s), logs) - s
        if not (
            end.is_Symbol or (end.is_Rational and sp.Rational(float(end)) == end)
        ):  # The width was taken from a rounded end.
            fall += sp.log((end - x if upper else x - end) / _WIDTH)
    return Formula((_LOG_S, _WIDTH, x, *plan.theta), fall, floor=1)


def _falls(plan: NumPyPlan) -> str:
    if is_listed(plan):
        return "_FALLS = _Falls(_ends)\n"
    formulas = {"_fall_down": _toward(plan, False), "_fall_up": _toward(plan, True)}
    if plan.discrete:
        formulas["_fall_by_steps"] = Formula(
            (_STEP, _BASE, *plan.variables, *plan.theta), _change(plan, _BASE + _STEP), floor=1
        )
    kind = "_FallsOfCounts" if plan.discrete else "_Falls"
    found = [Evaluation(name, formula, Translator()) for name, formula in formulas.items()]
    calls = [each.evaluator(quick=[], tiers=plan.scanning_tiers, partly_undefined=True) for each in found]
    return (
        "\n\n".join(
            [*(each.source(each.name) for each in found), layout.bracketed(f"_FALLS = {kind}", ["_ends", *calls])]
        )
        + "\n"
    )


def _is_rounded_inward(end: sp.Expr, inward: int) -> bool:
    return bool(end.is_number and end.is_finite and (inward * (sp.Rational(float(end)) - end)).is_positive)


def _center_of_symmetry(plan: NumPyPlan) -> sp.Expr | None:
    """A reflection permutes the ends, and the zeros of the lines in the formula; so only their mean can serve."""
    (x,), ends, t = plan.variables, _ends(plan), sp.Dummy(real=True)
    kernel = plan.member_log_kernel.as_independent(x, as_Add=True)[1]
    # With steps the density may vanish around the center, and the median is then the start of that gap.
    gaps = kernel.has(*{*NOT_SMOOTH} - {sp.Abs}) or plan.factorization.support.condition.has(x)
    if gaps or bool(ends[0].is_infinite) != bool(ends[1].is_infinite):
        return None
    lines = {part for part in kernel.atoms(sp.Add) if part.has(x) and is_line(part, x)}
    zeros = {sp.expand(-e.xreplace({x: 0}) / e.diff(x)) for e in lines} if ends[1].is_infinite else set(ends)
    center = sp.Add(*zeros) / max(len(zeros), 1)

    def at(point: sp.Expr) -> sp.Expr:
        moved = kernel.xreplace({x: point, **{e: sp.expand(e.xreplace({x: point})) for e in lines}})
        return sp.signsimp(moved)

    density = plan.factorization.density
    members = Region(plan.with_limits(density.constants + density.parameters))
    return center if at(center + t) == at(center - t) and members.everywhere.is_real(center) else None


def _marginal(plan: NumPyPlan) -> str:
    fields = [law_with_tails(plan), "logpdf" if plan.stated == plan.names.theta else "_careful_density", "_FALLS"]
    if plan.discrete:
        fields.append("discrete=True")
    if isinstance(plan.factorization.support[plan.variables[0]], Integers) and not is_listed(plan):
        fields.append("integers=True")
    if not plan.discrete and any(inward := tuple(map(_is_rounded_inward, _ends(plan), (1, -1)))):
        fields.append(f"rounded_inward={inward}")
    if any(plan.computed_ends):
        fields.append("computed_ends=_COMPUTED_ENDS")
    median = ""
    if not plan.discrete and is_tabulated(plan) and (center := _center_of_symmetry(plan)) is not None:
        fields.append("median=_median")
        median = plan.formula("_median", plan.theta, center, "The center of symmetry.") + "\n\n"
    return median + layout.bracketed("_MARGINAL = _Marginal", fields) + "\n"


SECTIONS = (
    formula_section("_ends", lambda plan: plan.theta, _ends, "The ends of the support."),
    ModuleSection("_FALLS", source=_falls),
    ModuleSection("_MARGINAL", source=_marginal),
)
