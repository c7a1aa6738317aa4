"""The sections for the functions that take a numerical method."""

from symfam.codegen import estimators, integrals, samplers, shifts, sums

# Assignments run in this order, and later ones name the kernels of earlier ones.
SECTIONS = (*integrals.SECTIONS, *samplers.SECTIONS, *sums.SECTIONS, *shifts.SECTIONS, *estimators.SECTIONS)
