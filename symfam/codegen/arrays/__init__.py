"""The module of a family of vectors, matrices or complex numbers."""

from symfam.codegen.arrays.sections import render_array_module

__all__ = ["render_array_module"]
