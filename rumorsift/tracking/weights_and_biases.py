"""Logging to Weights & Biases, on request."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import Logger, WandbLogger

from datamodules.errors import InputError, require
from rumorsift.console import say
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
    def logging(
        self, ledger: Ledger, folder: Path, texts: pd.Series, loggers: Sequence[Logger]
    ) -> Iterator[Callable[[], None]]:
        """Yield a function that sends each new round to W&B and to the Trainer's ``loggers``."""
        first = ledger.round_count()
        with ExitStack() as runs:
            sinks = [_logger_sink(logger, runs) for logger in loggers]
            record = self._recorder(ledger, folder, texts, runs) if self.project else lambda: None

            def log_rounds() -> None:
                nonlocal first
                for row in ledger.rounds(first):
                    first += 1
                    for sink in sinks:
                        sink(_metrics(row))
                record()

            record()
            yield log_rounds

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

    def _recorder(self, ledger: Ledger, folder: Path, texts: pd.Series, runs: ExitStack) -> Callable[[], None]:
        """Return a function that logs the rounds that this project has not had, in the run that had the others."""
        import wandb

        fact = f"wandb:{self.entity or ''}/{self.project}"
        sent = ledger[fact] or {"id": uuid.uuid4().hex[:16], "rounds": 0}
        settings = ledger["identity"]["settings"]
        opened: list[Any] = []

        def record() -> None:
            if not (rounds := ledger.rounds(sent["rounds"])):
                return
            if not opened:
                ledger.update(**{fact: sent})
                about = {
                    "name": folder.name,
                    "group": settings["active.strategy"],
                    "job_type": ledger["data"]["name"][:64],
                }
                opened.append(
                    runs.enter_context(self._start(folder, id=sent["id"], resume="allow", config=settings, **about))
                )
                _plot_against_labels(opened[0])
                if self.log_posts:
                    runs.callback(log_posts)
            for row in rounds:
                opened[0].log(_metrics(row))
            sent["rounds"] += len(rounds)
            ledger.update(**{fact: sent})

        def log_posts() -> None:
            posts = [[number, id_, label, texts.get(id_)] for number, id_, label in ledger.queried()]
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


def _logger_sink(logger: Logger, runs: ExitStack) -> Callable[[Mapping[str, float]], None]:
    if isinstance(logger, WandbLogger):
        run = runs.enter_context(logger.experiment)
        _plot_against_labels(run)
        return lambda metrics: run.log(metrics)

    def log(metrics: Mapping[str, float]) -> None:
        logger.log_metrics(dict(metrics), step=int(metrics["labels"]))
        logger.save()

    return log


def _plot_against_labels(run: Any) -> None:
    run.define_metric("labels")
    run.define_metric("round/*", step_metric="labels")


def _metrics(row: Mapping[str, Any]) -> dict[str, float]:
    figures = {
        f"round/{name}": value for name, value in row.items() if isinstance(value, int | float) and name != "labels"
    }
    return figures | {"labels": row["labels"]}
