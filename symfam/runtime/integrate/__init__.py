"""Integrals, sums and distribution functions of a kernel, where no closed form is known."""
