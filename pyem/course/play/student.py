"""Shows a student's own run of EM beside the right one, for `pyem play student.py`.

`checking.grading.replay` runs the student's steps in a separate process, from the same
start as the right run, and finds the first step that is wrong. This module turns its
result into a second track of the playground's scene.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...gaussians import Mixture
from ...plot.mixtures import Drawn, drawn
from ...plot.scenes import Ending, Scene, Track
from ..checking import grading
from ..checking.problems import Problem

SECONDS = 10  # the time limit for the student's whole run
# The student's run has as many iterations as the right one, within these bounds.
LEAST_ITERATIONS = 15
MOST_ITERATIONS = 40
RIGHT_LABEL = "The right run"


def with_placeholder(scene: Scene, program: Path) -> Scene:
    """Return the scene with a second track, for the student, that has only the start.

    The student's program takes a moment to run, so the page shows this until then.
    """
    right = scene.tracks[0]._replace(label=RIGHT_LABEL)
    placeholder = Track(right.mixtures[:1], right.values[:1], program.name)
    return replace(scene, tracks=[right, placeholder])


def with_student_run(
    scene: Scene, start: Mixture, program: Path
) -> tuple[Scene, dict[str, Any] | None]:
    """Run the student's `program` from `start`, and add it to the scene as a track.

    Returns the scene, and where the two runs part: the number of the "frame" and a
    "text" that explains it, or None if they agree. The file is read afresh at each
    call, so the student can edit it while the playground is open.
    """
    scene = with_placeholder(scene, program)
    right, placeholder = scene.tracks
    parts = scene.data, start.means, np.sqrt(start.covariances), start.weights
    problem = Problem(*(part.tolist() for part in parts))
    iterations = int(
        np.clip(len(right.mixtures) - 1, LEAST_ITERATIONS, MOST_ITERATIONS)
    )
    result = grading.replay(program, problem, iterations, SECONDS)
    mixtures = list(placeholder.mixtures)
    for posteriors, parameters in result.steps:
        if posteriors is not None:
            mixtures[-1] = _with_posteriors(mixtures[-1], posteriors)
        if parameters:
            mixtures.append(drawn(parameters))
    parting = None
    if not result.headline:  # No step was wrong, so let the two runs end together.
        mixtures = mixtures[: len(right.mixtures)]
        agreed = (
            f"{scene.ending.text} Yours agrees, over {len(mixtures) - 1} iterations."
        )
        scene = replace(scene, ending=scene.ending._replace(text=agreed))
    else:
        scene = replace(scene, ending=Ending("Both runs end here."))
        parting = {"frame": result.frame, "text": result.headline}
    log_likelihoods = [mixture.log_likelihood(scene.data) for mixture in mixtures]
    student_track = Track(mixtures, log_likelihoods, program.name)
    return replace(scene, tracks=[right, student_track]), parting


def _with_posteriors(mixture: Drawn, posteriors: Any) -> Drawn:
    """Return the mixture, set to colour the points by the student's own posteriors."""
    return replace(mixture, posteriors=lambda _: posteriors)
