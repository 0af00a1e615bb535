"""The handout's perceptron as an estimator."""

from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from . import _kernel
from ._kernel import Trained
from .display import MOST_COLUMNS, Summary, outcome
from .errors import ConvergenceWarning, warn
from .estimator import documents
from .estimator.documents import Document
from .estimator.labels import Classifier, classes_of
from .rows import Array, arrays

AVERAGED = 20  # epochs. With more, the average starts to learn the noise.
# Epochs x rows x (columns + 4)^2 to spend on finding weights that make no errors. With
# many columns, such weights are likely to exist by chance, and to have learnt noise.
SEARCH = 4 * 10**7
NUDGE = 0.0123  # the first threshold. From 0, rows on a grid can end on the boundary.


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
    FIELDS = "classes_", "coef_", "intercept_"
    REPORTS: ClassVar[dict[str, Any]] = {
        "converged": bool,
        "n_iter": int,
        "mistakes": [int],
        "errors": [int],
    }

    def __init__(
        self,
        *,
        max_iter: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state

    def summary(self) -> Summary:
        rows = [["for class", *self._names()[:MOST_COLUMNS], "intercept"]]
        classes = self.classes_[-len(self.coef_) :]
        for name, weights, intercept in zip(classes, self.coef_, self.intercept_):
            numbers = *weights[:MOST_COLUMNS], intercept
            rows.append([str(name), *(f"{number:.4g}" for number in numbers)])
        title = f"A perceptron with {self.n_features_in_} input(s)."
        if hasattr(self, "converged_"):
            title += f" {outcome(self.converged_, self.n_iter_, 'epoch')}"
        return Summary(title, rows)

    def fit(self, X: Any, y: Any) -> Self:
        if not self.train(X, y).converged_:
            kept = "best epoch's" if self._is_textbook() else "average"
            warn(
                f"no epoch of {self.n_iter_} was free of mistakes, so the classes may "
                f"not be linearly separable; keeping the {kept} weights",
                ConvergenceWarning,
            )
        return self

    def train(self, X: Any, y: Any) -> Self:
        """`fit`, with no warning where the classes overlap."""
        names = arrays.column_names(X)
        inputs = arrays.as_dense(X, names=names)
        n, d = inputs.shape
        classes, labels = classes_of(y, n)
        epochs = AVERAGED
        if self.max_iter is not None:
            epochs = arrays.whole_number(self.max_iter, "max_iter", 1)
        rng = arrays.generator(self.random_state)
        shuffle = arrays.one_of(self.shuffle, "shuffle", (True, False))
        positives = classes[1:] if len(classes) == 2 else classes
        order = rng.permutation(n) if shuffle else np.arange(n)
        labels = labels.take(order) if shuffle else labels
        targets = (
            (labels == c).view(np.int8) * np.int8(2) - np.int8(1) for c in positives
        )

        if self._is_textbook():
            runs = [
                _kernel.train_perceptron(inputs, signs, epochs) for signs in targets
            ]
            units = np.array([run.best for run in runs])
        else:
            standard = _Standardised(inputs.take(order, axis=0))
            longer = (
                SEARCH // (len(positives) * n * (d + 4) ** 2) * (self.max_iter is None)
            )
            more = rng if shuffle and self.max_iter is None else None
            runs = [standard.train(signs, epochs, longer, more) for signs in targets]
            units = np.array([standard.undo(run.average) for run in runs])

        self.coef_, self.intercept_ = units[:, :-1].copy(), -units[:, -1]
        self.mistakes_ = _totals([run.mistakes for run in runs])
        self.errors_ = _totals([run.errors for run in runs])
        self.classes_, self.n_iter_ = classes, len(self.mistakes_)
        self.converged_ = self.mistakes_[-1] == 0
        self._remember_columns(d, X)
        return self

    def decision_function(self, X: Any) -> Array:
        """Each row's net input: one number with two classes, else one for each."""
        self._require_fitted()
        inputs = arrays.as_dense(X, names=arrays.column_names(X))
        self._check_columns(X, inputs.shape[1])
        units = np.ascontiguousarray(np.c_[self.coef_, -self.intercept_], np.float64)
        net = [_kernel.net_inputs(inputs, unit) for unit in units]
        return net[0] if len(net) == 1 else np.column_stack(net)

    def predict(self, X: Any) -> Array:
        net = self.decision_function(X)
        return self.classes_[(net > 0).astype(int) if net.ndim == 1 else net.argmax(1)]

    def _is_textbook(self) -> bool:
        return self.max_iter is not None and not self.shuffle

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


def _totals(counts: list[list[int]]) -> list[int]:
    return list(map(sum, zip_longest(*counts, fillvalue=0)))


class _Standardised:
    """Takes over an array of inputs, and gives each column mean 0 and variance 1.

    A wild value sets neither, and its row is drawn in, which leaves it on its side of
    any boundary that passes near the other rows.
    """

    def __init__(self, X: Array) -> None:
        some = np.sort(X[:: 1 + len(X) // 256], axis=0)
        ends = (len(some) + 40) // 50
        some = some.clip(some[ends], some[-1 - ends])
        self.centre, usual = some.mean(axis=0), some.std(axis=0)
        X -= self.centre
        sigmas = np.sqrt(np.einsum("nd,nd->d", X, X) / len(X))
        if not np.isfinite(sigmas).all():
            raise ValueError("the inputs are too large to square: rescale them")
        rounding = 1e-13 * abs(self.centre)  # A column that varies by less is constant.
        wild = (sigmas > 10 * usual) & (usual > rounding)
        sigmas[wild] = usual[wild]
        self.scale = 1 / np.where(sigmas > rounding, sigmas, np.inf)
        X *= self.scale
        if wild.any():
            X /= np.maximum(abs(X[:, wild]).max(axis=1, keepdims=True) / 30, 1)
        self.X = X

    def undo(self, unit: Array) -> Array:
        weights = unit[:-1] * self.scale
        return np.append(weights, unit[-1] + weights @ self.centre)

    def train(
        self, signs: Array, epochs: int, longer: int, rng: np.random.Generator | None
    ) -> Trained:
        """Its `average` is the result, and makes no errors if its `last` makes none."""
        X = self.X
        run = _kernel.train_perceptron(X, signs, epochs, NUDGE)
        average, left = run.average, epochs - len(run.mistakes)
        # A run that ends early owes much to its order. Spend the other epochs on more.
        while rng and left >= len(run.mistakes):
            order = rng.permutation(len(X))
            other = _kernel.train_perceptron(
                X.take(order, axis=0), signs[order], left, NUDGE
            )
            average, left = average + other.average, left - len(other.mistakes)
        if run.mistakes[-1] and longer > epochs:
            run = self._separate(signs, min(longer, 10**5)) or run
        if run.mistakes[-1]:
            return run
        margins = signs * _kernel.net_inputs(X, average)
        if (wrong := margins <= 0).any():
            # Training on would only add the last weights in, again and again.
            gains = signs[wrong] * _kernel.net_inputs(X[wrong], run.last)
            times = 2 * (-margins[wrong] / np.maximum(gains, 1e-9)).max() + 1e-3
            average = (average + times * run.last) / (1 + times)
        return run._replace(average=average)

    def _separate(self, signs: Array, epochs: int) -> Trained | None:
        """A run that ends with no mistakes, if whitened columns give one.

        The mistakes needed grow as (radius / margin)^2, which correlations inflate.
        """
        values, vectors = np.linalg.eigh(self.X.T @ self.X / len(self.X))
        rotation = vectors * (values > 1e-14) / np.sqrt(np.maximum(values, 1e-14))
        run = _kernel.train_perceptron(self.X @ rotation, signs, epochs, NUDGE)
        run.last[:-1] = rotation @ run.last[:-1]
        return None if run.mistakes[-1] else run
