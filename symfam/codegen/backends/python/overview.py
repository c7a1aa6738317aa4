"""The docstring of a module."""

from collections.abc import Sequence

from symfam.algebra.claims import caveats
from symfam.codegen.backends.python.plan import PythonPlan
from symfam.codegen.command import origin
from symfam.templating import Folder, environment

_IN_THE_PARAMETERS = {
    *("logpdf", "pdf", "logpmf", "pmf", "mean", "variance", "skewness", "kurtosis", "sample"),
    *("cdf", "sf", "logcdf", "logsf", "hazard", "ppf", "isf"),
}


def overview(folder: str, plan: PythonPlan, only: Sequence[str] | None, templates: Folder) -> str:
    """It leaves out the factorization if no chosen function needs it."""
    factored = only is None or not set(only) <= _IN_THE_PARAMETERS
    template = environment(templates).get_template(f"{folder}/overview.txt.jinja")
    text = template.render(plan=plan, names=plan.names, factored=factored, caveats=caveats(plan.derivation.unproved))
    return f"{text.rstrip()}\n\n{origin()}"
