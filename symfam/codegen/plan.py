"""What code generation asks about a family. Where the records of scalars and of arrays differ, that is read here."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.contents import parts_of
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.matrix.conditions import Above, AtLeast, Definite, Mirrored, Whole
from symfam.algebra.matrix.display import with_appends
from symfam.algebra.matrix.domains import ArrayDomain, Complex, Simplex, Sphere, dimensions, has_arrays
from symfam.algebra.matrix.expansion import simplified, vanishes
from symfam.algebra.matrix.nodes import LogIntegral, Vec, shape_of
from symfam.algebra.matrix.rules import renamed, substitute
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.steps import plain
from symfam.codegen.form.formulas import Translator
from symfam.codegen.form.scalars import slow_calls
from symfam.engine.partition.moments import pairing
from symfam.identifiers import Names

_LONGEST_TEXT = 400


def is_closed(expr: sp.Basic) -> bool:
    return not parts_of(expr, (sp.Integral, sp.Sum, LogIntegral))


class Plan:
    """A family is `shaped` if it has arrays or complex numbers. `at_x`, `at_eta` and `at_mu` end in the constants."""

    def __init__(self, moments: Any) -> None:
        self.moments, self.derivation = moments, moments.derivation
        self.factorization = self.derivation.factorization
        self.density = self.factorization.density
        self.variables, self.constants = self.density.variables.symbols, self.density.constants.symbols
        self.parameters, self.natural = self.density.parameters.symbols, self.derivation.natural
        self.theta = (*self.parameters, *self.constants)
        self.at_x, self.at_eta = (*self.variables, *self.constants), (*self.natural, *self.constants)
        self.shaped, self.sizes = has_arrays(self.density.space), dimensions(self.density.space)
        self.order, self.closed_form = (
            self.factorization.order,
            self.derivation.closed_form if self.shaped else self.is_quick(self.derivation.A),
        )
        self.discrete = all(domain.discrete for _, domain in self.factorization.support.entries)
        self.names = Names(self.variables, self.parameters, self.constants)
        self.labels = [getattr(self.density.variables[symbol], "labels", ()) for symbol in self.variables]
        self.translator = self._translator()

    def is_quick(self, expr: sp.Basic) -> bool:
        """Whether it is closed, with no function of the parameters that one quadrature would outrun."""
        slow = () if len(self.variables) > 1 else slow_calls(expr)
        return is_closed(expr) and all(call.has(*self.variables) for call in slow)

    @property
    def has_flat_blocks(self) -> bool:
        """A Kronecker product has symmetries for which there are no flat coordinates."""
        return not sp.Tuple(*self.factorization.T).has(Vec)

    @property
    def without_A(self) -> str:
        """What works where A cannot be computed."""
        method = "pseudolikelihood" if self.discrete else "score"
        return f'log_kernel needs no A; nor does Family.fit(method="{method}"), for the families that it serves.'

    @property
    def refusal(self) -> str:
        return f"A has no closed form, and no rule reduces it to something that can be computed. {self.without_A}"

    @property
    def at_mu(self) -> tuple[sp.Symbol, ...]:
        return *self.moments.mean_symbols, *self.constants

    @property
    def mean_T(self) -> list[sp.Expr]:
        return list(self.moments.mean_T)

    @property
    def inverse(self) -> Any:
        """The parameters in eta, or None."""
        return self.moments.parameters_from_natural

    @property
    def parameter_space(self) -> Space:
        return self.density.constants + self.derivation.parameters

    def with_limits(self, space: Space) -> Space:
        """Also the ends at which a formula is taken as its limit. Quadrature takes none."""
        return self.density.with_limits(space) if self.closed_form else space

    @cached_property
    def reaching_ends(self) -> list[sp.Symbol]:
        """The symbols that may lie on a closed end of their domains, and their copies for a second member."""
        space = self.with_limits(self.parameter_space + self.factorization.support)
        domains = ((symbol, getattr(domain, "entry", domain)) for symbol, domain in space.entries)
        found = [
            symbol
            for symbol, d in domains
            if isinstance(d, Simplex) or (isinstance(d, Reals) and not (d.lower_open and d.upper_open))
        ]
        return [*found, *self.second(found).values()]

    @cached_property
    def support(self) -> Space:
        """The support for floats. The one nearest to -pi is above -pi, so it belongs to (-pi, pi]."""
        support = self.factorization.support
        for symbol, domain in support.entries:
            for end, side in (("lower", 1), ("upper", -1)) if isinstance(domain, Reals) else ():
                bound = getattr(domain, end)
                if bound.is_number and bound.is_irrational and side * (sp.Rational(float(bound)) - bound) > 0:
                    closed: dict[str, Any] = {f"{end}_open": False}
                    support = support.with_domain(symbol, replace(support[symbol], **closed))
        return support

    @cached_property
    def log_density(self) -> sp.Expr:
        """From the density as it was written: a square such as (x - mu)**2 keeps digits that eta . T - A loses."""
        found = self.factorization
        if self.shaped:
            return found.log_density - self.derivation.log_mass
        if not self.is_quick(self.density.expression):
            return found.log_h + pairing(found.eta, found.T) - self.derivation.B
        region = Region(self.parameter_space + found.support)
        # Factored, 1 + exp(-x**2) would hold exp(x**2), which overflows where the sum is plainly 1.
        bumps = any(call.args[0].has(sp.Pow) for call in found.log_h.atoms(sp.exp))
        # And log(1 + exp(-x)) would be log(1 + exp(x)) - x, whose rounding error a parameter multiplies.
        sums = any(call.has(sp.exp) for statistic in found.T for call in statistic.atoms(sp.log))
        whole = frozenset(self.variables if bumps or sums else ())
        written = resolve(self.density.expression, region, found.whole_steps)
        total = split_log(written, region, whole) - self.derivation.log_mass
        weights: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(total):
            weight, moving = term.as_independent(*self.variables, as_Add=False)
            weights[moving] = weights.get(moving, 0) + weight
        return sp.Add(*(weight * moving for moving, weight in weights.items()))

    @property
    def member_log_kernel(self) -> sp.Expr:
        """The log-density in the user's parameters, without a normalizer that has no closed form."""
        return sp.Add(*filter(self.is_quick, sp.Add.make_args(self.log_density)))

    @cached_property
    def squares(self) -> dict[int, tuple[int, sp.Expr]]:
        """For each block that is a quadratic form in another: that one's index, and the form in its mean symbol."""
        T, means, found = self.factorization.T, self.moments.mean_symbols, {}
        for k, statistic in enumerate(T):
            for j, (other, mean) in enumerate(zip(T, means, strict=True)):
                form = substitute(statistic, {other: mean})
                if (
                    j != k
                    and not form.has(*self.variables)
                    and vanishes(substitute(form, {mean: -2 * mean}) - 4 * form)
                ):
                    found[k] = j, form
        return {k: square for k, square in found.items() if square[0] not in found}

    def _translator(self) -> Translator:
        if not self.shaped:
            return Translator(self.variables)
        stated = sp.And(self.derivation.natural_space, self.derivation.parameters.condition)
        definite = [condition.args[0] for condition in sp.ordered(stated.atoms(Definite))]
        second = self.second((*self.natural, *self.parameters))
        projections = {
            each: "on_simplex" if isinstance(domain, Simplex) else "on_sphere"
            for symbol, domain in self.density.space.entries
            for each in (symbol, second.get(symbol, symbol))
            if isinstance(domain, Simplex | Sphere)
        }
        definite += [substitute(matrix, second) for matrix in definite]
        return Translator(self.variables, True, self.sizes, definite, projections)

    @staticmethod
    def second(symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Symbol]:
        """Symbols for another member. The space keeps them apart from any name of the user's."""
        return {symbol: renamed(symbol, f"{symbol.name} q") for symbol in symbols}

    def at_members(self, expr: sp.Basic) -> sp.Basic:
        """An expression in the natural parameters, in the user's, with no tidying."""
        return substitute(expr, dict(zip(self.natural, self.factorization.eta, strict=True)))

    def divergence(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        """To another member. Of an array's location only the difference enters, which the records leave open."""
        divergence = self.moments.kl(other)
        for theta in filter(self._is_location, self.parameters if self.shaped else ()):
            centred = simplified(substitute(divergence, {theta: 0}))
            divergence = substitute(centred, {other[theta]: other[theta] - theta})
        return divergence

    def _is_location(self, theta: sp.Symbol) -> bool:
        entries = self.density.space.entries
        whole = [s for s, d in entries if isinstance(d, Complex) or getattr(d, "entry", d) == Reals()]
        moved = (x for x in self.variables if x in whole and theta in whole and shape_of(x) == shape_of(theta))
        centred = substitute(self.log_density, {theta: 0})
        return any(vanishes(substitute(self.log_density, {x: x + theta}) - centred) for x in moved)

    def rules(self, space: Space, limits: bool = False) -> list[tuple[str, sp.Basic]]:
        """Membership, one rule at a time, each with the words that state it. A simplex has its faces for `limits`."""
        found = []
        for symbol, domain in (self.with_limits(space) if limits else space).entries:
            holds, wanted = self._contains(symbol, domain), f"in {self.domain_text(domain)}"
            if limits and isinstance(domain, Simplex) and (self.closed_form or symbol in self.variables):
                holds = holds.replace(Above, AtLeast)
            wanted = "symmetric" if isinstance(holds, Mirrored) else wanted
            wanted = "symmetric and positive definite" if isinstance(holds, Definite) else wanted
            found.append((f"{self.names.of[symbol]} must be {wanted}", holds))
        parts = sp.ordered(sp.And.make_args(space.condition))
        found += [(f"it must hold that {self.text(part)}", part) for part in parts]
        return [(words, holds) for words, holds in found if holds is not sp.true]

    def condition(self, space: Space, limits: bool = False) -> sp.Basic:
        if self.shaped:
            return sp.And(*(holds for _, holds in self.rules(space, limits)))
        return (self.with_limits(space) if limits else space).as_boolean()

    def _contains(self, symbol: sp.Symbol, domain: Any) -> sp.Basic:
        holds = domain.contains(symbol) if isinstance(domain, ArrayDomain) else Space(((symbol, domain),)).as_boolean()
        whole, others = sp.sift(sp.And.make_args(holds), lambda part: part.has(sp.Mod), binary=True)
        # Among arrays SymPy would take a whole symbol's remainder for zero; and a size is whole by its type.
        return sp.And(*others, symbol in self.sizes or Whole(symbol)) if whole and self.shaped else holds

    def text(self, expr: Any, whole: bool = False) -> str:
        """Mathematics for a docstring."""
        parts = [expr] if isinstance(expr, sp.Basic) and not isinstance(expr, sp.MatrixBase) else list(expr)
        found = ", ".join(plain(with_appends(part)) for part in parts)
        found = found if whole or len(found) <= _LONGEST_TEXT else found[:_LONGEST_TEXT].rpartition(" ")[0] + " ..."
        return found if len(parts) == 1 else f"({found})"

    @property
    def identity(self) -> str:
        """Summaries add only if this is the same. Stored ones hold it, so the text that it hashes must not change."""
        found = self.factorization
        formulas = self.text((*found.T, *found.eta, found.log_h), whole=True)
        return hashlib.sha256((formulas + self.where(self.parameter_space + found.support)).encode()).hexdigest()[:16]

    def where(self, space: Space) -> str:
        """`x in (0, oo), k in 0..n`"""
        parts = [f"{self.names.of[symbol]} in {self.domain_text(domain)}" for symbol, domain in space.entries]
        return ", ".join(parts if space.condition is sp.true else [*parts, self.text(space.condition)])

    @staticmethod
    def domain_text(domain: Any) -> str:
        if isinstance(domain, ArrayDomain):
            return str(domain)
        if isinstance(domain, Finite):
            return "{" + ", ".join(domain.labels or map(str, domain.values)) + "}"
        if isinstance(domain, Reals):
            return f"{'[('[domain.lower_open]}{domain.lower}, {domain.upper}{'])'[domain.upper_open]}"
        return f"{domain.lower}..{domain.upper}"
