"""scikit-learn's estimator protocol, without importing scikit-learn."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from ..display import Summary, default_names
from ..errors import NotFittedError, compatible
from ..rows import Array
from ..rows.arrays import (
    Positions,
    as_matrix,
    as_weights,
    column_names,
    is_dask,
    whole_number,
)
from ..rows.chunks import Rows
from .documents import VERSION, Document, check_version, is_a, positions_in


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
    column_positions_: Positions  # in the file, if it was fitted on a table

    KIND: ClassVar[str]  # its name in a document
    FIELDS: ClassVar[tuple[str, ...]]  # the attributes that `_fields` stands for
    REPORTS: ClassVar[dict[str, Any]]  # what else a fit found: each name, and its type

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

    def summary(self) -> Summary:
        """The fitted model as a small table, to print."""
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        return self.summary().html() if self.__sklearn_is_fitted__() else None

    def column_names(self) -> list[str]:
        self._require_fitted()
        names = getattr(self, "feature_names_in_", None)
        return default_names(self.n_features_in_) if names is None else list(names)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """Tells scikit-learn what is wanted. By default that is `sample_weight`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in vars(self):  # scikit-learn's clones keep this one.
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "fit_predict", "score"):
            for name in self._metadata(method):
                getattr(request, method).add_request(
                    param=name, alias=name == "sample_weight" or None
                )
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Which metadata scikit-learn should pass, as in `sample_weight=False`."""
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        return self._request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        return self._request("score", aliases)

    def _metadata(self, method: str) -> list[str]:
        function: Callable[..., Any] = getattr(self, method, lambda: None)
        return [
            name
            for name in inspect.signature(function).parameters
            if name in ("sample_weight", "labels", "classes")
        ]

    def _request(self, method: str, aliases: dict[str, Any]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in self._metadata(method):
                raise TypeError(f"{method} takes no metadata named {name!r}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self

    def to_document(self) -> Document:
        """The fitted model, in the format that docs/files.md describes."""
        self._require_fitted()
        params, facts = self.get_params(), vars(self)
        positions = facts.get("column_positions_")
        return {
            "estimator": self.KIND,
            "columns": getattr(self, "feature_names_in_", None),
            "positions": positions
            and {"columns": [a + 1 for a in positions.columns], "of": positions.width},
            **self._fields(params),
            "params": params,
            "report": {n: facts[f"{n}_"] for n in self.REPORTS if f"{n}_" in facts},
        }

    @classmethod
    def from_document(cls, document: Document | Self) -> Self:
        # In a pickle, inner models open themselves.
        if isinstance(document, Estimator):
            return document
        if document["estimator"] != cls.KIND:
            raise ValueError(f"the estimator cannot be {document['estimator']!r}")
        model = cls().set_params(**document["params"])
        model._restore(document)
        model._check_params()
        columns, d = document["columns"], model.n_features_in_
        if columns is not None and not (is_a(columns, [str]) and len(columns) == d):
            raise ValueError(f"columns must be {d} names, or null")
        positions = positions_in(document, d)
        model._remember_columns(
            d, SimpleNamespace(columns=columns, positions=positions)
        )
        for name, value in dict(document["report"]).items():
            if name not in cls.REPORTS or not is_a(value, cls.REPORTS[name]):
                raise ValueError(f"the report's {name} cannot be {value!r}")
            setattr(model, f"{name}_", value)
        return model

    def __getstate__(self) -> Document:
        """The model's document, and the attributes that it has no exact place for."""
        fitted = self.__sklearn_is_fitted__()
        document = self.to_document() if fitted else {}
        rest = {
            n: v for n, v in vars(self).items() if not (fitted and n in self.FIELDS)
        }
        rest.pop("column_positions_", None)
        return {"format": "pyem", "version": VERSION, **document, "attributes": rest}

    def __setstate__(self, state: Document) -> None:
        if state.get("format") != "pyem":  # Release 0.1.0 pickled only attributes.
            vars(self).update(self._defaults() | state)
            return
        check_version(state, "this pickle")
        if "estimator" in state:
            self._restore(state)
            if positions := positions_in(state, self.n_features_in_):
                self.column_positions_ = positions
        vars(self).update(self._defaults() | state["attributes"])

    def _fields(self, params: Document) -> Document:
        """Its own keys in a document. It may bring `params` into line with them."""
        return {
            name.removesuffix("_"): getattr(self, name)
            for name in self.FIELDS
            if name[0] != "_"
        }

    def _restore(self, document: Document) -> None:
        raise NotImplementedError

    def _check_params(self) -> None:
        """Refuse a file whose params do not go with its fitted parts."""

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet: call fit first"
            )

    def _remember_columns(self, d: int, X: Any) -> None:
        self.n_features_in_ = d
        vars(self).pop("feature_names_in_", None)
        vars(self).pop("column_positions_", None)
        if (names := column_names(X)) is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        if isinstance(positions := getattr(X, "positions", None), Positions):
            self.column_positions_ = positions

    def _rows_like_fit(
        self, X: Any, n_jobs: int | None, sample_weight: Any = None
    ) -> Rows:
        rows = as_rows(X, sample_weight, n_jobs)
        self.check_columns(X, rows.d)
        return rows

    def check_columns(self, X: Any, d: int) -> None:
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
