"""The playground's state, and the ready scenes and data sets in its menu.

A `State` holds all that a run of EM depends on. A scene is a state with a chosen start,
which shows one thing that EM can do, such as stall at a saddle or collapse. A data set
is a state with no start, so the run begins at random. `playground` runs them.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import datasets, fast

# The name of the scene that `learning` builds. It has no State, since it is not EM.
PERCEPTRON = "Part II: the perceptron"
INSTRUCTIONS = (
    "Click or drag to add points. Drag a numbered mean, or the square on its outline."
)


@dataclass
class State:
    """The points and settings of one run. It goes to the web page and back as JSON."""

    points: list[list[float]]  # (n, d), where d is 1 or 2
    k: int = 2  # components
    type: str = "spherical"  # of the covariances
    # The first "weights", "means" and "covariances", or None to draw them by the seed.
    start: dict[str, Any] | None = None
    seed: int = 0
    fixed: list[str] = field(default_factory=list)  # parameters that EM must not change
    names: list[str] = field(default_factory=lambda: ["x", "y"])  # of the d columns
    # The view's lower left and upper right corners. They are kept so that the picture
    # stays still while points are added. None fits the view to the points.
    box: list[list[float]] | None = None
    about: str = ""  # the caption


def _circular_start(means: Any, sigma: Any, priors: Any = None) -> dict[str, Any]:
    """Return a `State.start` of circular Gaussians at the `means`, (k, 2).

    `sigma` is one number, or one for each. The priors are equal unless given.
    """
    k = len(means)
    weights = np.full(k, 1 / k) if priors is None else np.array(priors)
    variances = np.square(sigma) * np.ones(k)
    return {
        "weights": weights.tolist(),
        "means": means,
        "covariances": variances.tolist(),
    }


def _blobs(centres: Any, scale: Any = 0.5, n: int = 100) -> list[list[float]]:
    """Return `n` Gaussian points about each of the `centres`, the same at every call.

    `scale` multiplies standard normal noise: it is a sigma, or a 2 x 2 matrix.
    """
    noise = np.random.default_rng(1).normal(size=(len(centres), n, 2))
    points = np.dot(noise, scale) + np.array(centres)[:, None]
    return points.reshape(-1, 2).round(3).tolist()


def scenes() -> dict[str, State]:
    """Return the ready scenes of EM by their names, in the menu's order."""
    two_clusters = datasets.rows("two_gauss")
    # The two blobs on the left overlap, and so make one tall cluster.
    three_clusters = _blobs([[-3, -0.6], [-3, 0.6], [2, -2], [2, 2]], 0.4)
    # Two copies of the best single Gaussian are a saddle of the likelihood.
    (single,) = fast.fit(two_clusters, fast.initialize(two_clusters, 1, 0), 1)[-1]
    x, y = single.mean
    return {
        "A good run": State(
            two_clusters,
            start=_circular_start([[-1.5, 2.5], [2, -0.5]], 1),
            about="Watch the colours sharpen as the circles move, and the curve rise.",
        ),
        "A poor local optimum": State(
            three_clusters,
            k=3,
            start=_circular_start([[-3, 0.7], [-3, -0.7], [1, 0]], 1),
            about="Two Gaussians crowd the left, and no small step can help. "
            "At the end, drag one of them across, and watch the curve go higher.",
        ),
        "A saddle": State(
            two_clusters,
            start=_circular_start([[x, y], [x + 0.002, y]], single.sigma),
            about="The two Gaussians start a hair apart. The curve lies flat, as if "
            "converged, until they part. Exactly equal, they never would.",
        ),
        "A collapse": State(
            [*two_clusters, [-3.0, 3.5]],
            k=3,
            start=_circular_start(
                [[-1, 0], [1.5, 1], [-2.2, 2.8]], [0.5, 0.8, 1], [0.49, 0.49, 0.02]
            ),
            about="Gaussian 2 finds a lone point and shrinks onto it. Watch its sigma.",
        ),
        "The k-means limit": State(
            _blobs([[-1.5, 0], [1, -1.2], [1, 1.2]], 0.7),
            k=3,
            type="tied-spherical",
            start=_circular_start([[-2, 2], [-2.5, 1], [-2, -1.5]], 1)
            | {"covariances": 0.01},
            fixed=["weights", "covariances"],
            about="Sigma is held small, so each point goes wholly to its nearest mean: "
            "that is k-means. Drag a square outwards, and the borders soften.",
        ),
    }


def data_sets() -> dict[str, State]:
    """Return the ready data sets by their names, in the menu's order."""
    faithful = datasets.rows("faithful")
    stripes = _blobs([[0, -1.2], [0, 0], [0, 1.2]], [[1.4, 0.7], [0, 0.2]])
    return {
        "Two Gaussians": State(datasets.rows("two_gauss")),
        "The ring": State(datasets.rows("annulus"), k=7),
        "Stripes": State(stripes, k=3, type="full"),
        "Old Faithful": State(faithful, type="full", names=["eruptions", "waiting"]),
        "Waiting times": State([x[1:] for x in faithful], names=["waiting"]),
        "A blank page": State([], box=[[-4, -4], [4, 4]]),
    }
