"""Submissions in processes of their own, a class's gradebook, and the starter."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import BUGS, NUMPY, REFERENCE, WHOLE, planted

from pyem import datasets


def check(cli, code, *options):
    Path("student.py").write_text(code)
    return cli("check", "student.py", *options)[:2]


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]})


@pytest.mark.parametrize(
    "code, said",
    [
        (NUMPY + "name = input()", "do not call input()"),
        (planted(("    N, d", "    input()\n    N, d")), "do not call input()"),
        ("import os; os._exit(0)\n" + NUMPY, "ended early"),
        (planted(("    N, d", "    import os; os._exit(0)\n    N, d")), "ended early"),
        (NUMPY + "raise SystemExit(0)", "SystemExit"),
        (planted(("N, d =", "N, d = =")), "SyntaxError"),
        ("print('here'); open('absent')\n" + NUMPY, "printed:\n    here"),
        ("import matplotlib.pyplot as plt; plt.plot([1]); plt.show()", "no function"),
        pytest.param(
            NUMPY + "hoard = bytearray(2**32)",
            "MemoryError",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="no limit here"),
        ),
    ],
)
def test_an_accident_neither_hangs_nor_passes(cli, code, said):
    status, out = check(cli, code)
    assert (status, out[:6]) == (1, "FAILED") and said in out
    assert "checking" not in re.sub(r'".*student.py"', "", out)


def test_an_endless_loop_is_reported_with_its_line_and_fails_no_other_part(cli):
    loop = (
        "    while True:\n        try: print('again')\n        except: pass\n    r2 ="
    )
    status, out = check(cli, planted(("    r2 =", loop), into=WHOLE), "--timeout", 2)
    assert status == 1 and out.startswith("FAILED: the density.")
    assert "in the loop at student.py, line 10" in out and "again" in out
    assert out.count(" pass") >= 5 and len(out) < 8000


def test_a_notebook_is_read_past_its_magics_and_failing_cells(cli):
    cells = "%matplotlib inline\n!ls", ["open(", "'absent')"], "%%time\n" + NUMPY
    Path("right.ipynb").write_text(notebook(*cells))
    assert cli("check", "right.ipynb")[0] == 0
    Path("wrong.ipynb").write_text(
        notebook(*cells, planted(("N, d =", "N, d = 1 // 0, ")))
    )
    assert 'cell 4", line 5' in cli("check", "wrong.ipynb")[1]
    Path("broken.ipynb").write_text("{")
    assert "not a Jupyter notebook" in cli("check", "broken.ipynb")[1]


def test_a_class_gets_a_gradebook(cli):
    step = "from helpers import em_step\ndef initialize(a): pass\n"
    files = {
        "ada/main.py": "from helpers import *\nopen('junk', 'w'); open('mine.txt')\n"
        + WHOLE,
        "ada/helpers.py": NUMPY,
        "ada/mine.txt": "",
        "ada/plots.py": "input()",
        "bo/src/main.py": step.replace("pass", "return a"),
        "bo/src/helpers.py": planted(BUGS["the missing 1/d"]),
        "=cy.ipynb": notebook("import numpy; numpy.loadtxt('annulus.dat')", NUMPY),
        "di.py": "from pyem.reference import *",
        "ed.py": "while 1: pass",
        "flo.py": "open('data/labeled.dat')\n" + REFERENCE,
        "gus.zip": "",
        ".DS_Store": "",
    }
    for name, text in files.items():
        Path("class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("class", name).write_text(text)
    before = set(Path("class").rglob("*"))
    status, out, _ = cli("check", "class", "--csv", "grades.csv", "--timeout", 3)
    assert status == 0 and "4 of 7 passed" in out
    assert set(Path("class").rglob("*")) == before

    book = pd.read_csv("grades.csv", index_col="file")
    assert book.score.to_dict() == {
        "'=cy.ipynb": 50,
        "ada": 100,
        "bo": 0,
        "di.py": 100,
        "ed.py": 0,
        "flo.py": 100,
        "gus.zip": 0,
    }
    assert list(book.imports_pyem.dropna().index) == ["di.py"]
    assert "missing 1/d" in book.message["bo"] and "line 1" in book.message["ed.py"]
    assert list(book.loc["'=cy.ipynb"][:3]) == ["not found", "pass", "pass"]


def test_gradescope_gets_a_test_for_each_part_as_text(cli):
    Path("submission").mkdir()
    Path("submission/em.py").write_text(planted(("w[j] +=", "w[j] ="), into=WHOLE))
    Path("submission/draft.py").write_text(
        planted(("d * sum(r)", "1"), ("def train_", "def old_"), into=WHOLE)
    )
    results = json.loads(cli("check", "submission", "--json")[1])
    assert results["score"] == 83 == round(sum(t["score"] for t in results["tests"]))
    assert [t["status"] for t in results["tests"]] == ["passed"] * 5 + ["failed"]
    assert "in em.py, the best of draft.py, em.py" in results["output"]
    assert "+=" in results["tests"][-1]["output"] and results["output_format"] == "text"
    assert cli("check", "submission", "--json", "results.json")[1].startswith("FAILED")
    assert json.loads(Path("results.json").read_text()) == results
    assert cli("check", "submission", "--json", "submission/em.py")[0] == 2


def test_the_starter_fails_politely_and_filled_in_gets_full_marks(cli):
    assert cli("homework", "--starter", "out", "--seed", 7)[0] == 0
    np.testing.assert_array_equal(np.loadtxt("out/labeled.dat"), datasets.labeled(7))
    assert len(re.findall(r"\n## \d", Path("out/README.md").read_text())) == 5
    status, out, _ = cli("check", "out/student.py")
    assert (status, out.count("not written")) == (1, 6) and "Traceback" not in out

    bodies = iter(
        [
            "return list(map(Gaussian, *other.initialize(points, m)))",
            "return other.gaussian(x, gaussian.mean, gaussian.sigma)",
            "return other.e_step(points, *zip(*gaussians))",
            "return list(map(Gaussian, *other.m_step(points, posteriors)))",
            "return other.log_likelihood(points, *zip(*gaussians))",
            "return other.train_perceptron(inputs, labels, epochs)",
        ]
    )
    filled = re.sub(
        "raise NotImp.*", lambda _: next(bodies), Path("out/student.py").read_text()
    )
    Path("out/student.py").write_text(filled + "import other")
    Path("out/other.py").write_text(WHOLE)
    assert json.loads(cli("check", "out/student.py", "--json")[1])["score"] == 100
    assert cli("homework", "--starter", "out")[0] == 2
    assert Path("out/student.py").read_text().startswith(filled)
