"""`timeout` stops the work wherever it runs. The limits here are generous: they test for hanging, not for speed."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import symfam
from symfam.algebra.deadline import within

ENDLESS = ("exp(-(x + y + z + a + b + c + 1)**60)", dict.fromkeys("xyz", "(0, 1)"), dict.fromkeys("abc", "(0, 1)"))


def spin():
    while True:
        try:
            sum(range(1000))
        except Exception:
            continue


def test_limits_nest():
    assert within(30, lambda: [within(0.05, spin, lambda: "inner"), "went on"], lambda: "outer") == ["inner", "went on"]
    assert within(0.05, lambda: attempt(30, spin), lambda: "outer") == "outer"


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
