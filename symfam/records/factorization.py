"""The records that factoring hands on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.bilinear import block_size
from symfam.algebra.steps import Statement, Step, say, say_point
from symfam.records.density import Density

Kind = Literal["full", "curved", "support-varies", "not-exponential", "undecided"]


@dataclass(frozen=True)
class Relation:
    """An affine relation that was used to shorten the representation: `dependent` equals `combination`."""

    among: Literal["statistics", "coefficients"]
    dependent: sp.Expr
    combination: sp.Expr
    like_terms: bool = False
    """Whether it only gathers terms with one coefficient, as in a x + 2 a y, which is no redundancy."""


@dataclass(frozen=True)
class Factorization:
    """log f = log_h + <eta, T> - offset on the support, with T and eta minimal.

    T and eta are tuples of blocks, paired by the real inner product; a real number is a block of one coordinate.
    `offset` is B(theta) only if the density as given is normalized. `steps` is one chain of equalities, from the
    logarithm of the density to that form. `rank` is the dimension of eta(Theta); it may name sizes, as the order may.
    """

    density: Density
    support: Space
    h: sp.Expr
    log_h: sp.Expr
    T: tuple[sp.Expr, ...]
    eta: tuple[sp.Expr, ...]
    offset: sp.Expr
    rank: int | sp.Expr
    relations: tuple[Relation, ...]
    steps: tuple[Step, ...]
    constrained: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    """Each block of which the support holds some coordinates constant, with their number. Their coefficients are zero.
    One such coordinate is the last entry of a matrix, and more are its diagonal."""
    assumed: sp.Basic = sp.true
    """The sizes for which the blocks are minimal."""
    general: "tuple[Factorization, dict[sp.Expr, sp.Expr]] | None" = None
    """Where sizes are large numbers: the factorization with symbols in their place, and the value of each."""

    masked: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    """Each block in which a known mask holds further coefficients at zero, with their number."""
    lower_at: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    """Values of the constants at which the order seems lower, if any were found."""

    @property
    def remarks(self) -> list[Statement]:
        """What a statement of the order must add."""
        if not self.lower_at:
            return []
        opening = say("The stated order is the largest that the constants allow; it seems to be lower at")
        return [(opening + say_point(dict(self.lower_at))).ended()]

    @cached_property
    def sizes(self) -> tuple[sp.Expr, ...]:
        """The number of free real coordinates of each block."""
        idle = dict(self.constrained), dict(self.masked)
        return tuple(block_size(block) - sum(counts.get(block, 0) for counts in idle) for block in self.T)

    @cached_property
    def order(self) -> int | sp.Expr:
        order = sp.Add(*self.sizes)
        return int(order) if order.is_Integer else order

    @property
    def kind(self) -> Kind:
        return "full" if sp.expand(self.rank - self.order) == 0 else "curved"

    @property
    def log_density(self) -> sp.Expr:
        """The logarithm before anything is multiplied out: the form to compute with."""
        return self.steps[0].after

    @property
    def whole_steps(self) -> set[sp.Expr]:
        """The steps of the density that were not written as cases, and so have their own value at the jump."""
        steps = self.log_density.atoms(sp.sign, sp.Heaviside)
        return {step for step in steps if not step.has(*self.density.held)}

    def kernel(self, natural: Sequence[sp.Expr]) -> sp.Expr:
        """log h + natural . T"""
        return self.log_h + sp.Add(*map(sp.Mul, natural, self.T))


@dataclass(frozen=True)
class Classification:
    """A verdict with its argument. The two positive kinds have an `order`, and a `factorization`
    unless that order grows with a constant, as for a table on 0..n.

    `unproved` has the claims that rest on numerical evidence. `steps` lead from the logarithm of the density
    to the term that does not separate, where there is one.
    """

    density: Density
    kind: Kind
    reason: Statement
    factorization: Factorization | None = None
    fix: tuple[tuple[sp.Symbol, ...], ...] = ()
    steps: tuple[Step, ...] = ()
    order: int | sp.Expr | None = None
    unproved: tuple[Statement, ...] = ()
