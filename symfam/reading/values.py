"""A number in place of a domain, as in `n = 10`, holds a symbol at that value."""

import sympy as sp

from symfam.errors import InputError
from symfam.reading.declarations import Declaration
from symfam.reading.domain_text import parse_domain
from symfam.reading.expressions import substitute
from symfam.reading.formulas import Scope, TreeReader
from symfam.reading.names import Vocabulary
from symfam.reading.source import names_in
from symfam.reading.syntax import Parsed

_ARITHMETIC = ("number", "signed", "product", "sum", "constant", "power", "call", "root")


def held_value(declaration: Declaration) -> sp.Expr | None:
    given, nothing = declaration.domain, Vocabulary()
    if isinstance(given, str):
        given = parse_domain(given, declaration.name, nothing)
    if isinstance(given, Parsed) and given.tree.data in _ARITHMETIC and not _is_domain(given):
        given = TreeReader(given.source, Scope(nothing)).real(given.tree)
    if not isinstance(given, sp.Expr) or not given.is_number:
        return None
    if declaration.role == "variable" or not given.is_real:
        raise InputError(f'{declaration.name} needs a domain such as "(0, oo)", not the value {given}.')
    return substitute(given, {})


def _is_domain(text: Parsed) -> bool:
    """(0, oo)^3 and simplex(3) look like arithmetic from the outside."""
    return any(names_in(text.tree)) or any(
        mark in text.source.text for mark in (",", "..", "simplex", "sphere", "definite")
    )
