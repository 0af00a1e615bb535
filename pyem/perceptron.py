"""The handout's perceptron as an estimator."""

from itertools import zip_longest
from typing import Any, Self

import numpy as np

from . import _kernel
from ._kernel import Array, Trained
from .errors import ConvergenceWarning, warn
from .estimator.protocol import Classifier, classes_of
from .rows import arrays


class Perceptron(Classifier):
    """A linear threshold unit, or one against the rest for each of several classes.

    Training stops after an epoch with no mistakes. If there is none, the weights kept
    are those of the epoch that ended with the fewest errors.

    Parameters
    ----------
    max_iter : int or None
        Epochs. None takes from 100 to 100,000, as the size of the data allows. If they
        do not separate the classes, it tries again on whitened columns, and takes that
        result only if it does.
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

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(X, y)
        if not self.converged_:
            warn(
                f"no epoch of {self.n_iter_} was free of mistakes, so the classes may "
                "not be linearly separable; keeping the best epoch's weights",
                ConvergenceWarning,
            )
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

    def _fit(self, X: Any, y: Any) -> None:
        names = arrays.column_names(X)
        inputs = arrays.as_dense(X, names=names)
        n, d = inputs.shape
        classes, labels = classes_of(y, n)
        epochs = min(max(100, 10**8 // (n * (d + 4))), 100_000)
        if self.max_iter is not None:
            epochs = arrays.whole_number(self.max_iter, "max_iter", 1)
        rng = arrays.generator(self.random_state)
        shuffle = arrays.one_of(self.shuffle, "shuffle", (True, False))
        order = rng.permutation(n) if shuffle else None

        units = []
        for positive in classes[1:] if len(classes) == 2 else classes:
            signs = (labels == positive).view(np.int8) * np.int8(2) - np.int8(1)
            unit = _kernel.train_perceptron(inputs, signs, epochs, order)
            if self.max_iter is None and min(unit.errors) > 0:
                unit = _separate_whitened(inputs, signs, epochs, order) or unit
            units.append(unit)

        best = np.array([unit.best for unit in units])
        self.coef_, self.intercept_ = best[:, :-1].copy(), -best[:, -1]
        self.mistakes_ = _totals([unit.mistakes for unit in units])
        self.errors_ = _totals([unit.errors for unit in units])
        self.classes_, self.n_iter_ = classes, len(self.mistakes_)
        self.converged_ = self.mistakes_[-1] == 0
        self._remember_columns(d, names)


def _totals(counts: list[list[int]]) -> list[int]:
    return list(map(sum, zip_longest(*counts, fillvalue=0)))


def _separate_whitened(
    inputs: Array, signs: Array, epochs: int, order: Array | None
) -> Trained | None:
    """Weights that make no errors, if training on whitened columns finds them.

    The mistakes needed grow as (radius / margin)^2, so an offset or a column in large
    units can put a plain line out of reach.
    """
    n, d = inputs.shape
    centre = inputs.mean(axis=0)
    white = inputs - centre
    transform = 1 / np.maximum(abs(white).max(axis=0), 1e-300)
    white *= transform
    if d <= n:
        values, vectors = np.linalg.eigh(white.T @ white / n)
        rotation = vectors / np.sqrt(np.maximum(values, 1e-14))
        white = white @ rotation
    trained = _kernel.train_perceptron(white, signs, epochs, order)
    weights = transform * (
        rotation @ trained.best[:-1] if d <= n else trained.best[:-1]
    )
    unit = np.append(weights, trained.best[-1] + weights @ centre)
    if ((_kernel.net_inputs(inputs, unit) > 0) != (signs > 0)).any():
        return None
    return trained._replace(best=unit)
