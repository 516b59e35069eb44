"""The default ensemble beside scikit-learn's StackingClassifier of the paper's eight, on the same split and cores."""

import tempfile
import time
from pathlib import Path

import torch
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from ensembles.members import PAPER, make_members
from lightning_modules.base import featurize
from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift_core.run.opening import reading_ledger


def main() -> None:
    """Print a Markdown table. Each time covers the fit and scoring the test posts; ours covers saving too."""
    console.prepare()
    settings = [f"--config={packaged_configs() / 'ensemble.yaml'}", "--data.labels=published", "--energy.track=false"]
    warm = Experiment(Settings(settings))
    featurize(warm.model, warm.data.view, warm.data.language, warm.trainers.first)  # fills the cache
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        run = Experiment(Settings(settings), root=Path(folder), say=lambda _: None)
        run.fit()
        ours = time.perf_counter() - started
        with reading_ledger(run.folder) as ledger:
            figures = ledger.rounds.last()

    texts, fake = run.data.posts["text"], {id_: label == "fake" for id_, label in run.data.labels.items()}
    (train, labels), (test, truth) = (
        (texts[ids], [int(fake[id_]) for id_ in ids]) for ids in (run.data.split.pool, run.data.split.test)
    )
    members = [(member.name, member.classifier) for member in make_members(list(PAPER))]
    stack = StackingClassifier(members, XGBClassifier(), cv=5, n_jobs=torch.get_num_threads())
    started = time.perf_counter()
    predicted = make_pipeline(TfidfVectorizer(), stack).fit(train, labels).predict(test)
    theirs = time.perf_counter() - started

    row = "| `{}` | {:.3f} | {:.3f} | {:.0f} | {:.1f} |".format
    print("| Stack | Accuracy | F1 | Seconds | Times as fast |\n| --- | ---: | ---: | ---: | ---: |")
    print(row("StackingClassifier", accuracy_score(truth, predicted), f1_score(truth, predicted), theirs, 1))
    print(row("ensemble.yaml", figures["accuracy"], figures["f1"], ours, theirs / ours))


if __name__ == "__main__":
    main()
