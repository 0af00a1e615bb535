"""Reading .npy and Parquet files, whose cells already have types.

These formats have no delimiter, header or decimal mark to guess, so they go straight to
the `Cells` that `reader` chooses columns from. A .npy file is mapped and not loaded, so
it may be larger than memory.
"""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from ...rows import Array
from ...rows.arrays import as_matrix
from .cells import Cells
from .formats import import_optional, reading_as

# A function that takes a table's column names (or None) and its width, and returns the
# numbers of the columns that are needed as text too.
ChooseText = Callable[[list[str] | None, int], Collection[int]]


def read_npy(path: Path, choose_text: ChooseText, piped: bool) -> Cells:
    """Map a .npy file of shape (n, d) or (n,) as a read-only table with no names.

    `piped` says that `path` is a temporary copy of a pipe, which will soon be deleted.
    Raises ValueError unless the file holds a non-empty array of numbers.
    """
    with reading_as("a .npy array of numbers"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if piped and array.size:
            # Windows cannot delete the pipe's temporary file while it is mapped.
            array = mapped_copy(np.atleast_1d(array))
    data = as_matrix(array, "the array")
    texts = {
        a: data[:, a].astype(str).tolist() for a in choose_text(None, data.shape[1])
    }
    return Cells(data, texts=texts)


def mapped_copy(data: Array, columns: Any = ...) -> Array:
    """Return a read-only copy of `data[:, columns]` that is held on disk.

    The copy is mapped from a temporary file with no name, which lasts as long as the
    array does. It is filled about a million cells at a time, to use little memory.
    """
    first_row = data[:1, columns]
    with tempfile.TemporaryFile() as file:
        copy = np.memmap(
            file, data.dtype, "w+", shape=(len(data), *first_row.shape[1:])
        )
    step = max(1, 2**20 // first_row.size)
    for start in range(0, len(data), step):
        copy[start : start + step] = data[start : start + step, columns]
    copy.flags.writeable = False
    return np.asarray(copy)


def read_parquet(path: Path, choose_text: ChooseText) -> Cells:
    """Read a Parquet file into memory, with pyarrow.

    Integer, floating-point and decimal columns are numbers, and all others are text.
    Raises ValueError if the file is damaged or has no rows.
    """
    arrow = import_optional("pyarrow", "a Parquet file")
    parquet = import_optional("pyarrow.parquet", "a Parquet file")
    with reading_as("a Parquet file"):
        table = parquet.ParquetFile(path).read()
    # pandas stores an unnamed index in the last columns. Move it to the front and give
    # it no name, so that the table looks as it would in a CSV file from pandas.
    is_index = [name.startswith("__index_level_") for name in table.column_names]
    table = table.select(sorted(range(len(is_index)), key=lambda a: not is_index[a]))
    names = [""] * sum(is_index) + table.column_names[sum(is_index) :]
    if not table.num_rows:
        raise ValueError("there is no data in it")
    cells = Cells(np.full(table.shape, np.nan), names)
    type_tests = arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_decimal
    as_text = choose_text(names, len(names))
    for a, column in enumerate(table.columns):
        if any(is_numeric(column.type) for is_numeric in type_tests):
            numbers = column.cast("float64", safe=False).to_numpy()
            cells.data[:, a] = numbers
            infinite_rows = np.flatnonzero(np.isinf(numbers))
            if len(infinite_rows):
                row = int(infinite_rows[0])
                cells.bad_cells[a] = [(row, str(numbers[row]))]
        else:
            cells.text_columns.add(a)
            cells.bad_cells[a] = [(0, str(column[0]))]
        if a in as_text:
            cells.texts[a] = ["" if v is None else str(v) for v in column.to_pylist()]
    return cells
