"""A model on disk: its weights as safetensors, and JSON that says how to build it."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import TypeAdapter
from torch import Tensor

from lightning_modules import PostClassifier
from lightning_modules.saved_weights import in_current_layout
from rumorsift.store.class_names import class_name, class_paths
from rumorsift.store.facts import SavedModel
from rumorsift.store.migrations import FORMAT_VERSION
from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import replacing

WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


def save_weights(model: PostClassifier, path: Path) -> None:
    """Replace ``path`` in one step."""
    weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(weights))


def read_weights(path: Path) -> dict[str, Tensor]:
    """Return the tensors in a safetensors file."""
    try:
        return safetensors.torch.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged") from error


def load_weights(model: PostClassifier, weights: Mapping[str, Tensor]) -> None:
    """Give a built model its weights, all of them."""
    try:
        model.load_state_dict(in_current_layout(weights, model.hparams))
    except RuntimeError as error:
        raise InputError(f"The saved weights are not those of this {type(model).__name__}") from error


def describe_model(folder: Path, saved: SavedModel) -> None:
    """Write the model's class, settings and task beside its weights."""
    with replacing(folder / DESCRIPTION) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION, **asdict(saved)}, indent=2) + "\n")


def read_description(folder: Path) -> SavedModel:
    """Return what ``describe_model`` wrote."""
    require((folder / DESCRIPTION).exists() and (folder / WEIGHTS).exists(), f"{folder} holds no trained model")
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if saved["format"] <= FORMAT_VERSION:
            return TypeAdapter(SavedModel).validate_python(saved)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged") from error
    raise InputError(f"{folder} was written by a later rumorsift: upgrade to open it")


def build_model(folder: Path, saved: SavedModel) -> PostClassifier:
    """Build a folder's model, without its weights. The file can name only a class that is already imported."""
    require(not saved.one_class, f"The model in {folder} has seen only one class: label another first")
    name, settings = saved.class_path, saved.init_args
    known = {class_name(kind): kind for kind in _kinds(PostClassifier)}
    require(name in known, f"{folder} holds a {name}: import that class first, or give predict its module as --import")
    for path in class_paths(settings):
        module = path.rpartition(".")[0]
        require(
            module in sys.modules or module.partition(".")[0] in ("sklearn", "xgboost"),
            f"{folder} needs {module}: import it first, or give predict --import {module}",
        )
    try:
        model = known[name](**settings)
    except TypeError as error:
        raise InputError(f"{folder / DESCRIPTION} has settings that {name} does not take") from error
    model.pin(**{**model.first_recipe, **saved.recipe})
    for setting, exact in model.exact_settings.items():
        require(
            settings.get(setting, exact) == exact, f"The encoder has changed since the model in {folder} was trained"
        )
    model.arithmetic = saved.arithmetic
    model.build(saved.task)
    model.is_pretrained = model.is_loaded = True
    return model


def _kinds(base: Any) -> list[type[PostClassifier]]:
    return [kind for child in base.__subclasses__() for kind in (child, *_kinds(child))]
