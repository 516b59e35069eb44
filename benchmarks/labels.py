"""Accuracy per label: the default recipe beside a baseline, on the same splits.

    python benchmarks/labels.py [table] [rare] [source] [--seeds 0 10]

The baseline is kernel ridge regression on the same encoder, with none of the default's additions.

Each run is kept, so the same command goes on after a stop, and several may work at once: delete the folder after a
change to the code. Other options go to every run.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from markdown_tables import print_header, print_row
from matplotlib.figure import Figure
from pytorch_lightning import seed_everything
from sklearn.metrics import roc_auc_score
from studies import EVENTS, TUNING_EVENTS, UNTUNED_EVENTS, Simulation, config_option, with_interval

from datamodules.memo import Memo
from rumorsift import PHEME, ActiveLearner, FakeNewsNet, KernelDetector, console
from rumorsift.reports.intervals import estimate
from rumorsift_core.run.identity import short_hash
from rumorsift_core.run.scores import read_saved_scores, scores_path

SITES = ["politifact", "gossipcop"]
RARITY = 0.03
SEEDS = 10
SETTINGS = [config_option("table"), "--model.use_source=false", "--active.settle=null", "--energy.track=false"]
BASELINE = [
    "--model.neighbours=0",
    "--model.ridge=null",
    "--model.pieces=1",
    "--model.adapt_to_rarity=false",
    "--model.wording_weight=1",
    "--active.initial=40",
]
ARMS = {
    "default": [],
    "entropy": [*BASELINE, "--active.strategy=Entropy"],
    "random": [*BASELINE, "--active.strategy=Random", "--active.audit=0"],
}


class Study(NamedTuple):
    """The arms that are compared, and the settings that they share."""

    arms: list[str]
    settings: list[str]


class Cell(NamedTuple):
    """One of a study's runs."""

    corpus: str
    seed: int
    arm: str


STUDIES = {
    "table": Study(["default", "entropy", "random"], ["--active.budget=200", "--data.test=0.2"]),
    "rare": Study(["default", "entropy"], ["--active.budget=140"]),
}


def rare_table(corpus: str, seed: int, path: Path) -> None:
    """Write a corpus whose pool has 3% misinformation. The rest of that joins a fifth of the others as test posts."""
    data = FakeNewsNet(corpus) if corpus in SITES else PHEME(corpus)
    posts = data.read(False).posts
    posts = posts[posts["domain"].eq(corpus)].sample(frac=1, random_state=seed)
    is_fake = posts["label"].eq(data.positive)
    real_in_pool = (~is_fake).sum() * 4 // 5
    fake_in_pool = round(real_in_pool * RARITY / (1 - RARITY))
    place_in_class = posts.groupby(is_fake).cumcount()
    in_pool = place_in_class < np.where(is_fake, fake_in_pool, real_in_pool)
    table = posts[["text"]].assign(label=np.where(is_fake, "fake", "real"), split=np.where(in_pool, "train", "test"))
    table.to_csv(path)


def pool_figures(simulation: Simulation, unlabelled: list[str], figures: dict[str, Any]) -> dict[str, float]:
    """Return what a round left unfound and what it flagged, and whether its interval of accuracy held."""
    path = scores_path(simulation.ledger)
    if not path.exists():
        return {}
    data = simulation.data
    truth = pd.Series(data.labels)
    predicted = read_saved_scores(path)["predicted"][unlabelled].astype(str)
    is_flagged = predicted.eq(data.positive)
    is_fake = truth[unlabelled].eq(data.positive)
    row = {
        "fake": truth[data.split.pool].eq(data.positive).sum(),
        "left": is_fake.sum(),
        "flagged": is_flagged.sum(),
        "hits": (is_flagged & is_fake).sum(),
    }
    if figures["estimate"]:
        _, low, high = figures["estimate"]["accuracy"]
        true_accuracy = predicted.eq(truth[unlabelled]).mean()
        row["held"] = float(low <= true_accuracy <= high)
        row["width"] = high - low
    return row


def held_out_figures(simulation: Simulation, round_: int) -> dict[str, float]:
    """Return the share that a round flagged and its mean probability, for the fake test posts and for the real."""
    positive = simulation.data.positive
    predictions = pd.DataFrame(prediction for _, prediction in simulation.ledger.rounds.predictions(round_))
    probabilities = predictions["probabilities"].str[simulation.model.task.positive_index]
    is_flagged = predictions["predicted"].eq(positive)
    is_fake = predictions["label"].eq(positive)
    return {
        "fake_flagged": is_flagged[is_fake].mean(),
        "fake_p": probabilities[is_fake].mean(),
        "real_flagged": is_flagged[~is_fake].mean(),
        "real_p": probabilities[~is_fake].mean(),
    }


def rounds_of(settings: list[str], memo: Memo, folder: Path) -> Iterator[dict[str, float]]:
    """Yield each round's accuracy, what it found and flagged, and whether its interval held."""
    simulation = Simulation(settings, folder, memo)
    while not simulation.active.done:
        unlabelled = simulation.unlabelled()
        simulation.fit_round()
        figures = simulation.ledger.rounds.last()
        row = {name: figures[name] for name in ("round", "labels", "accuracy")}
        row |= pool_figures(simulation, unlabelled, figures)
        row |= held_out_figures(simulation, figures["round"])
        yield row


def prepare_data(name: str, corpus: str, seed: int, scratch: Path) -> list[str]:
    """Return the options that name a run's posts. Those of the study ``rare`` are written first."""
    if name == "rare":
        path = scratch / "posts.csv"
        rare_table(corpus, seed, path)
        return [f"--data.path={path}", "--data.language=en"]
    if corpus in SITES:
        return ["--data=FakeNewsNet", f"--data.site={corpus}"]
    return ["--data=PHEME", f"--data.target={corpus}"]


def simulate(name: str, cell: Cell, run_options: list[str], memo: Memo, path: Path) -> None:
    """Run one of a study's runs, and write all its rounds at once."""
    with TemporaryDirectory(dir=path.parent) as scratch:
        settings = [
            *SETTINGS,
            *prepare_data(name, cell.corpus, cell.seed, Path(scratch)),
            f"--seed_everything={cell.seed}",
            *STUDIES[name].settings,
            *ARMS[cell.arm],
            *run_options,
        ]
        rounds = pd.DataFrame(rounds_of(settings, memo, Path(scratch)))
        draft = Path(scratch, "rounds.csv")
        rounds.assign(**cell._asdict()).to_csv(draft, index=False)
        draft.replace(path)


def results(name: str, seeds: range, corpora: list[str], run_options: list[str], folder: Path) -> pd.DataFrame:
    """Return a study's rounds, and run whatever has been neither run nor taken by another process."""
    memo = Memo()
    paths = []
    for corpus, seed, arm in product(corpora, seeds, STUDIES[name].arms):
        path = folder / f"{name}-{corpus}-{seed}-{arm}.csv"
        paths.append(path)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=False):
            if not path.exists():
                simulate(name, Cell(corpus, seed, arm), run_options, memo, path)

    runs = []
    for path in paths:
        with FileLock(path.with_suffix(".lock")):  # another process may still be at it
            runs.append(pd.read_csv(path))
    return pd.concat(runs)


def untuned(rounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rounds on the PHEME events that had no part in tuning."""
    return rounds[rounds["corpus"].isin(UNTUNED_EVENTS)]


def at_rarity(rounds: pd.DataFrame, figure: str) -> pd.Series:
    """Return a mean over the test posts, as if 3% of them were misinformation."""
    return RARITY * rounds[f"fake_{figure}"] + (1 - RARITY) * rounds[f"real_{figure}"]


def accuracy(rounds: pd.DataFrame) -> float:
    """Return the mean over the corpora."""
    return rounds["accuracy"].mean()


def share_found(rounds: pd.DataFrame) -> float:
    """Return the share of the pool's misinformation that has a label."""
    return (1 - rounds["left"] / rounds["fake"]).mean()


def pool_f1(rounds: pd.DataFrame) -> float:
    """Return the F1 on the unlabelled posts of all the corpora together."""
    return 2 * rounds["hits"].sum() / (rounds["flagged"] + rounds["left"]).sum()


def held_out_f1(rounds: pd.DataFrame) -> float:
    """Return the F1 on the test posts, as if 3% of them were misinformation."""
    hits = RARITY * rounds["fake_flagged"]
    return (2 * hits / (RARITY + at_rarity(rounds, "flagged"))).mean()


def mean_probability(rounds: pd.DataFrame) -> float:
    """Return the test posts' mean probability of misinformation, which should be 3%."""
    return at_rarity(rounds, "p").mean()


def compare(title: str, rounds: pd.DataFrame, figure: Callable[[pd.DataFrame], float]) -> None:
    """Print a row with each arm's figure, and the default's gain."""
    by_seed = rounds.groupby(["seed", "arm"]).apply(figure).unstack()
    baseline = by_seed["entropy"]
    default = by_seed["default"]
    print_row([title, with_interval(baseline), with_interval(default), with_interval(default - baseline, form="+.3f")])


def compare_with_untuned(title: str, rounds: pd.DataFrame, figure: Callable[[pd.DataFrame], float]) -> None:
    """Print a row for all the corpora, and one for the events that had no part in tuning."""
    compare(title, rounds, figure)
    if len(untuned(rounds)):
        compare(f"{title}, other three", untuned(rounds), figure)


def labels_to_match(means: pd.Series, count: int) -> float:
    """Return where the default's curve first reaches the baseline's accuracy at ``count`` labels, or NaN.

    The means are of accuracy, by arm and labels. The answer may lie between the curve's points.
    """
    curve = means["default"].cummax()
    goal = means["entropy", count]
    return float(np.interp(goal, curve, curve.index, right=np.nan))


def report_savings(rounds: pd.DataFrame) -> None:
    """Print the labels that the default needs to match the baseline, with an interval from resampling the seeds."""
    curves = rounds.pivot_table("accuracy", "seed", ["arm", "labels"])
    resamples = [curves.sample(frac=1, replace=True, random_state=seed).mean() for seed in range(1000)]
    for count in (100, 200):
        needed = labels_to_match(curves.mean(), count)
        resampled = [labels_to_match(means, count) for means in resamples]
        low, high = np.quantile(np.nan_to_num(resampled, nan=np.inf), [0.025, 0.975], method="nearest")
        print(f"To match {count} labels: {needed:.0f} ({low:.0f} to {high:.0f}), {1 - needed / count:.0%} fewer")


def report_intervals(rounds: pd.DataFrame) -> None:
    """Print how often the default's interval of accuracy held."""
    rounds = rounds[rounds["arm"].eq("default")].dropna(subset="held")
    by_corpus = rounds.groupby("corpus")[["held", "width"]].mean()
    print("Interval of accuracy:", by_corpus.round(3).to_dict("index"))
    held = rounds["held"].mean()
    width = rounds["width"].mean()
    print(f"In all, it held in {held:.1%} of {len(rounds)} rounds, at a width of {width:.3f}")


def draw(rounds: pd.DataFrame, path: Path) -> None:
    """Save the README's picture."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    lines = [
        ("default", "LookAhead, with neighbours (the default)", "#0072b2", "o"),
        ("entropy", "Entropy, no neighbours", "#d55e00", "s"),
        ("random", "Random picks, no neighbours", "#666666", "^"),
    ]
    for arm, name, colour, marker in lines:
        curves = rounds[rounds["arm"].eq(arm)].pivot_table("accuracy", "seed", "labels")
        mean, low, high = np.array([estimate(curves[count]) for count in curves]).T
        axes.plot(curves.columns, mean, color=colour, marker=marker, markersize=4, label=name)
        axes.fill_between(curves.columns, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Labels", ylabel="Test accuracy, mean of seven corpora", xticks=range(20, 201, 20))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=150)


def report_source(seeds: range) -> None:
    """Print how well the other events rank each PHEME event's pool before it has a label."""
    figures = {}
    for event, seed in product(EVENTS, seeds):
        seed_everything(seed, verbose=False)
        model = KernelDetector()
        data = PHEME(event)
        scores = ActiveLearner(model, data, say=lambda _: None).scores()["p_rumour"]
        is_rumour = pd.Series(data.labels)[scores.index].eq("rumour")
        top_ids = scores.nlargest(20).index
        figures[event, seed] = {"AUC": roc_auc_score(is_rumour, scores), "top 20": is_rumour[top_ids].mean()}
    by_event = pd.DataFrame(figures).T.groupby(level=0).mean()
    table = by_event.copy()
    table.loc["mean"] = by_event.mean()
    table.loc["other three"] = by_event.drop(TUNING_EVENTS).mean()
    print(f"\nThe source alone:\n{table.round(3)}")


def report_table(rounds: pd.DataFrame) -> None:
    """Print the accuracy by labels and by corpus, the labels saved, and how often the interval held."""
    for count in (40, 100, 200):
        compare_with_untuned(f"{count} labels", rounds[rounds["labels"].eq(count)], accuracy)
    for corpus, corpus_rounds in rounds[rounds["labels"].eq(100)].groupby("corpus"):
        compare(f"{corpus}, 100 labels", corpus_rounds, accuracy)
    report_savings(rounds)
    if len(untuned(rounds)):
        report_savings(untuned(rounds))
    report_intervals(rounds)


def report_rare(rounds: pd.DataFrame) -> None:
    """Print how much of the rare misinformation is found and flagged, and how often the interval held."""
    for count in (60, 140):
        rows = rounds[rounds["labels"].eq(count)]
        compare_with_untuned(f"Found by {count} labels", rows, share_found)
        compare_with_untuned("F1 on the rest of the pool", rows, pool_f1)
        compare_with_untuned("F1 on test posts", rows, held_out_f1)
        compare_with_untuned("Mean probability on test posts", rows, mean_probability)
    report_intervals(rounds)


def report(name: str, rounds: pd.DataFrame, folder: Path) -> None:
    """Print a study's Markdown table."""
    print()
    print_header([f"{name}, {rounds['seed'].nunique()} seeds", "Baseline", "Default", "Gain"])
    if name == "table":
        report_table(rounds)
        draw(rounds, folder / "labels.png")
    else:
        report_rare(rounds)


def seed_range(options: argparse.Namespace, default_count: int) -> range:
    """Return the seeds that were asked for, or else a study's usual ones."""
    if options.seeds:
        return range(*options.seeds)
    return range(default_count)


def main() -> None:
    """Run the studies, and print their tables."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)} and source; by default, all")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "STOP"))
    parser.add_argument("--corpora", nargs="+", default=EVENTS + SITES)
    parser.add_argument("--folder", type=Path, default=Path("runs/labels"))
    options, run_options = parser.parse_known_args()
    console.prepare()
    folder = options.folder
    if run_options:
        folder /= short_hash(run_options)
    folder.mkdir(parents=True, exist_ok=True)

    for name in options.studies or [*STUDIES, "source"]:
        if name == "source":
            report_source(seed_range(options, 1))  # a seed only changes which posts are held out
            continue
        rounds = results(name, seed_range(options, SEEDS), options.corpora, run_options, folder)
        report(name, rounds, folder)


if __name__ == "__main__":
    main()
