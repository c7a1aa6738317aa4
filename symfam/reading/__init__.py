"""The first stage: text, SymPy input and spec files become a `Density`."""

from symfam.reading.density import Density
from symfam.reading.reader import read, read_spec

__all__ = ["Density", "read", "read_spec"]
