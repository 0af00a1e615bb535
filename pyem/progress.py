"""A progress bar for a known number of tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(
    shown: bool, unit: str, total: int, delay: float = 0
) -> Iterator[Callable[[Any], Any]]:
    """Gives a function that counts a task's result, and returns it."""
    if not shown:
        yield lambda result: result
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False, delay=delay) as bar:

        def tick(result: Any) -> Any:
            bar.update()
            return result

        yield tick
