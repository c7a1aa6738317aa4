from functools import cache

import pytest

import symfam

POSITIVE, LINE = "x > 0", "x in R"
STATED = {
    "weibull": ("k/s (x/s)^(k - 1) exp(-(x/s)^k)", POSITIVE, ["k > 0", "s > 0"]),
    "negative binomial": ("gamma(x + r)/(gamma(r) x!) * p^r (1 - p)^x", "x in 0..oo", ["r > 0", "0 < p < 1"]),
    "generalized gamma": ("x^(d - 1) exp(-(x/a)^p)", POSITIVE, ["a > 0", "d > 0", "p > 0"]),
    "gompertz": ("a exp(b x - a (exp(b x) - 1)/b)", POSITIVE, ["a > 0", "b > 0"]),
    "lomax": ("a/s (1 + x/s)^(-a - 1)", POSITIVE, ["a > 0", "s > 0"]),
    "shifted log-normal": ("exp(-(log(x - g) - m)^2/(2 s^2))/(x - g)", "x > g", ["g in R", "m in R", "s > 0"]),
    "student": ("(1 + ((x - m)/s)^2/n)^(-(n + 1)/2)", LINE, ["m in R", "s > 0", "n > 0"]),
    "xgamma": ("t^2/(1 + t) (1 + t x^2/2) exp(-t x)", POSITIVE, ["t > 0"]),
    "laplace": ("exp(-|x - m|/b)/(2 b)", LINE, ["m in R", "b > 0"]),
    "pareto": ("a m^a/x^(a + 1)", "x > m", ["m > 0", "a > 0"]),
    "uniform": ("1/(2 h)", "x in [m - h, m + h]", ["m in R", "h > 0"]),
    "generalized pareto": ("(1 + c x/s)^(-1 - 1/c)/s [1 + c x/s > 0]", POSITIVE, ["s > 0", "c in R"]),
    "no normalizer": ("exp(-(x/s)^k)/(1 + x)", POSITIVE, ["s > 0", "k > 0"]),
    "frontier": ("exp(-(y - a - b z)/s)/s", "y > a + b z", ["a in R", "b in R", "s > 0"], "z in R"),
}


@pytest.fixture(scope="session")
def stated():
    return cache(lambda name: symfam.model(*STATED[name], name=name))
