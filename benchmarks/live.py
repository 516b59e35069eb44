"""How well posts are sorted as they arrive, when labelling goes on through an event.

    python benchmarks/live.py [--seeds 0 3]

Each PHEME event comes in time order to an ``ActiveLearner`` with no source. 20 posts arrive and are scored, and then 4
are labelled. The first tenth is not scored. Each run is kept, so the same command goes on after a stop.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from estimates import EVENTS, TUNING_EVENTS
from pytorch_lightning import seed_everything
from sklearn.metrics import f1_score

from rumorsift import PHEME, ActiveLearner, Entropy, KernelDetector, Table, console
from rumorsift.learner.checks import recent_posts
from rumorsift.reports.comparison import estimate
from rumorsift_core.run.posts import as_table
from rumorsift_core.tables.times import parse_times

ARRIVING, LABELLED = 20, 4
UNSCORED, STOP = 0.1, 0.5
"""Shares of the event. After the second, the stopped model gets no more labels, and scores by the text alone."""
ARMS: dict[str, Callable[[Table], ActiveLearner]] = {
    "default": lambda table: ActiveLearner(KernelDetector(), table, say=lambda _: None),
    "entropy without time": lambda table: ActiveLearner(
        KernelDetector(use_time=False), table, Entropy(), say=lambda _: None
    ),
}


def replay(event: pd.DataFrame, arm: str) -> Iterator[pd.DataFrame]:
    """Yield each lot's labels and predictions on arrival, and how the recent estimate fared then."""
    posts, truth = event[["text", "time"]].reset_index(), event["label"]
    learner = ARMS[arm](Table(posts[:ARRIVING], classes=list(PHEME.classes), positive="rumour", language="en"))
    stopped = None
    for start in range(ARRIVING, len(posts), ARRIVING):
        learner.teach(truth[learner.query(LABELLED).index])
        learner.add(lot := posts[start : start + ARRIVING])
        scores, ids = learner.scores()["predicted"], lot["id"]
        # Until two classes have a label there are no scores, and the one class stands.
        predicted = scores[ids] if len(scores) else learner.answers["label"].iloc[0]
        if stopped is None and len(scores) and start >= STOP * len(posts):
            stopped = learner.predict(event["text"][start:])["predicted"]
        rows = pd.DataFrame({"label": truth[ids], "predicted": predicted, "place": lot.index})
        yield rows.assign(
            stopped=predicted if stopped is None else stopped[ids], **recent_estimate(learner, scores, truth)
        )


def recent_estimate(learner: ActiveLearner, predicted: pd.Series, truth: pd.Series) -> dict[str, Any]:
    """Return whether the last round's intervals for the recent posts hold what is true of them."""
    if not (found := (learner.run.ledger.rounds.last() or {}).get("recent", {}).get("estimate")):
        return {}
    ids = as_table(learner.run.ledger.posts, recent_posts(learner.run.questions)).index
    flagged, rumour = predicted[ids].eq("rumour"), truth[ids].eq("rumour")
    row = {}
    for name, actual in {"accuracy": flagged.eq(rumour).mean(), "recall": flagged[rumour].mean()}.items():
        if name in found:
            _, low, high = found[name]
            row |= {f"{name}_held": float(low <= actual <= high), f"{name}_width": high - low}
    return row


def summary(rows: pd.DataFrame) -> pd.Series:
    """Return a run's macro F1 on arrival, with and without further learning, in all and after the stop."""
    share = rows["place"] / (rows["place"].max() + 1)
    parts = {"": rows[share >= UNSCORED], "_late": rows[share >= STOP]}
    pairs = product(("predicted", "stopped"), parts.items())
    return pd.Series({name + end: f1_score(own["label"], own[name], average="macro") for name, (end, own) in pairs})


def mean_and_interval(figures: pd.Series) -> str:
    """Return the mean over events, with its 95% interval over seeds."""
    mean, _, high = estimate(figures.groupby("seed").mean())
    return f"{mean:.3f} ± {high - mean:.3f}"


def groups_of(events: list[str]) -> dict[str, list[str]]:
    """Return the events of each row of a table."""
    others = [event for event in events if event not in TUNING_EVENTS]
    return {event: [event] for event in events} | {"Mean": events} | ({"Other three": others} if others else {})


def main() -> None:
    """Print Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 3], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    parser.add_argument("--folder", type=Path, default=Path("runs/live"))
    options = parser.parse_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)
    posts, parts = PHEME().read(True).posts, []
    posts = posts.loc[parse_times(posts["time"]).sort_values(kind="stable").index]
    for seed, arm, event in product(range(*options.seeds), ARMS, options.events):
        if not (path := options.folder / f"{event}-{seed}-{arm}.csv").exists():
            seed_everything(seed, verbose=False)
            pd.concat(replay(posts[posts["domain"].eq(event)], arm)).to_csv(path)
        parts.append(pd.read_csv(path).assign(arm=arm, event=event, seed=seed))
    rows, groups = pd.concat(parts), groups_of(options.events)

    runs = rows.groupby(["arm", "event", "seed"]).apply(summary)
    columns = {
        "Default": runs["predicted"]["default"],
        "Entropy without time": runs["predicted"]["entropy without time"],
        "Stopped halfway": runs["stopped"]["default"],
        "Second half: default": runs["predicted_late"]["default"],
        "Second half: stopped": runs["stopped_late"]["default"],
    }
    print(f"| Event | {' | '.join(columns)} |\n| --- |" + " ---: |" * len(columns))
    for name, events in groups.items():
        print(f"| {name} | {' | '.join(mean_and_interval(own.loc[events]) for own in columns.values())} |")

    rounds = rows[rows["arm"].eq("default") & rows["place"].mod(ARRIVING).eq(0)]
    print("\n| Event | Rounds | With an estimate | Accuracy holds | Width | With recall | Recall holds | Width |")
    print("| --- |" + " ---: |" * 7)
    for name, events in groups.items():
        own, cells = rounds[rounds["event"].isin(events)], []
        for figure in ("accuracy", "recall"):
            held = own[f"{figure}_held"]
            cells.append(f"{held.count()} | {held.mean():.0%} | {own[f'{figure}_width'].mean():.2f}")
        print(f"| {name} | {len(own)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
