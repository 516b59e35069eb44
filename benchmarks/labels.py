"""Accuracy per label: the default recipe beside that of 0.2.0, on the same splits.

    python benchmarks/labels.py [kernel] [ddt] [table] [rare] [articles] [source] [--seeds 0 10]

Each run is kept, so the same command goes on after a stop, and several may work at once: delete the folder after a
change to the code. Other options go to every run.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from estimates import EVENTS, TUNING_EVENTS
from filelock import FileLock, Timeout
from matplotlib.figure import Figure
from pytorch_lightning import seed_everything
from sklearn.metrics import roc_auc_score

from datamodules.memo import Memo
from rumorsift import PHEME, ActiveLearner, FakeNewsNet, KernelDetector, console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.reports.intervals import estimate
from rumorsift_core.run.identity import short_hash
from rumorsift_core.run.scores import SAVED, read_saved_scores

SITES = ["politifact", "gossipcop"]
RARITY = 0.03
EARLIER_DDT = ["--model.neighbours=0", "--model.ridge=null"]
EARLIER_KERNEL = [*EARLIER_DDT, "--model.pieces=1", "--model.adapt_to_rarity=false"]
ENTROPY, FORTY = "--active.strategy=Entropy", "--active.initial=40"
ALONE = ["--model.use_source=false"]


class Study(NamedTuple):
    """A config, its corpora and settings, and what each arm adds to those."""

    config: str
    corpora: list[str]
    settings: list[str]
    arms: dict[str, list[str]]
    seeds: int = 10


TABLE = [*ALONE, "--active.budget=200", "--active.settle=null"]
TABLE_ARMS = {"default": [], "0.2.0": [*EARLIER_KERNEL, ENTROPY, FORTY]}
RANDOM = {"0.2.0, random": [*EARLIER_KERNEL, "--active.strategy=Random", FORTY, "--active.audit=0"]}
PAPER_ARMS = {"default": [], "0.2.0": [*EARLIER_KERNEL, ENTROPY]}
ARTICLES = [*ALONE, "--active.initial=100", "--active.step=20", "--active.budget=360"]
STUDIES = {
    "kernel": Study("kernel", EVENTS, ["--active.budget=0.2"], PAPER_ARMS),
    "ddt": Study("ddt", EVENTS, [], {"default": [], "0.2.0": EARLIER_DDT}, seeds=3),
    "table": Study("table", EVENTS + SITES, [*TABLE, "--data.test=0.2"], TABLE_ARMS | RANDOM),
    "rare": Study("table", EVENTS + SITES, [*TABLE, "--active.budget=140"], TABLE_ARMS),
    "articles": Study("kernel", SITES, ARTICLES, PAPER_ARMS),
}


def rare_table(corpus: str, seed: int, path: Path) -> None:
    """Write a corpus whose pool has 3% misinformation. The rest of that joins a fifth of the others as test posts."""
    data = FakeNewsNet(corpus) if corpus in SITES else PHEME(corpus)
    posts = data.read(False).posts.query("domain == @corpus").sample(frac=1, random_state=seed)
    is_fake = posts["label"].eq(data.positive)
    real = (~is_fake).sum() * 4 // 5
    in_pool = posts.groupby(is_fake).cumcount() < np.where(is_fake, round(real * RARITY / (1 - RARITY)), real)
    labels, parts = np.where(is_fake, "fake", "real"), np.where(in_pool, "train", "test")
    posts[["text"]].assign(label=labels, split=parts).to_csv(path)


def rounds_of(settings: list[str], memo: Memo, folder: Path) -> Iterator[dict[str, float]]:
    """Yield each round's accuracy, what it found and flagged, and whether its interval held."""
    run = Experiment(Settings(settings), folder, memo, lambda _: None)
    model, data, active = run.model, run.data, run.active
    active.open(model, data, run.trainers.first)
    truth = pd.Series(data.labels)
    while not active.done:
        unlabelled = [id_ for id_ in data.split.pool if id_ not in active.learner.run.ledger.answers.standing()]
        run.trainers.fit(model, data, active, folder)
        figures = active.learner.run.ledger.rounds.last()
        row = {name: figures[name] for name in ("round", "labels", "accuracy")}
        if (run.folder.path / SAVED).exists():
            predicted = read_saved_scores(run.folder.path / SAVED)["predicted"][unlabelled].astype(str)
            flagged, fake = predicted.eq(data.positive), truth[unlabelled].eq(data.positive)
            row |= {"fake": truth[data.split.pool].eq(data.positive).sum(), "left": fake.sum()}
            row |= {"flagged": flagged.sum(), "hits": (flagged & fake).sum()}
            if figures["estimate"]:
                _, low, high = figures["estimate"]["accuracy"]
                row |= {"held": float(low <= predicted.eq(truth[unlabelled]).mean() <= high), "width": high - low}
        tests = pd.DataFrame(test for _, test in active.learner.run.ledger.rounds.predictions(figures["round"]))
        chances = tests["probabilities"].str[model.task.positive_index]
        for name, part in (("fake", tests["label"].eq(data.positive)), ("real", tests["label"].ne(data.positive))):
            row |= {
                f"{name}_flagged": tests["predicted"][part].eq(data.positive).mean(),
                f"{name}_p": chances[part].mean(),
            }
        yield row


def results(name: str, seeds: range, corpora: list[str], more: list[str], folder: Path) -> pd.DataFrame:
    """Return a study's rounds, and run whatever has been neither run nor taken by another process."""
    study, memo = STUDIES[name], Memo()
    grid = product(corpora, seeds, study.arms)
    paths = {(corpus, seed, arm): folder / f"{name}-{corpus}-{seed}-{arm}.csv" for corpus, seed, arm in grid}
    for (corpus, seed, arm), path in paths.items():
        try:
            with FileLock(path.with_suffix(".lock"), blocking=False), TemporaryDirectory(dir=folder) as scratch:
                if path.exists():
                    continue
                if name == "rare":
                    rare_table(corpus, seed, table := Path(scratch, "posts.csv"))
                    data = [f"--data.path={table}", "--data.language=en"]
                else:
                    data = (
                        ["--data=FakeNewsNet", f"--data.site={corpus}"]
                        if corpus in SITES
                        else ["--data=PHEME", f"--data.target={corpus}"]
                    )
                settings = [f"--config={packaged_configs() / study.config}.yaml", *data, f"--seed_everything={seed}"]
                settings += ["--energy.track=false", *study.settings, *study.arms[arm], *more]
                rounds = pd.DataFrame(rounds_of(settings, memo, Path(scratch)))
                rounds.assign(corpus=corpus, seed=seed, arm=arm).to_csv(
                    draft := Path(scratch, "rounds.csv"), index=False
                )
                draft.replace(path)
        except Timeout:
            continue
    for path in paths.values():
        with FileLock(path.with_suffix(".lock")):  # another process may still be at it
            pass
    return pd.concat(pd.read_csv(path, dtype={"arm": str}) for path in paths.values())


def shown(by_seed: pd.Series, form: str = ".3f") -> str:
    """Return a mean over seeds and the half-width of its 95% interval."""
    mean, _, high = estimate(by_seed)
    return f"{mean:{form}} ± {high - mean:{form.lstrip('+')}}"


def compare(title: str, rounds: pd.DataFrame, figure: Callable[[pd.DataFrame], float], form: str = ".3f") -> None:
    """Print a row for all the corpora, and one for the events that had no part in tuning."""
    untuned = rounds[rounds["corpus"].isin(set(EVENTS) - set(TUNING_EVENTS))]
    for name, rows in [(title, rounds), *([(f"{title}, other three", untuned)] if len(untuned) else [])]:
        values = rows.groupby(["seed", "arm"]).apply(figure).unstack()
        cells = shown(values["0.2.0"], form), shown(values["default"], form)
        print(f"| {name} | {' | '.join(cells)} | {shown(values['default'] - values['0.2.0'], '+' + form)} |")


def accuracy(rounds: pd.DataFrame) -> float:
    """Return the mean over the corpora."""
    return rounds["accuracy"].mean()


def labels_to_reach(curve: pd.Series, goal: float) -> float:
    """Return where a curve of accuracy by labels first reaches a goal, between its points, or NaN."""
    curve = curve.cummax()
    return float(np.interp(goal, curve, curve.index, right=np.nan))


def report_savings(rounds: pd.DataFrame) -> None:
    """Print the labels that the default needs to match 0.2.0, with an interval from resampling the seeds."""
    curves = rounds.pivot_table("accuracy", "seed", ["arm", "labels"])
    draws = [curves.sample(frac=1, replace=True, random_state=draw).mean() for draw in range(1000)]
    for count in (100, 200):
        needed = [labels_to_reach(own["default"], own["0.2.0", count]) for own in (curves.mean(), *draws)]
        low, high = np.quantile(np.nan_to_num(needed[1:], nan=np.inf), [0.025, 0.975], method="nearest")
        print(f"To match {count} labels: {needed[0]:.0f} ({low:.0f} to {high:.0f}), {1 - needed[0] / count:.0%} fewer")


def report_intervals(rounds: pd.DataFrame) -> None:
    """Print how often the default's interval of accuracy held."""
    own = rounds[rounds["arm"].eq("default")].dropna(subset="held")
    print("Interval of accuracy:", own.groupby("corpus")[["held", "width"]].mean().round(3).to_dict("index"))
    print(f"In all, it held in {own['held'].mean():.1%} of {len(own)} rounds, at a width of {own['width'].mean():.3f}")


def draw(rounds: pd.DataFrame, path: Path) -> None:
    """Save the README's picture."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    names = {
        "default": "LookAhead, with neighbours (the default)",
        "0.2.0": "Entropy, no neighbours",
        "0.2.0, random": "Random picks, no neighbours",
    }
    for (arm, name), colour, marker in zip(names.items(), ("#0072b2", "#d55e00", "#666666"), "os^", strict=True):
        curves = rounds[rounds["arm"].eq(arm)].pivot_table("accuracy", "seed", "labels")
        mean, low, high = np.array([estimate(curves[count]) for count in curves]).T
        axes.plot(curves.columns, mean, color=colour, marker=marker, markersize=4, label=name)
        axes.fill_between(curves.columns, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Labels", ylabel="Test accuracy, mean of seven corpora", xticks=range(20, 201, 20))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=150)


def source_alone(seeds: range) -> None:
    """Print how well the other events rank each PHEME event's pool before it has a label."""
    figures = {}
    for event, seed in product(EVENTS, seeds):
        seed_everything(seed, verbose=False)
        scores = ActiveLearner(KernelDetector(), data := PHEME(event), say=lambda _: None).scores()["p_rumour"]
        truth = pd.Series(data.labels)[scores.index].eq("rumour")
        figures[event, seed] = {"AUC": roc_auc_score(truth, scores), "top 20": truth[scores.nlargest(20).index].mean()}
    by_event = pd.DataFrame(figures).T.groupby(level=0).mean()
    by_event.loc["mean"], by_event.loc["other three"] = by_event.mean(), by_event.drop(TUNING_EVENTS).mean()
    print(f"\nThe source alone:\n{by_event.round(3)}")


def report(name: str, rounds: pd.DataFrame, folder: Path) -> None:
    """Print a study's Markdown table."""
    print(f"\n| {name}, {rounds['seed'].nunique()} seeds | 0.2.0 | Default | Gain |\n| --- |" + " ---: |" * 3)
    if name in ("kernel", "ddt"):
        for number in (1, 2) if name == "kernel" else (2, 8):
            compare(f"{10 + 5 * number}% labelled", rounds[rounds["round"].eq(number)], accuracy)
    elif name == "articles":
        for site, count in ((site, count) for site in rounds["corpus"].unique() for count in (160, 360)):
            compare(f"{site}, {count} labels", rounds[rounds["corpus"].eq(site) & rounds["labels"].eq(count)], accuracy)
    elif name == "table":
        for count in (40, 100, 200):
            compare(f"{count} labels", rounds[rounds["labels"].eq(count)], accuracy)
        for corpus, own in rounds[rounds["labels"].eq(100)].groupby("corpus"):
            compare(f"{corpus}, 100 labels", own.assign(corpus=""), accuracy)
        report_savings(rounds)
        report_savings(rounds[rounds["corpus"].isin(set(EVENTS) - set(TUNING_EVENTS))])
        report_intervals(rounds)
        draw(rounds, folder / "labels.png")
    else:
        for count in (60, 140):
            own = rounds[rounds["labels"].eq(count)]
            compare(f"Found by {count} labels", own, lambda rows: (1 - rows["left"] / rows["fake"]).mean())
            compare(
                "F1 on the rest of the pool",
                own,
                lambda rows: 2 * rows["hits"].sum() / (rows["flagged"] + rows["left"]).sum(),
            )
            compare(
                "F1 on test posts",
                own,
                lambda rows: (2 * RARITY * rows["fake_flagged"] / (RARITY + at_rarity(rows, "flagged"))).mean(),
            )
            compare("Mean probability on test posts", own, lambda rows: at_rarity(rows, "p").mean())
        report_intervals(rounds)


def at_rarity(rounds: pd.DataFrame, figure: str) -> pd.Series:
    """Return a mean over the test posts, as if 3% of them were misinformation."""
    return RARITY * rounds[f"fake_{figure}"] + (1 - RARITY) * rounds[f"real_{figure}"]


def main() -> None:
    """Run the studies, and print their tables."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)} and source; by default, all")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "STOP"))
    parser.add_argument("--corpora", nargs="+", default=EVENTS + SITES)
    parser.add_argument("--folder", type=Path, default=Path("runs/labels"))
    options, more = parser.parse_known_args()
    console.prepare()
    options.folder /= short_hash(more) if more else ""
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.studies or [*STUDIES, "source"]:
        if name == "source":
            source_alone(range(*options.seeds or [1]))  # a seed only changes which posts are held out
            continue
        seeds = range(*options.seeds or [STUDIES[name].seeds])
        corpora = [corpus for corpus in STUDIES[name].corpora if corpus in options.corpora]
        report(name, results(name, seeds, corpora, more, options.folder), options.folder)


if __name__ == "__main__":
    main()
