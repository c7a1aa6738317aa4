"""Domains written as text."""

import re
from itertools import pairwise

import sympy as sp
from lark import Tree

from symfam.algebra.domains import Finite, Reals
from symfam.errors import InputError
from symfam.reading import limits
from symfam.reading.arrays import DOMAINS
from symfam.reading.formulas import TreeReader
from symfam.reading.functions import ALL_FUNCTIONS
from symfam.reading.names import Vocabulary, canonical
from symfam.reading.source import Source, names_in
from symfam.reading.stated_domains import SUBJECT, StatedDomain, interval, progression, union
from symfam.reading.syntax import Parsed, items, parse, text_of
from symfam.suggestions import did_you_mean

_NAMED = {
    "(-oo, oo)": "r real reals",
    "(0, oo)": "positive",
    "[0, oo)": "nonnegative",
    "(-oo, 0)": "negative",
    "-oo..oo": "z integer integers",
    "0..oo": "n0 naturals0 nonnegativeinteger nonnegativeintegers",
    "1..oo": "n+ z+ positiveinteger positiveintegers",
    "{0, 1}": "binary",
}
_BY_WORD = {word: text for text, words in _NAMED.items() for word in words.split()}
_AMBIGUOUS = dict.fromkeys(("n", "natural", "naturals"), "0..oo or 1..oo") | {"r+": "(0, oo) or [0, oo)"}
DOMAIN_WORDS = frozenset(word for word in (*_BY_WORD, *_AMBIGUOUS, "complex", "int") if len(word) > 2)
_USUAL_NAMES = ("real", "positive", "nonnegative", "negative", "integers", "binary")
_FORMS = "Write an interval (0, oo), a range 0..n, a set {-1, 1} or an inequality."
_NAMES = f"The domains with a name are {', '.join(_USUAL_NAMES)}, and for arrays {', '.join(DOMAINS)}."


def parse_domain(text: str, name: str, vocabulary: Vocabulary) -> Parsed:
    source = Source(text, f"the domain of {name}")
    word = re.sub(r"[-\s_^]", "", canonical(text).lower()) if text.strip()[:1].isalpha() else ""
    if word in _AMBIGUOUS:
        raise source.error(0, f"It is ambiguous whether this includes 0. Write {_AMBIGUOUS[word]}.")
    try:
        return parse(Source(_BY_WORD.get(word, text), source.title), vocabulary)
    except InputError:
        call = re.fullmatch(r"\s*(\w+)\([\w\s,]*\)\s*", text)
        if not call or call[1] in ALL_FUNCTIONS:
            raise
        raise source.error(call.start(1), _not_a_domain(call[1])) from None


def _not_a_domain(text: str) -> str:
    hint = did_you_mean(text, (word for word in (*_BY_WORD, *DOMAINS) if len(word) > 2))
    return f"This is not a domain.{hint} {_FORMS} {_NAMES}"


class DomainText:
    """Reads the nodes of one domain. `formula` evaluates its bounds, and `name` is the symbol that ranges over it."""

    def __init__(self, name: str, formula: TreeReader) -> None:
        self.name, self.formula, self.source = name, formula, formula.source
        self.conditions = type(formula)(formula.source, formula.scope.with_value(name, SUBJECT))

    def read(self, node: Tree) -> StatedDomain:
        with limits.located(lambda message: self.source.error(node, message)):
            return self._region(node).checked()

    def _region(self, node: Tree) -> StatedDomain:
        parts = items(node)
        match node.data:
            case "range":
                return progression(*map(self.formula.real, parts))
            case "bracket" | "listing":
                return self._bracket(node, parts)
            case "either":
                return union([self._region(part) for part in parts])
            case "both":
                base = next((part for part in parts if self._states_a_set(part)), parts[0])
                return self._region(base).where(sp.And(*(self._condition(part) for part in parts if part is not base)))
            case "comparison" if self._states_a_set(node):
                return self._region(parts[1])
            case "comparison" | "negation" | "call":
                return StatedDomain(Reals()).where(self._condition(node))
        raise self.source.error(node, _not_a_domain(self.source[node]))

    def _states_a_set(self, node: Tree) -> bool:
        if node.data != "comparison":
            return node.data in ("range", "bracket") and len(items(node)) > 1
        return (
            len(node.children) == 3 and node.children[1] in ("in", "∈", "==") and text_of(items(node)[0]) == self.name
        )

    def _condition(self, node: Tree) -> sp.Basic:
        if self.name not in names_in(node):
            raise self.source.error(node, f"This says nothing of {self.name}. {_FORMS}")
        return self.conditions.condition(node)

    def _bracket(self, node: Tree, parts: list[Tree]) -> StatedDomain:
        ends = "" if node.data == "listing" else f"{node.children[0]}{node.children[-1]}"
        kinds = {part.data for part in parts}
        if "ellipsis" in kinds:
            return self._continued(node, parts)
        if "label" in kinds:
            return self._labels(node, parts)
        if len(parts) == 1 and kinds & {"range", "comparison", "both", "either", "bracket"}:
            return self._region(parts[0])
        if ends == "{}" or (len(parts) > 2 and ends in ("", "[]")):
            if kinds == {"name"} and not all(text_of(part) in self.formula.scope.vocabulary.declared for part in parts):
                raise self.source.error(node, "These names are not declared. Labels take quotes: {'heads', 'tails'}.")
            return StatedDomain(Finite(self._distinct(parts, [self.formula.real(part) for part in parts])))
        if len(parts) != 2 or ends not in ("()", "(]", "[)", "[]"):
            raise self.source.error(node, f"This is not a domain. {_FORMS}")
        return interval(self.formula.real(parts[0]), self.formula.real(parts[1]), ends[0] == "(", ends[1] == ")")

    def _distinct(self, parts: list[Tree], members: list) -> tuple:
        if len(members) > limits.TERMS:
            raise limits.Refused(f"A set may list at most {limits.TERMS} members. Write a range such as 0..n.")
        seen = set()
        for part, member in zip(parts, members, strict=True):
            if member in seen:
                raise self.source.error(part, "This member is listed twice.")
            seen.add(member)
        return tuple(members)

    def _labels(self, node: Tree, parts: list[Tree]) -> StatedDomain:
        if any(part.data != "label" for part in parts):
            raise self.source.error(node, "The outcomes must be all labels, each in quotes, or all numbers.")
        labels = self._distinct(parts, [text_of(part)[1:-1] for part in parts])
        return StatedDomain(Finite(tuple(map(sp.Integer, range(len(labels)))), labels))

    def _continued(self, node: Tree, parts: list[Tree]) -> StatedDomain:
        """{0, 1, 2, ...}, {1, ..., n}, {..., -2, 0, 2, ...}"""
        values = [None if part.data == "ellipsis" else self.formula.real(part) for part in parts]
        pairs = pairwise(values)
        steps = {right - left for left, right in pairs if left is not None and right is not None} or {sp.S.One}
        listed = [value for value in values if value is not None]
        step = steps.pop()
        if steps or not listed or not (step.is_Integer and step > 0):
            raise self.source.error(node, "The members must rise by one whole step, as in {0, 1, 2, ...}.")
        lower, upper = (end if value is None else value for end, value in ((-sp.oo, values[0]), (sp.oo, values[-1])))
        return progression(lower, upper, step, listed[0])
