"""What the module of a model may ask for, beyond that of its exponential part."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations_with_replacement, product

import sympy as sp

from symfam.algebra.contents import is_isolated
from symfam.algebra.evaluate.derivatives import NoDerivative, differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.written import log_as_written
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python.printer import source
from symfam.codegen.form.formulas import Formula
from symfam.codegen.form.operations import OPERATIONS, Operation
from symfam.codegen.passes.stable import form
from symfam.engine.partition.distribution import law_of
from symfam.engine.partition.moments import pairing
from symfam.engine.partition.split import Split
from symfam.errors import Undecided

_LOGARITHMS = {sp.lowergamma: "log_lower_gamma", sp.uppergamma: "log_upper_gamma"}


class ModelPlan(NumPyPlan):
    """Its `parameters` and `constants` are those of the exponential part; the model's are `estimated` and `known`.

    Unless it is for `incomplete` data, its `fit` has no survival function, which can take long to derive.
    """

    def __init__(self, split: Split, incomplete: bool = True) -> None:
        super().__init__(split.moments)
        self.split, self.estimated, self.known = (
            split,
            split.density.parameters.symbols,
            split.density.constants.symbols,
        )
        self.stated = [self.names.of[symbol] for symbol in (*self.estimated, *self.known)]
        self.has_tails = len(self.variables) == 1 and not self.labels[0]
        self.incomplete = incomplete and self.has_tails
        # A search takes a discrete parameter as continuous.
        self.relaxed = {
            symbol: sp.Dummy(symbol.name, real=True, positive=symbol.is_positive)
            for symbol, domain in split.parameters.entries
            if domain.discrete
        }

    @cached_property
    def log_density(self) -> sp.Expr:
        if not (self.split.searched and self.is_quick(self.density.expression)):
            return super().log_density
        return self._logarithm(self.density.expression) - self.derivation.log_mass

    def _logarithm(self, expr: sp.Expr) -> sp.Expr:
        found = self.factorization
        return log_as_written(expr, Region(self.parameter_space + found.support), found.whole_steps)

    @cached_property
    def log_survival(self) -> sp.Expr | None:
        with suppress(Undecided):
            if self.is_quick(survival := law_of(self.moments).sf):
                cases = survival.args if survival.is_Piecewise else [(survival, True)]
                return sp.Piecewise(*((_with_ratios(self._logarithm(value)), where) for value, where in cases))
        return None

    @cached_property
    def breaks(self) -> set[sp.Expr]:
        """The calls that make a kink or a jump in the log-density.

        A factor of unknown sign has a modulus in its logarithm. That makes none if its power is odd, as in
        F(x + 1) - F(x): a density keeps its sign.
        """
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(self.density.expression))
        moduli = {sp.Abs(base) for base, power in powers if power.is_odd} & self.log_density.atoms(sp.Abs)
        return self.log_density.atoms(*NOT_SMOOTH) - (moduli - self.density.expression.atoms(sp.Abs))

    @cached_property
    def kinked(self) -> list[int]:
        """The places of the parameters with which a kink or a jump of the log-density moves."""
        cases = (case for call in self.breaks if call.is_Piecewise for _, case in call.args)
        tests = (*cases, *(call for call in self.breaks if not call.is_Piecewise))
        moving = sp.Tuple(*(test for test in tests if test.has(*self.variables, *self.known)))
        return [j for j, symbol in enumerate(self.estimated) if moving.has(symbol)]

    @cached_property
    def phases(self) -> list[sp.Expr]:
        """The arguments of the waves whose frequency is estimated."""
        waves = sp.ordered(self.density.expression.atoms(sp.sin, sp.cos, sp.tan))
        return [wave.args[0] for wave in waves if any(self._stretches(s, wave.args[0]) for s in self.estimated)]

    @cached_property
    def waved(self) -> list[int]:
        """The places of the parameters that set those frequencies."""
        return [j for j, s in enumerate(self.estimated) if any(self._stretches(s, phase) for phase in self.phases)]

    def _stretches(self, symbol: sp.Symbol, phase: sp.Expr) -> bool:
        return bool(phase.diff(symbol).has(*self.variables, *self.known))

    def value(self, name: str, logarithm: sp.Expr) -> str | None:
        """The source of a `_Term`'s value, if it runs in NumPy and SciPy."""
        return self._in_floats(name, _with_size(self.in_range(logarithm.xreplace(self.relaxed))))

    def slopes(self, name: str, logarithm: sp.Expr) -> str | None:
        """The same for its slopes."""
        value = self.in_range(logarithm.xreplace(self.relaxed))
        smooth, meaning = self._off_zero(value)
        try:
            slopes = sp.Tuple(*self.gradient(smooth), *self._hessian(smooth))
        except NoDerivative:
            return None
        return self._in_floats(name, [*_with_size(value), *(_by_hazards(s).xreplace(meaning) for s in slopes)])

    def _off_zero(self, value: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
        """At a dose of 0, (d/k)**h moves with neither k nor h, but its derivatives would hold 0 log 0 and 0/0.

        So it becomes a power whose base is not 0, times a factor that is. The meaning of those symbols comes second.
        """
        powers, meaning = {}, {}
        for power in (power for power in sp.ordered(value.atoms(sp.Pow)) if power.exp.has(*self.estimated)):
            fixed, rest = power.base.as_independent(*self.estimated, *self.relaxed.values(), as_Add=False)
            if fixed.is_zero is None and (fixed.is_nonnegative or fixed.has(*self.known)):
                factor, base, is_zero = sp.Dummy(real=True), sp.Dummy(real=True), sp.Eq(fixed, 0)
                powers[power] = factor * (base * rest) ** power.exp
                meaning[factor] = sp.Piecewise((0**power.exp, is_zero), (1, True))
                meaning[base] = sp.Piecewise((1, is_zero), (fixed, True))
        return value.xreplace(powers), meaning

    def slopes_in_cumulants(self, name: str) -> str | None:
        """Those of an exponential family with no closed A, which take A, the mean of T and its covariance last."""
        eta = [entry.xreplace(self.relaxed) for entry in self.factorization.eta]
        A, mu = sp.Dummy("A", real=True), [sp.Dummy(f"mu{i + 1}", real=True) for i in range(self.order)]
        cov = {pair: sp.Dummy("cov", real=True) for pair in combinations_with_replacement(range(self.order), 2)}
        kernel, jacobian = self.factorization.kernel(eta), [*map(self.gradient, eta)]
        centered = kernel - pairing(eta, mu)
        spreads = (
            sp.Add(
                *(
                    jacobian[i][a] * cov[min(i, j), max(i, j)] * jacobian[j][b]
                    for i, j in product(range(self.order), repeat=2)
                )
            )
            for a, b in combinations_with_replacement(range(len(self.estimated)), 2)
        )
        hessian = [own - spread for own, spread in zip(self._hessian(centered), spreads, strict=True)]
        return self._in_floats(
            name, [*_with_size(kernel - A), *self.gradient(centered), *hessian], [A, *mu, *cov.values()]
        )

    @staticmethod
    def in_range(expr: sp.Expr) -> sp.Expr:
        """x**k/s**k as one exponential, which stays in range where its factors leave it.

        (1 + k x)**(1/k) becomes an exponential too, since the sum loses k x as k nears 0.
        """

        def is_power(part: sp.Expr) -> bool:
            if not (part.is_Pow and part.exp.free_symbols):
                return False
            is_near_one = part.base.is_Add and part.base.as_coeff_Add()[0] == 1
            return bool(part.base.is_positive or (is_near_one and sp.denom(sp.together(part.exp)).free_symbols))

        def joined(product: sp.Expr) -> sp.Expr:
            powers, others = sp.sift(product.args, lambda factor: isinstance(factor, sp.exp), binary=True)
            if len(powers) < 2:
                return product
            return sp.Mul(*others) * sp.exp(
                sp.factor_terms(sp.Add(*(power.args[0] for power in powers))), evaluate=False
            )

        opened = expr.replace(is_power, lambda power: sp.exp(power.exp * sp.log(power.base)))
        return opened.replace(lambda part: part.is_Mul, joined)

    def gradient(self, expr: sp.Expr) -> list[sp.Expr]:
        return [differentiate(_generic(expr), self.relaxed.get(symbol, symbol)) for symbol in self.estimated]

    def _hessian(self, expr: sp.Expr) -> list[sp.Expr]:
        moving = [self.relaxed.get(symbol, symbol) for symbol in self.estimated]
        return [differentiate(slope, symbol) for i, slope in enumerate(self.gradient(expr)) for symbol in moving[i:]]

    def _in_floats(self, name: str, outputs: Sequence[sp.Expr], further: Sequence[sp.Symbol] = ()) -> str | None:
        symbols = [self.relaxed.get(symbol, symbol) for symbol in (*self.variables, *self.theta, *further)]
        try:
            function = self.translator.function(name, Formula(symbols, outputs))
        except Undecided:
            return None
        used = (OPERATIONS[node.op] for node in function.walk() if node.op in OPERATIONS)
        return None if any(map(_runs_in_mpmath, used)) else source(function, "numpy")


def _with_size(total: sp.Expr) -> list[sp.Expr]:
    """With the size that it would have if no terms cancelled, which bounds its rounding."""

    def size(part: sp.Expr) -> sp.Expr:
        if part.is_Add or part.is_Mul:
            return part.func(*map(size, part.args))
        return abs(part) if part.is_number or part.is_positive else sp.Abs(part, evaluate=False)

    total = total.xreplace({call: sp.exp(logarithm) for call, logarithm in _gamma_logarithms(total).items()})
    return [total, size(total)]


def _gamma_logarithms(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Those of its incomplete gamma functions, which overflow at a large order."""
    calls = (call for call in sp.ordered(expr.atoms(*_LOGARITHMS)) if not call.args[0].is_number)
    return {call: form(_LOGARITHMS[call.func])(*call.args) for call in calls}


def _by_hazards(slope: sp.Expr) -> sp.Expr:
    """In the ratio of z**a exp(-z) to each such function. That is in range, and its terms share one rounding."""
    ratios = {}
    for call, logarithm in _gamma_logarithms(slope).items():
        (a, z), ratio = call.args, sp.Dummy(positive=True)
        slope = ModelPlan.in_range(slope.xreplace({call: sp.exp(a * sp.log(z) - z) / ratio}))
        slope = slope.replace(sp.exp, lambda power: sp.exp(sp.expand_mul(sp.expand_log(power))))
        ratios[ratio] = sp.exp(a * sp.log(z) - z - logarithm)
    return slope.xreplace(ratios)


def _with_ratios(total: sp.Expr) -> sp.Expr:
    """log(s + x) - log(s) as log(1 + x/s), which keeps its digits as s grows."""
    for call in sp.ordered(total.atoms(sp.log)):
        for part in call.args[0].args if call.args[0].is_Add else ():
            if part.is_positive and total.has(sp.log(part)):
                ratio = sp.log(1 + (call.args[0] - part) / part)
                joined = sp.expand_mul(total.xreplace({call: sp.log(part) + ratio}))
                if not joined.has(sp.log(part)):
                    return _with_ratios(joined)
    return total


def _runs_in_mpmath(operation: Operation) -> bool:
    return operation.numpy == operation.name and operation.name.isidentifier() and not operation.math


def _generic(expr: sp.Expr) -> sp.Expr:
    """Without the cases for single values of the parameters, whose derivatives would be taken for zero."""
    return expr.replace(is_isolated, lambda _: sp.false)
