"""One run of EM on a mixture, with its history bounded and its progress shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import em
from ..gaussians import Mixture
from ..gaussians.acceleration import Leap
from ..gaussians.objective import Objective
from .tolerances import ROUNDING

HISTORY_BYTES = 32 * 2**20

Watcher = Callable[[em.Step[Mixture]], None]


class Collapsed(Exception):
    """Its argument is the components that have no maximum-likelihood estimate."""


class Climb(em.Run[Mixture]):
    """A `strict` one raises Collapsed at the first collapse that is not held."""

    def __init__(
        self,
        objective: Objective,
        start: Mixture,
        accelerate: bool,
        watcher: Watcher | None,
        strict: bool,
    ) -> None:
        def steps() -> Iterator[em.Step[Mixture]]:
            for step in objective.steps(start.replace(), accelerate):
                if strict and len(step.parameters.collapsed) > len(objective.held):
                    raise Collapsed(step.parameters.collapsed)
                if watcher:
                    watcher(step)
                yield step

        def rounding(mixture: Mixture) -> float:
            return objective.rows.total_weight * (ROUNDING + mixture.rounding())

        size = 2 * (start.means.nbytes + start.covariances.nbytes) + 1000
        # A ridge is not an M-step, so with one the likelihood may truly fall.
        may_fall = objective.ridge is not None
        super().__init__(steps(), 0, max(2, HISTORY_BYTES // size), rounding, may_fall)
        self.objective = objective

    def land(self) -> None:
        """End on an M-step. A leap leaves small errors where EM itself is quick."""
        if isinstance(self.history[-1], Leap):
            plain = self.objective.m_step(self.objective.latest)
            if plain.collapsed == self.parameters.collapsed:
                self._record(self.objective.evaluate(plain)[0])


@contextmanager
def progress(interval: int) -> Iterator[Watcher | None]:
    """A bar that shows the value of every so many steps. 0 shows none."""
    if not interval:
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc="EM", unit=" steps", leave=False) as bar:

        def watcher(step: em.Step[Mixture]) -> None:
            if bar.n % interval == 0:
                text = f"log-likelihood {step.log_likelihood:.8g}"
                bar.set_postfix_str(text, refresh=False)
            bar.update()

        yield watcher
