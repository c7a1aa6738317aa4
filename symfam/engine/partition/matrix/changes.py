"""Changes of variable that bring a kernel to one of the table."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.claims import accepted
from symfam.algebra.domains import Integers, Reals, Space, symbol_on
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.matrix.domains import ArrayDomain, Counts, Entrywise, PositiveDefinite, Simplex, Sphere
from symfam.algebra.matrix.expansion import expand, simplified
from symfam.algebra.matrix.nodes import (
    ONE,
    ArrayNode,
    Det,
    Dot,
    LogDet,
    Total,
    Transposed,
    is_column,
    is_definite,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    appended,
    definite_logdet,
    eye,
    fill,
    head,
    inner,
    inverse,
    is_leaf,
    last,
    substitute,
    total,
)
from symfam.algebra.matrix.single_entry import KINKS, Shadow, split_array_log
from symfam.algebra.matrix.special import multigammaln
from symfam.algebra.regions.region import Region
from symfam.algebra.steps import say
from symfam.engine.partition.matrix.table import Elimination, Integrand
from symfam.records.derivation import ChangeOfVariable

_ZERO = sp.S.Zero


def changes(integrand: Integrand) -> Iterator[Elimination]:
    x, domain = integrand.x, integrand.domain
    if isinstance(domain, Simplex) and is_column(x):
        yield from _log_ratios(integrand)
    if isinstance(domain, PositiveDefinite):
        yield from _mixed_over_rates(integrand, domain)
    if not isinstance(domain, Entrywise):
        return
    yield from _straightened(integrand, domain)
    if not is_column(x):
        return
    entry, d = domain.entry, x.shape[0]
    length = Integers(_ZERO) if entry.discrete else Reals(_ZERO)
    s = symbol_on(_unused("s", integrand), length)
    direction: ArrayDomain
    if entry == Integers(_ZERO):
        direction = Counts(x.shape, s)
    elif entry == Reals() or (isinstance(entry, Reals) and entry.bounds == (0, sp.oo)):
        direction = (Sphere if entry == Reals() else Simplex)(x.shape)
    else:
        return
    u = direction.symbol(_unused("u", integrand))
    power = 2 if entry == Reals() else 1
    weights = ONE if entry.discrete else _weights(integrand, x**power)
    unit = weights ** sp.Rational(-1, power)
    stretch = total(fill(split_array_log(unit, integrand.space), x.shape))
    value, log_volume = (u, _ZERO) if entry.discrete else (s * u * unit, (d - 1) * sp.log(s) + stretch)
    size = Total(weights * x**power) ** sp.Rational(1, power)
    words = "Write {} as {}, where {}, and add the logarithm of the volume element."
    if entry.discrete:
        words = "Sum over {} in two steps: first over those of its values {} for which {}."
    rule = say(words, x, value, sp.Eq(s, size, evaluate=False))
    kernel = substitute(integrand.kernel, {x: value}) + log_volume
    yield Elimination(x, ChangeOfVariable(value, Space(((s, length), (u, direction)))), rule, kernel)  # type: ignore[arg-type]


def _weights(integrand: Integrand, measured: sp.Expr) -> sp.Expr:
    """The known positive vector that multiplies this function of x in a sum of its entries, or 1."""
    x, known = integrand.x, set(integrand.space.symbols) - {integrand.x}
    summed = [node.args[0] for node in integrand.kernel.atoms(Total)]
    pairs = (node.args for node in integrand.kernel.atoms(Dot) if len(node.args) == 2)
    summed += [a.args[0] * b for a, b in pairs if isinstance(a, Transposed) and is_column(a.args[0])]
    found = (term / measured for term in sp.ordered(summed) if term.has(x) and shape_of(term) == x.shape)
    return next((w for w in found if w.free_symbols <= known and w.is_positive), ONE)


def _unused(letter: str, integrand: Integrand) -> str:
    taken = {symbol.name for symbol in (*integrand.declared, *integrand.space.symbols, *integrand.kernel.free_symbols)}
    return next(name for name in (letter, *(f"{letter}{k}" for k in range(len(taken) + 1))) if name not in taken)


def _log_ratios(integrand: Integrand) -> Iterator[Elimination]:
    """u = log(x[:-1]/x[-1]) takes the simplex onto a whole space, with the volume element prod(x)."""
    x, log_last = integrand.x, sp.Dummy(real=True)
    line = Entrywise(shape_of(head(x)), Reals())
    u = line.symbol(_unused("u", integrand))
    logs = {sp.log(head(x)): u + log_last, sp.log(last(x)): log_last, sp.log(x): appended(u + log_last, log_last)}
    kernel = simplified(substitute(expand(integrand.kernel + total(sp.log(x))), logs))
    if not kernel.has(x, log_last):
        rule = say("Substitute {}.", sp.Eq(u, sp.log(head(x) / last(x)), evaluate=False))
        value = appended(sp.exp(u), sp.S.One) / (1 + total(sp.exp(u)))
        yield Elimination(x, ChangeOfVariable(value, Space(((u, line),))), rule, kernel)  # type: ignore[arg-type]


def _unscaled(node: sp.Expr, X: sp.Symbol) -> sp.Expr:
    """det(I + M X) is det(M) det(inv(M) + X)."""
    product = node.args[0] - eye(X.shape[0])
    if isinstance(product, Dot) and len(product.args) == 2 and X in product.args:
        M = product.args[product.args[0] == X]
        if is_definite(M) and not M.has(X):
            return definite_logdet(M) + LogDet(inverse(M) + X)
    return node


def _mixed_over_rates(integrand: Integrand, domain: PositiveDefinite) -> Iterator[Elimination]:
    """det(C + X)^-c is a multivariate gamma integral over a further matrix W, given which X is a Wishart."""
    X, d = integrand.x, domain.shape[0]
    given = substitute(integrand.kernel, {node: _unscaled(node, X) for node in integrand.kernel.atoms(LogDet)})
    for shifted in sp.ordered(node for node in given.atoms(LogDet) if X in sp.Add.make_args(node.args[0])):
        if shifted.args[0] != X and is_definite(shifted.args[0]):
            U, W = (domain.symbol(_unused(letter, integrand)) for letter in "UW")
            c = -expand(given).coeff(shifted)
            mixed = (c - (d + 1) / 2) * LogDet(W) - inner(W, shifted.args[0]) - multigammaln(c, d)
            kernel = substitute(expand(given + c * shifted + mixed), {X: U})
            rule = say("Write {} for {}, and the power of {} as an integral over {}.", U, X, Det(*shifted.args), W)
            yield Elimination(X, ChangeOfVariable(U, Space(((U, domain), (W, domain)))), rule, kernel)  # type: ignore[arg-type]


def _is_onto(g: sp.Expr, entry: sp.Symbol, root: sp.Expr, t: sp.Symbol, domain: Entrywise) -> bool:
    """Whether the root takes the real line one to one onto the domain of an entry, and g takes it back."""
    if root.has(*KINKS) or {sp.limit(root, t, end) for end in (-sp.oo, sp.oo)} != set(domain.entry.bounds):
        return False
    back = g.xreplace({entry: root})
    return accepted(Region(Space(((t, Reals()),))).zero(back - t), say("{} is equal to {}", back, t))


def _straightened(integrand: Integrand, domain: Entrywise) -> Iterator[Elimination]:
    """u = g(x) entry by entry, for a g under a matrix product that maps the domain onto the real line."""
    x = integrand.x
    factors = (f.args[0] if isinstance(f, Transposed) else f for dot in integrand.kernel.atoms(Dot) for f in dot.args)
    maps = [f for f in sp.ordered(set(factors)) if f.free_symbols == {x} and not is_leaf(f) and not f.has(ArrayNode)]
    for g in dict.fromkeys([*maps, sp.Add(*maps[:1]) - sp.Add(*maps[1:2])]) if maps and not domain.discrete else ():
        shadow, line = Shadow(integrand.space), Entrywise(x.shape, Reals())
        entry, u, t = shadow.cast(x), line.symbol(_unused("u", integrand)), sp.Dummy(real=True)
        for root in invert(shadow.cast(g), t, entry)[:1]:
            if _is_onto(shadow.cast(g), entry, root, t, domain):
                new, value = Space(((u, line),)), root.xreplace({t: u})  # type: ignore[arg-type]
                slope = split_array_log(differentiate(root, t).xreplace({t: u}), new)
                kernel = substitute(substitute(integrand.kernel, {g: u}), {x: value}) + total(fill(slope, x.shape))
                logs = {
                    log: split_array_log(log.args[0], new) for log in kernel.atoms(sp.log) if log.free_symbols == {u}
                }
                rule = say("Substitute {}.", sp.Eq(u, g, evaluate=False))
                yield Elimination(x, ChangeOfVariable(value, new), rule, expand(substitute(kernel, logs)))
