"""How one formula keeps ten digits in the NumPy module: which quick forms it gets, and which arithmetics."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.printer import source
from symfam.codegen.form.arrays import rank
from symfam.codegen.form.formulas import Formula, Translator
from symfam.codegen.form.nodes import Function, Node, argument, call, literal, named
from symfam.codegen.form.operations import EXPONENTIAL, MIXES_ENTRIES, OPERATIONS
from symfam.codegen.passes import guards, rounding
from symfam.codegen.passes.ends import with_zero_weights
from symfam.codegen.passes.large_shapes import for_large_shapes, with_exact_means, with_gamma_excesses
from symfam.codegen.passes.stable import with_gamma_ratios


class Evaluation:
    """The function `name`, and its other forms, whose names begin with that. `conditions` state an array's domain.

    If it is `plain`, it runs in float64 alone. If it is `lean`, it does without balls where the rounding analysis
    allows: a few forms in floats are then followed by one in mpmath.
    The symbols `at_ends` may lie on an end of their domains, where 0 log 0 is 0.
    """

    def __init__(
        self,
        name: str,
        formula: Formula,
        translator: Translator,
        conditions: tuple[sp.Basic, ...] = (),
        plain: bool = False,
        lean: bool = False,
        through: str | None = None,
        at_ends: Collection[sp.Symbol] = (),
    ) -> None:
        self.name, self.formula, self.translator, self.conditions = name, formula, translator, conditions
        self.plain, self.function = plain, translator.function(name, formula)
        self.at_ends = at_ends
        if through:
            self.function = replace(self.function, outputs=(named(through, *self.function.outputs),), single=True)
        product = self._as_product() if lean and not formula.domain else None
        self.function, self.is_product, self.lean = product or self.function, bool(product), lean

    def _as_product(self) -> Function | None:
        """The function, if it is finite and nothing in it cancels, so that only the range of floats can spoil it."""
        if self.translator.arrays or not (self.function.single and sp.S(self.formula.outputs).is_finite):
            return None
        formula = replace(self.formula, outputs=with_gamma_ratios(self.formula.outputs))
        function = self.translator.function(self.name, formula)
        ratios = [node for node in function.walk() if node.op in ("gamma", "gamma_ratio") and node.symbols]
        # SciPy's functions leave the range of floats silently, which shows only if they stand above the line.
        below = (part for node in function.walk() if node.op == "/" for part in node.args[1].walk())
        return (
            function
            if _is_in_mpmath(function) and rounding.is_safe(function.outputs[0]) and not set(ratios) & set(below)
            else None
        )

    def _guarded(self, function: Function, suffix: str, doc: str | None) -> Function | None:
        requires: list[Node] = []
        if self.formula.domain and self.translator.arrays:
            requires += guards.array_membership(self.translator.nodes(self.conditions), function)
        elif self.formula.domain:
            requires += guards.membership(self.formula.domain, function)
        quick = guards.guarded(function, requires, relative=self.translator.arrays)
        return quick and replace(quick, name=f"{self.name}_{suffix}", doc=doc)

    @cached_property
    def in_floats(self) -> Function | None:
        return self._guarded(self.function, "in_floats", None)

    @cached_property
    def of_numbers(self) -> Function | None:
        found = self.in_floats and not self.translator.arrays and guards.for_numbers(self.in_floats)
        return replace(found, name=f"{self.name}_of_numbers") if found else None

    @cached_property
    def at_large_shapes(self) -> Function | None:
        if self.translator.arrays or not (self.function.single and isinstance(self.formula.outputs, sp.Expr)):
            return None
        rewritten = for_large_shapes if self.formula.floor else with_gamma_excesses
        if (expr := rewritten(self.formula.outputs)) is None:
            return None
        # The logarithms that are left keep their relative accuracy, at some cost.
        function = self.translator.function(self.name, replace(self.formula, outputs=expr, floor=0))
        found = guards.guarded(replace(function, name=f"{self.name}_at_large_shapes", floor=self.formula.floor))
        return found and found.rewritten(with_exact_means)

    @cached_property
    def in_mpmath(self) -> Function | None:
        """The value and the size of its terms, if nothing cancels in some quick form and no limit has to be taken."""
        quick, domain = self.in_floats, self.formula.domain
        if not (self.lean and quick and domain) or self.translator.arrays or self.tiers:
            return None
        outputs = (*with_zero_weights(self.function, self.at_ends).outputs, quick.hazard or literal(0))
        found = Function(f"{self.name}_in_mpmath", quick.arguments, outputs, single=False).rewritten(_for_mpmath)
        return found if _is_in_mpmath(found) and guards.is_regular(self.function, domain) else None

    def source(self, name: str) -> str:
        """The definition of the function or of one of its forms."""
        match name.removeprefix(self.name):
            case "" if self.plain:
                return source(with_zero_weights(self.function, self.at_ends), "numpy")
            case "":
                return source(self.function, "numpy" if self.is_product else "any")
            case "_in_mpmath":
                return source(self.in_mpmath or replace(self.function, name=name), "mpmath")
            case suffix:
                return source(getattr(self, suffix[1:]), "math" if suffix == "_of_numbers" else "numpy", folded=True)

    @property
    def quick_forms(self) -> list[str]:
        """Without tests, the first is the function itself."""
        quick, large = self.in_floats, self.at_large_shapes
        is_tested = quick and (quick.hazard or self.formula.domain or self.translator.arrays)
        first = [quick.name if is_tested else self.name] if quick else []
        return first + ([large.name] if large and (not quick or quick.hazard) else [])

    @property
    def is_complex(self) -> bool:
        return any(node.type == "complex" for node in (*self.function.walk(), *map(argument, self.function.arguments)))

    @property
    def tiers(self) -> list[str]:
        """The arithmetics between float64 and mpmath that are worth their lines."""
        nodes = list(self.function.walk())
        if self.is_complex:
            return []
        if self.translator.arrays:
            return ["_Wide"]
        cancels = not any(form and not form.hazard for form in (self.in_floats, self.at_large_shapes))
        overflows = any(node.has(EXPONENTIAL) or (node.op == "**" and node.args[1].symbols) for node in nodes)
        overflows |= bool(self.formula.domain) and not self.lean  # Data may be of any size.
        return [kind for kind, wanted in (("_Wide", cancels), ("_Ranged", overflows)) if wanted]

    def evaluator(self, **more: object) -> str:
        """Code for a callable that takes checked arguments."""
        function, settings = self.function, dict[str, object]()
        if self.in_mpmath and not self.plain:
            return f"_without_cancellation({layout.as_tuple(self.quick_forms)}, {self.in_mpmath.name})"
        if not self.plain:
            settings |= {"floor": function.floor, "quick": self.quick_forms, "tiers": self.tiers}
            if self.at_ends:
                settings["tiers"] = ["_Extended", *self.tiers]
        if self.translator.arrays:
            settings["ranks"] = [str(rank(symbol)) for symbol in function.arguments]
        if any(output.shape for output in function.outputs) or (self.translator.arrays and not function.single):
            settings["axes"] = [str(len(output.shape)) for output in function.outputs]
        if not self.plain:
            mixes = any(node.has(MIXES_ENTRIES) for node in function.walk())
            settings["scale"] = "_of_products" if mixes and any(output.shape for output in function.outputs) else None
            settings["partly_undefined"] = any(node.op == "nan" for node in function.walk())
        given = (f"{k}={layout.as_tuple(v) if isinstance(v, list) else v}" for k, v in (settings | more).items() if v)
        kinds = ("_in_floats", "_in_floats_on_arrays") if self.plain else ("_Accurate", "_AccurateOnArrays")
        kind = kinds[self.translator.arrays]
        return f"{kind}({layout.arguments(self.name, given)})"

    def call(self, arguments: str) -> str:
        if self.is_product and not self.plain:
            return f"_without_overflow({self.name}, {self.name}_in_mpmath, {arguments})"
        return f"{self.evaluator()}({arguments})"

    def with_forms(self) -> str:
        """The definitions of the function and of the forms that its evaluator names."""
        return "\n\n".join(map(self.source, dict.fromkeys([self.name, *self.quick_forms])))


def _for_mpmath(node: Node) -> Node:
    if node.op in ("most", "peak", "peak_with_log"):
        return call("abs", node.args[0])
    if node.op in ("log_factorial", "log_factorial_of_count"):
        return call("gammaln", call("+", node.args[0], literal(1)))
    if node.op == "/" and node.args[0].number is not None and node.args[1].number is not None:
        return call("/", named("mp.mpf", node.args[0]), node.args[1])
    return node


def _is_in_mpmath(function: Function) -> bool:
    return all(OPERATIONS[node.op].mpmath for node in function.walk() if node.op in OPERATIONS)
