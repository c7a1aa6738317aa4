"""The refusal where floats cannot give a normalizer to ten digits."""

# A log-density may move by this much when eta moves by a rounding.
_MOST_BLUR = 1e-9


class _Inexact(ValueError, ArithmeticError):
    """A caller meets it as a ValueError. A search takes it for a point that is too far out."""


def _require_sharp(size: float) -> None:
    """`size` is that of the terms whose rounding moves the log-density where the mass is."""
    if not 1e-16 * size < _MOST_BLUR:
        raise _Inexact("The natural parameters are so large that rounding would cost the tenth digit")
