"""An estimator's settings, run again as plain EM. This needs the kernel."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..estimator.protocol import as_rows
from ..fitting import fitter
from ..gaussians import Mixture
from ..gaussians.mixture import EMPTY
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
    mixtures: list[Mixture]
    track: Track
    ending: Ending
    words: dict[str, Any]  # the rest of a Scene


def plainly(
    model: GaussianMixture, X: Any, iterations: int, sample_weight: Any
) -> Rerun:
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
    plan = replace(plain.plan(rows.d), textbook=True)
    survey = plan.survey(rows)
    for _ in range(10 if model.means_init is None else 1):
        fit = fitter.fit(plan, survey)
        if not fit.run.parameters.collapsed:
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
        if m.collapsed:
            empty = m.weights[m.collapsed[0]] < EMPTY
            text = scenes.EMPTIED if empty else scenes.COLLAPSED
            ending = Ending(
                text.format(fit.numbered(m.collapsed[:1])[0]), True, not empty
            )
            break
        mixtures.append(fit.restored(m))
        values.append(entry.log_posterior)

    form, known = plan.form, {"weights", "covariances"} <= {*plan.fixed}
    equal = [p for p, on in zip(("volume", "shape", "orientation"), form.equal) if on]
    more = [f"then made equal in {' and '.join(equal)}"] * bool(equal)
    more += ["each sum with the prior's extra points"] * plan.conjugate
    more += ["uniform noise (grey) takes the rest of the prior"] * plan.noise
    words = {
        "steps": steps.of_em(form.untied, form.tied, plan.fixed, more),
        "file": "examples/means.py"
        if known
        else "examples/full.py"
        if form.correlated
        else "reference.py",
    }
    notes = [PRIOR] * plan.conjugate + [REDUNDANT] * bool(fit.redundant)
    words |= {
        "about": " ".join(notes),
        "rising": "log-posterior" if plan.conjugate else "log-likelihood",
    }
    return Rerun(
        mixtures, Track(list(map(of_mixture, mixtures)), values), ending, words
    )
