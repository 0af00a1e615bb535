"""The course's assignment, and the tools for teaching it.

In the assignment, students write EM for a mixture of circular Gaussians (Part I), and
then train a perceptron on the fitted Gaussians' densities (Part II). `pyem.reference`
is the model solution. Read this package in this order:

- `starter` writes the handout: empty functions, the data and a README's outline.
- `homework` carries out the whole assignment for `pyem homework`, and `pictures` draws
  its results.
- `checking` tests and grades a student's program, for `pyem check`.
- `play` serves the interactive playground, for `pyem play`.
"""
