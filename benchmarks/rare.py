"""Whether the stopping rule stops too soon where 2% of the posts are misinformation.

A table has 40 of a PHEME event's rumours, up to 1,200 of its other posts, and other events' non-rumours to make 2,000.
With three classes those last are off-topic, and with two they count as real. Each run is ``configs/table.yaml``, with a
budget of 600. If it stops as settled, it is given 200 more labels.
"""

import io
from contextlib import closing, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from estimates import TUNING_EVENTS, begin_study

from rumorsift import PHEME, Detector, Table
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.main import main as lightning
from rumorsift_core.run.folder import LEDGER
from rumorsift_core.run.ledger import Ledger

POSTS, FAKE, MOST_REAL, BUDGET, MORE_LABELS, TOO_MUCH = 2000, 40, 1200, 600, 200, 0.2


def rare_table(event: str, classes: int, seed: int) -> pd.DataFrame:
    """Return the posts' texts and labels, by id."""
    posts = PHEME().read(True).posts.sample(frac=1, random_state=seed)
    own, rumour = posts["domain"].eq(event), posts["label"].eq("rumour")
    fake, real = posts[own & rumour][:FAKE], posts[own & ~rumour][:MOST_REAL]
    others = posts[~own & ~rumour][: POSTS - FAKE - len(real)]
    parts = zip((fake, real, others), ("fake", "real", "off-topic" if classes == 3 else "real"), strict=True)
    return pd.concat([part[["text"]].assign(label=label) for part, label in parts])


def simulate(event: str, classes: int, seed: int, more: list[str], folder: Path) -> dict[str, object]:
    """Return how a run stopped, and what was true of the pool's misinformation then."""
    rare_table(event, classes, seed).to_csv(path := folder / "posts.csv")
    settings = ["fit", f"--config={packaged_configs() / 'table.yaml'}", f"--data.path={path}", "--data.language=en"]
    settings += [f"--seed_everything={seed}", f"--run_dir={folder / 'run'}", "--energy.track=false", "--tsne=false"]

    def fit(*others: str) -> tuple[set[str], dict, str]:
        with redirect_stdout(io.StringIO()):
            assert lightning([*settings, *more, *others]) == 0
        with closing(Ledger(folder / "run" / LEDGER)) as ledger:
            return set(ledger.answers.labels()), ledger.rounds.last(), ledger.stopped

    labelled, last, reason = fit(f"--active.budget={BUDGET}")
    posts = Table(str(path)).read(False).posts.drop(pd.read_csv(folder / "run/predictions.csv", dtype=str)["id"])
    fake = posts[posts["label"].eq("fake")]
    unfound = fake["text"][~fake.index.isin(labelled)]
    missed = set(unfound.index[Detector.load(folder / "run").predict(unfound)["predicted"].ne("fake")])
    settled = "settled" in reason
    later = fit("--active.settle=null", f"--active.budget={len(labelled) + MORE_LABELS}")[0] if settled else labelled
    _, low, high = last["estimate"]["unfound"]
    figures = {"settled": settled, "labels": len(labelled), "held": low <= len(unfound) <= high}
    return figures | {"missed": len(missed) / len(fake), "found_later": len(missed & later) / len(fake)}


def main() -> None:
    """Print a Markdown table. Results are kept, so the same command goes on after a stop."""
    options, more = begin_study(__doc__, seeds=20, folder=Path("runs/rare"))
    parts = []
    for seed, event, classes in pd.MultiIndex.from_product([range(*options.seeds), options.events, (2, 3)]):
        if not (path := options.folder / f"{event}-{classes}-{seed}.csv").exists():
            with TemporaryDirectory(dir=options.folder) as scratch:
                pd.DataFrame([simulate(event, classes, seed, more, Path(scratch))]).to_csv(path, index=False)
        parts.append(pd.read_csv(path).assign(event=event, classes=classes))
    runs = pd.concat(parts)

    print("| Classes | Events | Runs | Settled | Too soon | Labels | Missed | Interval holds |")
    print("| ---: | --- |" + " ---: |" * 6)
    for classes, own in runs.groupby("classes"):
        for name, rows in (("all five", own), ("other three", own[~own["event"].isin(TUNING_EVENTS)])):
            early = rows["settled"] & rows["found_later"].ge(TOO_MUCH)
            counts = f"{len(rows)} | {rows['settled'].sum()} | {early.sum()} | {rows['labels'].mean():.0f}"
            shares = " | ".join(f"{rows[figure].mean():.0%}" for figure in ("missed", "held"))
            print(f"| {classes} | {name} | {counts} | {shares} |")


if __name__ == "__main__":
    main()
