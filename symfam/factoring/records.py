"""The records that factoring hands on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.steps import Statement, Step
from symfam.reading.density import Density

Kind = Literal["full", "curved", "support-varies", "not-exponential", "undecided"]


@dataclass(frozen=True)
class Relation:
    """An affine relation that was used to shorten the representation: `dependent` equals `combination`."""

    among: Literal["statistics", "coefficients"]
    dependent: sp.Expr
    combination: sp.Expr


@dataclass(frozen=True)
class Factorization:
    """log f = log_h + eta . T - offset on the support, with T and eta minimal.

    `offset` is B(theta) only if the density as given is normalized. `steps` is one chain of equalities, from the
    logarithm of the density to that form. `rank` is the dimension of eta(Theta).
    """

    density: Density
    support: Space
    h: sp.Expr
    log_h: sp.Expr
    T: tuple[sp.Expr, ...]
    eta: tuple[sp.Expr, ...]
    offset: sp.Expr
    rank: int
    relations: tuple[Relation, ...]
    steps: tuple[Step, ...]

    @property
    def order(self) -> int:
        return len(self.T)

    @property
    def kind(self) -> Kind:
        return "full" if self.rank == self.order else "curved"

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
