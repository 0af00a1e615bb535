"""When a run has gone far enough. Every tolerance is in nats a row, and lives here."""

from dataclasses import dataclass
from typing import TypeVar

from .. import em

P = TypeVar("P")

ROUNDING = 1e-9  # Adding up log-densities can lose this much.
LOOSEST = 1e-5  # for a final fit: still far below the sampling noise
ROUGH = 1e-4  # enough to rank starts
CRAWL = 0.25  # times a tolerance. C's loop stops at one plain step that gains less.
PATIENCE = 300  # iterations. What crawls for longer has a spare component, on a ridge.


def for_ranking(parameters: int, rows: float) -> float:
    """On a sample, gains far below what the parameters gain by chance mean nothing."""
    return max(ROUGH, 0.01 * parameters / rows)


def for_judging(rows: float) -> float:
    """Evidence this near is too close to call: its prior can move it some nats."""
    return min(10 / rows, 0.1)


def for_selecting(rows: float) -> float:
    """A hundredth of a nat in all, as far as that comes cheap."""
    return min(max(0.01 / rows, LOOSEST), ROUGH)


def for_resampling(rows: float) -> float:
    """A thousandth of a nat in all moves no estimate by a twentieth of its error."""
    return 1e-3 / rows


@dataclass(frozen=True)
class Stopping:
    """A user's `tol`, `max_iter` and `accelerate`."""

    tol: float | None
    max_iter: int
    accelerate: bool

    def finish(self, run: em.Run[P], weight: float, cost: float) -> None:
        """Run to the end, on rows of this total weight and cost in nanoseconds each."""
        tol = self.tol
        if tol is None:  # The cheaper a pass, the more of them are worth taking.
            tol = min(max(3e-13 * weight * cost, 1e-10), LOOSEST)
        run.tol = tol * weight
        run.until(min(PATIENCE, self.max_iter))
        if self.tol is None and self.accelerate and run.iterations == PATIENCE:
            run.settle(LOOSEST * weight)
        run.until(self.max_iter)


CLOSELY = Stopping(1e-12, 1000, accelerate=True)
