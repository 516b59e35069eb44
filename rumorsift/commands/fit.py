"""``lightning fit``."""

from rumorsift.console import say
from rumorsift.loop.run import Run
from rumorsift.reports.tsne import map_queries
from rumorsift.settings import Settings


def fit(arguments: list[str]) -> None:
    """Run or resume one experiment."""
    run = Run(Settings(arguments))
    run.fit(map_queries)
    if run.folder.report.exists():
        say(f"Report: {run.folder.report}")
