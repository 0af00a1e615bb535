"""EM's loop in C, for passes so short that Python would take much of their time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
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
    objective: "Objective",
    starts: Sequence[Mixture] | Shares,
    steps: int,
    tol: float,
    row_weights: Array | None = None,
) -> tuple[Sums, Array]:
    """The last E-step of each start, in a stack; and the steps that each took.

    A start stops after so many steps, or after a plain one that gains under `tol`.
    The objective needs a prior, since nothing here guards against a collapse.
    Any `row_weights` have a row for each start, in place of the objective's.
    """
    if not (suits(objective) and (shrinkage := objective.prior)):
        raise Trouble
    kernel, form, box = objective.kernel, objective.form, objective.box
    flat, frames, given = _laid_out(objective, starts)
    weights, means, covariances = kernel.split(flat)
    prior = np.empty((len(flat), 2 + kernel.size))
    prior[:] = shrinkage.sums(form, means)
    chunk = objective.rows.chunk(0, objective.rows.n)
    X = np.asfortranarray(chunk.X)  # as the kernel's blocks are

    def run(own: slice) -> Hurried:
        return kernel.hurry(
            X,
            flat[own],
            None if frames is None else frames[own],
            steps,
            tol,
            shrinkage.count,
            None if given is None else given[own].reshape(-1, len(X)).T,
            box=box,
            point_weights=chunk.weights if row_weights is None else row_weights[own],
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
    o, done = objective, 0  # 1 once `mixture` has been given out
    size = min(BATCH, int(SHORT / 4 / cost(o)))  # The last batch is partly wasted.
    textbook = not (o.prior or o.kernel.frame_size) and o.resolution is None
    while suits(o) and textbook and size > 2:
        values, m = path(o, mixture, size)
        if len(values) == 1:
            break
        if not done:
            yield Step(mixture, values.item(0))
        parts = (
            values.tolist(),
            m.weights,
            m.means,
            m.covariances,
            m.scales,
            m.residuals,
        )
        for value, weights, means, covariances, scales, rest in zip(
            *(p[1:] for p in parts)
        ):
            mixture = Mixture(
                o.form, weights, means, covariances, scales, (), rest, o.box
            )
            yield Step(mixture, value)
        done = 1
    yield from islice(one_by_one(mixture), done, None)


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
