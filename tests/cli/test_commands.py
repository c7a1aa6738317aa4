"""The command line: what it prints, what it writes, and how it ends."""

import json
import os
import runpy
import subprocess
import sys

import pytest
import scipy.stats
import sympy as sp

from symfam.cli import main
from symfam.specs import catalog_names

NAKAGAMI = [
    "2*m**m * x**(2*m - 1) * exp(-m*x**2/w) / (gamma(m) * w**m)",
    *("--var", "x in (0, oo)", "--param", "m in (0, oo)", "--param", "w in (0, oo)"),
]
LAPLACE = ["exp(-|x - mu|/b)", "--var", "x in (-oo, oo)", "--param", "mu in (-oo, oo)", "--param", "b > 0"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(words), *capsys.readouterr())


def process(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 120} | options
    return subprocess.run([sys.executable, *words], **options)


def test_derive_shows_the_reading_and_what_was_inferred(run):
    status, out, _ = run("derive", "x^a e^-x", "--var", "x > 0")
    assert status == 0
    for words in ("as read", "full-rank", "does not integrate to one", "a ∈ (-1, ∞)", "T(x) = log(x)", "ψ′(a + 1)"):
        assert words in out


@pytest.mark.parametrize("width", [40, 80])
def test_mathematics_fits_the_terminal(run, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    status, out, _ = run("derive", "inverse-gaussian", "--all")
    assert status == 0
    assert max(map(len, out.splitlines())) < width


def test_json_has_the_attributes(run):
    result = json.loads(run("derive", "exponential", "--json")[1])
    assert [result[key] for key in ("kind", "order", "normalized", "T", "mean")] == ["full", 1, True, ["x"], "1/lambda"]
    assert sp.sympify(result["cov_T"]) == [[sp.sympify(result["natural"][0]) ** -2]]
    verdict = json.loads(run("check", *LAPLACE, "--json")[1])
    assert (verdict["kind"], verdict["order"], verdict["fix"]) == ("not-exponential", None, [["mu"]])
    assert [entry["name"] for entry in json.loads(run("catalog", "--json")[1])] == catalog_names()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["check", "gamma"], 0, "of order 2"),
        (["check", "gamma", "--const", "alpha = 3"], 0, "of order 1"),
        (["check", "weibull", "--param", "k"], 1, "k held fixed"),
        (["check", "-p^x/(x*log(1-p))", "--var", "x in 1..oo", "--param", "0 < p < 1"], 0, "of order 1"),
        (["check", *LAPLACE], 1, "mu held fixed"),
        (["derive", "1/t", "--var", "x in (0, t)", "--param", "t > 0"], 1, "support"),
        (["code", *LAPLACE], 1, "symfam: "),
        (["report", *LAPLACE], 0, "\\end{document}"),
        (["derive", "gama"], 2, "Did you mean gamma"),
        (["derive", "missing.toml"], 2, "no file"),
        (["derive", "exp(-a*x)"], 2, "--var"),
        (["derive", "exp(-a*x)", "--var", "x"], 2, "no domain"),
        (["derive", "x*exp(-a*x^2)", "--var", "x in R", "--param", "a > 0"], 2, "negative"),
        (["derive", "binomial", "--const", "n = 2.5"], 2, "outside the domain"),
        (["derive", "binomial", "--const", "m = 2"], 2, "no symbol m"),
        (["code", "gamma", "--only", "logpfd"], 2, "logpdf"),
        (["code", "gamma", "-o", "nowhere/family.py"], 2, "no folder"),
        (["report", "gamma", "--fragment", "-o", "a.pdf"], 2, "--fragment"),
        (["fit", "gamma", "missing.csv"], 2, "missing.csv"),
        (["catalog", "gama"], 2, "Did you mean gamma"),
        (["derive", "generalized-inverse-gaussian", "--timeout", "0.001"], 3, "larger timeout"),
    ],
)
def test_exit_status_and_message(run, words, status, message):
    got, out, err = run(*words)
    assert (got, message in " ".join((out + err).split())) == (status, True), out + err


def test_code_writes_a_module_that_stands_alone(run):
    assert run("code", *NAKAGAMI, "--only", "logpdf,mean", "-o", "family.py")[0] == 0
    module = runpy.run_path("family.py")
    assert module["logpdf"](1.3, m=2, w=4) == pytest.approx(scipy.stats.nakagami.logpdf(1.3, 2, scale=2))
    assert "fit" not in module


def test_the_form_of_a_report_follows_its_name(run, tmp_path):
    assert run("report", "poisson", "-o", "a.md")[0] == run("report", "poisson", "--fragment", "-o", "a.tex")[0] == 0
    assert (tmp_path / "a.md").read_text().startswith("# ")
    assert "\\begin{document}" not in (tmp_path / "a.tex").read_text()


@pytest.mark.needs_tex
def test_a_handbook_is_compiled_with_progress_shown(run, tmp_path):
    status, _, err = run("catalog", "poisson", "geometric", "-o", "handbook.pdf")
    assert (status, "[2/2] geometric" in err) == (0, True)
    assert (tmp_path / "handbook.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 3)])
def test_a_failed_run_says_so_briefly_and_leaves_the_old_file(run, tmp_path, monkeypatch, fault, status):
    def fail(*_):
        raise fault

    monkeypatch.setattr("symfam.codegen.render_module", fail)
    (old := tmp_path / "family.py").write_text("old")
    got, _, err = run("code", "poisson", "-o", "family.py")
    assert (got, old.read_text(), list(tmp_path.iterdir())) == (status, "old", [old])
    assert err.startswith("symfam: ")


@pytest.mark.parametrize("words", [["--help"], ["catalog"]])
def test_light_commands_do_not_import_sympy(words):
    done = process("-X", "importtime", "-m", "symfam", *words)
    assert (done.returncode, "gamma" in done.stdout) == (0, True)
    assert not {"sympy", "numpy", "lark"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_a_closed_pipe_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    done = process("-m", "symfam", "catalog", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_terminal_without_unicode_gets_ascii():
    done = process("-m", "symfam", "derive", "gamma", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, "alpha in (0, oo)" in done.stdout, "\\u" in done.stdout) == (0, True, False)
