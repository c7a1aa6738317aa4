"""The sections that hand a kernel to quadrature, in place of the formulas that hold an integral or a sum."""

from collections.abc import Sequence

import sympy as sp

from symfam.algebra.domains import Finite, Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.numpy.plan import NumPyPlan, Writer
from symfam.codegen.backends.numpy.sections.features import FeatureScan, careful_kernel, has_blind_spot, search_source
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.form.formulas import Formula

_REFUSAL = """def {}(*_):
    raise ArithmeticError("Quadrature could miss a small spot of this density, where curves with no formula meet")
"""


def kernel_source(
    plan: Writer,
    stem: str,
    log_kernel: sp.Expr,
    space: Space,
    args: Sequence[sp.Symbol],
    shape: sp.Expr | None = None,
) -> str:
    """The definition of `_STEM_KERNEL`, a `_Kernel` over the space, and of the functions in it.

    `shape` is a simpler formula with the same features, if there is one.
    """
    blind = any(has_blind_spot(log_kernel, space, i) for i in range(len(space.entries)))
    searches = [
        FeatureScan() if blind else search_source(plan, stem, log_kernel, shape, space, i, args)
        for i in range(len(space.entries))
    ]
    terms = sp.Add.make_args(sp.expand_mul(log_kernel, deep=False))
    large = [term for term in terms if term.has(*space.symbols) and not _is_logarithm(term, space)]
    # One case of a formula may overflow throughout, and the others then say nothing of its mass.
    has_cases = any(case.has(*space.symbols) for case in log_kernel.atoms(sp.Piecewise, sp.KroneckerDelta))
    if space.condition is not sp.true:
        log_kernel = sp.Piecewise((log_kernel, space.condition), (-sp.oo, True))
    symbols = (*space.symbols, *args)
    ranges = [f"_{stem}_range_{index + 1}" for index in range(len(space.entries))]
    careful, definition = careful_kernel(plan, f"_{stem}_log_kernel", symbols, log_kernel)
    fields = [careful, f"_{stem}_rough_kernel", layout.as_tuple(ranges)]
    parts = [
        definition,
        plan.formula(fields[1], symbols, log_kernel),
        *dict.fromkeys(source for search in searches for source in search.definitions),
        *(
            _REFUSAL.format(name) if blind else _range_source(plan, name, space, index, searches[index], args)
            for index, name in enumerate(ranges)
        ),
    ]
    if len(large) > 1:
        fields.append(f"_{stem}_bulk")
        parts.append(plan.formula(fields[-1], symbols, sp.Add(*(sp.Abs(t, evaluate=False) for t in large))))
    if has_cases or any(search.name for search in searches):
        fields[1] = f"_rescued({fields[1]}, {fields[0]}, {len(searches)})"
    if any(call.has(*space.symbols) and _is_series(call) for call in log_kernel.atoms(sp.Function, sp.Sum)):
        fields.append("reaches_far=False")
    if any(search.repeats for search in searches):
        fields.append("rows=_REPEATING_ROWS")
    return "\n\n".join([*parts, layout.bracketed(f"_{stem.upper()}_KERNEL = _Kernel", fields)]) + "\n"


def _is_series(call: sp.Expr) -> bool:
    """Whether it is a special function of several arguments, whose series in mpmath may never end far out."""
    direct = (sp.Piecewise, sp.KroneckerDelta, sp.Mod, sp.Heaviside, sp.beta, sp.binomial, sp.RisingFactorial)
    return len(call.args) > 1 and not isinstance(call, direct)


def _is_logarithm(term: sp.Expr, space: Space) -> bool:
    """Whether it is a multiple of the logarithm of something algebraic in x and sines, which floats keep small."""
    part = term.as_independent(*space.symbols, as_Add=False)[1]
    part = part.xreplace({wave: sp.Dummy() for wave in part.atoms(sp.sin, sp.cos)})
    return isinstance(part, sp.log) and bool(part.args[0].is_algebraic_expr(*space.symbols))


def _range_source(
    plan: Writer, name: str, space: Space, index: int, search: FeatureScan, args: Sequence[sp.Symbol]
) -> str:
    domain = space.entries[index][1]
    known = (*space.symbols[:index], *args)
    if isinstance(domain, Finite):
        ends, keyword, extra = (sp.S.Zero, sp.S(len(domain.values) - 1)), "values", domain.values
    else:
        ends, keyword, extra = domain.bounds, "marks", search.marks
    local, texts = plan.inline(known, (*ends, *extra))
    fields = texts[:2] + ["discrete=True"] * domain.discrete + [f"{keyword}={layout.as_tuple(texts[2:])}"] * bool(extra)
    if search.name:
        fields.append(f"search={search.name}")
    header = layout.bracketed(f"def {name}", list(local.values()), ":")
    return f"{header}\n{layout.bracketed('    return _Range', fields)}\n"


def _natural_kernel(plan: NumPyPlan) -> str:
    found = plan.factorization
    return kernel_source(plan, "natural", found.kernel(plan.natural), found.support, plan.at_eta)


def _member_kernel(plan: NumPyPlan) -> str:
    found = plan.factorization
    return kernel_source(plan, "member", plan.member_log_kernel, found.support, plan.theta, found.kernel(plan.natural))


def _member_arguments(plan: NumPyPlan) -> tuple[sp.Symbol, ...]:
    return (*plan.factorization.support.symbols, *plan.theta)


def _statistics(plan: NumPyPlan) -> str:
    """In plain floats, unless a sum could cancel to zero and leave a false pole, as 1 + cos(x) does near pi."""
    symbols, T = (*plan.factorization.support.symbols, *plan.at_eta), plan.factorization.T
    if not any(_has_rounded_pole(statistic, plan.variables) for statistic in T):
        return plan.formula("_integrand_T", symbols, T)
    exact = Evaluation("_statistics_at_nodes", Formula(symbols, [*T], floor=1), plan.translator)
    return f"{exact.with_forms()}\n\n_integrand_T = {exact.evaluator(tiers=plan.scanning_tiers)}\n"


def _has_rounded_pole(statistic: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    powers = (power for power in statistic.atoms(sp.Pow) if not power.exp.is_nonnegative)
    sums = (total for pole in (*statistic.atoms(sp.log), *powers) for total in pole.args[0].atoms(sp.Add))
    return any(not (total.is_polynomial(*variables) or total.is_positive) for total in sums)


def _scores(plan: NumPyPlan) -> list[sp.Expr]:
    """Up to terms that name no variable."""
    moving = plan.member_log_kernel.as_independent(*plan.variables, as_Add=True)[1]
    return [differentiate(moving, parameter) for parameter in plan.parameters]


SECTIONS = (
    formula_section("_integrand_scores", _member_arguments, _scores),
    ModuleSection("_integrand_T", source=_statistics),
    formula_section("_integrand_x", _member_arguments, lambda plan: plan.variables),
    ModuleSection("_NATURAL_KERNEL", source=_natural_kernel),
    ModuleSection("_MEMBER_KERNEL", source=_member_kernel),
)
