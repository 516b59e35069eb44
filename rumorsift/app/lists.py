"""The page's lists. They have a connection and a lock of their own, so that no answer waits for one."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pandas as pd

from rumorsift.app.labelling import Labelling
from rumorsift.app.search import Search
from rumorsift.app.views import GONE, Standing, View, shown_claim
from rumorsift.stories.copies import Copies
from rumorsift.stories.growth import Period
from rumorsift.stories.sentences import as_title, in_words
from rumorsift.stories.shares import shuffled
from rumorsift.stories.summary import in_order, new_stories, read_summary, summary_version
from rumorsift_core.entities import without_entities
from rumorsift_core.errors import require
from rumorsift_core.run.folder import LEDGER
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.scores import current_scores

PINNED = 3
"""This many new stories that are not checked come first in any order, after those that grow fast."""
DOUBTS = 20


class Lists:
    """Stories, search results, the history, second thoughts and disagreements. Each method takes the lock itself."""

    def __init__(self, labelling: Labelling) -> None:
        self._labelling, self._refits, self._folder = labelling, labelling.refits, labelling.folder.path
        self._ledger, self._lock = Ledger(self._folder / LEDGER), threading.Lock()
        self._search, self._copies = Search(), Copies(self._ledger)
        self._scores: tuple[object, pd.Series] = None, pd.Series()
        # Every tab asks for these every two seconds.
        self._stories = lru_cache(8)(self._list_stories)
        self._summary = lru_cache(1)(lambda _version: read_summary(self._folder))

    def stories(self, order: str, count: int) -> dict[str, Any]:
        """Return the first stories in that order, as the refits' process last summed them up."""
        return self._stories(summary_version(self._folder), order, count) | {"news": self._refits.status.of_stories()}

    def _list_stories(self, version: int | None, order: str, count: int) -> dict[str, Any]:
        if version is None:
            return {"count": 0, "has_growth": False, "stories": []}
        table, period, positive = self._summary(version)
        new = new_stories(table)
        if order != "growth":
            new = new[new["share"].isna()][:PINNED]
        shown: dict[Any, dict[Any, Any]] = {}
        for part in (in_order(table[table["rising"]], "growth"), new[:count], in_order(table, order)[:count]):
            shown |= part.to_dict("index")
        with self._lock:
            claims = self._ledger.stories.checks_of(own["claim"] for own in shown.values() if own["repeats"])
            posts = self._ledger.posts.find("id", (own["typical"] for own in shown.values()))
        titles = {post.id: as_title(post.text or "") for post in posts}
        stories = [
            _story(own, positive, period)
            | {"id": story, "title": titles[own["typical"]], "claim": shown_claim(claims.get(own["claim"]))}
            for story, own in shown.items()
        ]
        return {"count": len(table), "has_growth": bool(period and period.window), "stories": stories}

    def summary(self, story: int) -> dict[str, Any] | None:
        """Return a story's figures wherever it is in the order, or None if the posts have been grouped anew."""
        version = summary_version(self._folder)
        if version is None:
            return None
        table, period, positive = self._summary(version)
        found = table[table.index == story].to_dict("index")
        return _story(found[story], positive, period) if found else None

    def unanswered(self, who: str, story: int) -> list[str]:
        """Return all of a story's posts that have no answer which this person can see."""
        members = self._labelling.questions.members
        with self._lock:
            answers = self._view(who).answers(self._ledger.stories.posts_in(story))
        return [id_ for id_, answer in answers.items() if id_ in members and not answer]

    def story(self, who: str, story: int, count: int) -> dict[str, Any]:
        """Return a story's posts in a shuffled order, so that labelling the first ones does not bias its range."""
        with self._lock:
            ids = self._ledger.stories.posts_in(story)
            listed = [ids[place] for place in shuffled(ids)]
            return self._page(who, self._open_first(who, listed), count)

    def search(self, who: str, words: str, count: int) -> dict[str, Any]:
        """Return the posts in whose text and authors all of the words are."""
        with self._lock:
            return self._page(who, self._open_first(who, self._with_words(words)), count)

    def search_meaning(self, who: str, words: str, count: int) -> dict[str, Any]:
        """Return the posts that are near the words in meaning, and that ``search`` does not find."""
        with self._lock:
            found = set(self._with_words(words))
        nearest = self._refits.ask("search", words, len(found) + count)
        with self._lock:
            return self._page(who, [id_ for id_ in nearest if id_ not in found][:count], count)

    def history(self, who: str, count: int) -> dict[str, Any]:
        """Return the answered posts, the latest first. In a team, each person has their own."""
        with self._lock:
            people, is_own = self._ledger.answers.by_person(), self._labelling.team.is_several
            return self._page(
                who,
                [id_ for id_ in [*self._ledger.answers.standing()][::-1] if not is_own or who in people[id_]],
                count,
            )

    def disputes(self, who: str, count: int) -> dict[str, Any]:
        with self._lock:
            return self._page(who, list(self._ledger.answers.disputes()), count)

    def doubts(self, who: str) -> dict[str, Any]:
        """Return the labels that the model most doubts, each with the class that it would give."""
        doubts = self._refits.ask("doubts", who if self._labelling.team.is_several else None, DOUBTS)
        with self._lock:
            page = self._page(who, list(doubts), DOUBTS)
        return page | {"posts": [post | {"doubt": doubts[post["id"]]} for post in page["posts"]]}

    def explanation(self, who: str, id_: str) -> dict[str, Any]:
        """Return the words that moved a post's score, and the labelled posts that are most like it."""
        require(id_ in self._labelling.questions.members, GONE)
        with self._lock:
            require(not self._view(who).hidden([id_]), "This post's score stays hidden until you have answered it.")
        found = self._refits.ask("explain", id_)
        with self._lock:
            return found | {"nearest": [post for post in self._view(who).posts(found["nearest"]) if post["answer"]]}

    def standings(self, who: str, ids: Sequence[str]) -> list[Standing]:
        """Return how each of the posts that a tab shows stands now."""
        members = self._labelling.questions.members
        with self._lock:
            return self._view(who).standings([id_ for id_ in ids if id_ in members])

    def text(self, id_: str) -> str:
        require(id_ in self._labelling.questions.members, GONE)
        with self._lock:
            return without_entities(self._ledger.posts.find("id", [id_])[0].text or "")

    def _view(self, who: str) -> View:
        return View(self._ledger, self._labelling.team, who)

    def _with_words(self, words: str) -> list[str]:
        self._copies.update()
        return self._search.find(self._labelling.table.posts["text"], self._copies.frame, words)

    def _open_first(self, who: str, ids: Sequence[str]) -> list[str]:
        answers = self._ledger.answers.standing()
        answered = self._view(who).answers([id_ for id_ in ids if id_ in answers])
        return sorted(ids, key=lambda id_: bool(answered.get(id_)))

    def _page(self, who: str, ids: Iterable[str], count: int) -> dict[str, Any]:
        """Return how many of the posts are in the pool, and the first ones. Those with no answer have their scores."""
        members, answers = self._labelling.questions.members, self._ledger.answers.standing()
        ids = [id_ for id_ in ids if id_ in members]
        unanswered = [id_ for id_ in ids[:count] if id_ not in answers]
        scores = self._chances().reindex(unanswered).dropna().to_dict() if unanswered else {}
        posts = self._view(who).posts(ids[:count])
        return {"count": len(ids), "posts": [post | {"score": scores.get(post["id"])} for post in posts]}

    def _chances(self) -> pd.Series:
        """Return each scored post's probability of being misinformation."""
        column = f"p_{self._labelling.table.positive}"
        if self._scores[0] != (basis := (self._ledger.rounds.count(), column)):
            with suppress(OSError):  # Windows refuses a file that is being replaced
                self._scores = basis, current_scores(self._folder, self._ledger).reindex(columns=[column])[column]
        return self._scores[1]


def _story(own: dict[str, Any], positive: str | None, period: Period | None) -> dict[str, Any]:
    shown = {"words": in_words(own, positive, period), "share": None if pd.isna(own["share"]) else own["share"]}
    shown |= {"timeline": own["timeline"].tolist(), "authors": own["main_authors"].tolist()}
    return shown | {"rising": own["rising"], "is_new": own["new"], "repeats": own["repeats"]}
