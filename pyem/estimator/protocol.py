"""The base class of every estimator: scikit-learn's protocol, saving, and columns.

scikit-learn's pipelines, searches and `clone` accept any object that has certain
methods, such as `get_params` and `set_params`. `Estimator` supplies them without
depending on scikit-learn, which is imported only inside the methods for its tags and
its metadata routing.

`Estimator` also converts a fitted model to and from a "document": a dictionary in the
format that docs/files.md describes, which both JSON files and pickles hold. `documents`
has the checks for reading one. Lastly, it remembers the columns that a model was fitted
on, so that it can refuse data with other columns.
"""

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
from .documents import VERSION, Document, check_version, column_positions, has_type


def as_rows(X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> Rows:
    """Wrap a user's data, (n, d), and weights, (n,), as the `Rows` that a fit reads.

    X may be array-like, a data frame or a Dask array. If it is a `Rows` already, it is
    returned as it is, and the other arguments are ignored.
    """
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
    """What all of pyem's estimators have in common.

    A subclass's constructor stores each argument under its own name, as scikit-learn
    requires, and every argument has a default. The model counts as fitted once it has
    `n_features_in_`. To be saved, a subclass sets `KIND`, `FIELDS` and `REPORTS` and
    supplies `_restore`; it may also extend `_fields` and `_check_params`.
    """

    n_features_in_: int
    feature_names_in_: Array
    # Where the columns were in their file, if the model was fitted on a table.
    column_positions_: Positions

    # The estimator's name in a document.
    KIND: ClassVar[str]
    # The attributes that `_fields` saves and `_restore` sets again.
    FIELDS: ClassVar[tuple[str, ...]]
    # What else a fit found, for the document's "report": each attribute's name less its
    # final underscore, and its type as `documents.has_type` takes it.
    REPORTS: ClassVar[dict[str, Any]]

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        """Return the constructor's parameters, each with its default value."""
        parameters = inspect.signature(cls).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name. `deep` has no effect."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters, and return the model.

        Raises ValueError for an unknown name. The values are not checked here.
        """
        if unknown := params.keys() - self._defaults():
            name = next(iter(unknown))
            raise ValueError(
                f"Invalid parameter {name!r} for {type(self).__name__}. "
                f"Valid parameters are: {list(self._defaults())}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        """Show the constructor's call, with only the parameters that were changed."""
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._defaults()[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def summary(self) -> Summary:
        """Return the fitted model as a small table, to print."""
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        """Give Jupyter the summary of a fitted model. None makes it use `repr`."""
        return self.summary().html() if self.__sklearn_is_fitted__() else None

    def column_names(self) -> list[str]:
        """Return the fitted columns' names, or default names if the data had none."""
        self._require_fitted()
        names = getattr(self, "feature_names_in_", None)
        return default_names(self.n_features_in_) if names is None else list(names)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which extra arguments to pass on to each method.

        By default `sample_weight` is requested, and `labels` and `classes` are left
        undecided. `set_fit_request` and its like change that.
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        # scikit-learn's `clone` copies an attribute of exactly this name.
        if "_metadata_request" in vars(self):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "fit_predict", "score"):
            for name in self._metadata_names(method):
                alias = True if name == "sample_weight" else None
                getattr(request, method).add_request(param=name, alias=alias)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Choose what scikit-learn passes to `fit`, as in `sample_weight=False`."""
        return self._set_request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Choose what scikit-learn passes to `partial_fit`; see `set_fit_request`."""
        return self._set_request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Choose what scikit-learn passes to `score`; see `set_fit_request`."""
        return self._set_request("score", aliases)

    def _metadata_names(self, method: str) -> list[str]:
        """Return the arguments of `method` that scikit-learn can route, if any."""
        function: Callable[..., Any] = getattr(self, method, lambda: None)
        return [
            name
            for name in inspect.signature(function).parameters
            if name in ("sample_weight", "labels", "classes")
        ]

    def _set_request(self, method: str, aliases: dict[str, Any]) -> Self:
        """Record the requests for `method`. An unknown name raises TypeError."""
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in self._metadata_names(method):
                raise TypeError(f"{method} takes no metadata named {name!r}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self

    def to_document(self) -> Document:
        """Return the fitted model as a dictionary, as docs/files.md describes it.

        Its arrays are still NumPy's, and it has no "format" or "version": whoever
        writes the file adds those. Raises NotFittedError before a fit.
        """
        self._require_fitted()
        params = self.get_params()
        attributes = vars(self)
        positions = None
        if in_file := attributes.get("column_positions_"):
            from_one = [column + 1 for column in in_file.columns]
            positions = {"columns": from_one, "of": in_file.width}
        return {
            "estimator": self.KIND,
            "columns": getattr(self, "feature_names_in_", None),
            "positions": positions,
            **self._fields(params),
            "params": params,
            "report": {
                name: attributes[f"{name}_"]
                for name in self.REPORTS
                if f"{name}_" in attributes
            },
        }

    @classmethod
    def from_document(cls, document: Document | Self) -> Self:
        """Return the fitted model that a document describes.

        Raises ValueError if the document is another estimator's, or if its parts are
        inconsistent. A missing key raises KeyError.
        """
        # In a pickle, a model within another model has already been unpickled.
        if isinstance(document, Estimator):
            return document
        if document["estimator"] != cls.KIND:
            raise ValueError(f"the estimator cannot be {document['estimator']!r}")
        model = cls().set_params(**document["params"])
        model._restore(document)
        model._check_params()
        columns = document["columns"]
        d = model.n_features_in_
        if columns is not None and not (has_type(columns, [str]) and len(columns) == d):
            raise ValueError(f"columns must be {d} names, or null")
        positions = column_positions(document, d)
        model._remember_columns(
            d, SimpleNamespace(columns=columns, positions=positions)
        )
        for name, value in dict(document["report"]).items():
            if name not in cls.REPORTS or not has_type(value, cls.REPORTS[name]):
                raise ValueError(f"the report's {name} cannot be {value!r}")
            setattr(model, f"{name}_", value)
        return model

    def __getstate__(self) -> Document:
        """Return what to pickle: the model's document, and its other attributes.

        The attributes in `FIELDS` travel only in the document, so the pickle does not
        name the inner classes that hold them.
        """
        fitted = self.__sklearn_is_fitted__()
        document = self.to_document() if fitted else {}
        rest = {
            name: value
            for name, value in vars(self).items()
            if not (fitted and name in self.FIELDS)
        }
        rest.pop("column_positions_", None)
        return {"format": "pyem", "version": VERSION, **document, "attributes": rest}

    def __setstate__(self, state: Document) -> None:
        """Restore a pickled model. A parameter that the pickle lacks gets its default.

        Raises ValueError if the pickle has another version of the format.
        """
        if state.get("format") != "pyem":  # Release 0.1.0 pickled only attributes.
            vars(self).update(self._defaults() | state)
            return
        check_version(state, "this pickle")
        if "estimator" in state:
            self._restore(state)
            if positions := column_positions(state, self.n_features_in_):
                self.column_positions_ = positions
        vars(self).update(self._defaults() | state["attributes"])

    def _fields(self, params: Document) -> Document:
        """Return the keys that this kind of estimator adds to a document.

        By default they are the public attributes in `FIELDS`, less the final
        underscore. A subclass may also change `params` in place, to the form in which
        they are saved.
        """
        return {
            name.removesuffix("_"): getattr(self, name)
            for name in self.FIELDS
            if name[0] != "_"
        }

    def _restore(self, document: Document) -> None:
        """Set the attributes in `FIELDS`, and `n_features_in_`, from a document."""
        raise NotImplementedError

    def _check_params(self) -> None:
        """Reconcile a document's parameters with its fitted parts, after `_restore`.

        A subclass raises ValueError here if the two do not go together.
        """

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet: call fit first"
            )

    def _remember_columns(self, d: int, X: Any) -> None:
        """Record that the fit had `d` columns, with any names and positions X has.

        This marks the model as fitted, and forgets an earlier fit's columns.
        """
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
        """Return X as `Rows`, after checking that it has the fitted columns."""
        rows = as_rows(X, sample_weight, n_jobs)
        self.check_columns(X, rows.d)
        return rows

    def check_columns(self, X: Any, d: int) -> None:
        """Raise ValueError unless X, which has `d` columns, has the fitted columns.

        Names are compared only if both X and the fit have them.
        """
        names = column_names(X)
        fitted_names = list(getattr(self, "feature_names_in_", ())) if names else None
        if fitted_names and names != fitted_names:
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                f"Expected {fitted_names}, but got {names}"
            )
        if d != self.n_features_in_:
            hint = ". Reshape your data: one point is [[x, y]]" if d == 1 else ""
            raise ValueError(
                f"X has {d} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input{hint}"
            )
