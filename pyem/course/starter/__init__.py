"""What an instructor hands out: empty functions, the data, and a README's outline."""

from importlib.resources import files
from pathlib import Path

from ... import datasets

TEMPLATES = {"student.py": "student.txt", "README.md": "outline.txt"}


def write(folder: Path, seed: int) -> list[str]:
    """Returns the files' names. It overwrites nothing, since work may be there."""
    names = [*TEMPLATES, *(f"{name}.dat" for name in datasets.HOMEWORK)]
    for name in names:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already: name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, template in TEMPLATES.items():
        (folder / name).write_bytes(files(__package__).joinpath(template).read_bytes())
    datasets.write(folder, seed)
    return names
