"""What the sections and templates of a NumPy module may ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Reals
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.plan import PythonPlan
from symfam.codegen.backends.python.printer import inline, source
from symfam.codegen.definitions import closed_form
from symfam.codegen.form.formulas import Formula, Translator
from symfam.errors import Undecided

# The moments of X itself. Nothing else in a module rests on them, and a family of arrays may lack them.
_MOMENTS = ("mean", "variance", "entropy")
_AT_ENDS = (*_MOMENTS, "logpdf", "kl", "cross_entropy", "logpdf_natural")
# The flat axis on which the blocks of each result lie, for a family of arrays.
_LAYOUTS = {"to_natural": "_ETA", "from_mean": "_ETA", "statistics": "_MU", "mean_T": "_MU"}
_SYMMETRIC = ("variance", "fisher", "cov_T")


class Writer:
    """Prints formulas that need no guard on their digits."""

    def __init__(self, translator: Translator) -> None:
        self.translator = translator

    @property
    def scanning_tiers(self) -> list[str]:
        """The arithmetics for a formula that is taken to the ends of the range of floats."""
        return ["_Wide", "_Ranged"]

    def formula(
        self, name: str, symbols: Sequence[sp.Symbol], outputs: Any, doc: str | None = None, precise: bool = False
    ) -> str:
        """A function in plain floats, for inner loops. If it is `precise`, it can also be given balls."""
        function = replace(self.translator, projections={}).function(name, Formula(symbols, outputs, doc))
        return source(function, "any" if precise else "numpy")

    def inline(
        self, symbols: Sequence[sp.Symbol], expressions: Iterable[Any]
    ) -> tuple[dict[sp.Symbol, str], list[str]]:
        """Identifiers for the symbols, and each expression as NumPy code in them."""
        return inline(symbols, self.translator.nodes(expressions))


class NumPyPlan(PythonPlan, Writer):
    """A `plain` module has the closed forms alone, in float64. A `lean` one does without balls where it can."""

    library, randomness = "NumPy", "a NumPy Generator"

    def __init__(self, moments: Any, plain: bool = False, lean: bool = False) -> None:
        super().__init__(moments)
        self.plain, self._evaluations = plain, dict[str, Evaluation | None]()
        self.lean, self.takes_limits = lean, not (plain and self.shaped)
        self.missing: dict[str, str] = {}

    def closed(self, name: str) -> Evaluation | None:
        """One of the formulas of `definitions`, if it has a closed form. If none is derived, `missing` says why."""
        if name not in self._evaluations:
            try:
                self._evaluations[name] = self._evaluation(name)
            except Undecided as doubt:
                if not (self.shaped and name in _MOMENTS):
                    raise
                self._evaluations[name], self.missing[name] = None, str(doubt)
        return self._evaluations[name]

    def _evaluation(self, name: str) -> Evaluation | None:
        formula = closed_form(self, name)
        if formula is None or (self.plain and any(expr.has(sp.Sum) for expr in formula.expressions)):
            return None
        conditions = sp.ordered(sp.And.make_args(self.condition(formula.domain))) if formula.domain else ()
        return Evaluation(
            f"_{name}",
            formula,
            self.translator,
            tuple(conditions),
            self.plain,
            lean=(self.lean or self.plain) and name in (*_MOMENTS, "logpdf"),
            through="_solved" if name == "natural_gradient" else None,
            at_ends=self.reaching_ends if self.takes_limits and name in _AT_ENDS else (),
        )

    @property
    def scanning_tiers(self) -> list[str]:
        at_limits = self.with_limits(self.parameter_space) != self.parameter_space
        return ["_Extended", *super().scanning_tiers] if at_limits else super().scanning_tiers

    @property
    def computed_ends(self) -> tuple[bool, ...]:
        """For a density on one interval, which ends are open and take arithmetic. A closed end includes its float."""
        if self.plain or self.shaped or len(self.variables) > 1 or self.support.condition is not sp.true:
            return ()
        domain = self.with_limits(self.support)[self.variables[0]]
        if not isinstance(domain, Reals):
            return ()
        ends = zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True)
        return tuple(is_open and not (end.is_number or end.is_Symbol or (-end).is_Symbol) for end, is_open in ends)

    @property
    def density_test(self) -> str:
        """The name of the condition under which `logpdf` takes its formula."""
        if any(self.computed_ends):
            return "_between_ends"
        differs = self.takes_limits and self.condition(self.support, limits=True) != self.condition(self.support)
        return "_has_density" if differs else "_in_support"

    def evaluator(self, name: str) -> str:
        """Code for a callable that computes the formula, whether by a closed form or numerically."""
        return found.evaluator() if (found := self.closed(name)) else f"_{name}"

    def evaluate(self, name: str, *arguments: str | Iterable[str]) -> str:
        given = layout.arguments(*arguments)
        return found.call(given) if (found := self.closed(name)) else f"_{name}({given})"

    def result(self, name: str, *arguments: str | Iterable[str]) -> str:
        """The same, with several blocks on one last axis, or as a symmetric matrix on two."""
        found, code = self.closed(name), self.evaluate(name, *arguments)
        if not found or (found.function.single and name != "natural_gradient"):
            return code
        return self.flat(name, code)

    def flat(self, name: str, code: str) -> str:
        if self.shaped:
            return f"{_LAYOUTS[name]}.joined({code})" if name in _LAYOUTS else code
        return f"_symmetric({code})" if name in _SYMMETRIC else f"_stack({code})"

    def quickly(self, name: str, *arguments: str | Iterable[str]) -> str:
        """Code for the log-density or the entropy at unchecked arguments."""
        found, careful, given = self.closed(name), f"_{name}_with_care", layout.arguments(*arguments)
        if self.plain and name == "entropy":
            return self.evaluate(name, f"*_parameters({given})")
        if self.plain:
            constants = (f"{constant}={constant}" for constant in self.names.constants)
            return f"logpdf({layout.arguments(self.names.x, self.names.parameters, constants)})"
        if not found or (not found.in_floats and (self.shaped or name == "entropy")):
            return f"{careful}({given})"
        if self.shaped:
            slots = f"({'*_VARIABLES, ' if name == 'logpdf' else ''}*_PARAMETERS, *_CONSTANTS)"
            return f"_quickly_on_arrays({slots}, _{name}_in_floats, {careful}, {given})"
        forms = [form.name if form else "None" for form in (found.of_numbers, found.in_floats)]
        counts = name == "logpdf" and self.discrete and len(self.variables) == 1
        return f"_quickly{'_on_counts' if counts else ''}({layout.arguments(forms, careful, given)})"

    def holds(self, condition: str, symbols: Sequence[sp.Symbol], *arguments: str | Iterable[str]) -> str:
        """Code for where the arguments are finite and meet the condition."""
        start = f"_holds_on_arrays({self.ranks(symbols)}, " if self.shaped else "_holds("
        return f"{start}{layout.arguments(condition, *arguments)})"

    def on_support(
        self, inside: str, name: str, symbols: Sequence[sp.Symbol], *arguments: str, outside: str | None = None
    ) -> str:
        """Code for the formula where `inside` holds, and for -inf or `outside` elsewhere."""
        settings = [f"outside={outside}"] if outside else []
        settings += [f"ranks={self.ranks(symbols)}"] if self.shaped else []
        helper = "_masked" if self.plain and not self.shaped else "_on_support"
        return f"{helper}({layout.arguments(inside, self.evaluator(name), arguments, settings)})"
