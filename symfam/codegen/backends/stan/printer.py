"""Nodes as the statements of a Stan function. A value is a real, a vector or a matrix."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import sympy as sp

from symfam.codegen.form.nodes import Node, argument
from symfam.codegen.form.operations import COMPARISONS
from symfam.codegen.form.scalars import NodeBuilder
from symfam.errors import Undecided
from symfam.identifiers import identifier

_WIDTH = 110
_PRECEDENCE = {"where": 0, "|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "neg": 6}
_ATOM = 8
_SAME = ("exp", "expm1", "log", "log1p", "sqrt", "abs", "floor", "ceil", "sin", "cos", "tan", "sinh", "cosh", "tanh")
# These take a vector or a matrix too.
_OF_ENTRIES = {
    **{name: f"{name}({{0}})" for name in (*_SAME, "erf", "erfc", "digamma", "trigamma")},
    **{f"arc{name}": f"a{name}({{0}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "softplus": "log1p_exp({0})",
    "log1mexp": "log1m_exp({0})",
    "expit": "inv_logit({0})",
    "gamma": "tgamma({0})",
    "gammaln": "lgamma({0})",
    "log_factorial": "lgamma({0} + 1)",
    "lambertw": "lambert_w0({0})",
    "real": "({0})",
    "conj": "({0})",
}
_OF_NUMBERS = {
    "inf": "positive_infinity()",
    "nan": "not_a_number()",
    "true": "1",
    "false": "0",
    "~": "!({0})",
    "**": "pow({0}, {1})",
    "power": "pow({0}, {1})",
    "sign": "(({0} > 0) - ({0} < 0))",
    "mod": "({0} - {b} * floor({a} * 1.0 / {b}))",
    "arctan2": "atan2({0}, {1})",
    "logaddexp": "log_sum_exp({0}, {1})",
    "xlogy": "lmultiply({0}, {1})",
    "log_ndtr": "std_normal_lcdf({0} |)",
    "i0e": "exp(log_modified_bessel_first_kind(0, abs({0})) - abs({0}))",
    "ive": "exp(log_modified_bessel_first_kind({0}, {1}) - {b})",
    "log_bessel": "(log_modified_bessel_first_kind({0}, sqrt({1})) - {a} / 2.0 * log({1}))",
    "lower_gamma": "(gamma_p({0}, {1}) * tgamma({0}))",
    "multigammaln": "lmgamma({1}, {0})",
}
_OF_ARRAYS = {
    "ones": "ones_vector({0})",
    "eye": "identity_matrix({0})",
    "unrolled": "to_vector({a}')",
    "transposed": "{a}'",
    "diagonal_of": "diagonal({0})",
    "diagonal_matrix": "diag_matrix({0})",
    "entry_at": "{a}[{b} < 0 ? rows({0}) + {b} + 1 : {b} + 1]",
    "sliced": "{a}[({1} + 1):({2})]",
    "padded": "append_row(append_row(zeros_vector({1}), {0}), zeros_vector({2}))",
    "appended": "append_row({0}, {1})",
    "sums_to": "cumulative_sum({0})",
    "sums_from": "reverse(cumulative_sum(reverse({0})))",
    "entry_sum": "sum({0})",
    "entry_product": "prod({0})",
    "inner": "dot_product({0}, {1})",
    "outer": "({a} * {b}')",
    "logsumexp": "log_sum_exp(append_row({0}, {1}))",
    "softmax": "exp({0} - log_sum_exp(append_row({0}, {1})))",
    "matvec": "({a} * {b})",
    "matmul": "({a} * {b})",
    "cholesky": "cholesky_decompose({0})",
    "cholesky_logdet": "(2 * sum(log(diagonal({0}))))",
    "cholesky_inverse": "chol2inv({0})",
    "cholesky_solve": "(chol2inv({0}) * {b})",
    "mahalanobis": "dot_self(mdivide_left_tri_low({0}, {1}))",
    "lu_inverse": "inverse({0})",
    "lu_logdet": "log_determinant({0})",
    "determinant": "determinant({0})",
    # Stan's own factorization rejects a matrix that is not symmetric and positive definite.
    "is_self_adjoint": "1",
    "is_factored": "({a}[1, 1] > 0)",
}
_WIDENING = ("per_vector", "per_matrix")


def rank_of(node: Node) -> int:
    """A number that only has axes of length one, in order to meet an array, is a number in Stan."""
    if node.op in _WIDENING:
        return len(node.shape) if rank_of(node.args[0]) else 0
    return max(map(rank_of, node.args), default=0) if _is_entrywise(node) else len(node.shape)


def _is_entrywise(node: Node) -> bool:
    return node.op in _PRECEDENCE or node.op in _OF_ENTRIES or node.op in _OF_NUMBERS or node.op == "named"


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
    """`whole` are the symbols that Stan holds as integers."""

    def __init__(self, names: Mapping[sp.Symbol, str], whole: Sequence[sp.Symbol], roots: Sequence[Node] = ()) -> None:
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
        return [self.text(NodeBuilder()(sp.S(length))) for length in shape]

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
        alike = all(not rank_of(arg) or (arg.shape == node.shape and arg.op not in _WIDENING) for arg in node.args)
        return alike and (node.op in ("+", "-", "*", "/", "neg", "**") or node.op in _OF_ENTRIES)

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
        if node.op == "named":
            return f"{node.value}({', '.join(self.text(arg, entry) for arg in node.args)})"
        if node.op == "all_of":
            return f"({' && '.join(self.text(arg, least=3) for arg in node.args)})"
        form = _OF_ENTRIES.get(node.op) or _OF_NUMBERS.get(node.op) or _OF_ARRAYS.get(node.op)
        rank = rank_of(node.args[0]) if node.args else 0
        if node.op == "throughout":
            form = "(min({0}) == 1)" if rank else "({0})"
        elif node.op == "is_near":
            form = "(max(abs({0} - {b})) < 1e-8)" if rank else "(abs({0} - {b}) < 1e-8)"
        elif node.op == "with_axes" and not rank:
            form = "rep_vector({0}, {1})" if len(node.shape) == 1 else "rep_matrix({0}, {1}, {2})"
        elif node.op == "entry_sum" and rank == 2:
            form = "({a} * ones_vector(cols({0})))"
        if form is None or (node.op in ("eye", "lambertw") and len(node.args) > 1):
            raise Undecided(f"Stan has no function for {node.op}, which this family needs.")
        tight = {
            key: self.text(arg, entry, _ATOM) for key, arg in zip("ab", node.args, strict=False) if f"{{{key}}}" in form
        }
        return form.format(
            *(self.text(arg, entry, 4) if f"{{{k}}}" in form else "" for k, arg in enumerate(node.args)), **tight
        )
