"""Logging to Weights & Biases, on request."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import Logger, WandbLogger

from datamodules.errors import InputError, require
from rumorsift.console import as_metrics, say
from rumorsift.store.facts import Logged
from rumorsift.store.folder import RunFolder
from rumorsift.store.ledger import Ledger


class WeightsAndBiases:
    """One W&B run for each experiment, grouped by strategy, with the number of labels as its x axis.

    Args:
        project: The project to log to. With none, W&B is never started.
        entity: The user or team that owns it.
        offline: Whether to keep the record on disk, for 'wandb sync' to send later.
        log_posts: Whether to log the text of the queried posts too.
    """

    def __init__(
        self, project: str | None = None, entity: str | None = None, offline: bool = False, log_posts: bool = False
    ) -> None:
        require(project or not (entity or offline or log_posts), "The wandb settings need a wandb.project")
        self.project, self.entity, self.offline, self.log_posts = project, entity, offline, log_posts

    @contextmanager
    def logging(self, folder: RunFolder, loggers: Sequence[Logger]) -> Iterator[Callable[[], None]]:
        """Yield a function that sends a run's new rounds to the project. End any W&B run of the ``loggers`` after."""
        with ExitStack() as runs:
            for logger in loggers:
                if isinstance(logger, WandbLogger):
                    _plot_against_labels(runs.enter_context(logger.experiment))
            record = self._recorder(runs.enter_context(folder.reading()), runs) if self.project else lambda: None
            record()
            yield record

    def log_comparison(self, name: str, folder: Path, summary: pd.DataFrame, curves: pd.DataFrame) -> None:
        """Log a sweep's table, and a chart of its learning curves for each data set, as a run of their own."""
        import wandb

        with self._start(folder, name=f"{name}: comparison", job_type="comparison") as run:
            logged = {"comparison": wandb.Table(dataframe=summary)}
            for number, (data, rows) in enumerate(curves.groupby("data", sort=False), start=1):
                arms = dict(list(rows.groupby("strategy", sort=False)))
                logged[f"curves/{number}"] = wandb.plot.line_series(
                    xs=[arm["labels"].tolist() for arm in arms.values()],
                    ys=[arm["accuracy"].tolist() for arm in arms.values()],
                    keys=list(arms),
                    title=f"Accuracy: {data}",
                    xname="labels",
                )
            run.log(logged)

    def _recorder(self, ledger: Ledger, runs: ExitStack) -> Callable[[], None]:
        """Return a function that logs the rounds that this project has not had, in the run that had the others."""
        import wandb

        project, folder, opened = f"{self.entity or ''}/{self.project}", ledger.path.parent, list[Any]()

        def record() -> None:
            sent = ledger.logged.get(project) or Logged(uuid.uuid4().hex[:16], 0)
            if not (rounds := ledger.rounds(sent.rounds)):
                return
            if not opened:
                identity, data = ledger.identity, ledger.data
                assert identity and data
                ledger.logged |= {project: sent}
                about = {"name": folder.name, "group": identity.settings["active.strategy"], "job_type": data.name[:64]}
                run = self._start(folder, id=sent.id, resume="allow", config=identity.settings, **about)
                opened.append(runs.enter_context(run))
                _plot_against_labels(run)
                if self.log_posts:
                    runs.callback(log_posts)
            for row in rounds:
                opened[0].log(as_metrics(row))
            ledger.logged |= {project: Logged(sent.id, sent.rounds + len(rounds))}

        def log_posts() -> None:
            queried = ledger.queried()
            texts = {post.id: post.text for post in ledger.posts.find("id", (id_ for _, id_, _ in queried))}
            posts = [[number, id_, label, texts.get(id_)] for number, id_, label in queried]
            opened[0].log({"queried_posts": wandb.Table(["round", "id", "label", "text"], posts)})

        return record

    def _start(self, folder: Path, **arguments: Any) -> Any:
        import wandb

        mode: Any = "offline" if self.offline else os.environ.get("WANDB_MODE", "online")
        # The terminal's text, the command line, the code and the list of packages were not asked for.
        private = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_save_requirements=False,
        )
        try:
            mode = "offline" if mode == "online" and not _has_key() else mode
            return wandb.init(self.entity, self.project, folder, mode=mode, settings=private, **arguments)
        except wandb.Error as error:
            raise InputError(f"W&B could not start: {error}") from error


@cache
def _has_key() -> bool:
    import wandb

    if not (found := wandb.login(prompt=False, verify=False)):
        say("W&B has no key, so it logs offline. Send the record later with 'wandb login' and 'wandb sync'.")
    return bool(found)


def _plot_against_labels(run: Any) -> None:
    run.define_metric("labels")
    run.define_metric("round/*", step_metric="labels")
