"""Draws each example, for `pyem example NAME --plot FILE`.

The command calls `draw_NAME` with what `demos.show_NAME` returned, and with a figure's
left and right axes. As a rule, the left shows the model and the right shows the
log-likelihood at each iteration. This is the only module among the examples that needs
NumPy and matplotlib.
"""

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
from .demos import Demo, as_image


def draw_means(demo: Demo, left: Any, right: Any) -> None:
    """Draw the means' paths over the points, and the log-likelihood."""
    plot.trails(_as_gaussians(demo), demo.points, left)
    plot.likelihood(demo.run, right)


def animate_means(demo: Demo) -> Animation:
    """Return an animation of the `means` example, with its own code beside it."""
    values = [step.log_likelihood for step in demo.run.history]
    track = Track(drawn_run(_as_gaussians(demo)), values)
    options = {
        "steps": of_em(fixed=("weights", "covariances")),
        "file": "examples/means.py",
    }
    return Animation(
        [Scene.of(track, demo.points, "Known sigma", None, None, **options)]
    )


def _as_gaussians(demo: Demo) -> list[list[Gaussian]]:
    """Return each iteration's means as equally likely Gaussians of known sigma."""
    path = [step.parameters for step in demo.run.history]
    return [[Gaussian(mu, demo.extra, 1 / len(h)) for mu in h] for h in path]


def draw_kmeans(demo: Demo, left: Any, right: Any) -> None:
    """Draw the paths of Lloyd's means, and how near EM ends to them at each sigma."""
    points, paths = np.array(demo.points), np.array(demo.run)
    colours = blend(np.array(kmeans.e_step(points.tolist(), demo.run[-1])))
    if points.shape[1] == 1:  # In one dimension, the y axis counts the iterations.
        points = np.c_[points, np.zeros(len(points))]
        paths = np.dstack((paths, np.indices(paths.shape)[0]))
    left.scatter(*points.T[:2], s=12, color=colours, alpha=0.5, lw=0)
    for j, path in enumerate(paths.swapaxes(0, 1)[..., :2]):
        left.plot(*path.T, ".-", color="black")
        left.plot(*path[0], "o", color=colour(j), mfc="white", ms=9, mew=2)
        left.plot(*path[-1], "o", color=colour(j), mec="black", ms=11)
    name_axes(left, "x", "y" if len(demo.run[0][0]) > 1 else "iteration")
    left.set_title("Lloyd's means, from the rings to the discs")
    right.semilogx(demo.extra.keys(), demo.extra.values(), "o-", color=colour(0))
    right.invert_xaxis()
    right.set_title("As sigma shrinks, EM ends where they do")
    name_axes(right, "the known sigma", "distance from Lloyd's means")


def draw_full(demo: Demo, left: Any, right: Any) -> None:
    """Draw the Gaussians' paths and ellipses, and the log-likelihood."""

    def as_drawn(h: full.Gaussians) -> Drawn:
        mu, Sigma, pi = map(np.array, zip(*h))
        return Drawn(
            pi,
            mu,
            lambda columns: Sigma[:, columns][:, :, columns],
            lambda points: np.array(full.e_step(points.tolist(), h)),
            lambda points: full.log_likelihood(points, h),
        )

    plot.trails([as_drawn(s.parameters) for s in demo.run.history], demo.points, left)
    plot.likelihood(demo.run, right)


def draw_bernoulli(demo: Demo, left: Any, right: Any) -> None:
    """Draw some images and the components' means, and the log-likelihood.

    The left axes are replaced by a grid. Its first row has images from the data, and
    the others have the means at the start, after one iteration and at the end.
    """
    run, k = demo.run, len(demo.run.parameters)
    rows = {"some images": (demo.points or [])[:k]}
    for i in sorted({0, min(1, run.iterations), run.iterations}):
        rows[f"iteration {i}"] = [c.mu for c in run.history[i].parameters]
    grid = left.get_subplotspec().subgridspec(len(rows), k)
    left.remove()
    for i, (name, images) in enumerate(rows.items()):
        for j, image in enumerate(images):
            ax = right.figure.add_subplot(grid[i, j], xticks=[], yticks=[])
            ax.imshow(as_image(image), cmap="gray_r", vmin=0, vmax=1)
            ax.set_ylabel(name if j == 0 else "")
    plot.likelihood(run, right)


def draw_bound(demo: Demo, left: Any, right: Any) -> None:
    """Draw the bound under the log-likelihood at each half step, and their gap."""
    # Leave out the start and the first E-step, whose rise would dwarf the rest.
    names = list(demo.run)[2:]
    bounds, gaps, values = np.array(list(demo.run.values())[2:]).T
    left.plot(names, values, "o-", color="black", label="log-likelihood")
    left.plot(names, bounds, "s--", color=colour(0), label="the bound L")
    left.fill_between(names, bounds, values, color=colour(1), alpha=0.3, label="KL")
    left.set_title("The M-step raises the bound; the E-step closes the gap")
    left.legend(loc="lower right")
    name_axes(left, "after the step", "nats")
    right.bar(names, gaps, color=colour(1))
    name_axes(right, "after the step", "the gap, KL")


def draw_coins(demo: Demo, left: Any, right: Any) -> None:
    """Draw each coin's bias at each iteration, and the log-likelihood."""
    for j, path in enumerate(zip(*(step.parameters for step in demo.run.history))):
        left.plot(path, marker="os"[j], color=colour(j), label=f"coin {'AB'[j]}")
    left.xaxis.get_major_locator().set_params(integer=True)
    left.legend()
    name_axes(left, "iteration", "probability of heads")
    plot.likelihood(demo.run, right)


def draw_linkage(demo: Demo, left: Any, right: Any) -> None:
    """Draw the log-likelihood against t, with the first three iterations' bounds."""
    curve, bound = linkage.log_likelihood, linkage.bound
    ts = np.linspace(0.46, 0.73, 271)
    path = [step.parameters for step in demo.run.history]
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
    plot.likelihood(demo.run, right)


def draw_icecream(demo: Demo, left: Any, right: Any) -> None:
    """Draw each day's cones, and its probability of being hot before and after EM."""
    run = demo.run
    days = range(1, len(icecream.CONES) + 1)
    left.bar(days, np.divide(icecream.CONES, 3), color="#E2E2E2", label="cones / 3")
    for j, (i, style) in enumerate(((0, "s--"), (run.iterations, "o-"))):
        _, hot = zip(*icecream.weather(run.history[i].parameters))
        left.plot(days, hot, style, color=colour(j), label=f"after {i} iterations")
    left.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    name_axes(left, "day", "P(hot)")
    plot.likelihood(run, right)
