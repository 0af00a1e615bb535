"""scikit-learn's estimator protocol, without importing scikit-learn."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np

from .._kernel import Array
from ..errors import DataConversionWarning, NotFittedError, compatible, warn
from ..rows.arrays import as_matrix, as_weights, column_names, is_dask, whole_number
from ..rows.chunks import Rows


def as_rows(X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> Rows:
    if isinstance(X, Rows):
        return X
    if n_jobs is not None and whole_number(n_jobs, "n_jobs", -1024) == 0:
        raise ValueError("n_jobs must not be 0")
    if is_dask(X):
        from ..rows.dask import DaskRows

        return DaskRows.of(X, sample_weight)
    matrix = as_matrix(X)
    weights = as_weights(sample_weight, len(matrix))
    return Rows(matrix, weights, column_names(X), n_jobs)


class Estimator:
    n_features_in_: int
    feature_names_in_: Array

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self._defaults():
            raise ValueError(
                f"Invalid parameter {name!r} for {type(self).__name__}. "
                f"Valid parameters are: {list(self._defaults())}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._defaults()[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """Tells scikit-learn that `sample_weight` is wanted where it is accepted."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name in ("fit", "fit_predict", "score"):
            method: Callable[..., Any] = getattr(self, name, lambda: None)
            if "sample_weight" in inspect.signature(method).parameters:
                getattr(request, name).add_request(param="sample_weight", alias=True)
        return request

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet: call fit first"
            )

    def _remember_columns(self, d: int, names: list[str] | None) -> None:
        self.n_features_in_ = d
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _rows_like_fit(
        self, X: Any, n_jobs: int | None, sample_weight: Any = None
    ) -> Rows:
        rows = as_rows(X, sample_weight, n_jobs)
        self._check_columns(X, rows.d)
        return rows

    def _check_columns(self, X: Any, d: int) -> None:
        names = column_names(X)
        fitted = list(getattr(self, "feature_names_in_", ())) if names else None
        if fitted and names != fitted:
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                f"Expected {fitted}, but got {names}"
            )
        if d != self.n_features_in_:
            hint = ". Reshape your data: one point is [[x, y]]" if d == 1 else ""
            raise ValueError(
                f"X has {d} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input{hint}"
            )


class Classifier(Estimator):
    classes_: Array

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
        raise ValueError("y has missing labels, or labels of mixed types") from None
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y contains NaN or inf")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, and not a set of classes"
        )
    if len(classes) < 2:
        raise ValueError("y has only one class, and a classifier needs two or more")
    return classes, labels
