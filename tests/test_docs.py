"""The docs' code runs, and their quotations and links are true."""

import os
import re
import shutil
import subprocess

import pytest
from support import ROOT, pyem_line, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)```", re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "pyem").mkdir()
    shutil.copy(ROOT / "pyem" / "faithful.csv", tmp_path / "pyem")
    code, commands, text = "", [], page.read_text("utf-8")
    for mark, language, block in BLOCK.findall(text):
        if mark.startswith("from "):
            assert block in (ROOT / mark.removeprefix("from ")).read_text("utf-8")
        elif mark.startswith("file: "):
            file = tmp_path / mark.removeprefix("file: ")
            file.parent.mkdir(exist_ok=True)
            file.write_text(block)
        elif language == "python":
            code += block
        elif language == "sh":
            commands += re.findall(r"^pyem (.*)", block, re.M)

    options = {"cwd": tmp_path, "env": os.environ | {"MPLBACKEND": "Agg"}}
    (tmp_path / "page.py").write_text(code)
    # With -c, as in a notebook, Dask's workers do not run the whole page again.
    arguments = ["-m", "pytest", "page.py"] if "def test_" in code else ["-c", code]
    done = python(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    for command in commands:
        subprocess.run(pyem_line(command), shell=True, check=True, **options)

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [heading.replace(" ", "-") for heading in headings]


def test_the_lab_runs_in_jupyter(tmp_path):
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    lab = nbformat.read(ROOT / "docs" / "lab.ipynb", 4)
    nbformat.validate(lab)
    nbclient.execute(lab, cwd=tmp_path)
    outputs = [output for cell in lab.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    kinds = [kind for output in outputs for kind in output.get("data", ())]
    assert kinds.count("image/png") >= 6 and kinds.count("text/html") >= 4
