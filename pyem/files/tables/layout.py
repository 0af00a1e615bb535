"""Guessing how a text table is laid out, from its first lines.

`find_layout` reads those lines with each possible delimiter. For each one it finds the
numeric columns, the decimal mark and (through `header`) the column names, and gives the
result a `Score`. The best layout wins, and `cells` then reads the whole file with it.
If another delimiter does as well and finds different numbers, the user is asked to
choose, since a wrong guess would silently change the data.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from .header import find_header
from .tokens import (
    AMBIGUOUS_NUMBER,
    MISSING,
    SPACES,
    WHITESPACE_DELIMITERS,
    AmbiguityError,
    Dialect,
    Layout,
    Record,
    is_numeral,
    records,
)

# Text files do not hold this control character, so splitting at it gives one column.
NO_DELIMITER = "\x1f"
DELIMITERS = "\t", ",", ";", "|", *WHITESPACE_DELIMITERS, NO_DELIMITER
# A line such as 3,14, which could be two numbers or one with a decimal comma.
_COMMA_PAIR = re.compile(r"-?\d+,\d+(e[+-]?\d+)?")


@dataclass(frozen=True)
class LayoutOptions:
    """What the user has said about the layout. Whatever is None will be guessed."""

    delimiter: str | None = None
    decimal: str | None = None
    skip: int = 0
    header: bool | None = None


class Score(NamedTuple):
    """How well a layout fits a file's first lines.

    Scores compare as tuples: more is better, and the earlier fields count most.
    """

    readable: bool  # whether there was no error, other than an AmbiguityError
    all_lines_fit: bool
    n_numbers: int  # the number of cells that parse as numbers
    only_numbers: bool  # whether there is no column of text
    minus_misfits: int  # the number of rows that do not fit, negated
    n_lines: int  # the number of lines that are in rows, and not in comments


def find_layout(head: list[str], options: LayoutOptions) -> Layout:
    """Return the layout that best fits `head`, the first lines of a file.

    Raises ValueError if even the best layout cannot read them, or if another delimiter
    is as plausible and gives different numbers or names.
    """
    lines = head[options.skip :]
    text = "".join(lines)
    if options.delimiter:
        delimiters = [options.delimiter]
    else:
        delimiters = [d for d in DELIMITERS if d in (SPACES, NO_DELIMITER) or d in text]
        if options.decimal == "," and '"' not in text:
            delimiters = [d for d in delimiters if d != ","]
    has_comment_marks = "#" in text or "%" in text
    comment_settings = (True, False) if has_comment_marks else (True,)

    candidates = []
    for mark, comments in product(delimiters, comment_settings):
        padded = f'{mark} "' in text or all(f"{mark} " in line for line in lines)
        dialect = Dialect(mark, comments=comments, padded=padded and mark != " ")
        layout = _try_dialect(head, dialect, options)
        candidates.append((layout, *_score(layout)))
    best, best_score, best_content = max(candidates, key=lambda entry: entry[1])
    for other, score, content in candidates:
        if content != best_content and _is_rival(other, score, best, best_score):
            first, second = map(_describe, (best, other))
            raise ValueError(f"line {best.rows[0].line} could be {first} or {second}")

    if best.problem:
        raise best.problem
    if not (options.delimiter or options.decimal):
        _check_comma_pairs(best, head[best.skip - 1] if best.names else ", ")
    # The first lines show no comments and the first column is text, so a later line
    # that starts with # may well be a row.
    if not has_comment_marks and not best.numeric[0]:
        best.dialect = best.dialect._replace(comments=False)
    return best


def _is_rival(other: Layout, score: Score, best: Layout, best_score: Score) -> bool:
    """Whether a layout with another delimiter is about as plausible as the best one.

    `score` is the score of `other`. If the best delimiter is a tab, it has no rivals.
    """
    delimiter = best.dialect.delimiter
    if not score.readable or delimiter in ("\t", other.dialect.delimiter):
        return False
    rival = score[:-1] == best_score[:-1]  # They tie in everything but `n_lines`.
    # Splitting at spaces finds false numbers, inside text and in grouped digits such as
    # 1 234. That inflates its score, so a visible delimiter is a rival with less.
    is_visible = other.dialect.delimiter not in (*WHITESPACE_DELIMITERS, NO_DELIMITER)
    if delimiter in WHITESPACE_DELIMITERS and is_visible:
        rival |= score.all_lines_fit and score.only_numbers
        if best.dialect.decimal == "." and not best_score.only_numbers:
            rival |= score.all_lines_fit or score.n_numbers >= best_score.n_numbers
    # Splitting at commas likewise finds false numbers in a file with decimal commas.
    if delimiter == "," and not best_score.only_numbers:
        rival |= score.all_lines_fit and other.dialect.decimal == ","
    return rival


def _describe(layout: Layout) -> str:
    """Show how a layout splits its first row, and the option that selects it."""
    return f"{layout.rows[0].cells!s:.200} (--delimiter {layout.dialect.delimiter!r})"


def _score(layout: Layout) -> tuple[Score, list[list[str]]]:
    """Return a layout's score, and the content that it finds.

    The content is the cells that parse in each numeric column, and then the names. Two
    layouts with the same content read the file alike, so either will do.
    """
    # Here it matters only that a cell such as 1,234 is a number, not what its value is.
    dialect = layout.dialect._replace(grouped=layout.dialect.delimiter != ",")
    layout = replace(layout, dialect=dialect)
    has_text = False
    numbers: list[list[str]] = []
    rows = [row.cells for row in layout.rows if len(row.cells) == len(layout.numeric)]
    for cells, numeric in zip(map(_present_cells, zip(*rows)), layout.numeric):
        if numeric:
            numbers.append([cell for cell in cells if dialect.number(cell) is not None])
        elif cells:
            has_text = True

    body = [r for r in layout.rows if not (layout.numeric and layout.is_comment(r))]
    misfits = sum(
        not (layout.could_be_row(r.cells) and layout.is_well_quoted(r)) for r in body
    )
    misfits += sum(note.startswith("skipped") for note in layout.notes)
    if layout.short_header:
        misfits += 1
    score = Score(
        readable=isinstance(layout.problem, AmbiguityError | None),
        all_lines_fit=not misfits,
        n_numbers=sum(map(len, numbers)),
        only_numbers=not has_text,
        minus_misfits=-misfits,
        n_lines=sum(len(row.text) for row in body),
    )
    names = [name for name in layout.names or () if name]
    return score, [*numbers, names]


def _try_dialect(head: list[str], dialect: Dialect, options: LayoutOptions) -> Layout:
    """Return the layout that a file's first lines have under one dialect.

    The table's width is the commonest among rows that hold a number. A column is
    numeric if at least half of the cells present in those rows look like numbers. An
    error is stored in the layout's `problem`, since another dialect may do better.
    """
    layout = Layout(dialect, options.skip)
    rows: list[Record] = []
    quote_error = None
    try:
        rows.extend(records(head, dialect, options.skip))
    except ValueError as error:
        # The first lines may end inside a quoted cell, so keep the rows before it.
        quote_error = str(error)
    with_numbers = [row for row in rows if any(map(is_numeral, row.cells))]
    body = [row.cells for row in with_numbers if not row.has_comment_mark]
    body = body or [row.cells for row in with_numbers]
    if body:
        # Ties go to later rows, since the first may be a title or a short header.
        width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        full_rows = [row for row in body if len(row) == width]
        columns = map(_present_cells, zip(*full_rows))
        layout.numeric = [2 * sum(map(is_numeral, c)) >= len(c) > 0 for c in columns]
    try:
        if not any(layout.numeric):
            advice = (
                "no column holds numbers. For an unusual separator, pass --delimiter"
            )
            raise ValueError(
                quote_error or (advice if len(rows) > 1 else "there is no data in it")
            )
        numeric_rows = (
            layout.numeric_cells(r.cells) for r in with_numbers if len(r.cells) == width
        )
        _choose_decimal(layout, list(map(_present_cells, zip(*numeric_rows))), options)
        find_header(layout, rows, options.header)
    except ValueError as error:
        layout.problem = error
    layout.rows = [row for row in rows if row.line > layout.skip]
    if not layout.rows and not layout.problem:
        layout.problem = ValueError("there is no data below the header")
    return layout


def _present_cells(column: Iterable[str]) -> list[str]:
    """Return the cells of a column that are not missing, stripped."""
    return [cell.strip() for cell in column if cell.strip().lower() not in MISSING]


def _choose_decimal(
    layout: Layout, columns: list[list[str]], options: LayoutOptions
) -> None:
    """Set `decimal` and `grouped` in the layout's dialect.

    `columns` holds the cells present in each numeric column. Unless the user gave the
    mark, it is the one that can parse more of the distinct unambiguous cells, and a tie
    goes to the point. Raises AmbiguityError if a cell such as 1.200 stands among whole
    numbers between semicolons, and no other cell shows what its point means.
    """
    non_integers = [cell for c in columns for cell in c if not cell.isdecimal()]
    ambiguous = set(filter(AMBIGUOUS_NUMBER.fullmatch, non_integers))
    clear = set(non_integers) - ambiguous
    fit_point = {cell for cell in clear if Dialect("", ".").number(cell) is not None}
    fit_comma = {cell for cell in clear if Dialect("", ",").number(cell) is not None}
    mark = options.decimal or ("," if len(fit_comma) > len(fit_point) else ".")
    mark_is_shown = fit_point != fit_comma

    # In a column that has 2,5, the cell 1.234 may be a typing mistake. So the other
    # mark is trusted to group digits only if it appears in a column with no decimals,
    # or if a cell such as 1.234,5 shows grouping beyond doubt.
    grouped = bool(options.decimal) or (
        mark_is_shown
        and (
            any(ambiguous & set(c) and mark not in "".join(c) for c in columns)
            or any(re.search(r"[ .,]\d{3}[.,]", cell) for cell in fit_point | fit_comma)
        )
    )
    layout.dialect = layout.dialect._replace(decimal=mark, grouped=grouped)

    # Semicolons often go with decimal commas, so there a point may group digits.
    dotted = sorted(cell for cell in ambiguous if "." in cell)
    if (
        dotted
        and not mark_is_shown
        and layout.dialect.delimiter == ";"
        and not options.decimal
    ):
        has_integers = len(non_integers) < sum(map(len, columns))
        for cell in dotted:
            if has_integers and cell.endswith("0"):
                raise AmbiguityError(describe_both_readings(cell))
        layout.notes.append(f'read the point in "{dotted[0]}" as a decimal point')


def describe_both_readings(cell: str) -> str:
    """Word the error for a cell such as 1,234, with the option for each meaning."""
    mark, other = ".," if "." in cell else ",."
    return (
        f'"{cell}" could be {cell.replace(mark, ".")} (--decimal {mark}) or, with a '
        f"thousands separator, {cell.replace(mark, '')} (--decimal {other})"
    )


def _check_comma_pairs(layout: Layout, header: str) -> None:
    """Raise ValueError or add a note if lines such as 3,14 could be read two ways.

    Such a line is either two numbers, or one with a decimal comma. `header` is the text
    of the header's line, or ", " if there is none. It settles the matter if it has no
    comma above one column, or no comma followed by a space above two.

    Otherwise a layout of one column that has such a line is refused. A layout of two
    columns is in doubt only if every line is such a pair. It is refused if one of them
    looks like a decimal, as 3,05 does, and else it gets a note.
    """
    lines = {
        row.line: row.text[0].strip() for row in layout.rows if not row.has_comment_mark
    }
    pairs = {i: text for i, text in lines.items() if _COMMA_PAIR.fullmatch(text)}
    one_column = len(layout.numeric) == 1
    if not pairs or (not one_column and len(pairs) < len(lines)):
        return
    if ("," if one_column else ", ") not in header:
        return
    for line, text in pairs.items():
        # The pattern finds a negative zero before the comma, or after it a leading
        # zero, 14 or more digits, or an exponent.
        if one_column or re.match(r"-0,|.*,(0\d|\d{14}|.*e)", text):
            raise ValueError(
                f'line {line}: "{text}" could be one number with a decimal comma '
                "(--decimal ,) or two numbers (--delimiter ,)"
            )
    layout.notes.append("read as two columns; for decimal commas, pass --decimal ,")
