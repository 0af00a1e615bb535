"""The handout's perceptron as an estimator."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from . import _kernel
from ._kernel import Trained
from .display import MOST_COLUMNS, Summary, outcome, progress_bar
from .errors import ConvergenceWarning, warn
from .estimator import documents
from .estimator.documents import Document
from .estimator.labels import Classifier, all_labels, classes_of
from .estimator.perceptron_scaling import Scaling
from .estimator.perceptron_training import AVERAGED, SEARCH, Lesson, Patience
from .rows import Array, arrays
from .rows.threads import side_by_side, thread_count


class Perceptron(Classifier):
    """A linear threshold unit, or one against the rest for each of several classes.

    It trains on standardised columns, so their origins and units do not matter, and
    keeps the average of the weights over all steps. If it finds weights that make no
    errors, the result makes none. Training stops after an epoch with no mistakes.

    With `shuffle=False` and a `max_iter`, it is `reference.train_perceptron` on the
    columns as they are, and keeps the epoch that ended with the fewest errors.

    Parameters
    ----------
    max_iter : int or None
        Epochs. None takes 20. If those do not separate the classes and the data is
        small, it looks for longer on whitened columns.
    shuffle : bool
        Shuffle the rows once. Rows sorted by class train badly.
    random_state : int, Generator, RandomState or None
    fit_intercept : bool
    eta0 : float
        The size of a correction. From zero weights, it only scales the result.
    class_weight : None, "balanced" or a dict
        Like `sample_weight`, it scales each row's corrections.
    tol, n_iter_no_change : float or None, int
        Stop after so many epochs that raise the best accuracy by under `tol`.
    early_stopping, validation_fraction : bool, float
        Measure that accuracy on this share of each class, which is held out.
    warm_start : bool
        Start from the last fit.
    verbose : int
        Show a progress bar.
    n_jobs : int or None
        Threads, for several classes. It changes no result.

    Attributes
    ----------
    coef_, intercept_ : arrays with a row for each unit
        The weights, and minus the threshold. With two classes, one unit is positive
        for `classes_[1]`.
    mistakes_, errors_ : lists with a count for each epoch, summed over the units
        Made during the epoch, and made by the weights that it ended with.
    classes_, converged_, n_iter_, n_features_in_, feature_names_in_
    """

    KIND = "Perceptron"
    FIELDS = "classes_", "coef_", "intercept_", "_progress"
    REPORTS: ClassVar[dict[str, Any]] = {
        "converged": bool,
        "n_iter": int,
        "mistakes": [int],
        "errors": [int],
    }

    # For `partial_fit`: the columns' scaling, and the units that are still learning.
    _progress: tuple[Scaling, Array] | None = None

    def __init__(
        self,
        *,
        max_iter: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
        fit_intercept: bool = True,
        eta0: float = 1.0,
        class_weight: Any = None,
        tol: float | None = None,
        n_iter_no_change: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.eta0 = eta0
        self.class_weight = class_weight
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs

    def summary(self) -> Summary:
        rows = [["for class", *self.column_names()[:MOST_COLUMNS], "intercept"]]
        classes = self.classes_[-len(self.coef_) :]
        for name, weights, intercept in zip(classes, self.coef_, self.intercept_):
            numbers = *weights[:MOST_COLUMNS], intercept
            rows.append([str(name), *(f"{number:.4g}" for number in numbers)])
        title = f"A perceptron with {self.n_features_in_} input(s)."
        if hasattr(self, "converged_"):
            title += f" {outcome(self.converged_, self.n_iter_, 'epoch')}"
        return Summary(title, rows)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.train(X, y, sample_weight)
        if not (self.converged_ or self.early_stopping or self.tol is not None):
            kept = "best epoch's" if self._is_textbook() else "average"
            warn(
                f"no epoch of {self.n_iter_} was free of mistakes, so the classes may "
                f"not be linearly separable; keeping the {kept} weights",
                ConvergenceWarning,
            )
        return self

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`fit`, with no warning where the classes overlap."""
        rng, patience = arrays.generator(self.random_state), self._patience()
        lesson, labels = self._lesson(X, y, sample_weight, rng)
        classes, (n, d) = classes_of(labels), lesson.X.shape
        self._check_class_weight(classes)
        signs, start, scaling = _signs(labels, classes), None, None
        epochs = AVERAGED
        if self.max_iter is not None:
            epochs = arrays.whole_number(self.max_iter, "max_iter", 1)
        if (
            arrays.one_of(self.warm_start, "warm_start", (True, False))
            and self.__sklearn_is_fitted__()
        ):
            self.check_columns(X, d)
            start = self._units(classes)
        if not self._is_textbook():
            scaling = Scaling.take_over(lesson.X, lesson.bias)
            start = None if start is None else scaling.into(start)
        held = patience.held_out(labels, rng) if patience else None
        by_itself = self.max_iter is None and not patience and start is None
        longer = SEARCH // (len(signs) * n * (d + 4) ** 2) * by_itself

        def train(u: int) -> Trained:
            own = replace(
                lesson, signs=signs[u], start=None if start is None else start[u]
            )
            own = patience.watching(own, held) if patience else own
            if scaling is None:
                run = own.run(epochs)
                return run._replace(average=run.best)
            return own.averaged(
                epochs,
                longer,
                copy.deepcopy(rng) if self.shuffle and by_itself else None,
            )

        runs = self._each(train, len(signs), n * d * epochs)
        units = np.array([run.average for run in runs])
        self._keep(X, classes, scaling.out_of(units) if scaling else units, runs)
        self._progress = scaling and (scaling, units)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """One epoch on one more batch. The first needs `classes`, if it lacks any."""
        if self.class_weight == "balanced" or self.early_stopping:
            raise ValueError(
                'partial_fit does not go with class_weight="balanced" or early_stopping'
            )
        lesson, labels = self._lesson(
            X, y, sample_weight, arrays.generator(self.random_state)
        )
        fitted, d = self.__sklearn_is_fitted__(), lesson.X.shape[1]
        if fitted:
            self.check_columns(X, d)
        classes = (
            (self.classes_ if fitted else classes_of(labels))
            if classes is None
            else classes_of(np.asarray(classes))
        )
        for label in labels[~np.isin(labels, classes)][:1].tolist():
            raise ValueError(
                f"{label!r} is not one of {classes.tolist()}: give them all "
                "as classes= in the first call"
            )
        self._check_class_weight(classes)
        signs, scaling = _signs(labels, classes), None
        last = average = (
            self._units(classes) if fitted else np.zeros((len(signs), d + 1))
        )
        if not self._is_textbook():
            before, live = self._progress or (None, None)
            scaling = Scaling.joined(before, lesson.X, lesson.bias)
            average = (before or scaling).into(average)
            last = average if live is None else live
        runs = [
            replace(lesson, signs=own, start=unit).run(1)
            for own, unit in zip(signs, last)
        ]
        units = last = np.array([run.last for run in runs])
        if scaling:  # As in a mixture, a batch counts as twice its share of the rows.
            share = 2 * len(labels) / (scaling.rows + len(labels))
            units = scaling.out_of(
                (1 - share) * average + share * np.array([run.average for run in runs])
            )
        self._keep(X, classes, units, runs)
        self._progress = scaling and (scaling, last)
        return self

    def decision_function(self, X: Any) -> Array:
        """Each row's net input: one number with two classes, else one for each."""
        self._require_fitted()
        inputs = arrays.as_dense(X, names=arrays.column_names(X))
        self.check_columns(X, inputs.shape[1])
        units = np.ascontiguousarray(np.c_[self.coef_, -self.intercept_], np.float64)
        net = [_kernel.net_inputs(inputs, unit) for unit in units]
        return net[0] if len(net) == 1 else np.column_stack(net)

    def predict(self, X: Any) -> Array:
        net = self.decision_function(X)
        return self.classes_[(net > 0).astype(int) if net.ndim == 1 else net.argmax(1)]

    def _is_textbook(self) -> bool:
        return self.max_iter is not None and not self.shuffle

    def _lesson(
        self, X: Any, y: Any, sample_weight: Any, rng: np.random.Generator
    ) -> tuple[Lesson, Array]:
        """The rows that count, in training order and ours to scale; their labels."""
        inputs = arrays.as_dense(X, names=arrays.column_names(X))
        labels, n = all_labels(y, len(inputs)), len(inputs)
        weights = self._weights(labels, arrays.as_weights(sample_weight, n))
        order = np.arange(n) if weights is None else np.flatnonzero(weights)
        if arrays.one_of(self.shuffle, "shuffle", (True, False)):
            order = order[rng.permutation(len(order))]
        if not (self._is_textbook() and len(order) == n):
            inputs, labels = inputs.take(order, axis=0), labels.take(order)
        if not arrays.not_negative(self.eta0, "eta0"):
            raise ValueError("eta0 must be above 0")
        bias = arrays.one_of(self.fit_intercept, "fit_intercept", (True, False))
        return Lesson(
            inputs, labels, None if weights is None else weights[order], bool(bias)
        ), labels

    def _weights(self, labels: Array, weights: Array | None) -> Array | None:
        if (by_class := self.class_weight) is None:
            return weights
        classes, places = np.unique(labels, return_inverse=True)
        if isinstance(by_class, Mapping):
            factors = np.array(
                [
                    arrays.not_negative(by_class.get(c, 1), "class_weight")
                    for c in classes.tolist()
                ]
            )
        else:
            arrays.one_of(by_class, "class_weight, if not a dict,", (None, "balanced"))
            totals = np.bincount(places, weights)
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        return arrays.as_weights(
            factors[places] * (1 if weights is None else weights), len(labels)
        )

    def _patience(self) -> Patience | None:
        early = arrays.one_of(self.early_stopping, "early_stopping", (True, False))
        share = arrays.not_negative(self.validation_fraction, "validation_fraction")
        if not 0 < share < 1:
            raise ValueError("validation_fraction must be between 0 and 1")
        epochs = arrays.whole_number(self.n_iter_no_change, "n_iter_no_change", 1)
        if self.tol is None and not early:
            return None
        return Patience(
            arrays.not_negative(self.tol or 0, "tol"), epochs, share * early
        )

    def _units(self, classes: Array) -> Array:
        if classes.tolist() != self.classes_.tolist():
            raise ValueError(
                "to go on, the classes must be the last fit's: "
                f"{self.classes_.tolist()}"
            )
        return np.c_[self.coef_, -self.intercept_] / self.eta0

    def _each(
        self, train: Callable[[int], Trained], count: int, work: int
    ) -> list[Trained]:
        threads = thread_count(self.n_jobs) if work > 10**6 else 1
        with progress_bar(bool(self.verbose), "unit", count) as tick:
            return side_by_side(lambda u: tick(train(u)), range(count), threads)

    def _check_class_weight(self, classes: Array) -> None:
        if isinstance(self.class_weight, Mapping):
            names, keys = set(classes.tolist()), self.class_weight.keys()
            # A fold of the data may lack a class, but then the others all have weights.
            if keys - names and names - keys:
                raise ValueError(
                    f"class_weight names {list(keys - names)}, but the "
                    f"classes are {classes.tolist()}"
                )

    def _keep(self, X: Any, classes: Array, units: Array, runs: list[Trained]) -> None:
        self.coef_, self.intercept_ = (
            self.eta0 * units[:, :-1],
            -self.eta0 * units[:, -1],
        )
        self.mistakes_ = _totals([run.mistakes for run in runs])
        self.errors_ = _totals([run.errors for run in runs])
        self.classes_, self.n_iter_ = classes, len(self.mistakes_)
        self.converged_ = all(run.mistakes[-1] == 0 for run in runs)
        self._remember_columns(units.shape[1] - 1, X)

    def _fields(self, params: Document) -> Document:
        if isinstance(params["class_weight"], Mapping):  # JSON's keys are all text.
            params["class_weight"] = [
                params["class_weight"].get(c, 1) for c in self.classes_.tolist()
            ]
        fields = super()._fields(params)
        if self._progress:
            scaling, last = self._progress
            fields["progress"] = {
                "rows": scaling.rows,
                "centre": scaling.centre,
                "sigmas": scaling.sigmas,
                "units": last,
            }
        return fields

    def _check_params(self) -> None:
        if isinstance(self.class_weight, list):
            self.class_weight = dict(
                zip(self.classes_.tolist(), self.class_weight, strict=True)
            )

    def _restore(self, document: Document) -> None:
        self.classes_ = documents.classes(document["classes"])
        coef, intercept = (
            documents.numbers(document, n) for n in ("coef", "intercept")
        )
        units = 1 if len(self.classes_) == 2 else len(self.classes_)
        if coef.ndim != 2 or not coef.size:
            raise ValueError("coef must have a row of weights for each unit")
        self.n_features_in_ = coef.shape[1]
        self.coef_ = arrays.as_parameter(coef, "coef", (units, self.n_features_in_))
        self.intercept_ = arrays.as_parameter(intercept, "intercept", (units,))
        if "progress" in document:
            d, parts = self.n_features_in_, document["progress"]
            shapes = {"centre": (d,), "sigmas": (d,), "units": (units, d + 1)}
            centre, sigmas, last = (
                arrays.as_parameter(documents.numbers(parts, name), name, shape)
                for name, shape in shapes.items()
            )
            self._progress = (
                Scaling(arrays.whole_number(parts["rows"], "rows", 1), centre, sigmas),
                last,
            )


def _totals(counts: list[list[int]]) -> list[int]:
    return list(map(sum, zip_longest(*counts, fillvalue=0)))


def _signs(labels: Array, classes: Array) -> list[Array]:
    """For each unit, +1 in the rows of its class and -1 in the others."""
    positives = classes[1:] if len(classes) == 2 else classes
    return [(labels == c).view(np.int8) * np.int8(2) - np.int8(1) for c in positives]
