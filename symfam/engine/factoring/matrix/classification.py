"""The verdict on a family of arrays: found once by algebra, for all sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import sympy as sp

from symfam.algebra.claims import presume, tentatively
from symfam.algebra.domains import Integers, Space
from symfam.algebra.matrix.bilinear import block_size, paired
from symfam.algebra.matrix.domains import dimensions, is_mask
from symfam.algebra.matrix.expansion import simplified
from symfam.algebra.matrix.nodes import LogDet, Prod, is_matrix, is_square
from symfam.algebra.matrix.numeric import scalar, size
from symfam.algebra.matrix.resizing import resized, stand_ins
from symfam.algebra.matrix.signs import POSITIVE, has_signs
from symfam.algebra.matrix.single_entry import array_exponential
from symfam.algebra.steps import Statement, Step, say
from symfam.engine.factoring import classify
from symfam.engine.factoring.matrix.axes import axial_form
from symfam.engine.factoring.matrix.conventions import conventions
from symfam.engine.factoring.matrix.evidence import is_plain_in_sizes
from symfam.engine.factoring.matrix.independence import are_independent
from symfam.engine.factoring.matrix.inverses import proved_rank, rank_about_an_axis
from symfam.engine.factoring.matrix.ranks import is_identity, order_and_rank
from symfam.engine.factoring.matrix.separation import BlockSeparation, logarithm, separate
from symfam.engine.factoring.matrix.slices import scalar_slice
from symfam.engine.factoring.matrix.trials import Trial, generic_trials, trials_at
from symfam.engine.factoring.matrix.validity import require_valid
from symfam.errors import InputError, SymfamError, Undecided
from symfam.records.density import Density
from symfam.records.factorization import Classification, Factorization


def classify_blocks(density: Density, establish: Callable[[Statement], None] = lambda _: None) -> Classification:
    """The verdict, or `Undecided`. `establish` hears of what is settled."""
    if not density.parameters.entries:
        raise InputError("The density has no parameter, so it is one distribution and not a family.")
    if not (symbols := stand_ins(density.space)):
        return _classified(density, establish)
    values = {symbol: number for number, symbol in symbols.items() if symbol.is_Symbol}
    general = resized(density, symbols)
    counting = Space(tuple((symbol, Integers(sp.S.One)) for symbol in values))
    found = _classified(replace(general, constants=counting + general.constants), lambda _: None)
    if found.factorization is None:
        if found.kind == "not-exponential":
            presume(say("the argument for arrays of two entries carries over to the sizes given"))
        return replace(resized(found, values), reason=found.reason)
    fixed = resized(found, values)
    if found.factorization.assumed.xreplace(values) is sp.false:
        raise Undecided("A known matrix is too wide for the statistic that it enters to be minimal.")
    establish(fixed.reason)
    factorization = replace(fixed.factorization, general=(found.factorization, values))
    return replace(fixed, factorization=factorization, order=factorization.order)


def _classified(density: Density, establish: Callable[[Statement], None]) -> Classification:
    parameters = frozenset(density.parameters.symbols)
    if moving := parameters & density.variables.free_symbols:
        return _support_varies(density, moving)
    if _is_in_cases(density):
        raise Undecided("An array density cannot be written in cases. State its support in the domains.")
    trials = generic_trials(density)
    require_valid(density, trials)
    log_density = logarithm(density)
    found = separate(log_density, density, parameters)
    separated = found.log_h + paired(found.blocks) - found.offset + found.stuck
    if not all(is_identity(form, trial) for trial in trials for form in (log_density, separated)):
        raise Undecided("The separated logarithm of the density failed its numerical check.")
    steps = (
        Step(say("Take logarithms."), sp.log(density.expression, evaluate=False), log_density),
        Step(say("Multiply out, and gather the terms of each statistic."), log_density, separated),
    )
    if found.stuck != 0:
        return _not_exponential(density, found.stuck, log_density, steps)
    factorization = _minimal(density, found, trials, steps)
    order, rank = factorization.order, factorization.rank
    reason = say("The log-density separates into blocks of statistics with {} free coordinates in all.", order)
    if factorization.kind == "full":
        reason += say("The natural parameters fill a set with interior.")
    elif sp.S(rank).has(sp.Min):
        reason += say("The natural parameters lie on a surface of lower dimension.")
    else:
        reason += say("The natural parameters lie on a surface of dimension {}.", rank)
    if factorization.assumed is not sp.true:
        reason += say("This holds for {}, where each known matrix has independent columns.", factorization.assumed)
    establish(reason)
    return Classification(density, factorization.kind, reason, factorization, steps=steps, order=order)


def _is_in_cases(density: Density) -> bool:
    """Whether the variables enter a `Piecewise`, or a step that may make the density vanish."""
    variables = density.variables.symbols

    def cuts(part: sp.Expr) -> bool:
        if part.is_Mul or part.is_Pow or isinstance(part, Prod):
            return any(map(cuts, part.args[:1] if part.is_Pow else part.args))
        steps = (step for step in part.atoms(sp.Heaviside, sp.KroneckerDelta) if step.has(*variables))
        return (
            not isinstance(part, sp.exp) and any(True for _ in steps) and not has_signs(part, POSITIVE, density.space)
        )

    return any(cases.has(*variables) for cases in density.expression.atoms(sp.Piecewise)) or cuts(density.expression)


def _minimal(density: Density, found: BlockSeparation, trials: list[Trial], steps: tuple[Step, ...]) -> Factorization:
    """The factorization, if its blocks have no relation left."""
    symbols = density.variables.symbols
    T = sorted(found.blocks, key=lambda t: (not t.has(symbols[0]), t.has(LogDet), is_matrix(t), _plainness(t)))
    eta = [found.blocks[statistic] for statistic in T]
    order = sp.Add(*(block_size(t) - found.idle.get(t, 0) - found.masked.get(t, 0) for t in T))
    rank, assumed = _rank_and_sizes(T, eta, order, found, trials)
    return Factorization(
        density=density,
        support=density.variables,
        h=array_exponential(found.log_h),
        log_h=found.log_h,
        T=tuple(T),
        eta=tuple(eta),
        offset=simplified(found.offset),
        rank=rank,
        relations=tuple(found.relations),
        steps=steps,
        constrained=tuple(found.idle.items()),
        masked=tuple(found.masked.items()),
        assumed=assumed,
    )


def _rank_and_sizes(
    T: list[sp.Expr], eta: list[sp.Expr], order: sp.Expr, found: BlockSeparation, trials: list[Trial]
) -> tuple[sp.Expr, sp.Basic]:
    """The dimension of eta(Theta), and the sizes for which the blocks are minimal: proved, or else put on record."""
    density = trials[0].density
    if not is_plain_in_sizes(sp.Tuple(*T, *eta), density.space):
        raise Undecided(
            f"The family is exponential, with statistics {', '.join(map(str, T))}, "
            "but its order may change at sizes beyond the small ones that can be tried."
        )
    independent = are_independent(T, density.variables, found.idle)
    axial = axial_form(density, logarithm(density)) if found.idle else None
    rank = axial and rank_about_an_axis(axial, density)
    spanning = rank is not None
    if T and rank is None and not found.masked:
        rank = tentatively(lambda: proved_rank(eta, order, trials, bool(found.idle)))
    full = rank is not None and sp.expand(rank - order) == 0
    if independent and rank is not None and (full or spanning or are_independent(eta, density.parameters)):
        return rank, _tall(density) if sp.Tuple(*T).has(*filter(is_matrix, density.constants.symbols)) else sp.true
    try:
        measured, assumed = _measured(T, eta, order, trials)
    except Undecided:  # A size of 2 may be a special case, as for a chain of only one step.
        measured, assumed = _measured(T, eta, order, generic_trials(density, least=3))
    claims = []
    if T and not (independent and measured == order):
        claims.append(say("the blocks have no affine relation at any large size"))
    if T and (rank is None or sp.expand(rank - measured) != 0):
        filled = "a set with interior" if measured == order else "a surface of the dimension stated"
        claims.append(say(f"the natural parameters fill {filled} at every large size"))
    if not all([*map(presume, claims)]):
        raise Undecided("It could not be proved that the blocks of statistics are minimal.")
    return measured, assumed


def _measured(T: list[sp.Expr], eta: list[sp.Expr], order: sp.Expr, trials: list[Trial]) -> tuple[sp.Expr, sp.Basic]:
    density = trials[0].density
    measured = [order_and_rank(T, eta, trial, size(order, trial.constants)) for trial in trials]
    matching = {k for k, trial in enumerate(trials) if measured[k][0] == size(order, trial.constants)}
    # An intercept beside a known matrix takes one more row.
    for assumed in (sp.true, _tall(density), _tall(density, sp.Gt)):
        kept = [k for k, trial in enumerate(trials) if scalar(assumed, trial.constants)]
        if kept and matching >= set(kept):
            break
    else:
        raise Undecided(
            f"The family is exponential, with statistics {', '.join(map(str, T))}, "
            "but a relation among them or their coefficients was left that no rule removes."
        )
    fills = {measured[k][1] == measured[k][0] for k in kept}
    if len(fills) > 1:
        raise Undecided(f"The family is exponential of order {order}; it is of full rank at some sizes only.")
    if fills.pop():
        return order, assumed
    if sp.Tuple(*eta).has(*(symbol for symbol, domain in density.constants.entries if is_mask(domain))):
        raise Undecided(f"The family is exponential of order at most {order}; its rank depends on a known mask.")
    count = conventions(eta, density.parameters).free
    spare = {size(count, trials[k].constants) - measured[k][1] for k in kept}
    return count - spare.pop() if len(spare) == 1 else sp.Min(count, order - 1, evaluate=False), assumed


def _plainness(statistic: sp.Expr) -> tuple[object, ...]:
    return sum(1 for _ in sp.preorder_traversal(statistic)), sp.default_sort_key(statistic)


def _tall(density: Density, relation: type = sp.Ge) -> sp.Basic:
    """That no known matrix has more columns than rows, so that a generic one has independent columns."""
    oblong = (c.shape for c in density.constants.symbols if is_matrix(c) and not is_square(c))
    return sp.And(*(relation(*shape) for shape in oblong))


def _support_varies(density: Density, moving: frozenset[sp.Symbol]) -> Classification:
    x = next(x for x, domain in density.variables.entries if sp.Tuple(*domain.bounds).has(*moving))
    theta = next(theta for theta in density.parameters.symbols if sp.Tuple(*density.variables[x].bounds).has(theta))
    reason = say("The domain of {} moves with {}. Members of an exponential family share one support.", x, theta)
    log_density = logarithm(density) if not density.expression.has(sp.Piecewise) else None
    fix = () if log_density is None else _fix(density, log_density, moving)
    return Classification(density, "support-varies", reason, fix=fix)


def _not_exponential(density: Density, stuck: sp.Expr, log_density: sp.Expr, steps: tuple[Step, ...]) -> Classification:
    count, moving = len(dimensions(density.space)), frozenset(density.parameters.symbols)
    written = sp.Add(*(term for term in sp.Add.make_args(log_density) if separate(term, density, moving).stuck != 0))
    sizes = trials_at(density, [[2] * count, [3] * count])[0].constants
    for x, theta in product(density.variables.symbols, density.parameters.symbols):
        if not (stuck.has(x) and stuck.has(theta) and is_plain_in_sizes(stuck, density.space)):
            continue
        sliced, values = scalar_slice(density, sizes, x, theta)
        if verdict := tentatively(partial(_refuted, sliced)):
            shown = [
                sp.Eq(s, sp.Tuple(*v) if getattr(v, "cols", 0) == 1 else v, evaluate=False)
                for s, v in values.items()
                if s != v
            ]
            reason = say("The term {} does not separate.", written)
            reason += Statement(f"Take {', '.join('{}' for _ in shown)}.", tuple(shown)) + verdict.reason
            fix = _fix(density, log_density, frozenset())
            return Classification(density, "not-exponential", reason, fix=fix, unproved=verdict.unproved, steps=steps)
    reason = say("The term {} does not separate by any rule, and no proof was found that it cannot.", written)
    return Classification(density, "undecided", reason, steps=steps)


def _refuted(sliced: Density) -> Classification | None:
    try:
        verdict = classify(sliced)
    except SymfamError:
        return None
    return verdict if verdict.kind == "not-exponential" else None


def _fix(density: Density, log_density: sp.Expr, needed: frozenset[sp.Symbol]) -> tuple[tuple[sp.Symbol, ...], ...]:
    """The smallest sets of parameters without which every term separates."""
    symbols, found = density.parameters.symbols, list[tuple[sp.Symbol, ...]]()
    for held in (held for count in range(1, len(symbols)) for held in combinations(symbols, count)):
        wanted = needed <= set(held) and not any(set(smaller) <= set(held) for smaller in found)
        if wanted and separate(log_density, density, frozenset(symbols) - set(held)).stuck == 0:
            found.append(held)
    return tuple(found)
