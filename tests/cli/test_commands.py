"""The commands, as people type them."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_close, python

import pyem
from pyem import datasets

FAITHFUL = ROOT / "pyem" / "faithful.csv"
PYEM = [sys.executable, "-m", "pyem"]


def number_or_text(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str).map(number_or_text)


def test_fit_gives_the_published_likelihoods(cli):
    for name, expected in ("full", -1130.263960), ("spherical", -1709.529282):
        status, out, err = cli("fit", FAITHFUL, "-k", 2, "--covariance", name, "--json")
        assert (status, err) == (0, "")
        assert json.loads(out)["log_likelihood"] == pytest.approx(expected, abs=1e-6)
    assert (
        "Log-likelihood -1130.509"
        in cli("fit", FAITHFUL, "-k", 2, "--prior", "--covariance", "full")[1]
    )


def test_fit_chooses_k_by_bic(cli):
    assert cli("fit", FAITHFUL)[1].startswith("3 component(s) with tied ")
    old = cli("fit", FAITHFUL, "--covariance", "full", "--no-noise")[1]
    assert old.startswith("2 component(s) with full")


def test_fit_takes_weights_and_counts_missing_cells(cli):
    Path("t.csv").write_text("who,x,n\na,1,3\nb,NA,1\nc,5,1\n")
    _, out, err = cli("fit", "t.csv", "-k", 1, "--weights", "n", "--json")
    assert_close([json.loads(out)["means"]], [[[2]]], 1e-6)
    assert '"who"' in err
    assert "1 of 3 cells are missing" in err


def test_predict_matches_columns_by_name_and_equals_the_library(cli, monkeypatch):
    monkeypatch.setattr("pyem.cli.predict.BATCH", 100)
    cli("fit", FAITHFUL, "-k", 2, "--out", "m.json")
    data = pd.read_csv(FAITHFUL)
    data.assign(extra=1)[["extra", "waiting", "eruptions"]].to_csv("other.csv")
    result, model = frame(cli("predict", "m.json", "other.csv")[1]), pyem.load("m.json")
    assert list(result) == ["label", "p_0", "p_1", "log_density"]
    expected = np.c_[
        model.predict(data), model.predict_proba(data), model.score_samples(data)
    ]
    printed = [[float(f"{value:.14g}") for value in row] for row in expected]
    np.testing.assert_array_equal(result, printed)


def test_predict_works_for_every_kind_of_model(cli):
    Path("t.csv").write_text("0,0.0\n1.5,1\n")
    for name, labels in ("perceptron", ["on", "off"]), ("classifier", [-1, 1]):
        out = cli("predict", ROOT / "tests" / "version1" / f"{name}.json", "t.csv")[1]
        assert frame(out)["label"].tolist() == labels


def test_sample_follows_the_model_and_its_seed(cli):
    cli("fit", FAITHFUL, "-k", 2, "--out", "m.json")
    out = cli("sample", "m.json", "-n", 60_001, "--seed", 1)[1]
    rows = frame(out)
    assert rows.drop_duplicates().shape == (60_001, 2)
    np.testing.assert_allclose(rows.cov(), pd.read_csv(FAITHFUL).cov(), rtol=0.03)
    assert cli("sample", "m.json", "-n", 60_001, "--seed", 1)[1] == out


def test_history_holds_the_whole_model(cli):
    result = json.loads(
        cli("fit", FAITHFUL, "-k", 2, "--history", "h.csv", "--json")[1]
    )
    last = pd.read_csv("h.csv").tail(2)
    assert_close([last[["mean_eruptions", "mean_waiting"]]], [result["means"]])
    product = (
        last.sigma_eruptions * last.sigma_waiting * last.correlation_eruptions_waiting
    )
    assert_close([product], [np.array(result["covariances"])[:, 0, 1]])


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_users_text_stays_text(cli, columns):
    names, rng = ["$x^$", "=1+1", "<b>"][:columns], np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, columns)), columns=names)
    data.assign(kind=["=cmd()", "$^$", "_<i>"] * 20).to_csv("t.csv", index=False)
    assert (
        cli(
            "fit",
            "t.csv",
            "-k",
            1,
            "--label",
            "kind",
            "--out",
            "c.json",
            "--plot",
            "c.svg",
        )[0]
        == 0
    )
    assert (
        cli("fit", "t.csv", "-k", "1-2", "--out", "m.json", "--plot", "m.png")[0] == 0
    )
    assert "$^$" in Path("c.svg").read_text()
    assert "<i>" not in Path("c.svg").read_text()
    assert set(frame(cli("predict", "c.json", "t.csv")[1]).label) == {
        "'=cmd()",
        "$^$",
        "_<i>",
    }
    Path("s.csv").write_text(cli("sample", "m.json")[1])
    assert list(pd.read_csv("s.csv")) == ["$x^$", "'=1+1", "<b>"][:columns]
    assert cli("predict", "m.json", "s.csv")[0] == 0


@pytest.mark.parametrize(
    "command, cause",
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit . -k 2", "directory" if os.name == "posix" else "denied"),
        ("fit t.csv -k 0", "-k"),
        ("fit t.csv -k 1000000000", "limit"),
        ("fit t.csv -k 1-1000000000", "limit"),
        ("fit t.csv -k 300", "distinct points"),
        ("fit t.csv --columns height", 'no column "height"'),
        ("fit t.csv --encoding klingon", "no encoding"),
        ("fit t.csv --encoding hex", "encoding"),
        ("fit t.csv --out t.csv", "is an input"),
        ("fit t.csv --history link.csv", "is an input"),
        ("fit t.csv --out a --history a", "two outputs"),
        ("fit t.csv --out no/m.json", "no folder"),
        ("fit t.csv --plot p.doc", "must end in"),
        ("fit t.csv --label waiting --history h.csv", "--label"),
        ("fit t.csv --label eruptions", "continuous"),
        ("predict t.csv t.csv", "not a model file"),
        ("sample m.json -n 1000000000000", "limit"),
        ("check t.csv", "--data"),
        ("check absent.py", "No such file"),
        ("homework --data .", "two_gauss.dat"),
        ("", "COMMAND"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_nothing(cli, command, cause):
    Path("t.csv").write_bytes(FAITHFUL.read_bytes())
    # Windows keeps symbolic links for administrators.
    (os.symlink if os.name == "posix" else os.link)("t.csv", "link.csv")
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert sorted(map(str, Path().iterdir())) == ["link.csv", "t.csv"]
    assert Path("t.csv").read_bytes() == FAITHFUL.read_bytes()


def test_standard_input(tmp_path):
    done = python("-m", "pyem", "fit", "-", "-k", 2, input=FAITHFUL.read_text())
    assert "-1130.264" in done.stdout
    np.save(tmp_path / "a.npy", datasets.faithful())
    with open(tmp_path / "a.npy") as file:
        assert (
            "-1130.264" in python("-m", "pyem", "fit", "-", "-k", 2, stdin=file).stdout
        )


@pytest.mark.parametrize("interrupt", [False] + [True] * (os.name == "posix"))
def test_a_closed_pipe_or_ctrl_c_leaves_no_traceback(interrupt):
    command = [
        *PYEM,
        "sample",
        ROOT / "tests/version1/mixture.json",
        "-n",
        "9999999999",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        assert child.stdout.readline().strip() == b"eruptions,waiting"
        if interrupt:
            child.send_signal(signal.SIGINT)
            child.stdout.read()
        child.stdout.close()
        result = child.stderr.read(), child.wait()
    assert result == ((b"pyem: interrupted\n", 130) if interrupt else (b"", 141))


def test_help_is_light_and_has_examples(cli):
    assert "numpy" not in python("-X", "importtime", "-m", "pyem", "--help").stderr
    for command in "homework", "fit", "predict", "sample", "example", "check", "play":
        assert f"\n  pyem {command} " in cli(command, "--help")[1]
