"""The records that the partition stage hands to code generation, reports and inference."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Space
from symfam.algebra.matrix.nodes import LogIntegral
from symfam.algebra.steps import Statement, Step
from symfam.records.factorization import Factorization

Method = Literal["finite sum", "table", "normalizer", "elimination", "unevaluated"]

U = sp.Dummy("u", dummy_index=1, real=True)
"""The variable of a standard law, and of the table of integrals. Its index lets another process read a stored law."""


@dataclass(frozen=True)
class StandardLaw:
    """`to_standard`, a monotone function of the variable, has the law `name` with these `arguments`.

    | name | arguments | U has density or mass proportional to |
    |---|---|---|
    | normal | mean, sd | |
    | truncated_normal | mean, sd, lower, upper | holds only where sd is real and finite |
    | gamma | shape, rate | u^(shape - 1) exp(-rate u) |
    | truncated_exponential | slope, lower, upper | exp(slope u), for any real slope |
    | beta, beta_prime | a, b | u^(a - 1) (1 - u)^(b - 1), and u^(a - 1) (1 + u)^(-a - b) |
    | generalized_inverse_gaussian | p, a, b | u^(p - 1) exp(-(a u + b/u)/2) |
    | von_mises | location, concentration, lower | on (lower, lower + 2 pi) |
    | poisson | mean | |
    | binomial | n, p | |
    | negative_binomial | r, q | gamma(u + r) q^u / u!, on 0, 1, ... |
    | log_series | q | q^u / u, on 1, 2, ... |
    | zeta | s | u^-s, on 1, 2, ... |

    `from_standard` is the inverse map, in `U`. The arguments name natural parameters, constants and the variables
    that come earlier in the chain.
    """

    name: str
    arguments: tuple[sp.Expr, ...]
    to_standard: sp.Expr
    from_standard: sp.Expr
    increasing: bool


@dataclass(frozen=True)
class ArrayLaw:
    """The law of a whole array or complex number.

    | name | arguments |
    |---|---|
    | normal | mean, precision of the rows, precision of the columns |
    | improper_normal | mean, variance, pseudo-variance |
    | wishart, inverse_wishart | a, R: the density is det(X)^(a - (d + 1)/2) exp(-trace(R X)), for X or its inverse |
    | dirichlet | concentrations, by rows |
    | correlations | a: the density is det(X)^(a - (d + 1)/2) |
    | symmetric_normal | mean, precision of an entry on the diagonal |
    | sticks | a, b of the beta shares |
    | multinomial | n, probabilities, by rows |
    | sphere | the coefficient of x |

    `means` holds the expectations of statistics. `variance` is the covariance matrix of a vector, and otherwise the
    variance of each entry.
    """

    name: str
    arguments: tuple[sp.Expr, ...]
    means: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    variance: sp.Expr | None = None


@dataclass(frozen=True)
class EntryLaw:
    """Independent entries: the scalar family of one, and what its natural parameters and its constants stand for."""

    derivation: Derivation
    meaning: dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class ChangeOfVariable:
    """The variable is this `value`, a function of the `new` ones, which come before it in the chain."""

    value: sp.Expr
    new: Space


@dataclass(frozen=True)
class Reduction:
    """How A is computed for arrays, where it has no closed form. It is `offset` plus the A of another law, whose
    natural parameters are the `arguments`. Both are affine in eta, and each argument has the shape of its `model`.

    | name | the other law |
    |---|---|
    | sphere | has the statistics x and x x* on a sphere |
    | simplex | has the statistics x and log(x) on a simplex |
    | listing | is the family itself, whose states are finitely many |
    | entries | is that of `scalars`, for each entry of x |
    | coordinates | is that of `scalars`, of which `place` makes the entries of the variables |
    | axis | is that of `scalars`, of which `place` makes the part of x along `axis`, and the square of the rest |

    `log_volume` is the logarithm of the volume element in the variables of `scalars`.
    """

    name: str
    offset: sp.Expr = sp.S.Zero
    arguments: tuple[sp.Expr, ...] = ()
    models: tuple[sp.Expr, ...] = ()
    scalars: EntryLaw | None = None
    place: tuple[sp.Expr, ...] = ()
    log_volume: sp.Expr = sp.S.Zero
    axis: sp.Expr = sp.S.Zero


@dataclass(frozen=True)
class Evaluated:
    """The logarithm of an integral over one variable, the equalities that led to it, and the law that it normalizes."""

    value: sp.Expr
    steps: tuple[Step, ...] = ()
    law: StandardLaw | None = None


@dataclass(frozen=True)
class Conditional:
    """One link of the chain rule: the law of `variable` given those before it in the chain.

    `log_kernel` is its log-density up to a term without `variable`: the later variables are integrated out.
    """

    variable: sp.Symbol
    log_kernel: sp.Expr
    law: StandardLaw | ArrayLaw | EntryLaw | ChangeOfVariable | None


@dataclass(frozen=True)
class Face:
    """A part of the natural space, on its boundary or at a removable singularity, where A has a formula of its own.

    If `covered`, the generic formula gives A there too, and only its derivatives fail. The expressions of
    `positive` are positive on the part of the face that lies in the natural space.
    """

    equations: tuple[tuple[sp.Symbol, sp.Expr], ...]
    A: sp.Expr
    covered: bool = False
    positive: tuple[sp.Expr, ...] = ()

    @property
    def stratum(self) -> Stratum:
        return Stratum(self.equations, self.positive)

    @property
    def condition(self) -> Boolean:
        return self.stratum.subspace


@dataclass(frozen=True)
class Requirement:
    """One reason why the integral may diverge, and the condition on the natural parameters under which it does not."""

    reason: Statement
    condition: Boolean


@dataclass(frozen=True)
class Derivation:
    """A factorization with its log-partition function.

    A is `generic_A` except on `faces`, of which the first that applies counts. Where no closed form is known,
    `generic_A` holds an unevaluated `Integral`, `Sum` or `LogIntegral`. `steps` are equalities that evaluate it.
    `log_mass` is the logarithm of the integral of the density as given: zero if it is normalized.
    `parameters` is the declared space, cut down to where the density is integrable.
    `inverse` gives each parameter in the natural ones, where a closed form is known; for a curved family it holds
    on the curve, on which each of `constraints` is zero. `identifiable` is None where it could not be decided.
    `natural` has one symbol for each block of T. By the method of "elimination", each step leads instead from the
    logarithm of the integrand to what is left of it when one variable is integrated out.
    `chain` has the law of each variable given those before it, which is the reverse of the order of integration.
    It is empty for a finite table, and where more than one variable is left in an unevaluated integral.
    """

    factorization: Factorization
    natural: tuple[sp.Symbol, ...]
    generic_A: sp.Expr
    natural_space: Boolean
    requirements: tuple[Requirement, ...]
    regular: bool | None
    method: Method
    steps: tuple[Step, ...]
    chain: tuple[Conditional, ...]
    B: sp.Expr
    log_mass: sp.Expr
    parameters: Space
    inverse: tuple[sp.Expr, ...] | None
    identifiable: bool | None
    faces: tuple[Face, ...] = ()
    constraints: tuple[sp.Expr, ...] = ()
    strata: tuple[Stratum, ...] = ()
    """The natural space in pieces, its interior first, where scalar inequalities describe it."""
    general: Derivation | None = None
    """The derivation of `factorization.general`."""
    unproved: tuple[Statement, ...] = ()
    """The claims that rest on evidence."""
    reduction: Reduction | None = None
    maybe_normalized: bool = False
    """Whether it is open that `log_mass`, which has no closed form, is zero."""
    declared: Space | None = None
    """The space that `parameters` was cut from. A value of a constant that was left out may have members in it."""
    larger_at: tuple[Statement, ...] = ()
    """The closed ends of constants at which the integral is finite beyond `natural_space`."""

    @property
    def remarks(self) -> list[Statement]:
        """What a statement of the result must add."""
        return [*self.factorization.remarks, *self.larger_at]

    @property
    def interior(self) -> Stratum:
        return self.strata[0]

    @property
    def boundary(self) -> tuple[Stratum, ...]:
        return self.strata[1:]

    @property
    def normalized(self) -> bool | None:
        return None if self.maybe_normalized else bool(self.log_mass == 0)

    @property
    def closed_form(self) -> bool:
        return not self.generic_A.has(sp.Integral, sp.Sum, LogIntegral)

    @property
    def A(self) -> sp.Expr:
        special = ((face.A, face.condition) for face in self.faces if not face.covered)
        return sp.Piecewise(*special, (self.generic_A, True))
