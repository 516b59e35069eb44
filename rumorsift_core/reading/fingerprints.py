"""A short name for a row as its file has it, by which a run knows the row however its text is read.

Runs store these, so any change to how they are made needs a step in run/upgrade/.
"""

from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b

from rumorsift_core.reading.layout import with_plain_line_ends
from rumorsift_core.reading.rows import Part
from rumorsift_core.tables.sheet import column_key

INEXACT = "?"
"""Ends a fingerprint that was made from a text as it was read, and which another reading may therefore change."""
MARGINS = " \t\r\n'"
"""What saving a table may put round a cell, or take away."""


def fingerprint(text: str, cells: Iterable[str]) -> str:
    """Return a checksum of a row's text as it is written, and of its other phrases, which could be part of a text.

    The names and the order of the columns do not count. Nor do numbers and lone words, such as ids, labels and
    counts, nor objects and lists, such as the replies that are nested under a post. A row with no words has none.
    """
    phrases = {text.strip(MARGINS)}
    for cell in cells:
        if cell is not text and (" " in cell or not cell.isascii()):
            cell = cell.strip(MARGINS)
            if _is_phrase(cell):
                phrases.add(cell)
    phrases.discard("")
    if not phrases:
        return ""
    content = "\x1f".join(sorted(phrases))
    if "\r" in content:
        content = with_plain_line_ends(content)
    return blake2b(content.encode(), digest_size=8).hexdigest()


def fingerprints_of(part: Part, without: Collection[int] = ()) -> Iterator[str]:
    """Yield the fingerprint of each of a table's rows, as it would be ``without`` some of the file's columns."""
    written_place = part.file_columns.places.get("text")
    text_place = part.columns.places["text"]
    for cells, file_cells in zip(part.cells, part.file_cells, strict=True):
        counted_cells = file_cells
        if without:
            counted_cells = [cell for place, cell in enumerate(file_cells) if place not in without]
        written = ""
        if written_place is not None:
            written = file_cells[written_place]
        if written or not cells[text_place]:
            yield fingerprint(written, counted_cells)
        else:  # the text is within an object
            yield fingerprint(cells[text_place], counted_cells) + INEXACT


def columns_gained(part: Part, earlier_header: Iterable[str]) -> set[int]:
    """Return the positions of the file's columns that an earlier table did not have."""
    keys = set(map(column_key, earlier_header))
    return {place for place, name in enumerate(part.file_columns.header) if column_key(name) not in keys}


def _is_phrase(cell: str) -> bool:
    if " " not in cell and cell.isascii():
        return False
    is_json = cell[0] in "[{" and cell[-1] in "]}"
    return not is_json
