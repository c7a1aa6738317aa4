"""Whole reports: what they say, and that pdflatex sets them within the page."""

import re
import subprocess
from functools import cache

import pytest

from symfam import reading, report
from symfam.algebra.steps import say
from symfam.engine.factoring import classify
from symfam.engine.partition import ScalarMoments, partition
from symfam.errors import InputError, SymfamError
from symfam.report.document import Section

LINE, HALF_LINE = "(-oo, oo)", "(0, oo)"
TITLE = r"R&D: 100% of a_b \input{x} #1 $5 ~ Erdős χ² 中"
CASES = {
    "awkward names": (
        "rate_per_day**θ * größe**(θ - 1) * exp(-rate_per_day*größe/sigma_1) / gamma(θ)",
        {"größe": HALF_LINE},
        {"rate_per_day": HALF_LINE, "θ": HALF_LINE},
        {"sigma_1": HALF_LINE},
    ),
    "endless name": (f"exp(-{'long' * 40}*x)", {"x": HALF_LINE}, {"long" * 40: HALF_LINE}),
    "fifty categories": (
        "Piecewise(" + "".join(f"(w{k}, Eq(x, {k})), " for k in range(1, 50)) + "(1, True))",
        {"x": "1..50"},
        {f"w{k}": HALF_LINE for k in range(1, 50)},
    ),
    "ten spins": (
        "exp(" + " + ".join(f"J*s{k}*s{(k + 1) % 10} + h*s{k}" for k in range(10)) + ")",
        {f"s{k}": "{-1, 1}" for k in range(10)},
        {"J": LINE, "h": LINE},
    ),
    "degree twenty": (
        f"exp({' + '.join(f'a{k}*x**{k}' for k in range(1, 20))} - b*x**20)",
        {"x": LINE},
        {**{f"a{k}": LINE for k in range(1, 20)}, "b": HALF_LINE},
    ),
    "curved": ("exp(-(x - t)**2/(2*t**2)) / (t*sqrt(2*pi))", {"x": LINE}, {"t": HALF_LINE}),
    "redundant": ("exp(a*x + b*x**2) / (1 + exp(a + b))", {"x": "{0, 1}"}, {"a": LINE, "b": LINE}),
    "moving support": ("a * m**a / x**(a + 1)", {"x": "[m, oo)"}, {"m": HALF_LINE, "a": HALF_LINE}),
    "kink": ("exp(-Abs(x - mu)/b) / (2*b)", {"x": LINE}, {"mu": LINE, "b": HALF_LINE}),
}


@cache
def subject(name):
    density = reading.read(*CASES[name], name=TITLE) if name in CASES else reading.read_spec(name)
    verdict = classify(density)
    return ScalarMoments(partition(verdict.factorization)) if verdict.factorization else verdict


def compiled(latex, folder):
    """The text of the pages. Nothing may stick out of them, and no character may be missing."""
    (folder / "test.tex").write_text(latex, encoding="ascii")
    subprocess.run(
        ["pdflatex", "-interaction=batchmode", "-halt-on-error", "test.tex"], cwd=folder, capture_output=True
    )
    log = (folder / "test.log").read_text(errors="replace")
    assert not re.findall(r"^(?:!|Overfull|Missing character).*", log, re.MULTILINE)
    return subprocess.run(["pdftotext", "test.pdf", "-"], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.needs_tex
@pytest.mark.parametrize("name", CASES)
def test_reports_compile_within_the_page(name, tmp_path):
    text = compiled(report.render(subject(name)), tmp_path)
    assert r"R&D: 100% of a_b \input{x} #1 $5 ~ Erdős" in text
    assert not re.search("polygamma|besseli|Piecewise|Dummy|Kronecker|@", text)


@pytest.mark.needs_tex
def test_fragments_need_only_the_packages_that_they_list(tmp_path):
    fragments = [report.render(subject(name), "fragment") for name in ("normal", "degree twenty", "awkward names")]
    packages = "\n".join(re.findall("^%   (.*)", fragments[0], re.MULTILINE))
    paper = "\n".join(
        [r"\documentclass{article}", packages, r"\usepackage{lmodern}\begin{document}", *fragments, r"\end{document}"]
    )
    assert compiled(paper, tmp_path).count("Maximum likelihood") == 3


def test_special_functions_are_defined_once():
    text = report.render(subject("gamma"), "markdown")
    assert [text.count(f"the {name} function") for name in ("gamma", "digamma", "trigamma")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("curved", "so the family is curved"),
        ("redundant", "x^{2} = x"),
        ("redundant", "not identifiable"),
        ("moving support", "is possible at"),
        ("moving support", "With $m$ held at a known value"),
        ("kink", r"With $\mu$ held at a known value"),
        ("inverse-gaussian", "not regular"),
    ],
)
def test_the_report_says_what_is_special(name, said):
    assert said in report.render(subject(name), "markdown")


def test_moments_on_a_face_are_those_of_that_face():
    density = reading.read("exp(a*x - b*x**2)", {"x": HALF_LINE}, {"a": LINE, "b": "[0, oo)"})
    text = report.render(ScalarMoments(partition(classify(density).factorization)), "markdown")
    # Where b is zero the law is exponential, with rate -eta1.
    face = text[text.index(r"do not apply where $\eta_{2} = 0$") :].replace("&", "")
    assert r"\operatorname{E} X = -\frac{1}{\eta_{1}}" in face
    assert r"\operatorname{Var}\!\left[X^{2}\right] = \frac{20}{\eta_{1}^{4}}" in face


def test_an_axis_far_from_zero_is_shifted():
    density = reading.read("exp(-(x - 1000000 - m)**2)", {"x": LINE}, {"m": LINE})
    latex = report.render(classify(density))
    assert "xlabel={$x$ $-$ $1000000$}" in latex
    assert -6 < float(re.search(r"xmin=(\S+),", latex)[1]) < 0


def test_markdown_tables_keep_their_columns():
    rows = [line for line in report.render(subject("laplace"), "markdown").split("\n\n") if line.startswith("|")]
    assert rows
    for table in rows:
        assert len({line.count("|") for line in table.splitlines()}) == 1


def test_extra_sections_and_no_figures():
    latex = report.render(subject("gamma"), extra=[Section("More", (say("Said of $@T$."),))], figures=False)
    assert latex.index("Maximum likelihood") < latex.index("Said of $T$.") < latex.index("Numerical check")
    assert "pgfplots" not in latex


def test_one_template_can_be_overridden(tmp_path):
    (tmp_path / "latex").mkdir()
    preamble = tmp_path / "latex/preamble.tex.jinja"
    preamble.write_text("% Mine: {{ title }}\n")
    latex = report.render(subject("gamma"), templates=tmp_path, figures=False)
    assert latex.startswith("% Mine: ")
    assert "Maximum likelihood" in latex
    for broken, message in (("{{ nothing }}", "'nothing' is undefined"), ("\n{% if %}", "line 2")):
        preamble.write_text(broken)
        with pytest.raises(InputError, match=message):
            report.render(subject("gamma"), templates=tmp_path, figures=False)


def test_without_tex_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SymfamError, match="texlive-latex-recommended"):
        report.write_pdf("", tmp_path / "report.pdf")


@pytest.mark.needs_tex
def test_a_failed_compilation_leaves_the_old_file(tmp_path):
    target = tmp_path / "report.pdf"
    target.write_text("old")
    with pytest.raises(SymfamError, match="Undefined control sequence"):
        report.write_pdf(r"\documentclass{article}\begin{document}\nothing\end{document}", target)
    assert target.read_text() == "old"


@pytest.mark.needs_tex
def test_the_handbook_has_a_table_contents_and_progress(tmp_path):
    done = []
    latex = report.handbook(map(subject, ["gamma", "poisson", "kink"]), progress=done.append, figures=False)
    assert len(done) == 3
    report.write_pdf(latex, tmp_path / "handbook.pdf")
    text = subprocess.run(
        ["pdftotext", "-layout", "handbook.pdf", "-"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert text.count("R&D: 100%") == 3  # in the table, in the contents and as a heading
    assert re.search(r"The gamma distribution\s+1\s", text[text.index("Contents") :])
