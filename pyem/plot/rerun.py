"""An estimator's settings, run again as plain EM. This needs the kernel."""

from dataclasses import replace
from typing import Any

from ..estimator.protocol import as_rows
from ..fitting import fitter
from ..mixture import GaussianMixture
from ..rows.arrays import generator, whole_number

MOST_ITERATIONS = 500


def plainly(
    model: GaussianMixture, X: Any, iterations: int, sample_weight: Any
) -> GaussianMixture:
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
        tol=1e-6,
        warm_start=False,
        verbose=0,
        random_state=rng,
    )
    plan = replace(plain.plan(rows.d), textbook=True)
    survey = plan.survey(rows)
    for _ in range(10 if model.means_init is None else 1):
        if not plain.adopt(fitter.fit(plan, survey)).collapsed_:
            break
    return plain
