"""`timeout` stops the work wherever it runs. The limits here are generous: they test for hanging, not for speed."""

import inspect
import itertools
import math
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import pytest
from scipy import special
from sympy.core.cache import clear_cache

import symfam
from symfam.algebra.deadline import checkpoint, within

ENDLESS = ("exp(-(x + y + z + a + b + c + 1)**60)", dict.fromkeys("xyz", "(0, 1)"), dict.fromkeys("abc", "(0, 1)"))
CASES = [
    ("x^(a - 1) (1 - x)^(b - 1)", "0 < x < 1", ["a > 0", "b > 0"]),
    ("exp(a x^2 - x^4)", "x in (-oo, oo)", "a in (-oo, oo)"),
    ("exp(-a sqrt(x) - b x)", "x > 0", ["a > 0", "b > 0"]),
    ("exp(k cos(x - m))", "-pi < x <= pi", ["-pi < m <= pi", "k > 0"]),
    ("l^x / (x! (exp(l) - 1))", "x in 1..oo", "l > 0"),
]


def spin():
    while True:
        try:
            sum(range(1000))
        except Exception:
            continue


def test_work_that_passes_no_checkpoint_is_stopped_too():
    assert within(0.05, spin, lambda: "stopped") == "stopped"


def test_only_the_outermost_limit_reads_the_clock():
    def inner():
        time.sleep(0.02)
        checkpoint()
        return "finished"

    assert within(30, lambda: within(0.001, inner, lambda: "cut short"), lambda: "outer") == "finished"


def results(arguments, timeout=None):
    family = symfam.derive(*arguments, timeout=timeout)
    return str((family.T, family.eta, family.A, family.natural_space, family.identifiable, family.unproved))


def test_interruptions_at_random_moments_leave_no_trace():
    """SYMFAM_INTERRUPTIONS sets how many. The expected results come from a process that was never interrupted."""
    script = f"import symfam\n{inspect.getsource(results)}\nfor case in {CASES}: print(results(case))"
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=True)
    share = int(os.environ.get("SYMFAM_INTERRUPTIONS", 240)) // 4

    def interrupt(seed):
        rng, stopped = random.Random(seed), 0
        while stopped < share:
            case = rng.choice(CASES)
            if rng.random() < 0.1:
                clear_cache()
            try:
                assert results(case, 10 ** rng.uniform(-3.5, -1)) == fresh.stdout.splitlines()[CASES.index(case)]
            except symfam.Undecided as doubt:
                assert "No answer within" in str(doubt)
                stopped += 1

    interrupt(0)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(interrupt, (1, 2, 3)))
    assert [*map(results, CASES)] == fresh.stdout.splitlines()
    assert (flint.ctx.prec, mpmath.mp.prec) == (53, 53)


@pytest.mark.parametrize("bits", [10, 2000])
def test_the_hosts_precision_is_neither_used_nor_changed(bits, monkeypatch):
    expected = [*map(results, CASES)]
    monkeypatch.setattr(flint.ctx, "prec", bits)
    with mpmath.workprec(bits):
        assert [*map(results, CASES)] == expected
        family = symfam.derive("exp(-a*x^4 - x^2)", "x in (-oo, oo)", "a > 0")
        mass = family.log_mass.subs(family.parameters[0], 1).evalf(15)
        assert (flint.ctx.prec, mpmath.mp.prec) == (bits, bits)
    assert float(mass) == pytest.approx(math.log(special.kve(0.25, 1 / 8) / 2), abs=1e-12)


def test_a_slow_machine_gets_the_same_answer(monkeypatch):
    expected = [*map(results, CASES)]
    ticks = itertools.count(step=1000.0)
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    assert [*map(results, CASES)] == expected
    assert "Integral" not in results(("exp(-a sqrt(x) - b x)", "x > 0", ["a > 0", "b > 0"]))


def test_a_fault_in_the_engine_is_not_taken_for_a_missing_closed_form(monkeypatch):
    family = symfam.derive("(1 + x) exp(-a x)", "x > 0", "a > 0")
    monkeypatch.setattr("symfam.engine.partition.substitution.Matcher.matches", lambda self: 1 / 0)
    with pytest.raises(symfam.Undecided, match="ZeroDivisionError"):
        symfam.derive("exp(-a x)", "x > 0", "a > 0")
    with pytest.raises(symfam.Undecided, match="ZeroDivisionError"):
        family.expectation(family.variables[0] ** 3)


def test_past_the_limit_in_a_thread_comes_what_was_established():
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(symfam.check, *ENDLESS, timeout=3).result(timeout=30)
    assert verdict.kind == "undecided"
    assert "No answer within 3 s" in verdict.reason
    assert "The support does not move" in verdict.reason


def test_a_script_needs_no_main_guard():
    script = f"import symfam\ntry: symfam.derive(*{ENDLESS}, timeout=1)\nexcept symfam.Undecided as e: print(e)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout.count("No answer within 1 s") == 1


@pytest.mark.parametrize("timeout", [0, -1, "soon"])
def test_a_senseless_limit_is_refused(timeout):
    with pytest.raises(symfam.InputError, match="timeout"):
        symfam.derive("exp(-a*x)", {"x": "(0, oo)"}, timeout=timeout)
