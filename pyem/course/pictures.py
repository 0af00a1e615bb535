"""Draws the homework's results, and saves a web page that replays its runs of EM.

`homework.run` needs only the standard library, so everything that needs NumPy or
matplotlib is here. `pyem homework` calls `draw` if those are installed. The drawing
itself is done by `pyem.plot`.
"""

from pathlib import Path

import numpy as np
from matplotlib import rc_context

from .. import plot
from ..plot.drawing import CIRCLE, new_figure
from ..plot.mixtures import backend, drawn_run
from ..plot.player import Animation
from ..plot.scenes import Scene, Track
from ..rows import Array
from .homework import Classifier, Fit


def draw(fits: list[Fit], classifier: Classifier, out: Path) -> None:
    """Write the pictures of what `homework.run` returned into the folder `out`.

    Each fit gets a PNG of its Gaussians' paths beside its log-likelihood. The
    perceptron gets one of its error curve and one of its boundary. player.html replays
    every fit, step by step.
    """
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
        _draw_boundary(classifier, out / "perceptron_boundary.png")
    scenes = [
        Scene.of(
            Track(drawn_run(fit.history), fit.log_likelihoods), fit.points, fit.title
        )
        for fit in fits
    ]
    Animation(scenes).save(out / "player.html")


def _draw_boundary(classifier: Classifier, path: Path) -> None:
    """Save a picture of the best epoch's boundary, the points and the Gaussians."""
    points, labels, gaussians, _, best = classifier
    errors = best.errors

    def predict(grid: Array) -> Array:
        densities = backend.features(grid, gaussians)
        return np.where(np.dot(densities, best.weights) > best.threshold, 1, -1)

    ax = plot.boundary(predict, points, labels, new_figure(7.5, 7.5).subplots())
    for g in gaussians:
        ax.plot(*(g.mean + g.sigma * CIRCLE).T, ":", color="black", lw=1)
    ax.set_aspect("equal")
    ax.set_title(
        f"The boundary after epoch {len(errors)}: {errors[-1]} of {len(points)} "
        "wrong\n(dotted: the Gaussians, at 1 sigma)"
    )
    plot.save(ax.figure, path)
