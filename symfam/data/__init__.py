"""Data files, read in chunks."""

from symfam.data.observations import Observations
from symfam.data.options import Options

__all__ = ["Observations", "Options"]
