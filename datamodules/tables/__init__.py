"""Tables, as people and their programs save them."""

from datamodules.tables.formats import read_table
from datamodules.tables.sheet import Sheet, column_key
from datamodules.tables.text import read_text

__all__ = ["Sheet", "column_key", "read_table", "read_text"]
