"""A(eta) on the whole natural space, by the first method that gives a closed form."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from symfam.algebra.analyze.selections import listed_values
from symfam.algebra.claims import Answer, Refuted, Unknown, accepted, presume, tentatively
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Integers, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.sampling import count_points, enumerate_points, is_finite
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.forms import merged
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Step, say
from symfam.engine.partition.evidence import quadrature_evidence
from symfam.engine.partition.faces import with_removable
from symfam.engine.partition.integration import Branch, Integrator, alone
from symfam.engine.partition.tallies import Tally
from symfam.errors import InvalidDensity, Undecided
from symfam.records.derivation import Face, Method
from symfam.records.factorization import Factorization

_LONGEST_LIST, _HIGHEST_POWER, _MANY_RANGES, LARGEST_TABLE = 24, 100, 6, 1 << 14
_MOST_VALUES = 64
"""A variable with more is drawn from its conditional law, which only elimination gives."""


@dataclass(frozen=True)
class LogPartition:
    interior: Branch
    faces: tuple[Face, ...]
    strata: tuple[Stratum, ...]
    method: Method
    refutes_normalizer: bool = False


def log_partition(
    factorization: Factorization, integrator: Integrator, inverse: dict[sp.Symbol, sp.Expr] | None
) -> LogPartition:
    """With the `inverse` of eta, the density's own normalizer can be written in eta. It is a guess until checked."""
    natural, support = integrator.strata.symbols, factorization.support
    kernel = factorization.kernel(natural)
    ranges = all(isinstance(d, Integers) for _, d in support.entries) and not kernel.has(sp.Piecewise)
    if _is_network(factorization, ranges) and (tally := Tally.of(factorization)):
        return _of_sum(tally.total(natural))
    count = count_points(support, LARGEST_TABLE)
    if count and not (ranges and count > 4):
        return _finite_sum(factorization, natural)
    branches = _branches(kernel, support, integrator)
    interior = next((branch for branch in branches if not branch.stratum.equations), None)
    if interior is None:
        reasons = " ".join(str(need.reason) for branch in branches[:1] for need in branch.requirements)
        raise InvalidDensity(f"The density is not integrable for any open range of its parameters. {reasons}".strip())
    if (
        sum(not branch.stratum.equations for branch in branches) > 1
        and len({b.value for b in branches if not b.stratum.equations}) > 1
    ):
        raise Undecided("The integral has different formulas on different parts of the natural space.")
    method: Method = "table"
    answer: Answer = Unknown(supported=False)
    if _is_unwieldy(interior.value, dict(zip(natural, factorization.eta, strict=True))):
        interior, inverse = replace(interior, value=sp.log(unevaluated(exponential(kernel), support))), None
    if not interior.closed:
        if count and (count <= _LONGEST_LIST or len(support.entries) > 1):
            return _finite_sum(factorization, natural)
        normalizer = None if inverse is None else factorization.offset.xreplace(inverse)
        answer, interior = _by_normalizer(interior, kernel, support, integrator, normalizer)
        method = "normalizer" if interior.closed else "unevaluated"
    strata = tuple(branch.stratum for branch in branches)
    # An integral of the kernel itself holds everywhere. One that is partly worked out, as under a floor, may not.
    if (
        not interior.closed
        and len(support.entries) == 1
        and not with_removable(interior.value, interior.stratum, integrator)
    ):
        return LogPartition(interior, (), strata, method, isinstance(answer, Refuted))
    interior = replace(interior, value=_presented(interior, integrator))
    special = _special(interior, [b for b in branches if b.stratum.equations], kernel, support, integrator)
    ordered = sorted(special, key=lambda branch: -len(branch.stratum.equations))
    return LogPartition(interior, tuple(_face(branch, interior, integrator) for branch in ordered), strata, method)


def as_integral(found: LogPartition, factorization: Factorization, natural: tuple[sp.Symbol, ...]) -> LogPartition:
    """The same without its closed form, and without the laws that came with that."""
    kernel, support = factorization.kernel(natural), factorization.support
    value = sp.log(unevaluated(exponential(kernel), support))
    interior = replace(found.interior, value=value, steps=(), chain=alone(kernel, support))
    return LogPartition(interior, (), found.strata, "unevaluated")


def _branches(kernel: sp.Expr, support: Space, integrator: Integrator) -> list[Branch]:
    """At order zero no natural space hangs on where the integral is finite, so it can be left to quadrature."""
    if integrator.strata.symbols:
        return integrator.branches(kernel, support, Stratum())
    with suppress(Undecided):
        if branches := tentatively(lambda: integrator.branches(kernel, support, Stratum())):
            return branches
    presume(say("the integral is finite for all values of the parameters"))
    return [Branch(Stratum(), sp.log(unevaluated(exponential(kernel), support)))]


def _is_unwieldy(value: sp.Expr, eta: dict[sp.Symbol, sp.Expr]) -> bool:
    """Whether in the user's parameters it has a sum to a high power, which SymPy multiplies out to find its sign."""
    logarithmic = [symbol for symbol, own in eta.items() if any(log.args[0].has(sp.Add) for log in own.atoms(sp.log))]
    multiples = (call.args[0].coeff(symbol) for call in value.atoms(sp.exp) for symbol in logarithmic)
    return any(multiple.is_Rational and abs(multiple) > _HIGHEST_POWER for multiple in multiples)


def _is_network(factorization: Factorization, ranges: bool) -> bool:
    """Whether many variables are tied together. Summed out as formulas, each would double the length of A."""
    support = factorization.support
    if not is_finite(support) or len(support.entries) < (_MANY_RANGES if ranges else 2):
        return False
    if any(len(listed_values(domain) or ()) > _MOST_VALUES for _, domain in support.entries):
        return False
    terms = (term for part in (factorization.log_h, *factorization.T) for term in sp.Add.make_args(part))
    plain = not ranges or (support.condition is sp.true and not factorization.log_h.has(sp.gamma, sp.loggamma))
    return plain and len(support.groups(terms)) == 1


def _finite_sum(factorization: Factorization, natural: tuple[sp.Symbol, ...]) -> LogPartition:
    if tally := Tally.of(factorization):
        return _of_sum(tally.total(natural))
    points = enumerate_points(factorization.support, LARGEST_TABLE) or []
    weights = merged((sp.Tuple(*factorization.T).xreplace(point), factorization.h.xreplace(point)) for point in points)
    return _of_sum(sp.Add(*(weight * exponential(sp.Add(*map(sp.Mul, natural, T))) for T, weight in weights.items())))


def _of_sum(value: sp.Expr) -> LogPartition:
    content, rest = value.primitive()
    return LogPartition(Branch(Stratum(), sp.log(content) + sp.log(rest)), (), (Stratum(),), "finite sum")


def _by_normalizer(
    branch: Branch, kernel: sp.Expr, support: Space, integrator: Integrator, normalizer: sp.Expr | None
) -> tuple[Answer, Branch]:
    """The density's own normalizer, if quadrature supports it wherever the kernel has a feature."""
    answer: Answer = Unknown(supported=False)
    if normalizer is not None and (not integrator.strata.symbols or normalizer.has(*integrator.strata.symbols)):
        region = integrator.region(branch.stratum, Space())
        guess = tidy(normalizer, region)
        answer = quadrature_evidence(branch.value, guess, kernel, support, region)
        if accepted(
            answer, say("the density's own normalizer is right, which gives the log-partition function {}", guess)
        ):
            rule = "This is the normalizer of the density, written in the natural parameters; quadrature supports it."
            step = Step(say(rule), unevaluated(exponential(kernel), support), exponential(guess))
            return answer, replace(branch, value=guess, steps=(step,))
        # Analytic functions that agree on an open set agree wherever both have values, so one other value refutes.
        undefined = isinstance(answer, Refuted) and not compiled(guess)(dict(answer.witness)).is_finite()
        if guess.has(*NOT_SMOOTH) or (undefined and not is_finite(support)):
            answer = Unknown(supported=False)
    return answer, replace(branch, steps=())


def _special(
    interior: Branch, boundary: list[Branch], kernel: sp.Expr, support: Space, integrator: Integrator
) -> list[Branch]:
    """The boundary, the removable singularities, and those that the formulas there have in turn."""
    found, seen, waiting = {b.stratum: b for b in boundary}, set[Stratum](), [interior, *boundary]
    while waiting:
        branch = waiting.pop(0)
        for face in with_removable(branch.value, branch.stratum, integrator):
            if face not in seen:
                seen.add(face)
                inner = integrator.branches(face.on(kernel), support, face)
                waiting += [b for b in inner if b.stratum not in found]
                found |= {b.stratum: b for b in inner}
    return list(found.values())


def _presented(branch: Branch, integrator: Integrator) -> sp.Expr:
    return tidy(branch.value, integrator.region(branch.stratum, Space()))


def _face(branch: Branch, interior: Branch, integrator: Integrator) -> Face:
    stratum, region = branch.stratum, integrator.region(branch.stratum, Space())
    generic = stratum.on(interior.value)
    # A is continuous on the way to a face, so a formula that is continuous there gives its value.
    continuous = (
        not generic.has(sp.Piecewise, sp.nan, sp.zoo) and region.is_real(interior.value) and region.is_real(generic)
    )
    covered = continuous or (
        not generic.has(sp.nan, sp.zoo) and region.is_real(generic) and region.agree(branch.value, generic)
    )
    A = generic if covered and not branch.closed else _presented(branch, integrator)
    if A.has(sp.nan, sp.zoo):
        raise Undecided(f"The integral where {stratum.subspace} could not be worked out.")
    return Face(stratum.equations, A, covered, stratum.positive)
