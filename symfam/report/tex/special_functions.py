"""How functions are written, and the words that define each special one where it first appears."""

from typing import NamedTuple

import sympy as sp

from symfam.algebra.evaluate import derivatives, special
from symfam.report.document import form


class Spelling(NamedTuple):
    """How a function is written. `head` is TeX with a `#` for each leading argument; the rest go in parentheses."""

    head: str
    definition: str = ""


class NormalCdf(sp.Function):
    """Stands for the complementary error function while printing."""


class ImaginaryPolygamma(sp.Function):
    """Stands for the imaginary part of psi^(n)(a + i b) while printing."""

    is_commutative = True


COMPLEX_PARTS = (special.PolygammaPart, ImaginaryPolygamma)
_TRIGONOMETRIC = ("sin", "cos", "tan", "cot", "sec", "csc")
OPERATORS = {
    sp.log: r"\log",
    sp.sign: r"\operatorname{sgn}",
    **{getattr(sp, name): "\\" + name for name in (*_TRIGONOMETRIC, "sinh", "cosh", "tanh", "coth")},
    **{getattr(sp, name): rf"\operatorname{{{name}}}" for name in ("sech", "csch")},
    **{getattr(sp, f"a{name}"): rf"\operatorname{{arc{name}}}" for name in _TRIGONOMETRIC},
    **{getattr(sp, f"a{name}h"): rf"\operatorname{{ar{name}h}}" for name in _TRIGONOMETRIC},
}
"""Functions that need no parentheses around a single letter."""


def _named(head: str, meaning: str, shown: str = "") -> Spelling:
    head = head if head[0] in "\\@{" or "#" in head else rf"\operatorname{{{head}}}"
    return Spelling(head, f"${shown or head.replace('#', chr(92) + 'nu')}$ is {meaning}")


def _partial(head: str, symbol: str, meaning: str, arguments: str = "") -> Spelling:
    shown = head.replace("#", symbol) + "^{[k]}" + arguments
    return Spelling(head + "^{[#]}", f"${shown}$ is the $k$-th derivative in ${symbol}$ of {meaning}")


_GAMMA = _named(r"\Gamma", "the gamma function")
_RIEMANN = _named("@zeta", "Riemann's zeta function", r"@zeta(s) = \sum_{k \ge 1} k^{-s}")
_FIRST_KIND, _SECOND_KIND = (f"the modified Bessel function of the {kind} kind" for kind in ("first", "second"))
_LOWER, _UPPER = (f"the {part} incomplete gamma function" for part in ("lower", "upper"))
_TRICOMI, _CYLINDER = "Tricomi's confluent hypergeometric function", "the parabolic cylinder function"
_THETA = r"\vartheta_3(z, q) = \sum_k q^{k^2} \cos 2kz"
_LERCH = r"\Phi_{\mathrm{L}}"

SPELLINGS: dict[type, Spelling] = {
    sp.gamma: _GAMMA,
    sp.loggamma: _GAMMA._replace(head=r"\log\Gamma"),
    sp.beta: _named(r"\mathrm{B}", "the beta function", r"\mathrm{B}(a, b) = \Gamma(a)\Gamma(b)/\Gamma(a + b)"),
    sp.uppergamma: _named(r"\Gamma", _UPPER, r"\Gamma(a, z) = \int_z^\infty t^{a - 1} e^{-t}\,dt"),
    sp.lowergamma: _named(r"\gamma", _LOWER, r"\gamma(a, z) = \int_0^z t^{a - 1} e^{-t}\,dt"),
    sp.betainc: _named(
        r"\mathrm{B}", "the incomplete beta function", r"\mathrm{B}(a, b, y, z) = \int_y^z t^{a-1} (1 - t)^{b-1}\,dt"
    ),
    sp.betainc_regularized: _named(
        r"\mathrm{I}", "the mass of $(y, z)$ under the beta law with shapes $a$ and $b$", r"\mathrm{I}(a, b, y, z)"
    ),
    NormalCdf: _named("@Phi", "the standard normal distribution function"),
    sp.erf: _named("erf", "the error function"),
    sp.erfi: _named("erfi", "the imaginary error function"),
    sp.erfinv: _named(r"\operatorname{erf}^{-1}", "the inverse of the error function"),
    sp.erfcinv: _named(r"\operatorname{erfc}^{-1}", r"the inverse of $1 - \operatorname{erf}$"),
    sp.besseli: _named("I_{#}", _FIRST_KIND),
    sp.besselk: _named("K_{#}", _SECOND_KIND),
    sp.besselj: _named("J_{#}", "the Bessel function of the first kind"),
    sp.bessely: _named("Y_{#}", "the Bessel function of the second kind"),
    sp.polylog: _named(
        r"\operatorname{Li}_{#}", "the polylogarithm", r"\operatorname{Li}_s(z) = \sum_{k \ge 1} z^k / k^s"
    ),
    sp.lerchphi: _named(_LERCH, "Lerch's transcendent", _LERCH + r"(z, s, a) = \sum_{k \ge 0} z^k / (k + a)^s"),
    sp.expint: _named("E_{#}", "an exponential integral", r"E_\nu(z) = \int_1^\infty t^{-\nu} e^{-zt}\,dt"),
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
    sp.elliptic_k: _named(r"\mathrm{K}", "the elliptic integral of the first kind, of the squared modulus"),
    sp.elliptic_e: _named(r"\mathrm{E}", "the elliptic integral of the second kind, of the squared modulus"),
    sp.atan2: _named("atan2", "the polar angle of the point $(a, b)$", r"\operatorname{atan2}(b, a)"),
    sp.sinc: _named("sinc", "the cardinal sine", r"\operatorname{sinc} z = (\sin z)/z"),
    sp.Heaviside: _named("step", "the unit step, which is zero for a negative argument and one for a positive"),
    sp.DiracDelta: _named(r"\delta", "Dirac's delta"),
    sp.bell: _named(r"\mathcal{B}_{#}", "the Bell number, which counts the partitions of $k$ things", r"\mathcal{B}_k"),
    special.StirlingCycles: _named(
        r"\mathrm{c}", "the unsigned Stirling number of the first kind", r"\mathrm{c}(n, k)"
    ),
    special.StirlingSubsets: _named(r"\mathrm{S}", "the Stirling number of the second kind", r"\mathrm{S}(n, k)"),
    special.hyperu: _named(r"\mathrm{U}", _TRICOMI),
    special.pcfd: _named("D_{#}", _CYLINDER),
    special.CylinderPartial: _partial("D_{#}", r"\nu", _CYLINDER),
    special.TricomiPartial: Spelling(
        r"\mathrm{U}^{[#,#]}",
        rf"$\mathrm{{U}}^{{[k,l]}}(a, b, z)$ is {_TRICOMI} differentiated $k$ times in $a$ and $l$ times in $b$",
    ),
    sp.Max: Spelling(r"\max"),
    sp.Min: Spelling(r"\min"),
    derivatives.PolylogPartial: _partial(r"\operatorname{Li}_{#}", "s", "the polylogarithm"),
    derivatives.BesselIPartial: _partial("I_{#}", r"\nu", _FIRST_KIND),
    derivatives.BesselKPartial: _partial("K_{#}", r"\nu", _SECOND_KIND),
    derivatives.LowerGammaPartial: _partial(r"\gamma", "a", _LOWER, "(a, z)"),
    derivatives.UpperGammaPartial: _partial(r"\Gamma", "a", _UPPER, "(a, z)"),
    derivatives.ZetaPartial: _partial("@zeta", "s", "Hurwitz's zeta function", "(s, a)"),
    derivatives.LerchPartial: _partial(_LERCH, "s", "Lerch's transcendent", "(z, s, a)"),
    derivatives.KummerPartial: Spelling(
        "{}_1F_1^{[#,#]}",
        "${}_1F_1^{[k,l]}(a; b; z)$ is Kummer's function differentiated $k$ times in $a$ and $l$ times in $b$",
    ),
    derivatives.GaussPartial: Spelling(
        "{}_2F_1^{[#,#,#]}",
        "${}_2F_1^{[j,k,l]}(a, b; c; z)$ is Gauss's function differentiated $j$, $k$ and $l$ times in $a$, $b$ and $c$",
    ),
}

INDICATOR = r"$\mathbf{1}\{\cdot\}$ is one where its condition holds and zero elsewhere"
EULER = r"$\gamma_{\mathrm{E}} = 0.5772\ldots$ is Euler's constant"
RISING = r"$(a)_k = \Gamma(a + k)/\Gamma(a)$ is the rising factorial"
FALLING = r"$(a)_{\underline{k}} = a!/(a - k)!$ is the falling factorial"
HYPERGEOMETRIC = "${}_pF_q$ is the generalized hypergeometric function"
NAMED_SERIES = {
    (1, 1): "${}_1F_1$ is Kummer's confluent hypergeometric function",
    (2, 1): "${}_2F_1$ is Gauss's hypergeometric function",
}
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
        if branch == 0:
            return _named("{W}", "the principal branch of Lambert's function, the inverse of $w e^w$"), arguments[:1]
        return _named("W_{#}", "branch $k$ of Lambert's function, the inverse of $w e^w$", "W_k"), (
            branch,
            arguments[0],
        )
    if isinstance(call, special.jtheta):
        if len(arguments) == 3:
            return _named(r"\vartheta_3", "Jacobi's theta function", _THETA), arguments[1:]
        return _partial(r"\vartheta_3", "z", "Jacobi's theta function", "(z, q)"), (arguments[3], *arguments[1:3])
    if isinstance(call, sp.lerchphi) and arguments[::2] == (-1, 1):
        shown = r"\eta_{\mathrm{D}}(s) = (1 - 2^{1 - s})\,@zeta(s)"
        return _named(r"\eta_{\mathrm{D}}", "Dirichlet's alternating zeta function", shown), arguments[1:2]
    if isinstance(call, sp.betainc) and arguments[2] == 0:
        shown = r"\mathrm{B}(z; a, b) = \int_0^z t^{a - 1} (1 - t)^{b - 1}\,dt"
        return _named(r"\mathrm{B}", "the incomplete beta function", shown), _point_first(*arguments)
    if isinstance(call, sp.betainc_regularized) and arguments[2] == 0:
        shown = r"\mathrm{I}(z; a, b)"
        return _named(r"\mathrm{I}", "the regularized incomplete beta function", shown), _point_first(*arguments)
    if isinstance(call, sp.harmonic):
        order = arguments[1] if len(arguments) > 1 else sp.S.One
        shown = r"\mathrm{H}_s(m) = \sum_{k = 1}^m k^{-s}"
        return _named(r"\mathrm{H}_{#}", "a harmonic number", shown), (order, arguments[0])
    if isinstance(call, derivatives.ZetaPartial) and arguments[2] == 1 and arguments[0] <= 3:
        primes = "'" * int(arguments[0])
        return Spelling("@zeta" + primes, _RIEMANN.definition), arguments[1:2]
    if isinstance(call, derivatives.LerchPartial):
        arguments = (arguments[0], arguments[2], arguments[1], arguments[3])
    elif isinstance(
        call,
        derivatives.PolylogPartial | derivatives.BesselIPartial | derivatives.BesselKPartial | special.CylinderPartial,
    ):
        arguments = (arguments[1], arguments[0], arguments[2])
    elif isinstance(call, derivatives.KummerPartial | derivatives.GaussPartial):
        arguments = (*arguments[:-3], form("#; #; #", *arguments[-3:]))
    elif isinstance(call, sp.Heaviside):
        arguments = arguments[:1]
    found = SPELLINGS.get(type(call))
    return (found, arguments) if found else None


def _point_first(a: sp.Expr, b: sp.Expr, _start: sp.Expr, z: sp.Expr) -> tuple[sp.Basic, ...]:
    return form("#; #", z, a), b


def is_higher(call: sp.Basic) -> bool:
    """Whether it is a special function beyond those of the gamma function's kind, which any reader takes in at once."""
    familiar = (sp.gamma, sp.loggamma, sp.polygamma, sp.beta, sp.Max, sp.Min, sp.atan2, sp.Heaviside, sp.LambertW)
    return isinstance(call, sp.hyper | sp.erfc) or (not isinstance(call, familiar) and spelling(call) is not None)


def has_higher(expr: sp.Basic) -> bool:
    return any(map(is_higher, sp.preorder_traversal(expr)))


def with_imaginary_parts(expr: sp.Basic) -> sp.Basic:
    """The real part of i z is minus the imaginary part of z, and that sign belongs to the product around it."""
    turned = (call for call in expr.atoms(special.PolygammaPart) if call.args[1] == 1)
    return expr.xreplace({call: -ImaginaryPolygamma(call.args[0], *call.args[2:]) for call in turned})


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
