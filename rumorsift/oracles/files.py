"""People who label elsewhere."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from rumorsift.console import one_line
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.batches import write_setup, write_sheet, write_tasks
from rumorsift.oracles.replies import SKIP, Reply, read_replies
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import label_key, none_keys

SHOWN = 10

Replies = dict[str, tuple[str | None, Reply]]
"""One file's label or skip for each post, and where it says so."""


class FileOracle(Oracle):
    """Writes each batch to a folder, and reads the answers from every file there, each file as one person's.

    Args:
        format: How to write a batch.
        folder: The folder. By default, batches/ in the run's folder.
        overrule: Whether an answer in a file replaces an earlier answer that differs. Otherwise the post is disputed.
    """

    who, is_person = "file", True

    def __init__(
        self, format: Literal["csv", "label-studio"] = "csv", folder: str | None = None, overrule: bool = False
    ) -> None:
        self.format, self.folder, self.overrule = format, folder, overrule

    @property
    def batches(self) -> Path:
        """The folder that holds the batches and the answers."""
        return Path(self.folder).expanduser() if self.folder else self.learner.run.folder.path / "batches"

    def begin(self, learner: ActiveLearner) -> None:
        super().begin(learner)
        problems, taken = list[str](), 0
        by_file = self._gather(problems)
        # Where the files disagree among themselves, none can overrule.
        labels = defaultdict[str, set[str | None]](set)
        for id_, (label, _) in chain.from_iterable(replies.items() for replies in by_file.values()):
            labels[id_] |= {label} - {None}
        overruling = {id_ for id_, own in labels.items() if len(own) == 1 and self.overrule}
        for file, replies in by_file.items():
            taken += self._take(f"{self.who}:{file}", replies, overruling, problems)
        if taken:
            learner.cycle.say(f"Took {taken} new answers from {self.batches}.")
        for problem in problems[:SHOWN]:
            learner.cycle.say(f"Not taken: {one_line(problem)}")
        if len(problems) > SHOWN:
            learner.cycle.say(f"Not taken: {len(problems) - SHOWN} more.")
        if (agreement := learner.agreement()).posts:
            learner.cycle.say(str(agreement))
        disputes = learner.run.ledger.answers.disputes()
        for id_, people in islice(disputes.items(), SHOWN):
            both = " and ".join(f"{label} ({who})" for who, label in people.items())
            learner.cycle.say(one_line(f"Not learnt: post {id_} has conflicting answers: {both}"))
        if disputes:
            remedy = f"correct a file, or choose under Disagreements in: lightning label {learner.run.folder.path}"
            learner.cycle.say(f"People disagree on {len(disputes):,} posts. To settle one, {remedy}")

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        classes, suffix = self.learner.run.questions.classes, ".csv" if self.format == "csv" else ".json"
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
            write_setup(path, classes)  # the classes may have changed, though the batch has not
            if not path.exists():
                write_tasks(path, texts)
            task = f"Import {path} into Label Studio, with label-studio.xml as its setup, and save the export there"
        self.instructions = (
            f"Waiting for {len(ids)} labels. {task}. Then run the same command. You need not label every post."
        )
        return {}

    def _take(self, who: str, replies: Replies, overruling: Set[str], problems: list[str]) -> int:
        """Record what is new in one person's file, and return how much that is."""
        ledger, answers, blind = self.learner.run.ledger, dict[str, str | None](), list[str]()
        people, standing, disputes = ledger.answers.by_person(), ledger.answers.standing(), ledger.answers.disputes()
        given, last = ledger.answers.ever_given(replies), ledger.answers.last_labels_by(self.who, replies)
        for id_, (label, reply) in replies.items():
            own, stands = people.get(id_, {}).get(who), standing[id_].label if id_ in standing else None
            was_taken = (id_, who) in given or (id_, self.who) in given  # format 2 kept no names
            if id_ in overruling and label not in (None, stands):
                answers[id_] = label
            elif (label in (None, own.label)) if own else (was_taken and label == last[id_]):
                continue  # it may have been undone or corrected on the page since
            elif reply.shows_answers and not own and stands and label == stands:
                continue  # the download only repeats it, and nobody has judged it again
            elif stands and label and label != stands and (own or reply.shows_answers):
                problems.append(
                    f"{reply.place}: {label} conflicts with the earlier answer {stands} for post {id_}; "
                    "--active.oracle FileOracle --active.oracle.overrule true replaces it"
                )
            elif label and id_ in disputes and reply.shows_answers and not own:  # it may be older than the dispute
                problems.append(f"{reply.place}: people disagree on post {id_}, and a download does not settle that")
            elif label or not (stands or id_ in disputes):
                answers[id_] = label
                blind += [] if reply.shows_answers else [id_]
        self.learner.run.questions.record(answers, who, blind=set(blind))
        return len(answers)

    def _gather(self, problems: list[str]) -> dict[str, Replies]:
        """Return each file's answers."""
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
        questions, texts = self.learner.run.questions, self.learner.data.posts["text"].to_dict()
        refs = {id_: {wording_key(texts[id_])} for id_ in questions.pool}
        for post in questions.ledger.posts.find("id", questions.pool):
            refs[post.id].add(post.wording)  # a batch may have gone out before its text was corrected
        by_ref = {ref: id_ for id_, own in refs.items() for ref in own}
        labels = {SKIP: None} | {label_key(name): name for name in questions.classes}
        none = none_keys(questions.classes)
        found = defaultdict[tuple[str, str], dict[str | None, Reply]](dict)
        by_row = questions.ledger.posts.posts_of(reply.id for reply in replies if not reply.ref)
        for reply in replies:
            _, place, ref, id_, label, _ = reply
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
                found[reply.file, id_].setdefault(labels[key], reply)
            else:
                problems.append(f"{place}: its ref or id is not that of a post in the pool")
        by_file = defaultdict[str, Replies](dict)
        for (file, id_), own in found.items():
            judged = {label: reply for label, reply in own.items() if label is not None}
            if len(judged) > 1:
                both = " and ".join(f"{label} ({reply.place})" for label, reply in judged.items())
                problems.append(f"post {id_} has conflicting answers: {both}")
            else:
                by_file[file][id_] = next(iter((judged or own).items()))
        return by_file
