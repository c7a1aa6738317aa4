"""What a report says of a family, and what its reader can choose."""

import re

import pytest

import symfam
from symfam.reading import read_spec
from symfam.report.titles import title_of
from symfam.specs import catalog_names


@pytest.fixture(scope="module")
def lindley():
    return symfam.derive("(1 + x) exp(-a x)", "x > 0", "a > 0")


def titles(latex):
    return re.findall(r"\\section\{(.*)\}", latex)


def test_it_opens_with_the_normalized_density(lindley):
    first = re.search(r"\$\$(.*?)\$\$", lindley.to_markdown(), re.DOTALL)[1]
    assert first.strip() == r"f(x \mid a) = \frac{a^{2}}{a + 1}\, (x + 1) e^{-a x}"


def test_it_speaks_of_x_and_of_sums(lindley):
    text = lindley.to_markdown(sections="cumulants likelihood")
    assert r"\operatorname{E} X" in text and r"\operatorname{E} T" not in text
    assert r"\frac{1}{n} \sum_{i = 1}^{n} x_{i}" in text


def test_a_lifetime_has_a_hazard_plot_and_a_location_has_none(lindley):
    assert "figure-hazard" in lindley.to_latex()
    assert "hazard" not in symfam.load("normal").to_latex()


def test_the_hazard_of_a_count_is_defined_whatever_its_letter():
    text = symfam.derive("p^n", "n in {0, 1, 2, ...}", "0 < p < 1").to_markdown(sections="distribution")
    assert r"f(n) / \sum_{j \ge n} f(j)" in text and "n = n" not in text


def test_a_mode_keeps_its_case_for_a_single_value():
    text = symfam.derive("x^(c-1) (1+x) exp(-t x)", "x > 0", ["c > 0", "t > 0"]).to_markdown(sections="density")
    assert r"\frac{1 - t}{t}" in text and "c = 1" in text


def test_minimality_is_a_section_only_where_it_says_something(lindley):
    assert "Minimality and rank" not in titles(lindley.to_latex())
    assert "Minimality and rank" in titles(symfam.derive("exp(a sin(x)^2 + b cos(x)^2)", "0 < x < pi").to_latex())


def test_sections_are_chosen_by_name(lindley):
    assert titles(lindley.to_latex(sections=["likelihood", "result"])) == ["Result", "Maximum likelihood"]
    with pytest.raises(symfam.InputError, match="Did you mean moments"):
        lindley.to_latex(sections=["moment"])


def test_labels_are_distinct_and_take_a_prefix(lindley):
    labels = re.findall(r"\\label\{(.*?)\}", lindley.to_latex(fragment=True, label_prefix="eq:a-"))
    assert len(set(labels)) == len(labels) and all(label.startswith("eq:a-") for label in labels)
    assert {"eq:a-density", "eq:a-quantile", "eq:a-mgf", "eq:a-fisher", "eq:a-estimate"} <= set(labels)
    with pytest.raises(symfam.InputError, match="prefix"):
        lindley.to_latex(label_prefix=r"}\input{x")


@pytest.mark.parametrize("name", catalog_names())
def test_a_catalog_entry_has_a_proper_title(name):
    assert re.fullmatch(r"(The|A) .*distribution.*", title_of(read_spec(name)))


@pytest.mark.parametrize(
    ("density", "variables", "parameters", "shown"),
    [
        ("(1 + x + x^2 + x^3) exp(-a x)", "x > 0", "a > 0", "a^{3} + a^{2} + 2 a + 6"),
        ("exp(-a x)/(1 + x)", "x > 0", "a > 0", "E_{1}(a)"),
        ("12^(-a x)", "x > 0", "a > 0", r"\log 12"),
        ("exp(-k sin(x - m)^2)", "0 < x < pi", ["k > 0", "0 <= m < pi"], r"\cos(2 x)"),
    ],
)
def test_results_are_written_as_a_person_would(density, variables, parameters, shown):
    assert shown in symfam.derive(density, variables, parameters).to_markdown(sections="result")


def test_a_mixture_with_its_label_has_the_plain_statistic():
    family = symfam.derive(
        "z w a exp(-a x) + (1 - z) (1 - w) b exp(-b x)", ["z in {0, 1}", "x > 0"], ["0<w<1", "a>0", "b>0"]
    )
    z, x = family.variables
    assert (z, x, z * x) == family.T


@pytest.mark.parametrize("section", ["distribution", "moments"])
def test_a_section_names_the_member_at_which_its_formulas_fail(section, lindley):
    uniform_at_zero = symfam.derive("exp(a x)", "0 < x < 1", "a in real")
    assert "Where $a = 0$, some of these formulas" in uniform_at_zero.to_markdown(sections=section)
    assert "special case" not in lindley.to_markdown(sections=section)
