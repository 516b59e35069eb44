"""The options of ``fit``, as far as they can be read without Lightning. ``Settings`` reads the rest."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import jsonargparse
import yaml
from pydantic import TypeAdapter, ValidationError

from rumorsift.cli.llm_options import HELP, STORED_URL
from rumorsift.console import one_line
from rumorsift_core.arguments import as_list
from rumorsift_core.costs import Rates
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import Name
from rumorsift_core.run.table import COLUMN_SETTINGS
from rumorsift_core.splits import SplitName

TABLE_TYPES: dict[str, Any] = {
    **dict.fromkeys(("path", "test_path", "source"), str | list[str] | None),
    **dict.fromkeys(COLUMN_SETTINGS, str | int | None),
    **dict.fromkeys(("sheet", "target", "language", "encoding", "timezone", "vectors"), str | None),
    "advice": list[str] | str | None,
    "classes": list[Name] | str | None,
    "positive": list[Name] | Name | None,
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
    "active.audit": float | None,
    "active.settle": float | None,
    "model.encoder": str | None,
    "model.use_source": bool,
}
"""The settings whose values are read here. ``Settings`` is given what they came to, and not their texts."""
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
    "active.rates",
    *(f"active.rates.{rate.name}" for rate in fields(Rates)),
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
FILE_PARTS = (
    "model",
    "data",
    "active",
    "active.strategy",
    "active.oracle",
    "energy",
    "wandb",
    "stream",
    "optimizer",
    "lr_scheduler",
    "trainer",
    "trainer.callbacks",
    "trainer.callbacks+",
    "trainer.logger",
    "trainer.logger+",
)
"""The settings that may be given as a file of their own, as in ``--data my-data.yaml``."""
PARTS = ("config", *FILE_PARTS)
"""These may be given as a file, or as YAML on the command line."""
LISTS = ("data.path", "data.test_path", "data.source", "data.classes", "data.positive")
LLM_NAMES = tuple(f"llm.{name}" for name in HELP)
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

    Args:
        config: The file of settings that comes before them all.

    Attributes:
        arguments: The same options, for ``Settings``. They hold what the configs did, so a later edit changes nothing.
        values: Those of the ``TYPES`` that were given, by their dotted names.
        names: The dotted names of all the settings that the user gave.
        defaults: The settings that ``add_defaults`` gave.
        llm: The LLM's settings that a config gave, by their names within that group.
    """

    def __init__(self, config: Path) -> None:
        self.arguments: list[str] = []
        self.values: dict[str, Any] = {}
        self.names: set[str] = set()
        self.defaults: dict[str, Any] = {}
        self.llm: dict[str, Any] = {}
        self.add("config", str(config))
        self.names.clear()

    def add_defaults(self, settings: Mapping[str, Any]) -> None:
        """Take settings that the user has not given, as if they came just after the config."""
        self.arguments[1:1] = [_as_option(name, value) for name, value in settings.items()]
        self.values |= {name: value for name, value in settings.items() if name in TYPES}
        self.defaults |= settings

    def add(self, name: str, text: str | None) -> None:
        """Take the option ``--name``, with its value if it has one."""
        if text is None:
            is_flag = name == "print_config" or name.endswith(".help")
            require(is_flag, f"argument --{name}: expected one argument")
            self.arguments.append(f"--{name}")
            self.names.add(name)
            return
        if name in PARTS and _is_pipe(text):
            text = read_config(text, Path(text))  # which can be done only once
        written = _value_of(name, text)
        try:
            value = self._take(name, written, Path())
        except RecursionError:
            raise InputError("A config includes itself") from None
        self.arguments.append(self._argument(name, text, value))

    @property
    def is_checked(self) -> bool:
        """Whether every setting that was given has been read here, so that ``Settings`` has nothing to refuse."""
        return self.names <= TYPES.keys()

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
        require(0 <= seed < 2**32, f"seed_everything is a number from 0 to {2**32 - 1}, not {seed}")
        return seed

    def of(self, group: str) -> dict[str, Any]:
        """Return the values in a group such as ``data``, by their names within it."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): value for name, value in self.values.items() if name.startswith(prefix)}

    def _argument(self, name: str, text: str, value: Any) -> str:
        """Return the option that gives ``Settings`` the value which was read here. In JSON, a text stays a text."""
        if self.asks_for_help_on_a_class:  # which takes all that follows it as that class's options
            return f"--{name}={text}"
        if _plain_name(name) in TYPES.keys() - {"data"}:
            return _as_option(_plain_name(name), value)
        if isinstance(value, dict | list):
            return f"--{name}={json.dumps(value, default=str)}"
        return f"--{name}={text}"

    def _take(self, name: str, value: Any, home: Path) -> Any:
        """Note each setting in a value, and return it with its files read. Those are relative to ``home``."""
        name = _plain_name(name)
        if name in LLM_NAMES:
            require(name != "llm.url" or value is None, STORED_URL)
            self.llm[name.removeprefix("llm.")] = value
            return value
        if name in PARTS and isinstance(value, str):
            path = home / os.path.expanduser(value)  # noqa: PTH111 - Path raises for an unknown user
            if os.path.isfile(path):  # noqa: PTH113 - Path raises for a long text
                value = _load(path)
                home = path.parent
        if isinstance(value, dict):
            return self._take_all(name, value, home)
        if name == "config":
            require(value is None, f"{one_line(value)[:200]} is not a config file")
            return {}
        self._set(name, value)
        if name in PARTS and isinstance(value, list):
            return [self._take(name, item, home) for item in value]
        if name in TYPES:
            return self.values[name]
        return value

    def _take_all(self, group: str, settings: dict[str, Any], home: Path) -> dict[str, Any]:
        taken = {}
        for key, value in settings.items():
            name = f"{group}.{key}".removeprefix("config.")
            if name == "config":  # one that it includes counts as an earlier option
                for config in as_list(value):
                    included = self._take(name, config, home)
                    self.arguments.append(f"--config={json.dumps(included, default=str)}")
            else:
                taken[key] = self._take(name, value, home)
        return taken

    def _set(self, name: str, value: Any) -> None:
        require(is_setting(name), f"{name} is not a setting")
        if name.endswith("+") and name.removesuffix("+") in LISTS:
            name = name.removesuffix("+")
            value = [*as_list(self.values.get(name)), *as_list(value)]
        self.names.add(name)
        if name in TYPES:
            try:
                self.values[name] = TypeAdapter(TYPES[name]).validate_python(value)
            except ValidationError as error:
                raise InputError(f"{name} cannot be {value!r}. {error.errors()[0]['msg']}") from None


def _as_option(name: str, value: Any) -> str:
    return f"--config={json.dumps({name: value})}"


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


def _plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in ("class_path", "init_args", "dict_kwargs"))


def _is_pipe(name: str) -> bool:
    if name == "-":
        return True
    return os.path.exists(name) and not (Path(name).is_file() or Path(name).is_dir())  # noqa: PTH110 - as above


def _load(path: Path) -> Any:
    try:
        return jsonargparse.get_loader("yaml")(read_config(str(path), path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def read_config(name: str, path: Path) -> str:
    """Return the text of the config that the user calls ``name``, where ``-`` is standard input.

    As YAML's standard says, it is in UTF-8 unless a byte-order mark says otherwise.
    """
    if name == "-":
        content = sys.stdin.buffer.read()
    else:
        content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not in UTF-8: save it as that") from None
