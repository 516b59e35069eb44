"""The record of a run: one SQLite file, from which every other file but the weights is derived."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.corpora.earlier import EarlierLabels
from datamodules.features.arithmetic import Arithmetic
from lightning_modules import Task
from rumorsift.energy import Cost
from rumorsift.store.answers import Answer, Answers
from rumorsift.store.changes import StoredChanges, now
from rumorsift.store.database import Fact, Record
from rumorsift.store.facts import Findings, Logged, Map, SavedModel, Sizes, Snapshots, StoryEncoder
from rumorsift.store.identity import Identity
from rumorsift.store.migrations import STEPS
from rumorsift.store.posts import StoredPosts
from rumorsift.store.stories import StoredStories
from rumorsift_core.reading.classes import label_column
from rumorsift_core.reading.layout import Columns
from rumorsift_core.tables.sheet import Dialect

LEDGER = "labels.sqlite"


class Pick(NamedTuple):
    """The strategy that last picked a post, and the class predicted for it then. A first random draw has neither."""

    strategy: str | None
    predicted: str | None


class Prediction(NamedTuple):
    """A test post's true label, and the model's view of it."""

    id: str
    label: str
    predicted: str
    probabilities: list[float]


class Ledger(Record):
    """A run's posts, answers, rounds and facts."""

    config = Fact[dict[str, Any]](dict[str, Any], {})
    """The resolved settings."""
    identity = Fact[Identity | None](Identity | None)
    is_benchmark = Fact[bool | None](bool | None)
    """Whether the posts are a fixed corpus whose labels are hidden, or a user's own, which can grow."""
    data = Fact[Sizes | None](Sizes | None)
    task = Fact[Task | None](Task | None)
    source = Fact[EarlierLabels | None](EarlierLabels | None)
    """The last ``data.source`` that a user's own run was given."""
    roles = Fact[dict[int, dict[str, int]]](dict[int, dict[str, int]], {})
    """For each stored header's number, the position of each role's column."""
    dialect = Fact[Dialect](Dialect, Dialect())
    """That of the run's own table."""
    encoding = Fact[str | None](str | None)
    """The last ``data.encoding`` that a user's own run was given."""
    model = Fact[SavedModel | None](SavedModel | None)
    fitted = Fact[tuple[int, str] | None](tuple[int, str] | None)
    """The number of entries that the last round had seen, and a name for its posts and settings."""
    first_picks = Fact[list[str]](list[str], [])
    """The posts to ask about before there is any round."""
    history = Fact[Snapshots | None](Snapshots | None)
    budget = Fact[int | None](int | None)
    stopped = Fact[str | None](str | None)
    """Why the run ended, if it has."""
    notes = Fact[list[str]](list[str], [])
    setup = Fact[dict[str, Cost]](dict[str, Cost], {})
    """What each stage before the first round cost."""
    findings = Fact[Findings](Findings, {})
    map = Fact[Map | None](Map | None)
    story_encoder = Fact[StoryEncoder | None](StoryEncoder | None)
    wanted_encoder = Fact[str](str, "auto")
    """The one last given to the page or to stories, or an empty string for none. A stand-in does not name it."""
    matcher = Fact[str](str, "")
    """A name for what matched the posts with the known claims."""
    added_classes = Fact[list[str]](list[str], [])
    """The classes that people added on the page, which no table or setting need name."""
    seeks_stories = Fact[bool](bool, False)
    """Whether the page asks about new stories, and not about what would teach the model most."""
    logged = Fact[dict[str, Logged]](dict[str, Logged], {})
    """By W&B's entity and project."""
    revision = Fact[int](int, 0)
    """Rises whenever a stored post, the source or a source post's label changes."""
    row_arrivals = Fact[list[tuple[int, int]]](list[tuple[int, int]], [])
    """Pairs of a row's place and an arrival, which brought the rows from that place on."""
    is_live = Fact[bool](bool, False)
    """Whether posts with times have joined since the first label."""
    has_first_recipe = Fact[bool](bool, False)
    """Whether it had labels before format 4, whose new defaults it therefore does without."""
    arithmetic = Fact[Arithmetic | None](Arithmetic | None)
    """What a precision of auto means for its encoders, as chosen where it first encoded."""
    shared_answers = Fact[int | None](int | None)
    """Up to this entry, which format 2 wrote, a post had one answer for everybody."""

    def __init__(self, path: Path, create: bool = False) -> None:
        super().__init__(path, STEPS, create)
        self.posts, self.stories = StoredPosts(self), StoredStories(self)
        self.changes = StoredChanges(self)
        self._shared = math.inf if (last := self.shared_answers) is None else last
        self._read, self._answers = 0, Answers()

    @property
    def holds_posts(self) -> bool:
        """Whether it is of a format that stores its posts."""
        return self.shared_answers is not None

    @property
    def classes_in_use(self) -> list[str] | None:
        """The classes, once a label has settled them."""
        return self.task.classes if self.task and self.labels() else None

    @property
    def positive(self) -> str | None:
        """The class that is misinformation, if one is named."""
        return task.positive if (task := self.task) else None

    @property
    def is_simulation(self) -> bool:
        """``is_benchmark``, for any format."""
        return bool(self.is_benchmark if self.holds_posts else self.data and self.data.test)

    @property
    def table_encoding(self) -> str | None:
        """``encoding``, for a simulation and for any format."""
        return self.encoding or self.config.get("data", {}).get("init_args", {}).get("encoding")

    @property
    def began_early(self) -> bool:
        """``has_first_recipe``, for any format."""
        return self.has_first_recipe or (self.value("PRAGMA user_version") < 4 and self.entries() > 0)

    @property
    def label_columns(self) -> set[str] | None:
        """The columns that have given labels, once a user's own run has begun. Before format 4, none was guessed."""
        if self.is_simulation or not self.task:
            return None
        headers = self.posts.headers() if self.roles else {}
        return {label_column(Columns(headers[number], places)) for number, places in self.roles.items()}

    def entries(self) -> int:
        """Return how many labels, skips and undos there have been."""
        return self.value("SELECT max(entry) FROM labels") or 0

    def unlearnt(self) -> int:
        """Return how many of those have come since the last round, if there has been one."""
        return self.entries() - fitted[0] if (fitted := self.fitted) else 0

    def answers(self) -> Mapping[str, Answer]:
        """Return the answer that stands for each post: the latest that is not undone, unless a blind one differs."""
        assert not self.database.in_transaction, "what is read here is remembered, so it must not be rolled back"
        rows = self.database.execute("SELECT * FROM labels WHERE entry > ? ORDER BY entry", (self._read,))
        for entry, id_, action, label, origin, who, _, _, strategy, *newer in rows.fetchall():
            blind, undoes = [*newer, None, None][:2]  # older formats lack these columns
            if entry <= self._shared:
                self._answers.given.pop(id_, None)
            if action == "undo":
                self._answers.undo(id_, who, undoes)
            else:
                self._answers.add(id_, entry, Answer(label, origin, who, strategy, bool(blind)))
            self._read = entry
        return self._answers.standing

    def given(self) -> Mapping[str, Mapping[int, Answer]]:
        """Return every answer that has not been undone, by post and then by its entry's number."""
        self.answers()
        return self._answers.given

    def answers_by_person(self) -> Mapping[str, Mapping[str, Answer]]:
        """Return each person's own answer, by post and then by person."""
        self.answers()
        return self._answers.by_person

    def disputes(self) -> Mapping[str, Mapping[str, str]]:
        """Return the labels by person of each post that is not learnt, because people disagree on it."""
        self.answers()
        return self._answers.disputes

    def first_opinions(self) -> Mapping[str, Mapping[str, str]]:
        """Return the labels that people gave to a post without sight of each other's, by post and then by person."""
        self.answers()
        return self._answers.first_opinions

    def labels(self) -> dict[str, str]:
        """Return the labels that stand by id, the latest last."""
        return {id_: answer.label for id_, answer in self.answers().items() if answer.label is not None}

    def last_labels_by(self, source: str, ids: Iterable[str]) -> dict[str, str | None]:
        """Return the latest label that each post got from ``source`` or any ``source:name``, even if it was undone."""
        rows = sorted(self.select_in("SELECT entry, id, label, who FROM labels", "id", ids))
        return {id_: label for _, id_, label, who in rows if who.partition(":")[0] == source}

    def ever_answered(self, ids: Iterable[str]) -> set[tuple[str, str]]:
        """Return each of these posts with everyone who has answered it, even if that was undone."""
        return set(self.select_in("SELECT id, who FROM labels", "id", ids))

    def reconsidered(self, ids: Iterable[str]) -> set[str]:
        """Return those of the posts that have been given a label twice, not counting labels that were undone."""
        given = self.given()
        return {id_ for id_ in ids if sum(answer.label is not None for answer in given.get(id_, {}).values()) > 1}

    def queried(self) -> list[tuple[int, str, str]]:
        """Return the round, id and label of each post that a strategy picked, unless that label was undone."""
        given = self.given()
        query = "SELECT entry, round, id, label FROM labels WHERE origin = 'query' AND action = 'label' ORDER BY entry"
        rows = self.database.execute(query).fetchall()
        return [(number, id_, label) for entry, number, id_, label in rows if entry in given.get(id_, ())]

    def add_answers(self, answers: Mapping[str, Answer], undo: bool = False) -> dict[str, int]:
        """Add answers or, with ``undo``, take back all that each one's person gave its post. Return their entries."""
        return self._add_entries(answers, undo, {})

    def retract(self, entries: Mapping[str, int]) -> None:
        """Take back one entry of each post, so that the post is as if it had never had that answer."""
        given = self._answers.given  # as last read, since a transaction may be open
        self._add_entries({id_: given[id_][entry] for id_, entry in entries.items()}, True, entries)

    def _add_entries(self, answers: Mapping[str, Answer], undo: bool, undone: Mapping[str, int]) -> dict[str, int]:
        when = now()
        number = self.round_count()
        rows = []
        for id_, (label, origin, who, strategy, blind) in answers.items():
            action = "skip" if label is None else "label"
            if undo:
                action = "undo"
                label = None
            rows.append((id_, action, label, origin, who, when, number, strategy, blind, undone.get(id_)))
        with self.transaction():
            self.write("INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            first = self.entries() - len(rows) + 1
        return {id_: entry for entry, id_ in enumerate(answers, first)}

    def undo(self, ids: Iterable[str], who: str) -> None:
        """Take back that person's answers for these posts. Other people's stay."""
        people = self.answers_by_person()
        self.add_answers({id_: people[id_][who] for id_ in ids if who in people.get(id_, ())}, undo=True)

    def add_class(self, name: str, place: int | None = None) -> None:
        """Give the run a class that no table or setting need name, at that place among the others or else last."""
        task = self.task
        assert task
        classes = list(task.classes)
        classes.insert(len(classes) if place is None else place, name)
        added = {*self.added_classes, name}
        with self.transaction():
            self.task = replace(task, classes=classes)
            self.added_classes = [other for other in classes if other in added]

    def remove_class(self, name: str) -> None:
        """Take away a class that ``add_class`` gave."""
        task = self.task
        assert task
        with self.transaction():
            self.task = replace(task, classes=[other for other in task.classes if other != name])
            self.added_classes = [other for other in self.added_classes if other != name]

    def restore_classes(self) -> None:
        """Bring back any class that a standing label or a disagreement has, and the run has lost."""
        task = self.task
        if not task:
            return
        used = set(self.labels().values())
        for opinions in self.disputes().values():
            used.update(opinions.values())
        for name in sorted(used.difference(task.classes)):
            self.add_class(name)

    def post_notes(self, ids: Iterable[str] | None = None) -> dict[str, dict[str, str]]:
        """Return what people have noted of the posts, or of these, by post and then by person."""
        query, notes = "SELECT post, who, text FROM post_notes", dict[str, dict[str, str]]()
        for id_, who, text in self.database.execute(query) if ids is None else self.select_in(query, "post", ids):
            notes.setdefault(id_, {})[who] = text
        return notes

    def save_post_note(self, id_: str, who: str, text: str) -> None:
        """Replace that person's note on a post. An empty one removes it."""
        if text:
            self.write("REPLACE INTO post_notes VALUES (?, ?, ?, ?)", [(id_, who, now(), text)])
        else:
            self.write("DELETE FROM post_notes WHERE post = ? AND who = ?", [(id_, who)])

    def checks(self, ids: Iterable[str]) -> dict[str, dict[str, float]]:
        """Return, for those of the posts that were drawn at random, their scores from before they had a label."""
        return {id_: json.loads(scores) for id_, scores in self.select_in("SELECT * FROM checks", "id", ids)}

    def add_checks(self, scores: Mapping[str, Mapping[str, float]]) -> None:
        # A model that may have learnt a post, even from a label since undone, cannot check it.
        self.write(
            "REPLACE INTO checks SELECT :id, :scores WHERE NOT EXISTS (SELECT 1 FROM labels WHERE id = :id)",
            [{"id": id_, "scores": json.dumps(own)} for id_, own in scores.items()],
        )

    def picked(self, ids: Iterable[str]) -> dict[str, Pick]:
        """Return those of the posts that have ever been picked."""
        return {id_: Pick(*pick) for id_, *pick in self.select_in("SELECT * FROM picks", "id", ids)}

    def add_picks(self, picks: Mapping[str, Pick]) -> None:
        self.write("REPLACE INTO picks VALUES (?, ?, ?)", [(id_, *pick) for id_, pick in picks.items()])

    def latest_picks(self) -> list[str]:
        """Return the posts to ask about, the most wanted first."""
        saved = self.value("SELECT picks FROM rounds ORDER BY round DESC LIMIT 1")
        return self.first_picks if saved is None else json.loads(saved)

    def round_count(self) -> int:
        return self.value("SELECT max(round) + 1 FROM rounds") or 0

    def rounds(self, first: int = 0) -> list[dict[str, Any]]:
        """Return each committed round's number, label count, scores, steps and cost."""
        rows = self.database.execute("SELECT figures FROM rounds WHERE round >= ? ORDER BY round", (first,))
        return [json.loads(figures) for [figures] in rows]

    def last_round(self) -> dict[str, Any] | None:
        return next(reversed(self.rounds(self.round_count() - 1)), None)

    def current_round(self) -> dict[str, Any] | None:
        """Return the last round, unless its figures are of another misinformation class than the present one."""
        return last if (last := self.last_round()) and last.get("positive") == self.positive else None

    def add_round(self, figures: Mapping[str, Any], picks: Sequence[str], strategy: str) -> None:
        row = (figures["round"], json.dumps(figures), json.dumps(picks), strategy)
        self.write("INSERT INTO rounds VALUES (?, ?, ?, ?)", [row])

    def predictions(self, first: int = 0) -> Iterator[tuple[int, Prediction]]:
        """Yield the predictions from round ``first`` on, each with its round's number."""
        rows = self.database.execute("SELECT * FROM predictions WHERE round >= ? ORDER BY round, rowid", (first,))
        return ((number, Prediction(id_, label, predicted, json.loads(p))) for number, id_, label, predicted, p in rows)

    def add_predictions(self, number: int, predictions: Iterable[Prediction]) -> None:
        rows = [(number, *row[:3], json.dumps(row.probabilities)) for row in predictions]
        self.write("INSERT INTO predictions VALUES (?, ?, ?, ?, ?)", rows)
