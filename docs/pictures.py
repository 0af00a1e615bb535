"""Redraws the pictures in docs/img, but for the benchmark's chart."""

import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from pyem import datasets, plot, reference
from pyem.cli import main
from pyem.course.play.playground import Playground
from pyem.course.play.server import Server
from pyem.plot import drawing

IMAGES = Path(__file__).parent / "img"
X = datasets.two_gauss()
history = reference.fit(X.tolist(), reference.initialize(X.tolist(), 2, 0), 8)


def step_picture(name, colours, solid, dashed=()):
    figure = drawing.new_figure(4.4, 3.6)
    ax = figure.subplots()
    ax.scatter(*X.T, s=12, color=colours, lw=0)
    for gaussians, style in (solid, "-"), (dashed, "--"):
        for j, g in enumerate(gaussians):
            circle = g.mean + g.sigma * drawing.CIRCLE
            ax.plot(*circle.T, style, color=drawing.colour(j), lw=1 + (style == "-"))
            ax.plot(
                *g.mean,
                "o",
                color=drawing.colour(j),
                mec="black",
                ms=4 + 4 * (style == "-"),
            )
    ax.set(xlim=(-3.5, 4.5), ylim=(-2.3, 4))
    drawing.name_axes(ax, "x", "y", equal=True)
    figure.savefig(IMAGES / f"{name}.png", dpi=100)


colours = drawing.blend(np.array(reference.e_step(X.tolist(), history[0])))
step_picture("start", drawing.GREY, history[0])
step_picture("e_step", colours, history[0])
step_picture("m_step", colours, history[1], history[0])
plot.animate(history, X).save(IMAGES / "run.gif")

with tempfile.TemporaryDirectory() as folder:
    main(["homework", "--out", folder])
    main(["example", "linkage", "--plot", f"{folder}/bound.png"])
    main(["example", "bound", "--plot", f"{folder}/gap.png"])
    shutil.move(f"{folder}/perceptron_boundary.png", f"{folder}/boundary.png")
    for name in "annulus_start1", "boundary", "bound", "gap":
        width = 520 if name == "boundary" else 900
        picture = Image.open(f"{folder}/{name}.png").convert("RGB")
        picture.thumbnail((width, width), Image.Resampling.LANCZOS)
        picture.save(IMAGES / f"{name}.png", optimize=True)

with Server(Playground(), 0) as server, sync_playwright() as playwright:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(
        viewport={"width": 1240, "height": 620}, reduced_motion="reduce"
    )
    page.goto(server.address)
    page.wait_for_function("() => run?.frames.length > 9")
    page.fill("#slider", "3")
    page.hover("#points circle >> nth=260", force=True)
    page.wait_for_selector("#probe")
    page.screenshot(path=IMAGES / "play.png")
