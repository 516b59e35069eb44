"""A run's saved model and scores, which a kill may have left half published, or which may have been lost."""

import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from datamodules.corpora import Table
from rumorsift.describing.description import Description
from rumorsift.energy import Energy
from rumorsift.learner.cycle import Cycle, Options
from rumorsift.learner.fitter import Fitter
from rumorsift.learner.round import LIMITS
from rumorsift.learner.saved import make_model
from rumorsift_core.errors import LostFileError
from rumorsift_core.run.folder import InUseError, RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.model import SavedModel
from rumorsift_core.run.opening import look_up, read_model
from rumorsift_core.run.questions import Asking
from rumorsift_core.run.run import Run
from strategies import Random

log = logging.getLogger(__name__)


def saved_model(folder: RunFolder, home: Path) -> tuple[SavedModel, bytes]:
    """Return the description and the weights in ``home``, which is the model of any run in ``folder``."""
    can_mend = folder.has_ledger and folder.is_writable
    if can_mend and folder.all_staged():
        with suppress(InUseError):  # its writer is still at work, and will finish the round itself
            Run(folder).close()
    try:
        return read_model(home)
    except LostFileError as error:
        if not look_up(folder, lambda ledger: ledger.model):
            raise
        if not can_mend:
            raise LostFileError(f"{error}, and the run is read-only: make it again in a copy") from error
        make_again(folder, error)
    return read_model(home)


def make_again(folder: RunFolder, loss: LostFileError, needs_scores: bool = False) -> None:
    """Write a run's files from its ledger, and repeat the last round if its weights or the needed scores are gone."""
    with folder.locked(), closing(Run(folder)) as run:
        saved = run.ledger.model
        if saved is None:
            raise loss
        if run.files.has_weights() and (not needs_scores or run.files.has_scores()):
            run.files.publish()
            return
        if run.ledger.is_benchmark:  # its folder has neither the source nor the test posts
            raise LostFileError(f"{loss}: to make it again, fit with the same settings") from loss
        log.warning(f"{loss}, so the model is fitted again on the folder's labels.")
        fit_again(run, saved)


def fit_again(run: Run, saved: SavedModel) -> None:
    """Repeat the last round, on the labels that the folder has now."""
    folder = run.folder
    config = run.ledger.config
    data = Table(language=saved.task.language)
    data.seed = config["seed_everything"]
    data.follows_seed = False
    description = Description(config | {"model": {"class_path": saved.class_path, "init_args": saved.init_args}}, {})
    options = Options(folder, Asking(), Energy(track=False), lambda: description, log.info, False, False)
    cycle = Cycle(make_model(folder.model, saved), data, Random(), options)
    with closing(cycle.run):
        cycle.is_recorded = True  # the run's own settings stay
        Fitter(cycle, _last_limits(run.ledger)).fit(is_repeat=True)
    if saved.stand_in:  # which only the page knows, so the repeat did not record it
        run.ledger.model = saved
        run.files.publish()


def _last_limits(ledger: Ledger) -> dict[str, Any]:
    """Return the ``LIMITS`` of the last round's Trainer, as far as the run has recorded them."""
    configured = {name: value for name, value in ledger.config.get("trainer", {}).items() if name in LIMITS}
    return ledger.rounds.last().get("limits", configured)
