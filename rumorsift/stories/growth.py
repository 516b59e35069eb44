"""When the posts were published, and which stories are growing."""

from typing import NamedTuple

import numpy as np
import pandas as pd

BINS = 24
HOUR, DAY = 3600, 86_400
WINDOWS = {"10 minutes": 600, "hour": HOUR, "6 hours": 6 * HOUR, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY}
WINDOW_SHARE, WINDOW_POSTS = 0.1, 20
"""Growth is taken over the shortest window that holds this share of the posts, or this many."""
MIN_BURST = 5
"""Fewer posts than this show no trend."""
SILENCE, PACE_POSTS = 20, 100
"""A silence is this many times the median gap between that many of the last posts."""
MAX_STRAYS = 0.02
NEW_SHARE = 0.75
"""A story is new if this share of its posts is in the last two windows. Its first may be misdated or misgrouped."""
MAX_RISING = 3


class Period(NamedTuple):
    """When the posts start and end in seconds, and the name of the window at the end over which growth is taken.

    There is no window if the times are too close together to show growth.
    """

    start: float
    end: float
    window: str | None


def period_of(rows: pd.DataFrame) -> Period | None:
    """Return the period of some ``described_rows``. A few times that stand apart from the rest are left out."""
    times = np.sort(rows.loc[rows["story"].notna(), "seconds"].dropna().to_numpy(float))
    if not len(times):
        return None
    times = _without_late_strays(_without_far_times(times))
    return Period(float(times[0]), float(times[-1]), _window(times))


def growth(rows: pd.DataFrame, stories: pd.Index, period: Period | None) -> pd.DataFrame:
    """Return each story's ``recent``, ``before``, ``growth``, ``began``, ``rising`` and ``timeline``."""
    seconds = rows["seconds"]
    story = rows["story"]
    start, end, name = period or (np.nan, np.nan, None)
    is_within = seconds.between(start, end)
    age = ((end - seconds) // WINDOWS.get(name or "", np.nan)).where(is_within)
    table = pd.DataFrame({"recent": age.eq(0), "before": age.eq(1), "older": age.gt(1)}).groupby(story).sum()
    table["growth"] = table["recent"] - table["before"]
    table["began"] = seconds.groupby(story).min()
    table["rising"] = _rising(table)

    bins = ((seconds - start) / max(end - start, 1) * BINS).clip(upper=BINS - 1)[is_within].astype(int)
    timelines = np.zeros((len(stories), BINS if period else 0), int)
    np.add.at(timelines, (stories.get_indexer(story[bins.index]), bins), 1)
    return table.drop(columns="older").assign(timeline=timelines.tolist())


def _rising(table: pd.DataFrame) -> np.ndarray:
    """Return which stories are the fastest of those that are new and have doubled."""
    latest = table["recent"] + table["before"]
    has_a_past = table["older"].sum() >= MIN_BURST  # or every story would be new
    is_new = has_a_past & (latest >= NEW_SHARE * (latest + table["older"]))
    has_doubled = table["recent"] >= np.maximum(MIN_BURST, 2 * table["before"])
    fastest = table.loc[is_new & has_doubled, "growth"].nlargest(MAX_RISING)
    return table.index.isin(fastest.index)


def _without_far_times(times: np.ndarray) -> np.ndarray:
    """Leave out the few that are further from the rest than the rest span, such as a date in 1970."""
    if len(times) <= 3:
        return times
    low = np.quantile(times, MAX_STRAYS, method="higher")
    high = np.quantile(times, 1 - MAX_STRAYS, method="lower")
    reach = max(high - low, DAY)
    return times[(times >= low - reach) & (times <= high + reach)]


def _without_late_strays(times: np.ndarray) -> np.ndarray:
    """Leave out a few last posts that follow a silence. Their clock may be wrong, and it would move the window."""
    if len(times) < 2 * MIN_BURST:
        return times
    gaps = np.diff(times)
    silence = max(SILENCE * np.median(gaps[-PACE_POSTS:]), _step(times), min(WINDOWS.values()))
    fewest = len(times) - max(MIN_BURST - 1, MAX_STRAYS * len(times))
    kept = len(times)
    for first in np.flatnonzero(gaps > silence)[::-1] + 1:
        if kept - first >= MIN_BURST or first < fewest:
            break
        kept = first
    return times[:kept]


def _window(times: np.ndarray) -> str | None:
    step = _step(times)
    longest = (times[-1] - times[0] + step) / 2  # another window must fit before the last
    names = [name for name, length in WINDOWS.items() if step <= length <= longest]
    enough = min(WINDOW_SHARE * len(times), WINDOW_POSTS)
    for name in names:
        if np.count_nonzero(times > times[-1] - WINDOWS[name]) >= enough:
            return name
    return names[-1] if names else None


def _step(times: np.ndarray) -> int:
    """Return how finely the times are written. Dates alone have a step of a day, and say nothing of an hour."""
    return int(np.gcd.reduce((times - times[0]).astype(int), initial=DAY))
