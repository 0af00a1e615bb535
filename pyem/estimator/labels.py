"""Class labels, and what the classifiers share."""

from typing import Any

import numpy as np

from ..errors import DataConversionWarning, warn
from ..rows import Array
from ..rows.arrays import as_weights
from .protocol import Estimator


class Classifier(Estimator):
    classes_: Array
    _estimator_type = "classifier"  # How scikit-learn before 1.6 knows one.

    def predict(self, X: Any) -> Array:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labelled rows that are classified correctly."""
        predicted = self.predict(X)
        labels, known = known_labels(y, len(predicted))
        weights = as_weights(sample_weight, len(known))
        right = predicted[known] == labels
        return float(
            np.average(right, weights=None if weights is None else weights[known])
        )

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags


def known_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The labels that are not missing, and a mark for each row that has one."""
    if y is None:
        raise ValueError(
            "a classifier requires y to be passed, but the target y is None"
        )
    labels = np.asarray(y)
    if labels.shape == (n, 1):
        message = "A column-vector y was passed when a 1d array was expected"
        warn(message, DataConversionWarning)
    elif labels.shape != (n,):
        raise ValueError(f"y needs a label for each of {n} rows, not {labels.shape}")
    # NumPy turns a NaN among text into "nan", so look at what was passed.
    if labels.dtype.kind == "O" or (labels.dtype.kind in "US" and labels is not y):
        cells = np.asarray(y, object).ravel().tolist()
        known = np.array(
            [c is not None and str(c == c) == "True" and c != "" for c in cells]
        )
    elif labels.dtype.kind == "U":
        known = labels != ""
    else:
        known = ~np.isnan(labels) if labels.dtype.kind == "f" else np.ones(n, bool)
    known, labels = known.reshape(n), labels.reshape(n)
    if np.ma.is_masked(y):
        known &= ~y.mask.reshape(n)
    if known.all():
        return labels, known
    if not known.any():
        raise ValueError("y has no labels: every one is missing, or NaN")
    labels = labels[known]
    if labels.dtype.kind == "O" and len({*map(type, labels)}) == 1:
        labels = np.array(labels.tolist())  # Only the gaps made them objects.
    return labels, known


def all_labels(y: Any, n: int) -> Array:
    labels, known = known_labels(y, n)
    if len(labels) < n:
        raise ValueError(f"y has a missing label, such as NaN, in row {known.argmin()}")
    return labels


def classes_of(labels: Array) -> Array:
    """Sorted."""
    try:  # With two classes, skip the sort.
        others = labels.compress(labels != labels[:1])
        two = (others == others[:1]).all()
        classes = np.unique(np.append(labels[:1], others[:1]) if two else labels)
    except TypeError:
        raise ValueError("y has labels of mixed types") from None
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y contains inf, which is no class")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, and not a set of classes"
        )
    if len(classes) < 2:
        raise ValueError("y has only one class, and a classifier needs two or more")
    return classes
