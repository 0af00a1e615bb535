"""EM's loop in C, for passes so short that Python would take much of their time."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._kernel import Hurried
from ..em import Step
from ..rows import Array
from ..rows.chunks import LONGEST
from ..rows.threads import side_by_side, thread_count
from .mixture import EMPTY, SOME_NOISE, Mixture, Sums
from .prior import Conjugate

if TYPE_CHECKING:
    from .objective import Objective

SHORT = 1e6  # nanoseconds a pass. Longer ones are better shared among threads.
BATCH = 25  # textbook steps in one call


class Trouble(Exception):
    """This needs more than the formulas, as a wild row or a missing cell does."""


class Shares(NamedTuple):
    """A stack of starts: each one's groups, and the rows' shares in them."""

    posteriors: Array  # starts x groups x rows
    centres: Array  # the groups' means
    pooled: Array  # each column's variance within the groups

    @classmethod
    def joined(cls, stacks: Sequence["Shares"]) -> "Shares":
        return cls(*map(np.concatenate, zip(*stacks))) if stacks[1:] else stacks[0]


def cost(objective: "Objective") -> float:
    """Roughly the nanoseconds of one step."""
    rows = objective.rows
    return 1000 + rows.n * (objective.form.cost(objective.k, rows.d) + rows.d / 2)


def suits(objective: "Objective") -> bool:
    o = objective
    extras = o.ridge, o.allowed, o.noise_weight
    return (
        all(extra is None for extra in extras)
        and not (o.fixed or o.held or o.rows.lazy or isinstance(o.prior, Conjugate))
        and cost(o) < SHORT
    )


def hurried(
    objective: "Objective", starts: Sequence[Mixture] | Shares, steps: int, tol: float
) -> tuple[Sums, Array]:
    """The last E-step of each start, in a stack; and the steps that each took.

    A start stops after so many steps, or after a plain one that gains under `tol`.
    The objective needs a prior, since nothing here guards against a collapse.
    """
    if not (suits(objective) and objective.prior):
        raise Trouble
    kernel, form, box = objective.kernel, objective.form, objective.box
    flat, frames, given = _laid_out(objective, starts)
    weights, means, covariances = kernel.split(flat)
    prior = np.empty((len(flat), 2 + kernel.size))
    prior[:] = objective.prior.sums(form, means)
    chunk, rows_of_prior = (
        objective.rows.chunk(0, objective.rows.n),
        objective.prior.count,
    )

    X = np.asfortranarray(chunk.X)  # as the kernel's blocks are

    def run(own: slice) -> Hurried:
        return kernel.hurry(
            X,
            flat[own],
            None if frames is None else frames[own],
            steps,
            tol,
            rows_of_prior,
            None if given is None else given[own].reshape(-1, len(X)).T,
            box=box,
            point_weights=chunk.weights,
            prior=prior[own],
            blur=objective.resolution,
        )

    each = steps * cost(objective) + 1
    threads = thread_count(objective.rows.n_jobs) if len(flat) > 1 else 1
    # Calls long enough to be worth a thread, and short enough to let Ctrl-C in
    calls = max(1, min(threads, int(len(flat) * each / (5 * SHORT))))
    size = min(-(-len(flat) // calls), 1 + int(LONGEST / each))
    parts = [slice(s, s + size) for s in range(0, len(flat), size)]
    done, *more = side_by_side(run, parts, threads)
    done = Hurried(*map(np.concatenate, zip(done, *more))) if more else done
    if min(done.taken.tolist()) < 0:
        raise Trouble
    ends = Mixture(
        form, weights, means, covariances, done.scales, (), done.residuals, box
    )
    ends.frame = frames
    return Sums(ends, None, np.ascontiguousarray(means), done.sums), done.taken


def _laid_out(
    objective: "Objective", starts: Sequence[Mixture] | Shares
) -> tuple[Array, Array | None, Array | None]:
    """The starts' parameters, frames and posteriors, as the kernel takes them."""
    kernel, given = objective.kernel, None
    if isinstance(starts, Shares):
        given, flat = starts.posteriors, np.zeros((len(starts.centres), kernel.size))
        kernel.split(flat)[1][:] = starts.centres
        if objective.box is not None:  # Noise needs some weight.
            full = given.sum(axis=(1, 2), keepdims=True) > objective.rows.n - 0.5
            given = given * (1 - SOME_NOISE * full)
    else:
        flat = np.array([start.flat for start in starts])
    if not kernel.frame_size:
        return flat, None, given
    frames = np.zeros((len(flat), kernel.frame_size))
    for frame, start in zip(frames, () if isinstance(starts, Shares) else starts):
        frame[:] = 0 if start.frame is None else start.frame
    return flat, frames, given


def batched(
    objective: "Objective",
    mixture: Mixture,
    one_by_one: Callable[[Mixture], Iterator[Step[Mixture]]],
) -> Iterator[Step[Mixture]]:
    """Plain steps without end. C takes them while they need only the formulas."""
    o = objective
    while suits(o) and not (o.prior or o.kernel.frame_size) and o.resolution is None:
        values, m = path(o, mixture, BATCH)
        parts = m.weights, m.means, m.covariances, m.scales, m.residuals
        for value, *iterate, rest in zip(values.tolist(), *(p[1:] for p in parts)):
            yield Step(mixture, value)
            mixture = Mixture(o.form, *iterate, residuals=rest, box=o.box)  # type: ignore[misc]
        if len(values) <= BATCH:
            break
    yield from one_by_one(mixture)


def path(objective: "Objective", start: Mixture, steps: int) -> tuple[Array, Mixture]:
    """The log-likelihoods and a stack: the start, and up to so many textbook steps.

    They stop before the first that is not sound.
    """
    kernel, form, box = objective.kernel, objective.form, objective.box
    chunk, flat = objective.rows.chunk(0, objective.rows.n), np.array([start.flat])
    table = np.zeros((steps + 1, 1 + kernel.size))
    kernel.hurry(
        chunk.X, flat, None, steps, box=box, point_weights=chunk.weights, path=table
    )
    weights, means, covariances = kernel.split(table[:, 1:])
    scales, residuals = form.factor(covariances)
    thin = form.thin(covariances, residuals, objective.floor, objective.thinnest)
    unsound = thin.any(axis=(1, 2)) | (weights.min(axis=1) < EMPTY)
    sound = slice(1 + np.append(unsound[1:], True).argmax())
    every = Mixture(form, weights, means, covariances, scales, (), residuals, box)
    return table[sound, 0], every.member(sound)
