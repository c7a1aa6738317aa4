"""Time deriving and generating the NumPy module as a density grows, as a multiple of the time for a textbook family.

Each case runs in a fork of one process, after the imports and the parser, and is cut off at 30 s. Times are CPU times.
"""

import gc
import multiprocessing
import statistics
import time

import sympy as sp
from sympy import stats

import symfam
from symfam import derive, load, model

CUT_OFF = 30
LINE, HALF_LINE = "(-oo, oo)", "(0, oo)"
TEXTBOOK = ["normal", "gamma", "beta", "poisson", "binomial"]


def truncated(name, first, last):
    return load(name).truncate(f"{first}..{last}").to_numpy()


def table(n, weight, tilt, parameters):
    rows = "".join(f"({weight(k)}, Eq(x, {k})), " for k in range(1, n))
    return derive(f"{tilt} * Piecewise({rows}(1, True))", {"x": f"1..{n}"}, parameters).to_numpy()


def tilted_table(n):
    return table(n, lambda k: k * k % 17 + 1, "exp(t*x)", {"t": LINE})


def free_table(n):
    return table(n, "w{}".format, 1, {f"w{k}": HALF_LINE for k in range(1, n)})


def ring(n):
    terms = " + ".join(f"J*s{k}*s{(k + 1) % n} + h*s{k}" for k in range(n))
    return derive(f"exp({terms})", {f"s{k}": "{-1, 1}" for k in range(n)}, {"J": LINE, "h": LINE}).to_numpy()


def independent(n):
    terms = " + ".join(f"x{k}" for k in range(n))
    return derive(f"exp(-b*({terms}))", {f"x{k}": HALF_LINE for k in range(n)}, {"b": HALF_LINE}).to_numpy()


def autoregression(n):
    terms = "x0^2 + " + " + ".join(f"(x{k} - r*x{k - 1})^2" for k in range(1, n))
    return derive(f"exp(-({terms})/(2*v))", {f"x{k}": LINE for k in range(n)}, {"r": LINE, "v": HALF_LINE}).to_numpy()


def autoregressive_fit(n):
    series = [k * k % 17 / 17 for k in range(n + 1)]
    family = derive("exp(-(y - r*x)^2/(2*v))", {"y": LINE}, {"r": LINE, "v": HALF_LINE}, {"x": LINE})
    family.fit(series[1:], x=series[:-1])


def polynomial(n):
    terms = " + ".join(f"a{k}*x^{k}" for k in range(1, n))
    parameters = {**{f"a{k}": LINE for k in range(1, n)}, "b": HALF_LINE}
    return derive(f"exp({terms} - b*x^{n})", {"x": LINE}, parameters).to_numpy()


def bessel_order(n):
    return load("generalized-inverse-gaussian").given(p=n + sp.S.Half).to_numpy()


def moment(n):
    load("gamma").moment(*[1] * n)


def cumulant(n):
    load("bernoulli").cumulant(*[0] * n)


def hermite():
    symfam.check(stats.Hermite("X", *sp.symbols("a b", positive=True)))


def skew_normal():
    density = "exp(-((x - m)/s)^2/2) * erfc(-a*(x - m)/s/sqrt(2)) / (s*sqrt(2*pi))"
    return model(density, {"x": LINE}, {"m": LINE, "s": HALF_LINE, "a": LINE}).to_numpy()


def mixture():
    first, second = (f"exp(-(x - m{k})^2/(2*s{k}^2))/(s{k}*sqrt(2*pi))" for k in (1, 2))
    parameters = {"w": "(0, 1)", "m1": LINE, "s1": HALF_LINE, "m2": LINE, "s2": HALF_LINE}
    return model(f"w*{first} + (1 - w)*{second}", {"x": LINE}, parameters).to_numpy()


def quadrant():
    parameters = {"m": "(-oo, oo)^2", "P": "positive_definite(2)"}
    return derive("exp(-(x - m) @ P @ (x - m)/2)", {"x": "(0, oo)^2"}, parameters).to_numpy()


GROWING = {
    "Poisson on 0..n": (lambda n: truncated("poisson", 0, n), 60, 600),
    "geometric on 1..n": (lambda n: truncated("geometric", 1, n), 500, 5000),
    "table of n weights, tilted": (tilted_table, 6, 60),
    "table of n free weights": (free_table, 6, 60),
    "n independent variables": (independent, 3, 30),
    "ring of n spins": (ring, 4, 16),
    "joint density of n steps of an AR(1)": (autoregression, 3, 10),
    "AR(1) step, fit to n points": (autoregressive_fit, 200, 2000),
    "polynomial exponent of degree n": (polynomial, 2, 20),
    "generalized inverse Gaussian of order n + 1/2": (bessel_order, 20, 200),
    "moment of order n": (moment, 4, 40),
    "cumulant of order n": (cumulant, 4, 40),
}
SINGLE = {
    "verdict on `sympy.stats.Hermite`": hermite,
    "model of the skew normal": skew_normal,
    "model of a mixture of two normals": mixture,
    "normal on a quadrant": quadrant,
}


def measure(work, *arguments):
    """The seconds and the length of the source, or None if it was cut off."""

    def run():
        start = time.process_time()
        source = work(*arguments)
        sender.send((time.process_time() - start, len(source or "")))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    sender.close()
    found = receiver.recv() if receiver.poll(CUT_OFF) else None
    process.kill()
    process.join()
    return found


def main():
    load("rayleigh").numeric()
    gc.freeze()  # Otherwise one full collection of the imports falls on some cases and not on others.
    unit = statistics.geometric_mean(measure(lambda name: load(name).to_numpy(), name)[0] for name in TEXTBOOK)

    def cells(found):
        if found is None:
            return f"> {CUT_OFF} | > {CUT_OFF / unit:.0f} | "
        return f"{found[0]:.2f} | {found[0] / unit:.1f} | {found[1] // 1000 or ''}"

    print("| case | n | s | ratio | kB of code | larger n | s | ratio | kB of code |\n|---|" + "--:|" * 8)
    for name, (work, *sizes) in GROWING.items():
        print(f"| {name} | " + " | ".join(f"{n} | {cells(measure(work, n))}" for n in sizes) + " |", flush=True)
    for name, work in SINGLE.items():
        print(f"| {name} | | {cells(measure(work))} | | | | |", flush=True)
    print(f"\nA textbook family takes {unit:.2f} s: the geometric mean over {', '.join(TEXTBOOK)}.")


if __name__ == "__main__":
    main()
