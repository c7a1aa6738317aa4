"""The way back from eta to the parameters has a value at members where one way to write it is 0/0."""

import sympy as sp

import symfam


def at_member(family, expressions, member):
    eta = sp.Tuple(*family.eta).subs(dict(zip(family.parameters, member, strict=True)))
    return tuple(sp.Tuple(*expressions).subs(dict(zip(family.natural, eta, strict=True))))


def test_an_amplitude_is_found_at_every_phase():
    parameters = ["k1 > 0", "k2 in real", "-pi < m <= pi"]
    family = symfam.derive("exp(k1 cos(x - m) + k2 cos(2(x - m)))", "-pi < x <= pi", parameters)
    assert family.identifiable
    for member in ((1, 2, sp.pi / 4), (3, -1, sp.pi / 2)):
        assert at_member(family, family.inverse, member) == member
        assert at_member(family, family.constraints, member) == (0,)


def test_lamberts_function_is_not_divided_by_its_argument():
    family = symfam.derive("(a + b x)^(x - 1) exp(-b x) / x!", "x in 0..2", ["a > 0", "0 <= b < 1"])
    assert at_member(family, family.inverse, (2, 0)) == (2, 0)
    assert all(abs(v - 0.5) < 1e-12 for v in at_member(family, family.inverse, (0.5, 0.5)))
    assert not any("Dummy" in claim for claim in family.unproved)


def test_a_curved_family_with_a_redundant_parameter_has_its_constraint():
    family = symfam.derive("exp(-(x - a b)^2/2 - (y - a^2 b^2)^2/2)", "x, y in real", "a, b in (0, oo)")
    assert (family.kind, family.inverse, family.proved) == ("curved", None, True)
    [constraint] = family.constraints
    assert at_member(family, [constraint], (2, 3)) == (0,)
    assert constraint.subs(dict(zip(family.natural, (6, 35), strict=True))) != 0


def test_a_coefficient_that_cancels_is_no_relation_to_show():
    family = symfam.derive("1 + t (2x - 1)(2y - 1)", "x, y in {0, 1}", "-1 < t < 1")
    assert family.order == 1
    assert all(relation.lhs != relation.rhs for relation in family.relations)


def test_a_rival_on_lamberts_lower_branch_is_no_error():
    # The odds t exp(-a t) rise and then fall, whatever a is.
    assert symfam.derive("t^x exp(-a t x)", "x in {0, 1}", "t > 0", "a > 0").identifiable is not True
