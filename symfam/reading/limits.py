"""Limits on what is read. They are checked before SymPy evaluates, so that a refusal is immediate."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sympy as sp

from symfam.errors import InputError
from symfam.reading.source import Source

LENGTH = 50_000
"""Characters in one formula or domain."""
DEPTH = 100
"""Operations nested in one another."""
DIGITS = 4000
"""Digits of an exact number. Python refuses to print an integer of more than 4300."""
ARGUMENT = 1400
"""A number inside a special function, which SymPy may evaluate exactly: 1400! has 3799 digits."""
DEGREE = 100
"""The degree of an orthogonal polynomial, or another order that SymPy expands into as many terms."""
_LARGEST_SHIFT = 10**14
TERMS = 2000
"""Terms of the finite sums and products that are written out, and members of a listed set."""


class Refused(Exception):
    """A value that cannot be used. The caller knows its place, and makes an `InputError` of it."""


@contextmanager
def located(error: Callable[[str], InputError]) -> Iterator[None]:
    """Turn a refusal, ours or SymPy's, into the error that names its place."""
    try:
        yield
    except InputError:
        raise
    except Refused as fault:
        raise error(str(fault)) from None
    except (ArithmeticError, TypeError, ValueError, NotImplementedError, RecursionError) as fault:
        # SymPy refuses a remainder by zero, a comparison with a complex number, and the like.
        raise error("This has no real value.") from fault


def check_length(source: Source) -> None:
    if len(source.text) > LENGTH:
        raise InputError(f"The text of {source.title} is longer than the limit of {LENGTH} characters.")


def too_large() -> Refused:
    return Refused(f"This number has more than {DIGITS} digits. Give it a name, and declare that as a constant.")


def _digits(number: sp.Rational) -> float:
    return math.log10(max(abs(number.p), number.q))


def check_numbers(value: sp.Basic) -> None:
    if any(_digits(number) > DIGITS for number in value.atoms(sp.Rational)):
        raise too_large()


def check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    """SymPy raises each numerical factor of the base to the numerical term of the exponent."""
    size = abs(exponent.as_independent(*exponent.free_symbols, as_Add=True)[0].evalf(5))
    factors = [factor for factor in sp.Mul.make_args(base) if factor.is_number and factor.is_finite and factor != 0]
    if not factors or not size.is_Float:
        return
    digits = sum(
        _digits(f) if f.is_Rational else max(abs(sp.log(abs(f.evalf(5)))) / math.log(10), 0.1) for f in factors
    )
    if size * digits > DIGITS:
        raise too_large()


def check_exponential(argument: sp.Expr) -> None:
    """exp(c log b) evaluates to the power b**c."""
    # Beside a symbol the number is only a shift, such as the place of a cutoff, and is never worked out.
    check_power(sp.E, argument / _LARGEST_SHIFT if argument.free_symbols else argument)
    for term in sp.Add.make_args(argument):
        for logarithm in term.atoms(sp.log):
            check_power(logarithm.args[0], term.as_coeff_Mul()[0])


def check_argument(argument: sp.Expr, limit: int) -> None:
    size = abs(argument.evalf(5)) if argument.is_number else sp.S.Zero
    if size.is_Float and size > limit:
        raise Refused(f"This function takes no number beyond {limit}. Give it a name, and declare that as a constant.")
