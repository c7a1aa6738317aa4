"""A derived family, as users see it: the records of the stages, in the caller's own symbols."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import ModuleType
from typing import Any

import sympy as sp

from symfam.algebra.arrays.display import to_public
from symfam.algebra.arrays.domains import ArrayDomain, has_arrays
from symfam.algebra.arrays.nodes import is_scalar
from symfam.algebra.arrays.rules import renamed
from symfam.algebra.claims import caveats
from symfam.algebra.domains import Space
from symfam.engine import TIMEOUT, guarded, limited
from symfam.errors import InputError
from symfam.inference.methods import Buildable
from symfam.partition import Moments
from symfam.reading.matrices import Lowering
from symfam.verdict import Folder, Presented


def _field(doc: str, read: Callable[[Any], Any]) -> Any:
    """An attribute that is worked out on first use, within the time limit."""
    attribute = cached_property(lambda family: family._worked_out(lambda: read(family)))
    attribute.__doc__ = doc
    return attribute


class Family(Buildable, Presented):
    """The exponential family h(x) exp(eta . T(x) - A(eta)) that `symfam.derive` found.

    With vectors, matrices or complex numbers, `T`, `eta`, `natural` and `mean_T` are tuples of blocks, and `cov_T` and
    `fisher` tuples of rows of blocks.
    """

    name = _field("The name that it was given, if any.", lambda f: f._density.name)
    density = _field("The density as it was read.", lambda f: f._density.expression)
    variables = _field("The symbols of the observation.", lambda f: f._density.variables.symbols)
    parameters = _field("The user's parameters, theta.", lambda f: f._density.parameters.symbols)
    constants = _field("The known quantities.", lambda f: f._density.constants.symbols)
    natural = _field("The symbols of the natural parameters.", lambda f: f._derivation.natural)

    kind = _field('"full" if eta(Theta) has interior, and otherwise "curved".', lambda f: f._factorization.kind)
    order = _field("The dimension of a minimal representation.", lambda f: f._factorization.order)
    normalized = _field("Whether the density as given integrates to one.", lambda f: f._derivation.normalized)
    regular = _field("Whether the natural space is open.", lambda f: f._derivation.regular)
    identifiable = _field(
        "Whether theta -> eta is one to one; None if undecided.", lambda f: f._derivation.identifiable
    )
    proved = _field("Whether every claim of the derivation is proved.", lambda f: not f.unproved)
    unproved = _field("The claims that rest on numerical evidence.", lambda f: tuple(map(str, f._derivation.unproved)))
    minimal = _field("Whether the density as written was minimal; T and eta always are.", lambda f: not f.relations)
    relations = _field(
        "The affine relations that were removed to make T and eta minimal.",
        lambda f: tuple(sp.Eq(r.dependent, r.combination, evaluate=False) for r in f._factorization.relations),
    )
    constraints = _field(
        "Expressions in `natural` that vanish on a curved family.", lambda f: f._derivation.constraints
    )

    h = _field("The base measure.", lambda f: f._factorization.h)
    T = _field("A minimal sufficient statistic.", lambda f: f._factorization.T)
    eta = _field("The natural parameters, in the user's.", lambda f: f._factorization.eta)
    inverse = _field("The user's parameters in the natural ones, or None.", lambda f: f._derivation.inverse)
    B = _field("A(eta(theta)).", lambda f: f._derivation.B)
    A = _field("The log-partition function, on the whole natural space.", lambda f: f._derivation.A)
    natural_space = _field("Where A is finite.", lambda f: f._derivation.natural_space)
    log_mass = _field("The logarithm of the integral of the density as given.", lambda f: f._derivation.log_mass)

    mean_T = _field("E[T], the gradient of A.", lambda f: f.moments.mean_T)
    cov_T = _field("Cov[T], the Hessian of A.", lambda f: f.moments.cov_T)
    directions = _field("The V_j at which `cov_T` gives a block that is a linear map.", lambda f: f.moments.directions)
    mean = _field("E[X], in the user's parameters.", lambda f: f.moments.mean)
    variance = _field("Var[X], or the covariance matrix of several variables.", lambda f: f.moments.variance)
    entropy = _field("The entropy in nats, in the user's parameters.", lambda f: f.moments.entropy)
    fisher = _field("The Fisher information in the user's parameters.", lambda f: f.moments.fisher)

    def __init__(self, moments: Moments, timeout: float | None = TIMEOUT) -> None:
        self.moments, self.timeout = moments, timeout
        self._derivation = moments.derivation
        self._factorization = self._derivation.factorization
        self._density = self._factorization.density

    def __reduce__(self) -> tuple[Any, ...]:
        from symfam.storage import records_of, statement_of, stored

        return stored(self, **statement_of(self.moments), records=records_of(self.moments))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of 0.1.0 has a state. Its records rest on sample points, so they must not be used."""
        from symfam.storage import derived_again, statement_of

        if type(self) is Family:
            Family.__init__(self, derived_again(**statement_of(self.moments), timeout=self.timeout), self.timeout)
        vars(self).update(state)

    @property
    def _subject(self) -> Moments:
        return self.moments

    @property
    def support(self) -> sp.Basic:
        """Where the density is positive."""
        return self._membership(self._factorization.support)

    @property
    def parameter_space(self) -> sp.Basic:
        """The parameters, among those declared, that give a member of the family."""
        return self._membership(self._derivation.parameters)

    def cumulant(self, *indices: int) -> sp.Expr:
        """The joint cumulant of the statistics with these zero-based indices, in `natural`."""
        return self._worked_out(lambda: self.moments.cumulant(*indices))

    def moment(self, *indices: int) -> sp.Expr:
        """The mean of the product of the statistics with these zero-based indices, in `natural`."""
        return self._worked_out(lambda: self.moments.moment(*indices))

    def in_parameters(self, expr: Any) -> Any:
        """An expression or matrix in `natural`, rewritten in the user's parameters."""
        if isinstance(expr, tuple):
            return tuple(map(self.in_parameters, expr))
        private = self._incoming(expr)
        return self._worked_out(lambda: self.moments.in_parameters(private))

    def expectation(self, function: Any) -> sp.Expr:
        """The mean of an expression in the variables, in the user's parameters."""
        private = self._incoming(function)
        return self._worked_out(lambda: self.moments.expectation(private))

    def kl(self, other: Mapping[Any, Any]) -> sp.Expr:
        """The Kullback-Leibler divergence to the member with the parameters of `other`; any left out are shared."""
        own = {symbol.name: symbol for symbol in self._density.parameters.symbols}
        if unknown := [str(key) for key in other if str(key) not in own]:
            raise InputError(f"{unknown[0]} is not a parameter of this family, whose parameters are {', '.join(own)}.")
        values = {own[str(key)]: _value(own[str(key)], value) for key, value in other.items()}
        if not self._has_arrays:
            return self._worked_out(lambda: self.moments.kl(values))
        # The matrix algebra works on symbols, so the values are bound to the result.
        copies = {theta: renamed(theta, f"_other_{theta.name}") for theta in values}
        bound = dict(self._density.public) | {copies[theta]: value for theta, value in values.items()}
        return to_public(guarded(lambda: self.moments.kl(copies), self.timeout), bound)

    def to_numpy(
        self, only: Sequence[str] | str | None = None, *, templates: Folder = None, plain: bool = False
    ) -> str:
        """The source of a standalone NumPy module, or of just the named functions.

        A `plain` one has the closed forms alone, in float64, with no fallback to more digits.
        """
        from symfam.codegen import render_module

        return limited(lambda: render_module(self.moments, only, templates, plain), self.timeout)

    def numeric(self) -> ModuleType:
        """The module of `to_numpy`, imported."""
        return self._module

    @cached_property
    def _module(self) -> ModuleType:
        from symfam.codegen import load_module

        return load_module(self.to_numpy())

    def summarize(self, *x: Any, weights: Any = None, **constants: Any) -> Any:
        """A small summary of the data that adds up across chunks; the data may be Dask collections."""
        from symfam.adapters.chunks import summarize

        return summarize(self, *x, weights=weights, **constants)

    def fit(self, *x: Any, weights: Any = None, **constants: Any) -> Any:
        """The maximum-likelihood member, with standard errors; the data may be Dask collections."""
        from symfam.adapters.chunks import fit

        return fit(self, *x, weights=weights, **constants)

    def to_scipy(self) -> Any:
        """A SciPy distribution, to be called with the parameters and constants as keywords."""
        from symfam.adapters.scipy import to_scipy

        if self._has_arrays:
            raise InputError("SciPy's distribution classes are for one scalar variable. Use numeric() for arrays.")
        return to_scipy(self)

    def plot(self, members: Sequence[Mapping[str, float]] | None = None) -> Any:
        """A matplotlib figure of some members and of A."""
        from symfam.report import plot

        return plot(self.moments, members)

    def __repr__(self) -> str:
        title = f"Family {self.name}" if self.name else "Family"
        kind = "full rank" if self.kind == "full" else self.kind
        rows = {"h": self.h, "T": self.T, "eta": self.eta, "A": self.A, "natural space": self.natural_space}
        lines = [*(f"{key} = {value}" for key, value in rows.items()), *caveats(self._derivation.unproved)]
        return f"{title}: {kind}, order {self.order}" + "".join(f"\n  {line}" for line in lines)

    @property
    def _has_arrays(self) -> bool:
        return has_arrays(self._density.space)

    def _worked_out(self, work: Callable[[], Any]) -> Any:
        return self._outgoing(guarded(work, self.timeout))

    def _outgoing(self, value: Any) -> Any:
        """In the caller's symbols."""
        if isinstance(value, tuple):
            return tuple(map(self._outgoing, value))
        if self._has_arrays and isinstance(value, sp.Basic) and not isinstance(value, sp.MatrixBase):
            return to_public(value, dict(self._density.public))
        if isinstance(value, sp.Eq):
            return sp.Eq(*map(self._outgoing, value.args), evaluate=False) if self._density.public else value
        return value.xreplace(dict(self._density.public)) if isinstance(value, sp.Basic) else value

    def _incoming(self, value: Any) -> Any:
        """In the private symbols. A symbol is known by its name, whatever its assumptions."""
        expr, symbols = _expression(value), (*self._density.space.symbols, *self._derivation.natural)
        own = {symbol.name: symbol for symbol in symbols}
        used = (expr.free_symbols - expr.atoms(sp.Indexed)) | expr.atoms(sp.IndexedBase)
        if any(symbol.name not in own for symbol in used):
            own |= {symbol.name: symbol for symbol in self.moments.directions}
        if strangers := sorted(symbol.name for symbol in used if symbol.name not in own):
            raise InputError(f"{strangers[0]} is not a symbol of this family, whose symbols are {', '.join(own)}.")
        if not self._has_arrays:
            return expr.xreplace({symbol: own[symbol.name] for symbol in used})
        known = {symbol: own[symbol.name] for symbol in used | expr.atoms(sp.Symbol) if symbol.name in own}
        return Lowering(known, expr).scalar(expr)

    def _membership(self, space: Space) -> sp.Basic:
        if not self._has_arrays:
            return space.as_boolean(dict(self._density.public))
        arrays = {symbol: domain for symbol, domain in space.entries if isinstance(domain, ArrayDomain)}
        scalars = Space(space.only(set(space.symbols) - set(arrays)).entries).as_boolean()
        return self._outgoing(sp.And(scalars, space.condition, *(domain.contains(s) for s, domain in arrays.items())))


def _value(symbol: sp.Symbol, value: Any) -> sp.Basic:
    return _expression(value) if is_scalar(symbol) or isinstance(value, sp.Basic) else sp.ImmutableMatrix(value)


def _expression(value: Any) -> sp.Basic:
    try:
        return sp.sympify(value, strict=True)
    except sp.SympifyError:
        raise InputError(f"Expected a number or a SymPy expression; got {value!r}.") from None
