"""Sums, products and powers as a textbook sets them: 1 - p, a coefficient before its logarithm, one radical."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symfam.report.measure import width
from symfam.report.notation import Notation
from symfam.report.special import OPERATORS, as_normal_cdf

_TALL = re.compile(r"\\(?:frac|binom|int|sum|prod|begin|left)")
_OPEN_ENDED = (sp.Integral, sp.Sum, sp.Product)
_ROUND = 10**6
_LONGEST_EXPONENT = 7.5


def is_tall(tex: str) -> bool:
    return bool(_TALL.search(tex))


def _needs_tall_fence(tex: str) -> bool:
    return is_tall(tex) or bool(re.search(r"\\sqrt\{[^}]*\}\^", tex))


def fenced(tex: str, left: str = "(", right: str = ")") -> str:
    space = " " if left[-1].isalpha() else ""
    return rf"\left{left}{space}{tex}\right{right}" if _needs_tall_fence(tex) else f"{left}{space}{tex}{right}"


class ArithmeticPrinter(LatexPrinter):
    """`named` gives the parts that print as a name. In a `script`, fractions are written with a slash."""

    def __init__(self, notation: Notation) -> None:
        super().__init__({"mat_delim": "(", "mat_str": "pmatrix"})
        self.notation = notation
        self.named: dict[sp.Basic, str] = {}
        self.script = False
        self._variables = frozenset(notation.variables)

    def in_script(self, expr: sp.Basic) -> str:
        outer, self.script = self.script, True
        try:
            return self._print(expr)
        finally:
            self.script = outer

    def terms(self, expr: sp.Add) -> list[sp.Expr]:
        """The terms in reading order: those of the variables first, and never a leading minus if it can be helped."""
        terms = list(expr.args)
        if sum(term.is_Number for term in terms) > 1 or any(term.is_Add for term in terms):
            return terms
        terms = sorted(_numeric_logs_joined(terms), key=self._term_key)
        plus_number = len(terms) == 2 and terms[1].is_Number and terms[1] > 0
        if plus_number and not _is_monomial(terms[0]) and not terms[0].has(sp.log, sp.polygamma):
            terms.reverse()
        if _is_negative(terms[0]) and (len(terms) <= 3 or terms[-1].is_Number):
            leader = next((term for term in terms if not _is_negative(term)), terms[0])
            if len(terms) <= 3 or leader is terms[-1] or all(map(_is_monomial, terms)):
                terms.remove(leader)
                terms.insert(0, leader)
        return terms

    def oriented(self, expr: sp.Expr) -> sp.Expr:
        """The argument of an even function, with the variable positive: x - mu rather than mu - x."""
        moving = [term for term in sp.Add.make_args(expr) if _symbols(term) & self._variables]
        return -expr if moving and expr not in self.named and all(map(_is_negative, moving)) else expr

    def signed(self, term: sp.Expr, first: bool) -> str:
        """A term with the sign that joins it to those before."""
        tex = self._print(term)
        if term.is_Add and term not in self.named:
            tex = fenced(tex)
        return tex if first else f"- {tex[1:]}" if tex.startswith("-") else f"+ {tex}"

    def _term_key(self, term: sp.Expr) -> tuple[Any, ...]:
        symbols = _symbols(term)
        if any(
            isinstance(factor, sp.Sum | sp.Piecewise) and not is_indicator(factor) for factor in sp.Mul.make_args(term)
        ):
            return (5, spelled(term))
        if not symbols:
            return (3 + term.is_Number, _is_negative(term), spelled(term))
        moving = symbols & self._variables
        if not moving:
            return (2, _is_negative(term), 0, spelled(term.as_coeff_Mul()[1]))
        statistic = [factor for factor in sp.Mul.make_args(term) if _symbols(factor) & moving]
        degree = sum(f.exp if f.is_Pow and f.exp.is_Integer else int(f.is_Symbol) for f in statistic)
        coefficients = sorted(spelled(symbol) for symbol in symbols - moving if symbol.name.startswith("eta"))
        return (int(moving != symbols), coefficients, abs(degree), [*map(spelled, statistic)], spelled(term))

    def _print_Add(self, expr: sp.Add, order: None = None) -> str:
        if as_normal_cdf(expr):
            return self.product([expr])
        return " ".join(self.signed(term, not index) for index, term in enumerate(self.terms(expr)))

    def _print_Mul(self, expr: sp.Mul) -> str:
        return self.product(expr.args)

    def _print_Rational(self, expr: sp.Rational) -> str:
        return str(expr.p) if expr.q == 1 and (expr.p % _ROUND or not expr.p) else self.product([expr])

    def _print_erfc(self, expr: sp.erfc, exp: None = None) -> str:
        return self.product([expr])

    def product(self, factors: Iterable[sp.Expr]) -> str:
        coefficient, above, below = self._quotient(factors)
        sign = "-" if coefficient < 0 else ""
        above = _digits(abs(coefficient.p)) + above
        below = _digits(coefficient.q) + below
        if not below:
            return sign + self._juxtaposed(above, alone=not sign and len(above) == 1)
        if self.script:
            denominator = self._juxtaposed(below, closed=True)
            numerator = self._juxtaposed(above, closed=True)
            return f"{sign}{numerator}/{fenced(denominator) if len(below) > 1 else denominator}"
        if len(above) == len(below) == 1 and all(_is_root(root) and root.base.is_positive for root in above + below):
            return rf"{sign}\sqrt{{\frac{{{self._print(above[0].base)}}}{{{self._print(below[0].base)}}}}}"
        # Logarithms and tall factors follow a plain fraction, which keeps them at full size.
        plain = not any(factor not in self.named and factor.has(sp.Function, *_OPEN_ENDED) for factor in below)
        after = [factor for factor in above if self._follows_fraction(factor, plain, below)]
        numerator = self._juxtaposed([factor for factor in above if factor not in after], alone=True)
        fraction = rf"{sign}\frac{{{numerator}}}{{{self._juxtaposed(below, alone=True)}}}"
        return f"{fraction} {self._juxtaposed(after)}" if after else fraction

    def factor(self, expr: sp.Expr) -> str:
        """An expression as one factor of a product."""
        return fenced(self._print(expr)) if expr.is_Add and expr not in self.named else self._print(expr)

    def factor_groups(self, expr: sp.Mul) -> list[sp.Expr]:
        """The factors in reading order, with the number and a short denominator gathered in the first."""
        coefficient, above, below = self._quotient(expr.args)
        reciprocals = [sp.Pow(factor, -1, evaluate=False) for factor in below]
        if coefficient == -1 and not below:
            return [sp.Mul(coefficient, above[0], evaluate=False), *above[1:]]
        front = [coefficient] * (coefficient != 1) + reciprocals[:4]
        return [*([sp.Mul(*front, evaluate=False)] if front else []), *reciprocals[4:], *above]

    def _follows_fraction(self, factor: sp.Expr, plain: bool, below: list[sp.Expr]) -> bool:
        if factor in self.named:
            return False
        if not plain and any(is_tall(self._print(other)) and other.has(*_OPEN_ENDED, sp.exp) for other in below):
            return False
        return (plain and isinstance(factor, sp.log)) or (is_tall(self._print(factor)) and (plain or _rank(factor) > 4))

    def _quotient(self, factors: Iterable[sp.Expr]) -> tuple[sp.Rational, list[sp.Expr], list[sp.Expr]]:
        """A product as a rational number, a numerator and a denominator."""
        coefficient, pending = sp.S.One, list(factors)[::-1]
        above: list[sp.Expr] = []
        below: list[sp.Expr] = []
        while pending:
            factor = pending.pop()
            base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
            if factor in self.named:
                above.append(factor)
            elif factor.is_Rational:
                coefficient *= factor
            elif factor.is_Mul:
                pending.extend(factor.args[::-1])
            elif factor.is_Number and factor.is_extended_negative:
                coefficient = -coefficient
                above.append(-factor)
            elif exponent.is_Integer and base not in self.named and (multiple := as_normal_cdf(base)):
                pending += [multiple[0] ** exponent, multiple[1] ** exponent]
            elif exponent.is_Integer and base.is_Add and base not in self.named and all(map(_is_negative, base.args)):
                pending += [sp.S.NegativeOne**exponent, sp.Pow(-base, exponent, evaluate=exponent == 1)]
            elif exponent == sp.S.Half and all(f.is_Pow and f.exp == -1 for f in sp.Mul.make_args(base)):
                below.append(sp.Pow(1 / base, exponent, evaluate=False))
            elif _is_negative(exponent) and (exponent.is_Rational or not base.is_Atom):
                below.append(base if exponent == -1 else sp.Pow(base, -exponent, evaluate=False))
            else:
                above.append(factor)
        for root in [f for f in above if _is_root(f) and f.base.is_Integer and coefficient.q % f.base == 0]:
            above.remove(root)
            below.append(root)
            coefficient *= root.base
        return coefficient, self._ordered(above), self._ordered(below)

    def _ordered(self, factors: list[sp.Expr]) -> list[sp.Expr]:
        roots = [factor for factor in factors if _is_root(factor) and factor not in self.named]
        # sqrt(a) sqrt(b) = sqrt(ab) fails only if both are negative.
        if len(roots) > 1 and sum(not root.base.is_nonnegative for root in roots) <= 1:
            radical = sp.Pow(sp.Mul(*(root.base for root in roots), evaluate=False), sp.S.Half, evaluate=False)
            factors = [*(factor for factor in factors if factor not in roots), radical]
        if len(factors) < 2 or not all(factor.is_commutative for factor in factors):
            return factors

        def key(factor: sp.Expr) -> tuple[Any, ...]:
            rank = 4 if factor in self.named else _rank(factor)
            moving = bool(_symbols(factor) & self._variables)
            return (rank > 4 and rank, moving, rank, spelled(factor))

        return sorted(factors, key=key)

    def _juxtaposed(self, factors: list[sp.Expr], alone: bool = False, closed: bool = False) -> str:
        """Factors side by side. One that is `alone` needs no parentheses; a `closed` row has a slash beside it."""
        if alone and len(factors) == 1:
            return self._print(factors[0])
        row = ""
        for index, factor in enumerate(factors):
            tex = self._print(factor)
            if factor not in self.named:
                following = factors[index + 1] if index + 1 < len(factors) else None
                if (
                    factor.is_Add
                    or factor.is_Mul
                    or isinstance(factor, sp.Mod)
                    or _runs_on(factor, tex, following, closed)
                ):
                    tex = fenced(tex)
            spaced = (
                row.endswith("!")
                or (index and _is_root(factors[index - 1]))
                or r"\mathit" in row + tex
                or (row and _is_call(factor))
            )
            row += tex if not row else rf" \cdot {tex}" if tex[0].isdigit() else rf"\, {tex}" if spaced else f" {tex}"
        return row or "1"

    def _print_Pow(self, expr: sp.Pow) -> str:
        base, exponent = expr.args
        if exponent == sp.S.Half:
            return rf"\sqrt{{{self._print(base)}}}"
        if exponent.is_Rational and exponent < 0 and base.is_commutative:
            return self.product([expr])
        tex, power = self._print(base), self.in_script(exponent)
        if base not in self.named:
            head = OPERATORS.get(type(base))
            if head and exponent.is_Integer and not isinstance(base, sp.log):
                return f"{head}^{{{power}}}{tex.removeprefix(head)}"
            closed = (
                base.is_Atom and not tex.startswith((r"\mathit", r"\textit")) and (not base.is_Number or tex.isdigit())
            )
            if not (closed or isinstance(base, sp.Abs | sp.binomial | sp.Indexed) or _is_call(base)):
                tex = fenced(tex)
        if base.is_Atom and ("^" in tex or tex.endswith("'")):
            tex = f"{{{tex}}}"
        return f"{tex}^{{{power}}}"

    def _print_exp(self, expr: sp.exp, exp: None = None) -> str:
        power = self.in_script(expr.args[0])
        if width(power) <= _LONGEST_EXPONENT and "/(" not in power and "^" not in power.replace("^{2}", ""):
            return f"{self.notation.letters['e']}^{{{power}}}"
        return rf"\exp{fenced(self._print(expr.args[0]))}"


def _numeric_logs_joined(terms: list[sp.Expr]) -> list[sp.Expr]:
    """log(2)/2 + log(pi)/2 as log(2 pi)/2."""
    others, logs = [], defaultdict(list)
    for term in terms:
        weight, call = term.as_coeff_Mul()
        if isinstance(call, sp.log) and call.args[0].is_Atom and call.args[0].is_number:
            logs[weight].append(call.args[0])
        else:
            others.append(term)
    joined = [weight * sp.log(sp.Mul(*numbers), evaluate=False) for weight, numbers in logs.items()]
    return [*others, *joined] if others else terms


def _digits(whole: int) -> list[sp.Expr]:
    """A whole number as factors: none for one, and a power of ten for a long run of zeros."""
    zeros = sp.multiplicity(10, whole) if whole and not whole % _ROUND else 0
    leading = whole // 10**zeros
    return [sp.Integer(leading)] * (leading != 1) + [sp.Pow(10, zeros, evaluate=False)] * bool(zeros)


def _rank(factor: sp.Expr) -> int:
    """Where a factor stands in its product. Those above 4 would swallow what follows them."""
    base = factor.base if factor.is_Pow else factor
    if isinstance(base, (*_OPEN_ENDED, sp.Piecewise)) and not is_indicator(base):
        return 7
    if type(base) in OPERATORS or isinstance(base, sp.loggamma):
        return 6
    if isinstance(base, sp.exp):
        return 5
    if _is_root(factor):
        return 3
    if isinstance(base, sp.binomial) or (base.is_Atom and base.is_number):
        return 0
    return 1 if base.is_Atom else 4 if base.is_Function else 2


def _runs_on(factor: sp.Expr, tex: str, following: sp.Expr | None, closed: bool) -> bool:
    """Whether what comes next would be read as part of a sum's term or of a logarithm's argument."""
    if isinstance(factor, _OPEN_ENDED):
        return closed or following is not None
    if type(factor) not in OPERATORS or tex.endswith(")"):
        return False
    return closed if following is None else _rank(following) != 6


def is_indicator(expr: sp.Expr) -> bool:
    return (
        isinstance(expr, sp.Piecewise) and [value for value, _ in expr.args] == [1, 0] and expr.args[1].cond == sp.true
    )


def _is_call(expr: sp.Expr) -> bool:
    """Whether it prints as a name followed by its arguments in parentheses."""
    written_otherwise = (sp.exp, sp.factorial, sp.factorial2, sp.Abs, sp.binomial, sp.Piecewise, sp.loggamma)
    return (
        expr.is_Function
        and type(expr) not in OPERATORS
        and not isinstance(expr, (*written_otherwise, sp.erfc, sp.Mod, sp.RisingFactorial, sp.conjugate))
    )


def _is_root(factor: sp.Expr) -> bool:
    return factor.is_Pow and factor.exp == sp.S.Half


def _is_negative(term: sp.Expr) -> bool:
    leading = term.args[0] if term.is_Mul else term
    return bool(leading.is_Number and leading.is_extended_negative)


def _is_monomial(term: sp.Expr) -> bool:
    return all(
        f.is_Atom or (f.is_Pow and f.base.is_Atom and f.exp.is_Integer and f.exp > 0) for f in sp.Mul.make_args(term)
    )


@lru_cache(maxsize=8192)
def _symbols(expr: sp.Basic) -> frozenset[sp.Symbol]:
    return frozenset([expr]) if expr.is_Symbol else frozenset().union(*map(_symbols, expr.args))


@lru_cache(maxsize=8192)
def spelled(expr: sp.Basic) -> str:
    """A cheap key that is the same in every run, and puts `a2` before `a10` and a symbol beside its powers."""
    if expr.is_Symbol:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(6), expr.name)
    if expr.is_Rational:
        return f"{abs(expr.p):06}/{expr.q}"
    inner = ",".join(map(spelled, expr.args))
    return inner if expr.is_Pow or expr.is_Mul or expr.is_Add else f"~{type(expr).__name__}({inner})"
