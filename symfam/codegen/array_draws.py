"""The formulas behind `sample`: the variables are drawn in the reverse of the order in which they were integrated."""

from __future__ import annotations

from collections.abc import Container

import sympy as sp

from symfam.algebra.matrix.domains import Entrywise
from symfam.algebra.matrix.nodes import SCALAR, Diag, Eye, Inv, axes, is_matrix, is_scalar, shape_of
from symfam.algebra.matrix.rules import fill, split
from symfam.codegen.draws import law_of
from symfam.codegen.form.arrays import ArrayLowering, applied, rank
from symfam.codegen.plan import Plan
from symfam.engine.factoring.matrix.separation import two_values
from symfam.engine.partition import Derivation
from symfam.engine.partition.matrix.entries import restored
from symfam.records.derivation import ArrayLaw, ChangeOfVariable, Conditional, EntryLaw, StandardLaw, U

_HELPERS = {
    "improper_normal": "_improper_normals",
    "wishart": "_wisharts",
    "inverse_wishart": "_inverse_wisharts",
    "correlations": "_correlations",
    "symmetric_normal": "_symmetric_normals",
    "dirichlet": "_dirichlets",
    "sticks": "_broken_sticks",
    "multinomial": "_multinomials",
    "sphere": "_directions",
}
RNG, BATCH = sp.Dummy("rng", real=True), sp.Dummy("batch", real=True)


def _is_coin(derivation: Derivation) -> bool:
    return two_values(Entrywise(SCALAR, derivation.factorization.support.entries[0][1])) is not None


def is_tabulated(link: Conditional, known: Container[str] | None = None) -> bool:
    """Whether its entries have no standard law, and are drawn from a table of their kernel."""
    derivation = link.law.derivation if isinstance(link.law, EntryLaw) else None
    return bool(
        derivation and not (_is_coin(derivation) or (derivation.chain and law_of(derivation.chain[0].law, known)))
    )


def stem_of(plan: Plan, link: Conditional) -> str:
    return f"entry{plan.derivation.chain.index(link) + 1}"


def drawn(plan: Plan, link: Conditional, known: Container[str] | None, lower: ArrayLowering) -> sp.Expr:
    x = link.variable
    shape = applied("_own_shape", BATCH, *axes(shape_of(x)))
    if isinstance(link.law, ChangeOfVariable):
        return lower.output(plan.moments.in_parameters(link.law.value))
    if not isinstance(link.law, ArrayLaw):
        return _entries(plan, link, known, lower, shape)
    name, arguments = link.law.name, [plan.moments.in_parameters(argument) for argument in link.law.arguments]
    first = lower.output(fill(arguments[0], shape_of(x)) if name in ("normal", "sphere") else arguments[0])
    if name == "multinomial":  # Each row has the same number of trials.
        first = lower.widened(arguments[0], rank(x) - 1)
    if name in ("normal", "sphere") and arguments[0] == 0:
        first = applied("with_axes", 0, *axes(shape_of(x)))
    if name in ("normal", "sphere") and not x.is_real:
        first = applied("complexified", first)
    if name.endswith("wishart"):
        colouring = _colouring(plan, arguments[1], lower)
        return applied(
            _HELPERS[name], RNG, shape, first, colouring if x.is_real else applied("complexified", colouring)
        )
    if name != "normal":
        return applied(_HELPERS[name], RNG, shape, first, *map(lower.output, arguments[1:]))
    scalar, array = split(arguments[1])
    if not is_matrix(x) and (is_scalar(x) or isinstance(array, Eye | Diag)):
        precision = scalar * (array.args[0] if isinstance(array, Diag) else 1)
        return applied("_normal_entries", RNG, shape, first, lower.widened(precision, rank(x)))
    roots = (_colouring(plan, precision, lower) for precision in arguments[1 : 1 + rank(x)])
    return applied("_normal_matrices" if is_matrix(x) else "_normal_vectors", RNG, shape, first, *roots)


def _colouring(plan: Plan, precision: sp.Expr, lower: ArrayLowering) -> sp.Expr:
    """C with C C* = inv(precision): the Cholesky factor itself, where the precision is an inverse."""
    scalar, array = split(precision)
    if isinstance(array, Inv) and (found := lower.factored(array.args[0])):
        return found[1] * lower.widened(sp.sqrt(found[0] / scalar), 2)
    # A drawn matrix may be nearly singular by chance.
    is_drawn = array.has(*(link.variable for link in plan.derivation.chain))
    helper = "_colouring" if is_drawn else "_checked_colouring"
    if scalar.is_positive:  # It may be a draw so small that the product would underflow.
        return applied(helper, lower.output(array)) / lower.widened(sp.sqrt(scalar), 2)
    return applied(helper, lower.output(precision))


def _entries(
    plan: Plan, link: Conditional, known: Container[str] | None, lower: ArrayLowering, shape: sp.Expr
) -> sp.Expr:
    entries = link.law
    assert isinstance(entries, EntryLaw)
    derivation = entries.derivation

    def code(expr: sp.Expr) -> sp.Expr:
        return lower.widened(plan.moments.in_parameters(restored(sp.S(expr), entries)), rank(link.variable))

    if _is_coin(derivation):
        ((entry, domain),) = derivation.factorization.support.entries
        kernel, (low, high) = derivation.factorization.kernel(derivation.natural), domain.bounds
        log_odds = kernel.xreplace({entry: high}) - kernel.xreplace({entry: low})
        return applied("_coins", RNG, shape, code(log_odds), code(low), code(high))
    if is_tabulated(link, known):
        given = map(code, (*derivation.natural, *derivation.factorization.density.constants.symbols))
        return applied(f"_{stem_of(plan, link).upper()}_LAW.draw", RNG, shape, applied("_spread_over", shape, *given))
    law = derivation.chain[0].law
    row = law_of(law)
    assert isinstance(law, StandardLaw) and row is not None
    standard_draw = applied(f"{row.helper}.draw", RNG, shape, *map(code, row.arguments(*law.arguments)))
    standard = link.variable.func(*("_standard", shape_of(link.variable))[: 1 + bool(rank(link.variable))], real=True)
    return code(law.from_standard.xreplace({U: standard})).xreplace({standard: standard_draw})
