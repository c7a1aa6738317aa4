"""The formulas beside a quadrature of the density as it was given."""

import math

import numpy as np
import sympy as sp

from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.regions.sampling import Exact
from symfam.algebra.steps import Statement, say
from symfam.records.factorization import Factorization
from symfam.report.document import Label, Section, Table, phrase
from symfam.report.figures.members import assignments, can_be_shown, members, number
from symfam.report.figures.quadrature import Grid, Quadrature, TooLarge, values
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import total_word

_SHOWN = 2
_DIGITS = 8
_AT_SMALL_SIZES = (
    "The factored form was compared with the density as written, at seeded points and several small sizes. At two "
    "or three sizes, $@A$ and its gradient were compared with an importance-sampling estimate of the integral that "
    "uses none of the rules above, and agreed within its error of a few percent or less. Where one or two "
    "continuous coordinates suffice, $@A$ was also compared with the trapezoid rule, to seven digits if the integrand "
    "is smooth and its tails are light."
)


@np.errstate(all="ignore")
def check(formulas: ReadableFormulas) -> Section:
    """The first member is used at which two resolutions of the quadrature agree."""
    derivation = formulas.derivation
    factored = derivation.factorization
    if not can_be_shown(factored.density):
        said = _AT_SMALL_SIZES if derivation.closed_form else _AT_SMALL_SIZES.partition(" At two")[0]
        return Section("Numerical check", (say(said),))
    keys = [(i,) * power for power in (1, 2) for i in range(min(factored.order, _SHOWN))]
    for point in members(factored.density, derivation.parameters, 5):
        try:
            rule = Quadrature(factored.density.expression, factored.support, point)
            fine, coarse = (_measured(rule.grid(fineness), factored, keys) for fineness in (1, 0.8))
        except TooLarge:
            break
        if np.allclose(fine, coarse, rtol=1e-8, atol=1e-10) and not _is_exceptional(formulas, point):
            return _section(formulas, point, keys, fine)
    return Section("", ())


def _is_exceptional(formulas: ReadableFormulas, point: Exact) -> bool:
    return any(evaluate(face.condition, _with_natural(formulas, point)) for face in formulas.derivation.faces)


def _with_natural(formulas: ReadableFormulas, point: Exact) -> Exact:
    derivation = formulas.derivation
    return point | {
        s: evaluate(eta, point) for s, eta in zip(derivation.natural, derivation.factorization.eta, strict=True)
    }


def _measured(grid: Grid, factored: Factorization, keys: list[tuple[int, ...]]) -> list[float]:
    found = [float(np.exp(grid.log_mass))]
    for key in keys:
        statistic = values(factored.T[key[0]], grid.at)
        mean = grid.mean(statistic)
        found.append(grid.mean((statistic - mean) ** 2) if key[1:] else mean)
    return [*found, grid.mean(grid.log_mass - grid.log_density)]


def _section(formulas: ReadableFormulas, point: Exact, keys: list[tuple[int, ...]], measured: list[float]) -> Section:
    derivation = formulas.derivation
    factored = derivation.factorization
    symbols = derivation.parameters.symbols + factored.density.constants.symbols
    member = phrase("at {}", assignments(point, symbols))
    if len(symbols) > 10:
        member = say("with the values {} for the symbols in order", sp.Tuple(*(number(point[s], 6) for s in symbols)))
    method = "summation" if total_word(factored.support) == "sum" else "quadrature"
    names = [
        say("Total mass" if derivation.normalized else "Normalizer $@Z$"),
        *(Label(name) if isinstance(name := formulas.name(*key), str) else name for key in keys),
        say("Entropy"),
    ]
    if not derivation.closed_form:
        rows = tuple((name, _shown(value)) for name, value in zip(names, measured, strict=True))
        opening = phrase(f"These values were found by {method} of the density as it was given, {{}}.", member)
        return Section("Numerical values", (opening, Table(rows, (say("Quantity"), say("Value")))))
    at = _with_natural(formulas, point)
    claims = [sp.exp(derivation.log_mass), *(formulas.cumulant(*key) for key in keys)]
    exact = [float(evaluate(claim, at)) for claim in (*claims, formulas.entropy) if claim is not None]
    compared = tuple(
        (name, _shown(value), _shown(found), _gap(value, found))
        for name, value, found in zip(names, exact, measured, strict=False)
        if math.isfinite(value)
    )
    opening = phrase(f"The formulas are compared with direct {method} of the density as it was given, {{}}.", member)
    header = tuple(map(Statement, ("Quantity", "Formula", method.capitalize(), "Difference")))
    return Section("Numerical check", (opening, Table(compared, header)))


def _shown(value: float) -> Label:
    return number(round(value, 11), _DIGITS)


def _gap(first: float, second: float) -> Label:
    """A bound, since the last digits of a rounding error differ from machine to machine."""
    gap = abs(first - second) / max(1, abs(first))
    return Label(f"< 10^{{{max(math.floor(math.log10(gap or 1e-20)) + 1, -10)}}}")
