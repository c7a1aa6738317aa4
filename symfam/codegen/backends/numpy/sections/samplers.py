"""The sections for `sample`, and the laws that tails and quantiles rest on too.

A small finite support is listed. Otherwise the variables are drawn one after another: each from a standard law if
the derivation found one, and from a table of its kernel if not.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals, Space
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python import draws, layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.draws import Sampler, chain_of, is_formula, law_of, standard_form
from symfam.codegen.points import ends_of
from symfam.engine.partition import Moments
from symfam.records.derivation import Conditional, StandardLaw, U

_LONGEST_LISTED = 64
_MOST_LISTED = 2**20


def _grid(plan: NumPyPlan) -> list[Sequence[sp.Expr]] | None:
    """The values of each variable, if the support is all their combinations and is to be listed."""
    support, chain = plan.factorization.support, plan.derivation.chain
    domains = [support[symbol] for symbol in plan.variables]
    if support.condition is not sp.true or not all(isinstance(d, Finite | Integers) for d in domains):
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
    """The definitions for all the links of the chain."""
    if grid := _grid(plan):
        local, texts = plan.inline(plan.theta, [value for values in grid for value in values])
        rest = iter(texts)
        rows = layout.as_tuple([layout.as_tuple([next(rest) for _ in values]) for values in grid])
        header = layout.bracketed("def _outcomes", list(local.values()), ":")
        return f"{header}\n    return {rows}\n\n\n_LAW_1 = _Listed(_MEMBER_KERNEL.log, _outcomes)\n"
    chain = chain_of(plan)
    parts = [*draws.definitions(plan, chain, None, partial(_law, plan), _entry_table)]
    for k in range(len(chain)):
        if len(chain) > 1 and (ends := _link_ends(plan, chain, k)):
            parts.append(plan.formula(f"_ends_{k + 1}", (*(link.variable for link in chain[:k]), *plan.theta), ends))
    return "\n\n".join(parts)


def _link_ends(plan: NumPyPlan, chain: Sequence[Conditional], index: int) -> tuple[sp.Expr, ...] | None:
    """The ends of a real variable given those before it, if it has any; or of a count, if those move them."""
    support, (x, *later) = plan.factorization.support, (link.variable for link in chain[index:])
    if x not in plan.variables or not isinstance(support[x], Reals | Integers):
        return None
    ends = ends_of(support, x, later)
    if support[x].discrete and not any(end.has(*plan.variables) for end in ends):
        return None
    return None if ends == (-sp.oo, sp.oo) else ends


def _law(plan: NumPyPlan, name: str, index: int, given: Sequence[sp.Symbol]) -> str:
    chain = chain_of(plan)
    link = chain[index]
    if isinstance(link.law, StandardLaw) and (row := law_of(link.law)):
        return _standard(plan, name, link, link.law, row, given)
    if link.log_kernel is None or len(chain) == 1:
        return f"{name} = _Tabulated(_MEMBER_KERNEL{f', known={index}' if index else ''})\n"
    space = Space(((link.variable, plan.factorization.support[link.variable]),))
    return _table(plan, name, plan.at_members(link.log_kernel), space, given)


def _entry_table(name: str, moments: Moments) -> str:
    entry = NumPyPlan(moments)
    return _table(entry, name, entry.factorization.kernel(entry.natural), entry.factorization.support, entry.at_eta)


def _table(plan: NumPyPlan, name: str, log_kernel: sp.Expr, space: Space, given: Sequence[sp.Symbol]) -> str:
    return f"{kernel_source(plan, name[1:].lower(), log_kernel, space, given)}{name} = _Tabulated({name}_KERNEL)\n"


def _standard(
    plan: NumPyPlan, name: str, link: Conditional, law: StandardLaw, row: Sampler, given: Sequence[sp.Symbol]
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
    kind = "_Standard" if forward == x or plan.factorization.support[x].discrete else "_Mapped"
    return "\n\n".join([*parts, layout.bracketed(f"{name} = {kind}", fields)]) + "\n"


def _draws(plan: NumPyPlan) -> dict[str, Any]:
    """The steps, unless the support is listed; and what becomes of each variable's draw."""
    support, chain = plan.factorization.support, () if _grid(plan) else chain_of(plan)
    order = [link.variable for link in chain] or plan.variables
    local, results = [f"x{k + 1}" for k in range(len(order))], []
    for index, symbol in enumerate(plan.variables):
        domain, name = support[symbol], local[order.index(symbol)]
        whole = isinstance(domain, Integers) or (
            isinstance(domain, Finite) and all(v.is_integer for v in domain.values)
        )
        text = f"_as_counts({name})" if whole else name
        results.append(f"_labelled({name}, _LABELS[{index}])" if plan.labels[index] else f"{text}[()]")
    steps = [
        f"np.asarray({step})" if is_formula(link) else step
        for link, step in zip(chain, draws.steps(chain), strict=True)
    ]
    names = [f"_ends_{k + 1}" for k in range(len(chain))] if len(chain) > 1 else ["_ends"]
    ends = [_link_ends(plan, chain, k) and names[k] for k in range(len(chain))]
    movers = [
        [name for name, earlier in zip(local, order, strict=True) if sp.Tuple(*found).has(earlier)]
        if (found := _link_ends(plan, chain, k)) and support[order[k]].discrete
        else []
        for k in range(len(chain))
    ]
    return {"steps": steps, "drawn": local, "results": results, "ends": ends, "movers": movers}


def law_with_tails(plan: NumPyPlan) -> str:
    """Code for the law of the only variable. A standard one may lack a distribution function, and a table stands in."""
    row = None if _grid(plan) else law_of(chain_of(plan)[0].law)
    return "_Tabulated(_MEMBER_KERNEL)" if row and not row.has_tail else "_LAW_1"


def is_tabulated(plan: NumPyPlan) -> bool:
    return not (_grid(plan) or ((row := law_of(chain_of(plan)[0].law)) and row.has_tail))


def is_listed(plan: NumPyPlan) -> bool:
    return bool(_grid(plan))


def law_has_entropy(plan: NumPyPlan) -> bool:
    """A map of a discrete variable leaves its entropy as it is."""
    row = len(plan.variables) == 1 and plan.derivation.chain and not _grid(plan) and law_of(chain_of(plan)[0].law)
    return bool(row and row.has_entropy)


SECTIONS = (
    ModuleSection(
        "_given_parameters",
        "numpy/given.py.jinja",
        lambda _: {"kind": "parameters", "mask": "_in_parameter_space"},
    ),
    ModuleSection("_draws", context=_draws),
    ModuleSection(
        "_LAW_1", source=_links, also=tuple(f"{stem}_{k}" for stem in ("_LAW", "_draw", "_ends") for k in range(1, 100))
    ),
)
