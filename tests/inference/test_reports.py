"""Each result has a section that says it, and that pdflatex sets within the page."""

import re
import subprocess

import pytest

import symfam

POSITIVE = "(0, oo)"
HIERARCHY = "rate**x*exp(-rate)/x! * b**a*rate**(a - 1)*exp(-b*rate)/gamma(a) * exp(-b)"

CASES = {
    "plain": (lambda load: load("poisson"), "canonical link"),
    "given": (lambda load: load("gamma").given(alpha="alpha"), "known"),
    "truncated": (lambda load: load("poisson").truncate("2..oo"), "only where"),
    "tilted": (lambda load: load("exponential").tilt("log(x)"), "Multiply the density"),
    "product": (lambda load: symfam.product(load("exponential"), load("bernoulli")), "independent"),
    "sample": (lambda load: load("exponential").iid("n"), "independent draws"),
    "statistic": (lambda load: load("poisson").iid("n").statistic(), "convolution"),
    "prior": (lambda load: load("binomial").conjugate("beta"), "predictive density"),
    "derived prior": (lambda load: load("normal").conjugate(), "proper for"),
    "array prior": (lambda load: load("categorical").conjugate("dirichlet"), "after the update"),
    "learner": (lambda load: load("normal").learner(), "regret"),
    "markov": (lambda load: symfam.markov_learner(3), "m(m - 1)"),
    "entropy": (lambda load: symfam.maximum_entropy({"x": 2}, {"x": POSITIVE}).family, "Maximum entropy"),
    "glm": (lambda load: load("binomial").glm(), "unit deviance"),
    "implicit glm": (lambda load: load("continuous-bernoulli").glm(), "No closed form was found for the link"),
    "mean field": (
        lambda load: symfam.mean_field(
            HIERARCHY, {"rate": POSITIVE, "b": POSITIVE}, {"x": "0..oo"}, {"a": POSITIVE}, local="rate"
        ),
        "evidence lower bound",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_report_has_the_section(catalog_family, name):
    build, words = CASES[name]
    assert words in " ".join(build(catalog_family).to_markdown().split())


@pytest.mark.needs_tex
@pytest.mark.parametrize(
    "name", ["statistic", "derived prior", "array prior", "learner", "markov", "glm", "mean field"]
)
def test_it_compiles_within_the_page(catalog_family, name, tmp_path):
    (tmp_path / "report.tex").write_text(CASES[name][0](catalog_family).to_latex(figures=False))
    subprocess.run(["pdflatex", "-interaction=batchmode", "report.tex"], cwd=tmp_path, capture_output=True, check=True)
    assert not re.findall(r"^Overfull.*", (tmp_path / "report.log").read_text(errors="replace"), re.MULTILINE)
