"""The Kullback–Leibler and Rényi divergences to a second member, whose parameters carry primes."""

import sympy as sp

from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import say
from symfam.engine.partition.distribution import FamilyLaw
from symfam.report.document import Block, Label, chain, display, is_short
from symfam.report.sections import compact
from symfam.report.sections.readable import ReadableFormulas, holding
from symfam.report.sections.wording import MEAN, pairing
from symfam.report.tex.ordering import is_negative

_ORDER = Label("@order", positive=True)
_LONGEST_RENYI, _LONGEST_B = 75, 45


def kl(formulas: ReadableFormulas) -> list[Block]:
    factored, found = formulas.factorization, formulas.kl
    if compact.is_shorter(formulas, found):
        B, primed = formulas.generic(formulas.derivation.B), formulas.primed
        gap = Label("@A(@eta')") - Label("@A(@eta)")
        if B is not None and is_short(B, _LONGEST_B):
            gap = B.xreplace(primed) - B
        found = gap + compact.inner(formulas, [eta - eta.xreplace(primed) for eta in factored.eta])
    rule = "@A(@eta') - @A(@eta) - " + pairing(factored, "@eta' - @eta", MEAN)
    sides = [] if found is None else [_with_ratios(found, formulas.primed)]
    return [
        say("The Kullback–Leibler divergence to a second member, whose parameters carry primes, is"),
        display(*chain(r"\mathrm{KL}(@f \,\Vert\, @f')", rule, *sides, label="kl")),
    ]


def _with_ratios(expr: sp.Expr, primed: dict[sp.Symbol, sp.Symbol]) -> sp.Expr:
    """With log a' - log a as log(a'/a), where a' is the same quantity for the second member."""
    if not all(symbol.is_real for symbol in primed):
        return expr

    def joined(total: sp.Expr) -> sp.Expr:
        terms = set(total.args)
        for term in total.args:
            for call in (factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log | sp.loggamma)):
                twin = -term.xreplace({call: call.xreplace(primed)})
                if {term, twin} <= terms and not call.has(*primed.values()):
                    terms -= {term, twin}
                    side = -1 if is_negative(term) else 1
                    inner = call.args[0] if isinstance(call, sp.log) else sp.gamma(call.args[0])
                    terms.add((side * term).xreplace({call: sp.log((inner / inner.xreplace(primed)) ** side)}))
        return sp.Add(*terms)

    return expr.replace(lambda part: part.is_Add, joined)


def renyi(formulas: ReadableFormulas) -> list[Block]:
    """In the parameters if that is short, and otherwise through A."""
    if not formulas.explicit or has_arrays(formulas.factorization.density.space):
        return []
    found = None if formulas.renyi is None else holding(formulas.renyi, FamilyLaw.ORDER, _ORDER)
    condition = found[1] if found else formulas.derivation.natural_space
    mixed = r"@order @eta + (1 - @order) @eta'"
    sides: list[str | sp.Basic] = [f"@A({mixed}) - @order @A(@eta) - (1 - @order) @A(@eta')"]
    if found and is_short(gap := found[0] * (_ORDER - 1), _LONGEST_RENYI):
        sides.append(sp.Add(*(term.replace(lambda part: part.is_Add, _as_mixture) for term in sp.Add.make_args(gap))))
    lines = chain(r"(@order - 1)\,\mathrm{D}_{@order}(@f \,\Vert\, @f')", *sides, label="renyi")
    after = [] if condition is sp.true else [say(f"It is infinite where ${mixed}$ lies outside the natural space.")]
    return [say(r"The Rényi divergence of a positive order $@order \ne 1$ is given by"), display(*lines), *after]


def _as_mixture(total: sp.Expr) -> sp.Expr:
    """A sum that is affine in the order, as the weighted mean of its values for the two members."""
    line = total.as_poly(_ORDER) if total.has(_ORDER) else None
    if line is None or line.degree() != 1:
        return total
    own, other = (set(sp.Add.make_args(sp.expand_mul(line.eval(end)))) for end in (1, 0))
    first, second = sp.Add(*(own - other)), sp.Add(*(other - own))
    if first.is_number or second.is_number:
        return total
    return sp.Add(*(own & other), _ORDER * first, (1 - _ORDER) * second)
