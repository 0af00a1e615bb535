"""A scene as a GIF."""

import re
from collections.abc import Iterator
from textwrap import fill
from typing import IO, Any

import numpy as np

from . import drawing
from .drawing import BELL, CIRCLE, GREY, PLAIN, colour, placed
from .scenes import Scene


def write(scene: Scene, file: IO[bytes]) -> None:
    first, *rest = _pictures(scene)
    times = [1200] + [450] * (len(rest) - 1) + [2500] * bool(rest)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=times, loop=0)


def _pictures(scene: Scene) -> Iterator[Any]:
    """Draws the axes once, and for each frame only what changes."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    (track,) = scene.tracks
    outlines, colours = scene.outlines(track), scene.colours(track)
    figure = drawing.new_figure(9, 4.8)
    canvas: Any = FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic("PT;PL", width_ratios=(1.25, 1))
    stage, curve, words = axes["P"], axes["L"], axes["T"]
    (left, bottom), (right, top) = scene.limits
    stage.set(xlim=(left, right), ylim=(bottom, top))
    drawing.name_axes(stage, *[*scene.names, "density"][:2], equal=scene.equal)
    curve.plot(track.values, color="#DDDDDD")
    curve.xaxis.get_major_locator().set_params(integer=True)
    drawing.name_axes(curve, "iteration", scene.rising)
    words.axis("off")
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    k, unit = outlines.shape[1], BELL if scene.flat else CIRCLE
    areas = 14 if scene.radii is None else 14 * scene.radii**2
    dots = stage.scatter(*scene.points.T, s=areas, color=GREY, lw=0)
    shapes = [stage.plot([], [], color=colour(j), lw=2.5)[0] for j in range(k)]
    paths = [
        stage.plot([], [], ".-", color=colour(j), mec="black", mew=0.5)[0]
        for j in range(k)
    ]
    (climb,) = curve.plot([], [], ".-", color=colour(0), lw=2)
    heading = words.text(0, 0.95, "", size=16, weight="bold", va="top", **PLAIN)
    formula = words.text(0, 0.72, "", size=11, va="top", linespacing=1.4)
    centres, frames = outlines[:, :, 2] + scene.flat * outlines[:, :, 1], scene.frames()
    for frame in frames:
        done, lines = frame["model"], scene.steps[frame["step"]].formulas
        if frame["colours"] is not None:
            dots.set_color(colours[frame["colours"]])
        for j in range(k):
            shapes[j].set_data(*placed(unit, outlines[done, j]).T)
            paths[j].set_data(*centres[: done + 1, j].T)
        climb.set_data(range(done + 1), track.values[: done + 1])
        heading.set_text(frame["heading"])
        if frame is frames[-1] and scene.ending.midway:
            lines = [scene.ending.text]
        text = "\n".join(fill(line, 50) for line in lines)
        formula.set_text(re.sub("_(.)", r"$_\1$", text))
        canvas.restore_region(background)
        for artist in dots, *shapes, *paths, climb, heading, formula:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
