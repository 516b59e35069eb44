"""The page's lists of posts. They have a connection and a lock of their own, so that no answer waits for one."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from rumorsift.app.messages import Doubts, Explain, Search
from rumorsift.app.server.labelling import Labelling
from rumorsift.app.server.search import WordSearch
from rumorsift.app.server.views import GONE, Standing, View
from rumorsift.stories.copies import Copies
from rumorsift.stories.shares import shuffled
from rumorsift_core.advice import LABELS_TO_TEST_ADVICE
from rumorsift_core.entities import without_entities
from rumorsift_core.errors import require
from rumorsift_core.run.differences import differences
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.scores import current_scores, has_only_advice, scores_version

DOUBTS = 20
DIFFERENCES = 20
ONLY_ADVICE = "The model has no view of its own until it has learnt labels of two classes."
GIVES_ADVICE_AWAY = "This post's score would give its advice away, so it stays hidden until you have labelled the post."


class Lists:
    """A story's posts, search results, the history, and the lists to look over. Each takes the lock itself."""

    def __init__(self, labelling: Labelling) -> None:
        self._run = labelling.run
        self._team = labelling.team
        self._worker = labelling.worker
        self._ledger = Ledger(labelling.run.ledger.path)
        self._lock = threading.Lock()
        self._search = WordSearch()
        self._copies = Copies(self._ledger)
        self._chances = pd.Series()
        self._chances_basis: object = None
        self._differing_by_person: defaultdict[str, set[str]] = defaultdict(set)

    def unanswered(self, who: str, story: int) -> list[str]:
        """Return all of a story's posts that have no answer which this person can see."""
        members = self._run.questions.members
        with self._lock:
            answers = self._view(who).answers(self._ledger.stories.posts_in(story))
        return [id_ for id_, answer in answers.items() if id_ in members and not answer]

    def story(self, who: str, story: int, count: int) -> dict[str, Any]:
        """Return a story's posts in a shuffled order, so that labelling the first ones does not bias its range."""
        with self._lock:
            return self._shuffled_page(who, self._ledger.stories.posts_in(story), count)

    def claim(self, who: str, claim: int, count: int) -> dict[str, Any]:
        """Return a claim's posts in that order too, each with whether a person has said that it is about the claim."""
        with self._lock:
            answers = self._ledger.claims.answers(claim)
            page = self._shuffled_page(who, list(self._ledger.claims.posts(claim)), count)
        for post in page["posts"]:
            post["is_confirmed"] = post["id"] in answers and answers[post["id"]].is_confirmed
        return page

    def chosen(self, story: int | None, words: str | None) -> list[str]:
        """Return the posts of a story, or else those that ``search`` finds, or else none."""
        with self._lock:
            if story is not None:
                return self._ledger.stories.posts_in(story)
            if words is not None:
                return [id_ for id_ in self._with_words(words) if id_ in self._run.questions.members]
        return []

    def search(self, who: str, words: str, count: int) -> dict[str, Any]:
        """Return the posts in whose text and authors all of the words are."""
        with self._lock:
            return self._page(who, self._open_first(who, self._with_words(words)), count)

    def search_meaning(self, who: str, words: str, count: int) -> dict[str, Any]:
        """Return the posts that are near the words in meaning, and that ``search`` does not find."""
        with self._lock:
            with_words = set(self._with_words(words))
        nearest = self._worker.ask(Search(words, len(with_words) + count))
        others = [id_ for id_ in nearest if id_ not in with_words]
        with self._lock:
            return self._page(who, others[:count], count)

    def history(self, who: str, count: int) -> dict[str, Any]:
        """Return the answered posts, the latest first. In a team, each person has their own."""
        with self._lock:
            ids = list(self._ledger.answers.standing())
            ids.reverse()
            if self._team.is_several:
                people = self._ledger.answers.by_person()
                ids = [id_ for id_ in ids if who in people[id_]]
            return self._page(who, ids, count)

    def disputes(self, who: str, count: int) -> dict[str, Any]:
        with self._lock:
            return self._page(who, list(self._ledger.answers.disputes()), count)

    def doubts(self, who: str) -> dict[str, Any]:
        """Return the labels that the model most doubts, each with the class that it would give."""
        labeller = None
        if self._team.is_several:
            labeller = who
        doubts = self._worker.ask(Doubts(labeller, DOUBTS))
        with self._lock:
            page = self._page(who, list(doubts), DOUBTS)
        for post in page["posts"]:
            post["doubt"] = doubts[post["id"]]
        return page

    def differences(self, who: str) -> dict[str, Any]:
        """Return the open posts on which the advisers and the model differ most, and not what either says."""
        with self._lock:
            ledger = self._ledger
            require(not has_only_advice(ledger), ONLY_ADVICE)
            scores = current_scores(ledger).drop(list(ledger.answers.standing()), errors="ignore")
            ranked = differences(ledger.advice.current(), scores, self._run.snapshot.task).index.tolist()
            checks = ledger.picks.checks(ranked)  # a check that was labelled here would be lost to the estimates
            ids = [id_ for id_ in ranked if id_ not in checks][:DIFFERENCES]
            self._differing_by_person[who].update(ids)
            return self._page(who, ids, DIFFERENCES)

    def explanation(self, who: str, id_: str) -> dict[str, Any]:
        """Return the words that moved a post's score, and the labelled posts that are most like it."""
        require(id_ in self._run.questions.members, GONE)
        with self._lock:
            require(not self._view(who).hidden([id_]), "This post's score stays hidden until you have answered it.")
            require(not self._telltale(who, [id_]), GIVES_ADVICE_AWAY)
        explanation = self._worker.ask(Explain(id_))
        with self._lock:
            nearest = [post for post in self._view(who).posts(explanation.nearest) if post["answer"]]
        return {"words": explanation.words, "nearest": nearest, **explanation.about}

    def standings(self, who: str, ids: Sequence[str]) -> list[Standing]:
        """Return how each of the posts that a tab shows stands now."""
        members = self._run.questions.members
        with self._lock:
            return self._view(who).standings([id_ for id_ in ids if id_ in members])

    def text(self, id_: str) -> str:
        require(id_ in self._run.questions.members, GONE)
        with self._lock:
            texts = self._ledger.posts.texts([id_])
        return without_entities(texts[id_])

    def _view(self, who: str) -> View:
        return View(self._ledger, self._team, who)

    def _telltale(self, who: str, ids: Sequence[str]) -> set[str]:
        """Return the posts whose score would tell this person advice that is still hidden from them.

        With few labels, a score mostly repeats the advice. Where the two are known to differ, it says the opposite.
        """
        posts = set(self._ledger.advice.of(ids)) - self._view(who).judged(ids)
        if not posts:
            return posts
        # The run's own connection may be in the middle of saving an answer.
        labels = sum(bool(answer.label) for answer in self._ledger.answers.standing().values())
        has_few_labels = labels < LABELS_TO_TEST_ADVICE
        if not (has_few_labels or has_only_advice(self._ledger)):
            posts &= self._differing_by_person[who]
        return posts

    def _with_words(self, words: str) -> list[str]:
        self._copies.update()
        return self._search.find(self._run.snapshot.posts["text"], self._copies.frame, words)

    def _open_first(self, who: str, ids: Sequence[str]) -> list[str]:
        answers = self._ledger.answers.standing()
        answered = self._view(who).answers([id_ for id_ in ids if id_ in answers])
        return sorted(ids, key=lambda id_: bool(answered.get(id_)))

    def _shuffled_page(self, who: str, ids: Sequence[str], count: int) -> dict[str, Any]:
        listed = [ids[place] for place in shuffled(ids)]
        return self._page(who, self._open_first(who, listed), count)

    def _page(self, who: str, ids: Iterable[str], count: int) -> dict[str, Any]:
        """Return how many of the posts are in the pool, and the first ones. Those with no answer have their scores."""
        members = self._run.questions.members
        answers = self._ledger.answers.standing()
        ids = [id_ for id_ in ids if id_ in members]
        telltale = self._telltale(who, ids[:count])
        unanswered = [id_ for id_ in ids[:count] if id_ not in answers and id_ not in telltale]
        scores = {}
        if unanswered:
            scores = self._latest_chances().reindex(unanswered).dropna().to_dict()
        posts = self._view(who).posts(ids[:count])
        return {"count": len(ids), "posts": [post | {"score": scores.get(post["id"])} for post in posts]}

    def _latest_chances(self) -> pd.Series:
        """Return each scored post's probability of being misinformation."""
        column = f"p_{self._run.snapshot.task.positive}"
        with suppress(OSError):  # Windows refuses a file that is being replaced
            basis = (self._ledger.rounds.count(), scores_version(self._ledger), column)
            if basis != self._chances_basis:
                self._chances = current_scores(self._ledger).reindex(columns=[column])[column]
                self._chances_basis = basis
        return self._chances
