"""Figures of a family: which members are drawn, their values by quadrature, and the panels that show them."""
