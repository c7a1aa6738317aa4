"""Where a group of outcomes is all zero, the likelihood of a regression rises without end."""

import numpy as np
import pytest

import symfam

GROUPS = np.array([[1, 0], [1, 0], [1, 1], [1, 1.0]])


def test_a_poisson_regression_does_not_stop_where_a_rate_underflows():
    known = ["Z in R^(n, p)", "t in (0, oo)^n"]
    module = symfam.derive("exp(y @ (Z @ b + log(t)))/prod(y!)", "y in (0..oo)^n", "b in R^p", known).numeric()
    exposure = [1, 2, 3, 4e6]
    with pytest.raises(ValueError, match="No estimate was found"):
        module.fit([[1, 2, 0, 0]], Z=GROUPS, t=exposure)
    found = module.fit([[1, 2, 0, 1]], Z=GROUPS, t=exposure).parameters["b"]
    assert found == pytest.approx([0, -np.log(3 + 4e6)], abs=1e-9)
    # The likeliest start has no curvature here, since the second group's rate underflows.
    found = module.fit([[1, 2, 0, 1]], Z=GROUPS * [1, 1e4], t=[1e6, 2e6, 3e6, 4e6]).parameters["b"]
    assert found == pytest.approx([-np.log(1e6), -np.log(7) / 1e4], rel=1e-9)


@pytest.mark.parametrize(("slopes", "parameters"), [("b", "b in R^p"), ("(b + g)", "b, g in R^p")])
def test_separated_outcomes_have_no_logistic_estimate(slopes, parameters):
    module = symfam.derive(f"exp(y @ (Z @ {slopes}))", "y in {0, 1}^n", parameters, "Z in R^(n, p)").numeric()
    designs = [
        ([1, 0, 0, 0], GROUPS),
        ([0, 0, 1, 0, 0, 0, 0, 0], np.c_[np.ones(8), [10, 10, 0, 10, 10, 0, 10, 0], [1, 1, 0, 1, 0, 0, 1, 0]] / 10),
        ([1, 0, 0, 1, 0, 0, 0], np.c_[np.ones(7), [1, 1, 0, 0, 1, 0, 1], [1, 1, 0, 1, 1, 1, 1]] * [1, 0.1, 10]),
    ]
    for y, Z in designs:
        with pytest.raises(ValueError, match="No estimate was found"):
            module.fit([y], Z=Z)
    found = module.fit([[1, 0, 0, 0], [1, 1, 1, 0]], Z=GROUPS).parameters
    assert sum(found.values()) == pytest.approx([np.log(3), -2 * np.log(3)])


def test_a_slope_that_overflows_is_no_maximum():
    module = symfam.derive("exp(y @ (Z @ b + g))", "y in {0, 1}^n", ["b in R^p", "g in R"], "Z in R^(n, p)").numeric()
    Z = np.c_[[10, 10, 0, 10, 10, 0, 10, 0], [1, 1, 0, 1, 0, 0, 1, 0]] / 10
    with pytest.raises(ValueError, match="No estimate was found"):
        module.fit([[0, 0, 1, 0, 0, 0, 0, 0]], Z=Z)


def test_spins_that_always_agree_have_no_estimate():
    """Then two statistics are equal, though neither is at an end of its own range."""
    ring = "exp(J*(sum(s[1:]*s[:-1]) + s[0]*s[-1]) - D*sum(s**2) + h*sum(s))"
    module = symfam.derive(ring, "s in {-1, 0, 1}^d", "J, D, h in R").numeric()
    with pytest.raises(ValueError, match="No estimate was found"):
        module.fit(np.outer([1, 0, -1, 1], np.ones(5)))
