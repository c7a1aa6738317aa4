"""What the templates of Stan code may ask for."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.algebra.matrix.domains import Correlation, PositiveDefinite, Simplex, Sphere, Symmetric
from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.codegen.backends.python.constants import with_folded_constants
from symfam.codegen.backends.stan.printer import Body, rank_of, wrapped
from symfam.codegen.definitions import log_kernel
from symfam.codegen.form.arrays import rank
from symfam.codegen.form.formulas import Formula
from symfam.codegen.form.nodes import Function, call
from symfam.codegen.marks import fineness, is_smooth, marks_of
from symfam.codegen.passes.ends import with_zero_weights
from symfam.codegen.passes.logarithms import keeps_digits
from symfam.codegen.passes.overflow import with_scaled_logarithms
from symfam.codegen.passes.removable import has_single_points, near_single_points, with_series, with_shared_zeros
from symfam.codegen.plan import Plan
from symfam.codegen.points import parameter_ends
from symfam.errors import InputError, Undecided

_RESERVED = (
    *("for", "in", "while", "repeat", "until", "if", "then", "else", "true", "false", "target", "jacobian", "break"),
    *("continue", "return", "print", "reject", "fatal_error", "profile", "void", "int", "real", "complex", "vector"),
    *("row_vector", "matrix", "array", "tuple", "simplex", "unit_vector", "ordered", "cov_matrix", "corr_matrix"),
    *(
        "lower",
        "upper",
        "offset",
        "multiplier",
        "functions",
        "model",
        "data",
        "parameters",
        "quantities",
        "transformed",
    ),
    *("generated", "var", "fvar", "struct", "typedef", "export", "auto", "extern", "static", "N"),
)
_TYPES = ("real", "vector", "matrix")
# So near a removable singularity, the gradient of a formula has lost six digits.
_NEAR_A_POINT = sp.Rational(1, 10**6)


def _ascii(name: str) -> str:
    """A Greek letter is spelled out."""
    letters = (c if c.isascii() else unicodedata.name(c, "u").split()[-1].lower() for c in name.replace("'", "_prime"))
    found = re.sub(r"[^A-Za-z0-9]+", "_", "".join(letters)).strip("_").replace("lamda", "lambda")
    return found if found[:1].isalpha() else f"v{found}"


class StanPlan(Plan):
    """Every function's name starts with `name`. Its arguments are real, but for dimensions, and counts in public."""

    def __init__(self, moments: Any, name: str) -> None:
        super().__init__(moments)
        if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
            raise InputError(f"A name in Stan starts with a letter, and has only letters, digits and _; not {name!r}.")
        if not all(symbol.is_real for symbol in (*self.variables, *self.theta)):
            raise Undecided("Stan code is not generated for complex numbers.")
        self.name, self.of, self.domains = name, dict[sp.Symbol, str](), dict(self.density.space.entries)
        for symbol in (*self.variables, *self.theta):
            self.of[symbol] = self.own(_ascii(symbol.name))
        self.counts = [s for s in (*self.variables, *self.constants) if self._is_count(s)]
        self.suffix = "lpmf" if self.variables[0] in self.counts else "lpdf"
        self.helpers = set[str]()

    def helper(self, what: str) -> str:
        """The name of a function that the block is then to define."""
        self.helpers.add(what)
        return f"{self.name}_{what}"

    def own(self, name: str) -> str:
        """A name that gives way to Stan's and the user's. None may end in two underscores."""
        taken = {*_RESERVED, *self.of.values()}
        return next(found for k in range(len(taken) + 2) if (found := f"{name}_{k}" if k else name) not in taken)

    def _is_count(self, symbol: sp.Symbol) -> bool:
        domain = self.domains[symbol]
        return isinstance(domain, Integers) or (isinstance(domain, Finite) and all(v.is_integer for v in domain.values))

    def given(self, symbols: Sequence[sp.Symbol]) -> str:
        return ", ".join(self.of[symbol] for symbol in symbols)

    def declared(self, symbols: Sequence[sp.Symbol], public: bool = True) -> str:
        whole = self.counts if public else self.sizes
        return ", ".join(f"{'int' if s in whole else _TYPES[rank(s)]} {self.of[s]}" for s in symbols)

    def _translated(self, symbols: Sequence[sp.Symbol], outputs: Any, **options: Any) -> Function:
        function = replace(self.translator, projections={}).function("", Formula(symbols, outputs, **options))
        return with_folded_constants(with_scaled_logarithms(function, self.variables))

    def inline(self, expr: sp.Basic, others: dict[sp.Symbol, str] | None = None) -> str:
        """An expression of single numbers, inside a public function. The `others` are integers if they are so."""
        names = self.of | (others or {})
        whole = [*self.counts, *self.sizes, *(s for s in others or () if s.is_integer)]
        return Body(names, whole, self.helper).text(self._translated([*names], expr).outputs[0])

    def function(self, what: str, symbols: Sequence[sp.Symbol], outputs: Any, **options: Any) -> str:
        """The definition of `name_what`. Several outputs make one vector, with a matrix by columns."""
        if options.get("floor") and not self.shaped:
            outputs = with_shared_zeros(outputs, self.variables)
        function = self._translated(symbols, outputs, **options)
        if what == "log_kernel":
            function = with_zero_weights(function, self.reaching_ends)
        return self._defined(what, function)

    def _defined(self, what: str, function: Function) -> str:
        body, symbols = Body(self.of, [*self.sizes], self.helper, function.outputs), function.arguments
        values = [body.text(node) for node in function.outputs]
        kind = "int" if function.outputs[0].type == "boolean" else "real" if function.single else "vector"
        if kind == "vector" and any(map(rank_of, function.outputs)):
            forms = ("[{}]'", "{}", "to_vector({})")
            values = [forms[rank_of(node)].format(v) for node, v in zip(function.outputs, values, strict=True)]
            result = "append_row(" * (len(values) - 1) + values[0] + "".join(f", {value})" for value in values[1:])
        else:
            result = values[0] if function.single else f"[{', '.join(values)}]'"
        lines = (wrapped(line, 4) for line in (*body.statements, f"return {result};"))
        return "\n".join([wrapped(f"{kind} {self.name}_{what}({self.declared(symbols, False)}) {{", 2), *lines, "  }"])

    @cached_property
    def _log_total(self) -> sp.Expr:
        A = self.derivation.A
        return self.at_members(with_series(A, ())) if has_single_points(A, ()) else self.derivation.B

    @cached_property
    def guard(self) -> str | None:
        """The definition of a test that the formula for B keeps its digits and those of its gradient, if it may not."""
        if self.shaped or not self.is_quick(self._log_total):
            return None
        try:
            function = self._translated(self.theta, self._log_total)
            test = keeps_digits(function.outputs[0])
            reach = _NEAR_A_POINT if self.has_quadrature else sp.S.Zero
            if (near := near_single_points(self._log_total, self.parameter_space, reach)).has(*self.parameters):
                (apart,) = self._translated(self.theta, sp.Not(near).to_nnf()).outputs
                test = apart if test.op == "true" else call("&", apart, test)
            return None if test.op == "true" else self._defined("keeps_digits", replace(function, outputs=(test,)))
        except Undecided:
            return None

    @property
    def has_quadrature(self) -> bool:
        try:
            return bool(self.cuts)
        except Undecided:
            return False

    @cached_property
    def normalizer(self) -> str | None:
        """The definition of B, the logarithm of the total of h exp(eta . T), if Stan can state it."""
        what, B = "closed_log_normalizer" if self.guard else "log_normalizer", self._log_total
        try:
            return self.function(what, self.theta, B) if self.is_quick(B) else None
        except Undecided:
            if self.shaped:
                raise
            return None

    @cached_property
    def split_density(self) -> tuple[str, str | None]:
        """The definitions of the terms of the log-density that name a variable, and of the rest unless that is -B."""
        everything = (*self.variables, *self.theta)
        if self.normalizer and not self.guard and not has_single_points(self.derivation.A, ()):
            rest, kernel = self.log_density.as_independent(*self.variables, as_Add=True)
            return self.function("log_kernel", everything, kernel, floor=1), self.function(
                "log_factor", self.theta, rest
            )
        kernel = log_kernel(self).outputs
        return self.function("log_kernel", everything, kernel, floor=1), None

    @cached_property
    def cuts(self) -> dict[str, Any]:
        """For quadrature: the ends of the variable's range and the marks between them."""
        support, kernel = self.factorization.support, self.factorization.kernel(self.natural)
        (x, domain), *others = support.entries
        if others or isinstance(domain, Finite):
            raise Undecided("A has no closed form that Stan can state, and its code integrates over one variable only.")
        if (marks := marks_of(kernel, support, 0, self.constants)) is None:
            raise Undecided("A has no closed form, and Stan's quadrature could miss a narrow feature of the density.")
        lower, upper, *places = map(self.inline, (*domain.bounds, *marks))
        finer = 1 if domain.discrete else fineness(kernel, x, *domain.bounds)
        return {"lower": lower, "upper": upper, "marks": places, "smooth": is_smooth(kernel, x), "fineness": finer}

    @property
    def length(self) -> str:
        """Of the vector of statistics."""
        shapes = [axes(shape_of(block)) for block in self.natural]
        products = [" * ".join(map("({})".format, map(self.inline, shape))) for shape in shapes if shape]
        return re.sub(r"\((\w+)\)", r"\1", " + ".join(products + [str(shapes.count(()))] * (() in shapes)))

    def typed(self, symbol: sp.Symbol, ends: Sequence[sp.Expr] = (-sp.oo, sp.oo)) -> str:
        """The type in a declaration. That of a parameter states its domain."""
        sizes = f"[{', '.join(map(self.inline, axes(shape_of(symbol))))}]" if rank(symbol) else ""
        domain = self.domains[symbol] if symbol in self.parameters else None
        if isinstance(domain, PositiveDefinite):
            return f"cov_matrix[{self.inline(domain.shape[0])}]"
        if isinstance(domain, Correlation):
            return f"corr_matrix[{self.inline(domain.shape[0])}]"
        if isinstance(domain, Symmetric):
            raise Undecided(f"Stan has no type for the symmetric parameter {symbol}. Use the functions alone.")
        if isinstance(domain, Simplex | Sphere):
            return (
                "unit_vector" if isinstance(domain, Sphere) else ("simplex", "row_stochastic_matrix")[rank(symbol) - 1]
            ) + sizes
        sides = zip(("lower", "upper"), ends, strict=True)
        bounds = ", ".join(f"{side}={self._bound(end)}" for side, end in sides if not end.is_infinite)
        return ("int" if symbol in self.counts else _TYPES[rank(symbol)]) + (f"<{bounds}>" if bounds else "") + sizes

    def _bound(self, end: sp.Expr) -> str:
        return f"({self.inline(end)})" if end.has(sp.Max, sp.Min, sp.Piecewise) else self.inline(end)

    @property
    def parameter_types(self) -> list[str]:
        """Where bounds do not describe the parameter space, the model rejects what is outside it."""
        domains = [
            getattr(self.derivation.parameters[s], "entry", self.derivation.parameters[s]) for s in self.parameters
        ]
        for symbol, domain in zip(self.parameters, domains, strict=True):
            if domain.discrete:
                raise Undecided(f"Stan cannot sample the discrete parameter {symbol}. Fix it, or make it a constant.")
        plain = (
            d.bounds if isinstance(d, Reals) and not sp.Tuple(*d.bounds).has(*self.parameters) else (-sp.oo, sp.oo)
            for d in domains
        )
        return [*map(self.typed, self.parameters, parameter_ends(self) or plain)]
