"""The records of an integral over arrays."""

from dataclasses import dataclass, field

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Space
from symfam.algebra.steps import Statement
from symfam.records.derivation import Derivation


@dataclass(frozen=True)
class EntryLaw:
    """The scalar family of one entry, and what its natural parameters and its constants stand for."""

    derivation: Derivation
    meaning: dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Link:
    """One variable, integrated out with the later ones held fixed, and its law given those.

    | law | arguments |
    |---|---|
    | normal | mean, precision of the rows, precision of the columns |
    | improper_normal | mean, variance, pseudo-variance |
    | wishart, inverse_wishart | a, R: the density is det(X)^(a - (d + 1)/2) exp(-trace(R X)), for X or its inverse |
    | dirichlet | concentrations, by rows |
    | sticks | a, b of the beta shares |
    | multinomial | n, probabilities |
    | sphere | the coefficient of x |
    | entries | none: see `entries` |
    | change | the variable, as a function of the `new` ones, which are integrated next |

    `log_integral` is what is left of the log-kernel. `means` holds conditional expectations of statistics.
    `variance` is the conditional covariance matrix of a vector, and otherwise the variance of each entry.
    """

    variable: sp.Symbol
    law: str
    arguments: tuple[sp.Expr, ...]
    rule: Statement
    log_integral: sp.Expr
    conditions: tuple[Boolean, ...] = ()
    means: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    variance: sp.Expr | None = None
    entries: EntryLaw | None = None
    new: Space = field(default_factory=Space)
