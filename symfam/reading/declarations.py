"""The many ways to say which symbols there are, brought to one form."""

import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import sympy as sp

from symfam.algebra.domains import Domain
from symfam.errors import InputError
from symfam.reading.domain_text import DOMAIN_WORDS
from symfam.reading.expressions import exact_number
from symfam.reading.functions import ALL_FUNCTIONS, CONSTANTS
from symfam.reading.latex import as_plain, is_latex
from symfam.reading.names import canonical, checked_name
from symfam.reading.source import Source
from symfam.reading.syntax import lex

Role = Literal["constant", "parameter", "variable"]

_NAMES = r"\s*([^\W\d]\w*(?:\s*,\s*[^\W\d]\w*)*)\s*"
_WITH_DOMAIN = re.compile(_NAMES + r"(?:\bin\b|∈|:|==?)(.*)", re.DOTALL)
_WITH_BOUND = re.compile(_NAMES + r"([<>≤≥≠!].*)", re.DOTALL)
_BETWEEN = re.compile(r"([^<>≤≥]*[<>≤≥]=?)" + _NAMES + r"([<>≤≥].*)", re.DOTALL)
_PUNCTUATION = re.compile(
    r"""'[^']*'|"[^"]*"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<comma>[,;])|(?P<relation>\bin\b|[∈:=<>≤≥≠])"""
)


@dataclass(frozen=True)
class Declaration:
    """`domain` is text, a SymPy set or condition, a finished `Domain`, a number to hold the symbol at, or None."""

    name: str
    role: Role
    domain: Any = None
    symbol: sp.Basic | None = None
    implied: bool = False


def declare(given: Any, role: Role) -> list[Declaration]:
    """From a symbol, a name, text such as "x in (0, oo)", a mapping to domains, or a sequence of those."""
    if given is None:
        return []
    if isinstance(given, str) and is_latex(given):
        return declare(as_plain(given, f"the declaration of a {role}"), role)
    if isinstance(given, str):
        stated = (pair for clause in _clauses(given) for pair in _from_text(clause, role))
        return [Declaration(checked_name(name), role, domain) for name, domain in stated]
    if isinstance(given, Mapping):
        return [_declaration(key, role, _domain(key, domain)) for keys, domain in given.items() for key in _keys(keys)]
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    if isinstance(given, list | tuple | sp.Tuple) or (isinstance(given, Iterable) and not isinstance(given, sp.Basic)):
        return [declaration for item in given for declaration in declare(item, role)]
    return [_declaration(given, role, None)]


def _keys(keys: Any) -> Iterable[Any]:
    if isinstance(keys, str) and is_latex(keys):
        return as_plain(keys, "a declared name")
    return map(str.strip, keys.split(",")) if isinstance(keys, str) else keys if isinstance(keys, tuple) else [keys]


def _declaration(key: Any, role: Role, domain: Any) -> Declaration:
    if isinstance(key, str):
        return Declaration(checked_name(key), role, domain)
    if not isinstance(key, sp.Symbol | sp.MatrixSymbol | sp.IndexedBase | sp.Indexed):
        raise InputError(f"A {role} must be a symbol or a name, and {key!r} is neither.")
    return Declaration(key.name, role, domain, key)


def _domain(key: Any, given: Any) -> Any:
    """Python's own collections, as text or as SymPy sets."""
    if isinstance(given, str):
        return given.strip() or None
    if isinstance(given, numbers.Real) and not isinstance(given, bool):
        return _exact(given)
    if given is None or isinstance(given, sp.Basic | Domain):
        return given
    if isinstance(given, range):
        return sp.Range(given.start, given.stop, given.step)
    if isinstance(given, list | tuple | set | frozenset):
        members = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
        if members and all(isinstance(member, str) for member in members):
            return "{" + ", ".join(f'"{label}"' if "'" in label else f"'{label}'" for label in members) + "}"
        if all(isinstance(member, numbers.Real | sp.Expr) for member in members):
            values = [_exact(member) for member in members]
            if len(values) != 2 or isinstance(given, set | frozenset):
                return sp.FiniteSet(*values)
            if isinstance(given, tuple) or any(value.is_infinite for value in values):
                return sp.Interval(*values, *[isinstance(given, tuple)] * 2)
            ends = ", ".join(map(str, members))
            raise InputError(
                f'The domain of {key} is ambiguous. Write "[{ends}]" for the interval or "{{{ends}}}" for the set.'
            )
    raise InputError(f'The domain of {key} must be text such as "(0, oo)" or a SymPy set, not {given!r}.')


def _exact(number: Any) -> sp.Expr:
    value = sp.sympify(number, strict=True)
    return exact_number(value) if value.is_Float else value


def _clauses(text: str) -> list[str]:
    """`a, b > 0, c in (0, 1)` has two. The first comma after a relation ends one, if another relation follows."""
    cuts, depth, has_relation, comma = [-1], 0, False, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += bool(mark["open"]) - bool(mark["close"])
        if mark["comma"] and not depth and has_relation:
            comma = comma or mark.start()
        elif mark["relation"] and not depth:
            cuts += [comma] * bool(comma)
            has_relation, comma = True, 0
    return [text[cut + 1 : end] for cut, end in pairwise([*cuts, len(text)])]


def _from_text(text: str, role: Role) -> list[tuple[str, str | None]]:
    def names(listed: str) -> list[str]:
        return listed.replace(",", " ").split()

    if found := _WITH_DOMAIN.fullmatch(text):
        return [(name, found[2].strip() or None) for name in names(found[1])]
    if (found := _BETWEEN.fullmatch(text)) and not re.search(r"\b(and|or)\b", text):
        return [(name, f"{found[1]} {name} {found[3]}".strip()) for name in names(found[2])]
    if found := _WITH_BOUND.fullmatch(text):
        return [(name, f"{name} {found[2]}") for name in names(found[1])]
    if re.fullmatch(r"[\w\s,]+", text):
        for listed in map(str.split, text.split(",")):
            if listed[1:] and DOMAIN_WORDS & {word.lower() for word in listed}:
                raise InputError(f'"{text}" is ambiguous. Write a name, "in" and the domain, as in "x in real".')
        return [(name, None) for name in names(text)]
    source = Source(text, f"the declaration of a {role}")
    words = {canonical(token) for token in lex(source) if token.type == "NAME"} - CONSTANTS.keys() - ALL_FUNCTIONS
    if len(words) != 1:
        raise source.error(0, 'It is not clear which symbol this declares. Start with its name: "x in (0, oo)".')
    return [(str(words.pop()), text)]
