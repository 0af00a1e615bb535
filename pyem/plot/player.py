"""Watching EM run: a GIF, or a player in one HTML file. Both replay computed frames."""

import html
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..display import default_names
from ..files.writing import AnyPath, replacing
from ..rows import Array
from ..rows.arrays import column_names
from . import drawing
from .drawing import BELL, CIRCLE, GREY, PLAIN, blend, colour, placed
from .mixtures import Drawn, drawn_run

MOST_POINTS = 1000


@dataclass(frozen=True)
class Scene:
    """One run, ready to draw. Frame 0 is the start; then come E and M in turn."""

    title: str
    names: list[str]
    points: Array  # n x 2. In 1-D they are stacked into a histogram.
    colours: Array  # iterations x n x 3, from each E-step
    outlines: Array  # (iterations + 1) x k x 3 x 2
    log_likelihoods: list[float]
    formulas: dict[str, list[str]]
    flat: bool  # 1-D
    equal: bool  # axes

    @classmethod
    def of(
        cls,
        mixtures: Sequence[Drawn],
        log_likelihoods: list[float],
        X: Any,
        title: str,
        formulas: list[str] | None = None,
    ) -> "Scene":
        last, points = mixtures[-1], drawing.shown(X, MOST_POINTS)
        if last.d > 2:
            raise ValueError(f"an animation needs 1 or 2 columns, not {last.d}")
        complete = np.isfinite(points).all(axis=1)
        points = points[complete]
        if not len(points):
            raise ValueError("an animation needs some rows with no missing cell")
        colours = [blend(m.posteriors(points)) for m in mixtures[:-1]]
        names = column_names(X) or default_names(last.d)
        flat = last.d == 1
        return cls(
            title,
            [*names, "density"][:2],
            _stacked(points[:, 0]) if flat else points,
            np.array(colours),
            np.array([m.outlines((0, 1)[: last.d]) for m in mixtures]),
            log_likelihoods,
            {
                "start": ["Guess each mean, width and prior."],
                "E": ["P(j|x) = p(x|j) P(j) / Σ_i p(x|i) P(i)"],
                "M": formulas or m_step_formulas("spherical"),
            },
            flat,
            equal=not flat and drawing.equal_axes(points),
        )

    def limits(self) -> tuple[Array, Array]:
        """The lower left and upper right corners of the view."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        if self.flat:
            low[1], high[1] = (
                0,
                np.clip(self.outlines[-1, :, 1, 1].max(), high[1], 3 * high[1]),
            )
        margin = np.where(high > low, 0.1 * (high - low), 1)
        return low - margin * (1, not self.flat), high + margin


def m_step_formulas(name: str, fixed: Collection[str] = ()) -> list[str]:
    """For a covariance type. In formulas, _j is a subscript."""
    spread = {
        "spherical": "σ_j² = Σ_n P(j|x_n) ‖x_n − μ_j‖² / (d N_j)",
        "diag": "σ_j² = Σ_n P(j|x_n) (x_n − μ_j)² / N_j",
    }.get(
        name.removeprefix("tied-"), "C_j = Σ_n P(j|x_n) (x_n − μ_j)(x_n − μ_j)′ / N_j"
    )
    lines = {
        "means": "μ_j = Σ_n P(j|x_n) x_n / N_j",
        "covariances": spread + ", pooled over j" * name.startswith("tied"),
        "weights": "P(j) = N_j / N",
    }
    return ["N_j = Σ_n P(j|x_n)", *(lines[name] for name in lines if name not in fixed)]


def _stacked(values: Array) -> Array:
    edges = drawing.bin_edges(values)
    bins = np.searchsorted(edges, values, side="right")
    order = np.lexsort((np.random.default_rng(0).random(len(bins)), bins))
    height = np.empty(len(bins))
    height[order] = (
        np.arange(len(bins)) - np.searchsorted(bins[order], bins[order]) + 0.5
    )
    return np.column_stack((values, height / (len(bins) * (edges[1] - edges[0]))))


@dataclass(frozen=True)
class Animation:
    """Shows inline in a notebook. `save` writes .html, or the first run as .gif."""

    scenes: Sequence[Scene]

    def html(self) -> str:
        data = json.dumps([_for_browser(s) for s in self.scenes], separators=(",", ":"))
        page = files("pyem.plot").joinpath("player.html").read_text(encoding="utf-8")
        return page.replace("/*RUNS*/", data.replace("<", "\\u003c"))

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}" '
            'title="EM player" style="width:100%;height:560px;border:0"></iframe>'
        )

    def save(self, path: AnyPath) -> None:
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".gif"):
            raise ValueError(f"{path}: an animation is saved as .html or .gif")
        with replacing(path, "wb") as file:
            if suffix == ".html":
                file.write(self.html().encode())
            else:
                first, *rest = _pictures(self.scenes[0])
                times = [1200] + [450] * (len(rest) - 1) + [2500] * bool(rest)
                first.save(
                    file,
                    "GIF",
                    save_all=True,
                    append_images=rest,
                    duration=times,
                    loop=0,
                )


def animate(
    model: Any, X: Any, iterations: int = 30, sample_weight: Any = None
) -> Animation:
    """Plain EM steps on 1-D or 2-D data, with no search and no acceleration.

    `model` is a GaussianMixture, fitted or not, which supplies the settings and is left
    unchanged. It starts from the `*_init` given, or else as the handout does. `model`
    can also be a list that `trails` takes, which is then replayed.
    """
    if not hasattr(model, "as_mixture"):
        mixtures = drawn_run(model)
        values = [m.log_likelihood(X) for m in mixtures]
        return Animation([Scene.of(mixtures, values, X, "EM")])
    from .rerun import plainly

    plain = plainly(model, X, iterations, sample_weight)
    plan = plain.plan(plain.n_features_in_)
    title = f"EM, {plain.n_components} {plain.covariance_type} components"
    formulas = m_step_formulas(plan.form.name, plan.fixed)
    if plain.prior:
        formulas.append("each sum with the prior's extra points")
    values = [step.log_likelihood for step in plain.history_]
    return Animation([Scene.of(drawn_run(plain), values, X, title, formulas)])


def _for_browser(scene: Scene) -> dict[str, Any]:
    """In units of the view, from 0 to 1, where a few digits are enough."""
    low, high = scene.limits()
    maps = scene.outlines.copy()
    maps[:, :, 2] -= low
    digits = np.frombuffer(b"0123456789abcdef", "S1")
    from matplotlib.ticker import MaxNLocator

    def ticks(a: int) -> list[tuple[float, str]]:
        values = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low[a], high[a])
        inside = (v for v in values if low[a] <= v <= high[a])
        return [((v - low[a]) / (high[a] - low[a]), f"{v + 0:.12g}") for v in inside]

    return {
        "title": scene.title,
        "names": scene.names,
        "aspect": (high - low)[0] / (high - low)[1] if scene.equal else None,
        "ticks": [ticks(0), ticks(1)],
        "points": ((scene.points - low) / (high - low)).round(4).tolist(),
        "colours": [
            digits[np.rint(c * 15).astype(int)].tobytes().decode()
            for c in scene.colours
        ],
        "palette": [colour(j) for j in range(maps.shape[1])],
        "flat": scene.flat,
        "shape": (BELL if scene.flat else CIRCLE).round(3).tolist(),
        "outlines": (maps / (high - low)).round(4).reshape(*maps.shape[:2], 6).tolist(),
        "likelihoods": scene.log_likelihoods,
        "formulas": scene.formulas,
    }


def _pictures(scene: Scene) -> Iterator[Any]:
    """Draws the axes once, and for each frame only what changes."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    figure = drawing.new_figure(9, 4.8)
    canvas: Any = FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic("PT;PL", width_ratios=(1.25, 1))
    stage, curve, words = axes["P"], axes["L"], axes["T"]
    (left, bottom), (right, top) = scene.limits()
    stage.set(xlim=(left, right), ylim=(bottom, top))
    drawing.name_axes(stage, *scene.names, equal=scene.equal)
    curve.plot(scene.log_likelihoods, color="#DDDDDD")
    curve.xaxis.get_major_locator().set_params(integer=True)
    drawing.name_axes(curve, "iteration", "log-likelihood")
    words.axis("off")
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    k, unit = scene.outlines.shape[1], BELL if scene.flat else CIRCLE
    dots = stage.scatter(*scene.points.T, s=14, color=GREY, lw=0)
    shapes = [stage.plot([], [], color=colour(j), lw=2.5)[0] for j in range(k)]
    paths = [
        stage.plot([], [], ".-", color=colour(j), mec="black", mew=0.5)[0]
        for j in range(k)
    ]
    (climb,) = curve.plot([], [], ".-", color=colour(0), lw=2)
    heading = words.text(0, 0.95, "", size=16, weight="bold", va="top", **PLAIN)
    formula = words.text(0, 0.72, "", size=11, va="top", linespacing=1.4)
    centres = scene.outlines[:, :, 2] + scene.flat * scene.outlines[:, :, 1]
    for frame in range(2 * len(scene.outlines) - 1):
        done, step = frame // 2, "E" if frame % 2 else "M" if frame else "start"
        if frame:
            dots.set_color(scene.colours[(frame - 1) // 2])
        for j in range(k):
            shapes[j].set_data(*placed(unit, scene.outlines[done, j]).T)
            paths[j].set_data(*centres[: done + 1, j].T)
        climb.set_data(range(done + 1), scene.log_likelihoods[: done + 1])
        heading.set_text(
            f"Iteration {(frame + 1) // 2}: {step}-step" if frame else "Start"
        )
        formula.set_text(re.sub("_(.)", r"$_\1$", "\n".join(scene.formulas[step])))
        canvas.restore_region(background)
        for artist in dots, *shapes, *paths, climb, heading, formula:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
