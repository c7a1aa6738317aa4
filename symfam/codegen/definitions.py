"""Each formula of a family, stated once for scalars and arrays and for every back end."""

from collections.abc import Callable, Sequence

import sympy as sp

from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.length import size
from symfam.algebra.matrix.domains import Sphere
from symfam.algebra.matrix.nodes import is_column, is_definite, shape_of
from symfam.algebra.matrix.rules import conj, fill, inner, like, outer, substitute
from symfam.codegen.form.formulas import Formula
from symfam.codegen.plan import Plan
from symfam.engine.partition.moments import pairing

_LONGEST_SHAPE = 800
_LONGEST_VARIANCE = 80


def _upper(rows: Sequence[Sequence[sp.Expr]]) -> list[sp.Expr]:
    return [entry for k, row in enumerate(rows) for entry in row[k:]]


def _logpdf(plan: Plan) -> Formula:
    return Formula(
        (*plan.variables, *plan.theta), plan.log_density, floor=1, domain=plan.parameter_space + plan.support
    )


def _logpdf_natural(plan: Plan) -> Formula:
    value = plan.factorization.log_h + pairing(plan.natural, plan.factorization.T) - plan.derivation.A
    return Formula((*plan.variables, *plan.at_eta), value, floor=1)


def _moment(name: str, model: Callable[[sp.Symbol], sp.Expr]) -> Callable[[Plan], Formula]:
    """One block for each variable; but of several scalars, the entries of one vector or upper triangle."""

    def formula(plan: Plan) -> Formula:
        value, models = getattr(plan.moments, name), [like(name, model(x)) for x in plan.variables]
        if isinstance(value, sp.MatrixBase):
            return Formula(plan.theta, list(value) if value.cols == 1 else _upper(value.tolist()))
        return Formula(plan.theta, value, like=models)

    return formula


def _shape(name: str) -> Callable[[Plan], Formula | None]:
    """The powers of a long mean and variance would take long to work out, and to run. Quadrature does better."""

    def formula(plan: Plan) -> Formula | None:
        if not _is_short(plan.moments.variance, _LONGEST_VARIANCE):
            return None
        value = getattr(plan.moments, name)
        return Formula(plan.theta, value) if _is_short(value, _LONGEST_SHAPE) else None

    return formula


def _is_short(expr: sp.Expr, operations: int) -> bool:
    # Counting is slow, and an operation adds no more than a few to the size.
    return bool(size(expr) <= 8 * operations and sp.count_ops(expr) <= operations)


def _entropy(plan: Plan) -> Formula:
    """A differential entropy shifts with the unit of x, so only its absolute error means anything."""
    return Formula(plan.theta, plan.moments.entropy, floor=int(not plan.discrete), domain=plan.parameter_space)


def _relative_entropy(plan: Plan) -> Formula:
    return Formula(plan.theta, plan.moments.tidied(plan.moments.relative_entropy), "A - eta . E[T]", floor=1)


def _kl(plan: Plan) -> Formula:
    other = plan.second(plan.parameters)
    return Formula((*other, *other.values(), *plan.constants), plan.divergence(other), zero_between=other)


def _cross_entropy(plan: Plan) -> Formula:
    """A differential entropy may be as far below zero as the divergence is above it, so the two are one formula."""
    divergence = _kl(plan)
    return Formula(divergence.arguments, divergence.outputs + plan.moments.entropy, floor=1)


def _renyi(plan: Plan) -> Formula:
    """A at a point on the line through two members, less the same mean of their values."""
    other, order, B = plan.second(plan.parameters), sp.Symbol("order ", real=True), plan.derivation.B
    pairs = zip(plan.natural, plan.factorization.eta, strict=True)
    between = {symbol: order * eta + (1 - order) * eta.xreplace(other) for symbol, eta in pairs}
    gap = plan.derivation.A.xreplace(between) - order * B - (1 - order) * B.xreplace(other)
    finite = plan.derivation.natural_space.xreplace(between)
    value = sp.Piecewise(
        (plan.divergence(other), sp.Eq(order, 1)), (gap / (order - 1), finite), (sp.oo, True), evaluate=False
    )
    return Formula((order, *other, *other.values(), *plan.constants), value, zero_between=other)


def log_kernel(plan: Plan) -> Formula:
    found = plan.factorization
    value = found.log_h + pairing(found.eta, found.T) if plan.has_flat_blocks else found.log_density + found.offset
    return Formula((*plan.variables, *plan.theta), value, floor=1)


def _kl_natural(plan: Plan) -> Formula:
    other, A = plan.second(plan.natural), plan.derivation.A
    value = substitute(A, other) - A - pairing([q - p for p, q in other.items()], plan.mean_T)
    return Formula((*other, *other.values(), *plan.constants), value, zero_between=other)


def _score(plan: Plan) -> Formula:
    gaps = [t - mean for t, mean in zip(plan.factorization.T, plan.mean_T, strict=True)]
    return Formula((*plan.variables, *plan.at_eta), gaps, like=plan.natural)


def _natural_gradient(plan: Plan) -> Formula:
    """The system that the natural gradient solves: its order, its upper triangle and its right side."""
    score = _score(plan)
    return Formula(score.arguments, [plan.order, *_upper(plan.moments.cov_T), *score.expressions])


def _along(rows: Sequence[Sequence[sp.Expr]], models: Sequence[sp.Expr], at: Sequence[sp.Symbol], doc: str) -> Formula:
    """A linear map applied to a direction, which comes first among the arguments."""
    outputs = [fill(sp.Add(*row), shape_of(model)) for row, model in zip(rows, models, strict=True)]
    return Formula(at, outputs, doc, like=models)


def _covariance_along(plan: Plan) -> Formula:
    doc = "The Hessian of A applied to a direction V, by blocks."
    return _along(plan.moments.covariance_along, plan.natural, (*plan.moments.directions, *plan.at_eta), doc)


def _eta_along(plan: Plan) -> Formula:
    doc = "The change of eta for a change D of the parameters."
    return _along(plan.moments.eta_along, plan.natural, (*plan.moments.parameter_directions, *plan.theta), doc)


def _fisher_along(plan: Plan) -> Formula:
    doc = "The Fisher information applied to a change D of the parameters."
    changes = plan.moments.parameter_directions
    # A unit vector changes only across itself. Left in, the rounding of that zero would be worked out to ten digits.
    pairs = zip(changes, plan.density.parameters.entries, strict=True)
    zeros = {inner(D, theta): 0 for D, (theta, domain) in pairs if isinstance(domain, Sphere)}
    rows = [[substitute(block, zeros) for block in row] for row in plan.moments.fisher_along]
    return _along(rows, plan.parameters, (*changes, *plan.theta), doc)


def _to_natural(plan: Plan) -> Formula:
    """In a constrained block some entries cancel exactly, which would take the highest precision to confirm."""
    found = plan.factorization
    return Formula(plan.theta, found.eta, floor=int(bool(found.constrained)), like=plan.natural)


def _natural_kernel(plan: Plan) -> Formula:
    value = plan.factorization.log_h + pairing(plan.natural, plan.factorization.T)
    return Formula((*plan.variables, *plan.at_eta), value, floor=1)


def _eta_step(plan: Plan) -> Formula:
    other = plan.second(plan.parameters)
    steps = [substitute(eta, other) - eta for eta in plan.factorization.eta]
    return Formula((*other, *other.values(), *plan.constants), steps, like=plan.natural)


def _representative(plan: Plan) -> Formula | None:
    doc = "Of the parameters that give eta, those that follow the conventions."
    return (theta := plan.moments.representative) and Formula(plan.at_eta, theta, doc, like=plan.parameters)


def _conventional(plan: Plan) -> Formula | None:
    if plan.derivation.identifiable is not False or not (found := plan.moments.conventions).words:
        return None
    values = [theta if is_definite(theta) else value for theta, value in found.projection.items()]
    return Formula(
        plan.theta, values, "The parameters of the same member that follow the conventions.", like=plan.parameters
    )


def _freedom(plan: Plan) -> Formula | None:
    rank = sp.S(plan.factorization.rank)
    known = plan.derivation.identifiable is False and not rank.has(sp.Min)
    return Formula(plan.constants, rank, "How many numbers data can tell.") if known else None


def _jacobian(plan: Plan) -> Formula:
    return Formula(
        plan.theta, [differentiate(eta, theta) for eta in plan.factorization.eta for theta in plan.parameters]
    )


_DEFINITIONS: dict[str, Callable[[Plan], Formula | None]] = {
    "logpdf": _logpdf,
    "mean": _moment("mean", lambda x: x),
    "variance": _moment("variance", lambda x: outer(x, x) if is_column(x) else x * conj(x)),
    "skewness": _shape("skewness"),
    "kurtosis": _shape("kurtosis"),
    "entropy": _entropy,
    "kl": _kl,
    "cross_entropy": _cross_entropy,
    "statistics": lambda plan: Formula(plan.at_x, plan.factorization.T, like=plan.natural),
    "log_base_measure": lambda plan: Formula(plan.at_x, plan.factorization.log_h, floor=1),
    "to_natural": _to_natural,
    "from_natural": lambda plan: plan.inverse and Formula(plan.at_eta, plan.inverse, like=plan.parameters),
    "log_partition": lambda plan: Formula(plan.at_eta, plan.derivation.A),
    "mean_T": lambda plan: Formula(plan.at_eta, plan.mean_T, like=plan.natural),
    "from_mean": lambda plan: (eta := plan.moments.natural_from_mean) and Formula(plan.at_mu, eta, like=plan.natural),
    "logpdf_natural": _logpdf_natural,
    "kl_natural": _kl_natural,
    "log_kernel": log_kernel,
}
# Second derivatives are matrices where the order is a number, and linear maps where it depends on a dimension.
_AS_MATRICES: dict[str, Callable[[Plan], Formula]] = {
    "fisher": lambda plan: Formula(plan.theta, _upper(plan.moments.fisher)),
    "cov_T": lambda plan: Formula(plan.at_eta, _upper(plan.moments.cov_T)),
    "jacobian": _jacobian,
    "renyi": _renyi,
    "natural_gradient": _natural_gradient,
}
_AS_MAPS: dict[str, Callable[[Plan], Formula | None]] = {
    "fisher_along": _fisher_along,
    "covariance_along": _covariance_along,
    "eta_along": _eta_along,
    "score": _score,
    "natural_kernel": _natural_kernel,
    "eta_step": _eta_step,
    "representative": _representative,
    "conventional": _conventional,
    "freedom": _freedom,
    "relative_entropy": _relative_entropy,
}
# These do not name A, so they may have a closed form where A has none.
_WITHOUT_A = (
    *("logpdf", "log_kernel", "statistics", "log_base_measure", "to_natural", "from_natural", "jacobian"),
    *("eta_along", "natural_kernel", "eta_step", "representative", "conventional", "freedom"),
)
# Deriving these is not worth a try unless that moment is closed.
_NEEDS = {"fisher": "cov_T", "kl": "mean_T", "renyi": "mean_T", "skewness": "variance", "kurtosis": "variance"}

NAMES = (*_DEFINITIONS, *_AS_MATRICES, *_AS_MAPS)


def closed_form(plan: Plan, name: str) -> Formula | None:
    """The formula, or None if it would hold an integral or a sum over a variable. It may raise `Undecided`."""
    definition = (_DEFINITIONS | (_AS_MAPS if plan.shaped else _AS_MATRICES)).get(name)
    if definition is None or not (plan.closed_form or name in _WITHOUT_A):
        return None
    if not (plan.has_flat_blocks or name == "log_kernel"):
        return None
    if plan.shaped:
        return (definition(plan) or None) if plan.closed_form or name != "logpdf" else None
    if name in _NEEDS and not plan.is_quick(sp.S(getattr(plan.moments, _NEEDS[name]))):
        return None
    formula = definition(plan)
    return formula if formula and all(map(plan.is_quick, formula.expressions)) else None
