"""The section behind `sample`: the variables are drawn one after another, from standard laws or from tables."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import sympy as sp

from symfam.algebra.domains import Space
from symfam.codegen.backends.python import draws, layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.traced.integrals import range_source
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.draws import chain_of, law_of, standard_form
from symfam.codegen.form.formulas import Formula
from symfam.engine.partition import Moments
from symfam.errors import Undecided
from symfam.records.derivation import Conditional, U


def _table(plan: TracedPlan, name: str, log_kernel: sp.Expr, space: Space, given: Sequence[sp.Symbol]) -> str:
    ((x, _),), stem = space.entries, name.lower()
    log_kernel = log_kernel.as_independent(x, as_Add=True)[1]
    kernel = plan.with_ends(plan.function(f"{stem}_kernel", Formula((x, *given), [log_kernel])), on_nodes=[x])
    span = range_source(plan, f"{stem}_range", log_kernel, space, 0, given)
    return f"{plan.printed(kernel)}\n\n{span}{name} = _Tabulated(_Integrand({stem}_kernel, ({name}_RANGE,), order=0))\n"


def _entry_table(backend: str, name: str, moments: Moments) -> str:
    entry = TracedPlan(moments, backend)
    return _table(entry, name, entry.factorization.kernel(entry.natural), entry.factorization.support, entry.at_eta)


def _standard(plan: TracedPlan, link: Conditional, name: str, given: Sequence[sp.Symbol]) -> str | None:
    x, stem, support = link.variable, name.lower(), plan.factorization.support
    if not (row := law_of(link.law, plan.known)):
        return None
    arguments, _, back = standard_form(plan, link, row)
    parts, fields = [plan.formula(f"{stem}_arguments", given, arguments)], [row.helper, f"{stem}_arguments"]
    if back != U:
        fields.append(f"{stem}_from_standard")
        parts.append(plan.formula(fields[-1], (U, *given), back))
        if not support[x].discrete and not all(end.is_infinite for end in support[x].bounds):
            fields.append(f"{stem}_ends")
            parts.append(plan.formula(fields[-1], given, support[x].bounds, numbers=True))
    return "\n\n".join([*parts, f"{name} = _Standard({layout.arguments(fields)})\n"])


def _law(plan: TracedPlan, chain: Sequence[Conditional], name: str, index: int, given: Sequence[sp.Symbol]) -> str:
    link = chain[index]
    with suppress(Undecided):  # The map from a standard law may need a function that the frameworks lack.
        if found := _standard(plan, link, name, given):
            return found
    if link.log_kernel is None or len(chain) == 1:
        if plan.obstacle:
            raise Undecided(plan.obstacle)
        return f"{name} = _Tabulated(_MEMBER{f', known={index}' if index else ''})\n"
    space = Space(((link.variable, plan.factorization.support[link.variable]),))
    return _table(plan, name, plan.at_members(link.log_kernel), space, given)


def _draws(plan: TracedPlan) -> str:
    chain = chain_of(plan, plan.known)
    try:
        law, table = partial(_law, plan, chain), partial(_entry_table, plan.backend)
        parts = [*draws.definitions(plan, chain, plan.known, law, table)]
    except Undecided as doubt:
        refusal = layout.string(f"This family cannot be sampled here. {doubt}")
        return f"def _draws(*_):\n    raise ValueError({refusal})\n"
    local = {link.variable: f"x{k}" for k, link in enumerate(chain, 1)}
    body = "".join(f"    x{k} = {step}\n" for k, step in enumerate(draws.steps(chain), 1))
    result = layout.as_tuple([local[x] for x in plan.variables])
    return "\n\n".join([f"def _draws(theta, shape, rng):\n{body}    return {result}\n", *parts])


SECTIONS = (ModuleSection("_draws", source=_draws),)
