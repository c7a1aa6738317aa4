"""Sums, products and powers as a textbook sets them: 1 - p, a coefficient before its logarithm, one radical."""

import re
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symfam.algebra.matrix.nodes import is_scalar
from symfam.report.tex.notation import Notation
from symfam.report.tex.ordering import (
    OPEN_ENDED,
    factor_rank,
    is_monomial,
    is_negative,
    is_root,
    ordered_terms,
    spelled,
    symbols_of,
)
from symfam.report.tex.special_functions import COMPLEX_PARTS, OPERATORS, as_normal_cdf
from symfam.report.tex.widths import width

_TALL = re.compile(r"\\(?:frac|binom|int|sum|prod|begin|left)")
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
    """A printer of sums, products and powers.

    `named` gives the parts that print as a name. In a `script`, fractions are written with a slash.
    """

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
        return ordered_terms(expr, self._variables)

    def oriented(self, expr: sp.Expr) -> sp.Expr:
        """The argument of an even function, with the variable positive: x - mu rather than mu - x."""
        moving = [term for term in sp.Add.make_args(expr) if symbols_of(term) & self._variables]
        return -expr if moving and expr not in self.named and all(map(is_negative, moving)) else expr

    def signed(self, term: sp.Expr, first: bool) -> str:
        """A term with the sign that joins it to those before."""
        tex = self._print(term)
        if term.is_Add and term not in self.named:
            tex = fenced(tex)
        return tex if first else f"- {tex[1:]}" if tex.startswith("-") else f"+ {tex}"

    def _print_Add(self, expr: sp.Add, order: None = None) -> str:
        if as_normal_cdf(expr):
            return self.product([expr])
        if _common_denominator(expr) > 1:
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
        sums = [factor for factor in above if factor.is_Add and factor not in self.named]
        if coefficient < 0 and len(above) == len(sums) == 1 and not below and any(map(is_negative, sums[0].args)):
            coefficient, above = -coefficient, [-sums[0]]
        sign = "-" if coefficient < 0 else ""
        above = _digits(abs(coefficient.p)) + above
        below = _digits(coefficient.q) + below
        if not below:
            return sign + self._juxtaposed(above, alone=not sign and len(above) == 1)
        if self.script:
            denominator = self._juxtaposed(below, closed=True)
            numerator = self._juxtaposed(above, closed=True)
            return f"{sign}{numerator}/{fenced(denominator) if len(below) > 1 else denominator}"
        if len(above) == len(below) == 1 and all(is_root(root) and root.base.is_positive for root in above + below):
            return rf"{sign}\sqrt{{\frac{{{self._print(above[0].base)}}}{{{self._print(below[0].base)}}}}}"
        # Logarithms and tall factors follow a plain fraction, which keeps them at full size.
        plain = not any(factor not in self.named and factor.has(sp.Function, *OPEN_ENDED) for factor in below)
        after = [factor for factor in above if self._follows_fraction(factor, plain, below)]
        numerator = self._juxtaposed([factor for factor in above if factor not in after], alone=True)
        fraction = rf"{sign}\frac{{{numerator}}}{{{self._juxtaposed(below, alone=True)}}}"
        rest = self._juxtaposed(after) if after else ""
        return fraction + (r"\, " if rest.startswith("{}_") else " ") + rest if rest else fraction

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
        if not (factor.is_Atom or is_scalar(factor)) and all(map(is_scalar, below)):
            return True
        if not plain and any(is_tall(self._print(other)) and other.has(*OPEN_ENDED, sp.exp) for other in below):
            return False
        return (plain and isinstance(factor, sp.log)) or (
            is_tall(self._print(factor)) and (plain or factor_rank(factor) > 4)
        )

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
            elif factor.is_Add and not as_normal_cdf(factor) and (common := _common_denominator(factor)) > 1:
                coefficient /= common
                pending.append(sp.Add(*(common * term for term in factor.args)))
            elif factor.is_Add and len(joined := self.terms(factor)) == 1:
                pending += joined
            elif factor.is_Number and factor.is_extended_negative:
                coefficient = -coefficient
                above.append(-factor)
            elif exponent.is_Integer and base not in self.named and (multiple := as_normal_cdf(base)):
                pending += [multiple[0] ** exponent, multiple[1] ** exponent]
            elif exponent.is_Integer and base.is_Add and base not in self.named and all(map(is_negative, base.args)):
                pending += [sp.S.NegativeOne**exponent, sp.Pow(-base, exponent, evaluate=exponent == 1)]
            elif exponent == sp.S.Half and all(f.is_Pow and f.exp == -1 for f in sp.Mul.make_args(base)):
                below.append(sp.Pow(1 / base, exponent, evaluate=False))
            elif is_negative(exponent) and (exponent.is_Rational or not base.is_Atom):
                below.append(base if exponent == -1 else sp.Pow(base, -exponent, evaluate=False))
            else:
                above.append(factor)
        for power in [f for f in above if below and f.is_Pow and is_negative(f.exp) and f not in self.named]:
            above.remove(power)
            below.append(sp.Pow(power.base, -power.exp, evaluate=False))
        above, below = _with_shared_power(above), _with_shared_power(below)
        for root in [f for f in above if is_root(f) and f.base.is_Integer and coefficient.q % f.base == 0]:
            above.remove(root)
            below.append(root)
            coefficient *= root.base
        (p, above), (q, below) = _with_whole_root(coefficient.p, above), _with_whole_root(coefficient.q, below)
        return sp.Rational(p, q), self._ordered(above), self._ordered(below)

    def _ordered(self, factors: list[sp.Expr]) -> list[sp.Expr]:
        roots = [factor for factor in factors if is_root(factor) and factor not in self.named]
        # sqrt(a) sqrt(b) = sqrt(ab) fails only if both are negative.
        if len(roots) > 1 and sum(not root.base.is_nonnegative for root in roots) <= 1:
            radical = sp.Pow(sp.Mul(*(root.base for root in roots), evaluate=False), sp.S.Half, evaluate=False)
            factors = [*(factor for factor in factors if factor not in roots), radical]
        if len(factors) < 2 or not all(factor.is_commutative for factor in factors):
            return factors

        def key(factor: sp.Expr) -> tuple[Any, ...]:
            rank = 4 if factor in self.named else factor_rank(factor)
            moving = bool(symbols_of(factor) & self._variables)
            return (rank == 7, not is_scalar(factor), rank > 4 and rank, moving, rank, spelled(factor))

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
                or (index and is_root(factors[index - 1]))
                or r"\mathit" in row + tex
                or (row and _is_call(factor.base if factor.is_Pow else factor))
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
            if not (closed or isinstance(base, sp.Abs | sp.binomial | sp.Indexed) or _is_call(base)) or isinstance(
                base, COMPLEX_PARTS
            ):
                tex = fenced(tex)
        if base.is_Atom and ("^" in tex or tex.endswith("'")):
            tex = f"{{{tex}}}"
        return f"{tex}^{{{power}}}"

    def _print_exp(self, expr: sp.exp, exp: None = None) -> str:
        power = self.in_script(expr.args[0])
        if width(power) <= _LONGEST_EXPONENT and "/(" not in power and "^" not in power.replace("^{2}", ""):
            return f"{self.notation.letters['e']}^{{{power}}}"
        return rf"\exp{fenced(self._print(expr.args[0]))}"


def _common_denominator(total: sp.Add) -> int:
    """That over which a short sum is written, as in (n - d - 1)/2, or else one."""
    weights = [term.as_coeff_Mul()[0] for term in total.args]
    denominators = [weight.q for weight in weights if weight.is_Rational and weight.q > 1]
    rests = (term.as_coeff_Mul()[1] for term in total.args)
    plain = len(weights) <= 3 and all(is_monomial(rest) or is_root(rest) or rest.func is sp.cos for rest in rests)
    return denominators[0] if plain and len(denominators) > 1 and len(set(denominators)) == 1 else 1


def _with_shared_power(factors: list[sp.Expr]) -> list[sp.Expr]:
    """The factors, with equal symbolic powers of 2 and of pi, or else of a positive symbol, joined into one."""
    powers = [f for f in factors if f.is_Pow and f.base.is_Atom and f.base.is_positive and f.exp.free_symbols]
    for two in (f for f in powers if f.base == 2):
        if others := [f for f in powers if f.exp == two.exp and not f.base.is_Number]:
            other = min(others, key=lambda f: f.base != sp.pi)
            return [*(f for f in factors if f not in (two, other)), sp.Pow(2 * other.base, two.exp, evaluate=False)]
    return factors


def _with_whole_root(whole: int, factors: list[sp.Expr]) -> tuple[int, list[sp.Expr]]:
    """2 b^(3/2) sqrt(2) as (2 b)^(3/2), with what is left of the whole number."""
    for root in (f for f in factors if is_root(f) and f.base.is_Integer):
        for power in (f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp.q == 2 and f.exp > 1):
            taken = int(root.base) ** (power.exp.p // 2)
            if whole % taken == 0 and power.base.is_Symbol and power.base.is_positive:
                joined = sp.Pow(root.base * power.base, power.exp, evaluate=False)
                return whole // taken, [*(f for f in factors if f not in (root, power)), joined]
    return whole, factors


def _digits(whole: int) -> list[sp.Expr]:
    """A whole number as factors: none for one, and a power of ten for a long run of zeros."""
    zeros = sp.multiplicity(10, whole) if whole and not whole % _ROUND else 0
    leading = whole // 10**zeros
    return [sp.Integer(leading)] * (leading != 1) + [sp.Pow(10, zeros, evaluate=False)] * bool(zeros)


def _runs_on(factor: sp.Expr, tex: str, following: sp.Expr | None, closed: bool) -> bool:
    """Whether what comes next would be read as part of a sum's term or of a logarithm's argument."""
    if isinstance(factor, OPEN_ENDED):
        return closed or following is not None
    if type(factor) not in OPERATORS or tex.endswith(")"):
        return False
    return closed if following is None else factor_rank(following) != 6


def _is_call(expr: sp.Expr) -> bool:
    """Whether it prints as a name followed by its arguments in parentheses."""
    written_otherwise = (sp.exp, sp.factorial, sp.factorial2, sp.Abs, sp.binomial, sp.Piecewise, sp.loggamma)
    return (
        expr.is_Function
        and type(expr) not in OPERATORS
        and not isinstance(expr, (*written_otherwise, sp.erfc, sp.Mod, sp.RisingFactorial, sp.conjugate))
    )
