"""Every formula of every catalog entry, over many decades of its parameters, against mpmath at 120 digits."""

import inspect
import math
import random
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy as sp
from sweeping import draw_point, is_scalar

from symfam.algebra.evaluate.derivatives import Partial
from symfam.codegen import load_module
from symfam.specs import catalog_names

pytestmark = pytest.mark.filterwarnings("error")
POINTS = 6
# mpmath's own Bessel K and derivatives are too slow for extreme arguments.
SLOW = (sp.besselk, Partial)


def derivative(function, order, at, *rest):
    return mpmath.diff(lambda moved: function(moved, *rest), at, int(order))


def reference(expr, point, digits):
    """The value by mpmath alone, to which SymPy's 2 - erfc(z) is handed as erfc(-z)."""
    functions = {type(call).__name__: partial(derivative, type(call).numeric) for call in expr.atoms(Partial)}
    if expr.has(sp.erf, sp.erfc):
        functions["mirrored"], mirrored = lambda z: mpmath.erfc(-z), sp.Function("mirrored")
        expr = expr.replace(sp.erf, lambda z: mirrored(z) - 1).replace(sp.erfc, lambda z: 2 - mirrored(z))
        expr = sp.expand(expr, power_exp=False, power_base=False, log=False)
    anonymous = {symbol: sp.Dummy(**symbol.assumptions0) for symbol in point}
    function = sp.lambdify(list(anonymous.values()), expr.xreplace(anonymous), [functions, "mpmath"])
    with mpmath.workdps(digits):
        return function(*map(mpmath.mpf, point.values()))


def typical_outcome(module, support, point, theta, rng, decades):
    """Near the mean, where the terms of the log-density cancel most; and anywhere, if that is not possible."""
    anywhere = draw_point(support, rng, decades, point)
    x = support.symbols[0]
    if len(support.symbols) == 1 and hasattr(module, "mean"):
        near = float(module.mean(*theta)) + rng.uniform(-1, 2) * math.sqrt(module.variance(*theta))
        near = float(np.round(near)) if support[x].discrete else near
        if math.isfinite(near) and support[x].contains(sp.Rational(near)).xreplace(point) == sp.true:
            return {**point, x: near}
    return anywhere


@pytest.mark.parametrize("name", [*filter(is_scalar, catalog_names())])
def test_ten_digits_over_many_decades(name, catalog_family):
    family = catalog_family(name)
    family.numeric()  # The moments are then those that a user's call has worked out.
    moments, derivation = family.moments, family.moments.derivation
    found, rng = derivation.factorization, random.Random(name)
    if not derivation.closed_form:
        pytest.skip("its numerical A is tested against quadrature instead")
    density, parameters = found.density, derivation.parameters.symbols
    others = {symbol: sp.Dummy(**symbol.assumptions0) for symbol in parameters}
    of_theta = {"to_natural": found.eta, "fisher": sp.flatten(moments.fisher)}
    of_theta |= {key: sp.Matrix([getattr(moments, key)]) for key in ("mean", "variance", "entropy")}
    of_theta = {key: list(value) for key, value in of_theta.items() if not sp.Tuple(*value).has(sp.Integral, sp.Sum)}
    of_eta = {"log_partition": [derivation.A], "mean_T": list(moments.mean_T), "cov_T": sp.flatten(moments.cov_T)}
    functions = [*of_theta, *of_eta, "logpdf", "kl", "in_natural_space"]
    module = load_module(family.to_numpy(only=functions))
    slow = sp.Tuple(*of_eta["cov_T"]).has(*SLOW)
    decades, digits, count = (1, 40, 1) if slow else (12, 120, POINTS)
    log_density, divergence = sp.log(density.expression) - derivation.log_mass, moments.kl(others)

    def check(call, got, exprs, point, floor=1e-80):
        truth = np.array([float(mpmath.re(reference(sp.S(expr), point, digits))) for expr in exprs])
        with np.errstate(invalid="ignore"):
            close = (np.ravel(got) == truth) | (abs(np.ravel(got) - truth) <= 1e-10 * np.maximum(abs(truth), floor))
            close |= np.isnan(np.ravel(got)) & np.isnan(truth)  # a moment that does not exist
        assert close.all(), f"{call} at {point}: {got}, not {truth}"

    for _ in range(count):
        point = draw_point(density.constants + derivation.parameters, rng, decades)
        p, c = [point[symbol] for symbol in parameters], [point[symbol] for symbol in density.constants.symbols]
        for call, exprs in of_theta.items():
            floor = 1 if call == "entropy" and not found.support.entries[0][1].discrete else 1e-80
            check(call, getattr(module, call)(*p, *c), exprs, point, floor)
        at = typical_outcome(module if "variance" in of_theta else None, found.support, point, p + c, rng, decades)
        check("logpdf", module.logpdf(*(at[x] for x in found.support.symbols), *p, *c), [log_density], at, 1)
        q = [p[0] * (1 - 10 ** rng.uniform(-9, -2)), *p[1:]]
        if derivation.parameters[parameters[0]].contains(sp.Rational(q[0])).xreplace(point) == sp.true:
            keys = inspect.getfullargspec(module.to_natural).args
            got = module.kl(dict(zip(keys, p, strict=False)), dict(zip(keys, q, strict=False)), *c)
            check("kl", got, [divergence], point | dict(zip(others.values(), q, strict=True)))
        eta = module.to_natural(*p, *c)
        if module.in_natural_space(eta, *c):
            for call, exprs in of_eta.items():
                at = point | dict(zip(derivation.natural, eta.tolist(), strict=True))
                check(call, getattr(module, call)(eta, *c), exprs, at)


@pytest.mark.parametrize("name", [*filter(is_scalar, catalog_names())])
def test_quick_forms_give_what_the_formula_gives(name, catalog_family, monkeypatch):
    family, rng = catalog_family(name), random.Random(name)
    module, derivation = family.numeric(), family.moments.derivation
    if not hasattr(module, "_logpdf_in_floats"):
        pytest.skip("it has no quick form")
    space = derivation.factorization.density.constants + derivation.parameters
    support, constants = derivation.factorization.support, derivation.factorization.density.constants.symbols
    symbols = (*support.symbols, *derivation.parameters.symbols, *constants)
    first = draw_point(space, rng, 0.3)
    points = [draw_point(support, rng, 0.3, first) for _ in range(5)]
    rows = np.array([[point[symbol] for symbol in symbols] for point in points])
    truth = module._Accurate(module._logpdf, floor=1)(*rows.T)
    small = load_module(family.to_numpy(only=["logpdf"]))
    np.testing.assert_allclose(small.logpdf(*rows.T), truth, rtol=1e-13, atol=1e-13)
    if hasattr(module, "_logpdf_at_large_shapes"):
        np.testing.assert_allclose(module._logpdf_at_large_shapes(*rows.T), truth, rtol=1e-13, atol=1e-13)
    monkeypatch.delattr(module, "_Accurate")
    np.testing.assert_allclose(module.logpdf(*rows[0].tolist()), truth[0], rtol=1e-13, atol=1e-13)
    for size in (1, 5, 1000, 140_000):
        columns = [np.resize(column, size) for column in rows.T]
        x = [column.astype(int) if (column % 1 == 0).all() else column for column in columns[: len(support.symbols)]]
        for theta in (columns[len(x) :], rows[0, len(x) :].tolist()):
            copies = [np.copy(value) for value in (*x, *theta)]
            np.testing.assert_allclose(module.logpdf(*x, *theta), np.resize(truth, size), rtol=1e-13, atol=1e-13)
            assert all(map(np.array_equal, (*x, *theta), copies))
