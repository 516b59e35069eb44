"""Imperfect answers, such as a large model's. They are evidence for a model, and never labels."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class, label_key, none_keys
from rumorsift_core.options import option
from rumorsift_core.posts import digest
from rumorsift_core.tables.sheet import as_text
from rumorsift_core.task import Task

MAX_ADVISERS = 32
LABELS_TO_TEST_ADVICE = 10
"""With fewer labels, the scores mostly repeat the advice."""
MIN_HITS = 10
"""An adviser that has flagged this many posts, and said nothing else, is a rule."""
Opinion = dict[str, float]
"""An adviser's probability of each class for one post. They sum to 1, and a class that it lacks has none."""


@dataclass(frozen=True, eq=False)
class Advice:
    """It never changes.

    Attributes:
        by_adviser: Each adviser's opinions, with a row for each post that it has advised on and a column for a class.
    """

    by_adviser: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(len(self.by_adviser) <= MAX_ADVISERS, f"There can be at most {MAX_ADVISERS} advisers")

    def __bool__(self) -> bool:
        return bool(self.advisers)

    @property
    def advisers(self) -> list[str]:
        """The names of those that have advised on any post, in order."""
        return sorted(name for name, opinions in self.by_adviser.items() if len(opinions))

    @property
    def digest(self) -> str:
        """A checksum of it all."""
        return digest(pd.concat({name: self.by_adviser[name].sort_index() for name in self.advisers}))

    def of(self, advisers: Iterable[str]) -> "Advice":
        """Return that of these advisers alone."""
        return Advice({name: self.by_adviser[name] for name in advisers if name in self.by_adviser})

    def added_to(self, task: Task) -> Task:
        """Return a task that reads all of it."""
        rules = []
        for name in self.advisers:
            opinions = self.by_adviser[name]
            if len(opinions) >= MIN_HITS and task.positive in opinions and opinions[task.positive].eq(1).all():
                rules.append(name)
        return replace(task, advisers=self.advisers, rules=rules)

    def as_array(self, ids: pd.Index, task: Task) -> np.ndarray:
        """Return the opinions of a task's A advisers on N posts, ``[N, A, C]``, with NaN where one has none."""
        array = np.full((len(ids), len(task.advisers), len(task.classes)), np.nan, np.float32)
        for place, name in enumerate(task.advisers):
            if name not in self.by_adviser:
                continue
            if name in task.rules:
                array[:, place] = [(other != task.positive) / (len(task.classes) - 1) for other in task.classes]
            opinions = self.by_adviser[name]
            values = opinions.reindex(columns=task.classes, fill_value=0).to_numpy(np.float32)
            rows = ids.get_indexer(opinions.index)
            totals = values.sum(axis=1, keepdims=True)  # below 1 where a class has since been removed
            is_usable = (rows >= 0) & (totals[:, 0] > 0)
            array[rows[is_usable], place] = values[is_usable] / totals[is_usable]
        return array


NO_ADVICE = Advice()


def opinions_in(values: pd.Series, task: Task, adviser: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the opinions that an adviser's values stand for, and a sentence on any that are no class.

    Values under the same id, as a post's copies have, are averaged. An empty value is no advice.
    """
    texts = pd.Series([_written(value, task.classes) for value in values.tolist()], values.index, dtype="str")
    codes, spellings = pd.factorize(texts)
    no_advice = none_keys(task.classes)
    chances = _chances_among(spellings.tolist(), task.classes)
    opinions = []
    unread: Counter[str] = Counter()
    for text, count in zip(spellings.tolist(), np.bincount(codes, minlength=len(spellings)).tolist(), strict=True):
        opinions.append(_opinion(text, chances.get(text), task, adviser))
        if not opinions[-1] and label_key(text) not in no_advice:
            unread[text] = count

    table = as_frame(opinions).reindex(columns=task.classes, fill_value=0.0).iloc[codes].set_axis(values.index)
    table = table[table.sum(axis=1) > 0]
    if not table.index.is_unique:
        table = table.groupby(level=0, sort=False).mean()
    if not unread:
        return table, []
    examples = ", ".join(repr(text[:30]) for text, _ in unread.most_common(5))
    note = f"Of the values of {adviser}, {unread.total():,} cannot be read, and are no advice: {examples}."
    return table, [f"{note} Write a class, such as {task.classes[0]}, or a probability, such as 0.8 or 80%."]


def as_frame(opinions: Iterable[Opinion], ids: Sequence[str] | None = None) -> pd.DataFrame:
    """Return opinions as the rows of a table."""
    opinions = list(opinions)
    index: pd.Index = pd.RangeIndex(len(opinions))
    if ids is not None:
        index = pd.Index(ids, "str")
    return pd.DataFrame(opinions, index, dtype=float).fillna(0.0)


def _written(value: Any, classes: Sequence[str]) -> str:
    if isinstance(value, bool | np.bool_):  # as a rule gives them
        return find_class(bool(value), classes) or str(int(value))
    if isinstance(value, pd.Series):
        value = value.to_dict()
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if value is pd.NA:
        return ""
    return as_text(value).strip()


def _chances_among(texts: list[str], classes: Sequence[str]) -> dict[str, float]:
    """Return those of an adviser's distinct values that are probabilities."""
    numbers = {text: _chance(text) for text in texts}
    chances = {text: number for text, number in numbers.items() if 0 <= number <= 1}
    if sum(number > 1 for number in numbers.values()) > len(chances):  # its 0 and 1 are of another scale
        return {}
    if any(0 < chance < 1 for chance in chances.values()):
        return chances
    return {text: chance for text, chance in chances.items() if not find_class(text, classes)}


def _opinion(text: str, chance: float | None, task: Task, adviser: str) -> Opinion:
    """Read a class, probabilities by class, or else the ``chance`` of the misinformation class."""
    if text.startswith("{"):
        return _by_class(text, task.classes)
    if chance is None:
        name = find_class(text, task.classes)
        if name:
            return {name: 1.0}
        return {}
    if task.positive is None:
        raise InputError(
            f"The advice {text[:30]} of {adviser} is a probability: say of which class as {option('data.positive')}"
        )
    return dict.fromkeys(task.classes, (1 - chance) / (len(task.classes) - 1)) | {task.positive: chance}


def _chance(text: str) -> float:
    number, percent, _ = text.replace(",", ".").partition("%")
    try:
        chance = float(number)
    except ValueError:
        return math.nan
    if percent:
        return chance / 100
    return chance


def _by_class(text: str, classes: Sequence[str]) -> Opinion:
    """What is left of 1 goes to the classes that are not named."""
    try:
        written: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    opinion: Opinion = {}
    for name, value in written.items():
        class_name = find_class(name, classes)
        chance = _chance(as_text(value))
        if not (class_name and 0 <= chance <= 1):
            return {}
        opinion[class_name] = opinion.get(class_name, 0) + chance  # a group has those of its members
    others = [name for name in classes if name not in opinion]
    if opinion and others:
        opinion |= dict.fromkeys(others, max(0, 1 - sum(opinion.values())) / len(others))
    total = sum(opinion.values())
    if not total:
        return {}
    return {name: chance / total for name, chance in opinion.items()}
