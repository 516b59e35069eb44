"""People who label elsewhere."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from datamodules.duplicates import wording_key
from datamodules.errors import InputError, require
from datamodules.labels import label_key, none_keys
from rumorsift.console import one_line
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.exchange import SKIP, Reply, read_replies, write_sheet, write_tasks

SHOWN = 10


class FileOracle(Oracle):
    """Writes each batch to a folder, and reads the answers from every file there, each under the file's name.

    Args:
        format: How to write a batch.
        folder: The folder. By default, batches/ in the run's folder.
        overrule: Whether an answer in a file replaces another that is already in the ledger.
    """

    who, is_person = "file", True

    def __init__(
        self, format: Literal["csv", "label-studio"] = "csv", folder: str | None = None, overrule: bool = False
    ) -> None:
        self.format, self.folder, self.overrule = format, folder, overrule

    @property
    def batches(self) -> Path:
        return Path(self.folder).expanduser() if self.folder else self.learner.folder.path / "batches"

    def begin(self, learner: ActiveLearner) -> None:
        super().begin(learner)
        standing, problems = learner.questions.answers, list[str]()
        found = self._gather(problems)
        taken = learner.ledger.last_labels_by(self.who, found)
        by_file: dict[str, dict[str, str | None]] = defaultdict(dict)
        for id_, replies in found.items():
            labels = {label: own[0].place for label, own in replies.items() if label is not None}
            label, before = next(iter(labels), None), standing.get(id_)
            if len(labels) > 1:
                both = " and ".join(f"{label} ({place})" for label, place in labels.items())
                problems.append(f"post {id_} has conflicting answers: {both}")
            elif before is None and taken.get(id_, "") == label:
                continue  # it was taken once, and has been undone on the page
            elif before is None or (label not in (None, before.label) and (before.label is None or self.overrule)):
                by_file[replies[label][0].file][id_] = label
            elif label not in (None, before.label):
                problems.append(
                    f"{labels[str(label)]}: {label} conflicts with the earlier answer {before.label} for post {id_}; "
                    "--active.oracle FileOracle --active.oracle.overrule true replaces it"
                )
        for file, answers in by_file.items():
            learner.questions.record(answers, f"{self.who}:{file}")
        self._record_agreement(found)
        if by_file:
            learner.say(f"Took {sum(map(len, by_file.values()))} new answers from {self.batches}.")
        for problem in problems[:SHOWN]:
            learner.say(f"Not taken: {one_line(problem)}")
        if len(problems) > SHOWN:
            learner.say(f"Not taken: {len(problems) - SHOWN} more.")

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        classes, suffix = self.learner.questions.classes, ".csv" if self.format == "csv" else ".json"
        ending = f"-{hashlib.sha256(repr(list(ids)).encode()).hexdigest()[:4]}{suffix}"
        written = sorted(self.batches.glob(f"batch-*{suffix}"))
        # A file that is there may hold someone's work, so it is never written again.
        path = next((path for path in written if path.name.endswith(ending)), None)
        path = path or self.batches / f"batch-{len(written) + 1:03}{ending}"
        texts = self.learner.data.posts["text"].loc[list(ids)].to_dict()
        if self.format == "csv":
            if not path.exists():
                write_sheet(path, texts)
            task = f"Fill in the label column of {path} with {', '.join(classes)} or {SKIP}, and save it there"
        else:
            if not path.exists():
                write_tasks(path, texts, classes)
            task = f"Import {path} into Label Studio, with label-studio.xml as its setup, and save the export there"
        self.instructions = f"Waiting for {len(ids)} labels. {task}. Then run the same command; some answers will do."
        return {}

    def _record_agreement(self, found: Mapping[str, Mapping[str | None, Sequence[Reply]]]) -> None:
        """Keep, under its own name, each further file's answer that is the label that stands."""
        ledger, by_file = self.learner.ledger, defaultdict[str, dict[str, str | None]](dict)
        labels, given = ledger.labels(), ledger.ever_answered(found)
        for id_ in (id_ for id_ in found if id_ in labels and (id_, self.who) not in given):  # format 2 kept no names
            for reply in found[id_].get(labels[id_], ()):
                if (id_, f"{self.who}:{reply.file}") not in given:
                    by_file[reply.file][id_] = labels[id_]
        for file, answers in by_file.items():
            self.learner.questions.record(answers, f"{self.who}:{file}")

    def _gather(self, problems: list[str]) -> dict[str, dict[str | None, list[Reply]]]:
        """Return each post's answers, each with the replies that give it."""
        replies: list[Reply] = []
        for path in sorted(self.batches.glob("*")):
            # Hidden files and those of ~$ are an editor's own.
            if path.is_file() and path.suffix != ".xml" and not path.name.startswith((".", "~$")):
                try:
                    found_there = [reply for reply in read_replies(path) if reply.label]
                    require(found_there or path.name.startswith("batch-"), f"{path.name} holds no answers")
                    replies += found_there
                except InputError as error:
                    problems.append(str(error))
        if not replies:
            return {}
        questions, texts = self.learner.questions, self.learner.data.posts["text"].to_dict()
        refs = {id_: {wording_key(texts[id_])} for id_ in questions.pool}
        for post in questions.ledger.posts.find("id", questions.pool):
            refs[post.id].add(post.wording)  # a batch may have gone out before its text was corrected
        by_ref = {ref: id_ for id_, own in refs.items() for ref in own}
        labels = {SKIP: None} | {label_key(name): name for name in questions.classes}
        none = none_keys(questions.classes)
        found: dict[str, dict[str | None, list[Reply]]] = defaultdict(dict)
        by_row = questions.ledger.posts.posts_of(reply.id for reply in replies if not reply.ref)
        for reply in replies:
            _, place, ref, id_, label = reply
            if ref and ref not in refs.get(id_, ()):
                id_ = by_ref.get(ref, "")
            elif not ref and by_row.get(id_, id_) != id_:
                if id_ in questions.members:
                    problems.append(f"{place}: the id {id_} has named two posts, so this answer needs its ref")
                    continue
                id_ = by_row[id_]
            if (key := label_key(label)) not in labels:
                if key not in none:
                    problems.append(f"{place}: the label {label[:60]!r} is not one of {', '.join(questions.classes)}")
            elif id_ in questions.members:
                found[id_].setdefault(labels[key], []).append(reply)
            else:
                problems.append(f"{place}: its ref or id is not that of a post in the pool")
        return found
