"""The first stage: text, SymPy input and spec files become a `Density`."""

from symfam.reading.reader import read, read_spec
from symfam.records.density import Density

__all__ = ["Density", "read", "read_spec"]
