"""Where EM starts. Every start is made from a sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..gaussians.mixture import SOME_NOISE, Mixture
from ..gaussians.objective import Objective
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from .judge import LIGHT, Partition
from .partitions import Partitions, random_rows, squared_distances
from .plan import Plan


@dataclass(frozen=True)
class Seeder:
    plan: Plan
    partitions: Partitions
    objective: Callable[[Rows], Objective]

    @property
    def _rows(self) -> Rows:
        return self.partitions.rows

    def start(self, turn: int = 0, rng: np.random.Generator | None = None) -> Mixture:
        plan = self.plan
        complete = all(part is not None for part in vars(plan.given).values())
        return self._completed(
            None if complete else self._start(plan.method, turn, rng or plan.rng)
        )

    def moved(self, mixture: Mixture, row: Array) -> Mixture:
        """A start in which the component that can best be spared has only this row."""

        def sums(chunk: Chunk) -> Array:
            shares = np.empty((len(chunk.X), self.plan.k + self.plan.noise))
            mixture.run(chunk, posteriors=shares)
            return np.einsum("n,pnk->pk", chunk.row_weights(), [shares, shares**2])

        # That is the one that is least sure of its rows.
        held, sure = (
            self.partitions.sample.rows.fold(sums, mixture.cost + 10 * self.plan.k)
            + 1e-9
        )
        spare = np.argmin((sure / held)[: self.plan.k])
        others = mixture.replace(
            mixture.weights * (np.arange(self.plan.k) != spare) + 1e-300
        )
        labels = others.each("labels", self.partitions.sample.rows)
        same = np.isnan(row) | (row == self.partitions.sample.X)
        labels[same.all(axis=1)] = spare
        return self._completed(self._fitted(labels))

    def _completed(self, start: Mixture | None) -> Mixture:
        """With whatever the user gave put in its place."""
        given = vars(self.plan.given)
        if not start or self.plan.given:
            parts: list[Any] = [
                getattr(start, name) if part is None else part
                for name, part in given.items()
            ]
            start = Mixture(self.plan.form, *parts)
        if self.plan.noise and start.weights.sum() > 1 - 1e-6:
            start = start.replace(start.weights * (1 - SOME_NOISE))
        return self.objective(self.partitions.sample.rows).admitted(start)

    def _start(self, method: str, turn: int, rng: np.random.Generator) -> Mixture:
        k, means = self.plan.k, self.plan.given.means
        if method == "nearest" and k > 1:
            return self._nearest(
                random_rows(self._rows, k, rng) if means is None else means
            )
        if means is not None:
            return self._fitted(Mixture.around(means).each("labels", self._rows), means)
        if k == 1 and not self.plan.noise:
            whole = self._fitted(np.zeros(self._rows.n, np.int64))
            drawn = random_rows(self._rows, 1, rng) if method == "nearest" else None
            return whole.replace(means=drawn)
        return self._fitted(
            self.partitions.labels(method, turn, k, self.plan.noise, rng)
        )

    def _fitted(self, labels: Array, means: Array | None = None) -> Mixture:
        """An M-step from labels, about any given means, with nothing collapsed."""
        rows, k, centres = self._rows, self.plan.k, means
        if centres is None:  # A member of each component keeps the sums accurate.
            centres = np.repeat(rows.X[:1], k + 1, axis=0)
            centres[labels] = rows.X
        return self.fitted(labels, centres[:k], means is not None)

    def fitted(self, given: Array, centres: Array, fixed: bool = False) -> Mixture:
        objective = self.objective(self._rows)
        objective.fixed = ("means",) * fixed
        blank = self._blank.replace(means=centres).with_box(objective.box)
        sums = blank.sums(self._rows, given=given)
        start = Partition(objective, sums, self.partitions.survey).shrunk(LIGHT)
        if not fixed and self.plan.k + self.plan.noise > 1:
            return start
        plain = replace(objective, resolution=None).m_step(sums._replace(mixture=start))
        return start if plain.collapsed else plain

    @cached_property
    def _blank(self) -> Mixture:
        k, d = self.plan.k, self._rows.d
        return self._round(np.zeros((k, d)), np.ones(k), np.ones(d))

    def _nearest(self, means: Array) -> Mixture:
        """The handout's start: sigma is the distance to the nearest other mean.

        Where the type has a width for each column, each is measured in its own sigma,
        and a component starts no wider than the data.
        """
        form, survey = self.plan.form, self.partitions.survey
        variances = np.minimum(self._rows.X.var(axis=0), survey.most) + survey.floor
        scaled = means / np.sqrt(form.diagonal(form.from_variances(variances[None])))
        squares = squared_distances(Rows(scaled), scaled) / np.pi
        np.fill_diagonal(squares, np.inf)
        least = 2 * (survey.floor / variances).max()
        most = 1 if form.n_parameters(1, len(variances)) > 1 else np.inf
        return self._round(means, squares.min(axis=1).clip(least, most), variances)

    def _round(self, means: Array, sizes: Array, variances: Array) -> Mixture:
        """Equally likely multiples of these variances. Tied ones take the mean size."""
        form, weights = self.plan.form, np.full(self.plan.k, 1 / self.plan.k)
        sizes = form.pool(sizes) / form.pool(np.ones(self.plan.k))
        return Mixture(
            form, weights, means, form.each(sizes) * form.from_variances(variances)
        )
