import numpy as np
import pandas as pd
import pytest
from data.saving import loaded, smooth
from numpy.testing import assert_array_equal

from widthlab.data.layout import channel_names
from widthlab.errors import WidthlabError

U = (smooth(20, 9) * 1000).round(2)
X = np.linspace(0, 2, 9) ** 2
PLAIN = pd.DataFrame(U)
NAMED = PLAIN.add_prefix("u")


def read(folder, text, **keys):
    (folder / "table.csv").write_text(text, "utf-8", newline="")
    np.save(folder / "outputs.npy", 2 * U)
    return loaded(folder / "table.csv", output_file=folder / "outputs.npy", **keys)


def bare(**options):
    return PLAIN.to_csv(header=False, index=False, **options)


FORMS = {
    "bare": bare(),
    "pandas": PLAIN.to_csv(),
    "numbered columns": PLAIN.to_csv(index=False),
    "numbered rows": PLAIN.set_axis(range(1, 21)).to_csv(header=False),
    "header": NAMED.to_csv(index=False),
    "columns in another order": NAMED.iloc[:, ::-1].to_csv(index=False),
    "names of rows": NAMED.rename(index="run {}".format).to_csv(index_label="name"),
    "R": NAMED.to_csv(index_label=False, quoting=2, sep=" "),
    "text column": NAMED.assign(note="checked").to_csv(index=False),
    "decimal commas": NAMED.to_csv(sep=";", decimal=","),
    "quoted decimal commas": bare(decimal=","),
    "thousands": bare(sep="\t", float_format="{:,.2f}".format),
    "tabs": bare(sep="\t"),
    "spaces": "# made by savetxt\n" + bare(sep=" ", float_format="%.18e").replace(" ", "   "),
    "title": "Loads, run 7\nDate:,2024\n\n" + NAMED.to_csv(index=False),
    "blank rows": bare().replace("\n", "\n\n,,,,,,,,\n", 3) + "\n \n",
    "spreadsheet": "\ufeffsep=;\r\n" + bare(sep=";", lineterminator=";;\r\n"),
    "total": NAMED.to_csv() + "Total" + ",1" * 9,
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_same_numbers(tmp_path, form):
    assert_array_equal(read(tmp_path, FORMS[form]).u, U)


def test_missing_values(tmp_path):
    gappy = PLAIN.mask(np.eye(20, 9, dtype=bool))
    for mark in ("", "NA", "nan"):
        text = gappy.to_csv(header=False, index=False, na_rep=mark)
        assert_array_equal(read(tmp_path, text).u, gappy)


def test_a_header_or_a_first_column_gives_the_grid(tmp_path):
    table = PLAIN.set_axis(X, axis=1)
    for text in (table.to_csv(), table.T.add_prefix("f").to_csv(index_label="x")):
        data = read(tmp_path, text)
        assert_array_equal(data.u, U)
        assert_array_equal(data.x, X)


def test_named_numbers_are_channels(tmp_path):
    names = ["Re", "Ma", "angle", "depth", "span", "sweep"]
    data = read(tmp_path, pd.DataFrame(U[:, :6], columns=names).to_csv())
    assert_array_equal(data.u[:, 0], U[:, :6])
    assert channel_names(data.u) == names
    pd.DataFrame(U[:, :6], columns=names[::-1]).to_csv(tmp_path / "test.csv")
    keys = {"test_file": tmp_path / "test.csv", "test_output_file": tmp_path / "outputs.npy"}
    with pytest.raises(WidthlabError, match="channels in the order sweep, span"):
        loaded(tmp_path / "table.csv", output_file=tmp_path / "outputs.npy", **keys)


def test_a_parameter_that_counts_up_is_no_index(tmp_path):
    data = read(tmp_path, pd.DataFrame({"mode": range(1, 21), "gain": U[:, 0]}).to_csv())
    assert channel_names(data.u) == ["mode", "gain"]


def test_runs_of_columns_are_arrays(tmp_path):
    NAMED.join((2 * PLAIN).add_prefix("s_")).to_csv(tmp_path / "both.csv")
    data = loaded(tmp_path / "both.csv", input="u", output="s")
    assert_array_equal(data.u, U)
    assert_array_equal(data.s, 2 * U)


def test_rows_that_are_numbered_differently_are_not_paired(tmp_path):
    NAMED.to_csv(tmp_path / "inputs.csv")
    NAMED.iloc[::-1].to_csv(tmp_path / "outputs.csv")
    with pytest.raises(WidthlabError, match="input 0 stands beside output 19"):
        loaded(tmp_path / "inputs.csv", output_file=tmp_path / "outputs.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234\t5,678\n" * 20, "1,234 in line 1 may be a decimal one or separate thousands"),
        ("1.234;56\n" * 20, "1.234 in line 1 may be a decimal one"),
        ("0.5;1\n" + "0,5;1\n" * 19, "0.5 in line 1 and 0,5 in line 2 have different"),
        ("0,25\n" * 20, "0,25 in line 1 may be one number or two"),
        ("#DIV/0!" + bare().partition(",")[1] + bare().partition(",")[2], "'#DIV/0!' in line 1"),
        (bare()[:-30], "line 20 has . cells, and others have 9"),
        ("a,b\n", "no table of numbers"),
        (pd.DataFrame([X, *U[1:]]).to_csv(header=False, index=False), "first_row .*other_rows"),
    ],
    ids=range(8),
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(WidthlabError, match=message):
        read(tmp_path, text)
