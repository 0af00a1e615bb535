"""Gzipped text, Parquet and .xlsx; and the formats that are only named."""

import bz2
import datetime
import gzip
import io
import lzma
import pickle
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

from pyem import read_table

FRAME = pd.DataFrame(
    {
        "x": [0.1, np.nan, 1 / 3, 1e-9],
        "who": ["007", "a\nb", "#c", "=d"],
        "n": [5, 9, 2, 70],
    }
)
TEXT = FRAME.to_csv(index=False).encode()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table", **options):
        (tmp_path / name).write_bytes(content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(TEXT), id="gzip"),
        pytest.param(written(FRAME.to_parquet), id="parquet"),
        pytest.param(written(FRAME.set_axis([9, 4, 6, 1]).to_parquet), id="indexed"),
        pytest.param(
            written(lambda f: FRAME.replace("=d", "d").to_excel(f)), id="xlsx"
        ),
    ],
)
def test_every_format_gives_the_same_table(read, content):
    table = read(content, keep="who")
    np.testing.assert_array_equal(table.data, FRAME[["x", "n"]])
    assert (table.columns, table.kept[0][1][:3]) == (["x", "n"], ["007", "a\nb", "#c"])
    assert read(content, label="n").labels.tolist() == [5, 9, 2, 70]


@pytest.mark.parametrize("name", ["t.xz", "t.gz", "t.bz2", "t.xlsx", "t.npy"])
def test_the_content_decides_and_not_the_name(read, name):
    assert read(b"1.5,2\n3,4\n", name).data.tolist() == [[1.5, 2], [3, 4]]
    assert read(gzip.compress(b"1.5,2\n3,4\n"), name).data.tolist() == [
        [1.5, 2],
        [3, 4],
    ]


def test_a_sheet_is_chosen_by_name_or_number(read):
    day = datetime.date(2024, 1, 2)
    rows = [
        ["Results"],
        [],
        ["day", "x", "y"],
        [day, 1.125, 2],
        [day, 2.25, 7],
        [day, 1.5, 1],
        [None, 4.875, 10],
    ]
    content = workbook(notes=[["a"], [1]], data=rows)
    assert "--sheet" in read(content).notes[0]
    for sheet in "data", 2:
        table = read(content, sheet=sheet)
        assert table.data.tolist() == [[1.125, 2], [2.25, 7], [1.5, 1]]
        assert "left out line 7: totals" in " ".join(table.notes)
    assert read(workbook(a=[["x"], [1.125], ["2,5"]]), decimal=",").data.tolist() == [
        [1.125],
        [2.5],
    ]
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'notes', 'data'"):
        read(content, sheet="x")
    with pytest.raises(ValueError, match=r'line 3, column "x": "#DIV/0!"'):
        read(workbook(a=[["x"], [1.5], ["#DIV/0!"], [2]]))


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"% iris\n@RELATION iris\n@DATA\n1,2\n", "Weka"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"\.xls\)"),
        (written(lambda f: scipy.io.savemat(f, {"a": 1})), "MATLAB"),
        (written(lambda f: np.savez(f, a=1)), r"\.npz"),
        (written(FRAME.to_feather), "Feather"),
        (pickle.dumps(FRAME), "pickle"),
        (lzma.compress(TEXT), "xz"),
        (bz2.compress(TEXT), "bzip2"),
        (gzip.compress(TEXT)[:-12], "damaged gzip"),
        (written(FRAME.to_parquet)[:-20], "not readable as a Parquet"),
        (written(FRAME.assign(x=np.inf).to_parquet), "row 1.*not a finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "module, content",
    [("pyarrow", written(FRAME.to_parquet)), ("openpyxl", workbook(a=[[1]]))],
    ids=["parquet", "xlsx"],
)
def test_without_the_extra_the_message_says_what_to_install(
    read, monkeypatch, module, content
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[files\].*pip install {module}"):
        read(content)
