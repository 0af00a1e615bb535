"""The binding of csrc/perceptron.c, which trains one perceptron.

It always uses the baseline build, because wider vectors only slow the perceptron's
short sums.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..rows import Array
from ..rows.threads import stop_if_interrupted
from .buffers import INT8, checked, optional, pointer
from .library import build, ffi

_NARROW = build("baseline")


class Trained(NamedTuple):
    """The result of training. Each unit is (d + 1,): the weights, then the threshold."""

    last: Array
    average: Array  # of the unit over every step of every epoch
    best: Array  # the unit of the epoch that ended with the fewest errors
    mistakes: list[int]  # made during each epoch
    errors: list[int]  # made by the unit that each epoch ended with


def train_perceptron(
    inputs: Array,
    labels: Array,
    epochs: int,
    start: Array | None = None,
    weights: Array | None = None,
    bias: bool = True,
    stop: Callable[[Trained], bool] | None = None,
) -> Trained:
    """Train on inputs (n, d) and int8 labels (n,) of +1 and -1, for up to `epochs`.

    Training begins at the unit `start`, or at zeros, and ends early after an epoch with
    no mistakes. `weights` (n,) scale the rows' corrections. Without `bias`, the
    threshold stays still. `stop` is asked after each epoch whether to end, and sees an
    `average` that is still a sum over the epochs.
    """
    n, d = inputs.shape
    last = np.zeros(d + 1) if start is None else start.copy()
    trained = Trained(last, np.zeros(d + 1), last.copy(), [], [])
    buffers = (
        pointer(inputs, (n, d)),
        pointer(labels, (n,), INT8),
        optional(weights, (n,)),
    )
    training_set = ffi.new("pyem_training_set *", (*buffers, n, d, bias))
    fewest = ffi.new("int64_t *", n + 1)
    # Each call takes so few epochs that Ctrl-C is heard. A cell costs about 1 ns.
    affordable = int(tuning.LONGEST_CALL / (n * (d + 4)))
    batch = 1 if stop else min(max(4, affordable), 10_000)
    mistakes, errors = ffi.new("int64_t[]", batch), ffi.new("int64_t[]", batch)
    while len(trained.mistakes) < epochs and trained.mistakes[-1:] != [0]:
        stop_if_interrupted()
        done = _NARROW.pyem_perceptron(
            training_set,
            min(batch, epochs - len(trained.mistakes)),
            pointer(trained.last, (d + 1,)),
            pointer(trained.average, (d + 1,)),
            pointer(trained.best, (d + 1,)),
            fewest,
            mistakes,
            errors,
        )
        trained.mistakes.extend(ffi.unpack(mistakes, checked(done)))
        trained.errors.extend(ffi.unpack(errors, done))
        if stop and stop(trained):
            break
    if not np.isfinite(trained.last).all():
        raise ValueError("the perceptron's weights overflowed: rescale the inputs")
    return trained._replace(average=trained.average / max(len(trained.mistakes), 1))


def net_inputs(inputs: Array, unit: Array) -> Array:
    """Return each row's weighted sum less the threshold, (n,), rounded as in training."""
    n, d = inputs.shape
    net = np.empty(n)
    _NARROW.pyem_net_inputs(
        pointer(inputs, (n, d)), n, d, pointer(unit, (d + 1,)), pointer(net, (n,))
    )
    return net
