"""Intervals, tests, comparisons and reports."""

import json

import numpy as np
import pytest
from scipy import optimize, stats

import symfam
from symfam.cli import main
from symfam.inference.empirical import distance, empirical

RNG = np.random.default_rng


@pytest.mark.parametrize("center", [0, 1e9])
def test_the_profile_of_a_normal_mean_is_known(catalog_family, center):
    x = center + RNG(0).normal(size=12)
    fit, spread = catalog_family("normal").fit(x), (x - center).std()
    half = spread * np.expm1(stats.chi2.ppf(0.9, 1) / 12) ** 0.5
    assert np.subtract(fit.confint(0.9)["mu"], center) == pytest.approx(
        (x - center).mean() + half * np.array([-1, 1]), abs=1e-6
    )
    found = fit.test(mu=center + 1)
    assert found.statistic == pytest.approx(12 * np.log1p(((x - center).mean() - 1) ** 2 / spread**2), rel=1e-5)
    with pytest.raises(ValueError, match="not inside the range"):
        fit.test(sigma=-1)
    assert (found.df, found.pvalue) == (1, pytest.approx(stats.chi2.sf(found.statistic, 1)))


def test_an_interval_from_an_estimate_on_a_closed_end():
    fit = symfam.derive("p^x (1 - p)^(1 - x)", "x in {0, 1}", "p in [0, 1]").fit(np.zeros(20))
    assert fit.confint()["p"] == pytest.approx((0, -np.expm1(-stats.chi2.ppf(0.95, 1) / 40)))


@pytest.mark.parametrize(
    ("density", "support", "domain", "x", "end", "at_chance"),
    [
        ("p^x (1 - p)^(1 - x)", "x in {0, 1}", "p in [0, 1]", 1, 1, lambda chance: chance),
        ("p (1 - p)^x", "x in 0..oo", "p in (0, 1]", 0, 1, lambda chance: chance),
        ("(1 + p x)/2", "x in {-1, 1}", "p in [-1, 1]", 1, 1, lambda chance: 2 * chance - 1),
        ("(1 + p x)/2", "x in {-1, 1}", "p in [-1, 1]", -1, -1, lambda chance: 1 - 2 * chance),
    ],
)
def test_inference_from_an_end_at_which_one_outcome_is_certain(density, support, domain, x, end, at_chance):
    """The likelihood is the chance of that outcome, to the twelfth power."""
    fit = symfam.derive(density, support, domain).fit([x] * 12)
    assert fit.parameters["p"] == end
    assert fit.confint()["p"] == pytest.approx(sorted([end, at_chance(np.exp(-stats.chi2.ppf(0.95, 1) / 24))]))
    assert fit.test(p=at_chance(0.5)).statistic == pytest.approx(24 * np.log(2))


@pytest.mark.parametrize(
    ("density", "support", "domains", "x"),
    [
        ("1 - p if x == 0 else p (1 - q) q^(x - 1)", "x in 0..oo", {"p": "[0, 1]", "q": "[0, 1)"}, 1),
        ("p^(x == 0) q^(x == 1) (1 - p - q)^(x == 2)", "x in 0..2", {"p": "[0, 1]", "q": "[0, 1 - p]"}, 0),
    ],
)
def test_intervals_from_a_corner(density, support, domains, x):
    """The profiles are p**12 and (1 - q)**12."""
    found, least = (
        symfam.derive(density, support, domains).fit([x] * 12).confint(),
        np.exp(-stats.chi2.ppf(0.95, 1) / 24),
    )
    assert [*found["p"], *found["q"]] == pytest.approx([least, 1, 0, 1 - least])


def test_an_interval_ends_where_the_profile_has_fallen(stated):
    x = stats.lomax(4).ppf((np.arange(60) + 0.5) / 60)
    fit = stated("lomax").fit(x)
    low, high = fit.confint()["a"]
    best = optimize.minimize_scalar(lambda u: -stats.lomax.logpdf(x, low, 0, np.exp(u)).sum())
    assert 2 * (fit.loglik + best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1))
    # The exponential limit fits nearly as well, so nothing bounds the shape above.
    assert 2 * (fit.loglik - stats.expon.logpdf(x, 0, x.mean()).sum()) < 3 and high == np.inf


@pytest.mark.parametrize("weight", [1e12, 1e18])
def test_under_great_weights_an_interval_is_the_normal_one(stated, weight):
    fit = stated("weibull").fit(RNG(0).weibull(2, 30), weights=np.full(30, weight))
    ends = np.subtract(fit.confint()["k"], fit.parameters["k"]) / fit.standard_errors["k"]
    assert ends == pytest.approx(stats.norm.interval(0.95), rel=1e-5)


def test_intervals_cover_as_they_claim(stated):
    """Of 300 intervals at 90%, between 255 and 284 cover, with a chance of 99.5%."""
    rng, covered = RNG(3), {"k": 0, "s": 0}
    for _ in range(300):
        life, end = 2 * rng.weibull(1.5, 80), rng.uniform(0.5, 5, 80)
        intervals = stated("weibull").fit(np.minimum(life, end), event=life <= end).confint(0.9)
        for name, truth in {"k": 1.5, "s": 2}.items():
            covered[name] += intervals[name][0] < truth < intervals[name][1]
    assert all(255 <= count <= 284 for count in covered.values()), covered


def test_rivals_are_ranked_with_their_distances(stated):
    x = RNG(4).gamma(3, size=150)
    table = symfam.compare({"a_b & c": stated("weibull"), "gamma": "gamma", "beta": "beta"}, x)
    gamma = next(row for row in table.rows if row.name == "gamma")
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert gamma.ks == pytest.approx(stats.kstest(x, stats.gamma(shape, 0, scale).cdf).statistic, rel=1e-5)
    assert gamma.bic == pytest.approx(2 * np.log(150) - 2 * stats.gamma.logpdf(x, shape, 0, scale).sum())
    assert table.rows[0].aic < table.rows[1].aic
    assert table.rows[2].fit is None and "outside the support" in table.rows[2].note
    assert r"a\_b \& c" in table.to_latex() and "a_b &amp; c" in table._repr_html_()
    with pytest.raises(symfam.InputError, match="cannot be compared"):
        symfam.compare(["poisson", "exponential"], [1, 2, 3])


def test_the_distance_for_counts_is_taken_at_the_counts():
    x = RNG(5).poisson(3, 200)
    gaps = np.cumsum(np.bincount(x)) / 200 - stats.poisson.cdf(np.arange(x.max() + 1), x.mean())
    assert symfam.compare(["poisson"], x).rows[0].ks == pytest.approx(abs(gaps).max())


def test_the_distance_runs_on_to_the_last_censored_value():
    """Kaplan and Meier's estimate stays at 5/8 from the last event, at 2, up to 5."""
    x, event = np.array([0, 0, 1, 1, 2, 5, 3, 3]), np.arange(8) < 5
    rate = optimize.minimize_scalar(
        lambda rate: -np.where(event, stats.poisson.logpmf(x, rate), stats.poisson.logsf(x, rate)).sum(), bounds=(1, 5)
    ).x
    found = symfam.compare(["poisson"], x, event=event).rows[0].ks
    assert found == pytest.approx(stats.poisson.cdf(5, rate) - 5 / 8, rel=1e-4)


def test_both_empirical_estimates_are_kaplan_and_meiers_under_right_censoring():
    life, end = RNG(6).integers(1, 30, (2, 200)).astype(float)
    x, upper = np.minimum(life, end), np.where(life <= end, life, np.inf)
    theirs = stats.ecdf(stats.CensoredData.right_censored(x, life > end)).cdf
    for lower in (x, np.where(x == upper, x - 0.5, x)):
        steps = empirical(lower, upper, None, np.ones(200))
        assert steps.cumulative == pytest.approx(theirs.evaluate(steps.upper), abs=1e-6)


def test_turnbulls_estimate_is_the_isotonic_regression_of_current_status():
    visits = np.sort(RNG(0).uniform(0, 3, 3000))
    failed = RNG(1).exponential(size=3000) < visits
    steps = empirical(np.where(failed, 0, visits), np.where(failed, visits, np.inf), None, np.ones(3000))
    expected = np.interp(steps.upper, visits, optimize.isotonic_regression(failed).x)
    assert steps.cumulative == pytest.approx(expected, abs=1e-11)


def test_the_first_rows_to_enter_do_not_decide_turnbulls_estimate():
    life, entry = 4 * (rng := RNG(0)).weibull(1.5, 800), rng.uniform(0, 3, 800)
    last_visit, entry = (entry + np.floor(life - entry))[life > entry], entry[life > entry]
    steps = empirical(last_visit, last_visit + 1, entry, np.ones(len(entry)))
    assert distance(steps, stats.weibull_min(1.5, scale=4).cdf, False) < 0.15


@pytest.fixture
def lives(tmp_path):
    life, end = 50 * RNG(7).weibull(1.5, 60).round(3) + 1, RNG(8).integers(20, 120, 60)
    x, event = np.minimum(life, end), life <= end
    rows = (f"{a};{'TRUE' if e else 'FALSE'};{a if e else ''}".replace(".", ",") for a, e in zip(x, event, strict=True))
    (path := tmp_path / "lives.csv").write_text("Hours;Failed;Until\n" + "\n".join(rows))
    return str(path), x, event


@pytest.mark.parametrize("option", [["--event", "failed"], ["--upper", "until"]])
def test_the_command_line_reads_censoring(stated, lives, capsys, option):
    path, x, event = lives
    assert main(["fit", "weibull", path, "--param", "k", "--column", "hours", "--json", "--intervals", *option]) == 0
    printed, fit = json.loads(capsys.readouterr().out), stated("weibull").fit(x, event=event)
    assert printed["loglik"] == pytest.approx(fit.loglik) and printed["skipped"] == 0
    assert printed["intervals"]["k"] == pytest.approx(fit.confint()["k"])


def test_the_command_line_takes_a_constant_from_a_column(tmp_path, capsys):
    (path := tmp_path / "trials.csv").write_text("hits,tries\n1,10\n7,20\n2,3\n")
    assert main(["fit", "binomial", str(path), "--column", "n=tries", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["parameters"]["p"] == pytest.approx(10 / 33)
    path.write_text("hits,tries\n1,10\n7,5\n")
    assert main(["fit", "binomial", str(path), "--column", "n=tries"]) == 2
    assert "Row 3" in capsys.readouterr().err


@pytest.mark.needs_tex
def test_a_report_with_data_compiles(stated, lives, tmp_path):
    _, x, event = lives
    options = {"data": x, "event": event, "rivals": {"100% {rival}": "exponential"}}
    text, fit = stated("weibull").to_latex(**options), stated("weibull").fit(x, event=event)
    assert f"{fit.aic:.2f}" in text and f"{(~event).sum()} right-censored" in text
    assert all(f"symfam:figure-{name}" in text for name in ("fit", "survival", "quantiles"))
    assert "Figure" not in stated("weibull").to_markdown(**options)
    stated("weibull").to_pdf(tmp_path / "lives.pdf", **options)
    assert (tmp_path / "lives.pdf").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("density", "x", "oracle"),
    [
        ("1/(1 + (x - m)^2)", [-5, -4.8, -5.1, 5, 5.2, 4.9, 0.1], lambda x, m: stats.cauchy.logpdf(x, m)),
        ("exp(-(x - m)^2/(2 m^2))", [-1.1, 1.3, 0.9, -0.8, 0.2, -0.4], lambda x, m: stats.norm.logpdf(x, m, abs(m))),
    ],
)
def test_an_interval_spans_a_second_maximum_that_is_nearly_as_high(density, x, oracle):
    grid = np.linspace(-7, 7, 14_000)
    heights = oracle(np.c_[x], grid).sum(axis=0)
    accepted = grid[2 * (heights.max() - heights) < stats.chi2.ppf(0.95, 1)]
    assert symfam.model(density, "x in R", "m in R").fit(x).confint()["m"] == pytest.approx(accepted[[0, -1]], abs=2e-3)


def test_a_value_at_which_the_formula_has_only_a_limit_can_be_tested(stated):
    x = stats.genpareto.rvs(0.3, size=80, random_state=1)
    expected = 2 * ((fit := stated("generalized pareto").fit(x)).loglik - stats.expon.logpdf(x, 0, x.mean()).sum())
    assert fit.test(c=0).statistic == pytest.approx(expected)
    one_sided = symfam.model("(1 + c x/s)^(-1 - 1/c)/s", "x > 0", ["s > 0", "c > 0"]).fit(x)
    assert one_sided.test(c=0).statistic == pytest.approx(expected, rel=1e-9)
    with pytest.raises(ValueError, match="No member"):
        one_sided.test(s=0)


def _least_statistic(fit, logliks):
    return 2 * (fit.loglik - logliks.sum(axis=-1).max())


def test_a_profile_leaves_an_end_that_has_become_a_minimum():
    y, v, t = np.array([0.1, 0.3, 0.35, 0.2, 0.6]), np.array([0.05, 0.01, 0.02, 0.1, 0.3]), np.linspace(0, 3, 30001)
    model = symfam.model("exp(-(y - m)^2/(2 (v + t^2)))", "y in R", ["m in R", "t >= 0"], "v > 0")
    fit, spreads = model.fit(y, v=v), np.sqrt(v + t[:, None] ** 2)
    assert fit.parameters["t"] == 0
    assert fit.test(m=1).statistic == pytest.approx(_least_statistic(fit, stats.norm.logpdf(y, 1, spreads)))
    for end in fit.confint(0.999)["m"]:
        assert _least_statistic(fit, stats.norm.logpdf(y, end, spreads)) == pytest.approx(stats.chi2.ppf(0.999, 1))


def test_a_profile_finds_a_hill_that_holding_a_parameter_raises():
    x, m = RNG(3).standard_cauchy(6), np.linspace(-4, 4, 80001)[:, None]
    fit = symfam.model("s/(s^2 + (x - m)^2)", "x in R", ["m in R", "s > 0"]).fit(x)
    expected = _least_statistic(fit, stats.cauchy.logpdf(x, m, 0.02))
    assert fit.test(s=0.02).statistic == pytest.approx(expected, rel=1e-5)


def test_an_estimate_on_an_end_where_eta_stands_still():
    x = np.array([-0.5, 0.1, 0.4, 0.8])
    fit = symfam.derive("exp(-(x - m)^2/(2 (1 + t^2)))", "x in R", ["m in R", "t >= 0"]).fit(x)
    assert fit.parameters == pytest.approx({"m": 0.2, "t": 0})
    assert fit.standard_errors == pytest.approx({"m": 0.5, "t": np.inf})
    spread = np.mean((x - 3) ** 2) ** 0.5
    assert fit.test(m=3).statistic == pytest.approx(_least_statistic(fit, stats.norm.logpdf(x, 3, spread)))


def test_a_maximum_on_an_end_with_no_curvature():
    x = abs(RNG(2).normal(0.5, 1, 20))
    assert np.mean(x**4) > 3 * np.mean(x**2) ** 2  # so the folded normal is best at m = 0
    folded = "(exp(-(x - m)^2/(2 s^2)) + exp(-(x + m)^2/(2 s^2)))/(s sqrt(2 pi))"
    fit = symfam.model(folded, "x > 0", ["m >= 0", "s > 0"]).fit(x)
    assert fit.parameters == pytest.approx({"m": 0, "s": np.mean(x**2) ** 0.5})


def _assert_profile_over_a_lattice(fit, name, loglik, values):
    """`loglik(value)` has one entry for each value of the discrete parameter."""
    for value in values:
        assert fit.test(**{name: value}).statistic == pytest.approx(2 * (fit.loglik - loglik(value).max()), abs=1e-5)
    low, high = fit.confint()[name]
    grid = np.r_[np.linspace(low / 2, low, 100), np.linspace(high, 1.2 * high, 100)]
    statistics = np.array([2 * (fit.loglik - loglik(value).max()) for value in grid]) - stats.chi2.ppf(0.95, 1)
    assert statistics[[99, 100]] == pytest.approx([0, 0], abs=1e-5)
    assert statistics.min() > -1e-5


def test_an_unknown_number_of_trials_stays_whole_in_a_profile():
    x, n = RNG(409).binomial(20, 0.6, 40), np.arange(17, 200)
    fit = symfam.model("binomial", parameters="n").fit(x)
    _assert_profile_over_a_lattice(fit, "p", lambda p: stats.binom.logpmf(x[:, None], n, p).sum(0), [0.3, 0.655])
    with pytest.raises(ValueError, match="not one of its values"):
        fit.test(n=20.5)


@pytest.mark.parametrize(("domain", "shapes"), [("1..oo", np.arange(1, 40)), ("{1, 2, 4, 8}", np.array([1, 2, 4, 8]))])
def test_a_discrete_shape_keeps_to_its_values_in_a_profile(domain, shapes):
    x = RNG(1).gamma(3, 0.5, 30)
    fit = symfam.derive("r^k x^(k - 1) exp(-r x)/gamma(k)", "x > 0", [f"k in {domain}", "r > 0"]).fit(x)
    _assert_profile_over_a_lattice(
        fit, "r", lambda r: stats.gamma.logpdf(x[:, None], shapes, scale=1 / r).sum(0), [0.9, 1.7, 3.1]
    )


def test_the_interval_of_an_angle_holds_both_sides_of_the_seam():
    model = symfam.model("exp(k cos(x - m))", "x in (-pi, pi]", ["k > 0", "m in (-pi, pi]"])
    fit = model.fit([3, -3, 2.5, -2.5, 2.9, -2.8])
    assert min(fit.test(m=3.1).pvalue, fit.test(m=-3.1).pvalue) > 0.05
    assert fit.confint()["m"] == pytest.approx((-np.pi, np.pi))


def test_the_ends_of_a_mixture_weight_are_no_seam():
    """A weight of 0 fits as well as one of 1, but with the components swapped."""
    density = "w exp(-(x - m)^2/2)/sqrt(2 pi) + (1 - w) exp(-(x + m)^2/2)/sqrt(2 pi)"
    fit = symfam.model(density, "x in R", ["w in [0, 1]", "m in [-4, 4]"]).fit([*np.linspace(0.5, 2.5, 12), -1])
    low, high = fit.confint()["w"]
    assert (low == 0) != (high == 1)


def test_an_interval_keeps_its_digits_beside_a_location_far_from_zero():
    """Given the scale, the Gumbel's location has a closed form."""
    x = 1.7e9 + RNG(0).gumbel(0, 0.05, 200)
    fit = symfam.model("exp(-(x-m)/s - exp(-(x-m)/s))/s", "x in (-oo, oo)", ["m", "s > 0"]).fit(x)

    def profile(s):
        return stats.gumbel_r.logpdf(x - 1.7e9, -s * np.log(np.exp((1.7e9 - x) / s).mean()), s).sum()

    falls = [2 * (profile(fit.parameters["s"]) - profile(s)) for s in fit.confint()["s"]]
    assert falls == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, abs=1e-6)


def test_an_interval_is_not_closed_by_a_climb_that_stalls(catalog_family):
    """With lambda/mu**2 held as mu goes to 0, twice the fall levels off at 2.764."""
    x = RNG(15).lognormal(0, 0.5, 20)
    assert catalog_family("inverse-gaussian").fit(x[x > 0.7], entry=0.7).confint()["mu"][0] == 0


def test_an_interval_follows_a_steeply_bent_ridge():
    """In the limit the decay fits the first row alone, and the second loses at most 3 log 3 - 2, which is allowed."""
    model = symfam.model("(1 + a exp(-t/u))^y/factorial(y)", "y in 0..oo", ["a > 0", "u > 0"], "t > 0")
    found = model.fit([26, 3, *[1] * 38], t=np.arange(1.0, 41)).confint()
    assert (found["a"][1], found["u"][0]) == (np.inf, 0)


def test_an_interval_spans_both_rays_of_fiellers_set():
    """With a slope that may be zero the set is two rays, and with a clear one its ends solve a quadratic."""
    line = symfam.model("exp(-(y - b (z - r))^2/(2 s^2))", "y in (-oo, oo)", ["b", "r", "s > 0"], "z")
    z, y = np.arange(1.0, 7), np.array([2.1, 1.2, 2.9, 1.7, 3.0, 2.4])
    assert line.fit(y, z=z).confint()["r"] == (-np.inf, np.inf)
    y = y + z
    explained = y @ y - np.polyfit(z, y, 1, full=True)[1][0] * np.exp(stats.chi2.ppf(0.95, 1) / 6)
    r = np.polynomial.Polynomial([0, 1])
    ends = ((y @ z - r * y.sum()) ** 2 - explained * (z @ z - 2 * r * z.sum() + 6 * r**2)).roots()
    assert line.fit(y, z=z).confint()["r"] == pytest.approx(ends, rel=1e-10)


def test_a_tiny_probability_keeps_its_digits_below_an_open_end():
    binomial = symfam.model("p^x (1 - p)^(n - x) binomial(n, x)", "x in 0..n", "p in [0, 1]", "n in 1..oo")
    n = np.array([10**6, 2 * 10**7, 5 * 10**8])
    assert binomial.fit([0, 1, 2], n=n).parameters["p"] * n.sum() == pytest.approx(3, rel=1e-10)
    high = binomial.fit([0, 0, 0], n=n).confint()["p"][1]
    assert -2 * n.sum() * np.log1p(-high) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-10)
