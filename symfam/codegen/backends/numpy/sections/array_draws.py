"""The formulas behind `sample`: the variables are drawn in the reverse of the order in which they were integrated."""

from __future__ import annotations

from functools import partial

import sympy as sp

from symfam.algebra.matrix.domains import Entrywise
from symfam.algebra.matrix.nodes import SCALAR, Diag, Eye, Inv, axes, is_matrix, is_scalar, shape_of
from symfam.algebra.matrix.rules import fill, split
from symfam.codegen.backends.numpy.assembly import Section
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.numpy.sections.samplers import law_of
from symfam.codegen.form.arrays import ArrayLowering, applied, rank
from symfam.engine.factoring.matrix.separation import two_values
from symfam.engine.partition import Derivation, Moments
from symfam.engine.partition.matrix.entries import restored
from symfam.records.derivation import U
from symfam.records.links import Link

_HELPERS = {
    "improper_normal": "_improper_normals",
    "wishart": "_wisharts",
    "inverse_wishart": "_inverse_wisharts",
    "dirichlet": "_dirichlets",
    "sticks": "_broken_sticks",
    "multinomial": "_multinomials",
    "sphere": "_directions",
}
_RNG, _BATCH = sp.Dummy("rng", real=True), sp.Dummy("batch", real=True)


def _is_coin(derivation: Derivation) -> bool:
    return two_values(Entrywise(SCALAR, derivation.factorization.support.entries[0][1])) is not None


def is_tabulated(link: Link) -> bool:
    """Whether its entries have no standard law, and are drawn from a table of their kernel."""
    derivation = link.entries and link.entries.derivation
    return bool(derivation and not (_is_coin(derivation) or (derivation.chain and law_of(derivation.chain[0].law))))


def _table(link: Link, stem: str) -> str:
    derivation = link.entries.derivation  # type: ignore[union-attr]
    found, scalar = derivation.factorization, NumPyPlan(Moments(derivation))
    kernel = kernel_source(scalar, stem, found.kernel(derivation.natural), found.support, scalar.at_eta)
    return f"{kernel}_{stem.upper()}_LAW = _Tabulated(_{stem.upper()}_KERNEL)"


def _stem(plan: NumPyPlan, link: Link) -> str:
    return f"entry{plan.derivation.links.index(link) + 1}"


def _draws(plan: NumPyPlan) -> str:
    """One formula for each variable, given those that were drawn before it."""
    links, formulas, lines = plan.derivation.links[::-1], [], ["def _draws(theta, shape, rng):"]
    for k, link in enumerate(links):
        given = [_RNG, _BATCH, *(earlier.variable for earlier in links[:k]), *plan.theta]
        formulas.append(plan.formula(f"_draw_{k + 1}", given, partial(_drawn, plan, link)))
        earlier = "".join(f"x{j + 1}, " for j in range(k))
        lines.append(f"    x{k + 1} = np.asarray(_draw_{k + 1}(rng, shape, {earlier}*theta))[()]")
    order = [link.variable for link in links]
    lines.append(f"    return {', '.join(f'x{order.index(x) + 1}' for x in plan.variables)}\n")
    tables = [_table(link, _stem(plan, link)) for link in links if is_tabulated(link)]
    return "\n\n".join(["\n".join(lines), *formulas, *tables])


def _drawn(plan: NumPyPlan, link: Link, lower: ArrayLowering) -> sp.Expr:
    x = link.variable
    shape = applied("_own_shape", _BATCH, *axes(shape_of(x)))
    arguments = [plan.moments.in_parameters(argument) for argument in link.arguments]
    if link.law == "change":
        return lower.output(arguments[0])
    if link.entries:
        return _entries(plan, link, lower, shape)
    first = lower.output(fill(arguments[0], shape_of(x)) if link.law in ("normal", "sphere") else arguments[0])
    if link.law in ("normal", "sphere") and not x.is_real:
        first = applied("np.complex128", first)
    if link.law in ("normal", "sphere") and arguments[0] == 0:
        first = applied("np.zeros", shape, *[applied("complex")] * (not x.is_real))
    if link.law.endswith("wishart"):
        return applied(_HELPERS[link.law], _RNG, shape, first, _colouring(arguments[1], lower))
    if link.law != "normal":
        return applied(_HELPERS[link.law], _RNG, shape, first, *map(lower.output, arguments[1:]))
    scalar, array = split(arguments[1])
    if not is_matrix(x) and (is_scalar(x) or isinstance(array, Eye | Diag)):
        precision = scalar * (array.args[0] if isinstance(array, Diag) else 1)
        return applied("_normal_entries", _RNG, shape, first, lower.widened(precision, rank(x)))
    roots = (_colouring(precision, lower) for precision in arguments[1 : 1 + rank(x)])
    return applied("_normal_matrices" if is_matrix(x) else "_normal_vectors", _RNG, shape, first, *roots)


def _colouring(precision: sp.Expr, lower: ArrayLowering) -> sp.Expr:
    """C with C C* = inv(precision): the Cholesky factor itself, where the precision is an inverse."""
    scalar, array = split(precision)
    if isinstance(array, Inv) and (found := lower.factored(array.args[0])):
        return found[1] * lower.widened(sp.sqrt(found[0] / scalar), 2)
    if scalar.is_positive:  # It may be a draw so small that the product would underflow.
        return applied("_colouring", lower.output(array)) / lower.widened(sp.sqrt(scalar), 2)
    return applied("_colouring", lower.output(precision))


def _entries(plan: NumPyPlan, link: Link, lower: ArrayLowering, shape: sp.Expr) -> sp.Expr:
    entries = link.entries
    assert entries is not None
    derivation = entries.derivation

    def code(expr: sp.Expr) -> sp.Expr:
        return lower.widened(plan.moments.in_parameters(restored(sp.S(expr), entries)), rank(link.variable))

    if _is_coin(derivation):
        ((entry, domain),) = derivation.factorization.support.entries
        kernel, (low, high) = derivation.factorization.kernel(derivation.natural), domain.bounds
        log_odds = kernel.xreplace({entry: high}) - kernel.xreplace({entry: low})
        return applied("_coins", _RNG, shape, code(log_odds), code(low), code(high))
    if is_tabulated(link):
        given = map(code, (*derivation.natural, *derivation.factorization.density.constants.symbols))
        return applied(f"_{_stem(plan, link).upper()}_LAW.draw", _RNG, shape, applied("_spread_over", shape, *given))
    law = derivation.chain[0].law
    row = law_of(law)
    assert law is not None and row is not None
    drawn = applied(f"{row.helper}.draw", _RNG, shape, *map(code, row.arguments(*law.arguments)))
    standard = link.variable.func(*("_standard", shape_of(link.variable))[: 1 + bool(rank(link.variable))], real=True)
    return code(law.from_standard.xreplace({U: standard})).xreplace({standard: drawn})


SECTIONS = (Section("_draws", source=_draws, applies=lambda plan: plan.shaped),)
