"""Part II as a scene: the perceptron's boundary, epoch by epoch."""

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
ABOUT = (
    "No line divides the ring from the hole, but among their eight densities a plane "
    "does. Watch the errors drop, and then wander."
)
ENDING = (
    f"Stopped after {EPOCHS} epochs. The classes overlap, so it would never converge."
)


@cache
def for_browser() -> dict[str, Any]:
    ring, hole, rows = datasets.annulus(), datasets.one_gauss(), datasets.labeled()
    gaussians = [
        g
        for X, m in ((ring, 7), (hole, 1))
        for g in fast.fit(X, fast.initialize(X, m, 2), 30)[-1]
    ]
    X, labels = rows[:, :2], rows[:, 2]
    track = Track([drawn(gaussians)], [])
    scene = Scene(
        PERCEPTRON,
        ["x", "y"],
        X,
        None,
        [track],
        Ending(ENDING),
        steps.PERCEPTRON,
        about=ABOUT,
    )
    inputs, grid = (
        fast.features(X, gaussians),
        np.meshgrid(*np.linspace(*scene.limits, 60).T),
    )
    on_grid = fast.features(np.dstack(grid).reshape(-1, 2), gaussians)
    shades = drawing.blend(np.eye(3))[np.where(labels > 0, 0, 2)]

    run: dict[str, Any] = scene.for_browser() | {
        "curve": ["epoch", "errors"],
        "decimals": 0,
        "faint": True,
    }
    run |= {"header": ["j", "w_j"], "frames": []}
    own = run["tracks"][0] = run["tracks"][0] | {
        "colours": [],
        "regions": [],
        "numbers": [],
    }
    for epoch in range(EPOCHS + 1):
        weights, threshold, *_ = fast.train_perceptron(inputs, labels, epoch)
        wrong = (inputs @ weights > threshold) != (labels > 0)
        net = (on_grid @ weights - threshold).reshape(grid[0].shape)
        filled: Any = contour_generator(grid[0], grid[1], net).filled(1e-300, np.inf)
        rings = (
            r for region, cuts in zip(*filled) for r in np.split(region, cuts[1:-1])
        )
        own["regions"].append(list(map(scene.in_view, rings)))
        own["colours"].append(
            drawing.as_hex(np.where(wrong[:, None] * epoch, (0.9, 0.1, 0.1), shades))
        )
        own["values"].append(int(wrong.sum()))
        own["numbers"].append(
            [[str(j), f"{w:.2f}"] for j, w in enumerate(weights)]
            + [["θ", f"{threshold:.2f}"]]
        )
        heading, step = (f"Epoch {epoch}", "epoch") if epoch else ("Start", "start")
        run["frames"].append(
            {"heading": heading, "step": step, "model": epoch, "colours": epoch}
        )
    return run
