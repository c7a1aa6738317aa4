"""Stan code under CmdStan. A model takes long to compile, so one holds the functions of many families."""

import os
import re
import subprocess
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sweeping import IN_EVERY_BACK_END
from traced_properties import OTHERS, Case

import symfam
from symfam.specs import catalog_names

RUN = [
    *("gamma", "weibull", "pareto", "log-normal", "binomial", "negative-binomial", "geometric", "von-mises", "zeta"),
    *("continuous-bernoulli", "conway-maxwell-poisson", "generalized-inverse-gaussian", "normal-gamma", "dirichlet"),
    *("multivariate-normal", "wishart", "von-mises-fisher", "generalized-dirichlet", "multinomial"),
    *("quartic", "discrete normal", "far bump", "tilted unit cube"),
]
DRAWS = 4000


def literal(value):
    value = np.asarray(value)
    return repr(value.item()) if not value.ndim else f"{value.astype(float).tolist()}" + "'" * (value.ndim == 1)


class Trial:
    """One family's part of the model. The log-density's slope is taken as its last parameter is scaled."""

    def __init__(self, family, name):
        self.case, self.name, self.block = (case := Case(family)), name, family.to_stan(name)
        self.suffix = "lpmf" if f"{name}_lpmf(" in self.block else "lpdf"
        self.x = [int(x[0]) if self.suffix == "lpmf" else x[0] for x in case.x]
        known = {key: int(v) if f"int {key}" in self.block else v for key, v in case.known.items()}
        self.theta, self.c = [*map(literal, case.theta.values())], [literal(known[s.name]) for s in family.constants]
        self.is_scaled = name != "f_multinomial"  # That would leave the simplex.

    def call(self, what, theta=None):
        first, *others = map(literal, self.x)
        return f"{self.name}_{what}({first} | {', '.join([*others, *(theta or self.theta), *self.c])})"

    def quantities(self):
        given, at = ", ".join(self.theta + self.c), ", ".join([*map(literal, self.x), *self.c])
        sufficient = f"{self.name}_sufficient_lpdf({self.name}_statistics({at}) | 1, {given})"
        found = {"logpdf": self.call(self.suffix), "sufficient": f"{sufficient} + {self.name}_log_base_measure({at})"}
        found |= {
            ours: self.call(stan)
            for ours, stan in (("logcdf", "lcdf"), ("logsf", "lccdf"))
            if f"{self.name}_{stan}(" in self.block
        }
        lines = [f"real {self.name}_{key}_value = {code};" for key, code in found.items()]
        if f"{self.name}_rng(" in self.block:
            draws = f"{self.name}_draws"
            lines.append(f"vector[{DRAWS}] {draws}; for (i in 1:{DRAWS}) {draws}[i] = {self.name}_rng({given});")
        return "\n".join(lines)


@pytest.fixture(scope="module")
def trials(catalog_family):
    families = {name: symfam.derive(*OTHERS[name]) if name in OTHERS else catalog_family(name) for name in RUN}
    return {name: Trial(family, "f_" + re.sub(r"\W", "_", name)) for name, family in families.items()}


@pytest.fixture(scope="module")
def results(trials, tmp_path_factory):
    import cmdstanpy

    blocks = "\n".join(trial.block.partition("functions {")[2].rstrip()[:-1] for trial in trials.values())
    scaled = (
        trial.call(trial.suffix, [*trial.theta[:-1], f"s[{k}] * {trial.theta[-1]}"] if trial.is_scaled else None)
        for k, trial in enumerate(trials.values(), 1)
    )
    path = tmp_path_factory.mktemp("stan") / "many.stan"
    path.write_text(
        f"functions {{{blocks}}} parameters {{ vector[{len(trials)}] s; }} model {{ target += {' + '.join(scaled)}; }}"
        f" generated quantities {{ {' '.join(trial.quantities() for trial in trials.values())} }}"
    )
    model, ones = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": 0}), {"s": np.ones(len(trials))}
    run = model.sample(
        inits=ones, fixed_param=True, chains=1, iter_sampling=1, seed=1, sig_figs=17, show_progress=False
    )
    slopes = model.log_prob(ones, sig_figs=17).to_numpy()[0, 1:]
    return {key: value[0] for key, value in run.stan_variables().items()}, dict(zip(trials, slopes, strict=True))


@pytest.mark.needs("cmdstanpy")
@pytest.mark.parametrize("name", RUN)
def test_values_slopes_and_draws(trials, results, name):
    trial, (values, slopes) = trials[name], results
    case, reference = trial.case, trial.case.reference
    for key in ("logpdf", "sufficient", "logcdf", "logsf"):
        if (found := values.get(f"{trial.name}_{key}_value")) is not None:
            expected = getattr(reference, key.replace("sufficient", "logpdf"))(*trial.x, **case.theta, **case.known)
            assert_allclose(found, expected, rtol=1e-8, atol=1e-9, err_msg=key)
    if trial.is_scaled:
        *others, last = case.theta.values()
        above, below = (reference.logpdf(*trial.x, *others, last * (1 + h), **case.known) for h in (1e-5, -1e-5))
        assert_allclose(slopes[name], (above - below) / 2e-5, rtol=1e-5, atol=1e-6)
    if (draws := values.get(f"{trial.name}_draws")) is not None:
        median = reference.ppf(0.5, **case.theta, **case.known)
        assert abs(np.mean(draws <= median) - reference.cdf(median, **case.theta, **case.known)) < 2.2 / DRAWS**0.5


@pytest.mark.needs("cmdstanpy")
def test_a_total_that_cancels_or_overflows(tmp_path):
    import cmdstanpy

    block, rate = symfam.derive("t**x / x!", "x in 6..oo", "t > 0").to_stan(), np.array([1e-3, 4, 900])
    (path := tmp_path / "truncated.stan").write_text(
        block + "parameters { vector[3] t; } model { for (k in 1:3) target += family_lpmf(7 | t[k]); }"
    )
    found = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": 0}).log_prob({"t": rate}, sig_figs=17)
    tail = stats.poisson.sf(5, rate)
    total, slopes = (stats.poisson.logpmf(7, rate) - np.log(tail)).sum(), 7 / rate - stats.poisson.sf(4, rate) / tail
    assert_allclose(found.to_numpy()[0], [total, *slopes], rtol=1e-9)


@pytest.mark.needs("cmdstanpy")
def test_the_gradient_where_A_has_a_case_of_its_own_or_an_apex(tmp_path):
    import cmdstanpy

    tent = symfam.derive("exp(a |x| + b x)", "-1 < x < 2", ["a", "b"]).to_stan("tent")
    angle = symfam.derive("exp(a cos(x) + b sin(x))", "0 < x < 2pi", ["a", "b"]).to_stan("angle")
    (path := tmp_path / "points.stan").write_text(
        tent.rstrip().removesuffix("}")
        + angle.split("functions {")[1]
        + "parameters { vector[4] t; } model { 1.0 ~ tent(t[1], t[2]); 1.0 ~ angle(t[3], t[4]); }"
    )
    model = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": 0})
    for a, b in [(0, 0), (1.5, 1.5), (-1.5, 1.5), (-1.5, 1.5 + 1e-13)]:
        mass, *sums = integrate.quad_vec(
            lambda x, a=a, b=b: np.exp(a * abs(x) + b * x) * np.array([1, abs(x), x]), -1, 2, points=[0]
        )[0]
        found = model.log_prob({"t": [a, b, 0, 0]}, sig_figs=17).to_numpy()[0, 1:]
        assert_allclose(found, [*(1 - np.array(sums) / mass), np.cos(1), np.sin(1)], rtol=1e-8)


@pytest.mark.needs("cmdstanpy")
def test_gradients_that_stan_would_take_roughly_and_a_kernel_with_waves(tmp_path):
    import cmdstanpy

    kernels = [
        ("exp(-a |x - 1| - b x^2)", "x in R", lambda x: [-abs(x - 1), -x * x], [-40, 0, 1, 2, 40]),
        ("x^a exp(-b x)", "0 < x < 2", lambda x: [np.log(x), -x], [0, 2]),
        ("exp(a x - b x^2)", "x > 0", lambda x: [x, -x * x], [0, 1, 50]),
        ("exp(-a x + b cos(3x))", "x > 0", lambda x: [-x, np.cos(3 * x)], range(80)),
    ]
    blocks = [symfam.derive(f, x, ["a > 0", "b > 0"]).to_stan(f"f{k}") for k, (f, x, *_) in enumerate(kernels)]
    (path := tmp_path / "rough.stan").write_text(
        f"functions {{{''.join(block.split('functions {')[1].rstrip()[:-1] for block in blocks)}}}"
        "data { int k; } parameters { real a, b; } model {"
        + "".join(f"if (k == {k}) target += f{k}_lpdf(1.5 | a, b);" for k in range(len(kernels)))
        + "}"
    )
    model = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": 0})
    for k, a, b in [
        (0, 10, 0.2),
        (0, 100, 0.03),
        (0, 0.5, 1),
        (1, 0.1, 6),
        (1, 8, 1),
        (2, 1, 1),
        (3, 2, 1),
        (3, 0.5, 2),
    ]:
        *_, T, cuts = kernels[k]
        mass, *sums = integrate.quad_vec(
            lambda x, T=T, eta=(a, b): np.exp(np.dot(eta, T(x))) * np.array([1, *T(x)]),
            cuts[0],
            cuts[-1],
            points=cuts[1:-1],
            epsrel=1e-12,
        )[0]
        expected = [np.dot([a, b], T(1.5)) - np.log(mass), *(T(1.5) - np.array(sums) / mass)]
        found = model.log_prob({"a": a, "b": b}, {"k": k}, sig_figs=17).to_numpy()[0]
        assert_allclose(found, expected, rtol=1e-8, atol=1e-9, err_msg=str((k, a, b)))


@pytest.mark.needs("cmdstanpy")
def test_far_tails_and_long_sums_with_their_gradients(tmp_path):
    import cmdstanpy

    def gamma(a, low, high):
        return mp.gammainc(a, low, high, regularized=True)

    def beta(a, b, x):
        return mp.betainc(a, b, 0, x, regularized=True)

    sources = {
        "g": ("x^(a - 1) exp(-2x)", "x > 0", "a > 0"),
        "p": ("a^x / x!", "x in 0..oo", "a > 0"),
        "q": ("a^x", "x in -3..oo", "0 < a < 1"),
        "b": ("C(90, x) a^x (1 - a)^(90 - x)", "x in 0..90", "0 < a < 1"),
        "n": ("C(x + 2, x) a^x", "x in 0..oo", "0 < a < 1"),
        "e": ("x^(a - 1) (1 - x)^40", "0 < x < 1", "a > 0"),
        "k": ("x^2 (1 - x^3)^(a - 1)", "0 < x < 1", "a > 0"),
        "l": ("exp(-x) (1 + exp(-x))^(-a - 1)", "x in R", "a > 0"),
        "w": ("x^(40 a - 1) exp(-x^40)", "x > 0", "a > 0"),
        "z": ("x^(-a)", "x in 1..10000000", "a in R"),
        "s": ("exp(a x) x / sinh(x)", "x in R", "-1 < a < 1"),
    }
    calls = [
        *(
            (f"g_lccdf({x}", a, lambda a, x=x: gamma(a, 2 * x, mp.inf))
            for x in (0.3, 1, 3, 400)
            for a in (0.01, 1, 790)
        ),
        *((f"g_lcdf({x}", a, lambda a, x=x: gamma(a, 0, 2 * x)) for x in (1e-4, 4.1) for a in (0.5, 7)),
        ("p_lccdf(300", 2, lambda a: gamma(301, 0, a)),
        ("p_lcdf(0", 900, lambda a: mp.exp(-a)),
        ("q_lccdf(80", 0.5, lambda a: a**84),
        ("q_lcdf(-3", 0.9, lambda a: 1 - a),
        ("b_lccdf(89", 0.2, lambda a: a**90),
        ("b_lcdf(0", 0.7, lambda a: (1 - a) ** 90),
        ("n_lccdf(80", 0.3, lambda a: beta(81, 3, a)),
        ("n_lcdf(0", 0.3, lambda a: (1 - a) ** 3),
        ("e_lccdf(0.9", 2, lambda a: beta(41, a, 0.1)),
        ("k_lcdf(1e-7", 2, lambda a: -mp.expm1(a * mp.log1p(-1e-21))),
        ("k_lccdf(0.99", 500, lambda a: (1 - mp.mpf(0.99) ** 3) ** a),
        ("l_lccdf(40", 2, lambda a: -mp.expm1(-a * mp.log1p(mp.exp(-40)))),
        ("l_lccdf(800", 2, lambda a: a * mp.exp(-800)),
        ("k_lcdf(1e-200", 2, lambda a: a * mp.mpf(1e-200) ** 3),
        ("w_lcdf(1e-10", 3, lambda a: gamma(a, 0, mp.mpf(1e-10) ** 40)),
        ("w_lccdf(1e-10", 0.001, lambda a: 1 - gamma(a, 0, mp.mpf(1e-10) ** 40)),
        *(("z_lpmf(1", a, lambda a: 1 / (mp.zeta(a) - mp.zeta(a, 10**7 + 1))) for a in (0.5, 0.9, 1.1)),
        ("s_lpdf(0.0", 0.5, lambda a: 2 * (mp.cospi(a / 2) / mp.pi) ** 2),
        ("s_lpdf(800.0", 0.99, lambda a: 2 * (mp.cospi(a / 2) / mp.pi) ** 2 * mp.exp(800 * a) * 800 / mp.sinh(800)),
    ]
    blocks = (symfam.derive(*source).to_stan(name) for name, source in sources.items())
    (path := tmp_path / "tails.stan").write_text(
        f"functions {{{''.join(block.split('functions {')[1].rstrip()[:-1] for block in blocks)}}}"
        "data { int k; } parameters { real a; } model {"
        + "".join(f"if (k == {k}) target += {call} | a);" for k, (call, *_) in enumerate(calls))
        + "}"
    )
    model = cmdstanpy.CmdStanModel(stan_file=path, cpp_options={"O": 0})
    for k, (call, a, exact) in enumerate(calls):
        value, slope = model.log_prob({"a": a}, {"k": k}, sig_figs=17).to_numpy()[0]
        with mp.workdps(30):
            at, step = mp.mpf(a), mp.mpf(1e-10)
            expected = mp.log(exact(at)), mp.log(exact(at + step) / exact(at - step)) / (2 * step)
        assert_allclose([value, slope], np.array(expected, float), rtol=1e-8, atol=1e-12, err_msg=f"{call} | {a})")


@pytest.mark.needs("cmdstanpy")
@pytest.mark.parametrize("name", [name for name in catalog_names() if not name.startswith("complex")])
def test_stan_accepts_the_program(catalog_family, name, tmp_path):
    (tmp_path / "model.stan").write_text(catalog_family(name).to_stan(program=name in IN_EVERY_BACK_END))
    stanc = Path(os.environ["CMDSTAN"], "bin", "stanc")
    checked = subprocess.run([stanc, "--info", tmp_path / "model.stan"], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (("exp(-a*x) * besselj(0, x)**2", "x in (0, 2)", "a in R"), "no function for jv"),
        (OTHERS["two counts"], "one variable only"),
        (("x**n * exp(-x)", "x > 0", "n in 1..oo"), "discrete parameter n"),
    ],
)
def test_what_stan_cannot_state_is_refused_by_name(source, reason):
    with pytest.raises(symfam.Undecided, match=reason):
        symfam.derive(*source).to_stan(program=True)


def test_the_entries_of_a_square_matrix_are_counted_in_integers():
    text = symfam.derive("exp(trace(M @ X) - trace(X @ X))", "X in symmetric(d)", "M in symmetric(d)").to_stan()
    assert "vector[d * d]" in text and "pow(d, 2)]" not in text


def test_names_give_way_to_those_of_stan():
    text = symfam.derive("target**real * exp(-θ*target)", "target > 0", ["real > 0", "θ > 0"]).to_stan("mine")
    assert "real mine_lpdf(real target_1, real real_1, real theta)" in text and text.isascii()
    with pytest.raises(symfam.InputError, match="name in Stan"):
        symfam.load("gamma").to_stan("a b")
