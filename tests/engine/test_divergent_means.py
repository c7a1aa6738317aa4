"""Which infinity a mean is, where several ends or terms could decide it. The answers are those of power laws."""

import mpmath as mp
import pytest
import sympy as sp

import symfam


def value(formula, **at):
    return formula.subs({symbol: sp.Rational(at[symbol.name]) for symbol in formula.free_symbols}).evalf()


@pytest.mark.parametrize(
    ("a", "b", "exact"), [(2, 0.5, sp.oo), (0.5, 2, -sp.oo), (0.5, 0.5, sp.nan), (3, 2, sp.Float(2))]
)
def test_the_end_that_diverges_gives_the_sign(a, b, exact):
    beta_prime = symfam.derive("x^(a-1) (1+x)^(-a-b)", "x > 0", ["a > 0", "b > 0"])
    found = value(beta_prime.expectation("x - 1/x"), a=a, b=b)
    assert found == exact or abs(found - exact) < 1e-12


@pytest.mark.parametrize(("function", "exact"), [("x^2 - 5 x", sp.oo), ("x - x^2", -sp.oo), ("c x^2", -sp.oo)])
def test_the_heaviest_term_gives_the_sign(function, exact):
    assert value(symfam.derive("x^(-a-1)", "x > 1", "a > 0").expectation(function), a=0.5, c=-1) == exact


def test_infinite_terms_that_cancel():
    mean = symfam.derive("x^(-a-1)", "x > 1", "a > 0").expectation("sqrt(x^2 + 1) - x")
    exact = mp.quad(lambda x: x**-1.5 / 2 / (mp.sqrt(x**2 + 1) + x), [1, 10, mp.inf])
    assert float(value(mean, a=0.5)) == pytest.approx(float(exact))


def test_a_weight_of_zero_silences_an_infinite_term():
    mean = symfam.derive("x^(-a-1)", "x > 1", "a > 0").expectation("c x^2 + log(x)")
    assert float(value(mean, a=0.5, c=0)) == pytest.approx(2)


def test_a_parameter_inside_the_function():
    mean = symfam.derive("exp(-a x)", "x > 0", "a > 0").expectation("exp(-a x)")
    assert float(value(mean, a=3)) == pytest.approx(0.5)


def test_a_factor_of_one_sign_keeps_the_sign_of_the_other():
    pair = symfam.derive("x^c exp(-x + b k)/k!", ["x > 0", "k in 0..oo"], ["c > -1", "b"])
    assert value(pair.expectation("k log(x)/x"), c=0, b=1) == -sp.oo


@pytest.mark.parametrize(
    ("source", "function", "member"),
    [
        (("exp(-x + a k)/k!", ["x > 0", "k in 0..oo"], "a"), "(k - 1)/x", {"a": 0}),
        (("exp(-x - y - a/x)", ["x > 0", "y > 0"], "a >= 0"), "1/x - 1/y", {"a": 0}),
        (("x^a y^b", ["0 < x < 1", "0 < y < 1"], ["a > -1", "b > -1"]), "1/x - (1 - y)^-2", {"a": 0, "b": 0}),
    ],
)
def test_one_infinity_does_not_swallow_another(source, function, member):
    mean = symfam.derive(*source).expectation(function)
    found = mean.subs({symbol: member[symbol.name] for symbol in mean.free_symbols})
    assert found is sp.nan or found.has(sp.Integral)


def test_a_joint_mean_where_its_formula_has_a_pole():
    mean = symfam.derive("y^a", ["0 < x < 1", "0 < y < 1"], "a > -1").expectation("exp(-x y)")
    assert float(value(mean, a=0)) == pytest.approx(float(mp.euler + mp.e1(1)))


def test_a_constant_decides_whether_the_support_holds_a_pole():
    pareto = symfam.derive("x^(-a-1)", "x > m", "a > 0", "m > 0")
    odd = pareto.expectation("1/log(x)")
    assert [value(odd, a=3, m=m) for m in (0.5, 1)] == [sp.nan, sp.oo]
    assert float(value(odd, a=3, m=2)) == pytest.approx(float(mp.quad(lambda x: 24 / x**4 / mp.log(x), [2, mp.inf])))
    excess = pareto.expectation("max(x - c, 0)")
    assert [float(value(excess, a=3, m=2, c=c)) for c in (-1, 2, 4)] == [4, 1, 0.25]
    assert value(excess, a=0.5, m=2, c=4) == sp.oo


def test_a_far_threshold_keeps_its_digits(catalog_family):
    """The mean excess of a log-normal is a difference of two tails. Floats are substituted as they are."""
    excess = catalog_family("log-normal").expectation("max(x - c, 0)")
    at = {"mu": 0.0, "sigma": 0.25, "c": 20.0}
    with mp.workdps(30):
        exact = mp.exp(mp.mpf(1) / 32) * mp.ncdf(0.25 - 4 * mp.log(20)) - 20 * mp.ncdf(-4 * mp.log(20))
    assert not excess.has(sp.Integral)
    assert abs(excess.subs({symbol: at[symbol.name] for symbol in excess.free_symbols}).evalf() / exact - 1) < 1e-12


def test_a_fixed_far_threshold_keeps_its_digits(catalog_family):
    normal = catalog_family("normal")
    excess = normal.expectation("max(x - 30, 0)").subs(dict(zip(normal.parameters, (0.0, 1.0), strict=True)))
    with mp.workdps(30):
        assert abs(excess.evalf() / (mp.npdf(30) - 30 * mp.ncdf(-30)) - 1) < 1e-12


def test_a_cotangent_changes_sign_between_its_poles():
    mean = symfam.derive("sin(x)^a", "0 < x < pi", "a in real").expectation("x cot(x)")
    assert float(value(mean, a=1)) == pytest.approx(-1)  # Half the integral of x cos x.
    assert value(mean, a=-0.5) == -sp.oo


def test_a_normal_whose_mean_holds_a_heavy_scale():
    """The skewed t: given an inverse gamma s, the mean is m s and the variance s. At m = 0 it is Student's."""
    skewed = symfam.derive("s^(-a - 3/2) exp(-1/s - (w - m s)^2/(2 s))", ["w in R", "s > 0"], ["a > 0", "m in R"])
    means = [value(skewed.mean[0], a=a, m=m) for a, m in ((0.75, 1), (0.25, -1), (0.75, 0), (0.25, 0))]
    assert means == [sp.oo, -sp.oo, 0, sp.nan]
    assert [value(skewed.variance[0, 0], a=1.5, m=m) for m in (0, 1)] == [sp.Float(2), sp.oo]
    assert [value(skewed.variance[0, 1], a=a, m=-1) for a in (0.75, 1.5, 3)] == [sp.nan, -sp.oo, sp.Float(-0.25)]
    # The score of m is w - m s, whose variance is the mean of s, though neither of its terms need have one.
    assert [float(value(skewed.fisher[1, 1], a=a, m=-2)) for a in (0.75, 1.5, 3)] == [float("inf"), 2, 0.5]
    # So the divergence to another m is (k - m)^2/2 times the mean of s.
    kl = skewed.kl({"m": "k"})
    assert [value(kl, a=0.75, m=1, k=k) for k in (2, 0.5, -1, 1)] == [sp.oo, sp.oo, sp.oo, 0]
    assert float(value(kl, a=3, m=1, k=3)) == 1


def test_no_covariance_without_a_mean(catalog_family):
    """The normal variable is Student's, with 2 alpha degrees of freedom."""
    covariance = catalog_family("normal-gamma").variance[0, 1]
    assert [value(covariance, alpha=alpha) for alpha in (0.25, 0.75)] == [sp.nan, 0]


def test_each_entry_of_a_normal_vector_follows_its_share_of_a_heavy_scale():
    density, known = "s^(-a - 1) exp(-1/s - (w - c - s m) @ (w - c - s m)/2)", ["m in R^d", "c in R^d"]
    mean = symfam.derive(density, ["w in R^d", "s > 0"], "a > 0", known).numeric().mean
    assert mean(0.5, [1, -2, 0], [3, 4, 5])[0].tolist() == [float("inf"), -float("inf"), 5]
    assert mean(3, [1, -2, 0], [3, 4, 5])[0] == pytest.approx([3.5, 3, 5])


def test_a_heavy_scale_that_a_zero_slope_keeps_out_of_a_normal():
    """w is m s plus a standard normal, and s is inverse gamma, with mean 1/2 and variance 1/4 at a = 3."""
    family = symfam.derive("s^(-a - 1) exp(-1/s - (w - m s)^2/2)", ["w in R", "s > 0"], ["a > 0", "m in R"])
    members = ((0.5, 0), (1.5, 2), (3, 2))
    assert [float(value(family.mean[0], a=a, m=m)) for a, m in members] == [0, 4, 1]
    assert [float(value(family.variance[0, 0], a=a, m=m)) for a, m in members] == [1, float("inf"), 2]
    assert [value(family.mean[0], a=0.5, m=m) for m in (-2, 1)] == [-sp.oo, sp.oo]
