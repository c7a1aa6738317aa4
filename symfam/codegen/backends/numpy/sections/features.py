"""What quadrature must be told of a kernel in one of its variables: its marks, and a search for what could hide."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.analyze.features import (
    clean_period,
    crossings,
    is_line,
    seen_from_outside,
    slope_of,
    steady_crossings,
)
from symfam.algebra.analyze.narrow_features import may_hide
from symfam.algebra.analyze.periods import TRIGONOMETRIC, bounds, phase, waves
from symfam.algebra.analyze.roots import invert, landmarks, singularities
from symfam.algebra.domains import Domain, Finite, Space
from symfam.codegen.backends.numpy.evaluation import Evaluation
from symfam.codegen.backends.numpy.plan import Writer
from symfam.codegen.backends.python import layout
from symfam.codegen.form.formulas import Formula
from symfam.codegen.form.scalars import NodeBuilder
from symfam.errors import Undecided

# Quadrature shifts a kernel only where its logarithm exceeds about this, so up to here that needs ten decimals.
_UNSHIFTED_RANGE = 10_100
_SHIFT = sp.Dummy("shift", real=True)
_STEP = sp.Rational(1, 2**40)


@dataclass(frozen=True)
class FeatureScan:
    """`name` is that of a `_Features` among the `definitions`, and is empty if a plain scan misses nothing."""

    marks: tuple[sp.Expr, ...] = ()
    name: str = ""
    definitions: tuple[str, ...] = ()
    repeats: bool = False


def has_blind_spot(log_kernel: sp.Expr, space: Space, index: int) -> bool:
    """Whether mass may gather where curves cross or an argument peaks, off all the lines that a search follows."""
    x = space.symbols[index]
    for y, domain in space.entries[index + 1 :]:
        for term in sp.Add.make_args(log_kernel):
            if isinstance(domain, Finite) or not (term.has(x) and term.has(y) and may_hide(term, y, domain)):
                continue
            written = set(sp.preorder_traversal(term))
            parts = {part: levels for part, levels in crossings(term, y) if part in written and part.has(x) and levels}
            curves = [p for p in parts if not is_line(p, y) and not any(p != q and p.has(q) for q in parts)]
            if len(curves) > 1 or any(len(parts[p]) > 1 and not is_line(slope_of(p, y), y) for p in curves):
                return True
    return False


def careful_kernel(plan: Writer, name: str, symbols: Sequence[sp.Symbol], log_kernel: sp.Expr) -> tuple[str, str]:
    """Code for the `log` of a `_Kernel`, and the definitions that it needs."""
    shifted = Evaluation(name, Formula((*symbols, _SHIFT), log_kernel - _SHIFT, floor=1), plan.translator)
    # Only mpmath has more digits of a wave, and a sum may have a million terms that hardly count.
    log_range = 1 if log_kernel.has(*TRIGONOMETRIC) else _UNSHIFTED_RANGE
    return shifted.evaluator(tiers=plan.scanning_tiers, log_range=log_range), shifted.with_forms()


def search_source(
    plan: Writer,
    stem: str,
    log_kernel: sp.Expr,
    shape: sp.Expr | None,
    space: Space,
    index: int,
    args: Sequence[sp.Symbol],
) -> FeatureScan:
    x, domain = space.entries[index]
    if isinstance(domain, Finite):
        return FeatureScan()
    known, later = (*space.symbols[:index], *args), space.entries[index + 1 :]
    shape = log_kernel if shape is None else shape
    if space.condition is not sp.true:
        shape += sp.Piecewise((0, space.condition), (-1, True))
    if not may_hide(shape, x, domain, space.symbols[index + 1 :]):
        return FeatureScan(_usable(landmarks(sp.Tuple(log_kernel, space.condition), x), domain, known))

    terms = seen_from_outside(sp.Add.make_args(shape), x, [(y, *inner.bounds) for y, inner in reversed(later)])
    phases = {phase(wave): wave for wave in waves(terms, x)}
    repeats, rows = bool(phases), dict(crossings(terms, x))
    if repeats:
        # The survey follows the bound, which has features of its own.
        for part, levels in steady_crossings(terms, x, space.symbols):
            rows[part] = tuple({*rows.get(part, ()), *levels})
        rows.setdefault(log_kernel, ())  # each period may have a sharp peak
    rows = {part: levels for part, levels in rows.items() if part.free_symbols <= {x, *known}}
    name, definitions, fields = f"_{stem}_search_{index + 1}", [], []
    for number, (part, levels) in enumerate(rows.items(), 1):
        formula = f"_{stem}_argument_{index + 1}_{number}"
        definitions.append(plan.formula(formula, (x, *known), (part, _slope(part, x))))
        fields.append(f"_Argument({layout.arguments(formula, _settings(part, levels, phases.get(part), x))})")
    if repeats:
        bound, symbols = bounds(log_kernel, space.symbols)[1], (*space.symbols, *args)
        careful, definition = careful_kernel(plan, f"_{stem}_log_bound", symbols, bound)
        fields.append(f"bound=_Kernel({careful}, _{stem}_rough_bound, ())")
        definitions.append(definition)
        definitions.append(plan.formula(f"_{stem}_rough_bound", symbols, bound))
        if not later and (length := clean_period(terms, x, domain.discrete)) is not None:
            fields.append(f"period=_{stem}_period")
            definitions.append(plan.formula(f"_{stem}_period", known, length))
    definitions.append(layout.bracketed(f"{name.upper()} = {'_Repeating' if repeats else '_Features'}", fields) + "\n")
    poles = [root for part in singularities(log_kernel) if part.has(x) for root in invert(part, sp.S.Zero, x)]
    marks = () if domain.discrete else _usable(poles, domain, known)
    return FeatureScan(marks, name.upper(), tuple(definitions), repeats)


def _usable(marks: Sequence[sp.Expr], domain: Domain, known: Sequence[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """Those that may be real and inside. Among integers each has a second, which sets a single count apart."""
    lower, upper = domain.bounds
    real = [m for m in marks if m.free_symbols <= set(known) and m.is_real is not False and not m.has(sp.I)]
    if domain.discrete:
        real = [m + step for m in real for step in (0, 1)]
        real = [m for m in real if not ((lower - m).is_nonnegative or (m - upper).is_positive)]
    return tuple(dict.fromkeys(m for m in real if m not in (0, lower) and (domain.discrete or m != upper)))


def _slope(part: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """With factorials in logarithms kept from overflowing. An alternating sign has no slope to follow."""
    if any(wave.is_Pow for wave in waves(part, x)):
        return sp.S.Zero
    part = part.replace(sp.log, lambda z: sp.loggamma(z.args[0] + 1) if isinstance(z, sp.factorial) else sp.log(z))
    try:
        NodeBuilder()(slope := slope_of(part, x))
    except Undecided:  # Only its sign is needed, and a difference has that.
        return part.xreplace({x: x + _STEP * abs(x)}) - part
    return slope


def _settings(part: sp.Expr, levels: Sequence[sp.Expr], wave: sp.Expr | None, x: sp.Symbol) -> list[str]:
    settings = [layout.as_tuple([str(level) for level in sorted(levels)])] if levels else []
    if (0 in levels and len(levels) == 1) or (wave is not None and not isinstance(wave, TRIGONOMETRIC)):
        settings.append("sharp=True")
    if wave is not None:
        settings.append("repeats=True")
    if waves(part, x):
        settings.append("follows=True")
    return settings
