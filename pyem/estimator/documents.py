"""Reads and checks the parts of a saved model.

A "document" is a fitted model as a dictionary, in the format that docs/files.md
describes. `protocol.Estimator` writes and opens documents, and each estimator reads its
own keys with the functions here. A document from a JSON file holds lists, which may
have been damaged or edited, so they are checked. A document from a pickle holds NumPy
arrays, which are taken as they are.
"""

from typing import Any

import numpy as np

from ..rows import Array
from ..rows.arrays import Positions

VERSION = 1  # of the format. It is the only version that this release reads.
Document = dict[str, Any]


def check_version(document: Document, name: str) -> None:
    """Raise ValueError unless the document has the version that this pyem reads.

    `name` is what the message calls the document, such as its file's name.
    """
    version = document.get("version")
    if type(version) is not int or version != VERSION:
        advice = ": upgrade pyem" if type(version) is int and version > VERSION else ""
        raise ValueError(
            f"{name} has format version {version!r}, "
            f"and this pyem reads {VERSION}{advice}"
        )


def has_type(value: Any, kind: Any) -> bool:
    """Whether `value` is of exactly the type `kind`, so that a bool is no int.

    An int does count as a float, since JSON may write either. A `kind` such as `[int]`
    means a list whose items all have that type.
    """
    if isinstance(kind, list):
        return type(value) is list and all(has_type(item, kind[0]) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def numbers(document: Document, name: str) -> Array:
    """Return `document[name]` as an array, of whatever shape it has.

    Raises ValueError if its lists are ragged or hold anything but numbers.
    """
    if isinstance(document[name], np.ndarray):
        return document[name]
    array = np.array(document[name], dtype=object)
    if not has_type(array.ravel().tolist(), [float]):
        raise ValueError(f"{name} must be numbers, in rows of equal length")
    return array.astype(float)


def column_positions(document: Document, d: int) -> Positions | None:
    """Return which `d` columns of its file the model was fitted on, if that is saved.

    A document counts columns from 1, and the result counts them from 0. Raises
    ValueError unless they are `d` different columns within the file's width.
    """
    if (positions := document.get("positions")) is None:
        return None
    columns, width = positions["columns"], positions["of"]
    if not (
        has_type(columns, [int])
        and has_type(width, int)
        and len({*columns}) == len(columns) == d
    ):
        raise ValueError(f"positions must be {d} different whole numbers")
    if not 1 <= min(columns) <= max(columns) <= width:
        raise ValueError(f"positions must be from 1 to {width}")
    return Positions([column - 1 for column in columns], width)


def classes(labels: Any) -> Array:
    """Return a document's class labels as an array.

    Raises ValueError unless a list has two or more labels, all different, and all text,
    all numbers or all booleans.
    """
    if isinstance(labels, np.ndarray):
        return labels
    if not any(has_type(labels, [kind]) for kind in (str, bool, float)):
        raise ValueError(
            "the class labels must be all text, all numbers or all booleans"
        )
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise ValueError("there must be two or more classes, all different")
    return np.array(labels)
