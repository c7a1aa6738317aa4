"""From a derivation to a standalone NumPy module.

Each formula is stabilized, printed and laid out; templates wrap it in a public function; and the assembly adds the
helpers from `symfam.numerics` that these name.
"""

from symfam.codegen.loading import load_module
from symfam.codegen.module import render_module

__all__ = ["load_module", "render_module"]
