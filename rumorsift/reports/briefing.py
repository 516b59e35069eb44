"""An editor's page on the claims and the stories, and the table of which post is in which."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.ownership import refuse_a_runs_file
from rumorsift.reports.page import start_of, write_page
from rumorsift.stories.claims import reach
from rumorsift.stories.fact_checks.matching import closest
from rumorsift.stories.growth import MIN_BURST
from rumorsift.stories.overview import Stories
from rumorsift.stories.sentences import in_words
from rumorsift.stories.summary import in_order, new_stories
from rumorsift_core.entities import without_entities
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import counted
from rumorsift_core.options import option
from rumorsift_core.run.details import shown_time, web_address
from rumorsift_core.spreadsheet import write_csv
from rumorsift_core.storage import is_within

PAGE = "briefing.html"
TABLE = "stories.csv"
SIGNATURES = {PAGE: b'<meta name="generator" content="rumorsift">', TABLE: b"id,story,claim\n"}
MOST_STORIES = {"size": 10, "growth": 5, "likelihood": 5, "new": 10}
MOST_CLAIMS = 15
MOST_EXAMPLES = 3
MOST_CHARACTERS = 400
AWAITED = "Its share awaits your second opinion"


def write_briefing(stories: Stories, output: str | Path) -> Path:
    """Write ``briefing.html`` and ``stories.csv`` to a folder, and return the path of the briefing.

    An existing file is replaced only if it comes from an earlier briefing.
    """
    folder = Path(output).expanduser()
    check_output(folder)
    table = stories.rows[["id", "story", "claim"]].astype(object)
    table = table.where(table.notna(), None)
    write_csv(folder / TABLE, list(table.columns), table.to_numpy().tolist())
    return write_briefing_page(stories, folder / PAGE)


def check_output(folder: Path, inputs: Iterable[str | None] = ()) -> None:
    """Refuse a folder in which the briefing would replace another file, or would join the posts."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file: give a folder as {option('output')}")
    table = folder / TABLE
    for name in inputs:
        if name and is_within(table, Path(name).expanduser()):
            raise InputError(f"{table} would be part of the input: give another {option('output')}")
    for name, signature in SIGNATURES.items():
        path = folder / name
        refuse_a_runs_file(path, f"give another {option('output')}")
        if path.exists() and signature not in start_of(path):
            raise InputError(f"{path} is not an earlier briefing's: move it, or give another {option('output')}")


def write_briefing_page(stories: Stories, path: Path) -> Path:
    """Write the page alone."""
    uncovered = stories.summary.drop(stories.covered, errors="ignore")
    lists = _lists(uncovered)
    rising = uncovered.index[uncovered["rising"]]
    shown_stories = dict.fromkeys(chain(*lists.values(), rising))
    pool = stories.rows.dropna(subset="text")
    write_page(
        path,
        "briefing.html",
        stories=stories,
        lists=lists,
        cards={story: _card(stories, story) for story in shown_stories},
        claim_examples=_claim_examples(stories, pool),
        repeated=_repeated_claims(stories, pool),
        discussed=_discussed_posts(stories, pool),
        has_guesses=bool(stories.rows["guess"].notna().any()),
        min_burst=MIN_BURST,
        reach_in_words=reach.in_words,
        counted=counted,
        shown_time=shown_time,
        web_address=web_address,
        without_entities=without_entities,
        **_counts(stories),
    )
    return path


def _lists(summary: pd.DataFrame) -> dict[str, list[int]]:
    """Return the stories that lead in each order."""
    suspected = summary["found"] + summary["flagged"]
    judged = summary["labelled"] + summary["scored"]
    growing = summary[summary["growth"] >= MIN_BURST]
    suspect = summary[(suspected > 0) & (2 * suspected >= judged)]
    rankings = {
        "size": in_order(summary, "size"),
        "growth": in_order(growing, "growth"),
        "likelihood": in_order(suspect, "likelihood"),
        "new": new_stories(summary),
    }
    return {order: ranking.index[: MOST_STORIES[order]].tolist() for order, ranking in rankings.items()}


def _counts(stories: Stories) -> dict[str, Any]:
    """Count the posts and stories that the page covers, and those that it leaves out."""
    summary = stories.summary
    rows = stories.rows
    is_grouped = rows["story"].notna()
    times = rows.loc[is_grouped, "seconds"].dropna()
    strays = 0
    if stories.period:
        is_in_period = times.between(stories.period.start, stories.period.end)
        strays = int((~is_in_period).sum())
    return {
        "posts": int(summary["size"].sum()),
        "distinct": rows.loc[is_grouped, "post"].nunique(),
        "awaited": int(summary["hidden"].gt(0).sum()),
        "alone": int(summary["size"].eq(1).sum()),
        "labelled": int(summary["labelled"].sum()),
        "left_out": int(rows["text"].isna().sum()),
        "ungrouped": int((rows["text"].notna() & ~is_grouped).sum()),
        "untimed": int(is_grouped.sum()) - len(times),
        "strays": strays,
    }


def _claim_examples(stories: Stories, pool: pd.DataFrame) -> dict[int, dict[str, Any]]:
    """Return the post to quote for each claim that has one, by the claim's id."""
    rows = _own_rows(pool[pool["post"].isin(stories.examples.values())])
    posts = {row["post"]: _post(stories, row) for _, row in rows.iterrows()}
    return {claim: posts[post] for claim, post in stories.examples.items() if post}


def _repeated_claims(stories: Stories, pool: pd.DataFrame) -> list[tuple[Any, int, dict[str, Any]]]:
    """Return the commonest claims, each as its fact-checks, its number of posts and its closest post."""
    counts = pool["claim"].value_counts().head(MOST_CLAIMS)
    return [(stories.checks[claim], count, _closest(stories, claim, pool)) for claim, count in counts.items()]


def _discussed_posts(stories: Stories, pool: pd.DataFrame) -> list[dict[str, Any]]:
    rows = _own_rows(_discussed(stories, pool))
    return [_post(stories, row) for _, row in rows.iterrows()]


def _discussed(stories: Stories, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a note, or on which people disagree."""
    return rows[rows["post"].isin(stories.notes) | rows["disputed"]]


def _own_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each post's own row, by time. A copy with another link may be a debunk, whose author must not be named."""
    is_copy = rows["id"].ne(rows["post"])
    own_first = rows.iloc[is_copy.argsort(kind="stable")]
    return _by_time(own_first.drop_duplicates("post"))


def _by_time(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("seconds", kind="stable")


def _card(stories: Stories, story: int) -> dict[str, Any]:
    """Return all that the page shows of one story."""
    summary = stories.summary.loc[story].to_dict()
    is_in_story = stories.rows["story"].eq(story).fillna(False)
    rows = _own_rows(stories.rows[is_in_story])
    is_typical = rows["post"].eq(summary["typical"])

    words = in_words(summary, stories.positive, stories.period)
    if summary["hidden"]:
        words["share"] = AWAITED
        words["likelihood"] = f"{AWAITED}."

    checks = stories.checks.get(summary["claim"])
    closest_post = None
    if checks:
        closest_post = _closest(stories, summary["claim"], rows)

    return summary | {
        "words": words,
        "typical": _post(stories, rows[is_typical].iloc[0]),
        "examples": _examples(stories, rows[~is_typical]),
        "checks": checks,
        "closest": closest_post,
    }


def _examples(stories: Stories, rows: pd.DataFrame) -> list[dict[str, Any]]:
    # The first, one that people have discussed or labelled, and the last tell most about a story.
    first = rows.head(1)
    discussed = _discussed(stories, rows).head(1)
    labelled = rows.dropna(subset="label").head(1)
    latest_first = rows[::-1]
    candidates = pd.concat([first, discussed, labelled, latest_first])
    examples = candidates.drop_duplicates("post").head(MOST_EXAMPLES)
    return [_post(stories, row) for _, row in _by_time(examples).iterrows()]


def _closest(stories: Stories, claim: str, rows: pd.DataFrame) -> dict[str, Any]:
    """Return the post that is most like a claim, of those rows that were matched with it."""
    matched = _own_rows(rows[rows["claim"].eq(claim)])
    position = closest(stories.claims[claim], matched["text"].tolist())
    return _post(stories, matched.iloc[position])


def _post(stories: Stories, row: pd.Series) -> dict[str, Any]:
    """Return all that the page shows of one post."""
    post = {name: _value_or_none(value) for name, value in row.items()}
    post["text"] = _shortened(without_entities(row["text"]))
    post["time"] = row["time"]
    if post["seconds"] is not None:
        post["time"] = shown_time(row["seconds"], row["has_zone"])
    post["who"] = None
    if post["label"]:
        post["who"] = stories.answers[row["post"]].who
    post["opinions"] = stories.disputes.get(row["post"], {})
    post["notes"] = stories.notes.get(row["post"], {})
    return post


def _value_or_none(value: Any) -> Any:
    if pd.isna(value):
        return None
    return value


def _shortened(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return text[:MOST_CHARACTERS] + "…"
