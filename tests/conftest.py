import os
import shutil
from unittest.mock import patch

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from pyem._kernel import library
from pyem.cli import main

matplotlib.use("Agg")

# Seeded by default. EXAMPLES=2000 pytest searches further, and at random.
examples = os.environ.get("EXAMPLES")
settings.register_profile(
    "pyem",
    max_examples=int(examples or 40),
    derandomize=not examples,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("pyem")


@pytest.fixture(scope="class", params=library.INSTRUCTION_SETS)
def instruction_set(request):
    with patch.object(library, "lib", library.build(request.param)):
        yield


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("the pages' tests need Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It may raise no error, and ask for nothing beyond this machine."""
    page, trouble = browser.new_page(reduced_motion="reduce"), []
    local = "file:", "blob:", "http://127.0.0.1:"
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda sent: sent.url.startswith(local) or trouble.append(sent))
    yield page
    page.close()
    assert not trouble
