"""Where a stream's posts come from: a corpus replayed in time order, or lines as they arrive."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import pandas as pd
from tqdm.auto import tqdm

from rumorsift.console import one_line
from rumorsift.streaming.learner import StreamLearner
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class, label_key, none_keys
from rumorsift_core.links import LINK_TO_SPACE, without_links
from rumorsift_core.run.journal import Features, Post
from rumorsift_core.tables.limits import MAX_ROW_CHARACTERS, MAX_TEXT_CHARACTERS
from rumorsift_core.tables.sheet import as_text, column_key

Featurize = Callable[[Sequence[str]], Features]


def replay(learner: StreamLearner, posts: pd.DataFrame, classes: Sequence[str], featurize: Featurize) -> Iterator[Post]:
    """Go on through posts that are in time order, a block in each transaction. Yield each once it is on record."""
    journal, pace = learner.journal, learner.pace
    end = min(len(posts), pace.stop_after or len(posts))
    with tqdm(total=end, initial=journal.seen, desc="Replaying", unit="post", leave=False, disable=None) as bar:
        while (start := journal.seen) < end:
            block = posts.iloc[start : start + pace.block if start else pace.first]
            with journal.transaction():
                learner.predict(block.index.tolist(), featurize(block["text"].tolist()))
                # Only now do the labels enter the journal, where scoring needs even those that are never learnt.
                for id_, label in block["label"][block["label"].ne("")].items():
                    journal.set_label(id_, classes.index(label), learn=False)
                for post in journal.to_learn(start - pace.delay, journal.seen - (pace.delay if start else 0)):
                    journal.set_label(post.id, post.label or 0, learn=True)
                learner.learn()
            bar.update(len(block))
            yield from journal.posts(start)


def follow(
    learner: StreamLearner, lines: IO[bytes], replies: IO[str], classes: Sequence[str], featurize: Featurize
) -> Iterator[Post]:
    """Answer each line once it is on record. Yield the posts that are new."""
    journal, number = learner.journal, 0
    while line := lines.readline(MAX_ROW_CHARACTERS):
        number += 1
        seen = journal.seen
        if line.strip():
            try:
                if len(line) == MAX_ROW_CHARACTERS:
                    while line and not line.endswith(b"\n"):
                        line = lines.readline(MAX_ROW_CHARACTERS)
                    raise InputError(f"The line is over {MAX_ROW_CHARACTERS:,} bytes")
                with journal.transaction():
                    reply = _take(learner, _fields(line), classes, featurize)
            except InputError as error:
                reply = {"line": number, "error": one_line(error)}
            print(json.dumps(reply), file=replies, flush=True)
        yield from journal.posts(seen)


def _fields(line: bytes) -> dict[str, str]:
    try:
        return {column_key(name): as_text(value).strip() for name, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError("The line is not a JSON object in UTF-8") from error


def _take(
    learner: StreamLearner, fields: dict[str, str], classes: Sequence[str], featurize: Featurize
) -> dict[str, Any]:
    journal, text, written = learner.journal, fields.get("text", ""), fields.get("label", "")
    label = find_class(written, classes)
    is_none = label_key(written) in none_keys(classes)
    require(label or is_none, f"The label {written[:60]!r} is not one of {', '.join(classes)}")
    require(text or label, "A line needs a text, a label, or both")
    require(len(text) <= MAX_TEXT_CHARACTERS, f"The text is over {MAX_TEXT_CHARACTERS:,} characters")
    require(text or fields.get("id"), "A label needs the id of its post")
    id_ = fields.get("id") or wording_key(text)
    if (post := journal.find(id_)) is None:
        require(text, f"Post {id_[:60]} has not been seen: send its text first")
        [post] = learner.predict([id_], featurize([text]))
    else:  # sent again, as after a kill: it gets the answer that it had
        known = journal.text_of(post)
        # Journals of 0.2.0 lack the text that follows a link with no space between.
        forms = map(without_links, (text, LINK_TO_SPACE.sub("http", text)))
        require(not text or known in forms, f"The id {id_[:60]} belongs to another post")

    reply: dict[str, Any] = {"id": id_}
    if text:
        chosen = post.scores["chosen"] if post.scores else [None] * len(classes)
        reply["predicted"] = post.scores and classes[post.predicted]
        reply |= {f"p_{name}": score for name, score in zip(classes, chosen, strict=True)} | {"ask": post.asked}
    if label:
        require(post.label in (None, classes.index(label)), f"Post {id_[:60]} already has another label")
        # A label that comes with its post costs nothing to send, so the budget decides whether it is learnt.
        reply["learnt"] = post.learnt is not None or post.asked or not text
        if post.learnt is None:
            journal.set_label(id_, classes.index(label), reply["learnt"])
            learner.learn()
    return reply
