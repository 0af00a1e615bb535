"""Checks of what users pass, which turn it into arrays and plain numbers.

Lists, NumPy arrays, data frames and Arrow tables all come in through here, so that bad
input gets one kind of error: a ValueError that names the argument and the cause. Each
function's `name` is the argument's name, for that message. Large inputs are not copied.
"""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from . import Array
from .chunks import Rows


class Positions(NamedTuple):
    """Which columns of a file were read, from 0, and how many it has."""

    columns: list[int]
    width: int


def as_numbers(values: Any, name: str) -> Array:
    """Return the values as an array of real numbers, of any shape and precision.

    A masked array keeps its mask, and pandas' missing cells become NaN.
    """
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    try:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    if array.dtype.kind in "mMV":
        raise ValueError(f"{name} must hold plain numbers, not {array.dtype}")
    if array.dtype.kind in "fiub":
        return array
    if hasattr(values, "isna"):  # pandas has its own mark for a missing cell.
        array = np.where(np.asarray(values.isna()), np.nan, array)
    columns: Any = getattr(values, "columns", ())
    for column, cells in zip(column_names(values) or columns, array.T):
        try:
            cells.astype(np.float64)
        except TypeError, ValueError:
            raise ValueError(f"{name}'s column {column!r} must hold numbers") from None
    try:
        return array.astype(np.float64)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def as_parameter(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Return a finite float64 copy of this shape. The values may omit axes of 1."""
    array = np.array(as_numbers(values, name), np.float64, order="C")
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError(f"{name} should have the shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, with no NaN or inf")
    return array.reshape(shape)


def column_names(X: Any) -> list[str] | None:
    """Return a data frame's or table's column names, or None unless all are text."""
    columns = getattr(X, "column_names", None)  # In Arrow, `columns` holds the data.
    if not isinstance(columns, list):
        columns = getattr(X, "columns", None)
    if columns is None or not all(isinstance(name, str) for name in columns):
        return None
    return list(columns)


def shaped_like(X: Any, values: Any) -> Any:
    """Return values (n, d) in the kind of container that X is, with its names."""
    names = column_names(X)
    if is_dask(X) and hasattr(X, "index"):
        from dask.dataframe import from_dask_array

        columns = list(X.columns) if X.ndim == 2 else X.name
        return from_dask_array(
            values if X.ndim == 2 else values[:, 0], columns, X.index
        )
    if hasattr(X, "iloc"):  # pandas
        if X.ndim == 1:
            return type(X)(values[:, 0], X.index, name=X.name)
        return type(X)(values, X.index, X.columns)
    if names and hasattr(X, "schema"):  # Arrow and Polars
        return getattr(X, "from_pydict", type(X))(dict(zip(names, values.T)))
    return values[:, 0] if np.ndim(X) == 1 else values


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith(("dask.array", "dask.dataframe"))


def as_matrix(X: Any, name: str = "X", lazy: bool = False) -> Any:
    """Return X as an (n, d) array that is not empty. A 1-D one becomes a column.

    If `lazy`, a Dask array stays one.
    """
    if not (lazy and is_dask(X)):
        X = as_numbers(X, name)
    if X.ndim == 1:
        X = X[:, None]
    if X.ndim != 2:
        raise ValueError(f"{name} needs a row for each point, not the shape {X.shape}")
    if 0 in X.shape:
        raise ValueError(
            f"{name} is empty: found 0 {'feature' if X.shape[0] else 'sample'}(s) "
            f"(shape={X.shape}) while a minimum of 1 is required."
        )
    return X


def as_dense(X: Any, name: str = "X", names: list[str] | None = None) -> Array:
    """Return X as a C-ordered float64 matrix, and refuse missing or infinite cells."""
    X = as_matrix(X, name)
    X = np.require(Rows(X).chunk(0, len(X)).X, np.float64, ["C", "A"])
    Rows(X, names=names, n_jobs=None).require_finite()
    return X


def as_weights(weights: Any, n: int, lazy: bool = False) -> Any:
    """Return a `sample_weight` as (n,) float64, or None. One number serves all rows.

    If `lazy`, a Dask array stays one.
    """
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(n, float(weights))
    if not (lazy and is_dask(weights)):
        numbers = np.ma.filled(as_numbers(weights, "sample_weight"), -1)
        weights = np.require(numbers, np.float64, ["C", "A"])
    if weights.shape != (n,):
        raise ValueError(f"sample_weight needs the shape ({n},), not {weights.shape}")
    low, high = float(weights.min()), float(weights.max())
    if not 0 <= low <= high < math.inf:
        row = int(np.argmin((weights >= 0) & (weights < math.inf)))
        raise ValueError(f"sample_weight, row {row}: must be finite and not negative")
    if high == 0:
        raise ValueError("sample_weight is all zero: at least one weight must be above")
    if not 1e-50 < high < 1e50:
        raise ValueError(f"sample_weight's largest value, {high:g}, needs rescaling")
    return weights


def whole_number(value: Any, name: str, least: int) -> int:
    """Return the value, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least}, not {value!r}")
    return int(value)


def not_negative(value: Any, name: str) -> float:
    """Return the value as a float, if it is finite and not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number from 0, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, choices: Any) -> Any:
    """Return the value, if it is one of the choices."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}")
    return value


def generator(random_state: Any) -> np.random.Generator:
    """Return a generator for a user's `random_state`.

    As in scikit-learn, None draws from NumPy's global state, and a RandomState is drawn
    from too, so that two fits with one of those differ.
    """
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source = np.random if random_state is None else random_state
        return np.random.default_rng(source.randint(2**31, size=4, dtype=np.int64))
    return np.random.default_rng(whole_number(random_state, "random_state", 0))
