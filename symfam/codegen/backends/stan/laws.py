"""Draws and tails of one variable, through Stan's own functions for a standard law."""

from dataclasses import dataclass

import sympy as sp

from symfam.codegen.backends.stan.plan import StanPlan
from symfam.codegen.draws import chain_of, law_of, standard_form
from symfam.codegen.passes.stable import form, stabilized
from symfam.errors import Undecided
from symfam.records.derivation import StandardLaw, U

# Stan's name for each law, and its arguments from ours.
_LAWS = {
    "_NormalLaw": ("normal", "{0}, {1}"),
    "_ExponentialLaw": ("exponential", "{0}"),
    "_GammaLaw": ("gamma", "{0}, {1}"),
    "_LaplaceLaw": ("double_exponential", "0, 1.0 / ({0})"),
    "_BetaLaw": ("beta", "{0}, {1}"),
    "_PoissonLaw": ("poisson", "{0}"),
    "_BinomialLaw": ("binomial", "{0}, {1}"),
    "_GeometricLaw": ("neg_binomial", "1, expm1({0})"),
    "_NegativeBinomialLaw": ("neg_binomial", "{0}, 1.0 * ({2}) / ({1})"),
}
# The lower and upper log tails at {x}, where Stan's own take one as 1 less the other, or have a rough gradient.
_TAILS = {
    "_ExponentialLaw": ("log1m_exp(-({0}) * ({x}))", "-({0}) * ({x})"),
    "_GammaLaw": ("{gamma}({0}, ({1}) * ({x}), 0)", "{gamma}({0}, ({1}) * ({x}), 1)"),
    "_PoissonLaw": ("{gamma}({x} + 1, {0}, 1)", "{gamma}({x} + 1, {0}, 0)"),
    "_BetaLaw": ("beta_lcdf({x} | {0}, {1})", "beta_lcdf(1 - ({x}) | {1}, {0})"),
    "_BinomialLaw": ("beta_lcdf(1 - ({1}) | {0} - ({x}), {x} + 1)", "beta_lcdf({1} | {x} + 1, {0} - ({x}))"),
    "_GeometricLaw": ("log1m_exp(-({x} + 1) * ({0}))", "-({x} + 1) * ({0})"),
    "_NegativeBinomialLaw": ("beta_lcdf({2} | {0}, {x} + 1)", "beta_lcdf({1} | {x} + 1, {0})"),
}


@dataclass(frozen=True)
class StanLaw:
    """Code for a draw `u`, for the variable from that, and for each log tail."""

    draw: str
    back: str
    tails: dict[str, str]


def standard_law(plan: StanPlan) -> StanLaw | None:
    (link, *others), is_count = chain_of(plan, _LAWS), plan.variables[0] in plan.counts
    if others or not isinstance(link.law, StandardLaw) or not (row := law_of(link.law, _LAWS)):
        return None
    (name, spelling), (arguments, forward, back) = _LAWS[row.helper], standard_form(plan, link, row)
    u = sp.Dummy(integer=True) if is_count else sp.Dummy(real=True)
    back = back.xreplace({U: u})
    # Stan turns no real number into a count.
    whole = [back, forward.xreplace({link.variable: u}), *arguments[: name == "binomial"]] if plan.discrete else []
    if not all(part.is_polynomial() and part.is_integer and part.free_symbols <= {u, *plan.counts} for part in whole):
        return None
    try:
        texts, point = [*map(plan.inline, arguments)], plan.inline(forward)
        from_standard = plan.inline(back, {u: plan.own("u")})
    except Undecided:
        return None
    given = spelling.format(*texts)
    tails = [f"{name}_{tail}({point} | {given})" for tail in ("lcdf", "lccdf")]
    if own := _TAILS.get(row.helper):
        gamma = plan.helper("log_gamma_tail") if "{gamma}" in own[0] else ""
        tails = [tail.format(*texts, x=point, gamma=gamma) for tail in own]
    if name == "normal":  # Stan's upper tail is 1 less the lower one, and the gradient of both is rough.
        z = (forward - arguments[0]) / arguments[1]
        tails = [f"{plan.helper('log_ndtr')}({plan.inline(side * z)})" for side in (1, -1)]
    if name in ("exponential", "gamma") and forward != link.variable:
        tails = _beyond_underflow(plan, tails, arguments[-1] * forward, *arguments[:-1])
    tails = tails if link.law.increasing else [] if plan.discrete else tails[::-1]
    return StanLaw(f"{name}_rng({given})", from_standard, dict(zip(("lcdf", "lccdf"), tails, strict=False)))


def _beyond_underflow(plan: StanPlan, tails: list[str], z: sp.Expr, shape: sp.Expr = sp.S.One) -> list[str]:
    """Where the standard variable z may underflow, the lower tail is its first term, from a formula for log z."""
    is_usual = f"({plan.inline(z)}) > 1e-100"
    lower = plan.inline(shape * _log_size(stabilized(z)) - sp.loggamma(shape + 1))
    upper = tails[1] if shape == 1 else f"{is_usual} ? {tails[1]} : log1m_exp({lower})"
    return [f"{is_usual} ? {tails[0]} : {lower}", upper]


def _log_size(expr: sp.Expr) -> sp.Expr:
    """log |expr|, which stays finite where a factor underflows."""
    if expr.is_Mul:
        return sp.Add(*map(_log_size, expr.args))
    if expr.is_Pow:
        return expr.exp * _log_size(expr.base)
    plain = sp.log(abs(expr))
    if expr.func in (form("softplus"), form("log1mexp")):
        return sp.Piecewise((expr.args[0], expr.args[0] < -40), (plain, True))
    if expr.func in (form("log1p"), form("expm1"), sp.sinh, sp.tanh):
        return sp.Piecewise((inner := _log_size(expr.args[0]), inner < -40), (plain, True))
    return expr.args[0] if isinstance(expr, sp.exp) else plain
