"""The docs' code runs, and their quotations and links are true."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)```", re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "pyem").mkdir()
    shutil.copy(ROOT / "pyem" / "faithful.csv", tmp_path / "pyem")
    code, commands, text = "", [], page.read_text()
    for mark, language, block in BLOCK.findall(text):
        if mark == "reference":
            assert block in (ROOT / "pyem" / "reference.py").read_text()
        elif mark.startswith("file: "):
            (tmp_path / mark.removeprefix("file: ")).write_text(block)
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
        line = f"{shlex.quote(sys.executable)} -m pyem {command}"
        subprocess.run(line, shell=True, check=True, **options)

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [heading.replace(" ", "-") for heading in headings]
