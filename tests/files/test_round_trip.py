"""The reader's two promises: no line vanishes, and what a writer wrote comes back."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyem import read_table

THOROUGH = settings(max_examples=10 * settings().max_examples)
# Digits stand only between letters. Next to a separator, they would be another table's.
TEXT = st.lists(
    st.sampled_from([*'  ,;\t|""\'#%\n', "\r\n", "é", "w", "w7w"]), max_size=6
).map("".join)
WORDS = st.tuples(TEXT, TEXT).map("x".join)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(
    [0.0, 1.0, -2.5, 0.125, 31.25, 1.125, 1500.0]
)


class Written(NamedTuple):
    text: str
    numbers: np.ndarray
    names: list[str] | None
    delimiter: str
    decimal: str


@st.composite
def written(draw):
    n, d = draw(st.integers(1, 5)), draw(st.integers(1, 3))
    delimiter, header = draw(st.sampled_from(",;\t| ")), draw(st.booleans())
    writer = draw(st.sampled_from(["csv", "pandas", "savetxt"]))
    decimal = draw(st.sampled_from(".,")) if writer != "savetxt" else "."
    numbers = np.reshape(
        draw(st.lists(NUMBERS, min_size=n * d, max_size=n * d)), (n, d)
    )
    if writer != "savetxt" and d > 1 and n > 2 and draw(st.booleans()):
        numbers[draw(st.integers(0, n - 1)), draw(st.integers(0, d - 1))] = np.nan
    columns = [(f"c_{a}w", numbers[:, a]) for a in range(d)]
    out, newline = io.StringIO(), draw(st.sampled_from(["\n", "\r\n"]))
    if writer == "savetxt":
        names = [name for name, _ in columns]
        options = {"header": delimiter.join(names) * header, "newline": newline}
        options["comments"] = draw(st.sampled_from(["", "# "]))
        np.savetxt(out, numbers, delimiter=delimiter, **options)
        return Written(
            out.getvalue(), numbers, names if header else None, delimiter, "."
        )

    columns = [(name + draw(TEXT) + "z", values) for name, values in columns]
    names = [" ".join(name.split()) for name, _ in columns]
    for i in range(draw(st.integers(0, 2))):
        cells = draw(st.lists(WORDS, min_size=n, max_size=n))
        columns.insert(
            draw(st.integers(0, len(columns))), (f"t{i}{draw(WORDS)}", cells)
        )
    quoting = draw(
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    )
    frame, options = (
        pd.DataFrame(dict(columns)),
        {"quoting": quoting, "lineterminator": newline},
    )
    if writer == "pandas":
        index = header and draw(st.booleans())
        frame.to_csv(
            out, sep=delimiter, decimal=decimal, header=header, index=index, **options
        )
    else:

        def cell(value):
            if isinstance(value, str) or (decimal == "." and value == value):
                return value
            return repr(value).replace(".", decimal).replace("nan", "")

        rows = [list(frame)] * header + [
            list(map(cell, r)) for r in frame.itertuples(False)
        ]
        csv.writer(out, delimiter=delimiter, **options).writerows(rows)
    return Written(
        out.getvalue(), numbers, names if header else None, delimiter, decimal
    )


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(text, **options):
        path.write_bytes(text.encode())
        return read_table(path, **options)

    return read


def is_number(cell):
    return bool(re.fullmatch(r"\s*-?\d+([.,]\d+)?(e[+-]\d+)?\s*", cell))


def has_two_readings(file):
    """Its commas could group thousands, or another separator gives numbers too."""
    cells = [repr(abs(x)) for x in file.numbers.ravel().tolist() if "." in repr(x)]
    if file.decimal == "," and (
        file.numbers.shape[1] == 1
        or all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in cells)
    ):
        return True
    # A tab beside spaces could be part of a cell, or of a run of white space.
    for other in ",;\t| ".replace(file.delimiter, "") + " " * ("\t" in file.text):
        text = io.StringIO(
            file.text.replace("\t", " ") if other == " " else file.text, ""
        )
        rows = list(csv.reader(text, delimiter=other, skipinitialspace=True))
        numbers = [sum(map(is_number, column)) for column in zip(*rows)]
        if any(2 * count >= len(file.numbers) for count in numbers):
            return True
    return False


@THOROUGH
@given(written())
def test_what_a_writer_wrote_comes_back(read, file):
    try:
        table = read(file.text)
        # 3,14 alone on a line is the one doubt that gets a note, and not an error.
        doubt = next((note for note in table.notes if "--decimal" in note), None)
    except ValueError as error:
        doubt = str(error)
        assert len(re.findall(r"\(--de", doubt)) == 2
    if file.decimal == "," and re.match(
        r"[^,\n]*,[^,\n]*\n(-?\d+,\d\S*\s+)+$", file.text
    ):
        doubt = "This is also, byte for byte, an ordinary table of two columns."
    if doubt and (file.decimal == "," or "could be" in doubt):
        assert has_two_readings(file)
        table = read(file.text, delimiter=file.delimiter, decimal=file.decimal)
    np.testing.assert_array_equal(table.data, file.numbers, strict=True)
    assert table.columns == file.names


LINES = {
    "row": "{0}.5,{0}",
    "row, with an empty cell": "{0}.5,",
    "blank": " ",
    "comment": "# about {0}, or so",
    "marked row": "#{0}.5,{0}",
    "row in a comment": "# {0}.5,{0}",
    "words": "n{0},kg",
    "title": "Table {0}",
    "short": "{0}.5",
    "opening": '{0}.5,"{0}',
    "closing": '{0}.5,{0}"',
}


@THOROUGH
@given(
    st.lists(st.sampled_from([*LINES, *["row"] * 8]), min_size=1, max_size=12),
    st.booleans(),
)
def test_every_line_is_accounted_for(read, kinds, header):
    kinds = [*kinds, "row", "row"]
    lines = ["x,y"] * header + [
        LINES[kind].format(100 + i) for i, kind in enumerate(kinds)
    ]
    try:
        table = read("\n".join(lines), keep="all")
    except ValueError as error:
        assert re.search(r"lines? \d|no data|no column", str(error))
        return
    shown = [
        *(table.columns or ()),
        *(c for name, cells in table.kept for c in (name, *cells)),
    ]
    named = set(map(int, re.findall(r"(?:lines?|to) (\d+)", " ".join(table.notes))))
    for i, kind in enumerate(kinds):
        if kind not in ("blank", "comment") and i + header + 1 not in named:
            assert any(str(100 + i) in cell for cell in shown), lines[i + header]
    assert len(table) >= kinds.count("row")
