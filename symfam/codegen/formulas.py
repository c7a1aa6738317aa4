"""The source of one function from SymPy expressions: stabilized, with common parts named, in lines that fit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import TypeAlias

import sympy as sp

from symfam.algebra.domains import Finite, Reals, Space
from symfam.codegen import rounding
from symfam.codegen.code import Code, call, text
from symfam.codegen.layout import WIDTH, bracketed, docstring
from symfam.codegen.printer import Printer
from symfam.codegen.stable import stabilized
from symfam.identifiers import identifier, identifiers

Outputs: TypeAlias = sp.Basic | Sequence[sp.Basic]


def formula(
    name: str,
    symbols: Sequence[sp.Symbol],
    outputs: Outputs,
    doc: str | None = None,
    floor: int = 0,
    exact: bool = True,
    *,
    moving: Sequence[sp.Symbol] = (),
    domain: Space | None = None,
    through: str | None = None,
    options: Mapping[str, object] | None = None,
) -> str:
    """A function of `symbols` that returns the expression, or a tuple for a sequence of them.

    If `exact`, it is wrapped in `_Exact` with these `options`, and keeps ten digits of max(|value|, floor).
    Its plain evaluation then gives up outside `domain`. `through` names a helper that gets the outputs.
    """
    single = isinstance(outputs, sp.Basic) and not isinstance(outputs, sp.MatrixBase | sp.Tuple)
    expressions = [sp.S(output) for output in ([outputs] if single else outputs)]
    printer = Printer(moving)
    codes = [printer(stabilized(expr, frozenset(moving if floor else ()))) for expr in expressions]
    plain, entry, final = exact and not through, [], []
    if plain and not all(map(rounding.is_safe, codes)):
        try:
            sizes = [size for code in codes if (size := rounding.size_of_hazards(code))]
            plain, final = bool(floor), [call("<", size, Code("_MODERATE")) for size in sizes]
        except rounding.Unbounded:
            plain = False
    if plain and domain:
        entry = list(_membership(domain, codes, printer))
    body = _Body(symbols, codes, entry, final if plain else [])
    lines = [bracketed(f"def {name}", body.arguments, ":"), *([f"    {docstring(doc)}"] if doc else [])]
    source = "\n".join([*lines, *body.lines(single, through)])
    if not exact:
        return source + "\n"
    settings = {"floor": floor, "plain": plain, "guarded": plain and bool(domain), **(options or {})}
    settings = {key: value for key, value in settings.items() if bool(value) != (key == "plain")}
    return f"{source}\n\n\n{bracketed(f'{name} = _Exact', [name, *(f'{k}={v}' for k, v in settings.items())])}\n"


def inline(symbols: Sequence[sp.Symbol], expressions: Sequence[sp.Basic]) -> tuple[dict[sp.Symbol, str], list[str]]:
    """Identifiers for the symbols, and each expression as plain NumPy code in them."""
    codes = [*map(Printer(), expressions)]
    body = _Body(symbols, codes, (), ())
    return dict(zip(symbols, body.arguments, strict=True)), [body.text(code) for code in codes]


def _membership(space: Space, codes: Sequence[Code], printer: Printer) -> Iterator[Code]:
    """Tests that every entry is in the space, less those that the formula makes anyway by taking a logarithm."""
    always = {node for code in codes for node in _unconditional(code)}
    named = set().union(*(code.symbols for code in codes))
    for symbol, domain in space.entries:
        value = printer(symbol)
        if isinstance(domain, Finite):
            yield call("_every", printer(Space(((symbol, domain),)).as_boolean()))
            continue
        closed = (not domain.lower_open, not domain.upper_open) if isinstance(domain, Reals) else (True, True)
        for bound, side, equal in zip(domain.bounds, (1, -1), closed, strict=True):
            gap, relation = side * (symbol - bound), (">" if side > 0 else "<") + "=" * equal
            if bound.is_infinite or always & {call("log", printer(gap)), call("log1p", printer(gap - 1))}:
                continue
            if bound.free_symbols:
                yield call("_every", call(relation, value, printer(bound)))
            else:
                yield call(relation, call("_least" if side > 0 else "_most", value), printer(bound))
        if domain.discrete:
            yield call("_every", call("==", value, call("floor", value)))
        if symbol not in named:
            yield call("<", call("_peak", value), Code("inf"))
    if space.condition is not sp.true:
        yield call("_every", printer(space.condition))


def _unconditional(code: Code) -> Iterator[Code]:
    yield code
    for arg in code.args if code.head != "where" else ():
        yield from _unconditional(arg)


class _Body:
    """The statements of a function. Its `entry` tests come before the values, and the `final` ones after them."""

    def __init__(
        self, symbols: Sequence[sp.Symbol], outputs: Sequence[Code], entry: Sequence[Code], final: Sequence[Code]
    ) -> None:
        self.outputs, self.entry, self.final = outputs, entry, final
        nodes = [node for root in (*outputs, *entry, *final) for node in root.walk()]
        self.taken = {node.head for node in nodes if node.symbol is None}
        arguments = identifiers(symbols, self.taken)
        self.arguments = list(arguments.values())
        self.taken.update(self.arguments)
        self.names = {Code("symbol", symbol=symbol): name for symbol, name in arguments.items()}
        if missing := {node.symbol for node in nodes} - {None, *symbols}:
            raise ValueError(f"The formula names {missing}, which are not among its arguments.")
        self.statements: list[str] = []
        self.numbers = count(1)

    def lines(self, single: bool, through: str | None) -> list[str]:
        self._give_up_unless(self.entry)
        for node in self._repeated():
            self._assign(node)
        self._give_up_unless(self.final)
        values = [self._fitted(output, len("    return ") if single else len("        ,")) for output in self.outputs]
        if through:
            result = bracketed(f"    return {through}", values)
        elif single:
            result = f"    return {values[0]}"
        elif len(values) == 1 and len(values[0]) < WIDTH - len("    return (,)"):
            result = f"    return ({values[0]},)"
        elif len(values) == 1 or len(result := f"    return {', '.join(values)}") > WIDTH:
            result = "\n".join(["    return (", *(f"        {value}," for value in values), "    )"])
        return [*self.statements, result]

    def _repeated(self) -> list[Code]:
        """The parts that are used more than once, each after its own parts."""
        uses: Counter[Code] = Counter()
        order = []

        def visit(node: Code) -> None:
            uses[node] += 1
            if uses[node] == 1:
                for arg in node.args:
                    visit(arg)
                order.append(node)

        for root in (*self.outputs, *self.final):
            visit(root)
        return [node for node in order if uses[node] > 1 and _is_worth_naming(node, bool(self.entry or self.final))]

    def _assign(self, node: Code) -> None:
        if node not in self.names:
            value = self._fitted(node, 28)
            stem = self._description(node)
            self.names[node] = identifier(stem or f"t{next(self.numbers)}", self.taken)
            self.taken.add(self.names[node])
            self.statements.append(f"    {self.names[node]} = {value}")

    def _description(self, node: Code) -> str | None:
        """`log_x` for log(x), and `sigma_sq` for its square."""
        inner = self.names.get(node.args[0])
        if inner and node.is_call and len(node.args) == 1:
            stem = f"{node.head.lstrip('_')}_{inner}"
        elif inner and node.head == "**" and node.args[1].number == 2:
            stem = f"{inner}_sq"
        else:
            return None
        return stem.replace("__", "_") if len(stem) <= 18 else None

    def _fitted(self, node: Code, margin: int) -> str:
        """The text of the node, after naming as many of its parts as it takes to fit on a line."""
        while len(found := self.text(node)) > WIDTH - margin:
            parts = [part for part in self._unnamed(node) if part is not node and part.args]
            if not parts:
                break
            fitting = [part for part in parts if len(self.text(part)) <= WIDTH - 28]
            self._assign(max(fitting or parts, key=lambda part: len(self.text(part))))
        return found

    def _unnamed(self, node: Code) -> Iterator[Code]:
        if node not in self.names:
            yield node
            for arg in node.args:
                yield from self._unnamed(arg)

    def text(self, node: Code) -> str:
        return self.names.get(node) or text(node, self.names)

    def _give_up_unless(self, tests: Sequence[Code]) -> None:
        groups: list[list[str]] = []
        for test in [self._fitted(test, len("    if _PLAIN and not ():")) for test in tests]:
            if groups and len(_refusal([*groups[-1], test])) <= WIDTH:
                groups[-1].append(test)
            else:
                groups.append([test])
        for group in groups:
            self.statements += [_refusal(group), "        return None"]


def _refusal(tests: Sequence[str]) -> str:
    return f"    if _PLAIN and not {tests[0] if len(tests) == 1 else '(' + ' and '.join(tests) + ')'}:"


def _is_worth_naming(node: Code, thrifty: bool) -> bool:
    """A single operation such as `eta1 + 1` reads better where it stands, unless every pass over the data counts."""
    if node.head in ("_peak", "_most") or not node.symbols:
        return False
    operations = [part for part in node.walk() if part.args and part.head != "neg" and part.symbols]
    return len(operations) > (not thrifty) or any(part.is_call for part in operations)
