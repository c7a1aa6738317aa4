"""The sections for `sample`, and the laws that tails and quantiles rest on too.

A small finite support is listed. Otherwise the variables are drawn one after another: each from a standard law if
the derivation found one, and from a table of its kernel if not.
"""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Reals, Space
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import Section
from symfam.codegen.draws import Law, chain_of, law_of, standard_form
from symfam.records.derivation import Conditional, StandardLaw, U

_LONGEST_LISTED = 64
_MOST_LISTED = 2**20


def _grid(plan: NumPyPlan) -> list[Sequence[sp.Expr]] | None:
    """The values of each variable, if the support is all their combinations and is to be listed."""
    support, chain = plan.factorization.support, plan.derivation.chain
    domains = [support[symbol] for symbol in plan.variables]
    if support.condition is not sp.true or not plan.discrete:
        return None
    if len(domains) == 1 and isinstance(domains[0], Finite):
        return [domains[0].values]
    if support.free_symbols or (chain and all(law_of(link.law) for link in chain)):
        return None
    sizes = [len(d.values) if isinstance(d, Finite) else d.upper - d.lower + 1 for d in domains]
    if max(sizes) > _LONGEST_LISTED or sp.Mul(*sizes) > _MOST_LISTED:
        return None
    return [d.values if isinstance(d, Finite) else [*map(sp.S, range(d.lower, d.upper + 1))] for d in domains]


def _links(plan: NumPyPlan) -> str:
    """`_LAW_j` is the law of variable j of the chain; it is given the earlier ones, then theta."""
    if grid := _grid(plan):
        local, texts = plan.inline(plan.theta, [value for values in grid for value in values])
        rest = iter(texts)
        rows = layout.as_tuple([layout.as_tuple([next(rest) for _ in values]) for values in grid])
        header = layout.bracketed("def _outcomes", list(local.values()), ":")
        return f"{header}\n    return {rows}\n\n\n_LAW_1 = _Listed(_MEMBER_KERNEL.log, _outcomes)\n"
    parts, chain = [], chain_of(plan)
    for index, link in enumerate(chain):
        name, given = f"_LAW_{index + 1}", (*(earlier.variable for earlier in chain[:index]), *plan.theta)
        if isinstance(link.law, StandardLaw) and (row := law_of(link.law)):
            parts.append(_standard(plan, name, link, link.law, row, given))
        elif link.log_kernel is None or len(chain) == 1:
            parts.append(
                f"{name} = _Tabulated({layout.arguments('_MEMBER_KERNEL', [f'known={index}'] * bool(index))})\n"
            )
        else:
            space = Space(((link.variable, plan.factorization.support[link.variable]),))
            log_kernel = link.log_kernel.xreplace(dict(zip(plan.natural, plan.factorization.eta, strict=True)))
            parts.append(kernel_source(plan, name[1:].lower(), log_kernel, space, given))
            parts.append(f"{name} = _Tabulated({name}_KERNEL)\n")
    return "\n\n".join(parts)


def _standard(
    plan: NumPyPlan, name: str, link: Conditional, law: StandardLaw, row: Law, given: Sequence[sp.Symbol]
) -> str:
    stem, x = name.lower(), link.variable
    arguments, forward, back = standard_form(plan, link, row)
    doc = f"The arguments of the {law.name.replace('_', ' ')} law of {plan.text(forward)}."
    parts = [plan.formula(f"{stem}_arguments", given, arguments, doc, precise=True)]
    fields = [row.helper, f"{stem}_arguments"]
    if forward != x:
        parts.append(plan.formula(f"{stem}_to_standard", (x, *given), forward, precise=True))
        parts.append(plan.formula(f"{stem}_from_standard", (U, *given), back, precise=True))
        fields += [f"{stem}_to_standard", f"{stem}_from_standard"]
        if not law.increasing:
            fields.append("increasing=False")
        if plan.factorization.support[x].discrete:
            fields.append("discrete=True")
    if plan.with_limits(plan.parameter_space) != plan.parameter_space:
        fields.append("arithmetic=_Extended")
    return "\n\n".join([*parts, layout.bracketed(f"{name} = _Standard", fields)]) + "\n"


def _draws(plan: NumPyPlan) -> dict[str, Any]:
    """For each variable: its local name, what its law is given, and the helper that finishes it."""
    support = plan.factorization.support
    order = plan.variables if _grid(plan) else [link.variable for link in chain_of(plan)]
    local = {symbol: f"x{plan.variables.index(symbol) + 1}" for symbol in order}
    results = []
    for index, symbol in enumerate(plan.variables):
        domain = support[symbol]
        whole = domain.discrete and (not isinstance(domain, Finite) or all(v.is_integer for v in domain.values))
        text = f"_as_counts({local[symbol]})" if whole else local[symbol]
        results.append(f"_labelled({local[symbol]}, _LABELS[{index}])" if plan.labels[index] else f"{text}[()]")
    bounded = len(order) == 1 and isinstance(support[order[0]], Reals) and support[order[0]] != Reals()
    return {"listed": bool(_grid(plan)), "drawn": list(local.values()), "results": results, "bounded": bounded}


def law_with_tails(plan: NumPyPlan) -> str:
    """Code for the law of the only variable. A standard one may lack a distribution function, and a table stands in."""
    row = None if _grid(plan) else law_of(chain_of(plan)[0].law)
    return "_Tabulated(_MEMBER_KERNEL)" if row and not row.has_tail else "_LAW_1"


def is_listed(plan: NumPyPlan) -> bool:
    return bool(_grid(plan))


def law_has_entropy(plan: NumPyPlan) -> bool:
    """A map of a discrete variable leaves its entropy as it is."""
    row = not plan.shaped and len(plan.variables) == 1 and not _grid(plan) and law_of(chain_of(plan)[0].law)
    return bool(row and row.has_entropy)


SECTIONS = (
    Section(
        "_given_parameters",
        "numpy/given.py.jinja",
        lambda _: {"kind": "parameters", "mask": "_in_parameter_space"},
    ),
    Section("_draws", context=_draws),
    Section("_LAW_1", source=_links, also=tuple(f"_LAW_{index}" for index in range(2, 100))),
)
