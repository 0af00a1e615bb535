"""Saving fitted estimators as JSON, and loading them again.

Unlike a pickle, a model file can be loaded without running any code from it. Each
estimator converts itself to and from a dictionary, called its document, with the help
of `estimator.documents`. This module adds the format's name and version, handles the
file, and picks the class to load. docs/files.md describes the format.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..bayesian import BayesianGaussianMixture
from ..classifier import MixtureClassifier
from ..estimator import documents
from ..mixture import GaussianMixture
from ..perceptron import Perceptron
from .writing import AnyPath, replacing

Model = GaussianMixture | BayesianGaussianMixture | Perceptron | MixtureClassifier


def save(model: Model, path: AnyPath) -> None:
    """Write a fitted estimator. An existing file is replaced whole, or not at all."""
    text = dumps(model)
    with replacing(path) as file:
        file.write(text)


def dumps(model: Model) -> str:
    """Return the text of a fitted estimator's model file, with a line for each key.

    Raises TypeError if `model` is not a pyem estimator, and ValueError if its labels or
    parameters cannot be written as JSON.
    """
    if not isinstance(model, Model):
        raise TypeError(
            f"cannot save a {type(model).__name__}: it is no pyem estimator"
        )
    document = {"format": "pyem", "version": documents.VERSION} | model.to_document()
    if isinstance(model, Perceptron | MixtureClassifier):
        # This raises an error for labels that `loads` would refuse.
        documents.classes(model.classes_.tolist())
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, default=_jsonable, allow_nan=False)}"
        for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(path: AnyPath) -> Model:
    """Read the estimator that `save` wrote. It predicts bit for bit as that one did.

    Raises ValueError if the file is not a model file, or is damaged.
    """
    return loads(Path(path).read_bytes(), os.fspath(path))


def loads(content: bytes, name: str) -> Model:
    """Return the estimator that the content of a model file describes.

    `name` stands for the file in messages. Raises ValueError if the content is not a
    model file, is damaged, or has a version that this release cannot read.
    """
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is not a model file, or is damaged: {error}"
        ) from None
    if not isinstance(document, dict) or document.get("format") != "pyem":
        raise ValueError(f'{name} is not a model file: it lacks "format": "pyem"')
    documents.check_version(document, name)
    try:
        other_classes = BayesianGaussianMixture, Perceptron, MixtureClassifier
        estimator_class = next(
            (cls for cls in other_classes if document["estimator"] == cls.KIND),
            GaussianMixture,
        )
        return estimator_class.from_document(document)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def _jsonable(value: Any) -> Any:
    """Convert a value that the json module cannot write into one that it can.

    An estimator inside another becomes its document, and a random generator becomes
    null. Raises ValueError for a value of an unknown type.
    """
    if isinstance(value, Model):
        return value.to_document()
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    raise ValueError(
        f"cannot save {value!r}: labels and parameters must be text or numbers"
    )
