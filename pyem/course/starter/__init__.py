"""Writes what an instructor hands out, for `pyem homework --starter`.

The handout is `student.py`, whose functions are empty but have their formulas; the
outline of a README; and the assignment's four data files. The first two are copied from
the text files in this package. `pyem check` recognises the functions of `student.py` by
their names.
"""

from importlib.resources import files
from pathlib import Path

from ... import datasets

# Each file of the handout, and the file in this package that it is copied from.
TEMPLATES = {"student.py": "student.txt", "README.md": "outline.txt"}


def write(folder: Path, seed: int) -> list[str]:
    """Write the handout into `folder`, with data from `seed`. Return the files' names.

    If any of the files exists, this raises ValueError and writes nothing, since the
    file may hold a student's work.
    """
    names = [*TEMPLATES, *(f"{name}.dat" for name in datasets.HOMEWORK)]
    for name in names:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already: name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, template in TEMPLATES.items():
        (folder / name).write_bytes(files(__package__).joinpath(template).read_bytes())
    datasets.write(folder, seed)
    return names
