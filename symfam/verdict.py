"""Whether a density is an exponential family, as users see it."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.matrix.domains import has_arrays
from symfam.reading.public_symbols import in_public_symbols
from symfam.records.factorization import Classification, Kind
from symfam.reportable import Reportable


class Verdict(Reportable):
    """The answer of `symfam.check`."""

    def __init__(self, classification: Classification) -> None:
        self.classification = classification

    @property
    def _subject(self) -> Classification:
        return self.classification

    @property
    def kind(self) -> Kind:
        """One of "full", "curved", "support-varies", "not-exponential" and "undecided"."""
        return self.classification.kind

    @property
    def order(self) -> int | sp.Expr | None:
        """The dimension of a minimal representation, if there is one."""
        order = self.classification.order
        return in_public_symbols(order, self.classification.density, {})

    @property
    def reason(self) -> str:
        """The argument, with its witness."""
        return str(self.classification.reason)

    @property
    def proved(self) -> bool:
        """False where some claim rests on numerical evidence, or there is no verdict."""
        return not self.unproved and self.kind != "undecided"

    @property
    def unproved(self) -> tuple[str, ...]:
        """The claims that rest on numerical evidence."""
        return tuple(map(str, self.classification.unproved))

    @property
    def fix(self) -> list[tuple[str, ...]]:
        """The minimal proper sets of parameters which, held at generic values, leave an exponential family."""
        return [tuple(symbol.name for symbol in held) for held in self.classification.fix]

    @property
    def explanation(self) -> str:
        """The reason, and the way out if there is one."""
        ways = ", or ".join(" and ".join(held) for held in self.fix)
        said = self.reason + (f" With {ways} held fixed as a constant, it is an exponential family." if ways else "")
        fits = self.kind in ("support-varies", "not-exponential") and not has_arrays(self.classification.density.space)
        return said + (" To estimate all its parameters, use symfam.model, or the command symfam fit." if fits else "")

    def __repr__(self) -> str:
        order = "" if self.order is None else f", order {self.order}"
        said = " ".join([self.explanation, *map(str, caveats(self.classification.unproved))])
        return f"<Verdict: {'full rank' if self.kind == 'full' else self.kind}{order}. {said}>"
