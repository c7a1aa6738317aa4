"""The logarithm of the integral of exp(kernel) over a support, one variable at a time, with where it is finite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import sympy as sp

from symfam.algebra.analyze.roots import switches
from symfam.algebra.claims import aside, presume, tentatively
from symfam.algebra.convergence.parameter_sets import Strata, Stratum
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.special import hyperu
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import generic_points, is_finite
from symfam.algebra.rewrite.cases import DependsOnSign, Piece, pieces, resolve
from symfam.algebra.rewrite.forms import ONE, linear_form, total
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Step, say
from symfam.engine.partition.convergence import convergence
from symfam.engine.partition.coordinates import along_edges, along_rays, whole_parts
from symfam.engine.partition.joint import joint_convergence
from symfam.engine.partition.linearity import by_linearity, by_sinh, mixture_components
from symfam.engine.partition.one_variable import added, closed_form, log_sum
from symfam.errors import Undecided
from symfam.records.derivation import Conditional, Evaluated, Requirement

_JOINT_REASON = say(
    "The integrand must fall off fast enough on every approach to a corner, a singular curve or infinity."
)


@dataclass(frozen=True)
class Branch:
    """The log-integral on one stratum, with how it was found."""

    stratum: Stratum
    value: sp.Expr
    steps: tuple[Step, ...] = ()
    chain: tuple[Conditional, ...] = ()
    requirements: tuple[Requirement, ...] = ()

    @property
    def closed(self) -> bool:
        return not self.value.has(sp.Integral, sp.Sum)


class Integrator:
    """Integrals whose kernels name the symbols `natural` and those of `constants`."""

    def __init__(self, natural: Sequence[sp.Symbol], constants: Space) -> None:
        self.constants = constants
        self.strata = Strata(natural, Region(constants), generic_points(constants, 3, integers=4))
        self.region = cache(self.strata.region)

    def finite_strata(self, kernel: sp.Expr, support: Space) -> list[Stratum]:
        """Where the integral is finite. Over one variable that takes no search for its value."""
        if len(support.entries) == 1 and not whole_parts(kernel, support):
            [(x, domain)], outer = support.entries, self.region(Stratum(), Space())
            with suppress(DependsOnSign):
                parts = pieces(kernel, x, domain, support.condition, outer)
                return convergence(parts, x, Space(), outer, self.strata, Stratum())[0]
        return [branch.stratum for branch in self.branches(kernel, support, Stratum())]

    def branches(self, kernel: sp.Expr, support: Space, within: Stratum) -> list[Branch]:
        """One for each stratum of `within` on which the integral is finite. With no closed form, it is unevaluated."""
        if not support.entries:
            return [Branch(within, kernel)]
        if split := whole_parts(kernel, support):
            branches = self.branches(kernel.xreplace(split[0]), split[1], within)
            return [replace(branch, chain=(), steps=()) for branch in branches]
        fallback, doubt = None, None
        for x in _innermost(support):
            try:
                found, unproved = aside(partial(self._eliminate_by_cases, x, kernel, support, within))
            except Undecided as reason:
                doubt = doubt or reason
                continue
            if all(branch.closed for branch in found if branch.stratum.equations == within.equations):
                fallback = found, unproved
                break
            fallback = fallback or (found, unproved)
        if fallback is None and (switch := _joint_switch(kernel, support)) is not None:
            with suppress(Undecided):
                return tentatively(lambda: self._in_two_cases(DependsOnSign(switch), kernel, support, within, False))
        if fallback is None and (wedge := along_edges(kernel, support, self.strata.constants)):
            return _unexplained(self.branches(*wedge, within))
        if fallback is None and len(support.entries) > 1:
            return self._without_closed_form(kernel, support, within)
        if fallback is None:
            raise doubt or Undecided("The variables could not be put in an order to integrate them in.")
        found, unproved = fallback
        if unproved and not self._confirmed_jointly(found, kernel, support, within):
            for claim in unproved:
                presume(claim)
        return found

    def _confirmed_jointly(self, found: list[Branch], kernel: sp.Expr, support: Space, within: Stratum) -> bool:
        """An inner closed form can hide from the prover what the kernel itself shows plainly."""
        with suppress(Undecided):
            if len(support.entries) > 1 and not any(branch.closed for branch in found):
                strata, unproved = aside(partial(joint_convergence, kernel, support, within, self.strata))
                return not unproved and {*strata} == {branch.stratum for branch in found}
        return False

    def _eliminate_by_cases(self, x: sp.Symbol, kernel: sp.Expr, support: Space, within: Stratum) -> list[Branch]:
        try:
            return self._eliminate(x, kernel, support, within)
        except DependsOnSign as split:
            if is_finite(support) and not split.difference.has(*support.symbols):
                return [Branch(within, sp.log(unevaluated(exponential(kernel), support)), chain=alone(kernel, support))]
            if not split.difference.has(*self.strata.symbols):
                return self._in_two_cases(split, kernel, support, within)
            if _joint_switch(kernel, support) is not None:
                raise
            sides = [self.strata.cases(within, [side * split.difference]) for side in (1, -1)]
            if split.difference.has(*support.symbols) or not all(sides):
                raise
            parts = [*sides[0], *sides[1], *self.strata.cases(within, zero=[split.difference])]
            found = [branch for part in parts for branch in self.branches(part.on(kernel), support, part)]
            if sum(branch.stratum.equations == within.equations for branch in found) > 1:
                raise
            return found

    def _eliminate(self, x: sp.Symbol, kernel: sp.Expr, support: Space, within: Stratum) -> list[Branch]:
        outside = support.only(set(support.symbols) - {x})
        outer = self.region(within, outside)
        form = linear_form(
            kernel, [x], outer.with_symbol(x, support[x]), against=[*self.strata.symbols, *outside.symbols]
        )
        rest = form.pop(ONE, sp.S.Zero) if outside.entries else sp.S.Zero
        moving = total(form)
        condition = sp.And(*(part for part in sp.And.make_args(support.condition) if part.has(x)))
        parts = pieces(moving, x, support[x], condition, outer)
        if not parts:
            return [Branch(within, -sp.oo)]
        strata, requirements = convergence(parts, x, outside, outer, self.strata, within)
        found = []
        for stratum in strata:
            region = self.region(stratum, outside)
            own = Space(((x, support[x]),), condition)
            moved = [replace(part.over(region), expr=stratum.on(part.expr)) for part in parts]
            inner = self._total(stratum.on(moving), own, moved, region)
            if stratum.equations == within.equations and _is_hard(inner.value, outside):
                with suppress(Undecided):
                    if cone := along_rays(kernel, support, self.region(within, support)):
                        return _unexplained(tentatively(partial(self._eliminate_by_cases, *cone, within)))
            if inner.value.has(sp.Integral, sp.Sum) and inner.value.has(*outside.symbols):
                if stratum.equations == within.equations:
                    return [
                        replace(b, requirements=(*requirements, *b.requirements))
                        for b in self._without_closed_form(kernel, support, within)
                    ]
                found += self._without_closed_form(stratum.on(kernel), support, stratum)
                continue
            link = Conditional(x, moving, inner.law)
            for branch in self.branches(stratum.on(rest) + inner.value, outside, stratum):
                if branch.stratum.equations != stratum.equations and branch.stratum.on(inner.value).has(sp.nan, sp.zoo):
                    # The inner formula fails on this face, so nothing that was found from it holds there.
                    found += self.branches(branch.stratum.on(kernel), support, branch.stratum)
                    continue
                chain = (*branch.chain, link) if len(branch.chain) == len(outside.entries) else ()
                needs = (*requirements, *branch.requirements)
                found.append(Branch(branch.stratum, branch.value, inner.steps + branch.steps, chain, needs))
        return found

    def _total(self, kernel: sp.Expr, own: Space, parts: list[Piece], region: Region) -> Evaluated:
        whole = unevaluated(exponential(kernel), own)
        found = []
        for part in parts:
            methods = [closed_form, by_linearity, by_sinh] if part.is_explicit else []
            if mixture_components(part, region):
                methods = [by_linearity, closed_form]
            if (value := next(filter(None, (tentatively(partial(m, part, region)) for m in methods)), None)) is None:
                return Evaluated(sp.log(whole))
            found.append(value)
        result = added(whole, parts, found, region)
        law = result.law if len(parts) == 1 and parts[0].variable == own.symbols[0] else None
        return Evaluated(tidy(result.value, region), result.steps, law)

    def _without_closed_form(self, kernel: sp.Expr, support: Space, within: Stratum) -> list[Branch]:
        """A nested integral, where its convergence can be told without its value. A face may yet have a closed form."""
        strata, found = joint_convergence(kernel, support, within, self.strata), []
        condition = self.strata.as_boolean([stratum.beyond(within) for stratum in strata])
        need = Requirement(_JOINT_REASON, condition)
        for stratum in strata:
            if stratum.equations == within.equations:
                value = sp.log(unevaluated(exponential(kernel), support))
                found.append(Branch(stratum, value, requirements=() if condition is sp.true else (need,)))
            else:
                found += self.branches(stratum.on(kernel), support, stratum)
        return found

    def _in_two_cases(
        self, split: DependsOnSign, kernel: sp.Expr, support: Space, within: Stratum, narrow: bool = True
    ) -> list[Branch]:
        """The pieces of an inner variable lie differently on two sides: of the outer variables, or of the constants."""
        sides = [split.difference >= 0, split.difference < 0]
        whole = self.region(within, support)
        if any(whole.truth(side) is not None for side in sides):
            raise split
        if split.difference.has(*support.symbols):
            # Left as a condition, a side can be integrated in either order.
            halves = (narrowed(support, s, self.constants) if narrow else support + Space((), s) for s in sides)
            cases = [self.branches(resolve(kernel, self.region(within, half)), half, within) for half in halves]
        else:
            integrators = (Integrator(self.strata.symbols, narrowed(self.constants, side, Space())) for side in sides)
            cases = [integrator.branches(kernel, support, within) for integrator in integrators]
            if [branch.stratum for branch in cases[0]] != [branch.stratum for branch in cases[1]]:
                raise split
        found = []
        for first, second in ((first, second) for first in cases[0] for second in cases[1]):
            for stratum in self.strata.intersect([first.stratum], [second.stratum]):
                values = [stratum.on(first.value), stratum.on(second.value)]
                if split.difference.has(*support.symbols):
                    value = log_sum(values, self.region(stratum, Space()))
                else:
                    value = sp.Piecewise((values[0], sides[0]), (values[1], True))
                needs = tuple(dict.fromkeys(first.requirements + second.requirements))
                found.append(Branch(stratum, value, (), alone(kernel, support), needs))
        return found


def alone(kernel: sp.Expr, support: Space) -> tuple[Conditional, ...]:
    """The chain of a single variable that follows no standard law."""
    return () if len(support.entries) > 1 else (Conditional(support.symbols[0], kernel, None),)


def _unexplained(branches: list[Branch]) -> list[Branch]:
    """Without the laws and reasons, which speak of other coordinates than the user's."""
    return [replace(branch, chain=(), steps=(), requirements=()) for branch in branches]


def _innermost(support: Space) -> Iterator[sp.Symbol]:
    """The variables that no bound names: those on the whole line first, and those with few values last."""
    named = set[sp.Symbol]().union(*(bound.free_symbols for _, d in support.entries for bound in d.bounds))

    def rank(x: sp.Symbol) -> tuple[bool, bool]:
        domain = support[x]
        return domain.discrete and all(
            bound.is_number and bound.is_finite for bound in domain.bounds
        ), domain != Reals()

    yield from sorted((x for x in reversed(support.symbols) if x not in named), key=rank)


def _joint_switch(kernel: sp.Expr, support: Space) -> sp.Expr | None:
    """An expression in several variables at whose zero the kernel changes its formula."""
    return next((s for s in switches(kernel) if len(s.free_symbols & set(support.symbols)) > 1), None)


def _is_hard(inner: sp.Expr, outside: Space) -> bool:
    """Whether an inner integral leaves the outer variables inside a function that seldom integrates further."""
    return any(call.has(*outside.symbols) for call in inner.atoms(sp.Integral, sp.hyper, hyperu))
