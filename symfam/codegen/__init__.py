"""From a derivation to a standalone module.

`definitions` states each formula once, in SymPy. `form` turns it into typed nodes, with one table of operations, and
`passes` make it stable and guard its quick forms. A back end prints the nodes, and wraps them by its templates.
"""

from symfam.codegen.backends.numpy import expectation_module, formula_module, render_model, render_module
from symfam.codegen.backends.stan import render_stan
from symfam.codegen.backends.traced import render_traced
from symfam.codegen.loading import load_module

__all__ = [
    "expectation_module",
    "formula_module",
    "load_module",
    "render_model",
    "render_module",
    "render_stan",
    "render_traced",
]
