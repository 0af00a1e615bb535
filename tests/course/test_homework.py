"""The whole assignment."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import multivariate_normal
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
        # The two saved tables are the whole classifier.
        rows, saved = datasets.labeled(), pd.read_csv("c/gaussians.csv")
        assert list(saved["class"]) == [1] * 7 + [-1]
        inputs = np.transpose(
            [
                multivariate_normal((g.mean_x, g.mean_y), g.sigma**2).pdf(rows[:, :2])
                for g in saved.itertuples()
            ]
        )
        for epoch, errors, *weights, threshold in pd.read_csv(
            "c/perceptron_weights.csv"
        ).to_numpy():
            wrong = np.sign(inputs @ weights - threshold) != rows[:, 2]
            assert wrong.sum() == errors == curve.errors[epoch - 1]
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
