"""What each result adds to a report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.steps import say
from symfam.errors import Undecided
from symfam.inference.conjugate import Conjugate
from symfam.inference.learners import BayesLearner, Learner
from symfam.inference.priors import StandardConjugate
from symfam.inference.stating import density_of
from symfam.reading.expressions import exact_number
from symfam.report.document import Block, Display, Label, Line, Section, display, form, formula, listed, phrase
from symfam.report.sections.wording import domains, pairing, vector

if TYPE_CHECKING:
    from symfam.inference.glm import GLM
    from symfam.inference.variational import MeanField


def _arrows(update: Mapping[sp.Symbol, sp.Expr], end: str = ".") -> Display:
    return display(*(Line(h, value, r"\mapsto") for h, value in update.items()), end=end)


def _coefficients(statistics: Sequence[sp.Expr], values: Iterable[sp.Expr]) -> Display:
    lines = (Line(form(r"\text{coefficient of } #", S), value) for S, value in zip(statistics, values, strict=True))
    return display(*lines)


def conjugate_section(conjugate: Conjugate) -> Section:
    sample = conjugate._sample
    opening = phrase(
        r"For a sample of size {} over which $@T$ adds up to {}, the log-likelihood is, but for a term free of the "
        r"parameters,",
        sample.count,
        vector(sample.totals),
    )
    factored = sample.derivation.factorization
    general = form(pairing(factored, "@eta(@theta)", "#") + r" - #\,@B(@theta)", vector(sample.totals), sample.count)
    likelihood = display(Line(general, sample.log_likelihood)) if sample.derivation.closed_form else formula(general)
    blocks = _standard(conjugate) if isinstance(conjugate, StandardConjugate) else _given(conjugate)
    if conjugate._update is None:
        blocks.append(say("The parameters of the posterior follow from those natural ones numerically."))
    else:
        blocks += [say("So the posterior is the prior's family again, after the update"), _arrows(conjugate._update)]
    return Section(
        "Conjugate prior", (opening, likelihood, *blocks, *caveats(conjugate._unproved), *_evidence(conjugate))
    )


def _standard(conjugate: StandardConjugate) -> list[Block]:
    nu, *chi = conjugate._hyper.symbols
    text = "Give the prior the same form, with {} and {} in their places"
    text += (
        r", as a density in $@eta$, which a Jacobian turns into one in the parameters." if conjugate.invariant else "."
    )
    blocks: list[Block] = [
        phrase(text + " It is proportional to", vector(chi), nu),
        formula(conjugate.stated.expression),
    ]
    try:
        prior = conjugate.prior.moments.derivation
    except Undecided:
        text = "It is proper if {} and {} is inside the convex hull of the values of $@T$."
        proper = phrase(text, nu > 0, vector([c / nu for c in chi])) if conjugate.invariant else say("")
        return [*blocks, say("Its normalizer was not found, but the update does not need it.") + proper]
    blocks.append(phrase("It is proper for {}.", domains(prior.parameters)))
    if prior.closed_form:
        blocks += [say("The logarithm of its integral is"), formula(prior.log_mass)]
    return blocks


def _given(conjugate: Conjugate) -> list[Block]:
    found, prior = conjugate._conjugacy, density_of(conjugate.prior)
    stated = found.prior.factorization
    return [
        phrase("The prior, for {}, is", domains(prior.parameters)),
        formula(prior.expression),
        say(
            "The log-likelihood is an affine function of the prior's statistics. So the log-posterior is one too, "
            "but for the prior's base measure, with"
        ),
        _coefficients(stated.T, found.natural),
    ]


def _evidence(conjugate: Conjugate) -> list[Block]:
    rule = say(
        r"The evidence is the ratio of the posterior's normalizer to the prior's, times $@h$ at each observation."
    )
    try:
        closed = conjugate._conjugacy.prior.closed_form
    except Undecided:
        return []
    if not closed:
        return [rule + say("Those normalizers have no known closed form, and are found by quadrature.")]
    return [
        rule + say("For a single observation it is the predictive density, whose logarithm is"),
        formula(conjugate._predictive),
    ]


def learner_section(learner: Learner) -> Section:
    order = learner.family.order
    blocks: list[Block] = [
        say(
            r"A learner predicts each observation by a density, and pays minus the logarithm of that density. Its "
            r"regret is what it has paid beyond the best member in hindsight. It keeps only the count $@n$ and the "
            r"total of $@T$."
        )
    ]
    if isinstance(learner, BayesLearner):
        text = "This one predicts with the posterior predictive density, so by the chain rule its loss is minus the "
        blocks.append(say(text + "log-evidence. Laplace's approximation to that integral gives"))
    else:
        weight = exact_number(sp.Float(learner.weight))  # type: ignore[attr-defined]
        blocks += [
            say(r"This one predicts with the member that is most likely if the mean of $@T$ is"),
            formula(form(r"\frac{# + \sum_{@i} @T(@xi)}{# + @n}", weight * Label(r"\bar{@T}_0"), weight), ","),
            say(
                r"where $\bar{@T}_0$ is the mean under a starting member. For data from an interior member, that "
                r"estimate's error has a covariance of about the inverse Fisher information over $@n$. So each "
                r"prediction loses on average a divergence of half the number of parameters over $@n$, which adds up to"
            ),
        ]
    rank = learner._factored.rank if learner.family.kind == "curved" else order
    growth = form(r"\frac{#}{2} \log @n + O(1)", rank)
    blocks.append(display(Line(r"\operatorname{E}\,\mathrm{regret}", growth)))
    return Section("Online learning", tuple(blocks))


def markov_section(symbols: int) -> Section:
    blocks = (
        phrase(
            r"A source has $m$ symbols; here $m$ is {}. Of the $n_a$ symbols that have followed $a$ so far, "
            r"$n_{{ab}}$ were $b$. The learner has one categorical for each context $a$, with a Dirichlet prior whose "
            r"concentrations are all one half. It predicts the first symbol uniformly, and then $b$ after $a$ with "
            r"the probability",
            symbols,
        ),
        formula(r"\frac{n_{ab} + 1/2}{n_a + m/2}"),
        say(
            r"The best source in hindsight is sure of the first symbol, and uses $n_{{ab}}/n_a$ after that. So the "
            r"regret is $\log m$ plus, for each context that has been used, with $k = n_a$,"
        ),
        display(
            Line("R_a", r"\log\frac{\Gamma(k + m/2)}{\Gamma(m/2)} - k \log k - \sum_b g(n_{ab})"),
            Line("g(z)", r"\log\frac{\Gamma(z + 1/2)}{\Gamma(1/2)} - z \log z"),
        ),
        say(
            r"Now $g(0) = 0$, and $g$ is concave: $g''(z) = \sum_{{j \ge 0}} (z + j + 1/2)^{{-2}} - 1/z$ is negative, "
            r"since the sum is the midpoint rule for the integral of the convex $t^{{-2}}$ from $z$ on. So "
            r"$\sum_b g(n_{{ab}}) \ge g(k)$, and one repeated symbol is the worst case:"
        ),
        display(
            Line("R_a", r"\sum_{j=0}^{k-1} \log\frac{j + m/2}{j + 1/2}", r"\le"),
            Line(None, r"\log m + \frac{m - 1}{2} \sum_{j=1}^{k-1} \frac{1}{j + 1/2}", r"\le"),
            Line(None, r"\log m + \frac{m - 1}{2} \log(1 + k)", r"\le"),
        ),
        say(
            r"That holds for $k = 0$ too. The $n_a$ of $n$ symbols add up to $n - 1$, and the logarithm is concave, "
            r"so the total is greatest if they are equal. On every sequence, then,"
        ),
        display(
            Line(r"\mathrm{regret}", r"\frac{m(m - 1)}{2} \log\Bigl(1 + \frac{n - 1}{m}\Bigr) + (m + 1) \log m", r"\le")
        ),
    )
    return Section("Regret", blocks)


def glm_section(glm: GLM) -> Section:
    mu, y, natural = glm.mu, glm.y, glm._derivation.natural[0]
    opening = phrase(
        r"Write {} for the observation, which is its own statistic. Its mean {} is $@A'(@eta)$, which increases, "
        r"and its variance is $@A''(@eta)$. The canonical link $g$ gives the natural parameter at a mean. "
        r"The unit deviance $d$ is twice the log-likelihood that is lost by taking that mean in place of the "
        r"observation.",
        y,
        mu,
    )
    g, V, d = form("g(#)", mu), form("V(#)", mu), form("d(#, #)", y, mu)
    if not glm.closed_form:
        moments = glm._moments
        lines = (Line(mu, moments.generic_cumulant(0)), Line(V, moments.generic_cumulant(0, 0)))
        rule = form(r"2 \bigl\{#\,(g(#) - g(#)) - @A(g(#)) + @A(g(#))\bigr\}", y, y, mu, y, mu)
        text = phrase(
            "No closed form was found for the link. At {} it solves the first of", form("# = g(#)", natural, mu)
        )
        return Section("Generalized linear model", (opening + text, display(*lines, Line(d, rule))))
    dispersion = glm._dispersion
    scaled = phrase(
        "The dispersion {} is taken out: it multiplies $g$ and $d$, and divides the variance to give $V$.", dispersion
    )
    results = display(Line(g, glm._link), Line(V, glm._variance_function), Line(d, glm._deviance))
    return Section("Generalized linear model", (opening + (scaled if dispersion != 1 else say("")), results))


class _Mean(sp.Function):
    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\operatorname{{E}}\left[{printer._print(self.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")


def _without_constant(expr: sp.Expr, symbols: Sequence[sp.Symbol]) -> sp.Expr:
    """Also without the constant that each observation adds."""
    terms = (term.as_independent(*symbols, as_Add=False) for term in sp.Add.make_args(expr))
    return sp.Add(*(weight * rest.as_independent(*symbols, as_Add=True)[1] for weight, rest in terms))


def mean_field_section(model: MeanField) -> Section:
    found, density = model._expectation, model._density
    shown = {mean: _Mean(atom) for mean, atom in model._atoms.items()} | model._data
    local = (*found.joint.local, *found.joint.covariates)
    blocks: list[Block] = [
        phrase("With one observation, and the latent variables {}, the joint density is", domains(density.parameters)),
        formula(density.expression),
        phrase("There are {} independent observations", found.count).ended(",")
        + (phrase("each with its own {},", listed(local)) if local else say(""))
        + say(
            r"and the posterior is approximated by a product $q$ of one factor for each latent variable. Means are "
            r"under $q$."
        ),
    ]
    if found.totals:
        sums = (Line(t, form(r"\sum #", summand.xreplace(shown))) for t, summand in found.totals.items())
        blocks += [say("Write, for sums over the observations,"), display(*sums, columns=2)]
    blocks += [
        say(
            r"The log-density is linear in some statistics of each latent variable. So each complete conditional is an "
            r"exponential family, and the mean of the log-density is, but for base measures and a constant,"
        ),
        formula(_without_constant(found.whole, [*shown, *found.totals]).xreplace(shown)),
        say(
            r"The evidence lower bound is that mean plus the entropy of $q$. It falls short of the log-evidence by "
            r"the divergence of $q$ from the posterior. With the other factors held, it is greatest when a factor is "
            r"in the family of its complete conditional, with the coefficient of each statistic replaced by its mean. "
            r"So no update lowers it."
        ),
    ]
    for factor in found.factors:
        family = factor.family
        base = phrase("the base measure {} and", family.h) if family.h != 1 else say("")
        blocks += [
            phrase("The factor of {} has", factor.variable)
            + base
            + phrase("the statistic {}. Its natural parameter becomes", vector(factor.T)),
            display(
                *(
                    Line(eta, new.xreplace(shown), r"\leftarrow")
                    for eta, new in zip(family.natural, found.update(factor), strict=True)
                ),
                end=",",
            ),
            say("after which the other factors use"),
            display(*(Line(_Mean(T), mean) for T, mean in zip(factor.T, family.mean_T, strict=True))),
        ]
    return Section("Coordinate ascent", tuple(blocks))
