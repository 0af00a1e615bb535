"""A picture for each demo. Each function draws on a figure's left and right axes."""

from itertools import pairwise
from typing import Any

import numpy as np

from .. import plot
from ..plot.drawing import blend, colour, name_axes
from ..plot.mixtures import Drawn, drawn_run
from ..plot.player import Animation
from ..plot.scenes import Scene, Track
from ..plot.steps import of_em
from ..reference import Gaussian
from . import full, icecream, kmeans, linkage
from .demos import Shown, as_image


def draw_means(shown: Shown, left: Any, right: Any) -> None:
    plot.trails(_known_sigma(shown), shown.points, left)
    plot.likelihood(shown.run, right)


def animate_means(shown: Shown) -> Animation:
    values = [step.log_likelihood for step in shown.run.history]
    track = Track(drawn_run(_known_sigma(shown)), values)
    words = {
        "steps": of_em(fixed=("weights", "covariances")),
        "file": "examples/means.py",
    }
    return Animation(
        [Scene.of(track, shown.points, "Known sigma", None, None, **words)]
    )


def _known_sigma(shown: Shown) -> list[list[Gaussian]]:
    path = [step.parameters for step in shown.run.history]
    return [[Gaussian(mu, shown.more, 1 / len(h)) for mu in h] for h in path]


def draw_kmeans(shown: Shown, left: Any, right: Any) -> None:
    points, paths = np.array(shown.points), np.array(shown.run)
    colours = blend(np.array(kmeans.e_step(points.tolist(), shown.run[-1])))
    if points.shape[1] == 1:  # The iterations rise from the line of points.
        points = np.c_[points, np.zeros(len(points))]
        paths = np.dstack((paths, np.indices(paths.shape)[0]))
    left.scatter(*points.T[:2], s=12, color=colours, alpha=0.5, lw=0)
    for j, path in enumerate(paths.swapaxes(0, 1)[..., :2]):
        left.plot(*path.T, ".-", color="black")
        left.plot(*path[0], "o", color=colour(j), mfc="white", ms=9, mew=2)
        left.plot(*path[-1], "o", color=colour(j), mec="black", ms=11)
    name_axes(left, "x", "y" if len(shown.run[0][0]) > 1 else "iteration")
    left.set_title("Lloyd's means, from the rings to the discs")
    right.semilogx(shown.more.keys(), shown.more.values(), "o-", color=colour(0))
    right.invert_xaxis()
    right.set_title("As sigma shrinks, EM ends where they do")
    name_axes(right, "the known sigma", "distance from Lloyd's means")


def draw_full(shown: Shown, left: Any, right: Any) -> None:
    def as_drawn(h: full.Gaussians) -> Drawn:
        mu, Sigma, pi = map(np.array, zip(*h))
        return Drawn(
            pi,
            mu,
            lambda columns: Sigma[:, columns][:, :, columns],
            lambda points: np.array(full.e_step(points.tolist(), h)),
            lambda points: full.log_likelihood(points, h),
        )

    plot.trails([as_drawn(s.parameters) for s in shown.run.history], shown.points, left)
    plot.likelihood(shown.run, right)


def draw_bernoulli(shown: Shown, left: Any, right: Any) -> None:
    run, k = shown.run, len(shown.run.parameters)
    rows = {"some images": (shown.points or [])[:k]}
    for i in sorted({0, min(1, run.iterations), run.iterations}):
        rows[f"iteration {i}"] = [c.mu for c in run.history[i].parameters]
    grid = left.get_subplotspec().subgridspec(len(rows), k)
    left.remove()
    for i, (name, images) in enumerate(rows.items()):
        for j, image in enumerate(images):
            ax = right.figure.add_subplot(grid[i, j], xticks=[], yticks=[])
            ax.imshow(as_image(image), cmap="gray_r", vmin=0, vmax=1)
            ax.set_ylabel(name * (j == 0))
    plot.likelihood(run, right)


def draw_bound(shown: Shown, left: Any, right: Any) -> None:
    names = list(shown.run)[2:]  # The first rise would dwarf the rest.
    bounds, gaps, values = np.array(list(shown.run.values())[2:]).T
    left.plot(names, values, "o-", color="black", label="log-likelihood")
    left.plot(names, bounds, "s--", color=colour(0), label="the bound L")
    left.fill_between(names, bounds, values, color=colour(1), alpha=0.3, label="KL")
    left.set_title("The M-step raises the bound; the E-step closes the gap")
    left.legend(loc="lower right")
    name_axes(left, "after the step", "nats")
    right.bar(names, gaps, color=colour(1))
    name_axes(right, "after the step", "the gap, KL")


def draw_coins(shown: Shown, left: Any, right: Any) -> None:
    for j, path in enumerate(zip(*(step.parameters for step in shown.run.history))):
        left.plot(path, marker="os"[j], color=colour(j), label=f"coin {'AB'[j]}")
    left.xaxis.get_major_locator().set_params(integer=True)
    left.legend()
    name_axes(left, "iteration", "probability of heads")
    plot.likelihood(shown.run, right)


def draw_linkage(shown: Shown, left: Any, right: Any) -> None:
    curve, bound = linkage.log_likelihood, linkage.bound
    ts, path = np.linspace(0.46, 0.73, 271), [s.parameters for s in shown.run.history]
    left.plot(ts, list(map(curve, ts)), "k", lw=2.5, label="log-likelihood")
    for i, (old, new) in enumerate(pairwise(path[:4])):
        name = f"bound from Q at $t_{i}$ = {old:.4f}"
        left.plot(ts, [bound(t, old) for t in ts], "--", color=colour(i), label=name)
        left.plot(old, bound(old, old), "o", color=colour(i), ms=9)
        left.plot([new, new], [bound(new, old), curve(new)], ":", color=colour(i))
        left.plot(new, bound(new, old), "^", color=colour(i), ms=7)
    left.set_ylim(bottom=curve(ts[0]))
    left.set_title(
        "Each bound touches the curve (dot); the M-step finds its top (triangle)"
    )
    left.legend(loc="lower center")
    name_axes(left, "t", "log-likelihood")
    plot.likelihood(shown.run, right)


def draw_icecream(shown: Shown, left: Any, right: Any) -> None:
    days, run = range(1, len(icecream.CONES) + 1), shown.run
    left.bar(days, np.divide(icecream.CONES, 3), color="#E2E2E2", label="cones / 3")
    for j, (i, style) in enumerate(((0, "s--"), (run.iterations, "o-"))):
        _, hot = zip(*icecream.weather(run.history[i].parameters))
        left.plot(days, hot, style, color=colour(j), label=f"after {i} iterations")
    left.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    name_axes(left, "day", "P(hot)")
    plot.likelihood(run, right)
