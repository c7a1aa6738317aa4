"""The JAX and PyTorch modules. Their text is the same, apart from a few helpers of `symfam.runtime.frameworks`."""

from symfam.codegen.backends.traced.module import render_traced

__all__ = ["render_traced"]
