"""Reference values by mpmath, from a density as it was written. Nothing here uses symfam's own numerics."""

import mpmath
import sympy as sp

from symfam.algebra.domains import Finite
from symfam.algebra.regions.sampling import sample_points

LINE, HALF_LINE, UNIT = "(-oo, oo)", "(0, oo)", "(0, 1)"

_FUNCTIONS = {
    "KroneckerDelta": lambda i, j: int(i == j),
    "Mod": lambda a, b: a % b,
    # Quadrature probes so far out that exp(-exp(x)) would take hours to work out.
    "exp": lambda z: mpmath.exp(max(min(z, 10**6), -(10**12))),
}


def member(family, seed=0):
    """Moderate exact values of the constants and parameters."""
    derivation = family.moments.derivation
    space = derivation.factorization.density.constants + derivation.parameters
    return sample_points(space, 1, seed=seed, integers=(3, 7))[0]


def rounded(at):
    """Exact fractions in exponents make SymPy factor huge integers."""
    return {symbol: value if value.is_Integer else value.evalf(25) for symbol, value in at.items()}


def number(expr, at):
    """An expression's value, the way a user would get it."""
    return float(sp.sympify(expr).subs(rounded(at), simultaneous=True).evalf(20))


def total(family, expr, at, cuts=(-1, 0, 1, 3, 10)):
    """The integral or sum of the expression over the declared domain of the one variable."""
    [x], [(_, domain)] = (
        family.variables,
        family.moments.derivation.factorization.density.variables.xreplace(at).entries,
    )
    function = sp.lambdify(x, sp.sympify(expr).subs(rounded(at)), [_FUNCTIONS, "mpmath"])
    with mpmath.workdps(20):
        if isinstance(domain, Finite):
            return float(sum(function(int(value)) for value in domain.values))
        lower, upper = (mpmath.mpmathify(end.evalf(30)) if end.is_finite else float(end) for end in domain.bounds)
        if not domain.discrete:
            inner = {*cuts, *(value for value in at.values())}
            edges = [lower, *sorted(mpmath.mpmathify(sp.N(cut, 30)) for cut in inner if lower < cut < upper), upper]
            return float(mpmath.quad(function, edges))
        first, last = int(max(lower, -400)), int(min(upper, 400))
        if upper > last and abs(function(mpmath.mpf(last))) > 1e-20:
            last = 2000
        head = mpmath.fsum(function(mpmath.mpf(k)) for k in range(first, last + 1))
        if upper == last or abs(function(mpmath.mpf(last))) < 1e-20:
            return float(head)

        # The rest by the midpoint rule, whose error falls as the square of where it starts.
        def rest(s):
            return function(mpmath.exp(s)) * mpmath.exp(s)

        edges = [mpmath.log(last + 0.5)]
        while edges[-1] < 35 and abs(rest(edges[-1])) > 1e-14:
            edges.append(edges[-1] * 1.25)
        return float(head + mpmath.quad(rest, edges))


def expectation(family, function, at):
    return total(family, function * family.density, at) / total(family, family.density, at)


def natural(family, at):
    """The point `at`, with the natural parameters of its member."""
    return at | {symbol: eta.subs(at) for symbol, eta in zip(family.natural, family.eta, strict=True)}
