"""The terms of a report, as options, as a sweep file's keys, and as a sweep's folder keeps them."""

import argparse
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rumorsift.reports.costs import COSTS
from rumorsift.reports.terms import METRICS, Terms
from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import replacing

KEYS = ("metric", "baseline", "cost", "choose", "goal")
RECORD = "report-options.json"
NOTHING = "none"
Given = dict[str, Any]
"""Those of the terms that a user gave, by their keys."""


def add_terms(parser: argparse.ArgumentParser) -> None:
    """Add an option for each of the terms."""
    parser.add_argument("--metric", help=f"the score to compare: {', '.join(METRICS)} (default: accuracy)")
    parser.add_argument("--baseline", help="the strategy, or the one arm, to compare the others with (default: Random)")
    parser.add_argument(
        "--cost", help=f"what to compare at: {', '.join(COSTS)} (default: the unit of the runs' budget)"
    )
    parser.add_argument(
        "--choose",
        action="append",
        metavar="SETTINGS",
        help=f"report only the values of these settings that do best on the validation posts; {NOTHING} reports all",
    )
    goal = parser.add_mutually_exclusive_group()
    goal.add_argument("--goal", type=float, help="count the cost of reaching this score (default: the baseline's last)")
    goal.add_argument("--accuracy", type=float, help="the same as --metric accuracy with this --goal")


def given_in(options: argparse.Namespace) -> Given:
    """Return the terms that the command line gives."""
    given = {key: getattr(options, key) for key in KEYS if getattr(options, key) is not None}
    if options.accuracy is not None:
        require(0 < options.accuracy <= 1, "--accuracy is a share, such as 0.9")
        require(options.metric in (None, "accuracy"), f"For a goal in {options.metric}, give --goal and not --accuracy")
        given |= {"metric": "accuracy", "goal": options.accuracy}
    return given


def overridden(earlier: Given, given: Given) -> Given:
    """Return earlier terms with those that are given in their place. A goal belongs to its metric."""
    metric = earlier.get("metric", Terms.metric)
    if given.get("metric", metric) != metric:
        earlier = {key: value for key, value in earlier.items() if key != "goal"}
    return earlier | given


def as_terms(given: Mapping[str, Any]) -> Terms:
    """Check the terms that were given, and fill in the others."""
    terms: dict[str, Any] = {**given, "choose": _settings_in(given.get("choose", []))}
    return Terms(**terms)


def as_options(given: Given) -> str:
    """Return terms as a command line would give them."""
    values = given.copy()
    if "choose" in given:
        values["choose"] = ",".join(_settings_in(given["choose"])) or NOTHING
    return " ".join(f"--{key} {shlex.quote(str(value))}" for key, value in values.items())


def keep(root: Path, given: Given) -> None:
    """Have a sweep's folder keep its terms, so that a later report shows no test score that the sweep's did not."""
    path = root / RECORD
    if path.exists():
        _read_record(path)  # which refuses any other file of that name
    if not given:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as draft:
        draft.write_text(json.dumps(given), encoding="utf-8")


def kept_in(folders: Iterable[Path], given: Given) -> Given:
    """Return the terms, other than those ``given``, that the sweeps within some folders keep. They must agree."""
    kept: Given = {}
    for path in sorted(path for folder in folders for path in folder.rglob(RECORD)):
        record = _read_record(path)
        if "goal" in record:  # which would otherwise be taken in another sweep's metric
            record = {"metric": Terms.metric} | record
        for key, value in overridden(record, given).items():
            agrees = kept.setdefault(key, value) == value
            require(agrees, f"The sweep in {path.parent} has another {key} than others: give --{key}")
    return {key: value for key, value in kept.items() if key not in given}


def _read_record(path: Path) -> Given:
    try:
        given = json.loads(path.read_bytes())
        as_terms(given)
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a sweep's record of its report's options: move it") from None
    return given


def _settings_in(value: Any) -> tuple[str, ...]:
    """Return the names in a list, or in a text such as ``model.ridge,model.pieces``, which may be in brackets."""
    if not isinstance(value, list):
        value = [value]
    require(all(isinstance(text, str) for text in value), "choose takes the names of settings, such as [model.ridge]")
    names = re.findall(r"[^\s,\[\]]+", " ".join(value))
    short_names = [name.replace(".init_args", "") for name in names if name != NOTHING]
    return tuple(dict.fromkeys(short_names))
