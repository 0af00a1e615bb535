"""Model files: JSON, as docs/files.md describes. Loading one runs no code."""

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
    if not isinstance(model, Model):
        raise TypeError(
            f"cannot save a {type(model).__name__}: it is no pyem estimator"
        )
    document = {"format": "pyem", "version": documents.VERSION} | model.to_document()
    if isinstance(model, Perceptron | MixtureClassifier):
        documents.classes(model.classes_.tolist())
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, default=_plain, allow_nan=False)}"
        for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(path: AnyPath) -> Model:
    """Read what `save` wrote. The model predicts bit for bit as the saved one did."""
    return loads(Path(path).read_bytes(), os.fspath(path))


def loads(content: bytes, name: str) -> Model:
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
        kinds = BayesianGaussianMixture, Perceptron, MixtureClassifier
        kind = next(
            (k for k in kinds if document["estimator"] == k.KIND), GaussianMixture
        )
        return kind.from_document(document)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def _plain(value: Any) -> Any:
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
