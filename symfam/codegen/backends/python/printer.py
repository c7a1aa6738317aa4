"""The source of one function: its common parts named, in lines that fit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice

import sympy as sp

from symfam.codegen.backends.python.constants import with_folded_constants, with_named_constants
from symfam.codegen.backends.python.expressions import Dialect, spelling, text
from symfam.codegen.backends.python.layout import WIDTH, bracketed, docstring
from symfam.codegen.form.nodes import Function, Node, argument, call, literal, named
from symfam.identifiers import identifier, identifiers

_MANY_LINES = 3


def source(function: Function, dialect: Dialect, folded: bool = False) -> str:
    """The function, its inner functions and any constants that they name. Constants may be `folded` to floats."""
    inner, constants = [source(each, dialect) for each in function.inner], list[str]()
    if dialect == "any":
        function, constants = with_named_constants(function)
    elif folded:
        function = with_folded_constants(function).rewritten(_with_float_operands)
    body = _Body(function.rewritten(lambda node: node.args[0] if spelling(node, dialect) == "" else node), dialect)
    arguments = ["mp", *body.arguments] if dialect == "mpmath" else body.arguments
    lines = [bracketed(f"def {function.name}", arguments, ":")]
    lines += [f"    {docstring(function.doc)}"] if function.doc else []
    return "\n\n\n".join(["\n".join([*lines, *body.lines()]), *inner, *constants]) + "\n"


def _with_float_operands(node: Node) -> Node:
    """NumPy takes a float beside an array sooner than an integer."""
    if node.op in ("+", "-", "*", "/") and node.type == "real":
        return call(node.op, *(literal(float(arg.value)) if arg.op == "number" else arg for arg in node.args))
    return node


def inline(symbols: Sequence[sp.Symbol], nodes: Sequence[Node]) -> tuple[dict[sp.Symbol, str], list[str]]:
    """Identifiers for the symbols, and each node as NumPy code in them."""
    body = _Body(Function("", tuple(symbols), tuple(nodes)), "numpy")
    return dict(zip(symbols, body.arguments, strict=True)), [*map(body.text, nodes)]


class _Body:
    """The statements of a function."""

    def __init__(self, function: Function, dialect: Dialect) -> None:
        self.function, self.dialect = function, dialect
        spelled = (spelling(node, dialect) for node in function.walk() if node.op != "symbol")
        self.taken = {"np", "math", "mp", *(name.partition(".")[0] for name in spelled)}
        arguments = identifiers(function.arguments, self.taken)
        self.arguments = list(arguments.values())
        self.taken.update(self.arguments)
        self.names = {argument(symbol): name for symbol, name in arguments.items()}
        self.statements: list[str] = []
        self.texts: dict[Node, str] = {}
        self.numbers = count(1)
        self.uses = Counter([*function.outputs, *(arg for node in function.walk() for arg in node.args)])

    def lines(self) -> list[str]:
        function, outputs = self.function, self.function.outputs
        self._give_up_unless(function.requires)
        if function.hazard and any(node.shape for node in function.walk()):
            outputs = (named("_if_moderate", *outputs, function.hazard),)
        elif function.hazard:
            self._name_repeated(outputs)
            self._give_up_unless([call("<", function.hazard, named("_MODERATE"))])
        self._name_repeated(outputs)
        if function.single and outputs[0].op == "named" and outputs[0].args:
            return self._ending(bracketed(f"    return {outputs[0].value}", self._items(outputs[0].args)))
        if function.single:
            return self._ending(f"    return {self._fitted(outputs[0], len('    return '))}")
        values = self._items(outputs)
        if len(values) == 1 and len(values[0]) < WIDTH - len("    return (,)"):
            return self._ending(f"    return ({values[0]},)")
        if len(values) != 1 and len(line := f"    return {', '.join(values)}") <= WIDTH:
            return self._ending(line)
        return self._ending("\n".join(["    return (", *(f"        {value}," for value in values), "    )"]))

    def _items(self, nodes: Sequence[Node]) -> list[str]:
        return [self._fitted(node, len("        ,")) for node in nodes]

    def _ending(self, result: str) -> list[str]:
        return [*self.statements, result]

    def _name_repeated(self, roots: Sequence[Node]) -> None:
        thrifty, seen = bool(self.function.requires or self.function.hazard), set[Node]()
        for node in (node for root in roots for node in root.walk(seen)):
            if self.uses[node] > 1 and _is_worth_naming(node, thrifty):
                self._assign(node)

    def _assign(self, node: Node) -> None:
        if node not in self.names:
            value = self._fitted(node, 28)
            stem = self._description(node)
            self.names[node] = identifier(stem or f"t{next(self.numbers)}", self.taken)
            self.taken.add(self.names[node])
            self.texts.clear()
            self.statements.append(f"    {self.names[node]} = {value}")

    def _description(self, node: Node) -> str | None:
        """`log_x` for log(x), and `sigma_sq` for its square."""
        inner = self.names.get(node.args[0])
        if inner and node.is_call and len(node.args) == 1:
            stem = f"{str(node.value or node.op).strip('_').rpartition('.')[2]}_{inner}"
        elif inner and node.op == "**" and node.args[1].number == 2:
            stem = f"{inner}_sq"
        else:
            return None
        return stem.replace("__", "_") if len(stem) <= 18 else None

    def _fitted(self, node: Node, margin: int) -> str:
        """The text of the node, after naming as many of its parts as it takes to fit on a line."""
        if len(self.text(node)) > _MANY_LINES * WIDTH:
            # From the inside out, each choice is among a few parts, and not among all of a long sum.
            for part in reversed([*self._unnamed(node)][1:]):
                self._fitted(part, 28)
        while len(found := self.text(node)) > WIDTH - margin:
            parts = [part for part in self._unnamed(node) if part is not node and part.args]
            if not parts:
                break
            fitting = [part for part in parts if len(self.text(part)) <= WIDTH - 28]
            self._assign(max(fitting or parts, key=lambda part: len(self.text(part))))
        return found

    def _unnamed(self, node: Node) -> Iterator[Node]:
        if node not in self.names:
            yield node
            for arg in node.args:
                yield from self._unnamed(arg)

    def text(self, node: Node) -> str:
        return self.names.get(node) or text(node, self.names, self.dialect, self.texts)

    def _give_up_unless(self, tests: Sequence[Node]) -> None:
        self._name_repeated(tests)
        groups: list[list[str]] = []
        for test in [self._fitted(test, len("    if not ():")) for test in tests]:
            if groups and len(_refusal([*groups[-1], test])) <= WIDTH:
                groups[-1].append(test)
            else:
                groups.append([test])
        for group in groups:
            self.statements += [_refusal(group), f"        return {spelling(call('nan'), self.dialect)}"]


def _refusal(tests: Sequence[str]) -> str:
    return f"    if not {tests[0] if len(tests) == 1 else '(' + ' and '.join(tests) + ')'}:"


def _is_worth_naming(node: Node, thrifty: bool) -> bool:
    """A single operation such as `eta1 + 1` reads better where it stands, unless every pass over the data counts."""
    operations = [*islice((part for part in node.walk() if part.args and part.op != "neg" and part.symbols), 2)]
    return len(operations) > (not thrifty) or any(part.is_call for part in operations)
