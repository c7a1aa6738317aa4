"""The public functions, each followed by its formula or by what stands in for that; and the family's domains."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Finite, Reals
from symfam.algebra.matrix.nodes import shape_of
from symfam.algebra.matrix.rules import fill, substitute
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import CONDITIONS, SLOTS, constant, formula_section
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.backends.traced.tensors import LIKE, violated
from symfam.codegen.form.arrays import rank
from symfam.codegen.form.formulas import Formula
from symfam.codegen.form.nodes import argument, call, chain
from symfam.codegen.points import inside, natural_box, parameter_ends, profile


def _private(name: str) -> tuple[ModuleSection, ...]:
    def source(plan: TracedPlan) -> str:
        function = plan.closed(name)
        assert function is not None
        return plan.printed(function)

    return (
        ModuleSection(f"_{name}", source=source, applies=lambda plan: bool(plan.closed(name))),
        ModuleSection(f"_{name}", "traced/integrated.py.jinja", lambda _: {"what": name}),
    )


def _function(
    name: str, *formulas: str, applies: Callable[[TracedPlan], bool] | None = None
) -> tuple[ModuleSection, ...]:
    def context(plan: TracedPlan) -> dict[str, Any]:
        ranks = [rank(x) for x in plan.variables]
        return {"ranks": ranks, "own": [rank(theta) for theta in plan.parameters], "charted": _is_charted(plan, name)}

    public = ModuleSection(name, "traced/public.py.jinja", context, applies)
    return public, *(section for each in formulas for section in _private(each))


def _is_charted(plan: TracedPlan, name: str) -> bool:
    return name.endswith("unconstrained") and parameter_ends(plan) is not None


def _is_single(plan: TracedPlan) -> bool:
    return not plan.shaped and len(plan.variables) == 1


def _some_point(plan: TracedPlan, name: str, space: Any, outputs: Callable[[dict[sp.Symbol, sp.Expr]], Any]) -> str:
    values: dict[sp.Symbol, sp.Expr] = {}
    for symbol, domain in space.entries:
        values[symbol] = substitute(fill(inside(domain, sp.S.One), shape_of(symbol)), values)
    found, models = outputs(values)
    return plan.printed(plan.function(name, Formula((LIKE, *plan.constants), found, like=models), projected=False))


def _some_outcome(plan: TracedPlan) -> str:
    return _some_point(
        plan, "_some_outcome", plan.support, lambda at: ([at[x] for x in plan.variables], plan.variables)
    )


def _some_eta(plan: TracedPlan) -> str:
    space, ends = plan.derivation.parameters, None if plan.shaped else parameter_ends(plan)
    for symbol, (lower, upper) in zip(plan.parameters, ends or (), strict=False):
        space = space.with_domain(symbol, replace(space[symbol], lower=lower, upper=upper))
    eta = plan.factorization.eta
    return _some_point(plan, "_some_eta", space, lambda at: ([substitute(e, at) for e in eta], plan.natural))


def _outside(name: str, limits: bool) -> ModuleSection:
    """Scalars are tested in the fewest steps, since that is done for every point."""

    def source(plan: TracedPlan) -> str:
        holds = plan.function(name, Formula(plan.at_x, plan.condition(plan.support, limits)), projected=False)
        if plan.shaped:
            doc = "Whether it is in the support, which `_Support` turns round."
            return plan.printed(replace(holds, doc=doc))
        tests = [] if holds.outputs[0].op == "true" else [violated(holds.outputs[0])]
        for x, domain in plan.support.entries:
            far = [end for end in domain.bounds if end.is_infinite]
            size = (
                call("abs", argument(x))
                if len(far) == 2
                else argument(x)
                if far == [sp.oo]
                else call("neg", argument(x))
            )
            tests += [call("==", size, call("inf"))] * bool(far)
        return plan.printed(replace(holds, outputs=(chain("|", tests),)))

    return ModuleSection(name, source=source)


def _widened(plan: TracedPlan) -> list[str]:
    """Data in float32 may meet parameters in float64, and must still name the listed outcomes."""
    found = []
    for index, (_, domain) in enumerate(plan.support.entries):
        listed = [float(v) for v in domain.values if v.is_number] if isinstance(domain, Finite) else []
        with np.errstate(over="ignore"):
            rounded = np.array(listed, np.float32).tolist()
        pairs = zip(rounded, listed, strict=True)
        found += [repr((index, a, b)) for a, b in pairs if a != b and 0 < abs(a) < np.inf and rounded.count(a) == 1]
    return found


def _support(test: str) -> Callable[[TracedPlan], str]:
    def value(plan: TracedPlan) -> str:
        differs = plan.condition(plan.support, limits=True) != plan.condition(plan.support)
        fields = [test if differs else "_support_test", "_some_outcome", *["inverted=True"] * plan.shaped]
        (_, domain), *others = plan.support.entries
        if (
            isinstance(domain, Reals)
            and not (others or plan.support.free_symbols)
            and plan.support.condition is sp.true
        ):
            fields.append("interval=True")
        if widened := _widened(plan):
            fields.append(f"widened={layout.as_tuple(widened)}")
        return f"_Support(_VARIABLES, _CONSTANTS, {layout.arguments(fields)})"

    return value


def _chart(plan: TracedPlan) -> str:
    names = [f"_ends_{index + 1}" for index in range(len(plan.parameters))]
    formulas = (
        plan.formula(name, (LIKE, *plan.constants, *plan.parameters[:index]), list(ends), numbers=True)
        for index, (name, ends) in enumerate(zip(names, parameter_ends(plan) or (), strict=True))
    )
    return "\n\n".join([*formulas, f"_CHART = _Chart(_PARAMETERS, _CONSTANTS, {layout.as_tuple(names)})\n"])


def _mean_map(plan: TracedPlan) -> str:
    helps = [] if plan.shaped else ["_natural_box", *["_profile"] * bool(plan.closed("mean_T") and profile(plan))]
    return f"_MeanMap({layout.arguments('_ETA', '_cumulants', '_some_eta', helps)})"


def _natural_kernel(plan: TracedPlan) -> str:
    kernel = Formula((*plan.variables, *plan.at_eta), plan.factorization.kernel(plan.natural), floor=1)
    return plan.printed(plan.with_ends(plan.function("_natural_kernel", kernel)))


SECTIONS = (
    *_function("logpdf", "logpdf"),
    *_function("pdf"),
    *(section for name in ("logpmf", "pmf") for section in _function(name, applies=lambda plan: plan.discrete)),
    *(section for name in ("mean", "variance") for section in _function(name, name)),
    *(section for name in ("skewness", "kurtosis") for section in _function(name, name, applies=_is_single)),
    *_function("entropy", "entropy"),
    *_function("fisher", "fisher", "fisher_along", "jacobian"),
    *_function("kl", "kl"),
    *_function("cross_entropy"),
    ModuleSection("_cross_entropy_and_size", "traced/integrated.py.jinja", lambda _: {"what": "cross_entropy"}),
    *_function("renyi"),
    *_function("log_kernel", "log_kernel"),
    *_function("sufficient_statistics", "statistics"),
    *(section for name in ("log_base_measure", "to_natural", "from_natural") for section in _function(name, name)),
    *_function("in_natural_space"),
    *(section for name in ("log_partition", "mean_T") for section in _function(name, name)),
    *_function("cov_T", "cov_T", "covariance_along"),
    *(section for name in ("from_mean", "logpdf_natural", "kl_natural") for section in _function(name, name)),
    *(_function(name)[0] for name in ("natural_gradient", "sample", "to_unconstrained", "from_unconstrained")),
    *CONDITIONS,
    _outside("_support_test", limits=False),
    _outside("_density_test", limits=True),
    ModuleSection("_some_outcome", source=_some_outcome),
    ModuleSection("_natural_kernel", source=_natural_kernel),
    ModuleSection("_cumulants", "traced/integrated.py.jinja", lambda _: {"what": "cumulants"}),
    ModuleSection("_some_eta", source=_some_eta),
    formula_section("_natural_box", lambda plan: (LIKE, *plan.constants), natural_box),
    formula_section("_profile", lambda plan: (*plan.natural, *plan.at_mu), profile),
    ModuleSection("_CHART", source=_chart),
    constant("_MEAN_MAP", _mean_map),
    constant("_SUPPORT", _support("_support_test")),
    constant("_SUPPORT_WITH_ENDS", _support("_density_test")),
    *SLOTS,
)
