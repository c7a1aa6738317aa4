"""Random draws, distribution functions and quantiles."""
