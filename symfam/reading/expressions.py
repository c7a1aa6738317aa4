"""SymPy input: made exact and checked, before its symbols are exchanged for private ones."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from symfam.errors import InputError
from symfam.reading import limits
from symfam.reading.functions import FUNCTIONS, power

_SMALL_DENOMINATOR = 1000


def is_condition(value: object) -> bool:
    return isinstance(value, Boolean) and not isinstance(value, sp.Symbol)


def unreal(value: sp.Basic) -> bool:
    return bool(value.has(sp.I, sp.nan, sp.zoo, sp.AccumBounds))


def exact_number(number: sp.Float) -> sp.Expr:
    """The number that a float was typed as: 0.1 is 1/10, and Python's 1/3 is a third."""
    if number._prec > 53 or not 1e-300 < abs(number) < 1e300:
        return sp.Rational(str(number))
    simple = Fraction(float(number)).limit_denominator(_SMALL_DENOMINATOR)
    return sp.Rational(simple if float(simple) == float(number) else Fraction(repr(float(number))))


def substitute(expression: sp.Basic, rule: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """As `xreplace`, with floats made exact, and with the limits checked before each node evaluates."""
    if expression in rule:
        return rule[expression]
    if expression.is_Float:
        return exact_number(expression)
    if not expression.args:
        return expression
    arguments = [substitute(argument, rule) for argument in expression.args]
    if isinstance(expression, sp.Pow):
        return power(*arguments)
    if isinstance(expression, sp.UnevaluatedExpr):
        return arguments[0]
    if isinstance(expression, sp.Piecewise):
        return sp.Piecewise(*arguments, (0, True))
    if function := FUNCTIONS.get(type(expression).__name__):
        for argument, limit in zip(arguments, function.largest, strict=False):
            limits.check_argument(argument, limit)
        return function.build(*arguments)
    return expression.func(*arguments)


def written_out(expression: sp.Expr) -> sp.Expr:
    """Sums and products between whole numbers, term by term."""

    def is_finite(node: sp.Basic) -> bool:
        return isinstance(node, sp.Sum | sp.Product) and all(end.is_Integer for end in node.limits[-1][1:])

    def expand(node: sp.Sum | sp.Product) -> sp.Expr:
        *inner, (index, lower, upper) = node.limits
        term = node.func(node.function, *inner) if inner else node.function
        if (upper - lower + 1) * (1 + sp.count_ops(term) // 20) > limits.TERMS:
            return node
        terms = (written_out(substitute(term, {index: sp.Integer(k)})) for k in range(lower, upper + 1))
        return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*terms)

    return expression.replace(is_finite, expand)


def symbols_by_name(symbols: Iterable[sp.Basic]) -> dict[str, sp.Basic]:
    """Each name must have one symbol: SymPy holds x and a positive x to be unrelated."""
    found: dict[str, sp.Basic] = {}
    for symbol in symbols:
        if (other := found.setdefault(symbol.name, symbol)) != symbol:
            first, second = sorted(map(sp.srepr, (other, symbol)))
            raise InputError(f"Two different symbols are called {symbol.name}: {first} and {second}. Use just one.")
    return found


def private_expression(density: sp.Expr, rule: Mapping[sp.Basic, sp.Basic]) -> sp.Expr:
    if undefined := sorted(str(call.func) for call in density.atoms(AppliedUndef)):
        raise InputError(f"The density holds the undefined function {undefined[0]}. Write its formula in its place.")
    if density.has(sp.DiracDelta):
        raise InputError("The density holds DiracDelta. For point masses, use a discrete domain and KroneckerDelta.")
    with limits.located(lambda message: InputError(f"In the density: {message}")):
        result = written_out(substitute(density, rule))
        limits.check_numbers(result)
    if unreal(result):
        raise InputError(f"The density has no real value on the declared domains, where it is {result}.")
    return result
