"""Drawing a scene as an animated GIF, for slides and documents.

The GIF has the same frames as the HTML player, which `scenes.Scene` computes for both.
Each shows the points and Gaussians on the left, and on the right the step's formulas
above the log-likelihood so far. matplotlib draws the frames, and Pillow encodes them.
"""

import re
from collections.abc import Iterator
from textwrap import fill
from typing import IO, Any

import numpy as np
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from PIL import Image

from . import drawing
from .drawing import BELL, CIRCLE, GREY, LITERAL_TEXT, apply_outline, colour
from .scenes import Scene


def write(scene: Scene, file: IO[bytes]) -> None:
    """Write a scene with one track to an open binary file, as a GIF that loops."""
    first, *rest = _frame_images(scene)
    # The first and last frames are held for longer than the others.
    milliseconds = [1200]
    if rest:
        milliseconds += [450] * (len(rest) - 1) + [2500]
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0
    )


def _frame_images(scene: Scene) -> Iterator[Any]:
    """Yield a Pillow image for each frame of the scene.

    The axes are drawn once and saved as a background. Each frame restores that
    background, and draws only what changes.
    """
    (track,) = scene.tracks
    outlines = scene.outlines(track)
    colours = scene.colours(track)
    figure = drawing.new_figure(9, 4.8)
    canvas: Any = FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic("PT;PL", width_ratios=(1.25, 1))
    data_ax, curve_ax, text_ax = axes["P"], axes["L"], axes["T"]
    (left, bottom), (right, top) = scene.limits
    data_ax.set(xlim=(left, right), ylim=(bottom, top))
    drawing.name_axes(data_ax, *[*scene.names, "density"][:2], equal=scene.equal)
    curve_ax.plot(track.values, color="#DDDDDD")
    curve_ax.xaxis.get_major_locator().set_params(integer=True)
    drawing.name_axes(curve_ax, "iteration", scene.rising)
    text_ax.axis("off")
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    k = outlines.shape[1]
    shape = BELL if scene.is_1d else CIRCLE
    areas = 14 if scene.radii is None else 14 * scene.radii**2
    dots = data_ax.scatter(*scene.points.T, s=areas, color=GREY, lw=0)
    gaussians = [data_ax.plot([], [], color=colour(j), lw=2.5)[0] for j in range(k)]
    paths = [
        data_ax.plot([], [], ".-", color=colour(j), mec="black", mew=0.5)[0]
        for j in range(k)
    ]
    (progress,) = curve_ax.plot([], [], ".-", color=colour(0), lw=2)
    heading = text_ax.text(
        0, 0.95, "", size=16, weight="bold", va="top", **LITERAL_TEXT
    )
    formula = text_ax.text(0, 0.72, "", size=11, va="top", linespacing=1.4)
    # Each component's path joins its means, or in 1-D the peaks of its curves.
    centres = outlines[:, :, 2]
    if scene.is_1d:
        centres = centres + outlines[:, :, 1]
    frames = scene.frames()
    for frame in frames:
        iteration = frame["model"]
        lines = scene.steps[frame["step"]].formulas
        if frame["colours"] is not None:
            dots.set_color(colours[frame["colours"]])
        for j in range(k):
            gaussians[j].set_data(*apply_outline(shape, outlines[iteration, j]).T)
            paths[j].set_data(*centres[: iteration + 1, j].T)
        progress.set_data(range(iteration + 1), track.values[: iteration + 1])
        heading.set_text(frame["heading"])
        if frame is frames[-1] and scene.ending.midway:
            lines = [scene.ending.text]
        text = "\n".join(fill(line, 50) for line in lines)
        # Turn each _j into a subscript, in matplotlib's notation for mathematics.
        formula.set_text(re.sub("_(.)", r"$_\1$", text))
        canvas.restore_region(background)
        for artist in dots, *gaussians, *paths, progress, heading, formula:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
