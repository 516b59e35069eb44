"""A model's way to and from its saved form."""

from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from lightning_modules import PostClassifier
from lightning_modules.closed_form import ClosedForm
from lightning_modules.settings import require_known_recipes
from rumorsift.describing.class_names import class_name, unimported_modules
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.model import DESCRIPTION, SavedModel


def weights_of(model: PostClassifier) -> bytes:
    """Return a model's weights as safetensors."""
    state = model.state_dict()
    return safetensors.torch.save({name: state[name].detach().cpu().contiguous().clone() for name in state})


def load_weights(model: PostClassifier, weights: bytes | dict[str, Tensor]) -> None:
    """Give a built model its weights, all of them, as safetensors or as a state."""
    model.weight_changes += 1
    try:
        if isinstance(weights, bytes):
            weights = safetensors.torch.load(weights)
        model.load_state_dict(weights)
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"The saved weights are not those of this {type(model).__name__}") from error


def description_of(model: PostClassifier, settings: dict[str, Any], one_class: bool = False) -> SavedModel:
    """Return how to build a fitted model again, given its part of the config."""
    arguments = settings.get("init_args", {})
    return SavedModel(
        settings["class_path"],
        model.task,
        arguments,
        one_class,
        base_settings=model.base_settings,
        arithmetic=model.arithmetic,
    )


def make_model(folder: Path, saved: SavedModel) -> PostClassifier:
    """Make a folder's model, without its layers. The description can name only a class that is already imported."""
    name = saved.class_path
    known = {class_name(kind): kind for kind in _subclasses(PostClassifier)}
    require(name in known, f"{folder} holds a {name}: import that class first, or give its module as --import")
    modules = unimported_modules(saved.init_args)
    if modules:
        raise InputError(f"{folder} needs {modules[0]}: import it first, or give --import {modules[0]}")
    try:
        model = known[name](**saved.init_args)
    except TypeError as error:
        raise InputError(f"{folder / DESCRIPTION} has settings that {name} does not take") from error
    model.adopt(saved.base_settings)
    model.read_files(folder)
    require_known_recipes(model)
    for setting, exact in model.exact_settings.items():
        recorded = saved.init_args.get(setting, exact)
        require(recorded == exact, f"The encoder has changed since the model in {folder} was trained")
    return model


def build_model(folder: Path, saved: SavedModel) -> PostClassifier:
    """Make a folder's model with its layers, ready for its weights."""
    require(not saved.one_class, f"The model in {folder} has seen only one class: label another first")
    model = make_model(folder, saved)
    model.arithmetic = saved.arithmetic
    model.build(saved.task)
    model.is_pretrained = True
    model.is_loaded = True
    return model


def is_closed_form(name: str | None) -> bool:
    """Return whether an imported class of that name fits in one step, whatever its Trainer's limits are."""
    return name in [class_name(kind) for kind in _subclasses(ClosedForm)]


def _subclasses(base: Any) -> list[type[PostClassifier]]:
    return [kind for child in base.__subclasses__() for kind in (child, *_subclasses(child))]
