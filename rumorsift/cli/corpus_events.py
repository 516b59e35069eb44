"""The events that a sweep goes over, where its file does not list them."""

from collections.abc import Sequence
from typing import get_args

from datamodules.base import PostsDataModule
from datamodules.corpora import FakeNewsNet, Table
from datamodules.corpora.fakenewsnet import Site
from rumorsift.cli.settings import Settings
from rumorsift_core.errors import require
from rumorsift_core.posts import one_spelling


class CorpusEvents:
    """Finds the events of a run's corpus, and reads each corpus once."""

    def __init__(self) -> None:
        self._known: dict[str, list[dict[str, str]]] = {}

    def of(self, arguments: Sequence[str]) -> list[dict[str, str]]:
        """Return, for each event, the setting that makes it the target of a run with these arguments."""
        settings = Settings(arguments)
        key = repr(settings.config.data)
        if key not in self._known:
            self._known[key] = _targets(settings.build("data"))
        return self._known[key]


def _targets(data: PostsDataModule) -> list[dict[str, str]]:
    if isinstance(data, FakeNewsNet):
        return [{"data.site": site} for site in get_args(Site)]
    if isinstance(data, Table):
        require(data.table.has_posts, "Name the table of posts as --data.path")
    require("target" in data.settings, f"data.target cannot be all, because {data.title} has no events")
    names = one_spelling(data.history().posts["domain"])
    events = sorted(set(names) - {""})
    require(events, f"data.target is all, but {data.title} has no column of events: name it as data.domain")
    return [{"data.target": event} for event in events]
