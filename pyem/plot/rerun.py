"""Running an estimator's settings again as plain EM, for an animation.

A default fit searches among starts and extrapolates, so its own history would teach
nothing. An animation instead shows textbook steps from one start. This is apart from the
rest of the package because it needs the kernel.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from .. import tuning
from ..estimator.protocol import as_rows
from ..fitting.fit import measure_columns, pose, solve
from ..fitting.result import Fit
from ..gaussians import Mixture
from ..mixture import GaussianMixture
from ..rows.arrays import generator, whole_number
from . import scenes, steps
from .mixtures import of_mixture
from .scenes import Ending, Track

MOST_ITERATIONS = 500
PRIOR = (
    "With a prior, it is the log-posterior that rises: the log-likelihood plus the "
    "prior's log-density. The log-likelihood alone may fall."
)

REDUNDANT = (
    "The points lie on a line, where these Gaussians would collapse. So EM runs along "
    "the line, and their width across it means nothing."
)


class Rerun(NamedTuple):
    """A run of plain EM, as the parts of a Scene."""

    mixtures: list[Mixture]
    track: Track
    ending: Ending
    scene_options: dict[str, Any]  # the rest of a Scene's arguments


def run_plain_em(
    model: GaussianMixture, X: Any, iterations: int, sample_weight: Any
) -> Rerun:
    """Take up to so many plain steps on X (n, 1 or 2), with the model's settings.

    A random start that leads to a collapse is drawn again, up to ten times.
    """
    rows, rng = as_rows(X, sample_weight), generator(model.random_state)
    if rows.d > 2:
        raise ValueError(f"an animation needs 1 or 2 columns, not {rows.d}")
    if whole_number(iterations, "iterations", 1) > MOST_ITERATIONS:
        raise ValueError(f"an animation has at most {MOST_ITERATIONS} iterations")
    plain = GaussianMixture(**model.get_params()).set_params(
        init_params="nearest" if model.init_params == "auto" else model.init_params,
        n_init=1,
        accelerate=False,
        max_iter=iterations,
        tol=scenes.SETTLED,
        warm_start=False,
        verbose=0,
        random_state=rng,
    )
    settings = replace(plain.settings(rows.d), textbook=True)
    columns = measure_columns(settings, rows)
    for _ in range(10 if model.means_init is None else 1):
        fit = solve(pose(settings, columns))
        if not fit.run.parameters.collapsed_components:
            break
    ending = Ending(
        scenes.CONVERGED
        if fit.run.converged
        else f"Stopped after {iterations} iterations."
    )
    mixtures, values = list[Mixture](), list[float]()
    for step, entry in zip(fit.run.history, fit.history()):
        if (m := step.parameters) is None:
            continue
        if collapsed := m.collapsed_components:
            empty = m.weights[collapsed[0]] < tuning.EMPTY_WEIGHT
            text = scenes.EMPTIED if empty else scenes.COLLAPSED
            ending = Ending(
                text.format(fit.renumbered(collapsed[:1])[0]), True, not empty
            )
            break
        mixtures.append(fit.restored(m))
        values.append(entry.log_posterior)

    track = Track(list(map(of_mixture, mixtures)), values)
    return Rerun(mixtures, track, ending, _scene_options(fit))


def _scene_options(fit: Fit) -> dict[str, Any]:
    """Return the formulas, the code and the remarks to show beside this fit's steps."""
    settings, structure = fit.settings, fit.settings.structure
    aspects = zip(("volume", "shape", "orientation"), structure.equalities)
    equal = [aspect for aspect, is_equal in aspects if is_equal]
    extras, notes = [], []  # The extras go with the M-step's formulas.
    if equal:
        extras.append(f"then made equal in {' and '.join(equal)}")
    if settings.prior:
        extras.append("each sum with the prior's extra points")
        notes.append(PRIOR)
    if settings.noise:
        extras.append("uniform noise (grey) takes the rest of the prior")
    if fit.redundant_columns:
        notes.append(REDUNDANT)
    file = "examples/full.py" if structure.correlated else "reference.py"
    if {"weights", "covariances"} <= {*settings.fixed}:
        file = "examples/means.py"
    return {
        "steps": steps.of_em(structure.untied, structure.tied, settings.fixed, extras),
        "file": file,
        "about": " ".join(notes),
        "rising": "log-posterior" if settings.prior else "log-likelihood",
    }
