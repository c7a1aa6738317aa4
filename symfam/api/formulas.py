"""The formulas of X itself, for anything that has a `Law`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.analyze.crossing import Crossing
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.precise import Precise
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.nodes import is_scalar
from symfam.algebra.matrix.rules import renamed
from symfam.algebra.rewrite.joining import without_compared_logs
from symfam.constructions.restating import read_beside
from symfam.engine.partition.distribution import Law, keeping_digits
from symfam.engine.run import guarded
from symfam.errors import InputError
from symfam.reading.public_symbols import in_public_symbols
from symfam.records.density import Density

_FAR_LEVEL = sp.Rational(1, 10**5)
_THRESHOLDS = (sp.Max, sp.Min, sp.Piecewise, sp.Heaviside)
_ROUNDING_INVERSES = (sp.erfinv, sp.erfcinv, sp.LambertW, sp.acos, sp.asin, sp.acosh, sp.atanh, sp.tan)


def _formula(doc: str, name: str) -> Any:
    attribute = cached_property(lambda self: self._worked_out(lambda: getattr(self._law, name)))
    attribute.__doc__ = doc
    return attribute


class Formulas:
    """All are in the user's parameters. An argument is a number, an expression or text, and may bring new symbols.

    A class that takes these gives its `_density`, `timeout`, `entropy`, `_divergence` and `_scalar_law`.
    """

    _density: Density
    timeout: float | None
    entropy: Any

    pdf = _formula("The normalized density, on its support.", "pdf")
    cdf = _formula("P(X <= x), on the support.", "cdf")
    sf = _formula("P(X > x), on the support.", "sf")
    hazard = _formula("The density over P(X >= x), on the support.", "hazard")
    skewness = _formula("The third cumulant of X, over the cube of its standard deviation.", "skewness")
    kurtosis = _formula("The excess kurtosis.", "kurtosis")
    mode = _formula("Where the density is highest, or the end of the support towards which it rises.", "mode")

    def quantile(self, q: Any) -> sp.Expr:
        """The least x with P(X <= x) >= q. Without a closed form it is implicit, and `evalf` gives its value."""
        level = self._argument(q)
        if level.is_negative or (level - 1).is_positive:
            raise InputError(f"The level of a quantile lies between 0 and 1; got {level}.")
        if level.is_zero or (level - 1).is_zero:
            return self._worked_out(lambda: self._end(bool(level.is_zero)))
        found = self._at(lambda: self._law.quantile, Law.LEVEL, level)
        kept = Precise(found) if _may_lose_digits(found, level) else found
        if level.is_number or not found.has(sp.ceiling, sp.floor):
            return kept
        # A count is found by rounding up a curve that starts one below the support.
        return sp.Piecewise(
            *((Formulas.quantile(self, end), sp.Eq(self._public(level), end)) for end in (0, 1)), (kept, True)
        )

    def mgf(self, t: Any) -> sp.Expr:
        """E[exp(t X)], which is `oo` where the integral diverges."""
        return self._at(lambda: self._law.mgf, Law.RATE, self._argument(t))

    def cf(self, t: Any) -> sp.Expr:
        """E[exp(i t X)], for a real t."""
        return self._at(lambda: self._law.cf, Law.RATE, self._argument(t))

    def raw_moment(self, r: Any) -> sp.Expr:
        """E[X^r]. Where X can be negative, r is a whole number."""
        order, kernel = self._argument(r), self._law.kernel
        if order.is_Integer and order >= 0:
            return self._worked_out(lambda: self._law.expectation(kernel.only[0] ** order))
        if (
            order.is_number
            and not order.is_integer
            and guarded(lambda: kernel.region.sign(kernel.only[0]), self.timeout) != 1
        ):
            raise InputError(f"X can be negative, so it has no real power of order {order}. Take the mean of abs(x)^r.")
        return self._at(lambda: self._law.power_mean, Law.RATE, order)

    def expectation(self, function: Any) -> sp.Expr:
        """The mean of an expression in the variables."""
        private = self._argument(function)
        new = sorted(private.free_symbols - set(self._density.space.symbols), key=str)
        stand_ins = {symbol: sp.Dummy(symbol.name, real=True) for symbol in new}
        mean = guarded(lambda: self._law.expectation(private.xreplace(stand_ins), (*stand_ins.values(),)), self.timeout)
        if private.has(*_THRESHOLDS):
            mean = keeping_digits(mean)
        return self._public(mean.xreplace({own: symbol for symbol, own in stand_ins.items()}))

    def kl(self, other: Mapping[Any, Any]) -> sp.Expr:
        """The Kullback-Leibler divergence to the member with the parameters of `other`; any left out are shared."""
        return self._towards(other, self._divergence)

    def cross_entropy(self, other: Mapping[Any, Any]) -> sp.Expr:
        """The mean of minus the log-density of the other member, which is given as in `kl`."""
        if has_arrays(self._density.space):
            return self.entropy + self.kl(other)
        return self._towards(other, self._law.cross_entropy)

    def renyi(self, other: Mapping[Any, Any], order: Any) -> sp.Expr:
        """The Rényi divergence of a positive order to the other member. At order one it is `kl`."""
        alpha = self._argument(order)
        if alpha.is_nonpositive or alpha.is_infinite:
            raise InputError(f"The order of a Rényi divergence is a positive number; got {alpha}.")
        if alpha == 1:
            return Formulas.kl(self, other)
        order_is = {self._law.ORDER: alpha}
        found = self._towards(other, lambda copies: without_compared_logs(self._law.renyi(copies).xreplace(order_is)))
        own = self._public(alpha)
        return sp.Piecewise((sp.nan, own <= 0), (Formulas.kl(self, other), sp.Eq(own, 1)), (found, True))

    def _towards(self, other: Mapping[Any, Any], formula: Callable[[Any], sp.Expr]) -> sp.Expr:
        own = {symbol.name: symbol for symbol in self._density.parameters.symbols}
        if unknown := [str(key) for key in other if str(key) not in own]:
            raise InputError(f"{unknown[0]} is not a parameter of this family, whose parameters are {', '.join(own)}.")
        given = {key: self._public(self._argument(v)) if isinstance(v, str) else v for key, v in other.items()}
        values = {own[str(key)]: _value(own[str(key)], value) for key, value in given.items()}
        if not has_arrays(self._density.space):
            self._require_member({theta: value for theta, value in values.items() if value.is_number})
        # The algebra works on symbols, so the values are bound to its result.
        copies = {theta: renamed(theta, f"_other_{theta.name}") for theta in values}
        found = guarded(lambda: formula(copies), self.timeout)
        return in_public_symbols(found, self._density, {copies[theta]: value for theta, value in values.items()})

    def _require_member(self, values: dict[sp.Symbol, sp.Basic]) -> None:
        members = self._law.kernel.members
        real = all(value.is_real for value in values.values())
        if not real or _excludes(members, values):
            stated = ", ".join(f"{theta.name} = {value}" for theta, value in values.items())
            raise InputError(f"No member has {stated}. The other member must lie in the parameter space.")

    def _divergence(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        raise NotImplementedError

    @property
    def _scalar_law(self) -> Law:
        raise NotImplementedError

    @property
    def _law(self) -> Any:
        if has_arrays(self._density.space):
            raise InputError("This formula needs scalar variables and parameters, and the density has arrays.")
        return self._scalar_law

    def _end(self, lowest: bool) -> sp.Expr:
        return (sp.Min if lowest else sp.Max)(*self._law.kernel.only[1].bounds)

    def _public(self, value: sp.Expr) -> sp.Expr:
        return in_public_symbols(value, self._density, {})

    def _worked_out(self, work: Callable[[], sp.Expr]) -> sp.Expr:
        return self._public(guarded(work, self.timeout))

    def _at(self, formula: Callable[[], sp.Expr], symbol: sp.Symbol, value: sp.Expr) -> sp.Expr:
        if value.has(sp.I, sp.oo, -sp.oo, sp.zoo, sp.nan):
            raise InputError(f"The argument must be real and finite; got {value}.")
        if value.has(*self._density.variables.symbols):
            raise InputError(f"The argument {value} names the variable of the density. Use another name.")
        return self._worked_out(lambda: without_compared_logs(substituted(formula(), {symbol: value})))

    def _argument(self, given: Any) -> sp.Expr:
        """In the private symbols. A symbol is known by its name, and any other stays as it came."""
        if isinstance(given, str):
            return guarded(lambda: read_beside(self._density, given).expression, self.timeout)
        own = {symbol.name: symbol for symbol in self._density.space.symbols}
        expr = expression(given)
        exact = {number: sp.Rational(str(number)) for number in expr.atoms(sp.Float)}
        return expr.xreplace(exact | {s: own[s.name] for s in expr.free_symbols if s.name in own})


def _may_lose_digits(quantile: sp.Expr, level: sp.Expr) -> bool:
    """An inverse is steep at the ends of its range. A far level leads there, and so does a far cut of a normal law."""
    if quantile.has(Crossing, sp.Integral, sp.Sum):
        return False
    if not level.is_number:  # A far level may come later, but a plain formula is worth more where evalf copes with it.
        exact_logs = all(call.args[0].is_rational_function() for call in quantile.atoms(sp.log))
        return quantile.has(*_ROUNDING_INVERSES) or not exact_logs
    return bool(level * (1 - level) < _FAR_LEVEL) or any(call.free_symbols for call in quantile.atoms(sp.erfinv))


def _excludes(members: Space, values: dict[sp.Symbol, sp.Basic]) -> bool:
    """The ranges come first and in order, since a later condition may have no value outside them."""
    ranges = (domain.xreplace(values).contains(values[theta]) for theta, domain in members.entries if theta in values)
    return any(inside is sp.false for inside in ranges) or sp.S(members.condition.xreplace(values)) is sp.false


def substituted(formula: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The formula at these values. A case that does not apply is dropped unseen, since it may have no value there."""
    if not isinstance(formula, sp.Piecewise):
        return formula.xreplace(values)
    cases = []
    for value, stated in formula.args:
        if (condition := sp.S(stated.xreplace(values))) is not sp.false:
            cases.append((substituted(value, values), condition))
        if condition is sp.true:
            break
    return sp.Piecewise(*cases)


def expression(value: Any) -> sp.Basic:
    try:
        return sp.sympify(value, strict=True)
    except sp.SympifyError:
        raise InputError(f"Expected a number or a SymPy expression; got {value!r}.") from None


def _value(symbol: sp.Symbol, value: Any) -> sp.Basic:
    return expression(value) if is_scalar(symbol) or isinstance(value, sp.Basic) else sp.ImmutableMatrix(value)
