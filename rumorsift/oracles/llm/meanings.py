"""What each class means, in the user's own words."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import yaml

from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class, label_key
from rumorsift_core.options import option

EXAMPLE = "fake=it states a false claim; real=anything else"
NEXT_CLASS = re.compile(r";(?=[^;=]+=)")


def read_meanings(classes: Mapping[Any, str] | Sequence[str] | str | None) -> dict[str, str]:
    """Return the meanings by class, from a mapping, a list of names, or a text. A bare name has an empty meaning."""
    if classes is None:
        return {}
    if isinstance(classes, str) and classes.lstrip().startswith(("{", "[")):
        classes = _loaded(classes)
    require(isinstance(classes, Mapping | Sequence), _advice())
    pairs: list[tuple[Any, Any]]
    if isinstance(classes, str):
        pairs = _pairs_in(classes.strip())
    elif isinstance(classes, Mapping):
        pairs = list(classes.items())
    else:
        pairs = [(name, "") for name in classes]
    keys = {label_key(name) for name, _ in pairs} - {""}
    has_only_words = all(isinstance(meaning, str | None) for _, meaning in pairs)
    require(len(pairs) > 1 and len(keys) == len(pairs) and has_only_words, _advice())
    return {str(name).strip(): (meaning or "").strip() for name, meaning in pairs}


def meanings_for(classes: Sequence[str], meanings: Mapping[str, str]) -> dict[str, str]:
    """Return the meaning of each of a run's classes. One that has none goes by its name alone."""
    by_class = dict.fromkeys(classes, "")
    for name, meaning in meanings.items():
        class_name = find_class(name, classes)
        if class_name is None:
            raise InputError(f"{option('llm.classes')} has {name}, but the classes are {', '.join(classes)}")
        by_class[class_name] = "; or ".join(filter(None, [by_class[class_name], meaning]))  # a group has several
    return by_class


def _loaded(text: str) -> Mapping[str, str] | Sequence[str]:
    with suppress(ValueError):
        return json.loads(text)
    try:
        return yaml.load(text, yaml.BaseLoader)  # in which yes and 1 stay texts
    except yaml.YAMLError:
        raise InputError(_advice()) from None


def _pairs_in(text: str) -> list[tuple[Any, Any]]:
    if "=" not in text:
        require(":" not in text, _advice())
        return [(name, "") for name in text.split(",")]
    parts = [part.partition("=") for part in NEXT_CLASS.split(text.rstrip(";"))]
    return [(name, meaning) for name, _, meaning in parts]


def _advice() -> str:
    return f"{option('llm.classes')} must give two classes or more, each once, as in '{EXAMPLE}'"
