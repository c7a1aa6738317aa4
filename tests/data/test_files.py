"""`symfam fit` on files as people save them. The expected estimates are the sample's mean and standard deviation."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.stats

from symfam.cli import main
from symfam.codegen import load_module, render_module
from symfam.data import Observations, Options
from symfam.errors import InputError
from symfam.inference.fitting import fit_summary
from symfam.reading import read_spec

VALUES = [1234.5, -2.25, 3.0, 0.125, 17.75, 2500.0]
CLEAN = "site,depth\n" + "".join(f"s{row},{value}\n" for row, value in enumerate(VALUES))
SINGLE = "depth\n" + "".join(f"{value}\n" for value in VALUES)
INDEXED = "".join(f"{row},{value}\n" for row, value in enumerate(VALUES))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def normal(catalog_family):
    return load_module(render_module(catalog_family("normal").moments, ["summarize"]))


@pytest.fixture
def fit(tmp_path, normal):
    def fit(content, name="data.csv", **options):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        observations = Observations(path, read_spec("normal"), Options(**options), {})
        return list(fit_summary(normal, observations).parameters.values()), observations.notes

    return fit


def estimates(values):
    return pytest.approx([np.mean(values), np.std(values)])


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "one column of decimal commas": SINGLE.replace(".", ","),
    "byte-order mark": "\ufeff" + SINGLE,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Rainfall, by site\n\n" + CLEAN,
    "padded title": "Rainfall,\n" + CLEAN,
    "title above one column": "Rainfall\n\n" + SINGLE,
    "notes with numbers": "Year,2024\n\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("s3", "\n  \n,\ns3") + "\n\n",
    "letter case": CLEAN.replace("depth", " DEPTH "),
    "spaces and a real minus": CLEAN.replace(",", ", ").replace("-", "−"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "line break in a cell": CLEAN.replace("s2", '"s\n2"'),
    "aligned": "  site     depth\n" + "".join(f"{row:>6}x {value:>9} \n" for row, value in enumerate(VALUES)),
    "printed by pandas": "    depth\n" + "".join(f"{row} {value:>9}\n" for row, value in enumerate(VALUES)),
    "write.table": '"site" "depth"\n' + "".join(f'"{row}" "a b" {value}\n' for row, value in enumerate(VALUES, 1)),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "index": ",depth\n" + INDEXED,
    "index saved twice": "Unnamed: 0,depth\n" + INDEXED,
    "one column with thousands spaces": SINGLE.replace("1234", "1 234"),
    "inch marks": CLEAN.replace("s2", '5" pipe'),
    "subtotal and mean": CLEAN.replace("s2", "Subtotal,1232.25\ns2") + "Total,3753.125\nMean,625.5\n",
    "total": CLEAN + "Total,3753.125\n",
    "row names from R": CLEAN.replace("site,", ""),
}


@pytest.mark.parametrize("column", [(), ("depth",)], ids=["found", "named"])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_saved_file_gives_the_result_of_the_clean_one(fit, content, column):
    assert fit(content, column=column)[0] == estimates(VALUES)


def test_other_containers(fit):
    parquet = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table({"site": list("abcdefg"), "depth": [*VALUES, None]}), parquet)
    assert fit(parquet.getvalue().to_pybytes(), "data.parquet") == (
        estimates(VALUES),
        ["Left out 1 row with an empty cell: row 7."],
    )
    assert fit(gzip.compress(CLEAN.encode()), "data.csv.gz")[0] == estimates(VALUES)
    assert fit(CLEAN.encode("utf-16"), encoding="utf-16")[0] == estimates(VALUES)
    assert fit("".join(f"7 {value}\n" for value in VALUES), column=["2"])[0] == estimates(VALUES)
    assert fit(SINGLE.removeprefix("depth\n"))[0] == estimates(VALUES)


def test_empty_cells_are_counted_aloud(fit):
    result, notes = fit(CLEAN.replace("-2.25", "").replace("17.75", "?"), missing=["?"])
    assert result == estimates([1234.5, 3.0, 0.125, 2500.0])
    assert notes == ["Left out 2 rows with empty cells: rows 3, 6."]


@pytest.mark.parametrize("cell", ["NA", "NaN", "nan", " #N/A", '"NA"'])
def test_missing_values_of_other_programs_are_empty_cells(fit, cell):
    assert fit(f"x\n1\n{cell}\n4\n") == (estimates([1, 4]), ["Left out 1 row with an empty cell: row 3."])
    assert fit(f"{cell}\n1\n4\n") == (estimates([1, 4]), ["Left out 1 row with an empty cell: row 1."])
    assert fit(f"x\n1\n4\n{cell}\n")[1] == ["Left out 1 row with an empty cell: row 4."]


def test_nan_in_parquet_is_an_empty_cell(fit):
    parquet = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table({"x": [1, np.nan, 4]}), parquet)
    assert fit(parquet.getvalue().to_pybytes()) == (estimates([1, 4]), ["Left out 1 row with an empty cell: row 2."])


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("0\n3\n4\n", {"header": True}, [3, 4]),
        ("0\n3\n4\n", {"header": False}, [0, 3, 4]),
        ("Title\n\n2024\n3\n4\n", {"column": ["2024"]}, [3, 4]),
        (",0\n0,3\n1,4\n2,8\n", {}, [3, 4, 8]),
        ("id,2024\n7,3\n5,4\n", {"header": True, "column": ["2"]}, [3, 4]),
        ("height weight\n58 115\n60 120\n", {"column": ["1"]}, [58, 60]),
        ("58 115\n60 120\n", {"column": ["2"]}, [115, 120]),
        ("1,5 2,5\n3,5 4,5\n", {"column": ["1"]}, [1.5, 3.5]),
        ("1,5\n3,25\n", {"decimal": ","}, [1.5, 3.25]),
        ("# a b\n1 2\n3 5\n", {"column": ["b"]}, [2, 5]),
        ("x\n58 115\n60 120\n", {"delimiter": ";"}, [58115, 60120]),
        ("x\n58 115\n60 120\n900\n", {}, [58115, 60120, 900]),
        ("x\nTRUE\nFALSE\ntrue\n", {}, [1, 0, 1]),
        ("x,é\n1,é\n4,a\n".encode("cp1252"), {"encoding": "cp1252"}, [1, 4]),
    ],
)
def test_a_file_is_read_as_its_options_and_its_header_say(fit, content, options, values):
    assert fit(content, **options)[0] == estimates(values)


def test_rows_that_might_be_data_or_not_are_named(fit):
    assert "row 1, which stands above" in fit("Year,2024\n\n" + CLEAN)[1][0]
    assert "pass --header" in fit(CLEAN.replace("depth", "2024"))[1][0]
    assert "as 2 cells" in fit("1,5\n3,25\n", column=["1"])[1][0]
    assert "within quotes" in fit('x,note\n1,"\n2,"\n4,a\n')[1][0]


def test_quoted_line_breaks_may_cross_chunks(fit):
    values = np.arange(3000.0) % 7
    content = "x,note\n" + "".join(f'{value},"{"word," * 90}\n""{"a" * 9}"\n' for value in values)
    assert fit(content)[0] == estimates(values)
    with pytest.raises(InputError, match="Line 6002 opens a quote"):
        fit(content + '1,"open\n2,b\n')


def test_a_cell_that_reads_like_the_variable_is_no_header(fit):
    assert fit(CLEAN.replace("s3", "x"))[0] == estimates(VALUES)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CLEAN.replace("0.125", "dry"), {}, "row 5 of depth, 'dry' is not a number"),
        ("Title\n\n" + CLEAN.replace("s1", "\n \ns1").replace("0.125", "?"), {}, "row 9 of depth"),
        (SINGLE.replace("1234.5", "dry"), {}, "row 2 of depth"),
        (SINGLE.replace("3.0", "x"), {}, "row 4 of depth"),
        (CLEAN.replace("0.125", "inf"), {}, "Row 5"),
        ("0\n3\n4\n", {}, "--header or --no-header"),
        ("0,1\n3,4\n5,7\n", {"column": ["2"]}, "--header or --no-header"),
        ("id,2024\n7,3\n5,4\n", {"column": ["2"]}, "--header or --no-header"),
        ('x,note\n1,a\n3,"big\n10,c\n', {}, "Line 3 opens a quote"),
        ('x,note\n1,a\n3,"big\n10,"c"\n4,d\n', {}, "Line 3 opens a quote"),
        ('x,"note\n1,a\n3,"b"\n10,c\n4,d\n', {}, "Line 1 opens a quote"),
        ("x\n58 115\n60 120\n", {}, "one number or two cells"),
        ("x\n1,5\n2,7\n3,4\n", {}, "one number or two cells"),
        ("x,y\n1,2\n3\n4\n", {}, "2 names where the rows have 1"),
        ("x\nTRUE\nmaybe\n", {}, "'maybe' is not a number"),
        ("58 115\n60 120\n", {}, "spaces group thousands"),
        ("body weight x\n1.5 2\n3.5 7\n", {"column": ["weight"]}, "3 names where the rows have 2"),
        ("X,depth\n1,5\n2,7\n3,4\n", {}, "may be an index"),
        ("id,depth\n1,5mm\n2,7mm\n3,4mm\n", {}, "may be an index"),
        (CLEAN.replace("s2", "é").encode("cp1252"), {}, "not utf-8 text. Name its --encoding"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (CLEAN.replace("0.125", "0,125"), {}, "Row 5 has 3 cells"),
        (EUROPEAN.replace("0,125", "0.125"), {}, "not a number"),
        ('site,depth\na,"1,234"\nb,12\n', {}, "row 2, 1,234 is ambiguous"),
        ("site;depth\na;1.234\nb;12\n", {}, "row 2, 1.234 is ambiguous"),
        ("a,b\n1,2\n3,5\n", {}, "Choose with --column from 'a', 'b'"),
        ("x,x\n1,2\n3,5\n", {}, "both called x"),
        (CLEAN, {"column": ["dept"]}, "Did you mean depth"),
        (CLEAN.encode("utf-16"), {}, "--encoding"),
        ("site,depth\n", {"column": ["depth"]}, "no data"),
        ("", {}, "empty"),
        (b"PAR1 and no more", {}, "cannot be read"),
    ],
)
def test_a_fault_is_reported_with_its_cause(fit, content, options, words):
    with pytest.raises(InputError, match=words):
        fit(content, **options)


def test_the_decimal_mark_can_be_stated(fit):
    content = "site;depth\na;1.234\nb;12\n"
    assert fit(content, decimal=",")[0] == estimates([1234, 12])
    assert fit(content, decimal=".")[0] == estimates([1.234, 12])


def test_chunks_add_up_and_keep_their_row_numbers(fit):
    values = np.random.default_rng(1).normal(1e9, 1, 150_000)
    lines = ["site,depth", *(f"s,{value!r}" for value in values.tolist())]
    lines.insert(10, " ")
    assert fit("\n".join(lines))[0] == estimates(values)
    lines[140_000] = "s,oops"
    with pytest.raises(InputError, match="row 140001 of depth"):
        fit("\n".join(lines))


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(source, content, *options):
        (tmp_path / "data.csv").write_text(content)
        status = main(["fit", source, "data.csv", *options])
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in options and not status else (status, out + err)

    return command


def test_a_fit_agrees_with_scipy(command, tmp_path):
    x = np.random.default_rng(2).gamma(3, 0.5, 200)
    result = command("gamma", "\n".join(map(str, x)), "--json", "--plot", "fit.png")
    shape, _, scale = scipy.stats.gamma.fit(x, floc=0)
    loglik = scipy.stats.gamma.logpdf(x, shape, scale=scale).sum()
    assert result["parameters"] == pytest.approx({"alpha": shape, "beta": 1 / scale})
    assert (result["loglik"], result["aic"]) == pytest.approx((loglik, 4 - 2 * loglik))
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_constants_and_weights(command):
    table = "successes,times\n2,3\n7,1\n"
    result = command("binomial", table, "--const", "n=10", "--weights", "times", "--json")
    p = 13 / 40
    assert (result["parameters"]["p"], result["standard_errors"]["p"]) == pytest.approx((p, (p * (1 - p) / 40) ** 0.5))
    status, message = command("binomial", table, "--column", "1")
    assert (status, "n needs a value" in message) == (2, True)
    status, message = command("binomial", table, "--const", "n=5", "--column", "1")
    assert (status, "Row 3 (successes = 7)" in message) == (2, True)


def test_labels_are_outcomes(command):
    coin = "p^(x == 'heads') (1 - p)^(x == 'tails')"
    options = "--var", "x in {'tails', 'heads'}", "--param", "0 < p < 1", "--json"
    assert command(coin, "toss\nheads\nHeads\ntails\nheads\n", *options)["parameters"] == pytest.approx({"p": 0.75})
    assert "row 3 of toss, 'head' is not one of the outcomes" in command(coin, "toss\ntails\nhead\n", *options)[1]


def test_each_variable_finds_its_column(command):
    options = "--var", "x > 0", "--var", "y > 0", "--param", "a, b > 0", "--json"
    result = command("exp(-a x - b y)", "Y,wait\n1,3\n3,5\n", *options, "--column", "x=wait")
    assert result["parameters"] == pytest.approx({"a": 1 / 4, "b": 1 / 2})


@pytest.mark.parametrize(
    ("header", "options"), [("x,y,note", ()), ("x_1,x_2,id", ()), ("a,b,id", ("--column", "a,b"))], ids=str
)
def test_a_vector_takes_several_columns(command, header, options):
    points = np.random.default_rng(3).normal(size=(20, 2))
    last = "text" if header.endswith("note") else "7"
    table = "\n".join([header, *(f"{first},{second},{last}" for first, second in points)])
    result = command("multivariate-normal", table, *options, "--json")["parameters"]
    assert result["mu"] == pytest.approx(points.mean(axis=0))
    assert np.array(result["Sigma"]) == pytest.approx(np.cov(points.T, bias=True))
