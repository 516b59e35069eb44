"""``lightning validate`` and ``lightning test``."""

import argparse
from pathlib import Path
from pickle import UnpicklingError

import torch

from datamodules.errors import InputError, require
from rumorsift.console import say
from rumorsift.loop.run import Run
from rumorsift.settings import Settings
from rumorsift.store.identity import Identity
from rumorsift.store.ledger import LEDGER


def validate(arguments: list[str]) -> None:
    """Score the validation posts or, where there are none, the pool posts that were never labelled."""
    run, labelled = _trained(arguments, "validate")
    ids = run.data.split.validation or [id_ for id_ in run.data.split.pool if id_ not in labelled]
    require(ids, "Every pool post was labelled, and data.validation held none out: there is nothing to validate on")
    kind = "validation posts" if run.data.split.validation else "pool posts that were never labelled"
    say(f"Scoring the {len(ids)} {kind}.")
    batches = run.data.batches(ids, run.model.scoring_batch_size, run.hidden_labels | run.data.given_labels)
    run.trainers.for_scoring(run.folder.path).validate(run.model, batches)


def test(arguments: list[str]) -> None:
    """Score the test posts."""
    run, _ = _trained(arguments, "test")
    batches = run.data.batches(run.data.split.test, run.model.scoring_batch_size, run.hidden_labels)
    run.trainers.for_scoring(run.folder.path).test(run.model, batches)


def _completed(arguments: list[str]) -> list[str]:
    """Let a run be named by its folder alone, or by the config in it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", type=Path, action="append", default=[])
    parser.add_argument("--run_dir", type=Path)
    given, _ = parser.parse_known_args(arguments)
    if given.run_dir and not given.config:
        require((given.run_dir / LEDGER).exists(), f"There is no run in {given.run_dir}")
        return [f"--config={given.run_dir / 'config.yaml'}", *arguments]
    if given.config and given.config[0].name == "config.yaml" and given.config[0].with_name(LEDGER).exists():
        return [f"--run_dir={given.config[0].parent}", *arguments]
    return arguments


def _trained(arguments: list[str], command: str) -> tuple[Run, dict[str, str]]:
    """Return the run with its trained weights in place, and its labels."""
    run = Run(Settings([*_completed(arguments), "--trainer.devices=1", "--trainer.num_nodes=1"], command))
    require(run.data.split.test, "This table has no test posts, as it lacks labels: its report has the estimates")
    with run.folder.reading() as ledger:
        weights = run.folder.latest_weights(ledger)
        run.identity.require_same(Identity(**ledger["identity"]), run.folder.path)
        labels = ledger.labels()
    if checkpoint := run.settings.config.ckpt_path:
        try:
            weights = torch.load(Path(checkpoint), map_location="cpu", weights_only=True)["state_dict"]
        except (UnpicklingError, RuntimeError, KeyError, EOFError) as error:
            raise InputError(f"{checkpoint} is not a Lightning checkpoint") from error
    run.restore(weights)
    return run, labels
