"""How functions are written, and the words that define each special one where it first appears."""

from typing import NamedTuple

import sympy as sp

from symfam.algebra import functions


class Spelling(NamedTuple):
    """`head` is TeX with a `#` for each leading argument that it absorbs; the others follow in parentheses."""

    head: str
    definition: str = ""


class NormalCdf(sp.Function):
    """Stands for the complementary error function while printing."""


OPERATORS = {
    **{
        getattr(sp, name): "\\" + name
        for name in ["log", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth"]
    },
    **{getattr(sp, f"a{name}"): rf"\arc{name}" for name in ("sin", "cos", "tan")},
    **{
        getattr(sp, f"a{name}"): rf"\operatorname{{ar{name}}}"
        for name in ("sinh", "cosh", "tanh", "coth", "sech", "csch")
    },
    **{getattr(sp, f"a{name}"): rf"\operatorname{{arc{name}}}" for name in ("cot", "sec", "csc")},
    **{getattr(sp, name): rf"\operatorname{{{name}}}" for name in ("sech", "csch")},
    sp.sign: r"\operatorname{sgn}",
}
"""Functions that need no parentheses around a single letter."""


def _named(head: str, meaning: str, shown: str = "") -> Spelling:
    head = head if head[0] in "\\@" or "#" in head else rf"\operatorname{{{head}}}"
    return Spelling(head, f"${shown or head.replace('#', chr(92) + 'nu')}$ is {meaning}")


def _partial(head: str, base: str, symbol: str, meaning: str, arguments: str = "") -> Spelling:
    return Spelling(head, f"${base}^{{[m]}}{arguments}$ is the $m$-th derivative in ${symbol}$ of {meaning}")


_GAMMA = _named(r"\Gamma", "the gamma function")
_RIEMANN = _named("@zeta", "Riemann's zeta function", r"@zeta(s) = \sum_{k \ge 1} k^{-s}")
SPELLINGS: dict[type, Spelling] = {
    sp.gamma: _GAMMA,
    sp.loggamma: _GAMMA._replace(head=r"\log\Gamma"),
    sp.beta: _named(r"\mathrm{B}", "the beta function", r"\mathrm{B}(a, b) = \Gamma(a)\Gamma(b)/\Gamma(a + b)"),
    sp.uppergamma: _named(r"\Gamma", "the upper incomplete gamma function", r"\Gamma(a, z) = \int_z^\infty t^{a - 1} e^{-t}\,dt"),
    sp.lowergamma: _named(r"\gamma", "the lower incomplete gamma function", r"\gamma(a, z) = \int_0^z t^{a - 1} e^{-t}\,dt"),
    sp.betainc: _named(r"\mathrm{B}", "the incomplete beta function", r"\mathrm{B}(a, b, y, z) = \int_y^z t^{a - 1} (1 - t)^{b - 1}\,dt"),
    sp.betainc_regularized: _named(r"\mathrm{I}", r"the probability of $(y, z)$ under the beta law with shapes $a$ and $b$", r"\mathrm{I}(a, b, y, z)"),
    NormalCdf: _named("@Phi", "the standard normal distribution function"),
    sp.erf: _named("erf", "the error function"),
    sp.erfi: _named("erfi", "the imaginary error function", r"\operatorname{erfi}(z) = \frac{2}{\sqrt{\pi}} \int_0^z e^{t^2}\,dt"),
    sp.erfinv: _named(r"\operatorname{erf}^{-1}", "the inverse of the error function"),
    sp.erfcinv: _named(r"\operatorname{erfc}^{-1}", r"the inverse of $1 - \operatorname{erf}$"),
    sp.besseli: _named("I_{#}", r"the modified Bessel function of the first kind and order $\nu$"),
    sp.besselk: _named("K_{#}", r"the modified Bessel function of the second kind and order $\nu$"),
    sp.besselj: _named("J_{#}", r"the Bessel function of the first kind and order $\nu$"),
    sp.bessely: _named("Y_{#}", r"the Bessel function of the second kind and order $\nu$"),
    sp.polylog: _named(r"\operatorname{Li}_{#}", "the polylogarithm", r"\operatorname{Li}_s(z) = \sum_{k \ge 1} z^k / k^s"),
    sp.lerchphi: _named(r"\Phi_{\mathrm{L}}", "Lerch's transcendent", r"\Phi_{\mathrm{L}}(z, s, a) = \sum_{k \ge 0} z^k / (k + a)^s"),
    sp.expint: _named("E_{#}", "the generalized exponential integral", r"E_\nu(z) = \int_1^\infty t^{-\nu} e^{-zt}\,dt"),
    sp.Ei: _named("Ei", "the exponential integral"),
    sp.li: _named("li", "the logarithmic integral"),
    sp.Si: _named("Si", "the sine integral"),
    sp.Ci: _named("Ci", "the cosine integral"),
    sp.Shi: _named("Shi", "the hyperbolic sine integral"),
    sp.Chi: _named("Chi", "the hyperbolic cosine integral"),
    sp.airyai: _named("Ai", "the Airy function of the first kind"),
    sp.airybi: _named("Bi", "the Airy function of the second kind"),
    sp.airyaiprime: _named(r"\operatorname{Ai}'", "the derivative of the Airy function of the first kind"),
    sp.airybiprime: _named(r"\operatorname{Bi}'", "the derivative of the Airy function of the second kind"),
    sp.elliptic_k: _named(r"\mathrm{K}", "the complete elliptic integral of the first kind, with parameter $m$", r"\mathrm{K}(m)"),
    sp.elliptic_e: _named(r"\mathrm{E}", "the elliptic integral of the second kind, with parameter $m$", r"\mathrm{E}(m)"),
    sp.atan2: _named("atan2", "the polar angle of the point $(a, b)$", r"\operatorname{atan2}(b, a)"),
    sp.sinc: _named("sinc", "the cardinal sine", r"\operatorname{sinc} z = (\sin z)/z"),
    sp.Heaviside: _named("step", r"$0$ below zero, $1$ above it and $1/2$ at zero"),
    sp.DiracDelta: _named(r"\delta", "Dirac's delta"),
    functions.PolylogPartial: _partial(r"\operatorname{Li}_{#}^{[#]}", r"\operatorname{Li}_s", "s", "the polylogarithm"),
    functions.BesselIPartial: _partial("I_{#}^{[#]}", r"I_\nu", r"\nu", "the modified Bessel function of the first kind"),
    functions.BesselKPartial: _partial("K_{#}^{[#]}", r"K_\nu", r"\nu", "the modified Bessel function of the second kind"),
    functions.LowerGammaPartial: _partial(r"\gamma^{[#]}", r"\gamma", "a", "the lower incomplete gamma function", "(a, z)"),
    functions.UpperGammaPartial: _partial(r"\Gamma^{[#]}", r"\Gamma", "a", "the upper incomplete gamma function", "(a, z)"),
    functions.ZetaPartial: _partial("@zeta^{[#]}", "@zeta", "s", "Hurwitz's zeta function", "(s, a)"),
    functions.LerchPartial: _partial(r"\Phi_{\mathrm{L}}^{[#]}", r"\Phi_{\mathrm{L}}", "s", "Lerch's transcendent", "(z, s, a)"),
    functions.KummerPartial: Spelling("{}_1F_1^{[#,#]}", "${}_1F_1^{[l,m]}(a, b, z)$ is Kummer's function, differentiated $l$ times in $a$ and $m$ times in $b$"),
    functions.GaussPartial: Spelling("{}_2F_1^{[#,#,#]}", "${}_2F_1^{[k,l,m]}(a, b, c, z)$ is Gauss's hypergeometric function, differentiated $k$, $l$ and $m$ times in $a$, $b$ and $c$"),
    sp.Max: Spelling(r"\max"),
    sp.Min: Spelling(r"\min"),
}  # fmt: skip

INDICATOR = r"$\mathbf{1}\{\cdot\}$ is one where its condition holds and zero elsewhere"
EULER = r"$\gamma_{\mathrm{E}} = 0.5772\ldots$ is Euler's constant"
RISING = r"$(a)_k = \Gamma(a + k)/\Gamma(a)$ is the rising factorial"
FALLING = r"$(a)_{\underline{k}} = a!/(a - k)!$ is the falling factorial"
HYPERGEOMETRIC = "${}_pF_q$ is the generalized hypergeometric function"
MEIJER = "$G$ is Meijer's function"


def spelling(call: sp.Basic) -> tuple[Spelling, tuple[sp.Basic, ...]] | None:
    """How a call is written, and the arguments that are shown."""
    arguments = call.args
    if isinstance(call, sp.polygamma):
        if arguments[0] in (0, 1):
            digamma = _named("@psi", "the digamma function", r"@psi = \Gamma'/\Gamma")
            trigamma = _named("@psi'", "the trigamma function", r"@psi' = (\log\Gamma)''")
            return (trigamma if arguments[0] else digamma), arguments[1:]
        return _named("@psi^{(#)}", r"the derivative of order $m + 1$ of $\log\Gamma$", "@psi^{(m)}"), arguments
    if isinstance(call, sp.zeta):
        if len(arguments) == 1 or arguments[1] == 1:
            return _RIEMANN, arguments[:1]
        return _named("@zeta", "Hurwitz's zeta function", r"@zeta(s, a) = \sum_{k \ge 0} (k + a)^{-s}"), arguments
    if isinstance(call, sp.LambertW):
        branch = arguments[1] if len(arguments) > 1 else sp.S.Zero
        return _named("W_{#}", "branch $k$ of Lambert's function, the inverse of $w e^w$", "W_k"), (
            branch,
            arguments[0],
        )
    if isinstance(call, sp.harmonic):
        order = arguments[1] if len(arguments) > 1 else sp.S.One
        shown = r"\mathrm{H}_s(m) = \sum_{k = 1}^m k^{-s}"
        return _named(r"\mathrm{H}_{#}", "a harmonic number", shown), (order, arguments[0])
    if isinstance(call, functions.ZetaPartial) and arguments[2] == 1 and arguments[0] <= 3:
        primes = "'" * int(arguments[0])
        return Spelling("@zeta" + primes, _RIEMANN.definition), arguments[1:2]
    if isinstance(call, functions.LerchPartial):
        arguments = (arguments[0], arguments[2], arguments[1], arguments[3])
    elif isinstance(call, functions.PolylogPartial | functions.BesselIPartial | functions.BesselKPartial):
        arguments = (arguments[1], arguments[0], arguments[2])
    elif isinstance(call, sp.Heaviside):
        arguments = arguments[:1]
    found = SPELLINGS.get(type(call))
    return (found, arguments) if found else None


def as_normal_cdf(expr: sp.Basic) -> tuple[sp.Expr, sp.Expr] | None:
    """`(c, Phi(w))` if the expression is that multiple: erfc z = 2 Phi(-sqrt(2) z), and 1 + erf z = erfc(-z)."""
    if isinstance(expr, sp.erfc):
        return sp.Integer(2), NormalCdf(-sp.sqrt(2) * expr.args[0])
    if expr.is_Add and len(expr.args) == 2 and expr.args[0].is_Rational:
        constant, (slope, call) = expr.args[0], expr.args[1].as_coeff_Mul()
        if isinstance(call, sp.erf) and abs(slope) == abs(constant):
            return 2 * constant, NormalCdf(slope / constant * sp.sqrt(2) * call.args[0])
        if isinstance(call, sp.erfc) and constant == -2 * slope:
            return constant, NormalCdf(sp.sqrt(2) * call.args[0])
    return None
