"""The saved page, in a browser."""

import numpy as np
import pandas as pd
import pytest
from support import assert_never_falls, blobs, misfits

from pyem import GaussianMixture, datasets, plot, reference
from pyem.plot.player import Animation

X = datasets.two_gauss()
HISTORY = reference.fit(X.tolist(), reference.initialize(X.tolist(), 2, 0), 4)


@pytest.fixture
def watch(page, tmp_path):
    def watch(*animations):
        Animation([a.scenes[0] for a in animations]).save(tmp_path / "run.html")
        page.goto((tmp_path / "run.html").as_uri())
        return animations[0].scenes[0]

    return watch


def animation(data, k=2, weights=None, **options):
    return plot.animate(
        GaussianMixture(k, random_state=0, **options), data, 30, weights
    )


def test_player_steps_through_e_and_m(page, tmp_path):
    plot.animate(HISTORY, X).save(tmp_path / "run.html")
    assert (tmp_path / "run.html").stat().st_size < 50_000
    page.clock.install()
    page.goto((tmp_path / "run.html").as_uri())

    def state():
        fills = page.eval_on_selector_all(
            "#points circle", "dots => dots.map(d => d.style.fill)"
        )
        return page.inner_text("#heading"), fills, page.inner_html("#gaussians")

    start = state()
    page.keyboard.press("ArrowRight")
    e = state()
    assert (e[0], e[2]) == ("Iteration 1: E-step", start[2])
    assert len(set(start[1])) == 1 < len(set(e[1]))
    assert "p(x|j)" in page.inner_text("#formula")
    page.click("#step")
    m = state()
    assert m[:2] == ("Iteration 1: M-step", e[1])
    assert m[2] != e[2]
    assert (
        page.text_content("#value") == f"{reference.log_likelihood(X, HISTORY[1]):.3f}"
    )
    page.keyboard.press("ArrowLeft")
    assert state() == e

    page.fill("#slider", "5")
    assert state()[0] == "Iteration 3: E-step"
    page.click("#play")
    page.click("#play")
    paused = state()
    page.clock.run_for(5000)
    assert state() == paused
    page.click("#play")
    page.clock.run_for(5000)
    assert (state()[0], page.inner_text("#play")) == ("Iteration 4: M-step", "Play")


def test_player_shows_inline_and_keeps_names_as_text(page):
    name = '</script><b>"&amp;'
    animation = plot.animate(
        GaussianMixture(2, random_state=0), pd.DataFrame({name: X[:, 0]})
    )
    page.set_content(animation._repr_html_())
    inner = page.frame_locator("iframe")
    inner.locator("#step").click()
    assert inner.locator("#heading").inner_text() == "Iteration 1: E-step"
    inner.locator("#stage").get_by_text(name, exact=True).wait_for(timeout=5000)
    assert inner.locator("b").count() == 0


@pytest.mark.parametrize(
    "data, options",
    [
        (X, {"covariance_type": "tied", "prior": "conjugate"}),
        (1.7e9 + 100 * X, {}),
        (1.7e12 + 100 * X[:, 0], {}),
        (blobs(240, k=12), {"k": 12}),
    ],
    ids=["a long formula", "timestamps", "1-D", "k = 12"],
)
def test_it_fits_every_screen(page, watch, data, options):
    watch(animation(data, **options))
    page.fill("#slider", "2")
    assert not misfits(page)


def test_the_menu_keeps_its_focus_and_agrees_with_the_picture_after_back(page, watch):
    watch(*(animation(X, k) for k in range(1, 6)))
    for key in (
        "Tab",
        "ArrowDown",
        "ArrowDown",
        "ArrowDown",
        "PageDown",
        "PageDown",
        "PageUp",
    ):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "run"
    assert (page.locator(".shape").count(), page.inner_text("h1")) == (
        4,
        "Iteration 1: E-step",
    )
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(100)
    assert page.input_value("#run").startswith(f"EM, {page.locator('.shape').count()} ")
    assert (page.input_value("#slider") == "0") == (page.inner_text("h1") == "Start")


def test_a_run_ends_where_it_has_converged_and_so_do_the_buttons(page, watch):
    watch(plot.animate(reference.fit(X, HISTORY[0], 60), X))
    assert page.is_disabled("#back") and page.is_enabled("#step")
    page.keyboard.press("End")
    assert page.is_enabled("#back") and page.is_disabled("#step")
    assert page.inner_text("#status").startswith("Converged")
    assert 16 < int(page.input_value("#slider")) < 40


def test_a_collapse_is_told_and_not_drawn_as_a_top(page, watch):
    points, means = [[0], [3], [4], [5], [7]], [[0], [5]]
    with pytest.raises(reference.Collapse) as caught:
        reference.fit(
            points, list(map(reference.Gaussian, means, (1.5, 2), (0.5, 0.5))), 99
        )
    start = {
        "means_init": means,
        "covariances_init": [2.25, 4],
        "weights_init": [0.5] * 2,
    }
    for run in plot.animate(caught.value, points), animation(points, **start):
        watch(run)
        page.keyboard.press("End")
        assert page.inner_text("h1") == f"Iteration {caught.value.iteration}: E-step"
        assert "component 0" in page.inner_text("#status")
        assert "no top" in page.inner_text("#status") and "∞" in page.text_content(
            "#curve"
        )


def test_with_a_prior_the_curve_is_the_posterior_and_rises(page, watch):
    scene = watch(animation(X[::25], prior="conjugate"))
    assert "log-posterior" in page.text_content("#curve")
    values = scene.tracks[0].values
    assert_never_falls(values)  # The last step has converged, and may gain exactly 0.
    assert (np.diff(values[:-1]) > 0).all()


@pytest.mark.parametrize("name", ["full", "tied", "diag"])
def test_the_start_is_an_ellipse_in_any_units(name):
    (scene,) = animation(datasets.faithful(), covariance_type=name).scenes
    widths = scene.outlines(scene.tracks[0])[0, :, :2].diagonal(0, 1, 2)
    shares = widths / datasets.faithful().std(axis=0)
    assert shares.max() < 1.05 and np.allclose(shares[:, 0], shares[:, 1], rtol=0.05)


def test_twelve_looks_weights_and_a_dark_theme(page, watch):
    watch(animation(blobs(240, k=12), 12, weights=[4, 1] * 120))
    strokes = page.eval_on_selector_all(
        ".shape", "s => s.map(n => n.getAttribute('stroke'))"
    )
    radii = page.eval_on_selector_all(
        "#points circle", "s => s.map(n => n.r.baseVal.value)"
    )
    assert len(set(strokes)) == 12 and radii[0] / radii[1] == pytest.approx(2, abs=0.02)
    page.emulate_media(color_scheme="dark")
    paper = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert paper == "rgb(22, 24, 28)"
