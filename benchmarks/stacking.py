"""The default ensemble beside scikit-learn's StackingClassifier of the paper's eight, on the same split and cores."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from markdown_tables import print_header, print_row
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from studies import config_option
from xgboost import XGBClassifier

from datamodules.base import PostsDataModule
from ensembles.members import PAPER, make_members
from lightning_modules.base import featurize
from rumorsift import console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from rumorsift_core.run.opening import reading_ledger

SETTINGS = [config_option("ensemble"), "--data.labels=published", "--energy.track=false"]


class Outcome(NamedTuple):
    """A stack's scores on the test posts. Its seconds cover the fit and scoring them, and ours cover saving too."""

    accuracy: float
    f1: float
    seconds: float


def fill_cache() -> None:
    """Compute the ensemble's features."""
    experiment = Experiment(Settings(SETTINGS))
    featurize(experiment.model, experiment.data.view, experiment.data.language, experiment.trainers.first)


def measure_ensemble() -> tuple[Outcome, PostsDataModule]:
    """Run the default ensemble. Also return its posts, which have the split."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        experiment = Experiment(Settings(SETTINGS), root=Path(folder), say=lambda _: None)
        experiment.fit()
        seconds = time.perf_counter() - started
        with reading_ledger(experiment.folder) as ledger:
            figures = ledger.rounds.last()
    return Outcome(figures["accuracy"], figures["f1"], seconds), experiment.data


def measure_peer(data: PostsDataModule) -> Outcome:
    """Run scikit-learn's stack."""
    pool_texts = data.posts["text"][data.split.pool]
    test_texts = data.posts["text"][data.split.test]
    pool_labels = [int(data.labels[id_] == data.positive) for id_ in data.split.pool]
    test_labels = [int(data.labels[id_] == data.positive) for id_ in data.split.test]
    members = [(member.name, member.classifier) for member in make_members(list(PAPER))]
    stack = StackingClassifier(members, XGBClassifier(), cv=5, n_jobs=torch.get_num_threads())
    pipeline = make_pipeline(TfidfVectorizer(), stack)

    started = time.perf_counter()
    predicted = pipeline.fit(pool_texts, pool_labels).predict(test_texts)
    seconds = time.perf_counter() - started
    return Outcome(accuracy_score(test_labels, predicted), f1_score(test_labels, predicted), seconds)


def main() -> None:
    """Print a Markdown table."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    console.prepare()
    fill_cache()
    ensemble, data = measure_ensemble()
    peer = measure_peer(data)

    print_header(["Stack", "Accuracy", "F1", "Seconds", "Times as fast"])
    for name, outcome in (("StackingClassifier", peer), ("ensemble.yaml", ensemble)):
        scores = [f"{outcome.accuracy:.3f}", f"{outcome.f1:.3f}"]
        print_row([f"`{name}`", *scores, f"{outcome.seconds:.0f}", f"{peer.seconds / outcome.seconds:.1f}"])


if __name__ == "__main__":
    main()
