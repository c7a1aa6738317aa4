"""The mathematics of a document in matrix notation, with a sign of its own for the entrywise product."""

from typing import Any

from symfam.algebra.matrix.display import for_display
from symfam.algebra.matrix.nodes import ArrayNode, ArraySymbol
from symfam.algebra.matrix.special import DimensionFunction
from symfam.report.document import rewritten


def in_matrix_notation(part: Any) -> Any:
    """A block, a cell or an expression. What holds no array stays as it is."""
    return rewritten(
        part, lambda expr: for_display(expr) if expr.has(ArraySymbol, ArrayNode, DimensionFunction) else expr
    )
