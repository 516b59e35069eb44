"""The events that a sweep goes over, where its file does not list them."""

from typing import get_args

from datamodules.base import PostsDataModule
from datamodules.corpora import FakeNewsNet, Table
from datamodules.corpora.fakenewsnet import Site
from rumorsift.cli.fit_options import NULL
from rumorsift.cli.parsing import option_for
from rumorsift.cli.settings import Settings
from rumorsift.sweeps.cells import Cell
from rumorsift_core.errors import require
from rumorsift_core.posts import one_spelling


class CorpusEvents:
    """Finds the events of a run's corpus, and reads each corpus once."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, list[str]]] = {}

    def on_each(self, cell: Cell) -> list[Cell]:
        """Return a run once for each event of its corpus, with that event as its target."""
        settings = Settings(cell.arguments)
        key = repr(settings.config.data)
        if key not in self._known:
            self._known[key] = _events_of(settings.build("data"))
        setting, events = self._known[key]
        cells = []
        for event in events:
            # In JSON, an event's name stays a text even with a colon or brackets.
            option = option_for("data", {"init_args": {setting: event}})
            cells.append(Cell(f"data.{setting}={event} {cell.name}".strip(), (*cell.arguments, option)))
        return cells


def _events_of(data: PostsDataModule) -> tuple[str, list[str]]:
    """Return the setting that names a corpus's target, and the values that it can have."""
    if isinstance(data, FakeNewsNet):
        return "site", list(get_args(Site))
    if isinstance(data, Table):
        require(data.table.has_posts, "Name the table of posts as --data.path")
    require("target" in data.settings, f"data.target cannot be all, because {data.title} has no events")
    names = one_spelling(data.history().posts["domain"])
    events = sorted(set(names) - {""})
    require(events, f"data.target is all, but {data.title} has no column of events: name it as data.domain")
    for event in events:
        require(event not in NULL, f"{data.title} has an event called {event}, which as a target means none: rename it")
    return "target", events
