"""Functions by the properties that the stages ask about. One that is not listed is taken to lack the property."""

import sympy as sp

from symfam.algebra.evaluate.special import hyperu, pcfd

# On the real line: where the last argument is positive, these have a value, and these a positive one.
DEFINED_WITH_LAST = (sp.besselk, sp.bessely, sp.expint, sp.polygamma)
POSITIVE_WITH_LAST = (sp.gamma, sp.besselk)

# In the complex plane.
WITH_ZEROS = (sp.erf, sp.erfc, sp.besseli, sp.besselk, sp.besselj, sp.cos, sp.sin, sp.cosh, sp.sinh)
WITH_POLES = (sp.atan, sp.asinh, sp.tan, sp.tanh, sp.loggamma, sp.gamma)
WITHOUT_CUTS = (
    *(sp.Add, sp.Mul, sp.Tuple, sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh),
    *(sp.erf, sp.erfc, sp.erfi, sp.gamma, sp.polygamma, sp.airyai, sp.airybi, pcfd),
)
# These have a cut along the negative axis of their last argument.
CUT_IN_LAST = (sp.log, sp.besselk, sp.besseli, sp.uppergamma, sp.lowergamma, sp.expint, hyperu)

# A value of one of these takes milliseconds or more.
CONFLUENT = (sp.besselk, sp.uppergamma, sp.lowergamma, hyperu, pcfd)
