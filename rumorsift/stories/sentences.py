"""What a story's summary says in words."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from datamodules.links import LINK
from rumorsift.store.details import shown_time
from rumorsift.stories.summary import Period

TITLE = 240


def as_title(text: str) -> str:
    """Return a story's typical post as its title: short, and without the links unless it has nothing else."""
    return textwrap.shorten(LINK.sub("", text[: 4 * TITLE]), TITLE, placeholder="…").lstrip("…") or text[:TITLE]


def in_words(story: Mapping[str, Any], positive: str | None, period: Period | None) -> dict[str, str]:
    """Say a story's ``spread``, ``start``, ``growth``, ``likelihood`` and, in short, its ``share``.

    What is not known is an empty string.
    """
    words = dict.fromkeys(("spread", "start", "growth", "likelihood", "share"), "")
    by = f" by {counted(story['authors'], 'author')}" if story["authors"] else ""
    words["spread"] = f"{counted(story['size'], 'post')}{by}."
    if not pd.isna(story["began"]):
        words["start"] = f"Began {shown_time(story['began'])}."
        if window := period and period.window:
            words["growth"] = (
                f"{story['recent']:,} in the last {window}, after {story['before']:,} in the {window} before."
            )
    return words if pd.isna(story["share"]) else words | _share_in_words(story, str(positive))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def _share_in_words(story: Mapping[str, Any], positive: str) -> dict[str, str]:
    labelled, scored, share = story["labelled"], story["scored"], story["share"]
    parts = [f"{story['found']:,} of {counted(labelled, 'labelled post')}"] * bool(labelled)
    parts += [f"{story['flagged']:,} of {scored:,} by the model's guess"] * bool(scored)
    counts, others = ", and ".join(parts), story["size"] - labelled - scored
    if others > labelled + scored:  # a percentage would seem to be the whole story's
        return {"likelihood": f"Called {positive}: {counts}. The other {others:,} have no label or guess."}
    short = f"{share if share in (0, 1) else np.clip(share, 0.01, 0.99):.0%} {positive}"
    return {"likelihood": f"{short}: {counts}.", "share": f"Guess: {short}" if scored else short}
