"""Where A has no closed form: the rules that reduce it to what can be computed at any member."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sympy as sp

from symfam.algebra.claims import tentatively
from symfam.algebra.domains import Finite, Integers, Reals, Space, symbol_on
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.conditions import AtLeast, truth_values
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
    dimensions,
    free_coordinates,
)
from symfam.algebra.matrix.expansion import expand, simplified, vanishes
from symfam.algebra.matrix.explicit import Matrix, explicit
from symfam.algebra.matrix.nodes import ONE, ArrayNode, ArraySymbol, Window, is_column, is_scalar, shape_of
from symfam.algebra.matrix.rules import dot, fill, is_complex, outer, substitute, total, transposed
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.steps import Statement, say
from symfam.engine.partition.matrix.entries import entry_weights, restored, scalar_law
from symfam.engine.partition.matrix.table import Integrand, positive
from symfam.errors import Undecided
from symfam.records.derivation import EntryLaw, Reduction
from symfam.records.factorization import Factorization

# Nested quadrature takes seconds at so many coordinates, and the scalar engine at so many statistics.
_MOST_COORDINATES, _MOST_ENTRIES = 3, 20
_ZERO = sp.S.Zero


class Reduced(NamedTuple):
    """The integral is finite just where the `conditions` hold. The stronger `interior` ones are easier to prove."""

    reduction: Reduction
    rule: Statement
    conditions: tuple[sp.Basic, ...] = ()
    interior: tuple[sp.Basic, ...] = ()


class _Problem(NamedTuple):
    """`kernel` is log h + <natural, T>."""

    factorization: Factorization
    natural: Sequence[sp.Symbol]
    kernel: sp.Expr

    @property
    def integrand(self) -> Integrand | None:
        """If there is one variable."""
        support = self.factorization.support
        space = self.factorization.density.constants + support
        return Integrand(expand(self.kernel), support.symbols[0], space) if len(support.entries) == 1 else None


def reduced(factorization: Factorization, natural: Sequence[sp.Symbol], kernel: sp.Expr) -> Reduced | None:
    """By the first rule that applies. They are in the order of their cost at run time."""
    if factorization.support.condition is not sp.true:
        return None
    problem = _Problem(factorization, natural, kernel)
    rules = (_on_a_sphere, _on_a_simplex, _by_entries, _about_an_axis, _by_listing, _by_coordinates)
    return next(filter(None, (_attempt(rule, problem) for rule in rules)), None)


def _attempt(rule: Callable[[_Problem], Reduced | None], problem: _Problem) -> Reduced | None:
    try:
        return tentatively(lambda: rule(problem))
    except Undecided:
        return None


def _on_a_sphere(problem: _Problem) -> Reduced | None:
    if not (integrand := problem.integrand) or not isinstance(integrand.domain, Sphere):
        return None
    x = integrand.x
    if not (found := integrand.coefficients(x, outer(x, x))):
        return None
    rule = say(
        "The exponent is quadratic in {}. Over all of space that gives a Gaussian integral, which is the Laplace "
        "transform of the integrals over spheres. Inverting it is an integral in one variable.",
        x,
    )
    return Reduced(Reduction("sphere", found.pop(ONE), tuple(found.values()), tuple(found)), rule)


def _on_a_simplex(problem: _Problem) -> Reduced | None:
    if not (integrand := problem.integrand) or not (isinstance(integrand.domain, Simplex) and is_column(integrand.x)):
        return None
    x = integrand.x
    if not (found := integrand.coefficients(x, sp.log(x))):
        return None
    rule = say(
        "Over all positive {} the integral is a product of gamma integrals, which is the Laplace transform of the "
        "integrals over simplices. Inverting it is an integral in one variable.",
        x,
    )
    reduction = Reduction("simplex", found.pop(ONE), tuple(found.values()), tuple(found))
    return Reduced(reduction, rule, (positive(simplified(found[sp.log(x)] + 1)),))


def _by_listing(problem: _Problem) -> Reduced | None:
    support = problem.factorization.support

    def is_finite(domain: Any) -> bool:
        entry = getattr(domain, "entry", domain)
        return isinstance(entry, Counts | Finite) or (
            isinstance(entry, Integers) and not sp.Tuple(*entry.bounds).has(sp.oo, -sp.oo)
        )

    if support.free_symbols & set(support.symbols) or not all(is_finite(domain) for _, domain in support.entries):
        return None
    return Reduced(Reduction("listing"), say("The support is finite, so at small sizes its terms can be added up."))


def _by_entries(problem: _Problem) -> Reduced | None:
    if not (integrand := problem.integrand):
        return None
    x, shadow = integrand.x, Shadow(integrand.space)
    weights = entry_weights(integrand, frozenset(problem.factorization.density.constants.symbols))
    if weights is None:
        return None
    rest = weights.pop(ONE, _ZERO)
    if not (law := scalar_law(weights, shadow, [x], problem.natural)):
        return None
    rule = say("The entries of {} are independent, and each gives a scalar integral or sum.", x)
    return _of_scalars("entries", law, rule, [shadow.cast(x)], _ZERO, rest, shape_of(x))


def _about_an_axis(problem: _Problem) -> Reduced | None:
    """A function of a . x on a sphere, for a known a; or a function of x . x on the whole space."""
    found, integrand = problem.factorization, problem.integrand
    if not integrand or not is_column(x := integrand.x) or not x.is_real or not all(map(is_scalar, found.T)):
        return None
    parts, size = sp.Tuple(found.log_h, *found.T), x.shape[0]
    nodes = [node for node in parts.atoms(ArrayNode) if node.has(x) and is_scalar(node)]
    constants = found.density.constants
    if len(nodes) != 1:
        return None
    if isinstance(integrand.domain, Sphere) and not (axis := gradient(nodes[0], x)).has(x):
        if not vanishes(nodes[0] - total(axis * x)):
            return None
        u = symbol_on("_cosine", domain := Reals(-ONE, ONE))
        value, place, across = sp.sqrt(simplified(total(axis * axis))) * u, [u, (1 - u) * (1 + u)], size - 1
        log_volume = (size - 3) / 2 * (sp.log(1 - u) + sp.log(1 + u))
        if size in constants.symbols and constants[size] == Integers(ONE):
            constants = constants.with_domain(size, Integers(sp.S(2)))
    elif getattr(integrand.domain, "entry", None) == Reals() and nodes[0] == total(x**2):
        u, axis = symbol_on("_length", domain := Reals(_ZERO)), _ZERO
        value, place, across, log_volume = u**2, [_ZERO, u**2], size, (size - 1) * sp.log(u)
    else:
        return None
    log_h, *T = (substitute(part, {nodes[0]: value}) for part in parts)
    if sp.Tuple(log_h, *T).has(x):
        return None
    shadow, log_area = Shadow(constants + Space(((u, domain),))), sp.log(2 * sp.pi ** (across / 2))
    log_area -= sp.loggamma(across / 2)
    weights = {log_h + log_volume: ONE} | dict(zip(T, problem.natural, strict=True))
    if not (law := scalar_law(weights, shadow, [u], problem.natural)):
        return None
    rule = say("The integrand depends on {} only through {}, which leaves an integral in one variable.", x, nodes[0])
    # Where its power is zero, the volume element is 1 at the ends too.
    log_volume = sp.Piecewise((0, sp.Eq(size, 3 if axis != 0 else 1)), (log_volume, True))
    return _of_scalars("axis", law, rule, place, log_volume + log_area, log_area, axis=axis)


def _by_coordinates(problem: _Problem) -> Reduced | None:
    found, constants = problem.factorization, problem.factorization.density.constants
    count, arrays = free_coordinates(found.support), (*problem.natural, *constants.symbols)
    if dimensions(found.density.space) or count > _MOST_COORDINATES or is_complex(problem.kernel):
        return None
    if sum(sp.Mul(*shape_of(eta)) for eta in problem.natural) > _MOST_ENTRIES:
        return None
    values = {symbol: _picked(symbol) for symbol in arrays if isinstance(symbol, ArraySymbol)}
    space, log_volume = Space(), _ZERO
    for x, domain in found.support.entries:
        if not (chart := _chart(x, domain)):
            return None
        space, values[x], log_volume = space + chart[0], chart[1], log_volume + chart[2]
    weights = {explicit(found.log_h, values) + log_volume: ONE}
    for statistic, eta in zip(found.T, problem.natural, strict=True):
        for entry, weight in zip(*(_entries(explicit(part, values)) for part in (statistic, eta)), strict=True):
            weights[entry] = weights.get(entry, 0) + weight
    if not (law := scalar_law(weights, Shadow(constants + space), space.symbols, problem.natural)):
        return None
    place = [entry for x in found.support.symbols for entry in _entries(values[x])]
    rule = say("The size is fixed, so this is an integral or a sum over {} numbers.", count)
    return _of_scalars("coordinates", law, rule, place, log_volume, _ZERO)


def _entries(value: Any) -> list[sp.Expr]:
    return list(value) if isinstance(value, sp.MatrixBase) else [value]


def _picked(array: ArraySymbol) -> Matrix:
    """The matrix of its entries."""
    rows, columns = ([Window(ONE, n, sp.S(k)) if n > 1 else ONE for k in range(n)] for n in array.shape)
    return Matrix([[dot(row, array, transposed(column)) for column in columns] for row in rows])


def _chart(x: sp.Symbol, domain: Any) -> tuple[Space, Any, sp.Expr] | None:
    """Coordinates, the value in them, and the logarithm of the volume element."""
    if not isinstance(domain, ArrayDomain):
        return Space(((x, domain),)), x, _ZERO
    entries, (rows, columns) = list[Any](), map(int, domain.shape)

    def new(own: Any) -> sp.Symbol:
        entries.append((symbol_on(f"_{x.name}_{len(entries) + 1}", own), own))
        return entries[-1][0]

    log_volume = _ZERO
    match domain:
        case Entrywise():
            value = [new(domain.entry) for _ in range(rows * columns)]
        case Simplex() if columns == 1:
            # Each entry is a share of what is left, so that the ranges are fixed and the last entry keeps its digits.
            value, left = [], ONE
            for _ in range(rows - 1):
                value.append(left * (share := new(Reals(_ZERO, ONE))))
                log_volume, left = log_volume + sp.log(left), left * (1 - share)
            value.append(left)
        case Sphere() if rows <= 3 and not domain.complex:
            height = new(Reals(-ONE, ONE)) if rows == 3 else _ZERO  # The area is uniform in it.
            radius, angle = sp.sqrt(1 - height**2), new(Reals(-sp.pi, sp.pi))
            value = [radius * sp.cos(angle), radius * sp.sin(angle), height][:rows]
        case Correlation() if rows == 2:
            value = [ONE, r := new(Reals(-ONE, ONE)), r, ONE]
        case Symmetric():
            value = [new(Reals()), r := new(Reals()), r, new(Reals())]
        case PositiveDefinite() if not domain.complex:
            a, b, r = new(Reals(_ZERO)), new(Reals(_ZERO)), new(Reals(-ONE, ONE))
            value, log_volume = [a, r * sp.sqrt(a * b), r * sp.sqrt(a * b), b], (sp.log(a) + sp.log(b)) / 2
        case _:
            return None
    return Space(tuple(entries)), Matrix(rows, columns, value), log_volume


def _of_scalars(
    name: str,
    law: EntryLaw,
    rule: Statement,
    place: Sequence[sp.Expr],
    log_volume: sp.Expr,
    rest: sp.Expr,
    shape: Any = (ONE, ONE),
    axis: sp.Expr = _ZERO,
) -> Reduced:
    derivation = law.derivation
    offset = rest - total(fill(restored(derivation.factorization.offset, law), shape))
    arguments = tuple(fill(law.meaning[eta], shape) for eta in derivation.natural)
    reduction = Reduction(name, offset, arguments, arguments, law, tuple(place), log_volume, axis)
    whole = restored(derivation.natural_space, law)
    interior = tuple(positive(simplified(restored(margin, law))) for margin in derivation.interior.positive)
    if derivation.regular and isinstance(derivation.natural_space, sp.And | sp.Gt | sp.Lt) and not whole.has(sp.Or):
        return Reduced(reduction, rule, interior, interior)
    return Reduced(reduction, rule, (whole if is_scalar(whole) else AtLeast(truth_values(whole), ONE),), interior)
