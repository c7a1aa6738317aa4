"""symfam check"""

from argparse import Namespace
from typing import Any

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.domains import Finite
from symfam.api import Family, Verdict, check_density
from symfam.cli.output import print_json
from symfam.cli.source import read_source
from symfam.cli.status import Status, status_of
from symfam.cli.typesetting import Page
from symfam.reading import Density

_KINDS = {
    "full": "A full-rank exponential family",
    "curved": "A curved exponential family",
    "support-varies": "Not an exponential family: the support moves",
    "not-exponential": "Not an exponential family",
    "undecided": "Undecided",
}


def run(arguments: Namespace) -> Status:
    density, _ = read_source(arguments)
    if not arguments.json:
        show_density(Page(), density)
    return report_verdict(check_density(density, arguments.timeout), arguments.json)


def report_verdict(verdict: Verdict, as_json: bool) -> Status:
    if as_json:
        print_json(
            {key: json_value(getattr(verdict, key)) for key in ("kind", "order", "reason", "proved", "unproved", "fix")}
        )
    else:
        page = Page()
        page.heading(headline(verdict))
        page.say(verdict.explanation + " Declare a constant with --const." * bool(verdict.fix))
        for caveat in caveats(verdict.classification.unproved):
            page.say(str(caveat))
    return status_of(verdict.kind)


def headline(subject: Verdict | Family) -> str:
    return _KINDS[subject.kind] + ("" if subject.order is None else f" of order {subject.order}")


def show_density(page: Page, density: Density) -> None:
    """The density as it was read, so that a misreading is seen before the results are."""
    page.heading(f"{density.name}, as read" if density.name else "The density, as read", first=True)
    page.equation(f"f({page.listed(density.variables.symbols)})", density.expression)
    print()
    declared = density.parameters.only(set(density.parameters.symbols) - set(density.undeclared))
    for title, space in (("Variables", density.variables), ("Parameters", declared), ("Constants", density.constants)):
        if space.entries:
            page.say(f"{title}: {page.space(space)}")
    if density.undeclared:
        page.say(f"Parameters without a stated domain: {page.listed(density.undeclared)}")
    for symbol, domain in density.space.entries:
        if isinstance(domain, Finite) and domain.labels:
            codes = ", ".join(f"{label!r} is {code}" for code, label in enumerate(domain.labels))
            page.say(f"In formulas for {page.inline(symbol)}, {codes}.")


def json_value(value: Any, flat: bool = False) -> Any:
    """Expressions become text, and tuples and matrices become lists. A `flat` matrix is a vector."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, sp.MatrixBase):
        return json_value(tuple(value) if flat else value.tolist())
    return [json_value(item) for item in value] if isinstance(value, tuple | list) else str(value)
