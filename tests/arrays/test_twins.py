"""A family of arrays agrees to ten digits with the scalar family that it holds, which is derived another way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfam

pytestmark = pytest.mark.filterwarnings("error")
POSITIVE, REAL = "(0, oo)", "(-oo, oo)"
SIZES = [1e-9, 1e-3, 0.7, 40.0, 1e6, 1e12]


def agree(first, second, floor=0.0):
    assert_allclose(first, second, rtol=2e-10, atol=2e-10 * floor)


@pytest.mark.parametrize(
    ("kernel", "support", "domain", "values"),
    [
        ("exp(t*x)", "(0, 1)", REAL, [-1e5, -30, -1e-9, 1e-14, 1e-4, 2, 900]),
        ("x**(t - 1)*exp(-x)", POSITIVE, POSITIVE, SIZES),
        ("exp(t*x)", "{0, 1}", REAL, [-600, -40, 1e-9, 3, 45]),
        ("t**x/factorial(x)", "(0..oo)", POSITIVE, SIZES),
        ("exp(-t*x)", "(0..oo)", POSITIVE, [1e-9, 1e-3, 0.7, 40.0]),
        ("exp(-t*x**2)", REAL, POSITIVE, SIZES),
    ],
)
def test_independent_entries_are_so_many_scalars(kernel, support, domain, values):
    one = symfam.derive(kernel, {"x": support.strip("()") if ".." in support else support}, {"t": domain}).numeric()
    many = symfam.derive(f"prod({kernel})", {"x": f"{support}^d"}, {"t": f"{domain}^d"}).numeric()
    for t in np.transpose([values, values[1:] + values[:1]]):
        x, eta, near = one.sample(t, rng=0), one.to_natural(t), t * (1 + 1e-7)
        agree(many.mean(t), one.mean(t))
        agree(np.diag(many.variance(t)), one.variance(t))
        agree(many.entropy(t), one.entropy(t).sum(), floor=1)
        agree(many.kl({"t": t}, {"t": near}), one.kl({"t": t}, {"t": near}).sum())
        agree(np.diag(many.fisher(t)), one.fisher(t)[:, 0, 0])
        agree(many.logpdf(x, t), one.logpdf(x, t).sum(), floor=1)
        if np.allclose(many.to_natural(t), eta[:, 0], rtol=1e-12, atol=0):
            agree(many.mean_T(eta[:, 0]), one.mean_T(eta)[:, 0])
            agree(np.diag(many.cov_T(eta[:, 0])), one.cov_T(eta)[:, 0, 0])


@pytest.mark.parametrize("a", SIZES)
@pytest.mark.parametrize("b", [1e-6, 3.0, 1e15])
def test_a_dirichlet_of_two_is_the_beta(catalog_family, a, b):
    dirichlet, beta = catalog_family("dirichlet").numeric(), catalog_family("beta").numeric()
    eta, x = beta.to_natural(a, b), 0.25
    agree(dirichlet.logpdf([x, 1 - x], [a, b]), beta.logpdf(x, a, b), floor=1)
    agree(dirichlet.entropy([a, b]), beta.entropy(a, b), floor=1)
    agree(dirichlet.variance([a, b])[0, 0], beta.variance(a, b))
    agree(dirichlet.fisher([a, b]), beta.fisher(a, b))
    for name in ("log_partition", "mean_T", "cov_T"):
        agree(getattr(dirichlet, name)(eta), getattr(beta, name)(eta))
    agree(dirichlet.kl_natural(eta, eta + 1e-3), beta.kl_natural(eta, eta + 1e-3))
    step = beta.natural_gradient(x, eta)
    agree(dirichlet.natural_gradient([x, 1 - x], eta), step, floor=abs(step).max())


@pytest.mark.parametrize("size", SIZES)
def test_matrices_of_one_row_are_scalars(catalog_family, size):
    normal, vector, gamma, wishart = (
        catalog_family(name).numeric() for name in ("normal", "multivariate-normal", "gamma", "wishart")
    )
    eta = normal.to_natural(size, 0.5)
    agree(vector.logpdf_natural([size + 1], eta), normal.logpdf_natural(size + 1, eta), floor=1)
    agree(vector.cov_T(eta), normal.cov_T(eta))
    agree(vector.natural_gradient([size + 1], eta), normal.natural_gradient(size + 1, eta), floor=size)
    agree(wishart.logpdf([[size]], 2 * size, [[0.5]]), gamma.logpdf(size, size, 1), floor=1)
    agree(wishart.entropy(2 * size, [[0.5]]), gamma.entropy(size, 1), floor=1)
    agree(wishart.fisher(2 * size, [[0.5]])[0, 0], gamma.fisher(size, 1)[0, 0] / 4)


@pytest.mark.parametrize("kappa", SIZES)
def test_directions_in_the_plane_are_angles(catalog_family, kappa):
    angle, direction = catalog_family("von-mises").numeric(), catalog_family("von-mises-fisher").numeric()
    agree(direction.logpdf([1, 0], [1, 0], kappa), angle.logpdf(0, 0, kappa), floor=1)
    agree(direction.entropy([1, 0], kappa), angle.entropy(0, kappa), floor=1)
    agree(np.diag(direction.fisher([1, 0], kappa))[1:], np.diag(angle.fisher(0, kappa)))


@pytest.mark.parametrize("spread", [1e-2, 1e-5, 1e-7])
def test_a_fit_to_concentrated_shares_is_that_of_the_beta(catalog_family, spread):
    x = np.round((0.25 + spread * np.random.default_rng(0).normal(size=50)) * 2**50) / 2**50
    dirichlet, expected = catalog_family("dirichlet").numeric(), catalog_family("beta").numeric().fit(x)
    shares = np.c_[x, 1 - x]
    for fit in (dirichlet.fit(shares), (dirichlet.summarize(shares[:20]) + dirichlet.summarize(shares[20:])).fit()):
        assert_allclose(fit.parameters["alpha"], [*expected.parameters.values()], rtol=1e-9)
        assert fit.loglik == pytest.approx(expected.loglik, rel=1e-9)


@pytest.mark.parametrize("a", SIZES)
def test_a_broken_stick_is_two_betas(catalog_family, a):
    sticks, beta = catalog_family("generalized-dirichlet").numeric(), catalog_family("beta").numeric()
    alpha, others = np.array([a, 2.5]), np.array([3 * a, 1e9])
    near = dict(zip(("alpha", "beta"), (alpha * (1 + 1e-8), others), strict=True))
    jacobian = np.log(0.75)
    agree(
        sticks.logpdf([0.25, 0.375, 0.375], alpha, others), beta.logpdf([0.25, 0.5], alpha, others).sum() - jacobian, 1
    )
    agree(sticks.mean(alpha, others)[0], beta.mean(a, 3 * a))
    agree(
        sticks.kl({"a": alpha, "b": others}, {"a": near["alpha"], "b": others}),
        beta.kl({"alpha": alpha, "beta": others}, near).sum(),
    )
    agree(sticks.fisher(alpha, others)[::2, ::2], beta.fisher(a, 3 * a))
