"""Families as SciPy distributions, on Dask collections, and in other processes."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import symfam


@pytest.mark.parametrize(
    ("name", "theta", "reference"),
    [
        ("gamma", {"alpha": 2.5, "beta": 4}, stats.gamma(2.5, scale=0.25)),
        ("pareto", {"alpha": 5, "x_m": 2}, stats.pareto(5, scale=2)),
        ("weibull", {"lambda_": 2, "k": 1.5}, stats.weibull_min(1.5, scale=2)),
        ("poisson", {"lambda": 3}, stats.poisson(3)),
        ("binomial", {"p": 0.3, "n": 9}, stats.binom(9, 0.3)),
        ("bernoulli", {"p": 0.3}, stats.bernoulli(0.3)),
    ],
)
def test_a_scipy_distribution_agrees_with_scipys_own(name, theta, reference, catalog_family):
    frozen = pickle.loads(pickle.dumps(catalog_family(name).to_scipy()(**theta)))
    discrete = hasattr(reference, "pmf")
    assert isinstance(frozen.dist, stats.rv_discrete if discrete else stats.rv_continuous)
    x, q = np.array([-1, 0, 0.5, 1, 2, 3, 9]), np.array([0, 0.1, 0.8, 1])
    calls = [
        ("pmf" if discrete else "pdf", x),
        ("cdf", x),
        ("sf", x),
        ("ppf", q),
        ("isf", q),
        ("moment", 3),
        ("moment", 2),
    ]
    calls += [("logcdf", x), ("logsf", x), ("stats", "sk"), ("expect", np.cos)]
    for method, *args in [*calls, ("mean",), ("var",), ("entropy",), ("support",), ("interval", 0.9)]:
        np.testing.assert_allclose(getattr(frozen, method)(*args), getattr(reference, method)(*args), rtol=1e-7)
    for state in (1, np.random.default_rng(1)):
        assert abs(frozen.rvs(4000, random_state=state).mean() - reference.mean()) < 4 * reference.std() / 4000**0.5


@pytest.mark.parametrize(
    ("name", "theta", "call", "expected"),
    [
        ("poisson", (1e12,), lambda law: law.stats("sk"), (1e-6, 1e-12)),
        ("poisson", (1e6,), lambda law: law.expect(lambda k: (k - 1e6) ** 2), 1e6),
        ("poisson", (1e4,), lambda law: law.moment(5), np.polyval([1, 10, 25, 15, 1, 0], 1e4)),
        ("poisson", (3,), lambda law: law.expect(lb=1, ub=2, conditional=True), 1.6),
        ("poisson", (1e22,), lambda law: law.rvs(5, random_state=0), [1e22] * 5),
        ("normal", (1e5, 1), lambda law: law.expect(lambda x: math.exp(x - 1e5)), math.exp(0.5)),
        (
            "normal",
            (0, 1),
            lambda law: law.expect(lb=50, conditional=True),
            (2 / np.pi) ** 0.5 / special.erfcx(50 / 2**0.5),
        ),
        ("normal", (0, 1), lambda law: law.expect(lambda x: x > 1), special.ndtr(-1)),
        ("normal", (0, 1), lambda law: law.interval(1 - 2**-53), special.ndtri(2.0**-54) * np.array([1, -1])),
        ("normal", (0, 1), lambda law: law.expect(lambda x: np.exp((x - 3) ** 2 / 4)), 2**0.5 * math.exp(4.5)),
        ("poisson", (0.5,), lambda law: law.expect(special.factorial), 2 * math.exp(-0.5)),
        ("log-normal", (0, 3), lambda law: law.moment(6), math.exp(162)),
        ("pareto", (2.5, 1), lambda law: [*law.stats("sk"), law.moment(3)], [np.inf] * 3),
        ("pareto", (1.5, 1), lambda law: law.stats("sk"), [np.nan] * 2),
        ("categorical-three", (0.2, 0.5), lambda law: law.expect(lambda k: k**2, ub=2), 2.2),
    ],
)
def test_no_moment_is_left_to_scipys_fallback(name, theta, call, expected, catalog_family):
    np.testing.assert_allclose(call(catalog_family(name).to_scipy()(*theta)), expected, rtol=1e-9)


@pytest.mark.parametrize("function", [np.exp, math.exp, lambda x: np.exp(1 / x), lambda x: np.exp(x**0.5)])
def test_a_mean_that_diverges_after_the_function_overflows_is_refused(function, catalog_family):
    with pytest.raises(ArithmeticError, match="may be infinite"):
        catalog_family("log-normal").to_scipy()(0, 0.1).expect(function)


def test_scipys_tools_accept_it(catalog_family):
    gamma = catalog_family("gamma").to_scipy()
    assert stats.make_distribution(gamma)(alpha=2, beta=4).median() == pytest.approx(stats.gamma(2).median() / 4)
    assert np.isnan(gamma.pdf(1, alpha=-1, beta=1))
    with pytest.raises(ValueError, match="alpha must be in"):
        gamma(alpha=-1, beta=1)


def test_parameters_may_have_scipys_own_names():
    family = symfam.derive(
        "exp(-(x - loc)**2/(2*scale**2))", {"x": "(-oo, oo)"}, {"loc": "(-oo, oo)", "scale": "(0, oo)"}
    )
    assert family.to_scipy()(loc=1, scale=2).cdf(0) == pytest.approx(stats.norm(1, 2).cdf(0))


def test_a_joint_family_is_no_scipy_distribution():
    family = symfam.derive("exp(-a*x - a*y)", dict.fromkeys("xy", "(0, oo)"), {"a": "(0, oo)"})
    with pytest.raises(symfam.SymfamError, match="one real variable"):
        family.to_scipy()


def test_families_summaries_and_fits_unpickle_in_a_new_process(catalog_family):
    family, x = catalog_family("gamma"), [1.0, 2.0, 4.0]
    script = (
        "import pickle, sys; summary, fit, family = pickle.load(sys.stdin.buffer); "
        "print([(summary + family.summarize([8.0])).fit().loglik, fit.loglik])"
    )
    sent = pickle.dumps((family.summarize(x), family.fit(x), family))
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert done.stdout.decode().strip() == str([family.fit([*x, 8.0]).loglik, family.fit(x).loglik])


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(processes=True, **settings) as local, distributed.Client(local) as client:
        yield client


def test_dask_collections_give_the_answer_in_memory(cluster, catalog_family):
    import dask.array as da
    import dask.dataframe as dd

    assert len(set(cluster.run(lambda: __import__("os").getpid()).values())) == 2
    gamma, rng = catalog_family("gamma"), np.random.default_rng(0)
    x, weights = rng.gamma(2, size=5000), rng.random(5000)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "w": weights}), npartitions=5)
    expected = gamma.fit(x, weights=weights)
    for data, w in [
        (da.from_array(x, 250), da.from_array(weights, 777)),
        (da.from_array(x, 1000), weights),
        (frame["x"], frame["w"]),
        (frame["x"].values, weights),
    ]:
        fit = gamma.fit(data, weights=w)
        assert fit.parameters == pytest.approx(expected.parameters, rel=1e-11)
        assert fit.loglik == pytest.approx(expected.loglik, rel=1e-11)
    assert gamma.summarize(frame[frame["x"] > 8]["x"]).count == (x > 8).sum()
    far = catalog_family("normal").fit(da.from_array(1e9 + x, 600))
    assert far.parameters["sigma"] == pytest.approx(((1e9 + x) - 1e9).std(), rel=1e-10)
    assert catalog_family("binomial").fit(da.from_array(np.arange(6), 2), n=10).parameters == {"p": 0.25}
    x[4321] = -1
    with pytest.raises(ValueError, match="Observation 4321"):
        gamma.fit(da.from_array(x, 250))


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_rows_stay_together_after_a_shuffle_or_a_merge(cluster, catalog_family, method):
    import dask
    import dask.dataframe as dd

    poisson, count = catalog_family("poisson"), 4000
    rows = pd.DataFrame({"x": np.arange(count) // 100, "k": np.arange(count) % 50, "w": np.arange(count)})
    frame, keys = dd.from_pandas(rows, npartitions=6), dd.from_pandas(rows[["k"]][:50], npartitions=3)
    expected = pytest.approx({"lambda_": np.average(rows.x, weights=rows.w)}, rel=1e-12)
    with dask.config.set({"dataframe.shuffle.method": method, "scheduler": cluster if method == "p2p" else "threads"}):
        for mixed in (frame.shuffle("k"), frame.merge(keys, on="k", broadcast=False)):
            assert poisson.fit(mixed.x, weights=2 * mixed.w).parameters == expected
            array = mixed[["x", "w"]].to_dask_array(lengths=True)
            assert poisson.fit(array[:, 0], weights=array[:, 1]).parameters == expected
            for x, w in [(mixed.x, rows.w), (mixed.x, frame.w), (mixed.x.values, mixed.w.values)]:
                with pytest.raises(symfam.InputError, match="no fixed order"):
                    poisson.fit(x, weights=w)


def test_the_columns_of_a_frame_are_not_one_sample(catalog_family):
    import dask.dataframe as dd

    frame = pd.DataFrame({"a": [1.0, 2, 6, 3], "b": [4.0, 9, 5, 2]})
    for data in (frame, dd.from_pandas(frame, npartitions=2)):
        with pytest.raises(ValueError, match="2 columns"):
            catalog_family("poisson").fit(data)
    with pytest.raises(ValueError, match="2 columns"):
        catalog_family("poisson").numeric().fit(frame)
    assert catalog_family("poisson").fit(frame[["a"]]).parameters == pytest.approx({"lambda_": 3})
    assert catalog_family("multivariate-normal").fit(frame).parameters["mu"] == pytest.approx([3, 5])


def test_a_missing_constant_is_reported_for_the_call_that_was_made(catalog_family):
    with pytest.raises(TypeError, match=r"^fit\(x, .*missing .*'k'"):
        catalog_family("weibull").fit([1.0, 2.0])


def test_moments_whose_steps_leave_the_range_of_floats(catalog_family):
    gamma = catalog_family("gamma").to_scipy()
    assert gamma(2, 3).moment(200) == pytest.approx(math.factorial(201) / 3**200, rel=1e-9)
    assert gamma.std(4, [1e-200, 1, 1e200], scale=3) == pytest.approx([6e200, 6, 6e-200], rel=1e-9, abs=0)


def test_the_mean_of_a_rough_function_of_a_count(catalog_family):
    counts = catalog_family("poisson").to_scipy()(1e6)
    assert counts.expect(lambda x: x % 100 == 0) == pytest.approx(0.01, rel=1e-9)
    assert counts.expect(lambda x: x == 1000777) == pytest.approx(stats.poisson.pmf(1000777, 1e6), rel=1e-7)


@pytest.mark.parametrize(("rate", "bounds"), [(0.95, {}), (0.97, {"ub": 900})])
def test_an_overflow_of_the_function_is_no_infinite_mean(rate, bounds, catalog_family):
    gamma = catalog_family("gamma").to_scipy()(2, 1)
    with pytest.raises(OverflowError, match="may be finite"):
        gamma.expect(lambda x: np.exp(rate * x), **bounds)
    assert gamma.expect(lambda x: np.exp(1.01 * x)) == np.inf


def test_a_moment_whose_mass_lies_far_beyond_the_bulk(catalog_family):
    frozen = catalog_family("log-normal").to_scipy()(0, 1)
    assert frozen.moment(30) == pytest.approx(math.exp(450), rel=1e-10)
    assert frozen.moment(100) == np.inf
