"""Special functions whose order is a dimension. They act entry by entry, like any scalar function."""

from __future__ import annotations

from typing import Any

import mpmath
import sympy as sp


class DimensionFunction(sp.Function):
    is_real = True
    tex = definition = ""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not all(arg.is_number for arg in self.args):
            return None
        with mpmath.workprec(prec + 20):
            return sp.Expr._from_mpmath(self.precise(*(arg._to_mpmath(prec + 20) for arg in self.args)), prec)

    @staticmethod
    def precise(*args: Any) -> Any:
        raise NotImplementedError

    def _numpycode(self, printer: Any) -> str:
        from symfam.algebra.matrix.lambdified import call_of

        symbols = sp.symbols(f"a:{len(self.args)}", real=True)
        return call_of(printer, self.func(*symbols), symbols, self.args)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if self.definition and hasattr(printer, "define"):
            printer.define(self.definition)
        text = self.tex.format(*map(printer._print, self.args))
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class multigammaln(DimensionFunction):
    """multigammaln(a, d): the logarithm of the multivariate gamma function."""

    tex = r"\log\Gamma_{{{1}}}\left({0}\right)"
    definition = r"$\Gamma_d(a) = \pi^{d(d-1)/4} \prod_{j=0}^{d-1} \Gamma(a - j/2)$ is the multivariate gamma function"

    @staticmethod
    def precise(a: Any, d: Any) -> Any:
        return d * (d - 1) / 4 * mpmath.log(mpmath.pi) + sum(mpmath.loggamma(a - j / 2) for j in range(int(d)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return multipolygamma(0, *self.args) if argindex == 1 else super().fdiff(argindex)


class multigamma(DimensionFunction):
    """For display: the algebra has it as exp(multigammaln)."""

    tex = r"\Gamma_{{{1}}}\left({0}\right)"
    definition = multigammaln.definition

    @staticmethod
    def precise(a: Any, d: Any) -> Any:
        return mpmath.exp(multigammaln.precise(a, d))


class multipolygamma(DimensionFunction):
    """multipolygamma(k, a, d): derivative k + 1 of multigammaln(a, d) in a."""

    definition = r"$\psi_d$ is the derivative of $\log\Gamma_d$, and $\psi_d^{(k)}$ its $k$th derivative"

    @property
    def tex(self) -> str:  # type: ignore[override]
        return r"\psi_{{{2}}}" + ("^{{({0})}}" if self.args[0] else "") + r"\left({1}\right)"

    @staticmethod
    def precise(k: Any, a: Any, d: Any) -> Any:
        return sum(mpmath.psi(int(k), a - j / 2) for j in range(int(d)))

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return multipolygamma(self.args[0] + 1, *self.args[1:]) if argindex == 2 else super().fdiff(argindex)


class log_bessel(DimensionFunction):
    """log_bessel(v, s) = log(I_v(r) / r**v) at r = sqrt(s). Unlike I_v(r) it is smooth in s at 0."""

    tex = r"\ell_{{{0}}}\left({1}\right)"
    definition = r"$\ell_\nu(r^2) = \log(I_\nu(r) / r^\nu)$, with $I_\nu$ the modified Bessel function"

    @classmethod
    def eval(cls, v: sp.Expr, s: sp.Expr) -> sp.Expr | None:
        return -v * sp.log(2) - sp.log(sp.gamma(v + 1)) if s == 0 else None

    @staticmethod
    def precise(v: Any, s: Any) -> Any:
        series = mpmath.hyp0f1(v + 1, s / 4, maxterms=10**6)
        return mpmath.log(series) - v * mpmath.log(2) - mpmath.loggamma(v + 1)

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return bessel_ratio(*self.args) / 2 if argindex == 2 else super().fdiff(argindex)


class bessel_ratio(DimensionFunction):
    """bessel_ratio(v, s) = I_(v+1)(r) / (r I_v(r)) at r = sqrt(s)."""

    is_positive = True
    tex = r"R_{{{0}}}\left({1}\right)"
    definition = r"$R_\nu(r^2) = I_{\nu+1}(r) / (r I_\nu(r))$, with $I_\nu$ the modified Bessel function"

    @classmethod
    def eval(cls, v: sp.Expr, s: sp.Expr) -> sp.Expr | None:
        return 1 / (2 * v + 2) if s == 0 else None

    @staticmethod
    def precise(v: Any, s: Any) -> Any:
        return mpmath.exp(log_bessel.precise(v + 1, s) - log_bessel.precise(v, s))

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        v, s = self.args
        return self * (bessel_ratio(v + 1, s) - self) / 2 if argindex == 2 else super().fdiff(argindex)


class weighted(DimensionFunction):
    """weighted(g, w) = g exp(w): a term of an expectation, with the logarithm of its probability kept apart."""

    tex = r"\left({0}\right) \exp\left({1}\right)"

    @classmethod
    def eval(cls, g: sp.Expr, w: sp.Expr) -> sp.Expr | None:
        return g * sp.exp(w) if g.is_number and w.is_number else None
