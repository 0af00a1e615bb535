"""The whole assignment: EM on two data sets, then a perceptron on the densities."""

from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets, fast, plot, reference
from ..files.histories import trace_of, write_trace
from ..files.tables import read_table
from ..files.writing import csv_line, replacing
from ..plot.drawing import CIRCLE, new_figure
from ..plot.player import Animation, Scene
from ..reference import Collapse, Gaussian
from ..rows import Array
from ..rows.arrays import as_dense

ITERATIONS, EPOCHS, MOST_REDRAWS = 30, 100, 100
History = list[list[Gaussian]]


def run(out: Path, seed: int, backend: str, folder: Path | None) -> None:
    from matplotlib import rc_context

    data = {name: _load(name, folder) for name in datasets.HOMEWORK}
    out.mkdir(parents=True, exist_ok=True)
    work = _Homework(reference if backend == "python" else fast, data, out, seed)
    with rc_context({"font.size": 14}):
        work.part_one()
        work.part_two()
    Animation(work.scenes).save(out / "player.html")
    print(f"\nThe pictures and tables are in {out}. To watch, open its player.html.")


def _load(name: str, folder: Path | None) -> Array:
    if folder is None:
        return datasets.HOMEWORK[name]()
    path = folder / f"{name}.dat"
    table = read_table(path)
    for note in table.notes:
        print(f"{path}: {note}")
    wanted = ["x", "y", "class"][: 2 + (name == "labeled")]
    if table.shape[1] != len(wanted):
        raise ValueError(
            f"{path} has {table.shape[1]} columns, and needs {', '.join(wanted)}"
        )
    try:
        rows = as_dense(table.data, names=wanted)
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    if name == "labeled" and set(rows[:, 2]) != {1, -1}:
        raise ValueError(f"{path}: the classes must be 1 and -1")
    return rows


@dataclass
class _Homework:
    em: Any  # the reference, or its twin
    data: dict[str, Array]
    out: Path
    seed: int
    scenes: list[Scene] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.seeds = count(1000 * self.seed)

    def fit(self, name: str, m: int, iterations: int = ITERATIONS) -> History:
        points = self.data[name].tolist()
        for seed in islice(self.seeds, MOST_REDRAWS):
            try:
                return self.em.fit(
                    points, self.em.initialize(points, m, seed), iterations
                )
            except Collapse as error:
                print(f"  {error}: redrawing the start")
            except ValueError as error:
                raise ValueError(f"{name}.dat: {error}") from None
        raise ValueError(f"{name}.dat: all of {MOST_REDRAWS} starts collapsed")

    def report(self, name: str, history: History, stem: str, title: str) -> None:
        X = self.data[name]
        values = [self.em.log_likelihood(X.tolist(), step) for step in history]
        _print_rows(
            "log-likelihood, iteration", [f"{value:9.3f}" for value in values], 0, 6
        )
        trace = trace_of(history, X)
        write_trace(trace, self.out / f"{stem}.csv")
        self.scenes.append(Scene.of(trace, X, title))
        figure = new_figure(12, 6)
        left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
        plot.trails(history, X, left).set_aspect("equal")
        plot.likelihood(values, right)
        figure.suptitle(title)
        plot.save(figure, self.out / f"{stem}.png")

    def part_one(self) -> None:
        print("PART I: EM for mixtures of circular Gaussians")
        for name, m, what in (
            ("two_gauss", 2, "Two Gaussians"),
            ("annulus", 7, "The annulus"),
        ):
            for start in 1, 2:
                title = f"{what}, k = {m}, start {start}"
                print(f"\n{title}")
                self.report(name, self.fit(name, m), f"{name}_start{start}", title)

        print("\nCheck: one component on the hole gives the ML estimate in one step")
        hole = self.data["one_gauss"]
        (g,) = self.fit("one_gauss", 1, iterations=1)[-1]
        mean, sigma = hole.mean(axis=0), np.sqrt(hole.var(axis=0).mean())
        for who, (x, y), s, p in ("EM", *g), ("sample", mean, sigma, 1):
            print(f"  {who:6}  mean ({x:.6f}, {y:.6f})  sigma {s:.6f}  prior {p:g}")

    def part_two(self) -> None:
        print("\nPART II: a perceptron on the densities")
        gaussians = []
        for name, m, what, steps in (
            ("annulus", 7, "ring", ITERATIONS),
            ("one_gauss", 1, "hole", 1),
        ):
            print(f"\nThe {what}, k = {m}")
            history = self.fit(name, m, steps)
            self.report(name, history, f"part2_{what}", f"Part II: the {what}, k = {m}")
            gaussians += history[-1]

        rows = self.data["labeled"]
        if np.count_nonzero(np.diff(rows[:, 2])) == 1:
            print("\nlabeled.dat is sorted by class, which trains badly: shuffling it")
            rows = np.random.default_rng(self.seed).permutation(rows)
        X, labels = rows[:, :2], rows[:, 2].astype(int).tolist()
        inputs = self.em.features(X.tolist(), gaussians)
        training = self.em.train_perceptron(inputs, labels, EPOCHS)
        epochs = range(1, len(training.mistakes) + 1)
        best = int(np.argmin(training.errors)) + 1
        print(f"\nThe perceptron: {len(gaussians)} densities, {len(X)} points")
        _print_rows("mistakes, epoch", [f"{n:4}" for n in training.mistakes], 1, 10)
        outcome = "Converged" if training.mistakes[-1] == 0 else "No convergence"
        print(
            f"  {outcome} in {epochs[-1]} epochs. The last weights get "
            f"{training.errors[-1]} wrong; the best, after epoch {best}, get "
            f"{training.errors[best - 1]}."
        )
        header = [f"p_{j}" for j in range(len(gaussians))]
        self.write(
            "densities.csv",
            [*header, "class"],
            ([*map(float, p), y] for p, y in zip(inputs, labels)),
        )
        self.write(
            "perceptron.csv",
            ["epoch", "mistakes", "errors"],
            zip(epochs, training.mistakes, training.errors),
        )

        figure = new_figure(10, 6)
        plot.mistakes(training, figure.subplots()).set_title(
            "The perceptron's error curve"
        )
        plot.save(figure, self.out / "perceptron_errors.png")

        weights, threshold, *_ = self.em.train_perceptron(inputs, labels, best)

        def predict(points: Array) -> Array:
            return np.where(
                fast.features(points, gaussians) @ weights > threshold, 1, -1
            )

        figure = new_figure(7.5, 7.5)
        ax = plot.boundary(predict, X, labels, figure.subplots())
        for g in gaussians:
            ax.plot(*(g.mean + g.sigma * CIRCLE).T, ":", color="black", lw=1)
        ax.set_aspect("equal")
        ax.set_title(
            f"The boundary after epoch {best}: {training.errors[best - 1]} of {len(X)} "
            "wrong\n(dotted: the Gaussians, at 1 sigma)"
        )
        plot.save(figure, self.out / "perceptron_boundary.png")

    def write(self, name: str, header: list[str], rows: Any) -> None:
        with replacing(self.out / name) as file:
            file.writelines(map(csv_line, [header, *rows]))


def _print_rows(what: str, cells: list[str], first: int, across: int) -> None:
    print(f"  {what}")
    for i in range(0, len(cells), across):
        row = cells[i : i + across]
        span = f"{first + i}-{first + i + len(row) - 1}" if len(row) > 1 else first + i
        print(f"  {span:>7}  {' '.join(row)}")
