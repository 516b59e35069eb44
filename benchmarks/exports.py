"""Export runs' models, score both on the test posts, and look in each export for the words of single posts.

Each figure is kept, so the same command goes on after a stop.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import torch
from markdown_tables import print_header, print_row
from studies import EVENTS, TUNING_EVENTS, UNTUNED_EVENTS, Simulation, config_option, with_interval
from wide import SOUGHT, posts_of

from datamodules.features.ngrams import OPENING, NgramKeys
from datamodules.memo import Memo
from lightning_modules import Distilled
from rumorsift import Detector, console, export_model
from rumorsift_core.links import without_links

FINE_TUNED = [
    config_option("bert"),
    "--data=PHEME",
    "--model.encoder=sentence-transformers/all-MiniLM-L6-v2",
    "--model.trainable_layers=2",
    "--model.batch_size=16",
    "--trainer.max_epochs=4",
    "--active.initial=0.2",
    "--active.budget=0.2",
]
MODELS = {
    "kernel": ([config_option("kernel"), "--active.budget=0.2"], 10),
    "ddt": ([config_option("ddt"), "--active.budget=0.2"], 3),
    "fine-tuned": (FINE_TUNED, 3),
    "fine-tuned-cls": ([*FINE_TUNED, "--model.pooling=cls", "--model.depths=[1.0]"], 3),
    "table": ([config_option("table"), "--data.positive=sought", "--active.budget=100", "--active.settle=null"], 3),
}
"""Each model's settings, and its number of seeds."""
SHORTEST_WORD = 6


def measure(simulation: Simulation) -> dict[str, float]:
    """Return a finished run's figures and its export's."""
    data = simulation.data
    texts = data.view.texts(data.split.test)
    labels = [data.labels[id_] for id_ in data.split.test]
    run = simulation.experiment.folder.path
    with tempfile.TemporaryDirectory() as folder:
        fidelity = export_model(run, folder)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        export = Detector.load(folder)
        ours = export.predict(texts)["predicted"]
    theirs = Detector.load(run).predict(texts)["predicted"]
    figures = {
        "accuracy": theirs.eq(labels).mean(),
        "change": ours.eq(labels).mean() - theirs.eq(labels).mean(),
        "agreement": ours.eq(theirs).mean(),
        "stated": fidelity.agreement,
        "megabytes": size / 1e6,
    }
    if isinstance(export.model, Distilled):
        in_pool = words_by_posts(data.view.texts(data.split.pool))
        in_corpus = in_pool + words_by_posts(texts)
        # The two lists differ only in whether the word's one post was in the pool.
        single = [word for word, posts in in_corpus.items() if posts == 1 and word in in_pool]
        unseen = [word for word, posts in in_corpus.items() if posts == 1 and word not in in_pool]
        figures["single"] = share_spelt(single, export.model)
        figures["unseen"] = share_spelt(unseen, export.model)
    return figures


def words_by_posts(texts: list[str]) -> Counter[str]:
    """Count the posts that have each word. Shorter words are often parts of longer ones."""
    words: Counter[str] = Counter()
    for text in texts:
        opening = without_links(text)[:OPENING].lower()
        words.update({word for word in opening.split() if len(word) >= SHORTEST_WORD})
    return words


def share_spelt(words: list[str], model: Distilled) -> float:
    """Return the share of the words that the export has every n-gram of, which is how a word list finds them."""
    ngrams = NgramKeys()(words, model.device).columns["ngram_keys"][torch.arange(len(words))]
    return float(model.vocabulary(ngrams).lengths.eq(ngrams.lengths).float().mean())


def figures_of(model: str, corpora: list[str], first_seed: int, folder: Path) -> pd.DataFrame:
    """Return a model's figures by corpus and seed, measuring any that the folder lacks."""
    settings, seeds = MODELS[model]
    memo = Memo()
    rows = {}
    for corpus in corpora:
        data = f"--data.target={corpus}"
        if corpus in SOUGHT:
            posts_of(corpus).to_csv(folder / f"{corpus}.csv")
            data = f"--data.path={folder / corpus}.csv"
        for seed in range(first_seed, first_seed + seeds):
            path = folder / f"{model}-{corpus}-{seed}.json"
            if not path.exists():
                options = [*settings, data, f"--seed_everything={seed}", "--energy.track=false"]
                simulation = Simulation(options, folder, memo)
                simulation.fit()
                path.write_text(json.dumps(measure(simulation)))
            rows[corpus, seed] = json.loads(path.read_bytes())
    return pd.DataFrame.from_dict(rows, orient="index")


def print_means(name: str, figures: pd.DataFrame, corpora: list[str]) -> None:
    """Print the means over these corpora, and the interval of the change in accuracy."""
    means = figures.loc[corpora].mean()
    change = with_interval(*[figures["change"][corpus] for corpus in corpora], form="+.3f")
    spelt = [f"{means[words]:.1%}" for words in ("single", "unseen") if words in means]
    agreements = [f"{means['agreement']:.3f}", f"{means['stated']:.3f}"]
    print_row([name, f"{means['accuracy']:.3f}", change, *agreements, f"{means['megabytes']:.1f}", " / ".join(spelt)])


def main() -> None:
    """Print a row for each model and group of corpora."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path("runs/exports"))
    options = parser.parse_args()
    console.prepare()
    options.folder.mkdir(parents=True, exist_ok=True)

    print_header(["Run", "Accuracy", "Change", "Agreement", "As stated", "MB", "Words spelt: single / unseen"])
    for model in options.models:
        corpora = EVENTS
        groups = {"tuning events": TUNING_EVENTS, "other three": UNTUNED_EVENTS}
        if model == "table":
            corpora = list(SOUGHT)
            groups = {"six other corpora": corpora}
        figures = figures_of(model, corpora, options.first_seed, options.folder)
        for name, members in groups.items():
            print_means(f"{model}, {name}", figures, members)


if __name__ == "__main__":
    main()
