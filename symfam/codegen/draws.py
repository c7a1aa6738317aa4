"""How the variables are drawn, for every back end: one after another, each from a standard law if it has one."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfam.algebra.domains import Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.tidy import tidy
from symfam.codegen.plan import Plan, is_closed
from symfam.records.derivation import ArrayLaw, ChangeOfVariable, Conditional, EntryLaw, StandardLaw, U


@dataclass(frozen=True)
class Sampler:
    """A class of `symfam.runtime`, for a standard law whose arguments meet a condition."""

    name: str
    helper: str
    arguments: Callable[..., tuple[sp.Expr, ...]] = lambda *given: given
    applies: Callable[..., bool] = lambda *_: True
    has_tail: bool = True
    has_entropy: bool = False


# The first row that applies counts. A complement such as 1 - p is a formula of its own, to keep its digits.
_LAWS = (
    Sampler("normal", "_NormalLaw"),
    Sampler("gamma", "_ExponentialLaw", lambda _, rate: (rate,), lambda shape, _: shape == 1),
    Sampler("gamma", "_GammaLaw"),
    Sampler("laplace", "_LaplaceLaw"),
    Sampler("truncated_normal", "_TruncatedNormalLaw", has_tail=False),
    Sampler("beta", "_BetaLaw"),
    Sampler("beta_prime", "_BetaPrimeLaw"),
    Sampler("truncated_exponential", "_TruncatedExponentialLaw", applies=lambda _, a, b: not (b - a).has(sp.oo)),
    Sampler(
        "generalized_inverse_gaussian",
        "_InverseGaussianLaw",
        lambda _, a, b: (a, b),
        lambda p, *_: p == -sp.S.Half,
    ),
    Sampler("von_mises", "_VonMisesLaw", has_tail=False),
    Sampler("poisson", "_PoissonLaw", has_entropy=True),
    Sampler("binomial", "_BinomialLaw", lambda n, p: (n, p, 1 - p), has_entropy=True),
    Sampler("negative_binomial", "_GeometricLaw", lambda _, q: (-sp.log(q),), lambda r, _: r == 1),
    Sampler("negative_binomial", "_NegativeBinomialLaw", lambda r, q: (r, q, 1 - q)),
    Sampler("log_series", "_LogSeriesLaw", lambda q: (q, sp.log(1 - q)), has_tail=False),
    Sampler("zeta", "_ZetaLaw"),
)


def law_of(law: object, known: Container[str] | None = None) -> Sampler | None:
    """Its row, if that is among the helpers that a back end has."""
    if not isinstance(law, StandardLaw) or not _keeps_digits(law):
        return None
    row = next((row for row in _LAWS if row.name == law.name and row.applies(*law.arguments)), None)
    return row if row and (known is None or row.helper in known) else None


def _keeps_digits(law: StandardLaw) -> bool:
    """False for a map that magnifies a place where floats are sparse, or run out: a table then does better."""
    if law.name == "beta":
        return not law.from_standard.diff(U).has(U)
    underflows = law.name in ("gamma", "beta_prime") and law.arguments[0] != 1 and law.from_standard.has(sp.log)
    return not (underflows or law.to_standard.has(TrigonometricFunction, HyperbolicFunction))


def _adjusted(plan: Plan, link: Conditional) -> Conditional:
    """Drop a truncated normal if some members are not one, and spot a Laplace law: the derivation has its halves."""
    x, support = link.variable, plan.factorization.support
    if isinstance(link.law, StandardLaw) and link.law.name == "truncated_normal":
        sd = plan.at_members(link.law.arguments[1])
        return link if Region(plan.parameter_space + support).signs(sd**-2) == {1} else replace(link, law=None)
    if link.law is None and support[x] == Reals() and support.condition is sp.true:
        weight, distance = plan.member_log_kernel.as_independent(x, as_Add=True)[1].as_independent(x, as_Add=False)
        if len(plan.variables) == 1 and isinstance(distance, sp.Abs) and (slope := distance.args[0].diff(x)) in (1, -1):
            center = x - slope * distance.args[0]
            return replace(link, law=StandardLaw("laplace", (-weight,), x - center, U + center, True))
    return link


def is_formula(link: Conditional) -> bool:
    """Whether `array_draws` states its draw. Any other is made by a law of the runtime, which may have tails."""
    return isinstance(link.law, ArrayLaw | EntryLaw | ChangeOfVariable)


def chain_of(plan: Plan, known: Container[str] | None = None) -> Sequence[Conditional]:
    """The derivation's chain where each link can be drawn, and otherwise links without a kernel of their own."""
    if any(map(is_formula, plan.derivation.chain)):
        return plan.derivation.chain
    support, chain = plan.factorization.support, [_adjusted(plan, link) for link in plan.derivation.chain]
    order = [link.variable for link in chain]
    in_order = all(
        Space(((symbol, support[symbol]),)).free_symbols & set(order) <= set(order[:index])
        for index, symbol in enumerate(order)
    )
    usable = (
        law_of(link.law, known) or (is_closed(link.log_kernel) and support.condition is sp.true) for link in chain
    )
    if chain and in_order and all(usable):
        return chain
    return [Conditional(symbol, None, None) for symbol in support.symbols]


def _at_unit_rate(x: sp.Symbol, forward: sp.Expr, back: sp.Expr, rate: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The maps with the rate taken in, since (x/s)**k stays in range long after x**k and s**k have left it."""
    u, joined = sp.Dummy(positive=True), sp.powsimp(rate * forward, combine="exp")
    for a, b in permutations(sp.Mul.make_args(joined), 2):
        if (
            a.is_Pow
            and b.is_Pow
            and a.base.is_positive
            and b.base.is_positive
            and a.exp == -b.exp
            and a.base.has(x)
            and not a.exp.is_number
        ):
            joined = joined / (a * b) * sp.Pow(a.base / b.base, a.exp, evaluate=False)
    opened = sp.powdenest(sp.expand_power_base(sp.expand_log(back.xreplace({U: u / rate}))))
    return joined.replace(sp.exp, lambda z: sp.exp(sp.together(z))), sp.expand_mul(opened).xreplace({u: U})


def standard_form(plan: Plan, link: Conditional, row: Sampler) -> tuple[list[sp.Expr], sp.Expr, sp.Expr]:
    """The law's arguments, the map to its variable and the map back, in the user's parameters."""
    law, x = link.law, link.variable
    assert isinstance(law, StandardLaw)
    region = Region(plan.parameter_space + plan.factorization.support)
    arguments = [tidy(plan.at_members(sp.S(argument)), region) for argument in row.arguments(*law.arguments)]
    forward, back = plan.at_members(law.to_standard), plan.at_members(law.from_standard)
    if law.name == "gamma" and forward != x:
        forward, back, arguments[-1] = *_at_unit_rate(x, forward, back, arguments[-1]), sp.S.One
    elif law.name == "normal" and forward != x:
        mean, sd = arguments
        forward, back, arguments = (forward - mean) / sd, back.xreplace({U: mean + sd * U}), [sp.S.Zero, sp.S.One]
    return arguments, forward, back
