"""Stan: a block of functions, or a whole program."""

from symfam.codegen.backends.stan.program import render_stan

__all__ = ["render_stan"]
