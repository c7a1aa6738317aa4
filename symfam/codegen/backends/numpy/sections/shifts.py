"""The sections for families whose statistics are polynomials that a shift of the variables maps into their span."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.regions.sampling import is_finite
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section

_SHARE = sp.Dummy("share", positive=True)


def _center(plan: NumPyPlan) -> dict[sp.Symbol, sp.Symbol]:
    # The space keeps these apart from any name of the user's.
    return {x: sp.Symbol(f"{x.name} center", real=True) for x in plan.variables}


def _in_statistics(plan: NumPyPlan, polynomials: Sequence[sp.Expr]) -> sp.Matrix | None:
    """A row for each polynomial: its coefficients of 1 and T. None unless T spans all the monomials in use."""
    x, T = plan.variables, plan.factorization.T
    terms = [sp.Poly(t, *x).as_dict() for t in (sp.S.One, *T, *polynomials)]
    monomials = sorted({monomial for term in terms for monomial in term})
    if len(monomials) != len(T) + 1:
        return None
    table = sp.Matrix([[term.get(monomial, 0) for monomial in monomials] for term in terms])
    return table[len(T) + 1 :, :] * table[: len(T) + 1, :].inv()


def move(plan: NumPyPlan) -> list[sp.Expr] | None:
    """T(x + s) in 1 and T by rows, if T is polynomial, not linear, and closed under shifts; then `_base_move`."""
    x, T = plan.variables, plan.factorization.T
    if is_finite(plan.factorization.support) or not all(t.is_polynomial(*x) for t in T):
        return None
    shift = {variable: variable + s for variable, s in _center(plan).items()}
    solved = _in_statistics(plan, [t.xreplace(shift) for t in T])
    if solved is None or not solved[:, 1:].has(*_center(plan).values()):
        return None
    base = _base_move(plan)
    return [*solved, *(() if base is None else base)]


def _base_move(plan: NumPyPlan) -> sp.Matrix | None:
    """log h(x + s) - log h(x) in 1 and T, where it is a combination of them."""
    log_h = plan.factorization.log_h
    if not log_h.is_polynomial(*plan.variables):
        return None
    return _in_statistics(plan, [log_h.xreplace({x: x + s for x, s in _center(plan).items()}) - log_h])


def _mean_of_x(plan: NumPyPlan) -> list[sp.Expr]:
    """Each variable's mean in those of T, or zero where they do not tell it."""
    rows = (_in_statistics(plan, [x]) for x in plan.variables)
    return [sp.S.Zero if row is None else row.dot([1, *plan.moments.mean_symbols]) for row in rows]


def _placed(plan: NumPyPlan) -> list[sp.Expr]:
    """The natural parameters of share eta . T(y) - (1 - share) y**2 / 2, where y is x standardized as mu tells."""
    mu, standard, values = sp.Matrix([1, *plan.moments.mean_symbols]), {}, {}
    exponent = _SHARE * sp.Add(*map(sp.Mul, plan.natural, plan.factorization.T))
    for (x, center), mean in zip(_center(plan).items(), _mean_of_x(plan), strict=True):
        second, scale = _in_statistics(plan, [x**2]), sp.Dummy(positive=True)
        values[center], values[scale] = mean, sp.S.One
        if second is not None:
            # On the integers, a narrower start would be a point mass.
            least = sp.Rational(1, 4) if plan.factorization.support[x].discrete else 0
            values[scale] = 1 / sp.sqrt(second.dot(mu) - values[center] ** 2 + least)
            exponent -= (1 - _SHARE) * x**2 / 2
        standard[x] = (x - center) * scale
    solved: Any = _in_statistics(plan, [exponent.xreplace(standard)])
    return list(solved[:, 1:].xreplace(values))


def _centered_T(plan: NumPyPlan) -> list[sp.Expr]:
    return [t.xreplace({x: x - s for x, s in _center(plan).items()}) for t in plan.factorization.T]


def _centered_arguments(plan: NumPyPlan) -> tuple[sp.Symbol, ...]:
    return *plan.natural, *plan.constants, *_center(plan).values()


def _centered_kernel(plan: NumPyPlan) -> str:
    shift = {} if _base_move(plan) is None else {x: x - s for x, s in _center(plan).items()}
    log_kernel = plan.factorization.log_h.xreplace(shift) + sp.Add(*map(sp.Mul, plan.natural, _centered_T(plan)))
    return kernel_source(plan, "centered", log_kernel, plan.factorization.support, _centered_arguments(plan))


SECTIONS = (
    ModuleSection("_centered_cumulants", "numpy/integrated.py.jinja", lambda _: {"what": "centered_cumulants"}),
    formula_section("_centered_T", lambda plan: (*plan.variables, *_centered_arguments(plan)), _centered_T),
    ModuleSection("_CENTERED_KERNEL", source=_centered_kernel),
    formula_section(
        "_move",
        lambda plan: (*_center(plan).values(), *plan.constants),
        move,
        "By rows, in terms of 1 and T(x): T(x + center), and any change of log h that is such a combination.",
        precise=True,
    ),
    formula_section("_placed", lambda plan: (_SHARE, *plan.natural, *plan.at_mu), _placed, precise=True),
    formula_section("_mean_of_x", lambda plan: plan.at_mu, _mean_of_x),
)
