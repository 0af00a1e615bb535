"""Trains one linear threshold unit: averaging, a search for a separator, and stopping.

A unit is an array of d weights followed by a threshold. Its net input on a row x is
weights . x - threshold, and it answers +1 where that is above 0. The perceptron rule
itself is in `_kernel.train_perceptron`, whose result holds the `last` unit, the
`average` of the units after every step, and the `best` unit that ended an epoch. An
epoch's "mistakes" are the corrections made during it; a unit's "errors" are the rows
that it misclassifies when it is held still.

`TrainingSet` builds the default method of `Perceptron` on that rule. Where the classes
overlap, the last unit keeps jumping, so the result is the average. Where some run
separates the classes, the result is made to separate them too. `EarlyStopping` ends a
run once its accuracy stops rising.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import _kernel, tuning
from .._kernel import Trained
from ..rows import Array

# From a threshold of 0, rows that lie on a grid can end exactly on the boundary. This
# one is for standardised columns, and is multiplied by the mean weight of a row.
INITIAL_THRESHOLD = 0.0123


@dataclass(frozen=True)
class TrainingSet:
    """The rows that one unit learns from, and how its training starts and stops.

    The fields are the arguments of `_kernel.train_perceptron`.
    """

    X: Array  # (n, d), in the order of training
    signs: Array  # (n,) of int8: +1 in the unit's class, and -1 elsewhere
    weights: Array | None  # (n,): each multiplies its row's corrections
    bias: bool  # whether the threshold is learnt
    start: Array | None = None  # (d + 1,): the first unit, or None for zeros
    stop: Callable[[Trained], bool] | None = None  # asked after each epoch

    def train(self, epochs: int) -> Trained:
        """Run the plain rule for up to `epochs`. An epoch with no mistakes ends it."""
        return _kernel.train_perceptron(
            self.X, self.signs, epochs, self.start, self.weights, self.bias, self.stop
        )

    def take(self, indices: Array) -> Self:
        """Return a copy that has only the rows at `indices`, in that order."""
        weights = None if self.weights is None else self.weights[indices]
        return replace(
            self,
            X=self.X.take(indices, axis=0),
            signs=self.signs[indices],
            weights=weights,
        )

    def train_averaged(
        self, epochs: int, search_epochs: int, rng: np.random.Generator | None
    ) -> Trained:
        """Train for `epochs`, and return a run whose `average` is the unit to keep.

        If the run separates the classes early and there is an `rng`, the remaining
        epochs go to runs on other orders of the rows. If it does not separate them and
        `search_epochs` is more than `epochs`, a longer run on whitened columns tries.
        Whenever the returned run's last epoch has no mistakes, its `average` makes no
        errors.
        """
        training_set = self
        if self.start is None and self.bias:
            mean_weight = 1 if self.weights is None else self.weights.mean()
            threshold = INITIAL_THRESHOLD * mean_weight
            start = np.append(np.zeros(self.X.shape[1]), threshold)
            training_set = replace(self, start=start)
        run = training_set.train(epochs)
        average = run.average
        epochs_left = epochs - len(run.mistakes)
        # A run that ends early depends heavily on the order of its rows, so add in the
        # averages from other orders. Their sum has the same boundary as their mean.
        while rng and epochs_left >= len(run.mistakes):
            reordered = training_set.take(rng.permutation(len(self.X)))
            other = reordered.train(epochs_left)
            average = average + other.average
            epochs_left -= len(other.mistakes)
        if run.mistakes[-1] and search_epochs > epochs:
            search_epochs = min(search_epochs, tuning.MOST_SEPARATOR_EPOCHS)
            run = training_set.search_for_separator(search_epochs) or run
        if run.mistakes[-1]:
            return run
        return run._replace(average=self._without_errors(average, run.last))

    def search_for_separator(self, epochs: int) -> Trained | None:
        """Train on whitened columns, and return the run if it ends with no mistakes.

        The mistakes that the perceptron needs grow as (radius / margin)^2, which
        correlated columns inflate. Whitening removes the correlations. Only the run's
        `last` unit is converted back to the columns of X.
        """
        values, vectors = np.linalg.eigh(self.X.T @ self.X / len(self.X))
        # Directions in which the rows do not vary are dropped.
        whitening = vectors * (values > 1e-14) / np.sqrt(np.maximum(values, 1e-14))
        run = replace(self, X=self.X @ whitening).train(epochs)
        run.last[:-1] = whitening @ run.last[:-1]
        return None if run.mistakes[-1] else run

    def _without_errors(self, average: Array, separator: Array) -> Array:
        """Move the `average` unit towards the `separator` until it makes no errors.

        Further epochs would make no corrections, and would only add the separator to
        the average again and again. This adds it in one go, twice as many times as
        the worst row needs. The units are all (d + 1,).
        """
        margins = self.signs * _kernel.net_inputs(self.X, average)
        wrong = margins <= 0
        if not wrong.any():
            return average
        gains = self.signs[wrong] * _kernel.net_inputs(self.X[wrong], separator)
        times = 2 * (-margins[wrong] / np.maximum(gains, 1e-9)).max() + 1e-3
        return (average + times * separator) / (1 + times)


@dataclass(frozen=True)
class EarlyStopping:
    """Stops a run after `patience` epochs in a row that gain `tol` or less.

    An epoch's gain is how far the averaged unit's accuracy rises above the best so far.
    The accuracy is measured on a `validation_fraction` of the rows, which are held out
    of the training. If that fraction is 0, it is measured on the training rows.
    """

    tol: float
    patience: int
    validation_fraction: float

    def choose_held_out(self, labels: Array, rng: np.random.Generator) -> Array | None:
        """Return a mask, (n,), of random rows to hold out, or None to hold out none.

        Each class gives the same fraction of its rows, but keeps at least one to train
        on. Raises ValueError if the fraction is above 0 and yet comes to no rows.
        """
        if not self.validation_fraction:
            return None
        held_out = np.zeros(len(labels), bool)
        for label in np.unique(labels):
            members = rng.permutation(np.flatnonzero(labels == label))
            count = round(self.validation_fraction * len(members))
            held_out[members[: min(count, len(members) - 1)]] = True
        if not held_out.any():
            raise ValueError(
                "early_stopping has no rows to hold out: raise validation_fraction"
            )
        return held_out

    def apply_to(
        self, training_set: TrainingSet, held_out: Array | None
    ) -> TrainingSet:
        """Return the training set less the `held_out` rows, with this rule to stop it.

        The rule remembers the best accuracy, so the result is good for one run.
        """
        validation = training_set
        if held_out is not None:
            validation = training_set.take(np.flatnonzero(held_out))
            training_set = training_set.take(np.flatnonzero(~held_out))
        best_accuracy = -np.inf
        epochs_without_gain = 0

        def stop(run: Trained) -> bool:
            nonlocal best_accuracy, epochs_without_gain
            net_inputs = _kernel.net_inputs(validation.X, run.average)
            correct = (net_inputs > 0) == (validation.signs > 0)
            accuracy = np.average(correct, weights=validation.weights)
            if accuracy > best_accuracy + self.tol:
                epochs_without_gain = 0
            else:
                epochs_without_gain += 1
            best_accuracy = max(best_accuracy, accuracy)
            return epochs_without_gain >= self.patience

        return replace(training_set, stop=stop)
