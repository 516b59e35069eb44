"""People who label elsewhere."""

import hashlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from rumorsift.console import one_line
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.batches import write_setup, write_sheet, write_tasks
from rumorsift.oracles.inbox import FILE, Inbox
from rumorsift.oracles.replies import SKIP
from rumorsift_core.run.folder import BATCHES

SHOWN = 10


class FileOracle(Oracle):
    """Writes each batch to a folder, and reads the answers from every file there, each file as one person's.

    Args:
        format: How to write a batch.
        folder: The folder. By default, batches/ in the run's folder.
        overrule: Whether an answer in a file replaces an earlier answer that differs. Otherwise the post is disputed.
    """

    who = FILE
    is_person = True

    def __init__(
        self, format: Literal["csv", "label-studio"] = "csv", folder: str | None = None, overrule: bool = False
    ) -> None:
        self.format = format
        self.folder = folder
        self.overrule = overrule

    @property
    def batches(self) -> Path:
        """The folder that holds the batches and the answers."""
        if self.folder:
            return Path(self.folder).expanduser()
        return self.learner.run.folder.path / BATCHES

    def begin(self, learner: ActiveLearner) -> None:
        super().begin(learner)
        say = learner.cycle.say
        inbox = Inbox(self.batches, learner.run, self.overrule)
        count = inbox.take()
        if count:
            say(f"Took {count} new answers from {self.batches}.")
        for problem in inbox.problems[:SHOWN]:
            say(f"Not taken: {one_line(problem)}")
        if len(inbox.problems) > SHOWN:
            say(f"Not taken: {len(inbox.problems) - SHOWN} more.")
        agreement = learner.agreement()
        if agreement.posts:
            say(str(agreement))
        self._report_disputes()

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        classes = self.learner.run.questions.classes
        texts = self.learner.data.posts["text"].loc[list(ids)].to_dict()
        # A file that is there may hold someone's work, so it is never written again.
        if self.format == "csv":
            path = self._batch_path(ids, ".csv")
            if not path.exists():
                write_sheet(path, texts)
            task = f"Fill in the label column of {path} with {', '.join(classes)} or {SKIP}, and save it there"
        else:
            path = self._batch_path(ids, ".json")
            write_setup(path, classes)  # the classes may have changed, though the batch has not
            if not path.exists():
                write_tasks(path, texts)
            task = f"Import {path} into Label Studio, with label-studio.xml as its setup, and save the export there"
        self.instructions = (
            f"Waiting for {len(ids)} labels. {task}. Then run the same command. You need not label every post."
        )
        return {}

    def _batch_path(self, ids: Sequence[str], suffix: str) -> Path:
        """Return the file that these posts went out in, or else the next one."""
        checksum = hashlib.sha256(repr(list(ids)).encode()).hexdigest()[:4]
        ending = f"-{checksum}{suffix}"
        paths = sorted(self.batches.glob(f"batch-*{suffix}"))
        for path in paths:
            if path.name.endswith(ending):
                return path
        return self.batches / f"batch-{len(paths) + 1:03}{ending}"

    def _report_disputes(self) -> None:
        run = self.learner.run
        say = self.learner.cycle.say
        disputes = run.ledger.answers.disputes()
        for post, labels in islice(disputes.items(), SHOWN):
            conflict = " and ".join(f"{label} ({who})" for who, label in labels.items())
            say(one_line(f"Not learnt: post {post} has conflicting answers: {conflict}"))
        if disputes:
            remedy = f"correct a file, or choose under Disagreements in: lightning label {run.folder.path}"
            say(f"People disagree on {len(disputes):,} posts. To settle one, {remedy}")
