"""Cross entropy, Renyi's divergence and the log-kernel, against integrals of the density."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import symfam
from symfam.runtime.arguments.divergences import _cross_entropy_by_kl

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "p", "q", "c"),
    [
        ("gamma", {"alpha": 2.5, "beta": 3}, {"alpha": 1.5, "beta": 1}, {}),
        ("continuous-bernoulli", {"lambda_": 0.25}, {"lambda_": 0.75}, {}),
        ("binomial", {"p": 0.3}, {"p": 0.6}, {"n": 7}),
        ("conway-maxwell-poisson", {"lambda_": 2, "nu": 1.2}, {"lambda_": 3, "nu": 0.8}, {}),
    ],
)
def test_divergences_are_their_integrals(name, p, q, c, catalog_family):
    module = catalog_family(name).numeric()

    def total(function):
        def at(x):
            return function(module.logpdf(x, **p, **c), module.logpdf(x, **q, **c))

        last = min(module.ppf(1, **p, **c), 80)
        return at(np.arange(last + 1)).sum() if hasattr(module, "pmf") else integrate.quad(at, 0, last, epsrel=1e-12)[0]

    assert module.cross_entropy(p, q, **c) == pytest.approx(total(lambda a, b: -np.exp(a) * b), rel=1e-9)
    expected = [np.log(total(lambda a, b, k=k: np.exp(k * a + (1 - k) * b))) / (k - 1) for k in (0.5, 2)]
    np.testing.assert_allclose(module.renyi(p, q, [0.5, 2], **c), expected, rtol=1e-9)
    np.testing.assert_allclose(module.renyi(p, q, [1, 1 + 1e-12], **c), module.kl(p, q, **c), rtol=1e-9)
    eta = module.to_natural(**p, **c)
    assert module.log_kernel(1, **p, **c) - module.log_partition(eta, **c) == pytest.approx(module.logpdf(1, **p, **c))


@pytest.mark.parametrize("a", [1e-12, 1e-20, 1e-200])
def test_rounding_does_not_decide_whether_renyi_is_finite(a, catalog_family):
    """-log X is exponential, with the rate a."""
    found = catalog_family("beta").numeric().renyi({"alpha": a, "beta": 1}, {"alpha": [1.5 * a, 2 * a], "beta": 1}, 2)
    np.testing.assert_allclose(found, [np.log(4 / 3), np.inf], rtol=1e-10)


def test_renyi_refuses_members_that_eta_does_not_hold(catalog_family):
    dirichlet = catalog_family("dirichlet").numeric()
    assert dirichlet.renyi({"alpha": [0.01, 1]}, {"alpha": [0.015, 1]}, 2) == pytest.approx(np.log(4 / 3), rel=1e-10)
    with pytest.raises(ArithmeticError, match="do not hold these members"):
        dirichlet.renyi({"alpha": [1e-12, 1]}, {"alpha": [1.5e-12, 1]}, 2)


def test_renyi_of_close_members_of_vectors_and_beyond_the_natural_space(catalog_family):
    normal, vectors = (catalog_family(name).numeric() for name in ("normal", "multivariate-normal"))
    close = normal.renyi({"mu": 1e6, "sigma": 2}, {"mu": 1e6 + 2**-20, "sigma": 2}, 3)
    assert close == pytest.approx(3 * 2**-40 / 8, rel=1e-10, abs=0)
    assert normal.renyi({"mu": 0, "sigma": 2}, {"mu": 0, "sigma": 1}, 2) == np.inf
    p, q = {"mu": [1, 2], "Sigma": np.diag([4.0, 1])}, {"mu": [0, 0], "Sigma": np.eye(2)}
    apart = [normal.renyi({"mu": m, "sigma": s}, {"mu": 0, "sigma": 1}, [0.3, 2]) for m, s in ((1, 2), (2, 1))]
    np.testing.assert_allclose(vectors.renyi(p, q, [0.3, 2]), np.sum(apart, axis=0), rtol=1e-12)
    assert vectors.cross_entropy(q, q) == pytest.approx(stats.multivariate_normal(q["mu"]).entropy())
    with pytest.raises(ValueError, match="order must not be negative"):
        vectors.renyi(p, q, -1)


@pytest.mark.parametrize("q", [(0.1, 998), (1e-3, 1000), (1e-5, 900), (24.9, 1000.4)])
def test_a_divergence_from_a_member_with_mass_where_the_first_has_none(q):
    module = symfam.derive("exp(-a (x - m)^2)", "x in -oo..oo", ["a > 0", "m in R"]).numeric()
    first, second = (special.log_softmax(-a * (np.arange(-2000, 4000) - m) ** 2) for a, m in ((25, 1000.4), q))
    found = module.kl({"a": 25, "m": 1000.4}, {"a": q[0], "m": q[1]})
    assert found == pytest.approx(np.exp(first) @ (first - second), rel=1e-8, abs=1e-9)


def test_divergences_and_information_of_mass_far_from_zero():
    module = symfam.derive("exp(-a (x - m - c)^2)", "x in -oo..oo", ["a > 0", "m in R"], "c in R").numeric()
    m = np.array([0.25, 1e6 + 0.25, 1e8 + 0.25])
    gap, p, q = np.arange(-30, 30) - 0.25, {"a": 2.3, "m": m}, {"a": 0.7, "m": m - 1.5}
    first, second = special.log_softmax(-2.3 * gap**2), special.log_softmax(-0.7 * (gap + 1.5) ** 2)
    assert module.kl(p, q, c=1) == pytest.approx(np.exp(first) @ (first - second), rel=1e-9)
    assert module.renyi(p, q, 0.5, c=1) == pytest.approx(-2 * special.logsumexp((first + second) / 2), rel=1e-9)
    information = np.cov([-(gap**2), 4.6 * gap], aweights=np.exp(first), ddof=0)
    assert module.fisher(**p, c=1) == pytest.approx(np.array([information] * 3), rel=1e-9)
    assert module.fisher(2.3, 1e6 + 0.25, c=1) == pytest.approx(information, rel=1e-9)


def test_renyi_where_the_two_members_cancel_in_a_tail():
    """A Gompertz variable is a map of an exponential one of rate a."""
    module = symfam.model("exp(b x - a (exp(b x) - 1)/b)", "x > 0", ["a > 0", "b > 0"]).numeric()
    found = module.renyi({"a": 1, "b": 1}, {"a": [1.5, 2 - 2**-30, 2, 3], "b": 1}, 2)
    np.testing.assert_allclose(found, [-np.log(0.75), -np.log((2 - 2**-30) * 2**-30), np.inf, np.inf], rtol=1e-9)
    module = symfam.model("x^(c - 1)/(1 + x^c)^(k + 1)", "x > 0", ["c > 0", "k > 0"]).numeric()
    found = module.renyi({"c": 1, "k": 1}, {"c": [1, 1, 3], "k": [1.5, 2, 0.1]}, 2)
    np.testing.assert_allclose(found, [-np.log(0.75), np.inf, np.inf], rtol=1e-9)
    module = symfam.model("x^(k - 1) exp(-(x/s)^k)", "x > 0", ["k > 0", "s > 0"]).numeric()
    assert module.renyi({"k": 1, "s": 1}, {"k": 1.001, "s": 100}, 2) == np.inf  # It rises only from 1e2300 on.


def test_a_power_tail_is_infinitely_far_from_an_exponential_only_if_it_has_no_mean():
    code = symfam.model("w x^(-v) + (1 - w) exp(-x)", "x > 1", "w in [0, 1]", "v > 1").numeric()
    assert code.kl({"w": 1}, {"w": 0}, v=1.5) == code.kl({"w": 1}, {"w": 0}, v=2) == np.inf
    # The finite divergence takes seconds, so only the decision that comes before it is asked for.
    kernel, (p, q) = code._MEMBER_KERNEL, np.array([[2.1, 1], [2.1, 0]])
    with np.errstate(all="ignore"):
        assert not code._has_too_heavy_a_tail(code._times_log_ratio(kernel, (*p, 0.0), (*q, 0.0)), kernel, p, q)


@pytest.mark.parametrize("a", [1e-5, 1e-9, 1e-20])
def test_cross_entropy_where_the_entropy_and_the_divergence_cancel(a, catalog_family):
    """Against the unit exponential it is the mean, and against a flat Dirichlet -log 2."""
    gamma, dirichlet = (catalog_family(name).numeric() for name in ("gamma", "dirichlet"))
    found = gamma.cross_entropy({"alpha": a, "beta": [a / 3, 1]}, {"alpha": 1, "beta": 1})
    np.testing.assert_allclose(found, [3, a], rtol=1e-10)
    assert dirichlet.cross_entropy({"alpha": [a, a, 2]}, {"alpha": [1, 1, 1]}) == pytest.approx(-np.log(2), rel=1e-10)


def test_a_cross_entropy_by_quadrature_refuses_terms_that_cancel():
    with pytest.raises(ArithmeticError, match="these cancel"):
        _cross_entropy_by_kl(np.array([1, 1e9 + 1]), np.array([2, -1e9]))
    assert _cross_entropy_by_kl(np.inf, -1e9) == np.inf
