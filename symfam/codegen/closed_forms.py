"""The sections for the functions that are formulas: each public function, then the private one behind it.

Where a formula would hold an integral or a sum, the private function comes from `templates/numpy/integrated`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.functions import differentiate
from symfam.codegen.assembly import Section
from symfam.codegen.plan import Plan
from symfam.codegen.samplers import ENTROPY_OF_LAW

Source = Callable[[Plan, str], str]


def _upper(matrix: sp.MatrixBase) -> list[sp.Expr]:
    return [matrix[row, column] for row in range(matrix.rows) for column in range(row, matrix.cols)]


def _dot(first: Sequence[sp.Expr], second: Sequence[sp.Expr]) -> sp.Expr:
    return sp.Add(*(a * b for a, b in zip(first, second, strict=True)))


def _on_support(plan: Plan) -> dict[str, Any]:
    table = plan.discrete and len(plan.variables) == 1
    return {"support": "_in_support", "variables": len(plan.variables), **({"table": True} if table else {})}


def _second_member(symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Symbol]:
    # The space keeps these apart from any name of the user's.
    return {symbol: sp.Symbol(f"{symbol.name} q", **symbol.assumptions0) for symbol in symbols}


def _unless_same(members: dict[sp.Symbol, sp.Symbol], divergence: sp.Expr) -> sp.Expr:
    """An exact zero would otherwise take the highest precision to confirm."""
    return sp.Piecewise((0, sp.And(*(sp.Eq(p, q) for p, q in members.items()))), (divergence, True), evaluate=False)


def _logpdf(plan: Plan, name: str) -> str:
    options = {"check": "_parameters", **_on_support(plan)}
    domain = plan.parameter_space + plan.float_support
    return plan.formula(name, (*plan.variables, *plan.theta), plan.log_density, floor=1, domain=domain, options=options)


def _logpdf_natural(plan: Plan, name: str) -> str:
    value = plan.factorization.log_h + _dot(plan.natural, plan.factorization.T) - plan.derivation.A
    symbols = (*plan.variables, *plan.natural, *plan.constants)
    return plan.formula(name, symbols, value, floor=1, options=_on_support(plan))


def _log_base_measure(plan: Plan, name: str) -> str:
    symbols = (*plan.variables, *plan.constants)
    return plan.formula(name, symbols, plan.factorization.log_h, floor=1, options=_on_support(plan))


def _log_partition(plan: Plan, name: str) -> str:
    options = {"support": "_in_natural_space", "variables": plan.order, "outside": "inf"}
    return plan.formula(name, (*plan.natural, *plan.constants), plan.derivation.A, options=options)


def _entropy(plan: Plan, name: str) -> str:
    """A differential entropy shifts with the unit of x, so only its absolute error means anything."""
    floor, options = int(not plan.discrete), {"check": "_parameters"}
    return plan.formula(
        name, plan.theta, plan.moments.entropy, floor=floor, domain=plan.parameter_space, options=options
    )


def _kl(plan: Plan, name: str) -> str:
    other = _second_member(plan.parameters)
    symbols = (*plan.parameters, *other.values(), *plan.constants)
    return plan.formula(name, symbols, _unless_same(other, plan.moments.kl(other)))


def _kl_natural(plan: Plan, name: str) -> str:
    other, A = _second_member(plan.natural), plan.derivation.A
    divergence = A.xreplace(other) - A - _dot([q - p for p, q in other.items()], list(plan.moments.mean_T))
    return plan.formula(name, (*plan.natural, *other.values(), *plan.constants), _unless_same(other, divergence))


def _natural_gradient(plan: Plan, name: str) -> str:
    score = [t - mean for t, mean in zip(plan.factorization.T, plan.moments.mean_T, strict=True)]
    symbols = (*plan.variables, *plan.natural, *plan.constants)
    return plan.formula(name, symbols, [plan.order, *_upper(plan.moments.cov_T), *score], through="_solved")


def _of_theta(outputs: Callable[[Plan], Any]) -> Source:
    return lambda plan, name: plan.formula(name, plan.theta, outputs(plan))


def _of_eta(outputs: Callable[[Plan], Any]) -> Source:
    return lambda plan, name: plan.formula(name, (*plan.natural, *plan.constants), outputs(plan))


def _of_x(outputs: Callable[[Plan], Any]) -> Source:
    return lambda plan, name: plan.formula(name, (*plan.variables, *plan.constants), outputs(plan))


def _variance(plan: Plan) -> Any:
    return _upper(plan.moments.variance) if len(plan.variables) > 1 else plan.moments.variance


def _jacobian(plan: Plan) -> list[sp.Expr]:
    return [differentiate(eta, parameter) for eta in plan.factorization.eta for parameter in plan.parameters]


def _formula(name: str, source: Source, applies: Callable[[Plan], bool] | None = None) -> Section:
    return Section(name, source=lambda plan: source(plan, name), applies=applies)


def _closed_or_integrated(
    name: str, source: Source, closed: Callable[[Plan], bool], *between: Section
) -> tuple[Section, ...]:
    integrated = Section(f"_{name}", f"numpy/integrated/{name}.py.jinja")
    return Section(name), _formula(f"_{name}", source, closed), *between, integrated


def _has_closed(*moments: str) -> Callable[[Plan], bool]:
    return lambda plan: plan.has_closed(*moments)


def _is_discrete(plan: Plan) -> bool:
    return plan.discrete


SECTIONS = (
    *_closed_or_integrated("logpdf", _logpdf, lambda plan: plan.has_closed_density),
    Section("pdf"),
    Section("logpmf", applies=_is_discrete),
    Section("pmf", applies=_is_discrete),
    *_closed_or_integrated("mean", _of_theta(lambda plan: plan.moments.mean), _has_closed("mean")),
    *_closed_or_integrated("variance", _of_theta(_variance), _has_closed("variance")),
    *_closed_or_integrated("entropy", _entropy, _has_closed("entropy"), ENTROPY_OF_LAW),
    *_closed_or_integrated("fisher", _of_theta(lambda plan: _upper(plan.moments.fisher)), _has_closed("cov_T")),
    *_closed_or_integrated("kl", _kl, _has_closed("mean_T")),
    Section("sufficient_statistics"),
    _formula("_statistics", _of_x(lambda plan: plan.factorization.T)),
    Section("log_base_measure"),
    _formula("_log_base_measure", _log_base_measure),
    Section("to_natural"),
    _formula("_to_natural", _of_theta(lambda plan: plan.factorization.eta)),
    _formula("_jacobian", _of_theta(_jacobian)),
    Section("from_natural"),
    _formula("_from_natural", _of_eta(lambda plan: plan.derivation.inverse)),
    Section("in_natural_space"),
    *_closed_or_integrated("log_partition", _log_partition, _has_closed()),
    *_closed_or_integrated("mean_T", _of_eta(lambda plan: plan.moments.mean_T), _has_closed("mean_T")),
    *_closed_or_integrated("cov_T", _of_eta(lambda plan: _upper(plan.moments.cov_T)), _has_closed("cov_T")),
    *_closed_or_integrated("logpdf_natural", _logpdf_natural, _has_closed()),
    *_closed_or_integrated("kl_natural", _kl_natural, _has_closed("mean_T")),
    *_closed_or_integrated("natural_gradient", _natural_gradient, _has_closed("mean_T", "cov_T")),
)
