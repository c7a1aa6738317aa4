"""The two sides of each displayed step are equal, and the numerical table agrees with itself."""

from itertools import pairwise

import pytest
import sympy as sp
from flint import arb

from symfam import reading
from symfam.algebra.evaluate.balls import balls, evaluate
from symfam.algebra.evaluate.numbers import close
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.regions.sampling import generic_points, sample_points
from symfam.engine.factoring import classify
from symfam.engine.partition import ScalarMoments, partition
from symfam.report.document import Display, Form, Label
from symfam.report.sections import derivation_sections, verdict_sections
from symfam.report.sections.readable import ReadableFormulas
from symfam.specs import catalog_names

pytestmark = pytest.mark.in_balls

LINE, HALF_LINE = "(-oo, oo)", "(0, oo)"
FRESH = {
    "curved": ("x**(t - 1) * exp(-x/t) / (t**t * gamma(t))", {"x": HALF_LINE}, {"t": HALF_LINE}),
    "relations": ("exp(a*sin(x)**2 + b*cos(x)**2)", {"x": "[0, 2*pi)"}, {"a": LINE, "b": LINE}),
    "kernel": ("x**a * exp(-b*x**3)", {"x": HALF_LINE}, {"a": "(-1, oo)", "b": HALF_LINE}),
    "table": ("(1 + s*tanh(h))/2", {"s": "{-1, 1}"}, {"h": LINE}),
    "negative": ("(k/b) * (x/b)**(k - 1) * exp(-(x/b)**k)", {"x": HALF_LINE}, {"k": HALF_LINE, "b": HALF_LINE}),
}
STEP = arb(2) ** -40


def meanings(derivation, at):
    """What the names on the left of a display stand for, computed without the report."""
    factored, natural = derivation.factorization, derivation.natural

    def slope(indices, at):
        if not indices:
            return evaluate(derivation.generic_A, at)
        eta = natural[indices[0]]
        above, below = (slope(indices[1:], at | {eta: at[eta] + step}) for step in (STEP, -STEP))
        return (above - below) / (2 * STEP)

    known = {}
    for i in range(factored.order if derivation.closed_form else 0):
        for indices in ([i], *([j, i] for j in range(i + 1))):
            known[ReadableFormulas(ScalarMoments(derivation)).name(*indices)] = slope(indices, at)
    return known


def chains(sections):
    """Each run of sides that a display joins by equals signs. Likelihood equations are not identities."""
    for section in sections:
        displays = [block for block in section.blocks if isinstance(block, Display) and not block.special]
        for display in displays if section.title != "Maximum likelihood" else ():
            runs = []
            for line in display.lines:
                if line.left is not None or not runs:
                    runs.append([line.left])
                runs[-1].append(line.right)
            yield from runs


@pytest.mark.parametrize("name", [*(n for n in catalog_names() if not has_arrays(reading.read_spec(n).space)), *FRESH])
def test_both_sides_of_each_step_are_equal(name):
    density = reading.read(*FRESH[name]) if name in FRESH else reading.read_spec(name)
    verdict = classify(density)
    moments = verdict.factorization and ScalarMoments(partition(verdict.factorization))
    space = moments.derivation.parameters + verdict.factorization.support if moments else density.space
    at = balls(sample_points(space, 1, given=generic_points(density.constants, 1), seed=3)[0])
    log_f = evaluate(density.expression, at).log()
    known = {r"\log @f(@x \mid @theta)": log_f, r"\log \tilde{@f}(@x \mid @theta)": log_f}
    if moments:
        at |= {
            s: evaluate(eta, at) for s, eta in zip(moments.derivation.natural, verdict.factorization.eta, strict=True)
        }
        known |= meanings(moments.derivation, at)
    sections = derivation_sections(moments, figures=False) if moments else verdict_sections(verdict, figures=False)

    def value(side):
        if not isinstance(side, sp.Expr) or side.has(Label, Form) or side.is_Matrix:
            return known.get(side)
        return evaluate(side, at) if side.free_symbols <= at.keys() else None

    compared = 0
    for sides in chains(sections):
        valued = [(side, found) for side in sides if (found := value(side)) is not None]
        for (left, first), (right, second) in pairwise(valued):
            assert close(first, second, 8), f"{left} = {right}"
            compared += 1
    assert compared >= (3 if moments and moments.derivation.closed_form else 1)
    if moments and moments.derivation.closed_form:
        assert sections[-1].title == "Numerical check"
        for _, formula, quadrature, _ in sections[-1].blocks[-1].rows:
            assert number(formula) == pytest.approx(number(quadrature), rel=1e-6, abs=1e-8)


def number(label):
    return float(label.name.replace(r" \times 10^{", "e").rstrip("}"))
