"""The sections for a family of arrays whose A has no closed form: the law of one member, and what rests on that."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Integers
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.expansion import expand, simplified
from symfam.algebra.matrix.nodes import ONE, axes, is_scalar, shape_of
from symfam.algebra.matrix.rules import inner, like, substitute
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.averages import geometry
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.printer import source
from symfam.codegen.form.formulas import Formula
from symfam.engine.factoring.matrix.axes import Axial, axial_form
from symfam.engine.partition import ScalarMoments
from symfam.engine.partition.matrix.entries import restored
from symfam.records.derivation import Reduction

_LAWS = {"sphere": "_OnSphere", "simplex": "_OnSimplex", "entries": "_OfEntries"}
_LAWS |= {"coordinates": "_OfCoordinates", "axis": "_AboutAnAxis"}
NUMERICAL = (
    *("logpdf", "logpdf_natural", "log_partition", "mean_T", "cov_T", "mean", "variance", "entropy", "fisher"),
    *("kl", "kl_natural", "natural_gradient"),
)


def is_numerical(plan: NumPyPlan) -> bool:
    return plan.shaped and not plan.closed_form


def numerical_section(name: str) -> ModuleSection:
    return ModuleSection(f"_{name}", "numpy/normalized.py.jinja", lambda _: {"what": name}, is_numerical)


def _reduction(plan: NumPyPlan) -> Reduction:
    assert plan.derivation.reduction is not None
    return plan.derivation.reduction


def _shaped(plan: NumPyPlan, name: str, symbols: Sequence[Any], outputs: Sequence[Any], models: Any, doc: str) -> str:
    """A formula in floats whose outputs have the shapes of the models, whatever cancels in them."""
    return source(plan.translator.function(name, Formula(symbols, list(outputs), doc, like=models)), "numpy")


def _inner_statistics(plan: NumPyPlan) -> list[sp.Symbol]:
    """Symbols for those of the law to which the family reduces. A scalar family has no symmetries."""
    found = _reduction(plan)
    models = [like("_", model) if found.scalars else model for model in found.models]
    return [like(f"S {k + 1}", model) for k, model in enumerate(models)]


def _inner_arguments(plan: NumPyPlan) -> str:
    found, models = _reduction(plan), [ONE, *_inner_statistics(plan)]
    outputs = [found.offset, *found.arguments]
    if found.scalars:
        given = [found.scalars.meaning[c] for c in found.scalars.derivation.factorization.density.constants.symbols]
        outputs, models = [*outputs, *given], [*models, *(like("_", value) for value in given)]
    doc = "The part of the log-kernel without x, and the arguments of the law to which the family reduces."
    return _shaped(plan, "_inner_arguments", plan.at_eta, outputs, models, doc)


def _inner_changes(plan: NumPyPlan) -> str:
    directions, zero = plan.moments.directions, dict.fromkeys(plan.natural, 0)
    moved = dict(zip(plan.natural, directions, strict=True))
    outputs = [simplified(substitute(part, moved) - substitute(part, zero)) for part in _reduction(plan).arguments]
    doc = "The change of that law's natural parameters for a change V of eta."
    return _shaped(plan, "_inner_changes", (*directions, *plan.constants), outputs, _inner_statistics(plan), doc)


def _from_inner(plan: NumPyPlan) -> str:
    found, one, S = _reduction(plan), sp.Symbol("one ", real=True), _inner_statistics(plan)
    kernel = one * found.offset + sp.Add(*map(inner, found.arguments, S))
    outputs = [simplified(gradient(kernel, eta)) for eta in plan.natural]
    return _shaped(plan, "_from_inner", (one, *S, *plan.constants), outputs, plan.natural, "T, in that law's own.")


def _scalar_family(plan: NumPyPlan) -> str:
    found = _reduction(plan)
    assert found.scalars is not None
    scalar = NumPyPlan(ScalarMoments(found.scalars.derivation))
    factored, given = scalar.factorization, (*scalar.factorization.support.symbols, *scalar.at_eta)
    fields = ["_INNER_KERNEL", "_inner_T", str(factored.order), "_inner_place", "_inner_log_volume"]
    parts = (
        scalar.formula("_inner_T", given, list(factored.T)),
        scalar.formula("_inner_place", given, list(found.place)),
        scalar.formula("_inner_log_volume", given, [found.log_volume]),
        kernel_source(scalar, "inner", factored.kernel(scalar.natural), factored.support, scalar.at_eta),
    )
    family = layout.bracketed("_SCALARS_OF_X = _ScalarFamily", [*fields, *["discrete=True"] * scalar.discrete])
    return "\n\n".join(parts) + family + "\n"


def _listing(plan: NumPyPlan) -> str:
    """The states at one value of the constants."""
    outcomes, local = [], plan.inline(plan.constants, ())[0]
    for x in plan.variables:
        domain = plan.factorization.support[x]
        entry = getattr(domain, "entry", domain)
        helper = "_among" if isinstance(entry, Finite) else "_from_to" if isinstance(entry, Integers) else "_adding_up"
        shape, bounds = (
            plan.inline(plan.constants, parts)[1]
            for parts in (axes(shape_of(x)), [entry.total] if helper == "_adding_up" else entry.bounds)
        )
        outcomes.append(f"{helper}({layout.arguments(layout.as_tuple(shape), bounds)})")
    c = list(local.values())
    fields = [layout.as_tuple(outcomes), f"_at_constants(_statistics, {layout.as_tuple(c)})", "_MU", "sizes"]
    return "\n".join(
        [
            layout.bracketed("def _listing", c, ":"),
            f"    sizes = _measured({layout.arguments('_CONSTANTS', c)}).sizes",
            layout.bracketed("    return _Listing", [*fields, layout.string(plan.without_A)]),
            "\n\n_LISTING = _remembering(_listing, 1)\n",
        ]
    )


def _law(plan: NumPyPlan) -> dict[str, Any]:
    if (found := plan.derivation.reduction) is None or found.name == "listing":
        return {"reduction": found}
    first = ["_SCALARS_OF_X"] if found.scalars else []
    if found.name == "coordinates":
        first.append(layout.as_tuple([layout.as_tuple([*map(str, axes(shape_of(x)))]) for x in plan.variables]))
    if found.name == "axis":
        first.append("_unit_axis(*_axis(*c))" if found.axis != 0 else "_axis(*c)[0]")
    law = _LAWS[found.name] if plan.variables[0].is_real else "_OnComplexSphere"
    return {"reduction": found, "law": law, "first": first}


def _axis(plan: NumPyPlan) -> str:
    return _shaped(plan, "_axis", plan.constants, [_reduction(plan).axis], plan.variables, "The known direction.")


def _eta_back(plan: NumPyPlan) -> str:
    pairs = list(zip(plan.factorization.eta, plan.moments.directions, strict=True))
    outputs = [sp.Add(*(gradient(eta, theta, V) for eta, V in pairs)) for theta in plan.parameters]
    doc = "The gradient of V . eta in the parameters."
    return _shaped(plan, "_eta_back", (*plan.moments.directions, *plan.theta), outputs, plan.parameters, doc)


def _natural_ends(plan: NumPyPlan) -> str:
    """The bounds that the interior of the scalar family's natural space puts on the entries of single blocks."""
    law, ends = _reduction(plan).scalars, []
    assert law is not None
    margins = [expand(restored(margin, law)) for margin in law.derivation.interior.positive]
    for eta in plan.natural:
        lower, upper = [-sp.oo], [sp.oo]
        for rest, moving in (margin.as_independent(*plan.natural, as_Add=True) for margin in margins):
            if (slope := moving / eta).is_number and slope != 0 and is_scalar(rest):
                (lower if slope > 0 else upper).append(-rest / slope)
        ends += [sp.Max(*lower), sp.Min(*upper)]
    return plan.formula("_natural_ends", plan.constants, ends)


def axial(plan: NumPyPlan) -> Axial | None:
    """If the family has an unknown axis, and its statistics are x and x x' themselves."""
    found = plan.derivation.reduction
    on_sphere = found and found.name == "sphere" and plan.factorization.constrained
    return axial_form(plan.density, plan.factorization.log_density) if on_sphere else None


def _axial(plan: NumPyPlan) -> str:
    form = axial(plan)
    assert form is not None
    others = [theta for theta in plan.parameters if theta != form.axis]
    outputs = [part for w in (form.linear, form.quadratic) for part in (w, *(gradient(w, theta) for theta in others))]
    weights = plan.formula("_axial_weights", (*others, *plan.constants), outputs)
    return f"{weights}\n\n_AXIAL = _Axial({plan.parameters.index(form.axis)}, _axial_weights)\n"


SECTIONS = (
    ModuleSection("_law", context=_law),
    ModuleSection("_inner_arguments", source=_inner_arguments),
    ModuleSection("_inner_changes", source=_inner_changes),
    ModuleSection("_from_inner", source=_from_inner),
    ModuleSection("_axis", source=_axis),
    ModuleSection("_SCALARS_OF_X", source=_scalar_family),
    ModuleSection("_LISTING", source=_listing),
    ModuleSection("_eta_back", source=_eta_back),
    ModuleSection("_natural_ends", source=_natural_ends),
    ModuleSection("_AXIAL", source=_axial),
    ModuleSection("_NORMALIZER", "numpy/normalizer.py.jinja", lambda plan: {"axial": axial(plan)}),
    ModuleSection(
        "_GEOMETRY",
        "numpy/normalized_geometry.py.jinja",
        lambda plan: {"axial": axial(plan), **geometry(plan)},
        is_numerical,
    ),
    *map(numerical_section, ("fisher_along", "relative_entropy", "draws")),
)
