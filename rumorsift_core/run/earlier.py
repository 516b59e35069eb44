"""A run's labels, as the source of a later event."""

from pathlib import Path

from rumorsift_core.errors import require
from rumorsift_core.reading.earlier import EarlierLabels
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger


def labels_of_run(path: Path) -> EarlierLabels:
    """Return the labels that stand in a run's folder, and those of its own source. Nothing there is changed."""
    with reading_ledger(RunFolder(path)) as ledger:
        task = ledger.task
        source = ledger.source
        labels = ledger.answers.labels()
        posts = [(post.text, labels[post.id], post.domain) for post in ledger.posts.find("id", labels) if post.text]
    require(
        task and len(posts) == len(labels),
        f"{path} does not hold the texts of all its posts: run label or fit on it once, with its table",
    )
    assert task
    if source:
        inherited = source.as_posts(task.classes, task.positive)
        posts += inherited[["text", "label", "domain"]].itertuples(index=False, name=None)
    return EarlierLabels(path.resolve().name, posts, task.positive, tuple(task.classes))
