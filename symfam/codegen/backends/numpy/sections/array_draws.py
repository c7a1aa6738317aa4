"""The section behind `sample` for a family of arrays."""

from __future__ import annotations

from functools import partial

from symfam.codegen.array_draws import BATCH, RNG, drawn, is_tabulated, stem_of
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python.assembly import Section
from symfam.engine.partition import ScalarMoments
from symfam.records.derivation import Conditional


def _table(link: Conditional, stem: str) -> str:
    derivation = link.law.derivation  # type: ignore[union-attr]
    found, scalar = derivation.factorization, NumPyPlan(ScalarMoments(derivation))
    kernel = kernel_source(scalar, stem, found.kernel(derivation.natural), found.support, scalar.at_eta)
    return f"{kernel}_{stem.upper()}_LAW = _Tabulated(_{stem.upper()}_KERNEL)"


def _draws(plan: NumPyPlan) -> str:
    """One formula for each variable, given those that were drawn before it."""
    links, formulas, lines = plan.derivation.chain, [], ["def _draws(theta, shape, rng):"]
    for k, link in enumerate(links):
        given = [RNG, BATCH, *(earlier.variable for earlier in links[:k]), *plan.theta]
        formulas.append(plan.formula(f"_draw_{k + 1}", given, partial(drawn, plan, link, None)))
        earlier = "".join(f"x{j + 1}, " for j in range(k))
        lines.append(f"    x{k + 1} = np.asarray(_draw_{k + 1}(rng, shape, {earlier}*theta))[()]")
    order = [link.variable for link in links]
    lines.append(f"    return {', '.join(f'x{order.index(x) + 1}' for x in plan.variables)}\n")
    tables = [_table(link, stem_of(plan, link)) for link in links if is_tabulated(link)]
    return "\n\n".join(["\n".join(lines), *formulas, *tables])


SECTIONS = (Section("_draws", source=_draws, applies=lambda plan: plan.shaped),)
