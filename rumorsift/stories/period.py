"""When the posts start and end, and over how long a window their growth can be seen."""

import numpy as np
import pandas as pd

from rumorsift.stories.growth import DAY, HOUR, MIN_BURST, WINDOWS, Period, window_counts

MIN_STEADY = 10
"""A story with this many posts in a window would show a trend there, if it had one."""
FAR_SHARE = 0.02
"""At most this share of the posts, at each end, can be left out of a large file as apart from the rest."""
LATE_POSTS = 10
"""After a silence, this many posts show that the event has gone on."""
LATE_SHARE = 0.1
"""In a small file, this share of the posts shows it."""
MIN_SILENCE = HOUR / 2
PACE_POSTS = 100
"""A gap is compared with the gaps between this many posts before it."""
TIMES_MEDIAN = 20
TIMES_LONG = 2
"""A silence is that many times their median gap, and this many times their gap at ``LONG_QUANTILE``."""
LONG_QUANTILE = 0.98
WINDOW_SHARE = 0.4
"""A gap that is a smaller share of the window moves it too little to be worth leaving out posts that may be real."""


def period_of(rows: pd.DataFrame) -> Period | None:
    """Return the period of some ``described_rows``. A few times that stand apart from the rest are left out."""
    rows = rows[["post", "story", "seconds", "has_zone"]].dropna().sort_values("seconds", kind="stable")
    if rows.empty:
        return None
    rows = _without_late_strays(_without_far_times(rows))
    seconds = rows["seconds"]
    return Period(float(seconds.min()), float(seconds.max()), _window(rows), bool(rows["has_zone"].all()))


def as_times(seconds: pd.Series, period: Period | None) -> pd.Series:
    """Return seconds since 1970 as pandas' times, in UTC if the period has a zone. One out of range is NaT."""
    is_utc = not period or period.has_zone
    return pd.to_datetime(seconds.round(), unit="s", utc=is_utc, errors="coerce")


def _window(rows: pd.DataFrame) -> str | None:
    """Return the shortest window in which some story bursts or is large, or else the longest that fits.

    Copies count once in a window, or one spammer could set the window for all.
    """
    times = rows["seconds"].to_numpy(float)
    end = times[-1]
    step = _step(times)
    longest = (end - times[0] + step) / 2  # another window must fit before the last
    names = [name for name, length in WINDOWS.items() if step <= length <= longest]
    for name in names:
        length = WINDOWS[name]
        latest = rows[times > end - 2 * length]
        latest = latest.assign(is_recent=latest["seconds"] > end - length)
        counts = window_counts(latest.drop_duplicates(["post", "is_recent"]), end, length)
        if (counts["recent"] - counts["before"]).max() >= MIN_BURST or counts["recent"].max() >= MIN_STEADY:
            return name
    if not names:
        return None
    return names[-1]


def _without_far_times(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the few that are further from the rest than the rest span, such as a date in 1970."""
    if len(rows) <= 3:
        return rows
    times = rows["seconds"]
    low = times.quantile(FAR_SHARE, interpolation="higher")
    high = times.quantile(1 - FAR_SHARE, interpolation="lower")
    reach = max(high - low, DAY)
    return rows[times.between(low - reach, high + reach)]


def _without_late_strays(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out a few last posts that follow a silence. Their clock may be wrong, and it would move the window."""
    if len(rows) < 2 * MIN_BURST:
        return rows
    ceiling = max(LATE_POSTS, FAR_SHARE * len(rows))
    too_many = int(np.clip(LATE_SHARE * len(rows), MIN_BURST + 1, ceiling))
    after_gaps = np.flatnonzero(rows["seconds"].diff() > MIN_SILENCE)
    for first in after_gaps[after_gaps > len(rows) - too_many]:
        earlier = rows.iloc[:first]
        late = rows.iloc[first:]
        if not _has_burst(late) and _is_silence(late["seconds"].iloc[0], earlier):
            return earlier
    return rows


def _is_silence(until: float, earlier: pd.DataFrame) -> bool:
    """Return whether the gap between these rows and that time is unusual for them, and would move their window."""
    times = earlier["seconds"].to_numpy(float)
    gap = until - times[-1]
    if gap <= _step(times):
        return False
    gaps = np.diff(times[-PACE_POSTS:])
    if gap <= TIMES_MEDIAN * np.median(gaps) or gap <= TIMES_LONG * np.quantile(gaps, LONG_QUANTILE):
        return False
    window = _window(earlier)
    return window is None or gap > WINDOW_SHARE * WINDOWS[window]


def _has_burst(rows: pd.DataFrame) -> bool:
    """Return whether some story has enough posts in these rows to show a trend, not counting copies."""
    return rows.groupby("story")["post"].nunique().max() >= MIN_BURST


def _step(times: np.ndarray) -> int:
    """Return how finely the times are written. Dates alone have a step of a day, and say nothing of an hour."""
    return int(np.gcd.reduce((times - times[0]).astype(int), initial=DAY))
