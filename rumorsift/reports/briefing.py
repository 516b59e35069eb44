"""An editor's page on the stories, and the table of which post is in which."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import require
from datamodules.storage import is_within
from rumorsift.reports.outputs import start_of
from rumorsift.reports.page import write_page
from rumorsift.store.details import shown_time, web_address
from rumorsift.store.ownership import refuse_a_runs_file
from rumorsift.store.spreadsheet import write_csv
from rumorsift.stories.overview import Stories
from rumorsift.stories.sentences import counted, in_words
from rumorsift.stories.summary import in_order

PAGE, TABLE = "briefing.html", "stories.csv"
SIGNATURES = {PAGE: b'<meta name="generator" content="rumorsift">', TABLE: b"id,story,claim\n"}
SHOWN = {"size": 10, "growth": 5, "likelihood": 5}
CLAIMS, EXAMPLES, CHARACTERS = 15, 3, 400
MIN_GROWTH = 2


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
    table, rows = stories.summary, stories.rows
    candidates = {
        "size": table,
        "growth": table[table["growth"] >= MIN_GROWTH],
        "likelihood": table[table["share"] >= 0.5],
    }
    lists = {order: in_order(own, order).index[: SHOWN[order]].tolist() for order, own in candidates.items()}
    shown = dict.fromkeys(story for own in lists.values() for story in own)
    # The surest example of a claim is the typical post of a story that repeats it.
    matched = rows.dropna(subset="claim")
    matched = matched.assign(rank=matched["post"].map(table.set_index("typical")["repeats"]))
    matched = matched.sort_values("rank", ascending=False, kind="stable")
    repeated = [
        (stories.claims[claim], count, _post(stories, matched[matched["claim"].eq(claim)].iloc[0]))
        for claim, count in matched["claim"].value_counts()[:CLAIMS].items()
    ]
    write_page(
        path,
        "briefing.html",
        stories=stories,
        lists=lists,
        cards={story: _card(stories, story) for story in shown},
        repeated=repeated,
        posts=int(table["size"].sum()),
        alone=int(table["size"].eq(1).sum()),
        labelled=int(table["labelled"].sum()),
        left_out=int(rows["text"].isna().sum()),
        ungrouped=int((rows["text"].notna() & rows["story"].isna()).sum()),
        untimed=int((rows["story"].notna() & rows["seconds"].isna()).sum()),
        has_guesses=bool(rows["guess"].notna().any()),
        counted=counted,
        shown_time=shown_time,
        web_address=web_address,
    )
    return path


def _card(stories: Stories, story: int) -> dict[str, Any]:
    own = stories.summary.loc[story].to_dict()
    rows = stories.rows[stories.rows["story"].eq(story).fillna(False)].sort_values("seconds", kind="stable")
    rows = rows.drop_duplicates("post")
    typical, others = rows[rows["post"].eq(own["typical"])], rows[rows["post"].ne(own["typical"])]
    # The first, one with a note or a label, and the last tell most about a story.
    telling = [
        others[:1],
        others[others["post"].isin(stories.notes)][:1],
        others.dropna(subset="label")[:1],
        others[::-1],
    ]
    examples = pd.concat(telling).drop_duplicates("post")[:EXAMPLES].sort_values("seconds", kind="stable")
    return own | {
        "words": in_words(own, stories.positive, stories.period),
        "typical": _post(stories, typical.iloc[0]),
        "examples": [_post(stories, row) for _, row in examples.iterrows()],
        "claim": stories.claims.get(own["claim"]),
    }


def _post(stories: Stories, row: pd.Series) -> dict[str, Any]:
    post = {name: None if pd.isna(value) else value for name, value in row.items()}
    return post | {
        "text": row["text"][:CHARACTERS] + "…" * (len(row["text"]) > CHARACTERS),
        "time": row["time"] if post["seconds"] is None else shown_time(row["seconds"]),
        "who": stories.answers[row["post"]].who if post["label"] else None,
        "notes": stories.notes.get(row["post"], {}),
    }
