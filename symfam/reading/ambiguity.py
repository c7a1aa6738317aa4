"""Products written side by side that people read in two ways. These are refused, never guessed."""

from collections.abc import Collection

from lark import Token, Tree

from symfam.reading.source import Source, names_in, span
from symfam.reading.syntax import items, text_of


def check_product(node: Tree, source: Source, variables: Collection[str]) -> None:
    factors = items(node)
    operators = [child for child in node.children if isinstance(child, Token)]
    divisor = None
    for left, operator, right in zip(factors, operators, factors[1:], strict=False):
        gap = span(right)[0] - span(left)[1]
        if operator == "/" and gap == 1 and _may_divide_exponent(left, right, variables):
            raise source.error(right, "It is ambiguous whether this divides the exponent. Write e^(...) in full.")
        if operator:
            divisor = right if operator in ("/", "//") else None
            continue
        spaced = gap > 0
        apart = spaced or left.data == "call" or _is_exponential(right)
        if divisor is not None and not (apart and _names(right, variables) and not _names(divisor, variables)):
            # A normalizer followed by a kernel, as in 1/Γ(a) x^(a - 1), has only one reading.
            a, b = source[divisor], source[right]
            raise source.error(right, f"It is ambiguous whether this divides. Write /({a}*{b}) or /{a} * {b}.")
        while left.data == "signed":
            left = items(left)[0]
        if _may_reach(left, right, spaced):
            what = "exponent" if left.data == "power" else "argument"
            message = f"It is ambiguous whether this is part of the {what} before it. Add parentheses, or write *."
            raise source.error(right, message)
        if left.data == "name" and _is_subscript(right) and not spaced:
            raise source.error(right, f"{source[left]} is a scalar, and takes no index. For a product, write *.")


def _names(node: Tree, variables: Collection[str]) -> bool:
    return any(name in variables for name in names_in(node))


def _is_exponential(node: Tree) -> bool:
    return node.data == "power" and items(node)[0].data == "constant" and text_of(items(node)[0]) in ("e", "E")


def _may_divide_exponent(left: Tree, right: Tree, variables: Collection[str]) -> bool:
    """e^-x/2, as the bell curve is often typed."""
    if not _is_exponential(left) or right.data not in ("number", "name") or _names(right, variables):
        return False
    return items(left)[1].data == "signed" and _names(left, variables)


def _may_reach(left: Tree, right: Tree, spaced: bool) -> bool:
    """Whether a bare exponent or argument at the end of `left` may be meant to take in `right`: e^2x, √2π, sin 2x."""
    if left.data == "root" and text_of(left) == "exp":
        return True
    if left.data not in ("power", "root") or right.data in ("call", "root") or _is_exponential(right):
        return False
    last = items(left)[-1]
    while last.data in ("signed", "power"):
        last = items(last)[-1]
    if last.data in ("bracket", "call", "absolute"):
        return False
    if left.data == "root":
        return not spaced or text_of(left) != "sqrt" or last.data == "number"
    if _is_exponential(left):
        return not spaced or right.data == "name"
    base = items(right)[0] if right.data in ("power", "superscript") else right
    return not spaced and base.data in ("name", "constant")


def _is_subscript(node: Tree) -> bool:
    return node.data == "bracket" and text_of(node) == "[" and [item.data for item in items(node)] == ["number"]
