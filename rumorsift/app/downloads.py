"""The files that the page's buttons give. Each waits until it can take in all of the answers so far."""

import hashlib
import time
from contextlib import closing
from pathlib import Path

from rumorsift.app.labelling import Labelling
from rumorsift.reports.briefing import PAGE, write_briefing_page
from rumorsift.stories.copies import Copies
from rumorsift.stories.overview import Stories
from rumorsift_core.errors import require
from rumorsift_core.run.download import write_scores
from rumorsift_core.run.scores import NO_SCORES
from rumorsift_core.run.still import StillLedger

WAIT_SECONDS = 300


def scores(labelling: Labelling, name: str, who: str) -> Path:
    """Write every row's score, as that person may see it, to a file of the run's folder."""
    with labelling.lock:
        require(labelling.learner.cycle.can_score(labelling.questions.labels), NO_SCORES)
    _wait(labelling, "caught_up_at")
    with closing(StillLedger(labelling.folder.path)) as ledger:
        hidden = set(labelling.team.second_posts(ledger, who))
        if hidden:  # the folder's own copy stays whole
            name = _private(name, who)
        return write_scores(labelling.folder.path, ledger, name, hidden)


def briefing(labelling: Labelling, who: str) -> Path:
    """Write the briefing as that person may see it. It needs no label."""
    _wait(labelling, "caught_up_at")
    _wait(labelling, "grouped_at")
    with closing(StillLedger(labelling.folder.path)) as ledger:
        require(ledger.story_encoder, f"There are no stories yet. {labelling.refits.status.of_stories()}")
        hidden = set(labelling.team.second_posts(ledger, who))
        stories = Stories(labelling.folder.path, ledger, Copies(ledger), labelling.table.title, hidden)
    return write_briefing_page(stories, labelling.folder.path / _private(PAGE, who))


def _private(name: str, who: str) -> str:
    """Return a hidden file name for one person, so that a colleague's download cannot take its place."""
    return f".{hashlib.sha256(who.encode()).hexdigest()[:12]}-{name}"


def _wait(labelling: Labelling, done_at: str) -> None:
    started, refits = time.time(), labelling.refits
    with labelling.lock:
        if not refits.is_alive():
            refits.start()
    while getattr(status := refits.status, done_at).value < started:
        with labelling.lock:
            require(refits.is_alive() and status.stalled_at.value < started, refits.news())
        require(time.time() - started < WAIT_SECONDS, "The model is still learning: try again in a few minutes")
        time.sleep(0.1)
