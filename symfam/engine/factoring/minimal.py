"""From a separated logarithm to a minimal representation: no affine relation among the T's, nor among the eta's."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.domains import Finite, Reals
from symfam.algebra.evaluate.balls import balls, compiled
from symfam.algebra.evaluate.numbers import readable
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region, differ
from symfam.algebra.regions.sampling import Exact, sample_points
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.forms import ONE, total
from symfam.algebra.rewrite.joining import joined_logs
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.spans import Combination, Span
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.factoring.dimension import image_dimension, seen_rank
from symfam.engine.factoring.separation import Separation, Setting, chained
from symfam.engine.factoring.support import constants_in_cells
from symfam.engine.factoring.ties import common_ties
from symfam.errors import Undecided
from symfam.records.density import Density
from symfam.records.factorization import Factorization, Relation

_LEAST_COUNTS = 3
"""Whole constants are tried at their first few values, where supports are small and powers coincide."""


def minimal(separation: Separation, setting: Setting) -> Factorization:
    density = setting.density
    members = Region(density.constants + density.parameters)
    form = dict(separation.separated)
    free = form.pop(ONE, sp.S.Zero)
    log_h = total({atom: form.pop(atom) for atom in list(form) if not form[atom].has(*setting.parameters)})
    T = sorted(form, key=lambda atom: _precedence(atom, setting))
    eta, steps, relations = [form[atom] for atom in T], separation.steps, []

    def state() -> sp.Expr:
        return log_h + free + sp.Add(*map(sp.Mul, eta, T))

    if found := Span(setting.support, setting.generic, setting.region).relations(T):
        relations += _recorded("statistics", found, T)
        ties = common_ties(T, setting)
        T, eta, constant = _eliminated(found, [statistic.xreplace(ties) for statistic in T], eta)
        free += constant
        steps = chained(steps, "Use the affine relations that the statistics satisfy on the support.", state())
    for i, statistic in enumerate(T):
        fixed, moving = _without_constant(eta[i], statistic, setting)
        log_h, eta[i] = log_h + fixed * statistic, tidy(moving, members)
    if seen_rank(eta, density, members.typical) < len(eta) and (found := _among_coefficients(eta, setting, members)):
        relations += _recorded("coefficients", found, eta)
        eta, T, constant = _eliminated(found, eta, T)
        log_h += constant
        steps = chained(
            steps, "Use the affine relations among the coefficients, which merge their statistics.", state()
        )
    dimension = image_dimension(eta, density, members)
    for i, statistic in enumerate(T):
        scale, T[i] = statistic.primitive()
        fixed, eta[i] = _without_constant(scale * eta[i], T[i], setting)
        log_h += fixed * T[i]
    fixed, moving = tidy(free, members).as_independent(*setting.parameters, as_Add=True)
    log_h, free, eta = log_h + fixed, moving, [*map(joined_logs, eta)]
    steps = chained(steps, "Gather the terms free of the parameters, and those free of the observation.", state())
    _verify(state(), setting)
    density = _without_degenerate_ends(density, eta, members)
    return Factorization(
        density,
        setting.support,
        exponential(log_h),
        log_h,
        tuple(T),
        tuple(eta),
        -free,
        dimension,
        tuple(relations),
        steps,
        lower_at=_lower_at(T, eta, setting, members),
    )


def _among_coefficients(eta: list[sp.Expr], setting: Setting, members: Region) -> dict[int, Combination]:
    """Of a and a c it is a that stays, or else the merged statistic would divide by c."""
    constants = set(setting.density.constants.symbols)
    order = sorted(range(len(eta)), key=lambda i: len(eta[i].free_symbols & constants))
    # Each value of a parameter is a member, even one at which a staircase steps.
    region = members.everywhere if sp.Tuple(*eta).has(sp.floor, sp.ceiling) else members
    found = Span(setting.density.parameters, setting.generic, region).relations([eta[i] for i in order])
    place = [*order, -1]
    return {place[index]: {place[i]: weight for i, weight in row.items()} for index, row in found.items()}


def _lower_at(
    T: list[sp.Expr], eta: list[sp.Expr], setting: Setting, members: Region
) -> tuple[tuple[sp.Symbol, sp.Expr], ...]:
    """Beyond a null set, the order can drop only across a kink or at single values of a discrete constant."""
    density = setting.density
    named = sp.Tuple(*T, *eta).free_symbols | setting.support.free_symbols | density.parameters.free_symbols
    constants = density.constants.only(named)
    points = constants_in_cells(density, setting.support, (*T, *eta)) if constants.entries else []
    if any(domain.discrete for _, domain in constants.entries):
        points += [at for k in range(_LEAST_COUNTS) for at in sample_points(density.constants, 1, integers=(k, k))]
        points += setting.generic if any(isinstance(domain, Finite) for _, domain in constants.entries) else []
    spans = (Span(setting.support, points, setting.region), T), (Span(density.parameters, points, members), eta)

    def drops(at: Exact) -> bool:
        return any(span.seems_dependent(functions, at) for span, functions in spans)

    # A drop at every value shows only that the samples miss a feature.
    if (lower := next(filter(drops, points), None)) is None or all(map(drops, (*setting.generic, *points))):
        return ()
    return tuple((c, readable(balls(lower)[c])) for c in constants.symbols)


def _precedence(atom: sp.Expr, setting: Setting) -> tuple[object, ...]:
    """The order of textbooks: (log x, x), (x, x^2), (x, 1/x), (cos x, sin x), and the variables as declared."""
    positions = [i for i, x in enumerate(setting.variables) if atom.has(x)]
    length = size(atom) - 2 * isinstance(atom, sp.log) + 0.7 * (atom.is_Pow and atom.exp == -1)
    kind = len(positions) > 1 and atom.is_Add, round(length, 3), positions
    return *kind, sp.default_sort_key(atom.replace(sp.sin, sp.cos)), atom.has(sp.sin)


def _recorded(among: str, found: dict[int, Combination], functions: list[sp.Expr]) -> list[Relation]:
    basis, relations = [*functions, ONE], []
    for index, weights in found.items():
        combination = sp.Add(*(weight * basis[i] for i, weight in weights.items()))
        like = among == "coefficients" and combination == basis[index] and len(weights.keys() - {-1}) == 1
        relations.append(Relation(among, basis[index], combination, like))  # type: ignore[arg-type]
    return relations


def _eliminated(
    found: dict[int, Combination], functions: list[sp.Expr], partners: list[sp.Expr]
) -> tuple[list[sp.Expr], list[sp.Expr], sp.Expr]:
    """The sum of functions times partners without the dependent functions, and the partner of the constant."""
    moved = [*partners, sp.S.Zero]
    for index, combination in found.items():
        for i, weight in combination.items():
            moved[i] += weight * partners[index]
    kept = [i for i in range(len(functions)) if i not in found]
    return [functions[i] for i in kept], [moved[i] for i in kept], moved[-1]


def _without_constant(coefficient: sp.Expr, statistic: sp.Expr, setting: Setting) -> tuple[sp.Expr, sp.Expr]:
    """A constant term goes to h, except in an exponent such as alpha - 1, where textbooks keep it."""
    fixed, moving = coefficient.as_independent(*setting.parameters, as_Add=True)
    polynomial = moving.as_poly(*setting.parameters) if fixed != 0 and isinstance(statistic, sp.log) else None
    return (sp.S.Zero, coefficient) if polynomial is not None and polynomial.is_linear else (fixed, moving)


def _verify(log_density: sp.Expr, setting: Setting) -> None:
    """Every step was an identity, so this only guards against a slip: on both sides of every kink."""
    given, region = sp.log(setting.density.expression, evaluate=False), setting.region
    points = region.scattered(given) if given.has(*NOT_SMOOTH) else region.typical
    if any(differ(given, log_density, at) and not region.is_on_a_jump(given, at) for at in points):
        raise Undecided("The factorization that was found failed its numerical check.")


def _without_degenerate_ends(density: Density, eta: list[sp.Expr], members: Region) -> Density:
    """At an end such as p = 0 the member is a point mass with no finite eta: a limit of the family, not in it."""
    parameters, limits = density.parameters, list(density.limits)
    for parameter, domain in parameters.entries:
        if isinstance(domain, Reals) and not (domain.lower_open and domain.upper_open):
            at = members.typical[0]
            ends = ({**at, parameter: compiled(end)(at)} for end in domain.bounds)
            lower, upper = (not all(compiled(entry)(end).is_finite() for entry in eta) for end in ends)
            opened = replace(domain, lower_open=domain.lower_open or lower, upper_open=domain.upper_open or upper)
            parameters = parameters.with_domain(parameter, opened)
            lost = (lower and not domain.lower_open, upper and not domain.upper_open)
            limits += [(parameter.name, str(end), True) for end, gone in zip(domain.bounds, lost, strict=True) if gone]
    return replace(density, parameters=parameters, limits=tuple(limits))
