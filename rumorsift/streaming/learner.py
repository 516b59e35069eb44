"""The cycle of a stream: predict first, and learn when the label arrives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ensembles.weights import combine
from ensembles.windows import best_window, has_drifted, window_weights
from lightning_modules.layers.stream_members import StreamMembers
from rumorsift.streaming.features import Features, as_stored, from_stored
from rumorsift.streaming.model import StreamEnsemble
from rumorsift_core.errors import require
from rumorsift_core.run.journal import Journal, Step, StreamedPost

RECENT_DOUBTS = 300
CATCH_UP = 5
"""Unspent budget is spread over at least as many posts as it takes to earn this many questions."""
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
            value = getattr(self, name)
            require(value is None or value > 0, f"stream.{name} must be 1 or more")
        require(self.delay >= 0, "stream.delay must be 0 or more")
        require(0 <= self.budget <= 1, f"stream.budget is a share from 0 to 1, not {self.budget}")


class StreamLearner:
    """Works wholly from the journal, so that a resumed stream equals an unbroken one."""

    def __init__(self, model: StreamEnsemble, pace: Pace, journal: Journal, classes: int) -> None:
        self.model = model
        self.pace = pace
        self.journal = journal
        self.classes = classes
        self._members_at = lru_cache(2)(self._fit)  # the first fit and the latest

    def predict(self, ids: Sequence[str], features: Features) -> list[StreamedPost]:
        """Score posts, decide which to ask about, and record them."""
        posts = [StreamedPost(place, id_) for place, id_ in enumerate(ids, self.journal.seen + 1)]
        refit = self.journal.latest_step("refit")
        step = self.journal.latest_step()
        if refit and step:
            scores = self._scores(features, refit, step)
            doubts = 1 - scores["chosen"].max(axis=1)
            for row, asked in enumerate(self._asks(doubts)):
                post_scores = {name: values[row].tolist() for name, values in scores.items()}
                posts[row] = posts[row]._replace(asked=asked, window=step.window, scores=post_scores, doubt=doubts[row])
        self.journal.add(posts, as_stored(features))
        return posts

    def learn(self) -> None:
        """Take in the labels that the journal has gained: weigh the members anew, and refit them if it is time."""
        learnt = self.journal.learnt
        if learnt == _labels_at(self.journal.latest_step()):
            return
        windows = self.model.windows
        recent = self.journal.predicted_and_learnt(learnt - max(windows))
        labels = np.array([post.label for post in recent], dtype=int)
        weights = window_weights(self._recorded_scores(recent, "members", len(self.model.names)), labels, windows)
        best = best_window(self._recorded_scores(recent, "windows", len(windows)), labels)
        alarm = self.pace.drift and self._has_drifted(recent)
        refit = self._is_refit_due(learnt, alarm)
        self.journal.add_step(Step(learnt, self.journal.seen, windows[best], weights.tolist(), alarm, refit))

    def latest(self) -> tuple[StreamMembers, list[float]] | None:
        """Return the members and the weights that the next post would get, once there has been a fit."""
        refit = self.journal.latest_step("refit")
        step = self.journal.latest_step()
        if refit is None or step is None:
            return None
        return self._members_at(refit.learnt), step.weights[self.model.windows.index(step.window)]

    def _scores(self, features: Features, refit: Step, step: Step) -> dict[str, np.ndarray]:
        """Return each post's ``StreamedPost.scores``, from that refit's members and that step's weights."""
        first_fit = next(self.journal.steps("refit"))
        frozen = self._members_at(first_fit.learnt)(*features).mean(axis=1)
        members = self._members_at(refit.learnt)(*features)
        windows = np.stack([combine(members, np.array(weights)) for weights in step.weights], axis=1)
        chosen = windows[:, self.model.windows.index(step.window)]
        return {"members": members, "windows": windows, "frozen": frozen, "chosen": chosen}

    def _recorded_scores(self, posts: Sequence[StreamedPost], name: str, models: int) -> np.ndarray:
        """Return the ``[posts, models, classes]`` scores that the members or the windows gave."""
        return np.array([post.scores[name] for post in posts]).reshape(len(posts), models, self.classes)

    def _has_drifted(self, recent: Sequence[StreamedPost]) -> bool:
        """Return whether the rate of errors has changed since the last alarm."""
        last_alarm = _labels_at(self.journal.latest_step("alarm"))
        since_then = [post for post in recent if post.learnt and post.learnt > last_alarm]
        return has_drifted([post.predicted != post.label for post in since_then])

    def _is_refit_due(self, learnt: int, alarm: bool) -> bool:
        last = self.journal.latest_step("refit")
        if last is None:
            return self.journal.has_two_classes
        every = self.pace.refit_every
        if alarm or every is None:
            return alarm
        new_labels = learnt - last.learnt
        new_posts = self.journal.seen - last.seen
        return new_labels >= min(every, EARLY_GROWTH * last.learnt) or new_posts >= every

    def _fit(self, learnt: int) -> StreamMembers:
        stored, labels = self.journal.training_set(learnt, self.model.memory)
        return self.model.fit(from_stored(stored), labels, self.classes)

    def _asks(self, doubts: np.ndarray) -> list[bool]:
        """Ask about the posts that are among the most doubtful of late, and never go over the budget."""
        journal = self.journal
        budget = self.pace.budget
        predicted, asked = journal.spent
        predicted += len(doubts)
        allowed = int(budget * predicted + 1e-9) - asked

        # What earlier posts left unspent lowers the threshold.
        share = 0.0
        if budget:
            spread_over = max(len(doubts), CATCH_UP / budget)
            share = min(1, max(budget, allowed / spread_over))
        recent = journal.posts(journal.seen - RECENT_DOUBTS)
        recent_doubts = [post.doubt for post in recent if post.doubt is not None]
        threshold = np.quantile(np.concatenate([recent_doubts, doubts]), 1 - share)

        most_doubtful = np.argsort(-doubts, kind="stable")[:allowed].tolist()
        wanted = {row for row in most_doubtful if doubts[row] >= threshold}
        journal.spent = (predicted, asked + len(wanted))
        return [row in wanted for row in range(len(doubts))]


def _labels_at(step: Step | None) -> int:
    """Return how many labels had been learnt at a step, or 0 if there has been no such step."""
    if step is None:
        return 0
    return step.learnt
