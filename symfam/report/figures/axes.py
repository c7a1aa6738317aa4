"""An axis whose numbers are short enough for its ticks, and for the six digits that TeX computes with."""

import math
from dataclasses import dataclass

from symfam.algebra.steps import Statement
from symfam.report.document import Label, phrase
from symfam.report.figures.members import number


@dataclass(frozen=True)
class Axis:
    """A value is drawn as its distance from `origin`, in units of ten to the `power`."""

    origin: float
    power: int

    @classmethod
    def over(cls, low: float, high: float) -> "Axis":
        size = math.floor(math.log10(high - low))
        origin = round((low + high) / 2, -size) if min(abs(low), abs(high)) > 100 * (high - low) else 0.0
        return cls(origin, 0 if -2 <= size <= 3 else size)

    def place(self, value: float) -> str:
        return f"{(value - self.origin) / 10.0**self.power:.6g}"

    def label(self, quantity: Statement) -> Statement:
        if self.origin:
            quantity = phrase(f"{{}} ${'-' if self.origin > 0 else '+'}$ {{}}", quantity, number(abs(self.origin), 15))
        return phrase("{} in units of {}", quantity, Label(f"10^{{{self.power}}}")) if self.power else quantity
