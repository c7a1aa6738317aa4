"""What a family and a model both tell of the density that was stated."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from symfam.api.fitting import Fittable
from symfam.api.formulas import Formulas
from symfam.constructions.derived import Derived


def field(doc: str, read: Callable[[Any], Any]) -> Any:
    """An attribute that is worked out on first use, within the time limit."""
    attribute = cached_property(lambda stated: stated._part.worked_out(lambda: read(stated)))
    attribute.__doc__ = doc
    return attribute


class Stated(Fittable, Formulas):
    """`_record` is what a pickle stores. `_part` is the exponential part, which for a family is the whole."""

    _record: Any
    _part: Derived

    name = field("The name that it was given, if any.", lambda s: s._density.name)
    density = field("The density as it was read.", lambda s: s._density.expression)
    variables = field("The symbols of the observation.", lambda s: s._density.variables.symbols)
    parameters = field("The user's parameters, theta.", lambda s: s._density.parameters.symbols)
    constants = field("The known quantities.", lambda s: s._density.constants.symbols)
    normalized = field(
        "Whether the density as given integrates to one; None if undecided.", lambda s: s._derivation.normalized
    )
    proved = field("Whether every claim of the derivation is proved.", lambda s: not s.unproved)
    unproved = field("The claims that rest on numerical evidence.", lambda s: tuple(map(str, s._derivation.unproved)))
    jeffreys = field("The square root of the determinant of `fisher`.", lambda s: s._law.jeffreys)

    def __reduce__(self) -> tuple[Any, ...]:
        from symfam.api.family import migrate
        from symfam.api.storage import stored

        return migrate, (stored(self._record),)

    @property
    def timeout(self) -> float | None:
        """The limit, in seconds, on each piece of symbolic work."""
        return self._part.timeout

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        self._part.timeout = seconds
