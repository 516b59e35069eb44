"""Taking the labels that a table has in its own cells."""

from collections.abc import Iterable

from rumorsift_core.labels import find_class
from rumorsift_core.run.answers import THE_TABLE, Answer, Tally
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.post_intake import TakenPosts, first_few
from rumorsift_core.task import Task


class LabelIntake:
    """Records a table's labels as its answers, once its posts are stored.

    Args:
        ledger: The run's record.
        task: Its classes and its target.
        tally: Its answers before this table.
        is_whole: Whether this is the run's own table, and all of it.

    Attributes:
        notes: What a user should know.
    """

    def __init__(self, ledger: Ledger, task: Task, tally: Tally, is_whole: bool) -> None:
        self._ledger = ledger
        self._task = task
        self._tally = tally
        self._is_whole = is_whole
        self.notes: list[str] = []

    def take_new(self, taken: TakenPosts) -> None:
        """Take the new and changed labels. None overrules a person, and an added copy's overrules nobody."""
        labels = {post: find_class(label, self._task.classes) for post, label in taken.labels.items() if label}
        last_labels = self._ledger.answers.last_labels_by(THE_TABLE, labels)
        answers = {}
        disagreements = []
        for post, label in labels.items():
            if label == last_labels.get(post):
                continue
            if self._may_answer(post, is_edited=post in taken.relabelled):
                # In a dispute, the table's corrected label is still only one opinion.
                answers[post] = Answer(label, "import", THE_TABLE, None, blind=post in self._tally.disputes)
            elif label != self._tally.standing[post].label:
                disagreements.append(post)

        self._ledger.answers.add(answers)
        self._note_change_of_source(answers)
        if answers and self._is_whole:
            self.notes.append(f"Took {len(answers):,} labels from the table.")
        if disagreements:
            examples = first_few(sorted(disagreements))
            self.notes.append(f"The table disagrees with {len(disagreements)} answers, which are kept: {examples}.")

    def withdraw_cleared(self, taken: TakenPosts) -> None:
        """Undo the labels that the table gave, and that its user has cleared."""
        cleared = []
        kept_count = 0
        for post, label in taken.labels.items():
            if post not in taken.labelled_before:
                continue
            if label:
                kept_count += 1
            elif THE_TABLE in self._tally.by_person.get(post, ()):
                cleared.append(post)
        if not cleared:
            return

        # A new export may come without the labels, or with only a few. Nobody has then cleared the others.
        is_new_export = taken.has_new_posts or (taken.has_lost_rows and len(cleared) > 1)
        if is_new_export and len(cleared) > kept_count:
            self.notes.append(f"This export lacks {len(cleared):,} of the table's earlier labels. They are kept.")
            return
        self._ledger.answers.undo(cleared, THE_TABLE)
        self._note_change_of_source(cleared)
        self.notes.append(f"The table no longer has {len(cleared):,} of its labels, so they are undone.")

    def _may_answer(self, post: str, is_edited: bool) -> bool:
        """Return whether a post has no label, or has the table's own, which this table may change."""
        answer = self._tally.standing.get(post)
        if post in self._tally.disputes:
            is_tables = THE_TABLE in self._tally.disputes[post]
        elif answer and answer.label:
            is_tables = answer.who == THE_TABLE
        else:
            return True
        return is_tables and (self._is_whole or is_edited)

    def _note_change_of_source(self, answered: Iterable[str]) -> None:
        if any(post.domain != self._task.target for post in self._ledger.posts.find("id", answered)):
            self._ledger.revision += 1
