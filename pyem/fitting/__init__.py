"""A whole fit, from a table to a mixture. Start with `fit`, which lists the steps.

`gaussians` can run EM from a given start. This package chooses the start, copes with
untidy data, and reports what it found. These modules take the steps, in order:

- `columns` measures each column, and `redundancy` sets aside those that add nothing.
- `subsample` draws the rows that the search runs on.
- `partitions` cuts those into groups, and `initialise` turns the groups into starts.
- `multistart` runs EM briefly from each start, and `evidence` chooses among the runs.
- `outliers` offers a component to distant rows, and names those that remain.
- `final` maximises the likelihood on all the rows.

They share `settings` (what the user asked for), `problem` (those settings on one table,
and the objectives that follow) and `groups` (the statistics of a partition). `result`
holds the outcome, and `noise` places the noise component.

The other features are built from the same parts:

- `labels` handles rows whose components are known, with `matching`. `unlabelled` shares
  the other rows among a classifier's classes.
- `model_search` and `model_choice` serve `select`, which compares by `criteria`.
- `resampling` serves the bootstrap, and `likelihood_ratio` its test.
- `online` serves `partial_fit`, and `variational` serves BayesianGaussianMixture.
"""

from .result import Iteration

__all__ = ["Iteration"]  # Users' pickles name it here.
