"""Formulas through named moments and derivatives, for a family whose special function would swamp them."""

from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.steps import Statement
from symfam.report.document import Quantity, form, is_short, phrase
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import are_numbers
from symfam.report.tex.special_functions import has_higher

IN_MOMENTS = r"$@m(@r) = \operatorname{E} @X^{@r}$"
_LONGEST_PART, _LONGEST_WRITTEN_OUT = 45, 60


def applies(formulas: ReadableFormulas) -> bool:
    derivation = formulas.derivation
    numbers = are_numbers(derivation.natural + derivation.parameters.symbols)
    return formulas.explicit and numbers and has_higher(derivation.generic_A)


def is_shorter(formulas: ReadableFormulas, written_out: sp.Expr | None) -> bool:
    """Whether a formula in the means of the statistics should name them."""
    return applies(formulas) and (written_out is None or not is_short(written_out, _LONGEST_WRITTEN_OUT))


def named(formulas: ReadableFormulas, *indices: int) -> sp.Expr:
    """A mean or a covariance of the statistics, as a factor in a formula."""
    name = formulas.name(*sorted(indices))
    return Quantity(form(name) if isinstance(name, str) else name)


def moment_of(order: sp.Expr | int, derivatives: int = 0) -> sp.Expr:
    return Quantity(form("@m" + "'" * derivatives + "(#)", order))


def covariance_in_moments(formulas: ReadableFormulas, i: int, j: int) -> sp.Expr | None:
    """For statistics among the powers and the logarithm of X. The mean of X^r log X is the derivative of E X^r."""
    if not formulas.has_law:
        return None
    x, T = formulas.law.kernel.only[0], formulas.factorization.T
    parts = [(sp.S.Zero, 1) if T[k] == sp.log(x) else (formulas.power_in(T[k]), 0) for k in (i, j)]
    (r, first), (s, second) = parts
    if r is None or s is None or any(formulas.moment(order) is None for order in (r, s, r + s)):
        return None
    product = sp.S.One if r + s == 0 and not first + second else moment_of(r + s, first + second)
    return product - moment_of(r, first) * moment_of(s, second)


class Hessian:
    """The second derivatives of a log-normalizer, in which those of the special part L are left as they are."""

    def __init__(self, total: sp.Expr) -> None:
        special, plain = sp.sift(sp.Add.make_args(total), has_higher, binary=True)
        self._special, self._plain = sp.Add(*special), sp.Add(*plain)
        self.is_readable = is_short(self._special, _LONGEST_PART) and not total.has(sp.Piecewise)

    @property
    def definition(self) -> Statement:
        return phrase("{}", form("@L = #", self._special))

    def parts(self, first: sp.Symbol, second: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
        """The derivative of the elementary terms, and that of L."""
        plain = differentiate(differentiate(self._plain, first), second)
        if not (self._special.has(first) and self._special.has(second)):
            return plain, sp.S.Zero
        below = form(r"\partial #^{2}", first) if first == second else form(r"\partial #\,\partial #", first, second)
        return plain, Quantity(form(r"\frac{\partial^{2} @L}{#}", below))


def fisher_entry(formulas: ReadableFormulas, hessian: Hessian, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
    """One covariance if each parameter moves one component of eta, and otherwise B'' - eta'' . E T."""
    eta, tidied = formulas.factorization.eta, formulas.moments.tidied
    rows, columns = ([i for i, part in enumerate(eta) if part.has(symbol)] for symbol in (first, second))
    pairs = combinations_with_replacement(range(len(eta)), 2)
    if len(rows) == len(columns) == 1 and all(covariance_in_moments(formulas, *pair) is not None for pair in pairs):
        weight = differentiate(eta[rows[0]], first) * differentiate(eta[columns[0]], second)
        return tidied(weight) * named(formulas, *rows, *columns)
    plain, special = hessian.parts(first, second)
    bends = (tidied(differentiate(differentiate(part, first), second)) for part in eta)
    return tidied(plain) + special - inner(formulas, list(bends))


def inner(formulas: ReadableFormulas, weights: list[sp.Expr]) -> sp.Expr:
    """The sum of the weights times the means of the statistics."""
    return sp.Add(*(weight * named(formulas, i) for i, weight in enumerate(weights)))


def shape_in_moments(order: int) -> sp.Expr:
    """The skewness or the excess kurtosis."""
    central = sp.Add(
        *(sp.binomial(order, k) * (moment_of(k) if k else 1) * (-moment_of(1)) ** (order - k) for k in range(order + 1))
    )
    spread = Quantity(form(rf"(\operatorname{{Var}} @X)^{{{'3/2' if order == 3 else '2'}}}"))
    return central / spread - (3 if order == 4 else 0)


def shape_in_cumulants(order: int) -> sp.Expr:
    """The same, where X is the statistic."""
    return Quantity(form(rf"\frac{{@A^{{({order})}}(@eta)}}{{@A''(@eta)^{{{'3/2' if order == 3 else '2'}}}}}"))
