"""Where many values of an array parameter give one member, the one that stands for them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import sympy as sp

from symfam.algebra.claims import tentatively
from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.bilinear import block_size
from symfam.algebra.matrix.domains import Complex, Entrywise, PositiveDefinite, Sphere, Symmetric, size_of
from symfam.algebra.matrix.expansion import simplified, vanishes
from symfam.algebra.matrix.nodes import ONE, Window, is_column, is_matrix, is_scalar, is_square, shape_of
from symfam.algebra.matrix.rules import (
    adjoint,
    diag,
    diagonal,
    dot,
    eye,
    fill,
    head,
    inner,
    last,
    like,
    ones,
    substitute,
    trace,
    transposed,
)
from symfam.algebra.matrix.solving import Solution, solutions
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring.matrix.evidence import agree, members_with
from symfam.engine.factoring.matrix.trials import Trial

_CANDIDATES = 6


@dataclass(frozen=True)
class _Row:
    """`projection` takes a parameter to the value that has what `words` say, and `freed` coordinates fewer.

    To solve for such a value, it is written as `chart`, a function of the symbol `unknown`, with the part `zero` as 0.
    """

    words: Statement
    projection: sp.Expr
    freed: sp.Expr
    unknown: sp.Symbol
    chart: sp.Expr
    zero: sp.Expr | None = None


@dataclass(frozen=True)
class Conventions:
    """`projection` is proved to leave eta as it is, and is linear but in a definite matrix.

    It leaves the parameters `free` coordinates.
    """

    words: tuple[Statement, ...]
    projection: Solution
    free: sp.Expr
    rows: dict[sp.Symbol, _Row]


def conventions(eta: Sequence[sp.Expr], parameters: Space) -> Conventions:
    """For each parameter that ranges over a whole space, the first row that applies."""
    whole = [s for s, d in parameters.entries if _is_whole(d) and not parameters.condition.has(s)]
    projection, rows = {theta: theta for theta in parameters.symbols}, {}
    definite = [s for s, d in parameters.entries if isinstance(d, PositiveDefinite) and not parameters.condition.has(s)]
    for theta in (*whole, *definite):
        for row in _rows(theta) if theta in whole else [_shifted(theta)]:
            if (moves := _compensated(eta, theta, row.projection, whole)) is not None:
                projection = {symbol: simplified(substitute(value, moves)) for symbol, value in projection.items()}
                rows[theta] = row
                break
    free = sp.Add(*(size_of(domain) for _, domain in parameters.entries)) - sp.Add(*(r.freed for r in rows.values()))
    return Conventions(tuple(row.words for row in rows.values()), projection, sp.expand(free), rows)


def _is_whole(domain: object) -> bool:
    if isinstance(domain, Complex):
        return bool(domain.shape[0] == domain.shape[1] != 1)
    return isinstance(domain, Symmetric) or (isinstance(domain, Entrywise) and domain.entry == Reals())


def _rows(theta: sp.Symbol) -> Iterator[_Row]:
    """From the one that frees most to the one that frees least."""
    rows = shape_of(theta)[0]
    if is_column(theta):
        unknown = like(f"_{theta.name}", head(theta))
        chart = dot(transposed(Window(rows - 1, rows, sp.S.Zero)), unknown)
        yield _Row(say("the last entry of {} is zero", theta), theta - last(theta), ONE, unknown, chart)
        return
    if is_square(theta):
        part, kind = (theta + adjoint(theta)) / 2, "symmetric" if theta.is_real else "Hermitian"
        unknown, skew = like(f"_{theta.name}", part), block_size(theta) - block_size(part)
        subject = "{} has" if part == theta else f"{{}} is {kind}, with"
        hollow, traceless = part - diag(diagonal(part)), part - trace(part) / rows * eye(rows)
        on_diagonal = diagonal(unknown)
        yield _Row(say(f"{subject} a zero diagonal", theta), hollow, skew + rows, unknown, unknown, on_diagonal)
        yield _Row(say(f"{subject} zero trace", theta), traceless, skew + 1, unknown, unknown, last(on_diagonal))
        if part == theta:
            return
        yield _Row(say(f"{{}} is {kind}", theta), part, skew, unknown, unknown)
        if not theta.is_real:
            return
    for turn, word in ((lambda matrix: matrix, "column"), (transposed, "row")):
        down, across = shape_of(turn(theta))
        most = Window(across - 1, across, sp.S.Zero)
        unknown = like(f"_{theta.name}", dot(turn(theta), transposed(most)))
        moved = turn(theta) - dot(turn(theta), transposed(last(eye(across))), ones((ONE, across)))
        yield _Row(say(f"the last {word} of {{}} is zero", theta), turn(moved), down, unknown, turn(dot(unknown, most)))


def _shifted(theta: sp.Symbol) -> _Row:
    """The projection only finds some definite matrix, since an eigenvalue has no formula. The estimate is moved on."""
    size, unknown = shape_of(theta)[0], like(f"_{theta.name}", theta)
    traceless = theta - trace(theta) / size * eye(size)
    raised = traceless + (1 + sp.sqrt(inner(traceless, traceless))) * eye(size)
    return _Row(say("the least eigenvalue of {} is 1", theta), raised, ONE, unknown, unknown, last(diagonal(unknown)))


def _compensated(eta: Sequence[sp.Expr], theta: sp.Symbol, value: sp.Expr, whole: list[sp.Symbol]) -> Solution | None:
    """The move of theta to the value, with shifts of other parameters that make up for it, if eta then stays."""
    moves = {theta: value}
    for block in eta:
        if vanishes(lost := block - substitute(block, moves)):
            continue
        for other in (s for s in whole if s not in moves and shape_of(s) == shape_of(block) and not lost.has(s)):
            scale = simplified(substitute(block, {other: other + 1}) - block).as_coeff_Mul()[0]
            if scale != 0 and _is_linear(lost, theta):
                moves[other] = other + simplified(lost) / scale
                break
        else:
            return None
    return moves if all(vanishes(block - substitute(block, moves)) for block in eta) else None


def _is_linear(expr: sp.Expr, theta: sp.Symbol) -> bool:
    arrays = {symbol for symbol in expr.free_symbols if not (is_scalar(symbol) and symbol.is_integer)}
    return arrays == {theta} and vanishes(substitute(expr, {theta: -2 * theta}) + 2 * expr)


def conventional_inverse(
    eta: Sequence[sp.Expr], natural: Sequence[sp.Symbol], found: Conventions, trials: Sequence[Trial]
) -> Solution | None:
    """The parameters that follow the conventions, in the natural ones."""
    density, charts = trials[0].density, {theta: row.chart for theta, row in found.rows.items()}
    zeros = {row.zero: 0 for row in found.rows.values() if row.zero is not None}
    lefts = [simplified(substitute(simplified(substitute(block, charts)), zeros)) for block in eta]
    unknowns = [found.rows[theta].unknown if theta in found.rows else theta for theta in found.projection]
    points = [members_with(dict(zip(natural, eta, strict=True)), trial) for trial in trials]

    def candidates() -> Iterator[Solution]:
        for solved in islice(solutions([*zip(lefts, natural, strict=True)], unknowns, density.space), _CANDIDATES):
            values = {theta: substitute(charts.get(theta, theta), solved) for theta in found.projection}
            values = {s: fill(simplified(substitute(v, values)), shape_of(s)) for s, v in found.projection.items()}
            if all(agree(found.projection[s], value, point, 1e-7) for point in points for s, value in values.items()):
                yield values

    return tentatively(lambda: next(candidates(), None)) if found.rows else None


def unsigned(eta: Sequence[sp.Expr], parameters: Space) -> list[sp.Symbol]:
    """The arrays whose sign does not change eta."""
    mirrored = (s for s, d in parameters.entries if _is_whole(d) or isinstance(d, Sphere | Complex))
    return [
        theta
        for theta in mirrored
        if (is_column(theta) or is_matrix(theta))
        and not parameters.condition.has(theta)
        and all(vanishes(block - substitute(block, {theta: -theta})) for block in eta)
    ]
