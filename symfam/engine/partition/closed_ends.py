"""The natural space where a real constant is at a closed end of its domain.

Tails are compared for almost all values of the constants. Yet whoever declares c >= 0 means to use c = 0, and that is
just where the ruling term of a tail may be gone. The same goes for a whole order of a special function.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.roots import invert
from symfam.algebra.claims import aside, tentatively
from symfam.algebra.convergence.behaviours import vanishing_leads
from symfam.algebra.convergence.parameter_sets import Strata, Stratum
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import is_finite
from symfam.algebra.steps import Statement, say, say_point
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.log_partition import LogPartition
from symfam.errors import Undecided
from symfam.records.derivation import Requirement
from symfam.records.factorization import Factorization

_POLES = 3
"""Of the poles of a gamma function, so many are tried."""


@dataclass(frozen=True)
class Narrowing:
    """At these values of some constants, only `strata` are left of the natural space; `condition` is their union."""

    values: dict[sp.Symbol, sp.Expr]
    elsewhere: Boolean
    strata: Sequence[Stratum]
    condition: Boolean
    for_want_of_a_value: bool
    """Whether the end has members, and is left out since the closed form of A fails there."""

    def applied(self, space: Boolean) -> Boolean:
        there = sp.And(*(sp.Eq(symbol, value) for symbol, value in self.values.items()))
        pairs = product(sp.Or.make_args(space), sp.Or.make_args(self.elsewhere))
        away = (case & way for case, way in pairs if sp.Eq(*way.args) not in sp.And.make_args(case))
        return sp.Or(*away, *(there & case for case in sp.Or.make_args(self.condition)))

    @property
    def requirement(self) -> Requirement:
        opening = "The integral is examined again at" if self.strata else "No finite integral is derived at"
        reason = say(opening) + say_point(self.values).ended()
        return Requirement(reason, self.elsewhere | self.condition)


@dataclass(frozen=True)
class Widening:
    """At these values the integral is finite on all of `strata`, which reach beyond where A was derived."""

    values: dict[sp.Symbol, sp.Expr]
    strata: Sequence[Stratum]
    condition: Boolean

    @property
    def remark(self) -> Statement:
        where = say("everywhere.") if self.condition is sp.true else say("wherever {}.", self.condition)
        opening = say("The natural space is larger than stated at") + say_point(self.values).ended()
        return opening + say("A family that is derived with that setting has a finite integral") + where


def at_closed_ends(
    factorization: Factorization, natural: Sequence[sp.Symbol], found: LogPartition
) -> tuple[list[Narrowing], list[Widening]]:
    """Those at fewer ends come first."""
    constants, support = factorization.density.constants, factorization.support
    if not natural or is_finite(support):
        return [], []
    kernel, seen, wider = factorization.kernel(natural), list[Narrowing](), list[Widening]()
    corners = [*_corners(constants, kernel.free_symbols | support.free_symbols)]
    for values, elsewhere in (*corners, *_special_orders(constants, kernel)):
        others = constants.only(set(constants.symbols) - values.keys()).xreplace(values)
        others += Space((), constants.condition.xreplace(values))
        if Region(others).everywhere.is_empty or (there := kernel.xreplace(values)).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            continue
        integrator = Integrator(natural, others)
        # What is known of this corner already is what the last narrowing around it left.
        known = next((old.strata for old in reversed(seen) if old.values.items() <= values.items()), found.strata)
        before = integrator.strata.intersect([Stratum()], [_moved(stratum, values) for stratum in known])
        is_end = (values, elsewhere) in corners
        if (finite := _finite(there, support.xreplace(values), integrator)) is None:
            # An end that cannot be settled is left out. A special order is only a suspect, and stays.
            finite = [] if is_end else before
        after = integrator.strata.intersect(before, finite)
        if fails := is_end and bool(after) and not _has_value(found, values, after, integrator):
            after = []
        if _outline(after) != _outline(before) or (known and not after):
            seen.append(Narrowing(values, elsewhere, after, integrator.strata.as_boolean(after), fails))
        told = [_moved(s, values) for old in wider if old.values.items() <= values.items() for s in old.strata]
        if after and _reaches_beyond(finite, [*after, *told], integrator.strata):
            wider.append(Widening(values, finite, integrator.strata.as_boolean(finite)))
    return seen, wider


def _reaches_beyond(parts: Sequence[Stratum], covered: Sequence[Stratum], strata: Strata) -> bool:
    """Whether a point is found in one of the parts and in none of `covered`."""
    if _outline(parts) <= _outline(covered):
        return False

    def outside(part: Stratum, other: Stratum) -> Iterator[Stratum | None]:
        gaps = [symbol - value for symbol, value in other.equations]
        yield from (strata.restrict(part, [side]) for side in (*gaps, *(-e for e in (*gaps, *other.positive))))
        yield from (strata.restrict(part, zero=[margin]) for margin in other.positive)

    def search() -> bool:
        left = set(parts)
        for other in covered:
            left = {rest for part in left for rest in outside(part, other) if rest is not None}
        return any(strata.points(part, 1) for part in left)

    try:
        return aside(search)[0]
    except Undecided:
        return False


def _corners(constants: Space, used: set[sp.Symbol]) -> Iterator[tuple[dict[sp.Symbol, sp.Expr], Boolean]]:
    """Each way to put some constants at closed ends, and the condition that they are not all there."""
    choices = [
        [None]
        + ([] if domain.lower_open else [sp.Gt(symbol, domain.lower)])
        + ([] if domain.upper_open else [sp.Lt(symbol, domain.upper)])
        for symbol, domain in constants.entries
        if isinstance(domain, Reals) and symbol in used
    ]
    for sides in sorted(([side for side in way if side is not None] for way in product(*choices)), key=len)[1:]:
        values: dict[sp.Symbol, sp.Expr] = {}
        for side in sides:
            values[side.lhs] = side.rhs.xreplace(values)
        yield values, sp.Or(*sides)


def _special_orders(constants: Space, kernel: sp.Expr) -> Iterator[tuple[dict[sp.Symbol, sp.Expr], Boolean]]:
    """Values inside the domain of a constant at which a leading coefficient vanishes, as that of I(n, x) at n = -1."""
    leads = [*sp.ordered(vanishing_leads(kernel))] if constants.entries else []
    for symbol, domain in constants.entries:
        if isinstance(domain, Reals):
            own = (lead for lead in leads if lead.free_symbols == {symbol})
            roots = (root for lead in own for k in range(_POLES) for root in invert(lead, sp.S(-k), symbol))
            for value in dict.fromkeys(root for root in roots if root.is_Rational):
                if (value > domain.lower) is sp.true and (value < domain.upper) is sp.true:
                    yield {symbol: value}, sp.Ne(symbol, value)


def _moved(stratum: Stratum, values: dict[sp.Symbol, sp.Expr]) -> Stratum:
    equations = tuple((symbol, value.xreplace(values)) for symbol, value in stratum.equations)
    return Stratum(equations, tuple(expr.xreplace(values) for expr in stratum.positive))


def _finite(kernel: sp.Expr, support: Space, integrator: Integrator) -> list[Stratum] | None:
    """None where convergence cannot be settled."""
    try:
        return tentatively(lambda: integrator.finite_strata(kernel, support))
    except Undecided:
        return None


def _has_value(
    found: LogPartition, values: dict[sp.Symbol, sp.Expr], strata: Sequence[Stratum], integrator: Integrator
) -> bool:
    """Whether the closed form of A holds at the end. Where it is only a limit, moments and draws fail."""
    if not found.interior.closed:
        return True
    A = sp.Piecewise(
        *((face.A, face.condition) for face in found.faces if not face.covered), (found.interior.value, True)
    )
    points = (point for stratum in strata for point in integrator.strata.points(stratum, 2))
    return all(
        evaluate(A, point | {c: end.xreplace(point) for c, end in values.items()}).is_finite() for point in points
    )


def _outline(strata: Sequence[Stratum]) -> set[object]:
    return {(stratum.equations, frozenset(stratum.positive)) for stratum in strata}
