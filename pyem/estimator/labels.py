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
        """The share of rows that are classified correctly."""
        predicted = self.predict(X)
        right = predicted == _flat_labels(y, len(predicted))
        return float(np.average(right, weights=as_weights(sample_weight, len(right))))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags


def _flat_labels(y: Any, n: int) -> Array:
    if y is None:
        raise ValueError(
            "a classifier requires y to be passed, but the target y is None"
        )
    labels = np.asarray(y)
    if labels.shape == (n, 1):
        message = "A column-vector y was passed when a 1d array was expected"
        warn(message, DataConversionWarning)
        labels = labels[:, 0]
    if labels.shape != (n,):
        raise ValueError(f"y needs a label for each of {n} rows, not {labels.shape}")
    # NumPy turns a NaN among text into "nan", so look at what was passed.
    if labels.dtype.kind == "O" or (labels.dtype.kind in "US" and labels is not y):
        for row, label in enumerate(np.asarray(y, object).ravel().tolist()):
            if label is None or str(label == label) != "True":
                raise ValueError(f"y has a missing label, {label}, in row {row}")
    return labels


def classes_of(y: Any, n: int) -> tuple[Array, Array]:
    """The sorted classes, and y as an array."""
    labels = _flat_labels(y, n)
    try:
        others = labels.compress(
            labels != labels[0]
        )  # With two classes, skip the sort.
        two = (others == others[:1]).all()
        classes = np.unique(np.append(labels[:1], others[:1]) if two else labels)
    except TypeError:
        raise ValueError("y has labels of mixed types") from None
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y has a missing label, NaN, or contains inf")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, and not a set of classes"
        )
    if len(classes) < 2:
        raise ValueError("y has only one class, and a classifier needs two or more")
    return classes, labels
