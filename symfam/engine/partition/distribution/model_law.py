"""The information and divergences of a model, as means under its law."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import cast

import sympy as sp

from symfam.algebra.analyze.periods import phase
from symfam.algebra.analyze.roots import invert, switches
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, resolve
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.rewrite.written import log_as_written
from symfam.engine.partition.distribution.exponential import FamilyLaw
from symfam.engine.partition.distribution.law import Law
from symfam.engine.partition.scalar_moments import ScalarMoments
from symfam.engine.partition.split import Split
from symfam.errors import InputError

_STEPS = 1e-20, 1e-40


class ModelLaw(FamilyLaw):
    """The formulas of X are those of the exponential part. These are in all the parameters."""

    def __init__(self, split: Split) -> None:
        super().__init__(cast("ScalarMoments", split.moments))
        self.split = split

    @cached_property
    def log_density(self) -> sp.Expr:
        """With a logarithm for each case, so that a score is no ratio of cases."""
        region = self.kernel.region
        plain, cased = resolve(self.kernel.expression, region).as_independent(sp.Piecewise, as_Add=False)
        logs = (_log_by_cases(factor, region) for factor in sp.Mul.make_args(cased))
        return log_as_written(plain, region) + sp.Add(*logs) - self.kernel.log_mass

    @cached_property
    def moves_a_jump(self) -> sp.Symbol | None:
        """A parameter in which the density has no derivative for that reason, though each of its cases has one."""
        kernel, parameters = self.kernel, self.split.density.parameters.symbols
        inside = sp.Piecewise((kernel.expression, (kernel.members + kernel.support).as_boolean()), (0, True))
        continuous = [x for x, domain in kernel.support.entries if not domain.discrete]
        steps = sp.ordered(kernel.expression.atoms(sp.floor, sp.ceiling, sp.frac, sp.Mod))
        for switch in (
            *switches(kernel.expression),
            *(sp.S(phase(step)) - level for step in steps for level in (-1, 0, 1)),
        ):
            moving = [symbol for symbol in parameters if switch.has(symbol)]
            # The place may have a formula in a parameter where it has none in x.
            for across in (*continuous, *moving) if moving and switch.has(*continuous) else ():
                for root in invert(switch, sp.S.Zero, across) if switch.has(across) else ():
                    moves = root.has(*(continuous if across in moving else moving))
                    if moves and any(_jumps(inside, across, root, at) for at in kernel.region.typical):
                        return moving[0]
        return None

    def _require_one_support(self, what: str) -> None:
        if bounding := sorted(map(str, self.split.bounding)):
            raise InputError(f"{what} needs members with one support, and {bounding[0]} moves it.")

    @cached_property
    def fisher(self) -> sp.ImmutableMatrix:
        self._require_one_support("The Fisher information")
        parameters = self.split.density.parameters
        if discrete := [symbol for symbol, domain in parameters.entries if domain.discrete]:
            raise InputError(f"The Fisher information needs continuous parameters, and {discrete[0]} is discrete.")
        if moving := self.moves_a_jump:
            raise InputError(
                f"The Fisher information needs a density that is continuous in its parameters, "
                f"and {moving} moves a jump."
            )
        scores = [differentiate(self.log_density, symbol) for symbol in parameters.symbols]
        # A kink holds curvature that no second derivative shows; an integral's derivatives are means themselves.
        by_squares = self.log_density.has(*NOT_SMOOTH) or not self.derivation.closed_form
        if not self.derivation.closed_form:
            own = (differentiate(self.log_density + self.kernel.log_mass, symbol) for symbol in parameters.symbols)
            scores = [score - self.expectation(score) for score in own]

        def entry(i: int, j: int) -> sp.Expr:
            product = scores[i] * scores[j] if by_squares else -differentiate(scores[i], parameters.symbols[j])
            return self._shortened(self.expectation(product), self.kernel.outer)

        upper = {(i, j): entry(i, j) for i in range(len(scores)) for j in range(i, len(scores))}
        return sp.ImmutableMatrix(len(scores), len(scores), lambda i, j: upper[min(i, j), max(i, j)])

    @cached_property
    def jeffreys(self) -> sp.Expr:
        return self._root_of_determinant(self.fisher)

    def _beside(self, other: Mapping[sp.Symbol, sp.Symbol], further: Space) -> Law:
        """The same law, among whose symbols are those of another member."""
        self._require_one_support("A divergence")
        members = self.kernel.members + self.split.parameters.only(other).xreplace(other) + further
        return Law(self.kernel.expression, self.kernel.support, members, self.kernel.log_mass)

    def _mean_of_log(self, function: sp.Expr, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        law = self._beside(other, Space())
        return self._shortened(law.expectation(function), law.kernel.outer)

    def kl(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        return self._mean_of_log(self.log_density - self.log_density.xreplace(other), other)

    def cross_entropy(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        return self._mean_of_log(-self.log_density.xreplace(other), other)

    def renyi(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        law = self._beside(other, Space(((self.ORDER, Reals(sp.S.Zero)),)))
        ratio = exponential((1 - self.ORDER) * (self.log_density.xreplace(other) - self.log_density))
        return sp.log(law.expectation(ratio)) / (self.ORDER - 1)

    @staticmethod
    def _shortened(expr: sp.Expr, region: Region) -> sp.Expr:
        return expr if expr.has(sp.Integral, sp.Sum, sp.Piecewise) else tidy(expr, region)


def _log_by_cases(expr: sp.Expr, region: Region) -> sp.Expr:
    if not isinstance(expr, sp.Piecewise):
        return log_as_written(expr, region)
    cases = []
    for value, where in expr.args:
        cases.append((log_as_written(value, region.where(where)), where))
        region = region if where is sp.true else region.where(~where)
    return sp.Piecewise(*cases)


def _jumps(density: sp.Expr, x: sp.Symbol, place: sp.Expr, at: Balls) -> bool:
    """Whether the gap across the place keeps its size on a closer look, as that of a cusp does not."""
    value, middle = compiled(density), compiled(place)(at)
    far, near = (value({**at, x: middle + step}) - value({**at, x: middle - step}) for step in _STEPS)
    return bool(abs(far - near) < abs(near) * 1e-6)


@lru_cache(maxsize=16)
def law_of_model(split: Split) -> ModelLaw:
    return ModelLaw(split)
