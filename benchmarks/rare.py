"""Whether the stopping rule stops too soon where 2% of the posts are misinformation.

A table has 40 of a PHEME event's rumours, up to 1,200 of its other posts, and other events' non-rumours to make 2,000.
With three classes those last are off-topic, and with two they count as real. Each run is ``configs/table.yaml``, with a
budget of 600. If it stops as settled, it is given 200 more labels.
"""

import io
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from markdown_tables import print_row
from studies import begin_study, config_option, without_tuning_events

from rumorsift import PHEME, Detector, Table
from rumorsift.cli.main import main as lightning
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger

POSTS = 2000
FAKE = 40
MOST_REAL = 1200
BUDGET = 600
MORE_LABELS = 200
TOO_MUCH = 0.2
"""A run stopped too soon if the further labels find this share of the misinformation among what it had missed."""


class Stop(NamedTuple):
    """How a run stood when it stopped."""

    labelled_ids: set[str]
    last_round: dict[str, Any]
    is_settled: bool


def rare_table(event: str, classes: int, seed: int) -> pd.DataFrame:
    """Return the posts' texts and labels, by id."""
    posts = PHEME().read(True).posts.sample(frac=1, random_state=seed)
    in_event = posts["domain"].eq(event)
    is_rumour = posts["label"].eq("rumour")
    fake = posts[in_event & is_rumour][:FAKE].assign(label="fake")
    real = posts[in_event & ~is_rumour][:MOST_REAL].assign(label="real")
    others = posts[~in_event & ~is_rumour][: POSTS - FAKE - len(real)].assign(label="real")
    if classes == 3:
        others["label"] = "off-topic"
    return pd.concat([fake, real, others])[["text", "label"]]


def fit(settings: list[str], run_dir: Path) -> Stop:
    """Start or resume a run, until it stops."""
    with redirect_stdout(io.StringIO()):
        status = lightning(["fit", f"--run_dir={run_dir}", *settings])
    assert status == 0
    with reading_ledger(RunFolder(run_dir)) as ledger:
        assert ledger.stopped
        return Stop(set(ledger.answers.labels()), ledger.rounds.last(), "settled" in ledger.stopped)


def fake_texts_in_pool(path: Path, run_dir: Path) -> pd.Series:
    """Return the table's misinformation by id, without the run's test posts."""
    test_ids = pd.read_csv(run_dir / "predictions.csv", dtype=str)["id"]
    pool = Table(str(path)).read(False).posts.drop(test_ids)
    return pool["text"][pool["label"].eq("fake")]


def simulate(event: str, classes: int, seed: int, run_options: list[str], folder: Path) -> dict[str, object]:
    """Return how a run stopped, and what was true of the pool's misinformation then."""
    path = folder / "posts.csv"
    run_dir = folder / "run"
    rare_table(event, classes, seed).to_csv(path)
    settings = [
        config_option("table"),
        f"--data.path={path}",
        "--data.language=en",
        f"--seed_everything={seed}",
        "--energy.track=false",
        "--tsne=false",
        *run_options,
    ]
    stop = fit([*settings, f"--active.budget={BUDGET}"], run_dir)

    fake = fake_texts_in_pool(path, run_dir)
    unfound = fake[~fake.index.isin(stop.labelled_ids)]
    predicted = Detector.load(run_dir).predict(unfound)["predicted"]
    missed_ids = set(unfound.index[predicted.ne("fake")])

    later_stop = stop
    if stop.is_settled:
        budget = len(stop.labelled_ids) + MORE_LABELS
        later_stop = fit([*settings, "--active.settle=null", f"--active.budget={budget}"], run_dir)

    _, low, high = stop.last_round["estimate"]["unfound"]
    return {
        "settled": stop.is_settled,
        "labels": len(stop.labelled_ids),
        "held": low <= len(unfound) <= high,
        "missed": len(missed_ids) / len(fake),
        "found_later": len(missed_ids & later_stop.labelled_ids) / len(fake),
    }


def summary(runs: pd.DataFrame) -> list[object]:
    """Return the table's figures for these runs."""
    is_too_soon = runs["settled"] & runs["found_later"].ge(TOO_MUCH)
    return [
        len(runs),
        runs["settled"].sum(),
        is_too_soon.sum(),
        f"{runs['labels'].mean():.0f}",
        f"{runs['missed'].mean():.0%}",
        f"{runs['held'].mean():.0%}",
    ]


def main() -> None:
    """Print a Markdown table. Results are kept, so the same command goes on after a stop."""
    options, run_options = begin_study(__doc__, seeds=20, folder=Path("runs/rare"))
    parts = []
    for seed, event, classes in product(range(*options.seeds), options.events, (2, 3)):
        path = options.folder / f"{event}-{classes}-{seed}.csv"
        if not path.exists():
            with TemporaryDirectory(dir=options.folder) as scratch:
                figures = simulate(event, classes, seed, run_options, Path(scratch))
            pd.DataFrame([figures]).to_csv(path, index=False)
        parts.append(pd.read_csv(path).assign(event=event, classes=classes))

    print_row(["Classes", "Events", "Runs", "Settled", "Too soon", "Labels", "Missed", "Interval holds"])
    print_row(["---:", "---"] + ["---:"] * 6)
    for classes, runs in pd.concat(parts).groupby("classes"):
        print_row([classes, "all five", *summary(runs)])
        print_row([classes, "other three", *summary(without_tuning_events(runs))])


if __name__ == "__main__":
    main()
