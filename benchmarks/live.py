"""How well posts are sorted as they arrive, when labelling goes on through an event.

    python benchmarks/live.py [--seeds 0 3]

Each PHEME event comes in time order to an ``ActiveLearner`` with no source. 20 posts arrive and are scored, and then 4
are labelled. The first tenth is not scored. Each run is kept, so the same command goes on after a stop.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from markdown_tables import print_header, print_row
from pytorch_lightning import seed_everything
from sklearn.metrics import f1_score
from studies import EVENTS, event_groups, mean_over_events, pheme_in_time_order

from rumorsift import PHEME, ActiveLearner, Entropy, KernelDetector, Table, console
from rumorsift.learner.checks import recent_posts
from rumorsift_core.run.posts import as_table

ARRIVING = 20
LABELLED = 4
UNSCORED = 0.1
STOP = 0.5
"""The share of the event after which the stopped model gets no more labels, and scores by the text alone."""
ARMS = ("default", "entropy without time")


def new_learner(arm: str, posts: pd.DataFrame) -> ActiveLearner:
    """Return an arm's learner on an event's first posts."""
    table = Table(posts, classes=list(PHEME.classes), positive="rumour", language="en")
    if arm == "default":
        return ActiveLearner(KernelDetector(), table, say=lambda _: None)
    return ActiveLearner(KernelDetector(use_time=False), table, Entropy(), say=lambda _: None)


def replay(event: pd.DataFrame, arm: str) -> Iterator[pd.DataFrame]:
    """Yield each lot's labels and predictions on arrival, and how the recent estimate fared then."""
    posts = event[["text", "time"]].reset_index()
    truth = event["label"]
    learner = new_learner(arm, posts[:ARRIVING])
    stopped_predictions = None
    for start in range(ARRIVING, len(posts), ARRIVING):
        learner.teach(truth[learner.query(LABELLED).index])
        lot = posts[start : start + ARRIVING]
        learner.add(lot)

        ids = lot["id"]
        predictions = learner.scores()["predicted"]
        if predictions.empty:
            # Until two classes have a label there are no scores, and the one class stands.
            predicted = learner.answers["label"].iloc[0]
        else:
            predicted = predictions[ids]
            if stopped_predictions is None and start >= STOP * len(posts):
                stopped_predictions = learner.predict(event["text"][start:])["predicted"]

        rows = pd.DataFrame({"label": truth[ids], "predicted": predicted, "place": lot.index, "stopped": predicted})
        if stopped_predictions is not None:
            rows["stopped"] = stopped_predictions[ids]
        yield rows.assign(**recent_estimate(learner, predictions, truth))


def recent_estimate(learner: ActiveLearner, predicted: pd.Series, truth: pd.Series) -> dict[str, Any]:
    """Return whether the last round's intervals for the recent posts hold what is true of them."""
    run = learner.run
    last_round = run.ledger.rounds.last()
    intervals = last_round.get("recent", {}).get("estimate")
    if not intervals:
        return {}
    ids = as_table(run.ledger.posts, recent_posts(run.questions)).index
    is_flagged = predicted[ids].eq("rumour")
    is_rumour = truth[ids].eq("rumour")
    true_figures = {"accuracy": is_flagged.eq(is_rumour).mean(), "recall": is_flagged[is_rumour].mean()}
    row = {}
    for name, value in true_figures.items():
        if name in intervals:
            _, low, high = intervals[name]
            row[f"{name}_held"] = float(low <= value <= high)
            row[f"{name}_width"] = high - low
    return row


def summary(rows: pd.DataFrame) -> pd.Series:
    """Return a run's macro F1 on arrival, with and without further learning, in all and after the stop."""
    share = rows["place"] / (rows["place"].max() + 1)
    scored = rows[share >= UNSCORED]
    late = rows[share >= STOP]
    figures = {}
    for name in ("predicted", "stopped"):
        figures[name] = f1_score(scored["label"], scored[name], average="macro")
        figures[f"{name}_late"] = f1_score(late["label"], late[name], average="macro")
    return pd.Series(figures)


def report_f1(rows: pd.DataFrame, groups: dict[str, list[str]]) -> None:
    """Print each arm's macro F1 on arrival."""
    runs = rows.groupby(["arm", "event", "seed"]).apply(summary)
    columns = {
        "Default": runs["predicted"]["default"],
        "Entropy without time": runs["predicted"]["entropy without time"],
        "Stopped halfway": runs["stopped"]["default"],
        "Second half: default": runs["predicted_late"]["default"],
        "Second half: stopped": runs["stopped_late"]["default"],
    }
    print_header(["Event", *columns])
    for name, events in groups.items():
        cells = [mean_over_events(column.loc[events]) for column in columns.values()]
        print_row([name, *cells])


def report_intervals(rows: pd.DataFrame, groups: dict[str, list[str]]) -> None:
    """Print how often the default's intervals for the recent posts held."""
    is_first_of_lot = rows["place"].mod(ARRIVING).eq(0)
    rounds = rows[rows["arm"].eq("default") & is_first_of_lot]
    print_header(
        ["Event", "Rounds", "With an estimate", "Accuracy holds", "Width", "With recall", "Recall holds", "Width"]
    )
    for name, events in groups.items():
        group_rounds = rounds[rounds["event"].isin(events)]
        cells = [name, len(group_rounds)]
        for figure in ("accuracy", "recall"):
            held = group_rounds[f"{figure}_held"]
            width = group_rounds[f"{figure}_width"]
            cells += [held.count(), f"{held.mean():.0%}", f"{width.mean():.2f}"]
        print_row(cells)


def main() -> None:
    """Print Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 3], metavar=("FIRST", "STOP"))
    parser.add_argument("--events", nargs="+", default=EVENTS)
    parser.add_argument("--folder", type=Path, default=Path("runs/live"))
    options = parser.parse_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)

    posts = pheme_in_time_order()
    runs = []
    for seed, arm, event in product(range(*options.seeds), ARMS, options.events):
        path = options.folder / f"{event}-{seed}-{arm}.csv"
        if not path.exists():
            seed_everything(seed, verbose=False)
            lots = replay(posts[posts["domain"].eq(event)], arm)
            pd.concat(lots).to_csv(path)
        runs.append(pd.read_csv(path).assign(arm=arm, event=event, seed=seed))

    rows = pd.concat(runs)
    groups = event_groups(options.events)
    report_f1(rows, groups)
    print()
    report_intervals(rows, groups)


if __name__ == "__main__":
    main()
