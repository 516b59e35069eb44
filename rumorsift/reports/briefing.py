"""An editor's page on the stories, and the table of which post is in which."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.reports.outputs import start_of
from rumorsift.reports.page import write_page
from rumorsift.store.details import shown_time, web_address
from rumorsift.store.ownership import refuse_a_runs_file
from rumorsift.store.spreadsheet import write_csv
from rumorsift.stories.growth import MIN_BURST
from rumorsift.stories.matching import closest
from rumorsift.stories.overview import Stories
from rumorsift.stories.sentences import counted, in_words
from rumorsift.stories.summary import in_order, new_stories
from rumorsift_core.entities import without_entities
from rumorsift_core.errors import require
from rumorsift_core.storage import is_within

PAGE, TABLE = "briefing.html", "stories.csv"
SIGNATURES = {PAGE: b'<meta name="generator" content="rumorsift">', TABLE: b"id,story,claim\n"}
SHOWN = {"size": 10, "growth": 5, "likelihood": 5, "new": 10}
CLAIMS, EXAMPLES, CHARACTERS = 15, 3, 400
AWAITED = "Its share awaits your second opinion"


def write_briefing(stories: Stories, output: str | Path) -> Path:
    """Write ``briefing.html`` and ``stories.csv`` to a folder, and return the path of the briefing.

    An existing file is replaced only if it comes from an earlier briefing.
    """
    check_output(folder := Path(output).expanduser())
    rows = stories.rows[["id", "story", "claim"]].astype(object)
    write_csv(folder / TABLE, list(rows.columns), rows.where(rows.notna(), None).to_numpy().tolist())
    return write_briefing_page(stories, folder / PAGE)


def check_output(folder: Path, inputs: Iterable[str | None] = ()) -> None:
    """Refuse a folder in which the briefing would replace another file, or would join the posts."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file: give a folder as --output")
    for own in (Path(name).expanduser() for name in inputs if name):
        require(
            not is_within(folder / TABLE, own), f"{folder / TABLE} would be part of the input: give another --output"
        )
    for name, signature in SIGNATURES.items():
        refuse_a_runs_file(path := folder / name, "give another --output")
        if path.exists():
            require(
                signature in start_of(path), f"{path} is not an earlier briefing's: move it, or give another --output"
            )


def write_briefing_page(stories: Stories, path: Path) -> Path:
    """Write the page alone."""
    table = stories.summary
    rows = stories.rows
    suspected = table["found"] + table["flagged"]
    candidates = {
        "size": table,
        "growth": table[table["growth"] >= MIN_BURST],
        "likelihood": table[(suspected > 0) & (2 * suspected >= table["labelled"] + table["scored"])],
    }
    lists = {order: in_order(some, order).index[: SHOWN[order]].tolist() for order, some in candidates.items()}
    lists["new"] = new_stories(table).index[: SHOWN["new"]].tolist()
    shown = dict.fromkeys(chain(*lists.values(), table.index[table["rising"]]))
    in_pool = rows.dropna(subset="text")
    repeated = [
        (stories.checks[claim], count, _closest(stories, claim, in_pool))
        for claim, count in in_pool["claim"].value_counts()[:CLAIMS].items()
    ]
    posts = in_pool.sort_values("seconds", kind="stable").drop_duplicates("post")
    discussed = posts[posts["post"].isin(stories.notes) | posts["disputed"]]
    times = rows.loc[rows["story"].notna(), "seconds"].dropna()
    write_page(
        path,
        "briefing.html",
        stories=stories,
        lists=lists,
        cards={story: _card(stories, story) for story in shown},
        repeated=repeated,
        discussed=[_post(stories, row) for _, row in discussed.iterrows()],
        posts=int(table["size"].sum()),
        distinct=rows.loc[rows["story"].notna(), "post"].nunique(),
        min_burst=MIN_BURST,
        awaited=int(table["hidden"].gt(0).sum()),
        alone=int(table["size"].eq(1).sum()),
        labelled=int(table["labelled"].sum()),
        left_out=int(rows["text"].isna().sum()),
        ungrouped=int((rows["text"].notna() & rows["story"].isna()).sum()),
        untimed=int(rows["story"].count() - len(times)),
        strays=int((~times.between(stories.period.start, stories.period.end)).sum()) if stories.period else 0,
        has_guesses=bool(rows["guess"].notna().any()),
        counted=counted,
        shown_time=shown_time,
        web_address=web_address,
        without_entities=without_entities,
    )
    return path


def _card(stories: Stories, story: int) -> dict[str, Any]:
    summary = stories.summary.loc[story].to_dict()
    rows = stories.rows[stories.rows["story"].eq(story).fillna(False)].sort_values("seconds", kind="stable")
    rows = rows.drop_duplicates("post")
    is_typical = rows["post"].eq(summary["typical"])
    others = rows[~is_typical]
    # The first, one that people have discussed or labelled, and the last tell most about a story.
    telling = [
        others[:1],
        others[others["post"].isin(stories.notes) | others["disputed"]][:1],
        others.dropna(subset="label")[:1],
        others[::-1],
    ]
    examples = pd.concat(telling).drop_duplicates("post")[:EXAMPLES].sort_values("seconds", kind="stable")
    checks = stories.checks.get(summary["claim"])
    words = in_words(summary, stories.positive, stories.period)
    if summary["hidden"]:
        words |= {"share": AWAITED, "likelihood": f"{AWAITED}."}
    return summary | {
        "words": words,
        "typical": _post(stories, rows[is_typical].iloc[0]),
        "examples": [_post(stories, row) for _, row in examples.iterrows()],
        "checks": checks,
        "closest": checks and _closest(stories, summary["claim"], rows),
    }


def _closest(stories: Stories, claim: str, rows: pd.DataFrame) -> dict[str, Any]:
    """Return the post that is most like a claim, of those rows that were matched with it."""
    matched = rows[rows["claim"].eq(claim)].drop_duplicates("post")
    return _post(stories, matched.iloc[closest(stories.claims[claim], matched["text"].tolist())])


def _post(stories: Stories, row: pd.Series) -> dict[str, Any]:
    post = {name: None if pd.isna(value) else value for name, value in row.items()}
    text = without_entities(row["text"])
    return post | {
        "text": text[:CHARACTERS] + "…" * (len(text) > CHARACTERS),
        "time": row["time"] if post["seconds"] is None else shown_time(row["seconds"]),
        "who": stories.answers[row["post"]].who if post["label"] else None,
        "opinions": stories.disputes.get(row["post"], {}),
        "notes": stories.notes.get(row["post"], {}),
    }
