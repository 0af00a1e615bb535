"""The playground's scene for Part II: the perceptron's boundary, epoch by epoch.

As in the homework, 7 Gaussians are fitted to the ring and 1 to its hole, and a
perceptron is trained on the 8 densities. The player is built for runs of EM, so this
module starts from a `Scene` of the fixed Gaussians, and replaces its frames with one
for each epoch. The scene takes no input from the user, so it is computed only once.
"""

from functools import cache
from typing import Any

import numpy as np
from contourpy import contour_generator

from ... import datasets, fast
from ...plot import drawing, steps
from ...plot.mixtures import drawn
from ...plot.scenes import Ending, Scene, Track
from .menu import PERCEPTRON

EPOCHS = 40
GRID_SIZE = 60  # points along each axis of the grid on which the boundary is traced
ERROR_COLOUR = (0.9, 0.1, 0.1)  # red, for a misclassified point
ABOUT = (
    "No line divides the ring from the hole, but among their eight densities a plane "
    "does. Watch the errors drop, and then wander."
)
ENDING = (
    f"Stopped after {EPOCHS} epochs. The classes overlap, so it would never converge."
)


@cache
def for_browser() -> dict[str, Any]:
    """Return the scene in the form of `Scene.for_browser`, with a frame for each epoch.

    A frame has the region that the perceptron calls +1, the points' colours, the number
    of errors, and the table of weights. Frame 0 is the untrained start.
    """
    gaussians = [
        g
        for X, m in ((datasets.annulus(), 7), (datasets.one_gauss(), 1))
        for g in fast.fit(X, fast.initialize(X, m, 2), 30)[-1]
    ]
    rows = datasets.labeled()
    X, labels = rows[:, :2], rows[:, 2]
    scene = Scene(
        PERCEPTRON,
        ["x", "y"],
        X,
        None,
        [Track([drawn(gaussians)], [])],
        Ending(ENDING),
        steps.PERCEPTRON,
        about=ABOUT,
    )
    inputs = fast.features(X, gaussians)
    grid = np.meshgrid(*np.linspace(*scene.limits, GRID_SIZE).T)
    grid_inputs = fast.features(np.dstack(grid).reshape(-1, 2), gaussians)
    # The two classes take the palette's first and third colours.
    class_colours = drawing.blend(np.eye(3))[np.where(labels > 0, 0, 2)]

    run: dict[str, Any] = scene.for_browser() | {
        "curve": ["epoch", "errors"],
        "decimals": 0,
        "faint": True,
        "header": ["j", "w_j"],
        "frames": [],
    }
    track = run["tracks"][0]
    track.update(colours=[], regions=[], numbers=[])
    for epoch in range(EPOCHS + 1):
        weights, threshold, *_ = fast.train_perceptron(inputs, labels, epoch)
        wrong = (inputs @ weights > threshold) != (labels > 0)
        net = (grid_inputs @ weights - threshold).reshape(grid[0].shape)
        # Trace where the net input is above 0. contourpy gives each region as one array
        # of points, with the offsets that cut it into its outer and inner edges.
        filled: Any = contour_generator(grid[0], grid[1], net).filled(1e-300, np.inf)
        outlines = (
            outline
            for region, offsets in zip(*filled)
            for outline in np.split(region, offsets[1:-1])
        )
        track["regions"].append(list(map(scene.in_view, outlines)))
        colours = class_colours
        if epoch:  # The start shows the two classes, with no errors marked.
            colours = np.where(wrong[:, None], ERROR_COLOUR, class_colours)
        track["colours"].append(drawing.as_hex(colours))
        track["values"].append(int(wrong.sum()))
        track["numbers"].append(
            [[str(j), f"{w:.2f}"] for j, w in enumerate(weights)]
            + [["θ", f"{threshold:.2f}"]]
        )
        heading, step = (f"Epoch {epoch}", "epoch") if epoch else ("Start", "start")
        run["frames"].append(
            {"heading": heading, "step": step, "model": epoch, "colours": epoch}
        )
    return run
