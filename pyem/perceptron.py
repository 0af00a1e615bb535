"""The perceptron, as a classifier with scikit-learn's interface.

A linear threshold unit guesses +1 for a row x if weights . x - threshold > 0, and
otherwise -1. Training takes the rows in turn, and after each mistake it applies the
rule of the course's handout:

    weights   += (label - guess) x
    threshold -= (label - guess)

`reference.train_perceptron` is that rule in plain Python, and the kernel runs it in C.
This module checks the parameters and the data, trains a unit for each class (or one
unit for two classes), and stores the result. `estimator.perceptron_scaling`
standardises the columns, and `estimator.perceptron_training` trains one unit. Inside
these modules, a unit is one array of d weights followed by the threshold.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from . import _kernel, tuning
from ._kernel import Trained
from .display import MOST_COLUMNS, Summary, outcome, progress_bar
from .errors import ConvergenceWarning, warn
from .estimator import documents
from .estimator.documents import Document
from .estimator.labels import Classifier, all_labels, classes_of
from .estimator.perceptron_scaling import Scaling
from .estimator.perceptron_training import (
    EarlyStopping,
    TrainingSet,
)
from .rows import Array, arrays
from .rows.threads import parallel_map, thread_count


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
        The most epochs to train for. None takes 20, and if those do not separate the
        classes and the data is small, it searches for longer on whitened columns.
    shuffle : bool
        Shuffle the rows once. Rows sorted by class train badly.
    random_state : int, Generator, RandomState or None
        The source of the shuffles, and of the choice of rows to hold out.
    fit_intercept : bool
        Learn a threshold. Without one, the boundary passes through the origin.
    eta0 : float
        The size of a correction. From zero weights, it only scales the result.
    class_weight : None, "balanced" or a dict
        Like `sample_weight`, it scales each row's corrections.
    tol, n_iter_no_change : float or None, int
        Stop after `n_iter_no_change` epochs in a row that raise the best accuracy by
        `tol` or less.
    early_stopping, validation_fraction : bool, float
        Measure that accuracy on this fraction of each class, which is held out of the
        training.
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
        The mistakes are the corrections made during the epoch. The errors are the rows
        misclassified by the weights that it ended with.
    converged_ : bool
        Whether every unit's last epoch had no mistakes.
    n_iter_ : int
        The number of epochs in `mistakes_`.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    KIND = "Perceptron"
    FIELDS = "classes_", "coef_", "intercept_", "_progress"
    REPORTS: ClassVar[dict[str, Any]] = {
        "converged": bool,
        "n_iter": int,
        "mistakes": [int],
        "errors": [int],
    }

    # What `partial_fit` goes on from: the columns' scaling, and the units that are
    # still learning, (units, d + 1), in standardised columns. The textbook mode has
    # neither.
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
        """Return a small table of each unit's first few weights and its intercept."""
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
        """Train on the rows X, (n, d), and their labels y, (n,), and return the model.

        `sample_weight`, (n,), scales each row's corrections. If no epoch is free of
        mistakes, this gives a ConvergenceWarning, unless `tol` or `early_stopping` is
        set. Raises ValueError for a missing value in X or y, or for fewer than two
        classes.
        """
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
        """Do what `fit` does, but give no warning if the classes are not separated."""
        rng = arrays.generator(self.random_state)
        stopping = self._stopping_rule()
        training_set, labels = self._training_set(X, y, sample_weight, rng)
        classes = classes_of(labels)
        n, d = training_set.X.shape
        self._check_class_weight(classes)
        signs = _signs(labels, classes)
        epochs = tuning.PERCEPTRON_EPOCHS
        if self.max_iter is not None:
            epochs = arrays.whole_number(self.max_iter, "max_iter", 1)

        starts = None
        warm_start = arrays.one_of(self.warm_start, "warm_start", (True, False))
        if warm_start and self.__sklearn_is_fitted__():
            self.check_columns(X, d)
            starts = self._fitted_units(classes)
        scaling = None
        if not self._is_textbook():
            scaling = Scaling.standardise(training_set.X, training_set.bias)
            if starts is not None:
                starts = scaling.to_standardised(starts)
        held_out = stopping.choose_held_out(labels, rng) if stopping else None

        # Other orders of the rows, and the longer search for a separator, are tried
        # only if the user has said nothing about how training starts or stops.
        automatic = self.max_iter is None and not stopping and starts is None
        search_epochs = 0
        if automatic:
            search_epochs = tuning.SEPARATOR_BUDGET // (len(signs) * n * (d + 4) ** 2)

        def train_unit(u: int) -> Trained:
            """Return a run of unit number u, whose `average` is the unit to keep."""
            start = None if starts is None else starts[u]
            unit_set = replace(training_set, signs=signs[u], start=start)
            if stopping:
                unit_set = stopping.apply_to(unit_set, held_out)
            if scaling is None:  # The textbook mode keeps its best epoch.
                run = unit_set.train(epochs)
                return run._replace(average=run.best)
            # Each unit draws from its own copy, so threads cannot change the result.
            unit_rng = copy.deepcopy(rng) if self.shuffle and automatic else None
            return unit_set.train_averaged(epochs, search_epochs, unit_rng)

        runs = self._train_units(train_unit, len(signs), n * d * epochs)
        units = np.array([run.average for run in runs])
        original_units = scaling.to_original(units) if scaling else units
        self._store_fit(X, classes, original_units, runs)
        self._progress = (scaling, units) if scaling else None
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train for one epoch on one more batch: X is (n, d), and y is (n,).

        If the first batch lacks any class, list them all in `classes`. The model keeps
        a running centre and sigma for each column, and an average of the weights that
        favours later batches. With `shuffle=False` and a `max_iter`, it trains on the
        columns as they are and keeps the last weights.

        Raises ValueError for a label that is not among the classes, and with
        `class_weight="balanced"` or `early_stopping`.
        """
        if self.class_weight == "balanced" or self.early_stopping:
            raise ValueError(
                'partial_fit does not go with class_weight="balanced" or early_stopping'
            )
        rng = arrays.generator(self.random_state)
        training_set, labels = self._training_set(X, y, sample_weight, rng)
        d = training_set.X.shape[1]
        fitted = self.__sklearn_is_fitted__()
        if fitted:
            self.check_columns(X, d)
        if classes is not None:
            classes = classes_of(np.asarray(classes))
        elif fitted:
            classes = self.classes_
        else:
            classes = classes_of(labels)
        if unknown := labels[~np.isin(labels, classes)].tolist():
            raise ValueError(
                f"{unknown[0]!r} is not one of {classes.tolist()}: give them all "
                "as classes= in the first call"
            )
        self._check_class_weight(classes)
        signs = _signs(labels, classes)

        # The model predicts with the average, but learning goes on from the last units.
        # Both keep their standardised values while the scaling moves under them.
        average = (
            self._fitted_units(classes) if fitted else np.zeros((len(signs), d + 1))
        )
        starts = average
        scaling = None
        if not self._is_textbook():
            old_scaling, old_last = self._progress or (None, None)
            scaling = Scaling.standardise_batch(
                old_scaling, training_set.X, training_set.bias
            )
            average = (old_scaling or scaling).to_standardised(average)
            starts = average if old_last is None else old_last
        runs = [
            replace(training_set, signs=unit_signs, start=start).train(1)
            for unit_signs, start in zip(signs, starts)
        ]
        last = np.array([run.last for run in runs])
        if scaling:
            # As in a mixture's stepwise EM, a batch counts for about twice its fraction
            # of the rows so far, so that the early, poorer weights fade.
            step = 2 * len(labels) / (scaling.rows + len(labels))
            batch_average = np.array([run.average for run in runs])
            units = scaling.to_original((1 - step) * average + step * batch_average)
        else:
            units = last
        self._store_fit(X, classes, units, runs)
        self._progress = (scaling, last) if scaling else None
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the net inputs, weights . x - threshold, for the rows X, (n, d).

        With two classes the result is (n,), and is positive for `classes_[1]`. With
        more it is (n, classes).
        """
        self._require_fitted()
        inputs = arrays.as_dense(X, names=arrays.column_names(X))
        self.check_columns(X, inputs.shape[1])
        units = np.ascontiguousarray(np.c_[self.coef_, -self.intercept_], np.float64)
        net = [_kernel.net_inputs(inputs, unit) for unit in units]
        return net[0] if len(net) == 1 else np.column_stack(net)

    def predict(self, X: Any) -> Array:
        """Return the predicted class, (n,), of each of the rows X, (n, d)."""
        net = self.decision_function(X)
        return self.classes_[(net > 0).astype(int) if net.ndim == 1 else net.argmax(1)]

    def _is_textbook(self) -> bool:
        """Whether to follow the reference exactly: no shuffle, scaling or average."""
        return self.max_iter is not None and not self.shuffle

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, rng: np.random.Generator
    ) -> tuple[TrainingSet, Array]:
        """Check the data, and return it as a training set, with its rows' labels.

        Rows of weight 0 are dropped, and the rest are shuffled if `shuffle` is set.
        Outside the textbook mode the rows are always a copy, which the caller may scale
        in place. The set's `signs` hold the labels for now: the caller replaces them
        with each unit's own signs.
        """
        inputs = arrays.as_dense(X, names=arrays.column_names(X))
        n = len(inputs)
        labels = all_labels(y, n)
        weights = self._row_weights(labels, arrays.as_weights(sample_weight, n))
        order = np.arange(n) if weights is None else np.flatnonzero(weights)
        if arrays.one_of(self.shuffle, "shuffle", (True, False)):
            order = order[rng.permutation(len(order))]
        if not (self._is_textbook() and len(order) == n):
            inputs, labels = inputs.take(order, axis=0), labels.take(order)
        if not arrays.not_negative(self.eta0, "eta0"):
            raise ValueError("eta0 must be above 0")
        bias = arrays.one_of(self.fit_intercept, "fit_intercept", (True, False))
        if weights is not None:
            weights = weights[order]
        return TrainingSet(inputs, labels, weights, bool(bias)), labels

    def _row_weights(self, labels: Array, weights: Array | None) -> Array | None:
        """Return the rows' `weights`, (n,), multiplied by their classes' weights.

        None stands for equal weights. "balanced" gives every class the same total.
        """
        if (by_class := self.class_weight) is None:
            return weights
        classes, class_indices = np.unique(labels, return_inverse=True)
        if isinstance(by_class, Mapping):
            factors = np.array(
                [
                    arrays.not_negative(by_class.get(c, 1), "class_weight")
                    for c in classes.tolist()
                ]
            )
        else:
            arrays.one_of(by_class, "class_weight, if not a dict,", (None, "balanced"))
            totals = np.bincount(class_indices, weights)
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        return arrays.as_weights(
            factors[class_indices] * (1 if weights is None else weights), len(labels)
        )

    def _stopping_rule(self) -> EarlyStopping | None:
        """Check the parameters for stopping early, and return their rule, if any."""
        early = arrays.one_of(self.early_stopping, "early_stopping", (True, False))
        fraction = arrays.not_negative(self.validation_fraction, "validation_fraction")
        if not 0 < fraction < 1:
            raise ValueError("validation_fraction must be between 0 and 1")
        patience = arrays.whole_number(self.n_iter_no_change, "n_iter_no_change", 1)
        if self.tol is None and not early:
            return None
        tol = arrays.not_negative(self.tol or 0, "tol")
        return EarlyStopping(tol, patience, fraction if early else 0.0)

    def _fitted_units(self, classes: Array) -> Array:
        """Return the last fit's units, (units, d + 1), to go on training from.

        Training always takes `eta0` as 1, so they are divided by it. Raises ValueError
        if `classes` are not the last fit's.
        """
        if classes.tolist() != self.classes_.tolist():
            raise ValueError(
                "to go on, the classes must be the last fit's: "
                f"{self.classes_.tolist()}"
            )
        return np.c_[self.coef_, -self.intercept_] / self.eta0

    def _train_units(
        self, train: Callable[[int], Trained], count: int, work: int
    ) -> list[Trained]:
        """Call `train` for each of `count` units, and return their runs in order.

        `work` is one unit's rows x columns x epochs. Small jobs stay on one thread.
        """
        threads = thread_count(self.n_jobs) if work > 10**6 else 1
        with progress_bar(bool(self.verbose), "unit", count) as tick:
            return parallel_map(lambda u: tick(train(u)), range(count), threads)

    def _check_class_weight(self, classes: Array) -> None:
        """Raise ValueError if a dict of class weights seems to misname a class."""
        if isinstance(self.class_weight, Mapping):
            names, keys = set(classes.tolist()), self.class_weight.keys()
            # A key that is no class may only be absent from this fold of the data. It
            # is taken for a slip if some class also has no key.
            if keys - names and names - keys:
                raise ValueError(
                    f"class_weight names {list(keys - names)}, but the "
                    f"classes are {classes.tolist()}"
                )

    def _store_fit(
        self, X: Any, classes: Array, units: Array, runs: list[Trained]
    ) -> None:
        """Set the fitted attributes from the units and their runs.

        The `units`, (units, d + 1), are for the original columns of X.
        """
        self.coef_ = self.eta0 * units[:, :-1]
        self.intercept_ = -self.eta0 * units[:, -1]
        self.mistakes_ = _sum_over_units([run.mistakes for run in runs])
        self.errors_ = _sum_over_units([run.errors for run in runs])
        self.classes_ = classes
        self.n_iter_ = len(self.mistakes_)
        self.converged_ = all(run.mistakes[-1] == 0 for run in runs)
        self._remember_columns(units.shape[1] - 1, X)

    def _fields(self, params: Document) -> Document:
        """Return the perceptron's own keys in a document, with any `progress`.

        JSON's keys are all text and labels need not be, so a dict of class weights in
        `params` is changed to a list, in the order of the classes.
        """
        if isinstance(params["class_weight"], Mapping):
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
        """Turn a document's list of class weights back into a dict."""
        if isinstance(self.class_weight, list):
            self.class_weight = dict(
                zip(self.classes_.tolist(), self.class_weight, strict=True)
            )

    def _restore(self, document: Document) -> None:
        """Set the fitted attributes from a document, checking each array's shape."""
        self.classes_ = documents.classes(document["classes"])
        coef = documents.numbers(document, "coef")
        intercept = documents.numbers(document, "intercept")
        n_units = 1 if len(self.classes_) == 2 else len(self.classes_)
        if coef.ndim != 2 or not coef.size:
            raise ValueError("coef must have a row of weights for each unit")
        self.n_features_in_ = d = coef.shape[1]
        self.coef_ = arrays.as_parameter(coef, "coef", (n_units, d))
        self.intercept_ = arrays.as_parameter(intercept, "intercept", (n_units,))
        if "progress" in document:
            progress = document["progress"]
            shapes = {"centre": (d,), "sigmas": (d,), "units": (n_units, d + 1)}
            centre, sigmas, last = (
                arrays.as_parameter(documents.numbers(progress, name), name, shape)
                for name, shape in shapes.items()
            )
            rows = arrays.whole_number(progress["rows"], "rows", 1)
            self._progress = Scaling(rows, centre, sigmas), last


def _sum_over_units(counts: list[list[int]]) -> list[int]:
    """Add the units' counts, epoch by epoch. A unit that has stopped adds 0."""
    return list(map(sum, zip_longest(*counts, fillvalue=0)))


def _signs(labels: Array, classes: Array) -> list[Array]:
    """Return an int8 array, (n,), for each unit: +1 in its class, and -1 elsewhere.

    Two classes need only one unit, which stands for the second.
    """
    positives = classes[1:] if len(classes) == 2 else classes
    return [(labels == c).view(np.int8) * np.int8(2) - np.int8(1) for c in positives]
