"""The NumPy module. The assembly adds those helpers of `symfam.runtime` that its sections name."""

from symfam.codegen.backends.numpy.module import expectation_module, formula_module, render_model, render_module

__all__ = ["expectation_module", "formula_module", "render_model", "render_module"]
