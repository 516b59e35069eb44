"""Scoring a round's model on the validation posts."""

from lightning_modules.metrics import classification_scores
from rumorsift.learner.scoring import Scorer


def validation_figures(scorer: Scorer) -> dict[str, float]:
    """Return the scores under the names that a fit logs them by, or nothing if no post is held out."""
    model = scorer.model
    view = scorer.view
    ids = view.split.validation
    if not ids:
        return {}
    probabilities = scorer.signals(ids, set())["probabilities"].cpu()
    labels = view.class_indices([view.labels[id_] for id_ in ids])
    scores = classification_scores(probabilities, labels, model.task.positive_index, model.decide(probabilities))
    return {f"val_{name}": score for name, score in scores.items()}
