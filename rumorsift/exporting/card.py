"""An export's model card. It has counts and figures, and no post, id or person's name."""

import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import yaml

from lightning_modules import PostClassifier
from lightning_modules.exported.distilled import MIN_POSTS
from lightning_modules.exported.fine_tuned import FineTuned
from lightning_modules.settings import encoders_of
from rumorsift.exporting.fidelity import Fidelity
from rumorsift.oracles.llm.adviser import NAME_PREFIX
from rumorsift_core.language import MIXED
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.facts import Cost
from rumorsift_core.run.ledger import Ledger

CARD = "README.md"
"""The name under which the Hugging Face hub shows a card."""


def write_card(
    folder: Path, ledger: Ledger, teacher: PostClassifier, student: PostClassifier, fidelity: Fidelity
) -> None:
    """Say what an exported model is for, what it has learnt from, how good it is, and what it cost."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rumorsift.exporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["text"] = _as_text
    encoders = encoders_of(teacher)
    encoder = None
    if encoders and not student.task.vector_width:
        encoder = encoders[0]
    is_fine_tuned = isinstance(student, FineTuned)
    last_round = ledger.current_round()
    card = templates.get_template("card.md.jinja").render(
        metadata=yaml.safe_dump(_metadata(student.task.language, is_fine_tuned)),
        version=version("rumorsift"),
        task=student.task,
        threshold=student.threshold,
        is_fine_tuned=is_fine_tuned,
        encoder=encoder,
        teacher=teacher,
        teacher_name=type(teacher).__name__,
        data=ledger.data,
        labels=Counter(ledger.answers.labels().values()),
        unlearnt=ledger.unlearnt(),
        labels_by_llms=_labels_by_llms(ledger),
        last_round=last_round,
        estimate=in_words(last_round),
        fidelity=fidelity,
        cost=_total_cost(ledger),
        min_posts=MIN_POSTS,
    )
    (folder / CARD).write_text(card, encoding="utf-8")


def _metadata(language: str, is_fine_tuned: bool) -> dict[str, Any]:
    """Return what the hub reads from the top of a card."""
    metadata: dict[str, Any] = {"pipeline_tag": "text-classification", "tags": ["rumorsift"], "language": language}
    if language == MIXED:
        metadata["language"] = "multilingual"
    if is_fine_tuned:
        metadata["library_name"] = "transformers"
    return metadata


def _labels_by_llms(ledger: Ledger) -> int:
    answers = ledger.answers.standing().values()
    return sum(answer.who.startswith(NAME_PREFIX) and answer.label is not None for answer in answers)


def _total_cost(ledger: Ledger) -> Cost:
    """Return that of the run's start and all its rounds. A sum is unknown if any part of it is."""
    costs = list(ledger.setup.values())
    for row in ledger.rounds.figures():
        costs.append(Cost(row["seconds"], row["kwh"], row["kg_co2"], row["basis"]))
    seconds = sum(cost.seconds for cost in costs)
    if any(cost.kwh is None or cost.kg_co2 is None for cost in costs):
        return Cost(seconds, None, None, "")
    kwh = sum(cost.kwh or 0 for cost in costs)
    return Cost(seconds, kwh, sum(cost.kg_co2 or 0 for cost in costs), costs[-1].basis)


def _as_text(value: object) -> str:
    """Keep a user's name for something from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", " ".join(str(value).split()))
