"""Proofs of signs and identities. An answer here is certain, and what cannot be proved is left open."""

from symfam.algebra.prove.driver import possible_signs, possible_truths
from symfam.algebra.prove.hypotheses import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Hypotheses,
    Signs,
    times,
)

__all__ = [
    "ANY",
    "NEGATIVE",
    "NONNEGATIVE",
    "NONZERO",
    "POSITIVE",
    "ZERO",
    "Hypotheses",
    "Signs",
    "possible_signs",
    "possible_truths",
    "times",
]
