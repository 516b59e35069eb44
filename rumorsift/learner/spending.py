"""Which of a run's labels have had to be paid for."""

from rumorsift_core.run.questions import Questions


def paid_labels(questions: Questions) -> list[str]:
    """Return the labelled posts, but for those whose label came with them. A disputed post counts as labelled."""
    disputes = questions.ledger.answers.disputes()
    asked = {id_: answer for id_, answer in questions.answers.items() if answer.origin != "import"}
    return [id_ for id_, answer in asked.items() if answer.label is not None or id_ in disputes]
