"""The whole assignment: EM on two data sets, then a perceptron on the densities.

It needs only the standard library. `pictures.py` draws what it returns.
"""

from dataclasses import dataclass, field
from itertools import count, islice, pairwise
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean, pvariance
from typing import Any, NamedTuple

from .. import datasets
from ..datasets import Lists
from ..files.points import read_points
from ..files.writing import write_csv
from ..reference import Collapse, Gaussian, Training

ITERATIONS, EPOCHS, MOST_REDRAWS = 30, 100, 100
GAUSSIAN = ["prior", "mean_x", "mean_y", "sigma"]


class Fit(NamedTuple):
    stem: str  # of its files' names
    title: str
    points: Lists
    history: list[list[Gaussian]]
    log_likelihoods: list[float]


class Classifier(NamedTuple):
    """Part II's result."""

    points: Lists
    labels: list[int]
    gaussians: list[Gaussian]
    training: Training
    best: Training  # as far as the epoch with the fewest errors


def run(
    em: Any, out: Path, seed: int, folder: Path | None
) -> tuple[list[Fit], Classifier]:
    """Print the results and write the tables. `em` is the reference, or its twin."""
    data = {name: _load(name, folder) for name in datasets.HOMEWORK}
    out.mkdir(parents=True, exist_ok=True)
    work = _Homework(em, data, out, seed)
    work.part_one()
    return work.fits, work.part_two()


def _load(name: str, folder: Path | None) -> Lists:
    if folder is None:
        return datasets.rows(name)
    path = folder / f"{name}.dat"
    rows = read_points(path, print)
    wanted = ["x", "y", "class"][: 2 + (name == "labeled")]
    if len(rows[0]) != len(wanted):
        raise ValueError(
            f"{path} has {len(rows[0])} columns, and needs {', '.join(wanted)}"
        )
    if name == "labeled" and {row[2] for row in rows} != {1, -1}:
        raise ValueError(f"{path}: the classes must be 1 and -1")
    return rows


@dataclass
class _Homework:
    em: Any
    data: dict[str, Lists]
    out: Path
    seed: int
    fits: list[Fit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.seeds = count(1000 * self.seed)

    def fit(self, name: str, m: int, iterations: int) -> list[list[Gaussian]]:
        points = self.data[name]
        for seed in islice(self.seeds, MOST_REDRAWS):
            try:
                start = self.em.initialize(points, m, seed)
                return self.em.fit(points, start, iterations)
            except Collapse as error:
                when = f" in iteration {error.iteration}" if error.iteration else ""
                print(f"  {error}{when}: redrawing the start")
            except ValueError as error:
                raise ValueError(f"{name}.dat: {error}") from None
        raise ValueError(f"{name}.dat: all of {MOST_REDRAWS} starts collapsed")

    def report(
        self, name: str, m: int, iterations: int, stem: str, title: str
    ) -> list[Gaussian]:
        print(f"\n{title}")
        points, history = self.data[name], self.fit(name, m, iterations)
        values = [self.em.log_likelihood(points, step) for step in history]
        _print_rows("log-likelihood, iteration", [f"{v:9.3f}" for v in values], 0, 6)
        write_csv(
            self.out / f"{stem}.csv",
            ["iteration", "component", *GAUSSIAN, "log_likelihood"],
            (
                [i, j, g.prior, *g.mean, g.sigma, values[i]]
                for i, step in enumerate(history)
                for j, g in enumerate(step)
            ),
        )
        self.fits.append(Fit(stem, title, points, history, values))
        return history[-1]

    def part_one(self) -> None:
        print("PART I: EM for mixtures of circular Gaussians")
        for name, m, what in (
            ("two_gauss", 2, "Two Gaussians"),
            ("annulus", 7, "The ring"),
        ):
            for start in 1, 2:
                title = f"{what}, k = {m}, start {start}"
                self.report(name, m, ITERATIONS, f"{name}_start{start}", title)

        print("\nCheck: one component on the hole gives the ML estimate in one step")
        (g,) = self.fit("one_gauss", 1, iterations=1)[-1]
        columns = list(zip(*self.data["one_gauss"]))
        sample = map(fmean, columns), sqrt(fmean(map(pvariance, columns))), 1
        for who, (x, y), s, p in ("EM", *g), ("sample", *sample):
            print(f"  {who:6}  mean ({x:.6f}, {y:.6f})  sigma {s:.6f}  prior {p:g}")

    def part_two(self) -> Classifier:
        print("\nPART II: a perceptron on the densities")
        ring = self.report("annulus", 7, ITERATIONS, "part2_ring", "The ring, k = 7")
        hole = self.report("one_gauss", 1, 1, "part2_hole", "The hole, k = 1")
        gaussians = ring + hole
        write_csv(
            self.out / "gaussians.csv",
            ["component", "class", *GAUSSIAN],
            (
                [j, 1 if j < len(ring) else -1, g.prior, *g.mean, g.sigma]
                for j, g in enumerate(gaussians)
            ),
        )

        rows = self.data["labeled"]
        if sum(a[2] != b[2] for a, b in pairwise(rows)) == 1:
            print("\nlabeled.dat is sorted by class, which trains badly: shuffling it")
            Random(self.seed).shuffle(rows)
        points, labels = [row[:2] for row in rows], [int(row[2]) for row in rows]
        inputs = self.em.features(points, gaussians)
        write_csv(
            self.out / "densities.csv",
            [*(f"p_{j}" for j in range(len(gaussians))), "class"],
            ([*map(float, p), y] for p, y in zip(inputs, labels)),
        )
        return Classifier(points, labels, gaussians, *self.train(inputs, labels))

    def train(self, inputs: Any, labels: list[int]) -> tuple[Training, Training]:
        last = self.em.train_perceptron(inputs, labels, EPOCHS)
        epochs, best_epoch = len(last.errors), last.errors.index(min(last.errors)) + 1
        best = self.em.train_perceptron(inputs, labels, best_epoch)
        print(f"\nThe perceptron: {len(last.weights)} densities, {len(labels)} points")
        _print_rows("mistakes, epoch", [f"{n:4}" for n in last.mistakes], 1, 10)
        outcome = "Converged" if last.mistakes[-1] == 0 else "No convergence"
        print(
            f"  {outcome} in {epochs} epochs. The last weights get {last.errors[-1]} "
            f"wrong; the best, after epoch {best_epoch}, get {best.errors[-1]}."
        )
        write_csv(
            self.out / "perceptron.csv",
            ["epoch", "mistakes", "errors"],
            zip(count(1), last.mistakes, last.errors),
        )
        weights = [f"weight_{j}" for j in range(len(last.weights))]
        write_csv(
            self.out / "perceptron_weights.csv",
            ["epoch", "errors", *weights, "threshold"],
            (
                [len(t.errors), t.errors[-1], *t.weights, t.threshold]
                for t in (best, last)
            ),
        )
        return last, best


def _print_rows(what: str, cells: list[str], first: int, across: int) -> None:
    print(f"  {what}")
    for i in range(0, len(cells), across):
        row = cells[i : i + across]
        span = f"{first + i}-{first + i + len(row) - 1}" if len(row) > 1 else first + i
        print(f"  {span:>7}  {' '.join(row)}")
