"""The process that refits the model whenever the ledger has news, and answers the page's questions about it."""

import gc
import os
import signal
import threading
import time
from multiprocessing.connection import Connection
from typing import Any
from weakref import WeakKeyDictionary

from tqdm import tqdm

from lightning_modules import KernelDetector
from rumorsift import console
from rumorsift.app.shared_status import SharedStatus
from rumorsift.app.stages import Learners, Stages
from rumorsift.app.story_threads import StoryThreads
from rumorsift.app.team import Team
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.doubts import find_doubts
from rumorsift.processes import end_with_parent
from rumorsift_core.entities import without_entities
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.scores import NO_SCORES
from strategies import NewStories

PICKS = 50
"""Enough to last through a slow refit."""
NEAREST, MAX_LABELS = 2, 5000


def work(learners: Learners, team: Team, status: SharedStatus, pipe: Connection) -> None:
    """Be that process."""
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server stops us
    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which a kill would leave behind
    console.prepare()
    console.quieten_libraries()
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        stages = Stages(learners, status)
        Worker(stages.wording, team, status).run(stages, pipe)
    except (EOFError, ConnectionError):  # the server has gone, and the threads must not be waited for
        os._exit(1)
    except (InputError, OSError) as error:
        status.model.tell(console.one_line(error))
        console.say(f"The model has stopped: {console.one_line(error)}")


class Worker:
    """Refits, and between two refits answers ``search``, ``explain`` and ``doubts``."""

    def __init__(self, learner: ActiveLearner, team: Team, status: SharedStatus) -> None:
        self.learner, self.status = learner, status
        self.stories = StoryThreads(learner.run.folder, learner.data.language, team, status)
        self._strategies = WeakKeyDictionary({learner: learner.strategy})
        self._sought_stories = learner.run.ledger.seeks_stories

    def run(self, stages: Stages, pipe: Connection) -> None:
        """Work until killed, each time with the best learner that is ready."""
        wording, status = stages.wording, self.status
        stages.wait_for_encoder()
        while True:
            started, posts = time.time(), wording.ledger.posts.count()
            self._turn_to(stages.best())
            has_refitted = status.patiently(self._refit)
            # People label by story, so the stories are made anew only once, for the run's own encoder.
            self.stories.offer(wording if self.learner.is_stand_in else self.learner, posts)
            status.caught_up_at.value = started
            if pipe.poll(0 if has_refitted else 0.1):
                self._answer(pipe)

    def search(self, words: str, count: int) -> list[str]:
        return self.stories.search(words, count)

    def explain(self, id_: str) -> dict[str, Any]:
        learner, model, data = self._scoring(), self.learner.model, self.learner.data
        assert isinstance(model, KernelDetector)
        learner.cycle.catch_up()
        post = data.posts.loc[id_]
        words = learner.explain(post["text"], post["time"] or None)
        nearest, labelled = [], [own for own in learner.run.questions.labels if own != id_][-MAX_LABELS:]
        if labelled:
            learner.prepare()
            own, others = model.on_device(next(iter(data.batches(ids, len(ids)))) for ids in ([id_], labelled))
            places = model.likeness(own, others)[0].topk(min(NEAREST, len(labelled))).indices
            nearest = [labelled[place] for place in places.tolist()]
        shown = [(without_entities(piece), effect) for piece, effect in words.to_numpy().tolist()]
        return {"words": shown, "nearest": nearest, **words.attrs}

    def doubts(self, who: str | None, count: int) -> dict[str, tuple[str, float]]:
        self._scoring().prepare()
        found = find_doubts(self.learner, count, who)
        return {id_: (predicted, float(probability)) for id_, _, predicted, probability in found.itertuples()}

    def _scoring(self) -> ActiveLearner:
        require(self.learner.cycle.can_score(self.learner.run.questions.labels), NO_SCORES)
        return self.learner

    def _answer(self, pipe: Connection) -> None:
        number, question, arguments = pipe.recv()
        try:
            reply = "", getattr(self, question)(*arguments)
        except (InputError, OSError) as error:
            reply = console.one_line(error), None
        except Exception as error:  # a question changes nothing, so its failure need not stop the refits
            console.report_crash(error)
            reply = f"The model could not answer that: {console.one_line(error)}", None
        pipe.send((number, *reply))

    def _turn_to(self, learner: ActiveLearner) -> None:
        if learner is not self.learner:
            self.learner = learner
            gc.collect()  # the small encoder's learner is in a cycle with its Trainer

    def _refit(self) -> bool:
        learner = self.learner
        learner.cycle.catch_up()
        seeks, can_score = learner.run.ledger.seeks_stories, learner.cycle.can_score(learner.run.questions.labels)
        own = self._strategies.setdefault(learner, learner.strategy)
        learner.strategy = NewStories() if seeks and can_score and learner.data.positive else own
        if has_news := learner.has_news or (can_score and seeks != self._sought_stories):
            learner.fit(PICKS)
        elif learner.model.version is None:
            learner.prepare()  # so that the first answer is learnt at once
        self._sought_stories = seeks
        if (
            not learner.run.ledger.rounds.count()
            and not learner.run.questions.picks()
            and learner.run.questions.draw(1)
        ):
            learner.pick_first(PICKS, learner.new_trainer)  # until there are picks, the page shows random posts
        return has_news
