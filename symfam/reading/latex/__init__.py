"""LaTeX, as tokens of the one grammar. Each keeps its place in the text, so that errors point into what was pasted."""

from symfam.reading.latex.lexemes import is_latex
from symfam.reading.latex.statement import as_plain, density_tokens, formula_tokens, stated_beside

__all__ = ["as_plain", "density_tokens", "formula_tokens", "is_latex", "stated_beside"]
