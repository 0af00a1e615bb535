import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyem import read_table

NUMBERS = [[1.5, -2], [0.25, 1000], [3, 4.125]]
ROWS = "1.5,-2\n0.25,1000\n3,4.125\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(text, *args, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, *args, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS.strip(),
        ROWS.replace(",", " \t "),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", " ").replace(".", ","),
        ROWS.replace("\n", "\r"),
        ROWS.replace("\n", ",\n"),
        ROWS.replace("-", "\u2212"),
        "# note\n% another\n1.5 -2 # why\n\n0.25 1000\n#9 9\n3 4.125 % so\n",
        "   1.5000000e+00  -2.0000000e+00\n"
        "   2.5000000e-01   1.0000000e+03\n"
        "   3.0000000e+00   4.1250000e+00\n",
        "1.5 -2\n0.25\t1000\n3 4.125\n",
        "a,1.5,-2\nb,0.25,1000\nc,3,4.125\n",
    ],
)
def test_without_a_header(read, text):
    table = read(text)
    assert (table.data.tolist(), table.columns) == (NUMBERS, None)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + ROWS,
        "\ufeffx,y\r\n" + ROWS.replace("\n", "\r\n"),
        "x , y\n" + ROWS.replace(",", " , "),
        "x,y,,\n,,,\n" + ROWS.replace("\n", ",,\n") + ",,,\n",
        "x,y,\n" + ROWS,
        "# x,y\n" + ROWS,
        "x,y\n" + ROWS.replace("\n", ",\n"),
        '"","x","y"\n"1",1.5,-2\n"2",0.25,1000\n"3",3,4.125\n',
        '"x" "y"\n"1" 1.5 -2\n"2" 0.25 1000\n"3" 3 4.125\n',
        ",x,y\n0,1.5,-2\n1,0.25,1000\n2,3,4.125\n",
        "Unnamed: 0,x,y\n0,1.5,-2\n1,0.25,1000\n2,3,4.125\n",
        'x,y\n"1,5",-2\n"0,25",1000\n3,"4,125"\n',
        "x|y\n" + ROWS.replace(",", "|"),
        "Experiment 3\nx y\n" + ROWS.replace(",", " "),
        "x,y,phone number\n" + ROWS.replace("\n", ",555 1234\n"),
        "x,y,note\n1.5,-2,a;b\n0.25,1000,c;d\n3,4.125,e;f\n",
        'x,y,note\n1.5,-2,a\tb\n0.25,1000,"c\td"\n3,4.125,e\n',
        "x\ty\troom\n" + ROWS.replace(",", "\t").replace("\n", "\tRoom 12\n"),
        "tag,x,y\n#a,1.5,-2\n# a comment\nb,0.25,1000\n%c,3,4.125\n",
        "x,y,state\n1.5,-2,CA\n0.25,1000,average\n3,4.125,SD\n",
        "who,x,y\na,1.5,-2\nb,0.25,1000\nTotal,3,4.125\n",
        "x,y,essay\n" + ROWS.replace("\n", "," + "w" * 200_000 + "\n"),
        "ID,x,y\n71,1.5,-2\n12,0.25,1000\n30,3,4.125\n",
        '# He said, "go\nx,y\n' + ROWS,
        "Operator,Smith\nDate,2024-05-01\nx,y\n" + ROWS,
        "Report,May\n\nx,y\n" + ROWS,
        ",x,y\nunit,cm,kg\na,1.5,-2\nb,0.25,1000\nc,3,4.125\n",
        "tag,x,y,\n#A1,1.5,-2,\nb,0.25,1000\nc,3,4.125\n",
        "plot\tx\ty\nPlot 1\t1.5\t-2\nPlot 2\t0.25\t1000\nPlot 3\t3\t4.125\n",
        '"x" "y"\n"3" 1.5 -2\n"1" 0.25 1000\n"2" 3 4.125\n',
        "sep=;\nx;y\n1,5;-2\n0,25;1000\n3;4,125\n",
        "My results, 3 of them, in full\n\nx,y\n" + ROWS,
        "My results,\nx,y\n" + ROWS,
        "Run 7 of the survey\nx y\n" + ROWS.replace(",", " "),
        'x,note,y\n1.5,"a, b\n# c",-2\n0.25,#1,1000\n3,"say ""7""",4.125\n',
        "day,x,y\n2024-01-02,1.5,-2\n2024-01-03,0.25,1000\n2024-01-04,3,4.125\n",
        "id,x,y\n2020_01,1.5,-2\n2020_02,0.25,1000\n2020_03,3,4.125\n",
    ],
    ids=lambda text: repr(text)[:50],
)
def test_with_a_header(read, text):
    table = read(text)
    assert (table.data.tolist(), table.columns) == (NUMBERS, ["x", "y"])


@pytest.mark.parametrize(
    "text, cause",
    [
        ("x,y\n" + ROWS + "1,1.2.3\n", 'line 5, column "y": "1.2.3" is not a number'),
        ("x,y\n" + ROWS * 9000 + "oops,1\n", 'line 27002, column "x": "oops"'),
        ("1,abc\n" + ROWS, 'line 1, column 2: "abc"'),
        ("x,y\n1,?\n2,?\n3,?\n4,5\n5,6\n", 'line 2, column "y": "?"'),
        ("x,y\n" + ROWS + "#DIV/0!,1\n", '"#DIV/0!" is not'),
        ("x,y\n" + ROWS + "inf,1\n", "not a finite number"),
        ("x,y\n" + ROWS + "1\n", "line 5 has 1 cell"),
        ("x,y\n" + ROWS + '"1,2\n3,4\n', "line 5: a quotation mark"),
        ("age;pay\n25;950\n31;1.200\n45;2.450\n", "thousands separator"),
        ("12.5 % 70\n14.1 % 82\n19 % 64\n1 2\n", "line 4 has 2 cell"),
        ("1,5\n2,05\n7,75\n", "decimal comma"),
        ("x,y\n1,5,2,5\n3,25,4,5\n", "decimal comma"),
        ("x;y\n1,234;2\n5,678;3\n", "thousands separator"),
        ("x;y\n1,5;2,5\n2,5;1.234\n", '"1.234" could be 1.234'),
        ("x,y\n$5,1\n$7,2\n", '"$5" is not'),
        ("x,y\n4,1.48\n#5,1.85\n6,1.7\n", "line 3 could be a comment, or a row"),
        ("#5,1.85\n4,1.48\n6,1.7\n", "line 1 could be a comment, or a row"),
        ("1.5, 2.1;\n2.5, 3.7;\n", 'because of the ";"'),
        ("[1.5, 2.1]\n[2.5, 3.7]\n", 'because of the "["'),
        ("a;1,5\nb;2,5\n", "(--delimiter ',') or ['a', '1,5'] (--delimiter ';')"),
        ("1.5,2024 01 05\n2.5,2024 01 06\n", "could be"),
        ("1,125;2,375\n3,625;4,875\n", "1.125 (--decimal ,) or, with a thousands"),
        ("who,2020,2025\na,1500,2100\nb,2600,900\n", "years (--header) or data"),
        ("a 1,2020,2025\nb 2,1500,2100\nc 7,2600,900\n", "years (--header) or data"),
        ("n,x,y\n#A1,0.5,50\n#A2,9.5,?\n#A3,9.1,80\n", 'line 3, column "y": "?"'),
        (
            "n,x,y\nAl,,\nBo,-,ND\nCy,0.5,50\nDi,9.5,81\nEd,1,2\n",
            'line 3, column "x": "-"',
        ),
        ("1 200\t3,5\n2 400\t4,5\n", "could be"),
        ("n,x,y\nAl,1.5\nBo,2,3\nCy,4,9\n", "line 2 has 2 cell"),
        ("Title\n" + ROWS, "--skip 1"),
        ("x,y\n" + ROWS + "1e999,1\n", "not a finite number"),
        ("a:b\n1:2\n", "--delimiter"),
        ("x,y\n", "no data"),
        ("", "no data"),
        ("größe,y\n1,2\n".encode("cp1252"), "--encoding"),
        ("x,y\n1,2\n".encode("utf-16"), "--encoding"),
        (b"\x93NUMPY\x01\x00broken", ".npy"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_cannot_be_read_for_sure_names_its_cause(read, text, cause):
    with pytest.raises(ValueError, match=r"t\.csv.*" + re.escape(cause)):
        read(text)


def test_missing_cells_are_nan(read):
    table = read("x,y\n1,\nNA,2\nn/a,NaN\n#N/A,3\n4,5\n")
    assert np.isnan(table.data).tolist() == [[0, 1], [1, 0], [1, 1], [1, 0], [0, 0]]


def test_whatever_is_left_out_or_guessed_is_noted(read):
    assert read("Title\n,x,who\n0,1.5,a\n,,\n1,2,b\n").notes == [
        "skipped line 1, a title",
        "skipped 1 empty row(s)",
        "left out column 1, an unnamed index",
        'left out text column(s) "who"',
    ]
    for text, note in (
        ("1,5\n2,25\n", "decimal commas"),
        ("Weight, kg\n54,3\n61,8\n", "decimal commas"),
        ("1.234;2.345\n3.456;4.567\n", "decimal point"),
        ("sample,400,450\nA,0.1,0.5\nB,0.3,0.2\n", "--header"),
        ("0,1,2\n20,54,7\n22,61,9\n", "--header"),
        ("x\n1\n\n2\n\n\n", "skipped 1 blank"),
        ("x\r1\r\r2\r", "skipped 1 blank"),
        ("n,400.5,450.5\nA,0.1,0.5\nB,0.3,0.2\n", "--header"),
        ("n,x,y\na,1.5,2\n# bad,99,98\nc,3.1,9\n", "line 3 as data"),
    ):
        assert note in read(text).notes[0]


def test_rows_that_only_look_like_headings_or_totals_are_kept(read):
    assert len(read("name,a\nAnn,\nBob,2\nCy,5\nDi,4\n")) == 4
    assert len(read("x,y\n1,10\n2,20\n3,30\n")) == 3
    assert len(read("0 1\n0.1 0.905\n0.2 0.819\n")) == 3
    assert len(read("dose,n\n10,3\n20,8\n30,12\n40,6\n100,2\n", weights="n")) == 5
    assert len(read("Ann,,\nBob,2,3\nCy,5,1\nDi,4,4\n")) == 4
    assert len(read("rating,a\ngood,1\naverage,2\naverage,7\n")) == 3


def test_names_put_the_columns_in_order(read):
    for text, columns in (
        ("b,a\n2,1\n", None),
        ("b,a\n2,1\n", [1, 2]),
        ("# b a\n2 1\n", None),
    ):
        assert read(text, columns, names=["a", "b"]).data.tolist() == [[1, 2]]


def test_a_missing_label_is_none(read):
    assert read("x,kind\n1,a\n2,N/A\n3,b\n", label="kind").labels.tolist() == [
        "a",
        None,
        "b",
    ]
    assert (
        repr(read("x,kind\n5,-1\n2,\n3,1\n", label="kind").labels.tolist())
        == "[-1, None, 1]"
    )
    with pytest.raises(ValueError, match="no row has a label"):
        read("x,kind\n5,\n2,\n", label="kind")


def test_headers_of_numbers(read):
    assert read("0,1\n1.5,2.0\n3.0,4.0\n").columns == ["0", "1"]
    assert read("land,2019,2020\na,1,2\nb,3,4\n").columns == ["2019", "2020"]
    assert read("land,2022,2021\na,1.5,2\nb,3,4\n").columns == ["2022", "2021"]
    assert read("0,1\n1,2\n3,4\n").columns is None
    assert read("400,410\n1,2\n", header=True).columns == ["400", "410"]
    assert len(read("0,1\n1.5,2.0\n", header=False)) == 2


def test_columns_are_chosen_by_name_or_number(read):
    text = "größe,n,kind,y\n1.5,2,a,oops\n2.5,3,7,4\n"
    table = read(
        text.encode("cp1252"), ["größe"], label=3, weights="N", encoding="cp1252"
    )
    assert table.data.tolist() == [[1.5], [2.5]]
    assert (table.labels.tolist(), table.weights.tolist()) == (["a", "7"], [2, 3])
    for columns, cause in (
        (["z"], 'no column "z"'),
        ([5], "1 to 4"),
        ([1, "größe"], "twice"),
    ):
        with pytest.raises(ValueError, match=cause):
            read(text, columns)


def test_npy_is_mapped_and_never_unpickled(tmp_path):
    array, path = np.arange(12, dtype="f4").reshape(3, 4), tmp_path / "a.npy"
    np.save(path, array)
    assert not read_table(path).data.flags.owndata
    table = read_table(path, label=3)
    assert (table.data == array[:, [0, 1, 3]]).all()
    assert table.labels.tolist() == [2, 6, 10]
    np.save(path, np.array([{}]), allow_pickle=True)
    with pytest.raises(ValueError, match="array of numbers"):
        read_table(path)


def test_a_clean_file_takes_under_three_times_its_array(tmp_path):
    np.savetxt(
        tmp_path / "a.csv",
        np.random.default_rng(0).normal(size=(100_000, 3)),
        "%.6f",
        ",",
    )
    tracemalloc.start()
    table = read_table(tmp_path / "a.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * table.data.nbytes


@given(st.text('0123456789.,;-e "\t\n\r#%xNA', max_size=60))
def test_any_text_gives_a_table_or_a_message(read, text):
    try:
        table = read(text)
    except ValueError as error:
        assert re.search(r"line|column|data|totals", str(error))
    else:
        assert table.data.ndim == 2
        assert table.data.size
        assert not np.isinf(table.data).any()


@pytest.mark.parametrize(
    "text, expected",
    [
        ('x,y\n"1,346.7",2\n"12,000",3\n', [[1346.7, 2], [12000, 3]]),
        ("x;y\n1.346,7;2\n12.000;3\n", [[1346.7, 2], [12000, 3]]),
        ("x;y\n1 346,7;2\n12\xa0000,0;3\n", [[1346.7, 2], [12000, 3]]),
        ("x;y\n2,5;1.234\n3,5;987\n", [[2.5, 1234], [3.5, 987]]),
        ("x;y\n1'346.7;2\n5.5;3\n", [[1346.7, 2], [5.5, 3]]),
        ("x\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("x\ty\n1 200\t3,5\n2 400\t4,5\n", [[1200, 3.5], [2400, 4.5]]),
        ("Datum;Wert\n01.01.2020;2,92\n02.01.2020;3,5\n", [[2.92], [3.5]]),
        ("who,score\nPatient 1,19\nPatient 2,25\n", [[19], [25]]),
    ],
)
def test_grouped_digits_and_decimal_commas(read, text, expected):
    assert read(text).data.tolist() == expected


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("a;1,5\nb;2,5\n", {"delimiter": ";"}, [[1.5], [2.5]]),
        ("a;1,5\nb;2,5\n", {"delimiter": ","}, [[5], [5]]),
        ("1,5\n2,05\n", {"decimal": ","}, [[1.5], [2.05]]),
        ("1,5\n2,05\n", {"delimiter": ","}, [[1, 5], [2, 5]]),
        ("1,125;2\n", {"decimal": ","}, [[1.125, 2]]),
        ("1,125;2\n", {"decimal": "."}, [[1125, 2]]),
        ("a;b\n25;1.200\n", {"decimal": ","}, [[25, 1200]]),
        ("# of rooms,price\n3,4.5\n", {"columns": "# of rooms", "header": True}, [[3]]),
        ("# x y\n3 4.5\n", {"header": True}, [[3, 4.5]]),
        ("1:2\n", {"delimiter": ":"}, [[1, 2]]),
        ("1 2\t3\n", {"delimiter": "tab"}, [[3]]),
        ('3 "runs\n9,9\n1.5,2\n', {"skip": 2}, [[1.5, 2]]),
        ("n,2020,2025\na,1500,2100\n", {"header": True}, [[1500, 2100]]),
    ],
)
def test_options_settle_what_is_ambiguous(read, text, options, expected):
    assert read(text, **options).data.tolist() == expected


@pytest.mark.parametrize("rows", [(4, 21), (4, 5), (4,)])
@pytest.mark.parametrize("second", ['"late', 'six"'])
def test_a_stray_quotation_mark_swallows_no_row(read, rows, second):
    cells = dict(zip(rows, ('"early', second)))
    lines = [f"{i / 4},{cells.get(i, 'ok')},{i % 7}\n" for i in range(1, 31)]
    with pytest.raises(ValueError, match=r"line 5\b"):
        read("x,note,y\n" + "".join(lines))


BODY = "a,1.5,20\nb,2.25,35\nc,4,11\nd,7.5,60\ne,3,14\n"


@pytest.mark.parametrize(
    "text, places",
    [
        ("n,x,y\n-,-,-\n" + BODY, "line 2"),
        ("n,x,y\n,cm,kg\n" + BODY, "line 2"),
        ("n,x,y\n" + BODY + "anything,18.25,140\n", "line 7"),
        ("n,x,y\n" + BODY + ",,\nSum,Total,140\n", "line 8"),
        ("n,x,y\n" + BODY + "All,3.65,140\n", "line 7"),
        ("n,x,y\nAll,18.25,140\n" + BODY, "line 2"),
        (
            "n,x,y\n" + BODY + "m,3.65,28\nt,18.25,140\nn,5,5\n",
            "line 7, line 8, line 9",
        ),
        ("n,x,y\n" + BODY + "m,3.65,28\ns,2.34,20.1\n", "line 7, line 8"),
        (
            "n,x,y\n"
            + BODY.replace("d,", "s,7.75,66\nd,")
            + "s,10.5,74\nt,18.25,140\n",
            "line 5, line 8, line 9",
        ),
        ("n,x,y\n" + BODY + "# f,x,y\n", None),
    ],
)
def test_units_and_totals_are_left_out_by_line(read, text, places):
    table = read(text)
    assert table.data.tolist() == read("n,x,y\n" + BODY).data.tolist()
    assert table.columns == ["x", "y"]
    assert any(f" {places}" in note for note in table.notes) == bool(places)


def test_a_total_excuses_no_other_word(read):
    with pytest.raises(ValueError, match='line 5, column "x": "oops"'):
        read("x,y\nTotal,10\n1,2\n2,3\noops,5\n")


def test_no_row_of_ordinary_data_is_taken_for_a_total(read):
    rng = np.random.default_rng(0)
    for _ in range(300):
        X = rng.normal(rng.choice([0, 5]), 2, (rng.integers(6, 30), rng.integers(2, 4)))
        text = pd.DataFrame(X.round(rng.integers(3))).to_csv(index=False, header=False)
        assert len(read(text)) == len(X)


def test_years_over_whole_numbers_are_a_header(read):
    table = read("name,2020,2025\na,31,40\nb,5,17\n")
    assert (table.columns, table.data.tolist()) == (
        ["2020", "2025"],
        [[31, 40], [5, 17]],
    )


@pytest.mark.parametrize(
    "cells, expected",
    [
        ("1.1 1.10", ["1.1", "1.10"]),
        ("01 1", ["01", "1"]),
        ("01 02", ["01", "02"]),
        ("+1 -1", [1, -1]),
        ("1.0e+00 2.0e+00", [1, 2]),
        ("9007199254740993 9007199254740992", ["9007199254740993", "9007199254740992"]),
    ],
)
def test_labels_that_differ_stay_different(read, cells, expected):
    text = "x,k\n" + "".join(f"0.5,{cell}\n" for cell in cells.split())
    assert read(text, label="k").labels.tolist() == expected


def test_a_column_that_counts_the_rows_is_left_out(read):
    text = "".join(f"{i},{i * i % 7}.5\n" for i in range(1, 21))
    assert read(text).notes == ["left out ID column(s) 1"]
    assert read(text, "1-2").shape == (20, 2)
    assert read("lipid,userId,patient_id\n1,7,3\n4,9,3\n").columns == ["lipid"]


def test_ranges_and_exclusions(read):
    text = "a,b,1-2,d\n1.5,2,3,4\n"
    assert read(text, ["2-4"], exclude="d").columns == ["b", "1-2"]
    assert read(text, "1-2").columns == ["1-2"]
    assert read(text, exclude=["a", "3-4"]).columns == ["b"]
    for bad in "3-9", "3-2":
        with pytest.raises(ValueError, match="1 to 4"):
            read(text, bad)


def test_a_wide_header_of_numbers(read):
    frame = pd.DataFrame(np.full((2, 20_000), 0.5))
    assert read(frame.to_csv(index=False)).shape == (2, 20_000)


def test_a_foot_may_hold_a_ratio_the_weights_or_only_means(read):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(9, 99, (20, 2)).round(1))
    frame.columns = ["people", "area"]
    for foot in frame.sum(), frame.mean():
        table = pd.concat([frame, foot.to_frame().T])
        if foot.people > 99:
            table = table.assign(density=table.people / table.area)
        assert len(read(table.to_csv(index=False))) == 20
    text = "x,n\n1.5,3\n2.5,8\n3.5,12\nTotal,23\n"
    assert read(text, weights="n").weights.tolist() == [3, 8, 12]
