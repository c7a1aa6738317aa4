"""A derived family, as users see it: the records of the stages, in the caller's own symbols."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.matrix.conditions import Converges
from symfam.algebra.matrix.domains import has_arrays
from symfam.api.formulas import expression
from symfam.api.generating import Generating
from symfam.api.stated import Stated, field
from symfam.constructions.derived import Derived, Origin
from symfam.constructions.model import Modelled
from symfam.engine.partition import Moments
from symfam.engine.partition.distribution import FamilyLaw, law_of
from symfam.engine.run import guarded
from symfam.errors import InputError, SymfamError
from symfam.reading.public_symbols import in_private_symbols, membership, named_symbols

if TYPE_CHECKING:
    from symfam.inference.conjugate.model import Conjugate
    from symfam.inference.glm.formulas import GLM
    from symfam.inference.online.learner import Learner

Method = TypeVar("Method", bound=Callable[..., Any])


def _in_time(method: Method) -> Method:
    """A method all of whose work, the reading of its arguments too, is under the family's time limit."""

    @wraps(method)
    def limited_method(family: Family, /, *args: Any, **kwargs: Any) -> Any:
        return guarded(lambda: method(family, *args, **kwargs), family.timeout)

    return cast("Method", limited_method)


class Family(Stated, Generating):
    """The exponential family h(x) exp(eta . T(x) - A(eta)) that `symfam.derive` found.

    With vectors, matrices or complex numbers, `T`, `eta`, `natural` and `mean_T` are tuples of blocks, and `cov_T` and
    `fisher` tuples of rows of blocks.
    """

    _record: Derived

    natural = field("The symbols of the natural parameters.", lambda f: f._derivation.natural)

    kind = field('"full" if eta(Theta) has interior, and otherwise "curved".', lambda f: f._factorization.kind)
    order = field("The dimension of a minimal representation.", lambda f: f._factorization.order)
    regular = field("Whether the natural space is open; None if undecided.", lambda f: f._derivation.regular)
    identifiable = field("Whether theta -> eta is one to one; None if undecided.", lambda f: f._derivation.identifiable)
    minimal = field(
        "Whether the density as written was minimal; T and eta always are.",
        lambda f: all(r.like_terms for r in f._factorization.relations),
    )
    relations = field(
        "The affine relations that were removed to make T and eta minimal.",
        lambda f: tuple(
            sp.Eq(r.dependent, r.combination, evaluate=False)
            for r in f._factorization.relations
            if r.dependent != r.combination
        ),
    )
    constraints = field("Expressions in `natural` that vanish on a curved family.", lambda f: f._derivation.constraints)

    h = field("The base measure.", lambda f: f._factorization.h)
    T = field("A minimal sufficient statistic.", lambda f: f._factorization.T)
    eta = field("The natural parameters, in the user's.", lambda f: f._factorization.eta)
    inverse = field("The user's parameters in the natural ones, or None.", lambda f: f._derivation.inverse)
    B = field("A(eta(theta)).", lambda f: f._derivation.B)
    A = field("The log-partition function, on the whole natural space.", lambda f: f._derivation.A)
    natural_space = field("Where A is finite.", lambda f: f._derivation.natural_space)
    log_mass = field("The logarithm of the integral of the density as given.", lambda f: f._derivation.log_mass)

    mean_T = field("E[T], the gradient of A.", lambda f: f._as_matrix(f.moments.mean_T))
    cov_T = field("Cov[T], the Hessian of A.", lambda f: f._as_matrix(f.moments.cov_T))
    directions = field("The V_j at which `cov_T` gives a block that is a linear map.", lambda f: f.moments.directions)
    mean = field("E[X], in the user's parameters.", lambda f: f._of_X.mean)
    variance = field("Var[X], or the covariance matrix of several variables.", lambda f: f._of_X.variance)
    entropy = field("The entropy in nats, in the user's parameters.", lambda f: f.moments.entropy)
    fisher = field("The Fisher information in the user's parameters.", lambda f: f._as_matrix(f.moments.fisher))
    pdf = field("The normalized density, on its support.", lambda f: f._pdf())

    def __init__(self, record: Derived) -> None:
        self._record, self._derivation, self._factorization = record, record.single.derivation, record.factorization
        self._part, self._density = record, record.factorization.density

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of 0.1.0 has a state, which holds the family's history."""
        from symfam.api.storage import restored_origin

        self._record.origin = restored_origin(state.get("origin"))

    @property
    def moments(self) -> Moments:
        return self._record.moments

    @property
    def origin(self) -> Origin | None:
        return self._record.origin

    @property
    def support(self) -> sp.Basic:
        """Where the density is positive."""
        return membership(self._factorization.support, self._density)

    @property
    def parameter_space(self) -> sp.Basic:
        """The parameters, among those declared, that give a member of the family."""
        known = membership(self._derivation.parameters, self._density)
        return known & Converges(self.B) if isinstance(self._derivation.natural_space, Converges) else known

    def cumulant(self, *indices: int) -> sp.Expr:
        """The joint cumulant of the statistics with these zero-based indices, in `natural`."""
        return self._record.worked_out(lambda: self.moments.cumulant(*indices))

    def moment(self, *indices: int) -> sp.Expr:
        """The mean of the product of the statistics with these zero-based indices, in `natural`."""
        return self._record.worked_out(lambda: self.moments.moment(*indices))

    def in_parameters(self, expr: Any) -> Any:
        """An expression or matrix in `natural`, rewritten in the user's parameters."""
        if isinstance(expr, tuple):
            return tuple(map(self.in_parameters, expr))
        private = self._incoming(expr)
        return self._record.worked_out(lambda: self.moments.in_parameters(private))

    def expectation(self, function: Any) -> sp.Expr:
        """The mean of an expression in the variables, in the user's parameters."""
        if not has_arrays(self._density.space):
            return super().expectation(function)
        private = self._incoming(self._argument(function) if isinstance(function, str) else function)
        return self._record.worked_out(lambda: self.moments.expectation(private))

    def summarize(self, *x: Any, weights: Any = None, **constants: Any) -> Any:
        """A small summary of the data that adds up across chunks; the data may be Dask collections."""
        from symfam.adapters.chunks import summarize

        return summarize(self, *x, weights=weights, **constants)

    def fit(self, *x: Any, weights: Any = None, **options: Any) -> Any:
        """The maximum-likelihood member, with standard errors; the data may be Dask collections.

        The options are the constants, each one number or one for each observation; and for incomplete data, `event`
        (false where the value only exceeds x), `upper` (it lies in (x, upper]) and `entry` (it had to exceed that).
        With `method="score"` or `"pseudolikelihood"` the estimate needs no A. A matrix of `weights` gives one fit for
        each column.
        """
        from symfam.adapters.chunks import fit

        return (options and self._fit_rows(x, weights, options)) or fit(self, *x, weights=weights, **options)

    def plot(self, members: Sequence[Mapping[str, float]] | None = None) -> Any:
        """A matplotlib figure of some members and of A."""
        from symfam.report import plot

        return plot(self.moments, members)

    # What builds on the family. Each method imports its module when it is called, since most runs need none.

    @_in_time
    def given(self, /, **values: Any) -> Family:
        """The family with some parameters or constants set.

        A value is a number, or a formula in the other symbols. A name, such as the parameter's own, is a constant.
        """
        from symfam.constructions.given import given

        return published(given(self._record, values))

    @_in_time
    def truncate(self, domain: Any, constants: Any = None) -> Family:
        """The family on a part of its support. With several variables, give a mapping from variable to domain."""
        from symfam.constructions.truncate import truncate

        return published(truncate(self._record, domain, constants))

    @_in_time
    def tilt(self, *statistics: Any) -> Family:
        """The density times exp(theta . statistics), with theta, or theta1, theta2, ..., as further parameters."""
        from symfam.constructions.tilt import tilt

        return published(tilt(self._record, statistics))

    @_in_time
    def iid(self, n: Any) -> Family:
        """The family of a sample of n independent draws; n is a number, a symbol or a name."""
        from symfam.constructions.iid import iid

        return published(iid(self._record, n))

    @_in_time
    def statistic(self) -> Family:
        """The law of T, as a family in t, or t1, t2, ...; `Undecided` where no closed form is found."""
        from symfam.constructions.statistic import statistic

        return published(statistic(self._record))

    @_in_time
    def conjugate(self, prior: Any = None) -> Conjugate:
        """The conjugate prior; or, given a family, its name or a formula, that prior with the proof that it is one."""
        from symfam.inference.conjugate.priors import conjugate

        return conjugate(self._record, prior._record if isinstance(prior, Family) else prior, published)

    @precisely
    def learner(self, start: Mapping[str, Any] | None = None, weight: float = 1.0, /, **constants: Any) -> Learner:
        """An online learner that predicts with the maximum-likelihood member of the data so far.

        They are smoothed by `weight` imaginary observations from the member with the parameters `start`.
        """
        from symfam.inference.online.plug_in import plug_in_learner

        return plug_in_learner(self._record, start, weight, constants)

    @_in_time
    def glm(self) -> GLM:
        """The canonical link, variance function and unit deviance, where the observation is the statistic."""
        from symfam.inference.glm.formulas import GLM

        return GLM(self._record)

    @precisely
    def to_statsmodels(self, link: Any = None, **constants: Any) -> Any:
        """A `family=` argument for `statsmodels.api.GLM`, by default with the canonical link."""
        glm = self.glm()
        try:
            from symfam.inference.glm.regression import statsmodels_family
        except ModuleNotFoundError as missing:
            raise SymfamError(f"to_statsmodels needs {missing.name}: pip install 'symfam[statsmodels]'.") from missing
        return statsmodels_family(glm, link, constants)

    def __repr__(self) -> str:
        title = f"Family {self.name}" if self.name else "Family"
        kind = "full rank" if self.kind == "full" else self.kind
        rows = {"h": self.h, "T": self.T, "eta": self.eta, "A": self.A, "natural space": self.natural_space}
        notes = *self._derivation.remarks, *caveats(self._derivation.unproved)
        lines = [*(f"{key} = {value}" for key, value in rows.items()), *notes]
        return f"{title}: {kind}, order {self.order}" + "".join(f"\n  {line}" for line in lines)

    @property
    def _subject(self) -> Moments:
        return self._record.reported

    @cached_property
    def _modelled(self) -> Modelled:
        return Modelled.of_family(self._record)

    def _divergence(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        return self.moments.kl(other)

    @cached_property
    def _scalar_law(self) -> FamilyLaw:
        return law_of(self.moments)

    @property
    def _of_X(self) -> Any:
        """What gives the mean and the variance. Only the law has cases for special values of the constants."""
        density = self._density
        return self._scalar_law if density.constants.entries and not has_arrays(density.space) else self.moments

    def _as_matrix(self, blocks: tuple[Any, ...]) -> Any:
        return blocks if has_arrays(self._density.space) else sp.ImmutableMatrix(blocks)

    def _pdf(self) -> sp.Expr:
        if has_arrays(self._density.space):
            return self._density.expression * sp.exp(-self._record.count * self._derivation.log_mass)
        return self._law.pdf

    def _sections(self) -> list[Any]:
        from symfam.inference.overview import overview

        return [*(replace(section, name="origin") for section in self._record.history), overview(self._record)]

    def _incoming(self, value: Any) -> Any:
        """A caller's expression, in the private symbols."""
        expr = expression(value)
        own = {symbol.name: symbol for symbol in (*self._density.space.symbols, *self._derivation.natural)}
        names = {symbol.name for symbol in named_symbols(expr)}
        if names - own.keys():
            own |= {symbol.name: symbol for symbol in self.moments.directions}
        if strangers := sorted(names - own.keys()):
            raise InputError(f"{strangers[0]} is not a symbol of this family, whose symbols are {', '.join(own)}.")
        return in_private_symbols(expr, self._density, own)


def _scaled(name: str) -> Any:
    return cached_property(lambda sample: sample._times(getattr(sample._single, name)))


class _IndependentCopies(Family):
    """The family of independent copies, whose formulas are those of one draw times their count."""

    A, B, log_mass, mean_T, cov_T = map(_scaled, ("A", "B", "log_mass", "mean_T", "cov_T"))
    entropy, fisher = map(_scaled, ("entropy", "fisher"))

    def __init__(self, record: Derived) -> None:
        super().__init__(record)
        self._single, self._count = published(record.single), record.count

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._times(self._single.cumulant(*indices))

    def kl(self, other: Mapping[Any, Any]) -> sp.Expr:
        return self._times(self._single.kl(other))

    def cross_entropy(self, other: Mapping[Any, Any]) -> sp.Expr:
        return self._times(self._single.cross_entropy(other))

    def renyi(self, other: Mapping[Any, Any], order: Any) -> sp.Expr:
        return self._times(self._single.renyi(other, order))

    @cached_property
    def jeffreys(self) -> sp.Expr:
        return self._record.outgoing(self._count ** sp.Rational(len(self.parameters), 2)) * self._single.jeffreys

    def in_parameters(self, expr: Any) -> Any:
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.in_parameters)
        private = self._incoming(expr)
        if not private.has(self._count) or self._count.is_number:
            return self._single.in_parameters(private)
        if not (each := private / self._count).has(self._count):
            return self._times(self._single.in_parameters(each))
        eta = dict(zip(self._derivation.natural, self._factorization.eta, strict=True))
        return self._record.outgoing(private.xreplace(eta))

    def _times(self, value: Any) -> Any:
        return self._record.outgoing(self._count) * value


def published(record: Derived) -> Family:
    """The user's view of a record."""
    return Family(record) if record.single is record else _IndependentCopies(record)


def migrate(data: bytes) -> Any:
    """The object that this or an earlier release pickled into these bytes. As with `pickle`, trust their source."""
    from symfam.api.models import Model
    from symfam.api.storage import opened

    found = opened(data, published)
    return Model(found) if isinstance(found, Modelled) else found


migrate.__module__ = "symfam"  # The one name that the pickle of a family holds.
