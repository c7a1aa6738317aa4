"""Reports: the recorded derivation as LaTeX, a PDF, Markdown, a notebook table or a plot."""

from symfam.report.collection import handbook
from symfam.report.figures.plotting import plot
from symfam.report.pdf import require_tex, write_pdf
from symfam.report.rendering import notebook, notebook_sections, render, render_sections

__all__ = ["handbook", "notebook", "notebook_sections", "plot", "render", "render_sections", "require_tex", "write_pdf"]
