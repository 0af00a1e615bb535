"""Reading the parts of a model's document, whose format docs/files.md describes.

From JSON, a document holds lists, which are checked. From a pickle it holds arrays.
"""

from typing import Any

import numpy as np

from ..rows import Array
from ..rows.arrays import Positions

VERSION = 1
Document = dict[str, Any]


def check_version(document: Document, name: str) -> None:
    version = document.get("version")
    if type(version) is not int or version != VERSION:
        advice = ": upgrade pyem" if type(version) is int and version > VERSION else ""
        raise ValueError(
            f"{name} has format version {version!r}, "
            f"and this pyem reads {VERSION}{advice}"
        )


def is_a(value: Any, kind: Any) -> bool:
    """`kind` is a type, or a list that holds the type of a list's items."""
    if isinstance(kind, list):
        return type(value) is list and all(is_a(item, kind[0]) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def numbers(document: Document, name: str) -> Array:
    if isinstance(document[name], np.ndarray):
        return document[name]
    array = np.array(document[name], dtype=object)
    if not is_a(array.ravel().tolist(), [float]):
        raise ValueError(f"{name} must be numbers, in rows of equal length")
    return array.astype(float)


def positions_in(document: Document, d: int) -> Positions | None:
    if (found := document.get("positions")) is None:
        return None
    columns, width = found["columns"], found["of"]
    if not (
        is_a(columns, [int])
        and is_a(width, int)
        and len({*columns}) == len(columns) == d
    ):
        raise ValueError(f"positions must be {d} different whole numbers")
    if not 1 <= min(columns) <= max(columns) <= width:
        raise ValueError(f"positions must be from 1 to {width}")
    return Positions([a - 1 for a in columns], width)


def classes(labels: Any) -> Array:
    if isinstance(labels, np.ndarray):
        return labels
    if not any(is_a(labels, [kind]) for kind in (str, bool, float)):
        raise ValueError(
            "the class labels must be all text, all numbers or all booleans"
        )
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise ValueError("there must be two or more classes, all different")
    return np.array(labels)
