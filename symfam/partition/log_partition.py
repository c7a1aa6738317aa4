"""A(eta) on the whole natural space, by the first method that gives a checked closed form."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Integers, Space
from symfam.algebra.forms import merged
from symfam.algebra.logarithms import exponential
from symfam.algebra.precise import close, compiled
from symfam.algebra.quadrature import unevaluated
from symfam.algebra.sampling import enumerate_points
from symfam.algebra.steps import Step, say
from symfam.algebra.strata import Stratum
from symfam.algebra.tidy import tidy
from symfam.errors import InvalidDensity
from symfam.factoring.records import Factorization
from symfam.partition.faces import with_removable
from symfam.partition.integration import Branch, Integrator
from symfam.partition.records import Face, Method

_LONGEST_LIST, LARGEST_TABLE = 24, 1 << 14
_SECONDS = 2.0


@dataclass(frozen=True)
class LogPartition:
    interior: Branch
    faces: tuple[Face, ...]
    strata: tuple[Stratum, ...]
    method: Method


def log_partition(factorization: Factorization, integrator: Integrator, normalizer: sp.Expr | None) -> LogPartition:
    """`normalizer` is the density's own, rewritten in the natural parameters. It is a guess until checked."""
    natural, support = integrator.strata.symbols, factorization.support
    kernel = factorization.kernel(natural)
    points = enumerate_points(support, LARGEST_TABLE)
    ranges = all(isinstance(d, Integers) for _, d in support.entries) and not kernel.has(sp.Piecewise)
    if points and not (ranges and len(points) > 4):
        return _finite_sum(factorization, natural, points)
    branches = integrator.branches(kernel, support, Stratum())
    interior = next((branch for branch in branches if not branch.stratum.equations), None)
    if interior is None:
        reasons = " ".join(str(need.reason) for branch in branches[:1] for need in branch.requirements)
        raise InvalidDensity(f"The density is not integrable for any open range of its parameters. {reasons}".strip())
    method: Method = "table"
    if not interior.closed:
        if points and (len(points) <= _LONGEST_LIST or len(support.entries) > 1):
            return _finite_sum(factorization, natural, points)
        method, interior = _otherwise(interior, kernel, support, integrator, normalizer)
    strata = tuple(branch.stratum for branch in branches)
    if not interior.closed and len(support.entries) == 1:
        return LogPartition(interior, (), strata, method)
    interior = replace(interior, value=_presented(interior, integrator))
    special = [*(b for b in branches if b.stratum.equations), *_removable(interior, kernel, support, integrator)]
    special += [inner for b in special for inner in _removable(b, kernel, support, integrator)]
    distinct = {branch.stratum: branch for branch in special}.values()
    ordered = sorted(distinct, key=lambda branch: -len(branch.stratum.equations))
    return LogPartition(interior, tuple(_face(branch, interior, integrator) for branch in ordered), strata, method)


def _finite_sum(factorization: Factorization, natural: tuple[sp.Symbol, ...], points: list) -> LogPartition:
    weights = merged((sp.Tuple(*factorization.T).xreplace(point), factorization.h.xreplace(point)) for point in points)
    value = sp.Add(*(weight * exponential(sp.Add(*map(sp.Mul, natural, T))) for T, weight in weights.items()))
    content, rest = value.primitive()
    return LogPartition(Branch(Stratum(), sp.log(content) + sp.log(rest)), (), (Stratum(),), "finite sum")


def _otherwise(
    branch: Branch, kernel: sp.Expr, support: Space, integrator: Integrator, normalizer: sp.Expr | None
) -> tuple[Method, Branch]:
    region = integrator.region(branch.stratum, Space())
    for method, rule, guess in _guesses(kernel, support, branch.stratum, integrator, normalizer):
        guess = tidy(guess, region)
        pairs = ((compiled(guess)(at), at) for at in region.typical)
        if all(value.is_finite() and close(compiled(branch.value)(at), value, 8) for value, at in pairs):
            step = Step(say(rule), unevaluated(exponential(kernel), support), exponential(guess))
            return method, replace(branch, value=guess, steps=(step,))
    return "unevaluated", replace(branch, steps=())


def _guesses(
    kernel: sp.Expr, support: Space, stratum: Stratum, integrator: Integrator, normalizer: sp.Expr | None
) -> Iterator[tuple[Method, str, sp.Expr]]:
    if normalizer is not None and normalizer.has(*integrator.strata.symbols):
        rule = "This is the normalizer of the density, written in the natural parameters; quadrature confirms it."
        yield "normalizer", rule, normalizer
    [(x, domain), *others] = support.entries
    if others or domain.discrete or len(integrator.strata.symbols) > 2 or support.condition is not sp.true:
        return
    # SymPy does best when each condition for convergence is the positivity of a symbol.
    forward, back = {}, {}
    for expr in stratum.positive:
        for symbol in (
            s for s in integrator.strata.symbols if expr.free_symbols & set(integrator.strata.symbols) == {s}
        ):
            if symbol not in forward and not expr.diff(symbol).has(symbol):
                margin = sp.Dummy(positive=True)
                forward[symbol], back[margin] = (margin - expr.xreplace({symbol: 0})) / expr.diff(symbol), expr
    integrand = exponential(kernel.xreplace(forward))
    found = attempt(_SECONDS, lambda: sp.integrate(integrand, (x, *domain.bounds), conds="none", meijerg=True))
    if found is not None and not found.has(sp.Integral, sp.meijerg, sp.I, sp.exp_polar, sp.polar_lift, sp.nan, sp.zoo):
        yield (
            "integration",
            "Integrate by Mellin transforms; quadrature confirms the result.",
            sp.log(found.xreplace(back)),
        )


def _removable(branch: Branch, kernel: sp.Expr, support: Space, integrator: Integrator) -> list[Branch]:
    faces = with_removable(branch.value, branch.stratum, integrator)
    return [found for face in faces for found in integrator.branches(face.on(kernel), support, face)]


def _presented(branch: Branch, integrator: Integrator) -> sp.Expr:
    return tidy(branch.value, integrator.region(branch.stratum, Space()))


def _face(branch: Branch, interior: Branch, integrator: Integrator) -> Face:
    stratum, region = branch.stratum, integrator.region(branch.stratum, Space())
    values = ((compiled(interior.value)(at), at) for at in region.typical[:3])
    generic = stratum.on(interior.value)
    covered = not generic.has(sp.nan, sp.zoo) and all(
        value.is_finite() and close(compiled(branch.value)(at), value, 8) for value, at in values
    )
    A = generic if covered and not branch.closed else _presented(branch, integrator)
    return Face(stratum.equations, A, covered, stratum.positive)
