"""A run's labels, as the source of a later event."""

from pathlib import Path

from datamodules.corpora.earlier import EarlierLabels
from rumorsift.store.folder import RunFolder
from rumorsift.store.ledger import LEDGER
from rumorsift_core.errors import require


def read_run(path: Path) -> EarlierLabels | None:
    """Return the labels that stand in a run's folder, and those of its own source. Nothing there is changed."""
    if not (path / LEDGER).exists():
        return None
    with RunFolder(path).reading() as ledger:
        task, labels = ledger.task, ledger.labels()
        posts = ledger.posts.find("id", labels) if ledger.holds_posts else []
        require(
            task and len(labels) == sum(post.text is not None for post in posts),
            f"An earlier version did not store the posts of {path}: run label or fit on it once, with its table",
        )
        assert task
        found = [(post.text or "", labels[post.id], post.domain) for post in posts]
        if ledger.source:
            inherited = ledger.source.as_posts(task.classes, task.positive)
            found += inherited[["text", "label", "domain"]].itertuples(index=False, name=None)
    return EarlierLabels(path.resolve().name, found, task.positive)
