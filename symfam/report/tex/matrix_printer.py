"""The mathematics of a document in matrix notation, with a sign of its own for the entrywise product."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import sympy as sp

from symfam.algebra.matrix.display import for_display
from symfam.algebra.matrix.nodes import ArraySymbol, Node
from symfam.algebra.matrix.special import Special
from symfam.report.document import Figure


def in_matrix_notation(part: Any) -> Any:
    """A block, a cell or an expression. What holds no array stays as it is."""
    if isinstance(part, sp.Basic):
        return for_display(part) if part.has(ArraySymbol, Node, Special) else part
    if isinstance(part, tuple):
        return tuple(map(in_matrix_notation, part))
    if not is_dataclass(part) or isinstance(part, Figure | type):
        return part
    return replace(part, **{field.name: in_matrix_notation(getattr(part, field.name)) for field in fields(part)})
