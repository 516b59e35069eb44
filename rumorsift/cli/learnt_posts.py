"""Keeping the posts whose labels a model has learnt out of its score."""

import html
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lightning_modules import PostClassifier
from rumorsift.cli.checkpoints import is_kept_in
from rumorsift.cli.other_posts import OtherPosts, loaded_as_its_run, settings_for
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import counted
from rumorsift_core.posts import letters
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.run.pools import pool_posts
from rumorsift_core.shingles import Shingles

WITHOUT_SOURCE = "fit a model that uses no source, as with --model.use_source false"


class Learnt(NamedTuple):
    """The texts whose labels a model has learnt, in its run and from its source, and whether those are all."""

    answered: list[str]
    source: list[str]
    is_all: bool


def without_learnt(other: OtherPosts, model: PostClassifier, folder: RunFolder, checkpoint: Path | None) -> OtherPosts:
    """Leave out the posts that the model has learnt, and note any doubt about the rest. Refuse if none remains."""
    learnt = _learnt(model, folder, checkpoint)
    notes = list(other.notes)
    if not learnt.is_all:
        _refuse_a_source_event(other, model)
        notes.append(
            f"Not every post that the model has learnt can be found from {folder.path}. "
            "Any that is among these inflates the scores."
        )

    wordings = _wordings(other.posts["text"].tolist())
    in_source = wordings.isin(_wordings(learnt.source)).to_numpy()
    is_learnt = in_source | wordings.isin(_wordings(learnt.answered)).to_numpy()
    if is_learnt.all():
        remedy = "give other posts"
        if in_source.any():
            remedy = WITHOUT_SOURCE
        raise InputError(
            f"The model has learnt every labelled post of {other.name}, so no score would be fair: {remedy}"
        )
    if is_learnt.any():
        notes.append(f"Left out {counted(int(is_learnt.sum()), 'post')} that the model has learnt.")
    posts = other.posts[~is_learnt]

    texts = learnt.answered + learnt.source
    if texts:
        repeats = int(Shingles(posts["text"].tolist()).nearly_repeat(Shingles(texts)).sum())
        if repeats:
            notes.append(f"Near duplicates of a learnt post, which are scored and may flatter the model: {repeats:,}.")
    return other._replace(posts=posts, notes=notes)


def _wordings(texts: list[str]) -> pd.Series:
    """One reader turns a tweet's entities back into letters, and another leaves them."""
    return pd.Series([wording_key(html.unescape(text)) for text in texts], dtype=object)


def _learnt(model: PostClassifier, folder: RunFolder, checkpoint: Path | None) -> Learnt:
    if not folder.has_ledger:
        return Learnt([], [], is_all=False)
    with reading_ledger(folder) as ledger:
        may_know_undone = bool(checkpoint or model.warm_start or ledger.unlearnt())
        answered = _answered(ledger, model.uses_source, may_know_undone)
        source = _source(ledger, folder, model)
    is_of_this_run = checkpoint is None or is_kept_in(checkpoint, folder)
    is_all = is_of_this_run and source is not None and None not in answered
    return Learnt([text for text in answered if text], source or [], is_all)


def _answered(ledger: Ledger, uses_source: bool, with_undone: bool) -> list[str | None]:
    """Return the texts of the ledger's labelled posts. Those of a table's other events are its source."""
    ids = set(ledger.answers.labels())
    if with_undone:
        ids |= {id_ for id_, _ in ledger.answers.ever_given(post.id for post in ledger.posts.all())}
    posts = ledger.posts.find("id", ids)
    if uses_source:
        return [post.text for post in posts]
    pool = pool_posts(ledger).index
    return [post.text for post in posts if post.text is None or post.id in pool]


def _source(ledger: Ledger, folder: RunFolder, model: PostClassifier) -> list[str] | None:
    """Return the source's texts. A simulation keeps only their checksum, so they are None if its corpus has changed."""
    if not model.uses_source:
        return []
    if ledger.source:
        return ledger.source.as_posts(model.task.classes, model.task.positive)["text"].tolist()
    if not (ledger.is_benchmark and ledger.identity and "source" in ledger.identity.digests):
        return []
    data = loaded_as_its_run(settings_for(ledger.config["data"]), folder, with_source=True)
    if data is None or data.snapshot.digests.get("source") != ledger.identity.digests["source"]:
        return None
    return data.view.texts(data.split.source)


def _refuse_a_source_event(other: OtherPosts, model: PostClassifier) -> None:
    """Where the texts are not known, a model still has the names of its events."""
    events = {letters(name.removeprefix("source ")) for name in model.task.domains if name != model.task.target}
    require(
        letters(other.event) not in events,
        f"The model has learnt {other.event} as its source, so no score would be fair: {WITHOUT_SOURCE}",
    )
