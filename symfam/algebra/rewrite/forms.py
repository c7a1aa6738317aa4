"""Write an expression as a sum of coefficients times atoms: functions of chosen symbols that do not come apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy as sp
from sympy.simplify.fu import TR8

from symfam.algebra.analyze.factors import by_pythagoras, factored
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.deadline import checkpoint
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.algebra.rewrite.logarithms import branches, exponential, magnitude, split_log

Form = dict[sp.Expr, sp.Expr]
"""From each atom to its coefficient. The atom 1 holds the part that is free of the symbols."""

ONE = sp.S.One
_ADDITION = {
    sp.sin: lambda a, b: sp.sin(a) * sp.cos(b) + sp.cos(a) * sp.sin(b),
    sp.cos: lambda a, b: sp.cos(a) * sp.cos(b) - sp.sin(a) * sp.sin(b),
    sp.sinh: lambda a, b: (sp.exp(a) * sp.exp(b) - sp.exp(-a) * sp.exp(-b)) / 2,
    sp.cosh: lambda a, b: (sp.exp(a) * sp.exp(b) + sp.exp(-a) * sp.exp(-b)) / 2,
}


def total(form: Form) -> sp.Expr:
    return sp.Add(*(coefficient * atom for atom, coefficient in form.items()))


def merged(terms: Iterable[tuple[sp.Expr, sp.Expr]]) -> Form:
    gathered: dict[sp.Expr, list[sp.Expr]] = {}
    for atom, coefficient in terms:
        gathered.setdefault(atom, []).append(coefficient)
    return {atom: summed for atom, parts in gathered.items() if (summed := sp.Add(*parts)) != 0}


def indicator(condition: sp.Basic, value: sp.Expr = ONE) -> sp.Expr:
    """`value` where the condition holds, and zero elsewhere, even where `value` is undefined."""
    return sp.Piecewise((value, condition), (0, True))


def linear_form(
    expr: sp.Expr, symbols: Iterable[sp.Symbol], region: Region, against: Iterable[sp.Symbol] | None = None
) -> Form:
    """The form of `expr` in `symbols`, as far as it comes apart.

    With `against`, only parts that mix those with `symbols` are opened, so the others stay as they were written.
    """
    opener = _Opener(frozenset(symbols), region, None if against is None else frozenset(against))
    return merged(item for term in sp.Add.make_args(expr) for item in opener.form(term).items())


class _Opener:
    def __init__(self, symbols: frozenset[sp.Symbol], region: Region, against: frozenset[sp.Symbol] | None) -> None:
        self.symbols, self.region, self.against = symbols, region, against

    def moves(self, expr: sp.Basic) -> bool:
        return not self.symbols.isdisjoint(expr.free_symbols)

    def mixes(self, expr: sp.Basic) -> bool:
        return self.moves(expr) and (self.against is None or not self.against.isdisjoint(expr.free_symbols))

    def form(self, expr: sp.Expr) -> Form:
        checkpoint()
        if not self.moves(expr):
            return {ONE: expr}
        if expr.is_Mul:
            return self.product(map(self.form, expr.args))
        if expr.is_Add and expr.has(sp.sin) and (shorter := by_pythagoras(expr)) != expr:
            return self.form(shorter)
        if expr.is_Add and self.mixes(expr):
            return merged(item for term in expr.args for item in self.form(term).items())
        if expr.is_Add:
            constant, moving = expr.as_independent(*self.symbols, as_Add=True)
            return merged([(ONE, constant), *self.atom(moving).items()])
        if isinstance(expr, sp.Piecewise) and (self.mixes(expr) or len(expr.args) > 2 or expr.args[-1][0] != 0):
            return self.piecewise(expr)
        if self.mixes(expr) and (opened := self.opened(expr)):
            return opened
        if expr.is_Pow and expr.exp.is_Integer and expr.base.is_Add:
            content, base = expr.base.primitive()
            return {base**expr.exp: content**expr.exp}
        return {expr: ONE}

    def atom(self, expr: sp.Expr) -> Form:
        """One atom, without a constant factor or a leading minus sign."""
        if expr.is_Add:
            content, expr = expr.primitive()
            return {-expr: -content} if expr.could_extract_minus_sign() else {expr: content}
        coefficient, atom = expr.as_independent(*self.symbols, as_Add=False)
        return {atom: coefficient}

    def product(self, forms: Iterable[Form]) -> Form:
        result: Form = {ONE: ONE}
        for form in forms:
            result = merged((self.times(a, b), c * d) for a, c in result.items() for b, d in form.items())
        return result

    @staticmethod
    def times(first: sp.Expr, second: sp.Expr) -> sp.Expr:
        for one, other in ((first, second), (second, first)):
            if isinstance(one, sp.Piecewise) and other != 1:
                return with_cases_outermost(one * other)
        return first * second

    def opened(self, expr: sp.Expr) -> Form | None:
        if isinstance(expr, sp.exp):
            return self.exponential(expr.args[0])
        if expr.is_Pow:
            return self.power(*expr.args)
        if isinstance(expr, sp.log):
            whole = frozenset() if self.against is None else frozenset(expr.free_symbols - self.against)
            split = split_log(expr.args[0], self.region, whole)
            if isinstance(split, sp.log):
                return {split: ONE} if isinstance(split.args[0], sp.gamma) else None
            return merged(self.terms(split))
        if isinstance(expr, sp.Abs):
            if not isinstance(plain := magnitude(expr.args[0], self.region), sp.Abs):
                return self.form(plain)
            return self.by_factors(expr.args[0], sp.Abs)
        if expr.func in _ADDITION:
            inner = dict(self.form(expr.args[0]))
            shift = inner.pop(ONE, 0)
            if shift != 0:
                return self.form(_ADDITION[expr.func](total(inner), shift))
        return None

    def terms(self, expr: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        return [item for term in sp.Add.make_args(expr) for item in self.form(term).items()]

    def exponential(self, exponent: sp.Expr) -> Form:
        inner = merged(self.terms(exponent))
        constant = exponential(inner.pop(ONE, sp.S.Zero))
        return {exponential(total(inner)): constant}

    def power(self, base: sp.Expr, exponent: sp.Expr) -> Form | None:
        if (
            isinstance(base, sp.sin | sp.cos)
            and exponent.is_even
            and exponent.is_Integer
            and exponent > 0
            and self._is_shifted(base)
        ):
            # The addition formula would give squares and products of the waves, where a person keeps the double angle.
            side = 1 if isinstance(base, sp.cos) else -1
            return self.form(TR8(sp.expand(((1 + side * sp.cos(2 * base.args[0])) / 2) ** (exponent // 2), deep=False)))
        if exponent.is_Integer and exponent > 0:
            terms = list(self.form(base).items())
            return merged(
                (
                    sp.Mul(*(atom**k for (atom, _), k in zip(terms, powers, strict=True))),
                    count * sp.Mul(*(coefficient**k for (_, coefficient), k in zip(terms, powers, strict=True))),
                )
                for powers, count in sp.multinomial_coefficients(len(terms), int(exponent)).items()
            )
        if exponent.is_Integer:
            if len(inner := self.form(base)) == 1:
                return {atom**exponent: coefficient**exponent for atom, coefficient in inner.items()}
            return self.by_factors(base, lambda factor: factor**exponent)
        if self.region.sign(base) == 1:
            whole = frozenset() if self.against is None else frozenset(base.free_symbols - self.against)
            return self.exponential(exponent * split_log(base, self.region, whole))
        return None

    def _is_shifted(self, wave: sp.Expr) -> bool:
        return self.against is not None and wave.args[0].is_Add and self.mixes(wave.args[0])

    def by_factors(self, expr: sp.Expr, multiplicative: Callable[[sp.Expr], sp.Expr]) -> Form:
        """A multiplicative function of `expr`, taken factor by factor."""
        constant, moving = (factored(expr) if expr.is_Add else expr).as_independent(*self.symbols, as_Add=False)
        return {multiplicative(moving): multiplicative(constant)}

    def piecewise(self, expr: sp.Piecewise) -> Form:
        cases = []
        for value, reached, _ in branches(expr):
            if self.against is not None and self.mixes(reached):
                return {expr: ONE}
            reached = reached if reached.is_Relational else resolve_condition(reached, self.region)
            inner = _Opener(self.symbols, self.region.where(reached), self.against)
            cases.append((merged(inner.terms(value)), reached))
        shared = _repeated([form for form, _ in cases]) if expr.args[-1].cond is sp.true else {}
        terms = list(shared.items())
        for form, reached in cases:
            for atom, coefficient in merged([*form.items(), *((a, -c) for a, c in shared.items())]).items():
                if self.moves(reached):
                    terms += [(piece, coefficient * weight) for piece, weight in _restricted(atom, reached)]
                else:
                    terms.append((atom, indicator(reached, coefficient)))
        return merged(terms)


def _repeated(forms: list[Form]) -> Form:
    """The terms of one form that all others repeat, perhaps with further summands in the coefficient."""

    def is_in(atom: sp.Expr, coefficient: sp.Expr, form: Form) -> bool:
        return atom in form and {*sp.Add.make_args(coefficient)} <= {*sp.Add.make_args(form[atom])}

    return {atom: c for own in forms for atom, c in own.items() if all(is_in(atom, c, form) for form in forms)}


def _restricted(atom: sp.Expr, condition: sp.Basic) -> list[tuple[sp.Expr, sp.Expr]]:
    """The atom where the condition holds. "All but a few points" is written as everywhere, less those points."""
    holes = sp.And.make_args(condition)
    if all(
        isinstance(h, sp.Ne) and h.lhs.is_Symbol and h.rhs.is_number and h.lhs == next(iter(holes)).lhs for h in holes
    ):
        values = {hole: atom.xreplace({hole.lhs: hole.rhs}) for hole in sp.ordered(holes)}
        if all(not value.free_symbols and value.is_finite for value in values.values()):
            return [(atom, ONE), *((indicator(hole.negated), -value) for hole, value in values.items())]
    return [(indicator(condition, atom), ONE)]
