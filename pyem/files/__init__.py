"""Reading and writing tables, fitted models and the histories of fits.

The modules are mostly independent of each other, and docs/files.md describes their
formats. A good order to read them in is:

- `writing` replaces a file whole or not at all, and formats CSV. The rest use it.
- `models` saves and loads fitted estimators as JSON.
- `tables` reads a user's table of data from text, .xlsx, Parquet or .npy.
- `points` reads a table as plain lists for the course, even without NumPy.
- `histories` writes and reads the parameters of every iteration of a fit.

This file imports none of them, so that `writing` and `points` work without NumPy.
"""
