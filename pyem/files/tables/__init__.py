"""People's own tables, read as an array with column names."""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
