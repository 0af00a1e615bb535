"""Tables whose cells have types: .npy and Parquet."""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from ...rows import Array
from ...rows.arrays import as_matrix
from .cells import Cells
from .formats import library, unreadable

# The columns needed as text, given the names and the width.
Wanted = Callable[[list[str] | None, int], Collection[int]]


def read_npy(path: Path, wanted: Wanted, piped: bool) -> Cells:
    with unreadable("a .npy array of numbers"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        # Windows cannot delete a pipe's copy while it is mapped.
        array = mapped_copy(np.atleast_1d(array)) if piped and array.size else array
    data = as_matrix(array, "the array")
    texts = {a: data[:, a].astype(str).tolist() for a in wanted(None, data.shape[1])}
    return Cells(data, texts=texts)


def mapped_copy(data: Array, columns: Any = ...) -> Array:
    """In a file with no name, which lasts as long as the array does."""
    first = data[:1, columns]
    with tempfile.TemporaryFile() as file:
        copy = np.memmap(file, data.dtype, "w+", shape=(len(data), *first.shape[1:]))
    for start in range(0, len(data), step := max(1, 2**20 // first.size)):
        copy[start : start + step] = data[start : start + step, columns]
    copy.flags.writeable = False
    return np.asarray(copy)


def read_parquet(path: Path, wanted: Wanted) -> Cells:
    arrow, parquet = (
        library(m, "a Parquet file") for m in ("pyarrow", "pyarrow.parquet")
    )
    with unreadable("a Parquet file"):
        table = parquet.ParquetFile(path).read()
    # pandas stores its index last. Here it comes first, and has no name, as in its CSV.
    indexed = [name.startswith("__index_level_") for name in table.column_names]
    table = table.select(sorted(range(len(indexed)), key=lambda a: not indexed[a]))
    names = [""] * sum(indexed) + table.column_names[sum(indexed) :]
    if not table.num_rows:
        raise ValueError("there is no data in it")
    cells = Cells(np.full(table.shape, np.nan), names)
    kinds = arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_decimal
    as_text = wanted(names, len(names))
    for a, column in enumerate(table.columns):
        if any(is_kind(column.type) for is_kind in kinds):
            numbers = cells.data[:, a] = column.cast("float64", safe=False).to_numpy()
            for row in np.flatnonzero(np.isinf(numbers))[:1].tolist():
                cells.faults[a] = [(row, str(numbers[row]))]
        else:
            cells.worded.add(a)
            cells.faults[a] = [(0, str(column[0]))]
        if a in as_text:
            cells.texts[a] = ["" if v is None else str(v) for v in column.to_pylist()]
    return cells
