"""Means of functions of X, in the user's parameters: through the moments of T, or else by integration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import product

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.contents import cases_of, parts_of, with_cases_outermost
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, enumerate_points, generic_points
from symfam.algebra.rewrite.forms import ONE, Form, linear_form, merged, total
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.spans import Combination, Span
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.conditioning import marginal_kernel, mean_by_conditioning
from symfam.engine.partition.cumulants import Cumulants
from symfam.engine.partition.gaussian import NormalMoments, normal_moments
from symfam.engine.partition.independence import by_whole_parts, independent_parts
from symfam.engine.partition.log_partition import LARGEST_TABLE
from symfam.engine.partition.members import Members
from symfam.engine.partition.tallies import Tally
from symfam.engine.partition.weighted_integrals import UNSETTLED, Weighted
from symfam.errors import Undecided
from symfam.records.derivation import Derivation, Face

_LISTED = 12
Tidied = Callable[[sp.Expr], sp.Expr]


class Expectations:
    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self._factorization = derivation, derivation.factorization
        self.cumulants = Cumulants(derivation)
        self.members = Members(derivation.factorization, derivation.natural)
        self._cumulant, self._product = cache(self._cumulant_in_parameters), cache(self._mean_of_product)
        self.of, self.tidied = cache(self._mean), cache(self._tidied)

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._cumulant(tuple(sorted(indices)))

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        foldable = 0 < len(parts_of(expr, sp.Piecewise)) <= 8 and not expr.has(sp.Integral, sp.Sum)
        return tidy(with_cases_outermost(expr) if foldable else expr, self.members.region)

    def covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        found = self._covariance(first, second)
        return found if first == second else given_means(found, self.of(first), self.of(second))

    def _covariance(self, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
        if self._parts:
            part = self._parts[first]
            return part.covariance(first, second) if part is self._parts[second] else sp.S.Zero
        if self._normal:
            return self.tidied(self._normal.covariance[first, second])
        if not self.is_table and (a := self.through_T(first)) and (b := self.through_T(second)):
            return self.tidied(sp.Add(*(a[i] * b[j] * self.cumulant(i, j) for i in a for j in b if min(i, j) >= 0)))
        means = [where_finite(self.of(x)) for x in (first, second)]
        joint = self.of(first * second)
        if joint.has(sp.Integral, sp.Sum) and not sp.Tuple(*means).has(sp.Integral, sp.Sum, sp.oo, sp.nan):
            return with_value(joint, self._unevaluated((first - means[0]) * (second - means[1])))
        return with_value(joint, self.tidied(where_finite(joint) - means[0] * means[1]))

    def standardized_cumulant(self, x: sp.Symbol, order: int, tidied: Tidied | None = None) -> sp.Expr:
        line = None if self.is_table else self.through_T(x)
        slopes = [i for i in line or () if i >= 0]
        known = line[slopes[0]] ** order * self.cumulant(*slopes * order) if line and len(slopes) == 1 else None
        return standardized(self.of, x, order, self.covariance(x, x), tidied, known)

    def _mean(self, function: sp.Expr) -> sp.Expr:
        """E[g(X)]. It may be infinite, or NaN where it is undefined."""
        variables = self._factorization.support.symbols
        if self._tally and (summed := self._tally.weighted(function, self._factorization.eta)) is not None:
            return self.tidied(summed * exponential(-self.derivation.B)) if function.has(*variables) else function
        if self._masses and function.has(*variables):
            return self.tidied(total(merged((mass, function.xreplace(point)) for point, mass in self._masses)))
        if self._unfloored:
            return self._unfloored[1].of(function.xreplace(self._unfloored[0]))
        if (by_parts := self._by_parts(function)) is not None:
            return by_parts
        if function in variables and self._normal:
            return self.tidied(self._normal.mean[function])
        if (direct := self.through_T(function)) is not None and not self._infinities_may_meet(direct):
            return self._affine_mean(direct)
        closed, left, heavy = [], [], dict[sp.Expr, sp.Expr]()
        for term in sp.Add.make_args(function):
            form = linear_form(term, variables, self._span.region)
            means = {atom: self._product(atom) for atom in form}
            if any(found.value is None for found in means.values()):
                left.append(term)
            else:
                closed += [form[atom] * found.value for atom, found in means.items()]
            doubtful = (atom for atom, found in means.items() if found.finite is not sp.true or not found.settled)
            heavy |= {atom: heavy.get(atom, 0) + form[atom] for atom in doubtful}
        factor, rest = sp.Add(*left).as_independent(*variables, as_Add=False)
        value = self.tidied(sp.Add(*closed)) + (factor * self._unevaluated(rest) if left else 0)
        finite = sp.And(*(self._product(atom).finite for atom in heavy))
        if finite is sp.true:
            return value
        return sp.Piecewise((value, finite), *self._where_terms_diverge(function, heavy, finite))

    def _where_terms_diverge(self, function: sp.Expr, heavy: Form, finite: sp.Basic) -> list[tuple[sp.Expr, sp.Basic]]:
        """A mean's cases outside `finite`. Of `heavy` terms with opposite signs one may rule, or they may cancel."""
        sign = self.members.region.sign
        if len(heavy) == 1:
            [(atom, c)] = heavy.items()
            ends = cases_of(self._product(atom).otherwise)
            if side := sign(c):
                return [(side * end, where) for end, where in ends]
            signed = [(side * end, where & (side * c > 0)) for end, where in ends for side in (1, -1)]
            return [*signed, (self._unevaluated(function), sp.true)]
        sides = {self._divergent_value(atom) * (sign(c) or sp.nan) for atom, c in heavy.items()}
        if len(sides) < 2 and sides <= {sp.oo, -sp.oo}:
            return [(side, sp.true) for side in sides]
        if total(heavy).has(*self.members.parameters.symbols):
            return [(self._unevaluated(function), sp.true)]
        found = self.cumulants.integral(total(heavy), self.derivation.interior, closed=False)
        if not found.settled:
            return [(self._unevaluated(function), sp.true)]
        together, otherwise = self._with_boundary(total(heavy), found)
        gained = self.members.region.everywhere.truth(finite | ~together) is not True
        return [*([(self._unevaluated(function), together)] if gained else []), *cases_of(otherwise)]

    def _divergent_value(self, atom: sp.Expr) -> sp.Expr:
        """What its mean is, should that not be finite."""
        found = self._product(atom)
        return found.otherwise if found.settled else (self._span.region.sign(atom) or sp.nan) * sp.oo

    @cached_property
    def _unfloored(self) -> tuple[dict[sp.Expr, sp.Expr], Expectations] | None:
        found = by_whole_parts(self.derivation)
        return (found[0], Expectations(found[1])) if found else None

    @cached_property
    def _parts(self) -> dict[sp.Symbol, Expectations]:
        """For each variable, the law of its group, if the variables fall into independent groups."""
        parts = [] if self.is_table else map(Expectations, independent_parts(self.derivation))
        return {x: part for part in parts for x in part._factorization.support.symbols}

    def _by_parts(self, function: sp.Expr) -> sp.Expr | None:
        """A sum of terms that each name one group."""
        terms = sp.sift(sp.Add.make_args(function), lambda t: frozenset(p for x, p in self._parts.items() if t.has(x)))
        if not self._parts or any(len(parts) > 1 for parts in terms):
            return None
        return added_means(
            [next(iter(parts)).of(sp.Add(*own)) if parts else sp.Add(*own) for parts, own in terms.items()]
        )

    def _cumulant_in_parameters(self, indices: tuple[int, ...]) -> sp.Expr:
        special = [(self.cumulants.on_face(face, indices), face.condition) for face in self._reached]
        return self.members.rewritten(sp.Piecewise(*special, (self.cumulants.generic(indices), True)))

    @cached_property
    def _reached(self) -> list[Face]:
        return [face for face in self.derivation.faces if self.members.condition(face.condition) is not sp.false]

    @cached_property
    def home(self) -> Face | None:
        """A face of the natural space on which every member lies."""
        return next((face for face in self._reached if self.members.condition(face.condition) is sp.true), None)

    @cached_property
    def _on_bare_boundary(self) -> bool:
        """Whether a member lies on a boundary for which A has no formula, and so cannot say if a mean is infinite."""
        boundary = () if self.derivation.faces else self.derivation.boundary
        return any(self.members.condition(stratum.subspace) is not sp.false for stratum in boundary)

    def _mean_of_product(self, atom: sp.Expr) -> Weighted:
        if (direct := self.through_T(atom)) is not None and not self._infinities_may_meet(direct):
            return _by_finiteness(self._affine_mean(direct))
        try:
            return self._integrated(atom)
        except Undecided:
            return UNSETTLED

    def entropy_on_faces(self) -> list[tuple[sp.Expr, sp.Basic]]:
        """Where a mean of T is infinite, A - eta . E[T] - E[log h] has no value, though the entropy may."""
        cases = []
        for face in self._reached:
            if any(
                self.cumulants.on_face(face, (i,)).has(sp.oo, -sp.oo, sp.nan) for i in range(len(self._factorization.T))
            ):
                mean = self.cumulants.mean_on_face(face, face.stratum.on(self.cumulants.kernel))
                value = sp.Piecewise(
                    (face.A - mean.value, mean.finite), *((-end, where) for end, where in cases_of(mean.otherwise))
                )
                cases.append((self.members.rewritten(value), self.members.condition(face.condition)))
        return cases

    def _infinities_may_meet(self, combination: Combination) -> bool:
        return sum(may_be_infinite(self.cumulant(i)) for i in combination if i >= 0) > 1

    def _affine_mean(self, combination: Combination) -> sp.Expr:
        return self.tidied(sp.Add(*(c * (self.cumulant(i) if i >= 0 else ONE) for i, c in combination.items())))

    def _integrated(self, atom: sp.Expr) -> Weighted:
        home = self.home
        alone = self._reached == ([home] if home else [])
        stratum, A = (home.stratum, home.A) if home else (self.derivation.interior, self.derivation.generic_A)
        found = self._integral(atom, stratum)
        if found.value is None and alone:
            chained = self._by_slopes(partial(mean_by_conditioning, atom, self.derivation), stratum)
            if chained.value is not None:
                finite = self.members.condition(chained.finite)
                otherwise = sp.Piecewise(*self._ends(chained))
                return Weighted(self.members.rewritten(chained.value, finite), finite, otherwise)
        finite, otherwise = self._with_boundary(atom, found)
        on_faces = ((self._integral(atom, face.stratum), face) for face in self._reached if face is not home)
        cases = [(there.value, face.A, face.condition) for there, face in on_faces if there.finite is not sp.false]
        cases.append((found.value, A, sp.true))
        if any(value is None for value, _, _ in cases):
            return Weighted(None, finite, otherwise, settled=found.settled)
        mean = sp.Piecewise(*((value * exponential(-A), where) for value, A, where in cases))
        return Weighted(self.members.rewritten(mean, self.members.condition(found.finite)), finite, otherwise)

    def _integral(self, atom: sp.Expr, stratum: Stratum, closed: bool = True) -> Weighted:
        return self._by_slopes(partial(self.cumulants.integral, atom, closed=closed), stratum)

    def _by_slopes(self, work: Callable[[Stratum], Weighted], stratum: Stratum) -> Weighted:
        """The work on a stratum, with cases for the parts of a curved face that some member reaches."""
        found = work(stratum)
        flats, signed = self.cumulants.by_slopes(work, stratum, found, self.derivation.natural)
        parts = [(there, at) for there, at in flats if self.members.condition(at) is not sp.false]
        if not (parts or signed):
            return found
        parts.append((found, sp.true))
        values = [(there.value, at) for there, at in parts]
        ends = [(end, where & at) for there, at in parts[:-1] for end, where in cases_of(there.otherwise)]
        return Weighted(
            None if any(value is None for value, _ in values) else sp.Piecewise(*values),
            sp.Or(*(at & there.finite for there, at in parts)),
            sp.Piecewise(*ends, *signed, *cases_of(found.otherwise)),
            settled=all(there.settled for there, _ in parts),
        )

    def _with_boundary(self, atom: sp.Expr, inside: Weighted) -> tuple[sp.Basic, sp.Expr]:
        """For which members the mean is finite, and its value for the others. Tails are heavier on the boundary."""
        finite = self.members.condition(inside.finite)
        cases = [] if finite is sp.true else self._ends(inside)
        for stratum in sorted(self.derivation.boundary, key=lambda stratum: len(stratum.equations)):
            if (there := self.members.condition(stratum.subspace)) is not sp.false:
                found = self._integral(atom, stratum, closed=False)
                if found.finite is not sp.true:
                    finite &= ~there | self.members.condition(found.finite)
                    cases = [(end, where & there if cases else where) for end, where in self._ends(found)] + cases
        return finite, sp.Piecewise(*cases) if cases else sp.nan

    def _ends(self, found: Weighted) -> list[tuple[sp.Expr, sp.Basic]]:
        """The values of a divergent integral, with their conditions in the user's parameters."""
        return [(end, self.members.condition(where)) for end, where in cases_of(found.otherwise)]

    @cached_property
    def _normal(self) -> NormalMoments | None:
        return normal_moments(self._factorization)

    @cached_property
    def _tally(self) -> Tally | None:
        return Tally.of(self._factorization) if self.derivation.method == "finite sum" else None

    @property
    def is_table(self) -> bool:
        return bool(self._tally or self._masses)

    @cached_property
    def _masses(self) -> list[tuple[Exact, sp.Expr]]:
        """Each point of a finite table, with its probability."""
        limit = LARGEST_TABLE if self.derivation.method == "finite sum" else _LISTED
        points = enumerate_points(self._factorization.support, limit) or []
        return [(point, self._weight(point) * exponential(-self.derivation.B)) for point in points]

    def _weight(self, point: Exact) -> sp.Expr:
        factorization = self._factorization
        terms = (
            eta * statistic.xreplace(point) for eta, statistic in zip(factorization.eta, factorization.T, strict=True)
        )
        return factorization.h.xreplace(point) * exponential(sp.Add(*terms))

    def _unevaluated(self, function: sp.Expr) -> sp.Expr:
        """With an unevaluated B, the normalizer stays outside, so that no integral stands within another."""
        support, weight, B = self._factorization.support, self._weight({}), self.derivation.B
        own = support.needed_for(function.free_symbols)
        inside = not (self._reached or self._on_bare_boundary)
        if inside and (marginal := marginal_kernel(self.cumulants.kernel, own, self.derivation)) is not None:
            marginal = marginal.xreplace(self.members.eta)
            # A closed form may be 0/0 at a count or at a member.
            if Region(self.members.region.space + own).everywhere.is_real(marginal):
                support, weight = own, marginal
        if B.has(sp.Integral, sp.Sum, sp.Piecewise):
            return unevaluated(function * weight, support) * sp.exp(-B)
        return unevaluated(function * weight * exponential(-B), support)

    @cached_property
    def _span(self) -> Span:
        constants, support = self._factorization.density.constants, self._factorization.support
        return Span(support, generic_points(constants, 5), Region(constants + self.members.parameters + support))

    def through_T(self, function: sp.Expr) -> Combination | None:
        if not function.has(*self._factorization.support.symbols):
            return {-1: function}
        if function.has(*self.members.parameters.symbols) or self._on_bare_boundary:
            return None
        try:
            found = self._span.express([function], self._factorization.T)
        except Undecided:
            return None
        return found[0] if found else None


def standardized(
    mean: Callable[[sp.Expr], sp.Expr],
    x: sp.Symbol,
    order: int,
    variance: sp.Expr,
    tidied: Tidied | None,
    known: sp.Expr | None = None,
) -> sp.Expr:
    """The third or the fourth cumulant, which may be `known`, over that power of the standard deviation.

    It has no value if that is infinite.
    """
    top = cumulant = mean(x**order) if known is None else known
    if known is None:
        m = [ONE, *(where_finite(mean(x**k)) for k in range(1, order + 1))]
        central = sp.Add(*(sp.binomial(order, k) * m[k] * (-m[1]) ** (order - k) for k in range(order + 1)))
        cumulant = central - (3 * where_finite(variance) ** 2 if order == 4 else 0)
    parts = where_finite(cumulant), where_finite(variance)
    if tidied is None:
        ratio = parts[0] / parts[1] ** sp.Rational(order, 2)
    else:
        above, below = (p if p.has(sp.Integral, sp.Sum, sp.Piecewise) else factored(tidied(p)) for p in parts)
        ratio = tidied(above / below ** sp.Rational(order, 2))
    return with_value(_nan_unless_finite(variance), with_value(top, ratio))


def given_means(covariance: sp.Expr, *means: sp.Expr) -> sp.Expr:
    """That of two variables has no value where a mean is infinite, even if its formula has one."""
    for mean in filter(may_be_infinite, means):
        covariance = with_value(_nan_unless_finite(mean), covariance)
    return covariance


def _nan_unless_finite(moment: sp.Expr) -> sp.Expr:
    return sp.Piecewise(*((sp.nan if _is_infinite(case) else ONE, where) for case, where in cases_of(moment)))


def added_means(means: Sequence[sp.Expr]) -> sp.Expr:
    """Case by case if several can be infinite, since SymPy lets one infinity swallow a `Piecewise` with another."""
    heavy, plain = sp.sift(means, may_be_infinite, binary=True)
    if len(heavy) == 1 and _is_infinite(heavy[0]) and not sp.Tuple(*plain).has(sp.Integral, sp.Sum):
        return heavy[0]
    if len(heavy) < 2:
        return sp.Add(*means)
    choices = (zip(*choice, strict=True) for choice in product(*map(cases_of, heavy)))
    return sp.Piecewise(*((sp.Add(*values, *plain), sp.And(*wheres)) for values, wheres in choices))


def _by_finiteness(mean: sp.Expr) -> Weighted:
    if not may_be_infinite(mean):
        return Weighted(mean)
    finite, ends = sp.true, []
    for value, where in reversed(cases_of(mean)):
        finite = ~where & finite if _is_infinite(value) else where | finite
        ends += [(value, where)] if _is_infinite(value) else []
    return Weighted(where_finite(mean), finite, sp.Piecewise(*ends[:0:-1], (ends[0][0], True)))


def finite_where(mean: sp.Expr) -> sp.Basic:
    return _by_finiteness(mean).finite


def may_be_infinite(mean: sp.Expr) -> bool:
    return any(_is_infinite(value) for value, _ in cases_of(mean))


def _is_infinite(value: sp.Expr) -> bool:
    return value in (sp.oo, -sp.oo, sp.nan)


def where_finite(expr: sp.Expr) -> sp.Expr:
    """The formula of a quantity, without the cases in which it is infinite."""
    cases = [case for case in expr.args if not _is_infinite(case[0])] if isinstance(expr, sp.Piecewise) else []
    return sp.Piecewise(*cases[:-1], (cases[-1][0], True)) if cases else expr


def with_value(pattern: sp.Expr, value: sp.Expr) -> sp.Expr:
    """The value where the pattern is finite, and the pattern elsewhere."""
    if where_finite(pattern) != pattern:
        return sp.Piecewise(*((case if _is_infinite(case) else value, where) for case, where in pattern.args))
    return pattern if _is_infinite(pattern) else value
