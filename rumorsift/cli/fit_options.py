"""The options of ``fit``, as far as they can be read without Lightning. ``Settings`` reads the rest."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonargparse
import yaml
from pydantic import TypeAdapter, ValidationError

from rumorsift.console import one_line
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import Name
from rumorsift_core.run.table import COLUMN_SETTINGS
from rumorsift_core.splits import SplitName

TABLE_TYPES: dict[str, Any] = {
    **dict.fromkeys(("path", "test_path", "source"), str | list[str] | None),
    **dict.fromkeys(COLUMN_SETTINGS, str | int | None),
    **dict.fromkeys(("sheet", "target", "language", "encoding"), str | None),
    "classes": list[Name] | str | None,
    "positive": Name | None,
    "split": SplitName,
    "test": float,
    "validation": float,
}
"""The arguments of the DataModule ``Table``."""
TYPES: dict[str, Any] = {
    **{f"data.{name}": kind for name, kind in TABLE_TYPES.items()},
    "data": str,
    "run_dir": str | None,
    "seed_everything": int | bool,
    "active.audit": float,
    "active.settle": float | None,
    "model.encoder": str | None,
    "model.use_source": bool,
}
"""The settings whose values are read here."""
OPEN_GROUPS = ("data", "model", "trainer", "optimizer", "lr_scheduler", "active.strategy", "active.oracle")
"""Which settings these have depends on a class, which only ``Settings`` imports."""
OTHER_NAMES = (
    "config",
    "print_config",
    "seed_everything",
    "run_dir",
    "tsne",
    "active",
    "active.initial",
    "active.step",
    "active.budget",
    "active.audit",
    "active.settle",
    "energy",
    "energy.track",
    "energy.carbon_intensity",
    "wandb",
    "wandb.project",
    "wandb.entity",
    "wandb.offline",
    "wandb.log_posts",
    "wandb.log_predictions",
    "wandb.log_model",
)
PARTS = ("config", "data", "model", "active", "energy", "wandb")
"""These may be given as a file, or as YAML on the command line."""
LISTS = ("data.path", "data.test_path", "data.source", "data.classes")
NULL = ("null", "Null", "NULL", "~")


def is_setting(name: str) -> bool:
    """Return whether ``fit`` may have a setting of that dotted name."""
    return name in OTHER_NAMES or any(f"{name}.".startswith(f"{group}.") for group in OPEN_GROUPS)


def full_name(name: str) -> str | None:
    """Return the setting that an option names or abbreviates, if there is one."""
    if is_setting(name):
        return name
    candidates = [other for other in (*OTHER_NAMES, *OPEN_GROUPS) if other.startswith(name)]
    if len(candidates) != 1:
        return None
    return candidates[0]


class FitOptions:
    """Takes options in their order, so that a later one wins.

    Attributes:
        arguments: The same options, for ``Settings``. Another process can read them again.
        values: Those of the ``TYPES`` that were given, by their dotted names.
        names: The dotted names of all the settings that were given.
    """

    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.values: dict[str, Any] = {}
        self.names: set[str] = set()

    def add(self, name: str, text: str | None) -> None:
        """Take the option ``--name``, with its value if it has one."""
        if text is None:
            is_flag = name == "print_config" or name.endswith(".help")
            require(is_flag, f"argument --{name}: expected one argument")
            self.arguments.append(f"--{name}")
            self.names.add(name)
            return
        if name in PARTS and _is_pipe(text):
            text = _read(text)  # which can be done only once
        self.arguments.append(f"--{name}={text}")
        try:
            for setting, value in _settings_in(name, _value_of(name, text), Path()):
                self._set(setting, value)
        except RecursionError:
            raise InputError("A config includes itself") from None

    @property
    def asks_for_help(self) -> bool:
        """Whether ``Settings`` would only print something, and exit."""
        return "print_config" in self.names or self.asks_for_help_on_a_class

    @property
    def asks_for_help_on_a_class(self) -> bool:
        return any(name.endswith(".help") for name in self.names)

    @property
    def seed(self) -> int:
        seed = self.values["seed_everything"]
        require(seed is not False, "seed_everything must be a number, or a run cannot resume")
        if seed is True:  # as Lightning takes that
            return int(os.environ.get("PL_GLOBAL_SEED", 0))
        return seed

    def of(self, group: str) -> dict[str, Any]:
        """Return the values in a group such as ``data``, by their names within it."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): value for name, value in self.values.items() if name.startswith(prefix)}

    def _set(self, name: str, value: Any) -> None:
        require(is_setting(name), f"{name} is not a setting")
        if name.endswith("+") and name.removesuffix("+") in LISTS:
            name = name.removesuffix("+")
            value = [*_as_list(self.values.get(name)), *_as_list(value)]
        self.names.add(name)
        if name in TYPES:
            try:
                self.values[name] = TypeAdapter(TYPES[name]).validate_python(value)
            except ValidationError as error:
                raise InputError(f"{name} cannot be {value!r}. {error.errors()[0]['msg']}") from None


def _value_of(name: str, text: str) -> Any:
    """Return what an option's text stands for. It stays a text unless it is null, a list or nested settings."""
    name = _plain_name(name).removesuffix("+")
    if text in NULL:
        return None
    try:
        value = jsonargparse.get_loader("yaml")(text)
    except yaml.YAMLError:
        return text
    if (name in LISTS and isinstance(value, list)) or (name in PARTS and isinstance(value, dict)):
        return value
    return text


def _settings_in(name: str, value: Any, home: Path) -> Iterator[tuple[str, Any]]:
    """Yield each dotted name and value. ``home`` is the folder that any file among them is relative to."""
    name = _plain_name(name)
    if name in PARTS and isinstance(value, str):
        path = home / os.path.expanduser(value)  # noqa: PTH111 - Path raises for an unknown user
        if os.path.isfile(path):  # noqa: PTH113 - Path raises for a long text
            value = _load(path)
            home = path.parent
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _settings_in(f"{name}.{key}".removeprefix("config."), item, home)
    elif name != "config":
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _settings_in(name, item, home)
    else:
        require(value is None, f"{one_line(value)[:200]} is not a config file")


def _plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in ("class_path", "init_args"))


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, list):
        return value
    return [value]


def _is_pipe(name: str) -> bool:
    if name == "-":
        return True
    return os.path.exists(name) and not (Path(name).is_file() or Path(name).is_dir())  # noqa: PTH110 - as above


def _load(path: Path) -> Any:
    try:
        return jsonargparse.get_loader("yaml")(_read(str(path)))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def _read(name: str) -> str:
    if name == "-":
        return decoded_config(sys.stdin.buffer.read(), name)
    return decoded_config(Path(name).read_bytes(), name)


def decoded_config(content: bytes, name: object) -> str:
    """Read YAML as its standard says: in UTF-8, unless a byte-order mark says otherwise."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not in UTF-8: save it as that") from None
