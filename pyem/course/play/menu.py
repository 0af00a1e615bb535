"""What the playground opens with: ready scenes, and data sets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import datasets, fast

PERCEPTRON = "Part II: the perceptron"
HOW = "Click or drag to add points. Drag a numbered mean, or the square on its outline."


@dataclass
class State:
    """All that makes a run. It travels to the page and back as JSON."""

    points: list[list[float]]
    k: int = 2
    type: str = "spherical"
    start: dict[str, Any] | None = None  # weights, means, covariances; or from the seed
    seed: int = 0
    fixed: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=lambda: ["x", "y"])
    box: list[list[float]] | None = None  # the view, which painting must not move
    about: str = ""


def _circles(means: Any, sigma: Any, priors: Any = None) -> dict[str, Any]:
    k = len(means)
    weights = np.full(k, 1 / k) if priors is None else np.array(priors)
    variances = np.square(sigma) * np.ones(k)
    return {
        "weights": weights.tolist(),
        "means": means,
        "covariances": variances.tolist(),
    }


def _blobs(centres: Any, shape: Any = 0.5, n: int = 100) -> list[list[float]]:
    noise = np.random.default_rng(1).normal(size=(len(centres), n, 2))
    return (
        (np.dot(noise, shape) + np.array(centres)[:, None])
        .reshape(-1, 2)
        .round(3)
        .tolist()
    )


def scenes() -> dict[str, State]:
    two, three = (
        datasets.rows("two_gauss"),
        _blobs([[-3, -0.6], [-3, 0.6], [2, -2], [2, 2]], 0.4),
    )
    (whole,) = fast.fit(two, fast.initialize(two, 1, 0), 1)[-1]
    x, y = whole.mean
    return {
        "A good run": State(
            two,
            start=_circles([[-1.5, 2.5], [2, -0.5]], 1),
            about="Watch the colours sharpen as the circles move, and the curve rise.",
        ),
        "A poor local optimum": State(
            three,
            k=3,
            start=_circles([[-3, 0.7], [-3, -0.7], [1, 0]], 1),
            about="Two Gaussians crowd the left, and no small step can help. "
            "At the end, drag one of them across, and watch the curve go higher.",
        ),
        "A saddle": State(
            two,
            start=_circles([[x, y], [x + 0.002, y]], whole.sigma),
            about="The two Gaussians start a hair apart. The curve lies flat, as if "
            "converged, until they part. Exactly equal, they never would.",
        ),
        "A collapse": State(
            [*two, [-3.0, 3.5]],
            k=3,
            start=_circles(
                [[-1, 0], [1.5, 1], [-2.2, 2.8]], [0.5, 0.8, 1], [0.49, 0.49, 0.02]
            ),
            about="Gaussian 2 finds a lone point and shrinks onto it. Watch its sigma.",
        ),
        "The k-means limit": State(
            _blobs([[-1.5, 0], [1, -1.2], [1, 1.2]], 0.7),
            k=3,
            type="tied-spherical",
            start=_circles([[-2, 2], [-2.5, 1], [-2, -1.5]], 1) | {"covariances": 0.01},
            fixed=["weights", "covariances"],
            about="Sigma is held small, so each point goes wholly to its nearest mean: "
            "that is k-means. Drag a square outwards, and the borders soften.",
        ),
    }


def data_sets() -> dict[str, State]:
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
