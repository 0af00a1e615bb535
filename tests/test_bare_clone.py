"""What a student can do before installing anything."""

import os
import shutil
import site
from pathlib import Path

import pytest
from support import ROOT, python

from pyem.cli.example import ON_ANY_DATA, PUBLISHED


@pytest.fixture
def bare(cli):
    """Runs pyem from a copy with no kernel. Packages are there only if asked for."""
    unbuilt = shutil.ignore_patterns("*.so", "*.dll", "declarations.py", "__pycache__")
    shutil.copytree(ROOT / "pyem", "pyem", ignore=unbuilt)

    def run(*arguments, packages=()):
        env = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
        done = python("-S", "-m", "pyem", *arguments, env=env)
        return done.returncode, done.stdout, done.stderr

    return run


def test_the_homework_writes_its_tables_and_says_how_to_get_pictures(bare, cli):
    status, out, err = bare("homework", "--backend", "python", "--data", ROOT / "data")
    assert (status, err.count("\n")) == (0, 1) and "pip install matplotlib" in err
    assert out.splitlines()[:-1] == cli("homework", "--out", "c")[1].splitlines()[:-1]
    assert set(os.listdir("homework")) == {
        path.name for path in Path("c").glob("*.csv")
    }
    assert "--backend python" in bare("homework")[2]


def test_pictures_need_matplotlib_and_no_kernel(bare):
    packages = site.getsitepackages()
    assert bare("homework", packages=packages)[0] == 2
    assert bare("homework", "--backend", "python", packages=packages)[::2] == (0, "")
    assert len(list(Path("homework").glob("*.png"))) == 8
    assert Path("homework/player.html").exists()
    for name, picture in ("means", "p.html"), ("full", "p.png"):
        assert bare("example", name, "--plot", picture, packages=packages)[0] == 0
        assert Path(picture).exists()


@pytest.mark.parametrize("name", ON_ANY_DATA + PUBLISHED)
def test_each_example_prints_its_table(bare, cli, name):
    status, out, err = bare("example", name, "--plot", "p.png")
    assert (status, out) == cli("example", name)[:2]
    assert err.count("\n") == 1 and "pip install matplotlib" in err


@pytest.mark.parametrize(
    "text, cause",
    [
        ("\ufeffx,y\r\n0, 0\r\n\r\n2,4\r\n", "(1, 2)"),
        ("0\t0\n2 4", "(1, 2)"),
        ("0,5 1,5\n2,5 3,5", "line 1"),
        ("0 0\n2", "line 2"),
        ("0 0\n2 nan", "line 2"),
        ("", "no data"),
    ],
)
def test_plain_text_is_read_and_anything_else_is_refused(bare, text, cause):
    Path("mine").write_bytes(text.encode())
    assert cause in "".join(bare("example", "kmeans", "-k", 1, "--data", "mine")[1:])
