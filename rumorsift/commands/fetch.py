"""``lightning fetch``."""

import argparse
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
import yaml
from huggingface_hub import constants

from datamodules.batches import Featurizer
from datamodules.features.encoder import FrozenEncoder
from datamodules.features.pretrained import describe, load_layers, load_tokenizer
from datamodules.storage import data_folder
from datamodules.tables import read_text
from lightning_modules import Task
from rumorsift import console
from rumorsift.grid import read_grid
from rumorsift.loop.setup import localised_model
from rumorsift.settings import Settings
from rumorsift.streaming.stream import Stream


def fetch(arguments: list[str]) -> None:
    """Download the corpora, lexicons and encoders of a config or a sweep file. It takes that file's options too."""
    parser = argparse.ArgumentParser(prog="lightning fetch", description=fetch.__doc__, allow_abbrev=False)
    parser.add_argument("-c", "--config", type=Path, required=True, action="append", help="a config or a sweep file")
    options, overrides = parser.parse_known_args(arguments)
    path, *more = options.config
    overrides = [*(f"--config={config}" for config in more), *overrides]
    keys: tuple[str, ...] = ()
    whole = [f"--config={path}", *overrides]
    with suppress(yaml.YAMLError, TypeError):  # the file's own reader will say what is wrong
        keys = tuple(yaml.safe_load(read_text(path)))
    if "stream" in keys:
        _exercise(encoder.frozen for encoder in Stream(whole).encoders)
    else:
        _fetch_runs([cell.arguments for cell in read_grid(path, overrides)] if "grid" in keys else [whole])
    console.say(f"Everything is in {data_folder()} and {constants.HF_HUB_CACHE}, which the nodes must be able to read.")


def _fetch_runs(runs: Iterable[Sequence[str]]) -> None:
    distinct = {(repr(own.config.data), repr(own.config.model)): own for own in map(Settings, runs)}
    featurizers: list[Featurizer] = []
    for settings in distinct.values():
        data = settings.build("data")
        model, _ = localised_model(settings, data.language)
        data.read(model.uses_source)
        model.task = Task(list(data.classes), data.positive, [], language=data.language)
        featurizers += [featurizer for featurizer in model.featurizers if featurizer not in featurizers]
    _exercise(featurizers)


def _exercise(featurizers: Iterable[Featurizer]) -> None:
    """Have each load whatever it will need."""
    cpu = torch.device("cpu")
    for featurizer in featurizers:
        if isinstance(featurizer, FrozenEncoder):
            load_tokenizer(featurizer.name, featurizer.version)
            load_layers(featurizer.name, featurizer.version, None, describe(featurizer.name, featurizer.version)[1])
        else:
            featurizer(["A post."], cpu)
