"""The sections that hand a kernel to quadrature."""

from collections.abc import Sequence

import sympy as sp

from symfam.algebra.analyze.periods import residue_count
from symfam.algebra.domains import Finite, Space
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import constant, formula_section
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.form.formulas import Formula
from symfam.codegen.marks import fineness, has_unmarked_kinks, is_singular, is_smooth, marks_of
from symfam.codegen.passes.removable import with_shared_zeros
from symfam.errors import Undecided

# The usual rule has a node for each of so many counts.
_SHORT_RANGE = 180


def range_source(
    plan: TracedPlan, name: str, log_kernel: sp.Expr, space: Space, index: int, given: Sequence[sp.Symbol]
) -> str:
    """The function that gives a variable's `_Range`, from `given` and the earlier variables."""
    x, domain = space.entries[index]
    if (marks := marks_of(log_kernel, space, index, tuple(given))) is None:
        raise Undecided(f"The density may have a narrow feature in {x}, at a place with no formula.")
    finite = isinstance(domain, Finite)
    places = domain.values if isinstance(domain, Finite) else (*domain.bounds, *marks)
    settings = ["discrete=True"] * domain.discrete
    if domain.discrete and not finite and not is_smooth(log_kernel, x):
        settings += ["smooth=False", f"period={residue_count(sp.Tuple(log_kernel, space.condition), x)}"]
        length = domain.bounds[1] - domain.bounds[0]
        if len(space.entries) == 1 and not (length.is_Integer and length < _SHORT_RANGE):
            settings.append("alone=True")
    if not domain.discrete and (finer := fineness(log_kernel, x, *domain.bounds)) > 1:
        settings.append(f"fineness={finer if len(space.entries) == 1 else 2}")  # Nested rules multiply their nodes.
    if not domain.discrete and has_unmarked_kinks(log_kernel, x, *domain.bounds):
        settings.append("kinked=True")
    if len(space.entries) == 1 and not domain.discrete and is_singular(log_kernel, x, places):
        settings.append("singular=True")
    doc = f"The values of {x}." if finite else f"The ends of the range of {x}, and any places at which it is cut."
    formula = plan.formula(name, (*given, *space.symbols[:index]), list(places), doc, numbers=True)
    kind = ["listed=True"] if finite else [f"_Range({', '.join(settings)})"] * bool(settings)
    return f"{formula}\n\n{name.upper()} = _RangeFormula({layout.arguments(name, kind)})\n"


def _ranges(plan: TracedPlan) -> str:
    support, kernel = plan.factorization.support, plan.factorization.kernel(plan.natural)
    names = [f"_range_{index + 1}" for index in range(len(support.entries))]
    parts = (range_source(plan, name, kernel, support, index, plan.constants) for index, name in enumerate(names))
    return "\n\n".join([*parts, f"_RANGES = {layout.as_tuple([name.upper() for name in names])}\n"])


def _on_support(plan: TracedPlan, log_kernel: sp.Expr) -> sp.Expr:
    return sp.Piecewise((log_kernel, plan.factorization.support.condition), (-sp.oo, True))


def _member_terms(plan: TracedPlan) -> str:
    symbols = plan.factorization.support.symbols
    is_range = len(symbols) == 1 and plan.factorization.support.condition is sp.true
    if is_range and plan.discrete and plan.has_large_shapes:
        # At large counts the terms that name a variable are huge, and their rounding would swamp the weights.
        return "def _member_terms(*values):\n    return (_logpdf(*values),)\n"
    terms = plan.member_log_kernel.as_independent(*symbols, as_Add=True)[1]
    kernel = _on_support(plan, with_shared_zeros(terms, symbols))
    doc = "The terms of the log-density that name a variable."
    function = plan.function("_member_terms", Formula((*symbols, *plan.theta), [kernel], doc))
    return plan.printed(plan.with_ends(function, on_nodes=symbols))


def _shift_and_rest(plan: TracedPlan) -> tuple[list[sp.Expr], sp.Expr]:
    """The multiple of each statistic that log h holds, and what is left of log h. Far out, it would cancel eta."""
    found, shifts, rest = plan.factorization, [], [*sp.Add.make_args(plan.factorization.log_h)]
    for statistic in found.T:
        alike = [term for term in rest if not (term / statistic).has(*found.support.symbols)]
        shifts.append(sp.Add(*(term / statistic for term in alike)))
        rest = [term for term in rest if term not in alike]
    return shifts, sp.Add(*rest)


def _integrand(plan: TracedPlan) -> str:
    shift = ", shift=_shift" if any(shift != 0 for shift in _shift_and_rest(plan)[0]) else ""
    return f"_Integrand(_terms, _RANGES, order={plan.order}{shift})"


def _shift(plan: TracedPlan) -> str:
    doc = "The multiples of T that were taken out of log h, to be added to eta."
    return plan.formula("_shift", plan.constants, _shift_and_rest(plan)[0], doc, numbers=True)


def _divergent(name: str) -> ModuleSection:
    doc = f"The {name} where it is not finite, and zero elsewhere."
    return formula_section(f"_divergent_{name}", lambda plan: plan.theta, lambda plan: plan.divergent(name), doc)


SECTIONS = (
    *map(_divergent, ("mean", "variance", "skewness", "kurtosis")),
    formula_section(
        "_terms",
        lambda plan: (*plan.factorization.support.symbols, *plan.constants),
        lambda plan: [*plan.factorization.T, _on_support(plan, _shift_and_rest(plan)[1])],
        "T, and then log h without any multiples of T.",
    ),
    ModuleSection("_member_terms", source=_member_terms),
    ModuleSection("_RANGES", source=_ranges),
    constant("_INTEGRAND", _integrand),
    ModuleSection("_shift", source=_shift),
    constant("_MEMBER", lambda plan: f"_Integrand(_member_terms, _RANGES, order=0, parameters={len(plan.parameters)})"),
)
