"""Expressions as TeX, in conventional notation. The printer notes each special function that it meets."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.precedence import precedence_traditional

from symfam.algebra.evaluate.special import GammaModulus
from symfam.report.document import Average, Form, Label, form
from symfam.report.tex import special_functions
from symfam.report.tex.arithmetic import ArithmeticPrinter, fenced, is_tall
from symfam.report.tex.escaping import word_tex
from symfam.report.tex.notation import Notation, differential
from symfam.report.tex.ordering import is_indicator, spelled

_I = r"\mathrm{i}"
RELATIONS = {"==": "=", "!=": r"\ne", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge"}


class Printer(ArithmeticPrinter):
    def __init__(self, notation: Notation) -> None:
        super().__init__(notation)
        self._plain: dict[tuple[sp.Basic, bool], str] = {}
        self._printed = self._plain

    def __call__(self, expr: sp.Basic) -> str:
        return self._print(expr)

    def define(self, definition: str) -> None:
        """Note a clause, such as `$W$ is Lambert's function`, for the report to state once."""
        if definition:
            self.notation.definitions[definition] = None

    def use_names(self, named: Mapping[sp.Basic, str]) -> None:
        self.named = dict(named)
        self._printed = {} if named else self._plain

    def parenthesize(self, item: sp.Basic, level: int, is_neg: bool = False, strict: bool = False) -> str:
        if item in self.named:
            return self.named[item]
        own = precedence_traditional(item)
        loose = (is_neg and strict) or own < level or (not strict and own == level)
        return fenced(self._print(item)) if loose else self._print(item)

    def _print(self, expr: Any, **settings: Any) -> str:
        if settings or not isinstance(expr, sp.Basic):
            return super()._print(expr, **settings)
        if isinstance(expr, sp.NumberSymbol) or expr is sp.nan:  # SymPy would let these print themselves.
            own = f"_print_{type(expr).__name__}"
            return getattr(self, own)(expr) if hasattr(self, own) else super()._print(expr)
        key = expr, self.script
        if key not in self._printed:
            self._printed[key] = self.named.get(expr) or self._call(expr) or super()._print(expr)
        return self._printed[key]

    def _call(self, expr: sp.Basic) -> str | None:
        if head := special_functions.OPERATORS.get(type(expr)):
            return self._operator(head, expr)
        if found := special_functions.spelling(expr):
            (head, definition), arguments = found
            self.define(definition)
            head = self.notation.resolve(head)
            first, *after = head.split("#")
            scripts = (self.in_script(argument) + text for argument, text in zip(arguments, after, strict=False))
            head, rest = first + "".join(scripts), arguments[len(after) :]
            return self.applied(head, rest) if rest else head
        return None

    def applied(self, head: str, arguments: Iterable[sp.Basic | str]) -> str:
        inner = fenced(", ".join(each if isinstance(each, str) else self._print(each) for each in arguments))
        return head + r"\!" * inner.startswith(r"\left") + inner

    def _operator(self, head: str, call: sp.Function) -> str:
        argument = self.oriented(call.args[0]) if isinstance(call, sp.cos | sp.cosh) else call.args[0]
        tex = self._print(argument)
        bare = argument.is_Symbol or argument in self.named or (argument.is_Atom and tex.lstrip("\\").isalnum())
        if isinstance(call, sp.log):
            whole = isinstance(
                argument, sp.Abs | sp.binomial | sp.Integral | sp.Sum | Average
            ) or special_functions.spelling(argument)
            normal = argument.is_Mul and argument.args[0].is_Number and tex.startswith(self.notation.letters["Phi"])
            bare = (
                bare
                or whole
                or (normal and len(argument.args) == 2)
                or (special_functions.as_normal_cdf(argument) or (0,))[0] == 1
                or isinstance(argument, GammaModulus)
                or (tex.startswith(r"\frac") and _is_one_fraction(tex))
            )
        # A leading subscript, as that of 2F1, would read as the base of a logarithm.
        return f"{head} {tex}" if bare and not tex.startswith("{}_") else head + fenced(tex)

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return self.notation.resolve(expr.name) if isinstance(expr, Label) else self.notation.symbol(expr)

    _print_Dummy = _print_MatrixSymbol = _print_Symbol

    def _print_Random(self, expr: sp.Symbol) -> str:
        return self.notation.random(self.notation.symbol(expr))

    def _print_Observed(self, expr: sp.Symbol) -> str:
        return self.notation.observed(self.notation.symbol(expr))

    def _print_SampleSum(self, expr: sp.Function, exp: None = None) -> str:
        return self.notation.resolve(r"\sum_{@i = 1}^{@n} ") + self._summand(expr.args[0])

    def _print_Quantity(self, expr: sp.Function, exp: None = None) -> str:
        return self._print(expr.args[0])

    def _print_Average(self, expr: sp.Function, exp: None = None) -> str:
        self.define("a bar marks an average over the sample")
        outer, self.script = self.script, True
        tex, self.script = self._print(expr.args[0]), outer
        return rf"\bar{{{tex}}}" if re.fullmatch(r"\\?[A-Za-z]+", tex) else rf"\overline{{{tex}}}"

    def _print_Str(self, expr: Str) -> str:
        return word_tex(expr.name, self.notation.unicode, "rm")

    def _print_Pi(self, expr: sp.Expr) -> str:
        if self.notation.letters["pi"] != r"\pi":
            self.define(r"$@pi = 3.1415\ldots$")
        return self.notation.letters["pi"]

    def _print_Exp1(self, expr: sp.Expr, exp: None = None) -> str:
        return self.notation.letters["e"]

    def _print_EulerGamma(self, expr: sp.Expr) -> str:
        self.define(special_functions.EULER)
        return r"\gamma_{\mathrm{E}}"

    def _print_Abs(self, expr: sp.Abs, exp: None = None) -> str:
        return fenced(self._print(self.oriented(expr.args[0])), r"\lvert", r"\rvert") + " "

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return self._operator(r"\det", expr)

    def _print_floor(self, expr: sp.floor, exp: None = None) -> str:
        return fenced(self._print(expr.args[0]), r"\lfloor", r"\rfloor") + " "

    def _print_factorial(self, expr: sp.factorial, exp: None = None) -> str:
        argument = expr.args[0]
        tex = self._print(argument)
        return f"{tex}!" if argument.is_Symbol or tex.isdigit() else f"{fenced(tex)}!"

    def _print_RisingFactorial(self, expr: sp.RisingFactorial, exp: None = None) -> str:
        self.define(special_functions.RISING)
        return f"{fenced(self._print(expr.args[0]))}_{{{self.in_script(expr.args[1])}}}"

    def _print_FallingFactorial(self, expr: sp.FallingFactorial, exp: None = None) -> str:
        self.define(special_functions.FALLING)
        return rf"{fenced(self._print(expr.args[0]))}_{{\underline{{{self.in_script(expr.args[1])}}}}}"

    def _print_hyper(self, expr: sp.hyper, exp: None = None) -> str:
        self.define(special_functions.NAMED_SERIES.get((len(expr.ap), len(expr.bq)), special_functions.HYPERGEOMETRIC))
        groups = (", ".join(map(self._print, group)) or "-" for group in (expr.ap, expr.bq, [expr.argument]))
        return self.applied(f"{{}}_{{{len(expr.ap)}}}F_{{{len(expr.bq)}}}", ["; ".join(groups)])

    def _print_GammaModulus(self, expr: sp.Function, exp: None = None) -> str:
        return fenced(self._print(sp.gamma(self._complex(*expr.args))), r"\lvert", r"\rvert") + " "

    def _print_PolygammaPart(self, expr: sp.Function, exp: None = None) -> str:
        n, turned, a, b = expr.args
        if turned:
            return fenced(self._print(special_functions.with_imaginary_parts(expr)))
        return rf"\operatorname{{Re}} {self._print(sp.polygamma(n, self._complex(a, b)))}"

    def _print_ImaginaryPolygamma(self, expr: sp.Function, exp: None = None) -> str:
        n, a, b = expr.args
        return rf"\operatorname{{Im}} {self._print(sp.polygamma(n, self._complex(a, b)))}"

    def _complex(self, real: sp.Expr, imaginary: sp.Expr) -> Label:
        return Label(f"{self._print(real)} {self.signed(Label(_I) * imaginary, first=False)}")

    def _print_ImaginaryUnit(self, expr: sp.Expr) -> str:
        return _I

    def _print_meijerg(self, expr: sp.meijerg, exp: None = None) -> str:
        self.define(special_functions.MEIJER)
        return super()._print_meijerg(expr).replace("|", r"\vert")

    def _print_Integral(self, expr: sp.Integral) -> str:
        signs = " ".join(rf"\int{self._limits(*bounds)}" for _, *bounds in reversed(expr.limits))
        return f"{signs} {self._summand(expr.function)}" + "".join(
            differential(self._print(s)) for s, *_ in expr.limits
        )

    def _print_Sum(self, expr: sp.Sum) -> str:
        signs = (rf"\sum_{{{self._print(s)} = {self.in_script(a)}}}^{{{self.in_script(b)}}}" for s, a, b in expr.limits)
        return " ".join([*reversed(list(signs)), self._summand(expr.function)])

    def _limits(self, *bounds: sp.Expr) -> str:
        return "".join(f"{mark}{{{self.in_script(bound)}}}" for mark, bound in zip("_^", bounds, strict=False))

    def _summand(self, expr: sp.Expr) -> str:
        tex = self._print(expr)
        return fenced(tex) if (expr.is_Add and expr not in self.named) or tex.startswith("-") else tex

    def _print_Tuple(self, expr: sp.Tuple) -> str:
        return fenced(r",\ ".join(map(self._print, expr)))

    def _print_FiniteSet(self, expr: sp.FiniteSet) -> str:
        return fenced(", ".join(map(self._print, expr.args)), r"\{", r"\}")

    def _print_MatrixBase(self, expr: sp.MatrixBase) -> str:
        rows = [" & ".join(map(self._display_cell, expr.row(index))) for index in range(expr.rows)]
        return rf"\begin{{pmatrix}} {_stacked(rows)} \end{{pmatrix}}"

    def _display_cell(self, expr: sp.Basic) -> str:
        tex = self._print(expr)
        return rf"\displaystyle {tex}" if is_tall(tex) else tex

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        if is_indicator(expr):
            return self._indicator(expr.args[0].cond)
        rows = [f"{self._display_cell(value)} & {self.proviso(condition)}" for value, condition in expr.args]
        return rf"\begin{{cases}} {_stacked(rows)} \end{{cases}}"

    def proviso(self, condition: sp.Basic) -> str:
        return r"\text{otherwise}" if condition == sp.true else rf"\text{{if }} {self._print(condition)}"

    def _print_KroneckerDelta(self, expr: sp.KroneckerDelta, exp: None = None) -> str:
        return self._indicator(sp.Eq(*sorted(expr.args, key=lambda side: side.is_number), evaluate=False))

    def _indicator(self, condition: sp.Basic) -> str:
        self.define(special_functions.INDICATOR)
        return r"\mathbf{1}" + fenced(self._print(condition), r"\{", r"\}")

    def _print_Relational(self, expr: sp.Rel) -> str:
        if expr.lhs.is_number and not expr.rhs.is_number:
            expr = expr.reversed
        left, right = expr.args
        if isinstance(left, sp.Mod) and left.args[1] == 1 and right == 0 and expr.rel_op == "==":
            return rf"{self._print(left.args[0])} \in \mathbb{{Z}}"
        if label := self.notation.outcomes.get(left, {}).get(right):
            right = Str(label)
        return f"{self._print(left)} {RELATIONS[expr.rel_op]} {self._print(right)}"

    def clauses(self, expr: sp.And | sp.Or) -> list[sp.Basic]:
        """The parts of a condition in a steady order, with two bounds on one quantity joined as `0 < p < 1`."""
        parts = sorted(
            expr.args, key=lambda part: (0 if part.is_Relational else len(part.args), spelled(_subject(part)))
        )
        if isinstance(expr, sp.Or):
            return parts
        zeros = [part for part in parts if isinstance(part, sp.Eq) and part.lhs.is_Symbol and part.rhs == 0]
        if len(zeros) > 1:
            parts = [*(part for part in parts if part not in zeros), _all_zero([part.lhs for part in zeros])]
        bounds = [part for part in parts if part.is_Relational and part.rel_op not in ("==", "!=")]
        for lower in bounds:
            upper = next((part for part in bounds if part in parts and part.lts == lower.gts), None)
            if lower in parts and upper is not None and not lower.gts.is_number:
                first, second = (RELATIONS[part.rel_op.replace(">", "<")] for part in (lower, upper))
                parts[parts.index(lower)] = form(f"# {first} # {second} #", lower.lts, lower.gts, upper.gts)
                parts.remove(upper)
        return parts

    def clause(self, part: sp.Basic) -> str:
        nested = isinstance(part, sp.And | sp.Or) and part not in self.named and len(self.clauses(part)) > 1
        return fenced(self._print(part)) if nested else self._print(part)

    def _print_NaN(self, expr: sp.Expr) -> str:
        return r"\text{undefined}"

    def _print_Form(self, expr: Form) -> str:
        if expr.args[0].name == r"\hat{#}":  # The accent sits on the letter, not on its subscript.
            return re.sub(r"^.*?(?=_\{|$)", lambda stem: rf"\hat{{{stem[0]}}}", self._print(expr.args[1]), count=1)
        first, *rest = self.notation.resolve(expr.args[0].name).split("#")
        return first + "".join(self._print(part) + after for part, after in zip(expr.args[1:], rest, strict=True))

    def _print_And(self, expr: sp.And | sp.Or) -> str:
        return rf" \text{{ {type(expr).__name__.lower()} }} ".join(map(self.clause, self.clauses(expr)))

    _print_Or = _print_And

    def _print_Not(self, expr: sp.Not) -> str:
        return rf"\text{{not }} {fenced(self._print(expr.args[0]))}"


def _subject(part: sp.Basic) -> sp.Basic:
    return sp.Tuple(*sorted(part.free_symbols, key=spelled), part)


def _all_zero(symbols: list[sp.Symbol]) -> Form:
    """`a = b = 0`, with dots for the middle of a long run of numbered symbols."""
    names = [re.fullmatch(r"(\D+)(\d+)", symbol.name) for symbol in symbols]
    starts = {name and (name[1], int(name[2]) - index) for index, name in enumerate(names)}
    if len(symbols) > 3 and len(starts) == 1 and None not in starts:
        return form(r"# = \dots = # = 0", symbols[0], symbols[-1])
    return form("# = " * len(symbols) + "0", *symbols)


def _stacked(rows: list[str]) -> str:
    return (r" \\[2.2ex] " if any(map(is_tall, rows)) else r" \\ ").join(rows)


def _is_one_fraction(tex: str) -> bool:
    """Whether nothing follows the two groups of a leading fraction."""
    depth, groups = 0, 0
    for index, character in enumerate(tex):
        depth += (character == "{") - (character == "}")
        groups += character == "}" and not depth
        if groups == 2:
            return index == len(tex) - 1
    return False
