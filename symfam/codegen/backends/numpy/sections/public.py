"""The public functions that rest on formulas. Each is followed by its formula, or by what stands in for that."""

from collections.abc import Callable

from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.estimators import has_short_way, is_centered
from symfam.codegen.backends.numpy.sections.normalizers import NUMERICAL, numerical_section
from symfam.codegen.backends.numpy.sections.samplers import law_has_entropy
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.definitions import NAMES


def _formula(name: str, suffix: str = "") -> ModuleSection:
    def source(plan: NumPyPlan) -> str:
        found = plan.closed(name)
        assert found is not None
        return found.source(f"_{name}{suffix}")

    return ModuleSection(f"_{name}{suffix}", source=source, applies=lambda plan: bool(plan.closed(name)))


def _has(*names: str) -> Callable[[NumPyPlan], bool]:
    """A plain module has only what one of these closed forms gives."""
    return lambda plan: not plan.plain or any(map(plan.closed, names))


def _integrated(plan: NumPyPlan, what: str) -> dict[str, object]:
    return {"what": what, "centered": what == "from_mean" and is_centered(plan)}


def _private(formula: str) -> tuple[ModuleSection, ...]:
    """Without a closed form, a family of scalars has quadrature, and one of arrays has linear maps."""
    return (
        _formula(formula),
        *([numerical_section(formula)] if formula in NUMERICAL else []),
        ModuleSection(
            f"_{formula}", "numpy/by_directions.py.jinja", lambda _: {"what": formula}, lambda plan: plan.shaped
        ),
        ModuleSection(f"_{formula}", "numpy/integrated.py.jinja", lambda plan: _integrated(plan, formula)),
    )


def _function(name: str, formula: str | None = None, along: str | None = None) -> tuple[ModuleSection, ...]:
    """A family of arrays may have the formula only `along` a direction."""
    formula = formula or name
    return (
        ModuleSection(name, applies=_has(formula, along or formula)),
        *_private(formula),
        *map(_formula, filter(None, [along])),
    )


def _of_one_variable(name: str, template: str) -> ModuleSection:
    return ModuleSection(
        name,
        f"numpy/{template}.py.jinja",
        lambda _: {"upper": name.endswith("sf")},
        lambda plan: not (plan.plain or plan.shaped) and len(plan.variables) == 1,
    )


def _shape(name: str) -> tuple[ModuleSection, ...]:
    """The terms of a central moment cancel, so a plain module has none."""
    return _of_one_variable(name, "shape"), *_private(name)


def _has_mass(plan: NumPyPlan) -> bool:
    return plan.discrete and _has("logpdf")(plan)


SECTIONS = (
    *_function("logpdf"),
    ModuleSection("pdf", applies=_has("logpdf")),
    ModuleSection("logpmf", applies=_has_mass),
    ModuleSection("pmf", applies=_has_mass),
    *_function("mean"),
    *_function("variance"),
    *(section for name in ("skewness", "kurtosis") for section in _shape(name)),
    *_function("entropy"),
    *_function("fisher", along="fisher_along"),
    *_function("kl"),
    ModuleSection("cross_entropy", applies=_has()),
    _formula("cross_entropy"),
    ModuleSection("renyi", applies=_has()),
    _formula("renyi"),
    ModuleSection("log_kernel", applies=lambda plan: not (plan.plain and plan.closed("logpdf"))),
    _formula("log_kernel"),
    *_function("sufficient_statistics", "statistics"),
    *_function("log_base_measure"),
    *_function("to_natural"),
    *_function("from_natural"),
    ModuleSection("in_natural_space"),
    *_function("log_partition"),
    *_function("mean_T"),
    *_function("cov_T", along="covariance_along"),
    *_function("from_mean"),
    *_function("logpdf_natural"),
    *_function("kl_natural"),
    ModuleSection("natural_gradient", applies=_has()),
    *_private("natural_gradient"),
    *map(_formula, ("score", "jacobian", "eta_along", "relative_entropy")),
    *map(_formula, ("natural_kernel", "eta_step", "representative", "conventional", "freedom")),
    ModuleSection("sample", applies=_has()),
    *(_of_one_variable(name, "cdf") for name in ("cdf", "sf", "logcdf", "logsf")),
    _of_one_variable("hazard", "hazard"),
    *(_of_one_variable(name, "ppf") for name in ("ppf", "isf")),
    ModuleSection("fit", context=lambda plan: {"quick": has_short_way(plan)}, applies=_has()),
    ModuleSection("summarize", applies=_has()),
    ModuleSection("_logpdf_with_care"),
    ModuleSection(
        "_entropy_with_care", context=lambda plan: {"by_law": not plan.closed("entropy") and law_has_entropy(plan)}
    ),
)

QUICK_FORMS = tuple(
    _formula(name, suffix)
    for name in NAMES
    for suffix in ("_of_numbers", "_in_floats", "_at_large_shapes", "_in_mpmath")
)
