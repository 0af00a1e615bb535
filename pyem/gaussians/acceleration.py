"""`pyem.em`'s loop, which tries a longer step first and takes it if it climbs.

An EM step is the gradient, divided by the curvature that complete data would give.
Hidden labels flatten the true curve, so the step falls short. The last few steps show
by how much: this is L-BFGS, with EM's step for its first guess. Where the curve bends
the wrong way, or that has just failed, momentum takes over.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..em import Step
from ..rows import Array
from .mixture import Mixture

MEMORY = 5  # moves. More gained nothing on overlapping clusters.
MOST_REMEMBERED = 2**24  # numbers, so a huge model remembers fewer moves
BRISK = 0.01  # If each step gains less than this share of the last, EM needs no help.
HALVINGS = 5  # of a leap that lands on no valid mixture


class Hill(Protocol):
    def evaluate(self, mixture: Mixture) -> tuple[Step[Mixture], Mixture]:
        """Its value, and where EM would go next."""

    def gradient(self, mixture: Mixture, step: Array) -> Array:
        """Up to a factor, from EM's step."""

    def near(self, plain: Mixture, extra: Array) -> Mixture | None:
        """That much beyond where EM would go, if a mixture can be there."""


class Leap(Step[Mixture]):
    """An iteration that went further than an M-step."""


class Move(NamedTuple):
    """The changes from one Point to the next."""

    x: Array
    gradient: Array
    step: Array
    bend: float  # the curvature along it, positive on a hilltop


class Point:
    """Parameters end to end, with the gradient and EM's step there."""

    def __init__(self, x: Array, gradient: Array, step: Array) -> None:
        self.x, self.gradient, self.step = x, gradient, step
        self.promise = _dot(gradient, step)  # about what that step will gain

    def since(self, other: "Point") -> Move:
        x, gradient = self.x - other.x, self.gradient - other.gradient
        return Move(x, gradient, self.step - other.step, -_dot(x, gradient))


def leaping(hill: Hill, start: Mixture) -> Iterator[Step[Mixture]]:
    """The start, then every iteration, without end."""
    memory = min(MEMORY, 1 + MOST_REMEMBERED // (3 * start.flat.size))
    moves: deque[Move] = deque(maxlen=memory)
    before, coasting = None, False
    now, plain = hill.evaluate(start)
    while True:
        yield now
        x = now.parameters.flat
        step = plain.flat - x
        here = Point(x, hill.gradient(now.parameters, step), step)
        if before and here.promise > BRISK * before.promise:
            move = here.since(before)
            if move.bend > 0:
                moves.append(move)
            newton = move.bend > 0 and not coasting
            extra = _newton(here, moves) - step if newton else move.x + move.step
            guesses = (hill.near(plain, extra / 2**i) for i in range(HALVINGS))
            if guess := next(filter(None, guesses), None):
                tried, after = hill.evaluate(guess)
                if tried.log_posterior >= now.log_posterior:
                    now = Leap(guess, tried.log_likelihood, tried.log_prior)
                    before, plain = here, after
                    continue
            coasting = not coasting
        before, (now, plain) = here, hill.evaluate(plain)


def _newton(here: Point, moves: deque[Move]) -> Array:
    """The step to the top, if the curvature is what these moves met."""
    gradient, step, shares = here.gradient, here.step, []
    for move in reversed(moves):
        shares.append(share := _dot(move.x, gradient) / move.bend)
        gradient, step = gradient + share * move.gradient, step + share * move.step
    last = moves[-1]
    step = step * max(1, last.bend / (abs(_dot(last.gradient, last.step)) + 1e-300))
    for move in moves:
        step += move.x * (shares.pop() + _dot(move.gradient, step) / move.bend)
    return step


def _dot(a: Array, b: Array) -> float:
    """Past 10,000 numbers, BLAS would wake threads that go on spinning."""
    return float(a.dot(b) if a.size <= 10_000 else np.einsum("i,i", a, b))
