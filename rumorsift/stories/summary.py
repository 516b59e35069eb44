"""What each story comes to. Every count includes a post's copies."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.storage import replacing
from rumorsift.store.ledger import Ledger
from rumorsift.store.scores import current_scores

SAVED = ".stories.parquet"
BINS, NAMED_AUTHORS = 24, 3
HOUR, DAY = 3600, 86_400
WINDOWS = {"10 minutes": 600, "hour": HOUR, "6 hours": 6 * HOUR, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY}
WINDOW_SHARE, WINDOW_POSTS = 0.1, 500
"""Growth is taken over the shortest window that holds this share of the posts, or this many."""
MIN_RISING = 5
CLAIM_SHARE = 1 / 3
"""A story repeats a known claim if this share of its copies does, or its typical post."""
PRIOR_POSTS = 3
"""Stories are ranked as if each had this many more posts that are no misinformation, so that one post is no lead."""
ORDERS = {"likelihood": ["likelihood", "size"], "size": ["size", "likelihood"], "growth": ["growth", "recent", "size"]}


class Period(NamedTuple):
    """When the posts start and end in seconds, and the name of the window at the end over which growth is taken.

    There is no window if the times are too close together to show growth.
    """

    start: float
    end: float
    window: str | None


def period_of(rows: pd.DataFrame) -> Period | None:
    """Return the period of some ``described_rows``. A few times that are far from the rest are left out."""
    if not len(known := rows.loc[rows["story"].notna(), "seconds"].dropna()):
        return None
    low, high = known.quantile(0.02, "higher"), known.quantile(0.98, "lower")
    reach = max(abs(high - low), DAY)
    known = known[known.between(min(low, high) - reach, max(low, high) + reach)] if len(known) > 3 else known
    start, end, enough = known.min(), known.max(), min(WINDOW_SHARE * len(known), WINDOW_POSTS)
    # Dates alone have a step of a day, and say nothing of a shorter window. Another window must fit before the last.
    step = np.gcd.reduce((known - start).astype(int).to_numpy(), initial=DAY)
    names = [name for name, length in WINDOWS.items() if step <= length <= (end - start + step) / 2]
    full = (name for name in names if (known > end - WINDOWS[name]).sum() >= enough)
    return Period(start, end, next(full, names[-1] if names else None))


def described_rows(folder: Path, ledger: Ledger, copies: pd.DataFrame, stories: pd.Series) -> pd.DataFrame:
    """Add to each row its ``story``, ``claim`` and ``label`` and, if it has none, the model's ``guess`` and ``chance``.

    The chance is that of misinformation. Whatever is not known is missing.
    """
    posts, labels, positive = copies["post"], ledger.labels(), ledger.positive
    scores = current_scores(folder, ledger).drop(list(labels), errors="ignore")
    scores = scores.reindex(posts, columns=["predicted", f"p_{positive}"])
    return copies.assign(
        story=posts.map(stories).astype("Int64"),
        claim=posts.map(ledger.stories.matches()).astype("str"),
        label=posts.map(labels).astype("str"),
        guess=scores["predicted"].astype("str").to_numpy(),
        chance=scores[f"p_{positive}"].to_numpy(float),
    )


def summarise(
    rows: pd.DataFrame, typical: Mapping[int, str], positive: str | None, period: Period | None
) -> pd.DataFrame:
    """Return a row for each story, the largest first, from ``described_rows`` and each story's typical post."""
    rows = rows.dropna(subset="story").astype({"story": int})
    is_found = rows["label"].eq(positive)
    counts = {"size": 1, "labelled": rows["label"].notna(), "found": is_found, "scored": rows["chance"].notna()}
    counts |= {"flagged": rows["guess"].eq(positive), "likelihood": rows["chance"].fillna(is_found.astype(float))}
    table = pd.DataFrame(counts, rows.index).groupby(rows["story"]).sum()
    judged = table["labelled"] + table["scored"] if positive else 0
    table["share"] = (table["found"] + table["flagged"]) / pd.Series(judged, table.index).replace(0, np.nan)
    table["likelihood"] /= table["size"] + PRIOR_POSTS
    table["typical"] = table.index.map(typical).astype("str")
    table = table.join([_authors(rows, table.index), _growth(rows, table.index, period), _claims(rows, table)])
    return in_order(table, "size")


def save_summary(folder: Path, ledger: Ledger, copies: pd.DataFrame, stories: pd.Series, hidden: Set[str]) -> None:
    """Keep what ``summarise`` gives now, for the page, without the labels of the ``hidden`` posts."""
    rows, positive = described_rows(folder, ledger, copies, stories), ledger.positive
    rows["label"] = rows["label"].mask(rows["post"].isin(hidden))
    table = summarise(rows, ledger.stories.typical_posts(), positive, period := period_of(rows))
    table.attrs = {"period": period, "positive": positive}
    with replacing(folder / SAVED) as draft:
        table.to_parquet(draft)


def summary_version(folder: Path) -> int | None:
    """Return a number that changes with each ``save_summary``, or None before the first."""
    return path.stat().st_mtime_ns if (path := folder / SAVED).exists() else None


def read_summary(folder: Path) -> tuple[pd.DataFrame, Period | None, str | None]:
    """Return what ``save_summary`` last kept, with its period and its misinformation class."""
    table = pd.read_parquet(folder / SAVED)
    about, table.attrs = table.attrs, {}
    return table, about["period"] and Period(*about["period"]), about["positive"]


def in_order(table: pd.DataFrame, order: str) -> pd.DataFrame:
    """Sort stories by one of the ``ORDERS``."""
    return table.iloc[np.lexsort([table.index, *(-table[name].to_numpy() for name in reversed(ORDERS[order]))])]


def _authors(rows: pd.DataFrame, stories: pd.Index) -> pd.DataFrame:
    pairs = rows[rows["author"].ne("")].value_counts(["story", "author"]).reset_index()
    counts = pairs["story"].value_counts().reindex(stories, fill_value=0)
    # Among many authors, nobody is singled out for one post.
    named = pairs[pairs["count"].gt(1) | pairs["story"].map(counts).le(NAMED_AUTHORS)]
    names: dict[int, list[str]] = {story: [] for story in stories}
    for story, author in named.groupby("story").head(NAMED_AUTHORS)[["story", "author"]].to_numpy():
        names[story].append(author)
    return pd.DataFrame({"authors": counts, "main_authors": list(names.values())}, stories)


def _growth(rows: pd.DataFrame, stories: pd.Index, period: Period | None) -> pd.DataFrame:
    seconds, story = rows["seconds"], rows["story"]
    start, end, name = period or (np.nan, np.nan, None)
    window, is_within = WINDOWS[name] if name else np.nan, seconds.between(start, end)
    age = ((end - seconds) // window).where(is_within)
    table = pd.DataFrame({"recent": age.eq(0), "before": age.eq(1)}).groupby(story).sum()
    table = table.assign(growth=table["recent"] - table["before"], began=seconds.groupby(story).min())
    is_new = (table["began"] > end - 2 * window) & (start < end - 2 * window)
    table["rising"] = is_new & (table["recent"] >= np.maximum(MIN_RISING, 2 * table["before"]))
    bins = ((seconds - start) / max(end - start, 1) * BINS).clip(upper=BINS - 1)[is_within].astype(int)
    timelines = np.zeros((len(stories), BINS if period else 0), int)
    np.add.at(timelines, (stories.get_indexer(story[bins.index]), bins), 1)
    return table.assign(timeline=timelines.tolist())


def _claims(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    counts = rows.dropna(subset="claim").value_counts(["story", "claim"]).rename("repeats").reset_index()
    best = counts.drop_duplicates("story").set_index("story").reindex(table.index)
    of_typical = rows[rows["post"].eq(rows["story"].map(table["typical"]))].groupby("story")["claim"].first()
    holds = (best["repeats"] >= CLAIM_SHARE * table["size"]) | best["claim"].eq(of_typical.reindex(table.index))
    return pd.DataFrame({"claim": best["claim"].where(holds), "repeats": best["repeats"].where(holds, 0).astype(int)})
