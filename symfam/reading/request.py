"""What the caller asked for, with its text parsed and every symbol declared."""

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from lark import Token, Tree

from symfam.algebra.rewrite.forms import indicator
from symfam.errors import InputError
from symfam.reading import random_variables
from symfam.reading.array_names import imaginary_units, is_array, with_sizes
from symfam.reading.declarations import Declaration, declare
from symfam.reading.domain_text import parse_domain
from symfam.reading.escapes import refuse_lost_backslashes
from symfam.reading.expressions import is_condition, symbols_by_name
from symfam.reading.latex import is_latex, stated_beside
from symfam.reading.names import LETTERS, Vocabulary, spelled_out, splits
from symfam.reading.source import names_in
from symfam.reading.syntax import Parsed, items, parse_density, text_of
from symfam.suggestions import did_you_mean


@dataclass(frozen=True)
class Request:
    """`declarations` run from constants through parameters to variables. A domain that was text is `Parsed`."""

    density: Parsed | sp.Expr
    declarations: tuple[Declaration, ...]
    vocabulary: Vocabulary


def gather(density: Any, variables: Any, parameters: Any, constants: Any) -> Request:
    refuse_lost_backslashes([variables, parameters, constants])
    observed = declare(variables, "variable")
    implied: dict[sp.Symbol, sp.Set] = {}
    if not isinstance(density, str):
        density = _expression(density)
        if random_variables.is_random(density):
            density, variable, implied = random_variables.unpack(density, observed)
            observed = [variable]
    known, unknown = declare(constants, "constant"), declare(parameters, "parameter")
    if isinstance(density, str) and is_latex(density):
        refuse_lost_backslashes(density)
        known, unknown, observed = _completed(density, known, unknown, observed)
    if not observed:
        raise InputError('No variable is declared. Name it with its domain: variables={"x": "(0, oo)"}.')
    declared = [*known, *unknown, *observed]
    _check_distinct(declared)
    names = frozenset(d.name for d in declared)
    refuse_lost_backslashes(density, names)
    vocabulary = Vocabulary(names, frozenset(d.name for d in observed), open=parameters is None)

    declared = [
        replace(d, domain=parse_domain(d.domain, d.name, vocabulary)) if isinstance(d.domain, str) else d
        for d in declared
    ]
    declared = with_sizes(declared, density)
    names = frozenset(d.name for d in declared) | imaginary_units(declared)
    vocabulary = replace(vocabulary, declared=names, arrays=frozenset(d.name for d in declared if is_array(d)))
    formula = parse_density(density, vocabulary) if isinstance(density, str) else density
    stated = [formula, *(d.domain for d in declared)]
    used = [symbol for part in stated if isinstance(part, sp.Basic) for symbol in _free_symbols(part)]
    symbols = symbols_by_name([*used, *(d.symbol for d in declared if d.symbol is not None)])

    others = symbols.keys() - names
    if vocabulary.open:
        others |= _undeclared_names([part for part in stated if isinstance(part, Parsed)], vocabulary, set(symbols))
    elif others:
        hint = did_you_mean(min(others), names) or " Declare it as a parameter or a constant."
        raise InputError(f"The symbol {min(others)} is not declared.{hint}")
    declared[-len(observed) : -len(observed)] = [Declaration(name, "parameter") for name in sorted(others)]
    declared = [replace(d, symbol=symbols.get(d.name)) for d in declared]
    declared = [_with_implied_domain(d, implied.get(d.symbol)) for d in declared]
    return Request(formula, tuple(declared), replace(vocabulary, declared=names | others))


def _completed(text: str, *given: list[Declaration]) -> list[list[Declaration]]:
    """The constants, parameters and variables, with the domains that follow the formula for those that have none."""
    named, clauses = stated_beside(text)
    stated: dict[str, Declaration] = {}
    for d in declare(clauses, "parameter"):
        domains = [each.domain for each in (stated.get(d.name), d) if each and each.domain]
        if domains[1:] and any("or" in domain.split() for domain in domains):
            raise InputError(f"{d.name} has two conditions after the formula. Join them, with parentheses.")
        stated[d.name] = replace(d, domain=" and ".join(domains) or None)
    known, unknown, observed = given
    taken = {spelled_out(d.name) for d in (*known, *unknown)}
    observed = observed or [Declaration(name, "variable") for name in named if spelled_out(name) not in taken]
    by_spelling = {spelled_out(name): d for name, d in stated.items()}

    def completed(declaration: Declaration) -> Declaration:
        found = by_spelling.pop(spelled_out(declaration.name), None)
        return replace(declaration, domain=found.domain) if found and declaration.domain is None else declaration

    known, unknown, observed = ([*map(completed, group)] for group in (known, unknown, observed))
    return [known, [*unknown, *by_spelling.values()], observed]


def _expression(density: Any) -> sp.Expr:
    try:
        expression = sp.sympify(density, strict=True)
    except sp.SympifyError:
        expression = None
    if isinstance(expression, sp.Lambda):
        expression = expression.expr
    if is_condition(expression):
        return indicator(expression)
    if not isinstance(expression, sp.Expr | sp.MatrixBase):
        kind = type(density).__name__
        raise InputError(f"A density must be text, a SymPy expression or a sympy.stats variable, not {kind}.")
    return expression


def _free_symbols(part: sp.Basic) -> set[sp.Basic]:
    """An `IndexedBase` stands for its entries and for its label."""
    bases = part.atoms(sp.IndexedBase)
    free = part.free_symbols - part.atoms(sp.Indexed) - {base.label for base in bases}
    return free | bases


def _check_distinct(declared: list[Declaration]) -> None:
    roles: dict[str, str] = {}
    for d in declared:
        if d.name in roles:
            how = "twice" if roles[d.name] == d.role else f"both as a {roles[d.name]} and as a {d.role}"
            raise InputError(f"{d.name} is declared {how}. Declare each name once.")
        roles[d.name] = d.role


def _with_implied_domain(declaration: Declaration, implied: sp.Set | None) -> Declaration:
    if declaration.domain is not None or implied is None:
        return declaration
    return replace(declaration, domain=implied)


def _undeclared_names(texts: list[Parsed], vocabulary: Vocabulary, taken: set[str]) -> set[str]:
    """The parameters of a caller who left them out. A name that could also be read otherwise is refused."""
    found: dict[str, tuple[Token, Parsed]] = {}
    for text in texts:
        _check_euler(text)
        if text.tree.data != "name" or text.source.title == "the density":
            skipped = _indices(text.tree) | ({"axis"} if vocabulary.arrays else set())
            skipped |= {"complex", "R"} if text.source.title != "the density" else set()
            found |= {str(token): (token, text) for token in names_in(text.tree) if token not in skipped}
    new = found.keys() - vocabulary.declared
    unused = vocabulary.variables - found.keys() - taken
    for name in sorted(new):
        token, text = found[name]
        alike = [other for other in new if other != name and spelled_out(other) == spelled_out(name)]
        # A coefficient is run together with what it multiplies: bx, lambdax, ae^x, and xt if x stands nowhere else.
        last = vocabulary.variables | ({"e"} if text.source.text[token.end_pos :].startswith(("^", "**")) else set())
        ways = splits(name, new | vocabulary.declared | {"pi"})
        ways += [way for way in splits(name, LETTERS, last, longest=2) if way[-1] in last]
        ways += splits(name, unused, LETTERS, longest=2)
        if alike:
            raise text.source.error(token, f"{name} and {alike[0]} both occur. Use one spelling, or declare both.")
        if ways and name not in LETTERS:
            product = "*".join(ways[0])
            raise text.source.error(token, f"{name} is ambiguous. Write {product}, or declare the parameters.")
    return new


def _indices(tree: Tree) -> set[str]:
    calls = (call for call in tree.find_data("call") if text_of(call) in ("Sum", "Product", "Integral"))
    return {text_of(index) for call in calls for extent in items(call)[1:] for index in items(extent)[:1]}


def _check_euler(text: Parsed) -> None:
    """Where any name may be a parameter, e is sure to be Euler's number only under an exponent."""
    bases = [items(node)[0] for node in text.tree.iter_subtrees() if node.data in ("power", "superscript")]
    for node in text.tree.find_data("constant"):
        name = text.source[node]
        if name in ("e", "E") and not any(node is base for base in bases):
            message = f"{name} is ambiguous. Write exp(1) for Euler's number, or declare {name} as a parameter."
            raise text.source.error(node, message)
