"""Derivatives, batching and compilation, at the places where a port of the formulas goes wrong."""

import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from traced_properties import FRAMEWORKS, Framework

import symfam
from symfam.cli import main


@pytest.fixture(params=FRAMEWORKS)
def fw(request):
    return Framework(request.param)


@pytest.mark.parametrize(
    ("name", "eta", "mean", "variance"),
    [
        ("bernoulli", [0], [1 / 2], [[1 / 4]]),
        ("continuous-bernoulli", [0], [1 / 2], [[1 / 12]]),
        ("continuous-bernoulli", [1e-9], [1 / 2 + 1e-9 / 12], [[1 / 12]]),
        ("continuous-bernoulli", [2000], [1 - 1 / 2000], [[1 / 2000**2]]),
        ("von-mises", [0, 0], [0, 0], np.eye(2) / 2),
        ("von-mises-fisher", [0, 0, 0], [0, 0, 0], np.eye(3) / 3),
    ],
)
def test_derivatives_of_A_at_removable_singularities(fw, catalog_family, name, eta, mean, variance):
    A = catalog_family(name).numeric(fw.name).log_partition
    assert_allclose(fw.run(fw.grad(A), fw.array(eta)), mean, rtol=1e-9, atol=1e-11)
    assert_allclose(fw.run(fw.hessian(A), fw.array(eta)), variance, rtol=1e-8, atol=1e-11)


def test_kinks_that_cancel_leave_the_derivatives(fw):
    arcsine = symfam.derive("exp(-k*cos(x))", "x in (0, pi)", "k in R").numeric(fw.name)
    assert_allclose(fw.run(fw.grad(lambda k: arcsine.logpdf(1.0, k)), fw.array(0.0)), -np.cos(1), rtol=1e-12)
    assert_allclose(fw.run(fw.hessian(lambda k: arcsine.logpdf(1.0, k)), fw.array(0.0)), -1 / 2, rtol=1e-12)
    secant = symfam.derive("cosh(x)**-a", "x in R", "a > 0").numeric(fw.name)
    assert_allclose(fw.run(fw.hessian(lambda x: secant.log_kernel(x, 3.0)), fw.array(0.0)), -3, rtol=1e-12)


@pytest.mark.parametrize(
    ("source", "weight"),
    [
        ("(1 + 9 mod(x, 2)) exp(-t x) / sqrt(x + 1)", lambda x: (1 + 9 * (x % 2)) / np.sqrt(x + 1)),
        ("exp(-t x - 30 mod(x, 3)) / (x + 2)", lambda x: np.exp(-30 * (x % 3)) / (x + 2)),
    ],
)
def test_a_sum_whose_terms_rise_and_fall(fw, source, weight):
    logpmf, x = symfam.derive(source, "x in 0..oo", "t > 0").numeric(fw.name).logpmf, np.arange(5000)
    for t in (0.05, 2.0):
        terms = weight(x) * np.exp(-t * x)
        assert_allclose(fw.run(lambda t: logpmf(3.0, t), fw.array(t)), np.log(terms[3] / terms.sum()), rtol=1e-8)


def test_the_derivatives_of_A_at_the_apex_of_a_length(fw):
    A = symfam.derive("exp(a cos(x) + b sin(x))", "-pi < x < pi", ["a", "b"]).numeric(fw.name).log_partition
    assert_allclose(fw.run(fw.hessian(A), fw.array([0.0, 0.0])), np.eye(2) / 2, atol=1e-9)


@pytest.mark.parametrize("shift", [0, 1])
def test_the_score_at_the_apex_of_a_length(fw, shift):
    logpdf = symfam.derive(f"exp((a - {shift}) cos(x) + b sin(x))", "0 < x < 2pi", ["a", "b"]).numeric(fw.name).logpdf
    found = fw.run(fw.grad(lambda theta: logpdf(1.0, *theta)), fw.array([shift, 0.0]))
    assert_allclose(found, [np.cos(1), np.sin(1)], rtol=1e-8)


@pytest.mark.parametrize("source", ["exp(k cos(x - 1))", "exp(-k cos(x - 1))"])
def test_the_score_at_a_closed_end_where_a_scaled_bessel_function_has_its_kink(fw, source):
    logpdf = symfam.derive(source, "-pi < x <= pi", "k >= 0").numeric(fw.name).logpdf
    score = fw.run(fw.grad(lambda k: logpdf(0.4, k)), fw.array(0.0))
    assert_allclose(score, np.cos(0.6) * (-1 if "-k" in source else 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("weight", "exact"),
    [
        ("x / sinh(2x)", lambda x: x / mp.sinh(2 * x)),
        ("x / (exp(x) - 1)", lambda x: x / mp.expm1(x)),
        ("1 / (2 + cosh(x))", lambda x: 1 / (2 + mp.cosh(x))),
    ],
)
def test_a_kernel_where_its_parts_overflow_or_vanish_together(fw, weight, exact):
    kernel = symfam.derive(f"exp(a x) * {weight}", "x in R", "0 < a < 1").numeric(fw.name).log_kernel

    def slopes(x):
        return fw.xp.stack([(f := lambda x: kernel(x, 0.5))(x), fw.grad(f)(x), fw.hessian(f)(x)])

    with mp.workdps(60):
        for x in (0.0, 1e-9, 0.7, -800.0, 800.0):
            expected = mp.diffs(lambda x: x / 2 + mp.log(exact(x)), x + mp.mpf(1e-14), 2)
            assert_allclose(fw.run(slopes, fw.array(x)), [*map(float, expected)], rtol=1e-9, atol=1e-10)


def test_a_rule_keeps_the_tail_in_which_a_part_of_the_kernel_overflows(fw):
    A = symfam.derive("exp(a x) x / sinh(x)", "x in R", "-1 < a < 1").numeric(fw.name).log_partition
    assert_allclose(fw.run(A, fw.array([0.99])), np.log(np.pi**2 / 2 / np.cos(0.99 * np.pi / 2) ** 2), rtol=1e-9)


def test_a_zero_inside_the_support_spoils_no_gradient(fw):
    kernel = symfam.derive("exp(-a x^2) (x - 1)^2", "x in R", "a > 0").numeric(fw.name).log_kernel
    assert_allclose(fw.run(fw.grad(lambda x: kernel(x, 1.0)[0]), fw.array([0.0, 1.0])), [-2, 0])


def test_a_power_that_h_shares_with_T(fw):
    code = symfam.derive("exp(x) exp(-a x) / (1 + x)^3 / (1 + log(1 + x))", "x > 0", "a >= 1").numeric(fw.name)
    mass = mp.quad(lambda x: 1 / (1 + x) ** 3 / (1 + mp.log(1 + x)), [0, 1, mp.inf])
    assert_allclose(fw.run(lambda a: code.logpdf(1.0, a), fw.array(1.0)), -np.log(8 * (1 + np.log(2)) * float(mass)))


def test_a_total_that_cancels_or_overflows(fw):
    logpmf, rate = symfam.derive("t**x / x!", "x in 10..oo", "t > 0").numeric(fw.name).logpmf, np.array([0.1, 900])
    expected = stats.poisson.logpmf(11, rate) - stats.poisson.logsf(9, rate)
    assert_allclose(fw.run(lambda t: logpmf(11.0, t), fw.array(rate)), expected, rtol=1e-9)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("single", [False, True])
def test_a_total_with_a_root_that_cancels(single):
    fw, x = Framework("torch"), np.arange(2000)
    counts = symfam.derive("binomial(2x, x) t^x / (x + 1)", "x in 0..oo", "0 < t < 1/4").numeric("torch")
    for t in (2.0**-30, 2.0**-17, 0.234375):
        p = special.softmax(special.gammaln(2 * x + 1) - special.gammaln([x + 1, x + 2]).sum(0) + x * np.log(t))
        found = [fw.run(each, fw.array(t, single)) for each in (counts.mean, counts.variance)]
        assert_allclose(found, [p @ x, p @ (x - p @ x) ** 2], rtol=1e-3 if single else 1e-8)


@pytest.mark.parametrize("n", [150, 10**5, 10**9])
def test_a_sum_over_many_decades(fw, n):
    logpmf, s = symfam.derive("x^(-s)", f"x in 1..{n}", "s in R").numeric(fw.name).logpmf, [0.3, 0.7, 0.95, 1.1, 2]
    expected = [-float(mp.log(mp.zeta(power) - mp.zeta(power, n + 1))) for power in s]
    assert_allclose(fw.run(lambda s: logpmf(1.0, s), fw.array(s)), expected, rtol=0, atol=1e-9)


def test_a_strong_singularity_at_an_end_other_than_zero(fw):
    module = symfam.derive("(1 - x)**(b - 1) * exp(x**3)", "x in (0, 1)", "b > 0").numeric(fw.name)

    def A(b):
        return mp.log(mp.quad(lambda u: mp.exp((1 - u ** (1 / b)) ** 3), [0, 0.5, 1]) / b)

    with mp.workdps(20):
        mean, variance = (float(mp.diff(A, mp.mpf(0.15), order, h=1e-6)) for order in (1, 2))
    eta = module.to_natural(fw.array(0.15))
    assert_allclose(fw.run(fw.grad(module.log_partition), eta), [mean], rtol=1e-8)
    assert_allclose(fw.run(module.cov_T, eta), [[variance]], rtol=1e-8)


def test_a_rule_is_cut_at_every_step_of_a_floor(fw):
    module = symfam.derive("exp(a floor(x) + b x^3)", "x in (-1, 2)", "a, b").numeric(fw.name)
    expected = special.softmax([-1, 0, 1]) @ [-0.5, 0.5, 1.5]
    assert_allclose(fw.run(lambda a: module.mean(a, 0.0), fw.array(1.0)), expected, rtol=1e-8)


@pytest.mark.parametrize(("a", "b"), [(1.0, 2.0), (1.0, 0.3), (0.05, 0.3), (3.0, 0.01)])
def test_a_kink_with_no_formula_costs_no_digit_unseen(fw, a, b):
    module = symfam.derive("exp(-a x^2 + b abs(x - 2 sin(x)))", "x > 0", ["a > 0", "b"]).numeric(fw.name)

    def log_kernel(x):
        return -a * x**2 + b * abs(x - 2 * mp.sin(x))

    kink = mp.findroot(lambda x: x - 2 * mp.sin(x), 2)
    expected = log_kernel(0.5) - mp.log(mp.quad(lambda x: mp.exp(log_kernel(x)), [0, kink, 5, 10, 20, 50]))
    found = float(fw.run(lambda a, b: module.logpdf(0.5, a, b), fw.array(a), fw.array(b)))
    assert abs(found - expected) < 1e-8 or (np.isnan(found) and a < 3)


def test_a_removable_singularity_whose_series_is_long(fw):
    logpdf = symfam.derive("exp(a x)", "x in (l, u)", "a", ["l", "u > l"]).numeric(fw.name).logpdf
    assert_allclose(fw.run(fw.grad(lambda a: logpdf(1.5, a, 1.0, 4.0)), fw.array(0.0)), 1.5 - 2.5, rtol=1e-8)


@pytest.mark.needs("torch")
def test_powers_that_leave_the_floats_beside_a_removable_singularity():
    def exact(s):
        return -s * mp.log(25) - mp.log((mp.mpf(50) ** (1 - s) - mp.mpf(20) ** (1 - s)) / (1 - s))

    fw, logpdf = Framework("torch"), symfam.derive("x**-s", "x in (20, 50)", "s in R").numeric("torch").logpdf
    for s, single in [(-30, True), (40, True), (-300, False), (300, False)]:
        found = [fw.run(f, fw.array(s, single)) for f in (lambda s: logpdf(25, s), fw.grad(lambda s: logpdf(25, s)))]
        assert_allclose(found, [float(exact(s)), float(mp.diff(exact, s))], rtol=1e-4 if single else 1e-10)


def test_a_rule_that_fails_has_no_gradient_either(fw):
    logpdf = symfam.derive("x**(b - 1) * exp(sin(x))", "x in (0, 1)", "b > 0").numeric(fw.name).logpdf
    assert np.isnan(fw.run(fw.grad(lambda b: logpdf(0.5, b)), fw.array(1e-3)))


def test_an_infinite_moment_beside_those_of_a_rule(fw):
    variance = symfam.derive("x**(-a - 1) * exp(-b/x**2)", "x > 0", ["a > 0", "b > 0"]).numeric(fw.name).variance
    expected = [np.inf, stats.gengamma(3, -2).var()]
    assert_allclose(fw.run(lambda a: variance(a, 1.0), fw.array([1.5, 6])), expected, rtol=1e-8)


def test_a_symmetric_tail_that_outruns_the_floats(fw):
    variance = symfam.derive("(1 + x^2)^(-m) exp(-v atan(x))", "x in R", ["m > 1/2", "v"]).numeric(fw.name).variance
    found = fw.run(lambda m: variance(m, 0.0), fw.array([1.3, 1.5, 1.51, 1.8, 3]))
    assert not np.isfinite(found[:3]).any()
    assert_allclose(found[3:], [1 / 0.6, 1 / 3], rtol=1e-8)


def test_draws_that_jump_over_a_gap_have_no_gradient(fw):
    sample = symfam.derive("exp(-a x^2)", "x in (-oo, -2) or (1, oo)", "a > 0").numeric(fw.name).sample
    draws = fw.run(lambda a: sample(a, size=4000, rng=0), fw.array(0.5))
    assert (draws < 0).mean() == pytest.approx(1 / (1 + stats.norm.sf(1) / stats.norm.sf(2)), abs=0.02)

    def average(a):
        return sample(a, size=10, rng=0).mean()

    if fw.name == "jax":
        assert np.isnan(fw.run(fw.grad(average), fw.array(0.5)))
    else:
        assert fw.library.autograd.functional.jacobian(average, fw.array(0.5)).isnan()


def test_draws_have_a_gradient_beside_a_stretch_with_next_to_no_mass(fw):
    sample = symfam.derive("exp(-a (x^2/2 if |x| < 1 else |x| - 1/2))", "x in R", "a > 0").numeric(fw.name).sample

    def size(a):
        return abs(sample(a, size=50, rng=0)).mean()

    a = fw.array(900.0)
    slope = fw.run(fw.grad(size), a) if fw.name == "jax" else fw.library.autograd.functional.jacobian(size, a)
    assert_allclose(slope, -fw.run(size, a) / 1800, rtol=0.01)  # They are normal, with a variance of 1/a.


@pytest.mark.needs("torch")
def test_a_draw_by_inversion_has_the_implicit_derivative():
    fw = Framework("torch")
    sample = symfam.derive("exp(a x) / x", "1 < x < b", "a in R", "b > 1").numeric(fw.name).sample
    b = fw.array([20.0] * 5).requires_grad_()
    (draws := sample(-0.1, b, rng=0)).sum().backward()
    x = fw.numpy(draws)
    cdf = (special.exp1(0.1) - special.exp1(x / 10)) / (special.exp1(0.1) - special.exp1(2))
    assert_allclose(b.grad, cdf * x / 20 * np.exp((x - 20) / 10), rtol=1e-6)


def test_draws_whose_map_from_a_standard_law_has_no_code(fw):
    sample = symfam.derive("Phi(x)^(a - 1) exp(-x^2/2)", "x in R", "a > 0").numeric(fw.name).sample
    draws = fw.run(lambda a: sample(a, size=4000, rng=0), fw.array(0.2))
    assert stats.kstest(-draws, stats.powernorm(0.2).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("a", "single"), [(0.5, False), (120.0, False), (10.0, True)])
def test_moments_where_a_sum_of_exponentials_overflows(fw, a, single):
    module, x = symfam.derive("exp(a x^2)", "x in {0, 1, 3}", "a in R").numeric(fw.name), np.array([0, 1, 3])
    p = special.softmax(a * x**2)
    found = fw.run(lambda a: fw.xp.stack([module.mean(a), module.variance(a), module.entropy(a)]), fw.array(a, single))
    assert_allclose(found, [p @ x, p @ (x - p @ x) ** 2, special.entr(p).sum()], atol=1e-4 if single else 1e-10)


def test_a_logarithm_of_a_sum_that_a_large_parameter_multiplies(fw):
    logpdf = symfam.derive("exp(-x) (1 + exp(-x))^(-a - 1)", "x in R", "a > 0").numeric(fw.name).logpdf
    assert_allclose(fw.run(logpdf, fw.array(25.0), fw.array(1e10)), stats.genlogistic.logpdf(25, 1e10), rtol=1e-12)


@pytest.mark.parametrize("single", [False, True])
def test_large_shapes_keep_their_digits(fw, catalog_family, single):
    binomial, gamma = (catalog_family(name).numeric(fw.name) for name in ("binomial", "gamma"))
    cases = [(3, 2.0**-22, 10**7), (5 * 10**6, 0.5, 10**7), (3, 0.25, 10), (0, 0, 10**7)]
    tolerance = 1e-5 if single else 1e-10
    with mp.workdps(30):
        expected = [float(mp.log(mp.binomial(n, x) * mp.mpf(p) ** x * mp.mpf(1 - p) ** (n - x))) for x, p, n in cases]
    assert_allclose(fw.run(binomial.logpdf, *fw.array(cases, single).T), expected, atol=tolerance)
    assert_allclose(fw.run(gamma.entropy, fw.array(1e7, single), 1), stats.gamma.entropy(1e7), atol=tolerance)
    slope = fw.run(fw.grad(lambda p: binomial.logpdf(3, p, 10**7)), fw.array(2.0**-22, single))
    assert_allclose(slope, 3 * 2**22 - (10**7 - 3) / (1 - 2.0**-22), rtol=tolerance)


def test_a_tiny_curvature_in_float32(fw, catalog_family):
    family, kappa = catalog_family("von-mises"), 1e4
    eta = family.numeric().to_natural(0, kappa)
    along = int(np.argmax(eta))
    found = fw.run(fw.hessian(family.numeric(fw.name).log_partition), fw.array(eta, single=True))[along, along]
    assert_allclose(found, float(mp.diff(lambda z: mp.log(mp.besseli(0, z)), kappa, 2)), rtol=2e-3)


def test_the_divergence_has_its_curvature_between_equal_members(fw, catalog_family):
    kl = catalog_family("gamma").numeric(fw.name).kl
    curvature = fw.hessian(lambda a: kl({"alpha": 2.0, "beta": 3.0}, {"alpha": a, "beta": 3.0}))
    assert_allclose(fw.run(curvature, fw.array(2.0)), special.polygamma(1, 2), rtol=1e-8)


@pytest.mark.parametrize(("name", "theta"), [("gamma", (2.5, 1.5)), ("conway-maxwell-poisson", (3.0, 0.8))])
def test_an_impossible_point_spoils_no_gradient(fw, catalog_family, name, theta):
    logpdf = catalog_family(name).numeric(fw.name).logpdf

    def total(theta, x):
        values = logpdf(x, theta[0], theta[1])
        return fw.xp.where(values > -np.inf, values, 0).sum()

    with_them, without = (fw.run(fw.grad(total), fw.array(theta), fw.array(x)) for x in ([1, -2, 3, np.inf], [1, 3]))
    assert_allclose(with_them, without, rtol=1e-12)
    assert_allclose(fw.run(lambda x: logpdf(x, *theta), fw.array([-2, np.nan])), [-np.inf, np.nan])


def test_ends_and_invalid_parameters(fw, catalog_family):
    beta, binomial = (catalog_family(name).numeric(fw.name) for name in ("beta", "binomial"))
    x, a = np.array([0, 0, 0, 1, 0.5]), np.array([0.5, 1, 2, 2, -1])
    assert_allclose(fw.run(lambda x, a: beta.logpdf(x, a, 3), fw.array(x), fw.array(a)), stats.beta.logpdf(x, a, 3))
    k, p = np.array([0, 1, 4, 2.5]), np.array([0, 0, 1, 0.5])
    found = fw.run(lambda k, p: binomial.logpmf(k, p, 4), fw.array(k), fw.array(p))
    assert_allclose(found, stats.binom.logpmf(k, 4, p), atol=1e-14)


def test_vmap_agrees_with_broadcasting(fw, catalog_family):
    module, x, nu = catalog_family("conway-maxwell-poisson").numeric(fw.name), [0, 3, 9], [0.5, 1, 2]
    found = fw.run(fw.vmap(lambda x, nu: module.logpmf(x, 4.0, nu)), fw.array(x), fw.array(nu))
    assert_allclose(found, catalog_family("conway-maxwell-poisson").numeric().logpmf(x, 4, nu), rtol=1e-9)
    assert_allclose(found[1], stats.poisson.logpmf(3, 4), rtol=1e-9)


def test_from_mean_has_the_inverse_covariance_for_its_derivative(fw, catalog_family):
    family, eta = catalog_family("gamma"), np.array([[1.5, -2], [30, -0.1]])
    slopes = fw.vmap(fw.jacobian(family.numeric(fw.name).from_mean))
    found = fw.run(slopes, fw.array(family.numeric().mean_T(eta)))
    assert_allclose(found, np.linalg.inv(family.numeric().cov_T(eta)), rtol=1e-7)
    assert np.isnan(fw.run(family.numeric(fw.name).from_mean, fw.array([1.0, 1.0]))).all()


@pytest.mark.parametrize(("name", "theta"), [("gamma", (2.5, 1.5)), ("generalized-inverse-gaussian", (0.7, 2, 1))])
def test_draws_carry_the_gradient_of_the_mean(fw, catalog_family, name, theta):
    module, mean = catalog_family(name).numeric(fw.name), catalog_family(name).numeric().mean

    def average(theta):
        return module.sample(*theta, size=40_000, rng=0).mean()

    if fw.name == "jax":
        found = fw.run(fw.grad(average), fw.array(theta))
    else:
        found = fw.numpy(fw.library.autograd.functional.jacobian(average, fw.array(theta)))
    steps = 1e-5 * np.eye(len(theta))
    assert_allclose(found, [(mean(*(theta + h)) - mean(*(theta - h))) / 2e-5 for h in steps], rtol=0.03)


@pytest.mark.needs("torch")
@pytest.mark.parametrize(("name", "x", "theta"), [("gamma", 2, (2.5, 1.5)), ("conway-maxwell-poisson", 2, (3, 0.8))])
def test_torch_compiles_one_graph_and_keeps_the_device(catalog_family, name, x, theta):
    torch, logpdf = Framework("torch").library, catalog_family(name).numeric("torch").logpdf
    given = [torch.tensor([value], dtype=torch.float64, requires_grad=True) for value in (x, *theta)]
    found = torch.compile(logpdf, fullgraph=True, backend="aot_eager")(*given)
    assert_allclose(found.item(), catalog_family(name).numeric().logpdf(x, *theta), rtol=1e-9)
    torch.testing.assert_close(*(torch.autograd.grad(value, given[1]) for value in (found, logpdf(*given))))
    # A tensor on this device has no values, so nothing can have asked for one.
    assert logpdf(*(value.to("meta") for value in given)).device.type == "meta"


@pytest.mark.parametrize("backend", ["jax", "torch", "numpyro"])
@pytest.mark.parametrize("name", ["conway-maxwell-poisson", "normal-wishart"])
def test_a_module_is_standalone_and_passes_the_linter(name, backend, tmp_path):
    path = tmp_path / "family.py"
    assert main(["code", name, "--backend", backend, "-o", str(path)]) == 0
    assert "import symfam" not in path.read_text() and "from symfam" not in path.read_text()
    linted = subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", path], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_generating_loads_no_framework():
    code = "import symfam, sys; f = symfam.load('gamma'); f.to_jax(), f.to_torch(), f.to_stan(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jax", "torch", "numpyro", "cmdstanpy"} & set(loaded)


def test_what_the_frameworks_lack_is_named():
    with pytest.raises(symfam.InputError, match="no back end 'keras'"):
        symfam.load("gamma").numeric("keras")
    with pytest.raises(symfam.InputError, match="no function 'fit'"):
        symfam.load("gamma").to_jax("fit")


def test_a_kernel_with_many_waves(fw):
    family = symfam.derive("exp(-a*x + b*cos(3*x))", "x > 0", ["a > 0", "b in R"]).numeric(fw.name)
    a, b, k = np.array([2, 0.5, 0.7, 10]), np.array([1.0, 2, -2, 5]), np.arange(-40, 41)[:, None]
    total = (special.iv(k, b) * a / (a**2 + 9 * k**2)).sum(0)  # From the Fourier series of exp(b cos 3x).
    found = fw.run(lambda a, b: family.logpdf(1.0, a, b), fw.array(a), fw.array(b))
    assert_allclose(found, b * np.cos(3) - a - np.log(total), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "theta", "sizes"),
    [("lkj", [0.2], {"d": 4}), ("wishart", [2.4, np.eye(3)], {}), ("inverse-wishart", [3.0, np.eye(3)], {})],
)
def test_nearly_singular_draws_stay_definite(fw, catalog_family, name, theta, sizes):
    family, theta = catalog_family(name).numeric(fw.name), [fw.array(value, single=True) for value in theta]
    found = fw.run(lambda *theta: family.logpdf(family.sample(*theta, **sizes, size=5000, rng=0), *theta), *theta)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("single", [False, True])
def test_derivatives_of_directions_near_the_uniform_law(single):
    fw = Framework("torch")
    sample = symfam.derive("exp(b @ x)", "x in sphere(d)", "b in R^d").numeric(fw.name).sample
    axis, weights = np.array([0.6, 0, 0.8]), np.array([1.0, 2, 0.5])
    slope = fw.grad(lambda b: sample(b, size=20_000, rng=0).mean(0) @ fw.array(weights, single=single))
    for kappa in (0, 1e-4, 0.9, 3):
        across = (1 / np.tanh(kappa) - 1 / kappa) / kappa if kappa else 1 / 3  # From Langevin's function.
        along = 1 - (kappa * across) ** 2 - 2 * across
        expected = across * weights + (along - across) * (axis @ weights) * axis
        assert_allclose(fw.run(slope, fw.array(kappa * axis, single=single)), expected, atol=0.03)


def test_directions_in_float32_stay_on_the_circle(catalog_family):
    fw = Framework("torch")
    sample = catalog_family("von-mises-fisher").numeric(fw.name).sample
    draws = fw.run(lambda mu: sample(mu, 2.0, size=100_000, rng=0), fw.array([0.6, 0.8], single=True))
    assert_allclose(np.linalg.norm(draws, axis=-1), 1, atol=1e-5)


def test_listed_outcomes_in_float32_meet_parameters_in_float64(fw):
    family = symfam.derive("exp(a*x) * (1 + (x == 1/3))", "x in {0.1, 1/3, 2}", "a in R").numeric(fw.name)
    x = np.array([0.1, 1 / 3, 2, 0.2])
    weights = np.exp(-x) * [1, 2, 1, 0]
    assert_allclose(fw.run(family.pmf, fw.array(x, single=True), fw.array(-1.0)), weights / weights.sum(), rtol=1e-12)


@pytest.mark.needs("torch")
@pytest.mark.parametrize(("kernel", "x"), [("1 + cos(x)", 3.1415), ("1 - sin(x)", 1.5706)])
def test_the_density_near_a_double_zero(kernel, x):
    fw, x = Framework("torch"), float(np.float32(x))
    family = symfam.derive(f"({kernel})^k", "-pi < x < pi", "k > 0").numeric(fw.name)
    with mp.workdps(30):
        expected = mp.log(eval(kernel, {"cos": mp.cos, "sin": mp.sin, "x": x}) / (2 * mp.pi))
    found = fw.run(family.logpdf, fw.array(x, single=True), fw.array(1, single=True))
    assert_allclose(found, float(expected), rtol=2e-4)


@pytest.mark.needs("torch")
def test_a_kernel_that_rounds_to_zero_at_some_nodes_keeps_its_slopes():
    fw, family = Framework("torch"), symfam.derive("(1 - sqrt(1 - x^2))^k", "0 < x < 1", "k > 0").numeric("torch")

    def mean(k):
        moments = [mp.quad(lambda x, j=j: x**j * (x * x / (1 + mp.sqrt(1 - x * x))) ** k, [0, 1]) for j in (0, 1)]
        return moments[1] / moments[0]

    expected, k = float(mean(0.25 + 1e-5) - mean(0.25 - 1e-5)) / 2e-5, fw.array(0.25)
    assert_allclose(fw.run(fw.grad(family.mean), k), expected, rtol=1e-7)
    assert_allclose(fw.run(fw.grad(lambda k: family.sample(k, size=5000, rng=0).mean()), k), expected, rtol=0.05)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("is_seen", [True, False])
def test_the_entropy_of_large_counts_in_float32(catalog_family, monkeypatch, is_seen):
    fw, poisson, rate = Framework("torch"), catalog_family("poisson").numeric("torch"), np.array([1e4, 1e6])
    if not is_seen:  # As in a trace, which cannot turn to float64.
        monkeypatch.setattr(poisson, "_extremes", lambda _: (np.nan, np.nan))
    found = fw.run(poisson.entropy, fw.array(rate, single=True))
    slopes = fw.run(fw.grad(lambda rate: poisson.entropy(rate).sum()), fw.array(rate, single=True))
    assert_allclose(slopes, [0.5e-4, 0.5e-6 if is_seen else np.nan], rtol=1e-3)
    assert found.dtype == np.float32
    assert_allclose(found, np.log(2 * np.pi * np.e * rate) / 2 - 1 / (12 * rate), rtol=1e-5)


@pytest.mark.needs("torch")
def test_the_slope_of_a_narrow_entropy_in_float32(catalog_family):
    """The variance tends to l^(1/v) / v, and the law to a normal."""
    fw, entropy = Framework("torch"), catalog_family("conway-maxwell-poisson").numeric("torch").entropy
    found = fw.run(fw.grad(entropy), fw.array(10, single=True), fw.array(0.2, single=True))
    assert_allclose(found, 1 / (2 * 0.2 * 10), rtol=1e-4)


@pytest.mark.needs("torch")
def test_no_draws_from_a_precision_that_rounding_decides():
    fw, density = Framework("torch"), "exp(-t*(x[0]**2 + sum((x[1:] - 3*x[:-1]/2)**2))/2)"
    sample = symfam.derive(density, "x in R^d", "t > 0").numeric(fw.name).sample
    x = fw.run(lambda t: sample(t, d=30, size=5000, rng=0), fw.array(1))
    assert_allclose(x.var(0), np.cumsum(2.25 ** np.arange(30)), rtol=0.1)
    assert np.isnan(fw.run(lambda t: sample(t, d=60, rng=0), fw.array(1))).all()


@pytest.mark.needs("torch")
def test_a_narrow_peak_beside_a_long_tail():
    """The Gompertz entropy is 1 - log l - E[X], and E[X] is exp(l) E1(l)."""
    fw, rate = Framework("torch"), np.logspace(-10, -1, 40)
    entropy = symfam.derive("exp(x - l*exp(x))", "x > 0", "l > 0").numeric("torch").entropy
    assert_allclose(fw.run(entropy, fw.array(rate)), 1 - np.log(rate) - np.exp(rate) * special.exp1(rate), rtol=1e-8)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("is_seen", [True, False])
def test_a_kernel_whose_logarithms_outgrow_float32(catalog_family, monkeypatch, is_seen):
    fw, counts = Framework("torch"), catalog_family("conway-maxwell-poisson").numeric("torch")
    if not is_seen:  # As in a trace, which cannot turn to float64.
        monkeypatch.setattr(counts, "_extremes", lambda _: (np.nan, np.nan))
    x = np.arange(980_000, 1_020_000)
    logs = special.log_softmax(x * np.log(1000) - special.gammaln(x + 1) / 2)
    variance = np.cov(x, aweights=np.exp(logs), ddof=0)
    theta = fw.array([1000, 0.5], single=True)
    found = [fw.run(counts.logpdf, 10**6, *theta), fw.run(counts.variance, *theta)]
    assert all(each.dtype == np.float32 for each in found)
    assert_allclose(found, [logs[20_000], variance] if is_seen else np.nan, rtol=1e-6)


@pytest.mark.parametrize("single", [False, True])
def test_large_totals_on_a_simplex_keep_their_digits(fw, catalog_family, single):
    multinomial, dirichlet = (catalog_family(name).numeric(fw.name) for name in ("multinomial", "dirichlet"))
    x, p = [2_501_000, 7_498_997, 3], [0.25, 0.75 - 2.0**-22, 2.0**-22]
    with mp.workdps(30):
        common = sum(k * mp.log(share) - mp.loggamma(k + 1) for k, share in zip(x, p, strict=True))
        expected = [float(common + mp.loggamma(10**7 + more)) for more in (1, 3)]
    found = [
        fw.run(multinomial.logpdf, fw.array([*x, 0], single), fw.array([*p, 0], single), None, 10**7),
        fw.run(dirichlet.logpdf, fw.array(p, single), fw.array(x, single) + 1),
    ]
    assert_allclose(found, expected, rtol=0, atol=1e-3 if single else 1e-10)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("is_seen", [True, False])
def test_the_slope_of_a_mean_in_float32(monkeypatch, is_seen):
    fw = Framework("torch")
    counts = symfam.derive("binomial(200, x) * exp(b*x*(199 - x))", "x in 0..200", "b in R").numeric("torch")
    if not is_seen:
        monkeypatch.setattr(counts, "_extremes", lambda _: (np.nan, np.nan))
    x = np.arange(201)
    for b in (0.5, 16):
        p = special.softmax(stats.binom.logpmf(x, 200, 0.5) + b * x * (199 - x))
        slope = np.cov(x - 99.5, -((x - 99.5) ** 2), aweights=p, ddof=0)[0, 1]
        given = fw.array(b, single=True)
        assert_allclose(fw.run(counts.mean, given), p @ x, rtol=1e-4)
        found = fw.run(fw.grad(counts.mean), given)
        assert_allclose(found, slope if is_seen or b < 1 else np.nan, atol=1e-3 if b < 1 else 1e-9)


@pytest.fixture(scope="module")
def skew_normal():
    return symfam.derive("exp(a*x - x**2/2) * Phi(3*x)", "x in R", "a in R")


@pytest.mark.parametrize("single", [False, True])
def test_the_slope_of_a_normal_tail(fw, skew_normal, single):
    log_ndtr = skew_normal.numeric(fw.name).log_ndtr
    z = np.array([-1000, -66, -20.5, -19.5, -10.5, -9.5, 0, 1])
    assert_allclose(fw.run(log_ndtr, fw.array(z, single)), special.log_ndtr(z), rtol=1e-5 if single else 1e-12)
    found = fw.run(fw.grad(lambda z: log_ndtr(z).sum()), fw.array(z, single))
    assert_allclose(found, np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2)), rtol=3e-5 if single else 1e-11)


def test_gamma_functions_that_cancel_in_float32(fw, catalog_family):
    """A trace cannot turn to float64."""
    dirichlet = catalog_family("dirichlet").numeric(fw.name)
    a = np.array([[1, 2, 3], [1e4, 2e4, 3e4]])

    def both(a):
        return dirichlet.entropy(a), dirichlet.kl({"alpha": a}, {"alpha": 1.25 * a})

    def log_beta(a):
        return special.gammaln(a).sum(-1) - special.gammaln(a.sum(-1))

    logs = special.digamma(a) - special.digamma(a.sum(-1, keepdims=True))
    entropy, kl = fw.run(both, fw.array(a, single=True))
    expected = log_beta(1.25 * a) - log_beta(a) - (a * logs).sum(-1) / 4
    assert kl.dtype == np.float32
    assert_allclose(kl, [expected[0], expected[1] if fw.name == "torch" else np.nan], rtol=1e-3)
    assert_allclose(entropy, [stats.dirichlet.entropy(row) for row in a], rtol=1e-5 if fw.name == "torch" else 2e-2)


def test_moments_that_cancel_in_float32(fw, catalog_family):
    """A trace cannot turn to float64."""
    chi, dirichlet = (catalog_family(name).numeric(fw.name) for name in ("chi", "dirichlet"))
    k, a = np.array([3, 2000]), np.array([[1, 2, 3], [1e7, 1, 0.5]])
    kept = np.array([1, 1 if fw.name == "torch" else np.nan])
    assert_allclose(fw.run(chi.variance, fw.array(k, single=True)), kept * stats.chi.var(k), rtol=1e-4)
    found = fw.run(dirichlet.variance, fw.array(a, single=True))[:, 0, 0]
    assert_allclose(found, kept * stats.beta.var(a[:, 0], a[:, 1:].sum(1)), rtol=1e-4)


@pytest.mark.needs("torch")
def test_a_cross_entropy_that_cancels_in_float32(catalog_family):
    fw, dirichlet = Framework("torch"), catalog_family("dirichlet").numeric("torch")
    sparse, flat = ({"alpha": fw.array([a] * 5, single=True)} for a in (1e-6, 1))
    assert_allclose(fw.run(dirichlet.cross_entropy, sparse, flat), -np.log(24), rtol=1e-6)


@pytest.mark.needs("torch")
def test_the_slope_of_a_variance_in_float32(catalog_family):
    """It tends to l^(1/v) / v."""
    fw, variance = Framework("torch"), catalog_family("conway-maxwell-poisson").numeric("torch").variance
    assert_allclose(fw.run(fw.grad(variance), fw.array(9e6, single=True), 2), 1 / 12_000, rtol=1e-4)


def test_weighted_logarithms_that_cancel_in_float32(fw, catalog_family):
    """A trace cannot turn to float64."""
    kl, p, q = catalog_family("poisson").numeric(fw.name).kl, np.array([0, 3, 1e6]), np.array([2, 4, 1.001e6])
    found = fw.run(lambda p, q: kl({"lambda_": p}, {"lambda_": q}), fw.array(p, single=True), fw.array(q, single=True))
    assert_allclose(found, special.kl_div(p, q) * [1, 1, 1 if fw.name == "torch" else np.nan], rtol=1e-5)


@pytest.mark.needs("torch")
def test_a_mean_near_zero_in_float32():
    """It is 1/a - cot(a), or a/3 + a^3/45 + ..."""
    fw, family = Framework("torch"), symfam.derive("exp(a*x)/cosh(pi*x/2)**2", "x in R", "-pi < a < pi")
    a = np.array([0, 1e-6, -1e-4])
    assert_allclose(fw.run(family.numeric("torch").mean, fw.array(a, single=True)), a / 3, rtol=1e-6)


@pytest.mark.needs("torch")
def test_a_moment_that_is_infinite_for_every_member():
    """The tail falls as x^-3, but has too little weight for a rule to meet it."""
    fw, family = Framework("torch"), symfam.derive("exp(b/x - 1/x**2) / x**3", "x > 0", "b in R")
    assert_allclose(fw.run(family.numeric("torch").variance, fw.array([1, 30])), [np.inf, np.inf])


@pytest.mark.needs("torch")
def test_an_information_that_cancels_in_float32():
    """The first is Var[X] / t^2, which tends to 1/(2t). The second is a normal's, so far from the cut."""
    fw, series = Framework("torch"), symfam.derive("t**x / x", "x in 1..oo", "0 < t < 1").numeric("torch")
    assert_allclose(fw.run(series.fisher, fw.array(1e-7, single=True)), [[5e6]], rtol=1e-5)
    cut = symfam.derive("exp(-(x - m)**2 / (2*s**2))", "x > 0", ["m in R", "s > 0"]).numeric("torch")
    assert_allclose(fw.run(cut.fisher, fw.array(1000, single=True), 1), np.diag([1, 2]), atol=1e-6)


@pytest.mark.needs("torch")
def test_a_heavy_tail_that_an_overflow_cuts_off():
    """At m = 0.55, about 1% of the mass lies where x^2 is beyond float32."""
    fw, family = Framework("torch"), symfam.derive("(1 + x**2)**-m * exp(-atan(x))", "x in R", "m > 1/2")
    found = fw.run(family.numeric("torch").logpdf, 0, fw.array([0.55, 1], single=True))
    assert_allclose(found, [np.nan, -np.log(2 * np.sinh(np.pi / 2))], rtol=1e-5)


def test_a_large_shape_on_a_logarithmic_scale(fw):
    """At the second point, exp(x) has underflowed in part."""
    logpdf = symfam.derive("exp(a*x - b*exp(x))", "x in R", ["a > 0", "b > 0"]).numeric(fw.name).logpdf
    x = np.array([11.515625, -102])
    assert_allclose(fw.run(logpdf, fw.array(x, single=True), 1e5, 1), stats.loggamma.logpdf(x, 1e5), rtol=1e-4)
