"""The classes of a person's run: as a table names them, and as people add to them."""

from dataclasses import replace

from rumorsift_core.errors import require
from rumorsift_core.labels import find_class
from rumorsift_core.options import option
from rumorsift_core.positive import grouped
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.table import PostsTable
from rumorsift_core.task import Task


class Classes:
    """Changes the classes that a ledger holds."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def task(self) -> Task:
        task = self._ledger.task
        assert task
        return task

    def add(self, name: str, place: int | None = None) -> None:
        """Give the run a class that no table or setting need name, at that place among the others or else last."""
        classes = list(self.task.classes)
        if place is None:
            place = len(classes)
        classes.insert(place, name)
        self._save(classes, {*self._ledger.added_classes, name})

    def remove(self, name: str) -> None:
        """Take away a class that ``add`` gave."""
        self._save([other for other in self.task.classes if other != name], set(self._ledger.added_classes))

    def choose_positive(self, name: str | None) -> None:
        """Say which class is misinformation."""
        self._ledger.task = replace(self.task, positive=name)

    def restore(self) -> None:
        """Bring back any class that a standing label or a disagreement has, and the run has lost."""
        if self._ledger.task:
            for name in sorted(self._ledger.answers.classes_used().difference(self.task.classes)):
                self.add(name)

    def _save(self, classes: list[str], added: set[str]) -> None:
        with self._ledger.transaction():
            self._ledger.task = replace(self.task, classes=classes)
            self._ledger.added_classes = [name for name in classes if name in added]


def reconciled_task(ledger: Ledger, table: PostsTable) -> Task:
    """Return the classes, in the spelling and order that the labels so far were given under, and the target."""
    stored = ledger.task
    contents = table.contents
    named = _in_the_order_of_keys(table)
    named += [name for name in ledger.added_classes if not find_class(name, contents.classes)]
    if stored is None:
        return Task(named, contents.positive, target=contents.target)

    target = contents.target
    if stored.target and not table.has_posts and table.target is None:
        target = stored.target
    used = ledger.answers.classes_used()
    stored = _regrouped(stored, contents.positive, used, ledger)
    written = [label for label in contents.corpus.posts["label"].unique() if label]
    are_the_stored = table.classes is None and set(named) == set(stored.classes)  # whose order stays
    if not used and not are_the_stored and (table.classes is not None or written or table.earlier):
        classes = named
        strange = []
    elif table.classes is not None:
        kept = [name for name in stored.classes if find_class(name, named) or name in used]
        classes = [*kept, *(name for name in named if not find_class(name, kept))]
        strange = [name for name in used if not find_class(name, named)]
    else:
        classes = stored.classes
        strange = [name for name in written if not find_class(name, classes)]
    require(
        not strange,
        f"The labels in {ledger.path.parent} are {', '.join(stored.classes)}, but those here are {', '.join(named)}: "
        f"name them all as {option('data.classes')}, or give another {option('run_dir')}",
    )

    candidates = [stored.positive, contents.positive]
    if table.positive is not None:
        candidates.reverse()
    positives = [find_class(name, classes) for name in candidates if name]
    return Task(classes, next(filter(None, positives), None), target=target)


def _in_the_order_of_keys(table: PostsTable) -> list[str]:
    """Return a table's classes. Unless the user has ordered them, people keep the page's keys of its source."""
    classes = list(table.contents.classes)
    earlier = table.earlier
    if earlier and table.classes is None and set(earlier.classes) == set(classes):
        return earlier.classes
    return classes


def _regrouped(stored: Task, positive: str | None, used: set[str], ledger: Ledger) -> Task:
    """Return a run's task with any new group as one class. Labels that were given to its members would lose that."""
    if positive is None or find_class(positive, stored.classes):
        return stored
    classes = list(grouped(stored.classes, [positive]))
    require(
        classes == stored.classes or not used,
        f"The labels in {ledger.path.parent} were given as {', '.join(stored.classes)}, so {positive!r} cannot be one "
        f"class there: give that run's scores as the table, with another {option('run_dir')}",
    )
    return replace(stored, classes=classes)
