"""The sections for the functions that take a numerical method."""

from symfam.codegen import estimators, integrals, samplers

# Assignments run in this order, and the other two build on the kernels of `integrals`.
SECTIONS = (*integrals.SECTIONS, *samplers.SECTIONS, *estimators.SECTIONS)
