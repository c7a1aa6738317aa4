"""What follows from A: moments, entropy, information and divergence. Each is worked out when first asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Space, fresh_symbols
from symfam.algebra.finishing import joined_logs
from symfam.algebra.forms import ONE, linear_form, merged, total
from symfam.algebra.functions import differentiate
from symfam.algebra.logarithms import exponential, split_log
from symfam.algebra.quadrature import unevaluated
from symfam.algebra.regions import Region
from symfam.algebra.sampling import enumerate_points, generic_points
from symfam.algebra.solving import solve_system
from symfam.algebra.spans import Combination, Span
from symfam.algebra.strata import Stratum
from symfam.algebra.tidy import tidy
from symfam.errors import InputError, Undecided
from symfam.partition.cumulants import Cumulants
from symfam.partition.expectation import Weighted
from symfam.partition.members import Members
from symfam.partition.records import Derivation

_SECONDS = 5.0
_LISTED, _FEW = 64, 6


class Moments:
    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self._factorization = derivation, derivation.factorization
        self._cumulants = Cumulants(derivation)
        self._members = Members(derivation.factorization, derivation.natural)
        self._in_parameters: dict[tuple[int, ...], sp.Expr] = {}
        self._means: dict[sp.Expr, Weighted] = {}

    def __reduce__(self) -> tuple[type, tuple[Derivation]]:
        return type(self), (self.derivation,)

    # In the natural parameters.

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.everywhere(self._checked(indices))

    def generic_cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulants.generic(self._checked(indices))

    def _checked(self, indices: tuple[int, ...]) -> tuple[int, ...]:
        order = self._factorization.order
        if not indices or not all(hasattr(i, "__index__") and 0 <= i < order for i in indices):
            raise InputError(f"Give one or more indices of T, each from 0 to {order - 1}; got {indices}.")
        return tuple(sorted(map(int, indices)))

    def moment(self, *indices: int) -> sp.Expr:
        """A moment is the sum, over the partitions of its indices, of the product of the blocks' cumulants."""
        indices, cumulants = self._checked(indices), self._cumulants

        def assembled(cumulant: Callable[..., sp.Expr]) -> sp.Expr:
            blocks = multiset_partitions(list(indices))
            return sp.Add(*(_arrangements(parts) * sp.Mul(*(cumulant(tuple(b)) for b in parts)) for parts in blocks))

        generic = cumulants.tidied(assembled(cumulants.generic), self.derivation.interior)
        special = []
        for face in self.derivation.faces:
            top = cumulants.on_face(face, indices)
            value = assembled(lambda block, face=face: _where_finite(cumulants.on_face(face, block)))
            special.append((_like(top, value), face.condition))
        return sp.Piecewise(*special, (generic, True))

    @cached_property
    def mean_T(self) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix([self.cumulant(i) for i in range(self._factorization.order)])

    @cached_property
    def cov_T(self) -> sp.ImmutableMatrix:
        return _symmetric(self._factorization.order, self.cumulant)

    @cached_property
    def mean_symbols(self) -> tuple[sp.Symbol, ...]:
        return fresh_symbols("mu", self._factorization.order, self._factorization.density.space)

    @cached_property
    def natural_from_mean(self) -> tuple[sp.Expr, ...] | None:
        natural = self.derivation.natural
        means = {symbol: self.generic_cumulant(i) for i, symbol in enumerate(self.mean_symbols)}
        if sp.Tuple(*means.values()).has(sp.Integral, sp.Sum, sp.polygamma, sp.Piecewise, sp.zeta, sp.hyper):
            return None
        region = self._cumulants.integrator.region(self.derivation.interior, Space())
        found = attempt(_SECONDS, lambda: solve_system(means, natural, region))
        return found and tuple(joined_logs(found.values[symbol]) for symbol in natural)

    # In the user's parameters.

    def in_parameters(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.in_parameters)
        return self._members.rewritten(expr) if isinstance(expr, sp.Expr) else self._members.condition(expr)

    def _cumulant_at(self, *indices: int) -> sp.Expr:
        key = tuple(sorted(indices))
        if key not in self._in_parameters:
            reached = [f for f in self.derivation.faces if self._members.condition(f.condition) is not sp.false]
            special = [(self._cumulants.on_face(face, key), face.condition) for face in reached]
            self._in_parameters[key] = self.in_parameters(sp.Piecewise(*special, (self._cumulants.generic(key), True)))
        return self._in_parameters[key]

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        return tidy(sp.piecewise_fold(expr) if _foldable(expr) else expr, self._members.region)

    @cached_property
    def mean(self) -> sp.Expr | sp.ImmutableMatrix:
        means = [self.expectation(x) for x in self._factorization.support.symbols]
        return means[0] if len(means) == 1 else sp.ImmutableMatrix(means)

    @cached_property
    def variance(self) -> sp.Expr | sp.ImmutableMatrix:
        count = len(self._factorization.support.symbols)
        return self._covariance(0, 0) if count == 1 else _symmetric(count, self._covariance)

    def _covariance(self, i: int, j: int) -> sp.Expr:
        variables = self._factorization.support.symbols
        first, second = self._through_T(variables[i]), self._through_T(variables[j])
        if first is not None and second is not None:
            pairs = ((a, b) for a in first if a >= 0 for b in second if b >= 0)
            return self._tidied(sp.Add(*(first[a] * second[b] * self._cumulant_at(a, b) for a, b in pairs)))
        means = [_where_finite(m) for m in (self.mean if len(variables) > 1 else [self.mean])]
        product = self.expectation(variables[i] * variables[j])
        if product.has(sp.Integral, sp.Sum) and not sp.Tuple(*means).has(sp.Integral, sp.Sum, sp.oo, sp.nan):
            return _like(product, self._unevaluated((variables[i] - means[i]) * (variables[j] - means[j])))
        return _like(product, self._tidied(_where_finite(product) - means[i] * means[j]))

    @cached_property
    def expected_log_h(self) -> sp.Expr:
        return self.expectation(self._factorization.log_h)

    @cached_property
    def entropy(self) -> sp.Expr:
        inner = sp.Add(*(eta * self._cumulant_at(i) for i, eta in enumerate(self._factorization.eta)))
        left, closed = sp.sift(sp.Add.make_args(self.expected_log_h), lambda t: t.has(sp.Integral, sp.Sum), binary=True)
        return self._tidied(self.derivation.B - inner - sp.Add(*closed)) - sp.Add(*left)

    @cached_property
    def fisher(self) -> sp.ImmutableMatrix:
        names, plain = self._members.parameters.symbols, not self.derivation.B.has(sp.Integral, sp.Sum, sp.Piecewise)
        entry = self._curvature if plain and self._factorization.order > _FEW else self._score_covariance
        return _symmetric(len(names), lambda a, b: self._tidied(entry(names[a], names[b])))

    def _score_covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """An entry of J' Cov(T) J, with J the Jacobian of eta."""
        slopes = [[(i, differentiate(eta, name)) for i, eta in enumerate(self._split_eta)] for name in (first, second)]
        pairs = ((i, a, j, b) for i, a in slopes[0] if a != 0 for j, b in slopes[1] if b != 0)
        return sp.Add(*(a * b * self._cumulant_at(i, j) for i, a, j, b in pairs))

    def _curvature(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        """The same as B'' - eta'' . E[T], which takes far fewer terms where the order is high."""
        B, *eta = (differentiate(differentiate(f, first), second) for f in (self.derivation.B, *self._split_eta))
        weights = merged((term, self._cumulant_at(i)) for i, e in enumerate(eta) for term in sp.Add.make_args(e))
        return B - total(weights)

    @cached_property
    def _split_eta(self) -> list[sp.Expr]:
        region = self._members.region
        return [split_log(eta.args[0], region) if isinstance(eta, sp.log) else eta for eta in self._factorization.eta]

    def kl(self, other: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        """The Bregman divergence of A: B' - B - (eta' - eta) . E[T]."""
        parameters, B = self._members.parameters, self.derivation.B
        copies = {name: sp.Dummy(name.name, **name.assumptions0) for name in other}
        steps = ((eta.xreplace(copies) - eta) * self._cumulant_at(i) for i, eta in enumerate(self._factorization.eta))
        divergence = B.xreplace(copies) - B - sp.Add(*steps)
        if not divergence.has(sp.Piecewise):
            both = self._members.region.space + parameters.only(other).xreplace(copies)
            divergence = tidy(divergence, Region(both))
        return divergence.xreplace({copies[name]: value for name, value in other.items()})

    def expectation(self, function: sp.Expr) -> sp.Expr:
        """E[g(X)]: through the mean of T where g is affine in T, else by integration. It may be infinite."""
        support = self._factorization.support
        if (direct := self._through_T(function)) is not None:
            return self._affine_mean(direct)
        if points := enumerate_points(support, _LISTED):
            return self._tidied(sp.Add(*((function * self._density).xreplace(point) for point in points)))
        closed, left, finite, infinite = [], [], [], set[sp.Expr]()
        for term in sp.Add.make_args(function):
            form = linear_form(term, support.symbols, self._span.region)
            means = {atom: self._mean_of_product(atom) for atom in form}
            if any(found.value is None for found in means.values()):
                left.append(term)
            else:
                closed += [form[atom] * found.value for atom, found in means.items()]
            for atom, found in means.items():
                if found.finite is not sp.true:
                    finite.append(found.finite)
                    infinite.add(found.otherwise * (self._members.region.sign(form[atom]) or sp.nan))
        factor, rest = sp.Add(*left).as_independent(*support.symbols, as_Add=False)
        value = self._tidied(sp.Add(*closed)) + (factor * self._unevaluated(rest) if left else 0)
        return sp.Piecewise((value, sp.And(*finite)), (infinite.pop() if len(infinite) == 1 else sp.nan, True))

    def _mean_of_product(self, atom: sp.Expr) -> Weighted:
        if atom not in self._means:
            direct = self._through_T(atom)
            self._means[atom] = self._integrated(atom) if direct is None else Weighted(self._affine_mean(direct))
        return self._means[atom]

    def _affine_mean(self, combination: Combination) -> sp.Expr:
        return self._tidied(sp.Add(*(c * (self._cumulant_at(i) if i >= 0 else ONE) for i, c in combination.items())))

    def _integrated(self, atom: sp.Expr) -> Weighted:
        """The mean of one product, in the user's parameters."""
        derivation, members = self.derivation, self._members
        found = self._cumulants.integral(atom, derivation.interior)
        finite = members.condition(found.finite)
        reached = [face for face in derivation.faces if members.condition(face.condition) is not sp.false]
        cases = [(found.value, derivation.generic_A, sp.true)]
        for face in reached:
            cases.insert(
                -1,
                (self._cumulants.integral(atom, Stratum(face.equations, face.positive)).value, face.A, face.condition),
            )
        if any(value is None for value, _, _ in cases):
            return Weighted(None, finite, found.otherwise)
        mean = sp.Piecewise(*((value * exponential(-A), where) for value, A, where in cases))
        return Weighted(members.rewritten(mean, finite), finite, found.otherwise)

    @cached_property
    def _density(self) -> sp.Expr:
        factorization = self._factorization
        return factorization.h * exponential(
            sp.Add(*map(sp.Mul, factorization.eta, factorization.T)) - self.derivation.B
        )

    def _unevaluated(self, function: sp.Expr) -> sp.Expr:
        """With an unevaluated B, the normalizer stays outside, so that no integral stands within another."""
        factorization, B = self._factorization, self.derivation.B
        if not B.has(sp.Integral, sp.Sum, sp.Piecewise):
            return unevaluated(function * self._density, factorization.support)
        kernel = factorization.h * exponential(sp.Add(*map(sp.Mul, factorization.eta, factorization.T)))
        return unevaluated(function * kernel, factorization.support) * sp.exp(-B)

    @cached_property
    def _span(self) -> Span:
        constants, support = self._factorization.density.constants, self._factorization.support
        return Span(support, generic_points(constants, 5), Region(constants + self._members.parameters + support))

    def _through_T(self, function: sp.Expr) -> Combination | None:
        if not function.has(*self._factorization.support.symbols):
            return {-1: function}
        if function.has(*self._members.parameters.symbols):
            return None
        try:
            found = self._span.express([function], self._factorization.T)
        except Undecided:
            return None
        return found and found[0]


def _symmetric(size: int, entry: Callable[[int, int], sp.Expr]) -> sp.ImmutableMatrix:
    upper = {(i, j): entry(i, j) for i in range(size) for j in range(i, size)}
    return sp.ImmutableMatrix(size, size, lambda i, j: upper[min(i, j), max(i, j)])


def _arrangements(blocks: list[list[int]]) -> sp.Expr:
    """How many partitions of labelled indices give these blocks of repeated ones."""

    def symmetries(items: list) -> sp.Expr:
        return sp.Mul(*map(sp.factorial, Counter(items).values()))

    whole = symmetries([i for block in blocks for i in block])
    return whole / sp.Mul(*map(symmetries, blocks)) / symmetries([*map(tuple, blocks)])


def _is_infinite(value: sp.Expr) -> bool:
    return value in (sp.oo, -sp.oo, sp.nan)


def _where_finite(expr: sp.Expr) -> sp.Expr:
    """The formula of a quantity that is infinite outside some condition."""
    return (
        expr.args[0][0]
        if isinstance(expr, sp.Piecewise) and len(expr.args) == 2 and _is_infinite(expr.args[1][0])
        else expr
    )


def _like(pattern: sp.Expr, value: sp.Expr) -> sp.Expr:
    """The value where the pattern is finite, and the pattern elsewhere."""
    if _where_finite(pattern) is not pattern:
        return sp.Piecewise((value, pattern.args[0][1]), pattern.args[1])
    return pattern if _is_infinite(pattern) else value


def _foldable(expr: sp.Expr) -> bool:
    return expr.has(sp.Piecewise) and not expr.has(sp.Integral, sp.Sum) and len(expr.atoms(sp.Piecewise)) <= 8
