"""The files of answers in a folder, each of which is one person's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from rumorsift.oracles.replies import SKIP, Reply, read_replies
from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class, label_key, none_keys
from rumorsift_core.options import option
from rumorsift_core.run.answers import Tally
from rumorsift_core.run.questions import Questions
from rumorsift_core.run.run import Run

FILE = "file"
"""Who gives the answers in files. Each is recorded under ``file:NAME``."""

Replies = dict[str, tuple[str | None, Reply]]
"""One file's label or skip for each post, and where it says so."""


class Inbox:
    """Takes what is new in a folder's files into a run.

    Args:
        folder: The folder.
        run: The run.
        overrule: Whether an answer in a file replaces an earlier answer that differs.

    Attributes:
        problems: Why each of the other answers and files was not taken.
    """

    def __init__(self, folder: Path, run: Run, overrule: bool) -> None:
        self._folder = folder
        self._run = run
        self._overrule = overrule
        self.problems: list[str] = []

    def take(self) -> int:
        """Record the new answers, and return how many there are."""
        replies = self._read()
        if not replies:
            return 0
        replies_by_file = self._by_file(replies)
        overruling = set()
        if self._overrule:
            overruling = _unanimous(replies_by_file)
        count = 0
        for file, file_replies in replies_by_file.items():
            count += self._take_file(f"{FILE}:{file}", file_replies, overruling)
        return count

    def _read(self) -> list[Reply]:
        replies = []
        for path in sorted(self._folder.glob("*")):
            is_editors = path.name.startswith((".", "~$"))
            if is_editors or path.suffix == ".xml" or not path.is_file():
                continue
            try:
                answered = [reply for reply in read_replies(path) if reply.label]
                require(answered or path.name.startswith("batch-"), f"{path.name} holds no answers")
                replies += answered
            except InputError as error:
                self.problems.append(str(error))
        return replies

    def _by_file(self, replies: Sequence[Reply]) -> dict[str, Replies]:
        """Return each file's one answer for each post. A label outranks a skip."""
        by_file: dict[str, Replies] = defaultdict(dict)
        for (file, post), reply_by_label in self._by_file_and_post(replies).items():
            labels = [label for label in reply_by_label if label is not None]
            if len(labels) > 1:
                conflict = " and ".join(f"{label} ({reply_by_label[label].place})" for label in labels)
                self.problems.append(f"post {post} has conflicting answers: {conflict}")
            else:
                label = next(iter(labels), None)
                by_file[file][post] = (label, reply_by_label[label])
        return by_file

    def _by_file_and_post(self, replies: Sequence[Reply]) -> dict[tuple[str, str], dict[str | None, Reply]]:
        """Return the first reply that gives each label, or a skip, to a post of the pool."""
        questions = self._run.questions
        finder = PostFinder(questions, self._run.snapshot.posts["text"].to_dict(), replies)
        blanks = none_keys(questions.classes)
        grouped: dict[tuple[str, str], dict[str | None, Reply]] = defaultdict(dict)
        for reply in replies:
            key = label_key(reply.label)
            label = find_class(reply.label, questions.classes)
            post = finder.post_of(reply)
            if post is None:
                self._refuse(reply, f"the id {reply.id} has named two posts, so this answer needs its ref")
            elif label is None and key != SKIP:
                if key not in blanks:
                    self._refuse(reply, f"the label {reply.label[:60]!r} is not one of {', '.join(questions.classes)}")
            elif post not in questions.members:
                self._refuse(reply, "its ref or id is not that of a post in the pool")
            else:
                grouped[reply.file, post].setdefault(label, reply)
        return grouped

    def _take_file(self, who: str, replies: Replies, overruling: set[str]) -> int:
        """Record what is new in one person's file, and return how much that is."""
        tally = self._run.ledger.answers.tally()
        taken_before = self._taken_before(tally, who, replies)
        answers: dict[str, str | None] = {}
        blind = set()
        for post, (label, reply) in replies.items():
            if post in overruling and label not in (None, _standing_label(tally, post)):
                answers[post] = label
            elif post not in taken_before and self._accepts(tally, who, post, label, reply):
                answers[post] = label
                if not reply.shows_answers:
                    blind.add(post)
        self._run.questions.record(answers, who, blind=blind)
        return len(answers)

    def _taken_before(self, tally: Tally, who: str, replies: Replies) -> set[str]:
        """Return the posts on which a file says nothing new, even if its answer was since undone on the page."""
        answers = self._run.ledger.answers
        givers = answers.ever_given(replies)
        last_labels = answers.last_labels_by(FILE, replies)
        posts = set()
        for post, (label, _) in replies.items():
            answer = tally.by_person.get(post, {}).get(who)
            if answer:
                is_old = label in (None, answer.label)
            else:
                # An answer that is recorded with no file's name may be any file's.
                has_answered = (post, who) in givers or (post, FILE) in givers
                is_old = has_answered and label == last_labels[post]
            if is_old:
                posts.add(post)
        return posts

    def _accepts(self, tally: Tally, who: str, post: str, label: str | None, reply: Reply) -> bool:
        """Return whether a new answer can stand beside those that its post has."""
        standing_label = _standing_label(tally, post)
        is_disputed = post in tally.disputes
        if label is None:
            return not standing_label and not is_disputed
        is_second_answer = who in tally.by_person.get(post, {})
        if standing_label and label != standing_label and (is_second_answer or reply.shows_answers):
            remedy = f"{option('active.oracle', 'FileOracle')} with {option('active.oracle.overrule')} true replaces it"
            self._refuse(reply, f"{label} conflicts with the earlier answer {standing_label} for post {post}; {remedy}")
            return False
        if is_second_answer or not reply.shows_answers:
            return True
        if is_disputed:  # the download may be older than the dispute
            self._refuse(reply, f"people disagree on post {post}, and a download does not settle that")
            return False
        return not standing_label  # or the download only repeats it, and nobody has judged it again

    def _refuse(self, reply: Reply, reason: str) -> None:
        self.problems.append(f"{reply.place}: {reason}")


class PostFinder:
    """Finds the posts that some replies are about, given the pool's texts by id."""

    def __init__(self, questions: Questions, texts: Mapping[str, str], replies: Sequence[Reply]) -> None:
        self._members = questions.members
        self._refs = {post: {wording_key(texts[post])} for post in questions.pool}
        for stored in questions.ledger.posts.find("id", questions.pool):
            self._refs[stored.id].add(stored.wording)  # a batch may have gone out before its text was corrected
        self._post_by_ref: dict[str, str] = {}
        for post, refs in self._refs.items():
            self._post_by_ref |= dict.fromkeys(refs, post)
        self._post_by_row = questions.ledger.posts.posts_of(reply.id for reply in replies if not reply.ref)

    def post_of(self, reply: Reply) -> str | None:
        """Return a reply's post, which may not be in the pool, or None if its id has named two posts."""
        if reply.ref in self._refs.get(reply.id, ()):
            return reply.id
        if reply.ref:
            return self._post_by_ref.get(reply.ref, "")
        post = self._post_by_row.get(reply.id, reply.id)
        if post != reply.id and reply.id in self._members:
            return None
        return post


def _standing_label(tally: Tally, post: str) -> str | None:
    if post not in tally.standing:
        return None
    return tally.standing[post].label


def _unanimous(replies_by_file: Mapping[str, Replies]) -> set[str]:
    """Return the posts that the files give one label. Where they disagree among themselves, none can overrule."""
    labels = defaultdict(set)
    for replies in replies_by_file.values():
        for post, (label, _) in replies.items():
            if label is not None:
                labels[post].add(label)
    return {post for post in labels if len(labels[post]) == 1}
