"""What the public estimators share, and what makes them fit in with scikit-learn.

No statistics is done here, except for the perceptron's. The classes build on each other:

- `protocol.Estimator` has scikit-learn's protocol, and saves a model as a document,
  whose parts `documents` reads back.
- `parameters.Parameters` adds a mixture's fitted arrays, such as `means_`.
- `density.Density` adds what any fitted mixture can do, such as `predict`. `summaries`
  lays one out as a table.
- `labels.Classifier` adds class labels, for MixtureClassifier and Perceptron.

`perceptron_scaling` and `perceptron_training` hold what Perceptron adds to the course's
rule: standardised columns, averaged weights and early stopping.
"""
