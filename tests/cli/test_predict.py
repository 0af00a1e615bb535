"""From a table to labelled rows."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import blobs

X = blobs(40) * (1, 100) + (0.001, 0)
GROUPS = ["0"] * 20 + ["1"] * 20


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def labels(cli, *arguments):
    status, out, err = cli("predict", "m.json", *arguments)
    assert status == 0, err
    return [row[0] for row in rows(out)[1:]]


@pytest.mark.parametrize("batch", [7, 1000])
def test_output_rows_match_input_rows_and_keep_their_text(cli, monkeypatch, batch):
    monkeypatch.setattr("pyem.cli.predict.BATCH", batch)
    texts = ["007", "1.10", 'a "b", c', "two\nlines", " -1e-5", "σ", "#1", "NA"] * 5
    table = [
        ["label", "x", "y"],
        *([t, *map(repr, x)] for t, x in zip(texts, X.tolist())),
    ]
    table[3:3] = ["", "", ""], ["absent", "NA", ""]
    table += ["sum", *map(repr, X.sum(axis=0).tolist())], ["", "", ""]
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    cli("fit", "t.csv", "-k", 2, "--columns", "x,y", "--out", "m.json")
    expected = [*GROUPS[:2], "", "", *GROUPS[2:], "", ""]
    assert labels(cli, "t.csv") == expected
    _, out, err = cli("predict", "m.json", "t.csv", "--keep", "all")
    header, *body = rows(out)
    assert header == ["input_label", "x", "y", "label", "p_0", "p_1", "log_density"]
    assert [row[:3] for row in body] == table[1:]
    assert [row[3] for row in body] == expected
    assert body[3][3:] == [""] * 4
    assert "4 row(s)" in err


def test_kept_text_is_no_formula(cli):
    Path("t.csv").write_text("who,x\n=cmd(),1.5\n-2+3,2\n@a,9\n-4,7.5\n")
    cli("fit", "t.csv", "-k", 1, "--columns", "x", "--out", "m.json")
    out = cli("predict", "m.json", "t.csv", "--keep", 1)[1]
    assert [row[0] for row in rows(out)[1:]] == ["'=cmd()", "'-2+3", "'@a", "-4"]


@pytest.mark.parametrize("name", ["t.csv", "t.npy"])
@pytest.mark.parametrize(
    "choice", ["--columns 3,1", "--exclude 2", "--columns 1-3 --exclude 2", "--label 2"]
)
def test_a_model_finds_its_columns_by_position(cli, name, choice):
    table = np.insert(X, 1, np.arange(40) // 20, axis=1)
    np.savetxt("t.csv", table, delimiter=",")
    np.save("t.npy", table)
    k = 1 if "label" in choice else 2
    assert cli("fit", name, "-k", k, *choice.split(), "--out", "m.json")[0] == 0
    assert labels(cli, name) == GROUPS


def test_reordered_columns_come_back_from_sample(cli):
    np.savetxt("t.csv", X)
    cli("fit", "t.csv", "-k", 2, "--columns", "2,1", "--out", "m.json")
    assert json.loads(Path("m.json").read_text())["positions"] == {
        "columns": [2, 1],
        "of": 2,
    }
    assert labels(cli, "t.csv") == GROUPS
    Path("s.csv").write_text(cli("sample", "m.json", "-n", 200, "--seed", 0)[1])
    assert (
        min(float(row[-1]) for row in rows(cli("predict", "m.json", "s.csv")[1])[1:])
        > -20
    )


def test_a_model_with_names_reads_a_file_without(cli):
    frame = pd.DataFrame({"y": X[:, 1], "other": 0.5, "x": X[:, 0]})
    frame.to_csv("t.csv", index=False)
    frame.to_csv("bare.csv", index=False, header=False)
    frame[["x", "y"]].to_csv("narrow.csv", index=False, header=False)
    cli("fit", "t.csv", "-k", 2, "--columns", "x,y", "--out", "m.json")
    assert labels(cli, "bare.csv") == labels(cli, "narrow.csv") == GROUPS


def test_a_released_model_keeps_a_column_that_counts(cli):
    np.savetxt("t.csv", np.c_[np.arange(1, 41), X[:, 0]])
    cli("fit", "t.csv", "-k", 2, "--columns", "1-2", "--out", "m.json")
    document = json.loads(Path("m.json").read_text())
    del document["positions"]
    Path("m.json").write_text(json.dumps(document))
    assert labels(cli, "t.csv") == GROUPS
