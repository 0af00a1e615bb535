"""The homework's pictures, and its player."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context

from .. import plot
from ..plot.drawing import CIRCLE, new_figure
from ..plot.mixtures import drawn_run, twin
from ..plot.player import Animation
from ..plot.scenes import Scene, Track
from ..rows import Array
from .homework import Classifier, Fit


def draw(fits: list[Fit], classifier: Classifier, out: Path) -> None:
    with rc_context({"font.size": 14}):
        for fit in fits:
            figure = new_figure(12, 6)
            left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
            plot.trails(fit.history, fit.points, left).set_aspect("equal")
            plot.likelihood(fit.log_likelihoods, right)
            figure.suptitle(fit.title)
            plot.save(figure, out / f"{fit.stem}.png")
        ax = plot.mistakes(classifier.training, new_figure(10, 6).subplots())
        ax.set_title("The perceptron's error curve")
        plot.save(ax.figure, out / "perceptron_errors.png")
        _boundary(classifier, out / "perceptron_boundary.png")
    scenes = [
        Scene.of(
            Track(drawn_run(fit.history), fit.log_likelihoods), fit.points, fit.title
        )
        for fit in fits
    ]
    Animation(scenes).save(out / "player.html")


def _boundary(classifier: Classifier, path: Path) -> None:
    points, labels, gaussians, _, (weights, threshold, _, errors) = classifier

    def predict(grid: Array) -> Array:
        return np.where(
            np.dot(twin.features(grid, gaussians), weights) > threshold, 1, -1
        )

    ax = plot.boundary(predict, points, labels, new_figure(7.5, 7.5).subplots())
    for g in gaussians:
        ax.plot(*(g.mean + g.sigma * CIRCLE).T, ":", color="black", lw=1)
    ax.set_aspect("equal")
    ax.set_title(
        f"The boundary after epoch {len(errors)}: {errors[-1]} of {len(points)} "
        "wrong\n(dotted: the Gaussians, at 1 sigma)"
    )
    plot.save(ax.figure, path)
