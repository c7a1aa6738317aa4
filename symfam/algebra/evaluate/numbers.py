"""What a ball tells for certain: its sign, and the integer or fraction that it holds."""

from __future__ import annotations

from fractions import Fraction

import mpmath
import sympy as sp
from flint import arb, fmpq

from symfam.errors import Undecided

NAN = arb.nan()
_NEGLIGIBLE = arb(2.0**-100)
_LARGEST_EXACT = arb(2.0**400)
"""Beyond this a ball is never made an integer, whose digits could fill the memory."""


def sign(value: arb) -> int | None:
    """-1, 0 or 1, or None for a value that is undefined or too vague to tell."""
    if value > 0:
        return 1
    if value < 0:
        return -1
    return 0 if value.is_finite() and value.rad() < _NEGLIGIBLE else None


def close(first: arb, second: arb, digits: int = 25) -> bool:
    """Whether two values agree to so many digits, absolute below one and relative above."""
    return bool(abs(first - second) < (1 + abs(first)) * 10.0**-digits)


def rational(value: arb, denominators: int = 10**6) -> sp.Rational | None:
    """The simple fraction that the ball holds, if there is one."""
    guess = _simple(value, denominators) if abs(value) < 10**40 else None
    return None if guess is None else sp.Rational(guess.numerator, guess.denominator)


def readable(value: arb) -> sp.Expr:
    """A number for a message: a simple fraction, or enough digits to find a narrow feature by."""
    exact = rational(value, 100)
    return as_float(value, 53) if exact is None else exact


def as_fraction(value: arb) -> Fraction:
    """The simple fraction that a finite ball holds, or else its middle to 200 bits after the point."""
    if not abs(value) < _LARGEST_EXACT:
        raise Undecided("A number came up that is too large to work with exactly.")
    guess = _simple(value, 10**12)
    return _middle(value) if guess is None else guess


def as_float(value: arb, bits: int) -> sp.Float:
    """The middle of a finite ball, as SymPy's `evalf` wants it."""
    mantissa, exponent = value.mid().man_exp()
    return sp.Float(mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent), bits)), precision=bits)


def _simple(value: arb, denominators: int) -> Fraction | None:
    guess = _middle(value).limit_denominator(denominators)
    return guess if sign(value - arb(fmpq(guess.numerator, guess.denominator))) == 0 else None


def _middle(value: arb) -> Fraction:
    return Fraction(int((value.mid() * 2**200).floor().unique_fmpz() or 0), 2**200)


def whole_number(value: arb) -> int | None:
    """The one integer that the ball holds, if it is of a size to be written out."""
    if not (abs(value) < _LARGEST_EXACT and value.rad() < 0.5):
        return None
    # FLINT would write out both ends of the ball, which takes all memory if its radius is far below its middle.
    nearest = (value.mid() + 0.5).mid().floor()
    return int(nearest.unique_fmpz()) if nearest.is_exact() and value.contains(nearest) else None


def snapped(value: arb) -> arb:
    """The integer that a narrow ball holds, so that floor(6 * (1/3)) and (-1)**(6 * (1/3)) have values."""
    if value.is_exact() or not (value.rad() < _NEGLIGIBLE and value.contains_integer()):
        return value
    whole = whole_number(value)
    return value if whole is None else arb(whole)
