"""What the sections and templates of a JAX or PyTorch module may ask for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Reals
from symfam.algebra.matrix.domains import Counts, Simplex
from symfam.codegen.backends.python.library import library
from symfam.codegen.backends.python.plan import PythonPlan
from symfam.codegen.backends.python.printer import source
from symfam.codegen.backends.traced.tensors import on_tensors, with_reciprocals, with_silent_zeros
from symfam.codegen.definitions import closed_form
from symfam.codegen.form.formulas import Formula
from symfam.codegen.form.nodes import Function, Node, argument, chain, named
from symfam.codegen.form.operations import EXPONENTIAL
from symfam.codegen.marks import marks_of
from symfam.codegen.passes import rounding
from symfam.codegen.passes.cancellation import Weight, weighed, weight_of_logarithm, weight_of_moment, weight_of_signed
from symfam.codegen.passes.ends import with_zero_weights
from symfam.codegen.passes.large_shapes import for_large_shapes_in, with_shares
from symfam.codegen.passes.logarithms import keeps_digits
from symfam.codegen.passes.overflow import with_scaled_logarithms
from symfam.codegen.passes.removable import apexes, has_single_points, leaves_range, with_series, with_shared_zeros
from symfam.codegen.passes.stable import form
from symfam.errors import Undecided

_LIBRARIES = {"jax": "JAX", "numpyro": "JAX", "torch": "PyTorch"}
_AT_ENDS = ("logpdf", "mean", "variance", "entropy", "kl", "logpdf_natural", "log_kernel")
# Quadrature can stand in for these.
_INTEGRALS = (
    *("logpdf", "mean", "variance", "skewness", "kurtosis", "entropy", "fisher", "kl"),
    *("log_partition", "mean_T", "cov_T", "logpdf_natural", "kl_natural"),
)
_ALONG = ("fisher_along", "covariance_along")
# These underflow or overflow at ordinary parameters in float32.
_NARROW = frozenset({"erf", "erfc", "ive", "kve", "log_kve", "gamma"})
# Derivatives of these cancel at large parameters, where a cumulant under a quadrature rule does not.
_CANCELLING = _NARROW | {"i0e", "i1e", "k0e", "k1e", "log_ndtr", "expm1", "log1mexp", "tanh", "sinh", "cosh"}
_SHAPES, _ALGEBRAIC = ("skewness", "kurtosis"), {"symbol", "neg", "sqrt", "abs", "where"}
_LINEAR = ("symbol", "neg", "+", "-", "*", "/")
_MOST_INTEGRALS = 2
_MOST_OUTCOMES = 4096


class TracedPlan(PythonPlan):
    """`missing` says why a formula has neither a closed form nor quadrature."""

    takes_limits = True

    def __init__(self, moments: Any, backend: str) -> None:
        super().__init__(moments)
        self.backend, self.library, self.known = backend, _LIBRARIES[backend], library(backend).definitions
        self.randomness = "a torch.Generator" if backend == "torch" else "a JAX key"
        self.missing: dict[str, str] = {}
        self._closed: dict[str, Function | None] = {}

    def function(self, name: str, formula: Formula, projected: bool = True, totals: bool = False) -> Function:
        """It raises `Undecided` for an operation that the frameworks lack."""
        translator = self.translator if projected else replace(self.translator, projections={})
        if formula.floor and not self.shaped and isinstance(formula.outputs, sp.Expr):
            formula = replace(formula, outputs=with_shared_zeros(formula.outputs, self.variables))
        function = translator.function(name, replace(formula, zero_between={}))
        function = with_scaled_logarithms(function, function.arguments if totals else self.variables, totals)
        for node in (node for each in (function, *function.inner) for node in each.walk()):
            if node.is_call and node.symbols and node.op not in self.known and node.op not in ("named", "abs"):
                raise Undecided(f"No code in {self.library} is known for the function {node.op}.")
        return function

    def printed(self, function: Function, numbers: bool = False) -> str:
        return source(on_tensors(function, self.sizes, numbers), "traced")

    def formula(
        self, name: str, symbols: Sequence[sp.Symbol], outputs: Any, doc: str | None = None, numbers: bool = False
    ) -> str:
        return self.printed(self.function(name, Formula(symbols, outputs, doc), projected=False), numbers)

    def closed(self, name: str) -> Function | None:
        """One of the formulas of `definitions`, if it has a closed form that serves better than quadrature."""
        if name not in self._closed:
            try:
                self._closed[name] = self._chosen(name)
            except Undecided as doubt:
                self._closed[name] = None
                if self.shaped or name not in _INTEGRALS:
                    self.missing[name] = str(doubt)
            if not self._closed[name] and name in (*_INTEGRALS, *_ALONG) and self.obstacle:
                self.missing.setdefault(name, self.obstacle)
        return self._closed[name]

    def _chosen(self, name: str) -> Function | None:
        optional = name in _INTEGRALS and not self.shaped and not self.obstacle
        if (
            optional
            and name in ("log_partition", "mean_T", "kl_natural", "logpdf_natural")
            and not self.closed("cov_T")
        ):
            return None
        if (formula := closed_form(self, name)) is None:
            return None
        if optional and self._has_apex(formula):
            return None
        has_points = any(has_single_points(expr, self.variables) for expr in formula.expressions)
        if optional and has_points and name in (*_SHAPES, "fisher"):
            return None
        if name in _SHAPES and _is_algebraic(formula.outputs):
            formula = replace(formula, outputs=sp.factor(formula.outputs, deep=True))  # Raw moments cancel.
        overflows = any(leaves_range(expr, self.variables) for expr in formula.expressions)
        if optional and overflows and name != "logpdf":  # Only a logarithm can be scaled.
            return None
        filled = [with_series(expr, self.variables) for expr in formula.expressions]
        if is_filled := filled != formula.expressions:
            formula = replace(formula, outputs=filled[0] if isinstance(formula.outputs, sp.Expr) else filled)
        function = self.function(f"_{name}", formula, totals=overflows)
        if optional and any(has_single_points(expr, self.variables) for expr in filled):
            return None
        # A parameter's formula may cancel near a point at which A has a case of its own, and not show that.
        hides_point = has_single_points(self.derivation.A, ()) and not set(formula.arguments) & set(self.natural)
        if optional and not is_filled and (hides_point or self._total_is_delicate or self._is_delicate(name, function)):
            return None
        large = self._for_large_shapes(function, formula) if name in ("logpdf", "entropy") else None
        plain, function = function, self.with_ends(function) if name in _AT_ENDS else function
        if name in ("mean", "variance", "fisher"):
            return weighed(function, [] if is_filled else self._weights(name, plain))
        if large is None:
            if name not in ("entropy", "kl", "kl_natural"):
                return function
            return weighed(function, [weight_of_logarithm(function.outputs[0], {*function.arguments} - self._moderate)])
        far, size = large
        value = named("_at_large_shapes", *function.outputs, size, named(far.name), *map(argument, far.arguments))
        return replace(function, outputs=(value,), inner=(*function.inner, far))

    @cached_property
    def _moderate(self) -> set[sp.Symbol]:
        """The dimensions, and the parameters of either member that lie between two numbers."""
        bounded = [
            symbol
            for symbol, domain in self.parameter_space.entries
            if isinstance(domain, Simplex)
            or (isinstance(domain, Reals) and all(end.is_number and end.is_finite for end in domain.bounds))
        ]
        return {*self.sizes, *bounded, *self.second(bounded).values()}

    def _weights(self, name: str, moment: Function) -> list[Weight | None]:
        """A covariance or a mean of either sign may be zero, and so may any moment of a sure count."""
        if name == "mean":
            positive = [x.is_nonnegative for x in self.variables]
        else:
            count = len(self.parameters if name == "fisher" else self.variables)
            positive = [j == i for i in range(count) for j in range(i, i + 1 if self.shaped else count)]
        may_be_sure = {*self.parameters} & {*self.reaching_ends} or {*self.constants} & self.support.free_symbols
        may_vanish = self.discrete and bool(may_be_sure)
        widens = name == "mean" and self.backend == "torch"
        return [
            weight_of_moment(value, may_vanish) if is_positive else weight_of_signed(value) if widens else None
            for value, is_positive in zip(moment.outputs, positive, strict=True)
        ]

    def _for_large_shapes(self, function: Function, formula: Formula) -> tuple[Function, Node] | None:
        """Stirling's form, and the size of the arguments of the gamma functions, by which it takes over."""
        name = f"{function.name}_at_large_shapes"
        if self.shaped:
            counts = {x: domain.total for x, domain in self.density.space.entries if isinstance(domain, Counts)}
            totals = {argument(x): argument(n) for x, n in counts.items() if n.is_Symbol}
            if (found := with_shares(function.outputs[0], totals)) is None or found[0].symbols & set(self.sizes):
                return None
            arguments = tuple(symbol for symbol in function.arguments if symbol in found[0].symbols)
            return Function(name, arguments, (found[0],)), found[1]
        shapes = [node.args[0] for node in function.walk() if node.op in ("gammaln", "log_factorial") and node.symbols]
        if not shapes or (expr := for_large_shapes_in(formula.outputs, self.variables)) is None:
            return None
        if not expr.has(form("deviance"), form("digamma_rest")):
            return None
        return self.function(name, Formula(formula.arguments, expr)), chain("+", shapes)

    @property
    def has_large_shapes(self) -> bool:
        """Whether the closed log-density has a form for them."""
        logpdf = self.closed("logpdf")
        return logpdf is not None and any(each.name == "_logpdf_at_large_shapes" for each in logpdf.inner)

    def _has_apex(self, formula: Formula) -> bool:
        eta = dict(zip(self.natural, self.factorization.eta, strict=True))
        roots = (power for expr in formula.expressions for power in expr.atoms(sp.Pow))
        found = apexes(sp.Tuple(*roots).xreplace(eta), self.parameter_space)
        return any(total.has(*self.parameters) for total in found)

    @cached_property
    def _total_is_delicate(self) -> bool:
        """Whether A may cancel or overflow. The formulas that follow from it then do so too."""
        if not self.is_quick(self.derivation.B):
            return False
        (B,) = self.translator.function("", Formula(self.theta, self.derivation.B)).outputs
        return keeps_digits(B).op != "true"

    @cached_property
    def _total_adds_exponentials(self) -> bool:
        """Such a sum has a stable logarithm, but its derivatives are quotients of terms that overflow."""
        logs = sp.Tuple(*sp.Tuple(self.derivation.A, self.derivation.B).atoms(sp.log))
        sums = [total for total in logs.atoms(sp.Add) if total.has(sp.exp)]
        return logs.has(sp.cosh) or any(not any(t.could_extract_minus_sign() for t in total.args) for total in sums)

    def divergent(self, name: str) -> sp.Expr | None:
        """A moment's value where its formula says that it is not finite, and zero elsewhere; or None."""
        formula = closed_form(self, name) if len(self.variables) == 1 else None
        if formula is None:
            return None
        moment = formula.expressions[0]
        cases = moment.args if isinstance(moment, sp.Piecewise) else [(moment, True)]
        kept = [(value if value in (sp.oo, -sp.oo, sp.nan) else sp.S.Zero, when) for value, when in cases]
        return sp.Piecewise(*kept) if any(value != 0 for value, _ in kept) else None

    def _is_delicate(self, name: str, function: Function) -> bool:
        nodes = [node for node in function.walk() if node.symbols and node.symbols.isdisjoint(self.variables)]
        steady = {node.op for node in nodes}
        if name == "logpdf":
            return bool(steady & _NARROW)
        grows = (node.has(EXPONENTIAL) and rounding.sign_of(node.args[0]) != -1 for node in nodes)
        if self._total_adds_exponentials and any(grows):
            return True
        delicate = bool(steady & _CANCELLING) or (name in _SHAPES and any(op.isalpha() for op in steady - _ALGEBRAIC))
        return delicate and not all(map(rounding.is_safe, function.outputs))

    def with_ends(self, function: Function, on_nodes: Sequence[sp.Symbol] = ()) -> Function:
        """A variable `on_nodes` of a rule comes so near its ends that what is under a logarithm may round to zero."""
        under = (part for node in function.walk() if node.op in ("log", "log1p") for part in node.args[0].walk())
        may_vanish = any(part.op not in _LINEAR and not part.symbols.isdisjoint(on_nodes) for part in under)
        reaching = [*self.reaching_ends, *(on_nodes if may_vanish else ())]
        return with_silent_zeros(
            with_zero_weights(with_reciprocals(function, self.variables), reaching, finite=True), self.variables
        )

    @cached_property
    def obstacle(self) -> str | None:
        """Why what has no closed form cannot be computed, if it cannot."""
        if self.shaped:
            computed = f"A has no closed form, and only the NumPy module computes it. {self.without_A}"
            return None if self.closed_form else computed if self.derivation.reduction else self.refusal
        support = self.factorization.support
        finite = [len(domain.values) for _, domain in support.entries if isinstance(domain, Finite)]
        if len(support.entries) - len(finite) > _MOST_INTEGRALS or sp.prod(finite) > _MOST_OUTCOMES:
            return f"It would take an integral over {len(support.entries)} variables, and {self.library} code has none."
        kernel = self.factorization.kernel(self.natural)
        if any(marks_of(kernel, support, index, self.constants) is None for index in range(len(support.entries))):
            return "The density may have a narrow feature at a place with no formula, which a fixed rule could miss."
        return None


def _is_algebraic(formula: sp.Expr) -> bool:
    """Case by case."""
    has_calls = formula.atoms(sp.Function) - formula.atoms(sp.Piecewise)
    return not has_calls and all(power.exp.is_Rational for power in formula.atoms(sp.Pow))
