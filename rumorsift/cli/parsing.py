"""The parser of configs and of the settings in them. All that adapts jsonargparse is here."""

import argparse
import copy
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Self

import jsonargparse
import yaml
from jsonargparse import Namespace
from pytorch_lightning.cli import LightningArgumentParser

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift import api  # a class must be imported for YAML to know its short name
from rumorsift.cli.fit_options import FILE_PARTS, NULL, read_config
from rumorsift.describing.class_names import short_name
from rumorsift.describing.description import Description
from rumorsift.describing.kinds import fault_of
from rumorsift.oracles.base import Oracle
from rumorsift_core.errors import InputError
from rumorsift_core.run.choices import STRATEGY
from rumorsift_core.run.identity import flattened
from strategies import Strategy

BASES = {"model": PostClassifier, "data": PostsDataModule, STRATEGY: Strategy, "active.oracle": Oracle}
LOADER = "rumorsift"
"""The name under which jsonargparse knows ``_load``."""
NOISE = re.compile(r"Subtypes|Errors:|Does not validate|Given value( type|: (Namespace|NestedArg))|.*NoneType")

REFUSED_CLASS = re.compile(
    r"dot import path string: (\S+)|Import path (\S+) does not correspond|, but (\S+) is abstract"
    r"|(?:Import path does not correspond|, but is abstract).*Given value: (\S+)",
    re.DOTALL,
)
"""The parser's ways to say that a name is of no class that it can use. One of the groups is that name."""


class SettingsParser(LightningArgumentParser):
    """Reports a bad setting as an ``InputError``, and reads YAML as UTF-8 whatever the system's code page is."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["parser_mode"] = LOADER
        super().__init__(*arguments, **options)
        self._texts: dict[str, str] = {}

    def finish(self) -> None:
        """Put an ``_Option`` before each one that takes a file or names a strategy. Call it once all are added."""
        actions = self._option_string_actions
        for option in ("-c", "--config", *(f"--{part}" for part in FILE_PARTS)):
            if option in actions:
                actions[option] = _Option(actions[option])
        if "--model" in actions and "--model.prompt" not in actions:
            actions["--model.prompt"] = actions["--model.init_args.prompt"] = _Prompt(actions["--model"])
        if f"--{STRATEGY}" in actions:
            actions[f"--{STRATEGY}.class_path"] = actions[f"--{STRATEGY}"]

    def fresh(self) -> Self:
        """Return a copy for one command line. A parse leaves notes on its parser, such as --print_config."""
        parser = copy.copy(self)
        parser._texts = {}
        return parser

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(brief(message)) from ex

    def parse_path(self, path: str | os.PathLike[str], *arguments: Any, **options: Any) -> Namespace:
        file = jsonargparse.Path(path)
        text = self._read(file)
        with file.relative_path_context():
            with suppress(yaml.YAMLError):  # parse_string says what is wrong
                settings = _load(text)
                whole = self.with_files_read("", settings)
                if whole != settings:
                    text = yaml.safe_dump(whole, sort_keys=False)
            return self.parse_string(text, Path(path).name, *arguments, **options)

    def with_files_read(self, name: str, value: Any) -> Any:
        """Return a setting's value, in which each file for one of the ``FILE_PARTS`` has become its content."""
        if isinstance(value, dict):
            return {key: self.with_files_read(f"{name}.{key}".lstrip("."), item) for key, item in value.items()}
        if name not in FILE_PARTS:
            return value
        if isinstance(value, list):
            return [self.with_files_read(name, item) for item in value]
        if not isinstance(value, str) or not os.path.isfile(value):  # noqa: PTH113 - Path raises for a long text
            return value
        file = jsonargparse.Path(value)
        try:
            settings = _load(self._read(file))
        except yaml.YAMLError as error:
            raise InputError(f"{file} is not valid YAML: {error}") from error
        with file.relative_path_context():
            return self.with_files_read(name, settings)

    def explicit(self, arguments: Sequence[str]) -> set[str]:
        """Return the dotted names of the settings that these arguments or their configs give, whatever the values."""
        return set(flattened(self.parse_args(arguments, defaults=False).as_dict()))

    def in_files(self) -> set[str]:
        """Return the dotted names of the settings in the configs that it has read."""
        names: set[str] = set()
        for text in self._texts.values():
            settings = _load(text)
            if isinstance(settings, dict):
                names.update(flattened(settings))
        return names

    def describe(self, config: Namespace) -> Description:
        """Return parsed settings as plain values with short class names."""
        return Description(self._dumped(config, only_changed=False), self._dumped(config, only_changed=True))

    def _dumped(self, config: Namespace, only_changed: bool) -> dict[str, Any]:
        text = self.dump(config, "json", skip_unset=False, skip_default=only_changed, skip_validation=True)
        settings = json.loads(text)
        settings.pop("run_dir", None)
        settings.pop("llm", None)  # an LLM describes itself
        return _with_short_names(settings)

    def _read(self, file: jsonargparse.Path) -> str:
        """Return a file's text. It is read only once, since it may be standard input."""
        if file.absolute not in self._texts:
            self._texts[file.absolute] = read_config(str(file), Path(file.absolute))
        return self._texts[file.absolute]


class _Option(argparse.Action):
    """Stands before one of jsonargparse's actions, to read its file and to forget a replaced strategy's arguments.

    Left alone, a new strategy would inherit those of the same name. jsonargparse's own ``:discard`` does not serve,
    because it also drops them where the same strategy is named again.
    """

    def __init__(self, action: argparse.Action) -> None:
        super().__init__(action.option_strings, action.dest)
        self._action = action

    def __call__(self, parser: Any, config: Any, value: Any, option: str | None = None) -> None:
        value = parser.with_files_read(str(option).removeprefix("--"), value)
        if not config.get(f"{STRATEGY}.init_args"):
            self._action(parser, config, value, option)
            return
        earlier = config.clone()
        self._action(parser, config, copy.deepcopy(value), option)
        if config.get(f"{STRATEGY}.class_path") != earlier[f"{STRATEGY}.class_path"]:
            del earlier[f"{STRATEGY}.init_args"]
            self._action(parser, earlier, value, option)
            config[STRATEGY] = earlier[STRATEGY]


class _Prompt(argparse.Action):
    """Gives the model its prompt as text. jsonargparse would take one with a colon for a mapping."""

    def __init__(self, model_action: argparse.Action) -> None:
        super().__init__(["--model.prompt"], model_action.dest)
        self._model_action = model_action

    def __call__(self, parser: Any, config: Any, value: Any, option: str | None = None) -> None:
        if value in NULL:
            value = None
        self._model_action(parser, config, json.dumps({"init_args": {"prompt": value}}), "--model")


def allow_local_classes() -> None:
    """Let settings name a class from a file in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def option_for(name: str, value: Any) -> str:
    """Return the argument that gives a setting this value."""
    return f"--{name}={as_written(value)}"


def as_written(value: Any) -> str:
    """Return a setting's value as it is written on the command line."""
    if isinstance(value, str):
        return value
    return json.dumps(value, default=str)


def brief(message: str) -> str:
    """Cut the parser's account of every type that it tried down to one line."""
    keys = re.findall(r'Parser key "([\w.]+)"', message)
    lacking = re.search(r"module '(\w+)' has no attribute", message)
    if lacking and _is_hidden(lacking[1]):
        return f"An installed package is also called {lacking[1]}, and hides your {lacking[1]}.py: rename that file"
    refused = REFUSED_CLASS.search(message)
    if refused and len(keys) == 1 and keys[0] in BASES:  # with more keys, the fault is in one of the part's settings
        return _about_class(keys[0], next(filter(None, refused.groups())))
    if "Problem with given class_path" in message:  # so the value was not meant as a file
        message = re.sub(r"Expected a path but .*", "", message)
    lines = [line.strip(" -") for line in message.splitlines() if line.strip(" -")]
    kept = [line for line in dict.fromkeys(lines) if not NOISE.match(line)]
    return " ".join(kept or lines).replace("Parser key ", "")[:400]


def _is_hidden(module_name: str) -> bool:
    """Return whether the working folder has a file for a module that was imported from elsewhere."""
    local = Path(f"{module_name}.py")
    imported = getattr(sys.modules.get(module_name), "__file__", None)
    return local.is_file() and not (imported and local.samefile(imported))


def _about_class(setting: str, name: str) -> str:
    """Say why the parser would not take this name for one of the ``BASES``."""
    base = BASES[setting]
    choices = f"choose from {_built_in(base)}, or give module.Class"
    module_name, _, attribute = name.rpartition(".")
    module = sys.modules.get(module_name or api.__name__)  # the parser has imported it, if it can be
    kind = getattr(module, attribute, None)
    fault = None
    if isinstance(kind, type):
        fault = fault_of(kind, base, setting)
    return fault or f"{setting} cannot be {name}: {choices} for a subclass of rumorsift.{base.__name__}"


def _built_in(base: type) -> str:
    classes = [getattr(api, name) for name in sorted(api.__all__)]
    names = [kind.__name__ for kind in classes if isinstance(kind, type) and base in kind.__mro__[1:]]
    if base is Oracle:
        names.append(api.LLM.__name__)
    return ", ".join(names)


def _load(text: str) -> Any:
    """Read a config or one value. To YAML, a hashtag would be a comment, and some of JSON's escapes an error."""
    if text.startswith("#") and "\n" not in text:
        return text
    if text.startswith("{"):
        with suppress(ValueError):
            return json.loads(text)
    return jsonargparse.get_loader("yaml")(text)


jsonargparse.set_loader(LOADER, _load, exceptions=(yaml.YAMLError,))


def _with_short_names(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_short_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    settings = {key: _with_short_names(item) for key, item in value.items()}
    if "class_path" in settings:
        settings["class_path"] = short_name(settings["class_path"])
    return settings
