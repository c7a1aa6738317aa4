"""The sections of the module: a public function from each template, over private formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.arrays.bilinear import paired
from symfam.algebra.arrays.nodes import is_column, shape_of
from symfam.algebra.arrays.rules import conj, fill, like, outer
from symfam.codegen import layout
from symfam.codegen.arrays import drawing, estimation
from symfam.codegen.arrays.lowering import Lowering, rank
from symfam.codegen.arrays.plan import ArrayPlan
from symfam.codegen.assembly import Section, assemble
from symfam.errors import Undecided
from symfam.partition.blocks import BlockMoments
from symfam.templating import Folder, environment

Plan = ArrayPlan


def render_array_module(moments: BlockMoments, only: Iterable[str] | None = None, templates: Folder = None) -> str:
    plan = ArrayPlan(moments)
    overview = (
        environment(templates).get_template("numpy/arrays/overview.txt.jinja").render(plan=plan, names=plan.names)
    )
    return assemble(_SECTIONS, plan, overview, only, templates)


def _templated(name: str, context: Callable[[Plan], Any] | None = None, **options: Any) -> Section:
    return Section(name, f"numpy/arrays/{name.strip('_').lower()}.py.jinja", context, **options)


def _formula(
    name: str, symbols: Callable[[Plan], Sequence[Any]], outputs: Callable[[Plan], Any], doc: str | None = None
) -> Section:
    return Section(name, source=lambda plan: plan.formula(name, symbols(plan), outputs(plan), doc))


def _constant(name: str, value: Callable[[Plan], str]) -> Section:
    return Section(name, source=lambda plan: f"{name} = {value(plan)}\n")


def _checks(
    stem: str, symbols: Callable[[Plan], Sequence[Any]], rules: Callable[[Plan], list[Any]]
) -> tuple[Section, ...]:
    """A formula for the truth of each rule, and the words of each."""
    return (
        _formula(f"_{stem}_truths", symbols, lambda plan: [holds for _, holds in rules(plan)] or [sp.true]),
        _constant(
            f"_{stem.upper()}_RULES", lambda plan: layout.as_tuple([layout.string(words) for words, _ in rules(plan)])
        ),
    )


def _parameter_rules(plan: Plan) -> list[Any]:
    return plan.rules(plan.density.constants + plan.derivation.parameters)


def _natural_rules(plan: Plan) -> list[Any]:
    return plan.stated(plan.derivation.natural_space, "eta is outside the natural space: it")


def _support(plan: Plan, lower: Lowering) -> sp.Expr:
    return lower.all_of(part for _, holds in plan.rules(plan.factorization.support) for part in sp.And.make_args(holds))


def _logpdf(plan: Plan) -> Callable[[Lowering], list[sp.Expr]]:
    valid = [part for _, holds in _parameter_rules(plan) for part in sp.And.make_args(holds)]
    return lambda lower: [*lower.with_size(plan.log_density), _support(plan, lower), lower.all_of(valid)]


def _with_size(expr: sp.Expr) -> Callable[[Lowering], list[sp.Expr]]:
    return lambda lower: lower.with_size(expr)


def _moment(name: str) -> Callable[[Plan], dict[str, Any]]:
    """A moment of X, for which there may be no formula."""

    def context(plan: Plan) -> dict[str, Any]:
        models = {
            "mean": plan.variables,
            "variance": [outer(x, x) if is_column(x) else x * conj(x) for x in plan.variables],
            "entropy": [sp.S.One],
        }[name]

        def outputs(lower: Lowering) -> list[sp.Expr]:
            pairs = zip(value if isinstance(value, tuple) else [value], models, strict=True)
            return [
                lower.output(part) if rank(part) == rank(model) else lower.widened(part, rank(model))
                for part, model in pairs
            ]

        try:
            value = getattr(plan.moments, name)
            source = plan.formula(f"_{name}", plan.theta, _with_size(value) if name == "entropy" else outputs)
        except Undecided as doubt:
            return {"name": name, "missing": str(doubt)}
        slots = [plan.slot(name, like(name, model) if model != 1 else model) for model in models]
        return {"name": name, "missing": None, "source": source, "slots": slots, "value": value}

    return context


def _summed(rows: Iterable[Sequence[sp.Expr]], models: Sequence[sp.Expr]) -> list[sp.Expr]:
    return [fill(sp.Add(*row), shape_of(model)) for row, model in zip(rows, models, strict=True)]


def _data(plan: Plan) -> list[sp.Symbol]:
    return [*plan.variables, *plan.constants]


def _natural(plan: Plan) -> list[sp.Symbol]:
    return [*plan.natural, *plan.constants]


def _theta(plan: Plan) -> Sequence[sp.Symbol]:
    return plan.theta


_SECTIONS = (
    *(_templated(name) for name in ("logpdf", "pdf")),
    *(
        Section(name, applies=lambda plan: plan.discrete, template=f"numpy/arrays/{name}.py.jinja")
        for name in ("logpmf", "pmf")
    ),
    *(
        Section(name, "numpy/arrays/moment.py.jinja", _moment(name), also=(f"_{name}",))
        for name in ("mean", "variance", "entropy")
    ),
    *(_templated(name) for name in ("fisher", "kl")),
    _templated("sample", drawing.draws),
    *(
        _templated(name)
        for name in ("fit", "summarize", "to_natural", "from_natural", "logpdf_natural", "log_partition")
    ),
    Section("mean_T", "numpy/arrays/mean_T.py.jinja"),
    Section("cov_T", "numpy/arrays/cov_T.py.jinja"),
    *(_templated(name) for name in ("from_mean", "kl_natural", "in_natural_space", "sufficient_statistics")),
    *(_templated(name) for name in ("log_base_measure", "natural_gradient")),
    _formula(
        "_logpdf",
        lambda plan: [*plan.variables, *plan.theta],
        _logpdf,
        "log f; the size of its terms; whether x is in the support; whether the parameters are allowed.",
    ),
    _formula("_in_support", _data, lambda plan: lambda lower: _support(plan, lower)),
    _formula("_statistics", _data, lambda plan: plan.factorization.T),
    _formula("_log_base_measure", _data, lambda plan: plan.factorization.log_h),
    _formula(
        "_log_kernel",
        lambda plan: [*plan.variables, *_natural(plan)],
        lambda plan: plan.factorization.log_h + paired(dict(zip(plan.factorization.T, plan.natural, strict=True))),
        "log h + eta . T, without building T.",
    ),
    _formula("_to_natural", _theta, lambda plan: plan.factorization.eta),
    _formula("_from_natural", _natural, lambda plan: plan.moments.parameters_from_natural),
    _formula("_log_partition", _natural, lambda plan: plan.derivation.A),
    _formula("_mean_T", _natural, lambda plan: plan.moments.mean_T),
    _formula(
        "_from_mean",
        lambda plan: [*plan.moments.mean_symbols, *plan.constants],
        lambda plan: plan.moments.natural_from_mean,
    ),
    _formula(
        "_covariance_along",
        lambda plan: [*plan.moments.directions, *_natural(plan)],
        lambda plan: _summed(plan.moments.covariance_along, plan.natural),
        "The Hessian of A applied to a direction V, by blocks.",
    ),
    _formula(
        "_eta_along",
        lambda plan: [*plan.moments.parameter_directions, *plan.theta],
        lambda plan: _summed(plan.moments.eta_along, plan.natural),
        "The change of eta for a change D of the parameters.",
    ),
    _formula(
        "_fisher_along",
        lambda plan: [*plan.moments.parameter_directions, *plan.theta],
        lambda plan: _summed(plan.moments.fisher_along, plan.parameters),
        "The Fisher information applied to a change D of the parameters.",
    ),
    _formula(
        "_kl",
        lambda plan: [*plan.parameters, *plan.divergence[0], *plan.constants],
        lambda plan: _with_size(plan.divergence[1]),
    ),
    _formula("_relative_entropy", _theta, lambda plan: plan.moments.relative_entropy, "A - eta . E[T]"),
    Section("_averages", source=estimation.averages),
    Section("_squares", source=estimation.squares),
    Section("_estimate", source=estimation.estimate),
    Section("_some_parameters", source=estimation.start),
    *_checks("parameter", _theta, _parameter_rules),
    *_checks("constant", lambda plan: plan.constants, lambda plan: plan.rules(plan.density.constants)),
    *_checks("natural", _natural, _natural_rules),
    *(_templated(name) for name in ("_parameters", "_constants", "_natural")),
    _constant("_VARIABLES", lambda plan: plan.slots(plan.variables, data=True)),
    _constant("_PARAMETERS", lambda plan: plan.slots(plan.parameters)),
    _constant("_CONSTANTS", lambda plan: plan.slots(plan.constants)),
    _constant(
        "_LOG_DENSITY",
        lambda plan: (
            f"_ArrayDensity(_logpdf, _parameters, (*_VARIABLES, *_PARAMETERS, *_CONSTANTS), {len(plan.variables)})"
        ),
    ),
    _constant("_BLOCKS", lambda plan: plan.slots(plan.natural)),
    _constant("_ETA", lambda plan: '_Layout("eta", _BLOCKS, doubled=True)'),
    _constant("_MU", lambda plan: '_Layout("mu", _BLOCKS)'),
    _constant(
        "_NATURAL_SIDE",
        lambda plan: "_NaturalSide(_ETA, _MU, _natural_truths, _log_partition, _mean_T, _covariance_along)",
    ),
    _templated("_PARAMETER_SIDE"),
    _templated("_ARRAY_MODEL"),
)
