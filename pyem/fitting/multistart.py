"""The multi-start search: a short run of EM from each start, and then a choice.

Which maximum a run is heading for usually shows within a few steps, so many short runs
find a better one than a few long runs in the same time (Biernacki, Celeux and Govaert,
2003). Every search in pyem is this one. Its callers differ in their starts, and in how
they choose:

    caller                  starts                             choice
    fit, with labels or no  partitions of the subsample        the evidence
    model_search            those, and other models' fits      the objective
    variational             the same as fit's                  the evidence
    likelihood_ratio        splits of one component            the objective
"""

from collections.abc import Callable

from ..gaussians import Mixture, driver
from ..gaussians.objective import Iterate, Objective


def highest(runs: Iterate) -> int:
    """Return the place in a batch of the run whose objective is highest."""
    return int(runs.value.argmax())


def search(
    objective: Objective,
    starts: Mixture,
    steps: int,
    tol: float,
    choose: Callable[[Iterate], int] = highest,
    further_steps: int = 0,
) -> Iterate:
    """Run EM for up to `steps` from each of a batch of starts, and return the best run.

    A run ends early once it gains less than `tol` nats a step. `choose` is given the
    last iterate of each distinct run, as a batch, and returns the place of the best.
    That one then goes on for up to `further_steps`.
    """
    if len(starts.weights) == 1:  # There is nothing to choose.
        return driver.run_batch(objective, starts, steps + further_steps, tol).take(0)
    runs = driver.run_batch(objective, starts, steps, tol)
    distinct = _distinct(runs.value.tolist(), tol)
    winner = distinct[0]
    if len(distinct) > 1:
        winner = distinct[choose(runs.take(distinct))]
    if not further_steps:
        return runs.take(winner)
    return driver.run_one(objective, runs.mixture[winner], further_steps, tol)


def _distinct(values: list[float], tol: float) -> list[int]:
    """Return the places of the values that differ by over `tol`, the highest first.

    Most runs end at one of a few maxima, and each of those need be scored only once.
    """
    kept: list[int] = []
    for i in sorted(range(len(values)), key=values.__getitem__, reverse=True):
        if not kept or values[kept[-1]] - values[i] > tol:
            kept.append(i)
    return kept
