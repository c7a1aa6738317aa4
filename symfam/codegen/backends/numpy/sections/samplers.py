"""The sections for `sample`, and the laws that tails and quantiles rest on too.

A small finite support is listed. Otherwise the variables are drawn one after another: each from a standard law if
the derivation found one, and from a table of its kernel if not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.tidy import tidy
from symfam.codegen.backends.numpy import layout
from symfam.codegen.backends.numpy.assembly import Section
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.numpy.sections.integrals import kernel_source, member_log_kernel
from symfam.codegen.plan import is_closed
from symfam.records.derivation import Conditional, StandardLaw, U

_LONGEST_LISTED = 64
_MOST_LISTED = 2**20


@dataclass(frozen=True)
class _Law:
    """A class of `symfam.runtime.sample`, for a standard law whose arguments meet a condition."""

    name: str
    helper: str
    arguments: Callable[..., tuple[sp.Expr, ...]] = lambda *given: given
    applies: Callable[..., bool] = lambda *_: True
    has_tail: bool = True
    has_entropy: bool = False


# The first row that applies counts. A complement such as 1 - p is a formula of its own, to keep its digits.
_LAWS = (
    _Law("normal", "_NormalLaw"),
    _Law("gamma", "_ExponentialLaw", lambda _, rate: (rate,), lambda shape, _: shape == 1),
    _Law("gamma", "_GammaLaw"),
    _Law("laplace", "_LaplaceLaw"),
    _Law("truncated_normal", "_TruncatedNormalLaw", has_tail=False),
    _Law("beta", "_BetaLaw"),
    _Law("beta_prime", "_BetaPrimeLaw"),
    _Law("truncated_exponential", "_TruncatedExponentialLaw", applies=lambda _, a, b: not (b - a).has(sp.oo)),
    _Law(
        "generalized_inverse_gaussian",
        "_InverseGaussianLaw",
        lambda _, a, b: (a, b),
        lambda p, *_: p == -sp.S.Half,
    ),
    _Law("von_mises", "_VonMisesLaw", has_tail=False),
    _Law("poisson", "_PoissonLaw", has_entropy=True),
    _Law("binomial", "_BinomialLaw", lambda n, p: (n, p, 1 - p), has_entropy=True),
    _Law("negative_binomial", "_GeometricLaw", lambda _, q: (-sp.log(q),), lambda r, _: r == 1),
    _Law("negative_binomial", "_NegativeBinomialLaw", lambda r, q: (r, q, 1 - q)),
    _Law("log_series", "_LogSeriesLaw", lambda q: (q, sp.log(1 - q)), has_tail=False),
    _Law("zeta", "_ZetaLaw"),
)


def law_of(law: StandardLaw | None) -> _Law | None:
    if law is None or not _keeps_digits(law):
        return None
    return next((row for row in _LAWS if row.name == law.name and row.applies(*law.arguments)), None)


def _keeps_digits(law: StandardLaw) -> bool:
    """False for a map that magnifies a place where floats are sparse, or run out: a table then does better."""
    if law.name == "beta":
        return not law.from_standard.diff(U).has(U)
    underflows = law.name in ("gamma", "beta_prime") and law.arguments[0] != 1 and law.from_standard.has(sp.log)
    return not (underflows or law.to_standard.has(TrigonometricFunction, HyperbolicFunction))


def _grid(plan: NumPyPlan) -> list[Sequence[sp.Expr]] | None:
    """The values of each variable, if the support is all their combinations and is to be listed."""
    support, chain = plan.factorization.support, plan.derivation.chain
    domains = [support[symbol] for symbol in plan.variables]
    if support.condition is not sp.true or not plan.discrete:
        return None
    if len(domains) == 1 and isinstance(domains[0], Finite):
        return [domains[0].values]
    if support.free_symbols or (chain and all(law_of(link.law) for link in chain)):
        return None
    sizes = [len(d.values) if isinstance(d, Finite) else d.upper - d.lower + 1 for d in domains]
    if max(sizes) > _LONGEST_LISTED or sp.Mul(*sizes) > _MOST_LISTED:
        return None
    return [d.values if isinstance(d, Finite) else [*map(sp.S, range(d.lower, d.upper + 1))] for d in domains]


def _adjusted(plan: NumPyPlan, link: Conditional) -> Conditional:
    """Drop a truncated normal if some members are not one, and spot a Laplace law: the derivation has its halves."""
    x, support = link.variable, plan.factorization.support
    if link.law and link.law.name == "truncated_normal":
        sd = link.law.arguments[1].xreplace(dict(zip(plan.natural, plan.factorization.eta, strict=True)))
        return link if Region(plan.parameter_space + support).signs(sd) == {1} else replace(link, law=None)
    if link.law is None and support[x] == Reals() and support.condition is sp.true:
        weight, distance = member_log_kernel(plan).as_independent(x, as_Add=True)[1].as_independent(x, as_Add=False)
        if len(plan.variables) == 1 and isinstance(distance, sp.Abs) and (slope := distance.args[0].diff(x)) in (1, -1):
            center = x - slope * distance.args[0]
            return replace(link, law=StandardLaw("laplace", (-weight,), x - center, U + center, True))
    return link


def _chain(plan: NumPyPlan) -> Sequence[Conditional]:
    """The derivation's chain where each link can be drawn, and otherwise links without a kernel of their own."""
    support, chain = plan.factorization.support, [_adjusted(plan, link) for link in plan.derivation.chain]
    order = [link.variable for link in chain]
    in_order = all(
        Space(((symbol, support[symbol]),)).free_symbols & set(order) <= set(order[:index])
        for index, symbol in enumerate(order)
    )
    usable = (law_of(link.law) or (is_closed(link.log_kernel) and support.condition is sp.true) for link in chain)
    if chain and in_order and all(usable):
        return chain
    return [Conditional(symbol, None, None) for symbol in support.symbols]


def _links(plan: NumPyPlan) -> str:
    """`_LAW_j` is the law of variable j of the chain; it is given the earlier ones, then theta."""
    if grid := _grid(plan):
        local, texts = plan.inline(plan.theta, [value for values in grid for value in values])
        rest = iter(texts)
        rows = layout.as_tuple([layout.as_tuple([next(rest) for _ in values]) for values in grid])
        header = layout.bracketed("def _outcomes", list(local.values()), ":")
        return f"{header}\n    return {rows}\n\n\n_LAW_1 = _Listed(_MEMBER_KERNEL.log, _outcomes)\n"
    parts, chain = [], _chain(plan)
    for index, link in enumerate(chain):
        name, given = f"_LAW_{index + 1}", (*(earlier.variable for earlier in chain[:index]), *plan.theta)
        if link.law and (row := law_of(link.law)):
            parts.append(_standard(plan, name, link, link.law, row, given))
        elif link.log_kernel is None or len(chain) == 1:
            parts.append(
                f"{name} = _Tabulated({layout.arguments('_MEMBER_KERNEL', [f'known={index}'] * bool(index))})\n"
            )
        else:
            space = Space(((link.variable, plan.factorization.support[link.variable]),))
            log_kernel = link.log_kernel.xreplace(dict(zip(plan.natural, plan.factorization.eta, strict=True)))
            parts.append(kernel_source(plan, name[1:].lower(), log_kernel, space, given))
            parts.append(f"{name} = _Tabulated({name}_KERNEL)\n")
    return "\n\n".join(parts)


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


def _standard(
    plan: NumPyPlan, name: str, link: Conditional, law: StandardLaw, row: _Law, given: Sequence[sp.Symbol]
) -> str:
    stem, x = name.lower(), link.variable
    region = Region(plan.parameter_space + plan.factorization.support)
    rule = dict(zip(plan.natural, plan.factorization.eta, strict=True))
    arguments = [tidy(sp.S(argument).xreplace(rule), region) for argument in row.arguments(*law.arguments)]
    forward, back = law.to_standard.xreplace(rule), law.from_standard.xreplace(rule)
    if law.name == "gamma" and forward != x:
        forward, back, arguments[-1] = *_at_unit_rate(x, forward, back, arguments[-1]), sp.S.One
    elif law.name == "normal" and forward != x:
        mean, sd = arguments
        forward, back, arguments = (forward - mean) / sd, back.xreplace({U: mean + sd * U}), [sp.S.Zero, sp.S.One]
    doc = f"The arguments of the {law.name.replace('_', ' ')} law of {plan.text(forward)}."
    parts = [plan.formula(f"{stem}_arguments", given, arguments, doc, precise=True)]
    fields = [row.helper, f"{stem}_arguments"]
    if forward != x:
        parts.append(plan.formula(f"{stem}_to_standard", (x, *given), forward, precise=True))
        parts.append(plan.formula(f"{stem}_from_standard", (U, *given), back, precise=True))
        fields += [f"{stem}_to_standard", f"{stem}_from_standard"]
        if not law.increasing:
            fields.append("increasing=False")
        if plan.factorization.support[x].discrete:
            fields.append("discrete=True")
    if plan.with_limits(plan.parameter_space) != plan.parameter_space:
        fields.append("arithmetic=_Extended")
    return "\n\n".join([*parts, layout.bracketed(f"{name} = _Standard", fields)]) + "\n"


def _draws(plan: NumPyPlan) -> dict[str, Any]:
    """For each variable: its local name, what its law is given, and the helper that finishes it."""
    support = plan.factorization.support
    order = plan.variables if _grid(plan) else [link.variable for link in _chain(plan)]
    local = {symbol: f"x{plan.variables.index(symbol) + 1}" for symbol in order}
    results = []
    for index, symbol in enumerate(plan.variables):
        domain = support[symbol]
        whole = domain.discrete and (not isinstance(domain, Finite) or all(v.is_integer for v in domain.values))
        text = f"_as_counts({local[symbol]})" if whole else local[symbol]
        results.append(f"_labelled({local[symbol]}, _LABELS[{index}])" if plan.labels[index] else f"{text}[()]")
    bounded = len(order) == 1 and isinstance(support[order[0]], Reals) and support[order[0]] != Reals()
    return {"listed": bool(_grid(plan)), "drawn": list(local.values()), "results": results, "bounded": bounded}


def law_with_tails(plan: NumPyPlan) -> str:
    """Code for the law of the only variable. A standard one may lack a distribution function, and a table stands in."""
    row = None if _grid(plan) else law_of(_chain(plan)[0].law)
    return "_Tabulated(_MEMBER_KERNEL)" if row and not row.has_tail else "_LAW_1"


def is_listed(plan: NumPyPlan) -> bool:
    return bool(_grid(plan))


def law_has_entropy(plan: NumPyPlan) -> bool:
    """A map of a discrete variable leaves its entropy as it is."""
    row = not plan.shaped and len(plan.variables) == 1 and not _grid(plan) and law_of(_chain(plan)[0].law)
    return bool(row and row.has_entropy)


SECTIONS = (
    Section(
        "_given_parameters",
        "numpy/given.py.jinja",
        lambda _: {"kind": "parameters", "mask": "_in_parameter_space"},
    ),
    Section("_draws", context=_draws),
    Section("_LAW_1", source=_links, also=tuple(f"_LAW_{index}" for index in range(2, 100))),
)
