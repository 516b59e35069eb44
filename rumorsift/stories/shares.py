"""How much of each story is misinformation, as a range.

A model errs on a story's posts together, so a thousand scores say little more than one. They set only the prior of the
story's rate, and are worth a few labels however sure they are. The story's own labels update that prior, and the count
among its other posts is beta-binomial.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rumorsift_core.run.estimates import LEVEL

MODEL_WORTH = 3
"""The scores count as this many labels: the most at which the ranges still held when the scores were shuffled."""
DOUBT = 0.25
"""Each side starts with this much of a label, so that no model can rule it out."""
CHOSEN_WORTH = 3
"""Labels of posts that people picked out, as a search does, count as at most this many: those posts are alike."""
IN_TURN = 0.75
"""A post was taken in its turn, and not picked out, if this share of its story's list down to it has labels."""
QUANTILES = {"share": 0.5, "share_low": (1 - LEVEL) / 2, "share_high": (1 + LEVEL) / 2}


def shuffled(posts: Sequence[str] | pd.Series) -> np.ndarray:
    """Return the positions that put posts in the order in which a story lists them.

    It rests on their ids alone, so the first ones are a fair sample, and no score or new post changes their order.
    """
    return pd.util.hash_array(np.array(posts, dtype=object)).argsort()


def shares(rows: pd.DataFrame, positive: str | None) -> pd.DataFrame:
    """Return the ``QUANTILES`` of each checked story's share, from ``described_rows`` that all have a story.

    A story is checked if one of its posts has a label, and at least half have a label or a score that is vouched for.
    """
    totals = _totals(rows, positive)
    is_checked = (totals["labels"] > 0) & (2 * totals["unknown"] <= totals["size"]) & (positive is not None)
    totals = totals[is_checked]
    unlabelled = totals["unlabelled"].clip(lower=1)
    scored = totals["unlabelled"] - totals["unknown"]
    for_it = DOUBT + totals["positive_labels"] + MODEL_WORTH * totals["expected"] / unlabelled
    against = DOUBT + totals["labels"] - totals["positive_labels"]
    against += MODEL_WORTH * (scored - totals["expected"]) / unlabelled
    # A post's copies are all right or all wrong, so they make fewer draws: Kish's effective number.
    draws = (unlabelled**2 / totals["squares"].clip(lower=1)).round().astype(int)
    rates = _rates(draws, for_it, against)
    positives = rates.mul(totals["unlabelled"], axis=0).add(totals["found"], axis=0)
    return positives.div(totals["size"], axis=0)


def _totals(rows: pd.DataFrame, positive: str | None) -> pd.DataFrame:
    """Return each story's sums. ``labels`` and ``positive_labels`` count a post once, and the others count copies."""
    posts = rows.drop_duplicates("post")
    copies = rows.groupby("post")["post"].transform("size")[posts.index]
    has_label = posts["label"].notna()
    is_positive = posts["label"].eq(positive)
    weights = _weights(posts)
    chance = posts["chance"].where(posts["vouched"])
    unlabelled = copies.mask(has_label, 0)
    parts = {
        "size": copies,
        "labels": weights,
        "positive_labels": weights * is_positive,
        "found": copies * is_positive,
        "unlabelled": unlabelled,
        "squares": unlabelled**2,
        "unknown": unlabelled * chance.isna(),
        "expected": unlabelled * chance.fillna(0),
    }
    return pd.DataFrame(parts).groupby(posts["story"]).sum()


def _weights(posts: pd.DataFrame) -> pd.Series:
    """Return how much each post's label says of the others in its story, where 1 is that of a fair draw."""
    listed = posts.iloc[shuffled(posts["post"])]
    has_label = listed["label"].notna()
    by_story = has_label.groupby(listed["story"])
    is_in_turn = by_story.cumsum() >= IN_TURN * (by_story.cumcount() + 1)
    is_chosen = has_label & listed["sought"] & ~is_in_turn
    chosen = is_chosen.groupby(listed["story"]).transform("sum")
    weights = has_label.astype(float).mask(is_chosen, CHOSEN_WORTH / chosen.clip(lower=CHOSEN_WORTH))
    return weights.reindex(posts.index)


def _rates(draws: pd.Series, for_it: pd.Series, against: pd.Series) -> pd.DataFrame:
    """Return the ``QUANTILES`` of beta-binomial counts, as shares of their draws. SciPy's ppf takes one at a time."""
    from scipy import stats  # here, since it is slow to import and reading a summary does not need it

    stories = draws.index.repeat(draws + 1)
    counts = pd.Series(0, stories).groupby(level=0).cumcount()
    masses = stats.betabinom.pmf(counts, draws.loc[stories], for_it.loc[stories], against.loc[stories])
    up_to = pd.Series(masses, stories, dtype=np.float64).groupby(level=0).cumsum()
    return pd.DataFrame({name: up_to.lt(level).groupby(level=0).sum() / draws for name, level in QUANTILES.items()})
