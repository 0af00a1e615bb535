"""The rest of a course on EM: a page of standard-library Python for each model.

`means`, `kmeans`, `full` and `bernoulli` have the functions of `pyem.reference`, and
`bound` shows why they work. `coins`, `linkage` and `icecream` are published examples of
`pyem.em`. For `pyem example NAME`, `demos` runs each page and `pictures` draws it.
"""
