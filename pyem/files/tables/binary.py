"""Tables whose cells have types: .npy and Parquet."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from ...rows.arrays import as_matrix
from .cells import Cells
from .formats import library, unreadable

Wanted = Callable[
    [list[str] | None, int], Collection[int]
]  # the columns needed as text


def read_npy(path: Path, wanted: Wanted) -> Cells:
    with unreadable("a .npy array of numbers"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    data = as_matrix(array, "the array")
    texts = {a: data[:, a].astype(str).tolist() for a in wanted(None, data.shape[1])}
    return Cells(data, texts=texts)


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
