"""The formulas of X itself: its distribution and hazard functions, its transforms and its moments."""

import sympy as sp

from symfam.algebra.domains import Finite, Space
from symfam.algebra.matrix.nodes import is_column, is_matrix
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.presentation import presented
from symfam.algebra.steps import Statement, say
from symfam.engine.partition.distribution import Law
from symfam.report.document import (
    Block,
    Label,
    Line,
    Section,
    display,
    form,
    formula,
    is_short,
    listed,
    phrase,
)
from symfam.report.sections.compact import IN_MOMENTS, moment_of, shape_in_cumulants, shape_in_moments
from symfam.report.sections.readable import ReadableFormulas, holding
from symfam.report.sections.wording import mean_of, special_cases
from symfam.report.tex.special_functions import has_higher

_LONGEST_SHAPE, _LONGEST_TRANSCENDENTAL, _LONGEST_IN_LINE = 110, 42, 14
_NOT_FINITE = (sp.oo, -sp.oo, sp.nan)
_AS_LIMIT = "Where the formula has no value, its limit is meant."
_RATE, _ORDER, _LEVEL = (Label(name, real=True) for name in ("@t", "@r", "@u"))


def is_lifetime(support: Space) -> bool:
    """Whether the one variable runs from a point that is not negative to infinity."""
    (_, domain), *others = support.entries
    plain = not others and len(getattr(domain, "bounds", ())) == 2 and not isinstance(domain, Finite)
    return plain and bool(domain.bounds[0].is_nonnegative) and domain.bounds[1] == sp.oo


def distribution(formulas: ReadableFormulas) -> Section:
    if (cdf := formulas.of_law("cdf")) is None or formulas.is_table:
        return Section("The hazard rate", ())  # It may still get a figure.
    named = {"distribution function": Line("@F(@x)", _regularized(cdf, formulas.law.kernel.outer), label="cdf")}
    lifetime, discrete = is_lifetime(formulas.factorization.support), formulas.law.kernel.only[1].discrete
    if lifetime and (survival := formulas.of_law("sf")) is not None:
        named["survival function"] = Line("@S(@x)", survival, label="survival")
    if lifetime and (hazard := formulas.of_law("hazard")) is not None:
        # Not as a probability: where its capital is taken, the variable has the same letter as its values.
        rate = r"hazard rate ${@f(@x) / \sum_{@j \ge @x} @f(@j)}$" if discrete else "hazard rate"
        named[rate] = Line("@hazard(@x)", hazard, label="hazard")
    names = listed(Statement(f"the {name}") for name in named)
    blocks: list[Block] = [
        phrase("On the support, {} " + ("are" if len(named) > 1 else "is"), names),
        display(*named.values()),
    ]
    if (quantile := formulas.of_law("quantile")) is not None:
        line = Line("@F^{-1}(@u)", quantile.xreplace({Law.LEVEL: _LEVEL}), label="quantile")
        blocks += [say("For $0 < @u < 1$, the quantile function is"), display(line)]
    stated = ("cdf", "quantile", *(("sf", "hazard") if lifetime else ()))
    full = (getattr(formulas.law, name) for name in stated if formulas.of_law(name) is not None)
    blocks += special_cases(formulas.left_out(*full))
    return Section(
        "Distribution and hazard functions" if len(named) > 2 else "The distribution function", tuple(blocks)
    )


def _regularized(cdf: sp.Expr, members: Region) -> sp.Expr:
    """With each incomplete beta function that stands over the complete one, or twice that, as their ratio."""

    def ratio(product: sp.Expr) -> sp.Expr:
        for call in (factor for factor in product.args if isinstance(factor, sp.betainc)):
            a, b, start, z = call.args
            weight = product / call * sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
            for share in (1, -1, sp.S.Half, -sp.S.Half) if weight.free_symbols <= {*members.space.symbols} else ():
                if members.agree(weight, sp.S(share)):
                    return share * sp.betainc_regularized(a, b, start, z)
        return product

    return cdf.replace(lambda part: part.is_Mul and part.has(sp.betainc), ratio)


def mode(formulas: ReadableFormulas) -> list[Block]:
    if formulas.is_table:
        return []
    if (found := formulas.mode) is None:
        if (rise := formulas.rising_where) is None:
            return []
        said = say("The slope of the density has the sign of")
        return [said, formula(rise, ","), say("so a mode is a zero of this or an end of the support.")]
    if ends := formulas.plateau:
        interval = form("# < @x < #", *ends)
        return [phrase("The density is at its highest throughout {}, so it has no single mode.", interval)]
    lead = "The density is highest at several points. The largest is" if formulas.mode_is_tied else "The mode is"
    if isinstance(found, sp.Piecewise) or not is_short(found, _LONGEST_IN_LINE):
        return [say(lead), display(Line(r"\operatorname{mode} @X", found, label="mode"))]
    return [phrase(lead + " at {}.", form("@x = #", found))]


def moments(formulas: ReadableFormulas) -> Section:
    if formulas.has_law and _is_angle(formulas):
        return _circular(formulas)
    blocks = [*_transforms(formulas), *_power(formulas), *_summaries(formulas)]
    return Section("Moments", tuple(blocks))


def _is_angle(formulas: ReadableFormulas) -> bool:
    """Whether the density repeats once round the circle, on which the moments of a number would mean little."""
    x, domain = formulas.law.kernel.only
    if domain.discrete or domain.bounds[1] - domain.bounds[0] != 2 * sp.pi:
        return False
    log = formulas.law.kernel.log
    return bool(log.has(sp.sin, sp.cos) and log.xreplace({x: x + 2 * sp.pi}) == log)


def _circular(formulas: ReadableFormulas) -> Section:
    x, _ = formulas.law.kernel.only
    waves = {f"{wave.__name__}-{k}": wave(k * x) for k in (1, 2) for wave in (sp.cos, sp.sin)}
    means = {label: (wave, formulas.mean(wave)) for label, wave in waves.items()}
    lines = [Line(mean_of(wave), mean, label=label) for label, (wave, mean) in means.items() if mean is not None]
    return Section(
        "Trigonometric moments", (say("The first moments on the circle are"), display(*lines)) if lines else ()
    )


def _transforms(formulas: ReadableFormulas) -> list[Block]:
    if (
        (mgf := formulas.of_law("mgf")) is None
        or not mgf.has(Law.RATE)
        or (found := holding(mgf, Law.RATE, _RATE)) is None
    ):
        return []
    value, condition = found
    if not value.has(_RATE):
        return [phrase("The moment generating function is finite only for {}.", condition)]
    line = Line(r"@M(@t) = \operatorname{E} @e^{@t @X}", value, condition=condition, label="mgf")
    after = [] if condition is sp.true else ["It is infinite for all other $@t$."]
    if formulas.has_limits("mgf"):
        after.append(_AS_LIMIT)
    if formulas.of_law("cf") is not None:
        after.append(r"The characteristic function is $@M(\mathrm{i} @t)$, for every real $@t$.")
    return [say("The moment generating function is"), display(line), *([Statement(" ".join(after))] if after else [])]


def _power(formulas: ReadableFormulas) -> list[Block]:
    if formulas.power_mean is None or (found := holding(formulas.power_mean, Law.RATE, _ORDER)) is None:
        return []
    line = Line(r"\operatorname{E} @X^{@r}", found[0], condition=found[1], label="moment")
    after = [say(_AS_LIMIT)] if formulas.has_limits("power_mean") else []
    return [say("The moment of real order $@r$ is"), display(line), *after]


def _summaries(formulas: ReadableFormulas) -> list[Block]:
    means, variances = formulas.of_variables("mean"), formulas.of_variables("variance")
    if all(mean is None for mean in means.values()):
        return []
    if any(map(is_column, means)) or any(map(is_matrix, means)) or len(means) > 1 or not formulas.has_law:
        return _of_arrays(means, variances)
    [x] = means
    if means[x] in _NOT_FINITE:
        return [say("The mean is undefined." if means[x] is sp.nan else "The mean is infinite.")]
    named = {
        "mean": (mean_of(x), means[x]),
        "variance": (r"\operatorname{Var} @X", variances[x]),
        "skewness": (r"\operatorname{Skew} @X", _shape(formulas, "skewness", 3)),
        "excess kurtosis": (r"\operatorname{Kurt} @X", _shape(formulas, "kurtosis", 4)),
    }
    lines, limited = {}, False
    for name, (left, value) in named.items():
        if value is not None and (name == "variance" or value not in _NOT_FINITE):
            right, condition = _where_finite(value, formulas.law.kernel.outer)
            lines[name], limited = (
                Line(left, right, condition=condition, label=name.split()[-1]),
                limited or condition is not sp.true,
            )
    opening = phrase("The {} " + ("are" if len(lines) > 1 else "is"), listed(map(Statement, lines)))
    if any(value is not None and value.has(moment_of(1)) for _, value in named.values()):
        opening = Statement(f"With {IN_MOMENTS}, t{opening.text[1:]}")
    return [
        opening,
        display(*lines.values()),
        *([say("Outside its condition, a moment is infinite or undefined.")] if limited else []),
        *special_cases(formulas.left_out(*(getattr(formulas.moments, n) for n in ("mean", "variance") if n in lines))),
    ]


def _where_finite(value: sp.Expr, members: Region) -> tuple[sp.Expr, sp.Basic]:
    """The one finite case of a moment, under the strictest of the conditions that stand around it."""
    condition = sp.true
    while isinstance(value, sp.Piecewise) and (found := holding(value)):
        value, inner = found
        condition = inner if members.where(inner).everywhere.truth(condition) else condition & inner
    return value if condition is sp.true else presented(value, members.where(condition)), condition


def _shape(formulas: ReadableFormulas, name: str, order: int) -> sp.Expr | None:
    """Written out if that is short, and otherwise through the moments or the derivatives of A, where they give it."""
    moment = formulas.moment(order)
    if moment is not None and has_higher(moment):
        return shape_in_moments(order)
    natural = formulas.explicit and formulas.factorization.support.symbols == formulas.factorization.T
    named = shape_in_moments(order) if moment is not None else shape_in_cumulants(order) if natural else None
    if (found := formulas.of_law(name)) is None:
        return named if moment is not None or formulas.derivation.regular else None
    algebraic = not found.atoms(sp.Function) - found.atoms(sp.Piecewise) and all(
        p.exp.is_Rational for p in found.atoms(sp.Pow)
    )
    return (
        found if is_short(found, _LONGEST_SHAPE if named is None or algebraic else _LONGEST_TRANSCENDENTAL) else named
    )


def _of_arrays(means: dict[sp.Symbol, sp.Expr | None], variances: dict[sp.Symbol, sp.Expr | None]) -> list[Block]:
    lines = []
    for x in means:
        name = Label("@X") if len(means) == 1 else x
        spread = "Cov" if is_column(x) else "Var"
        lines += [
            Line(form(r"\operatorname{E} #", name), means[x]),
            Line(form(rf"\operatorname{{{spread}}} #", name), variances[x]),
        ]
    said = "With the variance of a matrix taken entry by entry, the" if any(map(is_matrix, means)) else "The"
    return [say(f"{said} first moments are"), display(*(line for line in lines if line.right is not None))]
