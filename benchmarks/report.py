"""The time to write a report, as a ratio to the time to derive the family.

Each family is timed in a fresh process, after the imports, so that nothing is cached. The first report also pays for
the moments, entropy, information and estimates that it shows, which `derive` leaves until they are asked for.
"""

import json
import statistics
import subprocess
import sys
import time

LINE, HALF_LINE = "(-oo, oo)", "(0, oo)"
CATALOG = ["bernoulli", "poisson", "normal", "gamma", "beta", "inverse-gaussian", "von-mises"]
OTHERS = {
    "Nakagami": ("x**(2*m - 1) * exp(-m*x**2/w)", {"x": HALF_LINE}, {"m": HALF_LINE, "w": HALF_LINE}),
    "curved normal": ("exp(-(x - t)**2/(2*t**2))/t", {"x": LINE}, {"t": HALF_LINE}),
    "Conway-Maxwell": ("r**x / factorial(x)**nu", {"x": "0..oo"}, {"r": HALF_LINE, "nu": HALF_LINE}),
    "ten spins": (
        "exp(" + " + ".join(f"J*s{k}*s{(k + 1) % 10} + h*s{k}" for k in range(10)) + ")",
        {f"s{k}": "{-1, 1}" for k in range(10)},
        {"J": LINE, "h": LINE},
    ),
}


def timed(work):
    start = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - start)


def measure(name):
    import symfam.api
    import symfam.report

    family, derive = timed(lambda: symfam.derive(*OTHERS[name]) if name in OTHERS else symfam.load(name))
    reports = (timed(lambda drawn=drawn: family.to_latex(figures=drawn))[1] for drawn in (False, False, True))
    first, again, with_figures = reports
    return [derive, first, again, with_figures - again]


def main():
    print("| family | derive (ms) | first report (ms) | ratio | with its formulas known (ms) | ratio | figures (ms) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for name in [*CATALOG, *OTHERS]:
        done = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True, check=True)
        derive, first, again, figures = json.loads(done.stdout)
        ratios.append((first / derive, again / derive))
        cells = f"{derive:.0f} | {first:.0f} | {first / derive:.2f} | {again:.0f} | {again / derive:.2f}"
        print(f"| {name} | {cells} | {figures:.0f} |")
    first, again = map(statistics.median, zip(*ratios, strict=True))
    print(f"| median | | | {first:.2f} | | {again:.2f} | |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
