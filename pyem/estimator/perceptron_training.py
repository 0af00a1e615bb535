"""How one unit is trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import _kernel
from .._kernel import Trained
from ..rows import Array

AVERAGED = 20  # epochs. With more, the average starts to learn the noise.
# Epochs x rows x (columns + 4)^2 to spend on finding weights that make no errors. With
# many columns, such weights are likely to exist by chance, and to have learnt noise.
SEARCH = 4 * 10**7
NUDGE = 0.0123  # the first threshold. From 0, rows on a grid can end on the boundary.


@dataclass(frozen=True)
class Lesson:
    """The arguments of `_kernel.train_perceptron`."""

    X: Array
    signs: Array
    weights: Array | None
    bias: bool
    start: Array | None = None
    stop: Callable[[Trained], bool] | None = None

    def run(self, epochs: int) -> Trained:
        return _kernel.train_perceptron(
            self.X, self.signs, epochs, self.start, self.weights, self.bias, self.stop
        )

    def of_rows(self, numbers: Array) -> Self:
        weights = None if self.weights is None else self.weights[numbers]
        return replace(
            self,
            X=self.X.take(numbers, axis=0),
            signs=self.signs[numbers],
            weights=weights,
        )

    def averaged(
        self, epochs: int, longer: int, rng: np.random.Generator | None
    ) -> Trained:
        """Its `average` is the result, and makes no errors if its `last` makes none."""
        X, signs, lesson = self.X, self.signs, self
        if self.start is None and self.bias:
            size = 1 if self.weights is None else self.weights.mean()
            lesson = replace(self, start=np.append(np.zeros(X.shape[1]), NUDGE * size))
        run = lesson.run(epochs)
        average, left = run.average, epochs - len(run.mistakes)
        # A run that ends early owes much to its order. Spend the other epochs on more.
        while rng and left >= len(run.mistakes):
            other = lesson.of_rows(rng.permutation(len(X))).run(left)
            average, left = average + other.average, left - len(other.mistakes)
        if run.mistakes[-1] and longer > epochs:
            run = lesson.separated(min(longer, 10**5)) or run
        if run.mistakes[-1]:
            return run
        margins = signs * _kernel.net_inputs(X, average)
        if (wrong := margins <= 0).any():
            # Training on would only add the last weights in, again and again.
            gains = signs[wrong] * _kernel.net_inputs(X[wrong], run.last)
            times = 2 * (-margins[wrong] / np.maximum(gains, 1e-9)).max() + 1e-3
            average = (average + times * run.last) / (1 + times)
        return run._replace(average=average)

    def separated(self, epochs: int) -> Trained | None:
        """A run that ends with no mistakes, if whitened columns give one.

        The mistakes needed grow as (radius / margin)^2, which correlations inflate.
        """
        values, vectors = np.linalg.eigh(self.X.T @ self.X / len(self.X))
        rotation = vectors * (values > 1e-14) / np.sqrt(np.maximum(values, 1e-14))
        run = replace(self, X=self.X @ rotation).run(epochs)
        run.last[:-1] = rotation @ run.last[:-1]
        return None if run.mistakes[-1] else run


@dataclass(frozen=True)
class Patience:
    """Stops after so many `epochs` that raise the best accuracy by `tol` or less."""

    tol: float
    epochs: int
    share: (
        float  # of the rows, to hold out and measure it on. 0 uses the training rows.
    )

    def held_out(self, labels: Array, rng: np.random.Generator) -> Array | None:
        if not self.share:
            return None
        held = np.zeros(len(labels), bool)
        for label in np.unique(labels):
            own = rng.permutation(np.flatnonzero(labels == label))
            held[own[: min(round(self.share * len(own)), len(own) - 1)]] = True
        if not held.any():
            raise ValueError(
                "early_stopping has no rows to hold out: raise validation_fraction"
            )
        return held

    def watching(self, lesson: Lesson, held: Array | None) -> Lesson:
        test = lesson
        if held is not None:
            test, lesson = (
                lesson.of_rows(np.flatnonzero(mark)) for mark in (held, ~held)
            )
        best, idle = -np.inf, 0

        def stop(run: Trained) -> bool:
            nonlocal best, idle
            right = (_kernel.net_inputs(test.X, run.average) > 0) == (test.signs > 0)
            accuracy = np.average(right, weights=test.weights)
            best, idle = (
                max(best, accuracy),
                0 if accuracy > best + self.tol else idle + 1,
            )
            return idle >= self.epochs

        return replace(lesson, stop=stop)
