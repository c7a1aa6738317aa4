"""One value of a parameter is a null set, and yet a member. Each expectation follows from putting that value in."""

import pytest

import symfam


@pytest.mark.parametrize(
    ("density", "variable", "a"),
    [
        ("exp(-b x) [x > floor(a)]", "x > 0", "(0, 1]"),
        ("exp(-b x) [x > sign(a)]", "x > 0", "[0, oo)"),
        ("exp(-b x) [x > [a == 3]]", "x > 0", "(0, oo)"),
        ("exp(-b x)", "x > ceil(a)", "[0, 1)"),
        ("exp(-b x) [x > floor(5 - a^2)]", "x > 0", "(-1, 1)"),
    ],
)
def test_a_support_that_moves_at_one_value(density, variable, a):
    verdict = symfam.check(density, variable, {"a": a, "b": "(0, oo)"})
    assert (verdict.kind, verdict.fix) == ("support-varies", [("a",)])


@pytest.mark.parametrize(
    ("density", "parameters"),
    [
        ("exp(b x) (1 + [a == 0 and c == 0] x)", "a, b, c in real"),
        ("x^x if a == 0 else exp(x (exp(a) - 1)/a)", "a in real"),
        ("exp(-(x - sign(a))^2)", "a in real"),
        ("exp(b x + floor(a) sin(x))", ["0 < a <= 1", "b in real"]),
    ],
)
def test_a_shape_of_its_own_is_not_dropped(density, parameters):
    verdict = symfam.check(density, "0 < x < 1", parameters)
    assert verdict.kind == "undecided"
    assert "shape of its own" in verdict.reason


@pytest.mark.parametrize(
    "density",
    ["1 if a == 0 else a exp(a x)/(exp(a) - 1)", "exp(x) if a == 0 else exp(x (exp(a) - 1)/a)", "exp(|a| x)"],
)
def test_a_case_that_fills_in_a_limit_is_an_ordinary_member(density):
    assert symfam.check(density, "0 < x < 1", "a in real").kind == "full"
