"""From a formula in SymPy to a function in nodes: lowered if it holds arrays, and stabilized."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.display import with_appends
from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.algebra.matrix.rules import conj
from symfam.codegen.form.arrays import ArrayLowering, rank
from symfam.codegen.form.nodes import Function, Node, argument, call, chain, literal
from symfam.codegen.form.scalars import NodeBuilder
from symfam.codegen.passes.stable import stabilized


@dataclass(frozen=True)
class Formula:
    """`outputs` is an expression or a sequence of them; or a function that makes either from an `ArrayLowering`.

    It is to keep ten digits of max(|value|, floor). Each output has the shape and type of its entry in `like`.
    A quick form tests that the arguments are in `domain`. A divergence is exactly zero if the members in `zero_between`
    are equal, which would take the highest precision to confirm.
    """

    arguments: Sequence[sp.Symbol]
    outputs: Any
    doc: str | None = None
    floor: int = 0
    like: Sequence[sp.Expr] = ()
    domain: Space | None = None
    zero_between: Mapping[sp.Symbol, sp.Symbol] = field(default_factory=dict)

    @property
    def expressions(self) -> list[sp.Basic]:
        return _listed(self.outputs)


def _is_single(outputs: Any) -> bool:
    return not isinstance(outputs, list | tuple | sp.MatrixBase | sp.Tuple)


def _listed(outputs: Any) -> list[sp.Basic]:
    return [sp.S(output) for output in ([outputs] if _is_single(outputs) else outputs)]


@dataclass(frozen=True)
class Translator:
    """What the translation knows of a family.

    Terms without a `moving` symbol are computed once for many points. If there are `arrays`, the `sizes` are their
    dimensions, the `definite` matrices have a Cholesky factor, and `projections` names the operation that puts each
    of some symbols exactly on its simplex or sphere.
    """

    moving: Collection[sp.Symbol] = ()
    arrays: bool = False
    sizes: Collection[sp.Symbol] = ()
    definite: Sequence[sp.Expr] = ()
    projections: Mapping[sp.Symbol, str] = field(default_factory=dict)

    def function(self, name: str, formula: Formula) -> Function:
        inner: list[Function] = []
        outputs = formula.outputs
        if self.arrays:
            outputs = self._lowered(formula, self._lowering(name, inner))
        build, loose = NodeBuilder(self.moving), frozenset(self.moving if formula.floor else ())
        nodes = [self._projected(build(stabilized(expr, loose))) for expr in _listed(outputs)]
        if self.arrays and formula.like:
            nodes = [_shaped_like(node, model, build) for node, model in zip(nodes, formula.like, strict=True)]
        if formula.zero_between:
            same = chain("&", [_are_equal(p, q) for p, q in formula.zero_between.items()])
            nodes = [call("where", same, literal(0), *nodes)]
        if missing := frozenset().union(*(node.symbols for node in nodes)) - set(formula.arguments):
            raise ValueError(f"{name} names {set(missing)}, which are not among its arguments.")
        arguments, single = tuple(formula.arguments), _is_single(outputs)
        return Function(name, arguments, tuple(nodes), single, formula.doc, formula.floor, inner=tuple(inner))

    def nodes(self, expressions: Iterable[sp.Basic]) -> list[Node]:
        """Conditions or bounds as they stand, with no rewriting."""
        lower: Callable[[Any], Any] = self._lowering("", []) if self.arrays else sp.S
        return [NodeBuilder()(lower(sp.S(expr))) for expr in expressions]

    def _projected(self, root: Node) -> Node:
        def rule(node: Node) -> Node:
            return call(self.projections[node.value], node) if node.value in self.projections else node

        return root.rewritten(rule) if self.projections else root

    def _lowering(self, name: str, inner: list[Function]) -> ArrayLowering:
        def auxiliary(index: sp.Symbol, parts: Sequence[sp.Expr]) -> tuple[str, Sequence[sp.Symbol]]:
            given = list(sp.ordered(sp.Tuple(*parts).free_symbols - {index} | set(self.sizes)))
            count = max(map(rank, parts))
            terms = Formula([index, *given], lambda lower: [lower.widened(with_appends(p), count) for p in parts])
            inner.append(self.function(f"{name}_terms{len(inner) + 1}", terms))
            return inner[-1].name, given

        return ArrayLowering(self.definite, self.sizes, self.moving, auxiliary)

    @staticmethod
    def _lowered(formula: Formula, lower: ArrayLowering) -> Any:
        if callable(formula.outputs) and not isinstance(formula.outputs, sp.Basic):
            return formula.outputs(lower)
        if not formula.like:
            single = _is_single(formula.outputs)
            return lower.output(formula.outputs, real=True) if single else [*map(lower.output, formula.expressions)]
        codes = [
            lower.output(part) if rank(part) == rank(model) else lower.widened(part, rank(model))
            for part, model in zip(formula.expressions, formula.like, strict=True)
        ]
        return codes[0] if _is_single(formula.outputs) else codes


def _undefined_off_the_diagonal(node: Node) -> Node:
    """The records write oo times the identity for infinite variances, whose covariances do not exist."""
    if node.op == "*" and [arg.op for arg in node.args] == ["inf", "eye"]:
        return call("where", call(">", node.args[1], literal(0)), call("inf"), call("nan"))
    return node


def _shaped_like(node: Node, model: sp.Expr, build: NodeBuilder) -> Node:
    node = node.rewritten(_undefined_off_the_diagonal)
    if (node.type == "complex") != (conj(model) != model):
        node = call("real" if node.type == "complex" else "complexified", node)
    shape = axes(shape_of(model))
    return node if node.shape == shape else call("with_axes", node, *map(build, shape))


def _are_equal(p: sp.Symbol, q: sp.Symbol) -> Node:
    entries = call("==", argument(p), argument(q))
    return call("throughout", entries, literal(rank(p))) if rank(p) else entries
