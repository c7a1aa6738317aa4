"""symfam derive"""

import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.matrix.conditions import Converges
from symfam.algebra.rewrite.logarithms import exponential
from symfam.api import Family, derive_density
from symfam.cli.check import headline, json_value, report_verdict, show_density
from symfam.cli.output import print_json
from symfam.cli.source import read_source
from symfam.cli.status import Status, status_of
from symfam.cli.typesetting import Page
from symfam.errors import NotExponential, Undecided

_OF_T = {"mean_T": "E[T]", "cov_T": "Cov[T]"}
_OF_X = {"mean": "Mean", "variance": "Variance", "entropy": "Entropy", "fisher": "Fisher information"}
_LARGEST_ORDER = 4
_VECTORS = ("mean_T", "mean")
_ATTRIBUTES = (
    *("name", "density", "kind", "order", "proved", "unproved", "normalized", "regular", "identifiable"),
    *("variables", "parameters"),
    *("constants", "support", "parameter_space", "h", "T", "eta", "B", "natural", "A", "natural_space", *_OF_T, *_OF_X),
)


def run(arguments: Namespace) -> Status:
    density, _ = read_source(arguments)
    end = time.monotonic() + arguments.timeout
    page = Page()
    if not arguments.json:
        show_density(page, density)
    try:
        family = derive_density(density, arguments.timeout)
    except (NotExponential, Undecided) as refusal:
        if refusal.verdict is None or status_of(refusal.verdict.kind) == Status.SUCCESS:
            raise
        return report_verdict(refusal.verdict, arguments.json)

    def in_time(name: str, in_parameters: bool = False) -> Any:
        """An attribute, or None if it is not found in the time that is left."""
        family.timeout = max(end - time.monotonic(), 0.1)
        try:
            value = getattr(family, name)
            return family.in_parameters(value) if in_parameters else value
        except Undecided:
            return None

    if arguments.json:
        print_json({key: json_value(in_time(key), flat=key in _VECTORS) for key in _ATTRIBUTES})
        return Status.SUCCESS
    _show_factorization(page, family)
    if family.moments.derivation.closed_form:
        # A large covariance is slow to tidy, and would scroll the result away.
        is_small = isinstance(family.order, int) and family.order <= _LARGEST_ORDER
        shown = _OF_T if arguments.all or is_small else {"mean_T": _OF_T["mean_T"]}
        _show(page, "Moments of T, from the derivatives of A", shown, lambda name: in_time(name, in_parameters=True))
    if arguments.all:
        _show(page, "The distribution itself", _OF_X, in_time)
        if any(hasattr(domain, "shape") for _, domain in density.space.entries):
            print()
            page.say("Where a block is no plain matrix, it is shown applied to a direction, which has a new letter.")
    return Status.SUCCESS


def _single(value: Any) -> Any:
    return value[0] if isinstance(value, tuple | sp.MatrixBase) and len(value) == 1 else value


def _show_factorization(page: Page, family: Family) -> None:
    x, theta, eta = page.listed(family.variables), page.listed(family.parameters), page.name("eta")
    page.heading(headline(family))
    page.say(f"f = h(x) exp({eta}{page.choose('·', '.')}T(x) - A({eta}))")
    for note in _notes(page, family):
        page.say(note)
    rows = [(f"h({x})", family.h), (f"T({x})", _single(family.T))]
    rows += [(page.inline(symbol), value) for symbol, value in zip(family.natural, family.eta, strict=True)]
    rows += [(f"A({eta})", family.A), (f"B({theta})", family.B)]
    if not family.normalized:
        rows.append((f"Z({theta})", exponential(family.log_mass)))
    for left, value in rows:
        print()
        page.equation(left, value)
    print()
    everywhere = family.natural_space == sp.true
    if not isinstance(family.natural_space, Converges):
        page.say(f"A is finite {'everywhere' if everywhere else 'where ' + page.inline(family.natural_space)}.")
    for constraint in family.constraints:
        page.equation("On the family, 0", constraint)


def _notes(page: Page, family: Family) -> list[str]:
    derivation = family.moments.derivation
    density = derivation.factorization.density
    notes = []
    if not family.normalized:
        does = "may" if family.normalized is None else "does"
        notes.append(
            f"The density as given {does} not integrate to one. Its integral is Z, and the results are for f/Z."
        )
    if density.undeclared or derivation.parameters != density.parameters:
        notes.append(f"It is a density for {page.space(derivation.parameters)}.")
    if derivation.factorization.support != density.variables:
        notes.append(f"Its support is {page.space(derivation.factorization.support)}.")
    if not derivation.closed_form:
        does = (
            "computes it numerically" if derivation.reduction or derivation.method != "elimination" else "does without"
        )
        notes.append(f"No closed form was found for A. The generated code {does}.")
    if family.regular is False:
        notes.append("It is not regular: the natural parameter space holds part of its boundary.")
    if family.identifiable is False:
        notes.append("The parameters are not identifiable: different values give the same distribution.")
    return [*notes, *map(str, (*derivation.remarks, *caveats(derivation.unproved)))]


def _show(page: Page, heading: str, titles: dict[str, str], look_up: Callable[[str], Any]) -> None:
    page.heading(heading)
    for name, title in titles.items():
        print()
        if (value := look_up(name)) is None:
            page.say(f"{title} was not found. A longer --timeout may help.")
        else:
            page.equation(title, _single(value))
