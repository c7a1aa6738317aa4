"""A model has what a family has, in all its parameters."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symfam

MEMBERS = {
    "weibull": ({"k": 1.5, "s": 2}, {"k": 2, "s": 1.5}, lambda k, s: stats.weibull_min(k, 0, s)),
    "xgamma": ({"t": 1}, {"t": 2}, None),
    "student": ({"m": 1, "s": 2, "n": 7}, {"m": 0, "s": 3, "n": 4}, lambda m, s, n: stats.t(n, m, s)),
}


def mean(function, law):
    return integrate.quad(lambda x: function(x) * law.pdf(x), *law.support(), epsabs=1e-13, epsrel=1e-12)[0]


def test_the_parameters_are_split(stated):
    assert stated("generalized gamma").searched == ("p",) and stated("generalized gamma").family.order == 2
    assert stated("student").searched == ("m", "s", "n") and stated("student").family is None
    assert symfam.model("gamma").searched == ()
    with pytest.raises(symfam.InputError, match="no constant shape"):
        symfam.model("weibull", parameters="shape")


@pytest.mark.parametrize("name", ["weibull", "student"])
def test_the_module_agrees_with_scipy(stated, name):
    (p, q, make), code = MEMBERS[name], stated(name).numeric()
    law, other, x = make(**p), make(**q), np.array([0.3, 1, 5])
    for function in ("logpdf", "cdf", "logsf"):
        assert getattr(code, function)(x, *p.values()) == pytest.approx(getattr(law, function)(x), rel=1e-10)
    assert code.hazard(x, **p) == pytest.approx(law.pdf(x) / law.sf(x), rel=1e-10)
    assert code.ppf(0.3, **p) == pytest.approx(law.ppf(0.3), rel=1e-10)
    assert [code.mean(**p), code.variance(**p), code.entropy(**p)] == pytest.approx([*law.stats(), law.entropy()])
    assert stats.kstest(code.sample(**p, size=2000, rng=0), law.cdf).pvalue > 0.01
    assert code.kl(p, q) == pytest.approx(mean(lambda x: law.logpdf(x) - other.logpdf(x), law), rel=1e-9)
    affinity = mean(lambda x: np.exp((other.logpdf(x) - law.logpdf(x)) / 2), law)
    assert code.renyi(p, q, 0.5) == pytest.approx(-2 * np.log(affinity), rel=1e-9)
    # Between near members, a divergence is half the information's quadratic form.
    step = 1e-5 * np.arange(1, len(p) + 1)
    near = dict(zip(p, np.add([*p.values()], step), strict=True))
    assert code.kl(p, near) == pytest.approx(step @ code.fisher(**p) @ step / 2, rel=1e-4)


@pytest.mark.parametrize("name", ["weibull", "xgamma"])
def test_the_formulas_agree_with_the_module(stated, name):
    model, (p, q, _) = stated(name), MEMBERS[name]
    code, at = model.numeric(), {symbol: sp.Rational(p[symbol.name]) for symbol in model.parameters}
    at[model.variables[0]] = sp.S.One

    def value(formula):
        return np.array(formula.subs(at).evalf(), float)

    assert [value(model.hazard), value(model.quantile(0.25))] == pytest.approx(
        [code.hazard(1, **p), code.ppf(0.25, **p)]
    )
    assert value(model.fisher) == pytest.approx(code.fisher(**p))
    assert value(model.jeffreys) == pytest.approx(np.linalg.det(code.fisher(**p)) ** 0.5)
    assert value(model.cross_entropy(q)) == pytest.approx(code.cross_entropy(p, q))
    assert value(model.renyi(q, 0.5)) == pytest.approx(code.renyi(p, q, 0.5))


def test_moments_by_quadrature_with_no_exponential_part():
    code = symfam.model("(x/a)^(b - 1)/(1 + (x/a)^b)^2", "x > 0", "a, b > 0").numeric()
    assert code.variance(3, 4) == pytest.approx(stats.fisk(4, 0, 3).var(), rel=1e-10)


def test_a_density_made_from_its_hazard_is_proved_to_be_one():
    model = symfam.model("(c + a exp(b x)) exp(-c x - a (exp(b x) - 1)/b)", "x > 0", "a, b, c > 0")
    (a, b, c), [x] = model.parameters, model.variables
    assert model.normalized and model.proved
    assert sp.simplify(model.hazard - c - a * sp.exp(b * x)) == 0


def test_an_undeclared_shape_may_end_the_support():
    model = symfam.model("(1 + c x/s)^(-1/c - 1) [1 + c x/s > 0]/s", "x > 0", ["s > 0", "c"])
    assert model.fit(stats.genpareto(-0.3).rvs(300, random_state=0)).parameters["c"] == pytest.approx(-0.3, abs=0.15)


def test_a_moving_support_has_no_information(stated):
    with pytest.raises(symfam.InputError, match="m moves it"):
        _ = stated("pareto").fisher
    assert not hasattr(stated("pareto").numeric(), "fisher")


def test_the_module_stands_alone_and_is_tidy(stated, tmp_path):
    (tmp_path / "life.py").write_text(stated("generalized gamma").to_numpy(), encoding="utf-8")
    program = (
        "import life, sys; life.fit(life.sample(1, 2, 2, size=500, rng=0), entry=0); assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E,F", "--line-length=120", "life.py"],
        cwd=tmp_path,
        check=True,
    )


def test_another_process_generates_code_from_what_was_stored(stated, catalog_family):
    stored = pickle.dumps((stated("lomax"), catalog_family("weibull")))
    program = (
        "import pickle, sys; m, f = pickle.load(sys.stdin.buffer); print(m.searched[0], f.numeric().ppf(0.5, 1, 1))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], input=stored, capture_output=True, check=True
    ).stdout.split()
    assert (printed[0], float(printed[1])) == (b"s", pytest.approx(np.log(2)))


def test_the_information_of_a_density_in_two_pieces():
    model = symfam.model("exp((x - m) if x < m else 2 (m - x))", "x in R", "m in R")
    assert float(model.fisher[0].subs(model.parameters[0], 1).evalf()) == pytest.approx(2)


@pytest.mark.parametrize("step", ["2 if x < m else 1", "2 if x + x^5 < m else 1", "1 + floor(x/m)"])
def test_a_jump_that_moves_has_no_information(step):
    model = symfam.model(f"exp(-x) ({step})", "x > 0", "m > 0")
    with pytest.raises(symfam.InputError, match="m moves a jump"):
        _ = model.fisher
    assert not hasattr(model.numeric(), "fisher")


@pytest.mark.parametrize(
    "loss", ["max(0.9 (y - a), -0.1 (y - a))", "where(0.9 (y - a) > 0.1 (a - y), 0.9, -0.1) (y - a)"]
)
def test_a_comparison_of_two_sums(loss):
    code = symfam.model(f"exp(-{loss})", "y in R", "a in R").numeric()
    assert code.pdf(3, a=1) == pytest.approx(0.9 * 0.1 * np.exp(-0.9 * 2))


@pytest.mark.parametrize("b", [1e-8, 1e-12])
def test_the_information_near_a_simpler_model(stated, b):
    # The Gompertz tends to the exponential. This is the series of its information in b, for a = 1.
    assert stated("gompertz").numeric().fisher(1, b)[1, 1] == pytest.approx(2 - 6 * b, rel=1e-11)


def test_divergences_between_members_that_are_nearly_the_same(stated):
    # With one shape, two Weibulls are two exponentials, whose rates differ by the factor exp(z).
    code, p, q = stated("weibull").numeric(), {"k": 2, "s": 1}, {"k": 2, "s": 1 + 2**-33}
    z = -2 * np.log1p(2**-33)
    assert code.kl(p, q) == pytest.approx(z**2 / 2 + z**3 / 6, rel=1e-10, abs=0)
    assert code.renyi(p, q, 0.5) == pytest.approx(z**2 / 4, rel=1e-10, abs=0)


def test_a_power_of_the_normal_cdf_closes_and_keeps_its_far_tail():
    model = symfam.model("phi(x) Phi(x)^(a - 1) (1 - Phi(x)^a)^(b - 1)", "x in R", "a, b > 0")
    assert not model.pdf.has(sp.Integral)
    a, b, x = 2.0, 0.5, 12.0
    tail = -np.expm1(a * stats.norm.logcdf(x))
    assert model.numeric().sf(x, a=a, b=b) == pytest.approx(tail**b, rel=1e-10, abs=0)
    assert model.numeric().ppf(1 - 0.75**b, a=a, b=b) == pytest.approx(0, abs=1e-10)
