"""Kernels from the literature whose normalizers are known, held to mpmath's quadrature and summation."""

import mpmath as mp
import pytest
import sympy as sp

import symfam

LINE, HALF, UNIT, CIRCLE = "x in (-oo, oo)", "x > 0", "0 < x < 1", "-pi < x <= pi"
CUTS = {
    LINE: [-mp.inf, -3, 0, 3, mp.inf],
    HALF: [0, 1, 4, 12, mp.inf],
    UNIT: [0, 0.5, 1],
    CIRCLE: [-mp.pi, 0, mp.pi],
    "0 < x < pi": [0, 1, mp.pi],
    "0 < x < 2*pi": [0, mp.pi, 2 * mp.pi],
    "0 < x < 1/2": [0, 0.5],
    "x > 1": [1, 2, 8, mp.inf],
    "x in 0..oo": range(150),
    "x in 1..oo": range(1, 150),
    "x in 3..oo": range(3, 150),
    "x in 1..7": range(1, 8),
    "x in -oo..oo": range(-40, 40),
}
KERNELS = [
    ("x^(a-1) exp(-b x^2 + c x)", HALF, {"a": 2.5, "b": 1.5, "c": -0.5}),
    ("exp(-a x^4 + b x^2)", LINE, {"a": 0.5, "b": 1.5}),
    ("(1+x^2)^(-m) exp(-v atan(x))", LINE, {"m": 2.5, "v": 1.5}),
    ("sin(x)^a exp(b x)", "0 < x < pi", {"a": 1.5, "b": -0.75}),
    ("x^(a-1) (1+x)^(-c) exp(-s x)", HALF, {"a": 2.5, "c": 1.25, "s": 0.5}),
    ("x^(a-1) (1-x)^(b-1) (1+x/2)^(-c)", UNIT, {"a": 2.5, "b": 3, "c": 1.25}),
    ("x^(a-1) (1-x)^(b-1)", "0 < x < 1/2", {"a": 2.5, "b": 1.5}),
    ("x^(a-1) (1+x)^(-b) (3+x)^(-c)", HALF, {"a": 1.5, "b": 2.25, "c": 1.5}),
    ("x^(s-1)/(exp(x)+1)", HALF, {"s": 2.5}),
    ("x^(s-1)/(2 exp(x)-1)", HALF, {"s": 2.5}),
    ("x^(s-1) exp(-a x)/cosh(x)", HALF, {"s": 2.5, "a": 0.5}),
    ("(1+cos(x))^k", CIRCLE, {"k": 2.5}),
    ("(1+cos(x)/2)^k", "0 < x < 2*pi", {"k": 2.5}),
    ("exp(-x^2/2 + t x) Phi(x)", LINE, {"t": 0.75}),
    ("(1-x) (x (2-x))^(a-1)", UNIT, {"a": 2.5}),
    ("exp(-a x^3 + b x)", HALF, {"a": 0.5, "b": 1.25}),
    ("exp(-x^3 + b x)/sqrt(x)", HALF, {"b": 1.25}),
    ("exp(-x^4 + b x)", HALF, {"b": -1.25}),
    ("x^(a-1) airyai(x)", HALF, {"a": 2.5}),
    ("x^(a-1) exp(-b x) besselk(1, x)", HALF, {"a": 3.5, "b": 0.5}),
    ("exp(-b x) besseli(1, x)/x", HALF, {"b": 1.75}),
    ("x^(a-1) exp(-b x^2) erf(x)", HALF, {"a": 2.5, "b": 0.5}),
    ("x^(a-1) uppergamma(1/3, x)", HALF, {"a": 2.5}),
    ("exp(a x - b x^2)", "x in -oo..oo", {"a": 0.75, "b": 0.5}),
    ("x^(x-1) t^x/x!", "x in 1..oo", {"t": 0.125}),
    ("(x+3)^(x-1) t^x/x!", "x in 0..oo", {"t": 0.125}),
    ("x^x t^x/x!", "x in 1..oo", {"t": 0.125}),
    ("bell(x) t^x/x!", "x in 0..oo", {"t": 0.75}),
    ("catalan(x) t^x", "x in 0..oo", {"t": 0.125}),
    ("stirling1(7, x) t^x", "x in 1..7", {"t": 1.5}),
    ("stirling1(x, 3) t^x/x!", "x in 3..oo", {"t": 0.5}),
    ("stirling2(x, 3) t^x/x!", "x in 3..oo", {"t": 1.5}),
    ("besseli(x, 2) t^x", "x in -oo..oo", {"t": 1.5}),
]


def at(expr, values):
    return expr.subs({s: sp.Rational(values[s.name]) for s in expr.free_symbols if s.name in values})


def test_a_shifted_kernel_has_its_center_as_its_mean():
    assert symfam.derive("exp(-a abs(x - 2)^3)", LINE, "a > 0").mean == 2


def total(expr, x, cuts):
    function = sp.lambdify(x, expr, "mpmath")
    if isinstance(cuts, range):
        return mp.fsum(map(function, map(mp.mpf, cuts)))
    return mp.quad(lambda t: value if mp.isfinite(value := function(t)) else 0, cuts)


@pytest.mark.parametrize(("kernel", "domain", "values"), KERNELS, ids=[kernel for kernel, *_ in KERNELS])
def test_the_normalizer_and_its_slope_are_closed_and_right(kernel, domain, values):
    family = symfam.derive(kernel, domain, list(values))
    assert not family.A.has(sp.Integral, sp.Sum)
    (x,), density = family.variables, at(family.density, values)
    mass = total(density, x, CUTS[domain])
    assert float(at(family.log_mass, values)) == pytest.approx(float(mp.log(mass)), rel=1e-7)
    for statistic, mean in zip(family.T, family.in_parameters(family.mean_T), strict=True):
        expected = total(statistic * density, x, CUTS[domain]) / mass
        assert float(at(mean, values)) == pytest.approx(float(expected), rel=1e-6)


@pytest.mark.parametrize(
    ("kernel", "first", "constant", "term"),
    [
        ("binomial(-a, x) (-t)^x", 0, "a > 0", lambda k: mp.binomial(-0.75, k) * (-1) ** k),
        ("(-1)^(x + 1) binomial(a, x) t^x", 1, "0 < a < 1", lambda k: abs(mp.binomial(0.75, k))),
        ("(-1)^x ff(1 + a, x) t^x/x!", 2, "0 < a < 1", lambda k: abs(mp.binomial(1.75, k))),
        ("-rf(-a, x) t^x/x!", 1, "0 < a < 1", lambda k: -mp.rf(-0.75, k) / mp.factorial(k)),
    ],
)
def test_a_falling_product_may_run_into_the_negative_numbers(kernel, first, constant, term):
    family = symfam.derive(kernel, f"x in {first}..oo", "t > 0", constants=constant)
    assert not family.unproved
    assert not any(power.base == -1 for power in family.pdf.atoms(sp.Pow))
    mass = mp.fsum(term(k) / mp.mpf(4) ** k for k in range(first, 40))
    assert float(at(family.log_mass, {"a": 0.75, "t": 0.25})) == pytest.approx(float(mp.log(mass)), rel=1e-12)
