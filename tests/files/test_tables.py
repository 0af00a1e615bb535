import csv
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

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
        "sep=;\nx;y\n1,5;-2\n0,25;1000\n3;4,125\n",
        "My results, 3 of them, in full\n\nx,y\n" + ROWS,
        "My results,\nx,y\n" + ROWS,
        "Run 7 of the survey\nx y\n" + ROWS.replace(",", " "),
        'x,note,y\n1.5,"a, b\n# c",-2\n0.25,#1,1000\n3,"say ""7""",4.125\n',
        "day,x,y\n2024-01-02,1.5,-2\n2024-01-03,0.25,1000\n2024-01-04,3,4.125\n",
        "id,x,y\n2020_01,1.5,-2\n2020_02,0.25,1000\n2020_03,3,4.125\n",
    ],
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
        ("x,y\ncm,kg\n" + ROWS, "row of units"),
        ("x,y\n-,kg\n" + ROWS, "row of units"),
        ("x,y\n(1/s),\n" + ROWS, "row of units"),
        ("who,x,y\na,1,2\nb,3,5\nTotal,4,7\n", 'line 4: "Total" marks a row of totals'),
        ("x,y\n" + ROWS * 2 + "9.5,2004.25\n", "totals"),
        ("who,x\nTotal (n=3),6\na,1\nb,2\nc,3\n", 'line 2: "Total (n=3)"'),
        ("who,x\na,1\nb,3\nMean,2\nMin,1\nMax,3\nN,2\n", 'line 4: "Mean"'),
        ("x,y\n" + ROWS * 2 + "9.5,2004.25\n1.58,334\n", "row 7 holds the totals"),
        ("age;pay\n25;950\n31;1.200\n45;2.450\n", "thousands separator"),
        ("12.5 % 70\n14.1 % 82\n19 % 64\n1 2\n", "line 4 has 2 cell"),
        ("Experiment 3\nx y\n1 2\n3 4\n5 6\n", "title"),
        ("x\n1,5\n2,25\n0,75\n", "decimal comma"),
        ("1,5\n2,05\n7,75\n", "decimal comma"),
        ("x,y\n1,5,2,5\n3,25,4,5\n", "decimal comma"),
        ("x;y\n1,234;2\n5,678;3\n", "thousands separator"),
        ("x;y\n1,5;2,5\n2,5;1.234\n", '"1.234" is not'),
        ("x,y\n$5,1\n$7,2\n", '"$5" is not'),
        ("who,x\na,1\n#2,5\nc,3\n", "line 3 could be a comment"),
        ("a|b\n1|2\n", "no column holds numbers"),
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
    ):
        assert note in read(text).notes[0]


def test_rows_that_only_look_like_headings_or_totals_are_kept(read):
    assert len(read("name,a\nAnn,\nBob,2\nCy,5\nDi,4\n")) == 4
    assert len(read("Ann,,\nBob,2,3\nCy,5,1\nDi,4,4\n")) == 4
    assert len(read("rating,a\ngood,1\naverage,2\naverage,7\n")) == 3


def test_names_put_the_columns_in_order(read):
    for text, columns in (
        ("b,a\n2,1\n", None),
        ("b,a\n2,1\n", [1, 2]),
        ("# b a\n2 1\n", None),
    ):
        assert read(text, columns, names=["a", "b"]).data.tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="row 2 has no label"):
        read("x,kind\n1,a\n2,N/A\n3,b\n", label="kind")


def test_headers_of_numbers(read):
    assert read("0,1\n1.5,2.0\n3.0,4.0\n").columns == ["0", "1"]
    assert read("land,2019,2020\na,1,2\nb,3,4\n").columns == ["2019", "2020"]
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


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 4), st.integers(1, 4)),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from(",;\t "),
    st.booleans(),
    st.booleans(),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(
        st.text("abé ,;\"'", min_size=1).map(lambda s: f"x{s}z"), min_size=4, max_size=4
    ),
)
def test_reads_back_what_pandas_writes(
    read, data, separator, header, index, quoting, newline, names
):
    frame = pd.DataFrame(
        data, columns=[" ".join(n.split()) for n in names[: data.shape[1]]]
    )
    index = index and header and separator != " "
    text = frame.to_csv(
        sep=separator,
        header=header,
        index=index,
        quoting=quoting,
        lineterminator=newline,
    )
    table = read(text)
    np.testing.assert_array_equal(table.data, data, strict=True)
    assert table.columns == (list(frame) if header else None)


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
