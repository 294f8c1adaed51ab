import subprocess
import sys
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reml_manifold.io import read_curves, read_outcomes, read_table

CLEAN = "id,time,value\n007,0.5,1234.5\n7,1,-2\nZoë,2,\n007,3,0.125\n"
ROWS = [["007", 0.5, 1234.5], ["007", 3, 0.125], ["7", 1, -2]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows(curves):
    return curves.to_frame().to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n  \n,,\n")),
        *(CLEAN.replace("2,\n", f"2,{blank}\n") for blank in ("NA", "n/a", ".", "NULL ")),
        *(CLEAN.replace("-2", minus) for minus in ("−2", "(2)", "2-", "-２", "-2E+00")),
        *(SEMICOLONS.replace("1234", grouped) for grouped in ("1.234", "1\xa0234", "1'234")),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("id,time,value", " ID,Time ,VALUE"),
        CLEAN.replace("value\n", "value\n,days,kg/m2\n"),
        CLEAN.replace("ë", "e\u0308").replace("\n7,", "\n7.0 ,"),
        "sep=;\n" + SEMICOLONS,
        "Trial 4, site B, 2024\n\n# exported today\n" + CLEAN + "Source: the registry\n",
        "# " + CLEAN,
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_variants_give_the_clean_files_data(save, content):
    curves = read_curves(save(content))
    assert (rows(curves), list(curves.ids), curves.n_missing) == (ROWS, ["007", "7", "Zoë"], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no table"),
        ("id,time,value\n", "no rows"),
        ("id,day,value\n1,2,3\n", r"no column 'time' among \['id', 'day', 'value'\].*time="),
        ("id,time,value,value\n1,2,3,4\n", "'value' twice"),
        (CLEAN + "Total,6.5,1232.625\n", "row 6: 'Total' looks like a totals row"),
        (CLEAN + ",4,5\n", "column 'id', row 6: the cell is empty"),
        ("Title\n\n" + SEMICOLONS + "\n7;4;high\n", "column 'value', row 9: 'high'"),
        (CLEAN + "7,4,inf\n", "column 'value', row 6: inf is not finite"),
        (CLEAN + "7,4,2,5\n", "column 4, row 6: 5.0 stands under no header"),
        (CLEAN + "7,4,2\n" * 300 + "7,4,2,5\n", "stray separator or quote"),
        (CLEAN + '7,"4,2\n7,5,3\n', "stray separator or quote"),
        ("id,time,value\n1,01/02/2024,3\n", "row 2: '01/02/2024' could be day-first.*day_first="),
        ("id;time;value\n1;2;1.234\n", "row 2: '1.234' could hold a decimal mark.*decimal="),
        ('id,time,value\n1,2,"1,234"\n', "row 2: '1,234' could hold a decimal mark"),
        ("1,0.5,2.5\n2,0.7,3.5\n", "may be data or a wide table's header"),
        ("Ann,81.3,88.7\nBob,76.2,90.4\n", "may be data or a wide table's header"),
        ("id,0,1\na,1,2\na,3,4\n", "column 'id', row 3: 'a' is repeated"),
        ("id,0,1\na,1,2\nb,3,x\n", "column '1', row 3: 'x' is not a number"),
        (b"PK\x03\x04 cut short", "not an intact .xlsx"),
        (b"id,time,value\n\x81\x8d,1,2\n\x90", "encoding="),
    ],
)
def test_refusals_are_one_line_with_the_file_and_the_cause(save, content, message):
    with pytest.raises(ValueError, match=rf"^\S*data.csv: .*{message}.*\Z"):
        read_curves(save(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_curves(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        ("a;01/02/2024;1", {"day_first": True}, ["a", datetime(2024, 2, 1), 1]),
        ("a;01/02/2024;1", {"day_first": False}, ["a", datetime(2024, 1, 2), 1]),
        ("a;20240201;1", {}, ["a", datetime(2024, 2, 1), 1]),
        ("a;1;1.234", {"decimal": ","}, ["a", 1, 1234]),
        ("a;1;1.234", {"decimal": "."}, ["a", 1, 1.234]),
        ("a;0,5;1.234", {}, ["a", 0.5, 1234]),
        ("a;0.5;1,234", {}, ["a", 0.5, 1234]),
        ("Иван;1;2", {"encoding": "cp1251"}, ["Иван", 1, 2]),
    ],
)
def test_options_or_other_cells_settle_a_doubt(save, row, options, expected):
    path = save(f"id;time;value\n{row}\n".encode("cp1251"))
    assert rows(read_curves(path, **options)) == [expected]


def test_the_decimal_mark_may_show_far_down(save):
    path = save("id;time;value\n" + "a;1;1.234\n" * 500 + "a;2;0,5\n")
    assert read_curves(path).values.tolist() == [1234] * 500 + [0.5]


@pytest.mark.parametrize(
    ("content", "message", "expected"),
    [
        ("id,time,value\nAnn,1,2\nANN,3,4", "different subjects", [["Ann", 1, 2], ["ANN", 3, 4]]),
        ("id,time,value\na,45000,2", "serial dates", [["a", 45000, 2]]),
        ("id,baseline,1,2\na,5,6,7", r"left out.*\['baseline'\]", [["a", 1, 6], ["a", 2, 7]]),
        ("id,0,,2\na,5,6,7", "left out.*column 3", [["a", 0, 5], ["a", 2, 7]]),
    ],
)
def test_likely_slips_warn(save, content, message, expected):
    with pytest.warns(UserWarning, match=message):
        assert rows(read_curves(save(content))) == expected


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,1.125,2\n1,1.5,\n2,3,4\n", {}),
        ("Growth\n\npatient,1.125,2,note\n1,1.5,NA,moved\n2,3,4,\n", {}),
        (";2;1,125\n1;;1,5\n2;4;3\n", {}),
        ("sex,who,1.125,2\nf,1,1.5,\nf,2,3,4\n", {"id": "who"}),
        ("id,week 1.125,week 2\n1,1.5,\n2,3,4\n", {"layout": "wide"}),
        ("1.125,2\n1.5,\n3,4\n", {"layout": "wide"}),
    ],
)
def test_wide_files(save, content, options):
    curves = read_curves(save(content), **options)
    assert rows(curves) == [["1", 1.125, 1.5], ["2", 1.125, 3], ["2", 2, 4]]
    assert curves.n_missing == 1


def test_ids_match_across_formats(save, tmp_path):
    pytest.importorskip("pyarrow")
    outcomes = pd.DataFrame({"id": [8, 7], "y": [1.5, None]})
    outcomes.to_excel(tmp_path / "y.xlsx", index=False)
    outcomes.set_index("id").to_parquet(tmp_path / "y.parquet")
    outcomes.astype(float).to_csv(tmp_path / "y.csv")
    curves = read_curves(save(CLEAN + "8,1,1\n"))
    for name in ("y.xlsx", "y.parquet", "y.csv"):
        matched = read_outcomes(tmp_path / name).fillna(-1).reindex(curves.ids, fill_value=0)
        assert matched.to_dict() == {"007": 0, "7": -1, "Zoë": 0, "8": 1.5}


def test_outcomes_may_repeat_but_not_differ(save):
    path = save("who,age,died\nb,50,\nb,51,1\na,60,0\nb,52,1\n")
    assert list(read_outcomes(path, "who", "Died").items()) == [("b", 1), ("a", 0)]
    with pytest.raises(ValueError, match="column 'age', row 3: 51 differs"):
        read_outcomes(path, "who", "age")
    with pytest.raises(ValueError, match="outcome="):
        read_outcomes(path, "who")


def test_workbooks(tmp_path):
    path, days = tmp_path / "book.xlsx", [datetime(2024, 1, 2), datetime(2024, 2, 1)]
    long = pd.DataFrame({"id": ["007", 7], "time": days, "value": [1.234, "2,5"]})
    with pd.ExcelWriter(path) as book:
        long.pivot(index="id", columns="time", values="value").to_excel(book, sheet_name="wide")
        long.to_excel(book, sheet_name="long", index=False, startrow=2, startcol=1)
    expected = [["007", days[0], 1.234], ["7", days[1], 2.5]]
    assert rows(read_curves(path)) == sorted(rows(read_curves(path, sheet="Wide"))) == expected
    with pytest.raises(ValueError, match=r"sheet= to one of \['wide', 'long'\]"):
        read_table(path)


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"PAR1\x15"])
def test_a_missing_package_names_the_extra(save, monkeypatch, start):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ValueError, match=r"reml-manifold\[files\]"):
        read_curves(save(start))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(";\t|"),
)
def test_grouped_numbers_are_read_back(tmp_path_factory, cents, marks, separator):
    spelled = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    path = tmp_path_factory.mktemp("numbers") / "data.csv"
    pd.DataFrame({"id": "a", "time": 1, "value": spelled}).to_csv(path, sep=separator)
    assert read_curves(path).values == pytest.approx([n / 100 for n in cents], rel=1e-14)


def test_the_import_loads_no_estimators_or_plots():
    code = "import sys, reml_manifold.io; print({'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
