"""The parser of the commands that open a user's own posts, from files or from a run's folder. It needs no Lightning."""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

from rumorsift.cli.fact_checks import add_fact_check_options, fact_checks_from
from rumorsift.cli.fit_options import OPEN_GROUPS, OTHER_NAMES, TABLE_TYPES, FitOptions, full_name
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.llm_options import add_llm_options, llm_from
from rumorsift.cli.parser import Parser
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.stories.fact_checks.source import FactChecks
from rumorsift_core.errors import require
from rumorsift_core.run.choices import STRATEGY
from rumorsift_core.run.finding import RUNS, folder_for_table
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.table import PostsTable
from rumorsift_core.storage import LEDGER

DESK = RUNS / "desk"
"""The folder of a page that is given neither files nor a folder."""
TABLE_PATHS = (
    "Table",
    "rumorsift.Table",
    "rumorsift.api.Table",
    "datamodules.corpora.Table",
    "datamodules.corpora.table.Table",
)
OPTIONS_OF_FIT = """\
This command also takes the options of fit. These are the most useful:
  --data.classes NAMES  the classes, as in fake,real (default: those of the table's labels)
  --data.positive NAME  the class that is misinformation, or several, as in false,pants-fire
  --data.text COLUMN    the column of texts, if it is not recognised
  --data.label COLUMN   the column of labels, or none to ignore the table's labels
  --data.source PATH    an earlier event's run folder or labelled table, to learn from first
  --data.vectors FILE   a .npy file with a vector for each row, in place of an encoder
  --data.language CODE  the posts' language, such as en (default: it is detected)
  --model.encoder NAME  a Hugging Face model or its folder (default: one for the language)

'lightning fit --data.help Table' and 'lightning fit --model.help KernelDetector' list the rest."""


class OwnTable(NamedTuple):
    """What such a command was given.

    Attributes:
        command: Its name.
        options: Those that ``fit`` lacks. ``run_dir`` is set if a run's folder was named in any way.
        fit: The others, after the defaults of ``table.yaml``. They name no posts if it was given no files.
        fact_checks: The list that ``--claims`` names, if any.
        llm: The adviser that ``--llm.url`` names, if any. Only ``label`` takes one.
    """

    command: str
    options: argparse.Namespace
    fit: FitOptions
    fact_checks: FactChecks | None
    llm: LLM | None = None

    @property
    def names_strategy(self) -> bool:
        """Whether the user has chosen one, now or earlier. If not, a run keeps the one that it has had by default."""
        return any(name.startswith(STRATEGY) for name in (*self.fit.names, *self.fit.defaults))

    @property
    def run_dir(self) -> Path:
        """The folder that ``label`` keeps the run in."""
        if self.options.run_dir:
            return Path(self.options.run_dir)
        files = PostsTable.of(self.fit.of("data")).files.names
        if not files:
            return DESK
        return folder_for_table(files, RUNS)

    @property
    def is_plain_table(self) -> bool:
        """Whether the DataModule is ``Table`` itself."""
        return self.fit.values["data"] in TABLE_PATHS


class _OptionOfFit(argparse.Action):
    """Keeps a setting's name with its value, in order among the other options of ``fit``."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(**options)
        self._name = name

    def __call__(self, parser: Any, options: argparse.Namespace, value: Any, option: str | None = None) -> None:
        options.of_fit = [*options.of_fit, (self._name, value)]


class OwnTableParser(Parser):
    """Has the options that these commands share. Each adds its others, and ``--run_dir``."""

    def __init__(self, command: str, description: str | None) -> None:
        usage = "%(prog)s FILE_OR_RUN [FILE ...] [options]"
        file_count = "+"
        if command == "label":  # its page can begin empty
            usage = "%(prog)s [FILE_OR_RUN ...] [options]"
            file_count = "*"
        super().__init__(
            prog=f"lightning {command}",
            usage=usage,
            description=description,
            epilog=OPTIONS_OF_FIT,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self._command = command
        self.add_argument(
            "files", metavar="FILE_OR_RUN", nargs=file_count, help="files of posts, a folder of them, or a run's folder"
        )
        add_fact_check_options(self)
        if command == "label":
            add_llm_options(self)
        self._add_option_of_fit("-c", "config")
        for name in (*OTHER_NAMES, *OPEN_GROUPS, *(f"data.{setting}" for setting in TABLE_TYPES)):
            if name != "run_dir":
                self._add_option_of_fit(f"--{name}", name)

    def parse(self, arguments: list[str]) -> OwnTable:
        """Read a command line, and the configs that it names."""
        options = self._options_in(arguments)
        files = options.files
        is_run = bool(files) and (Path(files[0]).expanduser() / LEDGER).exists()
        require(not (is_run and options.run_dir), "Give a run's folder or --run_dir, not both")
        require(not (is_run and files[1:]), "Give a run's folder alone, or the files with that folder as --run_dir")

        fit = FitOptions(packaged_configs() / "table.yaml")
        for name, text in options.of_fit:
            fit.add(name, text)
        if is_run:
            options.run_dir = files[0]
        elif files and not fit.asks_for_help_on_a_class:  # which takes all that follows it as that class's options
            fit.add("data.path", _as_one_value(files))
        options.run_dir = options.run_dir or fit.values.get("run_dir")

        llm = None
        if self._command == "label":
            llm = llm_from(options, fit.llm)
        own_table = OwnTable(self._command, options, fit, fact_checks_from(options), llm)
        if own_table.is_plain_table:
            for name in sorted(fit.names):
                group, _, setting = name.partition(".")
                require(group != "data" or setting in ("", "help", *TABLE_TYPES), f"{name} is not a setting of Table")
            if llm and llm.classes and _starts_without_classes(own_table):
                fit.add("data.classes", json.dumps(list(llm.classes)))
        return own_table

    def _options_in(self, arguments: list[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_args(arguments)
        # Nothing here can list the options of a model or a strategy, so each is added once it is met. One with a
        # space after its = has been taken for a file.
        for option in {word.partition("=")[0] for word in (*unknown, *options.files) if word.startswith("--")}:
            name = full_name(option.removeprefix("--"))
            if name:
                self._add_option_of_fit(option, name)
        options, unknown = self.parse_known_args(arguments)
        require(not unknown, f"unrecognized arguments: {' '.join(unknown)}")
        return options

    def _add_option_of_fit(self, option: str, name: str) -> None:
        self.add_argument(
            option, action=_OptionOfFit, name=name, dest="of_fit", nargs="?", default=[], help=argparse.SUPPRESS
        )


def _starts_without_classes(own_table: OwnTable) -> bool:
    """Return whether the run is new, and the command does not give its classes."""
    if own_table.fit.asks_for_help or own_table.fit.values.get("data.classes"):
        return False
    return not RunFolder(own_table.run_dir).has_ledger


def _as_one_value(files: list[str]) -> str:
    if len(files) == 1:
        return files[0]
    return json.dumps(files, ensure_ascii=False)
