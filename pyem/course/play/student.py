"""A student's own run, beside the right one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...gaussians import Mixture
from ...plot.mixtures import Drawn, drawn
from ...plot.scenes import Ending, Scene, Track
from ..checking import grading
from ..checking.problems import Problem

SECONDS, LEAST_ITERATIONS, MOST_ITERATIONS = 10, 15, 40
RIGHT = "The right run"


def awaited(scene: Scene, program: Path) -> Scene:
    """Hers takes a moment to come. Until then, it is at the start."""
    right = scene.tracks[0]._replace(label=RIGHT)
    return replace(
        scene, tracks=[right, Track(right.mixtures[:1], right.values[:1], program.name)]
    )


def beside(
    scene: Scene, start: Mixture, program: Path
) -> tuple[Scene, dict[str, Any] | None]:
    """Also where they part. Her file is read afresh each time, so she can edit it."""
    scene = awaited(scene, program)
    parts = scene.data, start.means, np.sqrt(start.covariances), start.weights
    count = int(
        np.clip(len(scene.tracks[0].mixtures) - 1, LEAST_ITERATIONS, MOST_ITERATIONS)
    )
    result = grading.replay(
        program, Problem(*(part.tolist() for part in parts)), count, SECONDS
    )
    mixtures = list(scene.tracks[1].mixtures)
    for posteriors, new in result.steps:
        if posteriors is not None:
            mixtures[-1] = _coloured(mixtures[-1], posteriors)
        mixtures += [drawn(new)] if new else []
    if not result.headline:  # Hers is right, so the two end together.
        mixtures = mixtures[: len(scene.tracks[0].mixtures)]
        agreed = (
            f"{scene.ending.text} Yours agrees, over {len(mixtures) - 1} iterations."
        )
        scene = replace(scene, ending=scene.ending._replace(text=agreed))
    else:
        scene = replace(scene, ending=Ending("Both runs end here."))
    hers = Track(
        mixtures, [m.log_likelihood(scene.data) for m in mixtures], program.name
    )
    parting = (
        {"frame": result.frame, "text": result.headline} if result.headline else None
    )
    return replace(scene, tracks=[scene.tracks[0], hers]), parting


def _coloured(mixture: Drawn, posteriors: Any) -> Drawn:
    return replace(mixture, posteriors=lambda _: posteriors)
