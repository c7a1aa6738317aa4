"""Nodes as the statements of a Stan function. A value is a real, a vector or a matrix."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count

import sympy as sp

from symfam.codegen.form.nodes import Node, argument, call
from symfam.codegen.form.operations import COMPARISONS, OPERATIONS, STAN_HELPER
from symfam.codegen.form.scalars import NodeBuilder
from symfam.errors import Undecided
from symfam.identifiers import identifier

_WIDTH = 110
_PRECEDENCE = {"where": 0, "|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "neg": 6}
_ATOM = 8
_WIDENING = ("per_vector", "per_matrix")


def rank_of(node: Node) -> int:
    """A number that only has axes of length one, in order to meet an array, is a number in Stan."""
    if node.op in _WIDENING:
        return len(node.shape) if rank_of(node.args[0]) else 0
    return max(map(rank_of, node.args), default=0) if _is_entrywise(node) else len(node.shape)


def _is_entrywise(node: Node) -> bool:
    return node.op in OPERATIONS and OPERATIONS[node.op].is_entrywise


def _spelling(node: Node) -> str:
    form, rank = OPERATIONS[node.op].stan, rank_of(node.args[0]) if node.args else 0
    if node.op == "with_axes" and not rank:
        return "rep_vector" if len(node.shape) == 1 else "rep_matrix"
    if node.op == "eye" and len(node.args) > 1:
        return "block(identity_matrix({1}), {2} + 1, 1, {0}, {1})"
    if form is None or (node.op == "lambertw" and len(node.args) > 1):
        raise Undecided(f"Stan has no function for {node.op}, which this family needs.")
    return form[min(rank, len(form) - 1)] if isinstance(form, tuple) else form


def _square_as_product(node: Node) -> Node:
    """A power in Stan is real."""
    return call("*", node.args[0], node.args[0]) if node.op == "**" and node.args[1].number == 2 else node


def wrapped(line: str, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(
        line,
        _WIDTH,
        initial_indent=margin,
        subsequent_indent=margin + "    ",
        break_on_hyphens=False,
        break_long_words=False,
    )


class Body:
    """`whole` are the symbols that Stan holds as integers, and `helper` gives the name of one of the block's own."""

    def __init__(
        self,
        names: Mapping[sp.Symbol, str],
        whole: Sequence[sp.Symbol],
        helper: Callable[[str], str],
        roots: Sequence[Node] = (),
    ) -> None:
        self.helper = helper
        self.names, self.whole = {argument(symbol): name for symbol, name in names.items()}, set(whole)
        self.statements, self.taken, self.numbers = list[str](), set(names.values()), count(1)
        # What only a branch needs is not worked out before: it may raise, or give a gradient a NaN.
        seen: set[Node] = set()
        always = [node for root in roots for node in self._unconditional(root, seen)]
        uses = Counter(arg for node in always for arg in node.args)
        for node in always:
            if uses[node] > 1 and node.is_call and node.type != "boolean" and node.op not in _WIDENING:
                self._named(node)

    def _unconditional(self, node: Node, seen: set[Node]) -> Iterator[Node]:
        if node not in seen:
            seen.add(node)
            for arg in node.args[: 1 if node.op in ("where", "&", "|", "all_of") else None]:
                yield from self._unconditional(arg, seen)
            yield node

    def sizes(self, shape: Sequence[sp.Expr]) -> list[str]:
        """Lengths are polynomials in integers, with no division."""
        return [self.text(NodeBuilder()(sp.S(length)).rewritten(_square_as_product)) for length in shape]

    def _local(self, node: Node) -> tuple[str, str]:
        name = identifier(f"t{next(self.numbers)}", self.taken)
        rank = rank_of(node)
        return name, f"{('vector', 'matrix')[rank - 1]}[{', '.join(self.sizes(node.shape))}]" if rank else "real"

    def _named(self, node: Node) -> str:
        if node not in self.names:
            value = self.text(node)
            if node not in self.names:
                self.names[node], kind = self._local(node)
                self.statements.append(f"{kind} {self.names[node]} = {value};")
        return self.names[node]

    def _by_entries(self, node: Node) -> str:
        """Stan compares, chooses and broadcasts only in a loop."""
        indices = [identifier(letter, self.taken) for letter in "ij"[: rank_of(node)]]
        value = self.text(node, indices)
        self.names[node], kind = self._local(node)
        loops = "".join(f"for ({i} in 1:{size}) " for i, size in zip(indices, self.sizes(node.shape), strict=True))
        self.statements += [
            f"{kind} {self.names[node]};",
            f"{loops}{self.names[node]}[{', '.join(indices)}] = {value};",
        ]
        return self.names[node]

    def _is_whole(self, node: Node) -> bool:
        if node.op in ("symbol", "number"):
            return (
                node.value in self.whole if node.op == "symbol" else isinstance(node.value, int) and node.value < 2**15
            )
        parts = node.args[node.op == "where" :]
        return node.op == "sign" or (
            node.op in ("+", "-", "*", "neg", "abs", "where") and all(map(self._is_whole, parts))
        )

    def text(self, node: Node, entry: Sequence[str] = (), least: int = 0) -> str:
        """The node, or one `entry` of it; in brackets if it binds less than `least`."""
        rank = rank_of(node)
        if node.type == "complex":
            raise Undecided("Stan code is not generated for complex numbers.")
        if node.op in _WIDENING and (entry or not rank):
            return self.text(node.args[0], entry[:-1], least)
        if entry and rank and (node in self.names or not _is_entrywise(node)):
            return f"{self._named(node)}[{', '.join(entry[-rank:])}]"
        if node in self.names:
            return self.names[node]
        if node.op == "number":
            return repr(node.value if self._is_whole(node) else float(node.value))
        if rank and not entry and _is_entrywise(node) and not self._is_vectorized(node):
            return self._by_entries(node)
        if node.op not in _PRECEDENCE:
            return self._call(node, entry if rank else ())
        found = self._operator(node, entry if rank else ())
        return f"({found})" if _PRECEDENCE[node.op] < least else found

    @staticmethod
    def _is_vectorized(node: Node) -> bool:
        """Stan's functions of one argument take a vector or a matrix too."""
        alike = all(not rank_of(arg) or (arg.shape == node.shape and arg.op not in _WIDENING) for arg in node.args)
        return alike and (
            node.op in ("+", "-", "*", "/", "neg", "**") or (len(node.args) == 1 and _spelling(node).isidentifier())
        )

    def _operator(self, node: Node, entry: Sequence[str]) -> str:
        level = _PRECEDENCE[node.op]
        if node.op == "where":
            return "{} ? {} : {}".format(*(self.text(arg, entry, 1) for arg in node.args))
        if node.op == "neg":
            return f"-{self.text(node.args[0], entry, _ATOM)}"
        a, b = node.args
        sign = {"&": "&&", "|": "||"}.get(node.op, node.op)
        if not entry and rank_of(b) and (sign == "/" or (sign == "*" and rank_of(a))):
            sign = f".{sign}"
        left = self.text(a, entry, level)
        if sign == "/" and self._is_whole(a) and self._is_whole(b):  # Stan would round the quotient.
            left = f"{left}.0" if a.op == "number" else f"1.0 * {left}"
        return f"{left} {sign} {self.text(b, entry, level + 1)}"

    def _call(self, node: Node, entry: Sequence[str]) -> str:
        if node.op == "all_of":
            return f"({' && '.join(self.text(arg, least=3) for arg in node.args)})"
        form = self.helper(node.op) if _spelling(node) == STAN_HELPER else _spelling(node)
        if form.isidentifier():
            return f"{form}({', '.join(self.text(arg, entry, 4) for arg in node.args)})"
        tight = {
            key: self.text(arg, entry, _ATOM) for key, arg in zip("ab", node.args, strict=False) if f"{{{key}}}" in form
        }
        return form.format(
            *(self.text(arg, entry, 4) if f"{{{k}}}" in form else "" for k, arg in enumerate(node.args)), **tight
        )
