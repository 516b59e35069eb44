"""The table's file, which may change while the page is open."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from datamodules.corpora import Table
from datamodules.errors import InputError
from datamodules.tables.formats import paths_in
from rumorsift.console import one_line, say


class TableFile:
    """Reads a table again when one of its files changes. It must be made before the table is first read."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._last_read = self._stamp()
        self.trouble = ""
        """Why the file as it is now cannot be used, if that is so."""

    def _read(self) -> Table:
        table, self._last_read = self._table.with_posts(self._table.settings["path"]), self._stamp()
        assert table.contents
        return table

    def follow(self, take: Callable[[Table], None], closed: threading.Event) -> None:
        """Hand over the table whenever its file has changed and then stood still for a second."""
        seen = self._last_read
        while not closed.wait(1):
            previous, seen = seen, self._stamp()
            if seen == previous != self._last_read:
                try:
                    take(self._read())
                except (InputError, OSError) as error:
                    self.trouble = f"The table has changed, but the page cannot read it: {one_line(error)}"
                    if isinstance(error, OSError):  # a full disk or a lock can pass with no change to the file
                        self._last_read = "failed"
                else:
                    self.trouble = ""
                    with suppress(OSError):  # the output may go to a file on a full disk
                        say(f"Read {self._table.title} again.")

    def _stamp(self) -> object:
        try:
            paths = [path for name in self._table.files for path in paths_in(Path(name).expanduser())]
            return [(path, (status := path.stat()).st_mtime_ns, status.st_size) for path in paths]
        except OSError:
            return None
