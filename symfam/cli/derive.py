"""symfam derive"""

import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import sympy as sp

from symfam.algebra.deadline import within
from symfam.api import derive_density
from symfam.cli.check import headline, json_value, report_verdict, show_density
from symfam.cli.output import print_json
from symfam.cli.source import read_source
from symfam.cli.status import Status
from symfam.cli.typesetting import Page
from symfam.errors import NotExponential, Undecided

_SETTLED = (
    *("kind", "order", "normalized", "regular", "identifiable", "variables", "parameters", "constants"),
    *("support", "parameter_space", "h", "T", "eta", "B", "natural", "A", "natural_space"),
)
_ON_DEMAND = ("mean_T", "cov_T", "mean", "variance", "entropy", "fisher")

Lookup = Callable[[Callable[[], Any]], Any]


def run(arguments: Namespace) -> Status:
    density, _ = read_source(arguments)
    end = time.monotonic() + arguments.timeout
    page = Page()
    if not arguments.json:
        show_density(page, density)
    try:
        family = derive_density(density, arguments.timeout)
    except (NotExponential, Undecided) as refusal:
        if refusal.verdict is None or refusal.verdict.kind in ("full", "curved"):
            raise
        return report_verdict(refusal.verdict, arguments.json)

    def in_time(work: Callable[[], Any]) -> Any:
        """None for a quantity that is not found in the time that is left."""
        try:
            return within(max(end - time.monotonic(), 0.1), work, lambda: None)
        except Undecided:
            return None

    if arguments.json:
        values = {key: getattr(family, key) for key in _SETTLED}
        values |= {key: in_time(lambda key=key: getattr(family, key)) for key in _ON_DEMAND}  # type: ignore[misc]
        if isinstance(values["mean_T"], sp.MatrixBase):
            values["mean_T"] = tuple(values["mean_T"])
        described = {"name": density.name, "density": density.expression} | values
        print_json({key: json_value(value) for key, value in described.items()})
    else:
        _show_factorization(page, family)
        _show_moments(page, family, in_time, arguments.all)
    return Status.SUCCESS


def _single(value: Any) -> Any:
    return value[0] if isinstance(value, tuple | sp.MatrixBase) and len(value) == 1 else value


def _show_factorization(page: Page, family: Any) -> None:
    derivation = family.moments.derivation
    density = derivation.factorization.density
    x, theta, eta = page.listed(family.variables), page.listed(family.parameters), page.name("eta")
    page.heading(headline(family))
    page.say(f"f = h(x) exp({eta}{page.choose('·', '.')}T(x) - A({eta}))")
    for note in _notes(page, family, derivation, density):
        page.say(note)
    rows = [(f"h({x})", family.h), (f"T({x})", _single(family.T))]
    rows += [(page.inline(symbol), value) for symbol, value in zip(family.natural, family.eta, strict=True)]
    rows += [(f"A({eta})", family.A), (f"B({theta})", family.B)]
    if not family.normalized:
        rows.append((f"Z({theta})", sp.exp(derivation.log_mass)))
    for left, value in rows:
        print()
        page.equation(left, value)
    print()
    everywhere = family.natural_space == sp.true
    page.say(f"A is finite {'everywhere' if everywhere else 'where ' + page.inline(family.natural_space)}.")
    for constraint in derivation.constraints:
        page.equation("On the family, 0", constraint)


def _notes(page: Page, family: Any, derivation: Any, density: Any) -> list[str]:
    notes = []
    if not family.normalized:
        notes.append("The density as given does not integrate to one. Its integral is Z, and the results are for f/Z.")
    if density.undeclared or derivation.parameters != density.parameters:
        notes.append(f"It is a density for {page.space(derivation.parameters)}.")
    if derivation.factorization.support != density.variables:
        notes.append(f"Its support is {page.space(derivation.factorization.support)}.")
    if not derivation.closed_form:
        notes.append("No closed form was found for A. The generated code computes it numerically.")
    if not family.regular:
        notes.append("It is not regular: the natural parameter space holds part of its boundary.")
    if family.identifiable is False:
        notes.append("The parameters are not identifiable: different values give the same distribution.")
    return notes


def _show_moments(page: Page, family: Any, in_time: Lookup, everything: bool) -> None:
    def show(title: str, quantities: dict[str, Callable[[], Any]]) -> None:
        page.heading(title)
        for position, (left, work) in enumerate(quantities.items()):
            value = in_time(work)
            print(end="\n" * bool(position))
            if value is None:
                page.say(f"{left} was not found in time. A longer --timeout may help.")
            else:
                page.equation(left, _single(value))

    if family.moments.derivation.closed_form:
        of_t = {
            "E[T]": lambda: family.in_parameters(family.mean_T),
            "Cov[T]": lambda: family.in_parameters(family.cov_T),
        }
        show("Moments of T, from the derivatives of A", of_t)
    if everything:
        names = {"Mean": "mean", "Variance": "variance", "Entropy": "entropy", "Fisher information": "fisher"}
        show("The distribution itself", {left: lambda key=key: getattr(family, key) for left, key in names.items()})  # type: ignore[misc]
