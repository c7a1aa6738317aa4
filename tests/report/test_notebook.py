import os

import pytest
from scipy import stats

import symfam
from symfam.errors import InputError

CELLS = [
    "import symfam; family = symfam.load('gamma'); family",
    "symfam.check('1/t', {'x': '(0, t)'}, {'t': '(0, oo)'}, name='<b>$1 & $2')",
    "family.plot()",
]


def test_families_verdicts_and_plots_display_in_a_kernel(tmp_path):
    manager = pytest.importorskip("jupyter_client.manager")
    pytest.importorskip("ipykernel")
    environment = {key: value for key, value in os.environ.items() if key != "MPLBACKEND"}
    kernel, client = manager.start_new_kernel(env=environment | {"IPYTHONDIR": str(tmp_path)})
    shown = []
    try:
        for cell in CELLS:
            messages = []
            reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
            shown += [message["content"]["data"] for message in messages if "data" in message["content"]]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    family, verdict, picture = shown
    assert "<table" in family["text/html"]
    assert r"\log\Gamma(\eta_{1} + 1)" in family["text/html"]
    assert r"\log\Gamma(\eta_{1} + 1)" in family["text/markdown"]
    assert "not an exponential family" in verdict["text/html"]
    assert "<b>" not in verdict["text/html"]
    assert "image/png" in picture


@pytest.fixture
def pyplot():
    module = pytest.importorskip("matplotlib.pyplot")
    module.switch_backend("agg")
    yield module
    module.close("all")


def test_a_plot_draws_the_normalized_density(pyplot):
    family = symfam.derive("x**(a - 1) * exp(-x)", {"x": "(0, oo)"}, {"a": "(0, oo)"})
    figure = family.plot([{"a": 3}, {"a": 400}])
    figure.canvas.draw()
    assert len(figure.axes) == 4
    for line, shape in zip(figure.axes[0].lines, (3, 400), strict=True):
        assert line.get_ydata() == pytest.approx(stats.gamma.pdf(line.get_xdata(), shape), abs=1e-7)


def test_a_distant_narrow_mass_function_is_found(pyplot):
    family = symfam.load("binomial")
    (line,) = family.plot({"n": 10**6, "p": 0.8}).axes[0].lines
    assert line.get_ydata() == pytest.approx(stats.binom.pmf(line.get_xdata(), 10**6, 0.8), rel=1e-5)
    assert max(line.get_ydata()) > 9e-4


def test_both_sides_of_a_hole_in_the_support_are_drawn(pyplot):
    family = symfam.derive("Piecewise((exp(-a*Abs(x)), Abs(x) > 1), (0, True))", {"x": "(-oo, oo)"}, {"a": "(0, oo)"})
    low, high = family.plot().axes[0].get_xlim()
    assert low == pytest.approx(-high, rel=0.2)


@pytest.mark.parametrize(("member", "message"), [({"alpha": 1}, "alpha, beta"), ({"alpha": -1, "beta": 1}, "outside")])
def test_a_bad_member_is_named(pyplot, catalog_family, member, message):
    with pytest.raises(InputError, match=message):
        catalog_family("gamma").plot([member])
