"""Which of a table's first rows are titles and names, and not data."""

from itertools import pairwise

from .tokens import DRESSED, Record, is_name, is_number


def headings(
    rows: list[Record],
    body: list[list[str]],
    numeric: list[bool],
    point: str,
    header: bool | None,
    notes: list[str],
) -> int:
    """How many rows lie above the data. `header` overrides the guess."""
    if header is False:
        return 0
    count = 0 if any(numeric) else 1
    for i, (_, cells) in enumerate(rows):
        over_numbers = [cell for cell, wanted in zip(cells, numeric) if wanted]
        named = any(is_name(cell, point) or cell == "-" for cell in over_numbers)
        numbered = any(
            is_number(c, point) or DRESSED.fullmatch(c) for c in over_numbers
        )
        if len(cells) != len(numeric):  # A title has words first, if numbers later.
            if is_number(cells[0], point) or not any(is_name(c, point) for c in cells):
                break
            count = i + 1
        elif named and not numbered:
            count = i + 1
        elif not named and any(cells[1:] + over_numbers):
            break  # Any other row is a title only if a header follows it.
    if count or header:
        return max(count, 1)
    line, first = rows[0]
    if _numbered_header(first, body, numeric, point):
        notes.append(f"took line {line} as the header, though it has numbers")
        return 1
    if _unlike_the_rest(first, body, numeric):
        notes.append(f"took line {line} as data; if it is the header, pass --header")
    return 0


def _unlike_the_rest(
    first: list[str], body: list[list[str]], numeric: list[bool]
) -> bool:
    cells = [cell for cell, wanted in zip(first, numeric) if wanted]
    if len(cells) < 2 or not body or not all(map(str.isdecimal, cells)):
        return False
    below = (cell for row in body for cell, wanted in zip(row, numeric) if wanted)
    return cells == list(map(str, range(len(cells)))) or not any(
        map(str.isdecimal, below)
    )


def _numbered_header(
    first: list[str], body: list[list[str]], numeric: list[bool], point: str
) -> bool:
    """pandas' 0, 1, 2, ... or a run of years, above numbers of another kind."""
    cells = [cell for cell in first if is_number(cell, point)]
    if not cells or not body or not all(cell.isdecimal() for cell in cells):
        return False
    values = list(map(int, cells))
    if any(b != a + 1 for a, b in pairwise(values)):
        return False
    below = {row[a] for row in body for a, cell in enumerate(first) if cell in cells}
    if values[0] == 0:
        named = any(n and not is_number(c, point) for c, n in zip(first, numeric))
        return named or not any(cell.lstrip("-").isdecimal() for cell in below)
    return len(values) > 1 and 1800 < values[0] < 2200 and not below & set(cells)


def names_from(
    above: list[Record],
    data: list[Record],
    width: int,
    delimiter: str,
    notes: list[str],
) -> list[str] | None:
    """The header is the last row above the data. Any before it must be titles."""
    if not above:
        return None
    line, cells = above[-1]
    cells = [" ".join(cells)] if width == 1 and delimiter == " " else cells
    if len(cells) == width - 1 and _are_row_names([row[0] for _, row in data]):
        cells = ["", *cells]  # R's write.table gives the row names no heading.
    while len(cells) > width and not cells[-1]:
        cells = cells[:-1]
    if not any(cell for _, row in data for cell in row[len(cells) :]):
        cells = cells + [""] * (width - len(cells))
    filled = max(sum(map(bool, row)) for _, row in data)
    for earlier, title in above[:-1]:
        if len(title) == width and sum(map(bool, title)) >= max(
            filled - 1, min(width, 2)
        ):
            raise ValueError(
                f"lines {earlier} and {line} both look like the header. If one is a "
                "title or a row of units, delete it or start it with #"
            )
        notes.append(f"skipped line {earlier}, a title")
    if len(cells) != width:
        raise ValueError(
            f"line {line} has {len(cells)} name(s), but the rows below have {width} "
            "cells. If it is a title, start it with #; if the numbers have decimal "
            "commas, change them to points"
        )
    return [" ".join(cell.split()) for cell in cells]


def _are_row_names(cells: list[str]) -> bool:
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return not any(is_number(cell, ".") for cell in cells)
