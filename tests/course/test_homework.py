"""The whole assignment."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from support import ROOT, assert_close

from pyem import datasets


class TestHomework:
    def test_back_ends_give_the_same_numbers_and_pictures_are_written(self, cli):
        _, c, _ = cli("homework", "--out", "x")
        Path("x").rename("c")
        _, py, _ = cli(
            "homework", "--out", "x", "--backend", "python", "--data", ROOT / "data"
        )
        assert c == py
        for path in Path("c").glob("*.csv"):
            assert_close(
                [pd.read_csv(path)], [pd.read_csv("x" / Path(path.name))], 1e-9
            )
        assert len([Image.open(path).size for path in Path("c").glob("*.png")]) == 8

        em, sample = re.findall(r"mean .*", c)
        assert em == sample
        curve = pd.read_csv("c/perceptron.csv")
        assert list(curve) == ["epoch", "mistakes", "errors"]
        assert len(curve) == 100
        assert curve.errors.min() < 1.5 * 22  # The Bayes error is 2.2%.
        assert (
            cli("check", "c/annulus_start1.csv", "--data", ROOT / "data/annulus.dat")[0]
            == 0
        )

    def test_a_collapsed_start_is_redrawn_and_sorted_rows_are_shuffled(self, cli):
        datasets.write(".")
        np.savetxt("annulus.dat", datasets.annulus()[:25])
        np.savetxt(
            "labeled.dat", sorted(datasets.labeled().tolist(), key=lambda row: row[2])
        )
        status, out, _ = cli("homework", "--data", ".")
        assert status == 0
        assert re.search(r"component \d collapsed.*redrawing", out)
        assert "shuffling" in out
