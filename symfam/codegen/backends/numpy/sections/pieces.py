"""The section that cuts the parameters' domain into boxes with further margins, for a search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.points import bound_from


def relaxed(domain: Domain) -> Reals:
    """The closed interval that a discrete domain spans."""
    if isinstance(domain, Reals):
        return domain
    lower, upper = (sp.Min(*domain.values), sp.Max(*domain.values)) if isinstance(domain, Finite) else domain.bounds
    return Reals(lower, upper, lower.is_infinite is True, upper.is_infinite is True)


def relaxed_space(space: Space) -> Space:
    return replace(space, entries=tuple((symbol, relaxed(domain)) for symbol, domain in space.entries))


def lattice_of(domain: Domain) -> str:
    """Code for the values of a discrete parameter: none for the integers, and None if it is continuous."""
    if isinstance(domain, Reals):
        return "None"
    return layout.as_tuple([] if isinstance(domain, Integers) else [str(float(value)) for value in domain.values])


@dataclass
class _Piece:
    """For each parameter and side, the bound and whether it is closed; and the margins with whether each is strict."""

    ends: dict[tuple[sp.Symbol, bool], tuple[sp.Expr, bool | None]]
    margins: dict[sp.Expr, bool] = field(default_factory=dict)

    def require(self, margin: sp.Expr, closed: bool | None, by_data: bool = False) -> None:
        """That the margin is positive, or where `closed` not negative. Data may set the tighter bound, or not."""
        named = {symbol for symbol, _ in self.ends} & margin.free_symbols
        if len(named) == 1 and (found := bound_from(margin, symbol := min(named))):
            bound, upper = found
            gain = (bound - self.ends[symbol, upper][0]) * (-1 if upper else 1)
            if gain.is_extended_positive or (gain == 0 and not closed):
                self.ends[symbol, upper] = bound, closed
            elif by_data and gain.is_extended_positive is None:
                self.ends[symbol, upper] = (sp.Min if upper else sp.Max)(bound, self.ends[symbol, upper][0]), True
            if by_data or gain.is_extended_positive is not None:
                return
        if named:
            self.margins[margin] = closed is False


def _pieces(plan: NumPyPlan, space: Space, needed: Sequence[sp.Expr]) -> Iterator[_Piece]:
    declared = plan.density.with_limits(space, declared_only=True)
    for case in sp.ordered(sp.Or.make_args(sp.to_dnf(sp.to_nnf(space.condition, simplify=False)))):
        piece = _Piece(
            {(s, upper): (sp.oo if upper else -sp.oo, False) for s in space.symbols for upper in (False, True)}
        )
        for (symbol, domain), (_, wider) in zip(space.entries, declared.entries, strict=True):
            for margin, side in ((symbol - domain.bounds[0], "lower_open"), (domain.bounds[1] - symbol, "upper_open")):
                if not margin.has(sp.oo, -sp.oo):
                    piece.require(margin, False if getattr(wider, side) else None if getattr(domain, side) else True)
        for part in sp.ordered(sp.And.make_args(case)):
            if isinstance(part, sp.Eq):
                piece.require(part.lhs - part.rhs, True)
                piece.require(part.rhs - part.lhs, True)
            elif hasattr(part, "gts"):
                piece.require(part.gts - part.lts, isinstance(part, sp.Ge | sp.Le))
        for margin in needed:
            piece.require(margin, True, by_data=True)
        yield piece


def pieces_source(
    plan: NumPyPlan, stem: str, space: Space, given: Sequence[sp.Symbol], needed: Sequence[sp.Expr] = ()
) -> str:
    """The pieces of the space in which the `needed` expressions are not negative, as functions of `given`."""
    formulas, rows = [], []
    for number, piece in enumerate(_pieces(plan, relaxed_space(space), needed), 1):
        bounds, closed = zip(*piece.ends.values(), strict=True)
        box, margins = f"_{stem}box_{number}", f"_{stem}margins_{number}"
        formulas.append(plan.formula(box, given, bounds))
        fields = [box, layout.as_tuple([str(pair) for pair in zip(closed[::2], closed[1::2], strict=True)])]
        if piece.margins:
            slopes = [differentiate(margin, symbol) for margin in piece.margins for symbol in space.symbols]
            formulas.append(plan.formula(margins, (*space.symbols, *given), [*piece.margins, *slopes]))
            fields += [margins, layout.as_tuple([*map(str, piece.margins.values())])]
        rows.append(f"_Piece({layout.arguments(fields)})")
    return "\n\n".join([*formulas, f"_{stem.upper()}PIECES = {layout.as_tuple(rows)}\n"])


SECTIONS = (
    ModuleSection("_PIECES", source=lambda plan: pieces_source(plan, "", plan.derivation.parameters, plan.constants)),
)
