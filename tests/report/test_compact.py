"""Formulas that a report writes through named moments, derivatives and arguments, held to mpmath's quadrature."""

import re
from functools import cache

import mpmath as mp
import pytest
import sympy as sp

import symfam
from symfam.algebra.evaluate.precision import precisely
from symfam.report.document import Display, Figure, Form, Label, Quantity
from symfam.report.sections import derivation_sections

CASES = {
    "modified half-normal": (
        ("x^(a-1) exp(-b x^2 + c x)", "x > 0", ["a > 0", "b > 0", "c"]),
        [0, 1, 3, 12],
        lambda a, b, c: mp.log(mp.pcfd(-a, -c / mp.sqrt(2 * b))),
    ),
    "halphen": (
        ("x^(c-1) exp(-a (x/b + b/x))", "x > 0", ["a > 0", "b > 0", "c"]),
        [0, 1, 4, 40],
        lambda a, b, c: mp.log(mp.besselk(c, 2 * a)),
    ),
    "kummer beta": (
        ("x^(a-1) (1-x)^(b-1) exp(-c x)", "0 < x < 1", ["a > 0", "b > 0", "c"]),
        [0, 0.5, 1],
        lambda a, b, c: mp.log(mp.hyp1f1(a, a + b, -c)),
    ),
}
AT, OTHER = {"a": 2.5, "b": 1.25, "c": 0.75}, {"a": 3.0, "b": 1.5, "c": -0.5}


class Page:
    def __init__(self, source, cuts, special):
        self.family, self.cuts, self.special = symfam.derive(*source), cuts, special
        self.log = sp.lambdify([*self.family.variables, *self.family.parameters], sp.log(self.family.density), "mpmath")
        sections = derivation_sections(self.family._record.reported)
        self.blocks = [block for section in sections for block in section.blocks]
        self.lines = [line for block in self.blocks if isinstance(block, Display) for line in block.lines]
        self.log_mass = self.log_total(AT)

    def log_total(self, at):
        return mp.log(mp.quad(lambda x: mp.exp(self.log(x, **at)), self.cuts))

    def log_pdf(self, x):
        return self.log(x, **AT) - self.log_mass

    def mean(self, function):
        return mp.quad(lambda x: function(x) * mp.exp(self.log_pdf(x)), self.cuts)

    def covariance(self, first, second):
        return self.mean(lambda x: first(x) * second(x)) - self.mean(first) * self.mean(second)

    def quantity(self, named):
        """What a name means, by its definition."""
        tex, *parts = named.args[0].name, *named.args[1:]
        if tex.startswith("@m"):
            return self.mean(lambda x: x ** int(parts[0]) * mp.log(x) ** tex.count("'"))
        if not parts:
            return self.covariance(abs, abs) ** (1.5 if "3/2" in tex else 2)
        if "@L" in tex:
            names = [symbol.name for symbol in parts[0].args[1:]]
            return mp.diff(self.special, [*AT.values()], [names.count(name) * 2 // len(names) for name in AT])
        statistics = parts[0] if isinstance(parts[0], sp.Tuple) else parts
        own = [
            sp.lambdify([*g.free_symbols], g, "mpmath")
            for g in (h.subs(*h.free_symbols, sp.Symbol("x")) for h in statistics)
        ]
        return self.mean(own[0]) if "{E}" in tex else self.covariance(own[0], own[-1])

    def value(self, expr):
        plain = expr.xreplace({name: sp.Float(self.quantity(name.args[0])) for name in expr.atoms(Quantity)})
        values = AT | {f"{name}'": value for name, value in OTHER.items()}
        return float(plain.subs({symbol: values[symbol.name] for symbol in plain.free_symbols}))

    def labelled(self, label):
        [line] = [line for line in self.lines if line.label == label]
        return self.value(line.right)


@cache
@precisely
def _page(name):
    return Page(*CASES[name])


@pytest.fixture(params=CASES)
def page(request):
    return _page(request.param)


def near(value):
    return pytest.approx(float(value), rel=1e-7, abs=1e-9)


def test_moments(page):
    mean = page.mean(lambda x: x)
    second, third, fourth = (page.mean(lambda x, k=k: (x - mean) ** k) for k in (2, 3, 4))
    assert [page.labelled("mean"), page.labelled("variance")] == [near(mean), near(second)]
    assert page.labelled("skewness") == near(third / second**1.5)
    assert page.labelled("kurtosis") == near(fourth / second**2 - 3)


@pytest.mark.parametrize("name", [*CASES][:2])
def test_covariances_through_the_moments(name):
    page = _page(name)
    names = [
        line for line in page.lines if isinstance(line.left, Form) and re.search("Var|Cov", line.left.args[0].name)
    ]
    assert len(names) == 6
    for line in names:
        assert page.value(line.right) == near(page.quantity(line.left))


def test_fisher_information(page):
    def score(name):
        return lambda x: (
            (page.log(x, **AT | {name: AT[name] + 1e-5}) - page.log(x, **AT | {name: AT[name] - 1e-5})) / 2e-5
        )

    entries = [line for line in page.lines if isinstance(line.left, Form) and "{I}" in line.left.args[0].name]
    assert len(entries) == 6
    for line in entries:
        expected = page.covariance(*(score(symbol.name) for symbol in line.left.args[1:]))
        assert page.value(line.right) == pytest.approx(float(expected), rel=1e-6)


def test_entropy_and_divergence(page):
    assert page.labelled("entropy") == near(-page.mean(page.log_pdf))
    assert not any(line.right.has(Label) for line in page.lines if line.label == "kl")
    gap = page.mean(lambda x: page.log_pdf(x) - page.log(x, **OTHER)) + page.log_total(OTHER)
    assert page.labelled("kl") == near(gap)


@pytest.mark.parametrize("name", [*CASES][:2])
def test_a_hazard_rate_with_no_formula_is_drawn(name):
    page = _page(name)
    [figure] = [block for block in page.blocks if isinstance(block, Figure) and block.label == "figure-hazard"]
    for series in figure.panels[0].series:
        at = {part.args[1].name: float(part.args[2].name) for part in series.legend.parts}
        x, drawn = series.points[len(series.points) // 2]
        beyond = mp.quad(lambda u, at=at, x=x: mp.exp(page.log(u, **at) - page.log(x, **at)), [x, 2 * x, mp.inf])
        assert drawn == pytest.approx(float(1 / beyond), rel=1e-3)


def test_a_recurring_argument_is_stated_once():
    text = _page("modified half-normal").family.to_markdown()
    assert text.count(r"z = -c/\sqrt{2 b}") == 1 and text.count(r"z' = -c'/\sqrt{2 b'}") == 1
    assert r"D_{-a}(z)" in text and r"\frac{c}{\sqrt{2 b}}" not in text
