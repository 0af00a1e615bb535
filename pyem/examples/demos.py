"""Runs each example for `pyem example NAME`, and puts its results into tables.

The command calls `show_NAME` with the user's `Choices`. It prints the `parts` of the
result, and with --plot it hands the result to `draw_NAME` in `pictures`. Like the
examples themselves, this module needs only the standard library.
"""

from collections.abc import Callable, Iterable, Sequence
from math import dist, exp
from typing import Any, NamedTuple

from .. import datasets, em, reference
from ..datasets import Lists
from ..display import MOST_COLUMNS, Summary, brief, outcome
from . import bernoulli, bound, coins, full, icecream, kmeans, linkage, means


class Choices(NamedTuple):
    """The command line's options. None leaves an option at the example's default."""

    points: Lists | None = None
    k: int | None = None
    sigma: float | None = None
    seed: int | None = None


class Demo(NamedTuple):
    """The result of running one example: what to print, and what to draw."""

    parts: list[Summary | str]  # the tables and paragraphs to print
    run: Any  # an `em.Run`, unless the `show_` function says otherwise
    points: Lists | None = None  # (n, d): the data, where the picture needs it
    extra: Any = None  # anything else that the picture needs


def show_means(choices: Choices) -> Demo:
    """Fit means with a known sigma, by default to Old Faithful's waiting times.

    The result's `extra` is sigma. Raises ValueError if the user gives points but no
    sigma.
    """
    points = choices.points or [x[1:] for x in datasets.rows("faithful")]
    sigma = choices.sigma or (None if choices.points else 6.0)
    if sigma is None:
        raise ValueError("this model's sigma is known: give it, as in --sigma 0.5")
    start: Any = [[60.0], [65.0]]
    # That fixed start is used only if the user has chosen no data, k or seed.
    if choices._replace(sigma=None) != Choices():
        start = means.initialize(points, choices.k or 2, choices.seed or 0)
    run = _run_example(means, points, start, sigma, tol=1e-12)
    names = [f"mean {j + 1}" for j in range(len(start))]
    return Demo([_iteration_table(run, names, lambda h: h)], run, points, sigma)


def show_kmeans(choices: Choices) -> Demo:
    """Run k-means, and compare it with `means` at ever smaller sigmas.

    The result's `run` is the means at each iteration. Its `extra` maps each sigma to
    the largest distance between one of EM's final means and the same mean of k-means.
    """
    points = choices.points or datasets.rows("two_gauss")
    start = kmeans.initialize(points, choices.k or 2, choices.seed or 0)
    history = kmeans.fit(points, start, 1000)
    names = [f"mean {j + 1}" for j in range(len(start))][:MOST_COLUMNS]
    lloyd = [["iteration", *names, "distortion J"]] + [
        [str(i), *map(_cell, [*h[:MOST_COLUMNS], kmeans.distortion(points, h)])]
        for i, h in enumerate(history)
    ]
    widest = reference.initialize(points, 1, 0)[0].sigma
    gaps = {}
    for sigma in (widest / 2**i for i in range(9)):
        soft = means.fit(points, start, sigma, len(history) - 1)[-1]
        gaps[sigma] = max(map(dist, soft, history[-1]))
    limit = [["sigma", "distance from Lloyd's means"]]
    limit += [[f"{sigma:.3g}", f"{gap:.1e}"] for sigma, gap in gaps.items()]
    title = "As many steps of `means`, from the same start:"
    return Demo([Summary("", lloyd), Summary(title, limit)], history, points, gaps)


def show_full(choices: Choices) -> Demo:
    """Fit full covariances, by default to Old Faithful, and tabulate each Gaussian."""
    points = choices.points or datasets.rows("faithful")
    run = _run_example(
        full, points, full.initialize(points, choices.k or 2, choices.seed or 0)
    )
    names = [f"mu_{k + 1}" for k in range(len(run.parameters))]
    parts: list[Summary | str] = [
        _iteration_table(run, names, lambda h: [g.mu for g in h])
    ]
    if not choices.points:
        parts.insert(
            0, "On Old Faithful: each eruption's minutes, and the wait after it."
        )
    for k, (mu, Sigma, pi) in enumerate(run.parameters, 1):
        centre = ", ".join(f"{v:.6g}" for v in mu)
        rows = [[f"{v:.6g}" for v in row] for row in Sigma]
        title = f"pi_{k} = {pi:.6f}, mu_{k} = ({centre}), Sigma_{k} ="
        parts.append(
            "\n".join([title, *("".join(f"{v:>13}" for v in r) for r in rows)])
        )
    return Demo(parts, run, points)


def show_bernoulli(choices: Choices) -> Demo:
    """Fit Bernoullis to binary images, and sketch each component's mean in text."""
    images = choices.points or datasets.rows("images")
    start = bernoulli.initialize(images, choices.k or 4, choices.seed or 0)
    run = _run_example(bernoulli, images, start)
    names = [f"pi_{k + 1}" for k in range(len(start))]
    sketches = [
        ["".join(" .:+#"[round(4 * mu)] * 2 for mu in line) for line in as_image(c.mu)]
        for c in run.parameters
    ]
    lines = ("  |  ".join(across) for across in zip(*sketches))
    table = _iteration_table(run, names, lambda h: [c.pi for c in h])
    return Demo(
        [table, "\n".join(["Each mu_k, darker towards 1:", *lines])], run, images
    )


def show_bound(choices: Choices) -> Demo:
    """Tabulate the lower bound through five iterations, half a step at a time.

    The result's `run` maps each half step's name to the bound, the KL divergence and
    the log-likelihood after it.
    """
    points = choices.points or datasets.rows("two_gauss")
    start = reference.initialize(points, choices.k or 2, choices.seed or 0)
    steps = {
        name: (
            bound.lower_bound(points, q, gaussians),
            bound.kl(points, q, gaussians),
            reference.log_likelihood(points, gaussians),
        )
        for name, q, gaussians in bound.half_steps(points, start, 5)
    }
    rows = [["after", "bound L", "gap KL", "log-likelihood"]]
    rows += [[name, *(f"{v:z.6f}" for v in values)] for name, values in steps.items()]
    return Demo([Summary("", rows)], steps)


def show_coins(_: Choices) -> Demo:
    run = coins.fit()
    return Demo([_iteration_table(run, ["bias of A", "bias of B"], lambda h: h)], run)


def show_linkage(_: Choices) -> Demo:
    run = linkage.fit()
    return Demo([_iteration_table(run, ["t"], lambda t: [t])], run)


def show_icecream(_: Choices) -> Demo:
    """Run Baum-Welch on the diary, and tabulate a few of its probabilities."""

    def row(h: icecream.Tables) -> list[float]:
        (_, first), (_, second), *_ = icecream.weather(h)
        return [first, second, h.cones[0][0], h.cones[1][2], exp(icecream.e_step(h)[1])]

    run = icecream.fit()
    names = ["P(day 1 hot)", "P(day 2 hot)", "P(1|cold)", "P(3|hot)", "P(diary)"]
    return Demo([_iteration_table(run, names, row)._replace(footnote="")], run)


def as_image(pixels: Sequence[float]) -> list[Sequence[float]]:
    """Cut the pixels into rows: a square if they make one, and otherwise one row."""
    side = round(len(pixels) ** 0.5)
    width = side if side**2 == len(pixels) else len(pixels)
    return [pixels[i : i + width] for i in range(0, len(pixels), width)]


def _run_example(
    example: Any, points: Lists, start: Any, *known: float, tol: float = 1e-7
) -> em.Run[Any]:
    """Run the E-step and M-step of the module `example` on the general loop, `em.run`.

    `known` holds any parameters that are given and not learnt, such as the sigma of
    `means`.
    """
    return em.run(
        lambda h: (
            example.e_step(points, h, *known),
            example.log_likelihood(points, h, *known),
        ),
        lambda expected: example.m_step(points, expected),
        start,
        tol=tol,
        max_iter=200,
    )


def _iteration_table(
    run: em.Run[Any], names: list[str], row: Callable[[Any], Iterable[Any]]
) -> Summary:
    """Return a table with a row for each iteration, ending in its log-likelihood.

    `row` picks the values to show from an iteration's parameters, and `names` has their
    headings. Only the first `MOST_COLUMNS` are shown.
    """
    rows = [["iteration", *names[:MOST_COLUMNS], "log-likelihood"]]
    for i, step in enumerate(run.history):
        values = *list(row(step.parameters))[:MOST_COLUMNS], step.log_likelihood
        rows.append([str(i), *map(_cell, values)])
    return Summary("", rows, outcome(run.converged, run.iterations))


def _cell(value: Any) -> str:
    """Format a number to ten digits, or a point with several coordinates briefly."""
    if isinstance(value, Sequence):
        return brief(value, 40) if len(value) > 1 else _cell(value[0])
    return f"{value:#.10g}"
