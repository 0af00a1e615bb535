"""`pyem play`: its answers, its server, and its page in a browser."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import ROOT, TYPES, assert_close, misfits

from pyem import datasets, reference
from pyem.course.play.playground import Playground
from pyem.course.play.server import Server

REFERENCE = (ROOT / "pyem" / "reference.py").read_text()


@contextmanager
def serving(**options):
    with Server(Playground(**options), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


def scene(name):
    return Playground().run({"scene": name})


def values(run):
    return run["tracks"][0]["values"]


def test_its_steps_are_the_references():
    run = scene("A good run")
    steps = [
        list(
            map(reference.Gaussian, p["means"], np.sqrt(p["covariances"]), p["weights"])
        )
        for p in run["parameters"]
    ]
    history = reference.fit(datasets.rows("two_gauss"), steps[0], len(steps) - 1)
    assert_close(zip(*steps[-1]), zip(*history[-1]))
    assert (
        "".join(f"{line}\n" for line, step in run["code"] if step == "E") in REFERENCE
    )


def test_each_scene_shows_what_it_says():
    poor = scene("A poor local optimum")
    state = poor["state"] | {"start": poor["parameters"][-1]}
    freed = Playground().run(
        {"state": state, "drag": {"part": "mean", "j": 0, "to": [2, 2]}}
    )
    assert poor["ending"]["text"].startswith("Converged")
    assert values(freed)[-1] > values(poor)[-1] + 100
    gains = np.diff(values(scene("A saddle")))
    assert gains[:3].max() < 0.01 and gains.max() > 50
    assert scene("A collapse")["ending"]["unbounded"]
    colours = scene("The k-means limit")["tracks"][0]["colours"][-1]
    assert (
        np.sort(np.unique(re.findall("...", colours), return_counts=True)[1])[-3:].sum()
        > 295
    )
    errors = values(scene("Part II: the perceptron"))
    assert errors[0] == 500 and 0 < min(errors) < 35


@pytest.mark.parametrize("name", TYPES)
def test_a_dragged_outline_passes_through_the_pointer(name):
    state = scene("Stripes")["state"] | {"type": name, "start": None}
    state["start"] = Playground().run({"state": state})["parameters"][2]
    run = Playground().run(
        {"state": state, "drag": {"part": "width", "j": 1, "to": [1, 2]}}
    )
    outline = np.reshape(run["tracks"][0]["outlines"][0][1], (3, 2))
    pointer = np.subtract([1, 2], run["low"]) / np.subtract(run["high"], run["low"])
    assert np.linalg.norm(
        (pointer - outline[2]) @ np.linalg.inv(outline[:2])
    ) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "bug, frame, said",
    [
        (("", ""), None, "Yours agrees"),
        (
            (
                "density(x, g) * g.prior for g in gaussians]",
                "density(x, g) for g in gaussians]",
            ),
            3,
            "the prior left out",
        ),
        (("/ (d * N_j)", "/ N_j"), 2, "the M-step of iteration 1: the missing 1/d"),
        (("N_j / N))", "N_j / M))"), 2, "NameError"),
        (("def m_step", "def other"), 0, "no m_step"),
        (("import Random", "import Random; input()"), 0, "EOFError"),
    ],
)
def test_a_students_run_parts_at_her_first_wrong_step(cli, bug, frame, said):
    Path("mine.py").write_text(REFERENCE.replace(*bug))
    run = Playground(program=Path("mine.py")).run({"scene": "A good run"})
    assert (run["parting"] or {}).get("frame") == frame
    assert said in (run["parting"] or run["ending"])["text"]


def ask(server, path, body=None, **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request(
        "GET" if body is None else "POST", path.format(server.token), body, headers
    )
    with connection.getresponse() as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    "path, body, headers, status",
    [
        ("/?token={}", None, {}, 200),
        ("/", None, {}, 403),
        ("/?token=%C3%A9", None, {}, 403),
        ("/ping?token=x", "{}", {}, 403),
        ("/?token={}", None, {"Host": "example.com"}, 403),
        ("/README.md?token={}", None, {}, 404),
        ("/page?token={}", "{}", {}, 404),
        ("/run?token={}", "", {"Content-Length": "500001"}, 413),
        ("/run?token={}", "[", {}, 400),
        ("/run?token={}", '{"state": {"points": [[1, "a"]]}}', {}, 400),
        ("/run?token={}", '{"state": {"points": [], "k": 99}}', {}, 400),
    ],
)
def test_the_server_admits_only_its_own_page(server, path, body, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    assert ask(server, path, body, **headers)[0] == status


def test_the_command_prints_its_address_first_and_opens_a_table(cli):
    Path("t.csv").write_text(
        "a,b,c\n1,,3\n" + "".join(f"{i % 7},{i * i},0.5\n" for i in range(9))
    )
    command = [sys.executable, "-m", "pyem", "play", "t.csv", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        try:
            port, token = re.match(
                rb"http://127.0.0.1:(\d+)/(\S+)", child.stdout.readline()
            ).groups()
            connection = HTTPConnection("127.0.0.1", int(port))
            connection.request("POST", f"/run{token.decode()}", '{"scene": "t.csv"}')
            run = json.load(connection.getresponse())
            assert "Try another --port" in cli("play", "--port", int(port))[2]
        finally:
            child.kill()
    assert (run["names"], len(run["points"])) == (["a", "b"], 9)
    assert "9 complete rows, of 10" in run["about"]


def settled(page):
    page.wait_for_function(
        "() => run && !busy && !run.ending.text.includes('after 3 ')"
    )


def centre(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_class_paints_drags_steps_and_saves(page, server, tmp_path):
    page.goto(server.address)
    page.select_option("#run", "A blank page")
    page.wait_for_selector("text=Add points")
    for x, y in (150, 200), (420, 400):
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 100, y + 100, steps=15)
        page.mouse.up()
    settled(page)
    assert (
        page.locator("#points circle").count() == 32 and page.input_value("#run") == ""
    )

    page.select_option("#type", "full")
    page.wait_for_selector("text=pyem/examples/full.py")
    settled(page)
    page.keyboard.press("PageDown")
    assert page.inner_text("#code .now").startswith("def e_step")
    page.mouse.move(*centre(page, "[data-part=mean]"))
    page.mouse.down()
    page.mouse.move(300, 350, steps=4)
    page.mouse.up()
    settled(page)
    assert centre(page, "[data-part=mean]") == pytest.approx((300, 350), abs=1)
    assert (
        page.inner_text("h1") == "Start"
        and page.locator("#points circle").count() == 32
    )

    def probe():
        page.mouse.move(*centre(page, "#points circle"))
        return page.locator("#probe:visible").inner_text()

    live, state = probe(), page.evaluate("run.state")
    start = zip(*(state["start"][name] for name in ("weights", "means", "covariances")))
    p_x = sum(
        w * multivariate_normal(m, C).pdf(state["points"][0]) for w, m, C in start
    )
    assert float(re.search(r"p\(x\) = (\S+)", live)[1]) == pytest.approx(p_x, rel=0.01)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "saved.html")
    assert server.token not in (tmp_path / "saved.html").read_text("utf-8")
    page.context.set_offline(True)
    page.goto((tmp_path / "saved.html").as_uri())
    assert probe() == live and not page.is_visible("#restart")


def test_the_live_page_fits_every_screen_and_says_when_the_server_stops(page, cli):
    Path("mine.py").write_text(REFERENCE.replace("/ (d * N_j)", "/ N_j"))
    for options in {}, {"program": Path("mine.py")}:
        with serving(**options) as server:
            page.goto(server.address)
            settled(page)
            page.fill("#slider", "2")
            assert not misfits(page)
    assert "missing 1/d" in page.inner_text("#status")
    page.wait_for_selector("text=The server has stopped")
    assert page.is_disabled("#restart") and page.is_enabled("#step")
