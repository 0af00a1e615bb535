"""The rest of a course on EM: one short module of plain Python for each model.

Each example needs only the standard library, and uses the symbols of the book or paper
that it comes from. Read `pyem.reference` first, and then these:

- `means`, `kmeans`, `full` and `bernoulli` are other mixtures, with functions named as
  in `pyem.reference`. In turn, they fit only the means, assign each point to one mean,
  fit full covariances, and model binary images. `logarithms` has the arithmetic that
  they share.
- `bound` shows why EM never lowers the likelihood.
- `coins`, `linkage` and `icecream` are published examples that are not about Gaussians.
  They run on the general loop in `pyem.em`.

The other two modules serve `pyem example NAME`: `demos` runs an example and tabulates
it, and `pictures` draws it with matplotlib. That command prints the first line of the
example's docstring as its title.
"""
