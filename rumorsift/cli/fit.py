"""``lightning fit``."""

from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from rumorsift.console import say


def fit(arguments: list[str]) -> None:
    """Run or resume one experiment."""
    settings = Settings(arguments)
    experiment = Experiment(settings)
    experiment.fit(with_map=settings.config.tsne)
    if experiment.folder.report.exists() and not experiment.trainers.is_trial:
        say(f"Report: {experiment.folder.report}")
