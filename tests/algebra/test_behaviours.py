"""Each stated behaviour of a special function, against mpmath."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symfam
from symfam.algebra.convergence.behaviours import AT_INFINITY, AT_ONE, AT_ZERO, IN_THE_ORDER, SMALL, Z
from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.evaluate.special import hyperu, pcfd

ORDERS = [(sp.S(order),) for order in ("-5/3", "0", "1/3", "1", "2", "7/3")]
OTHER_ARGUMENTS = {
    **dict.fromkeys((sp.besselk, sp.bessely, sp.besselj, sp.besseli, sp.uppergamma, sp.expint, pcfd), ORDERS),
    sp.lowergamma: [ORDERS[2], ORDERS[5]],
    sp.polylog: [ORDERS[0], *ORDERS[2:]],
    sp.polygamma: [(sp.S(n),) for n in range(3)],
    sp.zeta: [(), ORDERS[2], ORDERS[5]],
    hyperu: [(sp.S(a), b) for a in ("-2", "2/3") for (b,) in ORDERS],
    sp.hyper: [
        (sp.Tuple(*map(sp.S, upper.split())), sp.Tuple(sp.S("4/3")))
        for upper in ("", "-2", "1/2", "7/3", "1/2 1/5", "2/3 2/3", "3/4 7/5", "-2 1/2")
    ],
}
LARGE, TINY = ("20.3", "81.7", "330.1"), ("1e-3", "1e-9", "1e-18")


def rows():
    for table, places, sizes in ((AT_INFINITY, (Z, -Z), LARGE), (AT_ZERO, (Z,), TINY), (AT_ONE, (1 - Z,), TINY)):
        for function, row in table.items():
            for others in OTHER_ARGUMENTS.get(function, [()]):
                stated = row(*others) if table is AT_INFINITY else (row(*others),)
                for place, behaviour in zip(places, stated, strict=True):
                    if behaviour is not None:
                        call = function(*others, place, evaluate=False)
                        yield pytest.param(call, behaviour, sizes, id=f"{call}-{sizes[0]}")
    for function, row in IN_THE_ORDER.items():
        call = function(Z, sp.S("5/3"), evaluate=False)
        yield pytest.param(call, row(call.args[1]), LARGE, id=str(call))


@pytest.mark.parametrize(("call", "behaviour", "sizes"), [*rows()])
def test_the_remainder_is_no_larger_than_stated(call, behaviour, sizes):
    main, moved = (behaviour.replace(SMALL, lambda size, k=k: k * size) for k in (0, 1))
    values = sp.lambdify(Z, [call, main, moved], "mpmath")
    with mpmath.workdps(45):
        found = [values(mpmath.mpf(size)) for size in sizes]
        multiples = [abs(true - main) / (abs(moved - main) + abs(main) * 1e-25) for true, main, moved in found]
    assert max(multiples) < 20


@pytest.mark.parametrize(
    ("density", "variable", "space", "a", "kernel", "cuts"),
    [
        ("erfi(x)*exp(-a*x^2)", "x > 0", "a > 1", 1.5, lambda x: mpmath.erfi(x) * mpmath.exp(-1.5 * x * x), [0, 3, 12]),
        ("elliptic_k(x)*x^(a - 1)", "0 < x < 1", "a > 0", 2, lambda x: mpmath.ellipk(x) * x, [0, 1]),
        ("LambertW(x)*exp(-a*x)", "x > 0", "a > 0", 1, lambda x: mpmath.lambertw(x) * mpmath.exp(-x), [0, 5, 50]),
    ],
)
def test_a_density_with_a_special_factor(density, variable, space, a, kernel, cuts):
    family = symfam.derive(density, variable)
    assert str(family.parameter_space) == space
    assert family.proved
    with mpmath.workdps(20):
        expected = np.log(float(kernel(0.5) / mpmath.quad(kernel, cuts)))
    assert_allclose(family.numeric().logpdf(0.5, a), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("density", "constants", "values", "inside", "outside"),
    [
        # The Mellin transforms are Γ(a) ζ(a + s), Γ(a) / (a + s - 1), and Γ(a) Γ(2 - a) Γ(a - s + 1) up to a constant.
        ("polylog(s, exp(-x)) x^(a - 1)", "0 < s < 1", "1/4", "4/5", "3/4"),
        ("expint(s, x) x^(a - 1)", "s in 1..oo", "1", "1/9", "0"),
        ("hyperu(2, s, x) x^(a - 1)", "1 < s < 2", "3/2", "3/5", "1/2"),
    ],
)
def test_the_domain_of_a_constant_picks_the_behaviour(density, constants, values, inside, outside):
    family = symfam.derive(density, "x > 0", "a in real", constants)
    (a,), (s,) = family.parameters, family.constants
    assert family.proved
    assert [bool(family.parameter_space.subs({a: sp.S(v), s: sp.S(values)})) for v in (inside, outside)] == [
        True,
        False,
    ]


def test_a_constant_that_allows_several_behaviours_is_named():
    with pytest.raises(symfam.Undecided, match="sign of s - 1"):
        symfam.derive("polylog(s, exp(-x)) x^(a - 1)", "x > 0", "a in real", "s > 0")


@pytest.mark.parametrize(
    ("density", "variable", "space"),
    [
        # Gauss's function grows as (1 - x)^(c - a - b) at 1, and falls as x^-min(a, b) far out.
        ("hyper((3/2, 5/4), (2,), x) (1 - x)^(a - 1)", "0 < x < 1", "a > 3/4"),
        ("hyper((3/2, 5/4), (2,), -x) x^(a - 1)", "x > 1", "a < 5/4"),
        # This is a normal kernel in erfinv(x).
        ("exp((1 - a) erfinv(x)^2)", "-1 < x < 1", "a > 0"),
        ("exp(-x) Ei(x) x^(a - 1)", "x > 1", "a < 1"),
    ],
)
def test_the_space_that_a_special_factor_leaves(density, variable, space):
    family = symfam.derive(density, variable, "a in real")
    assert (str(family.parameter_space), family.proved) == (space, True)


def test_a_whole_order_may_be_zero_or_negative():
    # K_0 has a logarithm where the others have a power, which decides the face b = -1.
    with pytest.raises(symfam.Undecided, match="sign of n"):
        symfam.derive("besselk(n, x)^a x^b", "0 < x < 1", ["a", "b"], "n in 0..oo")
    family = symfam.derive("besseli(n, x) x^a", "0 < x < 1", "a in real", "n in -5..5")
    space = family.parameter_space.subs(family.constants[0], -2)  # I_-2 is I_2, which starts as x^2.
    assert space.as_set() == sp.Interval.open(-3, sp.oo)


def test_a_bessel_function_of_unknown_order_needs_no_derivative_in_it():
    family = symfam.derive("besselj(n, x)^2 x^a", "0 < x < 1", "a in real", "n > 0")
    (n,) = family.constants
    assert family.parameter_space.subs(n, 2).as_set() == sp.Interval.open(-5, sp.oo)  # J_2 starts as x^2.
    assert symfam.check("besselj(x, t)^2", "x in -oo..oo", "t > 0").kind == "not-exponential"


def test_evidence_does_not_deny_an_isolated_zero():
    # Y_n(1) is positive at n = 0 and negative at n = 1.
    family = symfam.derive("bessely(n, x)^2 x^a", "0 < x < 1", "a in real", "n > 0")
    assert family.unproved == ("bessely(n, 1) is almost nowhere zero",)


@pytest.mark.parametrize(
    ("density", "variable", "space"),
    [
        # With u = 1/x this is the tail of Weber and Schafheitlin's integral of J_1(u)^2 u^(-a - 2).
        ("besselj(1, 1/x)^2 x^a", "0 < x < 1", sp.Interval.open(-2, sp.oo)),
        ("sinc(x)^2 exp(-a x)", "x > 0", sp.Interval(0, sp.oo)),
    ],
)
def test_a_factor_that_oscillates_counts_as_its_amplitude(density, variable, space):
    assert symfam.derive(density, variable, "a in real").parameter_space.as_set() == space


def test_an_order_may_grow_with_the_variable():
    # Sichel's law: K grows as gamma(x - 1/2) (2/c)^x, which leaves x^(-3/2) at the end of the range.
    family = symfam.derive("t^x besselk(x - 1/2, 3)/x!", "x in 0..oo", "t > 0")
    assert (family.parameter_space.as_set(), family.proved) == (sp.Interval.Lopen(0, sp.S("3/2")), True)
    # Between the whole numbers, I grows as a factorial of its negative order.
    with pytest.raises(symfam.Undecided, match="growth of besseli"):
        symfam.derive("exp(t x) besseli(x, 2)^2", "x < 0", "t in real")


@pytest.mark.in_balls
def test_bessel_k_of_a_high_order_is_enclosed():
    found = evaluate(sp.besselk(sp.S("-5001/2"), Z), {Z: sp.S(300)})
    assert found.rel_accuracy_bits() > 200
    with mpmath.workdps(50):
        assert abs(mpmath.mpf(found.str(50, radius=False)) / mpmath.besselk(2500.5, 300) - 1) < 1e-45
