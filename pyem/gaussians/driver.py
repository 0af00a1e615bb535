"""The driver, which runs EM on an objective. Every fit in pyem goes through it.

It has two entries. `run_batch` runs EM from each of a batch of starts and returns only
where each ended, as a search needs. `path` yields every iterate from one start, and
`Run` builds on it to record a history and decide when it has converged.

EM can crawl where components overlap. So an accelerated iteration first tries a longer,
quasi-Newton step, and takes EM's own only if that fails to climb. csrc/acceleration.c
derives it.

The loop exists twice. `_loop_in_python` can share a pass among threads or Dask workers.
csrc/run.c has the same loop without Python's overhead, for any iteration too short to
share, which is under about a millisecond. Both call the same C functions for the pass,
the M-step and the acceleration, so they take the same steps. `_data_for_c` chooses
between them, and no caller can tell.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
lazy from tqdm import tqdm

from .. import em, tuning
from .._kernel import steps
from ..rows import Array, cost
from ..rows.chunks import Chunk
from ..rows.threads import parallel_map, stop_if_interrupted, thread_count
from . import passes
from .mixture import Mixture
from .objective import Iterate, Objective
from .passes import Sums


def _loop_in_python(
    objective: Objective, start: Mixture, accelerate: bool
) -> Iterator[Iterate]:
    """Yield the start and then every iteration, without end."""
    accelerator = steps.Accelerator(objective.kernel) if accelerate else None
    current, update = objective.evaluate(start)
    while True:
        yield current
        if accelerator:
            guess = accelerator.guess(current.mixture.packed, update.packed)
            if guess is not None:
                trial, trial_update = objective.evaluate(objective.unpack(guess))
                if trial.value >= current.value:
                    current, update = trial._replace(extrapolated=True), trial_update
                    continue
                accelerator.reject()
        current, update = objective.evaluate(update)


@dataclass(frozen=True)
class _SmallData:
    """An objective's rows, when they are few enough for the loop in C."""

    objective: Objective
    chunk: Chunk  # all the rows
    has_missing: bool
    iteration_cost: float

    def loop(self, accelerate: bool) -> steps.Loop:
        """Return a new loop in C on these rows."""
        objective, (X, weights, _, _) = self.objective, self.chunk
        return steps.Loop(
            objective.kernel,
            X,
            weights,
            objective.allowed,
            self.has_missing,
            accelerate,
        )

    def iterates(self, output: steps.Output) -> Iterate:
        """Return what the loop wrote, as a batch of iterates."""
        mixtures = self.objective.unpack(output.mixtures)
        centres = np.ascontiguousarray(mixtures.means)
        sums = Sums(mixtures.structure, centres, output.sums)
        return Iterate(
            mixtures, sums, sums.log_likelihood, output.log_priors, output.extrapolated
        )

    def raise_if_failed(self, loop: steps.Loop) -> None:
        if (row := loop.failed_row) is not None:
            passes.refuse_row(self.chunk, row)


def _data_for_c(objective: Objective) -> _SmallData | None:
    """Return the rows as the loop in C takes them, or None for the loop in Python.

    C gets any objective whose rows are at hand and whose iteration is short, except a
    subclass, whose steps may be its own.
    """
    rows, model = objective.rows, (objective.structure, objective.k, objective.rows.d)
    iteration_cost = cost.of_iteration(*model, rows.n)
    if type(objective) is not Objective or rows.lazy:
        return None
    if iteration_cost > tuning.LONGEST_ITERATION_IN_C:
        return None
    chunk = rows.chunk(0, rows.n)
    X = np.asfortranarray(chunk.X)  # The kernel reads this order fastest.
    has_missing = math.isnan(X.min())
    if has_missing:
        iteration_cost += cost.of_rows_with_missing(
            *model, np.isnan(X).sum(axis=1)
        ).sum()
        if iteration_cost > tuning.LONGEST_ITERATION_IN_C:
            return None
    return _SmallData(objective, chunk._replace(X=X), has_missing, iteration_cost)


def run_batch(
    objective: Objective,
    starts: Mixture,
    max_steps: int,
    tol: float,
    row_weights: Array | None = None,
) -> Iterate:
    """Run accelerated EM from each of a batch of starts, and return the last iterates.

    A run ends after `max_steps`, or after two steps running that each change the
    objective by less than `tol`. Any `row_weights` (starts, n) give each run its own
    weights for the rows, as a bootstrap needs.
    """
    starts = objective.admit(starts)
    count = len(starts.weights)
    threads = thread_count(objective.rows.n_jobs) if count > 1 else 1
    data = _data_for_c(objective)

    if data is None:

        def run_in_python(i: int) -> Iterate:
            own = objective
            if row_weights is not None:
                own = replace(objective, rows=objective.rows.reweighted(row_weights[i]))
            return _last(_loop_in_python(own, starts[i], True), max_steps, tol)

        model = objective.structure, objective.k, objective.rows.d
        if cost.of_iteration(*model, objective.rows.n) < tuning.LEAST_THREADED_PASS:
            threads = 1
        # Each thread takes whole runs. Any that are left over would leave threads idle,
        # so those go one after another, and share each pass instead.
        even = count - count % threads
        ends = parallel_map(run_in_python, range(even), threads)
        return Iterate.batch([*ends, *map(run_in_python, range(even, count))])

    def run_in_c(part: slice) -> Iterate:
        stop_if_interrupted()
        loop = data.loop(accelerate=True)
        weights = None if row_weights is None else row_weights[part]
        output = loop.batch(starts.packed[part], weights, max_steps, tol)
        data.raise_if_failed(loop)
        return data.iterates(output)

    # A call should be long enough to be worth a thread, and yet let Ctrl-C be heard.
    usual_cost = (min(max_steps, tuning.MOST_SHORT_RUN) + 1) * data.iteration_cost
    worst_cost = (max_steps + 1) * data.iteration_cost
    size = 1 + int(
        min(tuning.BATCH_CALL_TIME / usual_cost, tuning.LONGEST_CALL / worst_cost)
    )
    parts = [slice(i, i + size) for i in range(0, count, size)]
    ends = parallel_map(run_in_c, parts, threads)
    return Iterate.batch(ends) if len(ends) > 1 else ends[0]


def run_one(
    objective: Objective, start: Mixture, max_steps: int, tol: float
) -> Iterate:
    """Do as `run_batch` does, for a single start."""
    return run_batch(objective, start[None], max_steps, tol).take(0)


def _last(iterates: Iterator[Iterate], max_steps: int, tol: float) -> Iterate:
    """Return the iterate at which `run_batch` ends a run."""
    last, small_changes = next(iterates), 0
    for iterate in islice(iterates, max_steps):
        small_changes = (
            small_changes + 1 if abs(iterate.value - last.value) < tol else 0
        )
        last = iterate
        if small_changes == 2:
            break
    return last


def path(
    objective: Objective, start: Mixture, max_steps: int, accelerate: bool
) -> Iterator[Iterate]:
    """Yield the start and then `max_steps` iterations, in batches of one or more.

    They are computed a batch at a time, as they are asked for.
    """
    start, left = objective.admit(start), max_steps + 1
    data = _data_for_c(objective)
    if data is None:
        for _, iterate in zip(
            range(left), _loop_in_python(objective, start, accelerate)
        ):
            yield Iterate.batch([iterate])
        return
    loop = data.loop(accelerate)
    size = 1 + int(tuning.PATH_CALL_TIME / data.iteration_cost)
    while left > 0:
        stop_if_interrupted()
        yield data.iterates(loop.path(start.packed, min(size, left)))
        data.raise_if_failed(loop)
        left -= size


@dataclass(frozen=True)
class Stopping:
    """A user's `tol` (in nats a row, or None), `max_iter` and `accelerate`."""

    tol: float | None
    max_iter: int
    accelerate: bool


Watcher = Callable[[em.Step[Mixture]], None]


class _ExtrapolatedStep(em.Step[Mixture]):
    """A step that acceleration took, rather than an M-step."""


class Run(em.Run[Mixture]):
    """One run of EM that records its history. Call `finish` to take its steps.

    `em.Run` checks that the objective never falls, and tests for convergence by how
    much seems left to gain. `watcher` is called with each step. If `stop_at_collapse`,
    the run ends as soon as a component collapses that the objective has not frozen.
    """

    def __init__(
        self,
        objective: Objective,
        start: Mixture,
        stopping: Stopping,
        watcher: Watcher | None = None,
        stop_at_collapse: bool = False,
    ) -> None:
        self.objective, self.stopping = objective, stopping
        self._watcher, self._stop_at_collapse = watcher, stop_at_collapse
        step_bytes = 8 * objective.kernel.layout.size + 1000
        super().__init__(
            self._steps(start, stopping.max_iter, stopping.accelerate),
            tol=0,
            keep=max(2, tuning.HISTORY_BYTES // step_bytes),
            rounding=self._rounding_error,
            may_fall=objective.may_fall,
        )

    @property
    def has_new_collapse(self) -> bool:
        return len(self.parameters.collapsed_components) > len(self.objective.frozen)

    @property
    def ended(self) -> bool:
        return self.converged or (self._stop_at_collapse and self.has_new_collapse)

    def finish(self) -> Run:
        """Take steps until the run converges, collapses or reaches `max_iter`."""
        stopping, weight = self.stopping, self.objective.rows.total_weight
        self.tol = (
            self._default_tol() if stopping.tol is None else stopping.tol * weight
        )
        self.until(min(tuning.PATIENCE, stopping.max_iter))
        if (
            stopping.tol is None
            and stopping.accelerate
            and self.iterations == tuning.PATIENCE
        ):
            self.settle(max(self.tol, tuning.LOOSEST_TOL * weight))
        self.until(stopping.max_iter)
        if self.converged and self.iterations < stopping.max_iter:
            self._end_on_an_m_step()
        return self

    def _default_tol(self) -> float:
        """Return the nats that may be left to gain: more, the more a pass costs."""
        mixture, weight = self.parameters, self.objective.rows.total_weight
        per_row = tuning.TOL_PER_NANOSECOND * weight * mixture.row_cost
        per_row = min(max(per_row, tuning.TIGHTEST_TOL), tuning.LOOSEST_TOL)
        k, d = mixture.k, mixture.d
        parameters = k + k * d + mixture.structure.n_parameters(k, d)
        least_rows = tuning.TOL_ROWS_PER_PARAMETER * parameters
        return per_row * max(weight, least_rows * self.objective.rows.unit)

    def _end_on_an_m_step(self) -> None:
        """Follow a last, extrapolated step by a plain one.

        Extrapolation leaves small errors in what an M-step makes exact, such as that
        the mixture's mean is the data's.
        """
        if isinstance(self.history[-1], _ExtrapolatedStep):
            *_, plain = self._steps(self.parameters, 1, accelerate=False)
            if np.array_equal(plain.parameters.collapsed, self.parameters.collapsed):
                self._record(plain)

    def _steps(
        self, start: Mixture, max_steps: int, accelerate: bool
    ) -> Iterator[em.Step[Mixture]]:
        """Yield the driver's path one step at a time, as `em.Run` takes it."""
        for batch in path(self.objective, start, max_steps, accelerate):
            numbers = (part.tolist() for part in batch[2:])
            for mixture, value, log_prior, extrapolated in zip(batch.mixture, *numbers):
                kind = _ExtrapolatedStep if extrapolated else em.Step
                step = kind(mixture, value, log_prior)
                if self._watcher:
                    self._watcher(step)
                yield step

    def _rounding_error(self, mixture: Mixture) -> float:
        """Return the largest fall in the objective that rounding can explain."""
        per_row = tuning.SUMMING_ERROR + mixture.rounding_error()
        return self.objective.rows.total_weight * per_row


@contextmanager
def progress(interval: int) -> Iterator[Watcher | None]:
    """Give a watcher that shows a progress bar, or None if `interval` is 0.

    The bar shows the log-likelihood of every so many steps.
    """
    if not interval:
        yield None
        return
    with tqdm(desc="EM", unit=" steps", leave=False) as bar:

        def watcher(step: em.Step[Mixture]) -> None:
            if bar.n % interval == 0:
                text = f"log-likelihood {step.log_likelihood:.8g}"
                bar.set_postfix_str(text, refresh=False)
            bar.update()

        yield watcher
