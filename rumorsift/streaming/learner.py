"""The cycle of a stream: predict first, and learn when the label arrives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ensembles.weights import combine
from ensembles.windows import best_window, has_drifted, window_weights
from lightning_modules.layers.stream_members import StreamMembers
from rumorsift.streaming.model import StreamEnsemble
from rumorsift_core.errors import require
from rumorsift_core.run.journal import Features, Journal, Post, Step

RECENT_DOUBTS = 300
EARLY_GROWTH = 0.25
"""While labels are few, the members refit whenever there are this many more, as a share."""


@dataclass(frozen=True)
class Pace:
    """When labels come, and when the members refit.

    Args:
        first: In a replay, the posts that are learnt before any is predicted.
        block: In a replay, the posts that are predicted before their labels can be learnt.
        delay: In a replay, the posts that pass before a label arrives.
        budget: The share of the predicted posts whose labels are asked for, the most doubtful first.
        refit_every: The members refit after this many posts or labels. With null, only when the drift alarm says so.
        drift: Whether ADWIN watches the errors, and has the members refit when their rate changes.
        stop_after: Stop a replay after this many posts, once the current block is complete. To continue, run the same
            command without this option.
    """

    first: int = 500
    block: int = 100
    delay: int = 0
    budget: float = 1.0
    refit_every: int | None = 100
    drift: bool = True
    stop_after: int | None = None

    def __post_init__(self) -> None:
        for name in ("first", "block", "refit_every", "stop_after"):
            require(getattr(self, name) is None or getattr(self, name) > 0, f"stream.{name} must be 1 or more")
        require(self.delay >= 0, "stream.delay must be 0 or more")
        require(0 <= self.budget <= 1, f"stream.budget is a share from 0 to 1, not {self.budget}")


class StreamLearner:
    """Works wholly from the journal, so that a resumed stream equals an unbroken one."""

    def __init__(self, model: StreamEnsemble, pace: Pace, journal: Journal, classes: int) -> None:
        self.model, self.pace, self.journal, self.classes = model, pace, journal, classes
        self._members_at = lru_cache(2)(self._fit)  # the first fit and the latest

    def predict(self, ids: Sequence[str], features: Features) -> list[Post]:
        """Score posts, decide which to ask about, and record them."""
        posts = [Post(place, id_, True, None, None, None) for place, id_ in enumerate(ids, self.journal.seen + 1)]
        if (refit := self.journal.latest_step("refit")) and (step := self.journal.latest_step()):
            scores = self._scores(features, refit, step)
            doubts = 1 - scores["chosen"].max(axis=1)
            for row, asked in enumerate(self._asks(doubts)):
                own = {name: values[row].tolist() for name, values in scores.items()}
                posts[row] = posts[row]._replace(asked=asked, window=step.window, scores=own, doubt=doubts[row])
        self.journal.add(posts, features)
        return posts

    def learn(self) -> None:
        """Take in the labels that the journal has gained: weigh the members anew, and refit them if it is time."""
        journal, learnt = self.journal, self.journal.learnt
        if learnt == (step.learnt if (step := journal.latest_step()) else 0):
            return
        recent = journal.predicted_and_learnt(learnt - max(self.model.windows))
        labels = np.array([post.label for post in recent], dtype=int)

        def earlier(name: str, count: int) -> np.ndarray:
            return np.array([post.scores[name] for post in recent]).reshape(len(recent), count, self.classes)

        weights = window_weights(earlier("members", len(self.model.names)), labels, self.model.windows)
        window = self.model.windows[best_window(earlier("windows", len(self.model.windows)), labels)]
        since = alarmed.learnt if (alarmed := journal.latest_step("alarm")) else 0
        errors = [post.predicted != post.label for post in recent if (post.learnt or 0) > since]
        alarm = self.pace.drift and has_drifted(errors)
        if (last := journal.latest_step("refit")) is None:
            refit = journal.has_two_classes
        elif (every := self.pace.refit_every) is None:
            refit = alarm
        else:
            labels_due = learnt - last.learnt >= min(every, EARLY_GROWTH * last.learnt)
            refit = alarm or labels_due or journal.seen - last.seen >= every
        journal.add_step(Step(learnt, journal.seen, window, weights.tolist(), alarm, refit))

    def latest(self) -> tuple[StreamMembers, list[float]] | None:
        """Return the members and the weights that the next post would get, once there has been a fit."""
        if not (refit := self.journal.latest_step("refit")) or not (step := self.journal.latest_step()):
            return None
        return self._members_at(refit.learnt), step.weights[self.model.windows.index(step.window)]

    def _scores(self, features: Features, refit: Step, step: Step) -> dict[str, np.ndarray]:
        """Return the ``scores`` of a ``Post`` for each of these, from that refit's members and that step's weights."""
        frozen = self._members_at(next(self.journal.steps("refit")).learnt)(*features).mean(axis=1)
        members = self._members_at(refit.learnt)(*features)
        windows = np.stack([combine(members, np.array(own)) for own in step.weights], axis=1)
        chosen = windows[:, self.model.windows.index(step.window)]
        return {"members": members, "windows": windows, "frozen": frozen, "chosen": chosen}

    def _fit(self, learnt: int) -> StreamMembers:
        return self.model.fit(*self.journal.training_set(learnt, self.model.memory), self.classes)

    def _asks(self, doubts: np.ndarray) -> list[bool]:
        """Ask about the posts that are among the most doubtful of late, and never go over the budget."""
        journal, budget = self.journal, self.pace.budget
        before = [post.doubt for post in journal.posts(journal.seen - RECENT_DOUBTS) if post.doubt is not None]
        predicted, asked = journal.spent
        allowed = int(budget * (predicted + len(doubts)) + 1e-9) - asked
        # What earlier posts left unspent lowers the threshold.
        share = min(1, max(budget, allowed / max(len(doubts), budget and 5 / budget)))
        threshold = np.quantile(np.r_[before, doubts], 1 - share)
        wanted = {row for row in np.argsort(-doubts, kind="stable")[:allowed].tolist() if doubts[row] >= threshold}
        journal.spent = (predicted + len(doubts), asked + len(wanted))
        return [row in wanted for row in range(len(doubts))]
