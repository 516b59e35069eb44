"""Logging to Weights & Biases, on request."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import Logger, WandbLogger

from lightning_modules.internals import uploads_checkpoints
from rumorsift.console import one_line, say, say_once
from rumorsift.exporting.export import export_model
from rumorsift.reports.dashboard import COMPARISON, save_dashboard
from rumorsift.reports.model_logs import STEP, logged_rows
from rumorsift.reports.results import has_finished, identity_with_trainer
from rumorsift.reports.wandb_names import given_rates, names_of
from rumorsift.reports.wandb_report import report_values
from rumorsift.reports.wandb_values import last_round_charts, queried_posts, round_rows
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.facts import Logged
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened, short_hash
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up, working_copy
from rumorsift_core.run.run import Run

NEEDS_A_PROJECT = "The wandb settings need a wandb.project"
ON_THE_SERVER = "A dashboard is saved on W&B's server"
ROUNDS = ""
"""The part of a run that the ledger notes under the project's bare name."""
PARTS = (ROUNDS, "/posts", "/predictions", "/model")
PUBLIC_CORPORA = ("Demo", "FakeNewsNet", "PHEME", "Telegram")
SENDING_LATER = (
    "Its records stay in each run folder's wandb/. To send them, run 'wandb login' and then "
    "'lightning report FOLDER --wandb.project NAME'."
)


class WeightsAndBiases:
    """One W&B run for each experiment, grouped by its arm, with the number of labels as its x axis.

    Args:
        project: The project to log to. With none, W&B is never started.
        entity: The user or team that owns it.
        offline: Whether to keep the record on disk, for 'wandb sync' to send later.
        log_posts: Whether to log the text of the queried posts too.
        log_predictions: Whether to log the test posts' ids, labels and scores as an artifact.
        log_model: Whether to log the export of the latest model, which holds no post, as an artifact.
    """

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        offline: bool = False,
        log_posts: bool = False,
        log_predictions: bool = False,
        log_model: bool = False,
    ) -> None:
        self.project = project
        self.entity = entity
        self.offline = offline
        extras = {"posts": log_posts, "predictions": log_predictions, "model": log_model}
        self.extras = [name for name, is_asked in extras.items() if is_asked]
        if entity or offline or self.extras:
            require(project, NEEDS_A_PROJECT)

    @property
    def _asked_mode(self) -> str:
        if self.offline:
            return "offline"
        return os.environ.get("WANDB_MODE", "online")

    @cached_property
    def mode(self) -> Any:
        """W&B's mode: the one that was asked for, or offline where there is no key."""
        with _as_input_error("could not start"):
            if self._asked_mode == "online" and not _has_key():
                return "offline"
        if self._asked_mode == "offline":
            say_once(f"W&B is offline. {SENDING_LATER}")
        return self._asked_mode

    @contextmanager
    def logging(self, folder: RunFolder, loggers: Sequence[Logger] = ()) -> Iterator[Callable[[], None]]:
        """Yield a function that sends a run's new rounds to the project. End any W&B run of the ``loggers`` after."""
        with ExitStack() as runs:
            for logger in loggers:
                if isinstance(logger, WandbLogger):
                    _refuse_private_checkpoints(logger, folder)
                    run = runs.enter_context(logger.experiment)
                    _plot_against_labels(run)
            if not self.project:
                yield lambda: None
                return
            ledger = runs.enter_context(closing(Run(folder))).ledger
            recorder = _Recorder(self, folder, ledger, folder.path, runs)
            recorder.send_rounds()
            yield recorder.send_rounds
            recorder.finish()

    def log_finished(self, path: Path, spare_folder: Path = Path()) -> None:
        """Send whatever the project has not had of a run. If that is read-only, W&B's files go in ``spare_folder``."""
        folder = RunFolder(path)
        if not folder.is_writable:
            self._log_read_only(folder, spare_folder)
        elif folder.is_in_use:
            say(f"{path} is in use by another process, so it is not sent to W&B.")
        else:
            with self.logging(folder):
                pass

    def _log_read_only(self, folder: RunFolder, spare_folder: Path) -> None:
        say(f"{folder.path} is read-only, so it cannot note what W&B has had of it. Another report may send it again.")
        with working_copy(folder) as copy, closing(Run(copy)) as run, ExitStack() as runs:
            recorder = _Recorder(self, folder, run.ledger, spare_folder, runs)
            recorder.send_rounds()
            recorder.finish()

    def log_comparison(self, name: str, folder: Path, frames: dict[str, pd.DataFrame]) -> None:
        """Log a report's tables and curves, as a separate run."""
        with self.start(folder, name=f"{name}: comparison", job_type=COMPARISON) as run:
            run.log(report_values(frames))

    def check_dashboard(self) -> None:
        """Refuse settings with which no dashboard can be saved."""
        require(self.project, NEEDS_A_PROJECT)
        require(self._asked_mode == "online", f"{ON_THE_SERVER}: leave wandb.offline and WANDB_MODE out")

    def save_dashboard(self) -> str:
        """Save a view of the project on W&B's server, and return its address."""
        import wandb

        assert self.project
        # W&B's workspaces library reaches the server in any mode.
        require(self.mode == "online", f"{ON_THE_SERVER}, but W&B has no key or is set to work offline")
        with _as_input_error("could not save the dashboard"):
            entity: Any = self.entity
            if not entity:
                api = wandb.Api()
                entity = api.settings["entity"] or api.default_entity
            require(entity, "A dashboard needs a wandb.entity")
            return save_dashboard(entity, self.project)

    def start(self, folder: Path, **arguments: Any) -> Any:
        """Return a new W&B run, whose files go in that folder."""
        import wandb

        # The host's name, the terminal's text, the command line, the code and the packages were not asked for.
        private = wandb.Settings(
            host=os.environ.get("WANDB_HOST", ""),
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_save_requirements=False,
            reinit="create_new",  # or it would be handed the run of a user's own WandbLogger, with W&B's defaults
        )
        folder = folder.absolute()  # W&B's service outlives a run, and keeps the working folder that it began in
        with _as_input_error("could not start"):
            return wandb.init(self.entity, self.project, folder, mode=self.mode, settings=private, **arguments)


class _Recorder:
    """Sends what a project has not had of one run, in the W&B run that had the rest.

    Args:
        wandb: The project and its settings.
        folder: The run's.
        ledger: The run's or a copy of it, which notes what has been sent.
        home: Where W&B keeps its files.
        runs: What ends the W&B run.
    """

    def __init__(self, wandb: WeightsAndBiases, folder: RunFolder, ledger: Ledger, home: Path, runs: ExitStack) -> None:
        self._wandb = wandb
        self._folder = folder
        self._ledger = ledger
        self._home = home
        self._runs = runs
        self._project = f"{wandb.entity or ''}/{wandb.project}"
        rates = given_rates(ledger)
        if rates:  # other rates price every round anew, and W&B cannot change those that it has had
            self._project += f" at {short_hash(rates)}"
        self._plotted = {STEP}

    def send_rounds(self) -> None:
        if not self._is_behind(ROUNDS):
            return
        sent = self._sent(ROUNDS)
        rows = list(round_rows(self._ledger))[sent:]
        if has_finished(self._ledger):
            rows[-1] |= last_round_charts(self._ledger)
        for number, row in enumerate(rows, sent):
            self._send_model_logs(number)
            self._run.log(row)
        self._mark(ROUNDS)

    def finish(self) -> None:
        """Send what follows the rounds."""
        self._send_extras()
        self._retire_records()

    def _send_model_logs(self, number: int) -> None:
        for row in logged_rows(self._folder, number):
            for name in sorted(row.keys() - self._plotted):
                self._plotted.add(name)
                if "*" not in name:  # which W&B would take for a pattern
                    self._run.define_metric(name, step_metric=STEP)
            self._run.log(row)

    def _send_extras(self) -> None:
        for name in self._wandb.extras:
            part = f"/{name}"
            if not self._is_behind(part):
                continue
            was_sent = self._send_extra(name)
            if was_sent:
                self._mark(part)

    def _send_extra(self, name: str) -> bool:
        """Send the posts, the predictions or the model. Return whether it could be sent."""
        if name == "posts":
            self._run.log({"queried_posts": queried_posts(self._ledger)})
            return True
        if name == "model":
            return self._send_model()
        path = self._folder.path / "predictions.csv"
        if not path.exists():
            say(f"{self._folder.path} has no {path.name} for W&B.")
            return False
        self._run.log_artifact(path, f"{name}-{self._id}", name)
        return True

    def _send_model(self) -> bool:
        with TemporaryDirectory() as exported:
            try:
                export_model(self._folder.path, exported)
            except InputError as error:
                say(f"The model in {self._folder.path} is not sent to W&B: {one_line(error)}")
                return False
            self._run.log_artifact(exported, f"model-{self._id}", "model")  # which takes a copy
        return True

    def _retire_records(self) -> None:
        """Have 'wandb sync' skip the offline records, if the server has now had all that they hold."""
        if self._wandb.mode != "online":
            return
        if all(self._sent(part) >= self._noted(part, "offline") for part in PARTS):
            for record in self._offline_records():
                _mark_of_sync(record).touch()

    @cached_property
    def _id(self) -> str:
        logged = self._ledger.logged.get(self._project)
        if not logged:
            logged = Logged(uuid.uuid4().hex[:16], 0)
        self._ledger.logged |= {self._project: logged}
        return logged.id

    @cached_property
    def _run(self) -> Any:
        identity = identity_with_trainer(self._ledger)
        run = self._wandb.start(
            self._home,
            id=self._id,
            resume="allow",
            config=identity.settings | given_rates(self._ledger),
            **names_of(self._ledger),
        )
        _plot_against_labels(self._runs.enter_context(run))
        return run

    def _offline_records(self) -> list[Path]:
        """Return the W&B run's records on disk, the earliest first."""
        logged = self._ledger.logged.get(self._project)
        if not logged:
            return []
        return sorted(self._home.glob(f"wandb/offline-run-*/run-{logged.id}.wandb"))

    def _key(self, part: str, where: str) -> str:
        """Return the ledger's key for a part that went ``where``: in one of W&B's modes, or into one record."""
        if where == "online":
            return self._project + part
        return f"{self._project}{part} ({where})"

    def _noted(self, part: str, where: str) -> int:
        """Return how many rounds of a part the ledger says went there."""
        logged = self._ledger.logged.get(self._key(part, where))
        if not logged:
            return 0
        return logged.rounds

    def _sent(self, part: str) -> int:
        """Return how many rounds of a part need no sending. What is on disk is owed to the server until synced."""
        records = self._offline_records()
        synced = list(takewhile(lambda record: _mark_of_sync(record).exists(), records))
        places = ["online", self._wandb.mode]
        places += [record.parent.name for record in synced]
        if records and synced == records:
            places.append("offline")
        return max(self._noted(part, where) for where in places)

    def _is_behind(self, part: str) -> bool:
        return self._sent(part) < self._ledger.rounds.count()

    def _mark(self, part: str) -> None:
        sent = Logged(self._id, self._ledger.rounds.count())
        places = [self._wandb.mode]
        if self._wandb.mode == "offline":
            places.append(Path(self._run.settings.sync_dir).name)
        self._ledger.logged |= {self._key(part, where): sent for where in places}


def _mark_of_sync(record: Path) -> Path:
    """Return the file that 'wandb sync' leaves beside a record that it has sent, and by which it skips one."""
    return record.with_name(f"{record.name}.synced")


def _refuse_private_checkpoints(logger: WandbLogger, folder: RunFolder) -> None:
    if uploads_checkpoints(logger) and not look_up(folder, _has_public_posts):
        raise InputError(
            "A checkpoint gives away the words of your posts, so it is not sent to W&B: "
            "leave the logger's log_model out"
        )


def _has_public_posts(ledger: Ledger) -> bool:
    """Return whether a run read only a published corpus. Given a path, even its class may have read a user's posts."""
    config = flattened(ledger.config)
    return config.get("data") in PUBLIC_CORPORA and not config.get("data.path")


@contextmanager
def _as_input_error(failure: str) -> Iterator[None]:
    import wandb

    try:
        yield
    except wandb.Error as error:
        raise InputError(f"W&B {failure}: {error}") from error


@cache
def _has_key() -> bool:
    import wandb

    if wandb.login(prompt=False, verify=False):
        return True
    say(f"W&B has no key, so it logs offline. {SENDING_LATER}")
    return False


def _plot_against_labels(run: Any) -> None:
    run.define_metric("labels")
    for group in ("round", "spent"):
        run.define_metric(f"{group}/*", step_metric="labels")
