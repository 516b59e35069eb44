"""Tables, as people and their programs save them."""

from rumorsift_core.tables.formats import read_table
from rumorsift_core.tables.text import read_text

__all__ = ["read_table", "read_text"]
