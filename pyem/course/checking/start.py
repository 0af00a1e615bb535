"""The check of the start, which is step 0 of EM.

A start is random, so it cannot be compared with the reference's numbers. It is held to
the assignment's rule: the means are different points of the data, each sigma is the
distance to the nearest other mean, and the priors are equal. Means that are not data
points, but lie within the data's range, pass with a note.
"""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from .mistakes import known
from .problems import Answer, Case, differing, first_difference, mild_cases
from .steps import MStep
from .trials import NAMED, WRONG, Failure

SAME = "two means the same"
REPEATS = (
    "Optional: where the data repeats a point, it can choose two equal means.\n"
    "Draw among the distinct points."
)


class Start(MStep):
    """The trial of a start. Its result is read like an M-step's.

    A case here is the tuple (points, k, seed).
    """

    part = "start"

    def cases(self) -> Iterator[Any]:
        """Yield cases with many means for their points, so that a repeat is likely."""
        for seed, case in enumerate(mild_cases(self.habits.d)[:18]):
            yield case.points, min(len(case.points) - 1, 3 + seed % 3), seed

    def given(self, case: Any) -> dict[str, Any]:
        return dict(zip(("points", "k", "seed"), case))

    def check(self, case: Any) -> None:
        """Raise Failure unless the start follows the rule, given the means it chose."""
        points, k, seed = case
        random.seed(seed)
        np.random.seed(seed)
        result = self.call(
            self.reading.arguments(self.given(case) | {"d": points.shape[1]})
        )
        theirs = self.parameters(result, k, points.shape[1])
        means = theirs["mean"]
        gaps = np.linalg.norm(means[:, None] - means, axis=2)
        others = gaps[~np.eye(k, dtype=bool)].reshape(k, k - 1)
        said = f"Your means are {means.round(6).tolist()}."
        if not others.all():
            name = SAME
            remedy = "Draw without replacement. Equal means have a sigma of 0."
            raise Failure(NAMED, name, f"{said}\n\n{known(name, remedy)}")
        if not (
            (points.min(axis=0) - 1e-5 <= means) & (means <= points.max(axis=0) + 1e-5)
        ).all():
            raise Failure(
                WRONG,
                "a mean is outside the data",
                f"{said} Choose them among the points.",
            )
        if np.linalg.norm(means[:, None] - points, axis=2).min(axis=1).max() > 1e-5:
            self.notes[
                "Its means are not points of the data, as the reference's are."
            ] = None
        right = {"mean": means, "sigma": others.min(axis=1), "prior": np.full(k, 1 / k)}
        # The rule for sigma is for circles, so matrices may start at any size.
        if "covariances" in self.returns and (theirs["sigma"] > 0).all():
            right["sigma"] = theirs["sigma"]
        if difference := first_difference(theirs, right):
            name, remedy = _mistake(theirs, right, others)
            detail = f"{said}\n\nThe first difference is in {difference}\n\n"
            raise Failure(
                NAMED if name else WRONG,
                name or f"{difference.splitlines()[0]} is wrong",
                detail + (known(name, remedy) if name else remedy),
            )

    def diagnose(self, failure: Failure, case: Case) -> Failure:
        return failure

    def advise(self) -> None:
        """Add a note if repeated points in the data can give it two equal means."""
        points = np.repeat(mild_cases(self.habits.d)[12].points[:3], 9, axis=0)
        notes = dict(self.notes)
        failures = (self.attempt((points, 3, seed)) for seed in range(6))
        if any(failure and failure.headline == SAME for failure in failures):
            notes[REPEATS] = None
        self.notes = notes


def _mistake(theirs: Answer, right: Answer, others: Any) -> tuple[str, str]:
    """Return the name, or "" if unknown, and the remedy of a wrong sigma or prior.

    `others`, (k, k - 1), holds each mean's distances to the other means.
    """
    if "sigma" not in differing(theirs, right):
        return "", "Each prior starts at 1/m."
    nearest = right["sigma"]
    wrong = {
        "each mean's distance to itself": 0 * nearest,
        "the squared distance taken for sigma": nearest**2,
        "the distance taken for the variance": nearest**0.5,
        "the farthest mean, not the nearest": others.max(axis=1),
    }
    name = next((n for n, s in wrong.items() if np.allclose(theirs["sigma"], s)), "")
    return name, "Each sigma starts at the distance to the nearest other mean."
