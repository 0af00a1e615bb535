"""EM for any model. `loop` is the algorithm; the rest records it and stops it.

In the signatures, P is the type of a model's parameters, which the notes call a
hypothesis h. E is the type of the hidden data's expectations, which are all that Q needs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from .display import Summary, brief, outcome


def loop[P, E](
    e_step: Callable[[P], tuple[E, float]], m_step: Callable[[E], P], h: P
) -> Iterator[tuple[P, float]]:
    """Each hypothesis h in turn, with its log-likelihood ln P(X|h), which never falls.

    X is the data that we see, and Y is all of it, the hidden part too.
    """
    while True:
        Q, log_likelihood = e_step(h)  # Step 1: Q(h'|h) = E[ln P(Y|h') | h, X]
        yield h, log_likelihood
        h = m_step(Q)  # Step 2: h becomes the h' that maximises Q(h'|h)


@dataclass(slots=True)
class Step[P]:
    """Parameters, and the log-likelihood of those same parameters."""

    parameters: P
    log_likelihood: float
    log_prior: float = 0.0

    @property
    def log_posterior(self) -> float:
        """What EM raises. With no prior, it is the log-likelihood."""
        return self.log_likelihood + self.log_prior


class LikelihoodFell(ValueError):
    """EM never lowers the likelihood, so the E-step or the M-step is wrong."""


def run[P, E](
    e_step: Callable[[P], tuple[E, float]],
    m_step: Callable[[E], P],
    start: P,
    *,
    tol: float = 1e-12,
    max_iter: int = 1000,
    log_prior: Callable[[P], float] | None = None,
) -> Run[P]:
    """Iterate until less than `tol` of log-likelihood seems left to gain.

    `tol=0` takes exactly `max_iter` steps. With `log_prior`, the M-step should
    maximise the posterior, and it is the log-posterior that must not fall.
    Parameters and expectations can be anything, but the steps must not change them
    in place.
    """
    return Run(steps(e_step, m_step, start, log_prior=log_prior), tol).until(max_iter)


def steps[P, E](
    e_step: Callable[[P], tuple[E, float]],
    m_step: Callable[[E], P],
    start: P,
    *,
    log_prior: Callable[[P], float] | None = None,
) -> Iterator[Step[P]]:
    """The start, then every iteration, without end."""
    for h, log_likelihood in loop(e_step, m_step, start):
        yield Step(h, float(log_likelihood), log_prior(h) if log_prior else 0.0)


class Run[P]:
    """Takes steps on demand, records them, and knows when to stop.

    `history` has a Step for the start and for each iteration. If more than `keep`
    would hold parameters, only every 2nd, 4th, ... and the last do; the rest hold None.
    A fall of up to `rounding(parameters)`, or of 1e-9 of the value, is put down to
    rounding. Any more is an error, unless it `may_fall`.
    """

    def __init__(
        self,
        source: Iterator[Step[P]],
        tol: float,
        keep: float = math.inf,
        rounding: Callable[[P], float] = lambda _: 1e-9,
        may_fall: bool = False,
    ) -> None:
        self._source, self._keep, self._stride = source, keep, 1
        self.tol, self._rounding, self._may_fall = tol, rounding, may_fall
        self.history: list[Step[P]] = []
        self.converged = self._spent = False
        self.values: list[float] = []  # the log-posteriors
        self._record(next(source))

    @property
    def parameters(self) -> P:
        return self.history[-1].parameters

    @property
    def log_likelihood(self) -> float:
        return self.history[-1].log_likelihood

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def ended(self) -> bool:
        """Whether to take no more steps. A subclass may add reasons of its own."""
        return self.converged

    def __repr__(self) -> str:
        return str(self._summary().shortened())

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        rows = [["iteration", "log-likelihood", "parameters"]]
        for i, step in enumerate(self.history):
            rows.append([str(i), f"{step.log_likelihood:.10g}", brief(step.parameters)])
        return Summary(outcome(self.converged, self.iterations), rows)

    def follows(self, earlier: Sequence[float]) -> bool:
        """If an earlier run's `values` end where this starts, let stopping use them."""
        if not (earlier and math.isclose(earlier[-1], self.values[0], rel_tol=1e-12)):
            return False
        self.values[:0] = earlier[:-1]
        return True

    def settle(self, tol: float) -> None:
        """Set `converged` by this tolerance. A smaller one lets `until` go on."""
        self.tol = tol
        self.converged = self._spent or (tol > 0 and _settled(self.values, tol))

    def until(self, max_iter: int) -> Run[P]:
        """Go on until convergence, or until `max_iter` iterations in all."""
        while not self.ended and len(self.history) <= max_iter:
            self._record(next(self._source))
            last, value = self.values[-2:]
            if value < last:
                rounding = max(self._rounding(self.parameters), 1e-9 * abs(last))
                if last - value <= rounding:  # Then nothing is left to gain.
                    self._spent = self.tol > 0
                elif not self._may_fall:
                    name = "posterior" if self.history[-1].log_prior else "likelihood"
                    raise LikelihoodFell(
                        f"the log-{name} fell from {last:.12g} to {value:.12g} in "
                        f"iteration {self.iterations}. Check that the M-step maximises "
                        "Q, and that the E-step returns the log-likelihood of the "
                        "observed data"
                    )
            self.settle(self.tol)
        return self

    def _record(self, step: Step[P]) -> None:
        history = self.history
        if not math.isfinite(step.log_posterior):
            raise ValueError(
                f"the log-likelihood is {step.log_posterior} "
                f"in iteration {len(history)}"
            )
        doomed = range(len(history) - 1, len(history)) if history else range(0)
        if len(history) >= self._keep * self._stride:
            self._stride, doomed = self._stride * 2, range(len(history))
        for i in doomed:
            if i % self._stride:
                history[i] = replace(history[i], parameters=None)  # type: ignore[arg-type]
        history.append(step)
        self.values.append(step.log_posterior)


def _settled(values: list[float], tol: float) -> bool:
    """Whether the gains to come add up to less than `tol`.

    A small gain is not enough: on a plateau gains are small, but shrink ever more
    slowly and then grow. So sum them as a geometric series (Aitken), twice running.
    And a run that has been slow so far must be quiet for the last fifth of its length.
    """
    if len(values) > 1 and abs(values[-1] - values[-2]) <= 2e-15 * abs(values[-1]):
        return True
    if (
        len(values) < 7
        or abs(values[-1] - values[-1 - max(2, len(values) // 5)]) >= tol
    ):
        return False
    gains = [abs(values[i] - values[i - 2]) for i in (-5, -3, -1)]
    return all(
        gain < earlier and gain / (1 - gain / earlier) < tol
        for earlier, gain in pairwise(gains)
    )
