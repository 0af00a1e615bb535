"""Reading a user's table as an array of numbers with column names.

Real files have titles, units, comments, columns of text, decimal commas and rows of
totals. `read_table` works out which parts are measurements, and reports what it left
out or assumed. Where a file can be read in two ways, it raises an error that names the
option to settle it. docs/files.md gives the rules.

Start with `reader`, which leads the whole process. The other modules are best read in
this order:

- `formats` recognises the kind of file and opens it.
- `tokens` splits lines into cells and parses numbers.
- `layout` guesses a text table's delimiter and decimal mark from its first lines.
- `header` separates the titles, names and units in those lines from the data.
- `cells` reads all the rows of a text table, once the layout is known.
- `binary` reads .npy and Parquet files, which have no layout to guess.
- `columns` chooses the columns to return.
- `totals` finds rows that are totals or other statistics of the rest.
"""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
