"""Model files: JSON, as docs/files.md describes. Loading one runs no code."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..classifier import MixtureClassifier
from ..estimator.parameters import checked_weights
from ..mixture import GaussianMixture
from ..perceptron import Perceptron
from ..rows.arrays import as_parameter
from .writing import AnyPath, replacing

VERSION = 1
Model = GaussianMixture | Perceptron | MixtureClassifier
Document = dict[str, Any]

# What a fit found out, beside its parameters: each name, and its type or its items'.
_REPORTS: dict[str, dict[str, Any]] = {
    "GaussianMixture": {
        "log_likelihood": float,
        "converged": bool,
        "n_iter": int,
        "lower_bound": float,
        "lower_bounds": [float],
        "collapsed": [int],
        "redundant_columns": [int],
    },
    "Perceptron": {
        "converged": bool,
        "n_iter": int,
        "mistakes": [int],
        "errors": [int],
    },
    "MixtureClassifier": {},
}


def save(model: Model, path: AnyPath) -> None:
    """Write a fitted estimator. An existing file is replaced whole, or not at all."""
    text = dumps(model)
    with replacing(path) as file:
        file.write(text)


def dumps(model: Model) -> str:
    document = {"format": "pyem", "version": VERSION} | _encode(model)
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
    version = document.get("version")
    if type(version) is not int or version != VERSION:
        advice = ": upgrade pyem" if type(version) is int and version > VERSION else ""
        raise ValueError(
            f"{name} has format version {version!r}, "
            f"and this pyem reads {VERSION}{advice}"
        )
    try:
        return _decode(document)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    raise ValueError(
        f"cannot save {value!r}: labels and parameters must be text or numbers"
    )


def _encode(model: Model) -> Document:
    if not isinstance(model, Model):
        raise TypeError(
            f"cannot save a {type(model).__name__}: it is no pyem estimator"
        )
    model._require_fitted()
    params = model.get_params()
    fitted: Document
    if isinstance(model, GaussianMixture):
        params |= {
            "n_components": model._mixture.k,
            "covariance_type": model._mixture.form.name,
        }
        kind, fitted = (
            "GaussianMixture",
            {
                "covariance_type": model._mixture.form.name,
                "weights": model.weights_,
                "means": model.means_,
                "covariances": model.covariances_,
            },
        )
    elif isinstance(model, Perceptron):
        kind, fitted = (
            "Perceptron",
            {
                "classes": model.classes_,
                "coef": model.coef_,
                "intercept": model.intercept_,
            },
        )
    else:
        if isinstance(params["n_components"], Mapping | range):  # JSON has neither.
            params["n_components"] = [len(m.weights_) for m in model.mixtures_]
        kind, fitted = (
            "MixtureClassifier",
            {
                "classes": model.classes_,
                "class_priors": model.class_priors_,
                "mixtures": [_encode(mixture) for mixture in model.mixtures_],
                "perceptron": model.perceptron_ and _encode(model.perceptron_),
            },
        )
    if "classes" in fitted:
        _classes(fitted["classes"].tolist())
    report = {n: vars(model)[f"{n}_"] for n in _REPORTS[kind] if f"{n}_" in vars(model)}
    columns = getattr(model, "feature_names_in_", None)
    return {
        "estimator": kind,
        "columns": columns,
        **fitted,
        "params": params,
        "report": report,
    }


def _decode(document: Document, expected: str | None = None) -> Any:
    kind = document["estimator"]
    if kind not in _DECODERS or expected not in (None, kind):
        raise ValueError(f"the estimator cannot be {kind!r}")
    model = _DECODERS[kind](document)
    columns, d = document["columns"], model.n_features_in_
    if columns is not None and not (_is(columns, [str]) and len(columns) == d):
        raise ValueError(f"columns must be {d} names, or null")
    model._remember_columns(d, columns)
    for name, value in dict(document["report"]).items():
        if name not in _REPORTS[kind] or not _is(value, _REPORTS[kind][name]):
            raise ValueError(f"the report's {name} cannot be {value!r}")
        setattr(model, f"{name}_", value)
    return model


def _is(value: Any, kind: Any) -> bool:
    if isinstance(kind, list):
        return type(value) is list and all(_is(item, kind[0]) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def _numbers(document: Document, name: str) -> Any:
    array = np.array(document[name], dtype=object)
    if not _is(array.ravel().tolist(), [float]):
        raise ValueError(f"{name} must be numbers, in rows of equal length")
    return array.astype(float)


def _classes(labels: Any) -> Any:
    if not any(_is(labels, [kind]) for kind in (str, bool, float)):
        raise ValueError(
            "the class labels must be all text, all numbers or all booleans"
        )
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise ValueError("there must be two or more classes, all different")
    return np.array(labels)


def _mixture(document: Document) -> GaussianMixture:
    parts = (_numbers(document, name) for name in ("weights", "means", "covariances"))
    model = GaussianMixture.from_parameters(*parts, document["covariance_type"])  # type: ignore[call-arg]
    model.set_params(**document["params"])
    if (model.n_components, model.covariance_type) != (
        model._mixture.k,
        model._mixture.form.name,
    ):
        raise ValueError("its params do not match its components")
    if isinstance(model.fixed, list):
        model.fixed = tuple(model.fixed)
    return model


def _perceptron(document: Document) -> Perceptron:
    model = Perceptron().set_params(**document["params"])
    model.classes_, coef = _classes(document["classes"]), _numbers(document, "coef")
    units = 1 if len(model.classes_) == 2 else len(model.classes_)
    if coef.ndim != 2 or not coef.size:
        raise ValueError("coef must have a row of weights for each unit")
    model.n_features_in_ = coef.shape[1]
    model.coef_ = as_parameter(coef, "coef", (units, model.n_features_in_))
    model.intercept_ = as_parameter(
        _numbers(document, "intercept"), "intercept", (units,)
    )
    return model


def _classifier(document: Document) -> MixtureClassifier:
    model = MixtureClassifier().set_params(**document["params"])
    classes = model.classes_ = _classes(document["classes"])
    priors = _numbers(document, "class_priors")
    model.class_priors_ = checked_weights(priors, "class_priors", len(classes))
    model.mixtures_ = [
        _decode(part, "GaussianMixture") for part in document["mixtures"]
    ]
    kinds = {(m.n_features_in_, m._mixture.form) for m in model.mixtures_}
    if len(model.mixtures_) != len(classes) or len(kinds) != 1:
        raise ValueError("each class needs a mixture, all of one type and dimension")
    model.n_features_in_, model.perceptron_ = model.mixtures_[0].n_features_in_, None
    if (model.rule == "perceptron") != (document["perceptron"] is not None):
        raise ValueError('a perceptron goes with rule "perceptron", and only with it')
    if document["perceptron"] is not None:
        unit = model.perceptron_ = _decode(document["perceptron"], "Perceptron")
        inputs = sum(len(m.weights_) for m in model.mixtures_)
        if unit.n_features_in_ != inputs or unit.classes_.tolist() != classes.tolist():
            raise ValueError("the perceptron does not match the mixtures")
    return model


_DECODERS: dict[str, Any] = dict(zip(_REPORTS, (_mixture, _perceptron, _classifier)))
