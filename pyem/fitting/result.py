"""What a fit found, and what its user should know."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import em
from ..errors import Concern, ConvergenceWarning, FitWarning, listed
from ..gaussians import Mixture
from ..rows import Array
from ..rows.chunks import Rows
from .plan import Plan
from .survey import Survey
from .wild import Found, wild_rows

REMEDY = "remove them, or let noise=True take them"


class Iteration(NamedTuple):
    """One entry of `history_`. A long history of a large model keeps the parameters
    of only every 2nd, 4th, ... iteration and the last; the others hold None."""

    weights: Array | None
    means: Array | None
    covariances: Array | None
    log_likelihood: float
    log_posterior: float


Iteration.__module__ = "pyem.fitting"  # the name that pickles hold


@dataclass(frozen=True)
class Fit:
    """The run is on the survey's rows, which lack any redundant columns."""

    plan: Plan
    survey: Survey
    run: em.Run[Mixture]
    worst: Found | None  # the rows that the search explained worst

    @property
    def redundant(self) -> list[int]:
        redundancy = self.survey.redundancy
        return sorted(redundancy.dropped.tolist()) if redundancy else []

    @cached_property
    def order(self) -> list[int]:
        """As given; or else by their means, so that every seed numbers them alike."""
        means = self.run.parameters.means
        if self.plan.given or self.plan.allowed is not None:
            return list(range(len(means)))
        # Means that differ only by the tolerance must count as equal.
        places = np.rint(1000 * (means - self.survey.centre) / self.survey.spread)
        return sorted(range(len(means)), key=places.tolist().__getitem__)

    def restored(self, mixture: Mixture) -> Mixture:
        """With every column, and in order."""
        if self.survey.redundancy:
            box = None if mixture.box is None else self.survey.whole_box
            mixture = self.survey.redundancy.restore(mixture).with_box(box)
        return (
            mixture
            if self.order == sorted(self.order)
            else mixture.reordered(self.order)
        )

    def history(self) -> list[Iteration]:
        """With the redundant columns, which add the same to every log-likelihood."""
        redundancy, gain = self.survey.redundancy, 0.0
        if redundancy:
            whole = self.restored(self.run.parameters)
            gain = whole.log_likelihood(redundancy.rows)
            gain -= self.run.parameters.log_likelihood(self.survey.rows)

        def entry(step: em.Step[Mixture]) -> Iteration:
            m, values = step.parameters, (step.log_likelihood, step.log_posterior)
            if m is None:
                return Iteration(None, None, None, values[0] + gain, values[1] + gain)
            m = self.restored(m)
            parameters = m.weights, m.means, m.form.public(m.covariances)
            return Iteration(*parameters, values[0] + gain, values[1] + gain)

        return list(map(entry, self.run.history))

    def numbered(self, components: Collection[int]) -> list[int]:
        return [i for i, j in enumerate(self.order) if j in components]

    def notes(self) -> Iterator[Concern]:
        """What the fit has dealt with."""
        if redundancy := self.survey.redundancy:
            names = _some("column", [redundancy.rows.names[a] for a in self.redundant])
            reason = "constant, or a linear function of other columns"
            yield f"{names}: {reason}, and so of no effect on the clusters", FitWarning
        if collapsed := self.numbered(self.run.parameters.collapsed):
            yield (
                f"{_some('component', collapsed)}: collapsed (too few rows, or tied "
                "values), and so given a regularised covariance in place of the "
                "maximum-likelihood one",
                FitWarning,
            )

    def problems(
        self, numbers: Array | None = None, remedy: str = REMEDY
    ) -> Iterator[Concern]:
        """What its user may need to deal with. `numbers` renumbers the rows."""
        if self.plan.textbook:
            return
        rows, components = wild_rows(self.run.parameters, self.survey, self.worst)
        if rows.size:
            rows = rows if numbers is None else numbers[rows]
            yield far_rows(rows, self.numbered(components.tolist()), remedy)
        if not self.run.converged and self.run.iterations and self.run.tol:
            text = f"EM did not converge in {self.run.iterations} iterations"
            yield f"{text}. Raise max_iter", ConvergenceWarning


CRITERIA = "bic", "aic", "icl"


def count_parameters(mixture: Mixture, d: int, fixed: Collection[str]) -> int:
    """For d columns. As in mclust, noise has two: its weight and its volume."""
    k, noise = mixture.k, mixture.box is not None
    counts = {
        "weights": k - 1 + noise,
        "means": k * d,
        "covariances": mixture.form.n_parameters(k, d),
    }
    return noise + sum(counts[name] for name in counts.keys() - fixed)


def penalty(criterion: str, parameters: int, rows: Rows) -> float:
    return parameters * (2 if criterion == "aic" else math.log(rows.observations))


def criterion_of(
    name: str, log_likelihood: float, parameters: int, rows: Rows
) -> float:
    """Lower is better. For ICL, each row counts only its likeliest component."""
    return penalty(name, parameters, rows) - 2 * log_likelihood / rows.unit


def far_rows(rows: Array, components: Collection[int], remedy: str = REMEDY) -> Concern:
    names, places = (
        _some("row", rows.tolist()),
        _some("component", sorted({*components})),
    )
    return (
        f"{names} (from 0): far from all the others, and so stretching or taking up "
        f"{places}. If they are errors, {remedy}",
        FitWarning,
    )


def _some(noun: str, items: Sequence[object]) -> str:
    return listed([f"{noun} {item!r}" for item in items])


def blurred_log_likelihood(m: Mixture, survey: Survey) -> float:
    """With each row blurred by the resolution, so that nothing is owed to ties."""
    covariances = m.covariances + m.form.from_variances(survey.resolution)
    blurred = Mixture(m.form, m.weights, m.means, covariances, box=m.box)
    return blurred.sums(survey.rows, resolution=survey.resolution).log_likelihood
