"""The `pyem` command line.

Start with `entry`, which parses the arguments, runs one command and reports errors.
Each command is a module of the same name:

- `fit`, `predict` and `sample` work with users' tables and saved models.
- `homework`, `example`, `play` and `check` serve the course.

Three more modules support them. `options` has the argument types and other helpers that
need only the standard library. `inputs` reads tables and models. `summary` formats what
`fit` prints. docs/command-line.md is the user's guide.
"""

from .entry import main

__all__ = ["main"]
