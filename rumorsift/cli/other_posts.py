"""The posts of another event or file that ``test`` is given, under a model's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from rumorsift.callback import as_its_run_reads
from rumorsift.cli.settings import Settings, config_option
from rumorsift.cli.setups import following_folder
from rumorsift.cli.trained import as_its_run_read
from rumorsift_core.advice import Advice
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class
from rumorsift_core.posts import Corpus, find_event
from rumorsift_core.reading.contents import WHOLE_TABLE
from rumorsift_core.reading.earlier import matched_classes
from rumorsift_core.run.finding import RUNS
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up, reading_ledger
from rumorsift_core.run.table import NO_FILES, Habits
from rumorsift_core.task import Task

OF_THE_SAME_POSTS = ("data.split", "data.test", "data.validation", "data.test_path", "data.classes", "data.positive")
"""The settings that divide a run's posts or name their classes, and choose no others."""
ROLES = ("text", "label", "time", "domain")


class OtherPosts(NamedTuple):
    """An event or a file, as a model is to be scored on it.

    Attributes:
        name: What messages call it.
        event: Its event, as its corpus spells that.
        posts: Its labelled posts by id, each with its ``label`` as the model's class.
        advice: What came with them, under the model's classes.
        notes: What the user should know.
    """

    name: str
    event: str
    posts: pd.DataFrame
    advice: Advice
    notes: list[str]


def settings_for(data: Any, arguments: Sequence[str] = ()) -> Settings:
    """Return settings that have nothing of a run but this part of its config. Their model is never made."""
    return Settings([config_option({"model": "KernelDetector", "data": data}), *arguments], "test")


def loaded_as_its_run(settings: Settings, folder: RunFolder, with_source: bool) -> PostsDataModule | None:
    """Return the posts of some settings as a run would have them, or None if it could not read them."""
    try:
        data = as_its_run_reads(settings.build("data"), folder.path, RUNS)
        data.seed = settings.seed
        data.load(with_source)
    except (InputError, OSError):
        return None
    return data


def names_other_posts(settings: Settings, folder: RunFolder) -> bool:
    """Return whether some settings ask for other posts than the run's. Its own may have moved."""
    settings = following_folder(settings, folder.path)
    asked = flattened(settings.description().config["data"], "data")
    with reading_ledger(folder) as ledger:
        recorded = flattened(ledger.config.get("data", {}), "data")
        names = (asked.keys() & recorded.keys()).difference(OF_THE_SAME_POSTS)
        if all(asked[name] == recorded[name] for name in names):
            return False
        data = loaded_as_its_run(settings, folder, with_source=False)
        return data is None or not _are_the_runs(data, ledger)


def read_other_posts(data: PostsDataModule, task: Task) -> OtherPosts:
    """Read all the posts of the target, whatever part a split would give them."""
    posts, notes = _read(data)
    event = find_event(data.target, sorted(posts["domain"].unique()) or [data.target])
    posts = posts[posts["domain"].eq(event)]
    name = data.title
    if event != WHOLE_TABLE:
        name = f"{data.title}, {event}"
    labelled = posts[posts["label"].ne("")]
    require(
        len(labelled), " ".join([*notes, f"{name} has no labels to score against: name their column as --data.label"])
    )

    spelling = _spelling(sorted(labelled["label"].unique()), data.positive, task, name)
    sentences = [*notes]
    if len(labelled) < len(posts):
        sentences.append(f"Posts with no label, which are not scored: {len(posts) - len(labelled):,}.")
    sentences += [f"Its {old!r} counts as {new!r}." for old, new in spelling.items() if not find_class(old, [new])]
    if data.positive in spelling and task.positive and spelling[data.positive] != task.positive:
        # The same names may mean the opposite here, as 0 and 1 often do.
        require(
            not isinstance(data, Table) or data.table.positive is None,
            f"data.positive is {data.positive!r}, but the model's misinformation class is {task.positive!r}: "
            "leave it out if the labels mean what the model's do, or else rename them",
        )
        sentences.append(f"Precision, recall and F1 are those of the model's misinformation class, {task.positive!r}.")
    labelled = labelled.assign(label=labelled["label"].map(spelling))
    return OtherPosts(name, event, labelled, _advice(data, spelling, task), sentences)


def data_to_read(settings: Settings, arguments: Sequence[str], folder: RunFolder, task: Task) -> PostsDataModule:
    """Return the DataModule that ``test`` was asked for. ``settings`` are its ``arguments`` over the run's own."""
    data = _named_data(settings, arguments, folder)
    if not isinstance(data, Table):
        return data
    require(data.table.has_posts, "Name the labelled posts to score as --data.path, or a corpus as --data")
    table = replace(data.table, test_files=NO_FILES, source_files=NO_FILES)
    reading = as_its_run_read(table.reading, table.files.source, folder, ROLES)
    habits = Habits(reading.usual_encoding, task.classes, advice=task.advisers)
    return data.with_table(replace(table, reading=reading, habits=habits))


def _named_data(settings: Settings, arguments: Sequence[str], folder: RunFolder) -> PostsDataModule:
    """Another event keeps the run's settings. Another corpus or table has only those of the ``arguments``."""
    kind = settings.description().config["data"]["class_path"]
    if kind != look_up(folder, lambda ledger: flattened(ledger.config).get("data")):
        return settings_for(kind, arguments).build("data")
    if kind == Table.__name__:
        data = settings_for(kind, arguments).build("data")
        if data.table.has_posts:
            return data
    return settings.build("data")


def _read(data: PostsDataModule) -> Corpus:
    try:
        return data.read(with_source=False)
    except InputError as error:
        if isinstance(data, Table) or data.path is None:
            raise
        raise InputError(f"{error}. It is read as {data.title}: for a table of your own, add --data Table") from error


def _are_the_runs(data: PostsDataModule, ledger: Ledger) -> bool:
    """Return whether loaded posts are a simulation's own, or a person's with their test posts."""
    if ledger.is_benchmark and ledger.identity:
        return data.snapshot.digests.get("target") == ledger.identity.digests.get("target")
    if not (data.snapshot.has_fixed_test and data.split.pool and ledger.task and data.target == ledger.task.target):
        return False
    wordings = set(map(wording_key, data.view.texts(data.split.pool)))
    return wordings <= {post.wording for post in ledger.posts.find("wording", wordings)}


def _spelling(labels: Sequence[str], positive: str | None, task: Task, name: str) -> dict[str, str]:
    """Return the model's class for each label. Of a pair, the misinformation class may go by another name."""
    namesakes = {label: find_class(label, task.classes) for label in labels}
    spelling = {label: namesake for label, namesake in namesakes.items() if namesake}
    remedy = "rename those labels, or leave them blank"
    shares_a_positive = task.positive in spelling.values() or positive in spelling
    if len(labels) == len(task.classes) == 2 and task.positive and not shares_a_positive:
        spelling = matched_classes(labels, positive, task.classes, task.positive)
        if not positive:
            remedy = "say which of those is misinformation, as --data.positive"
    strange = ", ".join(repr(label[:60]) for label in labels if label not in spelling)[:300]
    classes = ", ".join(task.classes)
    require(not strange, f"{name} has posts of {strange}, but the model's classes are {classes}: {remedy}")
    return spelling


def _advice(data: PostsDataModule, spelling: Mapping[str, str], task: Task) -> Advice:
    """Return the advice of the model's advisers. It may name any of its classes, though the labels lack some."""
    written = {new: old for old, new in spelling.items()}
    data.classes = tuple(written.get(name, name) for name in task.classes)
    data.positive = task.positive and written.get(task.positive, task.positive)
    advice = data.read_advice().of(task.advisers)
    return Advice({name: opinions.rename(columns=spelling) for name, opinions in advice.by_adviser.items()})
