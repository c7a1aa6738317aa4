"""The sections that hand a kernel to quadrature, in place of the formulas that hold an integral or a sum."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Space
from symfam.algebra.roots import landmarks
from symfam.codegen.backends.numpy import layout
from symfam.codegen.backends.numpy.assembly import Section
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.form.formulas import Formula
from symfam.codegen.plan import is_closed

_SHIFT = sp.Dummy("shift", real=True)


def plain_formula(
    name: str,
    symbols: Callable[[NumPyPlan], Sequence[sp.Symbol]],
    outputs: Callable[[NumPyPlan], Any],
    doc: str | None = None,
    precise: bool = False,
) -> Section:
    """A formula for inner loops, in plain floats. If it is `precise`, it can also be given balls."""
    return Section(name, source=lambda plan: plan.formula(name, symbols(plan), outputs(plan), doc, precise))


def kernel_source(plan: NumPyPlan, stem: str, log_kernel: sp.Expr, space: Space, args: Sequence[sp.Symbol]) -> str:
    """The definition of `_STEM_KERNEL`, a `_Kernel` over the space, and of the functions in it."""
    terms = sp.Add.make_args(sp.expand_mul(log_kernel, deep=False))
    large = [term for term in terms if term.has(*space.symbols) and not _is_logarithm(term, space)]
    if space.condition is not sp.true:
        log_kernel = sp.Piecewise((log_kernel, space.condition), (-sp.oo, True))
    symbols = (*space.symbols, *args)
    ranges = [f"_{stem}_range_{index + 1}" for index in range(len(space.entries))]
    shifted = Evaluation(
        f"_{stem}_log_kernel", Formula((*symbols, _SHIFT), log_kernel - _SHIFT, floor=1), plan.translator
    )
    # The scan goes to the ends of the range of floats, where any formula may overflow or cancel.
    fields = [shifted.evaluator(tiers=["_Wide", "_Ranged"]), f"_{stem}_rough_kernel", layout.as_tuple(ranges)]
    parts = [
        shifted.with_forms(),
        plan.formula(fields[1], symbols, log_kernel),
        *(_range_source(plan, name, space, index, log_kernel, args) for index, name in enumerate(ranges)),
    ]
    if len(large) > 1:
        fields.append(f"_{stem}_bulk")
        parts.append(plan.formula(fields[-1], symbols, sp.Add(*(sp.Abs(t, evaluate=False) for t in large))))
    return "\n\n".join([*parts, layout.bracketed(f"_{stem.upper()}_KERNEL = _Kernel", fields)]) + "\n"


def _is_logarithm(term: sp.Expr, space: Space) -> bool:
    """Whether it is a multiple of a logarithm of something algebraic, and so stays small as far as floats go."""
    part = term.as_independent(*space.symbols, as_Add=False)[1]
    return isinstance(part, sp.log) and bool(part.args[0].is_algebraic_expr(*space.symbols))


def _range_source(
    plan: NumPyPlan, name: str, space: Space, index: int, log_kernel: sp.Expr, args: Sequence[sp.Symbol]
) -> str:
    variable, domain = space.entries[index]
    known = (*space.symbols[:index], *args)
    if isinstance(domain, Finite):
        ends, keyword, extra = (sp.S.Zero, sp.S(len(domain.values) - 1)), "values", domain.values
    else:
        marks = () if domain.discrete else landmarks(log_kernel, variable)
        usable = (m for m in marks if m.free_symbols <= set(known) and m.is_real is not False and not m.has(sp.I))
        ends, keyword, extra = domain.bounds, "marks", tuple(m for m in usable if m not in (0, *domain.bounds))
    local, texts = plan.inline(known, (*ends, *extra))
    fields = texts[:2] + ["discrete=True"] * domain.discrete + [f"{keyword}={layout.as_tuple(texts[2:])}"] * bool(extra)
    header = layout.bracketed(f"def {name}", list(local.values()), ":")
    return f"{header}\n{layout.bracketed('    return _Range', fields)}\n"


def member_log_kernel(plan: NumPyPlan) -> sp.Expr:
    """The log-density in the user's parameters, without a normalizer that has no closed form."""
    return sp.Add(*filter(is_closed, sp.Add.make_args(plan.log_density)))


def _natural_kernel(plan: NumPyPlan) -> str:
    found = plan.factorization
    return kernel_source(plan, "natural", found.kernel(plan.natural), found.support, plan.at_eta)


def _member_kernel(plan: NumPyPlan) -> str:
    return kernel_source(plan, "member", member_log_kernel(plan), plan.factorization.support, plan.theta)


def _integrand(name: str, outputs: Callable[[NumPyPlan], Any]) -> Section:
    return plain_formula(name, lambda plan: (*plan.factorization.support.symbols, *plan.at_eta), outputs)


SECTIONS = (
    _integrand("_integrand_T", lambda plan: plan.factorization.T),
    _integrand("_integrand_x", lambda plan: plan.variables),
    Section("_NATURAL_KERNEL", source=_natural_kernel),
    Section("_MEMBER_KERNEL", source=_member_kernel),
)
