"""An experiment's settings, from YAML and the command line, through LightningCLI."""

import argparse
import copy
import json
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import jsonargparse
import yaml
from jsonargparse import Namespace
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift import api, console  # a class must be imported for YAML to know its short name
from rumorsift.callback import ActiveLearning
from rumorsift.describing.class_names import class_name, short_name
from rumorsift.describing.description import Description
from rumorsift.energy import Energy
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.simulation import SimulatedOracle
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.identity import flattened
from rumorsift_core.tables import read_text
from strategies import Entropy, Strategy

BASES = {"model": PostClassifier, "data": PostsDataModule, "active.strategy": Strategy, "active.oracle": Oracle}
DESCRIPTION = (
    "The settings of an experiment. Start from a config, as in --config configs/demo.yaml, and change any of its "
    "settings with the options below. validate and test need only --run_dir."
)
TRAINER_DEFAULTS = {
    "devices": 1,
    "max_epochs": 10,
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 1,  # a round may have only a few
}


def _read_config(path: jsonargparse.Path) -> str:
    """Read YAML as its standard says: in UTF-8, unless a byte-order mark says otherwise."""
    content = sys.stdin.buffer.read() if str(path) == "-" else Path(path.absolute).read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8: save it as that") from None


# jsonargparse reads every config and sub-config by this method, in the system's code page, and has no setting for it.
jsonargparse.Path.read_text = _read_config  # type: ignore[method-assign, assignment]


class OneLineParser(LightningArgumentParser):
    """Reports a bad setting as an ``InputError``."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(_brief(message)) from ex


class _CLI(LightningCLI):
    """Only parses: each round builds a Trainer of its own."""

    _parsers: ClassVar[dict[str, LightningArgumentParser]] = {}

    def setup_parser(self, add_subcommands: bool, main_kwargs: dict[str, Any], *others: Any) -> None:
        """Build each command's parser once. That takes longer than parsing, and a sweep parses every run twice."""
        if (command := main_kwargs["prog"]) not in self._parsers:
            super().setup_parser(add_subcommands, main_kwargs, *others)
            self._parsers[command] = self.parser
        self.parser = copy.copy(self._parsers[command])  # a parse leaves notes on it, such as --print_config

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        only_in_python = {"run_dir", "energy", "describe", "say"}
        parser.add_class_arguments(ActiveLearning, "active", skip=only_in_python, instantiate=False, sub_configs=True)
        defaults = {"active.strategy": Entropy, "active.oracle": SimulatedOracle}
        parser.set_defaults({key: {"class_path": class_name(kind)} for key, kind in defaults.items()})
        parser.add_class_arguments(Energy, "energy")
        parser.add_class_arguments(WeightsAndBiases, "wandb")
        parser.add_argument("--run_dir", type=str | None, help="The run's folder. By default, one under runs/.")
        parser.add_argument(
            "--tsne",
            type=bool,
            default=True,
            help="Whether the report has a t-SNE plot that shows which posts were picked.",
        )
        if parser.prog.endswith(("validate", "test")):
            parser.add_argument(
                "--ckpt_path", type=str | None, help="A checkpoint to score instead of the latest model."
            )

    def instantiate_classes(self) -> None:
        pass


class Settings:
    """The parsed settings of one experiment.

    Attributes:
        name: The first config file's name.
        seed: The seed that all randomness derives from.
    """

    def __init__(self, arguments: Sequence[str], command: str = "fit") -> None:
        console.quieten_libraries()
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # so that YAML can name a class in the user's own file
        require(arguments, f"Give a config, as in: lightning {command} --config configs/demo.yaml")
        with warnings.catch_warnings(action="ignore"):
            try:
                cli = _CLI(
                    PostClassifier,
                    PostsDataModule,
                    subclass_mode_model=True,
                    subclass_mode_data=True,
                    trainer_defaults=TRAINER_DEFAULTS,
                    seed_everything_default=0,
                    parser_class=OneLineParser,
                    parser_kwargs={"prog": f"lightning {command}", "description": DESCRIPTION},
                    args=list(_forgetting_replaced_strategies(arguments)),
                    run=False,
                    load_from_checkpoint_support=False,
                )
            except ValueError as error:
                raise InputError(str(error)) from error
        self._parser, self.config = cli.parser, cli.config
        require(self.config.get("data"), "The settings name no data: add, say, --data PHEME")
        require(self.config.seed_everything is not False, "seed_everything must be a number, or a run cannot resume")
        self.seed: int = self.config.seed_everything
        self.name = Path(str(self.config.config[0])).stem if self.config.get("config") else "run"

    def build(self, key: str) -> Any:
        """Return a new object for one of the top-level keys; for ``trainer`` and ``active``, the arguments."""
        try:
            return self._parser.instantiate(Namespace({key: self.config.clone()[key]}))[key]
        except InputError:
            raise
        except (ValueError, TypeError, MisconfigurationException, ImportError) as error:
            raise InputError(f"{key}: {_brief(str(error))}") from error

    def pin(self, key: str, values: Mapping[str, Any]) -> None:
        """Replace settings of ``data`` or ``model`` by the exact values that they turned out to mean."""
        arguments = self.config[key].get("init_args", {})
        for name in values.keys() & set(arguments.keys()):
            arguments[name] = values[name]

    @property
    def start(self) -> tuple[str, ...]:
        """Equal for experiments that can share their model's start: its features, scaling and pre-training."""
        keys = ("data", "model", "trainer", "seed_everything", "optimizer", "lr_scheduler")
        return tuple(repr(self.config.get(key)) for key in keys)

    def description(self) -> Description:
        return describe(self._parser, self.config)


def describe(parser: LightningArgumentParser, config: Namespace) -> Description:
    """Return parsed settings as plain values with short class names."""

    def dumped(only_changed: bool) -> dict[str, Any]:
        text = parser.dump(config, "json", skip_unset=False, skip_default=only_changed, skip_validation=True)
        return shortened({key: value for key, value in json.loads(text).items() if key not in ("run_dir", "ckpt_path")})

    changed = dumped(only_changed=True)
    # It was the default, so earlier configs spell it out, and must still lead to their folders.
    if (own := changed.get("model", {}).get("init_args", {})).get("use_time") is False:
        del own["use_time"]
    return Description(dumped(only_changed=False), changed)


def read_yaml(path: Path) -> Any:
    """Return what a YAML file holds, or refuse it in one line."""
    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def with_configs(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[argparse.Namespace, Path, list[str]]:
    """Parse a command whose first ``--config`` is its own. Return its options, that file, and what goes to each run."""
    options, overrides = parser.parse_known_args(arguments)
    path, *more = options.config
    return options, path, [*(f"--config={config}" for config in more), *overrides]


def _forgetting_replaced_strategies(arguments: Sequence[str]) -> Iterator[str]:
    """Pass through Random wherever the strategy changes, or the new one would inherit settings of the same name."""
    current = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        option, equals, value = argument.partition("=")
        named = _strategy_named(option, value if equals else following)
        if current and named and named != current:
            yield "--active.strategy=Random"
        current = named or current
        yield argument


def _strategy_named(option: str, value: str) -> str | None:
    try:
        if option in ("-c", "--config"):
            given = yaml.safe_load(Path(value).read_bytes())
        else:
            given = {option[2:]: yaml.safe_load(value)} if option.startswith("--active") else {}
        name = flattened(given).get("active.strategy") or flattened(given)["active.strategy.class_path"]
        return name.rpartition(".")[2]
    except (OSError, yaml.YAMLError, AttributeError, KeyError):
        return None  # the parser will say what is wrong, if anything is


def shortened(value: Any) -> Any:
    """Return nested settings with the built-in classes under their short names."""
    if isinstance(value, dict):
        return {key: short_name(item) if key == "class_path" else shortened(item) for key, item in value.items()}
    return [shortened(item) for item in value] if isinstance(value, list) else value


def _brief(message: str) -> str:
    """Cut the parser's account of every type that it tried down to one line."""
    unknown = re.search(r'key "([\w.]+)".*dot import path string: (\S+)', message, re.DOTALL)
    if unknown and (base := BASES.get(unknown[1])):
        return f"{unknown[1]} cannot be {unknown[2]}: choose from {_built_in(base)}, or give module.Class"
    lines = [line.strip(" -") for line in message.splitlines() if line.strip()]
    noise = r"Subtypes|Errors:|Does not validate|Given value( type|: (Namespace|NestedArg))|.*NoneType"
    kept = [line for line in dict.fromkeys(lines) if not re.match(noise, line)]
    return " ".join(kept or lines).replace("Parser key ", "")[:400]


def _built_in(base: type) -> str:
    classes = (getattr(api, name) for name in sorted(api.__all__))
    return ", ".join(kind.__name__ for kind in classes if isinstance(kind, type) and base in kind.__mro__[1:])
