"""The files that the page's buttons give. Those with figures wait until they can take in all of the answers so far."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from rumorsift.app.messages import Status, WriteBriefing
from rumorsift.app.server.claim_list import ClaimList
from rumorsift.app.server.labelling import Labelling
from rumorsift.stories.claims.export import write_claims_table, write_reviews
from rumorsift_core.errors import require
from rumorsift_core.run.download import write_scores
from rumorsift_core.run.folder import one_persons
from rumorsift_core.run.scores import why_no_scores
from rumorsift_core.run.still import StillLedger

WAIT_SECONDS = 300
NO_POSTS = "There are no posts yet: drop a file on the page, or paste a tip"


def scores(labelling: Labelling, name: str, who: str) -> Path:
    """Write every row's score, as that person may see it, to a file of the run's folder."""
    folder = labelling.run.folder.path
    with labelling.lock:
        if labelling.run.questions.pool:
            require(labelling.can_score(), why_no_scores())
    _wait_for_all(labelling)
    with closing(StillLedger(folder)) as ledger:
        hidden = set(labelling.team.second_posts(ledger, who))
        if hidden:  # the folder's own copy stays whole
            name = one_persons(name, who)
        return write_scores(folder, ledger, name, hidden)


def briefing(labelling: Labelling, who: str) -> Path:
    """Have the briefing written as that person may see it. It needs no label."""
    _wait_for_all(labelling)
    path = labelling.run.folder.path / one_persons("briefing.html", who)
    labelling.worker.ask(WriteBriefing(who, path), WAIT_SECONDS)
    return path


def claims(labelling: Labelling, claim_list: ClaimList, who: str) -> Path:
    """Write the claims and their figures as a table."""
    require(claim_list.records(), "There are no claims yet")
    _wait_for_all(labelling)
    reaches = claim_list.summary.reaches
    records = claim_list.records()
    require(all(record.id in reaches for record in records), "The claims' posts are still being sought: try again soon")
    path = labelling.run.folder.path / one_persons("claims.csv", who)
    write_claims_table(path, records, reaches)
    return path


def reviews(labelling: Labelling, claim_list: ClaimList, who: str) -> Path:
    """Write the verdicts as ClaimReview. They are people's own, so this waits for nothing."""
    path = labelling.run.folder.path / one_persons("claims.jsonld", who)
    write_reviews(path, claim_list.records())
    return path


def _wait_for_all(labelling: Labelling) -> None:
    """Wait for the scores, then for the stories that rest on those, and then for any claims."""
    with labelling.lock:
        require(labelling.run.questions.pool, NO_POSTS)
    _wait(labelling, lambda status: status.caught_up_at)
    _wait(labelling, lambda status: status.grouped_at)
    with labelling.lock:
        has_claims = bool(labelling.run.ledger.claims.versions())
    if has_claims:
        _wait(labelling, lambda status: status.followed_at)


def _wait(labelling: Labelling, done_at: Callable[[Status], float]) -> None:
    """Wait until the worker has finished a pass that it began after now. One that has stopped is started again."""
    started = time.time()
    worker = labelling.worker
    with labelling.lock:
        if not worker.is_alive():
            worker.start()
    while done_at(worker.status) < started:
        with labelling.lock:
            require(worker.is_alive() and worker.status.stalled_at < started, worker.news())
        require(time.time() - started < WAIT_SECONDS, "The model is still learning: try again in a few minutes")
        time.sleep(0.1)
