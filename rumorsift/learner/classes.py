"""The classes of a person's run, when a table names its own."""

from datamodules.corpora import Table
from lightning_modules import Task
from rumorsift.store.ledger import Ledger
from rumorsift_core.errors import require
from rumorsift_core.labels import find_class


def reconciled_task(ledger: Ledger, table: Table) -> Task:
    """Return the classes, in the spelling and order that the labels so far were given under, and the target."""
    task, contents, used = ledger.task, table.contents, set(ledger.labels().values())
    used |= {label for people in ledger.disputes().values() for label in people.values()}
    own, written = contents.classes, contents.corpus.posts["label"].unique()
    own += tuple(name for name in ledger.added_classes if not find_class(name, own))
    target = table.target if table.has_posts or table.names_target or not (task and task.target) else task.target
    if not task or (not used and (table.names_classes or any(written) or table.earlier)):
        chosen = task and task.positive and find_class(task.positive, own)
        positive = contents.positive if table.names_positive else chosen or contents.positive
        return Task(list(own), positive, target=target)
    if table.names_classes:
        kept = [name for name in task.classes if find_class(name, own) or name in used]
        classes = [*kept, *(name for name in own if not find_class(name, kept))]
        strange = [name for name in used if not find_class(name, own)]
    else:
        classes = task.classes
        strange = [name for name in written if name and not find_class(name, classes)]
    require(
        not strange,
        f"The labels in {ledger.path.parent} are {', '.join(task.classes)}, but those here are {', '.join(own)}: "
        "name them all as --data.classes, or give another --run_dir",
    )
    wanted = [contents.positive, task.positive]
    found = [find_class(name, classes) for name in (wanted if table.names_positive else wanted[::-1]) if name]
    return Task(classes, next(filter(None, found), None), target=target)
