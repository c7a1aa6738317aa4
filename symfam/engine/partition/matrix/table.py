"""The table of integrals over arrays. A row takes a log-kernel and integrates one variable out of it, if it can.

The coefficients may hold the other variables, so a joint family needs no row of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.core.function import Application
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.bilinear import Blocks, Sides
from symfam.algebra.matrix.calculus import gradient, sandwiches
from symfam.algebra.matrix.conditions import Above, Definite
from symfam.algebra.matrix.domains import Complex, Correlation, Counts, PositiveDefinite, Simplex, Sphere, Symmetric
from symfam.algebra.matrix.expansion import simplified, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    SCALAR,
    Diag,
    Eye,
    LogDet,
    Ones,
    Triangle,
    Window,
    is_column,
    is_definite,
    is_matrix,
    is_scalar,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    appended,
    conj,
    cumsum,
    definite_logdet,
    diag,
    diagonal,
    dot,
    eye,
    fill,
    head,
    inner,
    inverse,
    last,
    ones,
    outer,
    split,
    substitute,
    total,
    transposed,
)
from symfam.algebra.matrix.special import bessel_ratio, log_bessel, multigammaln, multipolygamma
from symfam.algebra.matrix.stick_breaking import sticks
from symfam.algebra.steps import Statement, say
from symfam.records.derivation import ArrayLaw, ChangeOfVariable, EntryLaw

_SHAPE = sp.Dummy("a", real=True)


@dataclass(frozen=True)
class Integrand:
    """exp(kernel), as a function of `x`. `space` holds the constants and the variables that are left.

    `declared` has every symbol of the density, since a new variable will stand beside those in moments and draws.
    """

    kernel: sp.Expr
    x: sp.Symbol
    space: Space
    declared: Sequence[sp.Symbol] = ()

    @property
    def domain(self) -> object:
        return self.space[self.x]

    def coefficients(self, *statistics: sp.Expr) -> Blocks | None:
        return Sides(frozenset({self.x}), frozenset()).fold(self.kernel, statistics)


@dataclass(frozen=True)
class Elimination:
    """A variable integrated out by a `rule`. Under the `conditions`, `log_integral` is what is left of the kernel."""

    variable: sp.Symbol
    law: ArrayLaw | EntryLaw | ChangeOfVariable | None
    rule: Statement
    log_integral: sp.Expr
    conditions: tuple[Boolean, ...] = ()


def _divergent(x: sp.Symbol) -> Elimination:
    return Elimination(x, None, say("Nothing makes the kernel fall off."), sp.oo, (sp.false,))


def positive(expr: sp.Expr) -> Boolean:
    """That each entry is positive, less the factors that are so anyway."""
    factors = sp.Mul.make_args(sp.factor_terms(expr))
    scalar, array = split(sp.Mul(*(-1 if f.is_negative else f for f in factors if not f.is_positive)))
    expr = scalar if isinstance(array, Ones) else scalar * array
    sign, bare = expr.as_coeff_Mul()
    if isinstance(bare, sp.log) and bare.args[0].is_positive:
        expr = sign * (bare.args[0] - 1)
    constant, moving = expr.as_coeff_Add()
    if moving.could_extract_minus_sign():
        return sp.Lt(-moving, constant) if is_scalar(expr) else Above(constant, -moving)
    return (sp.Gt if is_scalar(expr) else Above)(moving, -constant)


def definite(matrix: sp.Expr) -> Boolean:
    scalar, array = split(matrix)
    if array == 1 or is_definite(array):
        return positive(scalar)
    if isinstance(array, Diag):
        return positive(scalar * array.args[0])
    if all(isinstance(split(term)[1], Diag | Eye) for term in terms(array)):
        return positive(scalar * diagonal(array))
    return Definite(
        sp.Mul(*(-1 if f.is_negative else f for f in sp.Mul.make_args(scalar) if not f.is_positive)) * array
    )


def _linear_and_constant(integrand: Integrand) -> tuple[sp.Expr, sp.Expr] | None:
    """The gradient of a quadratic kernel, as its part that is linear in x and its value at zero."""
    x = integrand.x
    # A step has no slope, so the gradient alone would not show it.
    if any(call.has(x) and not isinstance(call, sp.conjugate) for call in integrand.kernel.atoms(Application)):
        return None
    moving, still = sp.sift(terms(simplified(gradient(integrand.kernel, x))), lambda term: term.has(x), binary=True)
    linear = fill(sp.Add(*moving), shape_of(x))
    if simplified(substitute(linear, {x: -2 * x}) + 2 * linear) != 0:
        return None
    return linear, fill(sp.Add(*still), shape_of(x))


def gaussian(integrand: Integrand) -> Elimination | None:
    """The kernel has gradient b - L X R. A complex entry counts as two real ones."""
    x, domain = integrand.x, integrand.domain
    if not (isinstance(domain, Complex) or getattr(domain, "entry", None) == Reals()):
        return None
    if not (parts := _linear_and_constant(integrand)) or len(pairs := sandwiches(-parts[0], x) or []) != 1:
        return None
    left, right = (simplified(fill(side, shape_of(eye(n)))) for side, n in zip(pairs[0], shape_of(x), strict=True))
    if left == 0:
        return _divergent(x)
    if not is_definite(right) and right != 1:
        scalar, left = split(left)
        right *= scalar
        if not is_definite(left):
            return None
    (rows, columns), half = shape_of(x), ONE if domain.complex else sp.S.Half  # type: ignore[attr-defined]
    mean = fill(simplified(dot(inverse(left), parts[1], inverse(right))), shape_of(x))
    volume = rows * columns * sp.log(2 * sp.pi) - columns * definite_logdet(left) - rows * definite_logdet(right)
    log_integral = substitute(integrand.kernel, {x: 0}) + inner(parts[1], mean) / 2 + half * volume
    covariance = 2 * half * inverse(left)
    variance = outer(diagonal(covariance), diagonal(inverse(right))) if is_matrix(x) else covariance
    means = {x: mean} | ({x * conj(x): variance + mean * conj(mean)} if is_matrix(x) else {})
    if is_column(x) and x.is_real:
        grown = sp.exp(mean + diagonal(covariance) / 2)
        means |= {sp.exp(x): grown, outer(sp.exp(x), sp.exp(x)): outer(grown, grown) * sp.exp(covariance)}
    rule = say("Complete the square in {}, and take the Gaussian integral.", x)
    law = ArrayLaw("normal", (mean, left, right), means, variance)
    return Elimination(x, law, rule, log_integral, (definite(left), definite(right)))


def improper_gaussian(integrand: Integrand) -> Elimination | None:
    """One complex number, with a term in its square."""
    z = integrand.x
    if integrand.domain != Complex(SCALAR) or not (found := integrand.coefficients(z, z * conj(z), z**2)):
        return None
    b, q, r = found[z], -found[z * conj(z)], found[z**2]
    gap = q**2 - r * conj(r)
    mean, variance, pseudo = (q * b + r * conj(b)) / (2 * gap), q / gap, r / gap
    log_integral = found[ONE] + sp.log(sp.pi) - sp.log(gap) / 2 + inner(b, mean) / 2
    means = {z: mean, z**2: pseudo + mean**2, z * conj(z): variance + mean * conj(mean)}
    rule = say("Complete the square in the real and imaginary parts of {}.", z)
    law = ArrayLaw("improper_normal", (mean, variance, pseudo), means, variance)
    return Elimination(z, law, rule, log_integral, (positive(q), positive(gap)))


def finite_if(margin: sp.Expr, value: sp.Expr) -> sp.Expr:
    return sp.Piecewise((value, margin > 0), (sp.oo, True))


def wishart(integrand: Integrand) -> Elimination | None:
    """The multivariate gamma integral, in X or in its inverse. An entry off the diagonal has `parts` real parts."""
    X, domain = integrand.x, integrand.domain
    if not isinstance(domain, PositiveDefinite):
        return None
    d, parts = domain.shape[0], 1 + domain.complex
    least = parts * (d - 1) / 2
    for sign, W in ((1, X), (-1, inverse(X))):
        if found := integrand.coefficients(W, LogDet(X)):
            a, rate = simplified(sign * (found[LogDet(X)] + least + 1)), -found[W]
            if rate == 0:
                return _divergent(X)
            scale, gap, log_gamma = inverse(rate), 2 * (a - least - 1) / parts, _log_multigamma(d, domain.complex)
            means = {
                W: a * scale,
                inverse(W): 2 * finite_if(gap, 1 / gap) * rate / parts,
                LogDet(X): sign * (substitute(gradient(log_gamma, _SHAPE), {_SHAPE: a}) - definite_logdet(rate)),
            }
            crossed = outer(*[diagonal(scale if sign > 0 else rate)] * 2)
            if sign > 0:
                variance = a * crossed if domain.complex else a * (scale**2 + crossed) / 2
            elif domain.complex:
                variance = finite_if(gap - 1, 1 / (gap**2 * (gap**2 - 1))) * (rate * conj(rate) + gap * crossed)
            else:
                spread = (gap + 2) * rate**2 + gap * crossed
                variance = 4 * finite_if(gap - 2, 1 / ((gap + 1) * gap**2 * (gap - 2))) * spread
            log_integral = found[ONE] + substitute(log_gamma, {_SHAPE: a}) - a * definite_logdet(rate)
            rule = say("The integral in {} is the multivariate gamma integral.", W)
            conditions = (positive(simplified(a - least)), definite(rate))
            law = ArrayLaw("wishart" if sign > 0 else "inverse_wishart", (a, rate), means, variance)
            return Elimination(X, law, rule, log_integral, conditions)
    return None


def _log_multigamma(d: sp.Expr, is_complex: bool) -> sp.Expr:
    if not is_complex:
        return multigammaln(_SHAPE, d)
    return d * (d - 1) / 2 * sp.log(sp.pi) + total(sp.loggamma(_SHAPE + 1 - cumsum(ones((d, ONE)))))


def correlations(integrand: Integrand) -> Elimination | None:
    """A Wishart matrix with a unit rate is its correlations, scaled by independent gamma variables."""
    R, domain = integrand.x, integrand.domain
    if not isinstance(domain, Correlation) or not (found := integrand.coefficients(LogDet(R))):
        return None
    d = domain.shape[0]
    a = simplified(found[LogDet(R)] + (d + 1) / 2)
    means = {R: eye(d), LogDet(R): multipolygamma(0, a, d) - d * sp.digamma(a)}
    law = ArrayLaw("correlations", (a,), means, (ones((d, d)) - eye(d)) / (2 * a))
    rule = say("The integral in {} is the multivariate gamma integral, over a gamma integral for each scale.", R)
    log_integral = found[ONE] + multigammaln(a, d) - d * sp.loggamma(a)
    return Elimination(R, law, rule, log_integral, (positive(simplified(a - (d - 1) / 2)),))


def symmetric_gaussian(integrand: Integrand) -> Elimination | None:
    """The entries on and above the diagonal are independent, and each above it stands for two."""
    X, domain = integrand.x, integrand.domain
    if not isinstance(domain, Symmetric) or not (found := integrand.coefficients(X, square := total(X**2))):
        return None
    if (precision := -2 * found[square]) == 0:
        return _divergent(X)
    d, mean = domain.shape[0], fill(found[X] / precision, X.shape)
    volume = domain.size * sp.log(sp.pi / precision) + d * sp.log(2)
    law = ArrayLaw("symmetric_normal", (mean, precision), {X: mean}, (ones((d, d)) + eye(d)) / (2 * precision))
    rule = say("Complete the square in each entry of {}, and take the Gaussian integrals.", X)
    return Elimination(X, law, rule, found[ONE] + inner(found[X], mean) / 2 + volume / 2, (positive(precision),))


def dirichlet(integrand: Integrand) -> Elimination | None:
    x = integrand.x
    if not isinstance(integrand.domain, Simplex) or not (found := integrand.coefficients(sp.log(x))):
        return None
    a = fill(simplified(found[sp.log(x)] + 1), x.shape)
    sums = simplified(total(a) if is_column(x) else dot(a, ones((x.shape[1], ONE))))
    each = sums if is_column(x) else dot(sums, ones((ONE, x.shape[1])))
    mean = a / each
    variance = (diag(mean) - outer(mean, mean) if is_column(x) else mean * (1 - mean)) / (each + 1)
    means = {x: mean, sp.log(x): sp.digamma(a) - sp.digamma(each)}
    log_integral = found[ONE] + total(_mapped(sp.loggamma, a)) - total(_mapped(sp.loggamma, sums))
    rule = say("The integral in {} is the multivariate beta integral.", x)
    return Elimination(x, ArrayLaw("dirichlet", (a,), means, variance), rule, log_integral, (positive(a),))


def _mapped(function: Callable[[sp.Expr], sp.Expr], array: sp.Expr) -> sp.Expr:
    scalar, bare = split(array)
    return fill(function(scalar if isinstance(bare, Ones) else array), shape_of(array))


def stick_breaking(integrand: Integrand) -> Elimination | None:
    """In the shares v the simplex is a cube, and the integral a product of beta integrals."""
    x = integrand.x
    if not isinstance(integrand.domain, Simplex) or not (broken := sticks(x, integrand.kernel)):
        return None
    kernel = substitute(integrand.kernel, broken.into) + total(broken.before)
    pair = broken.taken, broken.left
    if kernel.has(x) or not (found := Sides(frozenset(pair), frozenset()).fold(kernel, pair)):
        return None
    a, b = (fill(simplified(found[share] + 1), shape_of(share)) for share in pair)

    def earlier(factors: sp.Expr) -> sp.Expr:
        """The product of the factors of the earlier entries, for every entry."""
        return appended(sp.exp(cumsum(sp.log(factors)) - sp.log(factors)), sp.exp(total(sp.log(factors))))

    n = a + b
    mean, lead = appended(a / n, ONE) * earlier(b / n), earlier((b + 1) / (n + 1))
    # For i < j, E[x_i x_j] = mean_j lead_i a_i/(n_i + 1); and E[x_i^2] = mean_i lead_i (a_i + 1)/(n_i + 1).
    below = (Triangle(x.shape[0]) - eye(x.shape[0])) * outer(mean, lead * appended(a / (n + 1), sp.S.Zero))
    variance = below + transposed(below) + diag(mean * lead * appended((a + 1) / (n + 1), ONE)) - outer(mean, mean)
    taken, left = (sp.digamma(shape) - sp.digamma(n) for shape in (a, b))
    means = {log: substitute(value, dict(zip(pair, (taken, left), strict=True))) for log, value in broken.into.items()}
    log_integral = found[ONE] + total(sp.loggamma(a) + sp.loggamma(b) - sp.loggamma(n))
    rule = say("Each entry of {} takes a share of what is left, and each share gives a beta integral.", x)
    law = ArrayLaw("sticks", (a, b), means | {x: mean}, variance)
    return Elimination(x, law, rule, log_integral, (positive(a), positive(b)))


def multinomial(integrand: Integrand) -> Elimination | None:
    x, domain = integrand.x, integrand.domain
    if not isinstance(domain, Counts) or not is_column(x):
        return None
    n, factorials = domain.total, total(sp.loggamma(x + 1))
    square = outer(x, x)
    if not (found := integrand.coefficients(x, factorials, square)):
        return None
    if n != 1 and (found[factorials], found[square]) != (-1, 0):
        return None
    # Of a single count, each factorial is 1 and the square is diag(x).
    c = fill(simplified(found[x] + diagonal(found[square])), x.shape)
    if c.has(Window):
        most, final = (_mapped(sp.exp, simplified(part(c))) for part in (head, last))
        weights, mass = appended(fill(most, shape_of(head(x))), final), total(fill(most, shape_of(head(x)))) + final
    else:
        weights, mass = _mapped(sp.exp, c), total(_mapped(sp.exp, c))
    p = weights / mass
    log_integral = found[ONE] + n * sp.log(mass) - sp.loggamma(n + 1)
    rule = say("Sum over {} by the multinomial theorem.", x)
    return Elimination(x, ArrayLaw("multinomial", (n, p), {x: n * p}, n * (diag(p) - outer(p, p))), rule, log_integral)


def multinomial_rows(integrand: Integrand) -> Elimination | None:
    X, domain = integrand.x, integrand.domain
    if not isinstance(domain, Counts) or is_column(X):
        return None
    n, factorials, (rows, columns) = domain.total, total(sp.loggamma(X + 1)), X.shape
    if not (found := integrand.coefficients(X, factorials)) or (n != 1 and found[factorials] != -1):
        return None
    weights = _mapped(sp.exp, fill(found[X], X.shape))
    mass = dot(weights, ones((columns, ONE)))
    p = weights / dot(mass, ones((ONE, columns)))
    log_integral = found[ONE] + n * total(_mapped(sp.log, mass)) - rows * sp.loggamma(n + 1)
    rule = say("Sum over each row of {} by the multinomial theorem.", X)
    return Elimination(X, ArrayLaw("multinomial", (n, p), {X: n * p}, n * p * (1 - p)), rule, log_integral)


def sphere(integrand: Integrand) -> Elimination | None:
    x, domain = integrand.x, integrand.domain
    if not isinstance(domain, Sphere) or not (found := integrand.coefficients(x)):
        return None
    b, half = fill(found[x], x.shape), (domain.size + 1) / 2
    square = simplified(total(b * conj(b)))
    ratio = bessel_ratio(half - 1, square)
    variance = ratio * ((1 + domain.complex) * eye(x.shape[0]) + (bessel_ratio(half, square) - ratio) * outer(b, b))
    log_integral = found[ONE] + half * sp.log(2 * sp.pi) + log_bessel(half - 1, square)
    rule = say("Over the sphere, {} gives Poisson's integral for the Bessel function.", x)
    return Elimination(x, ArrayLaw("sphere", (b,), {x: ratio * b}, variance), rule, log_integral)


ROWS: Sequence[Callable[[Integrand], Elimination | None]] = (
    gaussian,
    improper_gaussian,
    symmetric_gaussian,
    wishart,
    correlations,
    stick_breaking,
    dirichlet,
    multinomial,
    multinomial_rows,
    sphere,
)
