"""Checks class labels, and holds the base class of the two classifiers.

`Perceptron` and `MixtureClassifier` take labels of any one type, in a list, an array or
a pandas column. The functions here turn those into an array, find which labels are
missing, and list the classes. `MixtureClassifier` can learn from unlabelled rows, so it
calls `known_labels`. The perceptron cannot, so it calls `all_labels`.
"""

from typing import Any

import numpy as np

from ..errors import DataConversionWarning, warn
from ..rows import Array
from ..rows.arrays import as_weights
from .protocol import Estimator


class Classifier(Estimator):
    """An estimator that predicts one of its `classes_` for each row.

    A subclass supplies `predict`, and gets `score` and scikit-learn's tags from here.
    """

    classes_: Array

    def predict(self, X: Any) -> Array:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of the rows X, (n, d), whose label in y is predicted.

        Rows with a missing label are left out. `sample_weight`, (n,), weights the rest.
        """
        predicted = self.predict(X)
        labels, known = known_labels(y, len(predicted))
        weights = as_weights(sample_weight, len(known))
        if weights is not None:
            weights = weights[known]
        return float(np.average(predicted[known] == labels, weights=weights))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        tags.target_tags.required = True
        return tags


def known_labels(y: Any, n: int) -> tuple[Array, Array]:
    """Return the labels that are not missing, and a mask, (n,), of their rows.

    `y` has a label for each of `n` rows. A label is missing if it is None, NaN, pandas'
    NA, empty text or masked. A column, (n, 1), is accepted with a warning. Raises
    ValueError for any other shape, or if every label is missing.
    """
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
        # NaN does not equal itself. With pandas' NA, c == c gives NA, which cannot be
        # used as a bool, so the comparison's text is tested.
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
        # Only the missing labels made this an array of objects, so give it a real type.
        labels = np.array(labels.tolist())
    return labels, known


def all_labels(y: Any, n: int) -> Array:
    """Return the labels, (n,), as `known_labels` does, but refuse any missing one."""
    labels, known = known_labels(y, n)
    if len(labels) < n:
        raise ValueError(f"y has a missing label, such as NaN, in row {known.argmin()}")
    return labels


def classes_of(labels: Array) -> Array:
    """Return the distinct labels, sorted.

    Raises ValueError if there are fewer than two, if their types cannot be compared, if
    one is infinite, or if they look like measurements: more than two floats, not all
    whole.
    """
    try:
        # Two classes can be found by comparison, which saves sorting all the labels.
        others = labels.compress(labels != labels[:1])
        at_most_two = (others == others[:1]).all()
        candidates = np.append(labels[:1], others[:1]) if at_most_two else labels
        classes = np.unique(candidates)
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
