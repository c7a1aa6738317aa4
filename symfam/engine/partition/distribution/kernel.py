"""A density up to its normalizer, and the members at which a formula that was found from it has no value."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, landmarks
from symfam.algebra.contents import cases_of
from symfam.algebra.domains import Domain, Reals, Space
from symfam.algebra.evaluate.special import hyperu
from symfam.algebra.prove import NONZERO
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import NOT_SMOOTH, DependsOnSign, Piece, cuts, resolve, resolve_condition
from symfam.algebra.rewrite.forms import ONE, linear_form
from symfam.algebra.rewrite.logarithms import exponential, split_log
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.algebra.rewrite.presentation import presented
from symfam.engine.partition.linearity import between_tails
from symfam.errors import InputError, Undecided

_LISTED = 12
_SINGULAR_AT_ZERO = sp.log, sp.besselk, sp.expint, hyperu


@dataclass(frozen=True)
class Kernel:
    """The density is `expression` over exp(`log_mass`) on the `support`. `members` has all its other symbols.

    `fixed` has the values that were given to further symbols, in order.
    """

    expression: sp.Expr
    log_mass: sp.Expr
    support: Space
    members: Space
    fixed: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    @cached_property
    def outer(self) -> Region:
        return Region(self.members)

    @cached_property
    def region(self) -> Region:
        return Region(self.members + self.support)

    @property
    def only(self) -> tuple[sp.Symbol, Domain]:
        if len(self.support.entries) > 1:
            names = ", ".join(map(str, self.support.symbols))
            raise InputError(f"This formula is for one variable, and the density has several: {names}.")
        return self.support.entries[0]

    @cached_property
    def pdf(self) -> sp.Expr:
        return self.pdf_sparing(())

    def pdf_sparing(self, steps: Collection[sp.Expr]) -> sp.Expr:
        single = any(case.free_symbols <= set(self.members.symbols) for case in self.expression.atoms(sp.Eq))
        given = resolve(self.expression, self.region.everywhere if single else self.region, steps)
        cases = cases_of(self._closed_log_mass)
        return sp.Piecewise(*((given * presented(exponential(-value), self.outer), where) for value, where in cases))

    @cached_property
    def _closed_log_mass(self) -> sp.Expr:
        """Among the members, an integral may have a closed form that fails in the rest of the natural space."""
        (x, domain), *others = self.support.entries
        bounded = not any(end.is_infinite for end in domain.bounds)
        if others or not (bounded and self.log_mass.has(sp.Integral)) or self.support.condition is not sp.true:
            return self.log_mass
        mass = (
            None
            if self.log.has(*NOT_SMOOTH)
            else between_tails(ONE, Piece(x, domain, self.log, x, self.region), self.outer)
        )
        return self.log_mass if mass is None else self._parts[0] + sp.log(mass)

    @cached_property
    def _parts(self) -> tuple[sp.Expr, sp.Expr]:
        logarithm = split_log(resolve(self.expression, self.region), self.region, frozenset(self.members.symbols))
        return logarithm.as_independent(*self.support.symbols, as_Add=True)

    @property
    def log(self) -> sp.Expr:
        """The terms of the logarithm that hold a variable."""
        return self._parts[1]

    @cached_property
    def scale(self) -> sp.Expr:
        """The factor that makes exp(`log`) a density, apart from isolated members."""
        scale = exponential(resolve(self._parts[0] - self._closed_log_mass, self.outer))
        # Factors such as a and exp(a) - 1 may change their signs together.
        factors = (factor.as_base_exp() for factor in sp.Mul.make_args(scale))
        bare = sp.Mul(*((b.args[0] if isinstance(b, sp.Abs) and k.is_integer else b) ** k for b, k in factors))
        return scale if bare == scale or (side := self.outer.sign(bare)) is None else side * bare

    @cached_property
    def masses(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The values of one variable with their probabilities, in rising order, if they are few."""
        x, _ = self.only
        values = [point[x] for point in enumerate_points(self.support, _LISTED) or ()]
        return [(value, self.pdf.xreplace({x: value})) for value in sorted(values)]

    def everywhere(self, formula: Callable[[Kernel], sp.Expr], settled: tuple[sp.Basic, ...] = ()) -> sp.Expr:
        """The formula, with a case of its own for each member at which it would have no value.

        The caller has cases for the `settled` conditions.
        """
        generic, cases = formula(self), []
        for pair in dict.fromkeys(self.special(generic)):
            if (where := sp.Eq(*pair)) not in settled and (kernel := self.at(*pair)):
                cases.append((kernel.everywhere(formula, tuple(case.subs(*pair) for case in settled)), where))
                settled += (where,)
        return sp.Piecewise(*cases, *cases_of(generic))

    def special(self, formula: sp.Expr) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        """The values at which the density has a case of its own, or the formula may be singular."""
        own = set(self.members.symbols)
        gaps = [
            case.lhs - case.rhs
            for case in sp.ordered(sp.Tuple(self.expression, self.log_mass).atoms(sp.Eq))
            if case.free_symbols <= own
        ]
        for call in sp.ordered(formula.atoms(sp.Pow, *_SINGULAR_AT_ZERO)):
            if call.is_Pow and call.exp.is_nonnegative:
                continue
            argument = call.base if call.is_Pow else call.args[-1]
            if not argument.is_number and argument.free_symbols <= own and not argument.has(sp.Integral, sp.Sum):
                gaps += [factor for factor in irreducible(argument) if factor not in self._mass_factors]
        return self._zeros(gaps)

    @cached_property
    def _mass_factors(self) -> set[sp.Expr]:
        """A mass is not zero in its own case, so the curves on which these vanish lie where another case holds."""
        logs = self.log_mass.atoms(sp.log) if self.log_mass.has(sp.Piecewise) else ()
        masses = (call.args[0] for call in logs if not call.has(sp.Integral, sp.Sum))
        return {f for mass in masses for f in irreducible(mass) if len(f.free_symbols) > 1 and not f.is_polynomial()}

    @cached_property
    def faces(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        """The values at the edge of the members at which a term drops out, so that another may rule a tail."""
        weights = linear_form(self.log, self.support.symbols, self.region).values()
        factors = (factor for weight in weights if not weight.is_number for factor in irreducible(weight))
        return list(dict.fromkeys(self._zeros(factor for factor in factors if self.outer.sign(factor))))

    def thinner(self, function: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]]:
        """The values at which the density may fall faster than it does for almost all members.

        There a sum in it loses a term, or vanishes at an end or at a pole of the function.
        """
        variables, gaps = self.support.symbols, list[sp.Expr]()
        for whole in sp.ordered(self.expression.atoms(sp.Add)):
            if not (whole.has(*variables) and whole.has(*self.members.symbols)):
                continue
            gaps += [term.as_independent(*variables, as_Add=False)[0] for term in whole.args]
            for x, domain in self.support.entries:
                places = () if domain.discrete else (*domain.bounds, *landmarks(function, x))
                gaps += [value_at(whole, x, place) for place in places if place.is_finite]
        own = set(self.members.symbols)
        gaps = [gap for gap in gaps if gap.free_symbols and gap.free_symbols <= own and not gap.has(sp.nan, sp.zoo)]
        return list(dict.fromkeys(self._zeros(factor for gap in gaps for factor in irreducible(gap))))

    def _zeros(self, gaps: Iterable[sp.Expr]) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        for gap in (gap for gap in gaps if not self.outer.everywhere.has_signs(gap, NONZERO)):
            for symbol in (symbol for symbol in reversed(self.members.symbols) if gap.has(symbol)):
                roots = [root for root in invert(gap, sp.S.Zero, symbol) if self._may_take(symbol, root)]
                if roots := [root for root in roots if sp.expand(gap.xreplace({symbol: root})) == 0]:
                    yield from ((symbol, root) for root in roots)
                    break

    def _may_take(self, symbol: sp.Symbol, value: sp.Expr) -> bool:
        """A value that is real for only some members serves, if the density is real with it for all."""
        if value.is_real:
            return resolve_condition(sp.S(self.members[symbol].contains(value)), self.outer.everywhere) is not sp.false
        return not value.is_number and self.region.is_real(self.expression.xreplace({symbol: value}))

    def moving_cut(self, function: sp.Expr) -> sp.Expr | None:
        """A quantity whose sign decides where a kink or a pole of the function lies among the ends of the support."""
        (x, domain), *others = self.support.entries
        try:
            if not others and isinstance(domain, Reals):
                cuts(function, x, domain, self.outer)
        except Undecided as reason:
            return reason.difference if isinstance(reason, DependsOnSign) else None
        return None

    def sides(self, gap: sp.Expr) -> list[tuple[Kernel, sp.Basic]]:
        """The members on each side of a value of one symbol, and any at it, each with its condition.

        There are none unless the gap is zero at just that value. It may name other symbols only if this one is free.
        """
        named = [symbol for symbol in self.members.symbols if gap.has(symbol)]
        if not named or set(named) != gap.free_symbols or not (slope := gap.diff(symbol := named[-1])).is_number:
            return []
        if named[1:] and (self.members[symbol] != Reals() or self.members.condition.has(symbol)):
            return []
        value = sp.expand(symbol - gap / slope)
        excluded = self.outer.everywhere.has_signs(gap, NONZERO)
        middle = None if excluded else self.at(symbol, value)
        if middle is None and not excluded:
            return []
        halves = [(narrowed(self.members, side, Space()), side) for side in (symbol > value, symbol < value)]
        return [
            *([(middle, sp.Eq(symbol, value))] if middle else []),
            *((replace(self, members=members), side) for members, side in halves if Region(members).typical),
        ]

    def at(self, symbol: sp.Symbol, value: sp.Expr) -> Kernel | None:
        """The members with this value of a symbol. None if the density as it was written has no value there."""
        rule = {symbol: value}
        members = (
            self.members.xreplace(rule) if value.is_number else self.members.only(set(self.members.symbols) - {symbol})
        )
        expression, log_mass = self.expression.xreplace(rule), self.log_mass.xreplace(rule)
        kernel = Kernel(expression, log_mass, self.support.xreplace(rule), members, (*self.fixed, (symbol, value)))
        if symbol in members.free_symbols or kernel.expression.has(sp.nan, sp.zoo) or not kernel.region.typical:
            return None
        if kernel.log_mass.has(sp.nan, sp.zoo):  # Perhaps only in a case that none of these members reaches.
            kernel = replace(kernel, log_mass=resolve(kernel.log_mass, kernel.outer.everywhere))
        return None if kernel.log_mass.has(sp.nan, sp.zoo) else kernel


def value_at(expr: sp.Expr, x: sp.Symbol, place: sp.Expr) -> sp.Expr:
    """NaN where a side of a comparison has no real value, as in min(x, 1/x) at zero."""
    try:
        return expr.xreplace({x: place})
    except (TypeError, ValueError):
        return sp.nan
