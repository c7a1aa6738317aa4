"""LaTeX reads as the plain text that says the same."""

import pytest

from symfam import InputError
from symfam.reading import read

SAME = [
    (r"\frac{(a)_x {e}^{-x}}{x^s \zeta(s)}", "rf(a, x) exp(-x)/(x^s zeta(s))"),
    (r"\zeta(1 + x) e^{-\zeta x}", "zeta*(1 + x) exp(-zeta*x)"),
    (
        r"$\frac{\beta^\alpha}{\Gamma(\alpha)} x^{\alpha-1} e^{-\beta x}$",
        "beta^alpha x^(alpha-1) exp(-beta x)/gamma(alpha)",
    ),
    (
        r"f(x;\theta) = \dfrac{\theta^2}{1+\theta}\,(1+x)\,\mathrm{e}^{-\theta x}.",
        "theta^2 (1+x) exp(-theta x)/(1+theta)",
    ),
    (
        r"\[ f_X(x \mid \mu) = \frac1{\sqrt{2\pi}} \exp\left\{-\frac12 (x-\mu)^2\right\} \]",
        "exp(-(x-mu)^2/2)/sqrt(2 pi)",
    ),
    (r"\Pr\{X = x\} = \binom{n}{x} p^x(1-p)^{n-x}", "binomial(n, x) p^x (1-p)^(n-x)"),
    (r"P(X=x) \propto {n \choose x} {a \over b}^x", "binomial(n, x) (a/b)^x"),
    (
        r"\begin{equation}\label{eq:1} g(x) &= ab x^{a-1}e^{-bx} \\ &\times 2^x \nonumber\end{equation}",
        "a b x^(a-1) exp(-b x)*2^x",
    ),
    (r"\beta(1+x) \gamma (2+x) x(1-x)", "beta*(1+x)*gamma*(2+x)*x*(1-x)"),
    (
        r"\gamma(a, x) \Gamma(a, x) B(a, x) \Gamma^2(a) 2^a",
        "lowergamma(a,x) uppergamma(a,x) beta(a,x) gamma(a)^2 * 2^a",
    ),
    (r"\frac{e^{\kappa\cos(x-\mu)}}{2\pi I_0(\kappa)}", "exp(kappa cos(x-mu))/(2 pi besseli(0, kappa))"),
    (
        r"K_{\nu-1/2}(x) \operatorname{Li}_s(x) {}_2F_1(a,b;c;-x)",
        "besselk(nu-1/2, x) polylog(s, x) hyper([a,b],[c],-x)",
    ),
    (
        r"\sin^2 x \cos 2\pi x + a \tan^{-1} x \ln x^2 + \cos 2(x-a)",
        "sin(x)^2 cos(2 pi x) + a atan(x) log(x^2) + cos(2 (x-a))",
    ),
    (
        r"\log_{10} x + \ln\left|x-a\right| + \sqrt[3]{x} + \lfloor x \rfloor",
        "log(x, 10) + log(abs(x-a)) + x^(1/3) + floor(x)",
    ),
    (
        r"\exp\Bigl[-\lvert x-\mu_0\rvert/\sigma_{1}^2\Bigr] \hat\mu \sigma^2_2",
        "exp(-abs(x-mu_0)/sigma_1^2) mu_hat sigma_2^2",
    ),
    (r"a x^{a-1} I_{(0,1)}(x)", "a x^(a-1) indicator(x < 1)"),
    (
        r"a \mathbb{1}_{\{x > 2\}} \mathbf{1}(x \le 3) 1_{[1,\infty)}(x)",
        "a indicator(x > 2) indicator(x <= 3) indicator(x >= 1)",
    ),
    (r"\begin{cases} a x, & \text{if } 0 < x < 1, \\ 0 & \text{otherwise}. \end{cases}", "a x if x < 1 else 0"),
    (
        r"\left\{\begin{array}{ll} a & x \geq 2 \\[2pt] 1 & x < 2 \end{array}\right.",
        "Piecewise((a, x >= 2), (1, x < 2))",
    ),
    (r"a \ln x! + \log|x - a|^2 + \log x\,(1 + x)", "a log(x!) + log(abs(x - a)^2) + (1 + x) log(x)"),
    (r"\cos 2\pi\frac{x}{a} + \sin 2\pi\, x + |\sin x|", "cos(2 pi x/a) + sin(2 pi x) + abs(sin(x))"),
    (r"a^x \prod_{k=1}^{2} a (x + k)^2", "a^x a^2 (x + 1)^2 (x + 2)^2"),
    (r"\begin{cases} 1 & \text{otherwise} \\ a & x < 3 \end{cases}", "a if x < 3 else 1"),
    (r"a e^{-ax} \qquad (2.1)", "a exp(-a x)"),
    (r"2\phi(x)\Phi(\lambda x)", "2 exp(-x^2/2)/sqrt(2 pi) * Phi(lambda x)"),
    (r"\sum_{k=0}^{2} a^k x^k + \frac{\lambda^x}{x!}", "1 + a x + a^2 x^2 + lambda^x/x!"),
]


@pytest.mark.parametrize(("pasted", "typed"), SAME)
def test_formulas(pasted, typed):
    assert read(pasted, "x > 0").expression == read(typed, "x > 0").expression


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        (r"x \in (0, \infty)", "x > 0"),
        (r"$-\pi \le x < \pi$", "-pi <= x < pi"),
        (r"x = 0, 1, 2, \ldots", "x in 0..oo"),
        (r"x \in \{1, \dots, 5\}", "x in 1..5"),
        (r"x \in \mathbb{R}", "x in (-oo, oo)"),
        (r"0 < x < \frac{\pi}{2}", "0 < x < pi/2"),
        ({"x": r"\mathbb{N}_0"}, "x in 0..oo"),
        ({"x": r"x = 1, 2, \dots"}, "x in 1..oo"),
        ({"x": r"\left[0, 2\pi\right)"}, "0 <= x < 2 pi"),
    ],
)
def test_domains(pasted, typed):
    assert read("a^x", pasted).variables == read("a^x", typed).variables


def test_declared_parameters():
    typed = read("x^alpha beta^x", "x > 0", ["alpha > 0", "beta > 0"])
    for parameters in (r"\alpha, \beta > 0", {r"\alpha": r"(0, \infty)", r"$\beta$": r"\mathbb{R}^+"}):
        assert read(r"x^\alpha \beta^x", "x > 0", parameters) == typed


def test_the_domains_may_follow_the_formula():
    pasted = r"P(X = x; n, p) = \binom{n}{x} p^x a^b, \qquad x = 0, 1, \ldots, n;\ 0 < p < 1 \text{ and } a, b > 0."
    typed = read("binomial(n, x) p^x a^b", "x in 0..n", ["0 < p < 1", "a > 0", "b > 0"], "n in 1..oo")
    assert read(pasted, constants="n in 1..oo") == typed
    twice = read(r"f(x) = a^x, \quad x = 0, 1, \ldots,\ a > 0,\ a \neq 1,\ x < 9")
    assert twice == read("a^x", "x in 0..oo and x < 9", "a > 0 and a != 1")
    assert read(r"e^{-ax}, \quad x > 0", "x > 1").variables == read("a^x", "x > 1").variables


@pytest.mark.parametrize(
    ("pasted", "place", "words"),
    [
        (r"e^{-\thetta x}", r"\thetta", r"Did you mean \\theta"),
        (r"\frac{a}{x", "{x", "never closed"),
        (r"x \frac{a}", r"\frac", "ends too soon"),
        (r"\theta^x \log a x", " x", "ambiguous"),
        (r"\cos x/2 + a", "/", "ambiguous"),
        (r"e^{-x/2\theta}", r"\theta", "ambiguous"),
        (r"\cos \frac{\pi}{2} (x - a)", "(", "ambiguous"),
        (r"\exp \kappa \cos x", r"\cos", "ambiguous"),
        (r"\ln (a + x)!", r"\ln", "ambiguous"),
        (r"\prod_{k=1}^{3} (x + k) a^x", "a", "ambiguous"),
        (r"\theta^{(x)}", "(", "ambiguous"),
        (r"a^x/2\pi x", r"\pi", r"2\*\\pi\)"),
        (r"\Gamma^{(1)}(x) a^x", r"\Gamma", "ambiguous"),
        (r"\theta^x + 1e-3", "1", "ambiguous"),
        (r"\theta g(x)", "g", "no function"),
        (r"a \phi(x)", r"\phi", "no function"),
        (r"\theta^x / Z(\theta, 2)", "Z", "no function"),
        (r"\theta^x C_x", "C", "ambiguous"),
        (r"\frac{a}{x} + \frac{1}{0 + }", None, "cannot stand here"),
        (r"x^a \cdot 9^{9^{9^9}}", None, "digits"),
        (r"\sqrt" * 500 + "x", None, "nested|ends too soon"),
        ("{" * 3000 + r"\theta" + "}" * 3000, None, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_point_into_the_pasted_text(pasted, place, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(pasted, "x > 0")
    assert place is None or f"at character {pasted.rindex(place.strip()) + 1}:" in str(refusal.value)
