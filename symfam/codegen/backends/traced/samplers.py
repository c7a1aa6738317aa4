"""The section behind `sample`: the variables are drawn one after another, from standard laws or from tables."""

from collections.abc import Sequence
from functools import partial

import sympy as sp

from symfam.algebra.domains import Space
from symfam.codegen.array_draws import BATCH, RNG, drawn, is_tabulated, stem_of
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import Section
from symfam.codegen.backends.traced.integrals import range_source
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.draws import chain_of, law_of, standard_form
from symfam.codegen.form.formulas import Formula
from symfam.engine.partition import ScalarMoments
from symfam.errors import Undecided
from symfam.records.derivation import Conditional, U


def _table(plan: TracedPlan, name: str, log_kernel: sp.Expr, space: Space, given: Sequence[sp.Symbol]) -> str:
    ((x, _),), stem = space.entries, name.lower()
    log_kernel = log_kernel.as_independent(x, as_Add=True)[1]
    kernel = plan.with_ends(plan.function(f"{stem}_kernel", Formula((x, *given), log_kernel)))
    span = range_source(plan, f"{stem}_range", log_kernel, space, 0, given)
    return f"{plan.printed(kernel)}\n\n{span}{name} = _Tabulated({stem}_kernel, {name}_RANGE)\n"


def _law(plan: TracedPlan, name: str, link: Conditional, given: Sequence[sp.Symbol]) -> str:
    x, stem, support = link.variable, name.lower(), plan.factorization.support
    if not (row := law_of(link.law, plan.known)):
        log_kernel = link.log_kernel.xreplace(dict(zip(plan.natural, plan.factorization.eta, strict=True)))
        return _table(plan, name, log_kernel, Space(((x, support[x]),)), given)
    arguments, _, back = standard_form(plan, link, row)
    parts, fields = [plan.formula(f"{stem}_arguments", given, arguments)], [row.helper, f"{stem}_arguments"]
    if back != U:
        fields.append(f"{stem}_from_standard")
        parts.append(plan.formula(fields[-1], (U, *given), back))
        if not support[x].discrete and not all(end.is_infinite for end in support[x].bounds):
            fields.append(f"{stem}_ends")
            parts.append(plan.formula(fields[-1], given, support[x].bounds, numbers=True))
    return "\n\n".join([*parts, f"{name} = _Standard({layout.arguments(fields)})\n"])


def _in_turn(plan: TracedPlan, order: Sequence[sp.Symbol], lines: Sequence[str], *parts: str) -> str:
    result = layout.as_tuple([f"x{order.index(x) + 1}" for x in plan.variables])
    body = "".join(f"    {line}\n" for line in (*lines, f"return {result}"))
    return "\n\n".join([f"def _draws(theta, shape, rng):\n{body}", *parts])


def _earlier(count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(count)]


def _scalars(plan: TracedPlan) -> str:
    chain = chain_of(plan, plan.known)
    order = [link.variable for link in chain]
    if not law_of(chain[0].law, plan.known) and (len(chain) == 1 or chain[0].log_kernel is None):
        if plan.obstacle:
            raise Undecided(plan.obstacle)
        everything = layout.as_tuple(_earlier(len(order)))
        return _in_turn(plan, order, [f"{everything} = _drawn_in_turn(_MEMBER, rng, shape, theta)"])
    lines = [
        f"x{k + 1} = _LAW_{k + 1}.draw(rng, shape, [{layout.arguments(_earlier(k), '*theta')}])"
        for k in range(len(chain))
    ]
    laws = (_law(plan, f"_LAW_{k + 1}", link, (*order[:k], *plan.theta)) for k, link in enumerate(chain))
    return _in_turn(plan, order, lines, *laws)


def _arrays(plan: TracedPlan) -> str:
    if plan.obstacle:
        raise Undecided(plan.obstacle)
    links = plan.derivation.chain
    order, lines, parts = [link.variable for link in links], [], []
    for k, link in enumerate(links):
        lines.append(f"x{k + 1} = _draw_{k + 1}({layout.arguments('rng', 'shape', _earlier(k), '*theta')})")
        given = [RNG, BATCH, *order[:k], *plan.theta]
        parts.append(plan.formula(f"_draw_{k + 1}", given, partial(drawn, plan, link, plan.known)))
        if is_tabulated(link, plan.known):
            entry = TracedPlan(ScalarMoments(link.law.derivation), plan.backend)
            found, name = entry.factorization, f"_{stem_of(plan, link).upper()}_LAW"
            parts.append(_table(entry, name, found.kernel(entry.natural), found.support, entry.at_eta))
    return _in_turn(plan, order, lines, *parts)


def _draws(plan: TracedPlan) -> str:
    try:
        return (_arrays if plan.shaped else _scalars)(plan)
    except Undecided as doubt:
        return (
            f"def _draws(*_):\n    raise ValueError({layout.string(f'This family cannot be sampled here. {doubt}')})\n"
        )


SECTIONS = (Section("_draws", source=_draws),)
