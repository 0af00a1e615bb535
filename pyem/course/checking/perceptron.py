"""The check of the perceptron, and the mistakes that students make in it.

The student's function is trained on a few small sets, and compared with
`reference.train_perceptron`. Here a "unit" is the weights followed by the threshold.
Only its direction is compared, because a learning rate merely scales weights that start
at 0. A wrong unit is compared with those of the faulty rules in `MISTAKES`, to name the
mistake.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ... import reference
from ...display import brief
from ...rows import Array
from . import answers
from .answers import Unreadable
from .mistakes import known
from .trials import NAMED, WRONG, Failure, Trial


class TrainingSet(NamedTuple):
    """One test case: the points, (n, d), their labels of +1 and -1, and the epochs."""

    points: Array
    labels: Array
    epochs: int


class Rule(NamedTuple):
    """A learning rule. The defaults are the handout's, and each field can alter it."""

    zero: int = -1  # the guess when the net input is exactly 0
    forgets_weights: bool = False  # whether a correction replaces them, with = for +=
    forgets_threshold: bool = False
    threshold_step: int = -1  # the input that the threshold's correction multiplies
    step: Callable[[int, int], float] = lambda label, guess: label - guess

    def unit(self, training_set: TrainingSet) -> Array:
        """Train from zeros by this rule, and return the unit, (d + 1,)."""
        w, threshold = np.zeros(training_set.points.shape[1]), 0.0
        for _ in range(training_set.epochs):
            for x, label in zip(training_set.points, training_set.labels.tolist()):
                if (guess := int(np.sign(w @ x - threshold)) or self.zero) != label:
                    step = self.step(label, guess)
                    w = w * (not self.forgets_weights) + step * x
                    threshold = (
                        threshold * (not self.forgets_threshold)
                        + step * self.threshold_step
                    )
        return np.append(w, threshold)


_ADD = (
    "= in place of +=",
    "Add to the weights and the threshold. Replacing them forgets all.",
)
_ZERO = (
    "SIGN(0)",
    "With zero weights the first point meets it. Guess +1 only above 0, and else -1.",
)
MISTAKES = [
    (Rule(forgets_weights=True, forgets_threshold=True), *_ADD),
    (Rule(forgets_weights=True), *_ADD),
    (Rule(forgets_threshold=True), *_ADD),
    (
        Rule(threshold_step=1),
        "the threshold's sign",
        "It is subtracted from the net input, so its update is -(label - guess).",
    ),
    (
        Rule(threshold_step=0),
        "the threshold never updated",
        "It is a weight too, on an input of -1.",
    ),
    (
        Rule(step=lambda label, guess: guess - label),
        "the update's sign",
        "The step is label - guess.",
    ),
    (Rule(zero=1), *_ZERO),
    (Rule(zero=0), *_ZERO),
]
# Many books correct the weights whenever label * net input <= 0.
ROSENBLATT = Rule(zero=0, step=lambda label, guess: label)


@cache
def training_sets() -> list[TrainingSet]:
    """Return seven sets. A plane divides the first five, and the rest have noise."""
    random, found = Random(0), []
    for i, (n, d, epochs) in enumerate(
        [
            (4, 2, 1),
            (4, 2, 1),
            (6, 2, 3),
            (12, 3, 5),
            (20, 8, 50),
            (30, 8, 6),
            (30, 2, 6),
        ]
    ):
        plane, rows = [random.gauss(0, 1) for _ in range(d)], list[list[float]]()
        while len(rows) < n:
            x = [round(random.uniform(-1, 2), 3) for _ in range(d)]
            net = np.dot(plane, np.subtract(x, 0.5)) / np.linalg.norm(plane)
            label = (-1) ** (i + len(rows) + len(rows) // 3)
            if net * label > 0.2 or (i > 4 and random.random() < 0.15):
                rows.append([*x, label])
        table = np.array(rows)
        found.append(TrainingSet(table[:, :-1], table[:, -1].astype(int), epochs))
    return found


class Perceptron(Trial):
    """The trial of a function that trains a perceptron."""

    part = "perceptron"

    def cases(self) -> Iterator[TrainingSet]:
        """Return the training sets, with epochs that suit the function's signature.

        If it takes no number of epochs, it is taken to run one if its name has "epoch",
        and otherwise to run until it converges, which needs the separable sets.
        """
        if "epochs" in self.reading.roles.values():
            return iter(training_sets())
        if re.search("epoch", self.reading.name, re.I):
            return (training_set._replace(epochs=1) for training_set in training_sets())
        return (
            training_set._replace(epochs=100) for training_set in training_sets()[:5]
        )

    def given(self, case: TrainingSet) -> dict[str, Any]:
        return {"inputs": case.points, "labels": case.labels, "epochs": case.epochs}

    def theirs(self, training_set: TrainingSet) -> tuple[list[Array], list[Array]]:
        """Run the function, and return the units and counts that its result may hold.

        There is a unit, (d + 1,), for each way to read the result: the threshold may be
        separate, first or last, and may be a bias. The counts are any lists of whole
        numbers that could be the mistakes in each epoch. Raises Unreadable if there is
        no unit.
        """
        d = training_set.points.shape[1]
        start = {
            "weights": np.zeros(d),
            "threshold": 0.0,
            "rate": 1.0,
            "shuffle": False,
        }
        result = self.call(self.reading.arguments(training_set._asdict() | start))
        arrays = [
            a.squeeze()
            for a in map(answers.numbers, answers.items_of(result))
            if a is not None
        ]
        for i, weights in enumerate(arrays):
            rest = arrays[:i] + arrays[i + 1 :]
            counts = [
                a
                for a in rest
                if a.ndim == 1 and len(a) <= training_set.epochs and not (a % 1).any()
            ]
            if weights.ndim == 1 and not (weights.any() and not (weights % 1).any()):
                units = [
                    np.append(weights, a)
                    for a in rest
                    if not a.ndim and len(weights) == d
                ]
                units += [weights, np.roll(weights, -1)] * (len(weights) == d + 1)
                if units:  # A bias is minus the threshold.
                    return [
                        u * np.r_[[1] * d, sign] for u in units for sign in (1, -1)
                    ], counts
        raise Unreadable(
            f"it must return (weights, threshold), but returned {brief(result, 200)}"
        )

    def check(self, case: TrainingSet) -> None:
        """Raise Failure unless the unit is right, and any counts of mistakes too."""
        units, counts = self.theirs(case)
        right = reference.train_perceptron(
            case.points.tolist(), case.labels.tolist(), case.epochs
        )
        unit = np.array([*right.weights, right.threshold])
        if not _parallel(units, unit):
            if self.follows(ROSENBLATT):
                self.notes[
                    "It counts a net input of 0 as a mistake, as many books do."
                ] = None
                return
            told = (
                f"weights {brief(u[:-1])}, threshold {u[-1]:z.6g}"
                for u in (units[0], unit)
            )
            detail = "The weights differ.\n  yours:     {}\n  expected:  {}".format(
                *told
            )
            raise Failure(WRONG, "the weights are wrong", detail)
        # Trailing zeros are ignored, since a program may go on after it has converged.
        for theirs in counts[:1]:
            if not any(
                np.array_equal(np.trim_zeros(theirs, "b"), np.trim_zeros(c, "b"))
                for c in (right.mistakes, right.errors)
            ):
                detail = (
                    "The weights are right, but not the mistakes in each epoch.\n"
                    f"  yours:     {theirs.astype(int).tolist()}\n"
                    f"  expected:  {right.mistakes}"
                )
                raise Failure(WRONG, "the count of mistakes is wrong", detail)

    def follows(self, rule: Rule) -> bool:
        """Whether the function gives the same units as `rule`.

        Only the first four sets are used. They are small, and a wrong rule may never
        converge.
        """
        try:
            return all(
                _parallel(self.theirs(case)[0], rule.unit(case))
                for case in list(self.cases())[:4]
            )
        except Failure, Unreadable:
            return False

    def diagnose(self, failure: Failure, case: TrainingSet) -> Failure:
        """If the weights are wrong, name any faulty rule that gives the same ones."""
        if failure.headline != "the weights are wrong":
            return failure
        for rule, name, remedy in MISTAKES:
            if self.follows(rule):
                return Failure(
                    NAMED, name, f"{failure.detail}\n\n{known(name, remedy)}"
                )
        hint = (
            "This matches no mistake that we know. Start from zeros, take the points "
            "in order, and correct the weights at each mistake."
        )
        return Failure(WRONG, failure.headline, f"{failure.detail}\n\n{hint}")


def _parallel(units: list[Array], right: Array) -> bool:
    """Whether any of the `units` is a positive multiple of `right`."""

    def direction(unit: Array) -> Array:
        return unit / (np.linalg.norm(unit) or 1)

    return any(
        np.allclose(direction(unit), direction(right), 0, 1e-5) for unit in units
    )
