"""The progress, and how far to trust the scores."""

from collections import Counter
from typing import Any

from rumorsift.app.labelling import Labelling
from rumorsift_core.run.agreement import agreement_of
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.nearness import unscored_posts


def status_of(labelling: Labelling, who: str) -> dict[str, Any]:
    """Return what the page always shows. The caller holds the lock."""
    questions, ledger, table, team = labelling.questions, labelling.ledger, labelling.table, labelling.team
    answers, labels = questions.answers, questions.labels
    disputes, opinions = ledger.answers.disputes(), ledger.answers.first_opinions()
    last = ledger.current_round() if labels or labelling.learner.cycle.can_score(labels) else None
    hidden = set(team.second_posts(ledger, who))  # a count that rose by one would give such a label away
    given = Counter(label for id_, label in labels.items() if id_ not in hidden)
    figures = last or {}
    estimate = in_words(
        figures, unscored_posts(figures, len(questions.pool)), is_awaited=bool(ledger.picks.checks(hidden))
    )
    nearness, waiting = questions.nearness()
    notes = _notes(labelling)
    return {
        "run": labelling.name,
        "title": table.title,
        "who": who,
        "team": team.is_several,
        "classes": [[name, given[name]] for name in questions.classes],
        "added": ledger.added_classes,
        "positive": table.positive,
        "asks_positive": labelling.asks_positive,
        "seeks_stories": ledger.seeks_stories,
        "posts": len(questions.pool),
        "labelled": len(labels),
        "hidden": len(labels) - given.total(),
        "skipped": sum(id_ not in labels and id_ not in disputes for id_ in answers),
        "disputed": len(disputes),
        "agreement": str(agreement_of(opinions)) if opinions or team.is_several else "",
        "estimate": estimate if len(labels) < len(questions.pool) else "",
        "settled": bool(last) and nearness == 1,
        "nearness": nearness,
        "waiting": waiting,
        "learnt": last["labels"] if last else 0,
        "model": labelling.refits.news(),
        "trouble": labelling.files.trouble if labelling.files else "",
        "notes": notes,
        "leaves_out": any("left out" in note.lower() for note in notes),
    }


def _notes(labelling: Labelling) -> list[str]:
    """Return how the table has been read, and what else the run has had to say."""
    if not labelling.files:
        return labelling.notes
    first = labelling.table.contents
    outdated = {*first.summary, *first.corpus.notes}
    return [*labelling.files.notes, *(note for note in labelling.notes if note not in outdated)]
