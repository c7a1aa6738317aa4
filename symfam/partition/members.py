"""Between the natural parameters and the user's: the way back, and expressions rewritten on the way out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import sympy as sp

from symfam.algebra.cases import NOT_SMOOTH, resolve_condition
from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Reals
from symfam.algebra.finishing import joined_logs
from symfam.algebra.functions import differentiate
from symfam.algebra.logarithms import log_gamma
from symfam.algebra.precise import Balls, close, compiled, evaluate
from symfam.algebra.regions import Region
from symfam.algebra.roots import invert
from symfam.algebra.solving import Solution, solve_system
from symfam.algebra.tidy import tidy
from symfam.factoring.records import Factorization

_SECONDS = 10.0


class Members:
    """The members of a family, as points theta and as points eta(theta)."""

    def __init__(self, factorization: Factorization, natural: Sequence[sp.Symbol]) -> None:
        density = factorization.density
        self.factorization, self.parameters = factorization, density.parameters
        self.region = Region(density.constants + density.parameters)
        self._closed_ends = [
            (parameter, end)
            for parameter, domain in density.parameters.entries
            if isinstance(domain, Reals)
            for end, is_open in zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True)
            if not is_open
        ]
        self.eta = dict(zip(natural, factorization.eta, strict=True))

    def rewritten(self, expr: sp.Expr, where: sp.Basic = sp.true) -> sp.Expr:
        """An expression in the natural parameters, in the user's, without the cases that no member reaches."""
        return tidy(self._substituted(expr), self.region if where is sp.true else self.region.where(where))

    def _substituted(self, expr: sp.Basic) -> sp.Expr:
        if isinstance(expr, sp.Piecewise):
            cases = []
            for value, stated in expr.args:
                if (condition := self.condition(stated)) is not sp.false:
                    cases.append((self._substituted(value), condition))
            return sp.Piecewise(*cases)
        if not expr.has(sp.Piecewise) or isinstance(expr, sp.Integral | sp.Sum):
            gammas = {call: log_gamma(call.args[0].xreplace(self.eta)) for call in expr.atoms(sp.loggamma)}
            return expr.xreplace(self.eta | gammas)
        return expr.func(*map(self._substituted, expr.args))

    def condition(self, stated: sp.Basic) -> sp.Basic:
        """A condition on the natural parameters as one on the user's. Equations count, though they are null sets."""
        if isinstance(stated, sp.Or):
            return sp.Or(*map(self.condition, stated.args))
        parts = sp.And.make_args(stated)
        gaps = [
            tidy((part.lhs - part.rhs).xreplace(self.eta), self.region) for part in parts if isinstance(part, sp.Eq)
        ]
        if len(gaps) > 1 and tidy(sp.Add(*(gap**2 for gap in gaps)), self.region).is_positive:
            return sp.false
        others = (self._inequality(part.xreplace(self.eta)) for part in parts if not isinstance(part, sp.Eq))
        return sp.And(*map(self._vanishing, gaps), *others)

    def _inequality(self, stated: sp.Basic) -> sp.Basic:
        """Sample points are never on a closed end of a parameter's range, so that is looked at apart."""
        resolved = resolve_condition(sp.S(stated), self.region)
        if resolved is sp.true and isinstance(stated, sp.Lt | sp.Gt) and self._closed_ends:
            ends = ({**at, p: compiled(end)(at)} for p, end in self._closed_ends for at in self.region.typical)
            resolved = resolved if all(map(compiled(stated), ends)) else stated
        return self._solved(resolved) if resolved.is_Relational else resolved

    def _solved(self, inequality: sp.Rel) -> sp.Basic:
        """log(a) < 0 as a < 1."""
        holds = compiled(inequality)
        for parameter in (p for p in reversed(self.parameters.symbols) if inequality.has(p)):
            for root in invert(inequality.lhs - inequality.rhs, sp.S.Zero, parameter):
                for kind in (inequality.func, inequality.reversed.func):
                    candidate = kind(parameter, tidy(root, self.region), evaluate=False)
                    if all(holds(at) == compiled(candidate)(at) for at in self.region.points(inequality)):
                        return candidate
        return inequality

    def _vanishing(self, gap: sp.Expr) -> sp.Basic:
        if self.region.sign(gap) == 0:
            return sp.true
        inside = compiled(self.parameters.as_boolean())
        roots = [
            sp.Eq(parameter, root)
            for parameter in self.parameters.symbols
            if gap.has(parameter)
            for root in invert(gap, sp.S.Zero, parameter)
            if any(
                inside(moved := {**at, parameter: compiled(root)(at)})
                and compiled(sp.Eq(gap, 0, evaluate=False))(moved)
                for at in (*self.region.typical, *self.region.spread)
            )
        ]
        if roots and len(gap.free_symbols) == 1 and not gap.has(sp.sin, sp.cos, sp.tan):
            return sp.Or(*roots)
        return sp.Eq(gap, 0) if roots or self.region.sign(gap) is None else sp.false

    def inverse(self) -> Solution | None:
        continuous = sum(not domain.discrete for _, domain in self.parameters.entries)
        if self.factorization.rank < continuous:
            return None
        found = attempt(_SECONDS, lambda: solve_system(self.eta, self.parameters.symbols, self.region))
        return found and Solution({p: joined_logs(value) for p, value in found.values.items()}, found.unused)

    def constraints(self, inverse: Solution | None, natural_region: Region) -> tuple[sp.Expr, ...]:
        """Expressions in the natural parameters that vanish on a curved family."""
        if inverse is None or self.factorization.kind == "full":
            return ()
        known = Region.of_points([at | {s: compiled(f)(at) for s, f in self.eta.items()} for at in self.region.typical])
        gaps = (symbol - tidy(self.eta[symbol].xreplace(inverse.values), known) for symbol in inverse.unused)
        return tuple(gap for gap in gaps if gap != 0 and not natural_region.vanishes(gap))

    def identifiable(self, inverse: Solution | None) -> bool | None:
        """True with an inverse or a monotone coordinate; false with a flat direction or two members that coincide."""
        at = self.region.typical[0]
        ends = [(parameter, {**at, parameter: compiled(end)(at)}) for parameter, end in self._closed_ends]
        if any(p == q and self._coincide(first, second) for (p, first), (q, second) in combinations(ends, 2)):
            return False
        if inverse is not None:
            return True
        if self.factorization.rank < sum(not domain.discrete for _, domain in self.parameters.entries):
            return False
        inside = compiled(self.parameters.as_boolean())
        for at in (*self.region.typical, *self.region.spread[:8]):
            if any(inside(other) and self._coincide(at, other) for other in self._rivals(at)):
                return False
        [parameter, *others] = self.parameters.symbols
        connected = not others and self.parameters.condition is sp.true
        slopes = [self.region.signs(differentiate(eta, parameter)) for eta in self.eta.values()] if connected else []
        if any(len(signs & {-1, 1}) == 1 for signs in slopes):
            return True
        # A continuous function of one real number that turns round takes some value twice.
        turns = (
            len(slopes) == 1
            and not self.parameters[parameter].discrete
            and not self.factorization.eta[0].has(*NOT_SMOOTH)
        )
        return False if turns else None

    def _rivals(self, at: Balls) -> Iterator[Balls]:
        """Other parameters that might give the same member: other roots, changes of sign, and swaps."""
        names = self.parameters.symbols
        for symbol, eta in self.eta.items():
            for parameter in (p for p in names if eta.has(p)):
                for root in invert(eta, symbol, parameter):
                    yield {**at, parameter: evaluate(root, {**at, symbol: compiled(eta)(at)})}
        yield at | {p: -at[p] for p in names}
        for p, q in combinations(names, 2):
            yield from (at | {p: -at[p], q: -at[q]}, at | {p: at[q], q: at[p]})

    def _coincide(self, first: Balls, second: Balls) -> bool:
        apart = any(abs(first[p] - second[p]) > 1e-20 for p in self.parameters.symbols)
        return apart and all(close(compiled(eta)(first), compiled(eta)(second), 60) for eta in self.eta.values())
