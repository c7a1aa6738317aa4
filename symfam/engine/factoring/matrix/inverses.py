"""The parameters of an array family as functions of something else, and what follows from having them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, combinations, islice

import sympy as sp

from symfam.algebra.claims import tentatively
from symfam.algebra.domains import Domain, Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.matrix.domains import Complex, free_coordinates
from symfam.algebra.matrix.expansion import simplified
from symfam.algebra.matrix.nodes import SCALAR, ArrayNode, ArraySymbol, Inv
from symfam.algebra.matrix.rules import conj, like, substitute
from symfam.algebra.matrix.signs import NONZERO, has_signs, is_positive_definite
from symfam.algebra.matrix.single_entry import KINKS
from symfam.algebra.matrix.solving import Equation, Solution, entrywise_solution, solutions
from symfam.algebra.matrix.special import DimensionFunction
from symfam.algebra.regions.region import Region
from symfam.engine.factoring.matrix.axes import Axial
from symfam.engine.factoring.matrix.conventions import conventional_inverse, conventions
from symfam.engine.factoring.matrix.evidence import agree, members_with
from symfam.engine.factoring.matrix.independence import certain_rank, witnesses
from symfam.engine.factoring.matrix.trials import Trial
from symfam.records.density import Density

_CANDIDATES = 6


def checked_solution(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], rule: Solution, trials: Sequence[Trial]
) -> Solution | None:
    """A solution that holds wherever it has a value. `rule` has the other symbols in the parameters.

    Each step of the solver follows from the equations unless it divides by zero. A divisor without kinks that is not
    zero at the trial members is so only on a null set.
    """
    moving = sp.Tuple(*(left for left, _ in equations)).atoms(sp.polygamma, DimensionFunction, sp.besseli)
    if sp.Tuple(*moving).has(*unknowns):  # No rule undoes these.
        return None
    points, space = [members_with(rule, trial) for trial in trials], trials[0].density.space

    def holds(found: Solution) -> bool:
        smooth = not any(substitute(divisor, rule).has(*KINKS) for divisor in _divisors(found))
        return smooth and all(agree(u, value, point, 1e-7) for point in points for u, value in found.items())

    peeled = islice(solutions(equations, unknowns, space), _CANDIDATES)
    return tentatively(lambda: next(filter(holds, chain(peeled, entrywise_solution(equations, unknowns, space))), None))


def _divisors(found: Solution) -> set[sp.Expr]:
    values = sp.Tuple(*found.values())
    return {power.base for power in values.atoms(sp.Pow) if power.exp.is_nonnegative is not True} | values.atoms(Inv)


def is_defined_everywhere(found: Solution, rule: Solution, space: Space) -> bool:
    """Whether it is proved that no member makes the solution divide by zero. Constants are generic."""

    def is_regular(divisor: sp.Expr) -> bool:
        value = simplified(substitute(divisor.args[0] if isinstance(divisor, Inv) else divisor, rule))
        if not value.has(*found):
            return True
        if isinstance(divisor, Inv):
            return any(is_positive_definite(simplified(side * value), space) for side in (1, -1))
        return has_signs(value, NONZERO, space, everywhere=True)

    return all(map(is_regular, _divisors(found)))


def proved_rank(eta: Sequence[sp.Expr], order: sp.Expr, trials: Sequence[Trial], constrained: bool) -> sp.Expr | None:
    """The dimension of eta(Theta) at every size, if it is shown to be as large as the parameters or the order allow."""
    density = trials[0].density
    parameters = density.parameters
    if any(domain.discrete for _, domain in parameters.entries):
        return None
    found = _rank_in_scalars(eta, density.constants + parameters, parameters) if order.is_Integer else None
    if found in (order, free_coordinates(parameters)):
        return sp.Integer(found)
    rule = {like(f"_natural{k}", value): value for k, value in enumerate(eta)}
    equations = [(value, symbol) for symbol, value in rule.items()]
    # With parameters to spare, one of them is held fixed.
    for count in () if constrained else (len(parameters.entries), len(parameters.entries) - 1):
        for part in map(parameters.only, combinations(parameters.symbols, count)):
            wanted = part == parameters or sp.expand(free_coordinates(part) - order) == 0
            if wanted and checked_solution(equations, part.symbols, rule, trials):
                return free_coordinates(part)
    narrowed = conventions(eta, parameters)
    return narrowed.free if conventional_inverse(eta, [*rule], narrowed, trials) else None


def rank_about_an_axis(form: Axial, density: Density) -> sp.Expr | None:
    """Turning the axis moves eta, apart from how the two weights do, and the turned values span each block.

    On a circle that may fill the blocks, so there the rank is left to the measurement.
    """
    scalars = density.parameters.only(set(density.parameters.symbols) - {form.axis})
    weights = [weight for weight in (form.linear, form.quadratic) if weight != 0]
    if form.axis.shape[0] == 2 or any(domain.discrete for _, domain in scalars.entries) or not scalars.entries:
        return None
    found = _rank_in_scalars(weights, density.constants + scalars, scalars)
    return form.axis.shape[0] - 1 + found if found == min(len(weights), len(scalars.entries)) else None


def _rank_in_scalars(eta: Sequence[sp.Expr], space: Space, parameters: Space) -> int | None:
    """The size of the largest minor of the Jacobian that is certainly not zero, where no array or size enters it."""
    space = space.needed_for(sp.Tuple(*eta).free_symbols | set(parameters.symbols))
    if sp.Tuple(*eta).has(ArrayNode) or any(isinstance(symbol, ArraySymbol) for symbol in space.symbols):
        return None
    parts = {z: [sp.Dummy(real=True), sp.Dummy(real=True)] for z, domain in space.entries if domain == Complex(SCALAR)}

    def real(expr: sp.Expr) -> sp.Expr:
        opened = expr.xreplace({z: x + sp.I * y for z, (x, y) in parts.items()})
        return opened.replace(lambda part: part.is_Mul and part.has(sp.I), sp.expand_mul)

    entries: list[tuple[sp.Symbol, Domain]] = []
    for symbol, domain in space.entries:
        bounded = domain.xreplace({bound: real(bound) for bound in domain.bounds})
        entries += [(part, Reals()) for part in parts[symbol]] if symbol in parts else [(symbol, bounded)]
    functions = [part for f in eta for part in real(f).as_real_imag()[: 1 + (conj(f) != f)]] if parts else eta
    moving = [part for symbol in parameters.symbols for part in parts.get(symbol, [symbol])]
    jacobian = [[differentiate(function, symbol) for symbol in moving] for function in functions]
    slopes = sp.Tuple(*(slope for row in jacobian for slope in row))
    if any(s.is_integer for s in slopes.free_symbols) or space.condition.has(*parts) or slopes.has(sp.I):
        return None
    best, most = 0, min(len(functions), len(moving))
    for at in witnesses(Region(Space(tuple(entries), space.condition)), functions):
        rows = [[compiled(slope)(at) for slope in row] for row in jacobian]
        if (best := max(best, certain_rank(rows))) == most:
            break
    return best
