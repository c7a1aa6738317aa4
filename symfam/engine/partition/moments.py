"""What follows from A: moments, entropy, information and divergence. Each is worked out when first asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.rules import inner, renamed, substitute
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.engine.partition.expectations import finite_where, may_be_infinite
from symfam.errors import InputError
from symfam.records.derivation import Derivation

Blocks = tuple[sp.Expr, ...]
Rows = tuple[Blocks, ...]


def pairing(left: Iterable[sp.Expr], right: Iterable[sp.Expr]) -> sp.Expr:
    return sp.Add(*(inner(a, b) for a, b in zip(left, right, strict=True)))


class Moments(ABC):
    """A vector is a tuple of blocks, and a matrix a tuple of rows of them. A real number is a block.

    A second derivative between two blocks is a number or a matrix where they are real numbers or vectors. Otherwise
    it is a linear map, and is given by its value at a direction: Cov(T_i, <V_j, T_j>), with V_j from `directions`.
    The abstract methods are those that take the calculus of numbers or that of matrices.
    """

    directions: tuple[sp.Symbol, ...] = ()
    parameter_directions: tuple[sp.Symbol, ...] = ()
    mean_symbols: tuple[sp.Symbol, ...]

    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self.factorization = derivation, derivation.factorization
        self._indices = range(len(self.factorization.T))

    def __reduce__(self) -> tuple[type, tuple[Derivation]]:
        return type(self), (self.derivation,)

    def _checked(self, indices: Sequence[int]) -> tuple[int, ...]:
        if not indices or not all(hasattr(i, "__index__") and i in self._indices for i in indices):
            raise InputError(f"Give one or more indices of T, each from 0 to {self._indices[-1]}; got {indices}.")
        return tuple(map(int, indices))

    # In the natural parameters.

    @abstractmethod
    def cumulant(self, *indices: int) -> sp.Expr:
        """It has the shape of the first block. The k-th index, if its block is an array, is paired with W_k."""

    @abstractmethod
    def moment(self, *indices: int) -> sp.Expr: ...

    @abstractmethod
    def generic_cumulant(self, *indices: int) -> sp.Expr:
        """A block of the mean or of the covariance, off the faces of the natural space."""

    @cached_property
    def mean_T(self) -> Blocks:
        return tuple(map(self.cumulant, self._indices))

    @property
    @abstractmethod
    def cov_T(self) -> Rows: ...

    @property
    @abstractmethod
    def natural_from_mean(self) -> Blocks | None:
        """The inverse of `mean_T`, in `mean_symbols`."""

    # In the user's parameters.

    @abstractmethod
    def in_parameters(self, expr: sp.Basic) -> sp.Basic: ...

    @abstractmethod
    def tidied(self, expr: sp.Expr, further: Space | None = None) -> sp.Expr:
        """A shorter form of an expression in the parameters, and in any `further` symbols."""

    @property
    def parameters_from_natural(self) -> Blocks | None:
        return self.derivation.inverse

    @property
    @abstractmethod
    def parameters_from_mean(self) -> Mapping[sp.Symbol, sp.Expr] | None:
        """The closed form of the maximum likelihood estimate, in `mean_symbols`."""

    @cached_property
    def mean_T_in_parameters(self) -> Blocks:
        return tuple(map(self.in_parameters, self.mean_T))

    @abstractmethod
    def expectation(self, function: sp.Expr) -> sp.Expr: ...

    @property
    @abstractmethod
    def mean(self) -> Any:
        """Of the only variable. Several numbers have a column, and several arrays a block each."""

    @property
    @abstractmethod
    def variance(self) -> Any:
        """Of the only variable. Several numbers have their covariance matrix, and several arrays a block each."""

    @property
    @abstractmethod
    def fisher(self) -> Rows: ...

    @cached_property
    def expected_log_h(self) -> sp.Expr:
        return self.expectation(self.factorization.log_h)

    @cached_property
    def relative_entropy(self) -> sp.Expr:
        """The entropy with respect to h: A - eta . E[T]."""
        return self.derivation.B - pairing(self.factorization.eta, self.mean_T_in_parameters)

    @cached_property
    def entropy(self) -> sp.Expr:
        left, closed = sp.sift(sp.Add.make_args(self.expected_log_h), lambda t: t.has(sp.Integral, sp.Sum), binary=True)
        generic = self.tidied(self.relative_entropy - sp.Add(*closed)) - sp.Add(*left)
        return sp.Piecewise(*self._entropy_on_faces(), (generic, True))

    def _entropy_on_faces(self) -> Sequence[tuple[sp.Expr, sp.Basic]]:
        return ()

    def kl(self, other: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        """The Bregman divergence of A: B' - B - (eta' - eta) . E[T]."""
        copies, B = {theta: renamed(theta, f"{theta.name} other") for theta in other}, self.derivation.B
        steps = (substitute(eta, copies) - eta for eta in self.factorization.eta)
        divergence = substitute(B, copies) - B - sp.Add(*map(_along, steps, self.mean_T_in_parameters))
        divergence = self.tidied(divergence, self.factorization.density.parameters.only(other).xreplace(copies))
        if (infinite := self._infinitely_far(copies)) is not sp.false:
            divergence = sp.Piecewise((sp.oo, infinite), (divergence, True))
        return substitute(divergence, {copies[theta]: value for theta, value in other.items()})

    def _infinitely_far(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Basic:
        """Where a divergence is infinite whose terms may be so with both signs.

        A step into the interior of the natural space has a finite mean only if every statistic has one.
        """
        eta, means, density = self.factorization.eta, self.mean_T_in_parameters, self.factorization.density
        heavy = (own.has(*other) and may_be_infinite(mean) for own, mean in zip(eta, means, strict=True))
        if has_arrays(density.space) or sum(heavy) < 2:
            return sp.false
        pairs = Region(density.constants + density.parameters + density.parameters.only(other).xreplace(other))
        halfway = {s: (own + own.xreplace(other)) / 2 for s, own in zip(self.derivation.natural, eta, strict=True)}
        # In factors, a gap that vanishes along the boundary does so in floats too.
        gaps = (factored(gap.xreplace(halfway)) for gap in self.derivation.interior.positive)
        inside = resolve_condition(sp.And(*(gap > 0 for gap in gaps)), pairs.everywhere)
        finite = list(dict.fromkeys(map(finite_where, means)))
        for condition in tuple(finite):
            rest = [part for part in finite if part != condition]
            finite = rest if pairs.everywhere.where(sp.And(*rest)).truth(condition) else finite
        return inside & ~sp.And(*finite)


def _along(step: sp.Expr, mean: sp.Expr) -> sp.Expr:
    """No step along a statistic adds nothing, even where its mean is infinite."""
    change = inner(step, mean)
    return sp.Piecewise((0, sp.Eq(step, 0)), (change, True)) if mean.has(sp.oo, -sp.oo, sp.nan) else change
