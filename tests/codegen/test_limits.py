"""The ends of a domain: a density at 0 and 1, a probability of zero, a face of the simplex."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import symfam
from symfam.codegen import load_module

pytestmark = pytest.mark.filterwarnings("error")
SHAPES = np.array([[0.5], [1.0], [2.5]])


@pytest.mark.parametrize("options", [{}, {"only": "pdf"}, {"plain": True}])
@pytest.mark.parametrize(
    ("name", "theta", "law"),
    [
        ("beta", (SHAPES, SHAPES[::-1]), stats.beta(SHAPES, SHAPES[::-1])),
        ("gamma", (SHAPES, 2), stats.gamma(SHAPES, scale=0.5)),
        ("chi-squared", (2 * SHAPES,), stats.chi2(2 * SHAPES)),
        ("chi", (SHAPES,), stats.chi(SHAPES)),
        ("weibull", (2, SHAPES), stats.weibull_min(SHAPES, scale=2)),
        ("kumaraswamy", (SHAPES, 1), stats.beta(1, SHAPES)),
        ("rayleigh", (2,), stats.rayleigh(scale=2)),
        ("truncated-exponential", (1, 1), stats.truncexpon(1)),
        ("truncated-normal", (0, 1), stats.halfnorm()),
    ],
)
def test_a_density_has_its_limit_at_an_end(name, theta, law, options, catalog_family):
    x = np.array([-1e-300, 0, 0.25, 1])
    with np.errstate(all="ignore"):
        expected = np.exp(law.logpdf(x))
    assert_allclose(load_module(catalog_family(name).to_numpy(**options)).pdf(x, *theta), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "theta", "certain"),
    [
        ("bernoulli", (0,), 0),
        ("bernoulli", (1,), 1),
        ("binomial", (0, 3), 0),
        ("binomial", (1, 3), 3),
        ("poisson", (0,), 0),
        ("geometric", (1,), 0),
        ("negative-binomial", (1, 2.5), 0),
    ],
)
def test_a_limit_of_counts_is_a_point_mass(name, theta, certain, catalog_family):
    module, x = catalog_family(name).numeric(), np.arange(-1.0, 5)
    with np.errstate(all="ignore"):
        expected = {"pmf": x == certain, "cdf": x >= certain, "sf": x < certain}
        expected |= {f"log{key}": np.log(1.0 * value) for key, value in expected.items()}
        expected["hazard"] = np.where(x <= certain, x == certain, np.nan)
    for function, values in expected.items():
        assert_allclose(getattr(module, function)(x, *theta), values, rtol=1e-12, err_msg=function)
    assert (module.mean(*theta), module.variance(*theta), module.entropy(*theta)) == (certain, 0, 0)
    assert {*module.ppf([1e-9, 0.5, 0.999], *theta), *module.sample(*theta, size=50, rng=0)} == {certain}
    key, other = ("lambda" if name == "poisson" else "p"), (0.5, *theta[1:])
    assert module.kl({key: theta[0]}, {key: 0.5}, *theta[1:]) == pytest.approx(-module.logpmf(certain, *other))
    assert module.kl({key: 0.5}, {key: theta[0]}, *theta[1:]) == np.inf
    assert catalog_family(name).to_scipy()(*theta).pmf(certain) == 1


def test_a_simplex_has_its_faces(catalog_family):
    dirichlet, multinomial = (catalog_family(name).numeric() for name in ("dirichlet", "multinomial"))
    x, alpha = [0, 0.25, 0.75], np.array([[1, 2, 3], [2, 2, 3], [0.5, 2, 3]])
    assert_allclose(dirichlet.pdf(x, alpha), [stats.dirichlet(alpha[0]).pdf(x), 0, np.inf], rtol=1e-12)
    p, law = [2 / 3, 1 / 3, 0], stats.binom(6, 2 / 3)
    assert_allclose(multinomial.pmf([[3, 3, 0], [3, 2, 1]], p, n=6), [law.pmf(3), 0], rtol=1e-12)
    assert_allclose(multinomial.mean(p, n=6), [4, 2, 0])
    assert multinomial.entropy(p, n=6) == pytest.approx(law.entropy(), rel=1e-10)
    assert not multinomial.sample(p, n=6, size=50, rng=0)[:, 2].any()
    assert catalog_family("categorical").numeric().kl({"p": p}, {"p": [1 / 3] * 3}) == pytest.approx(np.log(4) / 3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("beta", ([0, 1, 0.5], [1, 0.5, 2], 1)),
        ("gamma", (0, [1, 2, 0.5], 3)),
        ("weibull", (0, 2, [1, 2, 0.5])),
        ("binomial", ([0, 1, 5], [[0], [1]], 5)),
        ("poisson", ([0, 3], 0)),
        ("dirichlet", ([0, 0.5, 0.5], [[1, 2, 3], [2, 2, 2]])),
        ("multinomial", ([[3, 3, 0], [3, 2, 1]], [0.5, 0.5, 0], None, 6)),
    ],
)
def test_an_end_needs_no_more_digits(name, arguments, catalog_family, monkeypatch):
    module = catalog_family(name).numeric()
    monkeypatch.delattr(module._Accurate, "with_limits")
    assert not np.isnan(module.logpdf(*arguments)).any()


def test_a_declared_end_is_taken_only_if_it_is_closed():
    closed, opened = (
        symfam.derive("r**x * exp(-r) / x!", "x in 0..oo", f"r {sign} 0").numeric() for sign in (">=", ">")
    )
    assert closed.pmf([0, 1], 0).tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"r must be in \(0, oo\)"):
        opened.pmf(0, 0)


@pytest.mark.parametrize("limits", ["{ x = [2] }", "{ y = [0] }", '"x"'])
def test_a_limit_must_be_an_end(limits, tmp_path):
    (spec := tmp_path / "a.toml").write_text(f'density = "exp(-a*x)"\nvariables = "x > 0"\nlimits = {limits}\n')
    with pytest.raises(symfam.InputError, match="limits"):
        symfam.load(spec)


def test_the_tail_between_an_end_and_its_float():
    module = symfam.derive("cos(x)^a", "-pi/2 < x < pi/2", "a > -1").numeric()
    gap = np.cos(np.pi / 2)
    tail = 2 * np.sqrt(gap) / special.beta(0.5, 0.25)
    assert_allclose([module.cdf(-np.pi / 2, -0.5), module.sf(np.pi / 2, -0.5)], tail, rtol=1e-10)
    assert_allclose(module.cdf(np.pi / 2, -0.5), 1 - tail, rtol=1e-10)
    assert_allclose(module.hazard(np.pi / 2, -0.5), 0.5 / gap, rtol=1e-10)


@pytest.mark.parametrize("ends", [(1000, 1001), (10, 11)])
def test_a_window_may_have_ends_whose_logarithms_are_constants(ends, catalog_family):
    window = load_module(catalog_family("log-normal").truncate(str(ends)).to_numpy(only="mean"))
    for mu in (0, 9):  # The window lies in the upper tail, and then in the lower.
        expected = stats.lognorm(2, scale=np.exp(mu)).expect(lb=ends[0], ub=ends[1], conditional=True)
        assert_allclose(window.mean(mu, 2), expected, rtol=1e-9)


def test_a_draw_stays_off_an_end_that_an_earlier_variable_sets():
    module = symfam.derive("x^(a-1) (y-x)^(b-1) exp(-y)", ["x > 0", "y > x"], ["a > 0", "b > 0"]).numeric()
    x, y = module.sample(2, 0.02, size=200, rng=0)
    assert (y > x).all()


def test_a_normalizer_may_hold_a_difference_of_error_functions_of_numbers():
    module = load_module(symfam.derive("exp(a*x)*(1 + exp(-x^2))", "1 < x < 2").to_numpy(only="variance"))
    x, weights = np.polynomial.legendre.leggauss(20)
    x = 1.5 + x / 2
    for a in (0, 0.7):
        expected = np.cov(x, aweights=weights * np.exp(a * x) * (1 + np.exp(-(x**2))), bias=True)
        assert_allclose(module.variance(a), expected, rtol=1e-10)
