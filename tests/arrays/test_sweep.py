"""The formulas of every array entry of the catalog, over many decades of its parameters, against SymPy's own values.

SymPy gets explicit matrices of rationals, and raises its precision until it has the digits.
"""

import numpy as np
import pytest
import sympy as sp
from array_properties import Member
from sweeping import IN_EVERY_BACK_END

from symfam.algebra.domains import Reals
from symfam.algebra.matrix.domains import Complex, Entrywise, PositiveDefinite, Simplex, Sphere
from symfam.identifiers import identifier
from symfam.specs import load_spec

pytestmark = pytest.mark.filterwarnings("error")
POINTS = 3
DIGITS = 150


def has_arrays(name):
    """A running sum has no explicit form, so a family with one is compared with its scalar twin alone."""
    spec = load_spec(name)
    shaped = ("^" in str(domain) or str(domain)[0].isalpha() for domain in spec["variables"].values())
    return any(shaped) and "cumsum" not in spec["density"]


def stretched(value, domain, rng):
    """A value of the same domain, at a far scale; a matrix is also brought near to singular."""
    scale = 10 ** rng.uniform(-4, 9)
    if isinstance(domain, PositiveDefinite):
        direction = rng.normal(size=len(value))
        return (value + 10 ** rng.uniform(0, 7) * np.outer(direction, direction)) * scale
    if isinstance(domain, Simplex):
        shares = 10 ** rng.uniform(-9, 0, value.shape)
        return shares / shares.sum(-1, keepdims=True)
    entry = domain.entry if isinstance(domain, Entrywise) else domain
    if entry == Reals():  # Much farther out, a rounded eta is no longer in the natural space.
        return value * scale**0.5
    if isinstance(entry, Reals) and entry.bounds == (0, sp.oo):
        return value * scale * 10 ** rng.uniform(-1, 1, np.shape(value))
    if isinstance(entry, Reals) and entry.upper.is_infinite:
        return value + scale
    return value * scale if isinstance(domain, Complex) and np.ndim(value) else value


def exactly(value, domain=None):
    """As SymPy numbers of many digits, on their simplex or sphere."""
    array = np.asarray(value)
    entries = [sp.Float(z.real, DIGITS) + sp.I * sp.Float(z.imag, DIGITS) for z in array.ravel().astype(complex)]
    if not array.ndim:
        return sp.Integer(array) if array.dtype.kind == "i" else entries[0]
    matrix = sp.Matrix(len(array), array.size // len(array), entries)
    if isinstance(domain, Simplex):
        rows = matrix.tolist() if array.ndim == 2 else [list(matrix)]
        matrix = sp.Matrix(*matrix.shape, [entry / sum(row) for row in rows for entry in row])
    if isinstance(domain, Sphere):
        matrix /= sp.sqrt(sp.expand(sum(z * sp.conjugate(z) for z in matrix)))
    return sp.ImmutableMatrix(matrix)


def value_of(expr, at):
    expr = sp.sympify(expr)
    sizes = {s: at[s.name] for s in expr.free_symbols if s.is_Symbol}
    expr = expr.subs({s: at[s.name] for s in expr.atoms(sp.MatrixSymbol)} | sizes, simultaneous=True).doit()
    found = expr.as_explicit() if isinstance(expr, sp.MatrixExpr) else expr
    return sp.N(found, DIGITS)


def as_array(value):
    return np.array(value.tolist() if isinstance(value, sp.MatrixBase) else value, dtype=complex)


def assert_digits(what, got, truth, floor=0.0):
    """Ten digits of the largest entry."""
    truth = as_array(truth)
    truth = truth.reshape(np.shape(got)) if truth.size == np.size(got) else truth
    finite = np.isfinite(truth)
    gaps = abs(np.where(finite, got, 0) - np.where(finite, truth, 0))
    assert np.all(gaps <= 1e-10 * max(abs(truth[finite]).max(initial=0), floor)), f"{what}: {got}, not {truth}"


@pytest.mark.parametrize("name", [*filter(has_arrays, IN_EVERY_BACK_END)])
def test_ten_digits_over_many_decades(name, catalog_family):
    family, rng = catalog_family(name), np.random.default_rng(list(name.encode()))
    member = Member(family, sizes=(2, 2), draws=1)
    module, c = member.module, member.c
    domains = {identifier(symbol.name): domain for symbol, domain in member.density.space.entries}
    names = {identifier(symbol.name): symbol.name for symbol in member.density.space.symbols}

    def point(values):
        return {names[key]: exactly(value, domains[key]) for key, value in values.items()}

    for _ in range(POINTS):
        theta = {key: stretched(value, domains[key], rng) for key, value in member.theta.items()}
        at = point(theta) | {names[k]: sp.Integer(v) if domains[k].discrete else exactly(v) for k, v in c.items()}
        drawn = module.sample(**theta, **c, rng=rng)
        x = drawn if isinstance(drawn, tuple) else (drawn,)
        if np.isfinite(logpdf := module.logpdf(*x, **theta, **c)):
            observed = point(dict(zip((identifier(v.name) for v in family.variables), x, strict=True)))
            truth = sp.log(value_of(family.density, at | observed)) - value_of(family.log_mass, at)
            assert_digits(f"logpdf at {x}, {theta}", logpdf, truth, floor=1)
        for moment in ("mean", "variance", "entropy"):
            formulas, found = getattr(family, moment), getattr(module, moment)(**theta, **c)
            for formula, got in zip(*(v if isinstance(v, tuple) else (v,) for v in (formulas, found)), strict=True):
                if not formula.has(sp.Sum):
                    assert_digits(f"{moment} at {theta}", got, value_of(formula, at), floor=moment == "entropy")

        eta = module.to_natural(**theta, **c)
        bound = module._bound((module._ETA, *module._CONSTANTS), eta, *c.values())
        for got, formula in zip(bound.values, family.eta, strict=False):
            assert_digits(f"eta at {theta}", got, value_of(formula, at))
        if module.in_natural_space(eta, **c):
            natural = at | {s.name: exactly(block) for s, block in zip(family.natural, bound.values, strict=False)}
            assert_digits(f"A at {eta}", module.log_partition(eta, **c), value_of(family.A, natural))
            means = module._MU.split(module.mean_T(eta, **c), bound.sizes)
            for got, formula in zip(means, family.mean_T, strict=True):
                assert_digits(f"mean_T at {eta}", got, value_of(formula, natural))

        moved = next(key for key in reversed(theta) if not isinstance(domains[key], Sphere))
        other = theta | {moved: theta[moved] * (1 - 10 ** rng.uniform(-9, -7))}
        if isinstance(domains[moved], Simplex):
            other[moved] = theta[moved] ** (1 + 1e-7) / (theta[moved] ** (1 + 1e-7)).sum()
        divergence = module.kl(theta, other, **c)
        assert_digits(f"kl at {theta}", divergence, divergence_from_A(family, at, at | point(other)))


def divergence_from_A(family, p, q):
    """A(eta_q) - A(eta_p) - (eta_q - eta_p) . E_p[T]"""
    p, q = (at | {s.name: value_of(e, at) for s, e in zip(family.natural, family.eta, strict=True)} for at in (p, q))
    total = value_of(family.A, q) - value_of(family.A, p)
    for symbol, mean in zip(family.natural, family.mean_T, strict=True):
        step, mean = (sp.Matrix([v]) for v in (q[symbol.name] - p[symbol.name], value_of(mean, p)))
        total -= sp.re(sp.expand(sum(sp.conjugate(a) * b for a, b in zip(step, mean, strict=True))))
    return sp.N(total, DIGITS)
