"""Data files, read in chunks and reduced to a family's summary."""

from symfam.data.observations import Observations
from symfam.data.options import Options

__all__ = ["Observations", "Options"]
